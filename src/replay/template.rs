//! A step's command, and what it takes to make that again with other parameters or scratch memory.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::command::{Argument, BoundKernel, KeptLaunch, Passed, Rebind};
use crate::error::{Error, Result};
use crate::memory::{Allocation, Placeholder, Region, Use, Uses};
use crate::queue::Command;
use crate::sched::Access;

/// One step of one version of a recording.
#[derive(Clone)]
pub(crate) struct Entry {
    /// The command with the values of its parameters. Its scratch is still placeholders.
    pub command: Arc<dyn Command>,
    /// `None` if the step has neither parameters nor scratch.
    pub(super) template: Option<Arc<Template>>,
}

#[derive(Clone)]
pub(super) struct Template {
    /// The command with the placeholders of its buffer parameters.
    pub command: Arc<dyn Rebind>,
    /// Each scalar parameter, with the argument that it feeds.
    pub scalars: SmallVec<[(u64, usize); 1]>,
    /// Each buffer parameter that the step was recorded with, and its value.
    pub buffers: SmallVec<[(u64, Region); 1]>,
    /// The scratch that the step was recorded with. The clears and the layout rely on it.
    pub scratch: Arc<[(u64, Range<usize>, Access)]>,
    apart: Arc<[Apart]>,
}

/// Two buffers that must not overlap, of which at least one is a parameter.
pub(super) struct Apart {
    pub regions: [Region; 2],
    /// The text of the error if they do.
    pub problem: String,
}

/// What a parameter is set to.
#[derive(Clone)]
pub(crate) enum Value {
    Scalar(SmallVec<[u8; 16]>),
    Buffer(Region),
}

pub(super) const NOT_A_VALUE: &str = "a buffer parameter can't be scratch or another parameter";

fn is_scratch(used: &Use<'_>) -> bool {
    matches!(used.allocation.placeholder, Some(Placeholder::Scratch(_)))
}

impl Template {
    /// The value of the buffer parameter whose placeholder has this id.
    pub fn buffer(&self, id: u64) -> Option<&Region> {
        let found = self.buffers.iter().find(|(parameter, _)| *parameter == id);
        found.map(|(_, value)| value)
    }

    /// The bytes that `region` stands for if it is of a parameter, or else the region itself.
    pub fn resolve(&self, region: &Region) -> Region {
        match self.buffer(region.allocation.id) {
            Some(value) => value.part(region.range.clone()),
            None => region.clone(),
        }
    }

    fn check_values(&self) -> Result<()> {
        if (self.buffers.iter()).any(|(_, value)| value.allocation.placeholder.is_some()) {
            return Err(Error::invalid(NOT_A_VALUE));
        }
        let overlaps =
            |Apart {
                 regions: [a, b], ..
             }: &&Apart| self.resolve(a).overlaps(&self.resolve(b));
        (self.apart.iter().find(overlaps))
            .map_or(Ok(()), |apart| Err(Error::invalid(&apart.problem)))
    }

    fn into_entry(self) -> Entry {
        Entry {
            command: match self.buffers.is_empty() {
                true => self.command.clone(),
                false => self.command.rebind(&|region| self.resolve(region)),
            },
            template: Some(Arc::new(self)),
        }
    }
}

impl Entry {
    /// A step as it is recorded, with its parameters at their initial values.
    pub(super) fn new(
        command: Arc<dyn Rebind>,
        scalars: &[(u64, usize)],
        apart: Vec<Apart>,
    ) -> Self {
        let (mut buffers, mut scratch) = (SmallVec::<[(u64, Region); 1]>::new(), Vec::new());
        let mut note = |allocation: &Allocation| {
            if let Some(Placeholder::Parameter(initial, range)) = &allocation.placeholder
                && !buffers.iter().any(|(id, _)| *id == allocation.id)
            {
                let initial = Region {
                    allocation: initial.clone(),
                    range: range.clone(),
                };
                buffers.push((allocation.id, initial));
            }
        };
        for used in command.uses() {
            note(used.allocation);
            scratch.extend(is_scratch(&used).then_some((
                used.allocation.id,
                used.range,
                used.access,
            )));
        }
        // A launch on an empty grid uses nothing, but an update may give it another grid.
        for argument in KeptLaunch::of(&*command)
            .iter()
            .flat_map(|each| each.arguments())
        {
            if let Passed::Buffer(region) = argument.0 {
                note(&region.allocation);
            }
        }
        (apart.iter().flat_map(|each| &each.regions)).for_each(|region| note(&region.allocation));
        if scalars.is_empty() && buffers.is_empty() && scratch.is_empty() {
            return Self::plain(command);
        }
        let (scalars, scratch) = (scalars.into(), scratch.into());
        let template = Template {
            command,
            scalars,
            buffers,
            scratch,
            apart: apart.into(),
        };
        template.into_entry()
    }

