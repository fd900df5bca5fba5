//! What a queue or a recording needs to know of a command.

use std::any::Any;
use std::fmt::Display;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::guard::{Needs, SubmitGuard};
use super::summary::{LastNote, NotedUses, Summary};
use crate::device::DeviceInner;
use crate::encode::{Encoder, FaultRecord};
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Condition, ProvisionalUse, Use, Uses};
use crate::program::Function;
use crate::rt::BoxFuture;

/// Anything that can be enqueued. It displays as its name.
///
/// A command for the device implements [`encode`](Self::encode), and then works in recordings too.
/// One with stages on the host implements [`submit`](Self::submit) and
/// [`try_submit`](Self::try_submit) instead.
pub(crate) trait Command: Display + Send + Sync {
    /// Adds the bytes by which the command is ordered. They may be more than it touches.
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>);

    fn uses(&self) -> Uses<'_> {
        let mut uses = Uses::new();
        self.add_uses(&mut uses);
        uses
    }

    /// The condition of all that the command uses. Its dependencies must have been met.
    fn condition(&self) -> Condition {
        let mut condition = Condition::default();
        (self.uses().iter()).for_each(|used| condition |= used.allocation.condition());
        condition
    }

    /// The bytes that the command really touches. A failure passes from and to only these.
    fn exact_uses(&self) -> Uses<'_> {
        self.uses()
    }

    /// How an error names the argument behind one of the exact uses, if the command has several.
    fn role_of(&self, _used: &Use<'_>) -> Option<String> {
        None
    }

    /// The first step that reads one of the exact uses, if the command is a replay.
    fn step_of(&self, _used: &Use<'_>) -> Option<usize> {
        None
    }

    /// Notes the exact uses of a command that is provisional, and returns what describes it later. A
    /// command that can fault returns a summary that can [`explain`](Summary::explain) that.
    fn summarize(&self, noted: NotedUses<'_>) -> Arc<dyn Summary> {
        Arc::new(Named::of(self, noted))
    }

    /// Whether [`summarize`](Self::summarize) is known to give just the `last` note again.
    fn repeats(&self, _last: LastNote<'_>) -> bool {
        false
    }

    /// Whether the command launches a checked kernel or checks a count, and so needs a fault record.
    fn is_checked(&self) -> bool {
        false
    }

    /// The error for a record that the command has written as a step of a recording.
    fn explain(&self, _record: &FaultRecord) -> Option<Error> {
        None
    }

    /// The command's work-items or bytes.
    fn size(&self) -> u64 {
        0
    }

    fn cost(&self) -> Cost {
        let uses = self.uses();
        Cost {
            host_bytes: (uses.iter().map(|used| used.allocation.initial_bytes())).sum(),
            ..Cost::of((std::any::type_name::<Self>(), self.size()))
        }
    }

    /// Checks that the arguments agree with each other. This may run a user's predicate.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Checks that these engines can run the command, as far as is known before it is prepared.
    fn check_on(&self, _device: &Arc<DeviceInner>, _engines: &QueueGroup) -> Result<()> {
        Ok(())
    }

    /// The kernel that the command launches.
    fn function(&self) -> Option<&Arc<Function>> {
        None
    }

    /// The runtime's kernel that reads the count, if the command is an indirect launch.
    fn counter(&self) -> Option<&Arc<Function>> {
        None
    }

    #[inline(always)]
    fn needs(&self) -> Needs {
        Needs {
            fault_record: self.is_checked(),
            group_counts: self.counter().is_some(),
        }
    }

    /// Whether the command is prepared for `device`, and takes so few appends that an enqueue may
    /// make them.
    fn is_quick(&self, _device: &DeviceInner) -> bool {
        true
    }

    /// Makes the handles that the command needs on `device`, whose program is built. This may block.
    fn make_handles(&self, _device: &DeviceInner) -> Result<()> {
        Ok(())
    }

    /// Appends the command to a list. By default it only waits and signals.
    ///
    /// # Safety
    ///
    /// The command has passed its checks and is [prepared](prepare) for the encoder's device. All
    /// that it uses is resident there, and is ordered and kept alive for every run of the list.
    unsafe fn encode(&self, _encoder: &mut Encoder<'_>) -> Result<()> {
        Ok(())
    }

    /// Submits the command without waiting for anything, or returns `false` having done nothing.
    /// The queue has room for one position.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit).
    #[inline(always)]
    unsafe fn try_submit(&self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        // SAFETY: the queue has room.
        if !(self.is_quick(guard.device) && unsafe { guard.try_equip(self.needs()) }) {
            return Ok(false);
        }
        // SAFETY: a quick command is prepared, and the rest is the caller's promise.
        guard.append_or_unwind(|encoder| unsafe { self.encode(encoder) })?;
        Ok(true)
    }

    /// Submits the command from the feeder. The positions that it leaves unused are skipped.
    ///
    /// # Safety
    ///
    /// The command has passed its checks, and was admitted with the guard's ticket. Its dependencies
    /// are met, and all that it uses is resident.
    unsafe fn submit<'a>(&'a self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            prepare(self, guard.device, &guard.list.config.engines).await?;
            guard.room_for(self.needs()).await?;
            // SAFETY: the command has just been prepared, and the rest is the caller's promise.
            guard.append(|encoder| unsafe { self.encode(encoder) })
        })
    }

    /// The command itself, if an update of a recording can change it.
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
}

