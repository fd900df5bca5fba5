//! The buffer that one kernel prints into, emptied when the host waits (C7, C37).

use std::io::Write;
use std::sync::Arc;

use async_ze_spirv::translate::Printf;

use super::Result;
use super::device::Device;
use super::instance::{Instance, Kind};
use super::memory::Storage;
use super::usage::Usage;
use crate::engine::{Address, MemoryKind};

/// What a kernel can print between two flushes.
pub const BUFFER_SIZE: u32 = 1 << 20;

const OVERFLOW_NOTE: &str =
    "async-ze: some of a kernel's printf output is missing, because its 1 MiB buffer was full";

pub struct Printer {
    instance: &'static Instance,
    format: Printf,
    buffer: Storage,
    /// The launches that may still write to the buffer.
    pub usage: Usage,
}

impl Printer {
    pub fn new(device: &Arc<Device>, format: &Printf) -> Result<Arc<Self>> {
        let printer = Self {
            instance: device.header.instance,
            format: format.clone(),
            buffer: Storage::new(device, MemoryKind::Host, BUFFER_SIZE as usize, 0)?,
            usage: Usage::tracked(Kind::Kernel),
        };
        // SAFETY: no launch knows the buffer yet.
        unsafe { printer.clear() };
        Ok(Arc::new(printer))
    }

    pub fn address(&self) -> Address {
        self.buffer.address()
    }

    /// # Safety
    ///
    /// Nothing else uses the buffer.
    unsafe fn clear(&self) {
        let header = Printf::header(BUFFER_SIZE);
        // SAFETY: the buffer is host memory, larger than its header.
        unsafe { self.address().pointer::<[u8; _]>().write(header) };
    }

    /// Prints what the buffer holds. While a launch is pending that is left to a later call.
    pub fn flush(&self) {
        self.usage.while_idle(|| {
            let start = self.address().pointer();
            // SAFETY: it is host memory of this size, and `while_idle` keeps out other users.
            let bytes = unsafe { std::slice::from_raw_parts(start, BUFFER_SIZE as usize) };
            let text = self.format.format(bytes);
            let has_overflowed = Printf::has_overflowed(bytes);
            // SAFETY: as above.
            unsafe { self.clear() };
            if let Some(controls) = &self.instance.controls {
                controls.log.lock().printed.extend(text);
            } else if !text.is_empty() {
                // As with C's printf, a closed output is not the kernel's failure.
                let mut out = std::io::stdout().lock();
                let _ = out.write_all(&text).and_then(|()| out.flush());
                if has_overflowed {
                    let _ = writeln!(std::io::stderr(), "{OVERFLOW_NOTE}");
                }
            }
        });
    }
}

impl Drop for Printer {
    /// Intel's driver may lose what nobody waited for, so strict mode does.
    fn drop(&mut self) {
        if !self.instance.strict() {
            self.flush();
        }
    }
}
