//! Events, launches, graphs and faults.

use std::time::Duration;

use super::*;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_event_stands_only_for_its_latest_recording() {
    let mut rig = Rig::new();
    let (moved, early) = (rig.event(), rig.event());
    let gate = Gate::before(&mut rig);
    assert!(early.wait(None).unwrap() && moved.passed().unwrap());
    rig.stream.record(&*moved).unwrap();
    assert!(!moved.wait(Some(Duration::from_millis(2))).unwrap());

    let mut other = ENGINE.stream(GPU, Priority::Low).unwrap();
    other.wait(&*moved).unwrap();
    other.record(&*early).unwrap();
    assert!(!early.passed().unwrap());
    drop(gate);
    assert!(early.wait(Some(Duration::MAX)).unwrap());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn nothing_but_a_wait_waits_for_a_running_kernel() {
    let mut rig = Rig::new();
    let (to, from) = (
        allocate(MemoryKind::Host, 99),
        allocate(MemoryKind::Host, 99),
    );
    let shared = allocate(MemoryKind::Shared, 99);
    let gate = Gate::before(&mut rig);
    let (copy_to, copy_from) = (to.address(), from.address());
    let copy = Transfer::Copy {
        to: copy_to,
        from: copy_from,
        len: 99,
    };
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.transfer(&copy) }.unwrap();
    drop((shared, allocate(MemoryKind::Device, 1 << 30)));
    drop(allocate(MemoryKind::Host, 128 << 20));
    ENGINE.status(GPU).unwrap();
    assert!(!rig.event().passed().unwrap());
    drop(gate);
    rig.finish();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn spans_are_in_order_and_on_the_engines_clock() {
    let mut rig = Rig::new();
    let event = ENGINE.event(GPU, Timestamps::On).unwrap();
    let (first, mut last) = (ENGINE.now(GPU).unwrap(), TimeSpan::default());
    // Long enough for the clock's anchor to be renewed.
    while last.end < first + 250_000_000 {
        let before = ENGINE.now(GPU).unwrap();
        rig.stream.begin(&*event).unwrap();
        rig.stream.record(&*event).unwrap();
        event.wait(None).unwrap();
        let (span, after) = (event.span().unwrap(), ENGINE.now(GPU).unwrap());
        let times = [
            before.saturating_sub(SLACK),
            span.start,
            span.end,
            after + SLACK,
        ];
        assert!(
            times.is_sorted() && last.end <= span.start,
            "{times:?} after {last:?}"
        );
        last = span;
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_launch_can_have_all_the_local_memory_on_offer() {
    let mut rig = Rig::new();
    let out = rig.holding(MemoryKind::Device, &[0; 4]);
    let bytes = ENGINE.devices()[GPU.0].local_memory as usize;
    let values = [out.address().0, bytes / 4 - 1, bytes];
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.launch(&launch("through_local", 2, &values)) }.unwrap();
    assert_eq!(rig.read_number(&*out), 42);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_graph_keeps_its_order_through_joins_and_an_update_spares_runs_in_flight() {
    let mut rig = Rig::new();
    let number = rig.holding(MemoryKind::Device, &[0; 4]);
    let step = |name, value| launch(name, 1, &[number.address().0, value]);
    let digit = |digit| NodeKind::Launch(step("append_digit", digit));
    let nodes = [
        node(NodeKind::Join, &[]),
        node(digit(1), &[0]),
        node(NodeKind::Join, &[1]),
        node(digit(2), &[1, 2]),
        node(NodeKind::Join, &[1, 3]),
        node(digit(3), &[4]),
    ];
    let mut graph = ENGINE.graph(GPU, &nodes).unwrap();
    let gate = Gate::before(&mut rig);
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.replay(&*graph) }.unwrap();
    graph.update(3, &step("double_and_add", 7)).unwrap();
    drop(gate);
    assert_eq!(rig.read_number(&*number), 123);
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.replay(&*graph) }.unwrap();
    drop(graph);
    assert_eq!(rig.read_number(&*number), (1231 * 2 + 7) * 10 + 3);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_update_can_make_a_plain_launch_ragged_or_offset_and_back() {
    let mut rig = Rig::new();
    let count = rig.holding(MemoryKind::Device, &[0; 4]);
    let add_ids = |items, offset| {
        let mut launch = launch("add_ids", items, &[count.address().0]);
        launch.shape.global_offset[0] = offset;
        launch
    };
    let nodes = [node(NodeKind::Launch(add_ids(4, 0)), &[])];
    let mut graph = ENGINE.graph(GPU, &nodes).unwrap();
    let mut expected = 0;
    for (items, offset) in [(4, 0), (5, 0), (4, 100), (8, 0)] {
        graph.update(0, &add_ids(items, offset)).unwrap();
        // SAFETY: the test keeps the memory until the stream has finished.
        unsafe { rig.stream.replay(&*graph) }.unwrap();
        expected += (offset..offset + items).sum::<u32>();
        assert_eq!(rig.read_number(&*count), expected, "{items} from {offset}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_fault_loses_the_device_for_good_and_says_to_restart() {
    // The fault would fail every other test, so this one runs again in a process of its own.
    const CHILD: &str = "ASYNC_ZE_TEST_FAULT";
    if std::env::var_os(CHILD).is_none() {
        let _turn = Rig::new();
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "a_fault_loses_the_device_for_good"])
            .env(CHILD, "1")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(
            output.status.success() && text.contains("1 passed"),
            "{text}"
        );
    }
    let mut rig = Rig::new();
    rig.await_one_by_one();
    let gate = Gate::before(&mut rig);
    // SAFETY: the kernel faults on purpose, which ends nothing but this process's use of CUDA.
    unsafe { rig.stream.launch(&launch("append_digit", 1, &[8, 0])) }.unwrap();
    let event = rig.event();
    drop(gate);
    // The status alone has to find the fault, as a waiter may never ask anything else.
    while ENGINE.status(GPU).is_ok() {}
    for result in [
        event.passed().map(drop),
        ENGINE.status(GPU),
        ENGINE.allocate(GPU, MemoryKind::Device, 1, 1).map(drop),
    ] {
        let lost = matches!(&result, Err(Error::DeviceLost(text)) if text.contains("restart"));
        assert!(lost, "{result:?}");
    }
}
