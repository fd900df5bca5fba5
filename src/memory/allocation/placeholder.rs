//! Allocations that have no bytes, and stand for other memory in the commands of a recording.
//!
//! The hazards of a placeholder refuse every command and mapping, so no device gets its address.

use std::ops::Range;
use std::sync::Arc;

use super::{Allocation, Backing};
use crate::device::DeviceInner;
use crate::sched::{Hazards, Leased, Place};
use crate::ze::Memory;

pub(crate) enum Placeholder {
    /// Scratch of the recording with this id.
    Scratch(u64),
    /// The memory in which some of a recording's scratch takes turns, by its index in the layout.
    Slot(usize),
    /// A buffer parameter, with its initial value. The placeholder's id is the parameter's.
    Parameter(Arc<Allocation>, Range<usize>),
}

impl Placeholder {
    /// What is wrong with using the placeholder anywhere but in a recording that knows it.
    pub fn misuse(&self) -> &'static str {
        match self {
            Self::Parameter(..) => "a buffer parameter is used outside a recording or group",
            _ => "scratch is used outside the recording or group that it belongs to",
        }
    }
}

impl Allocation {
    /// A placeholder for `len` bytes at an address that is a multiple of `align`. It counts as device
    /// memory, so that a plan has it on the device of each step, whatever it comes to stand for.
    pub fn standing_for(
        home: &Arc<DeviceInner>,
        (len, align): (usize, usize),
        placeholder: Placeholder,
    ) -> Arc<Self> {
        let backing = Backing::Memory(Memory::Device);
        let mut allocation = Self::new(home, len, backing, (Place::Initial, None));
        allocation.align = align;
        allocation.hazards = Leased::new(Hazards::refusing(len, placeholder.misuse()));
        allocation.placeholder = Some(placeholder);
        Arc::new(allocation)
    }
}
