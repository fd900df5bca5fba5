//! Failures after submission (rule 8).
//!
//! A command is *provisional* if it launches a checked kernel that can fault, touches an allocation
//! that an undecided command touches, or runs `after` an undecided command. It is appended like any
//! other. What the others do at their turn, it does when it is retired: it looks for poison on what
//! it reads, and then either removes the poison from what it writes or adds its own.
//!
//! A command that would note the same as the one before it, as a launch in a loop does, is a *repeat*.
//! It shares that command's entry, which stands for each of them in turn.
//!
//! All that is kept for this goes when the command is decided, so it is bounded by the window.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::command::Command;
use super::failure::{Failures, Inheritance};
use super::guard::Ledger;
use super::job::Admission;
use super::summary::{LastNote, NotedUses, Summary};
use crate::encode::{FaultRecord, FaultSlot};
use crate::epoch::Epoch;
use crate::memory::{ProvisionalUse, Use};
use crate::sched::{Causes, Dependency, LateFailures, Poison, SyncPoint, Timeline};
use crate::sync::{Mutex, NoUserCode};

/// The provisional commands of one queue that are not yet decided.
pub(super) struct Undecided {
    failures: Arc<Failures>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The commands, oldest first.
    commands: VecDeque<Entry>,
    /// The uses of all those commands, in the same order.
    uses: VecDeque<ProvisionalUse>,
    /// Their dependencies, likewise.
    dependencies: VecDeque<Dependency>,
    /// Their repeats, likewise.
    repeats: VecDeque<Repeat>,
}

/// The position and the fault record of a repeat.
type Repeat = (u64, Option<FaultSlot>);

struct Entry {
    point: SyncPoint,
    epoch: Epoch,
    is_reported: bool,
    /// How many uses and dependencies the command has noted.
    uses: u32,
    dependencies: u32,
    /// How many repeats follow the command.
    repeats: u32,
    record: Option<FaultSlot>,
    summary: Arc<dyn Summary>,
}

impl Undecided {
    pub fn new(failures: Arc<Failures>) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { failures, state })
    }

    /// Decides a command that has faulted, has a dependency that may have failed, or may find poison.
    #[cold]
    fn examine(&self, state: &State, entry: &Entry, fault: Option<&FaultRecord>) {
        let Entry { point, summary, .. } = entry;
        let noted: Vec<_> = state.uses.range(..entry.uses as usize).collect();
        let (epoch, exact) = (entry.epoch, entry.exact_uses(&noted));
        let uses: Vec<_> = (exact.as_ref()).map_or(noted, |exact| exact.iter().collect());
        let mut inheritance = Inheritance::new(epoch);
        inheritance.follow(state.dependencies_of(entry), || self.name(entry, &uses));
        for used in uses.iter().filter(|used| used.access.reads()) {
            inheritance.read(&used.poison_on(epoch), || {
                let (role, step) = summary.reader(used);
                (self.name(entry, &[used]), role, step)
            });
        }
        // A kernel that was given bad data may fault as well, but that is not the first failure.
        let failure = inheritance.into_failure().or_else(|| {
            let error = summary.explain(fault?).during(self.name(entry, &uses));
            let poison = Poison::lasting(Causes::of(&error));
            Some((error, poison))
        });
        let written = uses.iter().filter(|used| used.access.writes());
        let Some((error, poison)) = failure else {
            return written.for_each(|used| used.overwrite(epoch));
        };
        written.for_each(|used| used.poison(&poison, epoch));
        (self.failures).report(point, entry.is_reported, error, poison);
    }

    /// How an error names the command, with the labels of those allocations that are still there.
    fn name(&self, entry: &Entry, uses: &[&ProvisionalUse]) -> String {
        let alive: Vec<_> = (uses.iter())
            .filter_map(|used| Some((used.allocation()?, used)))
            .collect();
        let uses: Vec<_> = (alive.iter())
            .map(|(allocation, used)| Use::like(used, allocation))
            .collect();
        self.failures.name(&entry.summary.name(), &uses)
    }
}

/// The ledger of one command of the queue.
pub(super) struct Candidate<'a> {
    pub undecided: &'a Undecided,
    pub command: &'a dyn Command,
}

impl Ledger for Candidate<'_> {
    unsafe fn note(&self, admission: &mut Admission, record: Option<FaultSlot>) {
        let state = &mut *self.undecided.state.lock();
        if let Some(last) = state.commands.back_mut()
            && last.is_admitted_like(admission)
            && self.command.repeats(last.note_in(&state.uses))
        {
            last.repeats += 1;
            return (state.repeats).push_back((admission.point.position(), record));
        }
        let (before, dependencies) = (state.uses.len(), admission.dependencies.len() as u32);
        let summary = self.command.summarize(NotedUses(&mut state.uses));
        if dependencies > 0 {
            state.take_dependencies(admission);
        }
        state.commands.push_back(Entry {
            point: admission.point.clone(),
            epoch: admission.epoch,
            is_reported: admission.is_reported,
            uses: (state.uses.len() - before) as u32,
            dependencies,
            repeats: 0,
            record,
            summary,
        });
    }
}

