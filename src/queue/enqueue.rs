//! The enqueue.
//!
//! The warm path takes one lock, for the hazards and the ticket, appends with no lock held, and
//! allocates nothing. Whatever can't be submitted there and then goes to the backlog.
//!
//! A driver's launch evicts this code from the processor's caches, so the warm path is inlined into
//! one straight run, and all else is kept out of it.

use std::sync::Arc;

use super::command::{Cost, Work};
use super::feeder;
use super::guard::{Entry, SubmitGuard};
use super::inner::QueueInner;
use super::unseen::Serial;
use crate::device::DeviceInner;
use crate::diag::Record;
use crate::epoch::Epoch;
use crate::error::{Error, Result};
use crate::memory::{Migrations, Use, leak};
use crate::panics::contain;
use crate::rt;
use crate::sched::hazards::{Displaced, Inspection, Touch};
use crate::sched::lease;
use crate::sched::sync_point::{HostSignal, Outcome, Promise, SyncPoint};
use crate::sched::ticket::TicketCounter;
use crate::sched::timeline::Timeline;

/// What the queue's lock covers, beside the hazards that it has leased.
pub(crate) struct QueueState {
    pub tickets: TicketCounter,
    refusals: u64,
    /// The wrapping sum of the signatures of all its work.
    work: u32,
    /// The outcome of the latest commands.
    shared: Arc<Outcome>,
    /// How many of those had to wait for their turn, and so may fail before the next is enqueued.
    latecomers: u32,
}

/// The most latecomers that share an outcome, which bounds the search for a failure.
const MOST_LATECOMERS: u32 = 64;

impl QueueState {
    pub fn new(timeline: &Arc<Timeline>, tickets: TicketCounter) -> Self {
        Self {
            tickets,
            refusals: 0,
            work: 0,
            shared: Outcome::on(timeline, false),
            latecomers: 0,
        }
    }

    fn serial(&self) -> Serial {
        Serial {
            position: self.tickets.issued(),
            refusals: self.refusals,
        }
    }

    /// Counts a refused command, and returns its place among the queue's enqueues.
    pub fn count_refusal(&mut self) -> Serial {
        self.refusals += 1;
        self.serial()
    }

    #[inline]
    fn share_outcome(&mut self, timeline: &Arc<Timeline>, is_head: bool) -> Arc<Outcome> {
        if self.shared.has_failure() || self.latecomers == MOST_LATECOMERS {
            self.renew_outcome(timeline);
        }
        self.latecomers += u32::from(!is_head);
        self.shared.clone()
    }

    #[cold]
    fn renew_outcome(&mut self, timeline: &Arc<Timeline>) {
        (self.shared, self.latecomers) = (Outcome::on(timeline, false), 0);
    }
}

/// What a command has from the moment that it has a ticket, which no panic may lose.
struct Admission {
    entry: Entry,
    /// As in its [`Enqueued`].
    work: u32,
    record: Option<Box<Record>>,
}

/// What an enqueue returns.
pub(crate) struct Enqueued {
    pub point: SyncPoint,
    /// The sum of the signatures of the queue's work up to this command.
    pub work: u32,
}

impl Enqueued {
    /// For a command that no queue knows of.
    #[cold]
    pub fn failed(error: Error) -> Self {
        Self {
            point: Promise::new(HostSignal::Runtime).resolve(Err(error)),
            work: 0,
        }
    }
}

impl QueueInner {
    /// Enqueues `work`, to run on `device` after the sync points of `after`.
    #[inline]
    pub fn submit(
        self: &Arc<Self>,
        device: &Arc<DeviceInner>,
        after: &[SyncPoint],
        mut work: impl Work,
    ) -> Enqueued {
        if let Err(error) = rt::check_process() {
            return Enqueued::failed(error);
        }
        let mut admitted = None;
        let tried = contain(|| self.try_submit(device, after, &mut work, &mut admitted));
        let is_submitted = match tried {
            Ok(Ok(is_submitted)) => is_submitted,
            Ok(Err(error)) => return self.refuse(&work, &error),
            Err(panic) => return self.survive(&panic, device, &work, admitted),
        };
        let Admission {
            entry,
            work: sum,
            record,
        } = admitted.expect("a command that is not refused is admitted");
        let point = if is_submitted {
            if self.backlog.resume(&self.timeline) {
                feeder::start(self, device);
            }
            entry.point
        } else {
            feeder::defer(self, device, entry, work)
        };
        if let Some((mut record, trace)) = record.zip(self.trace) {
            record.held.take_if(|_| is_submitted);
            trace.add(*record);
        }
        Enqueued { point, work: sum }
    }

