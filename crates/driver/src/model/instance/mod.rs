//! The settings of one driver, which every object reaches through its header.

pub mod controls;
mod kind;
mod object;
mod profile;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use self::controls::{Controls, Fault, Function, Hold, Loss, Violation};
pub use self::kind::Kind;
pub use self::object::{ChildCount, Header, WeakList};
pub use self::profile::{DriverProfile, Extension, MAX_PATTERN, Personality};
use crate::engine::Engine;

/// What happens when the caller breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strictness {
    /// Only the checks that cost nothing are made, and they fail the call silently.
    Off,
    /// Every rule is checked. A violation is printed and fails the call.
    On,
    /// Every rule is checked. A violation is printed and aborts the process.
    Abort,
}

/// One driver's settings and counters. An instance is never freed, so that a stale handle can still
/// be reported.
pub struct Instance {
    pub engine: &'static dyn Engine,
    pub profile: DriverProfile,
    pub strictness: Strictness,
    /// Only a test driver has controls.
    pub controls: Option<Controls>,
    live: [AtomicUsize; Kind::ALL.len()],
}

impl Instance {
    pub fn new(
        engine: &'static dyn Engine,
        profile: DriverProfile,
        strictness: Strictness,
        controls: Option<Controls>,
    ) -> &'static Self {
        Box::leak(Box::new(Self {
            engine,
            profile,
            strictness,
            controls,
            live: Default::default(),
        }))
    }

    pub fn strict(&self) -> bool {
        self.strictness != Strictness::Off
    }

    /// How many objects of a kind were created and not yet destroyed.
    #[cfg(feature = "testing")]
    pub fn live(&self, kind: Kind) -> usize {
        self.live[kind as usize].load(std::sync::atomic::Ordering::Acquire)
    }

    pub fn created(&self, kind: Kind) {
        self.live[kind as usize].fetch_add(1, Relaxed);
    }

    pub fn destroyed(&self, kind: Kind) {
        self.live[kind as usize].fetch_sub(1, std::sync::atomic::Ordering::Release);
    }
}
