//! The short ring of a copy engine (C48: an append to a full ring blocks), as strict mode mimics
//! it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::signal::Signal;
use crate::model::Result;
use crate::model::device::Health;

/// A signal for the end of each command that is pending on a device's copy engines.
#[derive(Default)]
pub struct CopyRing(Mutex<VecDeque<Arc<Signal>>>);

impl CopyRing {
    /// How many commands the ring holds.
    const SIZE: usize = 32;

    /// Blocks while the ring is full, and then calls `submit`, which returns the signal for its
    /// command's end.
    pub fn admit(&self, health: &Health, submit: impl FnOnce() -> Result<Arc<Signal>>) -> Result {
        let mut pending = self.0.lock();
        pending.retain(|end| matches!(end.is_signalled(), Ok(false)));
        if pending.len() == Self::SIZE {
            pending[0].wait(None, health)?;
            pending.pop_front();
        }
        pending.push_back(submit()?);
        Ok(())
    }
}
