//! The one way into a function table: it traces, serialises, and turns results into errors (C44:
//! codes differ between drivers, so an error keeps the call's name and the driver's text).

#![allow(non_snake_case, reason = "the methods are named after the functions")]

use std::ffi::CStr;
use std::fmt::Debug;
use std::io::Write;
use std::sync::{Arc, LazyLock};

use level_zero_sys::*;

use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::process;
use crate::settings::Settings;
use crate::sync::Mutex;

/// Runs the release of a handle, and returns whether it is gone. A failure is logged, never raised.
pub(super) fn release<'a>(call: impl FnOnce() -> Reply<'a>) -> bool {
    !process::has_stopped()
        && call()
            .ok()
            .inspect_err(|error| log!(warn, "a handle is leaked: {error}"))
            .is_ok()
}

/// What is told when a call finds its device lost. It may be called under any lock.
pub(crate) type LossHook = Arc<dyn Fn(&Error) + Send + Sync>;

/// A driver's functions. Each context has a copy, through which the calls on its handles go.
#[derive(Clone)]
pub(crate) struct Table {
    pub api: &'static Api,
    trace: bool,
    pub(super) serialize: bool,
    /// The driver that describes its errors, if it is new enough to.
    pub describer: Option<ze_driver_handle_t>,
    pub(super) on_loss: Option<LossHook>,
}

/// What a call returned.
#[must_use]
pub(crate) struct Reply<'a> {
    table: &'a Table,
    name: &'static str,
    /// This is `None` if the table lacks the function.
    code: Option<ze_result_t>,
}

/// Runs `work` out of line, so that the caller need not keep its arguments in memory.
#[cold]
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

macro_rules! methods {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(dead_code, clippy::too_many_arguments)]
        impl Table {$(
            /// # Safety
            ///
            /// As the specification says for this function.
            #[inline(always)]
            pub unsafe fn $name(&self, $($argument: $type),*) -> Reply<'_> {
                let name = stringify!($name);
                let code = self.api.$name.map(|function| {
                    // SAFETY: the caller keeps the function's contract.
                    let call = move || unsafe { function($($argument),*) };
                    if self.trace | self.serialize | process::has_stopped() {
                        out_of_line(move || self.observed(name, &[$(&$argument),*], &{ call }))
                    } else {
                        call()
                    }
                });
                Reply { table: self, name, code }
            }
        )*}
    };
}
for_each_function!(methods);

impl Table {
    pub fn new(api: &'static Api) -> Result<Self> {
        let settings = Settings::get()?;
        Ok(Self {
            api,
            trace: settings.trace_calls,
            serialize: settings.serialize,
            describer: None,
            on_loss: None,
        })
    }

    #[cold]
    fn observed(
        &self,
        name: &str,
        arguments: &[&dyn Debug],
        call: &dyn Fn() -> ze_result_t,
    ) -> ze_result_t {
        static ONE_AT_A_TIME: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);
        let _alone = (self.serialize && !process::has_stopped()).then(|| ONE_AT_A_TIME.lock());
        if process::has_stopped() {
            return ZE_RESULT_ERROR_UNINITIALIZED;
        }
        let code = call();
        if self.trace {
            let arguments: Vec<_> = arguments.iter().map(|each| format!("{each:?}")).collect();
            let line = format!("{name}({}) = {code:?}\n", arguments.join(", "));
            _ = std::io::stderr().write_all(line.as_bytes());
        }
        code
    }

    /// What the driver has to say about this thread's last error.
    fn description(&self) -> Option<String> {
        let mut text = std::ptr::null();
        // SAFETY: the driver is live, and the text stays valid until this thread's next call.
        unsafe {
            let reply = self.zeDriverGetLastErrorDescription(self.describer?, &mut text);
            (reply.code == Some(ZE_RESULT_SUCCESS) && !text.is_null())
                .then(|| CStr::from_ptr(text).to_string_lossy().trim().to_owned())
                .filter(|text| !text.is_empty())
        }
    }
}

