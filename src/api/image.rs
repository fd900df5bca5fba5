//! Images and samplers.

use std::fmt;
use std::sync::Arc;

use super::Device;
use super::rect::{check_box, padded};
use crate::command::{Pixels, SamplerCore};
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::memory::{Allocation, Backing, Region, UserRef};
use crate::pixels::{ImageDesc, ImageFormat, ImageShape, SamplerOptions};
use crate::ze::Rect;

/// Pixels that kernels read through samplers, or write.
///
/// Commands are ordered by the whole image: one that writes any part follows all earlier commands on
/// it.
///
/// ```
/// # use async_ze::{ChannelType, Channels, Device, Feature, ImageFormat, ImageShape};
/// # futures::executor::block_on(async {
/// let device = Device::select("cpu")?;
/// # if !device.info().supports(Feature::Images) { return Ok(()) }
/// let grey = ImageFormat::new(Channels::R, ChannelType::Unorm8);
/// let (queue, image) = (device.queue()?, device.image(ImageShape::D2([3, 2]), grey).await?);
/// queue.fill_image(image.region([1, 0], [1, 2])?, 255_u8).detach();
/// assert_eq!(queue.read_image::<u8>(&image).await?, [0, 255, 0, 0, 255, 0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUarray", "cudaArray_t", "texture", "unsampled_image"))]
#[doc(alias = "sampled_image")]
#[derive(Clone)]
pub struct Image {
    pub(super) region: Region,
    pub(super) desc: ImageDesc,
    user_ref: UserRef,
}

impl Image {
    /// The image's dimensions.
    pub fn shape(&self) -> ImageShape {
        self.desc.shape
    }

    /// How the pixels are stored.
    pub fn format(&self) -> ImageFormat {
        self.desc.format
    }

    /// The device that the image was made on.
    pub fn device(&self) -> Device {
        Device::of(&self.region.allocation.home)
    }

    /// Gives the image a name for errors and traces.
    #[must_use]
    pub fn labelled(self, label: &str) -> Self {
        *self.region.allocation.label.lock() = Some(label.into());
        self
    }

    /// A box of `extent` pixels at `origin`, in the coordinates of [`ImageShape::extent`]. A coordinate
    /// that is left out has the origin 0 and the extent 1.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if the box is not within the image.
    pub fn region<const N: usize>(
        &self,
        origin: [usize; N],
        extent: [usize; N],
    ) -> Result<ImageRegion> {
        let (origin, extent) = (padded(origin, 0), padded(extent, 1));
        check_box(self.desc.shape.extent(), origin, extent)?;
        Ok(self.part(origin, extent))
    }

    fn part(&self, origin: [usize; 3], extent: [usize; 3]) -> ImageRegion {
        // The casts lose nothing, because the image is within its device's 32-bit limits.
        let rect = Rect {
            origin: origin.map(|at| at as u32),
            extent: extent.map(|size| size as u32),
        };
        ImageRegion {
            pixels: Pixels {
                image: self.region.clone(),
                desc: self.desc,
                rect,
            },
            _user_ref: self.user_ref.clone(),
        }
    }

    pub(super) fn over(allocation: &Arc<Allocation>, desc: ImageDesc) -> Self {
        Self {
            region: Region::whole(allocation.clone()),
            desc,
            user_ref: UserRef::new(allocation),
        }
    }

    pub(super) async fn allocate(device: Arc<DeviceInner>, desc: ImageDesc) -> Result<Self> {
        let allocate = async {
            let allocation =
                Allocation::zeroed(&device, desc.check(device.info())?, Backing::Image(desc));
            Ok::<_, Error>(Self::over(&allocation.make_resident_at_home().await?, desc))
        };
        allocate
            .await
            .map_err(|error| error.during(format_args!("image of {:?}", desc.shape)))
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image")
            .field(&self.shape())
            .field(&self.format())
            .finish()
    }
}

/// A box of pixels, made by [`Image::region`]. An `&Image` converts to the region of all its pixels.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = Device::select("cpu")?;
/// # let queue = device.queue()?;
/// # let grey = ImageFormat::new(Channels::R, ChannelType::Uint8);
/// let image = device.image(ImageShape::D2([2, 2]), grey).await?;
/// queue.write_image(&image, [1_u8, 2, 3, 4]).detach();
/// let right_column = image.region([1, 0], [1, 2])?;
/// assert_eq!(queue.read_image::<u8>(right_column).await?, [2, 4]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct ImageRegion {
    pub(super) pixels: Pixels,
    _user_ref: UserRef,
}

impl From<&Image> for ImageRegion {
    fn from(image: &Image) -> Self {
        image.part([0; 3], image.desc.shape.extent())
    }
}

impl From<&ImageRegion> for ImageRegion {
    fn from(region: &ImageRegion) -> Self {
        region.clone()
    }
}

impl fmt::Debug for ImageRegion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pixels, .. } = self;
        write!(f, "ImageRegion({pixels} at {:?})", pixels.rect.origin)
    }
}

/// How a kernel reads an image between and outside its pixels.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = Device::select("cpu")?;
/// let options = SamplerOptions::new().filter(Filter::Linear);
/// assert_eq!(device.sampler(options).await?.options(), options);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUtexObject", "cudaTextureObject_t", "image_sampler"))]
#[derive(Clone)]
pub struct Sampler {
    pub(super) core: Arc<SamplerCore>,
    pub(super) home: Arc<DeviceInner>,
}

impl Sampler {
    /// The options that the sampler was made with.
    pub fn options(&self) -> SamplerOptions {
        self.core.options
    }

    pub(super) fn create(
        device: &Arc<DeviceInner>,
        options: SamplerOptions,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let sampler = Self {
            core: Arc::new(SamplerCore::new(options)),
            home: device.clone(),
        };
        device.run(async move {
            options.check()?;
            let Self { core, home } = &sampler;
            let made = home.allocator.making_room(|| core.make(home).map(drop));
            made.await.map_err(|error| error.during("sampler"))?;
            Ok(sampler)
        })
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sampler").field(&self.options()).finish()
    }
}
