//! The C entry points.
//!
//! Each is generated from `level-zero-sys`'s list of functions. An entry point turns its raw
//! arguments into the types of [`arguments`], which is where the caller's pointers are trusted. It
//! then runs the body of the same name in [`functions`], under [`call::enter`].

#![allow(non_snake_case, reason = "the names are the specification's")]
#![allow(clippy::too_many_arguments, reason = "so are the signatures")]

mod arguments;
mod call;
mod functions;
mod version;

use level_zero_sys::*;

use self::arguments::{Argument, handle};
use self::call::Success;
pub use self::handle::Object;
use crate::model::instance::Function;

/// The bodies of all entry points. The one that looks up an entry point by name is defined here,
/// because it needs the table.
mod body {
    use super::functions::prelude::*;
    pub(super) use super::functions::*;
    use super::version;

    pub fn zeDriverGetExtensionFunctionAddress(
        driver: Shared<Driver>,
        Text(name): Text,
        out: Out<*mut c_void>,
    ) -> Result {
        let profile = &driver.header.instance.profile;
        let found = super::address_of(&name)
            .filter(|(function, _)| version::check(profile, *function).is_ok());
        out.set(found.map_or(std::ptr::null_mut(), |(_, address)| address))?;
        require!(found.is_some(); INVALID_ARGUMENT, "the driver has no function {name:?}");
        Ok(())
    }
}

/// Finds the instance that a call is for. All but a few functions have a handle as their first
/// argument.
macro_rules! instance {
    (zeInit $($argument:ident)*) => {
        None
    };
    (zeInitDrivers $($argument:ident)*) => {
        None
    };
    (zeDriverGet $($argument:ident)*) => {
        None
    };
    (zeModuleDynamicLink $count:ident $modules:ident $log:ident) => {
        // SAFETY: the caller passes `count` handles.
        unsafe {
            $modules
                .as_ref()
                .filter(|_| $count > 0)
                .and_then(|m| handle::instance(m.0))
        }
    };
    ($name:ident $first:ident $($argument:ident)*) => {
        // SAFETY: the caller passes a handle of this driver, or null.
        unsafe { handle::instance($first.0) }
    };
}

macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        $(unsafe extern "C" fn $name($($argument: $type),*) -> ze_result_t {
            call::enter(Function::$name, instance!($name $($argument)*), |call| {
                $(
                    // SAFETY: the caller keeps to the specification, and the type of the body's
                    // parameter promises no more than that does.
                    let $argument = unsafe { Argument::new($argument, stringify!($argument), call)? };
                )*
                call.admit()?;
                #[allow(unused_unsafe, reason = "only some bodies follow addresses")]
                // SAFETY: the caller keeps to the specification.
                unsafe { body::$name($($argument),*) }.map(Success::code)
            })
        })*

        pub static API: Api = {
            let mut api = Api::EMPTY;
            $(api.$name = Some($name);)*
            api
        };

        /// The table without the functions that came after `version`.
        pub fn up_to(version: ze_api_version_t) -> Api {
            let mut api = Api::EMPTY;
            $(api.$name = API.$name.filter(|_| version::is_in(Function::$name, version));)*
            api
        }

        /// The entry point of that name.
        fn address_of(name: &str) -> Option<(Function, *mut c_void)> {
            match name {
                $(stringify!($name) => Some((Function::$name, $name as *mut c_void)),)*
                _ => None,
            }
        }
    };
}
for_each_function!(entry_points);
