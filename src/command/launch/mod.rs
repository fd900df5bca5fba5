//! The launch of a kernel. It borrows its arguments, unless it has to outlive its enqueue.

mod argument;
mod view;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub use argument::Argument;
pub(crate) use argument::{Passed, SamplerCore, Slot};
use level_zero_sys::*;
pub(crate) use view::Check;
pub use view::LaunchView;

use super::grid::Shape;
use super::{Grid, Op};
use crate::error::{Error, Result};
use crate::exec::{
    Binding, Encoder, Function, KernelCache, KernelState, Region, Site, Uses, Weight, signature,
};
use crate::info::{Feature, KernelInfo, QueueGroup};
use crate::sched::hazards::Access;
use crate::ze::{Memory, Mutation};

/// A kernel with what its user has declared about it.
#[derive(Clone)]
pub(crate) struct Bound {
    pub function: Arc<Function>,
    pub slots: Arc<[Slot]>,
    /// Whether it takes a sampler or local memory, which most launches needn't look for.
    pub has_extras: bool,
    pub checks: Vec<Check>,
    /// What it touches through stored addresses.
    pub reaches: Vec<(Region<'static>, Access)>,
}

impl Bound {
    #[inline]
    fn indirect_access(&self) -> ze_kernel_indirect_access_flags_t {
        let flag = |(region, _): &(Region<'_>, _)| match region.allocation.memory() {
            Memory::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            Memory::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            Memory::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
        };
        self.reaches
            .iter()
            .map(flag)
            .fold(0, |all, flag| all | flag)
    }
}

enum Arguments<'a> {
    Borrowed(&'a [Argument<'a>]),
    Owned(Box<[Argument<'a>]>),
}

pub(crate) struct Launch<'a> {
    pub kernel: Cow<'a, Arc<Bound>>,
    pub grid: Grid,
    arguments: Arguments<'a>,
}

impl<'a> Launch<'a> {
    /// `arguments` are of the kinds that the kernel's slots take.
    #[inline]
    pub fn new(kernel: &'a Arc<Bound>, grid: Grid, arguments: &'a [Argument<'a>]) -> Self {
        Self {
            kernel: Cow::Borrowed(kernel),
            grid,
            arguments: Arguments::Borrowed(arguments),
        }
    }

    #[inline]
    pub fn arguments(&self) -> &[Argument<'a>] {
        match &self.arguments {
            Arguments::Borrowed(arguments) => arguments,
            Arguments::Owned(arguments) => arguments,
        }
    }

    /// The arguments, if a sampler or local memory may be among them.
    #[inline]
    fn extras(&self) -> &[Argument<'a>] {
        if self.kernel.has_extras {
            self.arguments()
        } else {
            &[]
        }
    }

    pub fn into_owned(self) -> Launch<'static> {
        let arguments = Arguments::Owned(self.arguments().iter().map(Argument::to_owned).collect());
        Launch {
            kernel: Cow::Owned(self.kernel.into_owned()),
            grid: self.grid,
            arguments,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grid.is_empty()
    }

    #[inline]
    fn binding(&self, site: &Site) -> &Binding {
        self.kernel
            .function
            .binding(site)
            .expect("a launch is prepared before it is encoded")
    }

    #[inline]
    fn shape(&self, site: &Site, state: &mut KernelState) -> Result<Shape> {
        self.grid
            .shape(&self.binding(site).info, &site.info().compute, |size| {
                state.suggest_group(size)
            })
    }

    #[inline]
    fn check_local(&self, info: &KernelInfo, site: &Site) -> Result<()> {
        let device = &site.info().compute;
        let local = self
            .extras()
            .iter()
            .map(Argument::local_bytes)
            .fold(info.local_memory as usize, usize::saturating_add);
        if local > device.local_memory as usize {
            let most = device.local_memory;
            return Err(Error::invalid(format_args!(
                "it needs {local} bytes of local memory, and a group has {most}"
            )));
        }
        Ok(())
    }

    /// The changes that turn `old`, in a closed list, into this, if those that are `allowed` can.
    pub fn mutations(
        &self,
        old: &Launch<'_>,
        (site, kernels): (&Arc<Site>, &mut KernelCache),
        allowed: ze_mutable_command_exp_flags_t,
    ) -> Result<Option<Vec<Mutation<'_>>>> {
        let function = &self.kernel.function;
        let is_alike = function.id == old.kernel.function.id
            && self.kernel.indirect_access() == old.kernel.indirect_access();
        if !is_alike || self.is_empty() || old.is_empty() {
            return Ok(None);
        }
        let (mut mutations, mut needed) = (Vec::new(), 0);
        for (index, (new, old)) in self.arguments().iter().zip(old.arguments()).enumerate() {
            if new.setting() != old.setting() {
                if matches!(new.0, Passed::Image(_) | Passed::Sampler(_)) {
                    return Ok(None);
                }
                mutations.push(Mutation::Argument(index, new.value(site)));
                needed |= ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS;
            }
        }
        if self.grid != old.grid {
            let state = kernels.state(function, self.binding(site))?;
            let (new, old) = (self.shape(site, state)?, old.shape(site, state)?);
            for (differs, mutation, flag) in [
                (
                    new.group != old.group,
                    Mutation::Group(new.group),
                    ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE,
                ),
                (
                    new.groups != old.groups,
                    Mutation::GroupCount(new.groups),
                    ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT,
                ),
                (
                    new.offset != old.offset,
                    Mutation::Offset(new.offset),
                    ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET,
                ),
            ] {
                if differs {
                    mutations.push(mutation);
                    needed |= flag;
                }
            }
        }
        Ok((needed & !allowed == 0).then_some(mutations))
    }
}

