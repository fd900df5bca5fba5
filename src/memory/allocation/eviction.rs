//! Giving back the replicas that no command can ask for: those on devices that are gone, and the
//! host's copy of device memory once nothing is mapped.
//!
//! An eviction goes in three steps:
//!
//! 1. The bytes that are nowhere else are brought to the allocation's own device.
//! 2. The place is taken out of the hazards, so that no later command learns of it.
//! 3. The earlier users may still name the place: a writer that fails leaves the old value there. So
//!    the replica is released once they have passed. If any has failed, the eviction starts again.
//!
//! A damaged allocation's places are known only while all its users are submitted, so its eviction
//! waits for such a moment.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use super::Allocation;
use super::migrate::{Migrations, check_alive};
use crate::device::{Evict, GoneDevice};
use crate::diag::{Counted, MAPPED_BYTES};
use crate::error::Result;
use crate::log::log;
use crate::memory::host_bytes::HostBytes;
use crate::sched::{Hazards, Inspection, Mapping, Place, SyncPoint};
use crate::ze::Address;

/// After this many failures to bring bytes home, they stay where they are.
const ATTEMPTS: u32 = 3;

/// The replica at [`Place::HostCopy`]. Whoever locks both this and the hazards locks the hazards first.
#[derive(Default)]
pub(super) struct HostCopy {
    bytes: Option<(Arc<HostBytes>, Counted)>,
    /// A range that covers every mapping which has ended since the copy was last given back.
    used: Option<Range<usize>>,
    is_being_evicted: bool,
}

#[derive(Default)]
struct Eviction {
    /// The device whose replica is evicted, or `None` for the host's copy.
    device: Option<GoneDevice>,
    failures: u32,
    /// After step 2: the allocation's count of relocations then, and the earlier users.
    vacated: Option<(u64, Vec<SyncPoint>)>,
    /// The migrations of step 1, which start once the hazards are unlocked.
    migrations: Migrations,
}

/// Why an eviction can't release its replica now.
enum Obstacle {
    /// The replica has to stay.
    Permanent,
    /// These users have to pass first.
    Users(Vec<SyncPoint>),
    /// These migrations are bringing bytes home.
    Migrations(Vec<SyncPoint>),
}

impl Evict for Allocation {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        self.start_eviction(Some(device));
    }
}

impl Allocation {
    /// The address of the replica in ordinary host memory, which is made on first use.
    pub fn host_copy(&self) -> Result<Address> {
        let mut copy = self.host_copy.lock();
        let (bytes, _) = match &mut copy.bytes {
            Some(bytes) => bytes,
            empty => empty.insert((
                HostBytes::zeroed(self.len, self.align)?,
                Counted::new(&MAPPED_BYTES, self.len),
            )),
        };
        Ok(bytes.address())
    }

    /// Ends a mapping of the bytes at `place`. No lock of the runtime may be held.
    pub fn unmap(self: &Arc<Self>, mapping: &Mapping, place: Place) {
        let unmap = |hazards: &mut Hazards| {
            hazards.unmap(mapping);
            let mut copy = self.host_copy.lock();
            if place == Place::HostCopy {
                let Range { start, end } = mapping.range;
                let used = copy.used.get_or_insert(start..end);
                *used = used.start.min(start)..used.end.max(end);
                self.relocations.fetch_add(1, SeqCst);
            }
            let evicts = copy.used.is_some() && !copy.is_being_evicted && !hazards.is_mapped();
            copy.is_being_evicted |= evicts;
            evicts
        };
        if (self.hazards_unless_forked()).is_some_and(|hazards| hazards.with(unmap)) {
            self.start_eviction(None);
        }
    }

    fn start_eviction(self: &Arc<Self>, device: Option<GoneDevice>) {
        let eviction = Eviction {
            device,
            ..Eviction::default()
        };
        let run = eviction.run(Arc::downgrade(self));
        self.home.platform().spawn(run).detach();
    }
}

