//! What a recording does to the bytes of one allocation: which it needs where before a replay, which
//! it moves between devices, and which it leaves where.
//!
//! Each device has a record of the bytes that it has, so a step that reads them again costs no more
//! than a look-up, however many runs they consist of.

use std::ops::Range;
use std::sync::Arc;

use super::step::enlist;
use crate::device::DeviceInner;
use crate::memory::Allocation;
use crate::sched::{Access, RangeMap};

/// Bytes of an allocation on one device.
pub(super) struct Span {
    pub allocation: Arc<Allocation>,
    pub range: Range<usize>,
    pub device: Arc<DeviceInner>,
}

/// The numbers in `writers`, and the bits in `read_on_entry`, are indices into `keepers`.
pub(super) struct Footprint {
    allocation: Arc<Allocation>,
    /// The devices whose replicas are used.
    keepers: Vec<Arc<DeviceInner>>,
    /// For each keeper, whether it has the newest value of a byte.
    has: Vec<RangeMap<bool>>,
    /// The device that wrote each byte last.
    writers: RangeMap<Option<usize>>,
    /// The devices that read each byte as it was before the replay.
    read_on_entry: RangeMap<u64>,
}

impl Footprint {
    pub fn new(allocation: &Arc<Allocation>) -> Self {
        Self {
            allocation: allocation.clone(),
            keepers: Vec::new(),
            has: Vec::new(),
            writers: RangeMap::new(allocation.len, None),
            read_on_entry: RangeMap::new(allocation.len, 0),
        }
    }

    fn keeper(&mut self, device: &Arc<DeviceInner>) -> usize {
        let keeper = enlist(&mut self.keepers, self.allocation.replica_owner(device));
        (self.has).resize_with(self.keepers.len(), || {
            RangeMap::new(self.allocation.len, false)
        });
        keeper
    }

    /// Notes a read on `device`. Returns the bytes that must first be brought there, and from where.
    pub fn read(
        &mut self,
        range: &Range<usize>,
        device: &Arc<DeviceInner>,
    ) -> Vec<(Span, Arc<DeviceInner>)> {
        let (keeper, mut missing, mut moves) = (self.keeper(device), Vec::new(), Vec::new());
        self.has[keeper].merge(range.clone());
        self.has[keeper].visit(range.clone(), |part, has| {
            missing.extend((!*has).then_some(part))
        });
        *self.has[keeper].unite(range.clone()) = true;
        for part in missing {
            self.writers.merge(part.clone());
            self.writers.visit(part, |range, writer| match *writer {
                None => (self.read_on_entry).visit(range, |_, readers| *readers |= 1 << keeper),
                Some(writer) => {
                    let span = Span {
                        allocation: self.allocation.clone(),
                        range,
                        device: self.keepers[keeper].clone(),
                    };
                    moves.push((span, self.keepers[writer].clone()));
                }
            });
        }
        moves
    }

    /// Notes a write on `device`.
    pub fn write(&mut self, range: &Range<usize>, device: &Arc<DeviceInner>) {
        let writer = self.keeper(device);
        *self.writers.unite(range.clone()) = Some(writer);
        for (keeper, has) in self.has.iter_mut().enumerate() {
            *has.unite(range.clone()) = keeper == writer;
        }
    }

    /// Adds what a replay touches as a whole. The reads of a byte come before its write.
    pub fn finish(mut self, touches: &mut Vec<(Span, Access)>) {
        let everything = self.writers.everything();
        self.writers.merge(everything.clone());
        self.read_on_entry.merge(everything.clone());
        self.writers.visit(everything, |part, &mut writer| {
            self.read_on_entry.visit(part, |range, &mut readers| {
                let span = |keeper: usize| Span {
                    allocation: self.allocation.clone(),
                    range: range.clone(),
                    device: self.keepers[keeper].clone(),
                };
                let reads = |keeper: usize| readers >> keeper & 1 != 0;
                let only_read = (0..self.keepers.len())
                    .filter(|keeper| reads(*keeper) && Some(*keeper) != writer);
                touches.extend(only_read.map(|keeper| (span(keeper), Access::Read)));
                touches.extend(writer.map(|keeper| match reads(keeper) {
                    true => (span(keeper), Access::Update),
                    false => (span(keeper), Access::Write),
                }));
            });
        });
    }
}
