//! A replay as one command of a queue.
//!
//! A recording for the queue's own device is appended to the queue. Any other holds the queue while
//! its nodes run as tasks, on queues that the runtime lends them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::exact::{net_uses, role_among, step_among};
use super::plan::Action;
use super::recording::Recording;
use super::script::Script;
use super::segment::Segment;
use super::summary::explain;
use super::timing::timed;
use super::touches::allocation_of;
use crate::device::DeviceInner;
use crate::encode::FaultRecord;
use crate::error::{Error, ErrorKind, Result};
use crate::info::QueueGroup;
use crate::memory::{Use, Uses, leak_where_lost, relocate};
use crate::queue::{Command, Cost, Enqueued, InternalQueues, NotedUses, SubmitGuard, Summary};
use crate::rt::BoxFuture;
use crate::sched::{HostSignal, Place, Promise, SyncPoint, Timeline};

pub(crate) struct Replay<'a> {
    recording: Cow<'a, Arc<Recording>>,
    /// The recording's script with other scratch memory, if the replay does not use that script's own.
    script: Option<Box<Script>>,
    /// The id of the queue's device.
    device: u32,
    /// Whether the queue is on the engines that recordings are made for.
    has_engines: bool,
}

impl<'a> Replay<'a> {
    #[inline]
    pub fn new(recording: &'a Arc<Recording>, device: &DeviceInner, has_engines: bool) -> Self {
        Self {
            recording: Cow::Borrowed(recording),
            script: None,
            device: device.id,
            has_engines,
        }
    }

    /// Has `enqueue` put the replay on `queue`, with scratch memory if it needs any.
    #[inline]
    pub fn enqueue(self, queue: &Arc<Timeline>, enqueue: impl Fn(Self) -> Enqueued) -> Enqueued {
        match (&self.recording, self.recording.scratch.is_some()) {
            (&Cow::Borrowed(recording), true) => self.with_scratch(recording, queue, &enqueue),
            _ => enqueue(self),
        }
    }

    #[inline(never)]
    fn with_scratch(
        mut self,
        recording: &Recording,
        queue: &Arc<Timeline>,
        enqueue: &dyn Fn(Self) -> Enqueued,
    ) -> Enqueued {
        let pool = recording.scratch.as_ref().expect("the caller has looked");
        let mut uses = Uses::new();
        (recording.plan().touches).add_uses((recording.open_buffers(), None), &mut uses);
        pool.lend((queue, &recording.devices[0]), &uses, |memory| {
            if memory.id != recording.script.scratch_id() {
                let script = self.script.insert(Box::new(recording.script.clone()));
                script.scratch = Some(memory);
            }
            let enqueued = enqueue(self);
            let point = enqueued.point.clone();
            (enqueued, point)
        })
    }

    pub fn into_owned(self) -> Replay<'static> {
        Replay {
            recording: Cow::Owned(self.recording.into_owned()),
            ..self
        }
    }

    #[inline]
    fn script(&self) -> &Script {
        self.script.as_deref().unwrap_or(&self.recording.script)
    }

    /// The sync point in whose profile the steps are to be noted, if there is one.
    #[inline(always)]
    fn timed(&self, guard: &SubmitGuard<'_>) -> Option<SyncPoint> {
        guard.point().profile()?;
        let Recording {
            id, groups, script, ..
        } = &**self.recording;
        timed(guard, *id, || groups.names(script.iter()))
    }

    /// The segment that is all of the recording, if it is for the queue's own device.
    #[inline(always)]
    fn local_segment(&self) -> Option<&Arc<Segment>> {
        (self.recording.plan().only_segment()).filter(|segment| segment.device.id == self.device)
    }
}

impl fmt::Display for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.recording.name())
    }
}

impl Command for Replay<'_> {
    #[inline(always)]
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        let values = (
            self.recording.open_buffers(),
            self.script().scratch.as_deref(),
        );
        self.recording.plan().touches.add_uses(values, uses);
    }

    fn exact_uses(&self) -> Uses<'_> {
        net_uses(self.script().iter().map(|command| command.exact_uses()))
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        role_among(self.script().iter(), &self.recording.groups, used)
    }

    fn step_of(&self, used: &Use<'_>) -> Option<usize> {
        step_among(self.script().iter(), used)
    }

    fn summarize(&self, mut noted: NotedUses<'_>) -> Arc<dyn Summary> {
        for used in &self.uses() {
            noted.add(used.allocation, &used.range, used.access, 0);
        }
        Arc::<Recording>::clone(&self.recording)
    }

    fn is_checked(&self) -> bool {
        self.recording.script.iter().any(|step| step.is_checked())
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

    #[inline(always)]
    unsafe fn try_submit(&self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        let Some(segment) = self.local_segment() else {
            return Ok(false);
        };
        let timed = self.timed(guard);
        // SAFETY: the caller's promise. The replay's uses cover those of its steps.
        unsafe { segment.try_replay(self.script(), guard, timed.as_ref()) }
    }

    unsafe fn submit<'a>(&'a self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let timed = self.timed(guard);
            if let Some(segment) = self.local_segment() {
                // SAFETY: as in `try_submit`.
                let replayed = unsafe { segment.replay(self.script(), guard, timed.as_ref()) };
                return (replayed.await).map_err(|error| self.recording.groups.locate(error));
            }
            guard.settle().await?;
            if let Some(profile) = guard.point().profile() {
                let (mut profile, now) = (profile.lock(), Instant::now());
                profile.submitted = Some(now);
                profile.ran = self.recording.steps.is_empty().then_some([now; 2]);
            }
            (self.recording.devices.iter()).try_for_each(|device| device.check())?;
            guard.has_started = true;
            (run_nodes(self, guard.device, timed).await)
                .map_err(|error| self.recording.groups.locate(error))
        })
    }
}

/// Runs each node once those before it have, and waits for all of them.
async fn run_nodes(
    replay: &Replay<'_>,
    device: &DeviceInner,
    timed: Option<SyncPoint>,
) -> Result<()> {
    let recording: &Arc<Recording> = &replay.recording;
    let mut points = Vec::<SyncPoint>::new();
    for (index, node) in recording.plan().nodes.iter().enumerate() {
        let (promise, recording, timed) = (
            Promise::new(HostSignal::Runtime),
            recording.clone(),
            timed.clone(),
        );
        let script = replay.script().clone();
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
            run_action(&recording.plan().nodes[index].action, &script, timed).await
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
        leak_where_lost(&replay.uses());
    }
    points.iter().try_for_each(SyncPoint::result)
}

async fn run_action(action: &Action, script: &Script, timed: Option<SyncPoint>) -> Result<()> {
    match action {
        Action::Move(span, from) => {
            let (range, device) = (&span.range, &span.device);
            let allocation = allocation_of(span, script.scratch.as_deref());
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
#[derive(Clone)]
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

impl Summary for SegmentRun {
    fn name(&self) -> String {
        self.to_string()
    }

    fn explain(&self, record: &FaultRecord) -> Error {
        explain(&self.script, record)
    }
}

impl Command for SegmentRun {
    fn add_uses<'a>(&'a self, _: &mut Uses<'a>) {}

    fn summarize(&self, _: NotedUses<'_>) -> Arc<dyn Summary> {
        Arc::new(self.clone())
    }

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
