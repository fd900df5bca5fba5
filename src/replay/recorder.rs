//! Collecting steps, for a recording or for a group on a queue.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use super::exact::Covered;
use super::labels::{Group, Groups};
use super::recording::Recording;
use super::step::{After, Placed, enlist, in_step};
use super::template::{Apart, Entry};
use crate::command::{Fill, Rebind};
use crate::device::{DeviceInner, LEAST_ALIGNMENT};
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, Placeholder, Region};
use crate::module::LazyKernelInner;
use crate::queue::Barrier;
use crate::rt::unique_id;
use crate::sched::Access;
use crate::ze::Memory;

pub(crate) struct RecorderInner {
    pub id: u64,
    pub label: Option<Arc<str>>,
    pub devices: Vec<Arc<DeviceInner>>,
    /// The engines of the queue that the steps are for, if they are a group on one.
    engines: Option<QueueGroup>,
    /// The next step's device, and the steps that it is to wait for.
    next: Placed,
    /// What the next step is to check whenever its parameters are set.
    apart: Vec<Apart>,
    pub(super) steps: Vec<Placed>,
    pub(super) entries: Vec<Entry>,
    pub(super) groups: Vec<Group>,
    /// The launches that name the stand-in of a lazy kernel.
    pub(super) unloaded: Vec<Unloaded>,
    /// The bytes of scratch that the steps so far have written or cleared.
    written: Covered,
    /// What a group on a queue marks if it is refused, beside what its steps write.
    pub outputs: Vec<Region>,
    /// The error of the first invalid step.
    pub(super) error: Option<Error>,
}

/// A launch whose kernel has yet to be loaded.
pub(super) struct Unloaded {
    pub step: usize,
    pub kernel: Arc<LazyKernelInner>,
}

impl Unloaded {
    /// The step with the kernel itself. Only for the pool.
    pub async fn load(&self, entry: &Entry, device: &Arc<DeviceInner>) -> Result<Entry> {
        let kernel = self.kernel.load(device).await?;
        // The user's checks have run at the enqueue, and may not run on this pool.
        let mut without_checks = kernel.clone();
        Arc::make_mut(&mut without_checks).checks.clear();
        entry.with_kernel(&without_checks).command.check()?;
        Ok(entry.with_kernel(kernel))
    }
}

/// A group that has been started, and not yet ended.
pub(crate) struct OpenGroup {
    first: usize,
    /// What all of its steps are to wait for.
    after: Vec<After>,
}

