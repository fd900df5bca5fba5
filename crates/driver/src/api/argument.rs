//! Values, strings and arrays as arguments. Each type here stands for one promise of the caller's about a raw
//! argument, and lives only during the call.

use std::ffi::CStr;
use std::ops::Deref;
use std::ptr::NonNull;
use std::time::Duration;

use level_zero_sys::*;

use super::call::Call;
use super::tagged::{Properties, Tagged};
use crate::engine::Address;
use crate::model::{Result, error, require};

/// A parameter's type, made from the raw argument.
pub trait Argument<Raw>: Sized {
    /// # Safety
    ///
    /// `raw` is what this type's description says, or null, until the result is dropped.
    unsafe fn new(raw: Raw, name: &'static str, call: &Call) -> Result<Self>;
}

/// Implements [`Argument`] where no pointer is followed.
macro_rules! plain {
    ($($type:ty: |$raw:ident: $from:ty| $value:expr,)*) => {$(
        impl Argument<$from> for $type {
            #[inline]
            unsafe fn new($raw: $from, _: &'static str, _: &Call) -> Result<Self> {
                Ok($value)
            }
        }
    )*};
}

/// How long to wait; `None` is for ever.
pub type Timeout = Option<Duration>;

plain! {
    u32: |raw: u32| raw,
    u64: |raw: u64| raw,
    usize: |raw: usize| raw,
    ze_memory_advice_t: |raw: ze_memory_advice_t| raw,
    [u32; 3]: |raw: ze_group_count_t| group_count(&raw),
    [u32; 3]: |raw: ze_group_size_t| [raw.groupSizeX, raw.groupSizeY, raw.groupSizeZ],
    Timeout: |raw: u64| (raw != u64::MAX).then(|| Duration::from_nanos(raw)),
}

pub fn group_count(count: &ze_group_count_t) -> [u32; 3] {
    [count.groupCountX, count.groupCountY, count.groupCountZ]
}

impl<T> Argument<*const T> for Address {
    #[inline]
    unsafe fn new(raw: *const T, _: &'static str, _: &Call) -> Result<Self> {
        Ok(raw.into())
    }
}

impl<T> Argument<*mut T> for Address {
    #[inline]
    unsafe fn new(raw: *mut T, _: &'static str, _: &Call) -> Result<Self> {
        Ok(raw.into())
    }
}

#[inline]
pub fn non_null<T>(raw: *const T, name: &str) -> Result<NonNull<T>> {
    NonNull::new(raw.cast_mut()).ok_or_else(|| error!(C44: INVALID_NULL_POINTER, "{name} is null"))
}

/// Checks that no unknown bit is set; `last` is the highest that is known.
pub fn check_flags(flags: u32, last: u32) -> Result {
    require!(flags < last << 1; C44: INVALID_ENUMERATION, "the flags {flags:#x} have unknown bits");
    Ok(())
}

/// A value to read.
impl<T> Argument<*const T> for &T {
    #[inline]
    unsafe fn new(raw: *const T, name: &'static str, _: &Call) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { non_null(raw, name)?.as_ref() })
    }
}

impl<T> Argument<*const T> for Option<&T> {
    #[inline]
    unsafe fn new(raw: *const T, _: &'static str, _: &Call) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { raw.as_ref() })
    }
}

/// A string. Bytes that are not UTF-8 match no name.
pub struct Text(pub String);

impl Argument<*const c_char> for Text {
    unsafe fn new(raw: *const c_char, name: &'static str, _: &Call) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::of(raw, name) }
    }
}

impl Text {
    /// # Safety
    ///
    /// `raw` is null or a C string.
    pub unsafe fn of(raw: *const c_char, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let text = unsafe { CStr::from_ptr(non_null(raw, name)?.as_ptr()) };
        Ok(Self(text.to_string_lossy().into_owned()))
    }
}

/// A place for one result.
pub struct Out<T>(NonNull<T>);

impl<T> Argument<*mut T> for Out<T> {
    #[inline]
    unsafe fn new(raw: *mut T, name: &'static str, _: &Call) -> Result<Self> {
        non_null(raw, name).map(Self)
    }
}

impl<T> Argument<*mut T> for Option<Out<T>> {
    #[inline]
    unsafe fn new(raw: *mut T, _: &'static str, _: &Call) -> Result<Self> {
        Ok(NonNull::new(raw).map(Out))
    }
}

impl<T> Out<T> {
    /// Always succeeds, so that a function can end with it.
    #[inline]
    pub fn set(self, value: T) -> Result {
        // SAFETY: the promise that this was made with.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// The length of the arrays that follow it.
pub struct Count;

impl Argument<u32> for Count {
    #[inline]
    unsafe fn new(raw: u32, _: &'static str, call: &Call) -> Result<Self> {
        call.count.set(raw as usize);
        Ok(Self)
    }
}

/// Values to read, as many as the [`Count`] before them.
pub struct Array<'a, T>(&'a [T]);

impl<T> Argument<*const T> for Array<'_, T> {
    #[inline]
    unsafe fn new(raw: *const T, name: &'static str, call: &Call) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { slice(raw, call.count.get(), name) }.map(Self)
    }
}

impl<T> Argument<*mut T> for Array<'_, T> {
    unsafe fn new(raw: *mut T, name: &'static str, call: &Call) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(raw.cast_const(), name, call) }
    }
}

