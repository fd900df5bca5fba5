//! Bringing bytes to where they are needed: zeroing new memory, and moving it between devices.
//!
//! A transfer is a task that waits for the bytes to be final and only then uses the devices' internal
//! queues, so those never wait for user code.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::allocation::{Allocation, Backing};
use super::uses::Labels;
use crate::device::{DeviceInner, PooledBlock};
use crate::diag::Trace;
use crate::error::{ErrorKind, Result};
use crate::panics::contain_async;
use crate::rt;
use crate::sched::{Access, Inspection, MigrationRequest, Place, Places, SyncPoint};
use crate::ze::{self, Address, Memory, Order, Rect};

/// Host data passes through pinned memory in pieces of this size.
pub(crate) const CHUNK: usize = 2 << 20;
/// How many pieces of one transfer are on their way at once.
const STRIPES: usize = 4;

/// Transfers that start when this is dropped, which must be with no lock held.
#[derive(Default)]
pub(crate) struct Migrations(Vec<Migration>);

impl Migrations {
    /// Takes over the transfers that were found for a use of `allocation` on `device`.
    #[cold]
    pub fn add(
        &mut self,
        found: &mut Inspection,
        allocation: &Arc<Allocation>,
        device: &Arc<DeviceInner>,
    ) {
        self.0
            .extend(found.migrations.drain(..).map(|transfer| Migration {
                allocation: allocation.clone(),
                device: device.clone(),
                transfer,
            }));
    }
}

impl Drop for Migrations {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.0.drain(..).for_each(Migration::start);
        }
    }
}

/// A transfer with all that it needs.
struct Migration {
    allocation: Arc<Allocation>,
    device: Arc<DeviceInner>,
    transfer: MigrationRequest,
}

impl Migration {
    #[cold]
    fn start(self) {
        let Self {
            allocation,
            device,
            transfer:
                MigrationRequest {
                    range,
                    sources,
                    to,
                    promise,
                },
        } = self;
        let platform = device.platform();
        let carry = async move {
            let believed = settled_sources(&allocation, &sources).await;
            let supplied = supply(&allocation, &device, range.clone(), to, &believed);
            let moved = contain_async(supplied).await.flatten();
            if moved.is_err() {
                allocation.correct(range, |correction| correction.never_arrived(to, &believed));
            }
            promise.resolve(moved);
        };
        platform.spawn(carry).detach();
    }
}

/// Waits for the writer, which is the first source, and returns places that should have the bytes.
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
        // If the writer has failed, it has left a correction.
        if index == 0 || arrival.as_ref().is_none_or(SyncPoint::is_spent) {
            places.push(*place);
        }
    }
    places
}

/// Brings to `to` the bytes of `range` that the hazards name there, but that a failure has left
/// elsewhere. Their writers must have passed. Only for the pool.
pub(crate) async fn repair(
    allocation: &Arc<Allocation>,
    device: &Arc<DeviceInner>,
    range: Range<usize>,
    to: Place,
) -> Result<()> {
    supply(allocation, device, range, to, &[to]).await
}

/// Brings to `to` whatever of `range` is not there, where the hazards name the places `believed`.
async fn supply(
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
        // If the devices of all sources are lost, the move goes on to report that.
        let alive = (sources.iter()).find(|place| check_alive(allocation, **place).is_ok());
        bring(
            allocation,
            device,
            part.clone(),
            *alive.unwrap_or(&sources[0]),
            to,
        )
        .await?;
        if allocation.is_damaged() {
            allocation.correct(part, |correction| correction.arrived(to));
        }
    }
    Ok(())
}

/// Makes the replica at `to` and copies `range` there, under a name for errors and the trace.
async fn bring(
    allocation: &Arc<Allocation>,
    device: &Arc<DeviceInner>,
    range: Range<usize>,
    from: Place,
    to: Place,
) -> Result<()> {
    let name = match from {
        Place::Initial => "initialisation",
        _ => "migration",
    };
    let name = format!(
        "{name} of {} bytes{} for {}",
        range.len(),
        Labels(allocation.whole().used(Access::Read).as_slice()),
        device.info().name()
    );
    let start = Instant::now();
    let moved = async {
        allocation.home.context.health.failpoints.pass("transfer");
        match to {
            Place::HostCopy => {
                (device
                    .allocator
                    .making_room(|| allocation.host_copy().map(drop)))
                .await?
            }
            _ => allocation.make_resident(device).await?,
        }
        relocate(allocation, range, from, to).await
    };
    let moved = moved.await;
    Trace::get()?
        .iter()
        .for_each(|trace| trace.span(&name, start));
    moved.map_err(|error| error.during(name))
}

