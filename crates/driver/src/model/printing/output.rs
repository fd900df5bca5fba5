//! Writes the text of `printf`, and reports text that was lost.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::mem::{ManuallyDrop, take};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_ze_spirv::translate::Printf;
use parking_lot::Mutex;

/// The output of one kernel.
pub struct PrintfOutput {
    instance: &'static Instance,
    format: Printf,
    /// The text that a test driver keeps back (C37: Intel's driver prints only when the host waits
    /// for the launch).
    held: Mutex<Vec<u8>>,
    /// The number of calls whose text was lost since the last report.
    lost: AtomicU64,
}

impl PrintfOutput {
    pub fn new(instance: &'static Instance, format: &Printf) -> Self {
        Self {
            instance,
            format: format.clone(),
            held: Mutex::default(),
            lost: AtomicU64::new(0),
        }
    }

    pub fn print(&self, record: &[u64]) {
        if self.instance.controls.is_some() {
            return self.format.write(record, &mut self.held.lock());
        }
        let mut text = Vec::new();
        self.format.write(record, &mut text);
        // A closed pipe is no loss. Its reader, such as `head`, wanted no more.
        if write(&io::stdout(), &text).is_err_and(|error| error.kind() != ErrorKind::BrokenPipe) {
            self.lose(1);
        }
    }

    pub fn lose(&self, calls: u64) {
        self.lost.fetch_add(calls, Relaxed);
    }

    /// Gives a test what was kept back.
    pub fn release(&self) {
        if let Some(controls) = &self.instance.controls {
            let mut held = self.held.lock();
            controls.log.lock().printed.extend(take(&mut *held));
        }
    }

    pub fn report_loss(&self) {
        if let calls @ 1.. = self.lost.swap(0, Relaxed) {
            let line = format!(
                "async-ze: the output of {calls} of a kernel's printf calls is lost, because \
                 standard output failed or no thread could be started\n"
            );
            let _ = write(&io::stderr(), line.as_bytes());
        }
    }
}

#[cfg(unix)]
use std::os::fd::{AsRawFd as Stream, FromRawFd};
#[cfg(windows)]
use std::os::windows::io::{AsRawHandle as Stream, FromRawHandle};

use crate::model::instance::Instance;

/// Writes without a buffer, and without the stream's lock. The thread that holds that lock may be
/// waiting for the kernel.
fn write(stream: &impl Stream, text: &[u8]) -> io::Result<()> {
    // This keeps each text in one piece, even if the system takes it in several.
    static WRITING: Mutex<()> = Mutex::new(());
    #[cfg(unix)]
    // SAFETY: a standard stream is the process's for as long as it runs, and is not closed here.
    let file = unsafe { File::from_raw_fd(stream.as_raw_fd()) };
    #[cfg(windows)]
    // SAFETY: as for Unix.
    let file = unsafe { File::from_raw_handle(stream.as_raw_handle()) };
    let _turn = WRITING.lock();
    ManuallyDrop::new(file).write_all(text)
}
