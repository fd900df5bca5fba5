//! Turns the arguments that the driver has laid out for a launch into the translator's block.

use async_ze_spirv::translate::Entry;
use async_ze_spirv::{AddressSpace as PointerSpace, ParameterKind};

use super::payload::Payload;
use super::surface;
use crate::memory::{AddressSpace, PageFault, Span};
use crate::settings;
use crate::streamer::Dwords;

pub struct Arguments {
    pub block: Vec<u8>,
    /// The memory that the block points to.
    _memory: Vec<Span>,
}

impl Arguments {
    pub fn new(
        space: &AddressSpace,
        payload: &Payload<'_>,
        entry: &Entry,
    ) -> Result<Self, PageFault> {
        let (mut block, mut memory) = (vec![0; entry.layout().size()], Vec::new());
        let mut host_address = |address| Ok(memory.push_mut(space.span(address)?).host);
        // The payload does not tell how much local memory an argument has, so each gets the most.
        let local_bytes = u64::from(settings::get().gpu.slm_kib) << 10;
        // The slot of a parameter that Intel's compiler has found unused stays zero.
        for (index, slot) in entry.layout().slots().iter().enumerate() {
            let slot = &mut block[slot.offset..][..slot.size];
            match entry.kernel().parameters[index].kind {
                ParameterKind::Value(_) => payload.copy_value(index, slot),
                ParameterKind::Pointer {
                    space: PointerSpace::Local,
                    ..
                } => slot.copy_from_slice(&local_bytes.to_ne_bytes()),
                ParameterKind::Pointer { .. } => {
                    if let Some(address @ 1..) = payload.buffer(index)? {
                        slot.copy_from_slice(&host_address(address)?.to_ne_bytes());
                    }
                }
                ParameterKind::Image(_) => {
                    if let Some(state) = payload.surface_state(index)? {
                        let mut image = surface::image(Dwords(&state));
                        image.address = host_address(image.address)?;
                        slot.copy_from_slice(&image.to_bytes());
                    }
                }
                ParameterKind::Sampler => {
                    if let Some(state) = payload.sampler_state(index)? {
                        slot.copy_from_slice(&surface::sampler(Dwords(&state)).to_bytes());
                    }
                }
            }
        }
        Ok(Self {
            block,
            _memory: memory,
        })
    }
}
