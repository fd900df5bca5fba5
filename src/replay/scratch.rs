//! The memory behind a recording's scratch.
//!
//! Scratch lives from the first step that uses it to the last. Scratch whose lives don't overlap
//! takes turns in one *slot*. The plan orders steps by their slots, so a step that takes a slot over
//! follows those that used it before. A replay brings a [`ScratchMemory`], which has an allocation for
//! each slot. The hazards order the replays that share one, so choosing it decides only what can
//! overlap.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::template::Entry;
use crate::device::{DeviceInner, LEAST_ALIGNMENT};
use crate::error::Result;
use crate::memory::{Allocation, Backing, Placeholder, Region, Use, UserRef};
use crate::queue::Command;
use crate::rt::unique_id;
use crate::sched::{SyncPoint, Timeline, overlap};
use crate::sync::Mutex;
use crate::ze::Memory;

/// Whether only kernels for large buffers can use an allocation. Smaller scratch never shares one.
fn is_large(len: usize) -> bool {
    len as u64 > crate::command::SMALL_BUFFER
}

/// Which slot each scratch has.
#[derive(Default)]
pub(super) struct Layout {
    slot_of: FxHashMap<u64, usize>,
    /// The size of each slot.
    sizes: Vec<usize>,
}

impl Layout {
    /// Each scratch gets the smallest free slot that holds it, or else enlarges the largest.
    pub fn new(entries: &[Entry]) -> Self {
        // For each scratch, its last step and the end of the bytes that are used.
        let mut lives = FxHashMap::<u64, (usize, usize)>::default();
        for (step, entry) in entries.iter().enumerate() {
            for (id, range, _) in entry.scratch() {
                let life = lives.entry(*id).or_default();
                *life = (step, life.1.max(range.end));
            }
        }
        let (mut layout, mut free) = (Self::default(), BTreeSet::new());
        for (step, entry) in entries.iter().enumerate() {
            for (id, ..) in entry.scratch() {
                if !layout.slot_of.contains_key(id) {
                    let slot = layout.take_slot(&mut free, lives[id].1);
                    layout.slot_of.insert(*id, slot);
                }
            }
            for (id, ..) in entry
                .scratch()
                .iter()
                .filter(|each| lives[&each.0].0 == step)
            {
                let slot = layout.slot_of[id];
                free.insert((layout.sizes[slot], slot));
            }
        }
        layout
    }

    /// `free` has the size and the index of each free slot.
    fn take_slot(&mut self, free: &mut BTreeSet<(usize, usize)>, len: usize) -> usize {
        let nearest = [free.range((len, 0)..).next(), free.range(..(len, 0)).last()];
        let suits = |(size, _): &&(usize, usize)| is_large(*size) == is_large(len);
        let Some(&(size, slot)) = nearest.into_iter().flatten().find(suits) else {
            self.sizes.push(len);
            return self.sizes.len() - 1;
        };
        free.remove(&(size, slot));
        self.sizes[slot] = size.max(len);
        slot
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.is_empty()
    }

    pub fn slot_of(&self, scratch: &Allocation) -> Option<usize> {
        self.slot_of.get(&scratch.id).copied()
    }

    /// A placeholder for each slot, by which a plan names it.
    pub fn placeholders(&self, home: &Arc<DeviceInner>) -> Vec<Arc<Allocation>> {
        let placeholder = |(slot, len): (usize, &usize)| {
            let request = (*len, LEAST_ALIGNMENT);
            Allocation::standing_for(home, request, Placeholder::Slot(slot))
        };
        self.sizes.iter().enumerate().map(placeholder).collect()
    }
}

/// An allocation for each slot of a layout.
pub(super) struct ScratchMemory {
    pub id: u64,
    pub layout: Arc<Layout>,
    pub slots: Vec<Arc<Allocation>>,
}

impl ScratchMemory {
    /// The allocations take up memory once they are made resident.
    pub fn new(layout: &Arc<Layout>, home: &Arc<DeviceInner>) -> Arc<Self> {
        let allocate =
            |len: &usize| Allocation::zeroed(home, *len, Backing::Memory(Memory::Device));
        Self::of(layout.clone(), layout.sizes.iter().map(allocate).collect())
    }

    fn of(layout: Arc<Layout>, slots: Vec<Arc<Allocation>>) -> Arc<Self> {
        let id = unique_id();
        Arc::new(Self { id, layout, slots })
    }

    /// The step's command as a device runs it, if that differs from the entry's own.
    pub fn lower(&self, entry: &Entry) -> Option<Arc<dyn Command>> {
        let template = (entry.template.as_ref()).filter(|each| !each.scratch.is_empty())?;
        let map = |region: &Region| match self.layout.slot_of(&region.allocation) {
            Some(slot) => Region {
                allocation: self.slots[slot].clone(),
                range: region.range.clone(),
            },
            None => template.resolve(region),
        };
        Some(template.command.rebind(&map))
    }
}

