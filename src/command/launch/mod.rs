//! The launch of a kernel. A [`Launch`] borrows its arguments. If it has to outlive its enqueue, it
//! becomes a [`KeptLaunch`], which owns them.

mod argument;
mod checked;
mod indirect;
mod kept;
mod sampler;
mod settings;
mod touched;
mod view;

use std::fmt;
use std::sync::Arc;

pub use argument::Argument;
pub(crate) use argument::{Parameter, Passed, SMALL_BUFFER, Slot};
use async_ze_spirv::check::CheckedKernel;
pub(crate) use checked::hidden_count;
pub(crate) use kept::KeptLaunch;
use level_zero_sys::*;
pub(crate) use sampler::SamplerCore;
pub(crate) use settings::LaunchSettings;
pub(crate) use view::Check;
pub use view::LaunchView;

use self::touched::Touched;
use super::Grid;
use crate::device::DeviceInner;
use crate::encode::{Encoder, Faults, KernelState, Shape};
use crate::error::{Error, Result};
use crate::info::{Feature, KernelInfo, QueueGroup};
use crate::memory::{Region, Uses};
use crate::program::{DeviceKernel, Function};
use crate::queue::{Command, Cost, LastNote, NotedUses, Summary};
use crate::sched::Access;
use crate::ze::Memory;

/// A kernel with what its user has declared about it.
#[derive(Clone)]
pub(crate) struct BoundKernel {
    pub function: Arc<Function>,
    /// How the kernel was rewritten, if it is checked.
    pub checked: Option<Arc<CheckedKernel>>,
    /// The kernel as it was written, if `ASYNC_ZE_CHECK` has put a checked one in its place.
    pub original: Option<Arc<Function>>,
    pub slots: Arc<[Slot]>,
    pub parameters: Arc<[Parameter]>,
    /// The writable variables of the kernel's module. Each launch is ordered as if it updated them all.
    pub variables: Arc<[Region]>,
    /// The variables that the kernel's code can touch, each with its name if it has one.
    pub touched: Arc<[(Option<String>, Region)]>,
    /// Whether the kernel takes a sampler or local memory, which most launches needn't look for.
    pub has_extras: bool,
    /// Whether a launch may take its grid from a buffer.
    pub allows_indirect: bool,
    pub checks: Vec<Check>,
    /// The buffers that the kernel touches through stored addresses.
    pub reaches: Vec<(Region, Access)>,
}

impl BoundKernel {
    /// The function that is launched, and the one that it stands in for.
    pub fn functions(&self) -> impl Iterator<Item = &Arc<Function>> {
        std::iter::once(&self.function).chain(&self.original)
    }

    #[inline(always)]
    fn indirect_access(&self) -> ze_kernel_indirect_access_flags_t {
        if self.reaches.is_empty() {
            return 0;
        }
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

    /// The bytes of local memory that the arguments add to `fixed`.
    #[cold]
    fn local_bytes(&self, fixed: usize) -> usize {
        (self.arguments.iter().map(Argument::local_bytes)).fold(fixed, usize::saturating_add)
    }

    fn samplers(&self) -> impl Iterator<Item = &Arc<SamplerCore>> {
        self.arguments.iter().filter_map(Argument::sampler)
    }

    #[inline(always)]
    fn check_local(&self, info: &KernelInfo, device: &DeviceInner) -> Result<()> {
        let compute = &device.info().compute;
        let mut local = info.local_memory as usize;
        if self.kernel.has_extras {
            local = self.local_bytes(local);
        }
        if local > compute.local_memory as usize {
            let most = compute.local_memory;
            return Err(Error::invalid(format_args!(
                "it needs {local} bytes of local memory, and a group has {most}"
            )));
        }
        Ok(())
    }

    /// Checks the local memory, has the encoder keep the samplers, and returns the kernel on its device.
    #[inline(always)]
    fn keep_extras<'e: 'a>(&self, encoder: &mut Encoder<'e>) -> Result<&'a DeviceKernel> {
        let device = encoder.device;
        let device_kernel = self.kernel.device_kernel(device);
        // Another queue may have bound the kernel here just after this launch was checked.
        self.check_local(&device_kernel.info, device)?;
        encoder.in_flight().prints |= self.kernel.function.prints;
        if self.kernel.has_extras {
            (self.samplers()).for_each(|sampler| encoder.keep(sampler.handle(device)));
        }
        Ok(device_kernel)
    }

    /// Sets all but the grid, which must be set already.
    #[inline(always)]
    fn set_arguments(
        &self,
        device: &Arc<DeviceInner>,
        state: &mut KernelState,
        faults: &mut Faults,
    ) -> Result<()> {
        if let Some(checked) = &self.kernel.checked {
            self.set_checked(checked, device, state, faults)?;
        } else {
            for (index, argument) in self.arguments.iter().enumerate() {
                state.set_argument(index, argument.setting(), || argument.value(device))?;
            }
        }
        state.set_indirect_access(self.kernel.indirect_access())
    }

    #[inline(always)]
    fn touched(&self) -> Touched<'a, impl Iterator<Item = Argument<'a>> + use<'a>> {
        Touched {
            kernel: self.kernel,
            is_empty: self.grid.is_empty(),
            arguments: self.arguments.iter().copied(),
            count: None,
        }
    }

    /// Sets the group and offset, and returns the number of groups.
    #[inline(never)]
    fn set_shape(&self, device: &DeviceInner, state: &mut KernelState) -> Result<[u32; 3]> {
        let shape = self.kernel.shape(self.grid, device, state)?;
        state.set_shape(self.grid.key(), shape)?;
        Ok(shape.groups)
    }
}

impl Command for Launch<'_> {
    #[inline(always)]
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        self.touched().add_uses(uses);
    }

    fn exact_uses(&self) -> Uses<'_> {
        self.touched().exact_uses()
    }

    fn summarize(&self, noted: NotedUses<'_>) -> Arc<dyn Summary> {
        self.touched().summarize(noted)
    }

    fn repeats(&self, last: LastNote<'_>) -> bool {
        self.touched().repeats(last)
    }

    #[inline(always)]
    fn is_checked(&self) -> bool {
        self.kernel.checked.is_some()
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
        self.kernel.function.on_device(device).is_some()
            && (!self.kernel.has_extras || self.samplers().all(|sampler| sampler.is_made(device)))
    }

    #[inline(always)]
    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.grid.is_empty() {
            return Ok(());
        }
        let (device, function) = (encoder.device, &self.kernel.function);
        let device_kernel = self.keep_extras(encoder)?;
        let (list, kernels, faults, order) = encoder.last_append();
        let state = kernels.state(function, device_kernel)?;
        let groups = match state.groups_for(&self.grid.key()) {
            Some(groups) => groups,
            None => self.set_shape(device, state)?,
        };
        self.set_arguments(device, state, faults)?;
        let searching = function.prints.then(|| state.handle.search_table());
        // SAFETY: the arguments match the signature and outlive the launch. A checked kernel has
        // just been given their extents. Whoever bound any other has vouched that it stays inside them
        // on any grid that it admits.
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
