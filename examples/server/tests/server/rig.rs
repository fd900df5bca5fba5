//! A server in this process, on a free port.

use std::path::Path;

use async_ze::Device;
use async_ze::testing::{self, TestDriver};
use clap::Parser;
use embedding_server::{Model, Options, Server};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::client::{Client, Pending};
use crate::tiny;

pub struct Rig {
    pub client: Client,
    stop: Option<oneshot::Sender<()>>,
    serving: JoinHandle<anyhow::Result<()>>,
    runtime: Runtime,
}

impl Rig {
    /// The small model, on the device that `ASYNC_ZE_DEVICE` selects.
    pub fn new(options: &str) -> Self {
        Self::with(&Device::best().unwrap(), tiny::folder().path(), options)
    }

    /// The small model, on a strict driver of its own whose device is held.
    pub fn held(options: &str) -> (TestDriver, Self) {
        let driver = TestDriver::builder().build().unwrap();
        let device = &testing::platform(&driver).unwrap().devices().unwrap()[0];
        let rig = Self::with(device, tiny::folder().path(), options);
        driver.hold(0);
        (driver, rig)
    }

    pub fn with(device: &Device, folder: &Path, options: &str) -> Self {
        let options = Options::parse_from(["server"].into_iter().chain(options.split_whitespace()));
        let runtime = Runtime::new().unwrap();
        let server = runtime
            .block_on(Server::new(device, Model::read(folder).unwrap(), options))
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let client = Client(listener.local_addr().unwrap());
        let (stop, stopped) = oneshot::channel();
        let serving = runtime.spawn(server.serve(listener, async { _ = stopped.await }));
        Self {
            client,
            stop: Some(stop),
            serving,
            runtime,
        }
    }

    /// Sends one sentence, and waits until it has left as a batch of its own.
    pub fn occupy_a_worker(&self) -> Pending {
        let batches = self.client.counter("batches");
        let pending = self.client.embed(&[tiny::words(1, 0)]);
        self.client.wait_for("batches", batches + 1);
        pending
    }

    pub fn stop(&mut self) {
        self.stop = None;
    }

    pub fn outcome(&mut self) -> anyhow::Result<()> {
        self.runtime.block_on(&mut self.serving).unwrap()
    }
}