    pub fn plain(command: Arc<dyn Command>) -> Self {
        let template = None;
        Self { command, template }
    }

    /// The command as the user gave it, with the placeholders of its parameters.
    pub fn given(&self) -> &dyn Command {
        match &self.template {
            Some(template) => &*template.command,
            None => &*self.command,
        }
    }

    /// The step with another launch, and the same parameters.
    pub fn with_launch(&self, launch: KeptLaunch) -> Self {
        let Some(template) = &self.template else {
            return Self::plain(Arc::new(launch));
        };
        let template = Template {
            command: Arc::new(launch),
            ..Template::clone(template)
        };
        template.into_entry()
    }

    /// The step with another kernel. The step must be a launch.
    pub fn with_kernel(&self, kernel: &Arc<BoundKernel>) -> Self {
        let old = KeptLaunch::of(self.given()).expect("the step is a launch");
        self.with_launch(KeptLaunch::new(kernel, old.grid(), old.arguments()))
    }

    /// The step with a new value of a parameter that it was recorded with.
    pub fn with_value(&self, parameter: u64, value: &Value) -> Self {
        let template = self.template.as_deref().expect("the step has a parameter");
        match value {
            Value::Scalar(bytes) => {
                let old = KeptLaunch::of(self.given()).expect("only a launch has scalars");
                let arguments =
                    old.arguments().enumerate().map(|(index, argument)| {
                        match template.scalars.contains(&(parameter, index)) {
                            true => Argument(Passed::Value(bytes)),
                            false => argument,
                        }
                    });
                self.with_launch(KeptLaunch::new(&old.kernel, old.grid(), arguments))
            }
            Value::Buffer(region) => {
                let mut template = template.clone();
                let own = template.buffers.iter_mut().find(|each| each.0 == parameter);
                own.expect("the step has the parameter").1 = region.clone();
                template.into_entry()
            }
        }
    }

    /// The ids of the step's parameters.
    pub(super) fn parameters(&self) -> impl Iterator<Item = u64> {
        self.template.iter().flat_map(|template| {
            let scalars = template.scalars.iter().map(|(id, _)| *id);
            scalars.chain(template.buffers.iter().map(|(id, _)| *id))
        })
    }

    pub(super) fn scratch(&self) -> &[(u64, Range<usize>, Access)] {
        (self.template.as_ref()).map_or(&[], |template| &template.scratch)
    }

    /// Fails if a parameter has a value that it may not have, or the kernel reaches a placeholder.
    pub(super) fn check_memory(&self) -> Result<()> {
        (self.template.iter()).try_for_each(|template| template.check_values())?;
        let launch = KeptLaunch::of(self.given());
        let mut reaches = launch.iter().flat_map(|launch| &launch.kernel.reaches);
        match reaches.any(|(region, _)| region.allocation.placeholder.is_some()) {
            true => Err(Error::invalid(
                "a kernel can't reach scratch or a buffer parameter by address",
            )),
            false => Ok(()),
        }
    }

    /// Fails if an update has given the step placeholders that it was not recorded with, or has it
    /// leave scratch unwritten that later steps rely on.
    pub(super) fn check_placeholders(&self) -> Result<()> {
        let mut uses: Uses<'_> = self.command.uses();
        uses.retain(|used| used.allocation.placeholder.is_some());
        if uses.is_empty() && self.scratch().is_empty() {
            return self.check_memory();
        }
        if !uses.iter().all(is_scratch) {
            return Err(Error::invalid(
                "an update can't give a step a buffer parameter that it was not recorded with",
            ));
        }
        let key = |used: &Use<'_>| (used.allocation.id, used.range.clone(), used.access);
        let is_recorded = |used: &Use<'_>| self.scratch().contains(&key(used));
        let mut overwrites = self.scratch().iter().filter(|each| !each.2.reads());
        if !uses.iter().all(is_recorded)
            || !overwrites.all(|each| uses.iter().any(|used| key(used) == *each))
        {
            return Err(Error::invalid(
                "an update can't change which scratch a step reads and writes",
            ));
        }
        self.check_memory()
    }
}
