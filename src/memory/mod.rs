//! Allocations, their replicas on each device, and moving bytes between those.

mod allocation;
mod copy;
mod host_access;
mod host_bytes;

mod read_result;
mod region;
mod user_ref;
mod uses;

pub(crate) use allocation::{
    Allocation, Backing, Condition, MOST_ALIGNMENT, Migrations, Overwritten, Placeholder,
    ProvisionalUse, check_alive, relocate, repair,
};
pub(crate) use copy::CHUNK;
pub(crate) use host_access::HostAccess;
pub(crate) use host_bytes::{HostBytes, count_of};

pub(crate) use read_result::ReadResult;
pub(crate) use region::Region;
pub(crate) use user_ref::{UserRef, count_as_scratch};
pub(crate) use uses::{Labels, Use, Uses, leak, leak_where_lost};
