//! A queue of batches for one engine: an exec queue of `xe`, or a context of `i915`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::controls::Counter;
use crate::memory::{AddressSpace, PageFault};
use crate::signal::Signal;

/// Notified when a queue has written to memory, ended a batch or been banned.
pub static PROGRESS: Signal = Signal::new();

/// A value that is written to an address of the GPU when a batch has ended.
#[derive(Clone, Copy, Debug)]
pub struct UserFence {
    pub address: u64,
    pub value: u64,
}

#[derive(Clone, Debug)]
pub struct Batch {
    /// The address of the first command.
    pub start: u64,
    pub fences: Vec<UserFence>,
}

#[derive(Debug)]
pub struct Queue {
    /// Counts the queues of the process, for messages and to vary the seed.
    pub number: u64,
    pub space: Arc<AddressSpace>,
    batches: Mutex<Batches>,
    is_banned: AtomicBool,
    is_destroyed: AtomicBool,
}

#[derive(Debug, Default)]
struct Batches {
    /// The first of these is the one that is being executed.
    unfinished: VecDeque<Batch>,
    finished: u64,
}

impl Queue {
    pub fn new(space: Arc<AddressSpace>) -> Arc<Self> {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            number: QUEUES.fetch_add(1, SeqCst),
            space,
            batches: Mutex::default(),
            is_banned: AtomicBool::new(false),
            is_destroyed: AtomicBool::new(false),
        })
    }

    /// Adds a batch, and returns its number for [`has_finished`](Self::has_finished).
    pub fn push(&self, batch: Batch) -> u64 {
        let mut batches = self.batches.lock();
        batches.unfinished.push_back(batch);
        batches.finished + batches.unfinished.len() as u64
    }

    /// Where the first unfinished batch starts.
    pub fn next_start(&self) -> Option<u64> {
        self.batches
            .lock()
            .unfinished
            .front()
            .map(|batch| batch.start)
    }

    pub fn finish_batch(&self) -> Batch {
        let mut batches = self.batches.lock();
        batches.finished += 1;
        batches
            .unfinished
            .pop_front()
            .expect("a batch is being executed")
    }

    pub fn unfinished(&self) -> usize {
        self.batches.lock().unfinished.len()
    }

    /// Whether the batch of that number has ended or has been cancelled.
    pub fn has_finished(&self, number: u64) -> bool {
        self.is_stopped() || self.batches.lock().finished >= number
    }

    /// Cancels all batches and refuses new ones, as Linux does after a hang.
    pub fn ban(&self) {
        self.is_banned.store(true, SeqCst);
        PROGRESS.notify();
    }

    pub fn is_banned(&self) -> bool {
        self.is_banned.load(SeqCst)
    }

    /// Cancels all batches, because the driver has given the queue up.
    pub fn destroy(&self) {
        self.is_destroyed.store(true, SeqCst);
        PROGRESS.notify();
    }

    pub fn is_stopped(&self) -> bool {
        self.is_banned() || self.is_destroyed.load(SeqCst)
    }

    /// Reports a fault of `culprit`, and bans the queue.
    pub fn fault(&self, fault: PageFault, culprit: std::fmt::Arguments<'_>) {
        // The driver may unbind the memory of a destroyed queue before its last command has ended.
        if !self.is_stopped() {
            say!("{fault} on queue {}, in {culprit}", self.number);
            Counter::PageFaults.increment();
            self.ban();
        }
    }
}
