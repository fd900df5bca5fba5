//! Sync points: how those that depend on a command, a gate or a migration refer to it.
//!
//! A sync point holds no event, so any number can be kept. A queue's commands share an [`Outcome`],
//! which saves each an allocation. A command can fail only until it is submitted, or, if it is
//! provisional, until it has passed. The queue starts a new outcome after a failure, and after a few
//! commands that had to wait. So an outcome has at most a few failures more than a window's worth.

mod profile;
mod promise;
mod wait;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::profile::Profile;
pub(crate) use self::promise::Promise;
pub(crate) use self::wait::Wait;
use crate::error::{Error, Result};
use crate::process;
use crate::sched::{Causes, Idle, Poison, Progress, Timeline};
use crate::sync::{AcqRel, Acquire, AtomicBool, Mutex, OnceLock};

/// The failure of one command.
pub(crate) struct Failure {
    position: u64,
    pub error: Error,
    /// The poison that the command leaves on what it should have written.
    pub poison: Arc<Poison>,
    seen: AtomicBool,
    /// The next failure of the same outcome.
    next: OnceLock<Arc<Failure>>,
}

impl Failure {
    pub fn is_seen(&self) -> bool {
        self.seen.load(Acquire)
    }

    /// Notes that a user is given this failure, and returns whether that is the first time.
    pub fn see(&self) -> bool {
        !self.seen.swap(true, AcqRel)
    }
}

/// Names one of the counters of a timeline.
#[derive(Clone, Copy)]
enum Counter {
    Submitted,
    Passed,
    Settled,
}

enum Producer {
    Queue(Arc<Timeline>),
    Host(Box<Resolution>),
}

/// What ends a sync point on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostSignal {
    Gate,
    ForeignEvent,
    Migration,
    /// The host, once a mapping has been granted or given up.
    Mapping,
    Runtime,
}

/// The state of a promise.
struct Resolution {
    /// This goes from 0 to 1 when the promise is resolved.
    progress: Progress,
    signal: HostSignal,
    time: OnceLock<Instant>,
}

/// What the sync points of neighbouring commands share, or what a promise has to itself.
pub(crate) struct Outcome {
    producer: Producer,
    /// The first of a chain of failures. Each is set before its command is decided.
    failure: OnceLock<Arc<Failure>>,
    profile: Option<Box<Mutex<Profile>>>,
}

impl Outcome {
    pub fn on(timeline: &Arc<Timeline>, profiled: bool) -> Arc<Self> {
        Self::new(Producer::Queue(timeline.clone()), profiled)
    }

    fn new(producer: Producer, profiled: bool) -> Arc<Self> {
        Arc::new(Self {
            producer,
            failure: OnceLock::new(),
            profile: profiled.then(|| Box::new(Mutex::new(Profile::new()))),
        })
    }

    pub fn has_failure(&self) -> bool {
        self.failure.get().is_some()
    }
}

/// A position on a timeline, or a promise.
#[derive(Clone)]
pub(crate) struct SyncPoint {
    outcome: Arc<Outcome>,
    position: u64,
}

impl SyncPoint {
    pub fn new(outcome: Arc<Outcome>, position: u64) -> Self {
        Self { outcome, position }
    }

    /// A sync point for a queue reaching `position`, whether or not the command there fails.
    pub fn at(timeline: &Arc<Timeline>, position: u64) -> Self {
        Self::new(Outcome::on(timeline, false), position)
    }

    pub fn outcome(&self) -> &Arc<Outcome> {
        &self.outcome
    }

    /// The sync point of an earlier position of the same command.
    pub fn moved_to(&self, position: u64) -> Self {
        Self::new(self.outcome.clone(), position)
    }

    /// Becomes the sync point of another position that shares its outcome.
    pub fn move_to(&mut self, position: u64) {
        self.position = position;
    }

    /// Becomes `other`, without touching a reference count if both have the same outcome.
    #[inline]
    pub fn assign(&mut self, other: &Self) {
        if !Arc::ptr_eq(&self.outcome, &other.outcome) {
            self.outcome = other.outcome.clone();
        }
        self.position = other.position;
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The queue's timeline, or `None` for the sync point of a promise.
    pub fn timeline(&self) -> Option<&Arc<Timeline>> {
        match &self.outcome.producer {
            Producer::Queue(timeline) => Some(timeline),
            Producer::Host(_) => None,
        }
    }

    pub fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        self.timeline()
            .is_some_and(|own| Arc::ptr_eq(own, timeline))
    }

    /// For the sync point of a promise: what resolves it, and when that happened.
    pub fn resolution(&self) -> Option<(HostSignal, Option<Instant>)> {
        let Producer::Host(resolution) = &self.outcome.producer else {
            return None;
        };
        Some((resolution.signal, resolution.time.get().copied()))
    }

    pub fn is_gate(&self) -> bool {
        matches!(self.resolution(), Some((HostSignal::Gate, _)))
    }