impl Eviction {
    /// The allocation is not held during a wait, since its drop gives back every replica anyway.
    async fn run(mut self, allocation: Weak<Allocation>) {
        while let Some(allocation) = allocation.upgrade() {
            allocation.tidy();
            let attempt = match self.device {
                Some(device) => self.release_replica(&allocation, device),
                None => self.release_host_copy(&allocation),
            };
            drop((std::mem::take(&mut self.migrations), allocation));
            match attempt {
                Ok(()) | Err(Obstacle::Permanent) => return,
                Err(Obstacle::Users(users)) => _ = SyncPoint::all_passed(&users).await,
                Err(Obstacle::Migrations(migrations)) => {
                    SyncPoint::all_passed(&migrations).await;
                    if let Err(error) = migrations.iter().try_for_each(SyncPoint::result) {
                        log!(
                            warn,
                            "a copy is kept, because it has the newest bytes: {error}"
                        );
                        self.failures += 1;
                    }
                }
            }
        }
    }

    fn release_replica(
        &mut self,
        allocation: &Arc<Allocation>,
        device: GoneDevice,
    ) -> Result<(), Obstacle> {
        let bytes = (0..allocation.len, Place::Device(device.id()));
        let (users, replica) = allocation.with_hazards(|hazards| {
            let users = self.vacate(allocation, hazards, bytes)?;
            Ok((users, allocation.replicas.take(device)))
        })?;
        if let Some(replica) = replica {
            let device = replica.device.clone();
            allocation.release(replica, Some(users));
            device.empty_cache();
        }
        Ok(())
    }

    fn release_host_copy(&mut self, allocation: &Arc<Allocation>) -> Result<(), Obstacle> {
        let released = allocation.with_hazards(|hazards| {
            let used = allocation.host_copy.lock().used.clone();
            let vacated = match used.filter(|_| !hazards.is_mapped()) {
                Some(used) => self.vacate(allocation, hazards, (used, Place::HostCopy)),
                // The end of the last mapping starts another eviction.
                None => Err(Obstacle::Permanent),
            };
            let mut copy = allocation.host_copy.lock();
            copy.is_being_evicted = !matches!(vacated, Err(Obstacle::Permanent));
            vacated.map(|_| std::mem::take(&mut *copy))
        });
        released.map(drop)
    }

    /// Takes the steps as far as they go now. Succeeds if nothing will look for `range` at `place`
    /// again, and returns the users that may still be touching it. Those are all submitted.
    fn vacate(
        &mut self,
        allocation: &Arc<Allocation>,
        hazards: &mut Hazards,
        (range, place): (Range<usize>, Place),
    ) -> Result<Vec<SyncPoint>, Obstacle> {
        let all_submitted = |mut users: Vec<SyncPoint>| {
            users.retain(|user| !user.is_submitted());
            if users.is_empty() {
                Ok(())
            } else {
                Err(Obstacle::Users(users))
            }
        };
        // This is read before the damage, and a correction is counted after it is made. So one of
        // the two shows each correction.
        let relocations = allocation.relocations.load(SeqCst);
        if let Some((_, users)) = self.vacated.take().filter(|(then, _)| *then == relocations) {
            return Ok(users);
        }
        all_submitted(hazards.writers_at(&range, place))?;
        let users = hazards.users(range.clone());
        let is_quiet = users.iter().all(SyncPoint::is_submitted);
        if allocation.is_damaged() {
            if !is_quiet {
                return Err(Obstacle::Users(users));
            }
            let elsewhere = allocation.missing_at(&range, place, &[]);
            if elsewhere.iter().map(|(part, _)| part.len()).sum::<usize>() < range.len() {
                // A correction names the place, until tidying can move that into the hazards.
                let mut undecided = hazards.users(0..allocation.len);
                undecided.retain(|user| !user.is_decided());
                return Err(Obstacle::Users(undecided));
            }
        }
        let is_alive = |place| check_alive(allocation, place).is_ok();
        if hazards.forget_place(&range, place, is_alive) {
            if is_quiet {
                return Ok(users);
            }
            self.vacated = Some((relocations, users.clone()));
            return Err(Obstacle::Users(users));
        }
        let (home, mut found) = (&allocation.home, Inspection::default());
        if self.failures == ATTEMPTS || !is_alive(place) || home.check().is_err() {
            return Err(Obstacle::Permanent);
        }
        hazards.fetch_from(&range, place, allocation.place(home), &mut found);
        // SAFETY: these are the allocation's hazards.
        unsafe { self.migrations.add(&mut found, allocation, home) };
        found.dependencies.retain(|each| each.propagates_failure);
        let points = found.dependencies.into_iter().map(|each| each.point);
        Err(Obstacle::Migrations(points.collect()))
    }
}
