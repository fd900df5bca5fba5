//! Giving back the replicas that no command can ask for: those on devices that are gone, and the host's
//! copy of device memory once nothing is mapped.
//!
//! The hazards and their corrections tell where bytes are only while every user is submitted. Before
//! that, a writer may yet fail and leave the old value at a place that neither of them names. So an
//! eviction waits for such a moment, has the bytes that are nowhere else brought home, and lets go of
//! the replica at the next such moment.

use std::ops::Range;
use std::sync::{Arc, Weak};

use super::allocation::Allocation;
use super::host_bytes::HostBytes;
use super::migrate::{Migrations, check_alive};
use crate::device::{GoneDevice, Resident};
use crate::diag::{Counted, MAPPED_BYTES};
use crate::error::Result;
use crate::log::log;
use crate::sched::{Hazards, Inspection, Mapping, Place, SyncPoint};
use crate::ze::Address;

/// After this many failures to bring bytes home, they stay where they are.
const ATTEMPTS: u32 = 3;

/// The replica at [`Place::HostCopy`]. It is locked after the hazards, where both are.
#[derive(Default)]
pub(crate) struct HostCopy {
    bytes: Option<(Arc<HostBytes>, Counted)>,
    /// Covers every mapping of it that has ended since it was last given back.
    used: Option<Range<usize>>,
    is_being_evicted: bool,
}

#[derive(Clone, Copy)]
enum Evicted {
    HostCopy,
    Replica(GoneDevice),
}

enum Progress {
    /// Nothing more is to be done, whether or not the replica could be given back.
    Ended,
    /// These users have to pass first.
    Users(Vec<SyncPoint>),
    /// These transfers are bringing bytes home.
    Transfers(Vec<SyncPoint>),
}

impl Resident for Allocation {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        self.start_eviction(Evicted::Replica(device));
    }
}

impl Allocation {
    /// The replica in ordinary host memory, which is made on first use.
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
        let evicts = self.with_hazards(|hazards| {
            hazards.unmap(mapping);
            let mut copy = self.host_copy.lock();
            if place == Place::HostCopy {
                let Range { start, end } = mapping.range;
                let used = copy.used.get_or_insert(start..end);
                *used = used.start.min(start)..used.end.max(end);
            }
            let evicts = copy.used.is_some() && !copy.is_being_evicted && !hazards.is_mapped();
            copy.is_being_evicted |= evicts;
            evicts
        });
        if evicts {
            self.start_eviction(Evicted::HostCopy);
        }
    }

    fn start_eviction(self: &Arc<Self>, evicted: Evicted) {
        let eviction = evict(Arc::downgrade(self), evicted);
        self.home.platform().spawn(eviction).detach();
    }

    /// Takes an eviction as far as it can go now. Unless it `may_fetch`, it moves no bytes.
    fn advance(self: &Arc<Self>, evicted: Evicted, may_fetch: bool) -> Progress {
        self.tidy();
        // These are declared before the lock is taken, so that they are dropped after it.
        let (mut migrations, mut host_bytes, mut replica) = (Migrations::default(), None, None);
        let progress = self.with_hazards(|hazards| match evicted {
            Evicted::HostCopy => {
                let used = self.host_copy.lock().used.clone();
                // The end of the last mapping starts another eviction.
                let vacated = match used.filter(|_| !hazards.is_mapped()) {
                    Some(used) => {
                        self.vacate(hazards, (used, Place::HostCopy), may_fetch, &mut migrations)
                    }
                    None => Err(Progress::Ended),
                };
                let mut copy = self.host_copy.lock();
                if vacated.is_ok() {
                    host_bytes = std::mem::take(&mut *copy).bytes;
                }
                let progress = vacated.err().unwrap_or(Progress::Ended);
                copy.is_being_evicted = !matches!(progress, Progress::Ended);
                progress
            }
            Evicted::Replica(device) => {
                let bytes = (0..self.len, Place::Device(device.id()));
                let vacated = self.vacate(hazards, bytes, may_fetch, &mut migrations);
                if vacated.is_ok() {
                    replica = (self.replicas.take(device)).zip(Some(hazards.users(0..self.len)));
                }
                vacated.err().unwrap_or(Progress::Ended)
            }
        });
        if let Some((replica, users)) = replica {
            let device = replica.device.clone();
            self.release(replica, users);
            device.empty_cache();
        }
        drop(host_bytes);
        progress
    }

    /// Succeeds if nothing will look for any of `range` at `place` again.
    fn vacate(
        self: &Arc<Self>,
        hazards: &mut Hazards,
        (range, place): (Range<usize>, Place),
        may_fetch: bool,
        migrations: &mut Migrations,
    ) -> Result<(), Progress> {
        let mut unsubmitted = |range| {
            let mut users = hazards.users(range);
            users.retain(|user| !user.is_submitted());
            users
        };
        let users = unsubmitted(range.clone());
        if !users.is_empty() {
            return Err(Progress::Users(users));
        }
        let elsewhere = self.missing_at(&range, place, &[]);
        if elsewhere.iter().map(|(part, _)| part.len()).sum::<usize>() < range.len() {
            // A correction names the place, until tidying can move that into the hazards.
            return Err(Progress::Users(unsubmitted(0..self.len)));
        }
        let is_alive = |place: Place| check_alive(self, place).is_ok();
        if hazards.forget_place(&range, place, is_alive) {
            return Ok(());
        }
        if !(may_fetch && is_alive(place) && self.home.check().is_ok()) {
            return Err(Progress::Ended);
        }
        let mut found = Inspection::default();
        hazards.fetch_from(&range, place, self.place(&self.home), &mut found);
        migrations.add(&mut found, self, &self.home);
        let migrations = found
            .dependencies
            .into_iter()
            .filter(|dependency| dependency.propagates_failure);
        Err(Progress::Transfers(
            migrations.map(|dependency| dependency.point).collect(),
        ))
    }
}

/// It holds the allocation only while it looks at it, since a drop gives back every replica.
async fn evict(allocation: Weak<Allocation>, evicted: Evicted) {
    let mut failures = 0;
    loop {
        let advance =
            |allocation: Arc<Allocation>| allocation.advance(evicted, failures < ATTEMPTS);
        match allocation.upgrade().map(advance) {
            None | Some(Progress::Ended) => return,
            Some(Progress::Users(users)) => {
                for user in users {
                    user.passed().await;
                }
            }
            Some(Progress::Transfers(migrations)) => {
                for transfer in &migrations {
                    transfer.passed().await;
                }
                if let Err(error) = migrations.iter().try_for_each(SyncPoint::result) {
                    log!(
                        warn,
                        "a copy is kept, because it has the newest bytes: {error}"
                    );
                    failures += 1;
                }
            }
        }
    }
}
