//! The feeder: the task that submits a queue's backlog, in order, on the pool.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use super::census::Head;
use super::owner::count_as_scratch;
use super::turn::{Entry, Turn};
use super::{
    BoxFuture, Deferred, Labels, Lane, Overwritten, Site, Uses, Weight, Work, failing, repair,
    strand,
};
use crate::epoch::Epoch;
use crate::error::{Error, Result};
use crate::panics::{contain, contain_async};
use crate::sched::hazards::{Displaced, Need, Needs};
use crate::sched::mark::{Mark, Outcome};
use crate::sched::turnstile::Ticket;

/// A command in the backlog, of which there can be a million.
pub(super) struct Job {
    ticket: Ticket,
    outcome: Arc<Outcome>,
    epoch: Epoch,
    extras: Extras,
    work: Box<dyn Deferred>,
}

/// The needs and the displaced bytes of a command, packed into the size of one need.
enum Extras {
    Need(Need),
    Other(Option<Box<(Needs, Vec<Displaced>)>>),
}

impl Extras {
    fn pack(mut needs: Needs, displaced: Vec<Displaced>) -> Self {
        match (needs.len(), displaced.len()) {
            (0 | 1, 0) => needs.pop().map_or(Self::Other(None), Self::Need),
            _ => Self::Other(Some(Box::new((needs, displaced)))),
        }
    }

    fn unpack(self) -> (Needs, Vec<Displaced>) {
        match self {
            Self::Need(need) => (Needs::from_buf([need]), Vec::new()),
            Self::Other(other) => other.map(|other| *other).unwrap_or_default(),
        }
    }
}

impl Borrow<Ticket> for Job {
    fn borrow(&self) -> &Ticket {
        &self.ticket
    }
}

/// Puts a command into the backlog, and returns its mark.
pub(super) fn defer(lane: &Arc<Lane>, site: &Arc<Site>, entry: Entry, work: impl Work) -> Mark {
    let owned = contain(|| {
        lane.failpoint("defer");
        work.defer()
    });
    match owned {
        Ok(work) => push(lane, site, entry, work),
        Err(panic) => hold_place(lane, site, entry, lane.lose(&panic)),
    }
}

/// Has a feeder pass the turn of a command that a panic has ended, since others may follow it.
#[cold]
pub(super) fn hold_place(
    lane: &Arc<Lane>,
    site: &Arc<Site>,
    mut entry: Entry,
    loss: Error,
) -> Mark {
    entry.displaced.clear();
    push(lane, site, entry, Box::new(Lost(loss)))
}

#[inline(never)]
fn push(lane: &Arc<Lane>, site: &Arc<Site>, entry: Entry, work: Box<dyn Deferred>) -> Mark {
    let host_bytes = work.weight().host_bytes;
    lane.load.add(host_bytes);
    if host_bytes > 0 {
        count_temporaries(&*work, &entry.mark);
    }
    let Entry {
        ticket,
        mark,
        epoch,
        needs,
        displaced,
    } = entry;
    let job = Job {
        ticket,
        outcome: mark.outcome().clone(),
        epoch,
        extras: Extras::pack(needs, displaced),
        work,
    };
    if lane.backlog.push(job, &lane.timeline) {
        start(lane, site);
    }
    mark
}

/// Counts as scratch the memory that was made to carry a command's data to the device.
fn count_temporaries(work: &dyn Deferred, mark: &Mark) {
    let mut uses = work.uses();
    uses.retain(|used| used.allocation.is_given());
    uses.dedup_by_key(|used| used.allocation.id);
    for used in uses {
        count_as_scratch(used.allocation, std::slice::from_ref(mark));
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

    fn weight(&self) -> Weight {
        Weight::of(0)
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(self)
    }
}

impl Deferred for Lost {
    fn run<'a>(&'a mut self, _: &'a mut Turn<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(std::future::ready(Err(self.0.clone())))
    }
}

/// `site` is the queue's own, which owns some queues and so is not kept in any.
#[cold]
pub(super) fn start(lane: &Arc<Lane>, site: &Arc<Site>) {
    lane.hub.spawn(feed(lane.clone(), site.clone())).detach();
}

async fn feed(lane: Arc<Lane>, site: Arc<Site>) {
    while let Some(Job {
        ticket,
        outcome,
        epoch,
        extras,
        mut work,
    }) = lane.backlog.pop(&lane.timeline)
    {
        let (host_bytes, (needs, displaced)) = (work.weight().host_bytes, extras.unpack());
        let mark = Mark::new(outcome, ticket.last());
        let mut turn = Turn {
            lane: &lane,
            site: &site,
            entry: &mut Entry {
                ticket,
                mark,
                epoch,
                needs,
                displaced,
            },
            may_block: true,
            has_started: false,
        };
        let mut overwritten = Overwritten::default();
        let taken = contain_async(take_turn(&mut turn, &mut *work, &mut overwritten)).await;
        if let Err(panic) = taken {
            give_up_turn(&mut turn, &mut *work, overwritten, &lane.lose(&panic)).await;
        }
        lane.load.remove(host_bytes);
        // This hands the memory of dropped buffers back to its heap.
        if let Err(panic) = contain(|| drop(work)) {
            lane.lose(&panic);
        }
    }
}

