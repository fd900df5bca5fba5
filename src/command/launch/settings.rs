//! What a closed list has set for one launch, and the changes that make it another.

use std::sync::Arc;

use level_zero_sys::*;

use super::checked::hidden_value;
use super::{KeptLaunch, Passed};
use crate::command::grid::PackedGrid;
use crate::device::DeviceInner;
use crate::encode::{Faults, KernelCache, Setting};
use crate::error::Result;
use crate::ze::Mutation;

/// Tells a launch from others, and keeps neither its kernel nor its arguments alive.
pub(crate) struct LaunchSettings {
    function: u64,
    indirect_access: ze_kernel_indirect_access_flags_t,
    grid: PackedGrid,
    arguments: Box<[OwnedSetting]>,
    /// The hidden arguments of a checked kernel.
    hidden: Box<[u64]>,
}

/// What turns the settings of one launch into those of another.
pub(crate) struct Changes<'a> {
    pub mutations: Vec<Mutation<'a>>,
    /// The new hidden arguments, if they may differ.
    hidden: Option<Box<[u64]>>,
}

enum OwnedSetting {
    Key([u64; 2]),
    Bytes(Box<[u8]>),
}

impl From<Setting<'_>> for OwnedSetting {
    fn from(setting: Setting<'_>) -> Self {
        match setting {
            Setting::Key(key) => Self::Key(key),
            Setting::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }
}

impl OwnedSetting {
    fn lend(&self) -> Setting<'_> {
        match self {
            Self::Key(key) => Setting::Key(*key),
            Self::Bytes(bytes) => Setting::Bytes(bytes),
        }
    }
}

impl LaunchSettings {
    /// The settings of a launch that has just been encoded with `kernels`. Its grid is not empty.
    pub fn of(
        launch: &KeptLaunch,
        (device, kernels): (&Arc<DeviceInner>, &mut KernelCache),
    ) -> Result<Self> {
        let kernel = &launch.kernel;
        let state = kernels.state(&kernel.function, kernel.device_kernel(device))?;
        Ok(Self {
            hidden: state.numbers_from(kernel.slots.len()).collect(),
            function: launch.kernel.function.id,
            indirect_access: launch.kernel.indirect_access(),
            grid: launch.grid().into(),
            arguments: launch.arguments().map(|new| new.setting().into()).collect(),
        })
    }

    /// Notes that the [`changes`](Self::changes) for `launch` were made.
    pub fn set(&mut self, launch: &KeptLaunch, changes: Changes<'_>) {
        if let Some(hidden) = changes.hidden {
            self.hidden = hidden;
        }
        self.grid = launch.grid().into();
        for (old, new) in self.arguments.iter_mut().zip(launch.arguments()) {
            *old = new.setting().into();
        }
    }

    /// The changes that turn these settings into those of `launch`, or `None` if the changes that are
    /// `allowed` can't do that. The settings must not be those of an empty grid.
    pub fn changes<'a>(
        &self,
        launch: &'a KeptLaunch,
        (device, kernels, faults): (&Arc<DeviceInner>, &mut KernelCache, &mut Faults),
        allowed: ze_mutable_command_exp_flags_t,
    ) -> Result<Option<Changes<'a>>> {
        let function = &launch.kernel.function;
        let is_alike =
            function.id == self.function && launch.kernel.indirect_access() == self.indirect_access;
        if !is_alike || !launch.is_changeable() {
            return Ok(None);
        }
        let (mut mutations, mut needed) = (Vec::new(), 0);
        for (index, (new, old)) in launch.arguments().zip(&self.arguments).enumerate() {
            if new.setting() != old.lend() {
                if matches!(new.0, Passed::Image(_) | Passed::Sampler(_)) {
                    return Ok(None);
                }
                mutations.push(Mutation::Argument(index, new.value(device)));
                needed |= ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS;
            }
        }
        let grids = [launch.grid(), self.grid.unpack()];
        if grids[0] != grids[1] {
            let state = kernels.state(function, launch.kernel.device_kernel(device))?;
            let [new, old] = grids.map(|grid| launch.kernel.shape(&grid, device, state));
            let (new, old) = (new?, old?);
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
        let hidden = self.new_hidden(launch, &mutations, (device, kernels, faults))?;
        if let (Some(kernel), Some(hidden)) = (&launch.kernel.checked, &hidden) {
            for (index, (new, old)) in hidden.iter().zip(&self.hidden).enumerate() {
                if new != old {
                    let value = hidden_value(kernel, index, *new);
                    mutations.push(Mutation::Argument(self.arguments.len() + index, value));
                    needed |= ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS;
                }
            }
        }
        Ok((needed & !allowed == 0).then_some(Changes { mutations, hidden }))
    }

    /// The hidden arguments of a checked `launch`, unless its extents are the old ones and none of
    /// the `mutations` bears on its verdict.
    fn new_hidden(
        &self,
        launch: &KeptLaunch,
        mutations: &[Mutation<'_>],
        (device, kernels, faults): (&Arc<DeviceInner>, &mut KernelCache, &mut Faults),
    ) -> Result<Option<Box<[u64]>>> {
        let (bound, Some(kernel)) = (&launch.kernel, &launch.kernel.checked) else {
            return Ok(None);
        };
        let is_input = |mutation: &Mutation<'_>| match mutation {
            Mutation::Argument(index, _) => {
                kernel.inputs().contains(index) || kernel.bounded().contains(index)
            }
            _ => true,
        };
        launch.lend(|launch| {
            let mut extents = launch.extents(kernel, device).zip(&self.hidden);
            if extents.all(|(new, old)| new == *old) && !mutations.iter().any(is_input) {
                return Ok(None);
            }
            let state = kernels.state(&bound.function, bound.device_kernel(device))?;
            let shape = bound.shape(launch.grid, device, state)?;
            Ok(Some(launch.hidden(kernel, shape, device, faults)))
        })
    }
}
