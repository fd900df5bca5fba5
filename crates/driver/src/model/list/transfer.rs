//! Copies and fills of memory and images. Each is checked, and turned into a [`Transfer`].

use level_zero_sys::*;

use super::{List, strict};
use crate::engine::{Address, Pattern, Pitched, Transfer};
use crate::model::context::Context;
use crate::model::image::Image;
use crate::model::instance::MAX_PATTERN;
use crate::model::stream::Action;
use crate::model::submit::{Command, CommandOrder, Events};
use crate::model::usage::UsedObjects;
use crate::model::{Result, require};

/// One side of a region copy, as the caller gives it.
pub struct RegionDesc<'a> {
    pub base: Address,
    pub bounds: &'a ze_copy_region_t,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}

/// A region of an image, or all of it.
pub type ImageRegion<'a> = (&'a Image, Option<&'a ze_image_region_t>);

/// Which way a copy between an image and memory goes.
#[derive(Clone, Copy)]
pub enum CopyDirection {
    ToImage,
    FromImage,
}

impl List {
    /// Appends a copy. `source` is the context of the source's memory, if that is not this list's.
    ///
    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    pub unsafe fn append_copy(
        &self,
        (to, from, len): (Address, Address, usize),
        source: Option<&Context>,
        events: Events<'_>,
    ) -> Result {
        let instance = self.header.instance;
        let mut uses = UsedObjects::default();
        self.access(to, len, &mut uses)?;
        match source.filter(|_| instance.strict()) {
            Some(context) => {
                let user = (context.id, &*self.target.device);
                context.driver.memory.access(user, from, len, &mut uses)?;
            }
            None => self.access(from, len, &mut uses)?,
        }
        require!(!instance.strict() || to.0.abs_diff(from.0) >= len; C27: OVERLAPPING_REGIONS,
            "the source and the destination overlap");
        strict::block_for_copy(self, (to, from, len), events.waits)?;
        let transfer = (len > 0).then_some(Transfer::Copy { to, from, len });
        // SAFETY: the caller's promise.
        unsafe { self.append_transfer(transfer, uses, events) }
    }

    /// Checks a pattern's size, which must be done before the pattern is read.
    pub fn check_pattern_size(&self, size: usize) -> Result {
        let most = self.target.group.max_pattern(self.header.instance);
        let tolerated = size > 0 && !self.header.instance.strict();
        require!(tolerated || size.is_power_of_two() && size <= most; C26: INVALID_SIZE,
            "a pattern of {size} bytes is not a power of two up to the queue group's {most}");
        Ok(())
    }

    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    pub unsafe fn append_fill(
        &self,
        to: Address,
        len: usize,
        pattern: &[u8],
        events: Events<'_>,
    ) -> Result {
        let instance = self.header.instance;
        let mut uses = UsedObjects::default();
        self.access(to, len, &mut uses)?;
        if instance.strict() {
            let size = pattern.len();
            require!((to.0 | len).is_multiple_of(size); C26: INVALID_SIZE,
                "the address {:#x} and the length {len} are not multiples of the pattern's {size}", to.0);
            require!(self.target.context.driver.memory.find(to).is_some(); C26: INVALID_ARGUMENT,
                "the destination is in no allocation");
        }
        if !pattern.len().is_power_of_two() || pattern.len() > MAX_PATTERN {
            // SAFETY: the caller's promise.
            return unsafe { self.append_odd_fill(to, len, pattern, events) };
        }
        let pattern = Pattern::from_slice(pattern);
        let transfer = (len > 0).then_some(Transfer::Fill { to, len, pattern });
        // SAFETY: the caller's promise.
        unsafe { self.append_transfer(transfer, uses, events) }
    }

