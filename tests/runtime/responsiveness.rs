//! Nothing holds the executor. Each test stops something that an enqueue might wait for, and would
//! never end if one did.

use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Wake, Waker};

use async_ze::testing::Function;

use crate::child::in_child;
use crate::common::*;

#[test]
fn enqueues_go_on_past_the_drivers_window_while_the_device_stands_still() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.holding(&[0_u32]);
    rig.hold(0);
    (0..6_000).for_each(|_| bench.queue.launch(&bench.add, 1, (1, &x)).detach());
    assert!(rig.calls(Function::zeCommandListAppendLaunchKernel) < 1_000);
    rig.release(0);
    assert_eq!(bench.read(&x), [6_000]);
}

#[test]
fn small_copies_behind_a_running_kernel_do_not_block() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, pinned) = (
        bench.holding(&[0_u32]),
        wait(bench.device.alloc_in::<u32>(Memory::Host, 1)).unwrap(),
    );
    bench.queue.copy(&x, &pinned).wait().unwrap();
    rig.hold(0);
    bench.queue.launch(&bench.add, 1, (1, &x)).detach();
    bench.queue.copy(&x, &pinned).detach();
    bench.queue.write(&x, [7]).detach();
    let read = bench.queue.read(&x);
    rig.release(0);
    assert_eq!(
        (read.wait().unwrap(), bench.read(&pinned)),
        (vec![7], vec![1])
    );
}

#[test]
fn no_call_waits_for_a_build_an_allocation_a_free_or_an_upload() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, large) = (bench.holding(&[0_u32]), bench.zeros::<u8>(8 << 20));
    let other = bench.another_queue();
    let stalls: [(_, &dyn Fn() -> Box<dyn Send>); 4] = [
        (Function::zeModuleCreate, &|| {
            Box::new(bench.device.module(spirv!("basic")))
        }),
        (Function::zeMemAllocDevice, &|| {
            let mut allocation = Box::pin(bench.device.alloc::<u8>(12_345));
            assert!(is_pending(&mut allocation));
            Box::new(allocation)
        }),
        (Function::zeCommandListAppendMemoryCopy, &|| {
            Box::new(other.write(&large, vec![1; 8 << 20]))
        }),
        (Function::zeMemFree, &|| Box::new(bench.device.trim())),
    ];
    for (function, start) in stalls {
        let paused = rig.pause_next(function);
        let started = start();
        paused.wait();
        let mut launch = bench.queue.launch(&bench.add, 1, (1, &x));
        is_pending(&mut launch);
        drop((started, launch));
        drop(paused);
        other.finish().wait().unwrap();
    }
    assert_eq!(bench.read(&x), [4]);
}

#[test]
fn the_append_that_moves_shared_memory_back_from_the_host_is_left_to_a_feeder() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = wait(bench.device.alloc_in::<u32>(Memory::Shared, 1)).unwrap();
    wait(x.map_mut()).unwrap()[0] = 1;
    let paused = rig.pause_next(Function::zeCommandListAppendLaunchKernel);
    bench.queue.launch(&bench.add, 1, (1, &x)).detach();
    paused.wait();
    drop(paused);
    assert_eq!(bench.read(&x), [2]);
}

#[test]
fn an_append_that_blocks_holds_up_no_other_enqueue_on_its_queue() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.holding(&[1_u32]);
    let paused = rig.pause_next(Function::zeCommandListAppendLaunchKernel);
    std::thread::scope(|scope| {
        scope.spawn(|| bench.queue.launch(&bench.mix, 1, (1, &x, &x)).detach());
        paused.wait();
        bench.queue.launch(&bench.mix, 1, (2, &x, &x)).detach();
        drop(paused);
    });
    assert_eq!(bench.read(&x), [33 * 32 + 2]);
}

#[test]
fn blocked_closures_and_gated_uploads_starve_no_other_queue() {
    const BLOCKED: usize = 1_000;
    let bench = Bench::new();
    let (all_in, (gate, opened)) = (Arc::new(Barrier::new(BLOCKED + 1)), Gate::new());
    let block = |_| {
        let (all_in, opened) = (all_in.clone(), opened.clone());
        bench
            .another_queue()
            .host(move || (all_in.wait(), opened.wait()).1)
    };
    let blocked: Vec<_> = (0..BLOCKED).map(block).collect();
    let upload = |_| {
        bench
            .another_queue()
            .after(&opened)
            .write(&bench.zeros(3 << 20), vec![1_u8; 3 << 20])
    };
    let uploads: Vec<_> = (0..20).map(upload).collect();
    all_in.wait();

    assert_eq!(bench.read(&bench.holding(&vec![5_u8; 5 << 20]))[4 << 20], 5);
    bench.queue.host(|| gate.open()).wait().unwrap();
    blocked
        .into_iter()
        .try_for_each(|closure| closure.wait()?)
        .unwrap();
    uploads
        .into_iter()
        .try_for_each(|upload| upload.wait())
        .unwrap();
}

struct Calls<F>(F);

impl<F: Fn()> Wake for Calls<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

