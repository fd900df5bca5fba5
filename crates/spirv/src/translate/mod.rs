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
//! 2. calls [`Entry::dispatch_cpu`] or [`Entry::dispatch_cuda`], which write a header and say
//!    how to run it;
//! 3. if the kernel prints, gives the records of its [`PrintfBuffer`] to [`Printf::write`].
//!
//! Generated code contains no text from the module.
//!
//! Inside, a kernel goes through `lower` (from SPIR-V to the scalar form of `ir`), `passes`, for a
//! CPU `schedule`, and `emit`, which puts the helpers of `prelude/` in front.

mod abi;
mod emit;
mod globals;
mod image;
mod ir;
mod link;
mod lower;
mod passes;
mod printf;
mod printf_buffer;
mod schedule;

use std::borrow::Cow;

pub use abi::{
    ALIGNMENT, BlockLayout, CpuDispatch, CpuEntry, CudaDispatch, CudaHeader, Entry, Launch,
    MAX_BLOCK_BYTES, MAX_GROUP_SIZE, SUB_GROUP_SIZE, SUB_GROUP_SIZES, Slot,
};
pub use globals::Globals;
pub use image::{Addressing, ChannelType, Image, Sampler, Swizzle};
pub use printf::Printf;
pub use printf_buffer::{PrintfBuffer, PrintfSink};

pub use crate::module::Input;

use self::abi::header;
use self::ir::{Area, Function, Op, Position};
use self::link::Linked;
use crate::check::Verdict;
use crate::error::{Result, unsupported};
use crate::limits::Budget;
use crate::link::specialize;
use crate::{Kernel, Module, ParameterKind, Scalar, Type};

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
                // Clang has it for Arm only from version 15, and every such processor has vectors.
                #[cfg(not(target_arch = "aarch64"))]
                "-march=native",
                // A short loop that straddles two cache lines can take half as long again.
                "-falign-loops=32",
                "-fno-strict-aliasing",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-ffp-contract=off",
                "-fno-delete-null-pointer-checks",
                "-Werror=implicit-function-declaration",
                "-fPIC",
                "-shared",
                "-lm",
            ],
            Self::Cuda => &["--std=c++17", "--fmad=false", "-w"],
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
    let specialized = inputs.iter().map(specialize).collect::<Result<Vec<_>>>()?;
    let modules: Vec<&Module> = specialized.iter().map(Cow::as_ref).collect();
    let (linked, budget) = (Linked::new(&modules)?, Budget::new());
    let globals = lower::initialize_globals(&linked, &budget)?;
    let mut translator = Translator {
        linked,
        globals,
        dialect,
        budget,
        code: String::new(),
        entries: Vec::new(),
    };
    for (index, module) in modules.iter().enumerate() {
        for (kernel, &(_, function)) in module
            .kernels()
            .iter()
            .zip(&module.declarations.entry_points)
        {
            translator
                .add((index, function), kernel)
                .map_err(|error| error.within(format_args!("kernel {:?}", kernel.name)))?;
        }
    }
    let Translator {
        globals,
        code,
        entries,
        ..
    } = translator;
    Ok(Program {
        source: emit::prelude(dialect, &code) + &code,
        entries,
        printf: Printf::new(&globals),
        globals,
    })
}

struct Translator<'a> {
    linked: Linked<'a>,
    globals: Globals,
    dialect: Dialect,
    budget: Budget,
    code: String,
    entries: Vec<Entry>,
}

impl Translator<'_> {
    fn add(&mut self, symbol: link::Symbol, kernel: &Kernel) -> Result<()> {
        let (dialect, budget) = (self.dialect, &self.budget);
        if let Some(size) = kernel
            .required_group_size
            .filter(|&size| abi::items(size) > MAX_GROUP_SIZE)
        {
            return Err(unsupported!(
                "it requires groups of {size:?}; the limit is {MAX_GROUP_SIZE} work-items"
            ));
        }
        let layout = BlockLayout::of(kernel)?;
        let (function, facts) =
            lower::lower(&self.linked, symbol, kernel, &layout, dialect, budget)?;
        // Printing is the costliest step for each operation, so it is paid for in advance.
        budget.spend(16 * function.weight())?;
        let mut function = passes::optimize(function, &self.globals, budget)?;
        let diverges = passes::close_loops(&mut function, budget)?;
        // CUDA compiles a required size into the kernel.
        let is_bound = dialect == Dialect::Cuda && kernel.required_group_size.is_some();
        let mut slots = kernel.parameters.iter().zip(layout.slots());
        let mode = slots.find(|(parameter, _)| {
            parameter.kind == ParameterKind::Value(Type::Scalar(Scalar::Int32))
                && parameter.name.as_deref() == Some(Verdict::PARAMETER)
        });
        let mut entry = Entry {
            mode_at: mode.map(|(_, slot)| slot.offset),
            module: symbol.0,
            kernel: Kernel {
                local_bytes: facts.local_bytes,
                prints: facts.prints,
                ..kernel.clone()
            },
            symbol: format!("ze_kernel_{}", self.entries.len()),
            layout,
            regroupable: !is_bound && !facts.collective && !observes_groups(&function),
            private_bytes: emit::private_layout(&function)?.1,
            state_bytes: 0,
        };
        match dialect {
            Dialect::C => {
                entry.state_bytes = emit::cpu::kernel(&mut self.code, function, &entry, budget)?
            }
            Dialect::Cuda => {
                let levels = diverges.then(|| passes::levels(&function, budget));
                let levels = levels.transpose()?;
                emit::cuda::kernel(&mut self.code, &function, &entry, levels.as_deref())
            }
        }
        self.entries.push(entry);
        Ok(())
    }
}

fn observes_groups(function: &Function) -> bool {
    function.has_barrier()
        || function
            .used_leaves()
            .into_iter()
            .any(|leaf| match function[leaf].op {
                Op::Position(position, _) => position != Position::Global,
                Op::Address(area) => !matches!(area, Area::Private(_)),
                Op::Argument(offset) => (header::GROUP_SIZE..header::DIMENSIONS).contains(&offset),
                _ => false,
            })
}
