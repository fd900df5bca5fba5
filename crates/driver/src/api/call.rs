//! What surrounds every call: catching panics, injecting a test's faults, and reporting a failure.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use level_zero_sys::{ZE_RESULT_NOT_READY, ZE_RESULT_SUCCESS, ze_result_t};

use super::version;
use crate::model::context::lose;
use crate::model::instance::{Fault, Function, Instance, Loss, Strictness, Violation};
use crate::model::{Error, Result, code, error};
use crate::{lifetime, open};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// One call under way.
pub struct ApiCall {
    function: Function,
    pub instance: Option<&'static Instance>,
    /// The latest count among the call's arguments. It is the length of the arrays that follow.
    pub count: Cell<usize>,
}

/// The value of a body that succeeded, which decides the result code.
pub trait Success {
    fn code(self) -> ze_result_t;
}

impl Success for () {
    fn code(self) -> ze_result_t {
        ZE_RESULT_SUCCESS
    }
}

/// A query or a wait answers whether the thing has happened.
impl Success for bool {
    fn code(self) -> ze_result_t {
        if self {
            ZE_RESULT_SUCCESS
        } else {
            ZE_RESULT_NOT_READY
        }
    }
}

#[inline(always)]
pub fn enter(
    function: Function,
    instance: Option<&'static Instance>,
    body: impl Fn(&ApiCall) -> Result<ze_result_t>,
) -> ze_result_t {
    let call = ApiCall {
        function,
        instance,
        count: Cell::new(0),
    };
    let run = || {
        lifetime::check()?;
        body(&call)
    };
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(code)) => code,
        Ok(Err(error)) => call.fail(error),
        Err(_) => call.fail(error!(UNKNOWN, "the driver panicked")),
    }
}

impl ApiCall {
    pub fn strict(&self) -> bool {
        self.instance.is_some_and(Instance::strict)
    }

    /// In a test driver, counts the call and injects its fault, and refuses a function that the
    /// profile hides.
    pub fn admit(&self) -> Result {
        match self.instance {
            Some(instance) if instance.controls.is_some() => self.admit_in_test(instance),
            _ => Ok(()),
        }
    }

    #[cold]
    fn admit_in_test(&self, instance: &Instance) -> Result {
        let controls = instance.controls.as_ref();
        match controls.and_then(|controls| controls.count(self.function)) {
            Some(Fault::Fail(code)) => {
                if code == code::DEVICE_LOST {
                    lose(instance, None, Loss::Loud);
                }
                let text = format_args!("a test made this call fail");
                return Err(Error::new(code, None, text));
            }
            Some(Fault::Hang) => lose(instance, None, Loss::Silent),
            Some(Fault::Pause(pause)) => pause.enter(),
            None => {}
        }
        version::check(&instance.profile, self.function)
    }

    #[cold]
    fn fail(&self, Error(failure): Error) -> ze_result_t {
        let (function, mut text) = (self.function, failure.text);
        // Initialisation and a call with a null handle have no instance, so the process's setting
        // decides.
        let strictness = match self.instance {
            Some(instance) => instance.strictness,
            None => open::strictness().unwrap_or(Strictness::Off),
        };
        if let Some(rule) = failure.rule.filter(|_| strictness != Strictness::Off) {
            let controls = (self.instance).and_then(|instance| instance.controls.as_ref());
            let violation = Violation {
                rule,
                function,
                text,
            };
            text = violation.to_string();
            if let Some(controls) = controls {
                controls.log.lock().violations.push(violation);
            }
            if controls.is_none() || strictness == Strictness::Abort {
                // A closed standard error must not turn the report into a panic.
                let _ = writeln!(std::io::stderr(), "async-ze strict mode: {text}");
            }
            if strictness == Strictness::Abort {
                std::process::abort();
            }
        }
        let text = CString::new(text.replace('\0', "")).unwrap_or_default();
        // The description is dropped if the thread is ending, since its locals are gone.
        let _ = LAST_ERROR.try_with(|last| last.replace(text));
        failure.code
    }
}

/// The description of this thread's latest failure. The pointer is valid until the next failure.
pub fn last_error() -> *const c_char {
    (LAST_ERROR.try_with(|last| last.borrow().as_ptr())).unwrap_or(c"".as_ptr())
}
