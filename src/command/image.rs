//! Commands on images. An image is one unit to the hazards, so writing a part counts as updating it.
//! A failure poisons only the pixels concerned, as if the image had them in rows without padding.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::ze_image_handle_t;

use super::copy::{keep_on_device, source};
use super::rows::{MOST_MARKED, Rows};
use super::{Fill, check_lengths};
use crate::device::DeviceInner;
use crate::encode::Encoder;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, Backing, Region, Use, Uses};
use crate::pixels::ImageDesc;
use crate::queue::Command;
use crate::sched::Access;
use crate::ze::{Memory, Rect};

/// A box within an image.
#[derive(Clone)]
pub(crate) struct Pixels {
    pub image: Region,
    pub desc: ImageDesc,
    pub rect: Rect,
}

impl Pixels {
    pub fn bytes(&self) -> usize {
        self.rect
            .extent
            .iter()
            .map(|size| *size as usize)
            .product::<usize>()
            * self.desc.format.pixel_bytes()
    }

    fn used(&self, writes: bool) -> Option<Use<'_>> {
        let access = match self.bytes() {
            0 => return None,
            _ if !writes => Access::Read,
            bytes if bytes == self.image.len() => Access::Write,
            _ => Access::Update,
        };
        self.image.used(access)
    }

    fn add_exact_uses<'a>(&'a self, access: Access, uses: &mut Uses<'a>) {
        let ([width, height, _], pixel) =
            (self.desc.shape.extent(), self.desc.format.pixel_bytes());
        let ([x, y, z], [columns, rows, slices]) = (
            self.rect.origin.map(|n| n as usize),
            self.rect.extent.map(|n| n as usize),
        );
        let rows = Rows {
            start: ((z * height + y) * width + x) * pixel,
            extent: [columns * pixel, rows, slices],
            pitch: [width * pixel, height * width * pixel],
        };
        rows.add_uses(&self.image, access, MOST_MARKED, uses);
    }

    fn on(&self, device: &Arc<DeviceInner>) -> (ze_image_handle_t, Rect) {
        (self.image.allocation.image(device), self.rect)
    }

    fn check_on(&self, device: &DeviceInner) -> Result<()> {
        self.desc.check(device.info()).map(drop)
    }
}

impl fmt::Display for Pixels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} pixels", self.rect.extent)
    }
}

#[derive(Clone)]
pub(crate) struct CopyImage {
    pub from: Pixels,
    pub to: Pixels,
}

impl fmt::Display for CopyImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy of {}", self.from)
    }
}

impl Command for CopyImage {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend(self.from.used(false));
        uses.extend(self.to.used(true));
    }

    fn exact_uses(&self) -> Uses<'_> {
        let mut uses = Uses::new();
        self.from.add_exact_uses(Access::Read, &mut uses);
        self.to.add_exact_uses(Access::Write, &mut uses);
        uses
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        source(used)
    }

    fn size(&self) -> u64 {
        self.to.bytes() as u64
    }

    fn check(&self) -> Result<()> {
        let (Self { from, to }, extent) = (self, self.to.rect.extent);
        if from.desc.format != to.desc.format {
            return Err(Error::invalid(format_args!(
                "formats differ: {:?} and {:?}",
                from.desc.format, to.desc.format
            )));
        }
        if from.rect.extent != extent {
            return Err(Error::invalid(format_args!(
                "extents differ: the destination has {to}"
            )));
        }
        let is_apart = (0..3)
            .any(|axis| from.rect.origin[axis].abs_diff(to.rect.origin[axis]) >= extent[axis]);
        if from.image.overlaps(&to.image) && !is_apart {
            return Err(Error::invalid("the source and the destination overlap"));
        }
        Ok(())
    }

    fn check_on(&self, device: &Arc<DeviceInner>, _: &QueueGroup) -> Result<()> {
        self.from
            .check_on(device)
            .and_then(|()| self.to.check_on(device))
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.to.bytes() == 0 {
            return Ok(());
        }
        let (from, to) = (self.from.on(encoder.device), self.to.on(encoder.device));
        // SAFETY: both images are resident and of one format, and the boxes are within them and apart.
        encoder.transfer(|list, order| unsafe { list.copy_image(from, to, order) })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToImage,
    FromImage,
}

