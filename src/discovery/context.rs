//! Opening devices in a context.

use std::sync::Arc;

use crate::device::{ContextInner, DeviceInner, PlatformInner};
use crate::error::{Error, Result};
use crate::queue::InternalQueues;
use crate::ze;

/// Fails unless the devices are of one platform, and each is named once.
pub(crate) fn check_members(members: &[Arc<ze::Device>]) -> Result<()> {
    let first = members
        .first()
        .ok_or_else(|| Error::invalid("a context needs at least one device"))?;
    for (index, member) in members.iter().enumerate() {
        let name = member.info.name();
        if !std::ptr::eq(member.driver, first.driver) {
            let other = first.info.name();
            return Err(Error::invalid(format_args!(
                "a context has one platform, and {name} is not of that of {other}"
            )));
        }
        if members[..index]
            .iter()
            .any(|earlier| earlier.raw == member.raw)
        {
            return Err(Error::invalid(format_args!(
                "device {index} of the context, {name}, is named twice"
            )));
        }
    }
    Ok(())
}

/// Opens each device of a context, in order.
pub(crate) fn open_context(
    platform: &'static PlatformInner,
    context: ze::Context,
) -> Result<Vec<Arc<DeviceInner>>> {
    let context = ContextInner::new(platform, context);
    let open = |member| DeviceInner::open(&context, member, InternalQueues::open);
    context.ze.devices.iter().cloned().map(open).collect()
}
