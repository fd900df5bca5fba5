//! Which plan a version of a recording has, and when it is made.
//!
//! Versions that differ only in scalars and in the values of open buffer parameters share a *general*
//! plan. A version in which such a value overlaps other bytes of the recording needs its own.

use std::sync::{Arc, OnceLock};

use super::parameters::OpenBuffers;
use super::plan::{Plan, Segments};
use crate::sync::Mutex;

#[derive(Clone)]
pub(super) struct Plans {
    general: Arc<LazyPlan>,
    /// `None` without open parameters. Otherwise the version's own plan, if it turns out to need one.
    own: Option<Arc<OnceLock<Option<Plan>>>>,
}

/// A plan that is made when it is first needed, so that many updates in a row share the cost.
#[derive(Default)]
struct LazyPlan {
    plan: OnceLock<Plan>,
    /// Until the plan is made, the segments of the last version that was planned.
    inherited: Mutex<Segments>,
}

impl LazyPlan {
    fn successor(&self) -> Self {
        let inherited = self.inherited.lock().clone();
        Self {
            plan: OnceLock::new(),
            inherited: Mutex::new(
                (self.plan.get()).map_or(inherited, |plan| plan.segments.clone()),
            ),
        }
    }

    #[cold]
    fn make(&self, make: impl FnOnce(&Segments) -> Plan) -> &Plan {
        let inherited = self.inherited.lock().clone();
        let plan = self.plan.get_or_init(|| make(&inherited));
        *self.inherited.lock() = Segments::default();
        plan
    }
}

impl Plans {
    pub fn new(open: Option<&OpenBuffers>) -> Self {
        Self {
            general: Arc::default(),
            own: open.map(|_| Arc::default()),
        }
    }

    /// The plans of a version with other values of `open`, whose steps may also touch other bytes.
    pub fn successor(&self, has_other_uses: bool, open: Option<&OpenBuffers>) -> Self {
        Self {
            general: match has_other_uses {
                true => Arc::new(self.general.successor()),
                false => self.general.clone(),
            },
            own: open.map(|_| Arc::default()),
        }
    }

    /// The version's plan. `make` is given the parameters to leave open, and segments to reuse.
    #[inline]
    pub fn get(
        &self,
        open: Option<&OpenBuffers>,
        make: impl Fn(Option<&OpenBuffers>, &Segments) -> Plan,
    ) -> &Plan {
        let general = match self.general.plan.get() {
            Some(plan) => plan,
            None => self.general.make(|previous| make(open, previous)),
        };
        let (Some(own), Some(open)) = (&self.own, open) else {
            return general;
        };
        let decide = || (!general.touches.hold_for(open)).then(|| make(None, &general.segments));
        own.get_or_init(decide).as_ref().unwrap_or(general)
    }
}
