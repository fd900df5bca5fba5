//! The server's side of `tools/peer.py`: batches of tokens through its workers, with no HTTP.
//!
//! The first line of standard input is the batch, as JSON, and is answered with its embeddings. Each
//! further line is a number of batches, and is answered with the seconds that they took.

use std::io::stdin;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use async_ze::Device;
use clap::Parser;
use embedding_server::{Model, Options, Server, locate};
use futures::future::try_join_all;

#[derive(Parser)]
struct Arguments {
    model: PathBuf,
    #[command(flatten)]
    options: Options,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { model, options, .. } = Arguments::parse();
    let model = Model::read(&locate(&model).await?)?;
    let server = Server::new(&Device::best()?, model, options).await?;
    let (mut workers, mut lines) = (server.into_workers(), stdin().lines());

    let batch: Vec<Vec<u32>> = serde_json::from_str(&lines.next().context("no batch")??)?;
    let batch = &Vec::from_iter(batch.iter().map(Vec::as_slice));
    println!("{}", serde_json::json!(workers[0].embed(batch).await?));
    for line in lines {
        let (batches, lanes, began) = (line?.parse::<usize>()?, workers.len(), Instant::now());
        let shares = workers.iter_mut().enumerate().map(async |(lane, worker)| {
            for _ in (lane..batches).step_by(lanes) {
                worker.embed(batch).await?;
            }
            anyhow::Ok(())
        });
        try_join_all(shares).await?;
        println!("{}", began.elapsed().as_secs_f64());
    }
    Ok(())
}
