//! A range of an allocation's bytes.

use std::ops::Range;
use std::sync::Arc;

use super::allocation::Allocation;
use super::uses::Use;
use crate::device::DeviceInner;
use crate::sched::{Access, overlap};
use crate::ze::Address;

#[derive(Clone)]
pub(crate) struct Region {
    pub allocation: Arc<Allocation>,
    pub range: Range<usize>,
}

/// Regions are equal if they are the same bytes.
impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.allocation.id == other.allocation.id && self.range == other.range
    }
}

impl Region {
    pub fn whole(allocation: Arc<Allocation>) -> Self {
        let range = 0..allocation.len;
        Self { allocation, range }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// The bytes at `range`, counted from the start of the region.
    pub fn part(&self, range: Range<usize>) -> Region {
        let range = self.range.start + range.start..self.range.start + range.end;
        Region {
            allocation: self.allocation.clone(),
            range,
        }
    }

    /// Whether the region starts at a multiple of `align`, which is a power of two.
    pub fn is_aligned(&self, align: usize) -> bool {
        (self.range.start | self.allocation.align) & (align - 1) == 0
    }

    /// Where commands on `device` find the region. This is null for an empty one.
    pub fn address(&self, device: &Arc<DeviceInner>) -> Address {
        if self.range.is_empty() {
            Address::default()
        } else {
            self.allocation.address(device).plus(self.range.start)
        }
    }

    /// The use of the region by a command, or `None` if the region is empty.
    pub fn used(&self, access: Access) -> Option<Use<'_>> {
        (!self.range.is_empty()).then(|| Use {
            allocation: &self.allocation,
            range: self.range.clone(),
            access,
            device: None,
        })
    }

    pub fn overlaps(&self, other: &Region) -> bool {
        self.allocation.id == other.allocation.id && overlap(&self.range, &other.range)
    }
}
