//! Images and samplers.

use crate::*;

declare! {
    /// An image on one device.
    handle ze_image_handle_t {}

    /// How a kernel filters and addresses an image.
    handle ze_sampler_handle_t {}

    /// Options of an image.
    flags ze_image_flags_t {
        ZE_IMAGE_FLAG_KERNEL_WRITE = 1 << 0,
        ZE_IMAGE_FLAG_BIAS_UNCACHED = 1 << 1,
    }

    /// The dimensions of an image.
    enum ze_image_type_t {
        ZE_IMAGE_TYPE_1D = 0,
        ZE_IMAGE_TYPE_1DARRAY = 1,
        ZE_IMAGE_TYPE_2D = 2,
        ZE_IMAGE_TYPE_2DARRAY = 3,
        ZE_IMAGE_TYPE_3D = 4,
        ZE_IMAGE_TYPE_BUFFER = 5,
    }

    /// The number and widths of a pixel's channels.
    enum ze_image_format_layout_t {
        ZE_IMAGE_FORMAT_LAYOUT_8 = 0,
        ZE_IMAGE_FORMAT_LAYOUT_16 = 1,
        ZE_IMAGE_FORMAT_LAYOUT_32 = 2,
        ZE_IMAGE_FORMAT_LAYOUT_8_8 = 3,
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 = 4,
        ZE_IMAGE_FORMAT_LAYOUT_16_16 = 5,
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 = 6,
        ZE_IMAGE_FORMAT_LAYOUT_32_32 = 7,
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 = 8,
        ZE_IMAGE_FORMAT_LAYOUT_10_10_10_2 = 9,
        ZE_IMAGE_FORMAT_LAYOUT_11_11_10 = 10,
        ZE_IMAGE_FORMAT_LAYOUT_5_6_5 = 11,
        ZE_IMAGE_FORMAT_LAYOUT_5_5_5_1 = 12,
        ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4 = 13,
        ZE_IMAGE_FORMAT_LAYOUT_Y8 = 14,
        ZE_IMAGE_FORMAT_LAYOUT_NV12 = 15,
        ZE_IMAGE_FORMAT_LAYOUT_YUYV = 16,
        ZE_IMAGE_FORMAT_LAYOUT_VYUY = 17,
        ZE_IMAGE_FORMAT_LAYOUT_YVYU = 18,
        ZE_IMAGE_FORMAT_LAYOUT_UYVY = 19,
        ZE_IMAGE_FORMAT_LAYOUT_AYUV = 20,
        ZE_IMAGE_FORMAT_LAYOUT_P010 = 21,
        ZE_IMAGE_FORMAT_LAYOUT_Y410 = 22,
        ZE_IMAGE_FORMAT_LAYOUT_P012 = 23,
        ZE_IMAGE_FORMAT_LAYOUT_Y16 = 24,
        ZE_IMAGE_FORMAT_LAYOUT_P016 = 25,
        ZE_IMAGE_FORMAT_LAYOUT_Y216 = 26,
        ZE_IMAGE_FORMAT_LAYOUT_P216 = 27,
        ZE_IMAGE_FORMAT_LAYOUT_P8 = 28,
        ZE_IMAGE_FORMAT_LAYOUT_YUY2 = 29,
        ZE_IMAGE_FORMAT_LAYOUT_A8P8 = 30,
        ZE_IMAGE_FORMAT_LAYOUT_IA44 = 31,
        ZE_IMAGE_FORMAT_LAYOUT_AI44 = 32,
        ZE_IMAGE_FORMAT_LAYOUT_Y416 = 33,
        ZE_IMAGE_FORMAT_LAYOUT_Y210 = 34,
        ZE_IMAGE_FORMAT_LAYOUT_I420 = 35,
        ZE_IMAGE_FORMAT_LAYOUT_YV12 = 36,
        ZE_IMAGE_FORMAT_LAYOUT_400P = 37,
        ZE_IMAGE_FORMAT_LAYOUT_422H = 38,
        ZE_IMAGE_FORMAT_LAYOUT_422V = 39,
        ZE_IMAGE_FORMAT_LAYOUT_444P = 40,
        ZE_IMAGE_FORMAT_LAYOUT_RGBP = 41,
        ZE_IMAGE_FORMAT_LAYOUT_BRGP = 42,
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8 = 43,
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16 = 44,
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32 = 45,
    }

    /// How a channel's bits are read.
    enum ze_image_format_type_t {
        ZE_IMAGE_FORMAT_TYPE_UINT = 0,
        ZE_IMAGE_FORMAT_TYPE_SINT = 1,
        ZE_IMAGE_FORMAT_TYPE_UNORM = 2,
        ZE_IMAGE_FORMAT_TYPE_SNORM = 3,
        ZE_IMAGE_FORMAT_TYPE_FLOAT = 4,
    }

    /// The source of one component that a kernel sees.
    enum ze_image_format_swizzle_t {
        ZE_IMAGE_FORMAT_SWIZZLE_R = 0,
        ZE_IMAGE_FORMAT_SWIZZLE_G = 1,
        ZE_IMAGE_FORMAT_SWIZZLE_B = 2,
        ZE_IMAGE_FORMAT_SWIZZLE_A = 3,
        ZE_IMAGE_FORMAT_SWIZZLE_0 = 4,
        ZE_IMAGE_FORMAT_SWIZZLE_1 = 5,
        ZE_IMAGE_FORMAT_SWIZZLE_X = 6,
        ZE_IMAGE_FORMAT_SWIZZLE_D = 7,
    }

    /// A pixel format.
    struct ze_image_format_t {
        layout: ze_image_format_layout_t,
        r#type: ze_image_format_type_t,
        x: ze_image_format_swizzle_t,
        y: ze_image_format_swizzle_t,
        z: ze_image_format_swizzle_t,
        w: ze_image_format_swizzle_t,
    }

    /// Describes an image to create.
    struct ze_image_desc_t: ZE_STRUCTURE_TYPE_IMAGE_DESC {
        pNext: *const c_void,
        flags: ze_image_flags_t,
        r#type: ze_image_type_t,
        format: ze_image_format_t,
        width: u64,
        height: u32,
        depth: u32,
        arraylevels: u32,
        miplevels: u32,
    }

    /// The filters that a format supports.
    flags ze_image_sampler_filter_flags_t {
        ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT = 1 << 0,
        ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR = 1 << 1,
    }

    /// What a device can do with one kind of image.
    struct ze_image_properties_t: ZE_STRUCTURE_TYPE_IMAGE_PROPERTIES {
        pNext: *mut c_void,
        samplerFilterFlags: ze_image_sampler_filter_flags_t,
    }

    /// A box in an image (C40: regions are in pixels, with a depth of one in two dimensions).
    struct ze_image_region_t {
        originX: u32,
        originY: u32,
        originZ: u32,
        width: u32,
        height: u32,
        depth: u32,
    }

    /// What a coordinate outside the image reads.
    enum ze_sampler_address_mode_t {
        ZE_SAMPLER_ADDRESS_MODE_NONE = 0,
        ZE_SAMPLER_ADDRESS_MODE_REPEAT = 1,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP = 2,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER = 3,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR = 4,
    }

    /// How neighbouring pixels are blended.
    enum ze_sampler_filter_mode_t {
        ZE_SAMPLER_FILTER_MODE_NEAREST = 0,
        ZE_SAMPLER_FILTER_MODE_LINEAR = 1,
    }

    /// Describes a sampler to create.
    struct ze_sampler_desc_t: ZE_STRUCTURE_TYPE_SAMPLER_DESC {
        pNext: *const c_void,
        addressMode: ze_sampler_address_mode_t,
        filterMode: ze_sampler_filter_mode_t,
        isNormalized: ze_bool_t,
    }
}
