//! What the host says of a launch, and the hidden arguments that it passes.

/// The grid of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The work-items in a group, along each axis.
    pub group: [u32; 3],
    /// The number of groups.
    pub groups: [u32; 3],
    /// The global id of the first work-item.
    pub offset: [u64; 3],
    /// Whether the device chooses the number of groups, and `groups` is only their maximum.
    pub is_indirect: bool,
}

/// One argument of a launch.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// The bytes of a scalar, a vector or a struct.
    Value(&'a [u8]),
    /// A buffer, or an amount of local memory.
    Memory(Extent),
    /// An image or a sampler.
    Other,
}

/// The memory that a pointer argument may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its size, which is below 2⁶³.
    pub bytes: u64,
    /// A power of two that divides its address. It is ignored for local memory.
    pub alignment: u32,
    /// Whether the kernel may write it.
    pub is_writable: bool,
}

impl Extent {
    /// The bit of a [`word`](Self::word) that forbids writing.
    pub(super) const READ_ONLY: u64 = 1 << 63;

    /// The hidden argument that tells the kernel this.
    pub fn word(self) -> u64 {
        self.bytes | if self.is_writable { 0 } else { Self::READ_ONLY }
    }
}

/// What the host has proved of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(super) is_settled: bool,
    pub(super) can_fault: bool,
}

impl Verdict {
    /// The name of the parameter that takes the [`mode`](Self::mode), by which the translator knows it.
    pub(crate) const PARAMETER: &str = "__async_ze_mode";

    /// Whether the launch can write its [`FaultRecord`](super::FaultRecord). It may read it anyway.
    pub fn can_fault(self) -> bool {
        self.can_fault
    }

    /// The hidden argument that tells the kernel this. A fault's record gets the `tag`, which is below
    /// 2³¹, so that several launches can share one.
    pub fn mode(self, tag: u32) -> u32 {
        tag << 1 | u32::from(self.is_settled)
    }
}
