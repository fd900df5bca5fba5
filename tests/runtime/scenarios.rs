//! Programs that would meet a fault or a rule of Intel's driver. Each runs on a private embedded
//! driver, which imitates that one, and in the `intel` tests on the driver itself.

use std::any::Any;
use std::ptr::{from_ref, null_mut};

use async_ze::raw::sys::*;
use async_ze::raw::{self, Ownership};
use async_ze::{Engine, ModuleOptions};

use crate::common::*;

/// Stops the device, or lets it go on.
pub type Hold<'a> = &'a dyn Fn(bool);

fn on_a_copy_engine(device: &Device) -> Queue {
    let options = QueueOptions::new().engine(Engine::Copy);
    device.queue_with(options).unwrap()
}

/// Checks that a launch on `queue` stays pending for as long as the device is held.
fn assert_launch_waits(bench: &Bench, queue: &Queue, x: &Buffer<u32>, hold: Hold<'_>) {
    let before = wait(x.map()).unwrap()[0];
    hold(true);
    let launched = queue.launch(&bench.add, 1, (1, x)).event();
    let is_pending = wait(raw::event(&launched)).unwrap().is_some() && !launched.is_complete();
    hold(false);
    assert!(is_pending, "the launch is complete before it has run");
    launched.wait().unwrap();
    assert_eq!(wait(x.map()).unwrap()[0], before + 1);
}

/// A buffer in host memory that a launch has already used.
fn warm(bench: &Bench, queue: &Queue) -> Buffer<u32> {
    let x = wait(bench.device.alloc_in(Memory::Host, 1)).unwrap();
    queue.launch(&bench.add, 1, (1, &x)).wait().unwrap();
    x
}

/// C45.
pub fn launch_after_a_small_transfer(bench: &Bench, hold: Hold<'_>) {
    let (queue, y, z) = (&bench.queue, bench.zeros::<u32>(64), bench.zeros(64));
    let x = warm(bench, queue);
    queue.fill(&y, 7).wait().unwrap();
    assert_launch_waits(bench, queue, &x, hold);
    queue.copy(&y, &z).wait().unwrap();
    assert_launch_waits(bench, queue, &x, hold);
    assert_eq!(bench.read(&z), [7; 64]);
    assert_launch_waits(bench, queue, &x, hold);
}

/// A host-visible event that the caller destroys, and then its pool.
fn own_event(device: &Device, flags: u32) -> (ze_event_pool_handle_t, ze_event_handle_t) {
    let pool = ze_event_pool_desc_t {
        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | flags,
        count: 1,
        ..Default::default()
    };
    let event = ze_event_desc_t {
        signal: ZE_EVENT_SCOPE_FLAG_HOST,
        ..Default::default()
    };
    // A pool that lists no device is shared by all of the driver's, which the stand-in cannot do.
    let mut own = raw::device(device);
    // SAFETY: the context and the device are live, and the descriptors are tagged.
    unsafe {
        let pool = ze!(
            device,
            zeEventPoolCreate(raw::context(device), &pool, 1, &mut own, _)
        );
        (pool, ze!(device, zeEventCreate(pool, &event, _)))
    }
}

/// C45, where other code has made the fill.
pub fn launch_after_anothers_fill_on_the_same_list(bench: &Bench, hold: Hold<'_>) {
    let (device, queue, y) = (&bench.device, &bench.queue, bench.zeros::<u32>(64));
    let (x, to) = (warm(bench, queue), wait(raw::pointer(&y)).unwrap());
    let (pool, event) = own_event(device, 0);
    // SAFETY: the queue is idle, and the fill stays within `y` and ends before anything is dropped.
    unsafe {
        let (list, to, pattern) = (raw::list(queue), to.get().cast(), from_ref(&7_u8).cast());
        ze!(
            device,
            zeCommandListAppendMemoryFill(list, to, pattern, 1, 256, event, 0, null_mut())
        );
        ze!(device, zeEventHostSynchronize(event, u64::MAX));
        ze!(device, zeEventDestroy(event));
        ze!(device, zeEventPoolDestroy(pool));
    }
    assert_launch_waits(bench, queue, &x, hold);
}

