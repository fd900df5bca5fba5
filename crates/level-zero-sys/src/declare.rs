//! The macro that turns a compact list of C declarations into Rust items.

/// Declares items of the form `kind name { body }`, where the kind is one of those of [`item!`].
macro_rules! declare {
    ($($(#[$doc:meta])* $kind:ident $name:ident $(: $tag:ident)? { $($body:tt)* })*) => {
        $(item! { $kind $(#[$doc])* $name $(: $tag)? { $($body)* } })*

        #[cfg(test)]
        pub(crate) fn describe(checks: &mut crate::header_test::Checks) {
            $(describe! { checks $kind $name { $($body)* } })*
        }
    };
}

/// Tells the header test what one item claims.
#[cfg(test)]
macro_rules! describe {
    ($checks:ident handle $name:ident {}) => {
        $checks.layout::<$name>(stringify!($name));
    };
    ($checks:ident enum $name:ident { $($constant:ident = $value:expr,)* }) => {
        $checks.layout::<$name>(stringify!($name));
        $($checks.constant(stringify!($constant), $constant.0.into());)*
    };
    ($checks:ident flags $name:ident { $($constant:ident = $value:expr,)* }) => {
        $checks.layout::<$name>(stringify!($name));
        $($checks.constant(stringify!($constant), $constant.into());)*
    };
    ($checks:ident const $type:ident { $($constant:ident = $value:expr,)* }) => {
        $($checks.constant(stringify!($constant), $constant as u64);)*
    };
    ($checks:ident names $group:ident { $($constant:ident = $value:expr,)* }) => {
        $($checks.text(stringify!($constant), $constant);)*
    };
    ($checks:ident struct $name:ident { $($field:ident: $type:ty,)* }) => {
        $checks.layout::<$name>(stringify!($name));
        $($checks.field(
            stringify!($name),
            stringify!($field),
            stringify!($type),
            std::mem::offset_of!($name, $field),
        );)*
    };
}

macro_rules! item {
    (handle $(#[$doc:meta])* $name:ident {}) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        // SAFETY: a handle is only a name; every use of it is an unsafe call with its own rules.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl $name {
            /// Whether this names no object.
            pub const fn is_null(self) -> bool {
                self.0.is_null()
            }
        }
    };
    (enum $(#[$doc:meta])* $name:ident { $($constant:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        $(
            #[doc = concat!("A value of [`", stringify!($name), "`].")]
            pub const $constant: $name = $name($value);
        )*

        impl $name {
            /// The C name of this value, unless it is newer than these declarations.
            pub fn name(self) -> Option<&'static str> {
                const KNOWN: &[($name, &str)] = &[$(($constant, stringify!($constant))),*];
                KNOWN.iter().find(|(value, _)| *value == self).map(|(_, name)| *name)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({:#x})", stringify!($name), self.0),
                }
            }
        }
    };
    (flags $(#[$doc:meta])* $name:ident { $($constant:ident = $value:expr,)* }) => {
        $(#[$doc])*
        pub type $name = u32;

        $(
            #[doc = concat!("A bit of [`", stringify!($name), "`].")]
            pub const $constant: $name = $value;
        )*
    };
    (const #[$doc:meta] $type:ident { $($constant:ident = $value:expr,)* }) => {
        $(#[$doc] pub const $constant: $type = $value;)*
    };
    (names #[$doc:meta] $group:ident { $($constant:ident = $value:expr,)* }) => {
        $(#[$doc] pub const $constant: &CStr = $value;)*
    };
    (struct $(#[$doc:meta])* $name:ident $(: $tag:ident)? { $($field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs, reason = "the fields are those of the specification")]
        pub struct $name {
            $(
                #[doc = concat!("[`", stringify!($tag), "`] by default.")]
                pub stype: ze_structure_type_t,
            )?
            $(pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $(stype: $tag,)?
                    // SAFETY: every field is made of integers and raw pointers.
                    ..unsafe { std::mem::zeroed() }
                }
            }
        }
    };
}
