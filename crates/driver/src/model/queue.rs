//! Command queues and their fences.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use super::context::Context;
use super::device::Device;
use super::instance::{ChildCount, Header, Kind};
use super::list::{List, check_lists, execute};
use super::stream::Signal;
use super::submit::{QueueTarget, Submitter};
use super::usage::{Usage, UsedObjects};
use super::{Result, require};
use crate::engine::Timestamps;

#[repr(C)]
pub struct Queue {
    pub header: Header,
    pub target: QueueTarget,
    pub submitter: Submitter,
    fences: ChildCount,
}

impl Queue {
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_queue_desc_t,
    ) -> Result<Arc<Self>> {
        let (target, submitter) = Submitter::new(context, device, desc, Kind::Queue)?;
        Ok(Arc::new(Self {
            header: Header::new(Kind::Queue, context.header.instance),
            target,
            submitter,
            fences: ChildCount::default(),
        }))
    }

    pub fn destroy(&self) -> Result {
        let left = self.fences.count();
        require!(left == 0 || !self.header.instance.strict(); C42: HANDLE_OBJECT_IN_USE,
            "{left} fences of the queue are not destroyed yet");
        self.submitter.destroy()?;
        self.target.context.release();
        Ok(())
    }

    /// # Safety
    ///
    /// The lists' commands are [valid](crate::engine#safety).
    pub unsafe fn execute(&self, lists: &[Arc<List>], fence: Option<&Fence>) -> Result {
        check_lists(&self.target, lists)?;
        let mut uses = UsedObjects::default();
        if let Some(fence) = fence {
            require!(std::ptr::eq(&*fence.queue, self); C28: INVALID_SYNCHRONIZATION_OBJECT,
                "the fence belongs to another queue");
            fence.reset()?;
            uses.add(&fence.usage);
        }
        let signal = fence.map(|fence| Cow::Borrowed(&fence.signal));
        // SAFETY: the caller's promise.
        unsafe { execute(&self.submitter, lists, &[], signal, uses) }
    }
}

#[repr(C)]
pub struct Fence {
    pub header: Header,
    queue: Arc<Queue>,
    signal: Arc<Signal>,
    usage: Usage,
}

impl Fence {
    pub fn new(queue: &Arc<Queue>, signalled: bool) -> Arc<Self> {
        let instance = queue.header.instance;
        queue.fences.add();
        Arc::new(Self {
            header: Header::new(Kind::Fence, instance),
            queue: queue.clone(),
            signal: Signal::new(Timestamps::Off, signalled),
            usage: Usage::new(instance, Kind::Fence),
        })
    }

    pub fn destroy(&self) -> Result {
        self.usage.destroy()?;
        self.queue.fences.remove();
        Ok(())
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        let context = &self.queue.target.context;
        let signalled = self.signal.wait(timeout, &context.health)?;
        if signalled {
            context.print();
        }
        Ok(signalled)
    }

    pub fn reset(&self) -> Result {
        require!(!self.usage.is_busy(); C8: HANDLE_OBJECT_IN_USE,
            "the fence's lists have not finished");
        self.signal.reset();
        Ok(())
    }
}
