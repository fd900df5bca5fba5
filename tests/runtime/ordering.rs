//! Work starts at the enqueue, and results are those of the order of the enqueues.

use std::sync::mpsc;

use async_ze::testing::Function;

use crate::common::*;

#[test]
fn work_is_done_without_anyone_polling() {
    let bench = Bench::new();
    let (x, (done, ran)) = (bench.zeros::<u32>(1 << 20), mpsc::channel());
    let unpolled = (
        bench.queue.write(&x, vec![1; 1 << 20]),
        bench.queue.launch(&bench.add, 1, (1, &x)),
    );
    let host = bench.queue.host(move || done.send(()));
    ran.recv().unwrap();
    assert!(unpolled.0.event().is_complete() && unpolled.1.event().is_complete());
    drop(host);
}

#[test]
fn each_kind_of_conflict_orders_two_queues() {
    let bench = Bench::new();
    let (first, second) = (&bench.queue, bench.another_queue());
    let (x, y) = (bench.holding(&[1_u32; 4]), bench.holding(&[2_u32; 4]));
    let held = || {
        let (gate, opened) = Gate::new();
        (gate, first.after(&opened))
    };

    let (gate, late) = held();
    late.fill(&x, 3).detach();
    let read_after_write = second.read(&x);
    gate.open();
    assert_eq!(read_after_write.wait().unwrap(), [3; 4]);

    let (gate, late) = held();
    late.copy(&x, &y).detach();
    let mut write_after_read = second.fill(&x, 4);
    assert!(is_pending(&mut write_after_read));
    gate.open();
    assert_eq!((bench.read(&y), bench.read(&x)), (vec![3; 4], vec![4; 4]));

    let (gate, late) = held();
    late.fill(&x, 5).detach();
    second.fill(&x, 6).detach();
    gate.open();
    assert_eq!(bench.read(&x), [6; 4]);
}

#[test]
fn queues_that_share_no_written_bytes_overlap() {
    let bench = Bench::new();
    let (shared, halves) = (bench.holding(&[7_u32; 4]), bench.holding(&[0_u32; 8]));
    let (gate, opened) = Gate::new();
    bench
        .queue
        .after(&opened)
        .copy(&shared, &halves.slice(..4).unwrap())
        .detach();

    let (other, upper) = (bench.another_queue(), halves.slice(4..).unwrap());
    other.launch(&bench.mix, 4, (1, &shared, &upper)).detach();
    assert_eq!(other.read(&upper).wait().unwrap(), [8; 4]);
    gate.open();
    assert_eq!(bench.read(&halves), [7, 7, 7, 7, 8, 8, 8, 8]);
}

#[test]
fn a_conflict_between_queues_is_left_to_the_device() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, other) = (bench.holding(&[0_u32]), bench.another_queue());
    rig.hold(0);
    for round in 0..20 {
        [&bench.queue, &other][round % 2]
            .launch(&bench.mix, 1, (round as u32, &x, &x))
            .detach();
    }
    // All of them have reached the driver, though none has run.
    assert_eq!(rig.calls(Function::zeCommandListAppendLaunchKernel), 20);
    rig.release(0);
    assert_eq!(
        bench.read(&x),
        [(0..20).fold(0_u32, |x, round| x.wrapping_mul(32).wrapping_add(round))]
    );
}

#[test]
fn a_host_closure_runs_between_its_neighbours() {
    let bench = Bench::new();
    let x = bench.zeros::<u32>(1 << 20);
    let before = bench.queue.read(&x);
    let (before, (tell, told), (resume, resumed)) =
        (before.event(), mpsc::channel(), mpsc::channel());
    let closure = bench
        .queue
        .host(move || (tell.send(before.is_complete()), resumed.recv()));
    let mut behind = bench.queue.fill(&x, 1);
    assert!(told.recv().unwrap() && is_pending(&mut behind));
    resume.send(()).unwrap();
    behind.wait().unwrap();
    assert!(closure.event().is_complete());
}

#[test]
fn a_closed_gate_holds_back_all_that_follows_on_its_queue() {
    let bench = Bench::new();
    let (gate, opened) = Gate::new();
    let mut finished = bench.queue.after(&opened).finish();
    let mut behind = bench.queue.launch(&bench.nothing, 1, ());
    bench
        .another_queue()
        .launch(&bench.nothing, 1, ())
        .wait()
        .unwrap();
    assert!(is_pending(&mut finished) && is_pending(&mut behind));
    gate.open();
    finished.wait().and(behind.wait()).unwrap();
}

#[test]
fn threads_that_share_queues_and_a_kernel_lose_no_update() {
    let bench = Bench::new();
    let (x, queues) = (
        bench.zeros::<u32>(16),
        [bench.another_queue(), bench.another_queue()],
    );
    std::thread::scope(|scope| {
        for thread in 1..=4 {
            let (bench, x, queues) = (&bench, &x, &queues);
            scope.spawn(move || {
                (0..500).for_each(|round| {
                    queues[round % 2]
                        .launch(&bench.add, 16, (thread, x))
                        .detach()
                })
            });
        }
    });
    assert_eq!(bench.read(&x), [5_000; 16]);
}

#[test]
fn transfers_of_every_size_arrive_whole() {
    let (bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(2));
    for len in [
        1,
        4097,
        64 << 10,
        (64 << 10) + 1,
        2 << 20,
        (2 << 20) + 1,
        21_000_003,
    ] {
        let mut data = vec![0_u8; len];
        random.fill(&mut data);
        assert!(bench.read(&bench.holding(&data)) == data, "{len} bytes");
    }
}
