//! Why a call fails: a Level Zero code, a description, and the rule that the caller broke, if any.

use std::fmt;

use level_zero_sys::ze_result_t;

use crate::engine;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A failed call. It is boxed so that a `Result` fits a register.
#[derive(Debug)]
pub struct Error(pub Box<ErrorDetails>);

#[derive(Debug)]
pub struct ErrorDetails {
    pub code: ze_result_t,
    /// The rule that the caller broke, if the failure is the caller's fault. Strict mode reports it
    /// as a violation.
    pub rule: Option<Rule>,
    pub text: String,
}

impl Error {
    #[cold]
    pub fn new(code: ze_result_t, rule: Option<Rule>, text: fmt::Arguments<'_>) -> Self {
        let text = text.to_string();
        Self(Box::new(ErrorDetails { code, rule, text }))
    }
}

impl From<engine::Error> for Error {
    #[cold]
    fn from(error: engine::Error) -> Self {
        let code = match error {
            engine::Error::OutOfHostMemory(_) => code::OUT_OF_HOST_MEMORY,
            engine::Error::OutOfDeviceMemory(_) => code::OUT_OF_DEVICE_MEMORY,
            engine::Error::DeviceLost(_) => code::DEVICE_LOST,
            engine::Error::Build(_) => code::MODULE_BUILD_FAILURE,
            engine::Error::Unsupported(_) => code::UNSUPPORTED_FEATURE,
            engine::Error::InvalidArgument(_) => code::INVALID_ARGUMENT,
            engine::Error::Other(_) => code::UNKNOWN,
        };
        Self::new(code, None, format_args!("{error}"))
    }
}

/// A rule of the Level Zero contract, numbered as in `docs/level-zero.md`.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the rules are described in docs/level-zero.md")]
#[non_exhaustive]
pub enum Rule {
    C1, C2, C3, C4, C6, C8, C9, C10, C11, C15, C17, C18, C19, C20, C21, C22, C23, C25, C26,
    C27, C28, C29, C30, C31, C32, C33, C34, C35, C38, C39, C40, C41, C42, C44, C45, C46, C47,
}

/// Makes an [`Error`]: `error!(CODE, "text")`, or `error!(C4: CODE, "text")` for a broken rule.
macro_rules! error {
    ($rule:ident: $code:ident, $($text:tt)+) => {
        $crate::model::Error::new(
            $crate::model::code::$code,
            Some($crate::model::Rule::$rule),
            format_args!($($text)+),
        )
    };
    ($code:ident, $($text:tt)+) => {
        $crate::model::Error::new($crate::model::code::$code, None, format_args!($($text)+))
    };
}

/// Returns the [`error!`] after the semicolon unless the condition holds.
macro_rules! require {
    ($condition:expr; $($error:tt)+) => {
        if !$condition {
            return Err($crate::model::error!($($error)+));
        }
    };
}

pub(crate) use {error, require};

/// The error codes without their common prefix.
pub mod code {
    pub use level_zero_sys::{
        ZE_RESULT_ERROR_ADDRESS_NOT_FOUND as ADDRESS_NOT_FOUND,
        ZE_RESULT_ERROR_DEVICE_LOST as DEVICE_LOST,
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE as HANDLE_OBJECT_IN_USE,
        ZE_RESULT_ERROR_INVALID_ARGUMENT as INVALID_ARGUMENT,
        ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE as INVALID_COMMAND_LIST_TYPE,
        ZE_RESULT_ERROR_INVALID_ENUMERATION as INVALID_ENUMERATION,
        ZE_RESULT_ERROR_INVALID_FUNCTION_NAME as INVALID_FUNCTION_NAME,
        ZE_RESULT_ERROR_INVALID_GLOBAL_NAME as INVALID_GLOBAL_NAME,
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION as INVALID_GLOBAL_WIDTH_DIMENSION,
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION as INVALID_GROUP_SIZE_DIMENSION,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX as INVALID_KERNEL_ARGUMENT_INDEX,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE as INVALID_KERNEL_ARGUMENT_SIZE,
        ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE as INVALID_KERNEL_ATTRIBUTE_VALUE,
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME as INVALID_KERNEL_NAME,
        ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED as INVALID_MODULE_UNLINKED,
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY as INVALID_NATIVE_BINARY,
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE as INVALID_NULL_HANDLE,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER as INVALID_NULL_POINTER,
        ZE_RESULT_ERROR_INVALID_SIZE as INVALID_SIZE,
        ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT as INVALID_SYNCHRONIZATION_OBJECT,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE as MODULE_BUILD_FAILURE,
        ZE_RESULT_ERROR_MODULE_LINK_FAILURE as MODULE_LINK_FAILURE,
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY as OUT_OF_DEVICE_MEMORY,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY as OUT_OF_HOST_MEMORY,
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS as OVERLAPPING_REGIONS,
        ZE_RESULT_ERROR_UNINITIALIZED as UNINITIALIZED, ZE_RESULT_ERROR_UNKNOWN as UNKNOWN,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT as UNSUPPORTED_ALIGNMENT,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE as UNSUPPORTED_FEATURE,
        ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT as UNSUPPORTED_IMAGE_FORMAT,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE as UNSUPPORTED_SIZE,
    };
}
