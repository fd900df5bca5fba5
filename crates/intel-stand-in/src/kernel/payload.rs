//! The cross-thread data of a launch, and the states that it refers to.

use super::catalog::Module;
use super::surface::{self, SAMPLER_DWORDS, SURFACE_DWORDS};
use super::ze_info::{AddressMode, ArgType, KernelInfo, PayloadArgument};
use crate::memory::{AddressSpace, PageFault, Width};
use crate::streamer::{Dispatch, Dwords, Heap};

/// The driver may put implicit arguments, for functions that are not inlined, before the others.
/// It tells the machine code their size through this symbol.
const IMPLICIT_SIZE: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";
/// Surface states are aligned to their size, and a reference to one has flags in its lower bits.
const SURFACE_MASK: u64 = !(4 * SURFACE_DWORDS as u64 - 1);

pub struct Payload<'a> {
    space: &'a AddressSpace,
    dispatch: &'a Dispatch,
    info: &'a KernelInfo,
    bytes: Vec<u8>,
    /// The address of the implicit arguments, if there are any.
    implicit: Option<u64>,
}

impl<'a> Payload<'a> {
    pub fn read(
        space: &'a AddressSpace,
        dispatch: &'a Dispatch,
        kernel: &Module,
    ) -> Result<Self, PageFault> {
        let info = kernel.placed.zebin.kernel_info(&kernel.placed.code().name);
        let indirect_data = dispatch.heaps.base(Heap::General) + dispatch.walker.indirect_data;
        let implicit_size = kernel.symbols.get(IMPLICIT_SIZE).copied().unwrap_or(0);

        let mut bytes = dispatch.walker.inline_data.clone();
        let inline = bytes.len();
        let ends = info
            .payload_arguments
            .iter()
            .map(|field| field.offset + field.size);
        bytes.resize(ends.fold(inline, usize::max), 0);
        space.read(indirect_data + implicit_size, &mut bytes[inline..])?;
        Ok(Self {
            space,
            dispatch,
            info,
            bytes,
            implicit: (implicit_size > 0).then_some(indirect_data),
        })
    }

    /// The shape of a group. `required` is the one that the kernel was compiled for, if any.
    pub fn group_size(&self, required: Option<[u32; 3]>) -> [u32; 3] {
        let walkers = self.dispatch.walker.group_size;
        let items = |size: &[u32; 3]| size.iter().product::<u32>();
        self.vector(ArgType::EnqueuedLocalSize, 1)
            .or_else(|| self.vector(ArgType::LocalSize, 1))
            .or(required.filter(|size| items(size) == items(&walkers)))
            .unwrap_or(walkers)
    }

    pub fn global_offset(&self) -> Result<[u32; 3], PageFault> {
        let passed = self.vector(ArgType::GlobalIdOffset, 0);
        let (None, Some(address)) = (passed, self.implicit) else {
            return Ok(passed.unwrap_or_default());
        };
        // The second byte of the driver's structure `ImplicitArgs` is its version.
        let implicit: [u32; 18] = self.state(address)?;
        match Dwords(&implicit).field(0, 8..=15) {
            0..=2 => Ok([12, 14, 16].map(|index| implicit[index])),
            version => give_up!("unknown version {version} of the implicit arguments"),
        }
    }

    /// The address of the module's variables or of its constants, if it is passed.
    pub fn base(&self, kind: ArgType) -> Option<u64> {
        let is_address = |field: &&PayloadArgument| {
            field.size == 8 && field.addrmode != Some(AddressMode::Bindless)
        };
        self.fields(kind, None)
            .find(is_address)
            .map(|field| self.number(field))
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

    pub fn copy_value(&self, parameter: usize, slot: &mut [u8]) {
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

    pub fn buffer(&self, parameter: usize) -> Result<Option<u64>, PageFault> {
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

    pub fn surface_state(
        &self,
        parameter: usize,
    ) -> Result<Option<[u32; SURFACE_DWORDS]>, PageFault> {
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
            let entry = heap + walker.binding_table + 4 * index.bti_value;
            heap + (self.space.load(entry, Width::Dword)? & SURFACE_MASK)
        } else {
            return Ok(None);
        };
        self.state(address).map(Some)
    }

    pub fn sampler_state(
        &self,
        parameter: usize,
    ) -> Result<Option<[u32; SAMPLER_DWORDS]>, PageFault> {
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
