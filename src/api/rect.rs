//! Rectangles within buffers.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::Buffer;
use crate::command::Pitched;
use crate::error::{Error, Result};
use crate::memory::UserRef;

/// A box of elements within a [`Buffer`], made by [`Buffer::rect`].
///
/// ```
/// # futures::executor::block_on(async {
/// let device = async_ze::Device::best()?;
/// let (queue, matrix) = (device.queue()?, device.alloc::<u8>(9).await?);
/// queue.write_rect(&matrix.rect([3, 3], [1, 1], [2, 2])?, [1, 2, 3, 4]).detach();
/// assert_eq!(queue.read(&matrix).await?, [0, 0, 0, 0, 1, 2, 0, 3, 4]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "cudaPitchedPtr")]
#[derive(Clone)]
pub struct BufferRect<T> {
    pub(super) pitched: Pitched,
    _user_ref: UserRef,
    element: PhantomData<fn() -> T>,
}

/// Extends `given` to three coordinates with `rest`.
pub(super) fn padded<const N: usize>(given: [usize; N], rest: usize) -> [usize; 3] {
    const { assert!(matches!(N, 1..=3), "there are one to three coordinates") };
    std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(rest))
}

pub(super) fn check_box(shape: [usize; 3], origin: [usize; 3], extent: [usize; 3]) -> Result<()> {
    if (0..3).all(|axis| origin[axis] <= shape[axis] && extent[axis] <= shape[axis] - origin[axis])
    {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "the extent {extent:?} at {origin:?} is out of bounds for the shape {shape:?}"
    )))
}

impl<T: Pod> BufferRect<T> {
    pub(super) fn new<const N: usize>(
        buffer: &Buffer<T>,
        shape: [usize; N],
        origin: [usize; N],
        extent: [usize; N],
    ) -> Result<Self> {
        let (shape, origin, extent) = (padded(shape, 1), padded(origin, 0), padded(extent, 1));
        let (elements, len) = (
            shape.into_iter().try_fold(1, usize::checked_mul),
            buffer.len(),
        );
        if elements.is_none_or(|elements| elements > len) {
            return Err(Error::invalid(format_args!(
                "the shape {shape:?} is larger than the buffer of {len} elements"
            )));
        }
        check_box(shape, origin, extent)?;
        let of = |span, extent, pitch| Self {
            pitched: Pitched {
                span: buffer.region.part(span),
                extent,
                pitch,
            },
            _user_ref: buffer.user_ref.clone(),
            element: PhantomData,
        };
        if extent.contains(&0) {
            return Ok(of(0..0, [0; 3], [0; 2]));
        }
        let (size, row) = (size_of::<T>(), shape[0] * size_of::<T>());
        let offset = |[x, y, z]: [usize; 3]| x * size + (y + z * shape[1]) * row;
        let last = std::array::from_fn(|axis| origin[axis] + extent[axis] - 1);
        // A single slice never uses its pitch, so it gets the smallest, lest it exceed 32 bits.
        let slice = row * if extent[2] == 1 { extent[1] } else { shape[1] };
        let narrow = |bytes: usize| {
            u32::try_from(bytes).map_err(|_| {
                Error::invalid("a rectangle's slices must span less than 4 GiB, and number fewer")
            })
        };
        let [width, rows, slices] = [extent[0] * size, extent[1], extent[2]].map(narrow);
        let (span, pitch) = (
            offset(origin)..offset(last) + size,
            [narrow(row)?, narrow(slice)?],
        );
        Ok(of(span, [width?, rows?, slices?], pitch))
    }
}

impl<T> fmt::Debug for BufferRect<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BufferRect({:?} bytes)", self.pitched.extent)
    }
}
