//! The enqueue.
//!
//! The warm path takes one lock, for the hazards and the ticket, appends with no lock held, and
//! allocates nothing. Whatever can't be submitted there and then goes to the backlog.
//!
//! A driver's launch evicts this code from the processor's caches, so the warm path is inlined into
//! one straight run, and all else is kept out of it.

use std::sync::Arc;

use super::failures::Serial;
use super::trace::Record;
use super::transfer::Errands;
use super::turn::{Entry, Turn};
use super::{Lane, Site, Use, Weight, Work, feeder, strand, threads};
use crate::epoch::Epoch;
use crate::error::{Error, Result};
use crate::panics::contain;
use crate::sched::hazards::{Displaced, Findings, Touch};
use crate::sched::lease;
use crate::sched::mark::{Decider, Latch, Mark, Outcome};
use crate::sched::timeline::Timeline;
use crate::sched::turnstile::Dispenser;

/// What the queue's lock covers, beside the hazards that it has leased.
pub(super) struct Ledger {
    pub tickets: Dispenser,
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

impl Ledger {
    pub fn new(timeline: &Arc<Timeline>, tickets: Dispenser) -> Self {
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
    /// As in its [`Receipt`].
    work: u32,
    record: Option<Box<Record>>,
}

/// What an enqueue returns.
pub(crate) struct Receipt {
    pub mark: Mark,
    /// The sum of the signatures of the queue's work up to this command.
    pub work: u32,
}

impl Receipt {
    /// For a command that no queue knows of.
    #[cold]
    pub fn failed(error: Error) -> Self {
        Self {
            mark: Latch::new(Decider::Runtime).decide(Err(error)),
            work: 0,
        }
    }
}

impl Lane {
    /// Enqueues `work`, to run on `site` after the marks of `after`.
    #[inline]
    pub fn submit(
        self: &Arc<Self>,
        site: &Arc<Site>,
        after: &[Mark],
        mut work: impl Work,
    ) -> Receipt {
        if let Err(error) = threads::check_process() {
            return Receipt::failed(error);
        }
        let mut admitted = None;
        let tried = contain(|| self.try_submit(site, after, &mut work, &mut admitted));
        let is_submitted = match tried {
            Ok(Ok(is_submitted)) => is_submitted,
            Ok(Err(error)) => return self.refuse(&work, &error),
            Err(panic) => return self.survive(&panic, site, &work, admitted),
        };
        let Admission {
            entry,
            work: sum,
            record,
        } = admitted.expect("a command that is not refused is admitted");
        let mark = if is_submitted {
            if self.backlog.resume(&self.timeline) {
                feeder::start(self, site);
            }
            entry.mark
        } else {
            feeder::defer(self, site, entry, work)
        };
        if let Some((mut record, trace)) = record.zip(self.trace) {
            record.held.take_if(|_| is_submitted);
            trace.add(*record);
        }
        Receipt { mark, work: sum }
    }