/// C46. An event of the queue is reset after the queue has been dropped and has drained.
pub fn drop_a_queue_whose_event_is_pinned(bench: &Bench, hold: Hold<'_>) {
    let queue = bench.another_queue();
    let x = warm(bench, &queue);
    hold(true);
    let [first, last] = [1, 2].map(|k| queue.launch(&bench.add, 1, (k, &x)).event());
    let pinned = wait(raw::event(&first)).unwrap().unwrap();
    drop(wait(raw::event(&last)));
    hold(false);
    last.wait().unwrap();
    drop((queue, first, last));
    // The list must outlast the pin, so the release cannot end yet.
    let mut released = Box::pin(raw::released(&bench.device.platform()));
    let is_waiting = (0..1_000).all(|_| {
        bench.queue.launch(&bench.nothing, 1, ()).wait().unwrap();
        is_pending(&mut released)
    });
    drop(pinned);
    assert!(
        is_waiting,
        "the list was destroyed ahead of its event's reset"
    );
    wait(released);
}

/// C46. Launches wait on the device for the copies of a queue that is dropped meanwhile.
pub fn drop_a_queue_that_another_waits_for(bench: &Bench, hold: Hold<'_>) {
    let (x, copier) = (bench.holding(&[1_u32]), on_a_copy_engine(&bench.device));
    let ys = [(); 6].map(|()| bench.holding(&[0_u32]));
    hold(true);
    bench.queue.launch(&bench.add, 1, (1, &x)).detach();
    ys.iter().for_each(|y| copier.copy(&x, y).detach());
    ys.iter()
        .for_each(|y| bench.queue.launch(&bench.add, 1, (1, y)).detach());
    drop(copier);
    hold(false);
    assert_eq!(ys.each_ref().map(|y| bench.read(y)), [[3]; 6]);
}

/// C47. A poll that blocked would take five seconds, so this would not end within an hour.
pub fn poll_a_timed_launch(bench: &Bench, hold: Hold<'_>) {
    let queue = (bench.device)
        .queue_with(QueueOptions::new().profiling(true))
        .unwrap();
    let x = warm(bench, &queue);
    hold(true);
    let launched = queue.launch(&bench.add, 1, (1, &x)).event();
    drop(wait(raw::event(&launched)));
    assert!((0..1_000).all(|_| !launched.is_complete()));
    hold(false);
    launched.wait().unwrap();
    assert!(launched.timing().is_ok());
    assert_eq!(bench.read(&x), [2]);
}

