//! Images and samplers (C40: each belongs to one device). An image is tightly packed linear memory.

use std::sync::Arc;

use async_ze_spirv::translate::{self, Addressing, ChannelType, Swizzle};
use async_ze_spirv::{ImageAccess, ImageDimension, ParameterKind};
use level_zero_sys::*;

use super::context::{Context, ContextRef};
use super::device::Device;
use super::instance::{Header, Instance, Kind};
use super::memory::ChargedMemory;
use super::usage::Usage;
use super::{Result, error, require};
use crate::engine::{MemoryKind, Pitched};

/// The limits of a device that has images.
pub const MAX_1D_2D: u32 = 16384;
pub const MAX_3D: u32 = 2048;
pub const MAX_BUFFER: u32 = 1 << 27;
pub const MAX_LAYERS: u32 = 2048;

/// The one context and device that an image or sampler belongs to.
pub struct ImageOwner {
    context: ContextRef,
    device: Arc<Device>,
    pub usage: Usage,
}

impl ImageOwner {
    fn new(context: &Arc<Context>, device: &Arc<Device>, kind: Kind) -> Result<Self> {
        Ok(Self {
            context: context.add_child()?,
            device: device.clone(),
            usage: Usage::new(context.header.instance, kind),
        })
    }

    pub fn check(&self, context: &Context, device: &Device) -> Result {
        require!(self.context.serves(context); C28: INVALID_ARGUMENT,
            "the image or sampler belongs to another context");
        require!(self.device.is_related_to(device); C40: INVALID_ARGUMENT,
            "the image or sampler belongs to another device");
        Ok(())
    }

    pub fn destroy(&self) -> Result {
        self.usage.destroy()?;
        self.context.release();
        Ok(())
    }
}

fn require_images(instance: &Instance) -> Result {
    require!(instance.profile.images; C40: UNSUPPORTED_FEATURE, "the device has no images");
    Ok(())
}

/// How a pixel is stored.
#[derive(Clone, Copy)]
pub struct Format {
    pub pixel_size: usize,
    channels: u8,
    channel_type: ChannelType,
}

