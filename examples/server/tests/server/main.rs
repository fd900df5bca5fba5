//! The server through HTTP, with a small random model. Nothing here needs a network or a GPU.

mod batching;
mod client;
mod embeddings;
mod folders;
#[cfg(feature = "hub")]
mod hub;
mod lifetime;
mod reference;
mod requests;
mod rig;
mod tiny;