/// Makes all that `command` needs on `device` but its memory, and repeats the check that depends on
/// that. Only for the pool.
pub(crate) async fn prepare(
    command: &(impl Command + ?Sized),
    device: &Arc<DeviceInner>,
    engines: &QueueGroup,
) -> Result<()> {
    for function in [command.function(), command.counter()] {
        if let Some(function) = function.filter(|each| each.on_device(device).is_none()) {
            function.program.built(device).await?;
        }
    }
    command.make_handles(device)?;
    command.check_on(device, engines)
}

/// How much of a queue a command takes up.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// Equal for commands that are likely to take equally long.
    pub duration_key: u32,
    /// The most appends with an event that the command makes.
    pub positions: u64,
    /// The size of the user's data that the command owns until it is submitted.
    pub host_bytes: usize,
}

impl Cost {
    /// The cost of one append, which takes about as long as others with an equal `work`.
    pub fn of(work: impl Hash) -> Self {
        Self {
            duration_key: rustc_hash::FxBuildHasher.hash_one(work) as u32,
            positions: 1,
            host_bytes: 0,
        }
    }
}

/// A command that only waits and signals.
pub(crate) struct Barrier;

impl Display for Barrier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("barrier")
    }
}

impl Command for Barrier {
    fn add_uses<'a>(&'a self, _: &mut Uses<'a>) {}
}

/// The summary of a command that launches no kernel.
pub(crate) struct Named {
    name: String,
    /// For each use that reads, its index, how an error names it, and the step that it is of.
    readers: Vec<(usize, Option<String>, Option<usize>)>,
}

impl Named {
    /// Notes the exact uses of `command`.
    pub fn of(command: &(impl Command + ?Sized), mut noted: NotedUses<'_>) -> Self {
        let mut readers = Vec::new();
        for (index, used) in command.exact_uses().iter().enumerate() {
            noted.add(used.allocation, &used.range, used.access, index);
            if let Some(role) = (used.access.reads())
                .then(|| command.role_of(used))
                .flatten()
            {
                readers.push((index, Some(role), command.step_of(used)));
            }
        }
        let name = command.to_string();
        Self { name, readers }
    }
}

impl Summary for Named {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn reader(&self, used: &ProvisionalUse) -> (Option<String>, Option<usize>) {
        let own = (self.readers.iter()).find(|(index, ..)| *index == used.role as usize);
        own.map_or((None, None), |(_, role, step)| (role.clone(), *step))
    }
}
