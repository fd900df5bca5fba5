//! When access between GPUs is granted. The GPU at hand passes for three that are linked.

use std::cell::RefCell;
use std::ffi::c_int;

use super::mock::{MockLibrary, real};
use super::*;
use crate::cuda::sys::*;

const SUCCESS: CUresult = CUresult(0);
const TOO_MANY_PEERS: CUresult = CUresult(711);

/// The GPU that CUDA refuses to grant anything.
const REFUSED: DeviceIndex = DeviceIndex(2);
const OTHER: DeviceIndex = DeviceIndex(1);

thread_local! {
    /// The GPUs for which access to a pool was asked, in order.
    static ASKED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Replaces a function with one that has this body.
macro_rules! replace {
    ($table:ident.$name:ident($($parameter:ident: $type:ty),*) $body:block) => {{
        unsafe extern "C" fn replacement($($parameter: $type),*) -> CUresult {
            // SAFETY: the arguments are those of the function that this replaces.
            unsafe { $body }
        }
        $table.$name = replacement;
    }};
}

fn three_gpus() -> MockLibrary {
    ASKED.take();
    MockLibrary::new(|table| {
        replace!(table.cuDeviceGetCount(count: *mut c_int) {
            *count = 3;
            SUCCESS
        });
        replace!(table.cuDeviceGet(device: *mut CUdevice, ordinal: c_int) {
            *device = ordinal;
            SUCCESS
        });
        replace!(table.cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice) {
            *can = (device != peer).into();
            SUCCESS
        });
        replace!(table.cuDeviceGetName(name: *mut std::ffi::c_char, len: c_int, _d: CUdevice) {
            (real().cuDeviceGetName)(name, len, 0)
        });
        replace!(table.cuDeviceGetUuid_v2(uuid: *mut CUuuid, _d: CUdevice) {
            (real().cuDeviceGetUuid_v2)(uuid, 0)
        });
        replace!(table.cuDeviceTotalMem_v2(bytes: *mut usize, _d: CUdevice) {
            (real().cuDeviceTotalMem_v2)(bytes, 0)
        });
        replace!(table.cuDeviceGetAttribute(to: *mut c_int, of: CUdevice_attribute, _d: CUdevice) {
            (real().cuDeviceGetAttribute)(to, of, 0)
        });
        replace!(table.cuDevicePrimaryCtxRetain(context: *mut CUcontext, _d: CUdevice) {
            (real().cuDevicePrimaryCtxRetain)(context, 0)
        });
        replace!(table.cuMemPoolCreate(pool: *mut CUmemoryPool, given: *const CUmemPoolProps) {
            let mut properties = *given;
            properties.location.id = 0;
            (real().cuMemPoolCreate)(pool, &properties)
        });
        replace!(table.cuMemPoolSetAccess(pool: CUmemoryPool, of: *const CUmemAccessDesc, n: usize) {
            let mut wishes = std::slice::from_raw_parts(of, n).to_vec();
            let gpus: Vec<_> = wishes.iter().map(|wish| wish.location.id as usize).collect();
            ASKED.with_borrow_mut(|asked| asked.extend(&gpus));
            wishes[0].location.id = 0;
            match gpus.contains(&REFUSED.0) {
                true => TOO_MANY_PEERS,
                false => (real().cuMemPoolSetAccess)(pool, wishes.as_ptr(), 1),
            }
        });
    })
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn access_is_granted_once_when_it_is_asked_for_and_a_refusal_only_answers_no() {
    let _turn = Rig::new();
    let _mock = three_gpus();
    let engine = crate::cuda::open().unwrap();
    let _memory = engine.allocate(GPU, MemoryKind::Device, 4, 4).unwrap();
    assert_eq!(ASKED.take(), [0; 0]);
    for _ in 0..2 {
        assert!(engine.can_access_peer(OTHER, GPU));
        assert!(!engine.can_access_peer(REFUSED, GPU));
    }
    assert_eq!(ASKED.take(), [OTHER.0, REFUSED.0]);
    engine.status(GPU).unwrap();
    engine.allocate(REFUSED, MemoryKind::Device, 4, 4).unwrap();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_transfer_that_did_not_ask_is_granted_access_to_the_memory_of_another_gpu() {
    let mut rig = Rig::new();
    let _mock = three_gpus();
    let engine = crate::cuda::open().unwrap();
    let mut stream = engine.stream(OTHER, Priority::Normal).unwrap();
    let memory = [GPU, OTHER, REFUSED].map(|gpu| engine.allocate(gpu, MemoryKind::Device, 4, 4));
    let [first, own, third] = memory.each_ref().map(|m| m.as_ref().unwrap().address());
    let (to, len, pattern) = (own, 4, Pattern::from_slice(&[7]));
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { stream.transfer(&Transfer::Fill { to, len, pattern }) }.unwrap();
    let pageable = [7_u8; 4];
    let others = [MemoryKind::Host, MemoryKind::Shared].map(|kind| rig.holding(kind, &pageable));
    let others = others.each_ref().map(|memory| memory.address());
    for from in others.into_iter().chain([pageable.as_ptr().into()]) {
        // SAFETY: the test keeps the memory until the stream has finished.
        unsafe { stream.transfer(&Transfer::Copy { to, from, len }) }.unwrap();
    }
    assert_eq!(ASKED.take(), [0; 0]);

    let copy = |to, from| Transfer::Copy { to, from, len };
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { stream.transfer(&copy(first, own)) }.unwrap();
    assert_eq!(ASKED.take(), [OTHER.0]);
    let nodes = [node(NodeKind::Transfer(copy(third, first)), &[])];
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { stream.replay(&*engine.graph(OTHER, &nodes).unwrap()) }.unwrap();
    assert_eq!(ASKED.take(), [OTHER.0]);

    let event = engine.event(OTHER, Timestamps::Off).unwrap();
    stream.record(&*event).unwrap();
    event.wait(None).unwrap();
    assert_eq!(rig.read(third, 4), [7; 4]);
}
