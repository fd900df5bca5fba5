//! Appending a command to a Level Zero list, immediate or recorded alike.

mod encoder;
mod faults;
mod group_counts;
mod kernel_cache;
mod ring;

pub(crate) use encoder::{Encoder, ListWriter};
pub(crate) use faults::{FaultRecord, FaultSlot, Faults};
pub(crate) use group_counts::GroupCounts;
pub(crate) use kernel_cache::{GridKey, KernelCache, KernelState, Setting, Shape};
pub(crate) use ring::Ring;
