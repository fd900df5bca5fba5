//! A Unified Runtime queue and one of ours on the same context, list, memory and events.
//!
//! `scripts/check-intel-clients` builds the other half, `clients/shared_queue.c`, and runs each test in
//! a process of its own.

use std::ptr::null_mut;

use async_ze::raw::sys::*;
use async_ze::raw::{self, Ownership::Keep};
use async_ze::{Buffer, Device, InOut, Kernel, Queue};
use futures::FutureExt;
use futures::executor::block_on;

const WORDS: usize = 1024;
const BYTES: usize = WORDS * size_of::<u32>();

#[derive(Default)]
#[repr(C)]
struct Shared {
    device: ze_device_handle_t,
    context: ze_context_handle_t,
    list: ze_command_list_handle_t,
    memory: *mut u32,
}

/// Calls a function of the other half, with each argument's C type.
macro_rules! ur {
    ($name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {{
        let path = std::env::var_os("SHARED_QUEUE_LIBRARY").expect("SHARED_QUEUE_LIBRARY is set");
        // SAFETY: the library is the project's own, stays loaded, and has these signatures.
        unsafe {
            let library = std::mem::ManuallyDrop::new(libloading::Library::new(&path).unwrap());
            let function = library.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name));
            function.unwrap()($($argument),*)
        }
    }};
}

macro_rules! ze {
    ($device:ident.$name:ident($($argument:expr),*)) => {
        // SAFETY: the handles are live, and the pointers are to live values.
        let result = unsafe { raw::api(&$device.platform()).$name.unwrap()($($argument),*) };
        assert_eq!(result, ZE_RESULT_SUCCESS);
    };
}

/// Four commands, each side's in turn: they fill, we add on the same list, they copy after our
/// event, and we read after theirs. A gate holds back the first until all four are enqueued.
async fn relay(device: &Device, queue: &Queue, data: &Buffer<u32>, address: *mut u32) {
    let module = device
        .module(include_bytes!("../clients/kernels.spv"))
        .await
        .unwrap();
    // SAFETY: `add` updates one word for each work-item, and the grid is the buffer's length.
    let add: Kernel<(InOut<u32>, u32)> = unsafe { module.kernel("add") }.unwrap();
    let copied = device.alloc::<u32>(WORDS).await.unwrap();
    let copied_to = raw::pointer(&copied).await.unwrap().get();

    let (mut pool, mut gate) = Default::default();
    let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    let one = ze_event_pool_desc_t {
        flags,
        count: 1,
        ..Default::default()
    };
    ze!(device.zeEventPoolCreate(raw::context(device), &one, 0, null_mut(), &mut pool));
    ze!(device.zeEventCreate(pool, &Default::default(), &mut gate));

    ur!(fill(address => *mut u32, 5 => u32, BYTES => usize, gate => ze_event_handle_t));
    let added = queue.launch(&add, WORDS, (data, 10));
    let ours = raw::event(&added.event())
        .await
        .unwrap()
        .expect("the gate holds it back");
    let theirs = ur!(copy(
        copied_to => *mut u32, address => *mut u32, BYTES => usize, ours.get() => ze_event_handle_t
    ) -> ze_event_handle_t);
    // SAFETY: it is a host-visible event of this context, which the other half leaves alone.
    let theirs = unsafe { raw::adopt_event(device, theirs, Keep) }.unwrap();
    let mut read = device.queue().unwrap().after(&theirs).read(&copied);

    assert!((&mut read).now_or_never().is_none());
    ze!(device.zeEventHostSignal(gate));
    assert_eq!(read.await.unwrap(), [15; WORDS]);
    added.await.unwrap();
    ur!(finish());
    ze!(device.zeEventDestroy(gate));
    ze!(device.zeEventPoolDestroy(pool));
}

#[test]
#[ignore = "needs Unified Runtime: run scripts/check-intel-clients"]
fn we_work_on_unified_runtimes_handles() {
    let platform = Device::best().unwrap().platform();
    let mut shared = Shared::default();
    ur!(lend(&mut shared => *mut Shared, BYTES => usize));
    block_on(async {
        // SAFETY: the handles are live and belong together until `leave`, after they are released.
        let (device, queue, data) = unsafe {
            let context = raw::adopt_context(&platform, shared.context, &[shared.device], Keep);
            let device = context.unwrap().devices()[0].clone();
            let queue = raw::adopt_queue(&device, shared.list, Keep, Default::default());
            let data = raw::adopt_buffer(&device, shared.memory, WORDS, Keep);
            (device, queue.unwrap(), data.unwrap())
        };
        relay(&device, &queue, &data, shared.memory).await;
        drop((device, queue, data));
        raw::released(&platform).await;
    });
    ur!(leave());
}

#[test]
#[ignore = "needs Unified Runtime: run scripts/check-intel-clients"]
fn unified_runtime_works_on_our_handles() {
    block_on(async {
        let device = Device::best().unwrap();
        let (queue, data) = (device.queue().unwrap(), device.alloc(WORDS).await.unwrap());
        let shared = Shared {
            device: raw::device(&device),
            context: raw::context(&device),
            list: raw::list(&queue),
            memory: raw::pointer(&data).await.unwrap().get(),
        };
        ur!(borrow(&shared => *const Shared));
        relay(&device, &queue, &data, shared.memory).await;
        ur!(leave());
    });
}
