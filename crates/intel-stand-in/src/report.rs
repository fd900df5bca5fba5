//! Messages. They go straight to standard error, so that no test harness can swallow them.

use std::fmt;
use std::io::Write;

/// Prints one line.
macro_rules! say {
    ($($text:tt)*) => { $crate::report::line(format_args!($($text)*)) };
}

/// Prints one line if `INTEL_STAND_IN_LOG` asks for that much detail.
macro_rules! log {
    ($detail:ident, $($text:tt)*) => {
        if $crate::settings::get().log >= $crate::settings::Detail::$detail {
            say!($($text)*);
        }
    };
}

/// Aborts the process, because going on would mean guessing what the GPU does.
macro_rules! give_up {
    ($($text:tt)*) => {{
        say!("cannot go on: {}", format_args!($($text)*));
        std::process::abort()
    }};
}

pub fn line(text: fmt::Arguments<'_>) {
    // One write keeps the lines of different threads apart. A closed stream is not our failure.
    let _ = std::io::stderr().write_all(format!("intel-stand-in: {text}\n").as_bytes());
}
