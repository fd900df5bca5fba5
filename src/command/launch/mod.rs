//! The launch of a kernel. A [`Launch`] borrows its arguments. If it has to outlive its enqueue, it
//! becomes a [`KeptLaunch`], which owns them.

mod argument;
mod kept;
mod sampler;
mod settings;
mod view;

use std::fmt;
use std::sync::Arc;

pub use argument::Argument;
pub(crate) use argument::{Parameter, Passed, Slot};
pub(crate) use kept::KeptLaunch;
use level_zero_sys::*;
pub(crate) use sampler::SamplerCore;
pub(crate) use settings::LaunchSettings;
pub(crate) use view::Check;
pub use view::LaunchView;

use super::Grid;
use super::grid::Shape;
use crate::device::DeviceInner;
use crate::encode::{Encoder, KernelState};
use crate::error::{Error, Result};
use crate::info::{Feature, KernelInfo, QueueGroup};
use crate::memory::{Region, Use, Uses};
use crate::program::{DeviceKernel, Function};
use crate::queue::{Command, Cost};
use crate::sched::Access;
use crate::ze::Memory;

/// A kernel with what its user has declared about it.
#[derive(Clone)]
pub(crate) struct BoundKernel {
    pub function: Arc<Function>,
    pub slots: Arc<[Slot]>,
    pub parameters: Arc<[Parameter]>,
    /// The writable variables of the kernel's module. Each launch is ordered as if it updated them all.
    pub variables: Arc<[Region]>,
    /// The variables that the kernel's code can touch, each with its name if it has one.
    pub touched: Arc<[(Option<String>, Region)]>,
    /// Whether the kernel takes a sampler or local memory, which most launches needn't look for.
    pub has_extras: bool,
    pub checks: Vec<Check>,
    /// The buffers that the kernel touches through stored addresses.
    pub reaches: Vec<(Region, Access)>,
}

impl BoundKernel {
    fn indirect_access(&self) -> ze_kernel_indirect_access_flags_t {
        let flag = |(region, _): &(Region, _)| match region.allocation.memory() {
            Memory::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            Memory::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            Memory::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
        };
        self.reaches
            .iter()
            .map(flag)
            .fold(0, |all, flag| all | flag)
    }

    fn device_kernel<'a>(&'a self, device: &'a DeviceInner) -> &'a DeviceKernel {
        self.function
            .on_device(device)
            .expect("a launch is prepared before it is encoded")
    }

    fn shape(&self, grid: &Grid, device: &DeviceInner, state: &mut KernelState) -> Result<Shape> {
        grid.shape(
            &self.device_kernel(device).info,
            &device.info().compute,
            |size| state.suggest_group(size),
        )
    }

    /// Adds what a launch with these arguments touches.
    #[inline(always)]
    fn add_uses<'a>(
        &'a self,
        grid: &Grid,
        arguments: impl Iterator<Item = Argument<'a>>,
        uses: &mut Uses<'a>,
    ) {
        if grid.is_empty() {
            return;
        }
        self.add_argument_uses(arguments, uses);
        if !(self.reaches.is_empty() && self.variables.is_empty()) {
            self.add_indirect_uses(uses);
        }
    }

    #[inline(always)]
    fn add_argument_uses<'a>(
        &self,
        arguments: impl Iterator<Item = Argument<'a>>,
        uses: &mut Uses<'a>,
    ) {
        for (argument, slot) in arguments.zip(&*self.slots) {
            if let Some(used) = argument
                .region()
                .and_then(|region| region.used(slot.access))
            {
                uses.push(used);
            }
        }
    }

    #[cold]
    fn add_indirect_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        let (reaches, variables) = (self.reaches.iter(), self.variables.iter());
        uses.extend(reaches.filter_map(|(region, access)| region.used(*access)));
        uses.extend(variables.filter_map(|region| region.used(Access::Update)));
    }

    /// What a launch really touches. All launches of a module with variables are ordered, but a
    /// failure passes only through the variables that the kernel uses.
    fn exact_uses<'a>(
        &'a self,
        grid: &Grid,
        arguments: impl Iterator<Item = Argument<'a>>,
    ) -> Uses<'a> {
        let mut uses = Uses::new();
        if !grid.is_empty() {
            self.add_argument_uses(arguments, &mut uses);
            let (reaches, touched) = (self.reaches.iter(), self.touched.iter());
            uses.extend(reaches.filter_map(|(region, access)| region.used(*access)));
            uses.extend(touched.filter_map(|(_, region)| region.used(Access::Update)));
        }
        uses
    }

    /// How an error names the argument or variable through which a launch reads `used`.
    fn role_of<'a>(&self, used: &Use<'_>, arguments: impl Iterator<Item = Argument<'a>>) -> String {
        let carries =
            |region: &Region| (region.used(Access::Read)).is_some_and(|own| own.overlaps(used));
        let index = (arguments.zip(&*self.slots)).position(|(argument, slot)| {
            slot.access.reads() && argument.region().is_some_and(carries)
        });
        let variable = self.touched.iter().find(|(_, region)| carries(region));
        match (index, variable) {
            (Some(index), _) => self.argument(index),
            (None, Some((Some(name), _))) => format!("the variable {name:?}"),
            (None, Some((None, _))) => "a variable of its module".into(),
            (None, None) => "a buffer that it reaches by address".into(),
        }
    }

    /// How an error names an argument.
    #[cold]
    fn argument(&self, index: usize) -> String {
        match &self.parameters[index].name {
            Some(name) => format!("argument {index} ({name})"),
            None => format!("argument {index}"),
        }
    }

    fn cost(&self, grid: &Grid) -> Cost {
        Cost::of((self.function.id, grid.items()))
    }
}

