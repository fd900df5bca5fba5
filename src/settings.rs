//! The environment variables, which are read once. Case and surrounding spaces don't matter, and
//! an empty variable counts as unset.

use std::ffi::OsString;
use std::sync::LazyLock;

use crate::error::{Error, Result};

pub(crate) const DEVICE: &str = "ASYNC_ZE_DEVICE";
pub(crate) const LOADER: &str = "ASYNC_ZE_LOADER";
const TRACE: &str = "ASYNC_ZE_TRACE";
const SERIALIZE: &str = "ASYNC_ZE_SERIALIZE";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    pub device: Option<String>,
    pub loader: Option<OsString>,
    pub trace_calls: bool,
    pub serialize: bool,
}

impl Settings {
    pub fn get() -> Result<&'static Self> {
        static SETTINGS: LazyLock<Result<Settings>> =
            LazyLock::new(|| Settings::read(std::env::var_os));
        SETTINGS.as_ref().map_err(Error::clone)
    }

    fn read(variable: impl Fn(&'static str) -> Option<OsString>) -> Result<Self> {
        let word = |name| {
            let value = variable(name)?.to_string_lossy().trim().to_lowercase();
            (!value.is_empty()).then_some(value)
        };
        let switch = |name, on: &[&str]| match word(name).as_deref() {
            None | Some("0" | "off" | "false" | "no") => Ok(false),
            Some(value) if on.contains(&value) => Ok(true),
            Some(value) => Err(Error::invalid(format_args!(
                "{name} is {value:?}; it takes {}, or 0, off, false, no",
                on.join(", ")
            ))),
        };
        Ok(Self {
            device: word(DEVICE),
            loader: variable(LOADER).filter(|path| !path.is_empty()),
            trace_calls: switch(TRACE, &["calls"])?,
            serialize: switch(SERIALIZE, &["1", "on", "true", "yes"])?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings> {
        Settings::read(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn case_spaces_and_empty_values_do_not_matter() {
        assert!(with(TRACE, " Calls\r").unwrap().trace_calls);
        assert!(with(SERIALIZE, "TRUE").unwrap().serialize);
        for name in [DEVICE, LOADER, TRACE, SERIALIZE] {
            assert_eq!(with(name, "").unwrap(), Settings::default());
        }
    }

    #[test]
    fn a_bad_value_names_the_variable_and_what_it_takes() {
        let text = with(TRACE, "all").unwrap_err().to_string();
        assert!(
            text.starts_with("ASYNC_ZE_TRACE is \"all\"; it takes calls"),
            "{text}"
        );
    }
}
