//! How an engine fails.

/// The result of a call to an engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call to an engine. The text becomes the driver's last error description.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The host has no memory, threads or other resources left.
    #[error("{0}")]
    OutOfHostMemory(String),
    /// The device has no memory left, or too little for this launch.
    #[error("{0}")]
    OutOfDeviceMemory(String),
    /// The device can no longer be used.
    #[error("{0}")]
    DeviceLost(String),
    /// A module did not compile. The text is the build log.
    #[error("{0}")]
    Build(String),
    /// The machine cannot do this.
    #[error("{0}")]
    Unsupported(String),
    /// The machine refused an argument that the driver could not check.
    #[error("{0}")]
    InvalidArgument(String),
    /// Anything else.
    #[error("{0}")]
    Other(String),
}

impl From<async_ze_spirv::Error> for Error {
    fn from(error: async_ze_spirv::Error) -> Self {
        match error.kind() {
            async_ze_spirv::ErrorKind::Invalid => Self::InvalidArgument(error.to_string()),
            async_ze_spirv::ErrorKind::Unsupported => Self::Unsupported(error.to_string()),
        }
    }
}

/// Why an engine did not start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// This machine or this build has no such hardware, or no library to drive it.
    #[error("{0}")]
    Absent(String),
    /// The hardware is there but the compiler for its kernels is not. The text says how to get it.
    #[error("{0}")]
    CompilerMissing(String),
    /// An environment variable has a value that it does not accept.
    #[error("{0}")]
    BadSetting(String),
    /// The hardware is there but did not start.
    #[error("{0}")]
    Failed(String),
}
