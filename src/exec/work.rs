//! What a queue needs to know of anything that is enqueued on it.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Allocation, Lane, Site, Turn};
use crate::error::Result;
use crate::sched::hazards::Access;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Bytes that a command touches. The range is not empty.
#[derive(Clone)]
pub(crate) struct Use<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub range: Range<usize>,
    pub access: Access,
    /// Where it touches them, if not on the queue's own device.
    pub site: Option<&'a Arc<Site>>,
}

pub(crate) type Uses<'a> = SmallVec<[Use<'a>; 8]>;

impl Use<'_> {
    /// Whether both have a byte in common.
    pub fn overlaps(&self, other: &Use<'_>) -> bool {
        self.allocation.id == other.allocation.id
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
    }
}

/// Makes sure that the memory is never released, since a lost device may still touch it.
pub(crate) fn strand(uses: &[Use<'_>]) {
    uses.iter().for_each(|used| used.allocation.strand());
}

/// Displays the labels of what a command touches, to follow its name.
pub(crate) struct Labels<'a>(pub &'a [Use<'a>]);

impl Display for Labels<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const MOST: usize = 8;
        let mut labels = Vec::new();
        for label in self
            .0
            .iter()
            .filter_map(|used| used.allocation.label.lock().clone())
        {
            if labels.len() == MOST {
                return f.write_str(", …");
            }
            if !labels.contains(&label) {
                write!(
                    f,
                    "{} {label:?}",
                    if labels.is_empty() { " with" } else { "," }
                )?;
                labels.push(label);
            }
        }
        Ok(())
    }
}

/// How much of a queue a command takes up.
#[derive(Clone, Copy)]
pub(crate) struct Weight {
    /// Equal for work that is likely to take equally long.
    pub signature: u32,
    /// How many appends with an event it makes at most.
    pub positions: u64,
    /// The user's data that it owns until it is submitted.
    pub host_bytes: usize,
    /// Whether a full backlog refuses it. Not so for the second part of what a user enqueued as one.
    pub is_bounded: bool,
}

impl Weight {
    #[inline]
    pub fn of(signature: u32) -> Self {
        Self {
            signature,
            positions: 1,
            host_bytes: 0,
            is_bounded: true,
        }
    }
}

#[inline]
pub(crate) fn signature(work: impl Hash) -> u32 {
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

    fn weight(&self) -> Weight;

    /// Whether `finish` reports its failure. Not so for a part whose failure the next part inherits.
    fn is_reported(&self) -> bool {
        true
    }

    /// Whether its arguments are right for this queue. No lock is held.
    fn check(&self, _lane: &Lane, _site: &Arc<Site>) -> Result<()> {
        Ok(())
    }

    /// Submits it without waiting for anything, or returns `false` having done nothing. It heads
    /// its queue, its needs are met, what it uses is resident, and there is room for one position.
    fn attempt(&mut self, _turn: &mut Turn<'_>) -> Result<bool> {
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
    fn run<'a>(&'a mut self, turn: &'a mut Turn<'_>) -> BoxFuture<'a, Result<()>>;
}
