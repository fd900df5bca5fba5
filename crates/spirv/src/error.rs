//! The crate's error, and the macros that make one.

use std::fmt::Display;

/// Why a module, or a launch of one of its kernels, was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The input breaks a rule of SPIR-V or of Level Zero.
    Invalid,
    /// The input may be valid, but uses something that this crate lacks or exceeds a limit.
    Unsupported,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn within(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! invalid {
    ($($text:tt)*) => { $crate::Error::new($crate::ErrorKind::Invalid, format!($($text)*)) };
}

macro_rules! unsupported {
    ($($text:tt)*) => { $crate::Error::new($crate::ErrorKind::Unsupported, format!($($text)*)) };
}

pub(crate) use {invalid, unsupported};