impl fmt::Display for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "launch of {:?}",
            self.kernel.function.name.to_string_lossy()
        )
    }
}

impl Op for Launch<'_> {
    #[inline]
    fn uses(&self) -> Uses<'_> {
        let mut uses = Uses::new();
        if self.is_empty() {
            return uses;
        }
        let mut add = |used| {
            if let Some(used) = used {
                uses.push(used)
            }
        };
        for (argument, slot) in self.arguments().iter().zip(&*self.kernel.slots) {
            add(argument
                .region()
                .and_then(|region| region.used(slot.access)));
        }
        self.kernel
            .reaches
            .iter()
            .for_each(|(region, access)| add(region.used(*access)));
        self.kernel
            .function
            .variables
            .iter()
            .for_each(|region| add(region.used(Access::Update)));
        uses
    }

    fn size(&self) -> u64 {
        self.grid.items()
    }

    #[inline]
    fn weight(&self) -> Weight {
        Weight::of(signature((self.kernel.function.id, self.grid.items())))
    }

    #[inline]
    fn check(&self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let large_buffers = self.kernel.function.program.large_buffers;
        for (index, (argument, slot)) in
            self.arguments().iter().zip(&*self.kernel.slots).enumerate()
        {
            argument
                .check(slot, large_buffers)
                .map_err(|error| error.during(format_args!("argument {index}")))?;
        }
        self.kernel
            .checks
            .iter()
            .try_for_each(|check| LaunchView::judge(self, check))
    }

    #[inline]
    fn check_on(&self, site: &Arc<Site>, engines: &QueueGroup) -> Result<()> {
        if !engines.computes {
            return Err(Error::unsupported(
                "the queue is on a copy engine, which runs no kernels",
            ));
        }
        if self.is_empty() {
            return Ok(());
        }
        if self.grid.start() != [0; 3] {
            site.info().require(Feature::GlobalOffset)?;
        }
        let is_abroad =
            |region: &Region<'_>| region.allocation.keeper(site).id != region.allocation.home.id;
        if self
            .kernel
            .reaches
            .iter()
            .any(|(region, _)| is_abroad(region))
        {
            return Err(Error::unsupported(
                "it reaches a buffer by an address that is valid only on another device",
            ));
        }
        let Some(Binding { info, .. }) = self.kernel.function.binding(site) else {
            return Ok(());
        };
        self.check_local(info, site)?;
        self.grid.check(info, &site.info().compute)
    }

    #[inline]
    fn is_quick(&self, site: &Site) -> bool {
        let is_made = |argument: &Argument<'_>| {
            argument
                .sampler()
                .is_none_or(|sampler| sampler.is_made(site))
        };
        self.kernel.function.binding(site).is_some() && self.extras().iter().all(is_made)
    }

    fn prepare(&self, site: &Site) -> Result<()> {
        self.kernel.function.bind(site)?;
        self.arguments()
            .iter()
            .filter_map(Argument::sampler)
            .try_for_each(|sampler| sampler.make(site).map(drop))
    }

    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let (site, function) = (encoder.site, &self.kernel.function);
        // Another queue may have bound the kernel here just after this launch was checked.
        self.check_local(&self.binding(site).info, site)?;
        encoder.cargo.prints |= function.prints;
        self.extras()
            .iter()
            .filter_map(Argument::sampler)
            .for_each(|sampler| encoder.keep(sampler.clone()));
        encoder.append(|list, kernels, order| {
            let state = kernels.state(function, self.binding(site))?;
            for (index, argument) in self.arguments().iter().enumerate() {
                state.set_argument(index, argument.setting(), || argument.value(site))?;
            }
            let grid = self.grid.key();
            let groups = match state.groups_for(&grid) {
                Some(groups) => groups,
                None => {
                    let Shape {
                        group,
                        groups,
                        offset,
                    } = self.shape(site, state)?;
                    state.set_shape(grid, group, offset, groups)?;
                    groups
                }
            };
            state.set_indirect_access(self.kernel.indirect_access())?;
            // SAFETY: the arguments match the signature and outlive the launch, and whoever bound
            // the kernel vouched that it stays inside them on any grid that its checks admit.
            unsafe { list.launch(&state.handle, groups, order) }
        })
    }

    fn as_launch(&self) -> Option<&Launch<'_>> {
        Some(self)
    }
}
