//! Text to tokens, and tokens to text as they come.

use anyhow::{Error, Result};

use super::Config;

/// A model's `tokenizer.json`.
#[derive(Debug)]
pub struct Tokenizer(model_files::Tokenizer);

impl Tokenizer {
    pub(super) fn parse(bytes: &[u8], config: &Config) -> Result<Self> {
        model_files::tokenizer(bytes, config.vocabulary).map(Self)
    }

    /// The tokens of a prompt.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.0.encode_fast(text, true).map_err(Error::from_boxed)?;
        Ok(encoding.get_ids().to_vec())
    }

    /// Begins a continuation.
    pub fn text(&self) -> Text<'_> {
        Text {
            tokenizer: self,
            held: Vec::new(),
        }
    }
}

/// A text that grows by tokens. They are runs of bytes, so a character may take several.
#[derive(Debug)]
pub struct Text<'a> {
    tokenizer: &'a Tokenizer,
    /// The tokens since the last whole character.
    held: Vec<u32>,
}

impl Text<'_> {
    /// Returns what this token adds, which is nothing in the middle of a character.
    pub fn push(&mut self, token: u32) -> Result<String> {
        self.held.push(token);
        let text = self.rest()?;
        if text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.held.clear();
        Ok(text)
    }

    /// What is held back, with U+FFFD for the bytes that are no character.
    pub fn rest(&self) -> Result<String> {
        let text = self.tokenizer.0.decode(&self.held, false);
        text.map_err(Error::from_boxed)
    }
}
