//! What a command learns from the hazards: whom it must follow, and which bytes must move first.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::sched::{Place, Places, Promise, SyncPoint, Timeline};

/// How many of the latest dependencies are searched for one that a new one can be merged with.
const MERGE_WINDOW: usize = 8;

/// Something that a command has to wait for.
#[derive(Clone)]
pub(crate) struct Dependency {
    pub point: SyncPoint,
    /// Whether the command fails if the sync point does. The failure of an earlier writer is not
    /// passed on in this way, but as [poison](crate::sched::Poison) on the bytes.
    pub propagates_failure: bool,
}

/// Few commands have more than one dependency.
pub(crate) type Dependencies = SmallVec<[Dependency; 1]>;

/// Bytes that have to be brought to a place. Whoever does so resolves `promise`.
pub(crate) struct MigrationRequest {
    pub range: Range<usize>,
    /// The places that have the bytes once their sync points have passed. The writer's is the first.
    pub sources: SmallVec<[(Place, Option<SyncPoint>); 2]>,
    pub to: Place,
    pub promise: Promise,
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
pub(crate) struct Inspection {
    pub dependencies: Dependencies,
    pub migrations: Vec<MigrationRequest>,
}

impl Inspection {
    /// Notes that a command on `queue` must follow `point`, unless that is already certain.
    #[inline(always)]
    pub fn follow(
        &mut self,
        point: &SyncPoint,
        propagates_failure: bool,
        queue: Option<&Arc<Timeline>>,
    ) {
        let in_order = queue.is_some_and(|queue| point.is_on(queue));
        let implied = match (in_order, propagates_failure) {
            (true, false) => true,
            (true, true) => point.is_decided() && point.failure().is_none(),
            (false, false) => point.has_passed(),
            (false, true) => point.is_spent(),
        };
        if !implied {
            self.push(point, propagates_failure);
        }
    }

    #[inline(never)]
    pub(super) fn push(&mut self, point: &SyncPoint, propagates_failure: bool) {
        for dependency in self.dependencies.iter_mut().rev().take(MERGE_WINDOW) {
            if dependency.point == *point {
                return dependency.propagates_failure |= propagates_failure;
            }
            // A queue runs in order, so its later command stands for an earlier one.
            let shares_queue =
                (point.timeline()).is_some_and(|queue| dependency.point.is_on(queue));
            if shares_queue && !propagates_failure && !dependency.propagates_failure {
                if dependency.point.position() < point.position() {
                    dependency.point.assign(point);
                }
                return;
            }
        }
        self.dependencies.push(Dependency {
            point: point.clone(),
            propagates_failure,
        });
    }
}