/// Fails if `place` is on a device that is lost.
pub(crate) fn check_alive(allocation: &Allocation, place: Place) -> Result<()> {
    let Place::Device(device) = place else {
        return Ok(());
    };
    allocation
        .replica(device)
        .map_or(Ok(()), |(device, _)| device.context.health.check())
}

/// One side of a copy.
#[derive(Clone)]
enum End {
    Zeros,
    Host(Address),
    Device(Arc<DeviceInner>, Address),
    Image(Arc<DeviceInner>, Address, Rect),
}

impl End {
    fn of(allocation: &Allocation, place: Place, offset: usize) -> Result<Self> {
        check_alive(allocation, place)?;
        let (device, address) = match place {
            Place::Initial => {
                return Ok(allocation
                    .initial
                    .as_ref()
                    .map_or(Self::Zeros, |(bytes, _)| {
                        Self::Host(bytes.address().plus(offset))
                    }));
            }
            Place::HostCopy => return Ok(Self::Host(allocation.host_copy()?.plus(offset))),
            Place::Device(device) => allocation
                .replica(device)
                .expect("bytes are only at a place that has a replica"),
        };
        let device = device.for_transfers()?;
        Ok(match &allocation.backing {
            Backing::Image(desc) => {
                let extent = desc.shape.extent().map(|pixels| pixels as u32);
                Self::Image(
                    device,
                    address,
                    Rect {
                        origin: [0; 3],
                        extent,
                    },
                )
            }
            _ if allocation.memory_on(&device) == Memory::Host => Self::Host(address.plus(offset)),
            _ => Self::Device(device, address.plus(offset)),
        })
    }

    /// Linear memory that stands in for an image.
    async fn stand_in(&self, len: usize) -> Result<(Self, Option<PooledBlock>)> {
        let Self::Image(device, ..) = self else {
            return Ok((self.clone(), None));
        };
        let chunk = device.allocator.take(Memory::Device, len, 1).await?;
        Ok((Self::Device(device.clone(), chunk.address()), Some(chunk)))
    }
}

/// Copies `range` from one of the allocation's places to another. The caller sees to it that both
/// exist, and that nobody writes the one or touches the other meanwhile. Only for the pool.
pub(crate) async fn relocate(
    allocation: &Allocation,
    range: Range<usize>,
    from: Place,
    to: Place,
) -> Result<()> {
    let (from, to) = (
        End::of(allocation, from, range.start)?,
        End::of(allocation, to, range.start)?,
    );
    let (source, source_chunk) = from.stand_in(range.len()).await?;
    let (target, target_chunk) = to.stand_in(range.len()).await?;
    let image = |handle: Address| level_zero_sys::ze_image_handle_t(handle.0);
    let result = async {
        if let (&End::Image(ref device, handle, rect), &End::Device(_, linear)) = (&from, &source) {
            // SAFETY: the caller holds the allocation, and this function the stand-in, until the
            // append has passed or they are leaked. The stand-in is as large as the image.
            run(device, move |list, order| unsafe {
                list.read_image((image(handle), rect), linear, order)
            })
            .await?;
        }
        copy(source, target.clone(), range.len()).await?;
        if let (&End::Image(ref device, handle, rect), End::Device(_, linear)) = (&to, target) {
            // SAFETY: as above.
            run(device, move |list, order| unsafe {
                list.write_image(linear, (image(handle), rect), order)
            })
            .await?;
        }
        Ok(())
    };
    let result = leak_if_lost(result.await, (source_chunk, target_chunk));
    result.inspect_err(|error| {
        if error.kind() == ErrorKind::DeviceLost {
            allocation.leak();
        }
    })
}

fn leak_if_lost<T>(result: Result<()>, in_use: T) -> Result<()> {
    if result
        .as_ref()
        .is_err_and(|error| error.kind() == ErrorKind::DeviceLost)
    {
        std::mem::forget(in_use);
    }
    result
}

