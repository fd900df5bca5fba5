//! Allocations, their replicas on each device, and moving bytes between those.

mod allocation;
mod damage;
mod eviction;
mod host_access;
mod host_bytes;
mod migrate;
mod read_result;
mod region;
mod user_ref;
mod uses;

pub(crate) use allocation::{Allocation, Backing, MOST_ALIGNMENT};
pub(crate) use damage::Overwritten;
pub(crate) use host_access::HostAccess;
pub(crate) use host_bytes::{HostBytes, count_of};
pub(crate) use migrate::{CHUNK, Migrations, check_alive, relocate, repair};
pub(crate) use read_result::ReadResult;
pub(crate) use region::Region;
pub(crate) use user_ref::{UserRef, count_as_scratch};
pub(crate) use uses::{Labels, Use, Uses, leak};
