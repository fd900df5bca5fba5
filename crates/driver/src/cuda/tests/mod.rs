//! What is particular to CUDA, tested on the engine itself. The driver's own tests cover the rest.

mod capture;
#[cfg(target_os = "linux")]
mod compilers;
mod flags;
pub(super) mod mock;
mod overlap;
mod peers;
mod printing;
mod shared;
mod streams;
mod transfers;

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, LazyLock};

use async_ze_spirv::Module;
use async_ze_spirv::translate::{self, Program, translate};
use parking_lot::{Mutex, MutexGuard};

use crate::engine::*;

const GPU: DeviceIndex = DeviceIndex(0);
/// The nanoseconds of CUDA's resolution, and of the latency of noticing an event.
const SLACK: u64 = 20_000;

static ENGINE: LazyLock<Box<dyn Engine>> = LazyLock::new(|| super::open().unwrap());

/// A stream, with a lock that gives the test the GPU to itself. One test's held kernel would stall
/// another's module load.
struct Rig {
    stream: Box<dyn Stream>,
    _turn: MutexGuard<'static, ()>,
}

impl Rig {
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self {
            _turn: TURN.lock(),
            stream: ENGINE.stream(GPU, Priority::Normal).unwrap(),
        }
    }

    fn event(&mut self) -> Arc<dyn EngineEvent> {
        let event = ENGINE.event(GPU, Timestamps::Off).unwrap();
        self.stream.record(&*event).unwrap();
        event
    }

    fn finish(&mut self) {
        assert!(self.event().wait(None).unwrap());
    }

    /// Awaits events one by one, so that the next gets a completion flag.
    fn await_one_by_one(&mut self) {
        (0..2).for_each(|_| self.finish());
    }

    fn copy(&mut self, to: Address, from: Address, len: usize) {
        // SAFETY: the test keeps the memory until the stream has finished.
        unsafe { self.stream.transfer(&Transfer::Copy { to, from, len }) }.unwrap();
        self.finish();
    }

    fn read(&mut self, from: Address, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.copy(bytes.as_mut_ptr().into(), from, len);
        bytes
    }

    fn read_number(&mut self, from: &dyn EngineMemory) -> u32 {
        u32::from_ne_bytes(self.read(from.address(), 4).try_into().unwrap())
    }

    /// An allocation that holds `bytes`.
    fn holding(&mut self, kind: MemoryKind, bytes: &[u8]) -> Box<dyn EngineMemory> {
        let memory = allocate(kind, bytes.len());
        self.copy(memory.address(), bytes.as_ptr().into(), bytes.len());
        memory
    }
}

fn allocate(kind: MemoryKind, size: usize) -> Box<dyn EngineMemory> {
    ENGINE.allocate(GPU, kind, size, 1).unwrap()
}

fn node(command: NodeKind, after: &[usize]) -> Node {
    let after = after.into();
    Node { command, after }
}

/// One group of `items` work-items of a kernel in `kernels.cl`.
fn launch(name: &str, items: u32, values: &[usize]) -> Launch {
    static BUILT: LazyLock<(Program, Vec<Arc<dyn KernelFunction>>)> = LazyLock::new(|| {
        let module = Module::parse(include_bytes!("kernels.spv")).unwrap();
        let program = translate(&[(&module).into()], ENGINE.dialect()).unwrap();
        let functions = ENGINE.build(GPU, &program, &BuildOptions::default());
        (program, functions.unwrap())
    });
    let mut kernels = BUILT.0.entries().iter().zip(&BUILT.1);
    let (entry, function) = kernels
        .find(|(entry, _)| entry.kernel().name == name)
        .unwrap();
    let mut arguments = ArgumentBlock::from_elem(0, entry.layout().size());
    for (slot, value) in entry.layout().slots().iter().zip(values) {
        arguments[slot.offset..][..slot.size].copy_from_slice(&value.to_le_bytes()[..slot.size]);
    }
    let shape = translate::Launch {
        group_size: [items, 1, 1],
        group_count: [1; 3],
        ..Default::default()
    };
    let function = Arc::clone(function);
    Launch {
        function,
        arguments,
        shape,
        groups_at: None,
    }
}

/// Holds a stream until it is dropped.
struct Gate(Address);

impl Gate {
    /// A gate that holds nothing yet. Making one waits for the stream.
    fn new(rig: &mut Rig) -> Self {
        // Leaked, since the kernel reads it for a moment after the gate has gone.
        Self(Box::leak(rig.holding(MemoryKind::Host, &[0; 4])).address())
    }

    /// Holds all that the stream is given from now on.
    fn hold(&self, rig: &mut Rig) {
        // SAFETY: the flag is never freed.
        unsafe { rig.stream.launch(&launch("hold", 1, &[self.0.0])) }.unwrap();
    }

    fn before(rig: &mut Rig) -> Self {
        let gate = Self::new(rig);
        gate.hold(rig);
        gate
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: the flag is aligned host memory that is never freed.
        unsafe { AtomicI32::from_ptr(self.0.pointer()) }.store(1, Ordering::Release);
    }
}
