//! The real encoder, for a list without kernels on an engine whose ring never fills.

#[allow(dead_code)]
#[path = "../../../src/encode/encoder.rs"]
mod encoder;

pub(crate) use encoder::{Encoder, ListWriter};
pub(crate) use ring::Ring;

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
