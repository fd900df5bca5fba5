//! The labels of a recording's steps, for errors, the trace and Graphviz.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use crate::error::Error;
use crate::memory::Labels;
use crate::queue::Command;

/// A label on one step or on several in a row.
#[derive(Clone)]
pub(crate) struct Group {
    /// This is not empty. The steps of two groups are apart, or those of one are among the other's.
    pub steps: Range<usize>,
    pub label: Arc<str>,
}

/// Groups in the order of their first steps, each before those that are inside it.
#[derive(Clone, Default)]
pub(crate) struct Groups(pub(super) Vec<Group>);

impl Groups {
    /// Of two groups with the same steps, the later one in `groups` is the outer one.
    pub fn new(mut groups: Vec<Group>) -> Self {
        groups.reverse();
        groups.sort_by_key(|group| (group.steps.start, Reverse(group.steps.end)));
        Self(groups)
    }

    /// How a text names the groups around a step, as in `in "layer 1" > "attention"`.
    pub fn around(&self, step: usize) -> Option<String> {
        let around = self.0.iter().filter(|group| group.steps.contains(&step));
        let labels: Vec<_> = around.map(|group| format!("{:?}", group.label)).collect();
        (!labels.is_empty()).then(|| format!("in {}", labels.join(" > ")))
    }

    /// Adds to the error of a step the labels around that step.
    pub fn locate(&self, error: Error) -> Error {
        match error.step().and_then(|step| self.around(step)) {
            Some(labels) => error.during(labels),
            None => error,
        }
    }

    /// What the trace calls each of the steps, and then each group.
    pub fn names<'a>(
        &self,
        commands: impl Iterator<Item = &'a Arc<dyn Command>>,
    ) -> Vec<(Range<usize>, String)> {
        let steps = (commands.enumerate()).map(|(step, each)| (step..step + 1, name(&**each)));
        let groups = (self.0.iter()).map(|group| (group.steps.clone(), group.label.to_string()));
        steps.chain(groups).collect()
    }
}

/// A command's name, with the labels of its buffers.
pub(super) fn name(command: &dyn Command) -> String {
    format!("{command}{}", Labels(&command.uses()))
}
