//! State that moves to the queue that uses it, so that the queue's one lock covers it.
//!
//! An allocation's hazards are [`Leased`]: they lie on the [`LeaseTable`] of the queue that keeps using
//! them. A queue that finds all it needs on its own table touches nothing shared. Otherwise it locks
//! the values' *homes*, which say where each value is.
//!
//! A value that a second queue uses goes back to its home. From there it is only *lent* to a table
//! for as long as that is locked, until one queue has used it many times in a row.
//!
//! A thread waits for homes only in address order, and while it holds no table. None holds two tables.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::sync::{AtomicU64, Mutex, MutexGuard, Relaxed};

const AT_HOME: u64 = u64::MAX;
const INDEX_BITS: u32 = 28;
/// How many times in a row a value is lent to one queue before that gets the lease.
const STEADY_USES: u32 = 16;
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

enum Whereabouts<T, S> {
    Here(Box<T>),
    Away(Holder<T, S>),
}

struct Home<T, S> {
    /// This is `None` while the value is lent, and once it is taken.
    whereabouts: Option<Whereabouts<T, S>>,
    /// The id of the table that last had the value, and how many times in a row it was lent there.
    last_user: Option<(u64, u32)>,
}

pub(crate) struct Leased<T, S> {
    /// The low [`INDEX_BITS`] are the value's index on a table, and the rest is that table's id.
    /// This changes only while that table is locked.
    lease: AtomicU64,
    home: Mutex<Home<T, S>>,
}

type LockedHome<'a, T, S> = (&'a Leased<T, S>, MutexGuard<'a, Home<T, S>>);

/// Room for the homes of the values that are lent to a [`Locked`] table. It is apart from that, which
/// thus stays small.
pub(crate) struct Loans<'a, T, S>(Option<SmallVec<[LockedHome<'a, T, S>; 8]>>);

/// A locked table. The values that are lent to it go home before it is unlocked.
pub(crate) struct Locked<'l, 'a, T, S> {
    table: MutexGuard<'a, LeaseTable<T, S>>,
    loans: &'l mut Loans<'a, T, S>,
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
            home: Mutex::new(Home {
                whereabouts: Some(Whereabouts::Here(Box::new(value))),
                last_user: None,
            }),
        }
    }

    /// Works on the value wherever it is. The caller must hold no lease table.
    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        match self.home.lock().whereabouts.as_mut().expect(TAKEN) {
            Whereabouts::Here(value) => access(value),
            Whereabouts::Away(holder) => access(holder.lock().get(self)),
        }
    }

    /// Takes the value out for good. The caller must hold no lease table.
    pub fn take(&self) -> Box<T> {
        self.recall(&mut self.home.lock())
    }

    fn recall(&self, home: &mut Home<T, S>) -> Box<T> {
        match home.whereabouts.take().expect(TAKEN) {
            Whereabouts::Here(value) => value,
            Whereabouts::Away(holder) => {
                holder.lock().take(self).expect("its home says where it is")
            }
        }
    }
}

impl<T, S> Home<T, S> {
    fn is_away(&self) -> bool {
        matches!(self.whereabouts, Some(Whereabouts::Away(_)))
    }

    /// Counts a use by the table with this `id`, and returns whether that is to have the lease. A
    /// value's first user has it at once.
    fn earns_lease(&mut self, id: u64) -> bool {
        let uses = match self.last_user {
            None => STEADY_USES,
            Some((last, uses)) if last == id => uses,
            Some(_) => 0,
        };
        self.last_user = Some((id, (uses + 1) % (STEADY_USES + 1)));
        uses == STEADY_USES
    }
}

impl<T, S> Default for Loans<'_, T, S> {
    fn default() -> Self {
        Self(None)
    }
}

/// Locks `holder` with all of `wanted` on its lease table.
#[inline(always)]
pub(crate) fn lock<'l, 'a, T, S>(
    holder: &'a Holder<T, S>,
    wanted: impl Iterator<Item = &'a Leased<T, S>> + Clone,
    loans: &'l mut Loans<'a, T, S>,
) -> Locked<'l, 'a, T, S> {
    let mut table = holder.lock();
    if !wanted.clone().all(|leased| table.index(leased).is_some()) {
        table = fetch(holder, table, wanted, loans);
    }
    Locked { table, loans }
}

/// Brings all of `wanted` to the table. That stays locked if their homes are free and have them.
#[inline(never)]
fn fetch<'a, T, S>(
    holder: &'a Holder<T, S>,
    mut table: MutexGuard<'a, LeaseTable<T, S>>,
    wanted: impl Iterator<Item = &'a Leased<T, S>> + Clone,
    loans: &mut Loans<'a, T, S>,
) -> MutexGuard<'a, LeaseTable<T, S>> {
    for leased in wanted.clone() {
        if table.index(leased).is_some() {
            continue;
        }
        match leased.home.try_lock().filter(|home| !home.is_away()) {
            Some(home) => loans.bring((leased, home), holder, &mut table),
            None => {
                drop(Locked { table, loans });
                return fetch_in_order(holder, wanted, loans);
            }
        }
    }
    table
}

