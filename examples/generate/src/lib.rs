//! Continues a text with GPT-2.
//!
//! `model` reads the files, and `network` holds the weights on a device and records the `kernels`. A
//! `session` replays those recordings, and gives the tokens as a stream.

#![forbid(unsafe_code)]

mod kernels;
mod model;
mod network;
mod session;

pub use model::{Config, Model, Text, Tokenizer, Weights, locate};
pub use network::{Network, Precision, Tuning};
pub use session::{AHEAD, Request, Session};
