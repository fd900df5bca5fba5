//! The command line and the signals.

#![forbid(unsafe_code)]

#[macro_use]
#[path = "../../common/output.rs"]
mod output;

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use async_ze::Device;
use clap::Parser;
use embedding_server::{Model, Options, Server, locate};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

/// Embeds sentences over HTTP on loopback. ASYNC_ZE_DEVICE chooses the device.
#[derive(Parser)]
struct Arguments {
    /// A model's folder, or its name on the Hugging Face hub
    #[arg(long, default_value = "sentence-transformers/all-MiniLM-L6-v2")]
    model: PathBuf,
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    #[command(flatten)]
    options: Options,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments {
        model,
        port,
        options,
    } = Arguments::parse();
    let device = Device::best()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("can't listen on port {port}"))?;
    let model = Model::read(&locate(&model).await?)?;
    let server = Server::new(&device, model, options).await?;

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut signalled = async || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    let stop = Notify::new();
    let signals = async {
        signalled().await;
        stop.notify_one();
        complain!("Draining; a second signal stops at once");
        signalled().await;
    };
    say!(
        "Listening on http://{} with {}",
        listener.local_addr()?,
        device.info().name()
    );
    tokio::select! {
        outcome = server.serve(listener, stop.notified()) => outcome,
        () = signals => bail!("stopped with requests still open"),
    }
}
