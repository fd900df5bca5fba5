//! Turns the arguments that the driver has laid out for a launch into the translator's block.

use async_ze_spirv::translate::Entry;
use async_ze_spirv::{AddressSpace as PointerSpace, ParameterKind};

use super::catalog::Module;
use super::surface::{self, SAMPLER_DWORDS, SURFACE_DWORDS};
use super::ze_info::{AddressMode, ArgType, KernelInfo, PayloadArgument};
use crate::memory::{AddressSpace, PageFault, Span, Width};
use crate::settings;
use crate::streamer::{Dispatch, Dwords, Heap};

/// The driver may put implicit arguments, for functions that are not inlined, before the others.
/// It tells the machine code their size through this symbol.
const IMPLICIT_SIZE: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";
/// Surface states are aligned to their size, and a reference to one has flags in its lower bits.
const SURFACE_MASK: u64 = !(4 * SURFACE_DWORDS as u64 - 1);

pub struct Arguments {
    pub block: Vec<u8>,
    pub group_size: [u32; 3],
    pub global_offset: [u32; 3],
    /// The address of the variables of the kernel's module, if it is passed.
    pub global_base: Option<u64>,
    /// The memory that the block points to.
    _memory: Vec<Span>,
}

/// The cross-thread data of a launch, and the state that it refers to.
struct Payload<'a> {
    space: &'a AddressSpace,
    dispatch: &'a Dispatch,
    info: &'a KernelInfo,
    bytes: Vec<u8>,
}

