//! The ioctls of `xe`, where objects are bound into an address space once, apart from any batch.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::xe_abi::*;
use super::{
    Argument, EINVAL, EIO, ENOMEM, ETIME, Errno, Handles, Reply, Result, array, timeout, unknown,
};
use crate::gpu::Gpu;
use crate::memory::{AddressSpace, Object, PAGE, Placement, SYSTEM_BYTES, Storage};
use crate::queue::{Batch, PROGRESS, Queue, UserFence};
use crate::streamer::Comparison;
use crate::{clock, scheduler};

/// The bits of the two memory regions in a placement. Each region's instance is its class.
const SYSTEM_REGION: u32 = 1 << MEM_REGION_CLASS_SYSMEM;
const VRAM_REGION: u32 = 1 << MEM_REGION_CLASS_VRAM;
const VRAM_PAGE: u64 = 64 << 10;
const L3_BANKS: u32 = 16;

pub struct Xe {
    gpu: &'static Gpu,
    storage: Arc<Storage>,
    objects: Mutex<Handles<Arc<Object>>>,
    spaces: Mutex<Handles<Arc<AddressSpace>>>,
    queues: Mutex<Handles<Arc<Queue>>>,
}

impl Xe {
    pub fn new(gpu: &'static Gpu, storage: Arc<Storage>) -> Self {
        Self {
            gpu,
            storage,
            objects: Mutex::default(),
            spaces: Mutex::default(),
            queues: Mutex::default(),
        }
    }

    /// # Safety
    ///
    /// The argument is valid for the request, and so are the addresses in it.
    pub(super) unsafe fn answer(&self, request: u8, argument: Argument) -> Result {
        // SAFETY: each request is given the structure that Linux defines for it.
        unsafe {
            match request {
                DEVICE_QUERY => self.query(argument.get()?),
                GEM_CREATE => self.create_object(argument.get()?),
                GEM_MMAP_OFFSET => self.mmap_offset(argument.get()?),
                VM_CREATE => self.create_space(argument.get()?),
                VM_DESTROY => self
                    .spaces
                    .lock()
                    .remove(argument.get::<Destroy>()?.id)
                    .map(drop),
                VM_BIND => self.bind(argument.get()?),
                EXEC_QUEUE_CREATE => self.create_queue(argument.get()?),
                EXEC_QUEUE_DESTROY => self
                    .queues
                    .lock()
                    .remove(argument.get::<Destroy>()?.id)
                    .map(|queue| queue.destroy()),
                EXEC_QUEUE_GET_PROPERTY => self.queue_property(argument.get()?),
                EXEC => self.exec(argument.get()?),
                WAIT_USER_FENCE => self.wait(argument.get()?),
                _ => unknown("xe", request),
            }
        }
    }

    /// Its bindings keep an object alive after this.
    pub(super) fn close(&self, handle: u32) -> Result {
        self.objects.lock().remove(handle).map(drop)
    }

    fn queue(&self, id: u32) -> Result<Arc<Queue>> {
        self.queues.lock().get(id).cloned()
    }

    /// # Safety
    ///
    /// `data` has `size` bytes.
    unsafe fn query(&self, query: &mut DeviceQuery) -> Result {
        let reply = match query.query {
            QUERY_ENGINES => self.engines(),
            QUERY_MEM_REGIONS => self.regions(),
            QUERY_CONFIG => self.config(),
            QUERY_GT_LIST => self.gts(),
            QUERY_HWCONFIG => Reply(self.gpu.hwconfig()),
            QUERY_GT_TOPOLOGY => self.topology(),
            QUERY_ENGINE_CYCLES => {
                let is_given = query.size as usize >= size_of::<EngineCycles>();
                // SAFETY: the data of this query starts out as the question.
                let question = unsafe { array(query.data, is_given.into()) };
                self.cycles(question.first().copied().unwrap_or_default())
            }
            // The driver tries the queries of newer kernels, and does without them.
            _ => return Err(EINVAL),
        };
        // SAFETY: the caller promises it.
        query.size = unsafe { reply.copy_to(query.data, query.size as usize) } as u32;
        Ok(())
    }

    fn engines(&self) -> Reply {
        let engine = |(class, engine_instance)| Engine {
            engine_class: class as u16,
            engine_instance,
            ..Engine::default()
        };
        list(self.gpu.engines().map(engine).collect())
    }

