//! The environment variables that choose among fixed values. Case and outer spaces don't matter,
//! and an empty variable is an unset one.

use crate::engine::{EngineKind, OpenError};
use crate::model::instance::{Personality, Strictness};

type Setting<T> = Result<Option<T>, OpenError>;

pub fn strictness() -> Setting<Strictness> {
    use Strictness::{Abort, Off, On};
    let values = [
        ("0", Off),
        ("off", Off),
        ("1", On),
        ("on", On),
        ("abort", Abort),
    ];
    read("ASYNC_ZE_STRICT", &values)
}

pub fn personality() -> Setting<Personality> {
    use Personality::{Arc, Battlemage, LunarLake, Max};
    let values = [
        ("arc", Arc),
        ("max", Max),
        ("battlemage", Battlemage),
        ("lunarlake", LunarLake),
    ];
    read("ASYNC_ZE_PERSONALITY", &values)
}

pub fn dry_run() -> Setting<bool> {
    let values = [("0", false), ("off", false), ("1", true), ("on", true)];
    read("ASYNC_ZE_DRY_RUN", &values)
}

/// The one engine that initialisation starts, in place of all.
pub fn engine() -> Setting<EngineKind> {
    let values = [("cpu", EngineKind::Cpu), ("cuda", EngineKind::Cuda)];
    read("ASYNC_ZE_ENGINE", &values)
}

fn read<T: Copy>(name: &str, values: &[(&str, T)]) -> Setting<T> {
    let text = std::env::var_os(name).unwrap_or_default();
    choose(name, &text.to_string_lossy(), values)
}

fn choose<T: Copy>(name: &str, text: &str, values: &[(&str, T)]) -> Setting<T> {
    let word = text.trim();
    match values
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(word))
    {
        Some(&(_, value)) => Ok(Some(value)),
        None if word.is_empty() => Ok(None),
        None => {
            let accepted: Vec<_> = values.iter().map(|(key, _)| *key).collect();
            let text = format!(
                "{name} is {text:?}, but accepts only {}",
                accepted.join(", ")
            );
            Err(OpenError::BadSetting(text))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_people_type_it_or_the_error_lists_the_choices() {
        let read = |text| choose("MODE", text, &[("off", 0), ("on", 1)]);
        assert_eq!(read(" ON\r\n"), Ok(Some(1)));
        assert_eq!(read(" "), Ok(None));
        let refusal = r#"MODE is "yes", but accepts only off, on"#;
        assert_eq!(read("yes"), Err(OpenError::BadSetting(refusal.into())));
    }
}
