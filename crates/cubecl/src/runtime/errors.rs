//! The runtime's errors as CubeCL's.

use async_ze::{Error, ErrorKind};
use cubecl::CompilationError;
use cubecl::server::ServerError;
use cubecl_environment::backtrace::BackTrace;
use cubecl_runtime::poison::DevicePoison;

pub(super) fn generic(reason: impl ToString) -> ServerError {
    ServerError::Generic {
        reason: reason.to_string(),
        backtrace: BackTrace::capture(),
    }
}

pub(super) fn of_command(error: Error) -> ServerError {
    match error.kind() {
        ErrorKind::DeviceLost => DevicePoison::new(error.to_string()).into(),
        _ => generic(error),
    }
}

pub(super) fn unsupported(reason: impl ToString) -> CompilationError {
    CompilationError::UnsupportedInstruction {
        reason: reason.to_string(),
        backtrace: BackTrace::capture(),
    }
}

pub(super) fn of_build(error: Error) -> CompilationError {
    match error.kind() {
        ErrorKind::Unsupported => unsupported(error),
        _ => CompilationError::Generic {
            reason: error.to_string(),
            backtrace: BackTrace::capture(),
        },
    }
}
