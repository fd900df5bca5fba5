//! What failed commands have left on an allocation: poison, and bytes that are not where the
//! hazards say.
//!
//! An allocation nearly always has no damage, and one flag shows that. Whoever is about to use
//! bytes reads that flag once all their earlier users are submitted, since a command records its
//! failure before it gives up its turn. If the flag is set, the user is left to a feeder.
//!
//! A provisional command may still leave poison after its turn. So the word that has the flag also
//! counts the [provisional uses](super::provisional) of the allocation.

use std::ops::{BitOrAssign, Range};
use std::sync::{Arc, OnceLock, Weak};

use super::Allocation;
use crate::epoch::Epoch;
use crate::sched::{
    Causes, Correction, Hazards, Misplaced, Place, Places, Poison, PoisonMap, Poisons, SyncPoint,
};
use crate::sync::{Acquire, AtomicU32, Mutex, Release, SeqCst};

const IS_DAMAGED: u32 = 1;
/// What each provisional use adds to an allocation's condition.
pub(super) const PROVISIONAL_USE: u32 = 2;

/// What a command has to heed on some allocations, as of one moment for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Condition(u32);

impl Condition {
    /// Whether any of the bytes may be poisoned or misplaced.
    pub fn is_damaged(self) -> bool {
        self.0 & IS_DAMAGED != 0
    }

    /// Whether a command that is not yet decided is going to read or change the poison.
    pub fn is_provisional(self) -> bool {
        self.0 >= PROVISIONAL_USE
    }
}

impl BitOrAssign for Condition {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// This outlives its allocation while provisional commands have to learn of each other's failures.
pub(super) struct Damage {
    len: usize,
    /// `IS_DAMAGED` says whether `state` has anything, and is written only while that is locked.
    pub condition: AtomicU32,
    /// The allocation, once it has had a provisional use.
    pub owner: OnceLock<Weak<Allocation>>,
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
    /// An epoch, with the users that were not yet decided then. Those may still heed the poison
    /// that had been lifted by that epoch.
    stragglers: Option<(Vec<SyncPoint>, Epoch)>,
}

impl Damage {
    pub fn new(len: usize) -> Arc<Self> {
        Arc::new(Self {
            len,
            condition: AtomicU32::new(0),
            owner: OnceLock::new(),
            state: Mutex::default(),
            moving: async_lock::Mutex::new(()),
        })
    }

    pub fn condition(&self) -> Condition {
        Condition(self.condition.load(Acquire))
    }

    fn with<R>(&self, access: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let was_damaged = state.is_some();
        let result = access(state.get_or_insert_with(|| {
            Box::new(State {
                poison: PoisonMap::default(),
                misplaced: Misplaced::new(self.len),
                tidied: Epoch::default(),
                stragglers: None,
            })
        }));
        state.take_if(|state| state.poison.is_empty() && state.misplaced.is_empty());
        if state.is_some() != was_damaged {
            self.condition.fetch_xor(IS_DAMAGED, Release);
        }
        result
    }

    pub fn poison_on(&self, range: &Range<usize>, epoch: Epoch) -> Causes {
        match self.condition().is_damaged() {
            true => self.with(|state| state.poison.causes(range, epoch)),
            false => Causes::default(),
        }
    }

    /// Removes the poison that a writer which was enqueued in `epoch` can see, and returns it.
    pub fn take_poison(&self, range: &Range<usize>, epoch: Epoch) -> Vec<(Range<usize>, Poisons)> {
        match self.condition().is_damaged() {
            true => self.with(|state| state.poison.take(range, epoch)),
            false => Vec::new(),
        }
    }

    pub fn poison(&self, range: &Range<usize>, poison: &Arc<Poison>, epoch: Epoch) {
        self.with(|state| {
            state.poison.add(range, poison);
            // The causes may have been dismissed while the command waited, so they must be tidied
            // again.
            state.tidied = state.tidied.min(epoch);
        });
    }
}

impl Allocation {
    pub fn condition(&self) -> Condition {
        self.damage.condition()
    }

    pub fn is_damaged(&self) -> bool {
        self.condition().is_damaged()
    }

    fn with_damage<R>(&self, access: impl FnOnce(&mut State) -> R) -> R {
        self.damage.with(access)
    }

    /// The causes of the poison that a user who was enqueued in `epoch` finds on `range`.
    pub fn poison_on(&self, range: &Range<usize>, epoch: Epoch) -> Causes {
        self.damage.poison_on(range, epoch)
    }

    /// Poisons `range` for a failed command that was enqueued in `epoch`.
    pub fn poison(&self, range: &Range<usize>, poison: &Arc<Poison>, epoch: Epoch) {
        self.damage.poison(range, poison, epoch);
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
            while stragglers.pop_if(|user| user.is_decided()).is_some() {}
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
        stragglers.retain(|user| !user.is_decided());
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
        let taken = from.damage.take_poison(range, epoch);
        let owned = |(range, poisons)| (from.clone(), range, poisons);
        self.poison.extend(taken.into_iter().map(owned));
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
