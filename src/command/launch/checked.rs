//! The hidden arguments of a checked kernel.
//!
//! After its own arguments, the kernel takes the extent of each pointer argument, a mode that says
//! which checks the host has settled, and the address of a fault record. Its safety rests on those
//! being true of this very launch, so they are only ever made here, from the launch's arguments.

use std::sync::Arc;

use async_ze_spirv::check::{self, CheckedKernel, Extent, Verdict};

use super::indirect::explain_excess;
use super::{BoundKernel, Launch, Passed};
use crate::device::{DeviceInner, LEAST_ALIGNMENT};
use crate::encode::{FaultRecord, Faults, KernelState, Setting, Shape};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Backing, ProvisionalUse, Region};
use crate::queue::Summary;
use crate::ze::{Address, Value};

/// The hidden arguments that follow the extents.
const AFTER_EXTENTS: usize = 2;

/// How many hidden arguments a kernel takes.
pub(crate) fn hidden_count(kernel: &CheckedKernel) -> usize {
    kernel.bounded().len() + AFTER_EXTENTS
}

/// A hidden argument as the driver takes it. `index` counts from the first hidden one.
pub(super) fn hidden_value(kernel: &CheckedKernel, index: usize, number: u64) -> Value<'static> {
    match index.checked_sub(kernel.bounded().len()) {
        None => Value::U64(number),
        Some(0) => Value::U32(number as u32),
        Some(_) => Value::Pointer(Address(std::ptr::with_exposed_provenance_mut(number as _))),
    }
}

/// A power of two that divides the region's address. It is capped, so that buffers which take turns
/// as an argument have the same extent.
#[inline(always)]
fn alignment(region: &Region, device: &Arc<DeviceInner>) -> u32 {
    let address = match region.allocation.backing {
        // Each device's driver decides where a variable lies.
        Backing::Variable(..) => region.address(device).0.addr(),
        _ => region.range.start | region.allocation.align,
    };
    1 << (address | LEAST_ALIGNMENT).trailing_zeros()
}

impl Launch<'_> {
    /// What the kernel may touch through an argument.
    #[inline(always)]
    fn extent(&self, index: usize, device: &Arc<DeviceInner>) -> Extent {
        let (bytes, alignment, is_writable) = match self.arguments[index].0 {
            Passed::Buffer(region) => (
                region.len(),
                alignment(region, device),
                self.kernel.slots[index].access.writes(),
            ),
            Passed::Local(bytes) => (bytes, 1, true),
            _ => (0, 1, false),
        };
        Extent {
            bytes: bytes as u64,
            alignment,
            is_writable,
        }
    }

    #[inline(never)]
    fn settle(&self, kernel: &CheckedKernel, shape: Shape, device: &Arc<DeviceInner>) -> Verdict {
        let shape = check::Shape {
            group: shape.group,
            groups: shape.groups,
            offset: shape.offset.map(u64::from),
            is_indirect: shape.is_indirect,
        };
        kernel.settle(&shape, |index| match self.arguments[index].0 {
            Passed::Value(bytes) => check::Argument::Value(bytes),
            Passed::Buffer(_) | Passed::Local(_) => {
                check::Argument::Memory(self.extent(index, device))
            }
            Passed::Image(_) | Passed::Sampler(_) => check::Argument::Other,
        })
    }

    /// Sets the kernel's own arguments and the hidden ones. The grid must be set already.
    #[inline(never)]
    pub(super) fn set_checked(
        &self,
        kernel: &CheckedKernel,
        device: &Arc<DeviceInner>,
        state: &mut KernelState,
        faults: &mut Faults,
    ) -> Result<()> {
        for (index, argument) in self.arguments.iter().enumerate() {
            let len = argument.region().map_or(0, Region::len);
            if !state.holds_with_len(index, argument.setting(), len) {
                self.change(kernel, (index, len), device, state)?;
            }
        }
        let verdict = match state.verdict.filter(|_| state.has_extents) {
            Some(verdict) => verdict,
            None => self.set_extents(kernel, device, state)?,
        };
        let next = state.argument_count() - AFTER_EXTENTS;
        let mode = verdict.mode(faults.tag);
        state.set_argument(next, Setting::Key([mode.into(), 0]), || Value::U32(mode))?;
        state.set_address(next + 1, faults.record_for(verdict.can_fault()))
    }

    /// Sets one of the kernel's own arguments, after forgetting what has followed from the old one.
    #[inline(never)]
    fn change(
        &self,
        kernel: &CheckedKernel,
        (index, len): (usize, usize),
        device: &Arc<DeviceInner>,
        state: &mut KernelState,
    ) -> Result<()> {
        let argument = &self.arguments[index];
        match argument.0 {
            Passed::Buffer(_) | Passed::Local(_) => state.has_extents = false,
            _ if kernel.inputs().contains(&index) => state.verdict = None,
            _ => {}
        }
        state.set_len(index, len);
        state.set_argument(index, argument.setting(), || argument.value(device))
    }

    /// Sets the extents, and returns the verdict. That is settled again only if any has changed.
    #[inline(never)]
    fn set_extents(
        &self,
        kernel: &CheckedKernel,
        device: &Arc<DeviceInner>,
        state: &mut KernelState,
    ) -> Result<Verdict> {
        for (next, &index) in (self.arguments.len()..).zip(kernel.bounded()) {
            let extent = self.extent(index, device);
            // The kernel is not told the alignment, but the verdict depends on it.
            let key = Setting::Key([extent.word(), extent.alignment.into()]);
            if !state.holds_with_len(next, key, 0) {
                state.verdict = None;
                state.set_argument(next, key, || Value::U64(extent.word()))?;
            }
        }
        state.has_extents = true;
        let shape = state.shape();
        Ok(*(state.verdict).get_or_insert_with(|| self.settle(kernel, shape, device)))
    }

    /// The hidden arguments of a launch in this shape, as [`hidden_value`] takes them.
    pub(super) fn hidden(
        &self,
        kernel: &CheckedKernel,
        shape: Shape,
        device: &Arc<DeviceInner>,
        faults: &mut Faults,
    ) -> Box<[u64]> {
        let verdict = self.settle(kernel, shape, device);
        let record = faults.record_for(verdict.can_fault()).0.expose_provenance();
        self.extents(kernel, device)
            .chain([verdict.mode(faults.tag).into(), record as u64])
            .collect()
    }

    pub(super) fn extents(
        &self,
        kernel: &CheckedKernel,
        device: &Arc<DeviceInner>,
    ) -> impl Iterator<Item = u64> {
        (kernel.bounded().iter()).map(move |index| self.extent(*index, device).word())
    }
}

impl Summary for BoundKernel {
    fn name(&self) -> String {
        self.to_string()
    }

    fn reader(&self, used: &ProvisionalUse) -> (Option<String>, Option<usize>) {
        (Some(self.role(used.role as usize)), None)
    }

    fn explain(&self, record: &FaultRecord) -> Error {
        let stride = |index: usize| self.slots.get(index).map_or(1, |slot| slot.stride);
        let text =
            explain_excess(record).or_else(|| Some(self.checked.as_ref()?.explain(record, stride)));
        Error::new(
            ErrorKind::Fault,
            text.as_deref().unwrap_or("it has faulted"),
        )
    }
}