    /// Admits `work` unless it is refused, and returns whether it could be submitted at once.
    #[inline(always)]
    fn try_submit(
        self: &Arc<Self>,
        device: &Arc<DeviceInner>,
        after: &[SyncPoint],
        work: &mut impl Work,
        admitted: &mut Option<Admission>,
    ) -> Result<bool> {
        let (Admission { entry, record, .. }, is_ready) = work.with_uses(|uses| {
            work.check(self, device)?;
            self.admit(device, after, uses, work.cost(), admitted)
        })?;
        let mut guard = SubmitGuard {
            queue: self,
            device,
            entry,
            may_block: false,
            has_started: false,
        };
        if self.trace.is_some() {
            *record = Some(guard.record(work));
        }
        let is_submitted = is_ready
            && guard.is_clear()
            && work.attempt(&mut guard).unwrap_or_else(|error| {
                // A feeder can wait for memory to be given back.
                if !guard.may_retry(&error) {
                    guard.fail(&error, work);
                }
                false
            });
        self.failpoint("attempt");
        Ok(is_submitted)
    }

    /// Ends an enqueue that has panicked, by losing the context.
    #[cold]
    fn survive(
        self: &Arc<Self>,
        panic: &Error,
        device: &Arc<DeviceInner>,
        work: &dyn Work,
        admitted: Option<Admission>,
    ) -> Enqueued {
        let loss = self.lose(panic);
        let Some(Admission {
            entry, work: sum, ..
        }) = admitted
        else {
            return self.refuse(work, &loss);
        };
        let point = entry.point.clone();
        if !entry.ticket.is_used_up() {
            // The hazards may not name the command yet, so its bytes are marked as by a refusal.
            _ = contain(|| {
                leak(&work.uses());
                self.refuse(work, &loss)
            });
            feeder::hold_place(self, device, entry, loss);
        } else if self.backlog.resume(&self.timeline) {
            feeder::start(self, device);
        }
        Enqueued { point, work: sum }
    }

    /// Submits the runtime's own work, and waits until the device is past it or lost.
    pub async fn run(self: &Arc<Self>, device: &Arc<DeviceInner>, work: impl Work) -> Result<()> {
        let point = self.submit(device, &[], work).point;
        point.passed().await;
        let result = point.observe();
        // Memory may be let go of after any other error, so a loss takes precedence.
        if point.is_lost() {
            self.timeline.health().check()
        } else {
            result
        }
    }

    /// Gives a command its place in the queue and in the hazards, as `admitted`. Also returns
    /// whether it heads the queue, with its needs met and all its memory at hand and sound.
    #[inline(always)]
    fn admit<'a>(
        &self,
        device: &Arc<DeviceInner>,
        after: &[SyncPoint],
        uses: &[Use<'_>],
        cost: Cost,
        admitted: &'a mut Option<Admission>,
    ) -> Result<(&'a mut Admission, bool)> {
        self.timeline.health().check()?;
        self.failpoint("check");
        let mut found = Inspection::default();
        let queue = Some(&self.timeline);
        // Declared before the guard, so that they start after it is dropped, even on an error.
        let mut migrations = Migrations::default();
        let mut table = lease::lock(
            &self.table,
            uses.iter().map(|used| &used.allocation.hazards),
        );
        let is_head = self.timeline.submitted() == table.state.tickets.issued();
        if !is_head && cost.is_bounded {
            self.load.check(cost.host_bytes)?;
        }
        let mut is_ready = is_head;
        for used in uses {
            let (allocation, device) = (used.allocation, used.device.unwrap_or(device));
            let touch = Touch {
                access: used.access,
                place: allocation.place(device),
                queue,
            };
            is_ready &= allocation.is_at_hand(device);
            let verdict = table
                .get(&allocation.hazards)
                .inspect(&used.range, &touch, &mut found);
            if !found.migrations.is_empty() {
                migrations.add(&mut found, allocation, device);
            }
            verdict?;
        }
        for point in after {
            found.follow(point, true, queue);
        }
        is_ready &= found
            .dependencies
            .iter()
            .all(|dependency| self.is_met(dependency));
        let (epoch, state) = (Epoch::now(), &mut table.state);
        let outcome = if self.options.profiling {
            Outcome::on(&self.timeline, true)
        } else {
            state.share_outcome(&self.timeline, is_head)
        };
        state.work = state.work.wrapping_add(cost.duration_key);
        let ticket = state.tickets.issue(cost.positions);
        let admission = admitted.insert(Admission {
            entry: Entry {
                point: SyncPoint::new(outcome, ticket.last()),
                ticket,
                epoch,
                dependencies: found.dependencies,
                displaced: Vec::new(),
            },
            work: state.work,
            record: None,
        });
        self.failpoint("ticket");
        let Entry {
            point, displaced, ..
        } = &mut admission.entry;
        for used in uses {
            let allocation = used.allocation;
            // The earlier users are submitted, and so have left whatever damage they are going to.
            is_ready &= !allocation.is_damaged();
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
        Ok((admission, is_ready))
    }

    /// Stands for all that has been enqueued. The closure reports what failed unseen among it.
    pub fn tail(self: &Arc<Self>) -> (Enqueued, impl FnOnce() -> Result<()> + Send + Sync + use<>) {
        let table = self.table.lock();
        let (work, serial) = (table.state.work, table.state.serial());
        drop(table);
        let queue = self.clone();
        let report = move || {
            queue
                .failures
                .report(serial)
                .and_then(|()| queue.timeline.health().check())
        };
        (
            Enqueued {
                point: SyncPoint::at(&self.timeline, serial.position),
                work,
            },
            report,
        )
    }
}
