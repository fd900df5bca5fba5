//! The ioctls of `i915`, where each batch comes with a list of its objects and their addresses.
//!
//! The driver gives an object the same address in all contexts, so they share one address space.

use std::sync::Arc;

use parking_lot::Mutex;

use super::i915_abi::*;
use super::{
    Argument, EINVAL, EIO, ENOMEM, ETIME, Errno, Handles, Reply, Result, array, timeout, unknown,
};
use crate::controls::Counter;
use crate::gpu::{EngineClass, Gpu};
use crate::memory::{AddressSpace, Object, PAGE, Placement, SYSTEM_BYTES, Storage};
use crate::queue::{Batch, PROGRESS, Queue};
use crate::{clock, scheduler};

/// The batches that fit the small ring which Linux gives to every engine but the compute engines.
/// With that many unfinished, the next submission blocks.
const SMALL_RING_BATCHES: usize = 32;
/// The name of the one address space.
const VM_ID: u32 = 1;

pub struct I915 {
    gpu: &'static Gpu,
    storage: Arc<Storage>,
    space: Arc<AddressSpace>,
    objects: Mutex<Objects>,
    contexts: Mutex<Handles<Context>>,
}

#[derive(Default)]
struct Objects {
    open: Handles<TrackedObject>,
    /// These have been closed, and stay bound until the batches that list them have ended.
    closed: Vec<TrackedObject>,
}

struct TrackedObject {
    object: Arc<Object>,
    /// Where it was last bound.
    address: Option<u64>,
    /// The number of the last batch that listed it, for each queue.
    uses: Vec<(Arc<Queue>, u64)>,
}

#[derive(Clone)]
struct Context {
    queue: Arc<Queue>,
    has_small_ring: bool,
}

fn have_finished(uses: &[(Arc<Queue>, u64)]) -> bool {
    uses.iter().all(|(queue, batch)| queue.has_finished(*batch))
}

impl I915 {
    pub fn new(gpu: &'static Gpu, storage: Arc<Storage>) -> Self {
        let space = Arc::new(AddressSpace::new(gpu.address_bits));
        Self {
            gpu,
            storage,
            space,
            objects: Mutex::default(),
            contexts: Mutex::default(),
        }
    }

    /// # Safety
    ///
    /// The argument is valid for the request, and so are the addresses in it.
    pub(super) unsafe fn answer(&self, request: u8, argument: Argument) -> Result {
        // SAFETY: each request is given the structure that Linux defines for it.
        unsafe {
            match request {
                GETPARAM => {
                    let GetParam { param, value } = *argument.get()?;
                    value.write(self.parameter(param)?);
                }
                QUERY => {
                    let Query {
                        num_items,
                        items_ptr,
                        ..
                    } = *argument.get()?;
                    (0..num_items as usize)
                        .for_each(|index| self.query(&mut *items_ptr.add(index)));
                }
                GEM_CREATE => self.create_object(argument.get()?, Placement::System)?,
                GEM_CREATE_EXT => {
                    let GemCreateExt { base, extensions } = argument.get()?;
                    self.create_object(base, placement(*extensions))?;
                }
                GEM_USERPTR => {
                    let request: &mut GemUserptr = argument.get()?;
                    request.handle =
                        self.track(Object::user_pointer(request.user_ptr, request.user_size));
                }
                GEM_MMAP_OFFSET => self.mmap_offset(argument.get()?)?,
                GEM_VM_CREATE => argument.get::<VmControl>()?.vm_id = VM_ID,
                // There are no caches to keep coherent, and no image is really tiled.
                GEM_VM_DESTROY | GEM_SET_DOMAIN | GEM_SET_TILING => {}
                GEM_CONTEXT_CREATE => {
                    let context = Context {
                        queue: Queue::new(self.space.clone()),
                        has_small_ring: true,
                    };
                    argument.get::<ContextId>()?.ctx_id = self.contexts.lock().insert(context);
                }
                GEM_CONTEXT_DESTROY => self
                    .contexts
                    .lock()
                    .remove(argument.get::<ContextId>()?.ctx_id)?
                    .queue
                    .destroy(),
                GEM_CONTEXT_GETPARAM => self.get_context_parameter(argument.get()?)?,
                GEM_CONTEXT_SETPARAM => self.set_context_parameter(argument.get()?)?,
                // The timestamp is the only register that a program may read.
                REG_READ => argument.get::<RegRead>()?.val = clock::ticks(),
                GET_RESET_STATS => self.reset_stats(argument.get()?)?,
                GEM_EXECBUFFER2 => self.execute(argument.get()?)?,
                GEM_WAIT => self.wait(argument.get()?)?,
                _ => unknown("i915", request)?,
            }
        }
        Ok(())
    }

