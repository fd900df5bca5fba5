//! An immediate list, and memory that checks the order of the commands that write it.

use std::sync::{Arc, Mutex};

use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};
use loom::cell::UnsafeCell;

use super::event::Signal;
use super::{Device, Run};
use crate::error::Result;

#[derive(Clone, Copy, Default)]
pub struct Order<'a> {
    pub waits: &'a [ze_event_handle_t],
    pub signal: ze_event_handle_t,
}

/// Bytes on the device, which know the last command that wrote them.
#[derive(Default)]
pub struct Memory {
    last_writer: Mutex<Option<Arc<Run>>>,
    /// Written by each append of a writer, so that loom reports two without an order.
    appends: UnsafeCell<()>,
}

// SAFETY: `appends` holds nothing.
unsafe impl Sync for Memory {}

impl Memory {
    /// Whether a command that writes the bytes is still running.
    pub fn is_in_use(&self) -> bool {
        (self.last_writer.lock().unwrap().as_ref()).is_some_and(|run| !run.has_ended())
    }
}

pub struct List {
    device: Arc<Device>,
    /// Its address is the list's id, and its weak references show whether the list is alive.
    life: Arc<()>,
}

impl List {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            device: device.clone(),
            life: Arc::new(()),
        }
    }

    pub fn raw(&self) -> ze_command_list_handle_t {
        Default::default()
    }

    /// Appends a command that writes `memory`.
    pub fn launch<'a>(&mut self, memory: impl Iterator<Item = &'a Memory>, order: Order<'_>) {
        let waits: Vec<_> = order.waits.iter().copied().map(Signal::of).collect();
        assert!(
            waits.iter().all(|signal| signal.is_appended()),
            "the device waits for a signal that the driver does not have"
        );
        let run = Arc::new(Run {
            list: Arc::as_ptr(&self.life).addr(),
            signal: Signal::of(order.signal),
            has_ended: false.into(),
        });
        run.signal.append_to(&self.life);
        for memory in memory {
            memory.appends.with_mut(|_| ());
            let previous = memory.last_writer.lock().unwrap().replace(run.clone());
            let is_ordered = previous.is_none_or(|previous| {
                let is_awaited = |signal| Arc::ptr_eq(signal, &previous.signal);
                previous.has_ended() || previous.list == run.list || waits.iter().any(is_awaited)
            });
            assert!(is_ordered, "two commands may write the same bytes at once");
        }
        self.device.start(run);
    }

    pub unsafe fn barrier(&mut self, order: Order<'_>) -> Result<()> {
        self.launch(std::iter::empty(), order);
        Ok(())
    }

    pub unsafe fn reset_event(&mut self, _: ze_event_handle_t) -> Result<()> {
        unreachable!("no list is shared")
    }

    pub fn flush_output(&mut self) -> Result<()> {
        Ok(())
    }
}
