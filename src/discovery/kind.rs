//! The kinds of platform, and their names.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// Where a [`Platform`](crate::Platform) comes from. It displays as [`Device::select`](crate::Device::select) spells it.
///
/// ```
/// # use async_ze::*;
/// let kind: PlatformKind = "cpu".parse()?;
/// assert_eq!(Device::select(&kind.to_string())?.platform().kind(), kind);
/// # Ok::<(), async_ze::Error>(())
/// ```
#[doc(alias = "backend")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlatformKind {
    /// The system's Level Zero loader, which has Intel's GPUs.
    LevelZero,
    /// The embedded driver's engine for NVIDIA GPUs.
    Cuda,
    /// The embedded driver's engine for the processor.
    Cpu,
}

impl fmt::Display for PlatformKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads what `Display` writes. Case, spaces, hyphens and underscores don't matter.
impl FromStr for PlatformKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let kinds = "`cpu`, `cuda` or `level_zero`";
        Self::named(name).ok_or_else(|| Error::invalid(format_args!("{name:?} is not {kinds}")))
    }
}

impl PlatformKind {
    /// Every kind, whether or not this machine has it.
    pub const ALL: &[Self] = &[Self::LevelZero, Self::Cuda, Self::Cpu];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::LevelZero => "level_zero",
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
        }
    }

    /// Case, spaces, hyphens and underscores don't matter.
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| letters(kind.name()) == letters(name))
    }
}

pub(super) fn letters(name: &str) -> String {
    name.to_ascii_lowercase().replace(
        |letter: char| letter.is_whitespace() || "-_".contains(letter),
        "",
    )
}