/// A copy between pixels and linear memory that holds them without padding.
pub(crate) struct TransferImage {
    pub pixels: Pixels,
    pub linear: Region,
    pub direction: Direction,
}

impl fmt::Display for TransferImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.direction == Direction::ToImage {
            "write"
        } else {
            "read"
        };
        write!(f, "{name} of {}", self.pixels)
    }
}

impl Command for TransferImage {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        let to_image = self.direction == Direction::ToImage;
        uses.extend(self.linear.used(if to_image {
            Access::Read
        } else {
            Access::Write
        }));
        uses.extend(self.pixels.used(to_image));
    }

    fn exact_uses(&self) -> Uses<'_> {
        let (linear, pixels) = match self.direction {
            Direction::ToImage => (Access::Read, Access::Write),
            Direction::FromImage => (Access::Write, Access::Read),
        };
        let mut uses = self.linear.used(linear).into_iter().collect();
        self.pixels.add_exact_uses(pixels, &mut uses);
        uses
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        source(used)
    }

    fn size(&self) -> u64 {
        self.linear.len() as u64
    }

    fn check(&self) -> Result<()> {
        match self.direction {
            Direction::ToImage => check_lengths("source", self.linear.len(), self.pixels.bytes()),
            Direction::FromImage => check_lengths("image", self.pixels.bytes(), self.linear.len()),
        }
    }

    fn check_on(&self, device: &Arc<DeviceInner>, _: &QueueGroup) -> Result<()> {
        self.pixels.check_on(device)
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.linear.len() == 0 {
            return Ok(());
        }
        let (pixels, linear) = (
            self.pixels.on(encoder.device),
            self.linear.address(encoder.device),
        );
        keep_on_device(encoder, &[&self.linear]);
        // SAFETY: both are resident, the box is within the image, and the region has its size.
        encoder.transfer(|list, order| unsafe {
            match self.direction {
                Direction::ToImage => list.write_image(linear, pixels, order),
                Direction::FromImage => list.read_image(pixels, linear, order),
            }
        })
    }
}

/// Level Zero can't fill an image, so this fills linear memory and copies that.
#[derive(Clone)]
pub(crate) struct FillImage {
    to: Pixels,
    fill: Fill,
    pixel_bytes: usize,
}

impl FillImage {
    pub fn new(to: Pixels, pixel: &[u8], device: &Arc<DeviceInner>, engines: &QueueGroup) -> Self {
        let scratch = Region::whole(Allocation::zeroed(
            device,
            to.bytes(),
            Backing::Memory(Memory::Device),
        ));
        Self {
            to,
            fill: Fill::new(scratch, pixel, device, engines),
            pixel_bytes: pixel.len(),
        }
    }
}

impl fmt::Display for FillImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fill of {}", self.to)
    }
}

impl Command for FillImage {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        self.fill.add_uses(uses);
        uses.extend(self.to.used(true));
    }

    fn exact_uses(&self) -> Uses<'_> {
        let mut uses = self.fill.uses();
        self.to.add_exact_uses(Access::Write, &mut uses);
        uses
    }

    fn size(&self) -> u64 {
        self.to.bytes() as u64
    }

    fn check(&self) -> Result<()> {
        check_lengths("pixel", self.pixel_bytes, self.to.desc.format.pixel_bytes())
    }

    fn check_on(&self, device: &Arc<DeviceInner>, engines: &QueueGroup) -> Result<()> {
        self.to
            .check_on(device)
            .and_then(|()| self.fill.check_on(device, engines))
    }

    fn is_quick(&self, device: &DeviceInner) -> bool {
        self.fill.is_quick(device)
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.to.bytes() == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise, and this command's uses include the fill's.
        unsafe { self.fill.prepend(encoder) }?;
        let (from, to) = (
            self.fill.to.address(encoder.device),
            self.to.on(encoder.device),
        );
        // SAFETY: both are resident, the box is within the image, and the scratch has its size.
        encoder.transfer(|list, order| unsafe { list.write_image(from, to, order) })
    }
}
