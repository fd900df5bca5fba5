//! Makes the runtime itself panic, at each passing of each failpoint.

use crate::exec::threads::block_on;
use crate::testing::{self, Strictness, TestDriver};
use crate::{Buffer, Device, Gate, In, InOut, Kernel, Queue, QueueOptions, Result, Submission};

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
    sweep(&["retire", "landing"]);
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
