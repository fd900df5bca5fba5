//! A pool of closed lists (C18: a list is submitted again only after its last run has ended).
//!
//! A list is either taken, and so has one holder, or is in the pool with the sync point of its last
//! run. It is handed out or claimed again only once that run has passed.

use crate::sched::SyncPoint;
use crate::sync::Mutex;

/// The lists with their last runs, in the order in which they were put back.
pub(crate) struct ListPool<T>(Mutex<Vec<(T, Option<SyncPoint>)>>);

fn is_idle(last_run: &Option<SyncPoint>) -> bool {
    last_run.as_ref().is_none_or(SyncPoint::has_passed)
}

impl<T> ListPool<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    #[inline(always)]
    pub fn put(&self, item: T, run: Option<SyncPoint>) {
        self.0.lock().push((item, run));
    }

    /// Gives the newest idle list that `accept` makes anything of to `run`, which has yet to be
    /// submitted. That is like taking the list and putting it back, with one lock in place of two.
    #[inline(always)]
    pub fn claim<R>(&self, run: &SyncPoint, accept: impl Fn(&T) -> Option<R>) -> Option<R> {
        let mut items = self.0.lock();
        let mut index = items.len();
        let accepted = loop {
            index = index.checked_sub(1)?;
            let (item, last_run) = &items[index];
            if is_idle(last_run)
                && let Some(accepted) = accept(item)
            {
                break accepted;
            }
        };
        match &mut items[index].1 {
            Some(last_run) => last_run.assign(run),
            never => *never = Some(run.clone()),
        }
        for later in index + 1..items.len() {
            items.swap(later - 1, later);
        }
        Some(accepted)
    }

    /// Takes the idle list that `rank` puts highest. A list that is ranked `None` is never taken.
    #[inline]
    pub fn take<R: Ord>(&self, rank: impl Fn(&T) -> Option<R>) -> Option<T> {
        self.take_idle(&rank).or_else(|| {
            let (_, oldest) = self.runs(|item| rank(item).is_some());
            oldest?.timeline()?.retire_in_turn();
            self.take_idle(&rank)
        })
    }

    #[inline]
    fn take_idle<R: Ord>(&self, rank: impl Fn(&T) -> Option<R>) -> Option<T> {
        let mut items = self.0.lock();
        let mut best = (None, 0);
        for (index, (item, run)) in items.iter().enumerate() {
            if is_idle(run) {
                best = best.max((rank(item), index));
            }
        }
        best.0.map(|_| items.remove(best.1).0)
    }

    /// Counts the lists that `fits` accepts and that have been run, and returns the oldest of their
    /// runs.
    pub fn runs(&self, fits: impl Fn(&T) -> bool) -> (usize, Option<SyncPoint>) {
        let items = self.0.lock();
        let fitting = items.iter().filter(|(item, _)| fits(item));
        let mut runs = fitting.filter_map(|(_, run)| run.as_ref());
        let oldest = runs.next().cloned();
        (usize::from(oldest.is_some()) + runs.count(), oldest)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (T, Option<SyncPoint>)> + use<T> {
        std::mem::take(&mut *self.0.lock()).into_iter()
    }
}
