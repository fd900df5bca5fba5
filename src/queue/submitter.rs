//! Submitting a queue's commands in order, at once or through the backlog (rules 2 and 4 to 7).

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::select;

use super::command::{Barrier, Command};
use super::failure::{Failures, mark, tidy};
use super::guard::SubmitGuard;
use super::job::{Admission, Job};
use super::list::{ImmediateList, ListState};
use super::load::Load;
use super::provisional::{Candidate, Undecided};
use super::residency::{count_temporaries, note_device_use, ready_memory};
use crate::device::{DeviceInner, PlatformInner};
use crate::diag::QueueStatus;
use crate::error::{Error, Result};
use crate::memory::{Labels, Overwritten, leak, leak_where_lost};
use crate::panics::{contain, contain_async};
use crate::sched::{
    Backlog, DeviceOwned, HostSignal, Idle, LateFailures, Promise, SyncPoint, Ticket, Wait,
};

/// The part of a queue that outlives its handle, until the last command has passed.
pub(crate) struct Submitter {
    pub list: ImmediateList,
    pub(super) status: Arc<QueueStatus>,
    pub(super) failures: Arc<Failures>,
    undecided: Arc<Undecided>,
    pub(super) load: Load,
    pub(super) platform: &'static PlatformInner,
    backlog: Backlog<Job<Box<dyn Command>>>,
}

impl Submitter {
    pub(super) fn new(platform: &'static PlatformInner, list: ImmediateList) -> Arc<Self> {
        let config = &list.config;
        let label = config.label.clone();
        let status =
            QueueStatus::register(&list.timeline, &config.device, label, config.is_internal);
        let failures = Arc::new(Failures::new(status.clone()));
        let undecided = Undecided::new(failures.clone());
        list.timeline.decide_with(undecided.clone());
        Arc::new(Self {
            failures,
            undecided,
            load: Load::new(config.bounds, status.clone()),
            backlog: Backlog::new(),
            list,
            status,
            platform,
        })
    }