    fn regions(&self) -> Reply {
        let system = MemRegion {
            mem_class: MEM_REGION_CLASS_SYSMEM,
            instance: MEM_REGION_CLASS_SYSMEM,
            min_page_size: PAGE as u32,
            total_size: SYSTEM_BYTES,
            ..MemRegion::default()
        };
        let vram = MemRegion {
            mem_class: MEM_REGION_CLASS_VRAM,
            instance: MEM_REGION_CLASS_VRAM,
            min_page_size: VRAM_PAGE as u32,
            total_size: self.gpu.vram,
            used: self.storage.vram_used(),
            cpu_visible_size: self.gpu.vram,
            cpu_visible_used: self.storage.vram_used(),
            ..MemRegion::default()
        };
        list(
            [system, vram]
                .into_iter()
                .filter(|region| region.total_size > 0)
                .collect(),
        )
    }

    fn config(&self) -> Reply {
        let has_vram = self.gpu.vram > 0;
        let config = Config {
            rev_and_device_id: u64::from(self.gpu.pci_revision) << 16 | u64::from(self.gpu.pci_id),
            flags: if has_vram { CONFIG_FLAG_HAS_VRAM } else { 0 },
            min_alignment: if has_vram { VRAM_PAGE } else { PAGE },
            va_bits: self.gpu.address_bits.into(),
            max_exec_queue_priority: EXEC_QUEUE_PRIORITY_HIGH,
        };
        list(bytemuck::cast_slice::<Config, u64>(&[config]).to_vec())
    }

    fn gts(&self) -> Reply {
        let (near, far) = if self.gpu.vram > 0 {
            (VRAM_REGION, SYSTEM_REGION)
        } else {
            (SYSTEM_REGION, 0)
        };
        list(vec![Gt {
            reference_clock: clock::HERTZ,
            near_mem_regions: near.into(),
            far_mem_regions: far.into(),
            ip_ver_major: self.gpu.ip.major,
            ip_ver_minor: self.gpu.ip.minor,
            ip_ver_rev: self.gpu.ip.revision,
            ..Gt::default()
        }])
    }

    fn topology(&self) -> Reply {
        let gpu = self.gpu;
        let has_wide_eus = gpu.eus_per_subslice == 8;
        let counts = [
            (
                TOPO_DSS_GEOMETRY,
                if gpu.render_engines > 0 {
                    gpu.subslices
                } else {
                    0
                },
            ),
            (TOPO_DSS_COMPUTE, gpu.subslices),
            (TOPO_L3_BANK, L3_BANKS),
            (
                if has_wide_eus {
                    TOPO_SIMD16_EU_PER_DSS
                } else {
                    TOPO_EU_PER_DSS
                },
                gpu.eus_per_subslice,
            ),
        ];
        let mut reply = Reply::default();
        for (kind, count) in counts {
            reply.push(TopologyMask {
                gt_id: 0,
                kind,
                num_bytes: size_of::<u64>() as u32,
                mask: (1 << count) - 1,
            });
        }
        reply
    }

    fn cycles(&self, question: EngineCycles) -> Reply {
        let mut reply = Reply::default();
        reply.push(EngineCycles {
            width: self.gpu.timestamp_bits,
            engine_cycles: clock::ticks(),
            cpu_timestamp: clock::nanoseconds(question.clockid),
            cpu_delta: 0,
            ..question
        });
        reply
    }

    fn create_object(&self, create: &mut GemCreate) -> Result {
        if create.size == 0 || !create.size.is_multiple_of(PAGE) {
            return Err(EINVAL);
        }
        let placement = if create.placement == VRAM_REGION {
            Placement::Vram
        } else {
            Placement::System
        };
        let object = self
            .storage
            .allocate(create.size, placement)
            .ok_or(ENOMEM)?;
        create.handle = self.objects.lock().insert(Arc::new(object));
        Ok(())
    }

    fn mmap_offset(&self, request: &mut GemMmapOffset) -> Result {
        request.offset = match request.flags {
            MMAP_OFFSET_FLAG_PCI_BARRIER => 0,
            _ => self
                .objects
                .lock()
                .get(request.handle)?
                .mmap_offset()
                .ok_or(EINVAL)?,
        };
        Ok(())
    }

    fn create_space(&self, create: &mut VmCreate) -> Result {
        // Our GPU cannot recover from a page fault.
        if create.flags & VM_CREATE_FLAG_FAULT_MODE != 0 {
            return Err(EINVAL);
        }
        create.vm_id = self
            .spaces
            .lock()
            .insert(Arc::new(AddressSpace::new(self.gpu.address_bits)));
        Ok(())
    }

