//! The memory from which the driver reads the groups of a list's indirect launches.
//!
//! The list owns it, so nothing can change a count between its check and its launch. A queue runs
//! its launches one after another, and so needs room for one. A closed list has room for each.

use crate::device::{DeviceInner, PooledBlock};
use crate::error::Result;
use crate::ze::{Address, Memory};

/// The room for one launch's three counts.
const STRIDE: usize = 16;

pub(crate) struct GroupCounts {
    block: PooledBlock,
    launches: usize,
    next: usize,
}

impl GroupCounts {
    /// Room for that many launches, which is at least one.
    pub async fn new(device: &DeviceInner, launches: usize) -> Result<Self> {
        let block = (device.allocator).take(Memory::Device, launches * STRIDE, 1);
        Ok(Self {
            block: block.await?,
            launches,
            next: 0,
        })
    }

    /// The place for the next launch.
    pub(super) fn take(&mut self) -> Address {
        let address = self.block.address().plus(self.next * STRIDE);
        self.next = (self.next + 1) % self.launches;
        address
    }
}