    /// Admits `work` unless it is refused, and returns whether it could be submitted at once.
    #[inline(always)]
    fn try_submit(
        self: &Arc<Self>,
        site: &Arc<Site>,
        after: &[Mark],
        work: &mut impl Work,
        admitted: &mut Option<Admission>,
    ) -> Result<bool> {
        let (Admission { entry, record, .. }, is_ready) = work.with_uses(|uses| {
            work.check(self, site)?;
            self.admit(site, after, uses, work.weight(), admitted)
        })?;
        let mut turn = Turn {
            lane: self,
            site,
            entry,
            may_block: false,
            has_started: false,
        };
        if self.trace.is_some() {
            *record = Some(turn.record(work));
        }
        let is_submitted = is_ready
            && turn.is_clear()
            && work.attempt(&mut turn).unwrap_or_else(|error| {
                // A feeder can wait for memory to be given back.
                if !turn.may_retry(&error) {
                    turn.fail(&error, work);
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
        site: &Arc<Site>,
        work: &dyn Work,
        admitted: Option<Admission>,
    ) -> Receipt {
        let loss = self.lose(panic);
        let Some(Admission {
            entry, work: sum, ..
        }) = admitted
        else {
            return self.refuse(work, &loss);
        };
        let mark = entry.mark.clone();
        if !entry.ticket.is_used_up() {
            // The hazards may not name the command yet, so its bytes are marked as by a refusal.
            _ = contain(|| {
                strand(&work.uses());
                self.refuse(work, &loss)
            });
            feeder::hold_place(self, site, entry, loss);
        } else if self.backlog.resume(&self.timeline) {
            feeder::start(self, site);
        }
        Receipt { mark, work: sum }
    }

    /// Submits the runtime's own work, and waits until the device is past it or lost.
    pub async fn run(self: &Arc<Self>, site: &Arc<Site>, work: impl Work) -> Result<()> {
        let mark = self.submit(site, &[], work).mark;
        mark.passed().await;
        let result = mark.observe();
        // Memory may be let go of after any other error, so a loss takes precedence.
        if mark.is_stranded() {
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
        site: &Arc<Site>,
        after: &[Mark],
        uses: &[Use<'_>],
        weight: Weight,
        admitted: &'a mut Option<Admission>,
    ) -> Result<(&'a mut Admission, bool)> {
        self.timeline.health().check()?;
        self.failpoint("check");
        let mut found = Findings::default();
        let queue = Some(&self.timeline);
        // Declared before the guard, so that they start after it is dropped, even on an error.
        let mut errands = Errands::default();
        let mut shelf = lease::lock(
            &self.shelf,
            uses.iter().map(|used| &used.allocation.hazards),
        );
        let is_head = self.timeline.submitted() == shelf.state.tickets.issued();
        if !is_head && weight.is_bounded {
            self.load.check(weight.host_bytes)?;
        }
        let mut is_ready = is_head;
        for used in uses {
            let (allocation, site) = (used.allocation, used.site.unwrap_or(site));
            let touch = Touch {
                access: used.access,
                place: allocation.place(site),
                queue,
            };
            is_ready &= allocation.is_at_hand(site);
            let verdict = shelf
                .get(&allocation.hazards)
                .inspect(&used.range, &touch, &mut found);
            if !found.transfers.is_empty() {
                errands.add(&mut found, allocation, site);
            }
            verdict?;
        }
        for mark in after {
            found.follow(mark, true, queue);
        }
        is_ready &= found.needs.iter().all(|need| self.is_met(need));
        let (epoch, ledger) = (Epoch::now(), &mut shelf.state);
        let outcome = if self.options.profiling {
            Outcome::on(&self.timeline, true)
        } else {
            ledger.share_outcome(&self.timeline, is_head)
        };
        ledger.work = ledger.work.wrapping_add(weight.signature);
        let ticket = ledger.tickets.issue(weight.positions);
        let admission = admitted.insert(Admission {
            entry: Entry {
                mark: Mark::new(outcome, ticket.last()),
                ticket,
                epoch,
                needs: found.needs,
                displaced: Vec::new(),
            },
            work: ledger.work,
            record: None,
        });
        self.failpoint("ticket");
        let Entry {
            mark, displaced, ..
        } = &mut admission.entry;
        for used in uses {
            let allocation = used.allocation;
            // The earlier users are submitted, and so have left whatever damage they are going to.
            is_ready &= !allocation.is_damaged();
            let touch = (used.access, allocation.place(used.site.unwrap_or(site)));
            let displace = |range, old| {
                displaced.push(Displaced {
                    allocation: allocation.id,
                    range,
                    old,
                })
            };
            (shelf.get(&allocation.hazards)).record(&used.range, touch, mark, displace);
        }
        Ok((admission, is_ready))
    }

    /// Stands for all that has been enqueued. The closure reports what failed unseen among it.
    pub fn tail(self: &Arc<Self>) -> (Receipt, impl FnOnce() -> Result<()> + Send + Sync + use<>) {
        let shelf = self.shelf.lock();
        let (work, serial) = (shelf.state.work, shelf.state.serial());
        drop(shelf);
        let lane = self.clone();
        let report = move || {
            lane.failures
                .report(serial)
                .and_then(|()| lane.timeline.health().check())
        };
        (
            Receipt {
                mark: Mark::at(&self.timeline, serial.position),
                work,
            },
            report,
        )
    }
}
