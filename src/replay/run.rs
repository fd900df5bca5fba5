//! A replay as a queue's work.
//!
//! A recording for the queue's own device is appended to the queue. Any other holds the queue while
//! its nodes run as tasks, on queues that the runtime lends them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::Recording;
use super::exact::exact_uses;
use super::plan::{Node, Span, Task};
use super::script::Script;
use super::segment::Segment;
use crate::error::{Error, ErrorKind, Result};
use crate::exec::{
    BoxFuture, Deferred, Lane, Site, Turn, Use, Uses, Weight, Work, relocate, strand,
};
use crate::sched::hazards::Place;
use crate::sched::mark::{Decider, Latch, Mark};

pub(crate) struct Replay<'a> {
    pub recording: Cow<'a, Arc<Recording>>,
    /// The id of the queue's site.
    pub site: u32,
}

impl Replay<'_> {
    /// The segment that is all of the recording, if it is for the queue's own device.
    fn local_segment(&self) -> Option<&Arc<Segment>> {
        match &self.recording.plan().nodes[..] {
            [
                Node {
                    task: Task::Segment(segment),
                    ..
                },
            ] if segment.site.id == self.site => Some(segment),
            _ => None,
        }
    }
}

/// The mark in whose profile the steps are to be noted, if there is one.
fn timed(turn: &Turn<'_>, recording: &Recording) -> Option<Mark> {
    turn.mark().profile()?.lock().recording = Some(recording.id);
    Some(turn.mark().clone())
}

impl fmt::Display for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.recording.label {
            Some(label) => write!(f, "replay of {label:?}"),
            None => write!(f, "replay of {} steps", self.recording.steps.len()),
        }
    }
}

impl Work for Replay<'_> {
    fn uses(&self) -> Uses<'_> {
        self.recording.plan().uses()
    }

    #[inline(always)]
    fn with_uses<R>(&self, then: impl FnOnce(&[Use<'_>]) -> R) -> R {
        let mut uses = Uses::new();
        self.recording.plan().add_uses(&mut uses);
        then(&uses)
    }

    fn exact_uses(&self) -> Uses<'_> {
        exact_uses(&self.recording.script)
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        let mut steps = self.recording.script.iter().enumerate();
        steps.find_map(|(index, command)| {
            let uses = command.exact_uses();
            let own = (uses.iter()).find(|own| own.access.reads() && own.overlaps(used))?;
            let role = command.role_of(own).unwrap_or_else(|| "it".into());
            Some(format!("step {index}, {command}: {role}"))
        })
    }

    fn weight(&self) -> Weight {
        let positions = self
            .local_segment()
            .map_or(1, |segment| segment.positions());
        Weight {
            positions,
            ..Weight::of(self.recording.plan().signature)
        }
    }

    fn check(&self, lane: &Lane, site: &Arc<Site>) -> Result<()> {
        if !self.recording.sites.iter().any(|own| own.id == site.id) {
            let name = site.info().name();
            return Err(Error::invalid(format_args!(
                "it was not recorded for this queue's device, {name}; `remap` it first"
            )));
        }
        if !lane.options.replays {
            return Err(Error::unsupported(
                "the queue is not on the compute engines that recordings are made for",
            ));
        }
        self.recording.check()
    }

    fn attempt(&mut self, turn: &mut Turn<'_>) -> Result<bool> {
        let Some(segment) = self.local_segment() else {
            return Ok(false);
        };
        let timed = timed(turn, &self.recording);
        segment.try_replay(&self.recording.script, turn, timed.as_ref())
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(Replay {
            recording: Cow::Owned(self.recording.into_owned()),
            site: self.site,
        })
    }
}

impl Deferred for Replay<'static> {
    fn run<'a>(&'a mut self, turn: &'a mut Turn<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let timed = timed(turn, &self.recording);
            if let Some(segment) = self.local_segment() {
                return segment
                    .replay(&self.recording.script, turn, timed.as_ref())
                    .await;
            }
            turn.settle().await?;
            if let Some(profile) = turn.mark().profile() {
                let (mut profile, now) = (profile.lock(), Instant::now());
                profile.submitted = Some(now);
                profile.ran = self.recording.steps.is_empty().then_some([now; 2]);
            }
            (self.recording.sites.iter()).try_for_each(|site| site.check())?;
            turn.has_started = true;
            run_nodes(&self.recording, turn.site, timed).await
        })
    }
}

/// Runs each node once those before it have, and waits for all of them.
async fn run_nodes(recording: &Arc<Recording>, site: &Site, timed: Option<Mark>) -> Result<()> {
    let mut marks = Vec::<Mark>::new();
    for (index, node) in recording.plan().nodes.iter().enumerate() {
        let (latch, recording, timed) = (
            Latch::new(Decider::Runtime),
            recording.clone(),
            timed.clone(),
        );
        let after: Vec<_> = node
            .after
            .iter()
            .map(|earlier| marks[*earlier].clone())
            .collect();
        marks.push(latch.mark().clone());
        let run = async move {
            for earlier in &after {
                earlier.passed().await;
                earlier.result()?;
            }
            run_task(
                &recording.plan().nodes[index].task,
                &recording.script,
                timed,
            )
            .await
        };
        site.hub().spawn(async { latch.decide(run.await) }).detach();
    }
    for mark in &marks {
        mark.passed().await;
    }
    if marks.iter().any(|mark| {
        mark.result()
            .is_err_and(|error| error.kind() == ErrorKind::DeviceLost)
    }) {
        strand(&recording.plan().uses());
    }
    marks.iter().try_for_each(Mark::result)
}

async fn run_task(task: &Task, script: &Script, timed: Option<Mark>) -> Result<()> {
    match task {
        Task::Move(
            Span {
                allocation,
                range,
                site,
            },
            from,
        ) => {
            allocation.make_resident(site).await?;
            relocate(
                allocation,
                range.clone(),
                Place::Device(from.id),
                Place::Device(site.id),
            )
            .await
        }
        Task::Segment(segment) => {
            let part = Part {
                segment: segment.clone(),
                script: script.clone(),
                timed,
            };
            let lane = segment.site.lend_lane(part.timed.is_some())?;
            let result = lane.run(&segment.site, part).await;
            segment.site.return_lane(lane);
            result
        }
    }
}

/// One segment of a replay that has already taken its place in the hazards.
struct Part {
    segment: Arc<Segment>,
    script: Script,
    timed: Option<Mark>,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its part on {}", self.segment.site.info().name())
    }
}

impl Work for Part {
    fn uses(&self) -> Uses<'_> {
        Uses::new()
    }

    fn weight(&self) -> Weight {
        Weight {
            positions: self.segment.positions(),
            ..Weight::of(0)
        }
    }

    fn attempt(&mut self, turn: &mut Turn<'_>) -> Result<bool> {
        self.segment
            .try_replay(&self.script, turn, self.timed.as_ref())
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(self)
    }
}

impl Deferred for Part {
    fn run<'a>(&'a mut self, turn: &'a mut Turn<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.segment.replay(&self.script, turn, self.timed.as_ref()))
    }
}