/// Copies between linear memory, of which the caller has `len` bytes to itself at each end.
async fn copy(from: End, to: End, len: usize) -> Result<()> {
    // SAFETY: the caller's promise. A device is given only memory that it can reach (C28).
    unsafe {
        match (from, to) {
            (End::Zeros, End::Host(to)) => to.0.write_bytes(0, len),
            (End::Host(from), End::Host(to)) => to.copy_from(from, len),
            (End::Zeros, End::Device(device, to)) => {
                run(&device, move |list, order| list.fill(to, &[0], len, order)).await?
            }
            (End::Device(source, from), End::Device(target, to))
                if target.ze.can_access(&source.ze) =>
            {
                let foreign = (!target.shares_context(&source)).then(|| source.context.clone());
                run(&target, move |list, order| match &foreign {
                    None => list.copy(from, to, len, order),
                    Some(context) => list.copy_across((&context.ze, from), to, len, order),
                })
                .await?;
                // The target's event says nothing of a source that was lost meanwhile.
                source.context.health.check()?;
            }
            (from, to) => stage(from, to, len).await?,
        }
    }
    Ok(())
}

/// Copies through pinned memory, several pieces at a time.
async fn stage(from: End, to: End, len: usize) -> Result<()> {
    let stripe = |first: usize| {
        let (from, to) = (from.clone(), to.clone());
        rt::RUNTIME.spawn(async move {
            for offset in (first * CHUNK..len).step_by(STRIPES * CHUNK) {
                // A panic must not cancel the other stripes, whose copies are in flight.
                let piece = stage_piece(&from, &to, offset, CHUNK.min(len - offset));
                contain_async(piece).await??;
            }
            Ok(())
        })
    };
    let stripes: Vec<_> = (0..STRIPES.min(len.div_ceil(CHUNK))).map(stripe).collect();
    // Every stripe must end before the memory is let go of, and a loss must be what is reported.
    let mut errors = Vec::<crate::Error>::new();
    for stripe in stripes {
        errors.extend(stripe.await.err());
    }
    errors
        .into_iter()
        .max_by_key(|error| error.kind() == ErrorKind::DeviceLost)
        .map_or(Ok(()), Err)
}

async fn stage_piece(from: &End, to: &End, offset: usize, len: usize) -> Result<()> {
    let mut chunks = Vec::new();
    let mut pinned = async |device: &Arc<DeviceInner>| {
        let chunk = device.allocator.take(Memory::Host, len, 1).await?;
        let address = chunk.address();
        chunks.push(chunk);
        Ok::<_, crate::Error>(address)
    };
    let transfer = async |device: &Arc<DeviceInner>, from: Address, to: Address| {
        // SAFETY: one end is the caller's and the other a chunk, both of `device` and `len` long.
        run(device, move |list, order| unsafe {
            list.copy(from, to, len, order)
        })
        .await
    };
    let result = async {
        let on_host = match from {
            End::Host(address) => address.plus(offset),
            End::Device(device, address) => {
                device.context.health.failpoints.pass("stripe");
                let chunk = pinned(device).await?;
                transfer(device, address.plus(offset), chunk).await?;
                chunk
            }
            End::Zeros | End::Image(..) => unreachable!("only linear memory is staged"),
        };
        match (from, to) {
            (End::Device(source, _), End::Device(device, address))
                if source.shares_context(device) =>
            {
                transfer(device, on_host, address.plus(offset)).await
            }
            (_, End::Device(device, address)) => {
                let chunk = pinned(device).await?;
                // SAFETY: both are host memory of `len` bytes that this piece has to itself.
                unsafe { chunk.copy_from(on_host, len) };
                transfer(device, chunk, address.plus(offset)).await
            }
            (_, End::Host(address)) => {
                // SAFETY: as above.
                unsafe { address.plus(offset).copy_from(on_host, len) };
                Ok(())
            }
            (_, End::Zeros | End::Image(..)) => unreachable!("only linear memory is staged"),
        }
    };
    let result = result.await;
    leak_if_lost(result, chunks)
}

/// Runs one append on a device's internal queue, and waits until the device is past it or lost.
async fn run(
    device: &Arc<DeviceInner>,
    append: impl Fn(&mut ze::List, Order<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    device.mover.run(device, Box::new(append)).await
}