/// C47, for an event that other code has its launch signal. The reactor, which polls that event,
/// must go on to find another one signalled.
pub fn adopt_the_event_of_a_timed_launch(bench: &Bench, hold: Hold<'_>) {
    let (device, list) = (&bench.device, raw::list(&bench.queue));
    let (pool, event) = own_event(device, ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
    let (other_pool, other) = own_event(device, 0);
    let one = ze_group_count_t {
        groupCountX: 1,
        groupCountY: 1,
        groupCountZ: 1,
    };
    hold(true);
    // SAFETY: the queue is idle, the kernel touches nothing, and each event outlives its adoption.
    unsafe {
        let kernel = raw::kernel(&bench.nothing);
        ze!(device, zeKernelSetGroupSize(kernel, 1, 1, 1));
        ze!(
            device,
            zeCommandListAppendLaunchKernel(list, kernel, &one, event, 0, null_mut())
        );
        let launched = raw::adopt_event(device, event, Ownership::Keep).unwrap();
        ze!(device, zeEventHostSignal(other));
        for _ in 0..1_000 {
            let signalled = raw::adopt_event(device, other, Ownership::Keep).unwrap();
            signalled.wait().unwrap();
        }
        hold(false);
        launched.wait().unwrap();
        for (pool, event) in [(pool, event), (other_pool, other)] {
            ze!(device, zeEventDestroy(event));
            ze!(device, zeEventPoolDestroy(pool));
        }
    }
}

/// C48. It would never end if an enqueue blocked.
pub fn enqueue_many_copies_while_the_device_stands_still(bench: &Bench, hold: Hold<'_>) {
    let queues = [(); 4].map(|()| on_a_copy_engine(&bench.device));
    let from = bench.holding(&[5_u32]);
    let targets = [(); 4].map(|()| bench.holding(&[0_u32]));
    let x = warm(bench, &bench.queue);
    hold(true);
    for _ in 0..50 {
        for (queue, to) in queues.iter().zip(&targets) {
            queue.copy(&from, to).detach();
        }
        bench.queue.launch(&bench.add, 1, (1, &x)).detach();
    }
    hold(false);
    assert_eq!(targets.each_ref().map(|to| bench.read(to)), [[5]; 4]);
    assert_eq!(bench.read(&x), [51]);
}

/// C39.
pub fn record_a_kernel_that_makes_calls(bench: &Bench) {
    let options = ModuleOptions::new().flags("-ze-opt-disable");
    let module = wait(bench.device.module_with(spirv!("calls"), options)).unwrap();
    // SAFETY: each launch has four work-items, and the buffer four elements.
    let add: Kernel<(u32, InOut<u32>)> = unsafe { module.kernel("add_by_call") }.unwrap();
    let (x, mut recorder) = (bench.zeros(4), bench.device.record());
    recorder.launch(&bench.add, 4, (100, &x));
    let step = recorder.launch(&add, 4, (1, &x));
    let recorded = wait(recorder).unwrap();
    bench.queue.replay(&recorded).detach();
    bench.queue.replay(&recorded.with(&step, (20, &x))).detach();
    assert_eq!(bench.read(&x), [221; 4]);
}

/// C26. The driver is asked to free the patterns after 256 fills.
pub fn fill_with_many_patterns(bench: &Bench) -> Buffer<u32> {
    let x = bench.zeros(16);
    (1..=300).for_each(|value| bench.queue.fill(&x, value).detach());
    bench.queue.finish().wait().unwrap();
    x
}

/// C22 and C42.
pub fn drop_all_that_a_running_command_uses(bench: Bench, hold: Hold<'_>) {
    let (x, y) = (bench.holding(&[1_u32; 64]), bench.holding(&[0_u32; 64]));
    hold(true);
    drop(bench.queue.launch(&bench.mix, 64, (1, &x, &y)));
    let result = bench.queue.read(&y);
    let device = bench.device.clone();
    drop((bench, x, y));

    // Memory that is allocated now must be other memory.
    let other = device.queue().unwrap();
    let fills = [(); 4].map(|()| other.fill(&wait(device.alloc::<u32>(64)).unwrap(), 9));
    hold(false);
    assert_eq!(result.wait().unwrap(), [2; 64]);
    fills.into_iter().for_each(|fill| fill.wait().unwrap());
}

/// C42, on any thread and while work runs.
pub fn drop_handles_in_every_order(bench: &dyn Fn() -> Bench) {
    for order in 0..120 {
        let Bench {
            device,
            queue,
            module,
            add,
            ..
        } = bench();
        let x = wait(device.alloc::<u32>(8)).unwrap();
        let mut recorder = device.record();
        recorder.launch(&add, 8, (1, &x));
        let recorded = wait(recorder).unwrap();
        let submitter = std::thread::spawn({
            let (queue, recorded) = (device.queue().unwrap(), recorded.clone());
            move || (0..8).for_each(|_| queue.replay(&recorded).detach())
        });
        queue.launch(&add, 8, (1, &x)).detach();
        let result = queue.read(&x);

        let mut handles: Vec<Box<dyn Any + Send>> = vec![
            Box::new(device),
            Box::new(queue),
            Box::new(x),
            Box::new((module, add)),
            Box::new(recorded),
        ];
        let mut choice = order;
        for left in (1..=5).rev() {
            let handle = handles.remove(choice % left);
            choice /= left;
            if (order + left) % 2 == 0 {
                std::thread::spawn(|| drop(handle)).join().unwrap();
            }
        }
        submitter.join().unwrap();
        assert!(matches!(result.wait().unwrap()[..], [first @ 1..=9, .., last] if first == last));
    }
}
