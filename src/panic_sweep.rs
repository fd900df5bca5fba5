//! Makes the runtime itself panic, at each passing of each failpoint.

use crate::Buffer;
use crate::Device;
use crate::ErrorKind;
use crate::Gate;
use crate::In;
use crate::InOut;
use crate::Kernel;
use crate::Queue;
use crate::QueueOptions;
use crate::Result;
use crate::Submission;
use crate::rt::block_on;
use crate::sched::{HostSignal, Promise};
use crate::testing::{self, Strictness, TestDriver};

/// More than one chunk of `f32`.
const LARGE: usize = 600_000;

struct Rig {
    driver: TestDriver,
    /// The device whose context panics.
    near: Device,
    /// A device in another context.
    far: Device,
    queue: Queue,
    saxpy: Kernel<(f32, In<f32>, InOut<f32>)>,
}

impl Rig {
    fn new() -> Self {
        let builder = TestDriver::builder().strictness(Strictness::On);
        let driver = builder.devices(2).separate_memory(true).build().unwrap();
        let devices = testing::platform(&driver).unwrap().devices().unwrap();
        let [near, far] = devices.try_into().unwrap();
        assert!(!near.synchronizes_with(&far));
        let module = block_on(near.module(include_bytes!("../kernels/saxpy.spv"))).unwrap();
        // SAFETY: saxpy reads x[i] and updates y[i]; `only_if` keeps every i inside both.
        let saxpy = unsafe { module.kernel("saxpy") }
            .unwrap()
            .only_if(|launch| launch.end() <= launch.len(1).min(launch.len(2)));
        let queue = near.queue_with(QueueOptions::new().backlog_bytes(LARGE * 8));
        Self {
            driver,
            queue: queue.unwrap(),
            near,
            far,
            saxpy,
        }
    }

    fn ones(&self, len: usize) -> Buffer<f32> {
        let buffer = block_on(self.near.alloc(len)).unwrap();
        self.queue.write(&buffer, vec![1.0; len]).wait().unwrap();
        buffer
    }
}

/// Runs work of every kind with a panic in it. Returns whether the failpoint was passed that often.
fn run(failpoint: &'static str, passes: u32) -> bool {
    let rig = Rig::new();
    let (queue, far) = (&rig.queue, rig.far.queue().unwrap());
    let (x, y, large) = (rig.ones(4), rig.ones(4), rig.ones(LARGE));
    let mut recorder = rig.near.record();
    recorder.launch(&rig.saxpy, 4, (1.0, &x, &y));
    let recorded = block_on(recorder.into_future()).unwrap();
    let (gate, opened) = Gate::new();

    rig.near.failpoints().arm(failpoint, passes);
    let mut reads = Vec::<(Submission<Vec<f32>>, f32)>::new();
    for (round, queue) in [(0.0, queue.clone()), (10.0, queue.after(&opened))] {
        queue.write(&y, [round + 2.0; 4]).detach();
        reads.push((queue.read(&y), round + 2.0));
        queue.launch(&rig.saxpy, 4, (1.0, &x, &y)).detach();
        reads.push((queue.read(&y), round + 3.0));
        queue.replay(&recorded).detach();
        reads.push((far.read(&y), round + 4.0));
    }
    queue.write(&large, vec![5.0; LARGE]).detach();
    reads.extend([(queue.read(&large), 5.0), (far.read(&large), 5.0)]);
    far.fill(&y, 6.0).detach();
    let (overwritten, ready) = (far.read(&y), queue.ready());
    gate.open();

    block_on(ready);
    let case = format!("{failpoint}, after {passes} passes");
    let check = |(read, value): (Submission<Vec<f32>>, f32)| -> Result<()> {
        assert!(read.wait()?.iter().all(|item| *item == value), "{case}");
        Ok(())
    };
    let errors: Vec<_> = (reads.into_iter().map(check))
        .chain([queue.finish().wait()])
        .filter_map(Result::err)
        .collect();
    // The other context has overwritten what the panic spoilt.
    check((overwritten, 6.0)).expect(&case);
    let has_panicked = rig.near.failpoints().disarm();
    for error in errors {
        assert!(has_panicked, "{case}: {error}");
        assert!(error.to_string().contains("panicked"), "{case}: {error}");
    }
    let violations = rig.driver.take_violations();
    assert!(violations.is_empty(), "{case}: {violations:#?}");
    has_panicked
}

