//! What a replay touches as a whole, with each placeholder replaced by the bytes that it stands for.

use std::sync::Arc;

use smallvec::SmallVec;

use super::footprint::Span;
use super::parameters::OpenBuffers;
use super::scratch::ScratchMemory;
use crate::memory::{Allocation, Placeholder, Region, Use, Uses};
use crate::sched::Access;

/// The bytes that a plan's steps read and write, each on the device that does so.
pub(super) struct Touches {
    /// Those of ordinary allocations, in the order of the allocations' ids and then of the bytes.
    fixed: Vec<(Span, Access)>,
    /// Those of open buffer parameters.
    open: Vec<(Span, Access)>,
    slots: Vec<(Span, Access)>,
}

/// Makes a use of a parameter's placeholder into one of its `value`.
pub(super) fn move_into<'a>(used: &mut Use<'a>, value: &'a Region) {
    let start = value.range.start;
    used.allocation = &value.allocation;
    used.range = start + used.range.start..start + used.range.end;
}

/// The allocation that a plan's span is of, in a replay that has this scratch memory.
pub(super) fn allocation_of<'a>(
    span: &'a Span,
    scratch: Option<&'a ScratchMemory>,
) -> &'a Arc<Allocation> {
    match (&span.allocation.placeholder, scratch) {
        (Some(Placeholder::Slot(slot)), Some(memory)) => &memory.slots[*slot],
        _ => &span.allocation,
    }
}

#[inline(always)]
fn used((span, access): &(Span, Access)) -> Use<'_> {
    Use {
        allocation: &span.allocation,
        range: span.range.clone(),
        access: *access,
        device: Some(&span.device),
    }
}

impl Touches {
    /// `footprint` is in the order of its allocations' ids, and then of their bytes.
    pub fn new(footprint: Vec<(Span, Access)>) -> Self {
        let (mut fixed, mut open, mut slots) = (Vec::new(), Vec::new(), Vec::new());
        for touch in footprint {
            match touch.0.allocation.placeholder {
                None => fixed.push(touch),
                Some(Placeholder::Slot(_)) => slots.push(touch),
                Some(_) => open.push(touch),
            }
        }
        Self { fixed, open, slots }
    }

    /// Adds the uses, but those of scratch unless its memory is given.
    #[inline(always)]
    pub fn add_uses<'a>(
        &'a self,
        (open, scratch): (Option<&'a OpenBuffers>, Option<&'a ScratchMemory>),
        uses: &mut Uses<'a>,
    ) {
        for touch in &self.fixed {
            uses.push(used(touch));
        }
        if open.is_some() || scratch.is_some() {
            self.add_variable_uses((open, scratch), uses);
        }
    }

    #[inline(never)]
    fn add_variable_uses<'a>(
        &'a self,
        (open, scratch): (Option<&'a OpenBuffers>, Option<&'a ScratchMemory>),
        uses: &mut Uses<'a>,
    ) {
        if let Some(open) = open {
            uses.extend(self.open_uses(open));
        }
        if scratch.is_some() {
            uses.extend(self.slots.iter().map(|touch| Use {
                allocation: allocation_of(&touch.0, scratch),
                ..used(touch)
            }));
        }
    }

    fn open_uses<'a>(&'a self, open: &'a OpenBuffers) -> impl Iterator<Item = Use<'a>> {
        // Only a version that was refused has placeholders without a value.
        self.open.iter().map(used).filter_map(|mut used| {
            let value = open.get(&used.allocation.id)?;
            move_into(&mut used, value);
            Some(used)
        })
    }

    /// Whether the plan's order is right for these values of its open parameters. That is so unless
    /// bytes of a value are also touched under another name, and one of the two touches writes.
    pub fn hold_for(&self, open: &OpenBuffers) -> bool {
        let mut uses: SmallVec<[_; 8]> = self.open_uses(open).collect();
        uses.sort_unstable_by_key(|used| (used.allocation.id, used.range.start));
        // The furthest that any use so far reaches, and that any write does.
        let (mut touched, mut written) = ((0, 0), (0, 0));
        uses.iter().all(|used| {
            let id = used.allocation.id;
            let (start, end) = ((id, used.range.start), (id, used.range.end));
            let is_apart = start
                >= if used.access.writes() {
                    touched
                } else {
                    written
                };
            touched = touched.max(end);
            if used.access.writes() {
                written = written.max(end);
            }
            is_apart && !self.conflicts_with_fixed(used)
        })
    }

    fn conflicts_with_fixed(&self, used: &Use<'_>) -> bool {
        let (id, range) = (used.allocation.id, &used.range);
        let before =
            |(span, _): &(Span, _)| (span.allocation.id, span.range.end) <= (id, range.start);
        (self.fixed[self.fixed.partition_point(before)..].iter())
            .take_while(|(span, _)| span.allocation.id == id && span.range.start < range.end)
            .any(|(_, access)| access.writes() || used.access.writes())
    }
}
