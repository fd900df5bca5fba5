//! Images and samplers.

use crate::rig::*;

/// Two by two floats.
fn plane() -> ze_image_desc_t {
    let format = desc!(ze_image_format_t {
        layout: ZE_IMAGE_FORMAT_LAYOUT_32,
        r#type: ZE_IMAGE_FORMAT_TYPE_FLOAT
    });
    let flags = ZE_IMAGE_FLAG_KERNEL_WRITE;
    desc!(ze_image_desc_t {
        r#type: ZE_IMAGE_TYPE_2D,
        format,
        flags,
        width: 2,
        height: 2
    })
}

fn image_of(rig: &Rig, desc: ze_image_desc_t) -> ze_image_handle_t {
    let image: ze_image_handle_t = get!(zeImageCreate(rig.context, rig.device, &desc));
    owned!(rig, zeImageDestroy, image)
}

pub fn image(rig: &Rig) -> ze_image_handle_t {
    image_of(rig, plane())
}

fn try_image(rig: &Rig, desc: ze_image_desc_t) -> ze_result_t {
    ze!(zeImageCreate(
        rig.context,
        rig.device,
        &desc,
        &mut Default::default()
    ))
}

#[test]
fn c40_a_max_has_no_images() {
    let rig = Rig::with(|b| b.personality(Personality::Max));
    let limits: ze_device_image_properties_t = get!(zeDeviceGetImageProperties(rig.device));
    assert_eq!((limits.maxImageDims2D, limits.maxSamplers), (0, 0));
    rig.breaks(C40, try_image(&rig, plane()));
}

#[test]
fn c40_an_image_has_one_level_one_device_and_a_depth_of_one() {
    let mut rig = Rig::with(|b| b.devices(2));
    rig.breaks(
        C40,
        try_image(
            &rig,
            ze_image_desc_t {
                miplevels: 1,
                ..plane()
            },
        ),
    );
    let (list, own, theirs, out) = (
        rig.immediate(),
        image(&rig),
        rig.on(1, image),
        rig.host(&[0f32; 4]),
    );
    rig.breaks(
        C40,
        append!(zeCommandListAppendImageCopy(list, own, theirs), PLAIN),
    );
    let flat = desc!(ze_image_region_t {
        width: 2,
        height: 2
    });
    rig.breaks(
        C40,
        append!(
            zeCommandListAppendImageCopyToMemory(list, out, own, &flat),
            PLAIN
        ),
    );
    let mut integers = plane();
    integers.format.r#type = ZE_IMAGE_FORMAT_TYPE_UINT;
    rig.breaks(
        C40,
        append!(
            zeCommandListAppendImageCopy(list, own, image_of(&rig, integers)),
            PLAIN
        ),
    );
}

#[test]
fn c40_a_format_can_be_refused_only_as_an_argument() {
    let rig = Rig::with(|b| b.personality(Personality::Battlemage));
    let (mut packed, mut normalised) = (plane(), plane());
    packed.format.layout = ZE_IMAGE_FORMAT_LAYOUT_5_6_5;
    normalised.format.r#type = ZE_IMAGE_FORMAT_TYPE_UNORM;
    assert_eq!(
        try_image(&rig, packed),
        ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT
    );
    let (kernel, image) = (
        rig.kernel_in(rig.module(spirv!("image")), c"paint"),
        image_of(&rig, normalised),
    );
    assert_eq!(
        set(kernel, 0, image),
        ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT
    );
}

#[test]
fn kernels_paint_and_sample_what_copies_wrote() {
    let rig = Rig::new();
    let (list, module, image, out) = (
        rig.immediate(),
        rig.module(spirv!("image")),
        image(&rig),
        rig.host(&[0f32]),
    );
    let (paint, sample) = (
        rig.kernel_in(module, c"paint"),
        rig.kernel_in(module, c"sample"),
    );
    let linear = desc!(ze_sampler_desc_t {
        filterMode: ZE_SAMPLER_FILTER_MODE_LINEAR,
        addressMode: ZE_SAMPLER_ADDRESS_MODE_CLAMP
    });
    let sampler: ze_sampler_handle_t = get!(zeSamplerCreate(rig.context, rig.device, &linear));
    owned!(rig, zeSamplerDestroy, sampler);
    let pixels = rig.host(&[1f32, 2., 4., 8.]);
    ok(append!(
        zeCommandListAppendImageCopyFromMemory(list, image, pixels, null()),
        PLAIN
    ));
    [set(paint, 0, image), set(paint, 1, 16f32)]
        .into_iter()
        .for_each(ok);
    ok(launch(list, paint, 1, PLAIN));
    [
        set(sample, 0, image),
        set(sample, 1, sampler),
        set(sample, 2, [1f32; 2]),
        set(sample, 3, out),
    ]
    .into_iter()
    .for_each(ok);
    ok(launch(list, sample, 1, PLAIN));
    finish(list);
    assert_eq!(read::<f32, 1>(out), [(16. + 2. + 4. + 8.) / 4.]);
}
