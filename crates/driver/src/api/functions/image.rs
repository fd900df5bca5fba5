//! Images and samplers.

use super::prelude::*;
use crate::model::image::{Format, Image, Sampler};

pub fn zeImageGetProperties(
    device: Shared<Device>,
    desc: Desc<ze_image_desc_t>,
    out: Properties<ze_image_properties_t>,
) -> Result {
    Format::of(device.header.instance, &desc.format)?;
    out.fill(ze_image_properties_t {
        samplerFilterFlags: match desc.format.r#type {
            ZE_IMAGE_FORMAT_TYPE_UINT | ZE_IMAGE_FORMAT_TYPE_SINT => {
                ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT
            }
            _ => ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT | ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR,
        },
        ..Default::default()
    });
    Ok(())
}

pub fn zeImageCreate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_image_desc_t>,
    out: Out<ze_image_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_IMAGE_FLAG_BIAS_UNCACHED)?;
    publish(Image::new(&context, &device, &desc)?, out)
}

pub fn zeImageDestroy(image: Destroying<Image>) -> Result {
    image.destroy(|image| image.owner.destroy())
}

pub fn zeSamplerCreate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_sampler_desc_t>,
    out: Out<ze_sampler_handle_t>,
) -> Result {
    publish(Sampler::new(&context, &device, &desc)?, out)
}

pub fn zeSamplerDestroy(sampler: Destroying<Sampler>) -> Result {
    sampler.destroy(|sampler| sampler.owner.destroy())
}
