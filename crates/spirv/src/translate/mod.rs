//! Translates modules to source for an engine, and defines how the engine launches it.
//!
//! To build, an engine
//!
//! 1. calls [`translate`] and compiles [`Program::source`] with [`Dialect::flags`];
//! 2. finds each [`Entry::symbol`] in the result;
//! 3. if [`Program::globals`] has a size, allocates that much device memory and initialises it.
//!
//! To launch, it
//!
//! 1. fills the slots of an argument block, which [`BlockLayout`] lays out alike for both dialects;
//! 2. calls [`Entry::dispatch_cpu`] or [`Entry::dispatch_cuda`], which complete the block and say
//!    how to run it;
//! 3. if the kernel prints, hands the buffer to [`Printf::format`] once it has ended.
//!
//! Generated code contains no text from the module.

mod abi;
mod image;

pub use abi::{
    ALIGNMENT, BlockLayout, CpuDispatch, CpuEntry, CudaDispatch, Entry, Launch, MAX_BLOCK_BYTES,
    MAX_GROUP_SIZE, SUB_GROUP_SIZE, SUB_GROUP_SIZES, Slot,
};
pub use image::{Addressing, ChannelType, Image, Sampler, Swizzle};

use crate::Module;
use crate::error::{Result, unsupported};

/// The language of generated source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// C with GNU extensions, for GCC or Clang. Each entry point is a [`CpuEntry`].
    C,
    /// CUDA C++ for NVRTC, which includes no header. Each entry point is `extern "C" __global__`.
    Cuda,
}

impl Dialect {
    /// The options that the source must be compiled with.
    ///
    /// For C they make a shared library for this processor, and go after the name of the source
    /// file. For CUDA the engine adds the architecture.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::C => &[
                "-std=gnu11",
                "-O3",
                "-march=native",
                "-fno-strict-aliasing",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-ffp-contract=off",
                "-w",
                "-fPIC",
                "-shared",
                "-lm",
            ],
            Self::Cuda => &["--std=c++17", "--fmad=false", "-w"],
        }
    }
}

/// One module of a program.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// The module.
    pub module: &'a Module,
    /// Specialisation constants by id. Each takes the low bytes of its value.
    pub constants: &'a [(u32, u64)],
}

impl<'a> From<&'a Module> for Input<'a> {
    fn from(module: &'a Module) -> Self {
        Self {
            module,
            constants: &[],
        }
    }
}

/// Linked modules as one source file.
#[derive(Clone, Debug)]
pub struct Program {
    source: String,
    entries: Vec<Entry>,
    globals: Globals,
    printf: Printf,
}

impl Program {
    /// The source. The same inputs give the same text, so it can key a cache.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The kernels of all inputs, in order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The first kernel of that name.
    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.kernel.name == name)
    }

    /// The program-scope variables and constants.
    pub fn globals(&self) -> &Globals {
        &self.globals
    }

    /// What turns a `printf` buffer into text.
    pub fn printf(&self) -> &Printf {
        &self.printf
    }
}

/// Links `inputs` and translates all their kernels.
///
/// # Errors
///
/// `Invalid` for malformed code, an unknown specialisation constant, or an import that no input or
/// more than one exports; `Unsupported`, naming the instruction, for what has no translation.
pub fn translate(inputs: &[Input<'_>], dialect: Dialect) -> Result<Program> {
    Err(unsupported!(
        "{} modules have no translation to {dialect:?}",
        inputs.len()
    ))
}

/// All program-scope variables and constants, as one block of device memory.
#[derive(Clone, Debug)]
pub struct Globals;

impl Globals {
    /// The size of the block, which is aligned to [`ALIGNMENT`].
    pub fn size(&self) -> usize {
        0
    }

    /// What the block must hold before the first launch, if it lies at the device's `address`.
    pub fn initial_bytes(&self, _address: u64) -> Vec<u8> {
        Vec::new()
    }

    /// The bytes within the block of a variable that input `module` defines or imports.
    pub fn find(&self, _module: usize, _name: &str) -> Option<std::ops::Range<usize>> {
        None
    }
}

/// Formats what kernels have printed.
#[derive(Clone, Debug)]
pub struct Printf;

impl Printf {
    /// The first bytes of an empty buffer of `size` bytes in all, aligned to 8.
    pub fn header(_size: u32) -> [u8; 16] {
        [0; 16]
    }

    /// The text of the records in `buffer`, which no kernel is still writing.
    pub fn format(&self, _buffer: &[u8]) -> Vec<u8> {
        Vec::new()
    }
}
