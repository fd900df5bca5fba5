//! What is kept of a provisional command, so that it can still be named and failed once it has run.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::encode::FaultRecord;
use crate::error::{Error, ErrorKind};
use crate::memory::{Allocation, ProvisionalUse, Uses};
use crate::sched::Access;

/// Describes a command to the errors that come after its submission.
pub(crate) trait Summary: Send + Sync {
    fn name(&self) -> String;

    /// How an error names the argument behind a use, and the step of a replay that reads it.
    fn reader(&self, _used: &ProvisionalUse) -> (Option<String>, Option<usize>) {
        (None, None)
    }

    /// The bytes that the command really touches, if it has noted more than those.
    fn exact_uses(&self) -> Option<Uses<'_>> {
        None
    }

    /// The error for a record that one of the command's launches has written.
    fn explain(&self, _record: &FaultRecord) -> Error {
        Error::new(ErrorKind::Fault, "a kernel has faulted")
    }
}

/// Where a provisional command notes the bytes that it touches.
pub(crate) struct NotedUses<'a>(pub(super) &'a mut VecDeque<ProvisionalUse>);

impl NotedUses<'_> {
    /// `range` is not empty. The command's [`Summary`] gets `role` back with the use.
    #[inline]
    pub fn add(
        &mut self,
        allocation: &Arc<Allocation>,
        range: &Range<usize>,
        access: Access,
        role: usize,
    ) {
        if let Some(used) = allocation.use_provisionally(range, access, role as u32) {
            self.0.push_back(used);
        }
    }
}

/// What the newest provisional command of a queue has noted, for the next to compare itself with.
pub(crate) struct LastNote<'a> {
    pub(super) summary: &'a dyn Summary,
    pub(super) uses: &'a VecDeque<ProvisionalUse>,
    /// The index of the first of its uses that has not been compared. They are the last in `uses`.
    pub(super) next: usize,
}

impl LastNote<'_> {
    #[inline]
    pub fn has_summary(&self, summary: &impl Summary) -> bool {
        std::ptr::addr_eq(self.summary, summary)
    }

    /// Whether [`NotedUses::add`] would note nothing for these bytes, or just what was noted next.
    #[inline(always)]
    pub fn continues_with(
        &mut self,
        allocation: &Allocation,
        range: &Range<usize>,
        access: Access,
        role: usize,
    ) -> bool {
        if !allocation.must_note(access) {
            return true;
        }
        self.next += 1;
        self.uses.get(self.next - 1).is_some_and(|used| {
            used.is_of(allocation)
                && used.range == *range
                && (used.access, used.role) == (access, role as u32)
        })
    }

    /// Whether all of its uses have been compared.
    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.next == self.uses.len()
    }
}
