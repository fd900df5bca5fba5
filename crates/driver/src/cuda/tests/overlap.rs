//! Kernels that start while the one before them ends.

use std::cell::Cell;
use std::time::Duration;

use super::mock::{self, MockLibrary};
use super::*;
use crate::cuda::gpu::TRANSFER_SOURCE;
use crate::cuda::library::Handle;
use crate::cuda::overlap::Overlap;
use crate::cuda::sys::*;

#[test]
fn every_entry_point_first_waits_for_earlier_kernels() {
    let module = Module::parse(include_bytes!("kernels.spv")).unwrap();
    let program = translate(&[(&module).into()], translate::Dialect::Cuda).unwrap();
    for (source, entries) in [
        (program.source(), 3 * program.entries().len()),
        (TRANSFER_SOURCE, 2),
    ] {
        let first_statements: Vec<_> = (source.split("__global__").skip(1))
            .map(|entry| entry.lines().nth(1).unwrap().trim())
            .collect();
        assert_eq!(first_statements, vec!["ze_await_earlier();"; entries]);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_event_does_not_wait_for_the_kernel_after_it() {
    let mut rig = Rig::new();
    let [number, unused] = [(); 2].map(|()| rig.holding(MemoryKind::Device, &[0; 4]));
    let digit = |digit| launch("append_digit", 1, &[number.address().0, digit]);
    let mut other = ENGINE.stream(GPU, Priority::Normal).unwrap();
    let last_gate = Gate::new(&mut rig);
    let gate = Gate::before(&mut rig);
    // SAFETY: the test keeps the memory until both streams have finished.
    let between = unsafe {
        rig.stream.launch(&digit(1)).unwrap();
        let between = rig.event();
        last_gate.hold(&mut rig);
        other
            .launch(&launch("add_ids", 1, &[unused.address().0]))
            .unwrap();
        other.wait(&*between).unwrap();
        other.launch(&digit(2)).unwrap();
        between
    };
    let held = std::mem::replace(&mut rig.stream, other);
    let followed = rig.event();
    assert!(!between.passed().unwrap() && !followed.passed().unwrap());
    drop(gate);
    assert!(
        [between, followed]
            .iter()
            .all(|event| event.wait(Some(Duration::from_secs(10))).unwrap())
    );
    drop(last_gate);
    rig.stream = held;
    assert_eq!(rig.read_number(&*number), 12);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_span_covers_its_own_kernel_and_not_the_one_before() {
    let mut rig = Rig::new();
    let timed = Gate::new(&mut rig);
    let event = ENGINE.event(GPU, Timestamps::On).unwrap();
    let earlier = Gate::before(&mut rig);
    rig.stream.begin(&*event).unwrap();
    timed.hold(&mut rig);
    rig.stream.record(&*event).unwrap();
    let opened = [earlier, timed].map(|gate| {
        assert!(!event.wait(Some(Duration::from_millis(30))).unwrap());
        let time = ENGINE.now(GPU).unwrap();
        drop(gate);
        time - SLACK
    });
    event.wait(None).unwrap();
    let span = event.span().unwrap();
    let times = [opened[0], span.start, opened[1], span.end];
    assert!(times.is_sorted(), "{times:?}");
}

thread_local! {
    static LINKS: Cell<usize> = const { Cell::new(0) };
}

unsafe extern "C" fn count_link(
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    edges: *const CUgraphEdgeData,
    count: usize,
) -> CUresult {
    LINKS.set(LINKS.get() + count);
    // SAFETY: the arguments are passed on.
    unsafe { mock::real().cuGraphAddDependencies_v2.unwrap()(graph, from, to, edges, count) }
}

#[test]
#[ignore = "needs an NVIDIA GPU of compute capability 9.0, and CUDA 12.3"]
fn a_graphs_kernels_overlap_along_chains_if_the_driver_can_and_keep_their_order() {
    for (is_new_driver, links) in [(true, 4), (false, 0)] {
        let mut rig = Rig::new();
        let number = rig.holding(MemoryKind::Device, &[0; 4]);
        let digit =
            |digit| NodeKind::Launch(launch("append_digit", 1, &[number.address().0, digit]));
        let add_ids = || NodeKind::Launch(launch("add_ids", 4, &[number.address().0]));
        let nodes = [
            node(digit(1), &[]),
            node(digit(2), &[0]),
            node(digit(3), &[0, 1]),
            node(NodeKind::Join, &[1, 2]),
            node(digit(4), &[3]),
            node(digit(5), &[4]),
            node(add_ids(), &[5]),
            node(add_ids(), &[5]),
        ];
        let _mock = MockLibrary::new(|library| {
            library.cuGraphAddDependencies_v2 = is_new_driver.then_some(count_link);
        });
        let graph = ENGINE.graph(GPU, &nodes).unwrap();
        // SAFETY: the test keeps the memory until the stream has finished.
        unsafe { rig.stream.replay(&*graph) }.unwrap();
        assert_eq!(
            (rig.read_number(&*number), LINKS.take()),
            (12_345 + 6 + 6, links)
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn kernels_for_an_older_target_never_start_early() {
    unsafe extern "C" fn of_ada(
        target: *mut i32,
        _: CUfunction_attribute,
        _: CUfunction,
    ) -> CUresult {
        // SAFETY: it is the caller's answer.
        unsafe { target.write(89) };
        CUresult(0)
    }
    let _turn = Rig::new();
    let _mock = MockLibrary::new(|library| library.cuFuncGetAttribute = of_ada);
    let overlap = Overlap::of(Handle(std::ptr::null_mut())).unwrap();
    assert!(overlap.attributes().is_empty() && !overlap.in_graphs());
}
