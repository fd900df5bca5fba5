//! Execution: queues, allocations and programs as the runtime holds them, and the way of a piece of
//! [`Work`] from its enqueue to the driver. The commands themselves are one layer up.

mod after;
mod allocation;
mod census;
mod clock;
mod damage;
mod encoder;
mod enqueue;
mod eviction;
mod failing;
mod failures;
mod feeder;
mod foreign;
mod heap;
mod host_bytes;
mod hub;
mod kernel_cache;
mod lane;
mod load;
mod owner;
mod per_site;
mod program;
mod read_result;
mod reclaim;
mod region;
mod residents;
mod ring;
mod site;
pub(crate) mod threads;
mod trace;
mod transfer;
mod turn;
mod work;

pub(crate) use after::After;
pub(crate) use allocation::{Allocation, Backing, MOST_ALIGNMENT};
pub(crate) use census::snapshot;
pub(crate) use clock::place_in_time;
pub(crate) use damage::Overwritten;
pub(crate) use encoder::Encoder;
pub(crate) use enqueue::Receipt;
pub(crate) use foreign::watch_foreign;
pub(crate) use heap::Chunk;
pub(crate) use host_bytes::{HostBytes, count_of};
pub(crate) use hub::{Hub, OnPool};
pub(crate) use kernel_cache::{GridKey, KernelCache, KernelState, Setting};
pub(crate) use lane::{Lane, LaneOptions, OpenLane};
pub(crate) use load::Bounds;
pub(crate) use owner::Owner;
pub(crate) use per_site::PerSite;
pub(crate) use program::{Binding, Function, Program};
pub(crate) use read_result::ReadResult;
pub(crate) use region::Region;
pub(crate) use residents::{GoneSite, Resident};
pub(crate) use site::{Domain, Site};
pub(crate) use transfer::{CHUNK, Errands, relocate, repair};
pub(crate) use turn::Turn;
pub(crate) use work::{BoxFuture, Deferred, Labels, Use, Uses, Weight, Work, signature, strand};

/// A number that no other object of this process has, unlike an address.
pub(crate) fn unique_id() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}
