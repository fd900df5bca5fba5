//! The feeder: the task that submits a queue's backlog, in order, on the pool.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use super::command::{BoxFuture, Cost, Deferred, Work};
use super::failing::tidy;
use super::guard::{Entry, SubmitGuard};
use super::inner::QueueInner;
use crate::device::DeviceInner;
use crate::diag::Head;
use crate::epoch::Epoch;
use crate::error::{Error, Result};
use crate::memory::{Labels, Overwritten, Uses, count_as_scratch, leak, repair};
use crate::panics::{contain, contain_async};
use crate::sched::hazards::{Dependencies, Dependency, Displaced};
use crate::sched::sync_point::{Outcome, SyncPoint};
use crate::sched::ticket::Ticket;

/// A command in the backlog, of which there can be a million.
pub(crate) struct Job {
    ticket: Ticket,
    outcome: Arc<Outcome>,
    epoch: Epoch,
    extras: Extras,
    work: Box<dyn Deferred>,
}

/// The needs and the displaced bytes of a command, packed into the size of one need.
enum Extras {
    Dependency(Dependency),
    Other(Option<Box<(Dependencies, Vec<Displaced>)>>),
}

impl Extras {
    fn pack(mut dependencies: Dependencies, displaced: Vec<Displaced>) -> Self {
        match (dependencies.len(), displaced.len()) {
            (0 | 1, 0) => dependencies
                .pop()
                .map_or(Self::Other(None), Self::Dependency),
            _ => Self::Other(Some(Box::new((dependencies, displaced)))),
        }
    }

    fn unpack(self) -> (Dependencies, Vec<Displaced>) {
        match self {
            Self::Dependency(dependency) => (Dependencies::from_buf([dependency]), Vec::new()),
            Self::Other(other) => other.map(|other| *other).unwrap_or_default(),
        }
    }
}

impl Borrow<Ticket> for Job {
    fn borrow(&self) -> &Ticket {
        &self.ticket
    }
}

/// Puts a command into the backlog, and returns its sync point.
pub(crate) fn defer(
    queue: &Arc<QueueInner>,
    device: &Arc<DeviceInner>,
    entry: Entry,
    work: impl Work,
) -> SyncPoint {
    let owned = contain(|| {
        queue.failpoint("defer");
        work.defer()
    });
    match owned {
        Ok(work) => push(queue, device, entry, work),
        Err(panic) => hold_place(queue, device, entry, queue.lose(&panic)),
    }
}

/// Has a feeder pass the turn of a command that a panic has ended, since others may follow it.
#[cold]
pub(crate) fn hold_place(
    queue: &Arc<QueueInner>,
    device: &Arc<DeviceInner>,
    mut entry: Entry,
    loss: Error,
) -> SyncPoint {
    entry.displaced.clear();
    push(queue, device, entry, Box::new(Lost(loss)))
}

#[inline(never)]
fn push(
    queue: &Arc<QueueInner>,
    device: &Arc<DeviceInner>,
    entry: Entry,
    work: Box<dyn Deferred>,
) -> SyncPoint {
    let host_bytes = work.cost().host_bytes;
    queue.load.add(host_bytes);
    if host_bytes > 0 {
        count_temporaries(&*work, &entry.point);
    }
    let Entry {
        ticket,
        point,
        epoch,
        dependencies,
        displaced,
    } = entry;
    let job = Job {
        ticket,
        outcome: point.outcome().clone(),
        epoch,
        extras: Extras::pack(dependencies, displaced),
        work,
    };
    if queue.backlog.push(job, &queue.timeline) {
        start(queue, device);
    }
    point
}

/// Counts as scratch the memory that was made to carry a command's data to the device.
fn count_temporaries(work: &dyn Deferred, point: &SyncPoint) {
    let mut uses = work.uses();
    uses.retain(|used| used.allocation.is_given());
    uses.dedup_by_key(|used| used.allocation.id);
    for used in uses {
        count_as_scratch(used.allocation, std::slice::from_ref(point));
    }
}

/// Holds the place of a command that a panic has destroyed, with the error of its lost context.
struct Lost(Error);

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("command")
    }
}

impl Work for Lost {
    fn uses(&self) -> Uses<'_> {
        Uses::new()
    }

    fn cost(&self) -> Cost {
        Cost::of(0)
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(self)
    }
}

impl Deferred for Lost {
    fn run<'a>(&'a mut self, _: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(std::future::ready(Err(self.0.clone())))
    }
}

/// `device` is the queue's own, which owns some queues and so is not kept in any.
#[cold]
pub(crate) fn start(queue: &Arc<QueueInner>, device: &Arc<DeviceInner>) {
    queue
        .platform
        .spawn(feed(queue.clone(), device.clone()))
        .detach();
}

async fn feed(queue: Arc<QueueInner>, device: Arc<DeviceInner>) {
    while let Some(Job {
        ticket,
        outcome,
        epoch,
        extras,
        mut work,
    }) = queue.backlog.pop(&queue.timeline)
    {
        let (host_bytes, (dependencies, displaced)) = (work.cost().host_bytes, extras.unpack());
        let point = SyncPoint::new(outcome, ticket.last());
        let mut guard = SubmitGuard {
            queue: &queue,
            device: &device,
            entry: &mut Entry {
                ticket,
                point,
                epoch,
                dependencies,
                displaced,
            },
            may_block: true,
            has_started: false,
        };
        let mut overwritten = Overwritten::default();
        let taken = contain_async(take_turn(&mut guard, &mut *work, &mut overwritten)).await;
        if let Err(panic) = taken {
            give_up_turn(&mut guard, &mut *work, overwritten, &queue.lose(&panic)).await;
        }
        queue.load.remove(host_bytes);
        // This hands the memory of dropped buffers back to its allocator.
        if let Err(panic) = contain(|| drop(work)) {
            queue.lose(&panic);
        }
    }
}