    fn parameter(&self, name: i32) -> Result<u32> {
        Ok(match name {
            PARAM_CHIPSET_ID => self.gpu.pci_id.into(),
            PARAM_REVISION => self.gpu.pci_revision.into(),
            PARAM_SUBSLICE_TOTAL => self.gpu.subslices,
            PARAM_EU_TOTAL => self.gpu.subslices * self.gpu.eus_per_subslice,
            PARAM_HAS_EXEC_SOFTPIN => true.into(),
            PARAM_MMAP_GTT_VERSION => HAS_MMAP_OFFSET,
            PARAM_HAS_SCHEDULER => {
                SCHEDULER_CAP_ENABLED | SCHEDULER_CAP_PRIORITY | SCHEDULER_CAP_PREEMPTION
            }
            PARAM_CS_TIMESTAMP_FREQUENCY => clock::HERTZ,
            // The driver tries the parameters of other kernels, and does without them.
            _ => return Err(EINVAL),
        })
    }

    /// # Safety
    ///
    /// `data_ptr` has `length` bytes.
    unsafe fn query(&self, item: &mut QueryItem) {
        let reply = match item.query_id {
            QUERY_TOPOLOGY_INFO => self.topology(),
            QUERY_ENGINE_INFO => self.engines(),
            QUERY_MEMORY_REGIONS => self.regions(),
            QUERY_HWCONFIG_BLOB => Reply(self.gpu.hwconfig()),
            _ => return item.length = -libc::EINVAL,
        };
        // SAFETY: the caller promises it.
        item.length = unsafe { reply.copy_to(item.data_ptr, item.length.max(0) as usize) } as i32;
    }

    /// Like Linux, this reports all subslices as one slice.
    fn topology(&self) -> Reply {
        let mask = |count: u32| {
            ((1_u64 << count) - 1).to_le_bytes()[..count.div_ceil(8) as usize].to_vec()
        };
        let [slices, subslices, eus] = [1, self.gpu.subslices, self.gpu.eus_per_subslice].map(mask);
        let mut reply = Reply::default();
        reply.push(TopologyInfo {
            flags: 0,
            max_slices: 1,
            max_subslices: self.gpu.subslices as u16,
            max_eus_per_subslice: self.gpu.eus_per_subslice as u16,
            subslice_offset: slices.len() as u16,
            subslice_stride: subslices.len() as u16,
            eu_offset: (slices.len() + subslices.len()) as u16,
            eu_stride: eus.len() as u16,
        });
        reply
            .0
            .extend([slices, subslices, eus.repeat(self.gpu.subslices as usize)].concat());
        reply
    }

    fn engines(&self) -> Reply {
        let engine = |(class, instance)| EngineInfo {
            engine: ClassInstance {
                class: class as u16,
                instance,
            },
            ..EngineInfo::default()
        };
        list(self.gpu.engines().map(engine).collect())
    }

    fn regions(&self) -> Reply {
        let region = |(class, size, used)| MemoryRegionInfo {
            region: ClassInstance { class, instance: 0 },
            probed_size: size,
            unallocated_size: size - used,
            probed_cpu_visible_size: size,
            unallocated_cpu_visible_size: size - used,
            ..MemoryRegionInfo::default()
        };
        let regions = [
            (MEMORY_CLASS_SYSTEM, SYSTEM_BYTES, 0),
            (MEMORY_CLASS_DEVICE, self.gpu.vram, self.storage.vram_used()),
        ];
        list(
            regions
                .into_iter()
                .filter(|&(_, size, _)| size > 0)
                .map(region)
                .collect(),
        )
    }

    fn create_object(&self, create: &mut GemCreate, placement: Placement) -> Result {
        create.size = create
            .size
            .checked_next_multiple_of(PAGE)
            .filter(|&size| size > 0)
            .ok_or(EINVAL)?;
        self.release_closed(&mut self.objects.lock());
        create.handle = self.track(
            self.storage
                .allocate(create.size, placement)
                .ok_or(ENOMEM)?,
        );
        Ok(())
    }

    fn track(&self, object: Object) -> u32 {
        let tracked = TrackedObject {
            object: Arc::new(object),
            address: None,
            uses: Vec::new(),
        };
        self.objects.lock().open.insert(tracked)
    }

    fn mmap_offset(&self, request: &mut GemMmapOffset) -> Result {
        let offset = self
            .objects
            .lock()
            .open
            .get(request.handle)?
            .object
            .mmap_offset();
        request.offset = offset.ok_or(Errno(libc::ENODEV))?;
        Ok(())
    }

    pub(super) fn close(&self, handle: u32) -> Result {
        let mut objects = self.objects.lock();
        let tracked = objects.open.remove(handle)?;
        objects.closed.push(tracked);
        self.release_closed(&mut objects);
        Ok(())
    }

