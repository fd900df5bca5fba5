//! Appending a command to a Level Zero list, immediate or recorded alike.

mod encoder;
mod kernel_cache;
mod ring;

pub(crate) use encoder::{Encoder, ListWriter};
pub(crate) use kernel_cache::{GridKey, KernelCache, KernelState, Setting};
pub(crate) use ring::Ring;
