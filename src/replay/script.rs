//! The commands of one version of a recording. Making a version, and comparing two, costs as much
//! as they differ and not as much as they are long. No version refers to an earlier one.

use std::sync::Arc;

use crate::command::Command;

/// With more changes than this, a version becomes a base of its own.
const MOST_CHANGES: usize = 64;

#[derive(Clone)]
pub(super) struct Script {
    base: Arc<[Command]>,
    /// Sorted by step.
    changes: Arc<[(usize, Command)]>,
}

impl Script {
    pub fn new(commands: Vec<Command>) -> Self {
        Self {
            base: commands.into(),
            changes: Arc::new([]),
        }
    }

    pub fn get(&self, step: usize) -> &Command {
        match self
            .changes
            .binary_search_by_key(&step, |(changed, _)| *changed)
        {
            Ok(index) => &self.changes[index].1,
            Err(_) => &self.base[step],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Command> {
        (0..self.base.len()).map(|step| self.get(step))
    }

    pub fn with(&self, step: usize, command: Command) -> Self {
        let mut changes = self.changes.to_vec();
        match changes.binary_search_by_key(&step, |(changed, _)| *changed) {
            Ok(index) => changes[index].1 = command,
            Err(index) => changes.insert(index, (step, command)),
        }
        let changed = Self {
            base: self.base.clone(),
            changes: changes.into(),
        };
        if changed.changes.len() > MOST_CHANGES {
            Self::new(changed.iter().cloned().collect())
        } else {
            changed
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.shares_base(other) && Arc::ptr_eq(&self.changes, &other.changes)
    }

    pub fn shares_base(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.base, &other.base)
    }

    /// The steps at which two versions of one recording differ, in order.
    pub fn differences(&self, other: &Self) -> Vec<usize> {
        let mut steps: Vec<_> = if self.shares_base(other) {
            self.changes
                .iter()
                .chain(&*other.changes)
                .map(|(step, _)| *step)
                .collect()
        } else {
            (0..self.base.len()).collect()
        };
        steps.sort_unstable();
        steps.dedup();
        steps.retain(|step| !Arc::ptr_eq(self.get(*step), other.get(*step)));
        steps
    }
}
