//! The inside of a queue, and the enqueue: check, admit (rule 1), and then attempt or defer.
//!
//! A warm enqueue takes one lock and allocates nothing. A driver's launch evicts this code from the
//! processor's caches, so that path is inlined into one straight run. Add an `#[inline]` or a
//! `#[cold]` to it only if callgrind's count of instructions shows a gain.

use std::sync::Arc;

use super::command::{Barrier, Command, Cost};
use super::config::QueueConfig;
use super::job::Admission;
use super::list::ImmediateList;
use super::submitter::Submitter;
use crate::device::{ContextInner, DeviceInner};
use crate::diag::{Record, Trace, WaitsFor, cause, queue_of};
use crate::epoch::Epoch;
use crate::error::{Error, Result};
use crate::memory::{Condition, Labels, Migrations, Use, Uses, leak};
use crate::panics::contain;
use crate::process;
use crate::sched::lease::{Loans, lock};
use crate::sched::{
    Dependency, Displaced, Hazards, Holder, HostSignal, Inspection, LeaseTable, Outcome, Promise,
    QueueState, SyncPoint, Touch,
};
use crate::ze;

/// The right to enqueue on a queue. Once this is dropped, the queue drains and is closed.
pub(crate) struct QueueInner {
    pub submitter: Arc<Submitter>,
    /// The queue's one lock.
    table: Holder<Hazards, QueueState>,
}

/// What an enqueue returns.
pub(crate) struct Enqueued {
    pub point: SyncPoint,
    /// The wrapping sum of the duration keys of the queue's commands up to this one.
    pub duration_keys: u32,
}

impl Enqueued {
    /// For a command that no queue knows of.
    #[inline(always)]
    pub fn failed(error: Error) -> Self {
        Promise::new(HostSignal::Runtime).resolve(Err(error)).into()
    }
}

impl From<SyncPoint> for Enqueued {
    fn from(point: SyncPoint) -> Self {
        Self {
            point,
            duration_keys: 0,
        }
    }
}

/// Which part a command is of what a user has enqueued as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    /// `finish` does not report its failure, since the second part inherits that.
    First,
    /// A backlog that has taken the first part takes this one too.
    Second,
}

/// What an enqueue has from the moment that it draws its ticket, which no panic may lose.
struct Admitted {
    admission: Admission,
    duration_keys: u32,
    record: Option<Box<Record>>,
}

/// What the admission of a command has found.
struct Readiness {
    /// Whether it has the turn, with its dependencies met and all its memory at hand and undamaged.
    is_ready: bool,
    /// Whether a command that is ready follows one that is undecided.
    is_provisional: bool,
}

impl QueueInner {
    /// `list` is called once nothing can fail any more.
    pub fn open(
        context: &ContextInner,
        mut config: QueueConfig,
        list: impl FnOnce() -> ze::List,
    ) -> Result<Self> {
        config.profiling |= Trace::get()?.is_some();
        let (list, tickets) = ImmediateList::new(context.health.clone(), config, list)?;
        Ok(Self {
            table: LeaseTable::new(QueueState::new(&list.timeline, tickets)),
            submitter: Submitter::new(context.platform, list),
        })
    }

    pub fn list(&self) -> &ImmediateList {
        &self.submitter.list
    }

    /// Enqueues `command`, to run on the queue's `device` after the sync points of `after`. If it
    /// has to wait, `keep` makes it own all that it uses.
    #[inline]
    pub fn enqueue<C: Command>(
        &self,
        device: &Arc<DeviceInner>,
        (after, part): (&[SyncPoint], Part),
        command: C,
        keep: impl FnOnce(C) -> Box<dyn Command>,
    ) -> Enqueued {
        if let Err(error) = process::check() {
            return Enqueued::failed(error);
        }
        let mut admitted = None;
        let tried = contain(|| self.try_submit(device, (after, part), &command, &mut admitted));
        let is_submitted = match tried {
            Ok(Ok(is_submitted)) => is_submitted,
            Ok(Err(error)) => return self.refuse(&command, part, &error).into(),
            Err(panic) => return self.survive(&panic, device, &command, admitted).into(),
        };
        let Some(Admitted {
            admission,
            duration_keys,
            record,
        }) = admitted
        else {
            unreachable!("a command that is not refused is admitted");
        };
        let point = if is_submitted {
            self.submitter.resume(device);
            admission.point
        } else {
            self.defer(device, admission, || keep(command))
        };
        if let Some(mut record) = record
            && let Some(trace) = self.submitter.status.trace
        {
            record.held.take_if(|_| is_submitted);
            trace.add(*record);
        }
        Enqueued {
            point,
            duration_keys,
        }
    }

