//! An event that checks how it is used.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicBool;

use crate::error::Result;

pub struct Event {
    signal: Signal,
    /// Written by each call of the host's, so that loom reports two that could overlap (C4).
    calls: UnsafeCell<()>,
}

// SAFETY: `calls` holds nothing.
unsafe impl Sync for Event {}

/// The device's side of an event.
#[derive(Clone)]
pub struct Signal(Arc<AtomicBool>);

impl Signal {
    pub fn set(&self) {
        self.0.store(true, Release);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Acquire)
    }
}

impl Event {
    pub fn pool(count: u32) -> Result<Vec<Self>> {
        Ok((0..count)
            .map(|_| Self {
                signal: Signal(Arc::default()),
                calls: UnsafeCell::new(()),
            })
            .collect())
    }

    pub fn signal(&self) -> Signal {
        self.signal.clone()
    }

    pub fn of_command(&self) -> &Self {
        self
    }

    pub unsafe fn query(&self) -> Result<bool> {
        self.calls.with_mut(|_| Ok(self.signal.is_set()))
    }

    pub unsafe fn synchronize(&self) -> Result<()> {
        // SAFETY: loom reports any overlap.
        assert!(unsafe { self.query() }?, "a pending event is synchronized");
        Ok(())
    }

    pub unsafe fn reset(&self) -> Result<()> {
        self.calls.with_mut(|_| {
            assert!(
                self.signal.0.swap(false, Relaxed),
                "a pending event is reset"
            )
        });
        Ok(())
    }
}