impl Entry {
    /// Whether a command with this `admission` can be a repeat. One with dependencies can't.
    fn is_admitted_like(&self, admission: &Admission) -> bool {
        admission.dependencies.is_empty()
            && (self.epoch, self.is_reported) == (admission.epoch, admission.is_reported)
            && Arc::ptr_eq(self.point.outcome(), admission.point.outcome())
    }

    /// What the newest entry has noted, given the `uses` of all.
    fn note_in<'a>(&'a self, uses: &'a VecDeque<ProvisionalUse>) -> LastNote<'a> {
        LastNote {
            summary: &*self.summary,
            uses,
            next: uses.len() - self.uses as usize,
        }
    }

    /// The bytes that the command really touches, if those are fewer than the `noted` ones.
    fn exact_uses(&self, noted: &[&ProvisionalUse]) -> Option<Vec<ProvisionalUse>> {
        let exact = self.summary.exact_uses()?;
        // Later commands have not waited to change the poison of any other allocation.
        let ids: FxHashSet<_> = (noted.iter())
            .filter_map(|used| Some(used.allocation()?.id))
            .collect();
        let uses = (exact.iter())
            .filter(|used| ids.contains(&used.allocation.id))
            .filter_map(|used| (used.allocation).use_provisionally(&used.range, used.access, 0));
        Some(uses.collect())
    }
}

impl State {
    #[inline(never)]
    fn take_dependencies(&mut self, admission: &mut Admission) {
        self.dependencies.extend(admission.dependencies.drain(..));
    }

    /// Has the oldest entry stand for its next repeat, and returns whether it has one. Those
    /// of which it is plain that each `succeeds` are passed over, but for the last.
    #[inline(always)]
    fn move_on_to_repeat(&mut self, succeeds: impl Fn(&mut Repeat) -> bool) -> bool {
        let Some(entry) = self.commands.front_mut().filter(|entry| entry.repeats > 0) else {
            return false;
        };
        while entry.repeats > 1 && self.repeats.pop_front_if(&succeeds).is_some() {
            entry.repeats -= 1;
        }
        let (position, record) = self.repeats.pop_front().expect("each repeat is noted");
        entry.point.move_to(position);
        (entry.record, entry.dependencies, entry.repeats) = (record, 0, entry.repeats - 1);
        true
    }

    /// The dependencies of the oldest command.
    fn dependencies_of(&self, oldest: &Entry) -> impl Iterator<Item = &Dependency> {
        self.dependencies.range(..oldest.dependencies as usize)
    }

    /// Whether a dependency of the oldest command has failed. The error is a queue with one that has
    /// yet to be retired, though the device is past it.
    #[inline(never)]
    fn follows_a_failure(&self, oldest: &Entry) -> Result<bool, Arc<Timeline>> {
        let mut has_failed = false;
        for Dependency { point, .. } in self.dependencies_of(oldest) {
            let other = point.timeline().filter(|other| !oldest.point.is_on(other));
            if let Some(other) = other.filter(|_| !(point.has_passed() || point.is_lost())) {
                return Err(other.clone());
            }
            has_failed |= point.failure().is_some();
        }
        Ok(has_failed)
    }
}

impl LateFailures for Undecided {
    fn decide(&self, last: u64) -> Option<(u64, Arc<Timeline>)> {
        // A summary may be the last to hold a user's data.
        let _under_lock = NoUserCode::enter();
        let mut locked = self.state.lock();
        loop {
            let state = &mut *locked;
            let entry = (state.commands.front()).filter(|entry| entry.point.position() <= last)?;
            let (uses, dependencies) = (entry.uses as usize, entry.dependencies);
            let mut is_suspect = match (dependencies > 0).then(|| state.follows_a_failure(entry)) {
                Some(Err(other)) => return Some((entry.point.position(), other)),
                Some(Ok(has_failed)) => has_failed,
                None => false,
            };
            // SAFETY: the device is past the command, whose position has not passed yet.
            let fault = (entry.record.as_ref()).and_then(|record| unsafe { record.fault() });
            (0..uses).for_each(|index| is_suspect |= state.uses[index].is_damaged());
            is_suspect |= fault.is_some();
            // A command that has failed at its turn has left its poison then.
            if is_suspect && entry.point.failure().is_none() {
                self.examine(state, entry, fault);
            }
            (0..dependencies).for_each(|_| drop(state.dependencies.pop_front()));
            let succeeds = |(position, record): &mut Repeat| {
                // SAFETY: as above.
                let has_faulted = |record: &FaultSlot| unsafe { record.fault() }.is_some();
                !is_suspect && *position <= last && !record.as_ref().is_some_and(has_faulted)
            };
            if state.move_on_to_repeat(succeeds) {
                // Examining takes long, and an enqueue waits for the lock.
                if is_suspect {
                    drop(locked);
                    locked = self.state.lock();
                }
                continue;
            }
            (0..uses).for_each(|_| drop(state.uses.pop_front()));
            let decided = state.commands.pop_front()?;
            // An enqueue waits for the lock, and dropping a whole recording may take long.
            if is_suspect || Arc::strong_count(&decided.summary) == 1 {
                drop(locked);
                drop(decided);
                locked = self.state.lock();
            }
        }
    }
}
