//! The bytes that a command touches.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::allocation::{Allocation, ProvisionalUse};
use crate::device::DeviceInner;
use crate::sched::{Access, overlap};

/// Bytes that a command touches. The range is not empty.
#[derive(Clone)]
pub(crate) struct Use<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub range: Range<usize>,
    pub access: Access,
    /// The device where the command touches the bytes, if not on the queue's own device.
    pub device: Option<&'a Arc<DeviceInner>>,
}

pub(crate) type Uses<'a> = SmallVec<[Use<'a>; 8]>;

impl<'a> Use<'a> {
    /// The bytes of a provisional use of `allocation`.
    pub fn like(used: &ProvisionalUse, allocation: &'a Arc<Allocation>) -> Self {
        Self {
            allocation,
            range: used.range.clone(),
            access: used.access,
            device: None,
        }
    }

    /// Whether both have a byte in common.
    pub fn overlaps(&self, other: &Use<'_>) -> bool {
        self.allocation.id == other.allocation.id && overlap(&self.range, &other.range)
    }
}

/// Makes sure that the memory is never released, since a panic has left its users unknown.
pub(crate) fn leak(uses: &[Use<'_>]) {
    uses.iter().for_each(|used| used.allocation.leak());
}

/// Makes sure that the memory is not released in any lost context, whose devices may still touch it.
pub(crate) fn leak_where_lost(uses: &[Use<'_>]) {
    (uses.iter()).for_each(|used| used.allocation.leak_where_lost());
}

/// Displays the labels of what a command touches, to follow its name.
pub(crate) struct Labels<'a>(pub &'a [Use<'a>]);

impl Display for Labels<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const MOST: usize = 8;
        let label_of = |used: &Use<'_>| used.allocation.label.lock().clone();
        let mut labels = Vec::new();
        for label in self.0.iter().filter_map(label_of) {
            if labels.len() == MOST {
                return f.write_str(", …");
            }
            if !labels.contains(&label) {
                let before = if labels.is_empty() { " with" } else { "," };
                write!(f, "{before} {label:?}")?;
                labels.push(label);
            }
        }
        Ok(())
    }
}
