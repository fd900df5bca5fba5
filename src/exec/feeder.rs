//! The feeder: the task that submits a queue's backlog, in order, on the pool.

use std::borrow::Borrow;
use std::sync::Arc;

use super::census::Head;
use super::turn::{Entry, Turn};
use super::{Deferred, Labels, Lane, Overwritten, Site, failing, repair, strand};
use crate::epoch::Epoch;
use crate::error::Result;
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
pub(super) fn defer(
    lane: &Arc<Lane>,
    site: &Arc<Site>,
    entry: Entry,
    work: Box<dyn Deferred>,
) -> Mark {
    lane.load.add(work.weight().host_bytes);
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
        let head = describe_hold(&lane, &needs, &*work);
        let is_held = head.is_some();
        if is_held {
            *lane.head.lock() = head;
        }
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
        if turn.mark().failure().is_none()
            && let Err(error) = perform(&mut turn, &mut *work, &mut overwritten).await
        {
            overwritten.restore();
            turn.fail(&error, &*work);
        }
        if turn.conclude().await {
            strand(&work.uses());
        }
        failing::tidy(work.uses().iter());
        if is_held {
            *lane.head.lock() = None;
        }
        lane.load.remove(host_bytes);
    }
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
    work.run(turn).await?;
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
