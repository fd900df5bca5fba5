//! A queue as the runtime holds it, and the enqueue.
//!
//! The warm path takes one lock, for the hazards and the ticket, appends with no lock held, and
//! allocates nothing. Whatever can't be submitted there and then goes to the backlog.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use super::census::{self, Head};
use super::failures::Failures;
use super::feeder::{self, Job};
use super::load::{Bounds, Load};
use super::trace::{Record, Trace, Track};
use super::transfer::Errand;
use super::turn::{Entry, Turn};
use super::{Domain, Hub, KernelCache, Labels, Site, Use, Weight, Work, threads, unique_id};
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::sched::backlog::Backlog;
use crate::sched::hazards::{Findings, Hazards, Touch};
use crate::sched::lease::{self, Holder, Shelf};
use crate::sched::mark::{Decider, Latch, Mark, Outcome};
use crate::sched::slots::Taker;
use crate::sched::sync::Mutex;
use crate::sched::timeline::Timeline;
use crate::sched::turnstile::{Dispenser, Turnstile};
use crate::ze;

pub(crate) struct LaneOptions {
    pub device: Arc<ze::Device>,
    pub engines: QueueGroup,
    /// Whether closed lists, which are on the compute ordinal, can be appended to it (C17).
    pub replays: bool,
    pub profiling: bool,
    pub bounds: Bounds,
    pub label: Option<Arc<str>>,
    pub is_internal: bool,
}

impl LaneOptions {
    /// For a queue of the runtime's own, whose users bound it.
    pub fn internal(device: &Arc<ze::Device>, ordinal: u32, profiling: bool) -> Self {
        let bounds = Bounds {
            commands: usize::MAX,
            bytes: usize::MAX,
        };
        let engines = device.info.queue_groups[ordinal as usize];
        Self {
            device: device.clone(),
            engines,
            replays: true,
            profiling,
            bounds,
            label: None,
            is_internal: true,
        }
    }
}

/// What the queue's lock covers, beside the hazards that it has leased.
pub(super) struct Ledger {
    tickets: Dispenser,
    /// Counts enqueues, refused ones too.
    serial: u64,
    /// The wrapping sum of the signatures of all its work.
    work: u64,
    /// The outcome of commands that head the queue at their enqueue.
    shared: Arc<Outcome>,
}

/// What only the holder of the turn may touch. The list is destroyed first (C42).
pub(super) struct Seat {
    pub list: ze::List,
    pub kernels: KernelCache,
    pub slots: Taker,
}

pub(crate) struct Lane {
    pub timeline: Arc<Timeline>,
    pub options: LaneOptions,
    pub raw_list: level_zero_sys::ze_command_list_handle_t,
    pub(super) hub: &'static Hub,
    shelf: Holder<Hazards, Ledger>,
    /// `None` once the queue is closed.
    pub(super) seat: Turnstile<Option<Seat>>,
    pub(super) backlog: Backlog<Job>,
    pub(super) load: Load,
    pub(super) failures: Failures,
    pub(super) track: Track,
    trace: Option<&'static Trace>,
    pub(super) head: Mutex<Option<Head>>,
}

