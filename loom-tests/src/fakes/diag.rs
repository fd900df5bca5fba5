//! Diagnostics that record nothing but the size of a backlog, on which back-pressure depends.

use std::sync::Arc;

use loom::sync::atomic::AtomicUsize;

use crate::error::Result;
use crate::sched::{Dependency, InFlight, SyncPoint, Timeline};
use crate::sync::SeqCst;
use crate::ze;

#[derive(Default)]
pub struct QueueStatus {
    pub label: Option<Arc<str>>,
    pub trace: Option<&'static Trace>,
    pub track: u64,
    pub backlog_commands: AtomicUsize,
    pub backlog_bytes: AtomicUsize,
}

impl QueueStatus {
    pub fn register(_: &Timeline, _: &ze::Device, _: Option<Arc<str>>, _: bool) -> Arc<Self> {
        Arc::default()
    }

    pub fn unregister(&self) {}

    pub fn hold(&self, _: &[Dependency], _: impl FnOnce() -> String) -> impl Sized + 'static {}

    pub fn backlog(&self) -> (usize, usize) {
        (
            self.backlog_commands.load(SeqCst),
            self.backlog_bytes.load(SeqCst),
        )
    }
}

pub struct Trace;

impl Trace {
    pub fn get() -> Result<Option<&'static Self>> {
        Ok(None)
    }

    pub fn add(&self, _: Record) {}
}

#[expect(dead_code, reason = "there is no trace")]
pub struct Record {
    pub track: u64,
    pub name: String,
    pub point: SyncPoint,
    pub dependencies: Vec<(SyncPoint, Option<u64>)>,
    pub held: Option<WaitsFor>,
}

pub enum WaitsFor {
    Backlog,
    Device,
    Host,
}

pub fn cause(_: &SyncPoint) -> WaitsFor {
    WaitsFor::Host
}

pub fn queue_of(_: &SyncPoint) -> Option<Arc<QueueStatus>> {
    None
}

pub fn time_command(_: &SyncPoint, _: &mut Option<SyncPoint>, _: &ze::Device, _: &mut InFlight) {}
