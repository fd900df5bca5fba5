//! How a command fails, and what it leaves on its bytes.
//!
//! | The command | Its poison is lifted by |
//! | --- | --- |
//! | Was refused, at its enqueue or its turn, and no part of it reached the device | Its own future returning the error, or a dismissal |
//! | Waited directly for a gate that failed | The same |
//! | Failed in any other way, such as after it was submitted | A dismissal of each of its causes |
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
use crate::sched::{Causes, Dependency, Displaced, HostSignal, Poison, Promise, Serial, SyncPoint};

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
    /// dependencies must have been met. Only a command whose memory `is_damaged` looks for poison.
    pub(super) fn inherit(
        &self,
        command: &dyn Command,
        guard: &mut SubmitGuard<'_>,
        is_damaged: bool,
    ) -> bool {
        let epoch = guard.admission.epoch;
        let mut inheritance = Inheritance::new(epoch);
        let name = || self.name(command, &command.uses());
        inheritance.follow(guard.admission.dependencies.iter(), name);
        if is_damaged {
            for used in (command.exact_uses().iter()).filter(|used| used.access.reads()) {
                inheritance.read(&used.allocation.poison_on(&used.range, epoch), || {
                    let name = self.name(command, std::slice::from_ref(used));
                    (name, command.role_of(used), command.step_of(used))
                });
            }
        }
        let failure = inheritance.into_failure();
        (failure.map(|(error, poison)| self.record(command, guard, error, poison))).is_some()
    }

    /// Fails the command, which must not be submitted in full.
    #[cold]
    pub(super) fn fail(&self, command: &dyn Command, guard: &mut SubmitGuard<'_>, error: &Error) {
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
        self.record(command, guard, error, poison);
    }

    /// Makes `error` the result of the command that has the turn. Its feeder then [`mark`]s it.
    fn record(
        &self,
        command: &dyn Command,
        guard: &mut SubmitGuard<'_>,
        error: Error,
        poison: Arc<Poison>,
    ) {
        Self::keep_old_places(command, guard);
        self.report(guard.point(), guard.admission.is_reported, error, poison);
    }

    /// Makes `error` the result of the command at `point`. If that `is_reported`, `finish` tells of it.
    pub(super) fn report(
        &self,
        point: &SyncPoint,
        is_reported: bool,
        error: Error,
        poison: Arc<Poison>,
    ) {
        let failure = point.fail_with(error, poison);
        if is_reported {
            let serial = Serial {
                position: point.position(),
                refusals: 0,
            };
            self.unseen.add(serial, failure);
        }
    }

    /// Notes that the old values of what the command should have written are where they were.
    fn keep_old_places(command: &dyn Command, guard: &mut SubmitGuard<'_>) {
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

/// Poisons what a command should have written, if it has failed and still has the turn.
pub(super) async fn mark(command: &dyn Command, guard: &SubmitGuard<'_>) {
    let has_turn = !guard.admission.ticket.is_used_up();
    let Some(failure) = guard.point().failure().filter(|_| has_turn) else {
        return;
    };
    // Rule 8: an earlier command must neither find this poison nor remove it.
    if command.condition().is_provisional() {
        guard.drain().await;
    }
    for used in (command.exact_uses().iter()).filter(|used| used.access.writes()) {
        (used.allocation).poison(&used.range, &failure.poison, guard.admission.epoch);
    }
}

/// The failures that one command finds among its events and on the bytes that it reads.
pub(super) struct Inheritance {
    epoch: Epoch,
    causes: Causes,
    error: Option<Error>,
    is_cancelled: bool,
}

impl Inheritance {
    /// For a command that was enqueued in `epoch`.
    pub fn new(epoch: Epoch) -> Self {
        Self {
            epoch,
            causes: Causes::default(),
            error: None,
            is_cancelled: false,
        }
    }

    /// Takes in those of `dependencies` that pass their failures on. `name` names the command.
    pub fn follow<'a>(
        &mut self,
        dependencies: impl Iterator<Item = &'a Dependency>,
        name: impl Fn() -> String,
    ) {
        for Dependency { point, .. } in dependencies.filter(|each| each.propagates_failure) {
            let Err(theirs) = point.result() else {
                continue;
            };
            // An event stays failed even when its origin has been dismissed.
            let their_causes = point.causes();
            let (origin, their_causes) = match their_causes.standing(self.epoch) {
                Some(origin) => (origin.clone(), their_causes),
                None => (theirs.clone(), Causes::renewed(&theirs, self.epoch)),
            };
            self.causes.extend(&their_causes);
            if self.error.is_none() || point.is_gate() && !self.is_cancelled {
                self.error = Some(origin.inherited().during(name()));
            }
            self.is_cancelled |= point.is_gate();
        }
    }

    /// Takes in the poison that was `found` on some bytes. `reader` gives the command's name, and the
    /// argument and the step that read them.
    pub fn read(
        &mut self,
        found: &Causes,
        reader: impl FnOnce() -> (String, Option<String>, Option<usize>),
    ) {
        let Some(origin) = found.standing(self.epoch) else {
            return;
        };
        self.causes.extend(found);
        self.error.get_or_insert_with(|| {
            let (name, role, step) = reader();
            let inherited = origin.inherited_by(role.as_deref().unwrap_or("it"));
            inherited.during(name).at_step(step)
        });
    }

    /// The command's error and its poison, if it has found any failure.
    pub fn into_failure(self) -> Option<(Error, Arc<Poison>)> {
        let error = self.error?;
        let poison = match self.is_cancelled {
            true => Poison::withdrawable(self.causes, self.epoch),
            false => Poison::lasting(self.causes),
        };
        Some((error, poison))
    }
}
