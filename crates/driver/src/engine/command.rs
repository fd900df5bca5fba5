//! The commands that an engine runs. The layer above has checked each, and none is empty.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use async_ze_spirv::translate;
use smallvec::SmallVec;

use super::error::Result;

/// An address in the space that the host and all devices share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(pub usize);

impl Address {
    /// The address `bytes` further on.
    pub fn offset(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// The address as a pointer, which the host may follow only into memory that it can reach.
    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

impl<T> From<*const T> for Address {
    fn from(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }
}

impl<T> From<*mut T> for Address {
    fn from(pointer: *mut T) -> Self {
        pointer.cast_const().into()
    }
}

/// One run of a kernel, within the device's and the function's limits.
#[derive(Clone)]
pub struct Launch {
    /// The kernel.
    pub function: Arc<dyn KernelFunction>,
    /// The argument block with its slots filled. Dispatching gives it a header.
    pub arguments: ArgumentBlock,
    /// The grid, and the addresses of the program's variables and `printf` buffer.
    pub shape: translate::Launch,
    /// For an indirect launch, the three `u32`s that take the place of the shape's group counts. They
    /// are read when the launch runs, and a zero among them skips it.
    pub groups_at: Option<Address>,
}

/// An argument block, which needs no heap unless it is unusually large.
pub type ArgumentBlock = SmallVec<[u8; 256]>;

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}

/// The bytes that a fill repeats: a power of two of them, at most 128.
pub type Pattern = SmallVec<[u8; 16]>;

/// A copy or fill. An address is in an allocation of any kind and any device, in a program-scope
/// variable, or in pageable host memory. A source is read when the transfer runs, not when it is
/// appended.
#[derive(Clone, Debug)]
pub enum Transfer {
    /// Copies `len` bytes.
    Copy {
        /// The destination.
        to: Address,
        /// The source.
        from: Address,
        /// How many bytes.
        len: usize,
    },
    /// Copies a box of bytes. Images are linear memory, and are copied this way too.
    CopyRegion {
        /// The destination.
        to: Pitched,
        /// The source.
        from: Pitched,
        /// Bytes in a row, rows in a slice, and slices.
        extent: [usize; 3],
    },
    /// Repeats a pattern. `to` need not be aligned, and the last repetition may be cut short.
    Fill {
        /// The destination.
        to: Address,
        /// How many bytes.
        len: usize,
        /// What to repeat.
        pattern: Pattern,
    },
}

/// One side of a region copy.
#[derive(Clone, Copy, Debug)]
pub struct Pitched {
    /// The region's first byte.
    pub start: Address,
    /// Bytes from one row to the next: at least a row.
    pub row_pitch: usize,
    /// Bytes from one slice to the next: at least a slice, but not always a whole number of rows.
    pub slice_pitch: usize,
}

impl Pitched {
    /// The start of a row, counted through all slices of `rows` rows each.
    pub fn row(&self, index: usize, rows: usize) -> Address {
        (self.start).offset(index / rows * self.slice_pitch + index % rows * self.row_pitch)
    }
}

/// What a node of a graph does.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most nodes are launches")]
pub enum NodeKind {
    /// Runs a kernel.
    Launch(Launch),
    /// Copies or fills.
    Transfer(Transfer),
    /// Nothing: it only joins its dependencies.
    Join,
}

/// One step of a graph. Running the nodes one after another, as listed, is always right.
#[derive(Clone, Debug)]
pub struct Node {
    /// What the node does.
    pub command: NodeKind,
    /// The positions of the earlier nodes that this one waits for, each named once.
    pub after: SmallVec<[usize; 2]>,
}

/// One kernel of a program.
pub trait KernelFunction: Any + Send + Sync {
    /// The most work-items in a group, which may be fewer than the device allows.
    fn max_group_size(&self) -> u32;

    /// Makes what an indirect launch needs. The first call may take as long as a build.
    fn prepare_indirect(&self) -> Result<()> {
        Ok(())
    }
}
