//! The real encoder, for a list without kernels on an engine whose ring never fills.

#[allow(dead_code)]
#[path = "../../../src/encode/encoder.rs"]
mod encoder;

pub(crate) use encoder::{Encoder, ListWriter};
pub(crate) use faults::{FaultRecord, FaultSlot, Faults};
pub(crate) use group_counts::GroupCounts;
pub(crate) use ring::Ring;

mod faults {
    use crate::device::DeviceInner;
    use crate::error::Result;
    use crate::sched::Timeline;

    pub struct FaultRecord;

    /// Whether the command faults, which a model decides beforehand.
    #[derive(Clone, Copy)]
    pub struct FaultSlot(pub bool);

    impl FaultSlot {
        pub unsafe fn fault(&self) -> Option<&FaultRecord> {
            self.0.then_some(&FaultRecord)
        }
    }

    #[derive(Default)]
    pub struct Faults {
        pub armed: Option<FaultSlot>,
    }

    impl Faults {
        pub async fn for_queue(_: &DeviceInner) -> Result<Self> {
            unreachable!("every queue has its records")
        }

        pub fn has_records(&self) -> bool {
            true
        }

        pub unsafe fn begin(&mut self, _: &Timeline, _: u64) {}
    }
}

mod group_counts {
    use crate::device::DeviceInner;
    use crate::error::Result;
    use crate::ze::Address;

    pub enum GroupCounts {}

    impl GroupCounts {
        pub async fn new(_: &DeviceInner, _: usize) -> Result<Self> {
            unreachable!("no model has an indirect launch")
        }

        pub fn take(&mut self) -> Address {
            match *self {}
        }
    }
}

mod kernel_cache {
    use crate::sched::Timeline;

    pub struct KernelCache;

    impl KernelCache {
        pub fn of_queue(_: &Timeline) -> Self {
            Self
        }

        pub fn of_recording() -> Self {
            Self
        }
    }
}

mod ring {
    use std::sync::Arc;

    use crate::info::QueueGroup;
    use crate::sched::Timeline;
    use crate::ze;

    pub const CROWDED: u32 = 1;

    pub enum Ring {}

    impl Ring {
        pub fn of(_: &ze::Device, _: &QueueGroup) -> Option<Arc<Self>> {
            None
        }

        pub fn has_room(&self) -> bool {
            match *self {}
        }

        pub fn add(&self, _: &Timeline, _: u64, _: u32) {
            match *self {}
        }
    }
}
