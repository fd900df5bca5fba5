//! The names of the engines.

/// A kind of machine that the driver can run kernels on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EngineKind {
    /// The host's own processor.
    Cpu,
    /// NVIDIA GPUs.
    Cuda,
}

impl EngineKind {
    /// Every engine, in the order in which their drivers are listed.
    pub(crate) const ALL: [Self; 2] = [Self::Cuda, Self::Cpu];

    /// The UUID of this engine's driver, which is the same in every version and process.
    pub(crate) const fn uuid(self) -> [u8; 16] {
        match self {
            Self::Cpu => *b"async-ze cpu\0\0\0\0",
            Self::Cuda => *b"async-ze cuda\0\0\0",
        }
    }

    /// Recognises this crate's driver by its UUID, as when Intel's loader lists it.
    #[doc(hidden)]
    pub fn from_uuid(uuid: [u8; 16]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.uuid() == uuid)
    }
}
