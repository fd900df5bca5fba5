//! What a warm command may cost its thread, in things that can be counted.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::thread::ThreadId;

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
    let mut cx = Context::from_waker(Waker::noop());
    for _ in 0..1_001 {
        let mut submission = None;
        rounds[0].push(count(&mut || submission = Some(enqueue())));
        let mut submission = submission.unwrap();
        rounds[1].push(count(&mut || {
            while Pin::new(&mut submission).poll(&mut cx).is_pending() {}
        }));
    }
    rounds.map(|mut costs| *costs.select_nth_unstable(500).1)
}

/// A driver that does no work, and its device.
fn dry_driver() -> (TestDriver, Device) {
    let builder = TestDriver::builder().strictness(Strictness::Off).dry_run();
    let driver = builder.build().unwrap();
    let mut devices = testing::platform(&driver).unwrap().devices().unwrap();
    (driver, devices.remove(0))
}

#[test]
fn a_warm_launch_and_a_replay_keep_to_their_budgets() {
    let (driver, device) = dry_driver();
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

    // A wait of zero length and a reset, under the retiring role.
    let retire = Cost {
        driver_calls: 2,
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
    // A list is claimed in its pool.
    let replay = Cost { locks: 2, ..launch };
    assert_eq!(costs(&driver, || queue.replay(&recorded)), [replay, retire]);

    let module = block_on(device.checked_module(include_bytes!("../kernels/saxpy.spv"))).unwrap();
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy").unwrap();
    // The second grid is too wide, so that it can fault. It takes a lock to note and one to decide.
    for (items, more) in [(64, 0), (65, 1)] {
        let plus = |cost: Cost| Cost {
            locks: cost.locks + more,
            ..cost
        };
        let mut recorder = device.record();
        (0..100).for_each(|_| _ = recorder.launch(&saxpy, items, (2.0, &x, &y)));
        let recorded = block_on(recorder.into_future()).unwrap();
        let launches = costs(&driver, || queue.launch(&saxpy, items, (2.0, &x, &y)));
        assert_eq!(launches, [launch, retire].map(plus));
        let replays = costs(&driver, || queue.replay(&recorded));
        assert_eq!(replays, [replay, retire].map(plus));
    }
}

/// A waker that notes how often any other thread that calls it has allocated so far.
struct Alarm {
    owner: ThreadId,
    has_rung: AtomicBool,
    allocations: AtomicU64,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if std::thread::current().id() != self.owner {
            self.allocations.store(ALLOCATIONS.get(), SeqCst);
        }
        self.has_rung.store(true, SeqCst);
    }
}

#[test]
fn a_warm_wait_that_sleeps_allocates_nothing_in_its_task_or_in_the_reactor() {
    let (driver, device) = dry_driver();
    let (queue, x) = (device.queue().unwrap(), block_on(device.alloc(1)).unwrap());
    queue.fill(&x, 0_u8).wait().unwrap();
    let alarm = Arc::new(Alarm {
        owner: std::thread::current().id(),
        has_rung: AtomicBool::new(false),
        allocations: AtomicU64::new(0),
    });
    let waker = Waker::from(alarm.clone());
    let mut rounds = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..41 {
        driver.hold(0);
        let mut fill = queue.fill(&x, 1);
        let (mut in_task, in_reactor) = (0, alarm.allocations.load(SeqCst));
        let mut is_pending = || {
            alarm.has_rung.store(false, SeqCst);
            let before = ALLOCATIONS.get();
            let poll = Pin::new(&mut fill).poll(&mut Context::from_waker(&waker));
            in_task += ALLOCATIONS.get() - before;
            poll.is_pending()
        };
        // The device is let go only once the task has stopped spinning.
        while is_pending() && alarm.has_rung.load(SeqCst) {
            std::hint::spin_loop();
        }
        driver.release(0);
        while !alarm.has_rung.load(SeqCst) {
            std::thread::yield_now();
        }
        while is_pending() {}
        rounds[0].push(in_task);
        rounds[1].push(alarm.allocations.load(SeqCst) - in_reactor);

        let (fill, before) = (queue.fill(&x, 1), ALLOCATIONS.get());
        fill.wait().unwrap();
        rounds[2].push(ALLOCATIONS.get() - before);
    }
    // The reactor serves the other tests too, and a median leaves that out.
    let [in_task, in_reactor, in_wait] = rounds.map(|mut all| *all.select_nth_unstable(20).1);
    assert_eq!((in_task, in_reactor, in_wait), (0, 0, 0));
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
