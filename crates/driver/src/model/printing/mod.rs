//! Brings what one kernel prints to its [`PrintfOutput`], while the kernel runs. The output is
//! complete once the host has waited (C37: `printf` output appears when the host waits for the
//! launch).
//!
//! On the CPU, `printf` calls the output directly, so the text is written before the kernel goes
//! on. A GPU writes to a ring, which a thread reads until the host has waited for the last launch.
//! That thread never calls the engine, because such a call can block behind a kernel that is
//! waiting for the thread.

mod output;

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_ze_spirv::translate::{Dialect, Printf, PrintfBuffer};
use parking_lot::Mutex;

use self::output::PrintfOutput;
use super::Result;
use super::device::Device;
use super::instance::Kind;
use super::memory::ChargedMemory;
use super::usage::Usage;
use crate::engine::{Address, MemoryKind};
use crate::exit;

/// The size of a GPU's ring, which is how far a kernel's output can get ahead of the host.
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
    output: PrintfOutput,
    storage: ChargedMemory,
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
        let storage = ChargedMemory::new(device, MemoryKind::Host, size, 0)?;
        // SAFETY: the storage is new host memory of this size.
        unsafe { storage.address().pointer::<u8>().write_bytes(0, size) };
        let printer = Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            Self {
                output: PrintfOutput::new(instance, format),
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

    /// Makes sure that a thread reads the ring. If none can be started, a kernel that fills the
    /// ring does not wait, and the lost text is reported.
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
            if started.is_err() {
                unless_exiting(|| printer.buffer().stop_waiting());
            }
        }
    }

    /// Prints the complete records at the head of the ring, and says whether there were any. At
    /// most one ring's worth is printed, so that an endless kernel cannot hold up the caller.
    fn drain(&self) -> bool {
        let (buffer, mut record, mut words) = (self.buffer(), Vec::new(), 0);
        let _reading = self.reading.lock();
        while words < buffer.capacity() && unless_exiting(|| buffer.take(&mut record)) {
            words += 1 + record.len() as u64;
            self.output.print(&record);
        }
        words > 0
    }

    /// If no launch is pending, prints the remaining records and reports any text that was lost.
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
    /// Text that a test driver has kept back is dropped here, because Intel's driver may lose it
    /// too.
    fn drop(&mut self) {
        self.drain();
        self.finish();
    }
}

/// Calls `read` unless the process is exiting. The GPU's library may have unmapped the ring by
/// then.
fn unless_exiting<T: Default>(read: impl FnOnce() -> T) -> T {
    exit::postpone().map(|_guard| read()).unwrap_or_default()
}

/// The body of the thread that reads a ring. The thread stays a little after the last launch, in
/// case another follows.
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
/// `output` is the address of a live [`PrintfOutput`], and `record` has `length` words.
unsafe extern "C" fn sink(output: u64, record: *const u64, length: u64) {
    let output = std::ptr::with_exposed_provenance::<PrintfOutput>(output as usize);
    // SAFETY: the printer lives as long as its kernel (C42: nothing is destroyed while a command
    // uses it).
    unsafe { (*output).print(std::slice::from_raw_parts(record, length as usize)) };
}
