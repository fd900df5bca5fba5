//! The lock-free event pool of one queue.
//!
//! A slot is in exactly one of these places:
//!
//! | Place | `state` | Who moves it on |
//! | --- | --- | --- |
//! | the allocator's chain | no pins | the holder of the queue's turn, by [`EventAllocator::take`] |
//! | taken | no pins | the same thread, by [`EventPool::occupy`], [`EventAllocator::put_back`] or [`EventAllocator::set_aside`] |
//! | in use | its command's position, and one pin or more | whoever removes the last pin |
//! | the returned stack | no pins | the allocator, which swaps out the whole stack |
//!
//! Pushing by compare-and-swap and popping only by swapping leaves no room for ABA. A pin is added
//! only while the position matches and another pin remains, so a recycled slot is never pinned on
//! behalf of its previous command, and an event is reset only when no command waits for it (C8).

use std::sync::{Arc, OnceLock};

use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::sync::{AcqRel, Acquire, AtomicU32, AtomicU64, Relaxed, Release};
use crate::ze::Event;

/// The size of the first block. Each later one is twice its predecessor.
const FIRST_BLOCK: u32 = if cfg!(loom) { 1 } else { 16 };
const BLOCKS: usize = 20;
/// Pins come from commands in flight, of which there are far fewer than this holds.
const PIN_BITS: u32 = 24;
const PINS: u64 = (1 << PIN_BITS) - 1;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventId(pub u32);

struct Slot {
    event: Event,
    /// The position's low bits, above the count of pins.
    state: AtomicU64,
    /// The next slot of the chain or stack that this one is in.
    next: AtomicU32,
}

pub(crate) struct EventPool {
    blocks: [OnceLock<Box<[Slot]>>; BLOCKS],
    returned: AtomicU32,
    disposal: OnceLock<Disposal>,
}

/// Takes over a closed pool's events, once none is pinned.
type Disposal = Box<dyn FnOnce(Vec<Event>) + Send + Sync>;

impl Drop for EventPool {
    fn drop(&mut self) {
        if let Some(dispose) = self.disposal.take() {
            let blocks = self.blocks.iter_mut().filter_map(OnceLock::take);
            dispose(blocks.flatten().map(|slot| slot.event).collect());
        }
    }
}

impl EventPool {
    #[inline]
    fn slot(&self, id: u32) -> &Slot {
        let shifted = id + FIRST_BLOCK;
        let block = shifted.ilog2() - FIRST_BLOCK.ilog2();
        let events = self.blocks[block as usize]
            .get()
            .expect("an id comes from a block");
        &events[(shifted - (FIRST_BLOCK << block)) as usize]
    }

    #[inline]
    pub fn event(&self, id: EventId) -> &Event {
        &self.slot(id.0).event
    }

    pub fn len(&self) -> usize {
        self.blocks
            .iter()
            .map_while(OnceLock::get)
            .map(|block| block.len())
            .sum()
    }

    /// Gives a taken slot to the command at `position`, which holds the first pin.
    #[inline]
    pub fn occupy(&self, id: EventId, position: u64) {
        self.slot(id.0)
            .state
            .store(position << PIN_BITS | 1, Release);
    }

    /// Pins the slot, unless the command at `position` has left it.
    pub fn pin(self: Arc<Self>, id: EventId, position: u64) -> Option<EventRef> {
        let add = |state: u64| {
            (state & !PINS == position << PIN_BITS && state & PINS != 0).then_some(state + 1)
        };
        let pinned = self
            .slot(id.0)
            .state
            .fetch_update(Acquire, Acquire, add)
            .is_ok();
        pinned.then(|| EventRef { events: self, id })
    }

    /// Removes one pin from each slot, and recycles those that had no other.
    #[inline]
    pub fn unpin(&self, ids: impl Iterator<Item = EventId>) {
        let (mut head, mut tail) = (END, None);
        for EventId(id) in ids {
            let slot = self.slot(id);
            if slot.state.fetch_sub(1, AcqRel) & PINS != 1 {
                continue;
            }
            if let Err(error) = slot.event.reset() {
                log!(warn, "an event is discarded: {error}");
                continue;
            }
            slot.next.store(head, Relaxed);
            head = id;
            tail.get_or_insert(slot);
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
        self.events.unpin(std::iter::once(self.id));
    }
}

/// The one right to take slots from a pool and to grow it.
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

    #[inline]
    pub fn events(&self) -> &Arc<EventPool> {
        &self.events
    }

    /// Makes sure of a free slot. `create` makes the given number of events if there is none.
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

    /// Takes a slot whose event is reset, after [reserving](Self::reserve) it.
    #[inline]
    pub fn take(&mut self, create: impl FnOnce(u32) -> Result<Vec<Event>>) -> Result<EventId> {
        self.reserve(create)?;
        let id = self.chain;
        self.chain = self.events.slot(id).next.load(Relaxed);
        Ok(EventId(id))
    }

    /// Returns a slot that the driver was never asked to signal.
    pub fn put_back(&mut self, id: EventId) {
        self.events.slot(id.0).next.store(self.chain, Relaxed);
        self.chain = id.0;
    }

    /// Keeps a taken slot, which no position occupies, from being reset until the pin is dropped.
    pub fn set_aside(&self, id: EventId) -> EventRef {
        self.events.occupy(id, 0);
        EventRef {
            events: self.events.clone(),
            id,
        }
    }

    /// Has `dispose` called with the events when nothing refers to the pool any more. That may be
    /// on any thread and under a lock, so it must be brief.
    pub fn close(self, dispose: impl FnOnce(Vec<Event>) + Send + Sync + 'static) {
        self.events.disposal.get_or_init(|| Box::new(dispose));
    }

    #[cold]
    fn grow(&mut self, create: impl FnOnce(u32) -> Result<Vec<Event>>) -> Result<()> {
        let exhausted = || {
            Error::new(
                ErrorKind::OutOfMemory,
                "the queue's event pool is exhausted",
            )
        };
        let block = self.events.blocks.get(self.grown).ok_or_else(exhausted)?;
        let count = FIRST_BLOCK << self.grown;
        let first = count - FIRST_BLOCK;
        let events = (first + 1..).zip(create(count)?).map(|(next, event)| Slot {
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