/// Submits or fails the command, and passes the turn on.
async fn take_turn(turn: &mut Turn<'_>, work: &mut dyn Deferred, overwritten: &mut Overwritten) {
    let lane = turn.lane;
    lane.failpoint("feed");
    let head = describe_hold(lane, &turn.entry.needs, work);
    let is_held = head.is_some();
    if is_held {
        *lane.head.lock() = head;
    }
    if turn.mark().failure().is_none()
        && let Err(error) = perform(turn, work, overwritten).await
    {
        std::mem::take(overwritten).restore();
        turn.fail(&error, work);
    }
    lane.failpoint("conclude");
    if turn.conclude().await {
        strand(&work.uses());
    }
    failing::tidy(work.uses().iter());
    if is_held {
        *lane.head.lock() = None;
    }
}

/// Passes the turn on after a panic, which has led to `loss`. Commands of other contexts may follow
/// this one, so it still waits for all that it follows.
#[cold]
async fn give_up_turn(
    turn: &mut Turn<'_>,
    work: &mut dyn Deferred,
    overwritten: Overwritten,
    loss: &Error,
) {
    *turn.lane.head.lock() = None;
    _ = contain(|| strand(&work.uses()));
    if turn.entry.ticket.is_used_up() {
        return;
    }
    turn.meet_needs().await;
    if turn.mark().failure().is_none() {
        _ = contain(|| {
            overwritten.restore();
            turn.fail(loss, work);
        });
    }
    turn.conclude().await;
}

/// What a snapshot is to say of a command that waits for anything outside its queue.
fn describe_hold(lane: &Lane, needs: &[Need], work: &dyn Deferred) -> Option<Head> {
    let marks = needs.iter().map(|need| &need.mark);
    let pending = marks.filter(|mark| !mark.is_on(&lane.timeline) && !mark.has_passed());
    let needs: Vec<_> = pending.cloned().collect();
    (!needs.is_empty()).then(|| Head {
        command: format!("{work}{}", Labels(&work.uses())),
        needs,
    })
}

/// Submits the command, or fails it if what it depends on has failed. Its own failure is returned.
async fn perform(
    turn: &mut Turn<'_>,
    work: &mut dyn Deferred,
    overwritten: &mut Overwritten,
) -> Result<()> {
    turn.meet_needs().await;
    turn.lane.timeline.health().check()?;
    if turn.inherit_failure(work) {
        return Ok(());
    }
    if turn.follows_a_loss() {
        // This command is about to stand for one that a lost device may never let go of.
        strand(&work.uses());
    }
    let homeless: Vec<_> = (work.uses().iter())
        .map(|used| (used.allocation, used.site.unwrap_or(turn.site)))
        .filter(|(allocation, site)| !allocation.is_resident(site))
        .map(|(allocation, site)| (allocation.clone(), site.clone()))
        .collect();
    for (allocation, site) in homeless {
        allocation
            .make_resident(&site)
            .await
            .inspect_err(|error| site.domain.health.notice(error))?;
    }
    if work.uses().iter().any(|used| used.allocation.is_damaged()) {
        mend(turn, work, overwritten).await?;
    }
    turn.lane.failpoint("perform");
    let mut reclaim = turn.site.heap.reclaim();
    loop {
        let mut result = work.run(turn).await;
        let may_retry = result.as_ref().is_err_and(|error| turn.may_retry(error));
        if !(may_retry && reclaim.retries(&mut result).await) {
            break result?;
        }
    }
    for used in work.uses() {
        if used.allocation.place(used.site.unwrap_or(turn.site))
            == used.allocation.place(&used.allocation.home)
        {
            used.allocation.set_on_host(false);
        }
    }
    Ok(())
}

/// Brings the misplaced bytes that the command reads, and removes the damage from what it writes.
async fn mend(
    turn: &mut Turn<'_>,
    work: &mut dyn Deferred,
    overwritten: &mut Overwritten,
) -> Result<()> {
    for used in work.uses().into_iter().filter(|used| used.access.reads()) {
        let site = used.site.unwrap_or(turn.site);
        let (allocation, place) = (used.allocation, used.allocation.place(site));
        if !(allocation.missing_at(&used.range, place, &[place])).is_empty() {
            // The bytes are moved on another queue, so their writers must have left the devices.
            turn.drain().await;
            let repaired = repair(allocation, site, used.range, place).await;
            repaired.map_err(|error| error.inherited())?;
        }
    }
    for used in work.uses().iter().filter(|used| used.access.writes()) {
        overwritten.take_corrections(used.allocation, &used.range);
    }
    for used in (work.exact_uses().iter()).filter(|used| used.access.writes()) {
        overwritten.take_poison(used.allocation, &used.range, turn.entry.epoch);
    }
    Ok(())
}
