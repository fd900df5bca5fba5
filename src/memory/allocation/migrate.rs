//! Bringing an allocation's bytes to where they are needed, which includes zeroing new memory.
//!
//! A migration is a task that waits for the bytes to be final, and only then uses the devices'
//! internal queues. So those queues never wait for user code.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::{Allocation, Backing};
use crate::device::DeviceInner;
use crate::diag::Trace;
use crate::error::Result;
use crate::memory::copy::{End, copy, copy_image};
use crate::panics::contain_async;
use crate::sched::{Idle, Inspection, MigrationRequest, Place, Places, SyncPoint};
use crate::ze::Memory;

/// Migrations that start when this is dropped. No lock may be held then.
#[derive(Default)]
pub(crate) struct Migrations(ManuallyDrop<Vec<Migration>>);

type Migration = (Arc<Allocation>, Arc<DeviceInner>, MigrationRequest);

impl Migrations {
    /// Takes over the migrations that were found for a use of `allocation` on `device`.
    ///
    /// # Safety
    ///
    /// The migrations in `found` come from the hazards of `allocation`.
    #[cold]
    pub unsafe fn add(
        &mut self,
        found: &mut Inspection,
        allocation: &Arc<Allocation>,
        device: &Arc<DeviceInner>,
    ) {
        for request in found.migrations.drain(..) {
            self.0.push((allocation.clone(), device.clone(), request));
        }
    }

    #[cold]
    fn start(&mut self) {
        for (allocation, device, request) in std::mem::take(&mut *self.0) {
            let platform = device.platform();
            let migrate = async move {
                let (range, to) = (request.range, request.to);
                let believed = settled_sources(&allocation, &request.sources).await;
                // SAFETY: the writer has passed. The hazards hold back later writers, and readers
                // at `to`, until the promise is resolved. The task is never cancelled.
                let supplied =
                    unsafe { supply(&allocation, &device, range.clone(), to, &believed) };
                let moved = contain_async(supplied).await.flatten();
                if moved.is_err() {
                    allocation.correct(range, |correction| correction.never_arrived(to, &believed));
                }
                request.promise.resolve(moved);
            };
            platform.spawn(migrate).detach();
        }
    }
}

impl Drop for Migrations {
    #[inline]
    fn drop(&mut self) {
        // An empty list has never allocated, so an enqueue pays for this one comparison.
        if !self.0.is_empty() {
            self.start();
        }
    }
}

/// Waits for the writer, which is the first source. Returns the places that should have the bytes.
async fn settled_sources(
    allocation: &Allocation,
    sources: &[(Place, Option<SyncPoint>)],
) -> Places {
    let mut places = Places::new();
    for (index, (place, arrival)) in sources.iter().enumerate() {
        // Another copy is worth waiting for only if the devices that have the bytes are lost.
        let is_wanted = (places.iter()).all(|place| check_alive(allocation, *place).is_err());
        if let Some(arrival) = arrival.as_ref().filter(|_| is_wanted) {
            arrival.passed().await;
        }
        // The writer's place counts even if the writer has failed, since a correction then says so.
        if index == 0 || arrival.as_ref().is_none_or(SyncPoint::is_spent) {
            places.push(*place);
        }
    }
    places
}

/// Brings to `to` the bytes of `range` that the hazards name there, but that a failure has left
/// elsewhere. Only for the pool.
///
/// # Safety
///
/// The earlier writers of `range` have passed, and no later one starts until the future resolves.
/// The future is not dropped before then.
pub(crate) async unsafe fn repair(
    allocation: &Arc<Allocation>,
    device: &Arc<DeviceInner>,
    range: Range<usize>,
    to: Place,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { supply(allocation, device, range, to, &[to]).await }
}

