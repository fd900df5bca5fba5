//! A device with a context of its own, and memory that never runs out.

use std::sync::Arc;

use crate::error::Result;
use crate::sched::Health;
use crate::{rt, ze};

pub struct PlatformInner;

impl PlatformInner {
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) -> rt::Spawned {
        rt::spawn(task)
    }
}

pub struct ContextInner {
    pub platform: &'static PlatformInner,
    pub health: Arc<Health>,
    pub ze: ze::Context,
}

pub struct DeviceInner {
    pub context: ContextInner,
    pub ze: Arc<ze::Device>,
    pub allocator: Allocator,
}

impl DeviceInner {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            context: ContextInner {
                platform: &PlatformInner,
                health: Arc::new(Health::new(|| Ok(()))),
                ze: ze::Context,
            },
            ze: Arc::new(ze::Device::new()),
            allocator: Allocator,
        })
    }

    pub fn platform(&self) -> &'static PlatformInner {
        self.context.platform
    }
}

pub struct Allocator;

impl Allocator {
    pub async fn making_room<T>(&self, mut make: impl FnMut() -> Result<T>) -> Result<T> {
        make()
    }

    pub fn reclaim(&self) -> Reclaim {
        Reclaim
    }
}

pub struct Reclaim;

impl Reclaim {
    pub async fn retries<T>(&mut self, _: &mut Result<T>) -> bool {
        false
    }
}
