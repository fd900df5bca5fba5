//! Memory from the engine, counted against a device's capacity.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::engine::{Address, EngineMemory, MemoryKind, Pattern, Priority, Transfer};
use crate::model::device::Device;
use crate::model::{Result, error};

/// This alignment is enough for any OpenCL type.
const MIN_ALIGNMENT: usize = 128;
/// The byte that strict mode fills new memory with, and how many bytes it fills at each end.
const GARBAGE: (u8, usize) = (0xa5, 8 << 20);

/// Memory from the engine, charged to a device's capacity until it is dropped.
pub struct ChargedMemory {
    allocation: Box<dyn EngineMemory>,
    charge: Mutex<Option<Charge>>,
}

struct Charge(Arc<Device>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.family.allocated.fetch_sub(self.1, Relaxed);
    }
}

impl ChargedMemory {
    pub fn new(device: &Arc<Device>, kind: MemoryKind, size: usize, align: usize) -> Result<Self> {
        let instance = device.header.instance;
        let charged = match kind {
            MemoryKind::Host => 0,
            MemoryKind::Device | MemoryKind::Shared => size as u64,
        };
        let capacity = device.memory();
        let fits = |used: u64| used.checked_add(charged).filter(|&sum| sum <= capacity);
        if let Err(used) = (device.family.allocated).fetch_update(Relaxed, Relaxed, fits) {
            return Err(error!(
                OUT_OF_DEVICE_MEMORY,
                "{size} bytes do not fit: {used} of the device's {capacity} are allocated"
            ));
        }
        let charge = Charge(device.clone(), charged);
        let align = align.max(MIN_ALIGNMENT);
        let storage = Self {
            allocation: (instance.engine).allocate(device.physical(), kind, size, align)?,
            charge: Mutex::new(Some(charge)),
        };
        if instance.strict() {
            storage.fill_with_garbage(device, kind, size)?;
        }
        Ok(storage)
    }

    pub fn address(&self) -> Address {
        self.allocation.address()
    }

    /// Gives the capacity back early, for memory that strict mode keeps after it was freed.
    pub fn refund(&self) {
        self.charge.lock().take();
    }

    fn fill_with_garbage(&self, device: &Device, kind: MemoryKind, size: usize) -> Result {
        let len = size.min(GARBAGE.1);
        let ends = [self.address(), self.address().offset(size - len)];
        let ends = &ends[..if len < size { 2 } else { 1 }];
        if kind == MemoryKind::Host || device.info().integrated {
            for to in ends {
                // SAFETY: the bytes are inside a new allocation that the host can reach.
                unsafe { to.pointer::<u8>().write_bytes(GARBAGE.0, len) };
            }
            return Ok(());
        }
        let engine = device.header.instance.engine;
        let mut stream = engine.stream(device.physical(), Priority::Normal)?;
        for &to in ends {
            let pattern = Pattern::from_slice(&[GARBAGE.0]);
            // SAFETY: the bytes are inside a new allocation, and the stream is drained below.
            unsafe { stream.transfer(&Transfer::Fill { to, len, pattern }) }?;
        }
        device.drain(&mut *stream)
    }
}