    /// Appends a fill with a pattern that no engine takes. The pattern is written once, and copies
    /// then double it.
    ///
    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    unsafe fn append_odd_fill(
        &self,
        to: Address,
        len: usize,
        pattern: &[u8],
        events: Events<'_>,
    ) -> Result {
        let mut done = 0;
        let step = |transfer| {
            let mut command = Command::new(Action::Transfer(transfer), UsedObjects::default());
            command.order = CommandOrder::Barrier;
            // SAFETY: each step stays within the bytes that the caller promised.
            unsafe { self.append(command, Events::default()) }
        };
        self.append_order(CommandOrder::Barrier, Events::waiting(events.waits))?;
        for piece in pattern[..len.min(pattern.len())].chunks(MAX_PATTERN) {
            let (to, len, mut pattern) = (to.offset(done), piece.len(), Pattern::from_slice(piece));
            pattern.resize(len.next_power_of_two(), 0);
            step(Transfer::Fill { to, len, pattern })?;
            done += len;
        }
        while done < len {
            let (to, from, len) = (to.offset(done), to, done.min(len - done));
            step(Transfer::Copy { to, from, len })?;
            done += len;
        }
        self.append_order(CommandOrder::Barrier, Events::signalling(events.signal))
    }

    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    pub unsafe fn append_region_copy(
        &self,
        to: &RegionDesc<'_>,
        from: &RegionDesc<'_>,
        events: Events<'_>,
    ) -> Result {
        let extent = from.extent();
        require!(to.extent() == extent; C27: INVALID_ARGUMENT,
            "the source's extent is {extent:?}, and the destination's {:?}", to.extent());
        if extent.contains(&0) {
            require!(!self.header.instance.strict(); C27: INVALID_SIZE, "the region is empty");
            return self.append_order(CommandOrder::Free, events);
        }
        let mut uses = UsedObjects::default();
        let to = self.memory_side(to.pitched()?, extent, &mut uses)?;
        let from = self.memory_side(from.pitched()?, extent, &mut uses)?;
        // SAFETY: the caller's promise.
        unsafe { self.append_box(to, from, extent, uses, events) }
    }

    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    pub unsafe fn append_image_copy(
        &self,
        to: ImageRegion<'_>,
        from: ImageRegion<'_>,
        events: Events<'_>,
    ) -> Result {
        let format = |image: &Image| (image.declared.layout, image.declared.r#type);
        let alike = match self.header.instance.strict() {
            true => format(to.0) == format(from.0),
            false => to.0.format.pixel_size == from.0.format.pixel_size,
        };
        require!(alike; C40: INVALID_ARGUMENT, "the images' formats differ");
        let mut uses = UsedObjects::default();
        let (to, room) = self.image_side(to, &mut uses)?;
        let (from, extent) = self.image_side(from, &mut uses)?;
        require!(room == extent; C40: INVALID_ARGUMENT, "the regions' extents differ");
        // SAFETY: the caller's promise.
        unsafe { self.append_box(to, from, extent, uses, events) }
    }

    /// Appends a copy between an image and memory. A pitch of zero means that the memory is tightly
    /// packed.
    ///
    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    pub unsafe fn append_pixel_copy(
        &self,
        direction: CopyDirection,
        pixels: ImageRegion<'_>,
        (start, row_pitch, slice_pitch): (Address, u32, u32),
        events: Events<'_>,
    ) -> Result {
        let mut uses = UsedObjects::default();
        let (image, extent) = self.image_side(pixels, &mut uses)?;
        if extent.contains(&0) {
            // SAFETY: there is no transfer.
            return unsafe { self.append_transfer(None, uses, events) };
        }
        let or_packed = |pitch, packed| if pitch == 0 { packed } else { pitch as usize };
        let row_pitch = or_packed(row_pitch, extent[0]);
        let slice_pitch = or_packed(slice_pitch, row_pitch * extent[1]);
        let memory = Pitched {
            start,
            row_pitch,
            slice_pitch,
        };
        let memory = self.memory_side(memory, extent, &mut uses)?;
        let (to, from) = match direction {
            CopyDirection::ToImage => (image, memory),
            CopyDirection::FromImage => (memory, image),
        };
        // SAFETY: the caller's promise.
        unsafe { self.append_box(to, from, extent, uses, events) }
    }

    fn image_side(
        &self,
        (image, region): ImageRegion<'_>,
        uses: &mut UsedObjects,
    ) -> Result<(Pitched, [usize; 3])> {
        let target = &self.target;
        image.owner.check(&target.context, &target.device)?;
        uses.add(&image.owner.usage);
        image.region(region)
    }

    /// Checks the pitches and bounds of one side of a copy. A pitch is ignored if there is only one
    /// row or slice.
    fn memory_side(
        &self,
        mut side: Pitched,
        extent: [usize; 3],
        uses: &mut UsedObjects,
    ) -> Result<Pitched> {
        let [width, rows, slices] = extent;
        if rows == 1 {
            side.row_pitch = width;
        }
        let slice_len = side.row_pitch * (rows - 1) + width;
        if slices == 1 {
            side.slice_pitch = side.row_pitch * rows;
        }
        require!(side.row_pitch >= width && side.slice_pitch >= slice_len; C27: INVALID_ARGUMENT,
            "pitches of {} and {} bytes are too small for {extent:?}", side.row_pitch, side.slice_pitch);
        let len = (side.slice_pitch * (slices - 1)).saturating_add(slice_len);
        self.access(side.start, len, uses)?;
        Ok(side)
    }

    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    unsafe fn append_box(
        &self,
        to: Pitched,
        from: Pitched,
        extent: [usize; 3],
        uses: UsedObjects,
        events: Events<'_>,
    ) -> Result {
        if extent.contains(&0) {
            // SAFETY: there is no transfer.
            return unsafe { self.append_transfer(None, uses, events) };
        }
        require!(!(self.header.instance.strict() && overlap(to, from, extent));
            C27: OVERLAPPING_REGIONS, "the source and the destination overlap");
        let [width, rows, _] = extent;
        let packed = |side: Pitched| side.row_pitch == width && side.slice_pitch == width * rows;
        let transfer = match packed(to) && packed(from) {
            true => Transfer::Copy {
                to: to.start,
                from: from.start,
                len: extent.iter().product(),
            },
            false => Transfer::CopyRegion { to, from, extent },
        };
        // SAFETY: the caller's promise.
        unsafe { self.append_transfer(Some(transfer), uses, events) }
    }

    /// # Safety
    ///
    /// The transfer is [valid](crate::engine#safety).
    unsafe fn append_transfer(
        &self,
        transfer: Option<Transfer>,
        uses: UsedObjects,
        events: Events<'_>,
    ) -> Result {
        let action = transfer.map_or(Action::Nothing, Action::Transfer);
        // SAFETY: the caller's promise.
        unsafe { self.append(Command::new(action, uses), events) }
    }
}

impl RegionDesc<'_> {
    fn extent(&self) -> [usize; 3] {
        let bounds = self.bounds;
        [bounds.width, bounds.height, bounds.depth.max(1)].map(|n| n as usize)
    }

