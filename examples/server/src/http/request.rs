//! The body of `POST /embed`.

use model_files::json;
use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    inputs: Inputs,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`inputs` must be a string or an array of strings"
)]
enum Inputs {
    One(String),
    Many(Vec<String>),
}

/// Its sentences. The content type is not looked at, so that a bare `curl -d` works.
pub fn parse(body: &[u8]) -> serde_json::Result<Vec<String>> {
    // Serde would also take an array for the fields of a struct.
    let object @ Value::Object(_) = json::parse(body)? else {
        return Err(Error::custom("the body must be an object with `inputs`"));
    };
    Ok(match Request::deserialize(object)?.inputs {
        Inputs::One(text) => vec![text],
        Inputs::Many(texts) => texts,
    })
}
