//! A queue with memory of its own, which runs one batch at a time.
//!
//! A batch is its sentences' tokens end to end, so its shape is one number: its rows, rounded up to
//! a power of two. The kernels skip the padding.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_ze::{CommandBuffer, Queue, QueueOptions, Result};

use super::Network;
use super::forward::{Activations, Token};
use super::kernels::QUERIES;
use crate::Options;

/// A queue with its own memory, which runs one batch at a time.
pub struct Worker {
    network: Arc<Network>,
    queue: Queue,
    memory: Activations,
    /// One for each shape, or none if kernels are launched one by one.
    recorded: BTreeMap<usize, CommandBuffer>,
}

impl Worker {
    pub(crate) async fn new(
        network: Arc<Network>,
        number: usize,
        options: &Options,
    ) -> Result<Self> {
        let most_rows = shape(options.batch_tokens.max(network.config.most_tokens));
        let queue = network
            .device
            .queue_with(QueueOptions::new().label(&format!("worker {number}")))?;
        let memory = network
            .activations(most_rows, options.batch_sentences)
            .await?;
        let mut recorded = BTreeMap::new();
        if !options.no_replay {
            for rows in (shape(1).ilog2()..=most_rows.ilog2()).map(|power| 1 << power) {
                let mut recorder = network.device.record();
                network.forward(recorder.label(&format!("{rows} rows")), &memory, rows);
                recorded.insert(rows, recorder.await?);
            }
        }
        let mut worker = Self {
            network,
            queue,
            memory,
            recorded,
        };
        // A pass over nothing but padding, so that no request pays for a shape's first use.
        for power in shape(1).ilog2()..=most_rows.ilog2() {
            worker.forward(1 << power);
        }
        worker.queue.finish().await?;
        Ok(worker)
    }

    /// The embeddings of sentences that are within the options' limits.
    pub async fn embed(&mut self, sentences: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let (tokens, width) = (pack(sentences), self.network.config.width);
        let rows = tokens.len();
        self.queue
            .write(&self.memory.tokens.slice(..rows)?, tokens)
            .detach();
        self.forward(rows);
        let all = self
            .queue
            .read(&self.memory.embeddings.slice(..sentences.len() * width)?)
            .await?;
        Ok(all.chunks(width).map(<[f32]>::to_vec).collect())
    }

    fn forward(&mut self, rows: usize) {
        match self.recorded.get(&rows) {
            Some(commands) => self.queue.replay(commands).detach(),
            None => self.network.forward(&mut &self.queue, &self.memory, rows),
        }
    }
}

fn shape(tokens: usize) -> usize {
    tokens.next_power_of_two().max(QUERIES)
}

fn pack(sentences: &[&[u32]]) -> Vec<Token> {
    let rows = shape(sentences.iter().map(|ids| ids.len()).sum());
    let mut tokens = Vec::with_capacity(rows);
    for (number, ids) in (0..).zip(sentences) {
        let (first, end) = (tokens.len() as u32, (tokens.len() + ids.len()) as u32);
        tokens.extend(ids.iter().map(|&id| [id, first, end, number]));
    }
    tokens.resize(rows, Token::default());
    tokens
}
