//! A command's place in its queue, and the packed form in which both wait in the backlog.

use std::borrow::Borrow;
use std::sync::Arc;

use crate::epoch::Epoch;
use crate::sched::{Dependencies, Dependency, Displaced, Outcome, SyncPoint, Ticket};

/// What a command has been given by its admission.
pub(super) struct Admission {
    pub ticket: Ticket,
    pub point: SyncPoint,
    /// When the command was enqueued.
    pub epoch: Epoch,
    /// The first append waits for these, and then empties this unless the command is provisional.
    pub dependencies: Dependencies,
    pub displaced: Vec<Displaced>,
    /// Whether `finish` reports the command's failure.
    pub is_reported: bool,
}

/// A command in the backlog. It is packed, since a backlog can hold a million.
pub(super) struct Job<C> {
    ticket: Ticket,
    outcome: Arc<Outcome>,
    epoch: Epoch,
    rest: Rest,
    command: C,
}

/// The rest of an admission, in the size of one dependency.
enum Rest {
    Nothing,
    One(Dependency),
    More(Box<(Dependencies, Vec<Displaced>, bool)>),
}

impl<C> Job<C> {
    pub fn pack(mut admission: Admission, command: C) -> Self {
        let is_usual = admission.displaced.is_empty() && admission.is_reported;
        let rest = match admission.dependencies.len() {
            0 | 1 if is_usual => admission
                .dependencies
                .pop()
                .map_or(Rest::Nothing, Rest::One),
            _ => Rest::More(Box::new((
                admission.dependencies,
                admission.displaced,
                admission.is_reported,
            ))),
        };
        Self {
            ticket: admission.ticket,
            outcome: admission.point.outcome().clone(),
            epoch: admission.epoch,
            rest,
            command,
        }
    }

    pub fn unpack(self) -> (Admission, C) {
        let (dependencies, displaced, is_reported) = match self.rest {
            Rest::Nothing => (Dependencies::new(), Vec::new(), true),
            Rest::One(dependency) => (Dependencies::from_buf([dependency]), Vec::new(), true),
            Rest::More(more) => *more,
        };
        let admission = Admission {
            point: SyncPoint::new(self.outcome, self.ticket.last()),
            ticket: self.ticket,
            epoch: self.epoch,
            dependencies,
            displaced,
            is_reported,
        };
        (admission, self.command)
    }
}

impl<C> Borrow<Ticket> for Job<C> {
    fn borrow(&self) -> &Ticket {
        &self.ticket
    }
}
