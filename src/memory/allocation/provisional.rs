//! The bytes that a provisional command has yet to look for poison on, or to change the poison of.
//!
//! While an allocation has such a use, every later command that touches it is provisional too. The
//! use keeps none of the allocation's memory alive.

use std::ops::Range;
use std::sync::Arc;

use super::Allocation;
use super::damage::{Damage, PROVISIONAL_USE};
use crate::epoch::Epoch;
use crate::sched::{Access, Causes, Poison};
use crate::sync::{Relaxed, Release};

/// This counts in its allocation's [condition](Allocation::condition) until it is dropped.
pub(crate) struct ProvisionalUse {
    damage: Arc<Damage>,
    pub range: Range<usize>,
    pub access: Access,
    /// Which of its command's uses this is. Only that command knows what the number means.
    pub role: u32,
}

impl Allocation {
    /// Whether a provisional command has to note a use. It need not for a read that can't find any
    /// poison, because the earlier writers are decided and have left none.
    #[inline]
    pub fn must_note(&self, access: Access) -> bool {
        let condition = self.condition();
        access.writes() || condition.is_provisional() || condition.is_damaged()
    }

    /// Notes a use by a command that is about to be submitted provisionally, if it [must](Self::must_note).
    #[inline]
    pub fn use_provisionally(
        self: &Arc<Self>,
        range: &Range<usize>,
        access: Access,
        role: u32,
    ) -> Option<ProvisionalUse> {
        if !self.must_note(access) {
            return None;
        }
        let damage = &self.damage;
        damage.owner.get_or_init(|| Arc::downgrade(self));
        // The submission of the command's position releases this to those that follow it.
        damage.condition.fetch_add(PROVISIONAL_USE, Relaxed);
        Some(ProvisionalUse {
            damage: damage.clone(),
            range: range.clone(),
            access,
            role,
        })
    }
}

impl ProvisionalUse {
    /// The allocation, unless it has been dropped.
    pub fn allocation(&self) -> Option<Arc<Allocation>> {
        self.damage.owner.get()?.upgrade()
    }

    #[inline]
    pub fn is_of(&self, allocation: &Allocation) -> bool {
        Arc::ptr_eq(&self.damage, &allocation.damage)
    }

    pub fn is_damaged(&self) -> bool {
        self.damage.condition().is_damaged()
    }

    /// As [`Allocation::poison_on`].
    pub fn poison_on(&self, epoch: Epoch) -> Causes {
        self.damage.poison_on(&self.range, epoch)
    }

    /// As [`Allocation::poison`].
    pub fn poison(&self, poison: &Arc<Poison>, epoch: Epoch) {
        self.damage.poison(&self.range, poison, epoch);
    }

    /// Removes the poison that a writer which was enqueued in `epoch` has overwritten.
    pub fn overwrite(&self, epoch: Epoch) {
        self.damage.take_poison(&self.range, epoch);
    }
}

impl Drop for ProvisionalUse {
    #[inline]
    fn drop(&mut self) {
        self.damage.condition.fetch_sub(PROVISIONAL_USE, Release);
    }
}
