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
        let x = bench.holding(&[0_u32]);
        let makers: [(_, &dyn Fn() -> Result<()>); 4] = [
            (Function::zeEventPoolCreate, &|| {
                bench.another_queue().launch(&bench.nothing, 1, ()).wait()
            }),
            (Function::zeKernelCreate, &|| {
                bench.another_queue().launch(&bench.add, 1, (1, &x)).wait()
            }),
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
            rig.fail_every(function, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
            assert_error(make(), ErrorKind::OutOfMemory, &[&format!("{function:?}")]);
            assert_eq!(rig.live(HandleKind::Memory), 1);
            rig.clear_faults();
            rig.fail_next(function, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
            make().unwrap();
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_or_a_map_takes_the_host_memory_that_another_device_keeps() {
    const LEN: usize = 96 << 20;
    type Get = fn(&Bench, &Buffer<u8>) -> Result<u8>;
    let gets: [Get; 2] = [
        |bench, x| Ok(bench.queue.read(x).wait()?[LEN - 1]),
        |_, x| Ok(wait(x.map())?[LEN - 1]),
    ];
    for get in gets {
        // With one arena, the allocator has no address space in reserve. AddressSanitizer is to
        // unmap what is freed, and to let an allocation fail.
        let variables = [
            ("ASYNC_ZE_DEVICE", "cpu"),
            ("MALLOC_ARENA_MAX", "1"),
            (
                "ASAN_OPTIONS",
                "allocator_may_return_null=1:quarantine_size_mb=0",
            ),
        ];
        in_child(&variables, || {
            let rig = Rig::with(|driver| driver.memory(4 << 30));
            let (bench, keeper) = (Bench::new(), rig.devices().remove(0));
            let x = bench.zeros(LEN);
            bench.queue.fill(&x, 7).wait().unwrap();
            drop(wait(keeper.alloc::<u8>(4 * LEN)).unwrap());
            rig.settle();
            assert_eq!(with_address_space(LEN / 2, || get(&bench, &x)).unwrap(), 7);
        });
    }
}
