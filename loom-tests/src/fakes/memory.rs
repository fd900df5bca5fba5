//! Allocations with the real hazards and damage. All bytes are at one place, and never migrate.

#[allow(dead_code)]
#[path = "../../../src/memory/allocation/damage.rs"]
mod damage;
#[allow(dead_code)]
#[path = "../../../src/memory/allocation/provisional.rs"]
mod provisional;
#[allow(dead_code)]
#[path = "../../../src/memory/uses.rs"]
mod uses;

/// Where `uses.rs` looks for the allocation.
mod allocation {
    pub(crate) use super::{Allocation, ProvisionalUse};
}

use std::ops::Range;
use std::sync::Arc;

pub(crate) use damage::{Condition, Overwritten};
pub(crate) use provisional::ProvisionalUse;
pub(crate) use uses::{Labels, Use, Uses, leak, leak_where_lost};

use crate::device::DeviceInner;
use crate::error::Result;
use crate::sched::{Hazards, Inspection, Leased, Place, QueueState, SyncPoint};
use crate::sync::Mutex;
use crate::ze;

const PLACE: Place = Place::Device(0);

pub struct Allocation {
    pub id: u64,
    pub len: usize,
    pub home: Arc<DeviceInner>,
    pub label: Mutex<Option<Arc<str>>>,
    pub hazards: Leased<Hazards, QueueState>,
    damage: Arc<damage::Damage>,
    relocations: std::sync::atomic::AtomicU64,
    pub memory: ze::Memory,
}

impl Allocation {
    pub fn new(id: u64, home: &Arc<DeviceInner>) -> Self {
        Self {
            id,
            len: 4,
            home: home.clone(),
            label: Mutex::default(),
            hazards: Leased::new(Hazards::new(4, PLACE, None)),
            damage: damage::Damage::new(4),
            relocations: 0.into(),
            memory: ze::Memory::default(),
        }
    }

    pub fn with_hazards<R>(&self, access: impl FnOnce(&mut Hazards) -> R) -> R {
        self.hazards.with(access)
    }

    pub fn place(&self, _: &DeviceInner) -> Place {
        PLACE
    }

    pub fn is_at_hand(&self, _: &DeviceInner) -> bool {
        true
    }

    pub async fn make_resident(&self, _: &DeviceInner) -> Result<()> {
        Ok(())
    }

    pub fn is_given(&self) -> bool {
        false
    }

    pub fn initial_bytes(&self) -> usize {
        0
    }

    pub fn set_on_host(&self, _: bool) {}

    pub fn leak(&self) {}

    pub fn leak_where_lost(&self) {}
}

#[derive(Default)]
pub struct Migrations {}

impl Migrations {
    pub unsafe fn add(&mut self, _: &mut Inspection, _: &Allocation, _: &DeviceInner) {
        unreachable!("there is one place")
    }
}

pub async unsafe fn repair(
    _: &Allocation,
    _: &DeviceInner,
    _: Range<usize>,
    _: Place,
) -> Result<()> {
    unreachable!("there is one place")
}

pub fn check_alive(_: &Allocation, _: Place) -> Result<()> {
    Ok(())
}

pub fn count_as_scratch(_: &Allocation, _: &[SyncPoint]) {}
