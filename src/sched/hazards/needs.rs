//! What a command learns from the hazards: whom it must follow, and which bytes must move first.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Place, Places};
use crate::sched::mark::{Latch, Mark};
use crate::sched::timeline::Timeline;

/// How many of the latest needs are searched for one that a new need can be merged with.
const MERGE_WINDOW: usize = 8;

/// Something that a command has to wait for.
#[derive(Clone)]
pub(crate) struct Need {
    pub mark: Mark,
    /// Whether the command fails if that does. The failure of an earlier writer is not passed on in
    /// this way, but as [poison](crate::sched::poison) on the bytes.
    pub binding: bool,
}

/// Most commands that have any need have one.
pub(crate) type Needs = SmallVec<[Need; 1]>;

/// Bytes that have to be brought to a place. Whoever does so decides `latch`.
pub(crate) struct Transfer {
    pub range: Range<usize>,
    /// The places that have the bytes once their marks have passed. The writer's is the first.
    pub sources: SmallVec<[(Place, Option<Mark>); 2]>,
    pub to: Place,
    pub latch: Latch,
}

/// Bytes whose old places the hazards forgot when they recorded a writer. If that writer fails,
/// the old value is still there.
pub(crate) struct Displaced {
    /// The id of the allocation.
    pub allocation: u64,
    pub range: Range<usize>,
    pub old: Places,
}

/// What inspecting has found so far.
#[derive(Default)]
pub(crate) struct Findings {
    pub needs: Needs,
    pub transfers: Vec<Transfer>,
}

impl Findings {
    /// Notes that a command on `queue` must follow `mark`, unless that goes without saying.
    #[inline]
    pub fn follow(&mut self, mark: &Mark, binding: bool, queue: Option<&Arc<Timeline>>) {
        let in_order = queue.is_some_and(|queue| mark.is_on(queue));
        let implied = match (in_order, binding) {
            (true, false) => true,
            (true, true) => mark.is_submitted() && mark.failure().is_none(),
            (false, false) => mark.has_passed(),
            (false, true) => mark.is_spent(),
        };
        if !implied {
            self.push(mark, binding);
        }
    }

    #[inline(never)]
    pub(super) fn push(&mut self, mark: &Mark, binding: bool) {
        for need in self.needs.iter_mut().rev().take(MERGE_WINDOW) {
            if need.mark == *mark {
                return need.binding |= binding;
            }
            // A queue runs in order, so its later command stands for an earlier one.
            let shares_queue = mark.timeline().is_some_and(|queue| need.mark.is_on(queue));
            if shares_queue && !binding && !need.binding {
                if need.mark.position() < mark.position() {
                    need.mark.assign(mark);
                }
                return;
            }
        }
        self.needs.push(Need {
            mark: mark.clone(),
            binding,
        });
    }
}
