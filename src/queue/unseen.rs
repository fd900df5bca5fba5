//! The failures on one queue that no user has been told of, for `finish` to report.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::error::{Error, Result};
use crate::log::log;
use crate::sched::{Failure, Serial};
use crate::sync::Mutex;

/// The first failure of this many causes is sure to be kept. Later ones may only be counted.
const CAUSES: usize = 1024;

#[derive(Default)]
pub(crate) struct UnseenFailures(Mutex<BTreeMap<Serial, Entry>>);

struct Entry {
    failure: Arc<Failure>,
    /// The failure's error, which keeps its source alive.
    error: Error,
    /// How many later failures were dropped. The entry is then reported even if it has been seen.
    dropped: u64,
}

impl UnseenFailures {
    pub fn add(&self, serial: Serial, failure: Arc<Failure>) {
        log!(debug, "{}", failure.error);
        let (error, mut unseen) = (failure.error.revived(), self.0.lock());
        let dropped = 0;
        unseen.insert(
            serial,
            Entry {
                failure,
                error,
                dropped,
            },
        );
        if unseen.len() < 2 * CAUSES {
            return;
        }
        let mut causes = FxHashSet::default();
        unseen.retain(|_, entry| {
            !entry.failure.is_seen() && causes.insert(entry.error.origin_address())
                || entry.dropped > 0
        });
        let Some(first_dropped) = unseen.keys().nth(CAUSES + 1).copied() else {
            return;
        };
        let dropped = unseen.split_off(&first_dropped);
        let last = unseen.values_mut().next_back().expect("some are kept");
        last.dropped += dropped.values().map(|entry| 1 + entry.dropped).sum::<u64>();
        drop(unseen);
        for Entry { error, .. } in dropped.into_values() {
            log!(
                warn,
                "{CAUSES} failures of this queue are unseen, and now: {error}"
            );
        }
    }

    /// Reports the first unseen failure up to `serial`, and with it those that it caused.
    pub fn report(&self, serial: Serial) -> Result<()> {
        let mut unseen = self.0.lock();
        let first = (unseen.range_mut(..=serial))
            .find(|(_, entry)| entry.failure.see() || entry.dropped > 0);
        let error = first.map(
            |(_, Entry { error, dropped, .. })| match std::mem::take(dropped) {
                0 => error.clone(),
                count => {
                    let summary =
                        format!("up to {count} later failures were not kept, after this one");
                    error.during(summary).caused_by(error)
                }
            },
        );
        let is_covered =
            |entry: &Entry| (error.as_ref()).is_some_and(|error| error.shares_origin(&entry.error));
        unseen
            .extract_if(..=serial, |_, entry| {
                entry.dropped == 0 && (entry.failure.is_seen() || is_covered(entry))
            })
            .for_each(drop);
        error.map_or(Ok(()), Err)
    }
}
