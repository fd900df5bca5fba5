//! State that moves to the queue that uses it, so that the queue's one lock covers it.
//!
//! An allocation's hazards are [`Leased`]: they lie on the [`LeaseTable`] of the queue that used it
//! last. A queue that finds all it needs on its own table touches nothing shared. Otherwise it
//! locks the values' *homes*, which say where each value is, in address order, and fetches them.
//! Homes are locked before tables, and no thread holds two tables.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::sync::{AtomicU64, Mutex, MutexGuard, Relaxed};

const AT_HOME: u64 = u64::MAX;
const INDEX_BITS: u32 = 28;
const TAKEN: &str = "a value is not used after it is taken";

/// The values that one queue has leased, and that queue's own `state`. One lock covers them all.
pub(crate) struct LeaseTable<T, S> {
    id: u64,
    /// The values are boxed, since they move often.
    values: Vec<Option<Box<T>>>,
    vacant: Vec<usize>,
    pub state: S,
}

pub(crate) type Holder<T, S> = Arc<Mutex<LeaseTable<T, S>>>;

enum Home<T, S> {
    Here(Box<T>),
    Away(Holder<T, S>),
}

pub(crate) struct Leased<T, S> {
    /// The low [`INDEX_BITS`] are the value's index on a table, and the rest is that table's id.
    /// This changes only while that table is locked.
    lease: AtomicU64,
    /// This is `None` once the value is taken.
    home: Mutex<Option<Home<T, S>>>,
}

impl<T, S> LeaseTable<T, S> {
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

    fn index(&self, leased: &Leased<T, S>) -> Option<usize> {
        let lease = leased.lease.load(Relaxed);
        (lease >> INDEX_BITS == self.id).then_some((lease % (1 << INDEX_BITS)) as usize)
    }

    /// Returns a value that was among those wanted when this table was [`lock`]ed.
    pub fn get(&mut self, leased: &Leased<T, S>) -> &mut T {
        debug_assert!(self.index(leased).is_some());
        let index = leased.lease.load(Relaxed) % (1 << INDEX_BITS);
        let value = self.values[index as usize].as_deref_mut();
        value.expect("the value was leased on locking")
    }

    fn put(&mut self, leased: &Leased<T, S>, value: Box<T>) {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.values.push(None);
            self.values.len() - 1
        });
        assert!(index < 1 << INDEX_BITS);
        self.values[index] = Some(value);
        leased
            .lease
            .store(self.id << INDEX_BITS | index as u64, Relaxed);
    }

    fn take(&mut self, leased: &Leased<T, S>) -> Option<Box<T>> {
        let index = self.index(leased)?;
        self.vacant.push(index);
        leased.lease.store(AT_HOME, Relaxed);
        self.values[index].take()
    }
}

impl<T, S> Leased<T, S> {
    pub fn new(value: T) -> Self {
        Self {
            lease: AtomicU64::new(AT_HOME),
            home: Mutex::new(Some(Home::Here(Box::new(value)))),
        }
    }

    /// Works on the value wherever it is. The caller must hold no lease table.
    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        match self.home.lock().as_mut().expect(TAKEN) {
            Home::Here(value) => access(value),
            Home::Away(holder) => access(holder.lock().get(self)),
        }
    }

    /// Takes the value out for good. The caller must hold no lease table.
    pub fn take(&self) -> Box<T> {
        self.recall(self.home.lock().take())
    }

    fn recall(&self, home: Option<Home<T, S>>) -> Box<T> {
        match home.expect(TAKEN) {
            Home::Here(value) => value,
            Home::Away(holder) => holder.lock().take(self).expect("its home says where it is"),
        }
    }
}

/// Locks `holder` with all of `wanted` on its lease table.
#[inline]
pub(crate) fn lock<'h, 'v, T: 'v, S: 'v>(
    holder: &'h Holder<T, S>,
    wanted: impl Iterator<Item = &'v Leased<T, S>> + Clone,
) -> MutexGuard<'h, LeaseTable<T, S>> {
    let table = holder.lock();
    if wanted.clone().all(|leased| table.index(leased).is_some()) {
        return table;
    }
    drop(table);
    fetch(holder, wanted)
}

#[inline(never)]
fn fetch<'h, 'v, T: 'v, S: 'v>(
    holder: &'h Holder<T, S>,
    wanted: impl Iterator<Item = &'v Leased<T, S>>,
) -> MutexGuard<'h, LeaseTable<T, S>> {
    // The homes stay locked until the lease table is, so nobody can take a value back in between.
    let mut claims = SmallVec::<[_; 8]>::new();
    wanted.for_each(|leased| claims.push((leased, None, None)));
    claims.sort_unstable_by_key(|(leased, ..)| std::ptr::from_ref(*leased));
    claims.dedup_by_key(|(leased, ..)| std::ptr::from_ref(*leased));
    for (leased, guard, fetched) in &mut claims {
        let home = &mut **guard.insert(leased.home.lock());
        if !matches!(home, Some(Home::Away(current)) if Arc::ptr_eq(current, holder)) {
            *fetched = Some(leased.recall(home.replace(Home::Away(holder.clone()))));
        }
    }
    let mut table = holder.lock();
    for (leased, _, fetched) in &mut claims {
        if let Some(value) = fetched.take() {
            table.put(leased, value);
        }
    }
    table
}