/// Leaves `wake` to be called by whoever finds a held command ended.
fn wake_with(rig: &Rig, bench: &Bench, wake: impl Fn() + Send + Sync + 'static) -> impl Sized {
    let (woken, waiting) = mpsc::channel();
    let poller = std::thread::current().id();
    let waker = Waker::from(Arc::new(Calls(move || {
        let is_ours = std::thread::current().id() == poller;
        woken.send(is_ours).unwrap();
        if !is_ours {
            wake();
        }
    })));
    rig.hold(0);
    let mut launch = Box::pin(bench.queue.launch(&bench.nothing, 1, ()));
    // A future that is still spinning wakes itself.
    while launch
        .as_mut()
        .poll(&mut Context::from_waker(&waker))
        .is_pending()
        && waiting.try_recv() == Ok(true)
    {}
    rig.release(0);
    (launch, waiting)
}

#[test]
fn a_waker_that_blocks_holds_no_lock_that_an_enqueue_or_a_poll_needs() {
    // The waker holds up the one reactor, so this needs a process of its own.
    in_child(&[], || {
        let (rig, meeting) = (Rig::new(), Arc::new(Barrier::new(2)));
        let (bench, inside) = (rig.bench(), meeting.clone());
        let _waiter = wake_with(&rig, &bench, move || _ = (inside.wait(), inside.wait()));
        meeting.wait();
        let mut launch = bench.queue.launch(&bench.nothing, 1, ());
        while is_pending(&mut launch) {}
        meeting.wait();
    });
}

#[test]
fn a_waker_may_enqueue_and_panic() {
    let rig = Rig::new();
    let (bench, (called, calls)) = (rig.bench(), mpsc::channel());
    let (queue, x) = (bench.queue.clone(), bench.holding(&[0_u32]));
    let target = x.clone();
    let _waiter = wake_with(&rig, &bench, move || {
        queue.fill(&target, 1).detach();
        called.send(()).unwrap();
        panic!("in a waker");
    });
    calls.recv().unwrap();
    assert_eq!(bench.read(&x), [1]);
}

#[test]
fn a_waker_of_ready_or_of_a_build_may_panic() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (called, calls) = mpsc::channel();
    let waker = Waker::from(Arc::new(Calls(move || {
        called.send(()).unwrap();
        panic!("in a waker");
    })));
    let cx = &mut Context::from_waker(&waker);

    let options = QueueOptions::new().backlog_commands(2);
    let (queue, (gate, opened)) = (bench.device.queue_with(options).unwrap(), Gate::new());
    let launches = [(); 2].map(|()| queue.after(&opened).launch(&bench.nothing, 1, ()));
    let mut ready = Box::pin(queue.ready());
    assert!(ready.as_mut().poll(cx).is_pending());
    gate.open();
    calls.recv().unwrap();
    launches
        .into_iter()
        .try_for_each(|launch| launch.wait())
        .unwrap();

    let paused = rig.pause_next(Function::zeModuleCreate);
    let mut build = Box::pin(bench.device.module(spirv!("basic")));
    assert!(build.as_mut().poll(cx).is_pending());
    drop(paused);
    calls.recv().unwrap();
    wait(build).unwrap();
}

#[test]
fn a_poll_or_an_enqueue_copies_at_most_256_kibibytes() {
    // The reactor is held up, so that only this thread retires.
    in_child(&[], || {
        let (rig, meeting) = (Rig::new(), Arc::new(Barrier::new(2)));
        let (bench, inside) = (rig.bench(), meeting.clone());
        let x = bench.holding(&[7_u8; 64 << 10]);
        let _waiter = wake_with(&rig, &bench, move || _ = (inside.wait(), inside.wait()));
        meeting.wait();
        let copied = rig.bytes_copied();
        let mut reads: Vec<_> = (0..256).map(|_| bench.queue.read(&x)).collect();
        while rig.bytes_copied() < copied + (256 << 16) {
            std::thread::yield_now();
        }
        rig.settle();
        // Each read that is retired has been copied, and lets go of the event of the one before.
        let retired_by = |work: &mut dyn FnMut()| {
            let resets = rig.calls(Function::zeEventHostReset);
            work();
            rig.calls(Function::zeEventHostReset) - resets
        };
        let retired = [
            retired_by(&mut || bench.queue.launch(&bench.nothing, 1, ()).detach()),
            retired_by(&mut || _ = is_pending(&mut reads[255])),
        ];
        meeting.wait();
        assert!(matches!(retired, [0..=3, 1..=4]), "{retired:?}");
        for read in reads.into_iter().rev() {
            assert!(read.wait().unwrap() == [7; 64 << 10]);
        }
    });
}

#[test]
fn a_users_value_is_not_dropped_under_the_retiring_role() {
    struct Waits(Queue, mpsc::Sender<Result<()>>);

    impl Drop for Waits {
        fn drop(&mut self) {
            _ = self.1.send(self.0.host(|| ()).wait());
        }
    }

    let rig = Rig::new();
    let (bench, (dropped, drops)) = (rig.bench(), mpsc::channel());
    let value = Waits(bench.queue.clone(), dropped);
    let append = move |_: &_| {
        let _kept = &value;
        Ok(())
    };
    rig.hold(0);
    // SAFETY: it appends nothing.
    let mut native = unsafe { async_ze::raw::Command::new().enqueue(&bench.queue, append) };
    // From here on, only the command in flight holds the closure.
    rig.settle();
    rig.release(0);
    while is_pending(&mut native) {}
    drops.recv().unwrap().unwrap();
}