impl Format {
    pub fn of(instance: &Instance, format: &ze_image_format_t) -> Result<Self> {
        require_images(instance)?;
        let ze_image_format_t { layout, r#type, .. } = *format;
        let unsupported = || {
            error!(
                UNSUPPORTED_IMAGE_FORMAT,
                "no image has {layout:?} and {type:?}"
            )
        };
        let (count, width) = match layout {
            ZE_IMAGE_FORMAT_LAYOUT_8 => (1, 1),
            ZE_IMAGE_FORMAT_LAYOUT_16 => (1, 2),
            ZE_IMAGE_FORMAT_LAYOUT_32 => (1, 4),
            ZE_IMAGE_FORMAT_LAYOUT_8_8 => (2, 1),
            ZE_IMAGE_FORMAT_LAYOUT_16_16 => (2, 2),
            ZE_IMAGE_FORMAT_LAYOUT_32_32 => (2, 4),
            ZE_IMAGE_FORMAT_LAYOUT_8_8_8 => (3, 1),
            ZE_IMAGE_FORMAT_LAYOUT_16_16_16 => (3, 2),
            ZE_IMAGE_FORMAT_LAYOUT_32_32_32 => (3, 4),
            ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => (4, 1),
            ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => (4, 2),
            ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => (4, 4),
            _ => return Err(unsupported()),
        };
        let channel_type = match (r#type, width) {
            (ZE_IMAGE_FORMAT_TYPE_UINT, 1) => ChannelType::Uint8,
            (ZE_IMAGE_FORMAT_TYPE_UINT, 2) => ChannelType::Uint16,
            (ZE_IMAGE_FORMAT_TYPE_UINT, _) => ChannelType::Uint32,
            (ZE_IMAGE_FORMAT_TYPE_SINT, 1) => ChannelType::Sint8,
            (ZE_IMAGE_FORMAT_TYPE_SINT, 2) => ChannelType::Sint16,
            (ZE_IMAGE_FORMAT_TYPE_SINT, _) => ChannelType::Sint32,
            (ZE_IMAGE_FORMAT_TYPE_UNORM, 1) => ChannelType::Unorm8,
            (ZE_IMAGE_FORMAT_TYPE_UNORM, 2) => ChannelType::Unorm16,
            (ZE_IMAGE_FORMAT_TYPE_UNORM, _) => ChannelType::Unorm32,
            (ZE_IMAGE_FORMAT_TYPE_SNORM, 1) => ChannelType::Snorm8,
            (ZE_IMAGE_FORMAT_TYPE_SNORM, 2) => ChannelType::Snorm16,
            (ZE_IMAGE_FORMAT_TYPE_SNORM, _) => ChannelType::Snorm32,
            (ZE_IMAGE_FORMAT_TYPE_FLOAT, 1) => return Err(unsupported()),
            (ZE_IMAGE_FORMAT_TYPE_FLOAT, 2) => ChannelType::Half,
            (ZE_IMAGE_FORMAT_TYPE_FLOAT, _) => ChannelType::Float,
            (other, _) => return Err(error!(C44: INVALID_ENUMERATION, "{other:?} is unknown")),
        };
        Ok(Self {
            pixel_size: count * width,
            channels: count as u8,
            channel_type,
        })
    }
}

#[repr(C)]
pub struct Image {
    pub header: Header,
    pub owner: ImageOwner,
    pub format: Format,
    pub declared: ze_image_format_t,
    /// Pixels along each axis. An array's layers lie along the first axis that its images do not
    /// use.
    extent: [u32; 3],
    shape: (ImageDimension, bool),
    writable: bool,
    storage: ChargedMemory,
}

impl Image {
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_image_desc_t,
    ) -> Result<Arc<Self>> {
        use ImageDimension::{Buffer, One, Three, Two};
        let instance = context.header.instance;
        context.require_device(device)?;
        let format = Format::of(instance, &desc.format)?;
        require!(desc.miplevels == 0; C40: INVALID_ARGUMENT, "mip levels must be zero");
        let width = u32::try_from(desc.width).unwrap_or(u32::MAX);
        let (height, layers, side) = (desc.height, desc.arraylevels, MAX_1D_2D);
        let (shape, extent, most) = match desc.r#type {
            ZE_IMAGE_TYPE_1D => ((One, false), [width, 1, 1], [side; 3]),
            ZE_IMAGE_TYPE_1DARRAY => ((One, true), [width, layers, 1], [side, MAX_LAYERS, 1]),
            ZE_IMAGE_TYPE_2D => ((Two, false), [width, height, 1], [side; 3]),
            ZE_IMAGE_TYPE_2DARRAY => (
                (Two, true),
                [width, height, layers],
                [side, side, MAX_LAYERS],
            ),
            ZE_IMAGE_TYPE_3D => ((Three, false), [width, height, desc.depth], [MAX_3D; 3]),
            ZE_IMAGE_TYPE_BUFFER => ((Buffer, false), [width, 1, 1], [MAX_BUFFER; 3]),
            other => return Err(error!(C44: INVALID_ENUMERATION, "{other:?} is unknown")),
        };
        require!((0..3).all(|axis| (1..=most[axis]).contains(&extent[axis])); C40: UNSUPPORTED_SIZE,
            "{extent:?} pixels are none, or more than {most:?}");
        let size = (extent.iter()).fold(format.pixel_size, |size, &n| {
            size.saturating_mul(n as usize)
        });
        Ok(Arc::new(Self {
            header: Header::new(Kind::Image, instance),
            storage: ChargedMemory::new(device, MemoryKind::Device, size, 0)?,
            owner: ImageOwner::new(context, device, Kind::Image)?,
            format,
            declared: desc.format,
            extent,
            shape,
            writable: desc.flags & ZE_IMAGE_FLAG_KERNEL_WRITE != 0,
        }))
    }

    fn pitches(&self) -> (usize, usize) {
        let row = self.extent[0] as usize * self.format.pixel_size;
        (row, row * self.extent[1] as usize)
    }

    /// The memory of a region, or of the whole image, and its extent. The width is in bytes.
    pub fn region(&self, region: Option<&ze_image_region_t>) -> Result<(Pitched, [usize; 3])> {
        let (origin, size) = region.map_or(([0; 3], self.extent), |r| {
            (
                [r.originX, r.originY, r.originZ],
                [r.width, r.height, r.depth],
            )
        });
        let inside = |axis: usize| {
            let end = origin[axis].checked_add(size[axis]);
            let may_be_empty = !self.header.instance.strict();
            (size[axis] > 0 || may_be_empty) && end.is_some_and(|end| end <= self.extent[axis])
        };
        require!((0..3).all(inside); C40: INVALID_ARGUMENT,
            "{size:?} pixels at {origin:?} are none, or outside an image of {:?}", self.extent);
        let [x, y, z] = origin.map(|n| n as usize);
        let [width, height, depth] = size.map(|n| n as usize);
        let ((row_pitch, slice_pitch), pixel) = (self.pitches(), self.format.pixel_size);
        let start = (self.storage.address()).offset(x * pixel + y * row_pitch + z * slice_pitch);
        let memory = Pitched {
            start,
            row_pitch,
            slice_pitch,
        };
        Ok((memory, [width * pixel, height, depth]))
    }

    pub fn as_argument(&self, parameter: ParameterKind) -> Result<translate::Image> {
        let Format {
            channels,
            channel_type,
            ..
        } = self.format;
        let wide = matches!(channel_type, ChannelType::Unorm32 | ChannelType::Snorm32);
        require!(!wide || self.header.instance.profile.personality.is_none();
            UNSUPPORTED_IMAGE_FORMAT, "kernels cannot use normalised channels of 32 bits");
        if let ParameterKind::Image(wanted) = parameter
            && self.header.instance.strict()
        {
            require!((wanted.dimension, wanted.arrayed) == self.shape; C32: INVALID_ARGUMENT,
                "the image's type is not the parameter's, {wanted:?}");
            require!(self.writable || wanted.access == ImageAccess::Read; C40: INVALID_ARGUMENT,
                "the kernel writes an image that was made without ZE_IMAGE_FLAG_KERNEL_WRITE");
        }
        let ze_image_format_t { x, y, z, w, .. } = self.declared;
        let (row_pitch, slice_pitch) = self.pitches();
        Ok(translate::Image {
            address: self.storage.address().0 as u64,
            extent: self.extent,
            row_pitch: row_pitch as u64,
            slice_pitch: slice_pitch as u64,
            channel_type,
            channels,
            swizzle: [x, y, z, w].map(|source| match source {
                ZE_IMAGE_FORMAT_SWIZZLE_R | ZE_IMAGE_FORMAT_SWIZZLE_D => Swizzle::R,
                ZE_IMAGE_FORMAT_SWIZZLE_G => Swizzle::G,
                ZE_IMAGE_FORMAT_SWIZZLE_B => Swizzle::B,
                ZE_IMAGE_FORMAT_SWIZZLE_A => Swizzle::A,
                ZE_IMAGE_FORMAT_SWIZZLE_1 => Swizzle::One,
                _ => Swizzle::Zero,
            }),
        })
    }
}

