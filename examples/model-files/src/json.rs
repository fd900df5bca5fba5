//! JSON as people save it.

use serde::de::DeserializeOwned;

/// Parses `bytes`, after the byte-order mark that some editors write.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(without_mark(bytes))
}

pub fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
