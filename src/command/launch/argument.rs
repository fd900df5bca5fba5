//! The arguments of a launch, without their Rust types.

use std::any::TypeId;
use std::sync::Arc;

use super::sampler::SamplerCore;
use crate::device::DeviceInner;
use crate::encode::Setting;
use crate::error::{Error, Result};
use crate::memory::{Backing, Region};
use crate::sched::Access;
use crate::ze::{Address, Value};

/// The largest buffer of an ordinary module (C21: a kernel reaches past 4 GiB only if built to).
pub(crate) const SMALL_BUFFER: u64 = 4 << 30;

/// What a kernel's parameter asks of its argument beyond the type.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    /// How the launch is ordered, and whether the old bytes are brought for it.
    pub access: Access,
    /// What the user has declared, by which failures pass. It differs from `access` for the `Out` of
    /// a checked kernel, which nothing forces to write every byte.
    pub declared: Access,
    /// The size of an element.
    pub stride: usize,
    /// The power of two that a buffer's address must be a multiple of.
    pub align: usize,
    /// The dimensions of an image and whether it is an array, if the module says.
    pub image: Option<(usize, bool)>,
    /// The type of what is passed by value.
    pub value: Option<TypeId>,
}

/// What errors need to know of a parameter.
pub(crate) struct Parameter {
    /// Its name in the source, escaped, if the module has that.
    pub name: Option<String>,
    /// Formats the bytes of a value that is passed to it.
    pub show: fn(&[u8]) -> String,
}

/// One argument of a launch.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "users can't name it")]
pub struct Argument<'a>(pub(crate) Passed<'a>);

#[derive(Clone, Copy)]
pub(crate) enum Passed<'a> {
    Value(&'a [u8]),
    Buffer(&'a Region),
    /// That many bytes of local memory.
    Local(usize),
    Image(&'a Region),
    Sampler(&'a Arc<SamplerCore>),
}

impl<'a> Argument<'a> {
    pub(super) fn region(&self) -> Option<&'a Region> {
        match self.0 {
            Passed::Buffer(region) | Passed::Image(region) => Some(region),
            _ => None,
        }
    }

    pub(super) fn sampler(&self) -> Option<&'a Arc<SamplerCore>> {
        match self.0 {
            Passed::Sampler(sampler) => Some(sampler),
            _ => None,
        }
    }

    pub(super) fn local_bytes(&self) -> usize {
        match self.0 {
            Passed::Local(bytes) => bytes,
            _ => 0,
        }
    }

    /// Whether the argument plainly passes [`check`](Self::check).
    pub(super) fn is_ordinary(&self, slot: &Slot) -> bool {
        match self.0 {
            Passed::Buffer(region) => {
                region.is_aligned(slot.align) && region.allocation.len as u64 <= SMALL_BUFFER
            }
            Passed::Image(_) => false,
            _ => true,
        }
    }

    #[cold]
    pub(super) fn check(&self, slot: &Slot, large_buffers: bool) -> Result<()> {
        match self.0 {
            Passed::Buffer(region) if !region.is_aligned(slot.align) => {
                let (start, align) = (region.range.start, slot.align);
                Err(Error::invalid(format_args!(
                    "it starts at byte {start}, and the kernel needs an alignment of {align}"
                )))
            }
            Passed::Buffer(region)
                if region.allocation.len as u64 > SMALL_BUFFER && !large_buffers =>
            {
                Err(Error::invalid(
                    "its buffer is above 4 GiB, so the module needs `ModuleOptions::large_buffers`",
                ))
            }
            Passed::Image(region) => match (&region.allocation.backing, slot.image) {
                (Backing::Image(desc), Some(wanted @ (dimensions, arrayed)))
                    if (desc.shape.form().0, desc.shape.form().1.is_some()) != wanted =>
                {
                    let (shape, array) = (desc.shape, if arrayed { " array" } else { "" });
                    Err(Error::invalid(format_args!(
                        "the kernel takes a {dimensions}D image{array}, not {shape:?}"
                    )))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    pub(super) fn setting(&self) -> Setting<'a> {
        match self.0 {
            Passed::Value(&[a, b, c, d]) => {
                Setting::Key([u32::from_ne_bytes([a, b, c, d]).into(), 0])
            }
            Passed::Value(bytes) => match bytes.try_into() {
                Ok(word) => Setting::Key([u64::from_ne_bytes(word), 0]),
                Err(_) => Setting::Bytes(bytes),
            },
            // No object has the id 0.
            Passed::Buffer(region) if region.range.is_empty() => Setting::Key([0; 2]),
            Passed::Buffer(region) | Passed::Image(region) => {
                Setting::Key([region.allocation.id, region.range.start as u64])
            }
            Passed::Local(bytes) => Setting::Key([bytes as u64, 0]),
            Passed::Sampler(sampler) => Setting::Key([sampler.id, 0]),
        }
    }

    #[inline]
    pub(super) fn value(&self, device: &Arc<DeviceInner>) -> Value<'a> {
        match self.0 {
            Passed::Value(bytes) => Value::Bytes(bytes),
            Passed::Buffer(region) | Passed::Image(region) => {
                Value::Pointer(region.address(device))
            }
            // Drivers refuse a size of zero.
            Passed::Local(bytes) => Value::Local(bytes.max(1)),
            Passed::Sampler(sampler) => Value::Pointer(
                sampler
                    .handle(device)
                    .map_or(Address::default(), |handle| Address(handle.raw.0)),
            ),
        }
    }
}