    fn release_closed(&self, objects: &mut Objects) {
        for idle in objects
            .closed
            .extract_if(.., |tracked| have_finished(&tracked.uses))
        {
            if let Some(address) = idle
                .address
                .filter(|&address| self.space.holds(address, &idle.object))
            {
                self.space.unbind(address, idle.object.size());
            }
        }
    }

    fn get_context_parameter(&self, request: &mut ContextParam) -> Result {
        request.value = match request.param {
            CONTEXT_PARAM_GTT_SIZE => 1 << self.gpu.address_bits,
            CONTEXT_PARAM_VM => VM_ID.into(),
            CONTEXT_PARAM_PERSISTENCE => true.into(),
            CONTEXT_PARAM_SSEU => return Err(Errno(libc::ENODEV)),
            _ => return Err(EINVAL),
        };
        Ok(())
    }

    /// Only the engines matter to us, and the other parameters are accepted as they are.
    ///
    /// # Safety
    ///
    /// For the engines, `value` is the address of `size` bytes.
    unsafe fn set_context_parameter(&self, request: &ContextParam) -> Result {
        if request.param == CONTEXT_PARAM_ENGINES {
            // The engines follow the address of their extensions.
            let header = size_of::<u64>() as u32;
            let count = request.size.saturating_sub(header) / size_of::<ClassInstance>() as u32;
            // SAFETY: the caller promises it.
            let engines: &[ClassInstance] =
                unsafe { array(request.value + u64::from(header), count) };
            let is_compute = engines
                .iter()
                .any(|engine| engine.class == EngineClass::Compute as u16);
            self.contexts.lock().get(request.ctx_id)?.has_small_ring = !is_compute;
        }
        Ok(())
    }

    fn reset_stats(&self, stats: &mut ResetStats) -> Result {
        let is_guilty = self.contexts.lock().get(stats.ctx_id)?.queue.is_banned();
        (stats.reset_count, stats.batch_active, stats.batch_pending) = (0, is_guilty.into(), 0);
        Ok(())
    }

    /// # Safety
    ///
    /// The array of objects is valid.
    unsafe fn execute(&self, request: &Execbuffer) -> Result {
        let Context {
            queue,
            has_small_ring,
        } = self.contexts.lock().get(request.context as u32)?.clone();
        let has_room =
            || !has_small_ring || queue.unfinished() < SMALL_RING_BATCHES || queue.is_stopped();
        if !has_room() {
            Counter::Throttled.increment();
            PROGRESS.wait_until(None, has_room);
        }
        if queue.is_banned() {
            return Err(EIO);
        }
        // SAFETY: the caller promises it.
        let listed: &[ExecObject] = unsafe { array(request.buffers_ptr, request.buffer_count) };
        let start = listed.last().ok_or(EINVAL)?.offset + u64::from(request.batch_start_offset);

        let mut objects = self.objects.lock();
        for entry in listed {
            let TrackedObject {
                object, address, ..
            } = objects.open.get(entry.handle)?;
            if !self.space.holds(entry.offset, object) {
                self.space
                    .bind(entry.offset, object.clone(), 0, object.size());
                *address = Some(entry.offset);
            }
        }
        let batch = scheduler::submit(
            &queue,
            Batch {
                start,
                fences: Vec::new(),
            },
        );
        for entry in listed {
            let uses = &mut objects.open.get(entry.handle)?.uses;
            uses.retain(|(user, _)| !Arc::ptr_eq(user, &queue));
            uses.push((queue.clone(), batch));
        }
        Ok(())
    }

    fn wait(&self, wait: &GemWait) -> Result {
        let uses = self.objects.lock().open.get(wait.bo_handle)?.uses.clone();
        let is_idle = PROGRESS.wait_until(timeout(wait.timeout_ns), || have_finished(&uses));
        if is_idle { Ok(()) } else { Err(ETIME) }
    }
}

fn list<T: bytemuck::NoUninit>(items: Vec<T>) -> Reply {
    let mut reply = Reply::default();
    reply.push(ListHeader {
        count: items.len() as u32,
        reserved: [0; 3],
    });
    items.into_iter().for_each(|item| reply.push(item));
    reply
}

/// Where the extensions of a new object put it.
///
/// # Safety
///
/// The chain of extensions is valid.
unsafe fn placement(mut next: *const UserExtension) -> Placement {
    // SAFETY: the caller promises it, and an extension's name tells its type.
    unsafe {
        while !next.is_null() && (*next).name != GEM_CREATE_EXT_MEMORY_REGIONS {
            next = (*next).next_extension;
        }
        match next
            .cast::<MemoryRegions>()
            .as_ref()
            .map(|list| array(list.regions, list.num_regions))
        {
            Some(
                [
                    ClassInstance {
                        class: MEMORY_CLASS_DEVICE,
                        ..
                    },
                ],
            ) => Placement::Vram,
            _ => Placement::System,
        }
    }
}