    #[inline(always)]
    fn guard<'a>(
        &'a self,
        device: &'a Arc<DeviceInner>,
        admission: &'a mut Admission,
        ledger: &'a Candidate<'a>,
        may_block: bool,
    ) -> SubmitGuard<'a> {
        SubmitGuard {
            list: &self.list,
            device,
            admission,
            ledger,
            is_provisional: false,
            may_block,
            has_started: false,
        }
    }

    /// Rule 2: submits a command from its enqueue if that takes no waiting, and returns whether so.
    ///
    /// # Safety
    ///
    /// As for [`Command::submit`], and the command has the turn.
    #[inline(always)]
    pub(super) unsafe fn attempt(
        &self,
        device: &Arc<DeviceInner>,
        admission: &mut Admission,
        command: &impl Command,
        is_provisional: bool,
    ) -> bool {
        let undecided = &*self.undecided;
        let ledger = Candidate { undecided, command };
        let mut guard = self.guard(device, admission, &ledger, false);
        guard.is_provisional = is_provisional;
        guard.is_clear()
            // SAFETY: the caller's promise.
            && unsafe { command.try_submit(&mut guard) }.unwrap_or_else(|error| {
                // The feeder can wait for memory to be given back.
                if !guard.may_retry(&error) {
                    self.failures.fail(command, &mut guard, &error);
                }
                false
            })
    }

    /// Rule 5: starts a feeder if the backlog has waited for the position that was just published.
    #[inline(always)]
    pub(super) fn resume(self: &Arc<Self>, device: &Arc<DeviceInner>) {
        if self.backlog.resume(&self.list.timeline) {
            self.start_feeder(device);
        }
    }

    /// Rule 4: puts a command into the backlog.
    ///
    /// # Safety
    ///
    /// The command has passed its checks, and `admission` is its own.
    #[inline(never)]
    pub(super) unsafe fn defer(
        self: &Arc<Self>,
        device: &Arc<DeviceInner>,
        admission: Admission,
        command: Box<dyn Command>,
    ) {
        let host_bytes = command.cost().host_bytes;
        self.load.add(host_bytes);
        if host_bytes > 0 {
            count_temporaries(command.uses(), &admission.point);
        }
        if (self.backlog).push(Job::pack(admission, command), &self.list.timeline) {
            self.start_feeder(device);
        }
    }

    /// The device is passed in and never stored, because a device owns its internal queues.
    #[cold]
    fn start_feeder(self: &Arc<Self>, device: &Arc<DeviceInner>) {
        (self.platform.spawn(self.clone().feed(device.clone()))).detach();
    }

    /// Rule 5: submits the backlog in order, until the next position is not in it.
    async fn feed(self: Arc<Self>, device: Arc<DeviceInner>) {
        while let Some(job) = self.backlog.pop(&self.list.timeline) {
            let (mut admission, command) = job.unpack();
            let host_bytes = command.cost().host_bytes;
            let ledger = Candidate {
                undecided: &self.undecided,
                command: &*command,
            };
            let mut guard = self.guard(&device, &mut admission, &ledger, true);
            let mut overwritten = Overwritten::default();
            let taken = contain_async(self.take_turn(&*command, &mut guard, &mut overwritten));
            if let Err(panic) = taken.await {
                let loss = self.list.lose(&panic);
                (self.give_up_turn(&*command, &mut guard, overwritten, &loss)).await;
            }
            self.load.remove(host_bytes);
            // The drop hands the memory of dropped buffers back to their allocators.
            if let Err(panic) = contain(|| drop(command)) {
                self.list.lose(&panic);
            }
        }
    }

    /// Submits or fails the command, and passes the turn on.
    async fn take_turn(
        &self,
        command: &dyn Command,
        guard: &mut SubmitGuard<'_>,
        overwritten: &mut Overwritten,
    ) {
        self.list.failpoint("feed");
        let name = || format!("{command}{}", Labels(&command.uses()));
        let _held = self.status.hold(&guard.admission.dependencies, name);
        if guard.point().failure().is_none()
            && let Err(error) = self.submit(command, guard, overwritten).await
        {
            std::mem::take(overwritten).restore();
            self.failures.fail(command, guard, &error);
        }
        mark(command, guard).await;
        self.list.failpoint("conclude");
        self.conclude(command, guard).await;
        tidy(command.uses().iter());
    }

    /// Submits the command, unless it inherits a failure. A failure of its own is returned.
    async fn submit(
        &self,
        command: &dyn Command,
        guard: &mut SubmitGuard<'_>,
        overwritten: &mut Overwritten,
    ) -> Result<()> {
        guard.meet_dependencies().await;
        let is_damaged = await_undecided(command, guard).await;
        self.list.timeline.health().check()?;
        if self.failures.inherit(command, guard, is_damaged) {
            return Ok(());
        }
        leak_after_loss(command, guard);
        // A command that faults has not overwritten its bytes, so their poison stays until then.
        guard.is_provisional |= is_damaged && command.is_checked();
        ready_memory(
            command,
            guard,
            is_damaged && !guard.is_provisional,
            overwritten,
        )
        .await?;
        self.list.failpoint("perform");
        let mut reclaim = guard.device.allocator.reclaim();
        loop {
            // SAFETY: `defer` was promised a checked command, and the rest has just been seen to.
            let mut result = unsafe { command.submit(guard) }.await;
            let may_retry = result.as_ref().is_err_and(|error| guard.may_retry(error));
            if !(may_retry && reclaim.retries(&mut result).await) {
                return result.map(|()| note_device_use(command, guard));
            }
        }
    }

    /// Passes the turn on after a panic, which has led to `loss`. Commands of other contexts may
    /// follow this one, so it still waits for all that it follows.
    #[cold]
    async fn give_up_turn(
        &self,
        command: &dyn Command,
        guard: &mut SubmitGuard<'_>,
        overwritten: Overwritten,
        loss: &Error,
    ) {
        _ = contain(|| leak(&command.uses()));
        if guard.admission.ticket.is_used_up() {
            return;
        }
        guard.meet_dependencies().await;
        if guard.point().failure().is_none() {
            _ = contain(|| {
                overwritten.restore();
                self.failures.fail(command, guard, loss);
            });
        }
        _ = contain_async(mark(command, guard)).await;
        self.conclude(&Barrier, guard).await;
    }

    /// Rule 6: uses up the command's ticket, once it has done or failed to do its part.
    async fn conclude(&self, command: &dyn Command, guard: &mut SubmitGuard<'_>) {
        guard.seal_unfinished();
        if !guard.admission.ticket.is_used_up() {
            guard.drain().await;
            leak_after_loss(command, guard);
            if guard.note_skipped() {
                self.undecided.decide(guard.point().position());
            }
            guard.list.timeline.skip(&mut guard.admission.ticket);
        }
    }

    /// Waits until the backlog is at most half full and there is little scratch memory, or until
    /// the context is lost.
    pub async fn ready(&self) {
        let timeline = &self.list.timeline;
        let eased = async {
            loop {
                self.load.light().await;
                let excess = (timeline.scratch).excess(timeline.passed(), self.load.most_scratch());
                match excess.filter(|_| !timeline.is_lost()) {
                    Some(position) => SyncPoint::at(timeline, position).awaited(None).await,
                    None => return,
                }
            }
        };
        select(pin!(eased), self.lost()).await;
    }

    /// Resolves only if the context is lost, as does any wait for a position that never comes.
    fn lost(&self) -> Wait {
        SyncPoint::at(&self.list.timeline, u64::MAX).complete()
    }

    /// Rule 7: waits for the turn of the queue's last ticket, and releases the list and the events.
    pub(super) async fn close(&self, mut ticket: Ticket) {
        let timeline = &self.list.timeline;
        SyncPoint::at(timeline, ticket.next() - 1).passed().await;
        self.status.unregister();
        let state = DeviceOwned::new(self.list.take_state(&mut ticket));
        let proof = Idle::unless_lost(&timeline.health().check());
        let Some(ListState { writer, events, .. }) = state.release(proof).flatten() else {
            return;
        };
        // Another queue may still wait for one of the events, and resets it afterwards. So the list
        // stays until then (C46: a reset writes to the list that signalled the event).
        let (platform, list, unused) = (
            self.platform,
            writer.list,
            Promise::new(HostSignal::Runtime),
        );
        let released = unused.point().passed();
        events.close(move |events| {
            platform.spawn(async { drop((list, events)) }).detach();
            unused.resolve(Ok(()));
        });
        timeline.close();
        // `raw::released` waits for this task. A lost context never lets go of its events.
        select(released, self.lost()).await;
    }
}

/// Rule 8: notes whether the command follows any that is undecided, and waits for those if it is to
/// read or change poison at its turn. Returns whether it has to look for poison.
async fn await_undecided(command: &dyn Command, guard: &mut SubmitGuard<'_>) -> bool {
    let (condition, mut has_failed_event) = (command.condition(), false);
    guard.is_provisional = condition.is_provisional();
    for event in (guard.admission.dependencies.iter()).filter(|each| each.propagates_failure) {
        guard.is_provisional |= !event.point.is_decided();
        has_failed_event |= event.point.failure().is_some();
    }
    let must_wait = guard.is_provisional && (condition.is_damaged() || has_failed_event);
    if must_wait {
        guard.drain().await;
        guard.is_provisional = false;
    }
    must_wait || condition.is_damaged()
}

/// Leaks the command's memory in lost contexts, if the command stands for a dependency that a lost
/// device may never end.
fn leak_after_loss(command: &dyn Command, guard: &SubmitGuard<'_>) {
    if (guard.admission.dependencies.iter()).any(|dependency| dependency.point.is_lost()) {
        leak_where_lost(&command.uses());
    }
}
