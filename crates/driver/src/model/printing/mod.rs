//! Brings what one kernel prints to its [`Output`], while the kernel runs (C7, C37).
//!
//! On the processor `printf` calls the output itself, so its text is out before the kernel goes on.
//! A GPU writes to a ring, which a thread reads until the host has waited for the last launch.
//! That thread never calls the engine: a call can block behind a kernel that waits for the thread.

mod output;

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_ze_spirv::translate::{Dialect, Printf, PrintfBuffer};
use parking_lot::Mutex;

use super::Result;
use super::device::Device;
use super::instance::Kind;
use super::memory::Storage;
use super::usage::Usage;
use crate::engine::{Address, MemoryKind};
use crate::exit;
use output::Output;

/// How far a GPU's kernel can get ahead of the host.
pub const BUFFER_SIZE: u32 = 1 << 20;

/// The shortest and the longest sleep of a reader that finds nothing.
const PAUSE: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(20));

/// The state of the thread that reads a ring.
#[derive(Default)]
struct Reader {
    is_running: bool,
    is_needed: bool,
}

pub struct Printer {
    output: Output,
    storage: Storage,
    size: usize,
    /// Whoever reads the ring holds this until the text is out, so that records keep their order.
    reading: Mutex<()>,
    reader: Mutex<Reader>,
    /// The launches that may still print.
    pub usage: Usage,
}

impl Printer {
    pub fn new(device: &Arc<Device>, format: &Printf) -> Result<Arc<Self>> {
        let instance = device.header.instance;
        let has_sink = instance.engine.dialect() == Dialect::C;
        let size = match has_sink {
            true => PrintfBuffer::MIN_BYTES,
            false => BUFFER_SIZE as usize,
        };
        let storage = Storage::new(device, MemoryKind::Host, size, 0)?;
        // SAFETY: the storage is new host memory of this size.
        unsafe { storage.address().pointer::<u8>().write_bytes(0, size) };
        let printer = Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            Self {
                output: Output::new(instance, format),
                storage,
                size,
                reading: Mutex::new(()),
                reader: Mutex::default(),
                usage: match has_sink {
                    true => Usage::tracked(Kind::Kernel),
                    false => Usage::observed(Kind::Kernel, move || Self::start_reader(&this)),
                },
            }
        });
        printer.buffer().initialise();
        if has_sink {
            let output = std::ptr::from_ref(&printer.output).expose_provenance();
            printer.buffer().set_sink(sink, output as u64);
        }
        Ok(printer)
    }

    pub fn address(&self) -> Address {
        self.storage.address()
    }

    fn buffer(&self) -> PrintfBuffer<'_> {
        // SAFETY: the storage is aligned and initialised host memory of this size.
        let words = unsafe { std::slice::from_raw_parts(self.address().pointer(), self.size / 8) };
        PrintfBuffer::new(words).expect("both sizes hold a header")
    }

    /// Without a thread, a kernel that fills the ring gives up waiting, and the loss is reported.
    fn start_reader(this: &Weak<Self>) {
        let Some(printer) = this.upgrade() else {
            return;
        };
        let mut reader = printer.reader.lock();
        reader.is_needed = true;
        if !reader.is_running {
            let (thread, this) = (std::thread::Builder::new(), this.clone());
            let started = thread.name("ze-printf".into()).spawn(move || read(&this));
            reader.is_running = started.is_ok();
        }
    }

    /// Prints the complete records at the head of the ring, and says whether there were any. It
    /// stops after one round, so that a kernel that never ends holds up no caller.
    fn drain(&self) -> bool {
        let (buffer, mut record, mut words) = (self.buffer(), Vec::new(), 0);
        let _reading = self.reading.lock();
        while words < buffer.capacity() && unless_exiting(|| buffer.take(&mut record)) {
            words += 1 + record.len() as u64;
            self.output.print(&record);
        }
        words > 0
    }

    /// If no launch is pending, prints the rest and says what is missing.
    fn finish(&self) {
        let mut rest = Vec::new();
        let empty = || {
            self.reader.lock().is_needed = false;
            let reading = self.reading.lock();
            let keep = |record: &[u64]| rest.push(record.to_vec());
            (reading, unless_exiting(|| self.buffer().empty(keep)))
        };
        if let Some((_reading, lost)) = self.usage.while_idle(empty) {
            rest.iter().for_each(|record| self.output.print(record));
            self.output.lose(lost);
            self.output.report_loss();
        }
    }

    /// Completes the output of the launches that have finished.
    pub fn flush(&self) {
        self.drain();
        self.finish();
        self.output.release();
    }
}

impl Drop for Printer {
    /// What a test's driver has kept back is dropped, as Intel's driver may lose it.
    fn drop(&mut self) {
        self.drain();
        self.finish();
    }
}

/// A GPU's library may unmap the ring once the process is exiting.
fn unless_exiting<T: Default>(read: impl FnOnce() -> T) -> T {
    exit::postpone().map(|_guard| read()).unwrap_or_default()
}

/// The body of the thread that reads a ring. It lingers a little, for the next launch.
fn read(printer: &Weak<Printer>) {
    let mut pause = PAUSE.0;
    while let Some(printer) = printer.upgrade() {
        if printer.drain() {
            pause = PAUSE.0;
            continue;
        }
        if pause == PAUSE.1 {
            let mut reader = printer.reader.lock();
            if !reader.is_needed {
                reader.is_running = false;
                return;
            }
        }
        drop(printer);
        std::thread::sleep(pause);
        pause = (2 * pause).min(PAUSE.1);
    }
}

/// # Safety
///
/// `output` is the address of a live [`Output`], and `record` has `length` words.
unsafe extern "C" fn sink(output: u64, record: *const u64, length: u64) {
    let output = std::ptr::with_exposed_provenance::<Output>(output as usize);
    // SAFETY: a kernel, and with it its printer, outlives its launches (C42).
    unsafe { (*output).print(std::slice::from_raw_parts(record, length as usize)) };
}
