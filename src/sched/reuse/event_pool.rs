//! The lock-free event pool of one queue.
//!
//! An event is in exactly one of these places:
//!
//! | Place | `state` | Who moves it on |
//! | --- | --- | --- |
//! | The allocator's chain | No references | The command that has the turn, by [`EventAllocator::take`] |
//! | Taken | No references | The same command, by [`EventPool::occupy`], [`EventAllocator::put_back`] or [`EventAllocator::set_aside`] |
//! | In use | Its command's position, and one reference or more | Whoever releases the last reference |
//! | The returned stack | No references | The allocator, which swaps out the whole stack |
//!
//! The stack is pushed by compare-and-swap and popped only by swapping, which leaves no room for
//! ABA. A reference is added only while the position matches and another reference remains. So a
//! recycled event is never taken for that of its previous command, and an event is reset only when
//! no command waits for it (C8: an early reset leaves a waiter waiting for ever).

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::sync::{AcqRel, Acquire, AtomicU32, AtomicU64, OnceLock, Relaxed, Release};
use crate::ze::Event;

/// The size of the first block. Each later one is twice its predecessor.
const FIRST_BLOCK: u32 = if cfg!(loom) { 1 } else { 16 };
const BLOCKS: usize = 20;
/// The bits of an id that are the index in its block. Those above are the number of the block.
const INDEX_BITS: u32 = 24;
/// References come from commands in flight, of which there are far fewer than these bits count.
const REF_BITS: u32 = 24;
const REFS: u64 = (1 << REF_BITS) - 1;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventId(pub u32);

struct Node {
    event: Event,
    /// The low [`REF_BITS`] count the references. The rest is the position of the event's command.
    state: AtomicU64,
    /// The next id in the chain or stack that this event is in.
    next: AtomicU32,
}

pub(crate) struct EventPool {
    blocks: [OnceLock<Box<[Node]>>; BLOCKS],
    returned: AtomicU32,
    disposal: OnceLock<Disposal>,
}

/// Takes over a closed pool's events, once nothing refers to them.
type Disposal = Box<dyn FnOnce(Vec<Event>) + Send + Sync>;

impl Drop for EventPool {
    fn drop(&mut self) {
        if let Some(dispose) = self.disposal.take() {
            let blocks = self.blocks.iter_mut().filter_map(OnceLock::take);
            dispose(blocks.flatten().map(|node| node.event).collect());
        }
    }
}

impl EventPool {
    #[inline(always)]
    fn node(&self, id: u32) -> &Node {
        let block = self.blocks[(id >> INDEX_BITS) as usize].get();
        &block.expect("an id comes from a block")[(id % (1 << INDEX_BITS)) as usize]
    }

    #[inline]
    pub fn event(&self, id: EventId) -> &Event {
        &self.node(id.0).event
    }

    pub fn len(&self) -> usize {
        self.blocks
            .iter()
            .map_while(OnceLock::get)
            .map(|block| block.len())
            .sum()
    }

    /// Gives a taken event to the command at `position`, which holds the first reference.
    ///
    /// # Safety
    ///
    /// The caller has taken `id` from this pool, and has not moved it on since.
    #[inline]
    pub unsafe fn occupy(&self, id: EventId, position: u64) {
        self.node(id.0)
            .state
            .store(position << REF_BITS | 1, Release);
    }

    /// Adds a reference to an event, unless the command at `position` has given it up.
    pub fn acquire(self: Arc<Self>, id: EventId, position: u64) -> Option<EventRef> {
        let add = |state: u64| {
            (state & !REFS == position << REF_BITS && state & REFS != 0).then_some(state + 1)
        };
        let is_acquired = self
            .node(id.0)
            .state
            .fetch_update(Acquire, Acquire, add)
            .is_ok();
        is_acquired.then(|| EventRef { events: self, id })
    }

