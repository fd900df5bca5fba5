//! Shared memory where CUDA lets the host touch no managed memory while any kernel runs.

use std::ffi::c_int;

use super::mock::{MockLibrary, real};
use super::*;
use crate::cuda::operation::{PointerKind, pointer_kind};
use crate::cuda::sys::*;

/// Answers as on WSL, Windows and Jetson.
unsafe extern "C" fn without_concurrent_access(
    value: *mut c_int,
    attribute: CUdevice_attribute,
    device: CUdevice,
) -> CUresult {
    // SAFETY: the arguments are those of the function that this replaces.
    unsafe {
        let result = (real().cuDeviceGetAttribute)(value, attribute, device);
        if attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS {
            *value = 0;
        }
        result
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn shared_memory_is_pinned_where_managed_memory_is_not_concurrent() {
    let mut rig = Rig::new();
    let _mock = MockLibrary::new(|table| table.cuDeviceGetAttribute = without_concurrent_access);
    let engine = crate::cuda::open().unwrap();
    let shared = || engine.allocate(GPU, MemoryKind::Shared, 4, 4).unwrap();
    let (number, copy) = (shared(), shared());
    let (from, to) = (number.address(), copy.address());
    assert!(pointer_kind(from).unwrap() == PointerKind::Pinned);
    assert!(engine.devices()[GPU.0].concurrent_shared_access);

    let nodes = [
        node(
            NodeKind::Launch(launch("append_digit", 1, &[from.0, 2])),
            &[],
        ),
        node(
            NodeKind::Transfer(Transfer::Copy { to, from, len: 4 }),
            &[0],
        ),
    ];
    let graph = engine.graph(GPU, &nodes).unwrap();
    let gate = Gate::before(&mut rig);
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.replay(&*graph) }.unwrap();
    // SAFETY: the memory is aligned and the host's, and the gate holds back all that uses it.
    unsafe { from.pointer::<u32>().write(4) };
    drop(gate);
    rig.finish();
    // SAFETY: as above, and the stream has finished.
    assert_eq!(unsafe { to.pointer::<u32>().read() }, 42);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn shared_memory_is_managed_where_that_is_concurrent() {
    let _turn = Rig::new();
    let concurrent = (crate::cuda::Device::all().unwrap().iter()).all(|device| {
        let attribute = device.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
        attribute.unwrap() != 0
    });
    let memory = allocate(MemoryKind::Shared, 4);
    let managed = pointer_kind(memory.address()).unwrap() == PointerKind::Managed;
    assert_eq!(managed, concurrent);
}
