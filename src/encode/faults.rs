//! The records in which checked kernels report their faults.
//!
//! They are in pinned host memory, so that reading one takes no call of the driver's. A list owns its
//! records, and is released only when it is idle. A closed list has one record for all its steps. A
//! queue has one for each command that can be in flight.

use std::sync::atomic::{Ordering::Acquire, fence};

pub(crate) use async_ze_spirv::check::FaultRecord;

use crate::device::{DeviceInner, PooledBlock};
use crate::error::Result;
use crate::sched::{Timeline, WINDOW};
use crate::ze::{Address, Memory};

/// Where a fault record is. It is valid for as long as the list that owns the record.
#[derive(Clone, Copy)]
pub(crate) struct FaultSlot(Address);

impl FaultSlot {
    /// The record, if a kernel has faulted.
    ///
    /// # Safety
    ///
    /// The list that owns the record is alive, and no device is using the record, while it is borrowed.
    #[inline]
    pub unsafe fn fault(&self) -> Option<&FaultRecord> {
        fence(Acquire);
        // SAFETY: the caller's promise.
        let record = unsafe { &*self.0.0.cast::<FaultRecord>() };
        record.is_set().then_some(record)
    }

    /// # Safety
    ///
    /// As for [`fault`](Self::fault).
    #[inline]
    pub unsafe fn clear(self) {
        // SAFETY: the caller's promise. Reading first leaves the line shared with the device.
        unsafe {
            if self.fault().is_some() {
                self.0.0.cast::<FaultRecord>().write(FaultRecord::default());
            }
        }
    }
}

/// The fault records of one list.
#[derive(Default)]
pub(crate) struct Faults {
    records: Option<PooledBlock>,
    /// The address of the first record, which stays zero. It is for the launches that can't fault.
    first: Address,
    /// Which of the other records the command that is being encoded has.
    current: u64,
    /// On a queue, the last position of the command that has the current record.
    user: u64,
    /// What tells the launch that is being encoded from the others that share its record.
    pub tag: u32,
    /// The record to read after the command, once it has a launch that can fault.
    pub armed: Option<FaultSlot>,
}

impl Faults {
    pub async fn for_queue(device: &DeviceInner) -> Result<Self> {
        Self::new(device, WINDOW).await
    }

    pub async fn for_closed_list(device: &DeviceInner) -> Result<Self> {
        Self::new(device, 1).await
    }

    async fn new(device: &DeviceInner, count: u64) -> Result<Self> {
        let bytes = (1 + count as usize) * size_of::<FaultRecord>();
        let records = device.allocator.take(Memory::Host, bytes, 1).await?;
        // SAFETY: the block is idle, is on the host, and has that many bytes.
        unsafe { records.address().0.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self {
            first: records.address(),
            records: Some(records),
            ..Self::default()
        })
    }

    pub fn has_records(&self) -> bool {
        self.records.is_some()
    }

    #[inline]
    fn slot(&self, index: u64) -> FaultSlot {
        assert!(
            !self.first.0.is_null(),
            "a list has records before a checked launch"
        );
        FaultSlot(self.first.plus(index as usize * size_of::<FaultRecord>()))
    }

    /// Gives a clear record to the command that ends at the position `last`, unless it has one.
    ///
    /// # Safety
    ///
    /// These are the records of the queue that has `timeline`. The command has the turn, and its next
    /// position fits into the window.
    #[inline]
    pub unsafe fn begin(&mut self, timeline: &Timeline, last: u64) {
        self.tag = 0;
        if self.user == last {
            return;
        }
        // A queue that has kept up uses the same record again, which saves setting an argument.
        if timeline.passed() < self.user {
            self.current = (self.current + 1) % WINDOW;
        }
        self.user = last;
        // SAFETY: the records in use are those just before this one. Each belongs to another
        // position in flight, of which there are fewer than `WINDOW`.
        unsafe { self.slot(1 + self.current).clear() };
    }

    /// The address of the record for a launch of the command that is being encoded.
    #[inline]
    pub fn record_for(&mut self, can_fault: bool) -> Address {
        match can_fault {
            true => self.armed.insert(self.slot(1 + self.current)).0,
            false => self.slot(0).0,
        }
    }
}
