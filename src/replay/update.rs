//! Making a new version of a recording, with any number of changes at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::parameters::Parameters;
use super::plan::Plan;
use super::recording::Recording;
use super::step::in_step;
use super::template::{Entry, NOT_A_VALUE, Value};
use crate::command::KeptLaunch;
use crate::error::{Error, Result};
use crate::memory::Region;

/// Changes that have been asked for. Each step is checked once, as the last of them leaves it.
pub(crate) struct UpdateInner<'a> {
    pub base: &'a Recording,
    changed: BTreeMap<usize, Entry>,
    parameters: Option<Parameters>,
    /// Whether a buffer parameter has been set, and whether one of those was not open.
    has_new_buffers: bool,
    needs_plan: bool,
    /// The error of the first change that belongs to no step.
    stray: Option<Error>,
}

impl<'a> UpdateInner<'a> {
    pub fn new(base: &'a Recording) -> Self {
        Self {
            base,
            changed: BTreeMap::new(),
            parameters: base.parameters.clone(),
            has_new_buffers: false,
            needs_plan: false,
            stray: None,
        }
    }

    /// Makes every replay of the new version, and of those made from it, fail with `error`.
    pub fn refuse(&mut self, error: Error) {
        self.stray.get_or_insert(error);
    }

    fn entry(&self, step: usize) -> &Entry {
        (self.changed.get(&step)).unwrap_or_else(|| self.base.script.entry(step))
    }

    /// Replaces a step that is a launch.
    pub fn change(&mut self, step: usize, change: impl FnOnce(&KeptLaunch) -> KeptLaunch) {
        let entry = self.entry(step);
        let old = KeptLaunch::of(entry.given()).expect("the step is a launch");
        let new = entry.with_launch(change(old));
        self.changed.insert(step, new);
    }

    /// Sets a scalar parameter to these bytes, which are of its type.
    pub fn set_scalar(&mut self, parameter: u64, bytes: &[u8]) {
        self.set(parameter, &Value::Scalar(bytes.into()));
    }

    /// Sets the buffer parameter that has this placeholder. The value's elements are of its type.
    pub fn set_buffer(&mut self, placeholder: &Region, value: &Region) {
        let (id, len) = (placeholder.allocation.id, placeholder.len());
        if value.allocation.placeholder.is_some() {
            return self.refuse(Error::invalid(NOT_A_VALUE));
        }
        if value.len() != len {
            return self.refuse(Error::invalid(format_args!(
                "lengths differ: a buffer parameter has {len} bytes and its new value {}",
                value.len()
            )));
        }
        // An empty parameter has no other value, and a copy or a fill is not known to have it.
        if len == 0 || !self.set(id, &Value::Buffer(value.clone())) {
            return;
        }
        let open = &mut self.parameters.as_mut().expect("one has been set").open;
        self.has_new_buffers = true;
        self.needs_plan |= !open.contains_key(&id);
        if self.base.devices.len() == 1 {
            Arc::make_mut(open).insert(id, value.clone());
        }
    }

    /// Returns whether the recording has the parameter.
    fn set(&mut self, parameter: u64, value: &Value) -> bool {
        let all = self.base.parameters.as_ref();
        let Some(steps) = all.and_then(|all| all.steps_of(parameter)) else {
            let cause = "an update sets a parameter that no step of this recording has";
            self.refuse(Error::invalid(cause));
            return false;
        };
        for &step in steps {
            let new = self.entry(step).with_value(parameter, value);
            self.changed.insert(step, new);
        }
        true
    }

    pub fn finish(self) -> Recording {
        let (base, mut needs_plan) = (self.base, self.needs_plan);
        let judge = |(step, entry): (usize, Entry)| {
            needs_plan |= !Plan::is_indifferent(base.script.entry(step).given(), entry.given());
            let refusal = check(base, step, &entry).map_err(in_step(step, &*entry.command));
            (step, entry, refusal.err())
        };
        let changes: Vec<_> = self.changed.into_iter().map(judge).collect();
        let mut version = base.version(base.script.with(&changes), self.parameters, self.stray);
        if needs_plan || self.has_new_buffers {
            version.plans = base.plans.successor(needs_plan, version.open_buffers());
        }
        version
    }
}

fn check(base: &Recording, step: usize, entry: &Entry) -> Result<()> {
    let device = &base.devices[base.steps[step].device_index];
    entry.check_placeholders()?;
    entry.command.check()?;
    entry.command.check_on(device, device.compute_engines())
}
