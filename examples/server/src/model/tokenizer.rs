//! Text to tokens.

use anyhow::{Error, Result, ensure};
use model_files::tokenizers::{self, TruncationParams};

use super::Config;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    lower_case: bool,
    most_tokens: usize,
}

pub struct Sentence {
    /// At least one, and at most the model's length.
    pub ids: Vec<u32>,
    pub is_truncated: bool,
}

impl Tokenizer {
    pub fn parse(bytes: &[u8], config: &Config) -> Result<Self> {
        let mut inner = model_files::tokenizer(bytes, config.vocabulary)?;
        let marks = inner.encode_fast("", true).map_err(Error::from_boxed)?;
        ensure!(
            marks.len() == 2,
            "it must mark both ends of a sentence, as BERT's does"
        );
        let most_tokens = config.most_tokens;
        ensure!(
            most_tokens > 2,
            "a length of {most_tokens} tokens leaves no room for text"
        );

        // One token more than fits shows that a sentence is too long.
        let truncation = TruncationParams {
            max_length: most_tokens + 1,
            ..Default::default()
        };
        inner
            .with_truncation(Some(truncation))
            .map_err(Error::from_boxed)?;
        Ok(Self {
            inner,
            lower_case: config.lower_case,
            most_tokens,
        })
    }

    pub fn encode(&self, text: &str) -> Result<Sentence> {
        let lowered = self.lower_case.then(|| text.to_lowercase());
        let encoding = self
            .inner
            .encode_fast(lowered.as_deref().unwrap_or(text), true);
        let mut ids = encoding.map_err(Error::from_boxed)?.get_ids().to_vec();
        let is_truncated = ids.len() > self.most_tokens;
        if is_truncated {
            ids.remove(ids.len() - 2);
        }
        Ok(Sentence { ids, is_truncated })
    }
}
