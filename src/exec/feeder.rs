//! The feeder: the task that submits a queue's backlog, in order, on the pool.

use std::sync::Arc;

use super::census::Head;
use super::turn::{Entry, Turn};
use super::{Deferred, Labels, Lane, Site};
use crate::error::Result;
use crate::sched::hazards::Need;

pub(super) struct Job {
    pub entry: Entry,
    pub site: Arc<Site>,
    pub host_bytes: usize,
    pub work: Box<dyn Deferred>,
}

pub(super) fn defer(lane: &Arc<Lane>, job: Job) {
    lane.load.add(job.host_bytes);
    if lane
        .backlog
        .push(job.entry.ticket.next(), job, &lane.timeline)
    {
        start(lane);
    }
}

#[cold]
pub(super) fn start(lane: &Arc<Lane>) {
    lane.hub.spawn(feed(lane.clone())).detach();
}

async fn feed(lane: Arc<Lane>) {
    while let Some(Job {
        mut entry,
        site,
        host_bytes,
        mut work,
    }) = lane.backlog.pop(&lane.timeline)
    {
        let is_pending = |need: &&Need| !need.mark.is_on(&lane.timeline) && !need.mark.has_passed();
        let needs: Vec<_> = entry
            .needs
            .iter()
            .filter(is_pending)
            .map(|need| need.mark.clone())
            .collect();
        let is_held = !needs.is_empty();
        if is_held {
            *lane.head.lock() = Some(Head {
                command: format!("{work}{}", Labels(&work.uses())),
                needs,
            });
        }
        let mut turn = Turn {
            lane: &lane,
            site: &site,
            entry: &mut entry,
        };
        if turn.mark().failure().is_none()
            && let Err(error) = perform(&mut turn, &mut *work).await
        {
            turn.fail(&error, &work, &work.uses());
        }
        if turn.conclude().await {
            work.uses().iter().for_each(|used| used.allocation.strand());
        }
        if is_held {
            *lane.head.lock() = None;
        }
        lane.load.remove(host_bytes);
    }
}

async fn perform(turn: &mut Turn<'_>, work: &mut dyn Deferred) -> Result<()> {
    turn.meet_needs().await?;
    if turn.follows_a_loss() {
        // This command is about to stand for one that a lost device may never let go of.
        work.uses().iter().for_each(|used| used.allocation.strand());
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
