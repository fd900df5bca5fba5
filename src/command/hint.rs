//! Commands that change no bytes: a prefetch, and advice.

use std::fmt;

use level_zero_sys::*;

use crate::encode::Encoder;
use crate::error::{Error, Result};
use crate::memory::{Region, Uses};
use crate::queue::Command;
use crate::sched::Access;
use crate::ze::Memory;

/// How [shared memory](crate::Memory::Shared) is going to be used. A driver may ignore it.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// let table = device.alloc_in::<u32>(Memory::Shared, 256).await?;
/// queue.advise(&table, Advice::ReadMostly(true)).await?;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "cudaMemoryAdvise")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Advice {
    /// Whether it is mostly read, so that host and device may each keep a copy.
    ReadMostly(bool),
    /// Whether it should stay on the device.
    PreferDevice(bool),
    /// Whether atomics on it are rare.
    MostlyNonAtomic(bool),
    /// Whether the device should cache it.
    Cached(bool),
}

impl Advice {
    fn code(self) -> ze_memory_advice_t {
        match self {
            Self::ReadMostly(true) => ZE_MEMORY_ADVICE_SET_READ_MOSTLY,
            Self::ReadMostly(false) => ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY,
            Self::PreferDevice(true) => ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION,
            Self::PreferDevice(false) => ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION,
            Self::MostlyNonAtomic(true) => ZE_MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY,
            Self::MostlyNonAtomic(false) => ZE_MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY,
            Self::Cached(true) => ZE_MEMORY_ADVICE_BIAS_CACHED,
            Self::Cached(false) => ZE_MEMORY_ADVICE_BIAS_UNCACHED,
        }
    }
}

/// Advice, or a prefetch if there is no advice. It counts as a read, and being one is what brings
/// the bytes to the device.
pub(crate) struct Hint {
    pub region: Region,
    pub advice: Option<Advice>,
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.advice.is_some() {
            "advice on"
        } else {
            "prefetch of"
        };
        write!(f, "{name} {} bytes", self.region.len())
    }
}

impl Command for Hint {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend(self.region.used(Access::Read));
    }

    fn size(&self) -> u64 {
        self.region.len() as u64
    }

    fn check(&self) -> Result<()> {
        match self.region.allocation.memory() {
            memory if self.advice.is_some() && memory != Memory::Shared => Err(Error::invalid(
                format_args!("advice is for shared memory, and this is {memory:?} memory"),
            )),
            _ => Ok(()),
        }
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let (device, len) = (encoder.device, self.region.len());
        if len == 0 || self.region.allocation.memory_on(device) != Memory::Shared {
            return Ok(());
        }
        let address = self.region.address(device);
        // SAFETY: the region is resident shared memory.
        encoder.bare(|list| unsafe {
            match self.advice {
                Some(advice) => list.advise(&device.ze, address, len, advice.code()),
                None => list.prefetch(address, len),
            }
        })
    }
}
