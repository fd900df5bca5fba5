//! The arguments of a launch, without their Rust types.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::exec::{Backing, OnPool, PerSite, Region, Setting, Site, unique_id};
use crate::info::Feature;
use crate::pixels::SamplerOptions;
use crate::sched::hazards::Access;
use crate::ze::{self, Address, Value};

/// A kernel addresses more than this only if it was built to (C21).
const SMALL_BUFFER: u64 = 4 << 30;

/// What a kernel's parameter asks of its argument beyond the type.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub access: Access,
    /// The size of an element.
    pub stride: usize,
    /// The power of two that a buffer's address must be a multiple of.
    pub align: usize,
    /// The dimensions of an image and whether it is an array, if the module says.
    pub image: Option<(usize, bool)>,
}

/// One argument of a launch.
#[allow(missing_debug_implementations, reason = "users can't name it")]
pub struct Argument<'a>(pub(crate) Passed<'a>);

pub(crate) enum Passed<'a> {
    Value(Cow<'a, [u8]>),
    Buffer(Region<'a>),
    /// A number of bytes.
    Local(usize),
    Image(Region<'a>),
    Sampler(Cow<'a, Arc<SamplerCore>>),
}

impl Argument<'_> {
    pub(super) fn to_owned(&self) -> Argument<'static> {
        Argument(match &self.0 {
            Passed::Value(bytes) => Passed::Value(Cow::Owned(bytes.to_vec())),
            Passed::Buffer(region) => Passed::Buffer(region.to_owned()),
            Passed::Local(bytes) => Passed::Local(*bytes),
            Passed::Image(region) => Passed::Image(region.to_owned()),
            Passed::Sampler(sampler) => Passed::Sampler(Cow::Owned(Arc::clone(sampler))),
        })
    }

    #[inline]
    pub(super) fn region(&self) -> Option<&Region<'_>> {
        match &self.0 {
            Passed::Buffer(region) | Passed::Image(region) => Some(region),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn sampler(&self) -> Option<&Arc<SamplerCore>> {
        match &self.0 {
            Passed::Sampler(sampler) => Some(sampler),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn local_bytes(&self) -> usize {
        match self.0 {
            Passed::Local(bytes) => bytes,
            _ => 0,
        }
    }

    #[inline]
    pub(super) fn check(&self, slot: &Slot, large_buffers: bool) -> Result<()> {
        match &self.0 {
            Passed::Buffer(Region { allocation, range })
                if (range.start | allocation.align) & (slot.align - 1) != 0 =>
            {
                let (start, align) = (range.start, slot.align);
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

    #[inline]
    pub(super) fn setting(&self) -> Setting<'_> {
        match &self.0 {
            Passed::Value(bytes) => Setting::Bytes(bytes),
            Passed::Buffer(region) if region.range.is_empty() => Setting::Bytes(&[]),
            Passed::Buffer(region) | Passed::Image(region) => Setting::Object {
                id: region.allocation.id,
                offset: region.range.start,
            },
            Passed::Local(bytes) => Setting::Local(*bytes),
            Passed::Sampler(sampler) => Setting::Object {
                id: sampler.id,
                offset: 0,
            },
        }
    }

    #[inline]
    pub(super) fn value(&self, site: &Arc<Site>) -> Value<'_> {
        match &self.0 {
            Passed::Value(bytes) => Value::Bytes(bytes),
            Passed::Buffer(region) | Passed::Image(region) => Value::Pointer(region.address(site)),
            // Drivers refuse a size of zero.
            Passed::Local(bytes) => Value::Local((*bytes).max(1)),
            Passed::Sampler(sampler) => Value::Pointer(
                sampler
                    .handles
                    .get(site.id)
                    .map_or(Address::default(), |handle| Address(handle.raw.0)),
            ),
        }
    }
}

/// A sampler, with a handle on each device that has used it.
pub(crate) struct SamplerCore {
    id: u64,
    pub options: SamplerOptions,
    handles: PerSite<OnPool<ze::Sampler>>,
}

impl SamplerCore {
    pub fn new(options: SamplerOptions) -> Self {
        Self {
            id: unique_id(),
            options,
            handles: PerSite::default(),
        }
    }

    pub(super) fn is_made(&self, site: &Site) -> bool {
        self.handles.get(site.id).is_some()
    }

    pub fn make(&self, site: &Site) -> Result<&ze::Sampler> {
        let handle = self.handles.get_or_make(site.id, || {
            site.info().require(Feature::Images)?;
            Ok(OnPool::new(
                site.hub(),
                ze::Sampler::new(&site.domain.context, &site.device, self.options)?,
            ))
        })?;
        Ok(handle)
    }
}