fn sweep(failpoints: &[&'static str]) {
    for failpoint in failpoints {
        let panics = (0..40).take_while(|passes| run(failpoint, *passes)).count();
        assert!(panics > 0, "{failpoint} is never passed");
    }
}

#[test]
fn a_panic_while_retiring_resolves_every_waiter_and_spoils_no_read() {
    sweep(&["retire", "retire hook"]);
}

#[test]
fn a_panic_in_an_enqueue_resolves_every_waiter_and_spoils_no_read() {
    sweep(&["check", "ticket", "append", "attempt", "defer"]);
}

#[test]
fn a_panic_in_a_feeder_resolves_every_waiter_and_spoils_no_read() {
    sweep(&["feed", "perform", "conclude", "emptying"]);
}

#[test]
fn a_panic_in_a_transfer_resolves_every_waiter_and_spoils_no_read() {
    sweep(&["migration", "stripe"]);
}

#[test]
fn a_transfer_that_has_panicked_is_made_again_for_the_next_reader() {
    let rig = Rig::new();
    let (x, far) = (rig.ones(4), rig.far.queue().unwrap());
    rig.near.failpoints().arm("migration", 0);
    assert_eq!(far.read(&x).wait().unwrap_err().kind(), ErrorKind::Panicked);
    assert_eq!(far.read(&x).wait().unwrap(), [1.0; 4]);
}

#[test]
fn a_write_that_panics_leaves_no_old_copy_for_another_context_to_read() {
    for failpoint in ["check", "ticket", "append", "feed", "perform"] {
        let rig = Rig::new();
        let (x, far) = (rig.ones(4), rig.far.queue().unwrap());
        assert_eq!(far.read(&x).wait().unwrap(), [1.0; 4]);
        let (gate, opened) = Gate::new();
        rig.near.failpoints().arm(failpoint, 0);
        rig.queue.after(&opened).write(&x, [2.0; 4]).detach();
        let read = far.read(&x);
        gate.open();
        assert_eq!(read.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    }
}

#[test]
fn a_panic_frees_nothing_that_the_device_has_been_given() {
    type Enqueue = fn(&Rig, &Buffer<f32>) -> Result<()>;
    let commands: [(usize, Enqueue); 5] = [
        (4, |rig, x| rig.queue.write(x, [2.0; 4]).wait()),
        (4, |rig, x| rig.queue.read(x).wait().map(drop)),
        (LARGE, |rig, x| rig.queue.write(x, vec![2.0; LARGE]).wait()),
        (LARGE, |rig, x| rig.queue.read(x).wait().map(drop)),
        (4, |rig, x| {
            let mut recorder = rig.near.record();
            recorder.launch(&rig.saxpy, 4, (1.0, x, x));
            rig.queue.replay(&block_on(recorder.into_future())?).wait()
        }),
    ];
    for (len, enqueue) in commands {
        let rig = Rig::new();
        let x = rig.ones(len);
        rig.driver.hold(0);
        rig.near.failpoints().arm("append", 0);
        let error = enqueue(&rig, &x).unwrap_err();
        assert!(error.to_string().contains("panicked: append"), "{error}");
        let Rig { driver, near, .. } = { rig };
        let platform = near.platform();
        drop((x, near));
        block_on(crate::raw::released(&platform));
        let violations = driver.take_violations();
        assert!(violations.is_empty(), "{violations:#?}");
        driver.release(0);
    }
}

#[test]
fn a_latch_that_is_dropped_undecided_fails_its_waiters() {
    let promise = Promise::new(HostSignal::Migration);
    let point = promise.point().clone();
    drop(promise);
    block_on(point.passed());
    assert_eq!(point.result().unwrap_err().kind(), ErrorKind::Panicked);
}

#[test]
fn a_panic_on_the_reactor_fails_one_context_and_spares_the_reactor() {
    let rig = Rig::new();
    let (x, far) = (rig.ones(4), rig.far.queue().unwrap());
    rig.driver.hold(0);
    rig.near.failpoints().arm("reactor", 0);
    let error = rig.queue.fill(&x, 2.0).wait().unwrap_err();
    assert!(error.to_string().contains("panicked: reactor"), "{error}");
    rig.driver.release(0);

    // Only the reactor can find this command ended.
    let y = block_on(rig.far.alloc::<u8>(1)).unwrap();
    let filled = far.fill(&y, 1).event();
    while format!("{filled:?}") != "Event(done)" {
        std::thread::yield_now();
    }
}