    /// One of the counters that the sync point waits on. A promise has one counter for all.
    fn progress(&self, counter: Counter) -> &Progress {
        match (&self.outcome.producer, counter) {
            (Producer::Queue(timeline), Counter::Submitted) => &timeline.submitted,
            (Producer::Queue(timeline), Counter::Passed) => &timeline.passed,
            (Producer::Queue(timeline), Counter::Settled) => &timeline.settled,
            (Producer::Host(resolution), _) => &resolution.progress,
        }
    }

    #[inline]
    fn has_reached(&self, counter: Counter) -> bool {
        self.progress(counter).get() >= self.position
    }

    /// Whether the driver has the command, or it was skipped.
    #[inline]
    pub fn is_submitted(&self) -> bool {
        self.has_reached(Counter::Submitted)
    }

    /// Whether the command is submitted and can fail no more, but for the loss of its context.
    pub fn is_decided(&self) -> bool {
        self.is_submitted()
            && (self.timeline()).is_none_or(|timeline| !timeline.is_undecided(self.position))
    }

    /// Whether the command is known to touch no device memory any more.
    pub fn has_passed(&self) -> bool {
        self.has_reached(Counter::Passed)
    }

    /// Waits until the devices are past all of `points`. There is no proof if any of them is lost.
    pub async fn all_passed(points: &[Self]) -> Option<Idle> {
        for point in points {
            point.passed().await;
        }
        points.iter().all(Self::has_passed).then_some(Idle(()))
    }

    /// Whether a user's future for this would resolve now, if need be after retiring.
    pub fn is_complete(&self) -> bool {
        if process::has_stopped() {
            return true;
        }
        let Some(timeline) = self.timeline() else {
            return self.has_passed();
        };
        if self.is_submitted() && !self.has_passed() {
            timeline.retire();
        }
        if self.has_passed() {
            self.has_reached(Counter::Settled)
        } else {
            timeline.is_lost()
        }
    }

    /// Whether the command has passed without failing, so that nobody need remember it.
    pub fn is_spent(&self) -> bool {
        self.has_passed() && self.failure().is_none()
    }

    /// Whether the command will never pass, because its context is lost.
    #[inline]
    pub fn is_lost(&self) -> bool {
        self.timeline().is_some_and(|timeline| timeline.is_lost()) && !self.has_passed()
    }

    /// The command's own failure. The answer is final once the command [is decided](Self::is_decided).
    #[inline]
    pub fn failure(&self) -> Option<&Arc<Failure>> {
        let mut failure = self.outcome.failure.get()?;
        while failure.position != self.position {
            failure = failure.next.get()?;
        }
        Some(failure)
    }

    /// The command's own failure or the loss of its context, as far as either is known.
    #[inline]
    pub fn result(&self) -> Result<()> {
        match (self.failure(), self.timeline()) {
            (Some(failure), _) => Err(failure.error.revived()),
            (None, Some(timeline)) if self.is_lost() => timeline.health().check(),
            _ => Ok(()),
        }
    }

    /// The first failures that the [`result`](Self::result) goes back to.
    pub fn causes(&self) -> Causes {
        match (self.failure(), self.result()) {
            (Some(failure), _) => failure.poison.causes.clone(),
            (None, Err(loss)) => Causes::of(&loss),
            (None, Ok(())) => Causes::default(),
        }
    }

    /// Notes that the command's own future has returned `error`, which lifts withdrawable poison.
    #[cold]
    pub fn acknowledge(&self, error: &Error) {
        let own = (self.failure()).filter(|failure| failure.error.shares_origin(error));
        own.iter().for_each(|failure| failure.poison.withdraw());
    }

    /// Returns the [`result`](Self::result), and counts a failure as seen, so that `finish` skips
    /// it.
    #[inline]
    pub fn observe(&self) -> Result<()> {
        if self.has_passed() && !self.outcome.has_failure() {
            return Ok(());
        }
        if let Some(failure) = self.failure() {
            failure.see();
        }
        self.result()
    }

    /// Fails a sync point that is not yet decided. Only the holder of its ticket or promise may call
    /// this, or the retirer that decides it.
    pub fn fail(&self, error: Error) -> Arc<Failure> {
        let poison = Poison::lasting(Causes::of(&error));
        self.fail_with(error, poison)
    }

    /// Like [`fail`](Self::fail), for a failure that has several causes or can be withdrawn.
    pub fn fail_with(&self, error: Error, poison: Arc<Poison>) -> Arc<Failure> {
        let failure = Arc::new(Failure {
            position: self.position,
            error: error.stored(),
            poison,
            seen: AtomicBool::new(false),
            next: OnceLock::new(),
        });
        // The holder of the turn and the retirer may both be adding to the chain.
        let mut link = &self.outcome.failure;
        loop {
            match link.get_or_init(|| failure.clone()) {
                own if own.position == self.position => return own.clone(),
                other => link = &other.next,
            }
        }
    }

    pub fn profile(&self) -> Option<&Mutex<Profile>> {
        self.outcome.profile.as_deref()
    }
}

impl PartialEq for SyncPoint {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.outcome, &other.outcome) && self.position == other.position
    }
}
