//! Runs a walker's kernel.
//!
//! Intel's machine code is never executed. It only tells which kernel is meant, and the SPIR-V
//! that it was compiled from is run in its place:
//!
//! 1. [`catalog`] finds the [`zebin`] whose code lies at the walker's address, and the modules that
//!    the driver has linked to it.
//! 2. [`program`] has [`spirv`] cut the kernel out of them, and the CPU engine's translator and the
//!    C compiler make a function of it.
//! 3. [`payload`] reads what the driver has laid out, where [`ze_info`] says that it is, and
//!    [`arguments`] passes it on.
//! 4. The function runs, while [`pointers`] translates the addresses that it finds in memory and
//!    [`variables`] lends it the modules' variables.

mod arguments;
mod buffer;
mod catalog;
mod compiler;
mod payload;
mod pointers;
mod program;
mod spirv;
mod surface;
mod variables;
mod ze_info;
mod zebin;

use std::io::Write;
use std::sync::Arc;

use async_ze_spirv::translate::{Launch, Printf};

pub use self::catalog::register;
pub use self::zebin::Source;

use self::arguments::Arguments;
use self::buffer::Buffer;
use self::catalog::{Module, Placed};
use self::payload::Payload;
use self::program::Program;
use self::variables::Variables;
use self::ze_info::ArgType;
use crate::memory::{AddressSpace, PageFault};
use crate::streamer::{Dispatch, Heap};

/// What one launch can print.
const PRINTF_BYTES: u32 = 1 << 20;

pub fn run(space: &Arc<AddressSpace>, dispatch: &Dispatch) -> Result<(), PageFault> {
    let heap = dispatch.heaps.base(Heap::Instruction);
    let fits = |candidate| has_its_constants(space, dispatch, candidate);
    let kernel = catalog::find_kernel(space, heap + dispatch.walker.kernel_start, &fits)?;
    let name = &kernel.code().name;
    let mut modules = catalog::link(space, heap, kernel);
    let program = Program::of(&modules);
    let entry = program.entry();

    let payload = Payload::read(space, dispatch, &modules[0])?;
    let mut arguments = Arguments::new(space, &payload, entry).inspect_err(|_| {
        say!("the arguments of {name} lead to memory that is not bound");
    })?;
    modules[0].data_base = modules[0].data_base.or(payload.base(ArgType::GlobalBase));
    let group_count = dispatch.walker.group_count;
    let group_size = payload.group_size(entry.kernel().required_group_size);
    log!(Kernels, "{name}: {group_count:?} groups of {group_size:?}");

    let variables = Variables::load(space, program, &modules)?;
    let printed = entry.kernel().prints.then(|| {
        let buffer = Buffer::new(PRINTF_BYTES as usize);
        buffer.write(0, &Printf::header(PRINTF_BYTES));
        buffer
    });
    let launch = Launch {
        group_size,
        group_count,
        global_offset: payload.global_offset()?,
        globals: variables.address(),
        printf: printed.as_ref().map_or(0, Buffer::address),
    };
    let shape = entry
        .dispatch_cpu(&mut arguments.block, &launch)
        .unwrap_or_else(|error| give_up!("{name} cannot be launched: {error}"));
    let scratch = Buffer::new(shape.scratch_bytes);
    if shape.units > 0 {
        pointers::translating(space, || {
            // SAFETY: the block and the scratch memory are as `dispatch_cpu` asks, and `arguments`
            // keeps the memory behind each pointer. The program answers for its kernel's bounds.
            unsafe {
                (program.function)(
                    arguments.block.as_ptr(),
                    scratch.address() as _,
                    0,
                    shape.units,
                )
            }
        });
    }

    if let Some(buffer) = printed {
        let text = program.translation.printf().format(&buffer.to_vec());
        let mut output = std::io::stdout().lock();
        // As with C's printf, a closed output is not the kernel's failure.
        let _ = output.write_all(&text).and_then(|()| output.flush());
    }
    variables.store(space, name)
}

/// Intel's compiler puts a hash of the SPIR-V into each kernel, but not of its specialisation
/// constants. Modules in which those change only a table are told apart by this.
fn has_its_constants(space: &AddressSpace, dispatch: &Dispatch, kernel: Placed) -> bool {
    let expected = kernel.zebin.constants;
    if expected.is_empty() {
        return true;
    }
    let module = Module::read(space, kernel);
    let passed = || {
        Payload::read(space, dispatch, &module)
            .ok()?
            .base(ArgType::ConstBase)
    };
    let mut found = vec![0; expected.len()];
    // A kernel that is given no address of them reads none.
    module
        .constant_base
        .or_else(passed)
        .is_none_or(|base| space.read(base, &mut found).is_ok() && found == expected)
}
