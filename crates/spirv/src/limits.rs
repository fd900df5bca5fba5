//! The limits past which a module is refused as [`Unsupported`](crate::ErrorKind::Unsupported).

use std::cell::Cell;

use crate::error::{Result, unsupported};

/// Bytes in a module.
pub const MODULE_BYTES: usize = 64 << 20;
/// Depth of nested types, of nested constants and of calls.
pub const NESTING: usize = 64;
/// Bytes in one type.
pub const TYPE_BYTES: u64 = 1 << 32;
/// Bytes in a name.
pub const NAME_BYTES: usize = 4096;
/// Kernels in a module.
pub const KERNELS: usize = 4096;
/// Parameters of a kernel.
pub const PARAMETERS: usize = 256;
/// Scalars in one value, such as an array that is loaded whole.
pub const VALUE_SCALARS: usize = 4096;
/// Scalar operations in a kernel once its calls are inlined.
pub const KERNEL_OPERATIONS: usize = 1 << 20;
/// Bytes of private memory for one work-item.
pub const PRIVATE_BYTES: u64 = 512 << 10;
/// Bytes that a CPU needs to hold the work-items of one group.
pub const SCRATCH_BYTES: u64 = 1 << 30;
/// Bytes of program-scope variables and constants in a program.
pub const GLOBAL_BYTES: u64 = 1 << 30;
/// Objects that one pointer of a checked kernel can point into.
pub const POINTER_OBJECTS: usize = 64;
/// Steps of analysis in reading a module, and again in each of rewriting, checking and translating it. Whatever
/// can grow faster than the module counts against this.
pub const STEPS: u64 = 1 << 28;

/// What is left of [`STEPS`].
#[derive(Debug)]
pub(crate) struct Budget(Cell<u64>);

impl Budget {
    pub(crate) fn new() -> Self {
        Self(Cell::new(STEPS))
    }

    /// Whether so much is left that work which is not needed for a result may be done.
    pub(crate) fn is_ample(&self) -> bool {
        self.0.get() > STEPS / 2
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0.get() == 0
    }

    pub(crate) fn spend(&self, steps: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_sub(steps as u64));
        if self.is_spent() {
            return Err(unsupported!(
                "the module is too complex: its analysis takes more than {STEPS} steps"
            ));
        }
        Ok(())
    }
}
