//! The feeder: the task that submits a queue's backlog, in order, on the pool.

use std::borrow::Borrow;
use std::sync::Arc;

use super::census::Head;
use super::turn::{Entry, Turn};
use super::{Deferred, Labels, Lane, Site, strand};
use crate::error::Result;
use crate::sched::hazards::{Need, Needs};
use crate::sched::mark::{Mark, Outcome};
use crate::sched::turnstile::Ticket;

/// A command in the backlog, of which there can be a million.
pub(super) struct Job {
    ticket: Ticket,
    outcome: Arc<Outcome>,
    needs: Needs,
    work: Box<dyn Deferred>,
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
        needs,
    } = entry;
    let job = Job {
        ticket,
        outcome: mark.outcome().clone(),
        needs,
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
        needs,
        mut work,
    }) = lane.backlog.pop(&lane.timeline)
    {
        let host_bytes = work.weight().host_bytes;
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
                needs,
            },
            may_block: true,
        };
        if turn.mark().failure().is_none()
            && let Err(error) = perform(&mut turn, &mut *work).await
        {
            turn.fail(&error, &*work);
        }
        if turn.conclude().await {
            strand(&work.uses());
        }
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

async fn perform(turn: &mut Turn<'_>, work: &mut dyn Deferred) -> Result<()> {
    turn.meet_needs().await?;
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
