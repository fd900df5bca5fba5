//! The device, which ends the commands of all its lists in the order of their appends.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use loom::sync::Mutex;

use super::event::Signal;
use crate::info::QueueGroup;
use crate::sync::Relaxed;

/// One command on the device.
pub struct Run {
    /// The id of its list.
    pub(super) list: usize,
    pub(super) signal: Arc<Signal>,
    pub(super) has_ended: AtomicBool,
}

impl Run {
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    fn end(&self) {
        self.has_ended.store(true, Relaxed);
        self.signal.set();
    }
}

pub struct Device {
    pub driver: Driver,
    pub keeps_order: bool,
    pub intel: Option<Gpu>,
    is_slow: AtomicBool,
    running: Mutex<VecDeque<Arc<Run>>>,
}

impl Device {
    /// A slow device's queues have a blocker.
    pub fn prefers_blocking(&self) -> bool {
        self.is_slow.load(Relaxed)
    }

    pub fn new() -> Self {
        Self {
            driver: Driver,
            keeps_order: true,
            intel: None,
            is_slow: false.into(),
            running: Mutex::default(),
        }
    }

    /// From now on, a command ends only by [`end_next`](Self::end_next), and not within its append.
    pub fn slow_down(&self) {
        self.is_slow.store(true, Relaxed);
    }

    pub(super) fn start(&self, run: Arc<Run>) {
        match self.is_slow.load(Relaxed) {
            true => self.running.lock().unwrap().push_back(run),
            false => run.end(),
        }
    }

    /// Ends the oldest running command, and returns whether there was one.
    pub fn end_next(&self) -> bool {
        self.is_slow.load(Relaxed) && {
            let mut running = self.running.lock().unwrap();
            running.pop_front().inspect(|run| run.end()).is_some()
        }
    }
}

pub struct Driver;

impl Driver {
    pub fn may_stall(&self) -> bool {
        false
    }

    pub fn stalling(&self) -> Box<dyn Send> {
        Box::new(())
    }
}

#[derive(Clone, Copy)]
pub enum Gpu {}

impl Gpu {
    pub fn miscounts_transfers(self, _: &QueueGroup) -> bool {
        match self {}
    }
}