    /// # Safety
    ///
    /// The arrays, the fences and the user pointers are valid.
    unsafe fn bind(&self, request: &VmBind) -> Result {
        let space = self.spaces.lock().get(request.vm_id)?.clone();
        let operations = match request.num_binds {
            1 => std::slice::from_ref(&request.bind),
            // SAFETY: the caller promises it.
            count => unsafe { array(request.bind.extensions, count) },
        };
        for &VmBindOp {
            op,
            obj,
            offset_or_userptr,
            range,
            addr,
            ..
        } in operations
        {
            log!(
                Ioctls,
                "bind operation {op} at {addr:#x} for {range:#x} bytes, of object {obj} at {offset_or_userptr:#x}"
            );
            match op {
                VM_BIND_OP_MAP => {
                    let object = self.objects.lock().get(obj)?.clone();
                    if offset_or_userptr.saturating_add(range) > object.size() {
                        return Err(EINVAL);
                    }
                    space.bind(addr, object, offset_or_userptr, range);
                }
                VM_BIND_OP_MAP_USERPTR => {
                    // SAFETY: the caller promises it.
                    let object = unsafe { Object::user_pointer(offset_or_userptr, range) };
                    space.bind(addr, Arc::new(object), 0, range);
                }
                VM_BIND_OP_UNMAP => space.unbind(addr, range),
                VM_BIND_OP_PREFETCH => {}
                _ => give_up!("unknown bind operation {op}"),
            }
        }
        // SAFETY: the caller promises it.
        unsafe {
            for fence in user_fences(request.syncs, request.num_syncs) {
                AtomicU64::from_ptr(fence.address as _).store(fence.value, SeqCst);
            }
        }
        Ok(())
    }

    fn create_queue(&self, create: &mut ExecQueueCreate) -> Result {
        let space = self.spaces.lock().get(create.vm_id)?.clone();
        create.exec_queue_id = self.queues.lock().insert(Queue::new(space));
        Ok(())
    }

    fn queue_property(&self, request: &mut ExecQueueGetProperty) -> Result {
        if request.property != EXEC_QUEUE_GET_PROPERTY_BAN {
            return Err(EINVAL);
        }
        request.value = self.queue(request.exec_queue_id)?.is_banned().into();
        Ok(())
    }

    /// # Safety
    ///
    /// The array of syncs is valid.
    unsafe fn exec(&self, exec: &Exec) -> Result {
        let queue = self.queue(exec.exec_queue_id)?;
        if queue.is_banned() {
            return Err(Errno(libc::ECANCELED));
        }
        // SAFETY: the caller promises it.
        let fences = unsafe { user_fences(exec.syncs, exec.num_syncs) };
        scheduler::submit(
            &queue,
            Batch {
                start: exec.address,
                fences,
            },
        );
        Ok(())
    }

    /// # Safety
    ///
    /// The fence is a valid qword.
    unsafe fn wait(&self, wait: &WaitUserFence) -> Result {
        use Comparison::*;
        let comparisons = [Equal, NotEqual, Greater, GreaterOrEqual, Less, LessOrEqual];
        let comparison = comparisons.get(usize::from(wait.op)).ok_or(EINVAL)?;
        if wait.flags != 0 || !wait.addr.is_multiple_of(8) {
            return Err(EINVAL);
        }
        // SAFETY: the caller promises it.
        let fence = unsafe { AtomicU64::from_ptr(wait.addr as _) };
        let queue = (wait.exec_queue_id != 0)
            .then(|| self.queue(wait.exec_queue_id))
            .transpose()?;
        let mut result = Err(ETIME);
        PROGRESS.wait_until(timeout(wait.timeout), || {
            if comparison.holds(fence.load(SeqCst) & wait.mask, wait.value & wait.mask) {
                result = Ok(());
            } else if queue.as_ref().is_some_and(|queue| queue.is_banned()) {
                result = Err(EIO);
            }
            result != Err(ETIME)
        });
        result
    }
}

fn list<T: bytemuck::NoUninit>(items: Vec<T>) -> Reply {
    let mut reply = Reply::default();
    reply.push(ListHeader {
        count: items.len() as u32,
        pad: 0,
    });
    items.into_iter().for_each(|item| reply.push(item));
    reply
}

/// # Safety
///
/// `count` syncs are at `address`.
unsafe fn user_fences(address: u64, count: u32) -> Vec<UserFence> {
    let fence = |sync: &SyncPoint| match sync.kind {
        SYNC_TYPE_USER_FENCE => UserFence {
            address: sync.addr,
            value: sync.timeline_value,
        },
        kind => give_up!("unknown type of sync {kind}"),
    };
    // SAFETY: the caller promises it.
    unsafe { array(address, count) }.iter().map(fence).collect()
}