#[cold]
fn fetch_in_order<'a, T, S>(
    holder: &'a Holder<T, S>,
    wanted: impl Iterator<Item = &'a Leased<T, S>>,
    loans: &mut Loans<'a, T, S>,
) -> MutexGuard<'a, LeaseTable<T, S>> {
    let mut wanted: SmallVec<[_; 8]> = wanted.collect();
    wanted.sort_unstable_by_key(|leased| std::ptr::from_ref(*leased));
    wanted.dedup_by_key(|leased| std::ptr::from_ref(*leased));
    // The homes stay locked until the lease table is, so nobody can take a value back in between.
    let mut homes = SmallVec::<[_; 8]>::new();
    for leased in wanted {
        let mut home = leased.home.lock();
        if !matches!(&home.whereabouts, Some(Whereabouts::Away(now)) if Arc::ptr_eq(now, holder)) {
            home.whereabouts = Some(Whereabouts::Here(leased.recall(&mut home)));
        }
        homes.push((leased, home));
    }
    let mut table = holder.lock();
    for home in homes.into_iter().filter(|(_, home)| !home.is_away()) {
        loans.bring(home, holder, &mut table);
    }
    table
}

impl<'a, T, S> Loans<'a, T, S> {
    /// Leases or lends a value that is at home to the `table` of `holder`.
    #[inline(always)]
    fn bring(
        &mut self,
        (leased, mut home): LockedHome<'a, T, S>,
        holder: &Holder<T, S>,
        table: &mut LeaseTable<T, S>,
    ) {
        table.put(leased, leased.recall(&mut home));
        match home.earns_lease(table.id) {
            true => home.whereabouts = Some(Whereabouts::Away(holder.clone())),
            false => self.0.get_or_insert_default().push((leased, home)),
        }
    }

    #[inline(never)]
    fn repay(&mut self, table: &mut LeaseTable<T, S>) {
        while let Some((leased, mut home)) = self.0.as_mut().and_then(SmallVec::pop) {
            home.whereabouts = table.take(leased).map(Whereabouts::Here);
        }
    }
}

impl<T, S> Deref for Locked<'_, '_, T, S> {
    type Target = LeaseTable<T, S>;

    fn deref(&self) -> &Self::Target {
        &self.table
    }
}

impl<T, S> DerefMut for Locked<'_, '_, T, S> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.table
    }
}

impl<T, S> Drop for Locked<'_, '_, T, S> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.loans.0.is_some() {
            self.loans.repay(&mut self.table);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::sync::LOCKS;

    /// Adds one to each of the values, and returns how many locks that took.
    fn count_up(holder: &Holder<u32, ()>, values: &[&Leased<u32, ()>]) -> u64 {
        let (before, mut loans) = (LOCKS.get(), Loans::default());
        let mut table = lock(holder, values.iter().copied(), &mut loans);
        values.iter().for_each(|value| *table.get(value) += 1);
        LOCKS.get() - before
    }

    #[test]
    fn a_shared_value_costs_one_more_lock_until_one_queue_keeps_to_it() {
        let holders = [(); 2].map(LeaseTable::new);
        let [shared, own @ ..] = [0; 3].map(Leased::new);
        let turn = |queue: usize| count_up(&holders[queue], &[&shared, &own[queue], &shared]);
        let alternating: Vec<_> = (0..100).map(|number| turn(number % 2)).collect();
        assert_eq!(alternating[2..], [2; 98]);
        let steady: Vec<_> = (0..100).map(|_| turn(0)).collect();
        assert_eq!(steady[STEADY_USES as usize..][..3], [2, 1, 1]);
        assert_eq!((turn(1), turn(0), turn(1)), (6, 2, 2));
        assert_eq!(
            [shared.take(), own[0].take()].map(|value| *value),
            [406, 151]
        );
    }

    #[test]
    fn threads_that_share_values_in_any_order_lose_no_update() {
        const ROUNDS: u32 = 20_000;
        let (holders, values) = ([(); 2].map(LeaseTable::new), [0; 4].map(Leased::new));
        std::thread::scope(|scope| {
            for seed in 0..4 {
                let (holder, values) = (&holders[seed % 2], &values);
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed as u64);
                    for _ in 0..ROUNDS {
                        count_up(holder, &[(); 2].map(|()| &values[random.usize(..4)]));
                        values[random.usize(..4)].with(|value| *value += 1);
                    }
                });
            }
        });
        assert_eq!(
            values.iter().map(|value| *value.take()).sum::<u32>(),
            4 * 3 * ROUNDS
        );
    }
}
