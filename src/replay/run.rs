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
use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Use, Uses, leak, relocate};
use crate::queue::{BoxFuture, Cost, Deferred, QueueInner, SubmitGuard, Work};
use crate::sched::hazards::Place;
use crate::sched::sync_point::{HostSignal, Promise, SyncPoint};

pub(crate) struct Replay<'a> {
    pub recording: Cow<'a, Arc<Recording>>,
    /// The id of the queue's device.
    pub device: u32,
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
            ] if segment.device.id == self.device => Some(segment),
            _ => None,
        }
    }
}

/// The sync point in whose profile the steps are to be noted, if there is one.
fn timed(guard: &SubmitGuard<'_>, recording: &Recording) -> Option<SyncPoint> {
    guard.point().profile()?.lock().recording = Some(recording.id);
    Some(guard.point().clone())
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

    fn cost(&self) -> Cost {
        let positions = self
            .local_segment()
            .map_or(1, |segment| segment.positions());
        Cost {
            positions,
            ..Cost::of(self.recording.plan().duration_key)
        }
    }

    fn check(&self, queue: &QueueInner, device: &Arc<DeviceInner>) -> Result<()> {
        if !self.recording.devices.iter().any(|own| own.id == device.id) {
            let name = device.info().name();
            return Err(Error::invalid(format_args!(
                "it was not recorded for this queue's device, {name}; `remap` it first"
            )));
        }
        if !queue.options.replays {
            return Err(Error::unsupported(
                "the queue is not on the compute engines that recordings are made for",
            ));
        }
        self.recording.check()
    }

    fn attempt(&mut self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        let Some(segment) = self.local_segment() else {
            return Ok(false);
        };
        let timed = timed(guard, &self.recording);
        segment.try_replay(&self.recording.script, guard, timed.as_ref())
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(Replay {
            recording: Cow::Owned(self.recording.into_owned()),
            device: self.device,
        })
    }
}

impl Deferred for Replay<'static> {
    fn run<'a>(&'a mut self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let timed = timed(guard, &self.recording);
            if let Some(segment) = self.local_segment() {
                return segment
                    .replay(&self.recording.script, guard, timed.as_ref())
                    .await;
            }
            guard.settle().await?;
            if let Some(profile) = guard.point().profile() {
                let (mut profile, now) = (profile.lock(), Instant::now());
                profile.submitted = Some(now);
                profile.ran = self.recording.steps.is_empty().then_some([now; 2]);
            }
            (self.recording.devices.iter()).try_for_each(|device| device.check())?;
            guard.has_started = true;
            run_nodes(&self.recording, guard.device, timed).await
        })
    }
}

/// Runs each node once those before it have, and waits for all of them.
async fn run_nodes(
    recording: &Arc<Recording>,
    device: &DeviceInner,
    timed: Option<SyncPoint>,
) -> Result<()> {
    let mut points = Vec::<SyncPoint>::new();
    for (index, node) in recording.plan().nodes.iter().enumerate() {
        let (promise, recording, timed) = (
            Promise::new(HostSignal::Runtime),
            recording.clone(),
            timed.clone(),
        );
        let after: Vec<_> = node
            .after
            .iter()
            .map(|earlier| points[*earlier].clone())
            .collect();
        points.push(promise.point().clone());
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
        device
            .platform()
            .spawn(async { promise.resolve(run.await) })
            .detach();
    }
    for point in &points {
        point.passed().await;
    }
    if points.iter().any(|point| {
        point
            .result()
            .is_err_and(|error| error.kind() == ErrorKind::DeviceLost)
    }) {
        leak(&recording.plan().uses());
    }
    points.iter().try_for_each(SyncPoint::result)
}

async fn run_task(task: &Task, script: &Script, timed: Option<SyncPoint>) -> Result<()> {
    match task {
        Task::Move(
            Span {
                allocation,
                range,
                device,
            },
            from,
        ) => {
            allocation.make_resident(device).await?;
            relocate(
                allocation,
                range.clone(),
                Place::Device(from.id),
                Place::Device(device.id),
            )
            .await
        }
        Task::Segment(segment) => {
            let part = Part {
                segment: segment.clone(),
                script: script.clone(),
                timed,
            };
            let queue = segment.device.lend_queue(part.timed.is_some())?;
            let result = queue.run(&segment.device, part).await;
            segment.device.return_queue(queue);
            result
        }
    }
}

/// One segment of a replay that has already taken its place in the hazards.
struct Part {
    segment: Arc<Segment>,
    script: Script,
    timed: Option<SyncPoint>,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its part on {}", self.segment.device.info().name())
    }
}

impl Work for Part {
    fn uses(&self) -> Uses<'_> {
        Uses::new()
    }

    fn cost(&self) -> Cost {
        Cost {
            positions: self.segment.positions(),
            ..Cost::of(0)
        }
    }

    fn attempt(&mut self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        self.segment
            .try_replay(&self.script, guard, self.timed.as_ref())
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(self)
    }
}

impl Deferred for Part {
    fn run<'a>(&'a mut self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(
            self.segment
                .replay(&self.script, guard, self.timed.as_ref()),
        )
    }
}
