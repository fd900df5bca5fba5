//! Decodes `RENDER_SURFACE_STATE` and `SAMPLER_STATE`.
//!
//! As in the blitter, a tiled image is taken to be laid out in plain rows and slices.

use async_ze_spirv::translate::{Addressing, ChannelType, Image, Sampler, Swizzle};

use crate::streamer::Dwords;

pub const SURFACE_DWORDS: usize = 16;
pub const SAMPLER_DWORDS: usize = 4;

const SURFTYPE_1D: u32 = 0;
const SURFTYPE_2D: u32 = 1;
const SURFTYPE_3D: u32 = 2;
const SURFTYPE_NULL: u32 = 7;

/// For each type of channel: its bytes, and the surface formats that have 1, 2, 3 and 4 of it.
const FORMATS: [(ChannelType, u64, [u32; 4]); 14] = [
    (ChannelType::Unorm8, 1, [0x140, 0x106, 0x193, 0x0c7]),
    (ChannelType::Snorm8, 1, [0x141, 0x107, 0x194, 0x0c9]),
    (ChannelType::Sint8, 1, [0x142, 0x108, 0x1c9, 0x0ca]),
    (ChannelType::Uint8, 1, [0x143, 0x109, 0x1c8, 0x0cb]),
    (ChannelType::Unorm16, 2, [0x10a, 0x0cc, 0x19c, 0x080]),
    (ChannelType::Snorm16, 2, [0x10b, 0x0cd, 0x19d, 0x081]),
    (ChannelType::Sint16, 2, [0x10c, 0x0ce, 0x1b1, 0x082]),
    (ChannelType::Uint16, 2, [0x10d, 0x0cf, 0x1b0, 0x083]),
    (ChannelType::Half, 2, [0x10e, 0x0d0, 0x19b, 0x084]),
    (ChannelType::Unorm32, 4, [0x0f1, 0x08b, 0x043, 0x003]),
    (ChannelType::Snorm32, 4, [0x0f2, 0x08c, 0x044, 0x004]),
    (ChannelType::Sint32, 4, [0x0d6, 0x086, 0x041, 0x001]),
    (ChannelType::Uint32, 4, [0x0d7, 0x087, 0x042, 0x002]),
    (ChannelType::Float, 4, [0x0d8, 0x085, 0x040, 0x000]),
];

/// The address of a surface, which is 0 for a null buffer.
pub fn address(state: Dwords<'_>) -> u64 {
    if state.field(0, 29..=31) == SURFTYPE_NULL {
        0
    } else {
        state.qword(8)
    }
}

/// The image that a surface state describes, with its address on the GPU.
pub fn image(state: Dwords<'_>) -> Image {
    let format = state.field(0, 18..=26);
    let matching = |&(channel_type, bytes, formats): &(_, _, [u32; 4])| {
        Some((
            channel_type,
            bytes,
            formats.iter().position(|&known| known == format)? as u8 + 1,
        ))
    };
    let Some((channel_type, channel_bytes, channels)) = FORMATS.iter().find_map(matching) else {
        give_up!("unknown surface format {format:#x}");
    };
    let [width, height, depth] = [
        state.size(2, 0..=13),
        state.size(2, 16..=29),
        state.size(3, 21..=31),
    ]
    .map(|size| size as u32);
    let (pitch, qpitch) = (state.size(3, 0..=17), 4 * u64::from(state.field(1, 0..=14)));
    let (extent, row_pitch, slice_pitch) = match state.field(0, 29..=31) {
        // The distance between layers counts pixels here, and rows otherwise.
        SURFTYPE_1D => (
            [width, depth, 1],
            qpitch * channel_bytes * u64::from(channels),
            0,
        ),
        SURFTYPE_2D | SURFTYPE_3D => ([width, height, depth], pitch, qpitch * pitch),
        kind => give_up!("unknown type of image {kind}"),
    };
    let swizzle = [25..=27, 22..=24, 19..=21, 16..=18].map(|bits| match state.field(7, bits) {
        0 => Swizzle::Zero,
        1 => Swizzle::One,
        4 => Swizzle::R,
        5 => Swizzle::G,
        6 => Swizzle::B,
        7 => Swizzle::A,
        select => give_up!("unknown channel select {select}"),
    });
    Image {
        address: address(state),
        extent,
        row_pitch,
        slice_pitch,
        channel_type,
        channels,
        swizzle,
    }
}

pub fn sampler(state: Dwords<'_>) -> Sampler {
    const MAPFILTER_LINEAR: u32 = 1;
    // The driver gives all axes the mode of the first.
    let addressing = match state.field(3, 6..=8) {
        0 => Addressing::Repeat,
        1 => Addressing::Mirror,
        2 => Addressing::ClampToEdge,
        4 => Addressing::ClampToBorder,
        mode => give_up!("unknown texture coordinate mode {mode}"),
    };
    let (is_unnormalized, magnification_filter) = (state.flag(3, 10), state.field(0, 17..=19));
    Sampler {
        addressing,
        normalized: !is_unnormalized,
        linear: magnification_filter == MAPFILTER_LINEAR,
    }
}