/// The memories of one recording, which all its versions share.
pub(super) struct ScratchPool(Mutex<Vec<Tenancy>>);

/// One memory, and the replay that has used it last.
struct Tenancy {
    memory: Arc<ScratchMemory>,
    queue: Weak<Timeline>,
    /// Some bytes that the replay writes, by the id of their allocation.
    writes: Option<(u64, Range<usize>)>,
    last: Option<SyncPoint>,
    /// How many enqueues have taken the memory, and have yet to say where their replays are.
    enqueues: usize,
}

impl Tenancy {
    fn new(memory: Arc<ScratchMemory>) -> Self {
        Self {
            memory,
            queue: Weak::new(),
            writes: None,
            last: None,
            enqueues: 0,
        }
    }
}

impl ScratchPool {
    pub fn new(first: Arc<ScratchMemory>) -> Self {
        Self(Mutex::new(vec![Tenancy::new(first)]))
    }

    /// Has `enqueue` put a replay on `queue`, with memory whose last replay can't overlap that one.
    /// `uses` are the replay's, apart from its scratch. `enqueue` also returns the replay's sync point.
    pub fn lend<R>(
        &self,
        (queue, home): (&Arc<Timeline>, &Arc<DeviceInner>),
        uses: &[Use<'_>],
        enqueue: impl FnOnce(Arc<ScratchMemory>) -> (R, SyncPoint),
    ) -> R {
        let is_ordered = |tenancy: &Tenancy| {
            let conflicts = |(id, range): &(u64, Range<usize>)| {
                (uses.iter()).any(|used| used.allocation.id == *id && overlap(&used.range, range))
            };
            tenancy.queue.as_ptr() == Arc::as_ptr(queue) || tenancy.writes.iter().any(conflicts)
        };
        let is_idle =
            |each: &Tenancy| each.enqueues == 0 && each.last.iter().all(SyncPoint::has_passed);
        let mut all = self.0.lock();
        let found = (all.iter().position(is_ordered)).or_else(|| all.iter().position(is_idle));
        let index = found.unwrap_or_else(|| {
            let memory = ScratchMemory::new(&all[0].memory.layout, home);
            all.push(Tenancy::new(memory));
            all.len() - 1
        });
        all[index].enqueues += 1;
        let memory = all[index].memory.clone();
        drop(all);

        let (result, point) = enqueue(memory);
        let tenancy = &mut self.0.lock()[index];
        tenancy.enqueues -= 1;
        // A replay that was refused has no place on the queue, and has not used the memory.
        if point.is_on(queue) {
            let written = uses.iter().find(|used| used.access.writes());
            tenancy.writes = written.map(|used| (used.allocation.id, used.range.clone()));
            (tenancy.queue, tenancy.last) = (Arc::downgrade(queue), Some(point));
        }
        result
    }
}

/// The slots of the groups in one queue's backlog. A later group on that queue can share them,
/// since it runs after those. The slots of a group that is submitted are in the device's cache.
#[derive(Default)]
pub(crate) struct QueueScratch(Mutex<Vec<Weak<Allocation>>>);

impl QueueScratch {
    /// The most slots that are remembered.
    const MOST: usize = 64;

    /// Memory for a group that is about to be enqueued on `queue`. Its new allocations count
    /// towards the queue's [`ready`](crate::Queue::ready) once the references are dropped.
    pub(super) fn take(
        &self,
        layout: Layout,
        (queue, home): (&Arc<Timeline>, &Arc<DeviceInner>),
    ) -> Result<(Arc<ScratchMemory>, Vec<UserRef>)> {
        let mut waiting: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let (mut slots, mut new) = (Vec::new(), Vec::new());
        for &len in &layout.sizes {
            let suits = |slot: &Arc<Allocation>| {
                (len..=len.saturating_mul(2)).contains(&slot.len)
                    && is_large(slot.len) == is_large(len)
            };
            slots.push(match waiting.iter().position(suits) {
                Some(index) => waiting.swap_remove(index),
                None => {
                    let slot = Allocation::from_cache(home, (Memory::Device, len, 1), Some(queue))?;
                    new.push(UserRef::new(&slot));
                    slot
                }
            });
        }
        let kept = slots.iter().chain(&waiting).take(Self::MOST);
        *self.0.lock() = kept.map(Arc::downgrade).collect();
        Ok((ScratchMemory::of(Arc::new(layout), slots), new))
    }
}
