//! The server's life: loading, serving and draining.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_ze::Device;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::http::{self, Service};
use crate::model::{Model, Tokenizer};
use crate::network::{Network, Worker};
use crate::status::Counters;
use crate::{Options, Tuning, batcher};

/// One batch is uploaded or downloaded while the other is computed.
const LANES: usize = 2;

/// A model that is ready on its device.
pub struct Server {
    tokenizer: Tokenizer,
    workers: Vec<Worker>,
    options: Options,
}

impl Server {
    /// Builds the kernels, uploads the weights and records every shape.
    ///
    /// # Errors
    ///
    /// If the device can't do one of those.
    pub async fn new(device: &Device, model: Model, options: Options) -> Result<Self> {
        let tuning = options.kernels.unwrap_or(Tuning::of(device));
        let network = Arc::new(Network::new(device, model.config, model.weights, tuning).await?);
        let mut workers = Vec::new();
        for number in 0..LANES {
            workers.push(Worker::new(network.clone(), number, &options).await?);
        }
        Ok(Self {
            tokenizer: model.tokenizer,
            workers,
            options,
        })
    }

    /// Its workers, for a caller that makes the batches itself.
    pub fn into_workers(self) -> Vec<Worker> {
        self.workers
    }

    /// Serves until `stop`, and then answers the requests that are open. It needs tokio's
    /// multi-threaded runtime.
    ///
    /// # Errors
    ///
    /// If the device fails, which stops it too, or requests outlast the time to drain.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
        let Self {
            tokenizer,
            workers,
            options,
        } = self;
        let (capacity, drain) = (options.capacity, Duration::from_secs(options.drain));
        let (jobs, received) = mpsc::unbounded_channel();
        let counters = Arc::new(Counters::default());
        let batcher = tokio::spawn(batcher::run(received, workers, options, counters.clone()));
        let batcher_ended = jobs.clone();
        let places = Arc::new(Semaphore::new(capacity));
        let router = http::router(Service {
            tokenizer,
            jobs,
            capacity,
            places,
            counters,
        });

        let (close, closed) = oneshot::channel::<()>();
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let serving =
            axum::serve(listener, router).with_graceful_shutdown(async { _ = closed.await });
        let serving = tokio::spawn(serving.into_future());
        tokio::select! {
            () = stop => {}
            () = batcher_ended.closed() => {}
        }

        drop((close, batcher_ended));
        let drained = async {
            serving.await??;
            batcher.await?.context("the device has failed")
        };
        match tokio::time::timeout(drain, drained).await {
            Ok(outcome) => outcome,
            Err(_) => bail!("gave up on the requests that were still open after {drain:?}"),
        }
    }
}