impl<T> Argument<*const T> for Option<Array<'_, T>> {
    unsafe fn new(raw: *const T, name: &'static str, call: &Call) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!raw.is_null())
            .then(|| unsafe { Array::new(raw, name, call) })
            .transpose()
    }
}

impl<T> Deref for Array<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

/// # Safety
///
/// `raw` is null or points at `len` values that last for `'a`.
#[inline]
pub unsafe fn slice<'a, T>(raw: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    match len {
        0 => Ok(&[]),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(non_null(raw, name)?.as_ptr(), len) }),
    }
}

/// The room in the [`Items`] that follow it, and then the place for their number.
pub struct Room<N = u32>(Out<N>);

impl<N: Copy + TryInto<usize>> Argument<*mut N> for Room<N> {
    unsafe fn new(raw: *mut N, name: &'static str, call: &Call) -> Result<Self> {
        let count = non_null(raw, name)?;
        // SAFETY: the caller's promise.
        call.count
            .set(unsafe { count.read() }.try_into().unwrap_or(0));
        Ok(Self(Out(count)))
    }
}

/// An optional array of results, with the [`Room`] before it.
pub struct Items<T> {
    first: *mut T,
    room: usize,
    strict: bool,
}

impl<T> Argument<*mut T> for Items<T> {
    unsafe fn new(first: *mut T, _: &'static str, call: &Call) -> Result<Self> {
        let room = if first.is_null() { 0 } else { call.count.get() };
        Ok(Self {
            first,
            room,
            strict: call.strict(),
        })
    }
}

impl<T> Items<T> {
    /// Reports how many items are written, or with no room how many there are, and gives a place
    /// for each that fits.
    fn places<N: TryFrom<usize>>(
        self,
        room: Room<N>,
        total: usize,
    ) -> Result<impl Iterator<Item = *mut T>> {
        let written = total.min(self.room);
        let count = N::try_from(if self.room == 0 { total } else { written });
        (room.0).set(count.map_err(|_| error!(INVALID_SIZE, "{total} items are too many"))?)?;
        Ok((0..written).map(move |at| self.first.wrapping_add(at)))
    }

    pub fn set<N: TryFrom<usize>>(
        self,
        room: Room<N>,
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
    pub fn fill(self, room: Room, items: &[T]) -> Result {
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
    pub fn set_text<N: TryFrom<usize>>(self, room: Room<N>, text: &str) -> Result {
        let kept = self.room.checked_sub(1).unwrap_or(text.len());
        self.set(
            room,
            text.bytes()
                .take(kept)
                .chain([0])
                .map(|byte| byte as c_char),
        )
    }
}

impl Items<*mut c_char> {
    /// The array that the first item points at, which the room then applies to.
    pub fn indirect(self) -> Items<c_char> {
        let first = if self.room > 0 {
            // SAFETY: the caller promised a pointer there, since it promised room.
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

/// Text in a fixed array that ends in a zero.
pub fn fixed_text<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|at| {
        text.get(at)
            .filter(|_| at + 1 < N)
            .map_or(0, |&b| b as c_char)
    })
}
