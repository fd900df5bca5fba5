//! Where bytes really are, after a command or migration has failed to put them where the hazards
//! say.
//!
//! The hazards move on at each enqueue, as if every command will succeed. This map holds the
//! exceptions. Like poison, it is read and changed by commands as they head their queues.

use std::ops::Range;

use smallvec::SmallVec;

use crate::sched::{Place, Places, RangeMap};

/// How the places of some bytes differ from those that the hazards name. The default is no
/// difference.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Correction {
    /// Places that are known to have the bytes.
    holders: Places,
    /// Whether no other place has them.
    is_complete: bool,
    /// Places that are known not to have them.
    lacking: Places,
}

impl Correction {
    /// Whether `place` has the bytes, given that the hazards say so.
    pub fn confirms(&self, place: Place) -> bool {
        self.holders.contains(&place) || !self.is_complete && !self.lacking.contains(&place)
    }

    /// Returns the places that really have the bytes, if the hazards say that they are at
    /// `believed`.
    pub fn apply(&self, believed: &[Place]) -> Places {
        let others = believed.iter().copied();
        let others = others.filter(|place| self.confirms(*place) && !self.holders.contains(place));
        self.holders.iter().copied().chain(others).collect()
    }

    /// Notes that the bytes have been brought to `place`.
    pub fn arrived(&mut self, place: Place) {
        self.lacking.retain(|other| *other != place);
        if *self != Self::default() && !self.holders.contains(&place) {
            self.holders.push(place);
        }
    }

    /// Notes that a migration from `sources` has failed to bring the bytes to `place`.
    pub fn never_arrived(&mut self, place: Place, sources: &[Place]) {
        if !self.holders.contains(&place) {
            self.holders = self.apply(sources);
            self.lacking.push(place);
        }
    }

    /// Notes that a writer has failed. Before that writer, the hazards named the places `old`.
    pub fn stayed_at(&mut self, old: &[Place]) {
        (self.holders, self.is_complete) = (self.apply(old), true);
    }

    /// Notes that a writer ran in part, so that the places may no longer agree. The one that `rank`
    /// puts first is kept.
    pub fn diverged<R: Ord>(&mut self, rank: impl Fn(Place) -> R) {
        if let Some(kept) = self.holders.iter().min_by_key(|place| rank(**place)) {
            (self.holders, self.is_complete) = (SmallVec::from_elem(*kept, 1), true);
        }
    }
}

/// The corrections of one allocation.
pub(crate) struct Misplaced(RangeMap<Correction>);

impl Misplaced {
    pub fn new(len: usize) -> Self {
        Self(RangeMap::new(len, Correction::default()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.runs() == 1 && *self.0.at(0) == Correction::default()
    }

    /// Visits the corrections of a non-empty `range`, in order.
    pub fn edit(&mut self, range: Range<usize>, edit: impl FnMut(Range<usize>, &mut Correction)) {
        self.0.visit(range.clone(), edit);
        let len = self.0.everything().end;
        (self.0).merge(range.start.saturating_sub(1)..len.min(range.end + 1));
    }

    /// Removes the corrections of a non-empty `range`, and returns them.
    pub fn take(&mut self, range: Range<usize>) -> Vec<(Range<usize>, Correction)> {
        let mut taken = Vec::new();
        self.edit(range, |part, correction| {
            if *correction != Correction::default() {
                taken.push((part, std::mem::take(correction)));
            }
        });
        taken
    }
}