/// Submits or fails the command, and passes the turn on.
async fn take_turn(
    guard: &mut SubmitGuard<'_>,
    work: &mut dyn Deferred,
    overwritten: &mut Overwritten,
) {
    let queue = guard.queue;
    queue.failpoint("feed");
    let head = describe_hold(queue, &guard.entry.dependencies, work);
    let is_held = head.is_some();
    if is_held {
        *queue.head.lock() = head;
    }
    if guard.point().failure().is_none()
        && let Err(error) = perform(guard, work, overwritten).await
    {
        std::mem::take(overwritten).restore();
        guard.fail(&error, work);
    }
    queue.failpoint("conclude");
    if guard.conclude().await {
        leak(&work.uses());
    }
    tidy(work.uses().iter());
    if is_held {
        *queue.head.lock() = None;
    }
}

/// Passes the turn on after a panic, which has led to `loss`. Commands of other contexts may follow
/// this one, so it still waits for all that it follows.
#[cold]
async fn give_up_turn(
    guard: &mut SubmitGuard<'_>,
    work: &mut dyn Deferred,
    overwritten: Overwritten,
    loss: &Error,
) {
    *guard.queue.head.lock() = None;
    _ = contain(|| leak(&work.uses()));
    if guard.entry.ticket.is_used_up() {
        return;
    }
    guard.meet_dependencies().await;
    if guard.point().failure().is_none() {
        _ = contain(|| {
            overwritten.restore();
            guard.fail(loss, work);
        });
    }
    guard.conclude().await;
}

/// What a snapshot is to say of a command that waits for anything outside its queue.
fn describe_hold(
    queue: &QueueInner,
    dependencies: &[Dependency],
    work: &dyn Deferred,
) -> Option<Head> {
    let points = dependencies.iter().map(|dependency| &dependency.point);
    let pending = points.filter(|point| !point.is_on(&queue.timeline) && !point.has_passed());
    let dependencies: Vec<_> = pending.cloned().collect();
    (!dependencies.is_empty()).then(|| Head {
        command: format!("{work}{}", Labels(&work.uses())),
        dependencies,
    })
}

/// Submits the command, or fails it if what it depends on has failed. Its own failure is returned.
async fn perform(
    guard: &mut SubmitGuard<'_>,
    work: &mut dyn Deferred,
    overwritten: &mut Overwritten,
) -> Result<()> {
    guard.meet_dependencies().await;
    guard.queue.timeline.health().check()?;
    if guard.inherit_failure(work) {
        return Ok(());
    }
    if guard.follows_a_loss() {
        // This command is about to stand for one that a lost device may never let go of.
        leak(&work.uses());
    }
    let homeless: Vec<_> = (work.uses().iter())
        .map(|used| (used.allocation, used.device.unwrap_or(guard.device)))
        .filter(|(allocation, device)| !allocation.is_resident(device))
        .map(|(allocation, device)| (allocation.clone(), device.clone()))
        .collect();
    for (allocation, device) in homeless {
        allocation
            .make_resident(&device)
            .await
            .inspect_err(|error| device.context.health.notice(error))?;
    }
    if work.uses().iter().any(|used| used.allocation.is_damaged()) {
        mend(guard, work, overwritten).await?;
    }
    guard.queue.failpoint("perform");
    let mut reclaim = guard.device.allocator.reclaim();
    loop {
        let mut result = work.run(guard).await;
        let may_retry = result.as_ref().is_err_and(|error| guard.may_retry(error));
        if !(may_retry && reclaim.retries(&mut result).await) {
            break result?;
        }
    }
    for used in work.uses() {
        if used.allocation.place(used.device.unwrap_or(guard.device))
            == used.allocation.place(&used.allocation.home)
        {
            used.allocation.set_on_host(false);
        }
    }
    Ok(())
}

/// Brings the misplaced bytes that the command reads, and removes the damage from what it writes.
async fn mend(
    guard: &mut SubmitGuard<'_>,
    work: &mut dyn Deferred,
    overwritten: &mut Overwritten,
) -> Result<()> {
    for used in work.uses().into_iter().filter(|used| used.access.reads()) {
        let device = used.device.unwrap_or(guard.device);
        let (allocation, place) = (used.allocation, used.allocation.place(device));
        if !(allocation.missing_at(&used.range, place, &[place])).is_empty() {
            // The bytes are moved on another queue, so their writers must have left the devices.
            guard.drain().await;
            let repaired = repair(allocation, device, used.range, place).await;
            repaired.map_err(|error| error.inherited())?;
        }
    }
    for used in work.uses().iter().filter(|used| used.access.writes()) {
        overwritten.take_corrections(used.allocation, &used.range);
    }
    for used in (work.exact_uses().iter()).filter(|used| used.access.writes()) {
        overwritten.take_poison(used.allocation, &used.range, guard.entry.epoch);
    }
    Ok(())
}