    /// Removes one reference from each event, and recycles those that had no other.
    ///
    /// # Safety
    ///
    /// The caller owns those references, and does not use the events afterwards.
    #[inline(always)]
    pub unsafe fn release(&self, ids: impl Iterator<Item = EventId>) {
        let (mut head, mut tail) = (END, None);
        for EventId(id) in ids {
            let node = self.node(id);
            if node.state.fetch_sub(1, AcqRel) & REFS != 1 {
                continue;
            }
            // SAFETY: that was the last reference, so no other thread uses the event.
            if let Err(error) = unsafe { node.event.reset() } {
                log!(warn, "an event is discarded: {error}");
                continue;
            }
            node.next.store(head, Relaxed);
            head = id;
            tail.get_or_insert(node);
        }
        if let Some(tail) = tail {
            _ = self.returned.fetch_update(Release, Relaxed, |top| {
                tail.next.store(top, Relaxed);
                Some(head)
            });
        }
    }
}

/// Keeps an event from being reset while a command waits for it on a device.
pub(crate) struct EventRef {
    events: Arc<EventPool>,
    id: EventId,
}

impl EventRef {
    pub fn event(&self) -> &Event {
        self.events.event(self.id)
    }
}

impl Drop for EventRef {
    fn drop(&mut self) {
        // SAFETY: this value owns one reference.
        unsafe { self.events.release(std::iter::once(self.id)) };
    }
}

/// The one right to take events from a pool and to grow it.
pub(crate) struct EventAllocator {
    events: Arc<EventPool>,
    chain: u32,
    grown: usize,
}

impl EventAllocator {
    pub fn new() -> Self {
        let events = EventPool {
            blocks: Default::default(),
            returned: AtomicU32::new(END),
            disposal: OnceLock::new(),
        };
        Self {
            events: Arc::new(events),
            chain: END,
            grown: 0,
        }
    }

    pub fn events(&self) -> &Arc<EventPool> {
        &self.events
    }

    /// Makes sure of a free node. `create` makes the given number of events if there is none.
    #[inline]
    pub fn reserve(&mut self, create: impl FnOnce(u32) -> Result<Vec<Event>>) -> Result<()> {
        if self.chain == END {
            self.chain = self.events.returned.swap(END, Acquire);
            if self.chain == END {
                self.grow(create)?;
            }
        }
        Ok(())
    }

    /// [Reserves](Self::reserve) an unsignalled event, and takes it.
    #[inline(always)]
    pub fn take(&mut self, create: impl FnOnce(u32) -> Result<Vec<Event>>) -> Result<EventId> {
        self.reserve(create)?;
        let id = self.chain;
        self.chain = self.events.node(id).next.load(Relaxed);
        Ok(EventId(id))
    }

    /// Returns an event that the driver was never asked to signal.
    ///
    /// # Safety
    ///
    /// As for [`EventPool::occupy`], and the driver has no command that names the event.
    pub unsafe fn put_back(&mut self, id: EventId) {
        self.events.node(id.0).next.store(self.chain, Relaxed);
        self.chain = id.0;
    }

    /// Keeps a taken event that no position occupies from being reset, until the result is dropped.
    ///
    /// # Safety
    ///
    /// As for [`EventPool::occupy`], and the result is kept while a device may use the event.
    pub unsafe fn set_aside(&self, id: EventId) -> EventRef {
        // SAFETY: the caller's promise.
        unsafe { self.events.occupy(id, 0) };
        EventRef {
            events: self.events.clone(),
            id,
        }
    }

    /// Has `dispose` called with the events when nothing refers to the pool any more. That may
    /// happen on any thread and under a lock, so `dispose` must be brief.
    pub fn close(self, dispose: impl FnOnce(Vec<Event>) + Send + Sync + 'static) {
        self.events.disposal.get_or_init(|| Box::new(dispose));
    }

    #[cold]
    fn grow(&mut self, create: impl FnOnce(u32) -> Result<Vec<Event>>) -> Result<()> {
        let Some(block) = self.events.blocks.get(self.grown) else {
            let cause = "the queue's event pool is exhausted";
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        };
        let count = FIRST_BLOCK << self.grown;
        let first = (self.grown as u32) << INDEX_BITS;
        let events = (first + 1..).zip(create(count)?).map(|(next, event)| Node {
            event,
            state: AtomicU64::new(0),
            next: AtomicU32::new(if next < first + count { next } else { END }),
        });
        block.get_or_init(|| events.collect());
        self.chain = first;
        self.grown += 1;
        Ok(())
    }
}
