//! What a queue needs to know of anything that is enqueued on it.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash};
use std::pin::Pin;
use std::sync::Arc;

use super::guard::SubmitGuard;
use super::inner::QueueInner;
use crate::device::DeviceInner;
use crate::error::Result;
use crate::memory::{Use, Uses};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// How much of a queue a command takes up.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// Equal for work that is likely to take equally long.
    pub duration_key: u32,
    /// How many appends with an event it makes at most.
    pub positions: u64,
    /// The user's data that it owns until it is submitted.
    pub host_bytes: usize,
    /// Whether a full backlog refuses it. Not so for the second part of what a user enqueued as one.
    pub is_bounded: bool,
}

impl Cost {
    #[inline]
    pub fn of(duration_key: u32) -> Self {
        Self {
            duration_key,
            positions: 1,
            host_bytes: 0,
            is_bounded: true,
        }
    }
}

#[inline]
pub(crate) fn duration_key(work: impl Hash) -> u32 {
    rustc_hash::FxBuildHasher.hash_one(work) as u32
}

/// A command at its enqueue, which may still borrow its arguments. It displays as its name.
pub(crate) trait Work: Display {
    /// The bytes by which it is ordered. They may be more than it touches.
    fn uses(&self) -> Uses<'_>;

    /// The bytes that it really touches, which lie within those. A failure passes from and to these.
    fn exact_uses(&self) -> Uses<'_> {
        self.uses()
    }

    /// How an error names the argument behind one of its exact uses, if it has several.
    fn role_of(&self, _used: &Use<'_>) -> Option<String> {
        None
    }

    /// The same, for work that can save moving them.
    #[inline]
    fn with_uses<R>(&self, then: impl FnOnce(&[Use<'_>]) -> R) -> R
    where
        Self: Sized,
    {
        then(&self.uses())
    }

    fn cost(&self) -> Cost;

    /// Whether `finish` reports its failure. Not so for a part whose failure the next part inherits.
    fn is_reported(&self) -> bool {
        true
    }

    /// Whether its arguments are right for this queue. No lock is held.
    fn check(&self, _queue: &QueueInner, _device: &Arc<DeviceInner>) -> Result<()> {
        Ok(())
    }

    /// Submits it without waiting for anything, or returns `false` having done nothing. It heads
    /// its queue, its needs are met, what it uses is resident, and there is room for one position.
    fn attempt(&mut self, _turn: &mut SubmitGuard<'_>) -> Result<bool> {
        Ok(false)
    }

    /// Makes it own all that it uses.
    fn defer(self) -> Box<dyn Deferred>
    where
        Self: Sized;
}

/// A command in the backlog.
pub(crate) trait Deferred: Work + Send {
    /// Submits it, on the pool. It heads its queue, its needs are met and what it uses is resident.
    /// The positions that it leaves unused are skipped.
    fn run<'a>(&'a mut self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>>;
}
