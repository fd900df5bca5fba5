//! How a command fails, and what it leaves on its bytes.
//!
//! | The command | Its mark is lifted by |
//! | --- | --- |
//! | Was refused, at its enqueue or its turn, and no part of it reached the device | Its own future returning the error, or a dismissal |
//! | Waited directly for a gate that failed | The same |
//! | Failed in any other way | A dismissal of each of its causes |
//!
//! A command that overwrites the bytes removes any mark.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::command::Work;
use super::enqueue::Enqueued;
use super::guard::SubmitGuard;
use super::inner::QueueInner;
use super::unseen::Serial;
use crate::diag::Record;
use crate::epoch::Epoch;
use crate::error::{Error, ErrorKind};
use crate::memory::{Use, check_alive};
use crate::sched::causes::Causes;
use crate::sched::hazards::Displaced;
use crate::sched::poison::Poison;
use crate::sched::sync_point::{HostSignal, Promise, SyncPoint};

impl QueueInner {
    #[cold]
    pub fn refuse(&self, work: &dyn Work, error: &Error) -> Enqueued {
        let name = self.name(work, &work.uses());
        self.refuse_as(&work.exact_uses(), &name, error, work.is_reported())
    }

    /// Fails a command that never gets a place, and marks what it should have written.
    #[cold]
    pub fn refuse_as(
        &self,
        uses: &[Use<'_>],
        name: &str,
        error: &Error,
        is_reported: bool,
    ) -> Enqueued {
        let (error, promise) = (error.during(name), Promise::new(HostSignal::Runtime));
        let written = || uses.iter().filter(|used| used.access.writes());
        // Without this, a loop of refusals would keep the withdrawn marks of them all.
        tidy(written());
        let epoch = Epoch::begin_refusal();
        let poison = Poison::withdrawable(Causes::of(&error), epoch);
        written().for_each(|used| used.allocation.poison(&used.range, &poison, epoch));
        let failure = promise.point().fail_with(error.clone(), poison);
        let serial = self.table.lock().state.count_refusal();
        if is_reported {
            self.failures.add(serial, failure);
        }
        let point = promise.resolve(Err(error));
        if let Some(trace) = self.trace {
            trace.add(Record {
                track: self.track,
                name: name.into(),
                point: point.clone(),
                dependencies: Vec::new(),
                held: None,
            });
        }
        Enqueued { point, work: 0 }
    }
}

/// Tidies the damage of each allocation, once for neighbouring uses of the same.
pub(crate) fn tidy<'a>(uses: impl Iterator<Item = &'a Use<'a>>) {
    let mut last = None;
    uses.filter(|used| last.replace(used.allocation.id) != Some(used.allocation.id))
        .for_each(|used| used.allocation.tidy());
}

impl SubmitGuard<'_> {
    /// Fails the command if anything that it depends on has failed, and returns whether so. Its
    /// needs must have been met.
    pub fn inherit_failure(&mut self, command: &dyn Work) -> bool {
        let (epoch, mut causes) = (self.entry.epoch, Causes::default());
        let (mut error, mut is_cancelled) = (None, false);
        for dependency in self
            .entry
            .dependencies
            .iter()
            .filter(|dependency| dependency.propagates_failure)
        {
            let Err(theirs) = dependency.point.result() else {
                continue;
            };
            // An event stays failed even when its origin has been dismissed.
            let their_causes = dependency.point.causes();
            let (origin, their_causes) = match their_causes.standing(epoch) {
                Some(origin) => (origin.clone(), their_causes),
                None => (theirs.clone(), Causes::renewed(&theirs, epoch)),
            };
            causes.extend(&their_causes);
            if error.is_none() || is_gate(&dependency.point) && !is_cancelled {
                let name = self.queue.name(command, &command.uses());
                error = Some(origin.inherited().during(name));
            }
            is_cancelled |= is_gate(&dependency.point);
        }
        if (command.uses().iter()).any(|used| used.allocation.is_damaged()) {
            let uses = command.exact_uses();
            for used in uses.iter().filter(|used| used.access.reads()) {
                let found = used.allocation.poison_on(&used.range, epoch);
                let Some(origin) = found.standing(epoch) else {
                    continue;
                };
                causes.extend(&found);
                error.get_or_insert_with(|| {
                    let subject = command.role_of(used).unwrap_or_else(|| "it".into());
                    let name = self.queue.name(command, std::slice::from_ref(used));
                    origin.inherited_by(&subject).during(name)
                });
            }
        }
        let Some(error) = error else { return false };
        let poison = match is_cancelled {
            true => Poison::withdrawable(causes, epoch),
            false => Poison::lasting(causes),
        };
        self.record_failure(error, poison, command);
        true
    }

    /// Fails the command, which must not be submitted in full.
    #[cold]
    pub fn fail(&mut self, error: &Error, command: &dyn Work) {
        let mut error = error.during(self.queue.name(command, &command.uses()));
        // The command's future may return the loss itself, which must then dismiss this mark.
        if error.kind() == ErrorKind::DeviceLost
            && let Err(loss) = self.queue.timeline.health().check()
        {
            error = error.caused_by(&loss);
        }
        let causes = Causes::renewed(&error, self.entry.epoch);
        let poison = match error.is_origin() && !self.has_started {
            true => Poison::withdrawable(causes, self.entry.epoch),
            false => Poison::lasting(causes),
        };
        self.record_failure(error, poison, command);
    }

    fn record_failure(&mut self, error: Error, poison: Arc<Poison>, command: &dyn Work) {
        self.keep_old_places(command);
        for used in (command.exact_uses().iter()).filter(|used| used.access.writes()) {
            (used.allocation).poison(&used.range, &poison, self.entry.epoch);
        }
        let failure = self.entry.point.fail_with(error, poison);
        if command.is_reported() {
            let serial = Serial {
                position: self.entry.point.position(),
                refusals: 0,
            };
            self.queue.failures.add(serial, failure);
        }
    }

    /// Notes that the old values of what the command should have written are where they were.
    fn keep_old_places(&mut self, command: &dyn Work) {
        let uses = command.uses();
        let written = || uses.iter().filter(|used| used.access.writes());
        let by_id: FxHashMap<_, _> = written()
            .map(|used| (used.allocation.id, used.allocation))
            .collect();
        for Displaced {
            allocation,
            range,
            old,
        } in self.entry.displaced.drain(..)
        {
            by_id[&allocation].correct(range, |correction| correction.stayed_at(&old));
        }
        if !self.has_started {
            return;
        }
        // Where the command's own place did not have the old value, the part that it left
        // unwritten there may hold anything. The old value elsewhere then stands for all of it.
        for used in written() {
            let own = used.allocation.place(used.device.unwrap_or(self.device));
            let rank = |place| (check_alive(used.allocation, place).is_err(), place != own);
            (used.allocation).correct(used.range.clone(), |correction| correction.diverged(rank));
        }
    }
}

fn is_gate(point: &SyncPoint) -> bool {
    matches!(point.resolution(), Some((HostSignal::Gate, _)))
}
