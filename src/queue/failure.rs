//! How a command fails, and what it leaves on its bytes.
//!
//! | The command | Its poison is lifted by |
//! | --- | --- |
//! | Was refused, at its enqueue or its turn, and no part of it reached the device | Its own future returning the error, or a dismissal |
//! | Waited directly for a gate that failed | The same |
//! | Failed in any other way | A dismissal of each of its causes |
//!
//! A command that overwrites the bytes removes any poison.

use std::fmt::Display;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::command::Command;
use super::guard::SubmitGuard;
use super::unseen::UnseenFailures;
use crate::diag::{QueueStatus, Record};
use crate::epoch::Epoch;
use crate::error::{Error, ErrorKind};
use crate::memory::{Labels, Use, check_alive};
use crate::sched::{Causes, Displaced, HostSignal, Poison, Promise, Serial, SyncPoint};

/// Fails the commands of one queue, and keeps the failures that `finish` has yet to report.
pub(crate) struct Failures {
    status: Arc<QueueStatus>,
    pub(super) unseen: UnseenFailures,
}

/// Has each allocation forget the damage that no longer matters. Neighbouring uses of one allocation
/// count as one.
pub(super) fn tidy<'a>(uses: impl Iterator<Item = &'a Use<'a>>) {
    let mut last = None;
    uses.filter(|used| last.replace(used.allocation.id) != Some(used.allocation.id))
        .for_each(|used| used.allocation.tidy());
}

impl Failures {
    pub(super) fn new(status: Arc<QueueStatus>) -> Self {
        let unseen = UnseenFailures::default();
        Self { status, unseen }
    }

    /// How errors name a command of this queue, with the labels of `uses`.
    pub(super) fn name(&self, command: &dyn Display, uses: &[Use<'_>]) -> String {
        let queue = (self.status.label.as_ref()).map(|label| format!(" on queue {label:?}"));
        format!("{command}{}{}", Labels(uses), queue.unwrap_or_default())
    }

    /// Fails a command that never gets a position, and poisons what it should have written. With a
    /// `serial`, `finish` reports the failure.
    pub(super) fn refuse(
        &self,
        command: &dyn Command,
        error: &Error,
        serial: Option<Serial>,
    ) -> SyncPoint {
        let (name, uses) = (self.name(command, &command.uses()), command.exact_uses());
        let (error, promise) = (error.during(&name), Promise::new(HostSignal::Runtime));
        let written = || uses.iter().filter(|used| used.access.writes());
        // Without this, a loop of refusals would keep the withdrawn poison of them all.
        tidy(written());
        let epoch = Epoch::begin_refusal();
        let poison = Poison::withdrawable(Causes::of(&error), epoch);
        written().for_each(|used| used.allocation.poison(&used.range, &poison, epoch));
        let failure = promise.point().fail_with(error.clone(), poison);
        if let Some(serial) = serial {
            self.unseen.add(serial, failure);
        }
        let point = promise.resolve(Err(error));
        if let Some(trace) = self.status.trace {
            trace.add(Record {
                track: self.status.track,
                name,
                point: point.clone(),
                dependencies: Vec::new(),
                held: None,
            });
        }
        point
    }

    /// Fails the command if anything that it depends on has failed, and returns whether so. Its
    /// dependencies must have been met.
    pub(super) fn inherit(&self, guard: &mut SubmitGuard<'_>, command: &dyn Command) -> bool {
        let (epoch, mut causes) = (guard.admission.epoch, Causes::default());
        let (mut error, mut is_cancelled) = (None, false);
        for dependency in guard
            .admission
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
            if error.is_none() || dependency.point.is_gate() && !is_cancelled {
                let name = self.name(command, &command.uses());
                error = Some(origin.inherited().during(name));
            }
            is_cancelled |= dependency.point.is_gate();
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
                    let name = self.name(command, std::slice::from_ref(used));
                    let inherited = origin.inherited_by(&subject).during(name);
                    inherited.at_step(command.step_of(used))
                });
            }
        }
        let Some(error) = error else { return false };
        let poison = match is_cancelled {
            true => Poison::withdrawable(causes, epoch),
            false => Poison::lasting(causes),
        };
        self.record(guard, error, poison, command);
        true
    }

    /// Fails the command, which must not be submitted in full.
    #[cold]
    pub(super) fn fail(&self, guard: &mut SubmitGuard<'_>, error: &Error, command: &dyn Command) {
        let mut error = error.during(self.name(command, &command.uses()));
        // The command's future may return the loss itself, which must then dismiss this poison.
        if error.kind() == ErrorKind::DeviceLost
            && let Err(loss) = guard.list.timeline.health().check()
        {
            error = error.caused_by(&loss);
        }
        let causes = Causes::renewed(&error, guard.admission.epoch);
        let poison = match error.is_origin() && !guard.has_started {
            true => Poison::withdrawable(causes, guard.admission.epoch),
            false => Poison::lasting(causes),
        };
        self.record(guard, error, poison, command);
    }

    /// Makes `error` the command's result, and leaves `poison` on what it should have written.
    fn record(
        &self,
        guard: &mut SubmitGuard<'_>,
        error: Error,
        poison: Arc<Poison>,
        command: &dyn Command,
    ) {
        Self::keep_old_places(guard, command);
        for used in (command.exact_uses().iter()).filter(|used| used.access.writes()) {
            (used.allocation).poison(&used.range, &poison, guard.admission.epoch);
        }
        let failure = guard.admission.point.fail_with(error, poison);
        if guard.admission.is_reported {
            let serial = Serial {
                position: guard.admission.point.position(),
                refusals: 0,
            };
            self.unseen.add(serial, failure);
        }
    }

    /// Notes that the old values of what the command should have written are where they were.
    fn keep_old_places(guard: &mut SubmitGuard<'_>, command: &dyn Command) {
        let uses = command.uses();
        let written = || uses.iter().filter(|used| used.access.writes());
        let by_id: FxHashMap<_, _> = written()
            .map(|used| (used.allocation.id, used.allocation))
            .collect();
        for Displaced {
            allocation,
            range,
            old,
        } in guard.admission.displaced.drain(..)
        {
            by_id[&allocation].correct(range, |correction| correction.stayed_at(&old));
        }
        if !guard.has_started {
            return;
        }
        // Where the command's own place did not have the old value, the part that it left
        // unwritten there may hold anything. The old value elsewhere then stands for all of it.
        for used in written() {
            let own = used.allocation.place(used.device.unwrap_or(guard.device));
            let rank = |place| (check_alive(used.allocation, place).is_err(), place != own);
            (used.allocation).correct(used.range.clone(), |correction| correction.diverged(rank));
        }
    }
}
