//! Telling the panics that a model injects from those by which it reports a finding.

use std::any::Any;
use std::panic::resume_unwind;

struct Injected;

/// Panics as a bug of the runtime's would, without printing.
pub fn inject() -> ! {
    resume_unwind(Box::new(Injected))
}

/// Keeps the runtime from containing a failed assertion, or a report of loom's.
pub fn resume_unless_injected(payload: Box<dyn Any + Send>) -> Box<dyn Any + Send> {
    match payload.is::<Injected>() {
        true => payload,
        false => resume_unwind(payload),
    }
}
