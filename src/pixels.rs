//! Plain descriptions of images and samplers.

use crate::error::{Error, Result};
use crate::info::{DeviceInfo, Feature};

/// The dimensions of an image, in pixels.
///
/// ```
/// # use async_ze::*;
/// assert_eq!(ImageShape::D2Array([640, 480], 3).extent(), [640, 480, 3]);
/// ```
#[doc(alias = "cudaExtent")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageShape {
    /// A width.
    D1(usize),
    /// A width and a height.
    D2([usize; 2]),
    /// A width, a height and a depth.
    D3([usize; 3]),
    /// A width, and a number of layers.
    D1Array(usize, usize),
    /// A width and a height, and a number of layers.
    D2Array([usize; 2], usize),
}

impl ImageShape {
    /// The size along each of the three coordinates that address a pixel. In an array, the coordinate
    /// after the last dimension is the layer.
    pub fn extent(self) -> [usize; 3] {
        match self {
            Self::D1(width) => [width, 1, 1],
            Self::D2([width, second]) | Self::D1Array(width, second) => [width, second, 1],
            Self::D3([width, height, third]) | Self::D2Array([width, height], third) => {
                [width, height, third]
            }
        }
    }

    /// The number of dimensions, and of layers if it is an array.
    pub(crate) fn form(self) -> (usize, Option<usize>) {
        match self {
            Self::D1(_) => (1, None),
            Self::D2(_) => (2, None),
            Self::D3(_) => (3, None),
            Self::D1Array(_, layers) => (1, Some(layers)),
            Self::D2Array(_, layers) => (2, Some(layers)),
        }
    }
}

/// The channels of a pixel. A kernel reads a missing colour as 0 and a missing alpha as 1.
///
/// ```
/// # use async_ze::*;
/// assert_eq!(ImageFormat::new(Channels::Rg, ChannelType::Uint8).pixel_bytes(), 2);
/// ```
#[doc(alias = "image_channel_order")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channels {
    /// Red only.
    R,
    /// Red and green.
    Rg,
    /// Red, green, blue and alpha.
    Rgba,
}

/// How a channel is stored. A kernel sees a normalised integer as a float in `0..=1` or `-1..=1`.
///
/// ```
/// # use async_ze::*;
/// assert_eq!(ImageFormat::new(Channels::R, ChannelType::Half).pixel_bytes(), 2);
/// ```
#[doc(alias = "image_channel_type")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are OpenCL's")]
pub enum ChannelType {
    Uint8,
    Uint16,
    Uint32,
    Sint8,
    Sint16,
    Sint32,
    Unorm8,
    Unorm16,
    Snorm8,
    Snorm16,
    Half,
    Float,
}

impl ChannelType {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Uint8 | Self::Sint8 | Self::Unorm8 | Self::Snorm8 => 1,
            Self::Uint16 | Self::Sint16 | Self::Unorm16 | Self::Snorm16 | Self::Half => 2,
            Self::Uint32 | Self::Sint32 | Self::Float => 4,
        }
    }
}

/// How a pixel is stored.
///
/// ```
/// # use async_ze::*;
/// const RGBA8: ImageFormat = ImageFormat::new(Channels::Rgba, ChannelType::Unorm8);
/// assert_eq!(RGBA8.pixel_bytes(), 4);
/// ```
#[doc(alias("cudaChannelFormatDesc", "image_format"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageFormat(Channels, ChannelType);

impl ImageFormat {
    /// The format with these channels, all of one type.
    pub const fn new(channels: Channels, channel_type: ChannelType) -> Self {
        Self(channels, channel_type)
    }

    /// The channels of a pixel.
    pub fn channels(self) -> Channels {
        self.0
    }

    /// The type of each channel.
    pub fn channel_type(self) -> ChannelType {
        self.1
    }

    /// The size of a pixel, in bytes.
    pub fn pixel_bytes(self) -> usize {
        let count = match self.0 {
            Channels::R => 1,
            Channels::Rg => 2,
            Channels::Rgba => 4,
        };
        count * self.1.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageDesc {
    pub shape: ImageShape,
    pub format: ImageFormat,
}

impl ImageDesc {
    /// The size of the pixels without padding, if `device` can have such an image.
    pub fn check(self, device: &DeviceInfo) -> Result<usize> {
        device.require(Feature::Images)?;
        let (extent, (dimensions, layers)) = (self.shape.extent(), self.shape.form());
        if extent.contains(&0) {
            return Err(Error::invalid("an image needs at least one pixel"));
        }
        let (max_edge, max_layers) = device.images.map_or((0, 0), |limits| {
            (limits.max_edge[dimensions - 1], limits.max_layers)
        });
        let fits = extent[..dimensions]
            .iter()
            .all(|edge| *edge <= max_edge as usize)
            && layers.is_none_or(|layers| layers <= max_layers as usize);
        let bytes = extent
            .into_iter()
            .try_fold(self.format.pixel_bytes(), usize::checked_mul);
        bytes.filter(|_| fits).ok_or_else(|| {
            let name = device.name();
            Error::unsupported(format_args!(
                "{name} takes {max_edge} pixels along an edge and {max_layers} layers"
            ))
        })
    }
}

/// How a sampler combines neighbouring pixels.
///
/// ```
/// # use async_ze::*;
/// let smooth = SamplerOptions::new().filter(Filter::Linear);
/// ```
#[doc(alias("cudaTextureFilterMode", "filtering_mode"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The sampler takes the nearest pixel.
    #[default]
    Nearest,
    /// The sampler interpolates. This is for formats that kernels read as floats.
    Linear,
}

/// What a sampler gives for coordinates outside the image.
///
/// ```
/// # use async_ze::*;
/// let tiled = SamplerOptions::new().addressing(Addressing::Repeat).normalized(true);
/// ```
#[doc(alias("cudaTextureAddressMode", "addressing_mode"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// An unspecified value.
    None,
    /// The nearest pixel of the edge.
    #[default]
    ClampToEdge,
    /// Zeros. This is OpenCL's `CLK_ADDRESS_CLAMP`.
    ClampToBorder,
    /// The image again. Needs normalised coordinates.
    Repeat,
    /// The image again, flipped each time. Needs normalised coordinates.
    MirroredRepeat,
}

/// How a [`Sampler`](crate::Sampler) reads. By default it takes the nearest pixel, and its coordinates
/// count pixels and are clamped to the edge.
///
/// ```
/// # use async_ze::*;
/// let options = SamplerOptions::new().filter(Filter::Linear).normalized(true);
/// assert_ne!(options, SamplerOptions::default());
/// ```
#[doc(alias = "cudaTextureDesc")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct SamplerOptions {
    pub(crate) filter: Filter,
    pub(crate) addressing: Addressing,
    pub(crate) normalized: bool,
}

impl SamplerOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the filter.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets what lies outside the image.
    pub fn addressing(self, addressing: Addressing) -> Self {
        Self { addressing, ..self }
    }

    /// Sets whether coordinates run from 0 to 1 across the image, instead of counting pixels.
    pub fn normalized(self, normalized: bool) -> Self {
        Self { normalized, ..self }
    }

    pub(crate) fn check(self) -> Result<()> {
        use Addressing::{MirroredRepeat, Repeat};
        if matches!(self.addressing, Repeat | MirroredRepeat) && !self.normalized {
            return Err(Error::invalid(
                "a sampler that repeats needs normalised coordinates",
            ));
        }
        Ok(())
    }
}
