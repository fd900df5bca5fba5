//! Rust identifiers for names from a module, which may be any text.

use std::collections::HashSet;

use unicode_ident::{is_xid_continue, is_xid_start};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false \
    final fn for gen if impl in let loop macro match mod move mut override priv pub ref return static \
    struct trait true try type typeof unsafe unsized use virtual where while yield";
/// These can't be raw identifiers, or would hide or match something that generated code uses.
const RESERVED: &str =
    "_ crate self Self super None Some Ok Err SPIRV u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 usize";

/// The identifiers of one scope.
#[derive(Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    /// An identifier that is as close to `name` as it can be, and new in this scope.
    pub fn claim(&mut self, name: &str) -> String {
        let mut name = name.replace(|letter| !is_xid_continue(letter), "_");
        if !name.starts_with(|letter| is_xid_start(letter) || letter == '_') {
            name.insert(0, '_');
        }
        while RESERVED.split(' ').any(|word| word == name) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        if KEYWORDS.split(' ').any(|word| word == name) {
            format!("r#{name}")
        } else {
            name
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn any_text_becomes_an_identifier_of_its_own() {
        let mut names = Names::default();
        let claimed = [
            "x", "x", "type", "self", "", "1st", "größe", "a\"); b", "type",
        ]
        .map(|name| names.claim(name));
        assert_eq!(
            claimed,
            [
                "x", "x_", "r#type", "self_", "__", "_1st", "größe", "a____b", "type_"
            ]
        );
    }
}
