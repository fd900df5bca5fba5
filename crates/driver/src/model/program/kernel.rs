//! Kernels (C34: arguments and the group size are state in the kernel handle, which an append
//! copies).

use std::sync::Arc;

use async_ze_spirv::translate::{self, Entry, Slot};
use async_ze_spirv::{AddressSpace, ParameterKind};
use level_zero_sys::*;
use parking_lot::Mutex;

use super::module::{LinkedProgram, Module};
use crate::engine::{Address, ArgumentBlock, Launch, MemoryKind};
use crate::model::device::Device;
use crate::model::image::{Image, Sampler};
use crate::model::instance::{Header, Kind};
use crate::model::printing::Printer;
use crate::model::usage::{Usage, UsedObjects};
use crate::model::{Result, error, require};

#[repr(C)]
pub struct Kernel {
    pub header: Header,
    pub code: Arc<KernelCode>,
    pub state: Mutex<KernelState>,
}

/// What never changes in a kernel.
pub struct KernelCode {
    pub module: Arc<Module>,
    linked: Arc<LinkedProgram>,
    index: usize,
    /// Outside strict mode, the slot of each parameter that takes its value's bytes as they are.
    plain_slots: Box<[Option<Slot>]>,
    pub max_group_size: u32,
    pub printer: Option<Arc<Printer>>,
    usage: Usage,
}

/// A kernel with its arguments and sizes. Each kernel handle has one, and so has each mutable
/// launch.
#[derive(Clone)]
pub struct KernelState {
    pub code: Arc<KernelCode>,
    pub launch: Launch,
    pub indirect: ze_kernel_indirect_access_flags_t,
    /// The objects that each argument refers to, or `None` until the argument is set. The list is
    /// empty outside strict mode.
    bound: Vec<Option<UsedObjects>>,
}

