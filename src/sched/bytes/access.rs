//! How and where a command touches bytes.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::sched::Timeline;

/// What a command does with some bytes.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let copy = raw::Command::new().buffer(&x, raw::Access::Read).buffer(&y, raw::Access::Write);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "access_mode")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// Writes none.
    Read,
    /// Overwrites every byte without reading any.
    Write,
    /// May read and write any.
    Update,
}

impl Access {
    pub(crate) fn reads(self) -> bool {
        self != Self::Write
    }

    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

/// One of the memories in which an allocation can have a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Place {
    /// What the allocation was created with: zeros or a user's data. This place is never written.
    Initial,
    /// Ordinary host memory, where device memory is mapped.
    HostCopy,
    /// The memory of the device with this id.
    Device(u32),
}

pub(crate) type Places = SmallVec<[Place; 2]>;

/// How one command touches a range.
#[derive(Clone, Copy)]
pub(crate) struct Touch<'a> {
    pub access: Access,
    pub place: Place,
    /// The command's queue, or `None` for the host.
    pub queue: Option<&'a Arc<Timeline>>,
}
