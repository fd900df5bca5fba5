//! Gathers the sentences of many requests into batches, and gives those to the workers.
//!
//! A batch leaves on a free worker once it is full, its oldest sentence has waited long enough, or
//! the device has nothing else to do. So a lone request never waits, and batches grow with the load.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::Options;
use crate::network::Worker;
use crate::status::Counters;

/// One sentence on its way to the device.
pub struct Job {
    pub ids: Vec<u32>,
    pub arrived: Instant,
    pub reply: oneshot::Sender<async_ze::Result<Vec<f32>>>,
    /// Its share of the server's capacity, which bounds the channel.
    pub place: OwnedSemaphorePermit,
}

/// Runs until every sender is dropped and every job is answered, or until the device fails.
pub async fn run(
    mut jobs: mpsc::UnboundedReceiver<Job>,
    mut workers: Vec<Worker>,
    options: Options,
    counters: Arc<Counters>,
) -> Result<()> {
    let wait = Duration::from_millis(options.batch_wait);
    let (mut waiting, mut running) = (Waiting::default(), JoinSet::new());
    loop {
        let is_full =
            waiting.jobs.len() >= options.batch_sentences || waiting.tokens >= options.batch_tokens;
        let deadline = waiting.jobs.first().map(|oldest| oldest.arrived + wait);
        let is_urgent = is_full || running.is_empty();
        let due = async {
            if let Some(deadline) =
                deadline.filter(|deadline| !is_urgent && *deadline > Instant::now())
            {
                sleep_until(deadline).await;
            }
        };
        tokio::select! {
            // All that has arrived joins a batch before it leaves.
            biased;
            Some(ended) = running.join_next() => workers.push(ended??),
            Some(job) = jobs.recv(), if !is_full => waiting.push(job),
            () = due, if deadline.is_some() && !workers.is_empty() => {
                let batch = waiting.take(options.batch_tokens, &counters);
                if !batch.is_empty() {
                    running.spawn(answer(workers.swap_remove(0), batch));
                }
            }
            else => return Ok(()),
        }
    }
}

/// The next batch, and at most one sentence that is too long to join it.
#[derive(Default)]
struct Waiting {
    jobs: Vec<Job>,
    tokens: usize,
}

impl Waiting {
    fn push(&mut self, job: Job) {
        self.tokens += job.ids.len();
        self.jobs.push(job);
    }

    /// The batch, without the sentences that nobody waits for any more.
    fn take(&mut self, most_tokens: usize, counters: &Counters) -> Vec<Job> {
        let Self { mut jobs, tokens } = std::mem::take(self);
        if tokens > most_tokens && jobs.len() > 1 {
            self.push(jobs.remove(jobs.len() - 1));
        }
        let before = jobs.len();
        jobs.retain(|job| !job.reply.is_closed());
        counters.abandoned.add(before - jobs.len());
        counters.batches.add(usize::from(!jobs.is_empty()));
        counters.sentences.add(jobs.len());
        counters
            .tokens
            .add(jobs.iter().map(|job| job.ids.len()).sum());
        jobs
    }
}

/// Gives the worker back, unless the device has failed.
async fn answer(mut worker: Worker, batch: Vec<Job>) -> async_ze::Result<Worker> {
    let sentences: Vec<_> = batch.iter().map(|job| &job.ids[..]).collect();
    let (replies, outcome): (Vec<_>, _) = match worker.embed(&sentences).await {
        Ok(embeddings) => (embeddings.into_iter().map(Ok).collect(), Ok(worker)),
        Err(error) => (vec![Err(error.clone()); batch.len()], Err(error)),
    };
    for (job, reply) in batch.into_iter().zip(replies) {
        // A client that has its answer must find room for its next request.
        drop(job.place);
        // It may have hung up meanwhile.
        _ = job.reply.send(reply);
    }
    outcome
}