impl RecorderInner {
    pub fn new(device: &Arc<DeviceInner>, engines: Option<QueueGroup>) -> Self {
        Self {
            id: unique_id(),
            label: None,
            devices: vec![device.clone()],
            engines,
            next: Placed {
                device_index: 0,
                after: Vec::new(),
            },
            apart: Vec::new(),
            steps: Vec::new(),
            entries: Vec::new(),
            groups: Vec::new(),
            unloaded: Vec::new(),
            written: Covered::default(),
            outputs: Vec::new(),
            error: None,
        }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// The device of the next step.
    pub fn device(&self) -> &Arc<DeviceInner> {
        &self.devices[self.next.device_index]
    }

    /// The engines of the next step.
    pub fn engines(&self) -> &QueueGroup {
        (self.engines.as_ref()).unwrap_or_else(|| self.device().compute_engines())
    }

    pub fn place_on(&mut self, device: &Arc<DeviceInner>) {
        self.next.device_index = enlist(&mut self.devices, device);
    }

    /// Makes the next step, group or nested recording wait for `steps`.
    pub fn follow(&mut self, steps: Range<usize>) {
        let followers = 1;
        self.next.after.push(After { steps, followers });
    }

    pub fn label_steps(&mut self, steps: Range<usize>, label: &str) {
        let label = label.into();
        self.groups.push(Group { steps, label });
    }

    /// Fails with `problem` if the regions overlap, and has the next step do so if they come to.
    pub fn keep_apart(&mut self, regions: [&Region; 2], problem: &dyn Display) -> Result<()> {
        let is_parameter = |region: &&Region| {
            matches!(
                region.allocation.placeholder,
                Some(Placeholder::Parameter(..))
            )
        };
        if regions.iter().any(|region| region.range.is_empty()) {
            return Ok(());
        }
        if regions[0].overlaps(regions[1]) {
            return Err(Error::invalid(problem));
        }
        if regions.iter().any(is_parameter) {
            let (regions, problem) = (regions.map(Region::clone), problem.to_string());
            self.apart.push(Apart { regions, problem });
        }
        Ok(())
    }

    /// Keeps an error of the next step, unless an earlier step has one.
    pub fn check(&mut self, result: Result<()>) {
        if let (None, Err(error)) = (&self.error, result) {
            self.error = Some(error.at_step(Some(self.len())));
        }
    }

    /// A placeholder for `len` bytes of scratch.
    pub fn scratch(&self, len: usize) -> Result<Region> {
        let (device, placeholder) = (self.device(), Placeholder::Scratch(self.id));
        device.allocator.class(Memory::Device, len, 1)?;
        let request = (len, LEAST_ALIGNMENT);
        let allocation = Allocation::standing_for(device, request, placeholder);
        Ok(Region::whole(allocation))
    }

    /// Adds a step, of which `scalars` names each scalar parameter with its argument. Returns its
    /// index. The scratch that it reads before any step has written it is cleared by steps of its own.
    pub fn push(&mut self, command: Arc<dyn Rebind>, scalars: &[(u64, usize)]) -> usize {
        let entry = Entry::new(command, scalars, std::mem::take(&mut self.apart));
        let own = self.clear_scratch(&entry);
        let verdict = entry
            .check_memory()
            .and(own)
            .and_then(|()| entry.command.check());
        self.check(verdict.map_err(in_step(self.len(), &*entry.command)));
        let after = std::mem::take(&mut self.next.after);
        self.add(entry, after)
    }

    /// Notes that the launch at `step` names the stand-in of `kernel`.
    pub fn load_later(&mut self, step: usize, kernel: &Arc<LazyKernelInner>) {
        let kernel = kernel.clone();
        self.unloaded.push(Unloaded { step, kernel });
    }

    fn add(&mut self, entry: Entry, after: Vec<After>) -> usize {
        let device_index = self.next.device_index;
        self.steps.push(Placed {
            device_index,
            after,
        });
        self.entries.push(entry);
        self.len() - 1
    }

    /// Adds the clears that a step needs. It fails if the step has scratch of another recording.
    fn clear_scratch(&mut self, entry: &Entry) -> Result<()> {
        if entry.scratch().is_empty() {
            return Ok(());
        }
        let mut uses = entry.command.uses();
        // Reads come first, since a step may read through one argument what it writes through another.
        uses.sort_by_key(|used| !used.access.reads());
        for used in &uses {
            match &used.allocation.placeholder {
                Some(Placeholder::Scratch(recording)) if *recording == self.id => {}
                Some(other) => return Err(Error::invalid(other.misuse())),
                None => continue,
            }
            let unwritten = self.written.cover(used, Access::Write);
            for part in unwritten.into_iter().filter(|_| used.access.reads()) {
                let (allocation, range) = (part.allocation.clone(), part.range);
                let region = Region { allocation, range };
                let clear = Fill::new(region, &[0], self.device(), self.engines());
                self.add(Entry::new(Arc::new(clear), &[], Vec::new()), Vec::new());
            }
        }
        Ok(())
    }

    pub fn start_group(&mut self) -> OpenGroup {
        OpenGroup {
            first: self.len(),
            after: std::mem::take(&mut self.next.after),
        }
    }

    /// Ends a group whose steps were recorded with this `result`, and returns the steps. It has at
    /// least one, so that others can follow it and an error can name it.
    pub fn end_group(&mut self, group: OpenGroup, result: Result<()>) -> Range<usize> {
        let OpenGroup { first, mut after } = group;
        if result.is_err() || self.len() == first {
            self.check(result);
            self.push(Arc::new(Barrier), &[]);
        }
        (after.iter_mut()).for_each(|after| after.followers = self.steps.len() - first);
        self.steps[first].after.splice(0..0, after);
        first..self.len()
    }

    /// Adds all steps of `inner`, on the devices that they have there, and returns them.
    pub fn nest(&mut self, inner: &Recording) -> Range<usize> {
        let group = self.start_group();
        if !self.apart.is_empty() {
            self.push(Arc::new(Barrier), &[]);
        }
        let first = self.len();
        let in_step = |error: Error| error.during(format_args!("step {first}, a replay"));
        self.check(inner.check().map_err(in_step));
        let shifted = |steps: &Range<usize>| first + steps.start..first + steps.end;
        if !inner.steps.is_empty() {
            let enlisted = |device| enlist(&mut self.devices, device);
            let devices: Vec<_> = inner.devices.iter().map(enlisted).collect();
            let shift = |after: &After| After {
                steps: shifted(&after.steps),
                followers: after.followers,
            };
            self.steps.extend(inner.steps.iter().map(|placed| Placed {
                device_index: devices[placed.device_index],
                after: placed.after.iter().map(shift).collect(),
            }));
            self.entries.extend(inner.script.entries().cloned());
        }
        for group in inner.groups.0.iter().rev() {
            self.label_steps(shifted(&group.steps), &group.label);
        }
        let steps = self.end_group(group, Ok(()));
        if let Some(label) = &inner.label {
            self.label_steps(steps.clone(), label);
        }
        steps
    }

    /// Loads the lazy kernels, and finalises the steps. Only for the pool.
    pub async fn finish(self) -> Result<Recording> {
        let (groups, mut entries) = (Arc::new(Groups::new(self.groups)), self.entries);
        let identity = (self.id, self.label, groups.clone());
        let finalised = async {
            self.error.map_or(Ok(()), Err)?;
            for unloaded in &self.unloaded {
                let (step, entry) = (unloaded.step, &entries[unloaded.step]);
                let device = &self.devices[self.steps[step].device_index];
                let loaded = unloaded.load(entry, device).await;
                entries[step] = loaded.map_err(in_step(step, &*entry.command))?;
            }
            Recording::finalise(identity, self.devices, self.steps, entries).await
        };
        finalised.await.map_err(|error| groups.locate(error))
    }
}
