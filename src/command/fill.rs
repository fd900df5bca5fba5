//! Fills with a pattern of any size.
//!
//! An engine takes only some patterns (C26: short and aligned, and a power of two in size). Any other
//! is copied in once, and then doubled until the region is full.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::device::DeviceInner;
use crate::encode::Encoder;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, HostBytes, Region, Uses};
use crate::queue::Command;
use crate::sched::Access;

/// The longest pattern that is left to an engine. A recording can be moved to another device, and
/// the compute engines of all known ones take this.
const LONGEST_NATIVE: usize = 16;

#[derive(Clone)]
enum Pattern {
    Native(SmallVec<[u8; LONGEST_NATIVE]>),
    /// An allocation that holds the pattern once.
    Seed(Region),
}

#[derive(Clone)]
pub(crate) struct Fill {
    pub to: Region,
    pattern: Pattern,
}

impl Fill {
    /// The length of `to` is a multiple of that of `pattern`.
    pub fn new(
        to: Region,
        mut pattern: &[u8],
        device: &Arc<DeviceInner>,
        engines: &QueueGroup,
    ) -> Self {
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            pattern = &pattern[..pattern.len().min(1)];
        }
        let size = pattern.len();
        // A list that cannot be synchronized would keep every longer pattern for good.
        let is_native = (size == 1 || device.ze.synchronizes_lists)
            && size.is_power_of_two()
            && size <= engines.max_fill_pattern.min(LONGEST_NATIVE)
            && (to.range.start | to.allocation.align).is_multiple_of(size);
        let pattern = if is_native || to.len() == 0 {
            Pattern::Native(pattern.into())
        } else {
            Pattern::Seed(Region::whole(Allocation::holding(
                device,
                HostBytes::holding(pattern.to_vec()),
            )))
        };
        Self { to, pattern }
    }

    /// Appends the fill as the first part of a command.
    ///
    /// # Safety
    ///
    /// As for [`Command::encode`].
    pub(super) unsafe fn prepend(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let (to, len) = (self.to.address(encoder.device), self.to.len());
        // SAFETY: the region and the seed are resident, and each copy is within them and apart.
        unsafe {
            match &self.pattern {
                Pattern::Native(pattern) => {
                    encoder.prepend(|list, order| list.fill(to, pattern, len, order))
                }
                Pattern::Seed(seed) => {
                    let (from, mut filled) = (seed.address(encoder.device), seed.len());
                    encoder.prepend(|list, order| list.copy(from, to, filled, order))?;
                    while filled < len {
                        let more = filled.min(len - filled);
                        encoder
                            .prepend(|list, order| list.copy(to, to.plus(filled), more, order))?;
                        filled += more;
                    }
                    Ok(())
                }
            }
        }
    }
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fill of {} bytes", self.to.len())
    }
}

impl Command for Fill {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        if let Pattern::Seed(seed) = &self.pattern {
            uses.extend(seed.used(Access::Read));
        }
        uses.extend(self.to.used(Access::Write));
    }

    fn size(&self) -> u64 {
        self.to.len() as u64
    }

    fn check_on(&self, _: &Arc<DeviceInner>, engines: &QueueGroup) -> Result<()> {
        match &self.pattern {
            Pattern::Native(pattern)
                if pattern.len() > engines.max_fill_pattern && self.to.len() > 0 =>
            {
                Err(Error::unsupported(format_args!(
                    "these engines fill with at most {} bytes",
                    engines.max_fill_pattern
                )))
            }
            _ => Ok(()),
        }
    }

    fn is_quick(&self, _: &DeviceInner) -> bool {
        matches!(self.pattern, Pattern::Native(_))
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let (to, len) = (self.to.address(encoder.device), self.to.len());
        match &self.pattern {
            _ if len == 0 => Ok(()),
            Pattern::Native(pattern) => {
                // SAFETY: the region is resident, and aligned to the pattern, which divides it.
                encoder.transfer(|list, order| unsafe { list.fill(to, pattern, len, order) })
            }
            // SAFETY: the caller's promise.
            Pattern::Seed(_) => unsafe { self.prepend(encoder) },
        }
    }
}