    fn pitched(&self) -> Result<Pitched> {
        let bounds = self.bounds;
        let row_pitch = self.row_pitch as usize;
        let is_flat = bounds.depth == 0;
        let slice_pitch = if is_flat { 0 } else { self.slice_pitch } as usize;
        require!(self.base.0 != 0; C44: INVALID_NULL_POINTER, "an address is null");
        require!(row_pitch > 0 || slice_pitch == 0; C27: INVALID_ARGUMENT,
            "there is a slice pitch without a row pitch");
        let start = (self.base.offset(bounds.originX as usize))
            .offset(bounds.originY as usize * row_pitch)
            .offset(bounds.originZ as usize * slice_pitch);
        Ok(Pitched {
            start,
            row_pitch,
            slice_pitch,
        })
    }
}

/// Whether two boxes share a byte. The rows of each are in ascending order.
fn overlap(a: Pitched, b: Pitched, [width, rows, slices]: [usize; 3]) -> bool {
    let (mut in_a, mut in_b) = (0, 0);
    while in_a.max(in_b) < rows * slices {
        let (row_a, row_b) = (a.row(in_a, rows), b.row(in_b, rows));
        if row_a.0.abs_diff(row_b.0) < width {
            return true;
        }
        *(if row_a < row_b { &mut in_a } else { &mut in_b }) += 1;
    }
    false
}
