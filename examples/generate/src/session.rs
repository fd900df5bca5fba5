//! One text at a time, as a stream of tokens.

use std::future::ready;

use anyhow::{Result, ensure};
use async_ze::{CommandBuffer, Queue};
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::kernels::BLOCK;
use crate::network::{Memory, Parameters};
use crate::{Config, Network};

/// The most replays that are in flight ahead of the reader.
pub const AHEAD: usize = 4;
const MOST_TEMPERATURE: f32 = 1000.0;

/// A prompt, and how to continue it.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its tokens.
    pub prompt: Vec<u32>,
    /// The most tokens to draw. The end of the text or of the context may come first.
    pub tokens: usize,
    /// Zero always takes the likeliest token.
    pub temperature: f32,
    /// Only this many of the likeliest tokens can be drawn. Zero allows all.
    pub top_k: u32,
    /// The same request on the same device always gives the same tokens.
    pub seed: u64,
}

/// A queue, with a cache and recordings of its own.
#[derive(Debug)]
pub struct Session {
    config: Config,
    queue: Queue,
    memory: Memory,
    parameters: Parameters,
    block: CommandBuffer,
    token: CommandBuffer,
}

impl Session {
    /// The first session of a network also compiles the kernels.
    pub async fn new(network: &Network) -> Result<Self> {
        let (memory, parameters) = (network.memory().await?, Parameters::new());
        let (block, token) = futures::try_join!(
            network.record_block(&memory, &parameters),
            network.record_token(&memory, &parameters),
        )?;
        Ok(Self {
            config: network.config,
            queue: network.device.queue()?,
            memory,
            parameters,
            block,
            token,
        })
    }

    /// The tokens that follow a prompt, without the one that ends the text.
    ///
    /// A replay is enqueued only as the stream is read, so dropping it cancels all but [`AHEAD`] of
    /// them. The session can take its next request at once.
    ///
    /// # Errors
    ///
    /// If the prompt is empty or past the context, or the temperature is out of range.
    pub fn generate(
        &mut self,
        request: Request,
    ) -> Result<impl Stream<Item = async_ze::Result<u32>>> {
        let Request {
            prompt,
            tokens,
            temperature,
            top_k,
            seed,
        } = request;
        let Self {
            config,
            queue,
            memory,
            parameters,
            block,
            token,
        } = &*self;
        let tokens = tokens.min(config.room_after(&prompt)?);
        ensure!(
            (0.0..=MOST_TEMPERATURE).contains(&temperature),
            "the temperature is {temperature}, and must be from 0 to {MOST_TEMPERATURE}"
        );
        ensure!(
            prompt
                .iter()
                .all(|&word| (word as usize) < config.vocabulary),
            "the prompt has a token that is not in the vocabulary"
        );
        let token = (token.update())
            .set(&parameters.temperature, temperature)
            .set(&parameters.top_k, top_k)
            .set(&parameters.seed, seed)
            .finish();
        let last = prompt.len() - 1;
        queue.fill(&memory.progress, 0).detach();
        queue.write(&memory.text.slice(..=last)?, prompt).detach();

        // A block may reach past the prompt. What it caches there is replaced before anything reads it.
        let enter = move |position: usize| {
            let entered = queue.replay(&block.set(&parameters.position, position as u32));
            entered.map_ok(|()| None).left_future()
        };
        // The next replay takes its token from the device, so none waits for this read.
        let draw = move |position: usize| {
            queue
                .replay(&token.set(&parameters.position, position as u32))
                .detach();
            let drawn = memory.text.slice(position + 1..position + 2);
            let drawn = queue.read(&drawn.expect("the text has room for the context and one more"));
            drawn.map_ok(|drawn| Some(drawn[0])).right_future()
        };
        let replays = ((0..last).step_by(BLOCK).map(enter)).chain((last..last + tokens).map(draw));
        Ok(stream::iter(replays)
            .buffered(AHEAD)
            .try_filter_map(|drawn| ready(Ok(drawn)))
            .try_take_while(|&drawn| ready(Ok(Some(drawn) != config.end_of_text))))
    }

    /// The logits that the last token was drawn from.
    pub async fn logits(&self) -> async_ze::Result<Vec<f32>> {
        self.queue
            .read(&self.memory.logits.slice(..self.config.vocabulary)?)
            .await
    }
}
