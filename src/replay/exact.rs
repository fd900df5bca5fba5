//! The bytes that several steps read and write as a whole, and which step reads them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::labels::Groups;
use crate::memory::{Use, Uses};
use crate::queue::Command;
use crate::sched::{Access, RangeMap};

/// What steps with these uses read as it was before them, and what they write. Scratch is left out.
pub(super) fn net_uses<'a>(steps: impl Iterator<Item = Uses<'a>>) -> Uses<'a> {
    let (mut touched, mut written) = (Covered::default(), Covered::default());
    let mut uses = Uses::new();
    for mut step in steps {
        step.retain(|used| used.allocation.placeholder.is_none());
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

/// How an error names the first of the steps that reads `used`, and the argument through which.
pub(super) fn role_among<'a>(
    steps: impl Iterator<Item = &'a Arc<dyn Command>>,
    groups: &Groups,
    used: &Use<'_>,
) -> Option<String> {
    steps.enumerate().find_map(|(index, command)| {
        let uses = command.exact_uses();
        let own = (uses.iter()).find(|own| own.access.reads() && own.overlaps(used))?;
        let role = command.role_of(own).unwrap_or_else(|| "it".into());
        let labels = groups.around(index).map(|labels| labels + ": ");
        let labels = labels.unwrap_or_default();
        Some(format!("{labels}step {index}, {command}: {role}"))
    })
}

/// The first of the steps that reads `used`.
pub(super) fn step_among<'a>(
    mut steps: impl Iterator<Item = &'a Arc<dyn Command>>,
    used: &Use<'_>,
) -> Option<usize> {
    let reads = |own: &Use<'_>| own.access.reads() && own.overlaps(used);
    steps.position(|command| command.exact_uses().iter().any(reads))
}

/// A set of bytes, by the ids of their allocations.
#[derive(Default)]
pub(super) struct Covered(FxHashMap<u64, RangeMap<bool>>);

impl Covered {
    /// Adds the bytes of `used`, and returns those that are new as uses with `access`.
    pub fn cover<'a>(&mut self, used: &Use<'a>, access: Access) -> Uses<'a> {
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
