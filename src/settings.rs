//! The environment variables, which are read once. Case and surrounding spaces don't matter, and
//! an empty variable counts as unset.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::error::{Error, Result};

pub(crate) const DEVICE: &str = "ASYNC_ZE_DEVICE";
pub(crate) const LOADER: &str = "ASYNC_ZE_LOADER";
pub(crate) const TRACE: &str = "ASYNC_ZE_TRACE";
const SERIALIZE: &str = "ASYNC_ZE_SERIALIZE";
const CHECK: &str = "ASYNC_ZE_CHECK";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    pub device: Option<String>,
    pub loader: Option<OsString>,
    pub trace_calls: bool,
    pub timeline: Option<PathBuf>,
    pub serialize: bool,
    pub check: bool,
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
        let switch = |name| match word(name).as_deref() {
            None | Some("0" | "off" | "false" | "no") => Ok(false),
            Some("1" | "on" | "true" | "yes") => Ok(true),
            Some(value) => Err(Error::invalid(format_args!(
                "{name} is {value:?}; it takes 1, on, true, yes, or 0, off, false, no"
            ))),
        };
        let (trace_calls, timeline) = read_trace(&variable(TRACE).unwrap_or_default())?;
        Ok(Self {
            device: word(DEVICE),
            loader: variable(LOADER).filter(|path| !path.is_empty()),
            trace_calls,
            timeline,
            serialize: switch(SERIALIZE)?,
            check: switch(CHECK)?,
        })
    }
}

/// Whether calls are traced, and the timeline's file, which is all that follows the first `=`.
fn read_trace(value: &OsStr) -> Result<(bool, Option<PathBuf>)> {
    let refused = || {
        Error::invalid(format_args!(
            "{TRACE} is {value:?}; it takes calls, timeline=FILE, calls,timeline=FILE or off"
        ))
    };
    let value = value.to_str().ok_or_else(refused)?;
    let (words, file) = value
        .split_once('=')
        .map_or((value, None), |(words, file)| (words, Some(file.trim())));
    match (
        words
            .to_lowercase()
            .replace(char::is_whitespace, "")
            .as_str(),
        file,
    ) {
        ("" | "0" | "off" | "false" | "no", None) => Ok((false, None)),
        ("calls", None) => Ok((true, None)),
        (words @ ("timeline" | "calls,timeline"), Some(file)) if !file.is_empty() => {
            let (file, calls) = file
                .strip_suffix(",calls")
                .map_or((file, words != "timeline"), |file| (file, true));
            Ok((calls, Some(file.into())))
        }
        _ => Err(refused()),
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
        assert!(with(CHECK, " On ").unwrap().check && with(CHECK, "2").is_err());
        for name in [DEVICE, LOADER, TRACE, SERIALIZE, CHECK] {
            assert_eq!(with(name, "").unwrap(), Settings::default());
        }
    }

    #[test]
    fn the_timelines_file_keeps_its_own_spelling() {
        let read =
            |value| with(TRACE, value).map(|settings| (settings.trace_calls, settings.timeline));
        assert_eq!(
            read("Timeline = My a=b,c.JSON\r").unwrap(),
            (false, Some("My a=b,c.JSON".into()))
        );
        for both in ["calls, timeline=t", "timeline=t,calls"] {
            assert_eq!(read(both).unwrap(), (true, Some("t".into())));
        }
        assert!(
            read("timeline").is_err() && read("timeline= ").is_err() && read("calls=t").is_err()
        );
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
