//! What is kept of a replay or a batch for a failure after its submission, which names a step.

use std::sync::Arc;

use super::exact::{net_uses, role_among, step_among};
use super::labels::Groups;
use super::recording::Recording;
use super::script::Script;
use super::step::in_step;
use crate::command::BoundKernel;
use crate::encode::FaultRecord;
use crate::error::{Error, ErrorKind};
use crate::memory::{ProvisionalUse, Use, Uses};
use crate::queue::{Named, Summary};

impl Summary for Recording {
    fn name(&self) -> String {
        match &self.label {
            Some(label) => format!("replay of {label:?}"),
            None => format!("replay of {} steps", self.steps.len()),
        }
    }

    fn reader(&self, used: &ProvisionalUse) -> (Option<String>, Option<usize>) {
        let Some(allocation) = used.allocation() else {
            return (None, None);
        };
        let used = Use::like(used, &allocation);
        let role = role_among(self.script.iter(), &self.groups, &used);
        (role, step_among(self.script.iter(), &used))
    }

    fn exact_uses(&self) -> Option<Uses<'_>> {
        Some(net_uses(self.script.iter().map(|step| step.exact_uses())))
    }

    fn explain(&self, record: &FaultRecord) -> Error {
        self.groups.locate(explain(&self.script, record))
    }
}

/// The error for a fault record whose tag is the index of a step.
pub(super) fn explain(script: &Script, record: &FaultRecord) -> Error {
    let step = record.tag() as usize;
    let explained = (script.iter().nth(step))
        .and_then(|command| Some(in_step(step, &**command)(command.explain(record)?)));
    explained.unwrap_or_else(in_some_step)
}

/// The error for a record that racing work-items have left with no step's tag.
fn in_some_step() -> Error {
    Error::new(ErrorKind::Fault, "a step has faulted")
}

/// The summary of a batch. Unlike the batch, it keeps no buffers alive.
pub(super) struct BatchSummary {
    pub named: Named,
    /// The labels of a group's steps, or `None` for a single launch.
    pub groups: Option<Groups>,
    /// The kernel of each step that is a launch.
    pub kernels: Vec<Option<Arc<BoundKernel>>>,
}

impl Summary for BatchSummary {
    fn name(&self) -> String {
        self.named.name()
    }

    fn reader(&self, used: &ProvisionalUse) -> (Option<String>, Option<usize>) {
        self.named.reader(used)
    }

    fn explain(&self, record: &FaultRecord) -> Error {
        let step = record.tag() as usize;
        let Some(Some(kernel)) = self.kernels.get(step) else {
            return in_some_step();
        };
        let error = kernel.explain(record);
        match &self.groups {
            Some(groups) => groups
                .locate((error.at_step(Some(step))).during(format_args!("step {step}, {kernel}"))),
            None => error,
        }
    }
}
