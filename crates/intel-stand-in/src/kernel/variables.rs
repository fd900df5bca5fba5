//! The variables that modules declare outside their functions.
//!
//! The driver keeps them in the GPU's memory, where the program can reach them too. The translator
//! lays them out in its own way, so they are copied in before a kernel and out after it.

use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};

use super::buffer::Buffer;
use super::catalog::Module;
use super::program::Program;
use crate::memory::{AddressSpace, PageFault};

/// Kernels that use variables run one at a time, so that their atomic operations add up.
static IN_USE: Mutex<()> = Mutex::new(());

pub struct Variables {
    /// The translation's globals.
    block: Buffer,
    /// What the block held before the kernel.
    before: Vec<u8>,
    /// Each variable's place in the block and its address on the GPU.
    places: Vec<(Range<usize>, u64)>,
    _in_use: Option<MutexGuard<'static, ()>>,
}

impl Variables {
    pub fn load(
        space: &AddressSpace,
        program: &Program,
        modules: &[Module],
    ) -> Result<Self, PageFault> {
        let places: Vec<_> = (program.variables.iter())
            .filter_map(|variable| {
                Some((
                    variable.range.clone(),
                    modules[variable.module].variable(&variable.name)?,
                ))
            })
            .collect();
        let in_use = (!places.is_empty()).then(|| IN_USE.lock());
        let globals = program.translation.globals();
        let block = Buffer::new(globals.size());
        let mut before = globals.initial_bytes(block.address());
        for (range, address) in &places {
            space.read(*address, &mut before[range.clone()])?;
        }
        block.write(0, &before);
        Ok(Self {
            block,
            before,
            places,
            _in_use: in_use,
        })
    }

    pub fn address(&self) -> u64 {
        self.block.address()
    }

    /// Writes back the bytes that the kernel has changed.
    pub fn store(self, space: &AddressSpace, kernel: &str) -> Result<(), PageFault> {
        let after = self.block.to_vec();
        for offset in (0..after.len()).filter(|&offset| after[offset] != self.before[offset]) {
            let Some((range, address)) = self
                .places
                .iter()
                .find(|(range, _)| range.contains(&offset))
            else {
                give_up!("{kernel} has changed a variable whose address its zebin does not tell");
            };
            space.write(address + (offset - range.start) as u64, &[after[offset]])?;
        }
        Ok(())
    }
}