    /// Admits `command` unless it is refused, and returns whether it could be submitted at once.
    #[inline(always)]
    fn try_submit(
        &self,
        device: &Arc<DeviceInner>,
        order: (&[SyncPoint], Part),
        command: &impl Command,
        admitted: &mut Option<Admitted>,
    ) -> Result<bool> {
        let list = self.list();
        command.check()?;
        command.check_on(device, &list.config.engines)?;
        list.timeline.health().check()?;
        list.failpoint("check");
        let mut uses = Uses::new();
        command.add_uses(&mut uses);
        let (admitted, found) = self.admit(device, order, (&uses, command.cost()), admitted)?;
        if self.submitter.status.trace.is_some() {
            admitted.record = Some(self.record(&admitted.admission, command));
        }
        // SAFETY: the command is checked and admitted, and `is_ready` stands for the rest.
        let is_submitted = found.is_ready
            && unsafe {
                let admission = &mut admitted.admission;
                (self.submitter).attempt(device, admission, command, found.is_provisional)
            };
        list.failpoint("attempt");
        Ok(is_submitted)
    }

    /// Rule 1: gives a command its place in the queue and in the hazards, as `admitted`.
    #[inline(always)]
    fn admit<'a>(
        &self,
        device: &Arc<DeviceInner>,
        (after, part): (&[SyncPoint], Part),
        (uses, cost): (&[Use<'_>], Cost),
        admitted: &'a mut Option<Admitted>,
    ) -> Result<(&'a mut Admitted, Readiness)> {
        let (list, timeline) = (self.list(), &self.list().timeline);
        // These are declared before the lock is taken, so that they start after it is released.
        let (mut found, mut migrations) = (Inspection::default(), Migrations::default());
        let wanted = uses.iter().map(|used| &used.allocation.hazards);
        let mut loans = Loans::default();
        let mut table = lock(&self.table, wanted, &mut loans);
        let has_turn = timeline.submitted() == table.state.tickets.issued();
        if !has_turn && part != Part::Second {
            self.submitter.load.check(cost.host_bytes)?;
        }

        let mut is_ready = has_turn;
        for used in uses {
            let (allocation, device) = (used.allocation, used.device.unwrap_or(device));
            let touch = Touch {
                access: used.access,
                place: allocation.place(device),
                queue: Some(timeline),
            };
            is_ready &= allocation.is_at_hand(device);
            let verdict = (table.get(&allocation.hazards)).inspect(&used.range, &touch, &mut found);
            if !found.migrations.is_empty() {
                // SAFETY: the migrations of earlier uses have been taken out, so these are this allocation's.
                unsafe { migrations.add(&mut found, allocation, device) };
            }
            verdict?;
        }
        for point in after {
            found.follow(point, true, Some(timeline));
        }
        let mut is_provisional = false;
        let mut has_failed = |point: &SyncPoint| {
            is_provisional |= !point.is_decided();
            point.failure().is_some()
        };
        is_ready &= found.dependencies.iter().all(
            |Dependency {
                 point,
                 propagates_failure,
             }| list.has_reached(point) && !(*propagates_failure && has_failed(point)),
        );

        let state = &mut table.state;
        let outcome = match list.config.profiling {
            true => Outcome::on(timeline, true),
            false => state.share_outcome(timeline, has_turn),
        };
        state.duration_keys = state.duration_keys.wrapping_add(cost.duration_key);
        let ticket = state.tickets.issue(cost.positions);
        let admitted = admitted.insert(Admitted {
            admission: Admission {
                point: SyncPoint::new(outcome, ticket.last()),
                ticket,
                epoch: Epoch::now(),
                dependencies: found.dependencies,
                displaced: Vec::new(),
                is_reported: part != Part::First,
            },
            duration_keys: state.duration_keys,
            record: None,
        });
        list.failpoint("ticket");

        let Admission {
            point, displaced, ..
        } = &mut admitted.admission;
        let mut condition = Condition::default();
        for used in uses {
            let allocation = used.allocation;
            // The earlier users are submitted, and so have left their damage or count as provisional.
            condition |= allocation.condition();
            let touch = (used.access, allocation.place(used.device.unwrap_or(device)));
            let displace = |range, old| {
                displaced.push(Displaced {
                    allocation: allocation.id,
                    range,
                    old,
                })
            };
            (table.get(&allocation.hazards)).record(&used.range, touch, point, displace);
        }
        let readiness = Readiness {
            is_ready: is_ready && !condition.is_damaged(),
            is_provisional: is_provisional || condition.is_provisional(),
        };
        Ok((admitted, readiness))
    }

    /// Puts the checked command that `keep` returns into the backlog, and returns its sync point.
    fn defer(
        &self,
        device: &Arc<DeviceInner>,
        mut admission: Admission,
        keep: impl FnOnce() -> Box<dyn Command>,
    ) -> SyncPoint {
        let kept = contain(|| {
            self.list().failpoint("defer");
            keep()
        });
        // Other commands may follow this one, so something has to pass its turn on.
        let command = kept.unwrap_or_else(|panic| {
            self.list().lose(&panic);
            admission.displaced.clear();
            Box::new(Barrier)
        });
        let point = admission.point.clone();
        // SAFETY: the command is the one that was checked and admitted, or else it uses nothing.
        unsafe { self.submitter.defer(device, admission, command) };
        point
    }

    /// Fails a command that gets no position.
    #[cold]
    fn refuse(&self, command: &dyn Command, part: Part, error: &Error) -> SyncPoint {
        let mut table = self.table.lock();
        table.state.refusals += 1;
        let serial = (part != Part::First).then(|| table.state.serial());
        drop(table);
        self.submitter.failures.refuse(command, error, serial)
    }

    /// Ends an enqueue that has panicked, by losing the context.
    #[cold]
    fn survive(
        &self,
        panic: &Error,
        device: &Arc<DeviceInner>,
        command: &dyn Command,
        admitted: Option<Admitted>,
    ) -> SyncPoint {
        let loss = self.list().lose(panic);
        let Some(Admitted { mut admission, .. }) = admitted else {
            return self.refuse(command, Part::Whole, &loss);
        };
        if admission.ticket.is_used_up() {
            self.submitter.resume(device);
            return admission.point;
        }
        // The hazards may not name the command yet, so its bytes are poisoned as by a refusal.
        _ = contain(|| {
            leak(&command.uses());
            self.refuse(command, Part::Whole, &loss)
        });
        admission.displaced.clear();
        self.defer(device, admission, || Box::new(Barrier))
    }

    /// The command for the trace, with the reason that it would have for going to the backlog.
    #[cold]
    fn record(&self, admission: &Admission, command: &dyn Command) -> Box<Record> {
        let (list, timeline) = (self.list(), &self.list().timeline);
        let points = admission.dependencies.iter().map(|each| &each.point);
        let elsewhere = points.filter(|point| !point.is_on(timeline));
        let held = match elsewhere.clone().find(|point| !list.has_reached(point)) {
            Some(point) => cause(point),
            None if !admission.ticket.is_up(timeline) => WaitsFor::Backlog,
            None if !timeline.has_room(admission.ticket.next()) => WaitsFor::Device,
            None => WaitsFor::Host,
        };
        let with_track =
            |point: &SyncPoint| (point.clone(), queue_of(point).map(|queue| queue.track));
        Box::new(Record {
            track: self.submitter.status.track,
            name: format!("{command}{}", Labels(&command.uses())),
            point: admission.point.clone(),
            dependencies: elsewhere.map(with_track).collect(),
            held: Some(held),
        })
    }

    /// Stands for all that has been enqueued. The closure reports the first unseen failure among it.
    pub fn tail(&self) -> Result<(Enqueued, impl FnOnce() -> Result<()> + Send + Sync + use<>)> {
        process::check()?;
        let table = self.table.lock();
        let (duration_keys, serial) = (table.state.duration_keys, table.state.serial());
        drop(table);
        let (submitter, point) = (
            self.submitter.clone(),
            SyncPoint::at(&self.list().timeline, serial.position),
        );
        let report = move || {
            submitter.failures.unseen.report(serial)?;
            submitter.list.timeline.health().check()
        };
        Ok((
            Enqueued {
                point,
                duration_keys,
            },
            report,
        ))
    }
}

impl Drop for QueueInner {
    fn drop(&mut self) {
        let (submitter, table) = (self.submitter.clone(), self.table.clone());
        let close = async move {
            let ticket = table.lock().state.tickets.issue(1);
            submitter.close(ticket).await;
        };
        self.submitter.platform.spawn(close).detach();
    }
}