impl fmt::Display for BoundKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "launch of {:?}", self.function.name.to_string_lossy())
    }
}

/// A launch at its enqueue. `arguments` are of the kinds that the kernel's slots take.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub kernel: &'a Arc<BoundKernel>,
    pub grid: &'a Grid,
    pub arguments: &'a [Argument<'a>],
}

impl<'a> Launch<'a> {
    fn view(&self) -> LaunchView<'_> {
        LaunchView::new(
            self.grid,
            self.arguments,
            &self.kernel.slots,
            &self.kernel.parameters,
        )
    }

    /// The arguments, if a sampler or local memory may be among them.
    fn extras(&self) -> &[Argument<'a>] {
        if self.kernel.has_extras {
            self.arguments
        } else {
            &[]
        }
    }

    #[inline(always)]
    fn check_local(&self, info: &KernelInfo, device: &DeviceInner) -> Result<()> {
        let compute = &device.info().compute;
        let local = self
            .extras()
            .iter()
            .map(Argument::local_bytes)
            .fold(info.local_memory as usize, usize::saturating_add);
        if local > compute.local_memory as usize {
            let most = compute.local_memory;
            return Err(Error::invalid(format_args!(
                "it needs {local} bytes of local memory, and a group has {most}"
            )));
        }
        Ok(())
    }

    /// Sets the group and offset, and returns the number of groups.
    #[inline(never)]
    fn set_shape(&self, device: &DeviceInner, state: &mut KernelState) -> Result<[u32; 3]> {
        let Shape {
            group,
            groups,
            offset,
        } = self.kernel.shape(self.grid, device, state)?;
        state.set_shape(self.grid.key(), group, offset, groups)?;
        Ok(groups)
    }
}

impl Command for Launch<'_> {
    #[inline(always)]
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        (self.kernel).add_uses(self.grid, self.arguments.iter().copied(), uses);
    }

    fn exact_uses(&self) -> Uses<'_> {
        (self.kernel).exact_uses(self.grid, self.arguments.iter().copied())
    }

    fn cost(&self) -> Cost {
        self.kernel.cost(self.grid)
    }

    #[inline(always)]
    fn check(&self) -> Result<()> {
        if self.grid.is_empty() {
            return Ok(());
        }
        for (index, (argument, slot)) in self.arguments.iter().zip(&*self.kernel.slots).enumerate()
        {
            if !argument.is_ordinary(slot) {
                argument
                    .check(slot, self.kernel.function.program.large_buffers)
                    .map_err(|error| error.during(self.kernel.argument(index)))?;
            }
        }
        for check in &self.kernel.checks {
            self.view().judge(check)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn check_on(&self, device: &Arc<DeviceInner>, engines: &QueueGroup) -> Result<()> {
        if !engines.computes {
            return Err(Error::unsupported(
                "the queue is on a copy engine, which runs no kernels",
            ));
        }
        if self.grid.is_empty() {
            return Ok(());
        }
        if self.grid.start() != [0; 3] {
            device.info().require(Feature::GlobalOffset)?;
        }
        let is_abroad = |region: &Region| {
            region.allocation.replica_owner(device).id != region.allocation.home.id
        };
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
        let Some(DeviceKernel { info, .. }) = self.kernel.function.on_device(device) else {
            return Ok(());
        };
        self.check_local(info, device)?;
        self.grid.check(info, &device.info().compute)
    }

    #[inline(always)]
    fn is_quick(&self, device: &DeviceInner) -> bool {
        let is_made = |argument: &Argument<'_>| {
            argument
                .sampler()
                .is_none_or(|sampler| sampler.is_made(device))
        };
        self.kernel.function.on_device(device).is_some() && self.extras().iter().all(is_made)
    }

    #[inline(always)]
    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.grid.is_empty() {
            return Ok(());
        }
        let (device, function) = (encoder.device, &self.kernel.function);
        let device_kernel = self.kernel.device_kernel(device);
        // Another queue may have bound the kernel here just after this launch was checked.
        self.check_local(&device_kernel.info, device)?;
        encoder.in_flight().prints |= function.prints;
        for sampler in self.extras().iter().filter_map(Argument::sampler) {
            encoder.keep(sampler.handle(device));
        }
        let (list, kernels, order) = encoder.last_append();
        let state = kernels.state(function, device_kernel)?;
        for (index, argument) in self.arguments.iter().enumerate() {
            state.set_argument(index, argument.setting(), || argument.value(device))?;
        }
        let groups = match state.groups_for(&self.grid.key()) {
            Some(groups) => groups,
            None => self.set_shape(device, state)?,
        };
        state.set_indirect_access(self.kernel.indirect_access())?;
        let searching = function.prints.then(|| state.handle.search_table());
        // SAFETY: the arguments match the signature and outlive the launch, and whoever bound the
        // kernel vouched that it stays inside them on any grid that it admits.
        unsafe { list.launch(&state.handle, groups, order) }?;
        drop(searching);
        encoder.appended();
        Ok(())
    }
}

impl fmt::Display for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)
    }
}
