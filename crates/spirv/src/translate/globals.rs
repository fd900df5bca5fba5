//! The program-scope variables and constants of a program, as one block of device memory.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// All program-scope variables and constants, as one block of device memory.
#[derive(Clone, Default)]
pub struct Globals {
    pub(super) bytes: Arc<Vec<u8>>,
    /// Constants come first, and end here.
    pub(super) constant_end: u64,
    /// The offsets that hold an address within the block, and the offsets that they point to.
    pub(super) addresses: BTreeMap<u64, u64>,
    pub(super) names: HashMap<(usize, String), Range<usize>>,
}

impl Globals {
    /// The size of the block, which must be aligned to [`ALIGNMENT`](super::ALIGNMENT).
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// What the block must hold before the first launch, if it lies at the device's `address`.
    pub fn initial_bytes(&self, address: u64) -> Vec<u8> {
        let mut bytes = Vec::clone(&self.bytes);
        for (&at, &target) in &self.addresses {
            bytes[at as usize..][..8].copy_from_slice(&address.wrapping_add(target).to_ne_bytes());
        }
        bytes
    }

    /// The bytes within the block of a variable that input `module` defines or imports.
    pub fn find(&self, module: usize, name: &str) -> Option<Range<usize>> {
        self.names.get(&(module, name.into())).cloned()
    }

    /// The `size` bytes at `offset`, if they are the same for every launch at every address.
    pub(super) fn constant(&self, offset: u64, size: u64) -> Option<u64> {
        let end = offset
            .checked_add(size)
            .filter(|&end| end <= self.constant_end)?;
        if self
            .addresses
            .range(offset.saturating_sub(7)..end)
            .next()
            .is_some()
        {
            return None;
        }
        let bytes = &self.bytes[offset as usize..end as usize];
        Some(
            bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        )
    }
}

impl fmt::Debug for Globals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Globals")
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
