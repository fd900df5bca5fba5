//! A replay as one command of a queue.
//!
//! A recording for the queue's own device is appended to the queue. Any other holds the queue while
//! its nodes run as tasks, on queues that the runtime lends them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::exact::exact_uses;
use super::footprint::Span;
use super::plan::Action;
use super::recording::Recording;
use super::script::Script;
use super::segment::Segment;
use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::info::QueueGroup;
use crate::memory::{Use, Uses, leak_where_lost, relocate};
use crate::queue::{Command, Cost, InternalQueues, SubmitGuard};
use crate::rt::BoxFuture;
use crate::sched::{HostSignal, Place, Promise, SyncPoint};

pub(crate) struct Replay<'a> {
    pub recording: Cow<'a, Arc<Recording>>,
    /// The id of the queue's device.
    pub device: u32,
    /// Whether the queue is on the engines that recordings are made for.
    pub has_engines: bool,
}

impl Replay<'_> {
    pub fn into_owned(self) -> Replay<'static> {
        Replay {
            recording: Cow::Owned(self.recording.into_owned()),
            ..self
        }
    }

    /// The segment that is all of the recording, if it is for the queue's own device.
    fn local_segment(&self) -> Option<&Arc<Segment>> {
        (self.recording.plan().only_segment()).filter(|segment| segment.device.id == self.device)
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

impl Command for Replay<'_> {
    #[inline(always)]
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        self.recording.plan().add_uses(uses);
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

    fn step_of(&self, used: &Use<'_>) -> Option<usize> {
        let reads = |own: &Use<'_>| own.access.reads() && own.overlaps(used);
        (self.recording.script.iter()).position(|command| command.exact_uses().iter().any(reads))
    }

    #[inline]
    fn cost(&self) -> Cost {
        let positions = self
            .local_segment()
            .map_or(1, |segment| segment.positions());
        Cost {
            positions,
            duration_key: self.recording.plan().duration_key,
            host_bytes: 0,
        }
    }

    fn check_on(&self, device: &Arc<DeviceInner>, _: &QueueGroup) -> Result<()> {
        if !self.recording.devices.iter().any(|own| own.id == device.id) {
            let name = device.info().name();
            return Err(Error::invalid(format_args!(
                "it was not recorded for this queue's device, {name}; `remap` it first"
            )));
        }
        if !self.has_engines {
            return Err(Error::unsupported(
                "the queue is not on the compute engines that recordings are made for",
            ));
        }
        self.recording.check()
    }

    unsafe fn try_submit(&self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        let Some(segment) = self.local_segment() else {
            return Ok(false);
        };
        let timed = timed(guard, &self.recording);
        // SAFETY: the caller's promise. The replay's uses cover those of its steps.
        unsafe { segment.try_replay(&self.recording.script, guard, timed.as_ref()) }
    }

    unsafe fn submit<'a>(&'a self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let timed = timed(guard, &self.recording);
            if let Some(segment) = self.local_segment() {
                // SAFETY: as in `try_submit`.
                return unsafe { segment.replay(&self.recording.script, guard, timed.as_ref()) }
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
            run_action(
                &recording.plan().nodes[index].action,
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
        let mut uses = Uses::new();
        recording.plan().add_uses(&mut uses);
        leak_where_lost(&uses);
    }
    points.iter().try_for_each(SyncPoint::result)
}

async fn run_action(action: &Action, script: &Script, timed: Option<SyncPoint>) -> Result<()> {
    match action {
        Action::Move(
            Span {
                allocation,
                range,
                device,
            },
            from,
        ) => {
            allocation.make_resident(device).await?;
            let (from, to) = (Place::Device(from.id), Place::Device(device.id));
            // SAFETY: the plan orders the move against the steps that touch the range, the replay stands
            // for them all in the hazards, and it awaits every action.
            unsafe { relocate(allocation, range.clone(), from, to) }.await
        }
        Action::Segment(segment) => {
            let part = SegmentRun {
                segment: segment.clone(),
                script: script.clone(),
                timed,
            };
            InternalQueues::run_alone(&segment.device, part.timed.is_some(), part).await
        }
    }
}

/// One segment of a replay that has already taken its place in the hazards.
struct SegmentRun {
    segment: Arc<Segment>,
    script: Script,
    timed: Option<SyncPoint>,
}

impl fmt::Display for SegmentRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its part on {}", self.segment.device.info().name())
    }
}

impl Command for SegmentRun {
    fn add_uses<'a>(&'a self, _: &mut Uses<'a>) {}

    fn cost(&self) -> Cost {
        Cost {
            positions: self.segment.positions(),
            ..Cost::of(0)
        }
    }

    unsafe fn try_submit(&self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        // SAFETY: the replay that this is a part of is admitted, and holds its turn until this ends.
        unsafe {
            self.segment
                .try_replay(&self.script, guard, self.timed.as_ref())
        }
    }

    unsafe fn submit<'a>(&'a self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        // SAFETY: as in `try_submit`.
        Box::pin(unsafe {
            self.segment
                .replay(&self.script, guard, self.timed.as_ref())
        })
    }
}
