//! Waiting is cheap, as far as counting can show. The benchmarks measure it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use async_ze::testing::Function;

use crate::common::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_long_wait_is_left_to_the_reactor_which_wakes_the_task_once() {
    let rig = Rig::new();
    let (bench, wakes) = (rig.bench(), Arc::<Wakes>::default());
    let waker = Waker::from(wakes.clone());
    rig.hold(0);
    let mut launch = Box::pin(bench.queue.launch(&bench.nothing, 1, ()));
    // The task asks to be polled again only for a while, and the reactor may ask once more for it.
    let is_left_alone = |_| {
        while launch
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
            && wakes.0.swap(0, Relaxed) > 0
        {}
        (0..5).for_each(|_| rig.pause_next(Function::zeEventHostSynchronize).wait());
        wakes.0.swap(0, Relaxed) == 0
    };
    assert!((0..2).any(is_left_alone));
    rig.release(0);
    while wakes.0.load(Relaxed) == 0 {
        std::thread::yield_now();
    }
    assert!(!is_pending(&mut launch));
    assert_eq!(wakes.0.load(Relaxed), 1);
}

#[test]
fn finished_work_is_noticed_by_the_first_poll_with_one_call_for_all_of_it() {
    let rig = Rig::with(|driver| driver.dry_run());
    let bench = rig.bench();
    // The reactor may look in between, so the best of several rounds counts.
    let round = || {
        let before = [
            Function::zeEventQueryStatus,
            Function::zeEventHostSynchronize,
        ]
        .map(|function| (function, rig.calls(function)));
        (0..50).for_each(|_| bench.queue.launch(&bench.nothing, 1, ()).detach());
        let was_pending = is_pending(&mut bench.queue.finish());
        bench.queue.finish().wait().unwrap();
        (
            was_pending,
            before.map(|(function, before)| rig.calls(function) - before),
        )
    };
    assert!((0..1_000).any(|_| round() == (false, [0, 1])));
}

#[test]
fn a_wait_behind_another_yields_once_before_it_queries() {
    let rig = Rig::new();
    let bench = rig.bench();
    rig.hold(0);
    let mut first = bench.queue.launch(&bench.nothing, 1, ());
    assert!(is_pending(&mut first));
    let round = || {
        let mut next = bench.queue.launch(&bench.nothing, 1, ());
        [(); 2].map(|()| {
            let before = rig.calls(Function::zeEventHostSynchronize);
            assert!(is_pending(&mut next));
            rig.calls(Function::zeEventHostSynchronize) > before
        })
    };
    // The reactor looks now and then too.
    assert!((0..200).filter(|_| round() == [false, true]).count() > 20);
    rig.release(0);
    first.wait().unwrap();
}

#[test]
fn a_queue_that_is_idle_or_behind_a_gate_costs_no_driver_call() {
    let (rig, busy) = (Rig::new(), Rig::new());
    let (bench, (gate, opened)) = (rig.bench(), Gate::new());
    bench.queue.launch(&bench.nothing, 1, ()).wait().unwrap();
    let mut held = bench
        .another_queue()
        .after(&opened)
        .launch(&bench.nothing, 1, ());
    assert!(is_pending(&mut held));
    let calls = rig.total_calls();

    // The one reactor goes round many times for another driver.
    let other = busy.bench();
    busy.hold(0);
    let launch = other.queue.launch(&other.nothing, 1, ());
    (0..10).for_each(|_| busy.pause_next(Function::zeEventHostSynchronize).wait());
    busy.release(0);
    assert_eq!(rig.total_calls(), calls);
    gate.open();
    launch.wait().and(held.wait()).unwrap();
}

#[test]
fn a_warm_launch_sets_only_what_has_changed() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.holding(&[0_u32; 4]);
    let setters = [
        Function::zeKernelSetArgumentValue,
        Function::zeKernelSetGroupSize,
        Function::zeKernelSuggestGroupSize,
    ];
    let calls_of = |k, x: &Buffer<u32>| {
        let before = setters.map(|function| rig.calls(function));
        bench.queue.launch(&bench.add, 4, (k, x)).wait().unwrap();
        std::array::from_fn::<_, 3, _>(|index| rig.calls(setters[index]) - before[index])
    };
    assert_eq!(
        [calls_of(1, &x), calls_of(1, &x), calls_of(2, &x)],
        [[2, 1, 1], [0, 0, 0], [1, 0, 0]]
    );

    // Another allocation is another argument, even at the same address.
    let address = x.device_address();
    // The feeder of its upload may still hold it.
    drop(x);
    rig.settle();
    let reused = bench.holding(&[0_u32; 4]);
    assert_eq!(
        (reused.device_address(), calls_of(2, &reused)),
        (address, [1, 0, 0])
    );
}
