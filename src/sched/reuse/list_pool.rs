//! Things that a device uses one run at a time, such as closed lists (C18).
//!
//! One is either taken, and so has one holder, or on the pool with its last run. It is handed out
//! again only once that run has passed.

use crate::sched::SyncPoint;
use crate::sync::Mutex;

/// Least recently put first.
pub(crate) struct ListPool<T>(Mutex<Vec<(T, Option<SyncPoint>)>>);

impl<T> ListPool<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn put(&self, item: T, run: Option<SyncPoint>) {
        self.0.lock().push((item, run));
    }

    /// Takes the idle one that `rank` puts highest, of those that it ranks at all.
    pub fn take<R: Ord>(&self, rank: impl Fn(&T) -> Option<R>) -> Option<T> {
        self.take_idle(&rank).or_else(|| {
            self.runs(|item| rank(item).is_some())
                .1?
                .timeline()?
                .retire_in_turn();
            self.take_idle(&rank)
        })
    }

    #[inline]
    fn take_idle<R: Ord>(&self, rank: impl Fn(&T) -> Option<R>) -> Option<T> {
        let mut items = self.0.lock();
        let mut best = (None, 0);
        for (index, (item, run)) in items.iter().enumerate() {
            if run.as_ref().is_none_or(SyncPoint::has_passed) {
                best = best.max((rank(item), index));
            }
        }
        best.0.map(|_| items.remove(best.1).0)
    }

    /// How many of those that `fit` have been run, and the oldest of their runs.
    pub fn runs(&self, fits: impl Fn(&T) -> bool) -> (usize, Option<SyncPoint>) {
        let items = self.0.lock();
        let mut runs = items
            .iter()
            .filter(|(item, _)| fits(item))
            .filter_map(|(_, run)| run.as_ref());
        let oldest = runs.next().cloned();
        (usize::from(oldest.is_some()) + runs.count(), oldest)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (T, Option<SyncPoint>)> + use<T> {
        std::mem::take(&mut *self.0.lock()).into_iter()
    }
}
