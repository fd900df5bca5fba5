//! What failed commands have left on an allocation: poison, and bytes that are not where the
//! hazards say.
//!
//! An allocation nearly always has no damage, and one flag shows that. Whoever is about to use
//! bytes reads that flag once all their earlier users are submitted, since a command records its
//! failure before it gives up its turn. If the flag is set, the user is left to a feeder.

use std::ops::Range;
use std::sync::Arc;

use super::Allocation;
use crate::epoch::Epoch;
use crate::sched::{
    Causes, Correction, Hazards, Misplaced, Place, Places, Poison, PoisonMap, Poisons, SyncPoint,
};
use crate::sync::{Acquire, AtomicBool, Mutex, Release, SeqCst};

#[derive(Default)]
pub(super) struct Damage {
    /// Whether `state` has anything. This is written only while that is locked.
    is_present: AtomicBool,
    /// Whoever locks both this and the hazards locks the hazards first.
    state: Mutex<Option<Box<State>>>,
    /// This is held while misplaced bytes are moved, so that no two users move the same bytes.
    pub moving: async_lock::Mutex<()>,
}

struct State {
    poison: PoisonMap,
    misplaced: Misplaced,
    /// All poison that had been lifted by this epoch is forgotten.
    tidied: Epoch,
    /// An epoch, with the users that were not yet submitted then. Those may still heed the poison
    /// that had been lifted by that epoch.
    stragglers: Option<(Vec<SyncPoint>, Epoch)>,
}

impl Allocation {
    /// Whether any of the bytes may be poisoned or misplaced.
    pub fn is_damaged(&self) -> bool {
        self.damage.is_present.load(Acquire)
    }

    fn with_damage<R>(&self, access: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.damage.state.lock();
        let result = access(state.get_or_insert_with(|| {
            Box::new(State {
                poison: PoisonMap::default(),
                misplaced: Misplaced::new(self.len),
                tidied: Epoch::default(),
                stragglers: None,
            })
        }));
        state.take_if(|state| state.poison.is_empty() && state.misplaced.is_empty());
        self.damage.is_present.store(state.is_some(), Release);
        result
    }

    /// The causes of the poison that a user who was enqueued in `epoch` finds on `range`.
    pub fn poison_on(&self, range: &Range<usize>, epoch: Epoch) -> Causes {
        match self.is_damaged() {
            true => self.with_damage(|state| state.poison.causes(range, epoch)),
            false => Causes::default(),
        }
    }

    /// Poisons `range` for a failed command that was enqueued in `epoch`.
    pub fn poison(&self, range: &Range<usize>, poison: &Arc<Poison>, epoch: Epoch) {
        self.with_damage(|state| {
            state.poison.add(range, poison);
            // The causes may have been dismissed while the command waited, so they must be tidied
            // again.
            state.tidied = state.tidied.min(epoch);
        });
    }

    /// Changes what is known of the places of `range`.
    pub fn correct(&self, range: Range<usize>, mut edit: impl FnMut(&mut Correction)) {
        self.with_damage(|state| (state.misplaced).edit(range, |_, correction| edit(correction)));
        self.relocations.fetch_add(1, SeqCst);
    }

    /// The parts of `range` that are not at `place`, each with the places that have it. The hazards
    /// say that the whole range is at each of `believed`.
    pub fn missing_at(
        &self,
        range: &Range<usize>,
        place: Place,
        believed: &[Place],
    ) -> Vec<(Range<usize>, Places)> {
        let mut parts = Vec::new();
        let mut add = |part, correction: &mut Correction| {
            let sources = correction.apply(believed);
            parts.extend((!sources.contains(&place)).then_some((part, sources)));
        };
        match self.is_damaged() {
            true => self.with_damage(|state| state.misplaced.edit(range.clone(), add)),
            false => add(range.clone(), &mut Correction::default()),
        }
        parts
    }

    /// Forgets the damage that no pending user has to know of, so that later ones take the quick
    /// path again. No lock of the runtime may be held.
    pub fn tidy(&self) {
        if self.is_damaged() {
            self.with_hazards(|hazards| self.with_damage(|state| state.tidy(hazards, self.len)));
        }
    }
}

impl State {
    fn tidy(&mut self, hazards: &mut Hazards, len: usize) {
        if let Some((stragglers, epoch)) = &mut self.stragglers {
            while stragglers.pop_if(|user| user.is_submitted()).is_some() {}
            if !stragglers.is_empty() {
                return;
            }
            let epoch = *epoch;
            self.forget_lifted(epoch);
        }
        self.stragglers = None;
        if Epoch::of_last_lifting() <= self.tidied && self.misplaced.is_empty() {
            return;
        }
        // A later user reads the epoch under the hazards' lock, and so is of this epoch at least.
        let (mut stragglers, epoch) = (hazards.users(0..len), Epoch::now());
        stragglers.retain(|user| !user.is_submitted());
        if !stragglers.is_empty() {
            return self.stragglers = Some((stragglers, epoch));
        }
        self.forget_lifted(epoch);
        for (range, correction) in self.misplaced.take(0..len) {
            hazards.correct(&range, |believed| correction.apply(believed));
        }
    }

    fn forget_lifted(&mut self, epoch: Epoch) {
        if self.tidied < Epoch::of_last_lifting() {
            self.poison.forget_lifted(epoch);
        }
        self.tidied = epoch;
    }
}

/// The damage that a writer has removed from its bytes. The writer does so before it is submitted,
/// since its dependents may look at any time after that.
#[derive(Default)]
pub(crate) struct Overwritten {
    poison: Vec<(Arc<Allocation>, Range<usize>, Poisons)>,
    corrections: Vec<(Arc<Allocation>, Range<usize>, Correction)>,
}

impl Overwritten {
    /// Removes the poison that a writer which was enqueued in `epoch` can see.
    pub fn take_poison(&mut self, from: &Arc<Allocation>, range: &Range<usize>, epoch: Epoch) {
        if from.is_damaged() {
            let taken = from.with_damage(|state| state.poison.take(range, epoch));
            let owned = |(range, poisons)| (from.clone(), range, poisons);
            self.poison.extend(taken.into_iter().map(owned));
        }
    }

    /// Removes the corrections, since the new value will be where the hazards say.
    pub fn take_corrections(&mut self, from: &Arc<Allocation>, range: &Range<usize>) {
        if from.is_damaged() {
            let taken = from.with_damage(|state| state.misplaced.take(range.clone()));
            let owned = |(range, correction)| (from.clone(), range, correction);
            self.corrections.extend(taken.into_iter().map(owned));
        }
    }

    /// Puts the damage back, for a writer that has failed after all.
    pub fn restore(self) {
        for (allocation, range, poisons) in self.poison {
            allocation.with_damage(|state| state.poison.put_back(range, &poisons));
        }
        for (allocation, range, old) in self.corrections {
            allocation.correct(range, |correction| *correction = old.clone());
        }
    }
}
