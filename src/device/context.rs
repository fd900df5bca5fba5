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
    pub fn new(platform: &'static PlatformInner, mut context: ze::Context) -> Arc<Self> {
        let devices = context.devices.clone();
        let probe = move || devices.iter().try_for_each(|device| device.status());
        let health = Arc::new(Health::new(probe));
        let told = health.clone();
        context.on_loss(Arc::new(move |cause| told.lose(cause)));
        Arc::new(Self {
            platform,
            ze: OnPool::new(platform, Arc::new(context)),
            health,
        })
    }
}
