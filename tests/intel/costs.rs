//! What warm commands cost Linux's driver and the GPU. `scripts/bench intel` has the same work.

use crate::child::in_child;
use crate::common::*;
use crate::stand_in::StandIn;

const COUNTS: [&std::ffi::CStr; 4] = [c"ioctls", c"submissions", c"stalls", c"semaphores"];

/// The most of each of the [`COUNTS`] for a launch, a replay of ten, a round trip, and two launches
/// on different queues of which one waits for the other.
fn budgets() -> [[u64; 4]; 4] {
    let setting = |name| std::env::var(format!("INTEL_STAND_IN_{name}")).unwrap();
    match (&*setting("GPU"), &*setting("INTERFACE")) {
        ("bmg", "xe") => [[0, 0, 0, 1], [0, 0, 3, 10], [0, 0, 0, 5], [0, 0, 0, 3]],
        ("lnl" | "ptl", "xe") => [[0, 0, 1, 2], [0, 0, 13, 1], [0, 0, 7, 6], [0, 0, 2, 5]],
        ("dg2", "xe") => [[0, 0, 1, 2], [0, 0, 13, 1], [0, 0, 2, 3], [0, 0, 2, 5]],
        ("mtl", "xe") => [[0, 0, 1, 2], [0, 0, 13, 1], [0, 0, 5, 4], [0, 0, 2, 5]],
        ("pvc", "xe") => [[0, 0, 0, 1], [0, 0, 2, 10], [0, 0, 0, 3], [0, 0, 0, 2]],
        ("dg2", "i915") => [[2, 1, 1, 1], [2, 1, 13, 0], [4, 2, 2, 1], [4, 2, 2, 3]],
        ("mtl", "i915") => [[2, 1, 1, 1], [2, 1, 13, 0], [6, 3, 5, 1], [4, 2, 2, 3]],
        ("pvc", "i915") => [[2, 1, 0, 0], [2, 1, 2, 9], [4, 2, 0, 1], [4, 2, 0, 1]],
        other => panic!("there are no budgets for {other:?}"),
    }
}

/// The counts of a usual round of `work`, each the lower quartile of twenty. The driver makes more
/// ioctls now and then, to get memory or from a thread of its own.
fn cost(gpu: &StandIn, work: &dyn Fn()) -> [u64; 4] {
    let counts = || {
        gpu.settle();
        COUNTS.map(|name| gpu.count(name))
    };
    let rounds = [(); 20].map(|()| {
        let before = counts();
        work();
        (before, counts())
    });
    std::array::from_fn(|index| {
        let mut costs = rounds.map(|(before, after)| after[index] - before[index]);
        *costs.select_nth_unstable(5).1
    })
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn warm_commands_keep_to_their_ioctls_stalls_and_semaphores() {
    // The driver would stop and restart an engine whenever the machine holds this test up.
    let steady = [
        ("NEOReadDebugKeys", "1"),
        ("EnableDirectSubmissionController", "0"),
    ];
    in_child(&steady, check_budgets);
}

fn check_budgets() {
    let (gpu, bench) = (StandIn::take(), Bench::new());
    let (queue, other) = (&bench.queue, bench.another_queue());
    let [from, to] = [(); 2].map(|()| bench.holding(&[1_u32; 1024]));
    let launch = |queue: &Queue| queue.launch(&bench.mix, 1, (1, &from, &to));
    let mut recorder = bench.device.record();
    (0..10).for_each(|k| _ = recorder.launch(&bench.mix, 1, (k, &from, &to)));
    let recorded = wait(recorder).unwrap();
    // The GPU is held while commands follow one another, so that no wait between them is skipped.
    let works: [&dyn Fn(); 4] = [
        &|| launch(queue).wait().unwrap(),
        &|| queue.replay(&recorded).wait().unwrap(),
        &|| {
            queue.write(&from, [2; 1024]).detach();
            gpu.hold(true);
            launch(queue).detach();
            let read = queue.read(&to);
            gpu.hold(false);
            read.wait().unwrap();
        },
        &|| {
            gpu.hold(true);
            let launches = [launch(queue), launch(&other)];
            gpu.hold(false);
            (launches.into_iter()).for_each(|launch| launch.wait().unwrap());
        },
    ];
    let (costs, budgets) = (works.map(|work| cost(&gpu, work)), budgets());
    let mut pairs = costs.as_flattened().iter().zip(budgets.as_flattened());
    assert!(
        pairs.all(|(cost, budget)| cost <= budget),
        "the {COUNTS:?} are {costs:?}, and may be {budgets:?}"
    );
}