/// What an enqueue returns.
pub(crate) struct Receipt {
    pub mark: Mark,
    /// The sum of the signatures of the queue's work up to this command.
    pub work: u64,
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
    /// `list` is called once nothing can fail any more.
    pub fn open(
        domain: &Domain,
        list: impl FnOnce() -> ze::List,
        mut options: LaneOptions,
    ) -> Result<OpenLane> {
        let trace = Trace::get()?;
        options.profiling |= trace.is_some();
        let slots = Taker::new();
        let (timeline, tickets) =
            Timeline::new(slots.slots(), domain.health.clone(), threads::reactor()?)?;
        let list = list();
        let ledger = Ledger {
            tickets,
            serial: 0,
            work: 0,
            shared: Outcome::on(&timeline, false),
        };
        let lane = Arc::new(Self {
            track: Track {
                device: options.device.id,
                queue: unique_id(),
            },
            trace,
            head: Mutex::default(),
            raw_list: list.raw(),
            hub: domain.hub,
            shelf: Shelf::new(ledger),
            seat: Turnstile::new(
                timeline.clone(),
                Some(Seat {
                    list,
                    kernels: KernelCache::of_queue(&timeline),
                    slots,
                }),
            ),
            backlog: Backlog::new(),
            load: Load::new(options.bounds),
            failures: Failures::default(),
            options,
            timeline,
        });
        census::enrol(&lane);
        trace.iter().for_each(|trace| trace.introduce(&lane));
        Ok(OpenLane(lane))
    }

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
        let weight = work.weight();
        let (mut entry, is_ready, sum) = {
            let uses = work.uses();
            match work
                .check(self, site)
                .and_then(|()| self.admit(site, after, &uses, weight))
            {
                Ok(admitted) => admitted,
                Err(error) => {
                    return self.refuse(
                        &uses,
                        &self.name(&work, &uses),
                        &error,
                        work.is_reported(),
                    );
                }
            }
        };
        entry.is_reported = work.is_reported();
        let mut turn = Turn {
            lane: self,
            site,
            entry: &mut entry,
        };
        let record = self.trace.map(|_| turn.record(&work, &work.uses()));
        if is_ready && turn.is_clear() {
            match work.attempt(&mut turn) {
                Ok(true) => {
                    if self.backlog.resume(&self.timeline) {
                        feeder::start(self);
                    }
                    if let Some((trace, record)) = self.trace.zip(record) {
                        trace.add(Record {
                            held: None,
                            ..*record
                        });
                    }
                    return Receipt {
                        mark: entry.mark,
                        work: sum,
                    };
                }
                Ok(false) => {}
                Err(error) => turn.fail(&error, &work, &work.uses()),
            }
        }
        let receipt = Receipt {
            mark: entry.mark.clone(),
            work: sum,
        };
        feeder::defer(
            self,
            Job {
                entry,
                site: site.clone(),
                host_bytes: weight.host_bytes,
                work: work.defer(),
            },
        );
        self.trace
            .zip(record)
            .into_iter()
            .for_each(|(trace, record)| trace.add(*record));
        receipt
    }

    /// How errors name a command of this queue.
    #[cold]
    pub fn name(&self, command: &dyn Display, uses: &[Use<'_>]) -> String {
        let queue = self
            .options
            .label
            .as_ref()
            .map(|label| format!(" on queue {label:?}"));
        format!("{command}{}{}", Labels(uses), queue.unwrap_or_default())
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

    /// Gives a command its place in the queue and in the hazards. Also returns whether it heads the
    /// queue with all its memory at hand, and the sum of the work.
    #[inline]
    fn admit(
        &self,
        site: &Arc<Site>,
        after: &[Mark],
        uses: &[Use<'_>],
        weight: Weight,
    ) -> Result<(Entry, bool, u64)> {
        self.timeline.health().check()?;
        let queue = Some(&self.timeline);
        let (mut found, mut errands) = (Findings::default(), Vec::new());
        let mut shelf = lease::lock(
            &self.shelf,
            uses.iter().map(|used| &used.allocation.hazards),
        );
        let is_head = self.timeline.submitted() == shelf.state.tickets.issued();
        let mut verdict = if is_head {
            Ok(())
        } else {
            self.load.check(weight.host_bytes)
        };
        let mut is_ready = is_head;
        for Use {
            allocation,
            range,
            access,
            site: elsewhere,
        } in uses
        {
            let site = elsewhere.unwrap_or(site);
            is_ready &= allocation.is_at_hand(site);
            let touch = Touch {
                access: *access,
                place: allocation.place(site),
                queue,
            };
            verdict = verdict.and_then(|()| {
                shelf
                    .get(&allocation.hazards)
                    .inspect(range, &touch, &mut found)
            });
            if !found.transfers.is_empty() {
                errands.extend(Errand::all(&mut found, allocation, site));
            }
        }
        let admitted = verdict.map(|()| {
            after
                .iter()
                .for_each(|mark| found.follow(mark, true, queue));
            let ledger = &mut shelf.state;
            let ticket = ledger.tickets.issue(weight.positions);
            let outcome = if is_head && !self.options.profiling {
                if ledger.shared.has_failure() {
                    ledger.shared = Outcome::on(&self.timeline, false);
                }
                ledger.shared.clone()
            } else {
                Outcome::on(&self.timeline, self.options.profiling)
            };
            ledger.serial += 1;
            ledger.work = ledger.work.wrapping_add(weight.signature);
            let (mark, serial, sum) = (
                Mark::new(outcome, ticket.last()),
                ledger.serial,
                ledger.work,
            );
            for Use {
                allocation,
                range,
                access,
                site: elsewhere,
            } in uses
            {
                let place = allocation.place(elsewhere.unwrap_or(site));
                shelf
                    .get(&allocation.hazards)
                    .record(range, *access, place, &mark);
            }
            (
                Entry {
                    ticket,
                    mark,
                    serial,
                    is_reported: true,
                    needs: found.needs,
                    unfinished: None,
                },
                is_ready,
                sum,
            )
        });
        drop(shelf);
        errands.into_iter().for_each(Errand::start);
        admitted
    }

    /// Fails a command that never gets a place, and marks what it should have written.
    #[cold]
    pub fn refuse(
        &self,
        uses: &[Use<'_>],
        name: &str,
        error: &Error,
        is_reported: bool,
    ) -> Receipt {
        let error = error.during(name);
        let latch = Latch::new(Decider::Runtime);
        let failure = latch.mark().fail(error.clone());
        let mut shelf = lease::lock(
            &self.shelf,
            uses.iter().map(|used| &used.allocation.hazards),
        );
        for used in uses.iter().filter(|used| used.access.writes()) {
            shelf
                .get(&used.allocation.hazards)
                .poison(&used.range, &error);
        }
        shelf.state.serial += 1;
        let serial = shelf.state.serial;
        drop(shelf);
        if is_reported {
            self.failures.add(serial, failure);
        }
        let mark = latch.decide(Err(error));
        if let Some(trace) = self.trace {
            trace.add(Record {
                track: self.track,
                name: name.into(),
                mark: mark.clone(),
                needs: Vec::new(),
                held: None,
            });
        }
        Receipt { mark, work: 0 }
    }

    /// Stands for all that has been enqueued. The closure reports what failed unseen among it.
    pub fn tail(self: &Arc<Self>) -> (Receipt, impl FnOnce() -> Result<()> + Send + Sync + use<>) {
        let shelf = self.shelf.lock();
        let (position, work, serial) = (
            shelf.state.tickets.issued(),
            shelf.state.work,
            shelf.state.serial,
        );
        drop(shelf);
        let lane = self.clone();
        let report = move || {
            lane.failures
                .report(serial)
                .and_then(|()| lane.timeline.health().check())
        };
        (
            Receipt {
                mark: Mark::at(&self.timeline, position),
                work,
            },
            report,
        )
    }

    /// Waits until the backlog is at most half full.
    pub async fn ready(&self) {
        self.load.light().await;
    }
}

/// The right to enqueue on a lane. Once it is dropped, the lane drains and releases its handles.
pub(crate) struct OpenLane(Arc<Lane>);

impl Deref for OpenLane {
    type Target = Arc<Lane>;

    #[inline]
    fn deref(&self) -> &Arc<Lane> {
        &self.0
    }
}

impl Drop for OpenLane {
    fn drop(&mut self) {
        let lane = self.0.clone();
        let close = async move {
            let mut ticket = lane.shelf.lock().state.tickets.issue(1);
            Mark::at(&lane.timeline, ticket.next() - 1).passed().await;
            census::strike(&lane);
            let seat = lane.seat.with(&mut ticket, Option::take);
            if lane.timeline.is_abandoned() {
                return std::mem::forget(seat);
            }
            drop(seat);
            lane.timeline.close();
        };
        self.0.hub.spawn(close).detach();
    }
}
