//! Running out of memory. That empties every cache of the process, so each test runs in a child.

use async_ze::Context;
use async_ze::raw::sys::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
use async_ze::testing::{Function, HandleKind};

use crate::child::in_child;
use crate::common::*;

#[test]
fn cached_memory_is_given_back_before_memory_runs_out() {
    in_child(&[], || {
        let rig = Rig::with(|driver| driver.memory(16 << 20));
        let bench = rig.bench();
        drop(bench.zeros::<u8>(2 << 20));
        assert_eq!(rig.live(HandleKind::Memory), 1);
        let most = bench.zeros::<u8>(15 << 20);
        assert_eq!(rig.live(HandleKind::Memory), 1);
        assert_error(
            wait(bench.device.alloc::<u8>(2 << 20)),
            ErrorKind::OutOfMemory,
            &["allocation of 2097152 `u8`", "zeMemAllocDevice"],
        );
        drop(most);
        bench.zeros::<u8>(2 << 20);
    });
}

#[test]
fn another_context_gives_back_what_it_keeps_even_while_that_is_in_use() {
    in_child(&[], || {
        let rig = Rig::with(|driver| driver.memory(16 << 20));
        let bench = rig.bench();
        let other = Context::new(&[&bench.device]).unwrap().devices()[0].clone();
        let allocate = || other.alloc::<u8>(15 << 20);
        drop(bench.zeros::<u8>(2 << 20));
        drop(wait(allocate()).unwrap());
        rig.settle();

        let used = bench.zeros::<u8>(2 << 20);
        rig.hold(0);
        bench.queue.fill(&used, 1).detach();
        drop(used);
        let (tries, mut most) = (rig.calls(Function::zeMemAllocDevice), Box::pin(allocate()));
        while rig.calls(Function::zeMemAllocDevice) < tries + 3 {
            assert!(is_pending(&mut most));
        }
        rig.release(0);
        wait(most).unwrap();
    });
}

#[test]
fn the_drivers_objects_are_tried_again_without_what_is_kept() {
    in_child(&[], || {
        let rig = Rig::new();
        let bench = rig.bench();
        let makers: [(_, &dyn Fn() -> Result<()>); 2] = [
            (Function::zeModuleCreate, &|| {
                wait(bench.device.module(spirv!("basic"))).map(drop)
            }),
            (Function::zeCommandListCreateImmediate, &|| {
                bench.device.queue().map(drop)
            }),
        ];
        for (function, make) in makers {
            drop(bench.zeros::<u8>(1 << 20));
            rig.settle();
            rig.fail_next(function, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
            make().unwrap();
            assert_eq!(
                (rig.faulted().last(), rig.live(HandleKind::Memory)),
                (Some(&function), 0)
            );
        }
    });
}
