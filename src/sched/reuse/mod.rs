//! Things that can be used again or released once a device has passed their last use.

pub(super) mod device_owned;
pub(super) mod event_pool;
pub(super) mod list_pool;
pub(super) mod scratch;
