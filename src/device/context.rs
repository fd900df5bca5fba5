//! The inside of a context.

use std::sync::Arc;

use super::platform::{OnPool, PlatformInner};
use crate::sched::Health;
use crate::ze;

/// A context. Its queues wait for each other on the device, and are lost together.
pub(crate) struct ContextInner {
    pub platform: &'static PlatformInner,
    pub ze: OnPool<Arc<ze::Context>>,
    pub health: Arc<Health>,
}

impl ContextInner {
    pub fn new(platform: &'static PlatformInner, context: ze::Context) -> Arc<Self> {
        let devices = context.devices.clone();
        let health = Health::new(move || devices.iter().try_for_each(|device| device.status()));
        Arc::new(Self {
            platform,
            ze: OnPool::new(platform, Arc::new(context)),
            health: Arc::new(health),
        })
    }
}
