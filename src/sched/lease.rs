//! State that moves to the queue that uses it, so that the queue's one lock covers it.
//!
//! An allocation's hazards are [`Leased`]: they lie on the [`Shelf`] of the queue that used it
//! last. A queue that finds all it needs on its own shelf touches nothing shared. Otherwise it locks
//! the values' homes in address order and fetches them. Homes come before shelves, and no thread
//! holds two shelves.

use std::sync::Arc;

use smallvec::SmallVec;

use super::sync::{AtomicU64, Mutex, MutexGuard, Relaxed};

const AT_HOME: u64 = u64::MAX;
const INDEX_BITS: u32 = 28;

/// A holder's lock covers the values that it has leased, and its own `state`.
pub(crate) struct Shelf<T, S> {
    id: u64,
    values: Vec<T>,
    vacant: Vec<usize>,
    pub state: S,
}

pub(crate) type Holder<T, S> = Arc<Mutex<Shelf<T, S>>>;

enum Home<T, S> {
    Here(T),
    Away(Holder<T, S>),
}

pub(crate) struct Leased<T, S> {
    /// The holder's id above the index on its shelf. Changes only under that shelf's lock.
    lease: AtomicU64,
    home: Mutex<Home<T, S>>,
}

impl<T: Default, S> Shelf<T, S> {
    pub fn new(state: S) -> Holder<T, S> {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Relaxed);
        Arc::new(Mutex::new(Self {
            id,
            values: Vec::new(),
            vacant: Vec::new(),
            state,
        }))
    }

    #[inline]
    fn index(&self, leased: &Leased<T, S>) -> Option<usize> {
        let lease = leased.lease.load(Relaxed);
        (lease >> INDEX_BITS == self.id).then_some((lease % (1 << INDEX_BITS)) as usize)
    }

    /// A value that was named when this shelf was [`lock`]ed.
    #[inline]
    pub fn get(&mut self, leased: &Leased<T, S>) -> &mut T {
        let index = self.index(leased).expect("the value was leased on locking");
        &mut self.values[index]
    }

    fn put(&mut self, leased: &Leased<T, S>, value: T) {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.values.push(T::default());
            self.values.len() - 1
        });
        assert!(index < 1 << INDEX_BITS);
        self.values[index] = value;
        leased
            .lease
            .store(self.id << INDEX_BITS | index as u64, Relaxed);
    }

    fn take(&mut self, leased: &Leased<T, S>) -> T {
        let value = std::mem::take(self.get(leased));
        self.vacant.extend(self.index(leased));
        leased.lease.store(AT_HOME, Relaxed);
        value
    }
}

impl<T: Default, S> Leased<T, S> {
    pub fn new(value: T) -> Self {
        Self {
            lease: AtomicU64::new(AT_HOME),
            home: Mutex::new(Home::Here(value)),
        }
    }

    /// Works on the value wherever it is. The caller must hold no shelf.
    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        match &mut *self.home.lock() {
            Home::Here(value) => access(value),
            Home::Away(holder) => access(holder.lock().get(self)),
        }
    }

    /// Takes the value out for good. The caller must hold no shelf.
    pub fn take(&self) -> T {
        self.recall(&mut self.home.lock())
    }

    fn recall(&self, home: &mut Home<T, S>) -> T {
        match std::mem::replace(home, Home::Here(T::default())) {
            Home::Here(value) => value,
            Home::Away(holder) => holder.lock().take(self),
        }
    }
}

/// Locks `holder` with all of `wanted` on its shelf.
#[inline]
pub(crate) fn lock<'h, 'v, T: Default + 'v, S: 'v>(
    holder: &'h Holder<T, S>,
    wanted: impl Iterator<Item = &'v Leased<T, S>> + Clone,
) -> MutexGuard<'h, Shelf<T, S>> {
    let shelf = holder.lock();
    if wanted.clone().all(|leased| shelf.index(leased).is_some()) {
        return shelf;
    }
    drop(shelf);
    fetch(holder, wanted.collect())
}

#[cold]
fn fetch<'h, T: Default, S>(
    holder: &'h Holder<T, S>,
    mut wanted: SmallVec<[&Leased<T, S>; 8]>,
) -> MutexGuard<'h, Shelf<T, S>> {
    wanted.sort_unstable_by_key(|leased| std::ptr::from_ref(*leased));
    wanted.dedup_by_key(|leased| std::ptr::from_ref(*leased));
    // The homes stay locked until the shelf is, so nobody can take a value back in between.
    let mut homes: SmallVec<[_; 8]> = wanted.iter().map(|leased| leased.home.lock()).collect();
    let mut fetched = SmallVec::<[_; 4]>::new();
    for (leased, home) in wanted.iter().zip(&mut homes) {
        if !matches!(&**home, Home::Away(current) if Arc::ptr_eq(current, holder)) {
            fetched.push((*leased, leased.recall(home)));
            **home = Home::Away(holder.clone());
        }
    }
    let mut shelf = holder.lock();
    fetched
        .into_iter()
        .for_each(|(leased, value)| shelf.put(leased, value));
    shelf
}
