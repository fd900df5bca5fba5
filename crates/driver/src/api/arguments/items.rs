//! Arrays that a call fills, and the count that says how much room they have.

use level_zero_sys::*;

use super::tagged::{Properties, Tagged};
use super::{Argument, Out, non_null};
use crate::api::call::ApiCall;
use crate::model::{Result, error};

/// The count before an array of [`Items`]. The caller passes the array's capacity in it, and the
/// driver writes back the number of items.
pub struct Capacity<N = u32>(Out<N>);

impl<N: Copy + TryInto<usize>> Argument<*mut N> for Capacity<N> {
    unsafe fn new(raw: *mut N, name: &'static str, call: &ApiCall) -> Result<Self> {
        let count = non_null(raw, name)?;
        // SAFETY: the caller's promise.
        call.count
            .set(unsafe { count.read() }.try_into().unwrap_or(0));
        Ok(Self(Out(count)))
    }
}

/// An optional array of results, with the [`Capacity`] before it.
pub struct Items<T> {
    first: *mut T,
    room: usize,
    strict: bool,
}

impl<T> Argument<*mut T> for Items<T> {
    unsafe fn new(first: *mut T, _: &'static str, call: &ApiCall) -> Result<Self> {
        let room = if first.is_null() { 0 } else { call.count.get() };
        Ok(Self {
            first,
            room,
            strict: call.strict(),
        })
    }
}

impl<T> Items<T> {
    /// Writes the count, and returns a pointer for each item that fits. If the capacity is zero,
    /// the count is the number of items that exist.
    fn places<N: TryFrom<usize>>(
        self,
        room: Capacity<N>,
        total: usize,
    ) -> Result<impl Iterator<Item = *mut T>> {
        let written = total.min(self.room);
        let count = N::try_from(if self.room == 0 { total } else { written });
        (room.0).set(count.map_err(|_| error!(INVALID_SIZE, "{total} items are too many"))?)?;
        Ok((0..written).map(move |at| self.first.wrapping_add(at)))
    }

    pub fn set<N: TryFrom<usize>>(
        self,
        room: Capacity<N>,
        items: impl IntoIterator<Item = T>,
    ) -> Result {
        let items = Vec::from_iter(items);
        for (place, item) in self.places(room, items.len())?.zip(items) {
            // SAFETY: the place is within the room that the caller promised.
            unsafe { place.write(item) };
        }
        Ok(())
    }
}

impl<T: Tagged> Items<T> {
    /// Like [`set`](Self::set), but keeps each structure's tag and chain.
    pub fn fill(self, room: Capacity, items: &[T]) -> Result {
        let strict = self.strict;
        for (place, &item) in self.places(room, items.len())?.zip(items) {
            // SAFETY: the place is within the room that the caller promised.
            unsafe { Properties::of(place, "an item", strict) }?.fill(item);
        }
        Ok(())
    }
}

impl Items<c_char> {
    /// Writes text that always ends in a zero, cut short if need be.
    pub fn set_text<N: TryFrom<usize>>(self, room: Capacity<N>, text: &str) -> Result {
        let kept = self.room.checked_sub(1).unwrap_or(text.len());
        let bytes = text.bytes().take(kept).chain([0]);
        self.set(room, bytes.map(|byte| byte as c_char))
    }
}

impl Items<*mut c_char> {
    /// The array of characters that the first item points at. The capacity is that of this inner
    /// array.
    pub fn indirect(self) -> Items<c_char> {
        let first = if self.room > 0 {
            // SAFETY: the capacity is not zero, so the caller promised a pointer there.
            unsafe { *self.first }
        } else {
            std::ptr::null_mut()
        };
        let room = if first.is_null() { 0 } else { self.room };
        Items {
            first,
            room,
            strict: self.strict,
        }
    }
}