#[repr(C)]
pub struct Sampler {
    pub header: Header,
    pub owner: ImageOwner,
    pub state: translate::Sampler,
}

impl Sampler {
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_sampler_desc_t,
    ) -> Result<Arc<Self>> {
        require_images(context.header.instance)?;
        context.require_device(device)?;
        let addressing = match desc.addressMode {
            ZE_SAMPLER_ADDRESS_MODE_NONE => Addressing::None,
            ZE_SAMPLER_ADDRESS_MODE_REPEAT => Addressing::Repeat,
            ZE_SAMPLER_ADDRESS_MODE_CLAMP => Addressing::ClampToEdge,
            ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER => Addressing::ClampToBorder,
            ZE_SAMPLER_ADDRESS_MODE_MIRROR => Addressing::Mirror,
            other => return Err(error!(C44: INVALID_ENUMERATION, "{other:?} is unknown")),
        };
        require!(desc.filterMode.name().is_some(); C44: INVALID_ENUMERATION,
            "{:?} is unknown", desc.filterMode);
        Ok(Arc::new(Self {
            header: Header::new(Kind::Sampler, context.header.instance),
            owner: ImageOwner::new(context, device, Kind::Sampler)?,
            state: translate::Sampler {
                addressing,
                normalized: desc.isNormalized != 0,
                linear: desc.filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR,
            },
        }))
    }
}
