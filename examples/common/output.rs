//! Printing for programs whose reader may go away, as in `example | head -1`.
//!
//! `println!` panics then. Here the text is dropped, so that the program still finishes its work
//! and its exit status still says how that went.

#![allow(dead_code, unused_macros, reason = "each example uses only a part")]

use std::fmt::Arguments;
use std::io::{self, ErrorKind, Write};

/// Prints a line to standard output.
macro_rules! say {
    ($($text:tt)*) => { $crate::output::print(format_args!("{}\n", format_args!($($text)*))) };
}

/// Prints a line to standard error.
macro_rules! complain {
    ($($text:tt)*) => { $crate::output::print_error(&format!("{}\n", format_args!($($text)*))) };
}

/// The test harness captures only what `print!` writes. A test's child prints as the program does.
fn is_captured() -> bool {
    cfg!(test) && std::env::var_os("ASYNC_ZE_TEST_CHILD").is_none()
}

/// Prints to standard error in one write. If that fails, there is nowhere left to say so.
pub fn print_error(text: &str) {
    if is_captured() {
        return eprint!("{text}");
    }
    _ = io::stderr().write_all(text.as_bytes());
}

/// Prints at once. A failure other than a closed pipe, such as a full disk, ends the program.
pub fn print(text: Arguments) {
    if is_captured() {
        return print!("{text}");
    }
    if let Err(error) = Stdout.write_fmt(text).and_then(|()| Stdout.flush()) {
        complain!("error: cannot write to standard output: {error}");
        std::process::exit(1);
    }
}

/// Standard output, on which a closed pipe is no error.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        forgive_closed_pipe(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        forgive_closed_pipe(io::stdout().flush(), ())
    }
}

fn forgive_closed_pipe<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(instead),
        other => other,
    }
}
