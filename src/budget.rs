//! What a warm command may cost its thread, in things that can be counted.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::Buffer;
use crate::Device;
use crate::Gate;
use crate::In;
use crate::InOut;
use crate::Kernel;
use crate::Queue;
use crate::Submission;
use crate::rt::block_on;
use crate::sync::LOCKS;
use crate::testing::{self, Strictness, TestDriver};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it leaves everything to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES.set(BYTES.get() + layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    driver_calls: u64,
    allocations: u64,
    locks: u64,
}

/// The median costs of an enqueue and of the poll that finds it ended. The reactor joins in now and
/// then, and a median leaves those rounds out.
fn costs(driver: &TestDriver, enqueue: impl Fn() -> Submission<()>) -> [Cost; 2] {
    let count = |work: &mut dyn FnMut()| {
        let (calls, allocations, locks) = (driver.total_calls(), ALLOCATIONS.get(), LOCKS.get());
        work();
        Cost {
            allocations: ALLOCATIONS.get() - allocations,
            locks: LOCKS.get() - locks,
            driver_calls: driver.total_calls() - calls,
        }
    };
    let mut rounds = [Vec::new(), Vec::new()];
    let mut cx = std::task::Context::from_waker(std::task::Waker::noop());
    for _ in 0..1_001 {
        let mut submission = None;
        rounds[0].push(count(&mut || submission = Some(enqueue())));
        let mut submission = submission.unwrap();
        rounds[1].push(count(&mut || {
            while std::pin::Pin::new(&mut submission)
                .poll(&mut cx)
                .is_pending()
            {}
        }));
    }
    rounds.map(|mut costs| *costs.select_nth_unstable(500).1)
}

#[test]
fn a_warm_launch_and_a_replay_keep_to_their_budgets() {
    let driver = TestDriver::builder()
        .strictness(Strictness::Off)
        .dry_run()
        .build()
        .unwrap();
    let device = testing::platform(&driver)
        .unwrap()
        .devices()
        .unwrap()
        .remove(0);
    let (queue, module) = (
        device.queue().unwrap(),
        block_on(device.module(include_bytes!("../kernels/saxpy.spv"))).unwrap(),
    );
    // SAFETY: this driver runs nothing.
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy") }
        .unwrap()
        .only_if(|launch| launch.end() <= launch.len(2));
    let [x, y] = [(); 2].map(|()| block_on(device.alloc(64)).unwrap());
    let mut recorder = device.record();
    (0..100).for_each(|_| _ = recorder.launch(&saxpy, 64, (2.0, &x, &y)));
    let recorded = block_on(recorder.into_future()).unwrap();

    // A query, a synchronize and a reset, under the retiring role.
    let retire = Cost {
        driver_calls: 3,
        allocations: 0,
        locks: 1,
    };
    let launch = Cost {
        driver_calls: 1,
        allocations: 0,
        locks: 1,
    };
    assert_eq!(
        costs(&driver, || queue.launch(&saxpy, 64, (2.0, &x, &y))),
        [launch, retire]
    );
    // A list is taken from its pool and put back.
    assert_eq!(
        costs(&driver, || queue.replay(&recorded)),
        [Cost { locks: 3, ..launch }, retire]
    );
}

/// Enqueues the commands for one row of a table.
type Step<'a> = &'a dyn Fn(&mut Queue, &Buffer<u8>, usize);

/// The bytes that this thread allocates for each of `rows` steps, all of them behind a gate.
fn bytes_per_step(rows: usize, step: Step<'_>) -> usize {
    let device = Device::best().unwrap();
    let (mut queue, table) = (
        device.queue().unwrap(),
        block_on(device.alloc(rows)).unwrap(),
    );
    queue.fill(&table, 0).wait().unwrap();
    let (gate, opened) = Gate::new();
    queue.after(&opened).host(|| ()).detach();
    let before = BYTES.get();
    (0..rows).for_each(|row| step(&mut queue, &table, row));
    let bytes = BYTES.get() - before;
    gate.open();
    queue.finish().wait().unwrap();
    bytes / rows
}

#[test]
fn a_step_takes_no_more_memory_for_the_steps_that_wait_before_it() {
    let row = |table: &Buffer<u8>, row: usize| table.slice(row..=row).unwrap();
    let reader = Device::best().unwrap().queue().unwrap();
    let steps: [Step<'_>; 3] = [
        &|queue, table, index| {
            queue.fill(&row(table, index), 1).detach();
            queue.prefetch(table).detach();
        },
        &|queue, table, index| {
            queue.fill(&row(table, index), 1).detach();
            reader.prefetch(&table.slice(..=index).unwrap()).detach();
        },
        &|queue, table, index| *queue = queue.after(&queue.fill(&row(table, index), 1).event()),
    ];
    for step in steps {
        let [few, many] = [100, 1000].map(|rows| bytes_per_step(rows, step));
        assert!(many < 2 * few, "{few} and {many} bytes");
    }
}
