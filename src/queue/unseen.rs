//! The failures on one queue that no user has been told of, for `finish` to report.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::error::Result;
use crate::log::log;
use crate::sched::{Failure, Serial};
use crate::sync::Mutex;

/// The first failure of this many causes is sure to be kept. Later ones may only be logged.
const CAUSES: usize = 1024;

#[derive(Default)]
pub(crate) struct UnseenFailures(Mutex<BTreeMap<Serial, Arc<Failure>>>);

impl UnseenFailures {
    pub fn add(&self, serial: Serial, failure: Arc<Failure>) {
        log!(debug, "{}", failure.error);
        let mut unseen = self.0.lock();
        unseen.insert(serial, failure);
        if unseen.len() < 2 * CAUSES {
            return;
        }
        let mut causes = FxHashSet::default();
        unseen.retain(|_, failure| {
            !failure.is_seen() && causes.insert(failure.error.origin_address())
        });
        let first_dropped = unseen.keys().nth(CAUSES).copied();
        let dropped = first_dropped.map(|serial| unseen.split_off(&serial));
        drop(unseen);
        for (_, failure) in dropped.into_iter().flatten() {
            let error = &failure.error;
            log!(
                warn,
                "{CAUSES} failures of this queue are unseen, and now: {error}"
            );
        }
    }

    /// Reports the first unseen failure up to `serial`, and with it those that it caused.
    pub fn report(&self, serial: Serial) -> Result<()> {
        let mut unseen = self.0.lock();
        let first = unseen.range(..=serial).find(|(_, failure)| failure.see());
        let error = first.map(|(_, failure)| failure.error.clone());
        let is_covered = |failure: &Failure| {
            error
                .as_ref()
                .is_some_and(|error| error.shares_origin(&failure.error))
        };
        unseen
            .extract_if(..=serial, |_, failure| {
                failure.is_seen() || is_covered(failure)
            })
            .for_each(drop);
        error.map_or(Ok(()), Err)
    }
}