/// The value for one parameter.
pub enum KernelArgument<'a> {
    /// `None` stands for zeros.
    Value(Option<&'a [u8]>),
    Pointer(Address),
    Local(usize),
    Image(Option<&'a Image>),
    Sampler(Option<&'a Sampler>),
}

impl Kernel {
    pub fn new(module: &Arc<Module>, name: &str) -> Result<Arc<Self>> {
        let instance = module.header.instance;
        module.context.health.check()?;
        let (linked, index) = module.entry(name)?;
        let (entry, function) = (&linked.program.entries()[index], &linked.functions[index]);
        let format = linked.program.printf();
        let printer = (entry.kernel().prints).then(|| Printer::new(&module.device, format));
        let printer = printer.transpose()?;
        printer.iter().for_each(|p| module.context.printers.add(p));
        let is_plain = |kind| match kind {
            ParameterKind::Value(_) => !instance.strict(),
            ParameterKind::Pointer { space, .. } => {
                !instance.strict() && space != AddressSpace::Local
            }
            ParameterKind::Image(_) | ParameterKind::Sampler => false,
        };
        let slots = entry.kernel().parameters.iter().zip(entry.layout().slots());
        let code = Arc::new(KernelCode {
            plain_slots: slots
                .map(|(parameter, slot)| is_plain(parameter.kind).then_some(*slot))
                .collect(),
            module: module.clone(),
            max_group_size: (function.max_group_size()).min(module.device.info().max_group_size),
            linked,
            index,
            printer,
            usage: Usage::new(instance, Kind::Kernel),
        });
        module.kernels.add();
        Ok(Arc::new(Self {
            header: Header::new(Kind::Kernel, instance),
            state: Mutex::new(KernelState::new(&code)),
            code,
        }))
    }

    pub fn destroy(&self) -> Result {
        self.code.usage.destroy()?;
        self.code.module.kernels.remove();
        Ok(())
    }
}

impl KernelCode {
    pub fn entry(&self) -> &Entry {
        &self.linked.program.entries()[self.index]
    }

    pub fn parameter(&self, index: u32) -> Result<(ParameterKind, Slot)> {
        let (entry, at) = (self.entry(), index as usize);
        let parameters = &entry.kernel().parameters;
        require!(at < parameters.len(); C32: INVALID_KERNEL_ARGUMENT_INDEX,
            "there is no argument {index}: the kernel has {}", parameters.len());
        Ok((parameters[at].kind, entry.layout().slots()[at]))
    }

    pub fn takes_handle(&self, index: u32) -> Result<bool> {
        let (kind, _) = self.parameter(index)?;
        use ParameterKind::{Image, Sampler};
        Ok(matches!(kind, Image(_) | Sampler))
    }

    /// The largest group, up to the device's preference, that divides the grid.
    pub fn suggest_group_size(&self, grid: [u32; 3]) -> Result<[u32; 3]> {
        require!(!grid.contains(&0); C35: INVALID_GLOBAL_WIDTH_DIMENSION,
            "the grid {grid:?} is empty");
        if let Some(required) = self.entry().kernel().required_group_size {
            return Ok(required);
        }
        let info = self.module.device.info();
        let mut room = info.preferred_group_size.min(self.max_group_size);
        Ok(std::array::from_fn(|axis| {
            let most = room.min(info.max_group_extent[axis]).min(grid[axis]);
            let divides = |size: &u32| grid[axis].is_multiple_of(*size);
            let size = (1..=most).rev().find(divides).unwrap_or(1);
            room /= size;
            size
        }))
    }
}

impl KernelState {
    /// The state of a kernel that has no argument set.
    pub fn new(code: &Arc<KernelCode>) -> Self {
        let kernel = code.entry().kernel();
        let strict = code.module.header.instance.strict();
        Self {
            code: code.clone(),
            launch: Launch {
                function: code.linked.functions[code.index].clone(),
                arguments: ArgumentBlock::from_elem(0, code.entry().layout().size()),
                shape: translate::Launch {
                    group_size: kernel.required_group_size.unwrap_or([1; 3]),
                    globals: code.linked.globals().0 as u64,
                    printf: code.printer.as_ref().map_or(0, |p| p.address().0 as u64),
                    ..Default::default()
                },
                groups_at: None,
            },
            indirect: 0,
            bound: vec![None; if strict { kernel.parameters.len() } else { 0 }],
        }
    }

    /// Whether [`of_launch`](Self::of_launch) can make this state again from its launch.
    pub fn is_only_a_launch(&self) -> bool {
        self.indirect == 0 && self.bound.is_empty()
    }

    pub fn of_launch(code: &Arc<KernelCode>, launch: &Launch) -> Self {
        Self {
            code: code.clone(),
            launch: launch.clone(),
            indirect: 0,
            bound: Vec::new(),
        }
    }

    /// Sets an argument that takes no check, unless a `size` is given that is not its own. Returns
    /// whether so. `read` gives that many bytes of the value.
    #[inline(always)]
    pub fn set_plain<'a>(
        &mut self,
        index: u32,
        size: Option<usize>,
        read: impl FnOnce(usize) -> &'a [u8],
    ) -> bool {
        let slot = self.code.plain_slots.get(index as usize).copied().flatten();
        let Some(slot) = slot.filter(|slot| size.is_none_or(|size| size == slot.size)) else {
            return false;
        };
        let value = read(slot.size);
        let bytes = &mut self.launch.arguments[slot.offset..][..slot.size];
        // The usual sizes are copied without a call.
        match slot.size {
            4 => bytes[..4].copy_from_slice(&value[..4]),
            8 => bytes[..8].copy_from_slice(&value[..8]),
            _ => bytes.copy_from_slice(value),
        }
        true
    }

    /// Sets an argument of the kind that [`KernelCode::parameter`] gave.
    #[inline(always)]
    pub fn set(&mut self, index: u32, slot: Slot, argument: &KernelArgument<'_>) -> Result {
        let module = &self.code.module;
        let mut uses = UsedObjects::default();
        if !self.bound.is_empty()
            && let KernelArgument::Pointer(address @ Address(1..)) = *argument
        {
            self.check_pointer(index, address, &mut uses)?;
        }
        let bytes = &mut self.launch.arguments[slot.offset..][..slot.size];
        match *argument {
            KernelArgument::Value(Some(value)) if value.len() >= slot.size => {
                bytes.copy_from_slice(&value[..slot.size]);
            }
            KernelArgument::Value(Some(value)) => bytes[..value.len()].copy_from_slice(value),
            KernelArgument::Pointer(Address(number)) | KernelArgument::Local(number) => {
                bytes.copy_from_slice(&(number as u64).to_ne_bytes());
            }
            KernelArgument::Image(Some(image)) => {
                image.owner.check(&module.context, &module.device)?;
                let (kind, _) = self.code.parameter(index)?;
                bytes.copy_from_slice(&image.as_argument(kind)?.to_bytes());
                uses.add(&image.owner.usage);
            }
            KernelArgument::Sampler(Some(sampler)) => {
                sampler.owner.check(&module.context, &module.device)?;
                bytes.copy_from_slice(&sampler.state.to_bytes());
                uses.add(&sampler.owner.usage);
            }
            KernelArgument::Value(None)
            | KernelArgument::Image(None)
            | KernelArgument::Sampler(None) => {
                bytes.fill(0);
            }
        }
        if let Some(bound) = self.bound.get_mut(index as usize) {
            *bound = Some(uses);
        }
        Ok(())
    }

    #[cold]
    fn check_pointer(&self, index: u32, address: Address, uses: &mut UsedObjects) -> Result {
        let module = &self.code.module;
        let memory = &module.context.driver.memory;
        let user = (module.context.id, &*module.device);
        let block = memory.access(user, address, 0, uses)?.ok_or_else(|| {
            error!(C32: INVALID_ARGUMENT, "argument {index}, {:#x}, is in no allocation", address.0)
        })?;
        require!(block.size as u64 <= 4 << 30 || module.spec.options.large_buffers;
            C21: INVALID_ARGUMENT,
            "argument {index} is larger than 4 GiB, and the module was built without \
             -ze-opt-greater-than-4GB-buffer-required");
        Ok(())
    }

    #[inline]
    pub fn set_group_size(&mut self, size: [u32; 3]) -> Result {
        let extent = self.code.module.device.info().max_group_extent;
        let most = self.code.max_group_size;
        let fits = (0..3).all(|axis| (1..=extent[axis]).contains(&size[axis]));
        require!(fits && size.iter().product::<u32>() <= most; C35: INVALID_GROUP_SIZE_DIMENSION,
            "a group of {size:?} is not 1 to {most} work-items within {extent:?}");
        let required = self.code.entry().kernel().required_group_size;
        require!(required.is_none_or(|required| required == size);
            C35: INVALID_GROUP_SIZE_DIMENSION,
            "the kernel requires groups of {:?}, not {size:?}", required.unwrap_or_default());
        self.launch.shape.group_size = size;
        Ok(())
    }

    /// Checks that the kernel can run on `device` with these arguments, and returns the objects
    /// that it would use.
    #[inline(always)]
    pub fn check(&self, device: &Device) -> Result<UsedObjects> {
        let code = &*self.code;
        require!(code.module.device.is_related_to(device); C28: INVALID_ARGUMENT,
            "the kernel was built for another device");
        let local = code.entry().local_bytes(&self.launch.arguments);
        let most = device.info().local_memory;
        require!(local <= most.into(); C33: OUT_OF_DEVICE_MEMORY,
            "the launch needs {local} bytes of local memory, and the device has {most}");
        let mut uses = UsedObjects::default();
        uses.add(&code.usage);
        if code.printer.is_some() || !self.bound.is_empty() {
            self.check_arguments(device, &mut uses)?;
        }
        Ok(uses)
    }

    #[cold]
    fn check_arguments(&self, device: &Device, uses: &mut UsedObjects) -> Result {
        self.code.printer.iter().for_each(|p| uses.add(&p.usage));
        for (index, bound) in self.bound.iter().enumerate() {
            let Some(bound) = bound else {
                return Err(error!(C32: INVALID_ARGUMENT, "argument {index} was never set"));
            };
            uses.extend(bound);
            self.check_residency(index as u32, device)?;
        }
        Ok(())
    }

    /// Looks for addresses among the bytes of a value argument, and checks that their memory is
    /// resident (C23: only pointer arguments are made resident).
    fn check_residency(&self, index: u32, device: &Device) -> Result {
        let (ParameterKind::Value(_), slot) = self.code.parameter(index)? else {
            return Ok(());
        };
        let (words, _) = self.launch.arguments[slot.offset..][..slot.size].as_chunks();
        for word in words {
            let address = Address(usize::from_ne_bytes(*word));
            let Some(block) = self.code.module.context.driver.memory.find(address) else {
                continue;
            };
            let flag = match block.kind {
                MemoryKind::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
                MemoryKind::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
                MemoryKind::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
            };
            let resident = block.resident.lock().contains(&device.family.index);
            require!(resident || self.indirect & flag != 0; C23: INVALID_ARGUMENT,
                "argument {index} holds the address of {:?} memory that is not resident, and the \
                 kernel has no indirect access to it", block.kind);
        }
        Ok(())
    }
}