impl Arguments {
    pub fn read(
        space: &AddressSpace,
        dispatch: &Dispatch,
        module: &Module,
        entry: &Entry,
    ) -> Result<Self, PageFault> {
        let info = module.placed.zebin.kernel_info(&entry.kernel().name);
        let indirect_data = dispatch.heaps.base(Heap::General) + dispatch.walker.indirect_data;
        let implicit_size = module.symbols.get(IMPLICIT_SIZE).copied().unwrap_or(0);
        let payload = Payload::read(space, dispatch, info, indirect_data + implicit_size)?;

        let (mut block, mut memory) = (vec![0; entry.layout().size()], Vec::new());
        let mut host_address = |address| {
            let span = space.span(address)?;
            Ok(memory.push_mut(span).host)
        };
        // The slot of a parameter that Intel's compiler has found unused stays zero.
        for (index, (parameter, slot)) in entry
            .kernel()
            .parameters
            .iter()
            .zip(entry.layout().slots())
            .enumerate()
        {
            let slot = &mut block[slot.offset..][..slot.size];
            match parameter.kind {
                ParameterKind::Value(_) => payload.copy_value(index, slot),
                // The payload does not tell how much each of these has, so each gets the most.
                ParameterKind::Pointer {
                    space: PointerSpace::Local,
                    ..
                } => {
                    slot.copy_from_slice(
                        &(u64::from(settings::get().gpu.slm_kib) << 10).to_ne_bytes(),
                    );
                }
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

        let group_size = (entry.kernel().required_group_size)
            .or_else(|| payload.vector(ArgType::EnqueuedLocalSize, 1))
            .or_else(|| payload.vector(ArgType::LocalSize, 1))
            .unwrap_or(dispatch.walker.group_size);
        let global_offset = match payload.vector(ArgType::GlobalIdOffset, 0) {
            Some(offset) => offset,
            None if implicit_size > 0 => implicit_global_offset(space, indirect_data)?,
            None => [0; 3],
        };
        let global_base = payload
            .fields(ArgType::GlobalBase, None)
            .find(|field| field.size == 8 && field.addrmode != Some(AddressMode::Bindless));
        let global_base = global_base.map(|field| payload.number(field));
        Ok(Self {
            block,
            group_size,
            global_offset,
            global_base,
            _memory: memory,
        })
    }
}

/// Reads the offset from the driver's structure `ImplicitArgs`, whose second byte is its version.
fn implicit_global_offset(space: &AddressSpace, address: u64) -> Result<[u32; 3], PageFault> {
    let mut dwords = [0; 18];
    space.read_dwords(address, &mut dwords)?;
    match Dwords(&dwords).field(0, 8..=15) {
        0..=2 => Ok([12, 14, 16].map(|index| dwords[index])),
        version => give_up!("unknown version {version} of the implicit arguments"),
    }
}

impl<'a> Payload<'a> {
    /// `rest` is the address of the bytes that the walker does not carry itself.
    fn read(
        space: &'a AddressSpace,
        dispatch: &'a Dispatch,
        info: &'a KernelInfo,
        rest: u64,
    ) -> Result<Self, PageFault> {
        let mut bytes = dispatch.walker.inline_data.clone();
        let inline = bytes.len();
        let ends = info
            .payload_arguments
            .iter()
            .map(|field| field.offset + field.size);
        bytes.resize(ends.fold(inline, usize::max), 0);
        space.read(rest, &mut bytes[inline..])?;
        Ok(Self {
            space,
            dispatch,
            info,
            bytes,
        })
    }

    /// The fields of one type that belong to a parameter, or to none.
    fn fields(
        &self,
        kind: ArgType,
        parameter: Option<usize>,
    ) -> impl Iterator<Item = &'a PayloadArgument> + use<'a> {
        let fields = self.info.payload_arguments.iter();
        fields.filter(move |field| field.arg_type == kind && field.arg_index == parameter)
    }

    fn bytes_of(&self, field: &PayloadArgument) -> &[u8] {
        &self.bytes[field.offset..][..field.size]
    }

    fn number(&self, field: &PayloadArgument) -> u64 {
        self.bytes_of(field)
            .iter()
            .rfold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    /// A field with a dword for each axis. The axes that it leaves out get `default`.
    fn vector(&self, kind: ArgType, default: u32) -> Option<[u32; 3]> {
        let dwords = self.bytes_of(self.fields(kind, None).next()?).as_chunks().0;
        Some([0, 1, 2].map(|axis| {
            dwords
                .get(axis)
                .map_or(default, |&dword| u32::from_le_bytes(dword))
        }))
    }

    fn copy_value(&self, parameter: usize, slot: &mut [u8]) {
        for piece in self.fields(ArgType::ArgByvalue, Some(parameter)) {
            // A piece may be padded beyond the end of the value.
            let places = slot.iter_mut().skip(piece.source_offset);
            places
                .zip(self.bytes_of(piece))
                .for_each(|(place, &byte)| *place = byte);
        }
    }

    fn reference(&self, parameter: usize, mode: AddressMode) -> Option<&'a PayloadArgument> {
        self.fields(ArgType::ArgBypointer, Some(parameter))
            .find(|field| field.addrmode == Some(mode))
    }

    fn buffer(&self, parameter: usize) -> Result<Option<u64>, PageFault> {
        let field = |kind| self.fields(kind, Some(parameter)).next();
        if let Some(address) = self
            .reference(parameter, AddressMode::Stateless)
            .or_else(|| field(ArgType::BufferAddress))
        {
            return Ok(Some(self.number(address)));
        }
        let offset = field(ArgType::BufferOffset).map_or(0, |offset| self.number(offset));
        Ok(self
            .surface_state(parameter)?
            .map(|state| surface::address(Dwords(&state)) + offset))
    }

    fn surface_state(&self, parameter: usize) -> Result<Option<[u32; SURFACE_DWORDS]>, PageFault> {
        let Dispatch { walker, heaps } = self.dispatch;
        let table_index = self
            .info
            .binding_table_indices
            .iter()
            .find(|index| index.arg_index == parameter);
        let address = if let Some(offset) = self.reference(parameter, AddressMode::Bindless) {
            heaps.base(Heap::BindlessSurface)
                + (u64::from(self.number(offset) as u32) & SURFACE_MASK)
        } else if let Some(index) = table_index {
            let heap = heaps.base(Heap::Surface);
            heap + (self.space.load(
                heap + walker.binding_table + 4 * index.bti_value,
                Width::Dword,
            )? & SURFACE_MASK)
        } else {
            return Ok(None);
        };
        self.state(address).map(Some)
    }

    fn sampler_state(&self, parameter: usize) -> Result<Option<[u32; SAMPLER_DWORDS]>, PageFault> {
        let table = self.dispatch.heaps.base(Heap::Dynamic) + self.dispatch.walker.samplers;
        let field = self.fields(ArgType::ArgBypointer, Some(parameter)).next();
        field
            .map(|field| self.state(table + 4 * SAMPLER_DWORDS as u64 * field.sampler_index))
            .transpose()
    }

    fn state<const N: usize>(&self, address: u64) -> Result<[u32; N], PageFault> {
        let mut dwords = [0; N];
        self.space.read_dwords(address, &mut dwords)?;
        Ok(dwords)
    }
}
