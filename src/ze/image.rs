//! Images and samplers (C40: each belongs to one device).

use std::sync::Arc;

use level_zero_sys::*;

use super::{Context, Device, Owned};
use crate::error::Result;
use crate::pixels::{
    Addressing, ChannelType, Channels, Filter, ImageDesc, ImageShape, SamplerOptions,
};

pub(crate) type Image = Owned<ze_image_handle_t>;
pub(crate) type Sampler = Owned<ze_sampler_handle_t>;

impl Image {
    /// Creates an image, if `desc` is within the device's limits.
    pub fn new(context: &Arc<Context>, device: &Device, desc: ImageDesc) -> Result<Self> {
        desc.check(&device.info)?;
        let [width, second, third] = desc.shape.extent();
        let (r#type, height, depth, arraylevels) = match desc.shape {
            ImageShape::D1(_) => (ZE_IMAGE_TYPE_1D, 1, 1, 0),
            ImageShape::D1Array(..) => (ZE_IMAGE_TYPE_1DARRAY, 1, 1, second),
            ImageShape::D2(_) => (ZE_IMAGE_TYPE_2D, second, 1, 0),
            ImageShape::D2Array(..) => (ZE_IMAGE_TYPE_2DARRAY, second, 1, third),
            ImageShape::D3(_) => (ZE_IMAGE_TYPE_3D, second, third, 0),
        };
        let desc = ze_image_desc_t {
            flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
            r#type,
            format: format(desc.format.channels(), desc.format.channel_type()),
            width: width as u64,
            height: height as u32,
            depth: depth as u32,
            arraylevels: arraylevels as u32,
            ..Default::default()
        };
        let driver = context.driver;
        // SAFETY: the handles are live, and the descriptor is tagged.
        context.create(|out| unsafe {
            driver.zeImageCreate(context.raw, context.member(device), &desc, out)
        })
    }
}

fn format(channels: Channels, channel_type: ChannelType) -> ze_image_format_t {
    use ChannelType::*;
    let (zero, one) = (ZE_IMAGE_FORMAT_SWIZZLE_0, ZE_IMAGE_FORMAT_SWIZZLE_1);
    let (layouts, [y, z, w]) = match channels {
        Channels::R => (
            [
                ZE_IMAGE_FORMAT_LAYOUT_8,
                ZE_IMAGE_FORMAT_LAYOUT_16,
                ZE_IMAGE_FORMAT_LAYOUT_32,
            ],
            [zero, zero, one],
        ),
        Channels::Rg => (
            [
                ZE_IMAGE_FORMAT_LAYOUT_8_8,
                ZE_IMAGE_FORMAT_LAYOUT_16_16,
                ZE_IMAGE_FORMAT_LAYOUT_32_32,
            ],
            [ZE_IMAGE_FORMAT_SWIZZLE_G, zero, one],
        ),
        Channels::Rgba => (
            [
                ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
                ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
                ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
            ],
            [
                ZE_IMAGE_FORMAT_SWIZZLE_G,
                ZE_IMAGE_FORMAT_SWIZZLE_B,
                ZE_IMAGE_FORMAT_SWIZZLE_A,
            ],
        ),
    };
    let r#type = match channel_type {
        Uint8 | Uint16 | Uint32 => ZE_IMAGE_FORMAT_TYPE_UINT,
        Sint8 | Sint16 | Sint32 => ZE_IMAGE_FORMAT_TYPE_SINT,
        Unorm8 | Unorm16 => ZE_IMAGE_FORMAT_TYPE_UNORM,
        Snorm8 | Snorm16 => ZE_IMAGE_FORMAT_TYPE_SNORM,
        Half | Float => ZE_IMAGE_FORMAT_TYPE_FLOAT,
    };
    let layout = layouts[channel_type.bytes().ilog2() as usize];
    ze_image_format_t {
        layout,
        r#type,
        x: ZE_IMAGE_FORMAT_SWIZZLE_R,
        y,
        z,
        w,
    }
}

impl Sampler {
    pub fn new(context: &Arc<Context>, device: &Device, options: SamplerOptions) -> Result<Self> {
        let desc = ze_sampler_desc_t {
            addressMode: match options.addressing {
                Addressing::None => ZE_SAMPLER_ADDRESS_MODE_NONE,
                Addressing::ClampToEdge => ZE_SAMPLER_ADDRESS_MODE_CLAMP,
                Addressing::ClampToBorder => ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
                Addressing::Repeat => ZE_SAMPLER_ADDRESS_MODE_REPEAT,
                Addressing::MirroredRepeat => ZE_SAMPLER_ADDRESS_MODE_MIRROR,
            },
            filterMode: match options.filter {
                Filter::Nearest => ZE_SAMPLER_FILTER_MODE_NEAREST,
                Filter::Linear => ZE_SAMPLER_FILTER_MODE_LINEAR,
            },
            isNormalized: options.normalized.into(),
            ..Default::default()
        };
        let driver = context.driver;
        // SAFETY: the handles are live, and the descriptor is tagged.
        context.create(|out| unsafe {
            driver.zeSamplerCreate(context.raw, context.member(device), &desc, out)
        })
    }
}
