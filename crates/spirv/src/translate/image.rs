//! Images and samplers as arguments. An image is plain linear memory, sampled in software.
//!
//! The numbers of the enumerations here are those that `prelude/image.h` decodes.

use crate::read::types::{IMAGE_BYTES, SAMPLER_BYTES};

/// An image in device memory. Texel `(x, y, z)` starts at
/// `address + x * texel size + y * row_pitch + z * slice_pitch`.
///
/// The layers of an array take the first unused axis: `y` for 1D images and `z` for 2D ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// The device's address of the first texel. It and the pitches are multiples of a channel's size.
    pub address: u64,
    /// The texels along each axis; 1 for an unused one.
    pub extent: [u32; 3],
    /// The bytes from one row to the next.
    pub row_pitch: u64,
    /// The bytes from one slice to the next.
    pub slice_pitch: u64,
    /// How each channel is stored.
    pub channel_type: ChannelType,
    /// The channels in a texel, 1 to 4.
    pub channels: u8,
    /// Where a kernel's `x`, `y`, `z` and `w` come from. A write goes the other way.
    pub swizzle: [Swizzle; 4],
}

/// How a channel is stored. The numbers are SPIR-V's `ImageChannelDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ChannelType {
    Snorm8 = 0,
    Snorm16 = 1,
    Unorm8 = 2,
    Unorm16 = 3,
    Sint8 = 7,
    Sint16 = 8,
    Sint32 = 9,
    Uint8 = 10,
    Uint16 = 11,
    Uint32 = 12,
    Half = 13,
    Float = 14,
    /// Level Zero has this format and OpenCL does not.
    Snorm32 = 30,
    /// Level Zero has this format and OpenCL does not.
    Unorm32 = 31,
}

/// The source of one component. A channel that the texel lacks reads as 0, or 1 for `A`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Swizzle {
    R,
    G,
    B,
    A,
    Zero,
    One,
}

impl Image {
    /// The contents of its slot in an argument block.
    pub fn to_bytes(&self) -> [u8; IMAGE_BYTES as usize] {
        let swizzle = self
            .swizzle
            .iter()
            .rfold(0, |bits, &source| bits << 4 | source as u32);
        let format = swizzle << 16 | u32::from(self.channels) << 8 | self.channel_type as u32;
        let [width, height, depth] = self.extent;
        let wide = [self.address, self.row_pitch, self.slice_pitch].map(u64::to_ne_bytes);
        let narrow = [width, height, depth, format].map(u32::to_ne_bytes);
        let mut bytes = [0; IMAGE_BYTES as usize];
        bytes[..24].copy_from_slice(wide.as_flattened());
        bytes[24..].copy_from_slice(narrow.as_flattened());
        bytes
    }
}

/// How an image is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    /// What lies beyond the edge.
    pub addressing: Addressing,
    /// Whether coordinates run from 0 to 1 instead of counting texels.
    pub normalized: bool,
    /// Whether neighbouring texels are blended instead of taking the nearest.
    pub linear: bool,
}

/// What lies beyond the edge of an image. The numbers are SPIR-V's `SamplerAddressingMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// The kernel promises not to look. It gets the edge if it does.
    None,
    /// The texel at the edge: Level Zero's `CLAMP`.
    ClampToEdge,
    /// The border colour: OpenCL's `CLK_ADDRESS_CLAMP`.
    ClampToBorder,
    /// The image again.
    Repeat,
    /// The image again, mirrored.
    Mirror,
}

impl Sampler {
    /// The contents of its slot in an argument block.
    pub fn to_bytes(&self) -> [u8; SAMPLER_BYTES as usize] {
        sampler_bits(self.addressing as u32, self.normalized, self.linear).to_ne_bytes()
    }
}

pub(super) fn sampler_bits(addressing: u32, normalized: bool, linear: bool) -> u32 {
    (addressing & 7) << 2 | u32::from(linear) << 1 | u32::from(normalized)
}