impl Reply<'_> {
    /// Has the reply decoded by a context's table, for a call that went through the driver's own.
    pub(super) fn within(self, table: &Table) -> Reply<'_> {
        Reply {
            table,
            name: self.name,
            code: self.code,
        }
    }

    #[inline(always)]
    pub fn ok(self) -> Result<()> {
        match self.code {
            Some(ZE_RESULT_SUCCESS) => Ok(()),
            code => Err(Self::error(self.table, self.name, code)),
        }
    }

    /// Decodes the result of a call that may answer "not yet", which is `false`.
    #[inline(always)]
    pub fn ready(self) -> Result<bool> {
        match self.code {
            Some(ZE_RESULT_NOT_READY) => Ok(false),
            _ => self.ok().map(|()| true),
        }
    }

    /// Decodes a failure. This is the one place where a loss that a call reports is noticed.
    #[cold]
    fn error(table: &Table, name: &str, code: Option<ze_result_t>) -> Error {
        if process::has_stopped() {
            return process::error();
        }
        let Some(code) = code else {
            return Error::unsupported(format_args!("the Level Zero loader has no {name}"));
        };
        let said = table.description().map(|text| format!(": {text}"));
        let text = format!("{name} returned {code:?}{}", said.unwrap_or_default());
        let error = Error::with_code(kind_of(code), text, Some(code.0));
        if let (ErrorKind::DeviceLost, Some(on_loss)) = (error.kind(), &table.on_loss) {
            on_loss(&error);
        }
        error
    }
}

/// Whether `error` is that of a call which appends to a list.
pub(crate) fn is_from_append(error: &Error) -> bool {
    let calls = ["zeCommandListAppend", "zeCommandListImmediateAppend"];
    let text = error.to_string();
    calls.iter().any(|call| text.contains(call))
}

fn kind_of(code: ze_result_t) -> ErrorKind {
    let named = |prefix| code.name().is_some_and(|name| name.starts_with(prefix));
    match code {
        ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
            ErrorKind::DeviceLost
        }
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => {
            ErrorKind::OutOfMemory
        }
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        | ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        | ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
        | ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => ErrorKind::Build,
        ZE_RESULT_ERROR_UNINITIALIZED
        | ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS
        | ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => ErrorKind::NoDevice,
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS | ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE => {
            ErrorKind::InvalidArgument
        }
        _ if named("ZE_RESULT_ERROR_UNSUPPORTED_") => ErrorKind::Unsupported,
        _ if named("ZE_RESULT_ERROR_INVALID_") => ErrorKind::InvalidArgument,
        _ => ErrorKind::Driver,
    }
}

/// Makes a call that fills in one value.
pub(super) fn fetch<'a, T: Default>(call: impl FnOnce(*mut T) -> Reply<'a>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).ok().map(|()| value)
}

/// Makes a call twice, to count and then to fill in a list.
pub(super) fn enumerate<'a, T: Default + Clone>(
    call: impl Fn(*mut u32, *mut T) -> Reply<'a>,
) -> Result<Vec<T>> {
    let mut count = fetch(|count| call(count, std::ptr::null_mut()))?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        call(&mut count, items.as_mut_ptr()).ok()?;
        items.truncate(count as usize);
    }
    Ok(items)
}

/// Makes a call twice, to measure and then to fill in bytes.
pub(super) fn bytes<'a>(call: impl Fn(*mut usize, *mut u8) -> Reply<'a>) -> Result<Vec<u8>> {
    let mut size = fetch(|size| call(size, std::ptr::null_mut()))?;
    let mut bytes = vec![0; size];
    if size > 0 {
        call(&mut size, bytes.as_mut_ptr()).ok()?;
    }
    Ok(bytes)
}

/// The text before the first zero.
pub(super) fn text<C: bytemuck::Pod>(characters: &[C]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(characters);
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_class_of_result_has_its_kind() {
        for (code, kind) in [
            (0x7000_0001, ErrorKind::DeviceLost),
            (0x7000_0006, ErrorKind::DeviceLost),
            (0x7000_0002, ErrorKind::OutOfMemory),
            (0x7000_0003, ErrorKind::OutOfMemory),
            (0x7000_0004, ErrorKind::Build),
            (0x7000_0005, ErrorKind::Build),
            (0x7800_000f, ErrorKind::Build),
            (0x7800_0018, ErrorKind::Build),
            (0x7800_0001, ErrorKind::NoDevice),
            (0x7001_0000, ErrorKind::NoDevice),
            (0x7002_0000, ErrorKind::NoDevice),
            (0x7800_0003, ErrorKind::Unsupported),
            (0x7800_000e, ErrorKind::Unsupported),
            (0x7800_0004, ErrorKind::InvalidArgument),
            (0x7800_0006, ErrorKind::InvalidArgument),
            (0x7800_001a, ErrorKind::InvalidArgument),
            (0x7fff_fffe, ErrorKind::Driver),
            (0x1234_5678, ErrorKind::Driver),
        ] {
            assert_eq!(kind_of(ze_result_t(code)), kind, "{code:#x}");
        }
    }
}
