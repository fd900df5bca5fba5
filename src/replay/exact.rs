//! The bytes that a replay really reads and writes, which are worked out only around a failure.

use rustc_hash::FxHashMap;

use super::script::Script;
use crate::memory::{Use, Uses};
use crate::sched::{Access, RangeMap};

/// What the steps read as it was before the replay, and what they write.
pub(super) fn exact_uses(script: &Script) -> Uses<'_> {
    let (mut touched, mut written) = (Covered::default(), Covered::default());
    let mut uses = Uses::new();
    for command in script.iter() {
        let step = command.exact_uses();
        for used in step.iter().filter(|used| used.access.reads()) {
            uses.extend(touched.cover(used, Access::Read));
        }
        for used in step.iter().filter(|used| used.access.writes()) {
            touched.cover(used, Access::Write);
            uses.extend(written.cover(used, Access::Write));
        }
    }
    uses
}

/// A set of bytes, by the ids of their allocations.
#[derive(Default)]
struct Covered(FxHashMap<u64, RangeMap<bool>>);

impl Covered {
    /// Adds the bytes of `used`, and returns those that are new as uses with `access`.
    fn cover<'a>(&mut self, used: &Use<'a>, access: Access) -> Uses<'a> {
        let bytes = (self.0.entry(used.allocation.id))
            .or_insert_with(|| RangeMap::new(used.allocation.len, false));
        let mut new = Uses::new();
        bytes.visit(used.range.clone(), |range, is_covered| {
            new.extend((!*is_covered).then(|| Use {
                range,
                access,
                ..used.clone()
            }))
        });
        *bytes.unite(used.range.clone()) = true;
        new
    }
}
