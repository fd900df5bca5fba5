//! Embeds sentences over HTTP.
//!
//! A request goes from `http`, which checks and tokenises it, to the `batcher`, which packs the
//! sentences of many requests for a worker of the `network`. `model` reads the files.

#![forbid(unsafe_code)]

mod batcher;
mod http;
mod model;
mod network;
mod options;
mod server;
mod status;

pub use model::{Model, locate};
pub use network::{Tuning, Worker};
pub use options::Options;
pub use server::Server;