/// Brings to `to` whatever of `range` is not there. The hazards say that the bytes are at each of
/// `believed`, and the allocation's corrections may say otherwise.
///
/// # Safety
///
/// As for [`repair`].
async unsafe fn supply(
    allocation: &Arc<Allocation>,
    device: &Arc<DeviceInner>,
    range: Range<usize>,
    to: Place,
    believed: &[Place],
) -> Result<()> {
    let _alone = match allocation.is_damaged() {
        true => Some(allocation.damage.moving.lock().await),
        false => None,
    };
    for (part, sources) in allocation.missing_at(&range, to, believed) {
        // If the devices of all sources are lost, the copy from the first one reports that.
        let alive = (sources.iter()).find(|place| check_alive(allocation, **place).is_ok());
        let from = *alive.unwrap_or(&sources[0]);
        let (name, start) = (name(allocation, device, part.len(), from), Instant::now());
        allocation.home.context.health.failpoints.pass("migration");
        let moved = async {
            let make_host_copy = || allocation.host_copy().map(drop);
            match to {
                Place::HostCopy => device.allocator.making_room(make_host_copy).await?,
                _ => allocation.make_resident(device).await?,
            }
            // SAFETY: the caller keeps writers away. Nobody reads at `to` while the bytes are
            // missing there, and `moving` keeps two repairs apart.
            unsafe { relocate(allocation, part.clone(), from, to) }.await
        };
        let moved = moved.await;
        Trace::get()?.inspect(|trace| trace.span(&name, start));
        moved.map_err(|error| error.during(name))?;
        if allocation.is_damaged() {
            allocation.correct(part, |correction| correction.arrived(to));
        }
    }
    Ok(())
}

/// How errors and the trace name a migration of `len` bytes.
fn name(allocation: &Allocation, device: &DeviceInner, len: usize, from: Place) -> String {
    let kind = match from {
        Place::Initial => "initialisation",
        _ => "migration",
    };
    let label = (allocation.label.lock().as_ref()).map(|label| format!(" with {label:?}"));
    let (label, device) = (label.unwrap_or_default(), device.info().name());
    format!("{kind} of {len} bytes{label} for {device}")
}

/// Fails if `place` is on a device that is lost.
pub(crate) fn check_alive(allocation: &Allocation, place: Place) -> Result<()> {
    let Place::Device(device) = place else {
        return Ok(());
    };
    (allocation.replica(device)).map_or(Ok(()), |(device, _)| device.context.health.check())
}

/// Where the allocation starts at `place`, or `None` if it is only zeros there.
fn end_at(allocation: &Allocation, place: Place) -> Result<Option<End>> {
    check_alive(allocation, place)?;
    let (device, address) = match (place, &allocation.initial) {
        (Place::Initial, None) => return Ok(None),
        (Place::Initial, Some((bytes, _))) => (None, bytes.address()),
        (Place::HostCopy, _) => (None, allocation.host_copy()?),
        (Place::Device(id), _) => {
            let (device, address) = allocation.replica(id).expect("the place has a replica");
            let device = device.for_migrations()?;
            let is_on_device = allocation.memory_on(&device) != Memory::Host;
            (is_on_device.then_some(device), address)
        }
    };
    Ok(Some(End { device, address }))
}

/// Copies `range` from one of the allocation's replicas to another. Only for the pool.
///
/// # Safety
///
/// `range` is within the allocation, and is all of an image. Until the future resolves, nobody writes
/// the range at `from` or touches it at `to`, and the future is not dropped.
pub(crate) async unsafe fn relocate(
    allocation: &Allocation,
    range: Range<usize>,
    from: Place,
    to: Place,
) -> Result<()> {
    let (source, mut holds_source) = (from, false);
    let part = |end: End| end.plus(range.start);
    let (from, to) = (end_at(allocation, from)?, end_at(allocation, to)?);
    let (from, to) = (from.map(part), part(to.expect("zeros are never written")));
    // SAFETY: the caller's promise. The borrow keeps the replicas, and a loss leaks them below.
    let copied = unsafe {
        match &allocation.backing {
            Backing::Image(desc) => {
                let extent = desc.shape.extent().map(|pixels| pixels as u32);
                copy_image(from, to, extent, range.len()).await
            }
            _ => copy(from, to, range.len(), &mut holds_source).await,
        }
    };
    if Idle::unless_lost(&copied).is_none() {
        allocation.leak_where_lost();
    }
    if holds_source && let Place::Device(device) = source {
        allocation.leak_on(device);
    }
    copied
}
