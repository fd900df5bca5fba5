//! Building a module for further devices: what a slow or failed build costs everybody else.

use async_ze::ModuleOptions;
use async_ze::raw::sys::{
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
    ZE_RESULT_ERROR_UNKNOWN,
};
use async_ze::testing::Function::zeModuleCreate;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::common::*;

fn queue_of(rig: &Rig) -> Queue {
    rig.devices()[0].queue().unwrap()
}

#[test]
fn a_slow_build_holds_up_no_other_device() {
    let rigs = [(); 3].map(|()| Rig::new());
    let bench = rigs[0].bench();
    let paused = rigs[1].pause_next(zeModuleCreate);
    let mut slow = queue_of(&rigs[1]).launch(&bench.nothing, 1, ());
    paused.wait();
    (queue_of(&rigs[2]).launch(&bench.nothing, 1, ()).wait()).unwrap();
    assert!(is_pending(&mut slow));
    drop(paused);
    slow.wait().unwrap();
}

#[test]
fn more_queues_than_the_pool_has_threads_wait_for_one_build_and_starve_nobody() {
    let (home, abroad) = (Rig::new(), Rig::new());
    let (bench, device) = (home.bench(), abroad.devices().remove(0));
    let queues: Vec<_> = (0..300).map(|_| device.queue().unwrap()).collect();
    let paused = abroad.pause_next(zeModuleCreate);
    let launches: Vec<_> = (queues.iter())
        .map(|queue| queue.launch(&bench.nothing, 1, ()))
        .collect();
    paused.wait();
    let data = vec![7_u8; 4 << 20];
    assert!(bench.read(&bench.holding(&data)) == data);
    drop(paused);
    (launches.into_iter()).for_each(|launch| launch.wait().unwrap());
    assert_eq!(abroad.calls(zeModuleCreate), 1);
}

#[test]
fn more_modules_at_once_than_the_pool_has_threads_starve_nobody() {
    let (home, abroad) = (Rig::new(), Rig::new());
    let (bench, device) = (home.bench(), abroad.devices().remove(0));
    let object = wait(device.compile(spirv!("basic"), ModuleOptions::new())).unwrap();
    let binary = wait(
        wait(device.module(spirv!("basic")))
            .unwrap()
            .native_binary(),
    )
    .unwrap();
    let ways: [&dyn Fn() -> LocalBoxFuture<'static, _>; 3] = [
        &|| device.module(spirv!("basic")).boxed_local(),
        &|| device.link(&[&object]).boxed_local(),
        &|| {
            // SAFETY: the driver has just made the binary.
            unsafe { device.module_from_native(binary.clone(), ModuleOptions::new()) }.boxed_local()
        },
    ];
    for build in ways {
        let paused: Vec<_> = (0..300)
            .map(|_| abroad.pause_next(zeModuleCreate))
            .collect();
        let mut modules: Vec<_> = (0..300).map(|_| build()).collect();
        paused[0].wait();
        let data = vec![7_u8; 4 << 20];
        assert!(bench.read(&bench.holding(&data)) == data);
        modules.truncate(1);
        drop(paused);
        wait(modules.remove(0)).unwrap();
        abroad.clear_faults();
    }
}

#[test]
fn a_module_that_does_not_build_is_not_built_for_every_launch() {
    let (home, abroad) = (Rig::new(), Rig::new());
    let (bench, queue) = (home.bench(), queue_of(&abroad));
    abroad.fail_every(zeModuleCreate, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    let launches: Vec<_> = (0..100)
        .map(|_| queue.launch(&bench.nothing, 1, ()))
        .collect();
    for launch in launches {
        assert_error(launch.wait(), ErrorKind::Build, &["building for"]);
    }
    assert_eq!(abroad.calls(zeModuleCreate), 2);
    bench.queue.launch(&bench.nothing, 1, ()).wait().unwrap();
}

#[test]
fn a_build_that_failed_for_a_passing_cause_is_tried_again() {
    for (code, times) in [
        (ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, 3),
        (ZE_RESULT_ERROR_UNKNOWN, 3),
        (ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, 1),
    ] {
        let (home, abroad) = (Rig::new(), Rig::new());
        let (bench, queue) = (home.bench(), queue_of(&abroad));
        abroad.fail_every(zeModuleCreate, code);
        for _ in 0..times {
            let error = queue.launch(&bench.nothing, 1, ()).wait().unwrap_err();
            assert_eq!(error.driver_code(), Some(code.0));
        }
        abroad.clear_faults();
        queue.launch(&bench.nothing, 1, ()).wait().unwrap();
    }
}
