//! What the bindings of `async-ze-build` expand to.
//!
//! Their `unsafe` is in these macros, since `forbid(unsafe_code)` does not look into another crate's.
//! Each is sound for any input.

/// Includes the bindings that `async-ze-build` has made of the kernel file with this stem. The
/// [guide](crate::guide) has an example.
#[macro_export]
macro_rules! include_kernels {
    ($stem:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $stem, ".rs"));
    };
}

/// Defines `bind` for the kernel of this name.
#[doc(hidden)]
#[macro_export]
macro_rules! generated_bind {
    ($name:literal, $kernel:ty) => {
        /// The kernel, unchecked, from a module that was built from `SPIRV`.
        ///
        /// # Safety
        ///
        /// As for `Module::kernel`.
        pub unsafe fn bind(module: &$crate::Module) -> $crate::Result<$kernel> {
            // SAFETY: the caller's promise.
            unsafe { module.kernel($name) }
        }
    };
}

/// Makes a struct `Pod`, given all its fields.
///
/// ```
/// #![forbid(unsafe_code)]
/// #[derive(Clone, Copy)]
/// struct Pair { a: u32, b: f32 }
/// async_ze::generated_pod!(Pair { a, b });
/// assert_eq!(<Pair as async_ze::Zeroable>::zeroed().a, 0);
/// ```
///
/// It refuses a gap, and a field that is not `Pod`:
///
/// ```compile_fail,E0080
/// #[derive(Clone, Copy)]
/// struct Pair { a: u32, b: u8 }
/// async_ze::generated_pod!(Pair { a, b });
/// ```
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy)]
/// struct Pair { a: u32, b: char }
/// async_ze::generated_pod!(Pair { a, b });
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! generated_pod {
    ($name:ident { $($field:ident),* }) => {
        const _: () = {
            let mut size = 0;
            $(size += $crate::size_of_field(|whole: $name| whole.$field);)*
            let _ = |$name { $($field: _),* }: $name| ();
            ::core::assert!(size == ::core::mem::size_of::<$name>());
        };
        // SAFETY: the pattern shows that these are its fields. Each is `Pod`, and they leave no gap.
        unsafe impl $crate::Pod for $name {}
        // SAFETY: as for `Pod`.
        unsafe impl $crate::Zeroable for $name {}
    };
}

#[doc(hidden)]
pub const fn size_of_field<S, F: bytemuck::Pod>(_: fn(S) -> F) -> usize {
    size_of::<F>()
}
