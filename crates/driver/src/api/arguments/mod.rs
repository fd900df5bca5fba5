//! Values, strings and arrays as arguments. Each type here stands for a promise that the caller
//! makes about a raw argument, and lives only during the call.

pub mod handle;
pub mod items;
pub mod tagged;

use std::ffi::CStr;
use std::ops::Deref;
use std::ptr::NonNull;
use std::time::Duration;

use level_zero_sys::*;

use super::call::ApiCall;
use crate::engine::Address;
use crate::model::{Result, error, require};

/// A parameter's type, made from the raw argument.
pub trait Argument<Raw>: Sized {
    /// # Safety
    ///
    /// `raw` is null, or is what this type's description says until the result is dropped.
    unsafe fn new(raw: Raw, name: &'static str, call: &ApiCall) -> Result<Self>;
}

/// Implements [`Argument`] where no pointer is followed.
macro_rules! plain {
    ($($type:ty: |$raw:ident: $from:ty| $value:expr,)*) => {$(
        impl Argument<$from> for $type {
            unsafe fn new($raw: $from, _: &'static str, _: &ApiCall) -> Result<Self> {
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
    unsafe fn new(raw: *const T, _: &'static str, _: &ApiCall) -> Result<Self> {
        Ok(raw.into())
    }
}

impl<T> Argument<*mut T> for Address {
    unsafe fn new(raw: *mut T, _: &'static str, _: &ApiCall) -> Result<Self> {
        Ok(raw.into())
    }
}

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
    unsafe fn new(raw: *const T, name: &'static str, _: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { non_null(raw, name)?.as_ref() })
    }
}

impl<T> Argument<*const T> for Option<&T> {
    unsafe fn new(raw: *const T, _: &'static str, _: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { raw.as_ref() })
    }
}

/// A C string. Bytes that are not UTF-8 are replaced, so such a string matches no name.
pub struct Text(pub String);

impl Argument<*const c_char> for Text {
    unsafe fn new(raw: *const c_char, name: &'static str, _: &ApiCall) -> Result<Self> {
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
    unsafe fn new(raw: *mut T, name: &'static str, _: &ApiCall) -> Result<Self> {
        non_null(raw, name).map(Self)
    }
}

impl<T> Argument<*mut T> for Option<Out<T>> {
    unsafe fn new(raw: *mut T, _: &'static str, _: &ApiCall) -> Result<Self> {
        Ok(NonNull::new(raw).map(Out))
    }
}

impl<T> Out<T> {
    /// Writes the result. This always returns `Ok`, so that a function can end with it.
    pub fn set(self, value: T) -> Result {
        // SAFETY: the caller of `Argument::new` promised a place for a `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// An argument that gives the length of the arrays after it.
pub struct Count;

impl Argument<u32> for Count {
    unsafe fn new(raw: u32, _: &'static str, call: &ApiCall) -> Result<Self> {
        call.count.set(raw as usize);
        Ok(Self)
    }
}

/// Values to read, as many as the [`Count`] before them.
pub struct Array<'a, T>(&'a [T]);

impl<T> Argument<*const T> for Array<'_, T> {
    unsafe fn new(raw: *const T, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { slice(raw, call.count.get(), name) }.map(Self)
    }
}

impl<T> Argument<*mut T> for Array<'_, T> {
    unsafe fn new(raw: *mut T, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(raw.cast_const(), name, call) }
    }
}

impl<T> Argument<*const T> for Option<Array<'_, T>> {
    unsafe fn new(raw: *const T, name: &'static str, call: &ApiCall) -> Result<Self> {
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

/// Copies text into a fixed array, and cuts it short so that a zero always ends it.
pub fn fixed_text<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|at| {
        text.get(at)
            .filter(|_| at + 1 < N)
            .map_or(0, |&b| b as c_char)
    })
}
