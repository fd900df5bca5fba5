//! What concerns the whole process: its variables, its exit and its forks. Each runs in a child.

use crate::child::in_child;
use crate::common::*;

fn add_up() {
    let bench = Bench::new();
    let x = bench.holding(&[1_u32]);
    bench.queue.launch(&bench.add, 1, (2, &x)).detach();
    assert_eq!(bench.read(&x), [3]);
}

#[test]
fn calls_are_traced_one_to_a_line_with_their_results() {
    let Some(printed) = in_child(
        &[("ASYNC_ZE_TRACE", "Calls "), ("ASYNC_ZE_SERIALIZE", "1")],
        add_up,
    ) else {
        return;
    };
    let launches: Vec<_> = printed
        .lines()
        .filter(|line| line.starts_with("zeCommandListAppendLaunchKernel("))
        .collect();
    assert!(
        matches!(launches[..], [line] if line.ends_with(") = ZE_RESULT_SUCCESS")),
        "{printed}"
    );
}

/// Whether the process has the thread that blocks for the processor's events, after a launch there.
#[cfg(target_os = "linux")]
fn has_blocker_after_a_launch() -> bool {
    let rig = Rig::with(|driver| driver.engine(async_ze::testing::EngineKind::Cpu));
    let bench = rig.bench();
    bench.queue.launch(&bench.nothing, 1, ()).wait().unwrap();
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok())
        .any(|name| name.trim() == "async-ze-block")
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_blocks_for_the_processors_events() {
    // A new thread takes a moment to name itself.
    assert!((0..1_000).any(|_| has_blocker_after_a_launch()));
}

#[test]
#[cfg(target_os = "linux")]
fn no_wait_blocks_in_the_driver_while_calls_are_serialised() {
    in_child(&[("ASYNC_ZE_SERIALIZE", "on")], || {
        assert!(!has_blocker_after_a_launch());
    });
}

#[test]
#[cfg(target_os = "linux")]
fn serialised_calls_never_overlap() {
    use async_ze::testing::Function;

    let is_asleep = |name: &str| {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut states =
            threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
        states.any(|state| state.contains(&format!("({name}) S")))
    };

    in_child(&[("ASYNC_ZE_SERIALIZE", "on")], || {
        let rig = Rig::new();
        let (first, second) = (rig.devices().remove(0), rig.devices().remove(0));
        let paused = rig.pause_next(Function::zeCommandListCreateImmediate);
        std::thread::scope(|scope| {
            scope.spawn(|| first.queue().unwrap());
            paused.wait();
            let calls = rig.total_calls();
            let thread = std::thread::Builder::new().name("second".into());
            let thread = thread
                .spawn_scoped(scope, || second.queue().unwrap())
                .unwrap();
            // The thread either blocks before its first call, or gets to its end.
            while !is_asleep("second") && !thread.is_finished() {
                std::thread::yield_now();
            }
            let overlapping = rig.total_calls() - calls;
            drop(paused);
            assert_eq!(overlapping, 0);
        });
    });
}

#[test]
fn a_bad_variable_is_named_with_what_it_takes() {
    for (name, value, kind, takes) in [
        (
            "ASYNC_ZE_DEVICE",
            "tpu",
            ErrorKind::NoDevice,
            "`cpu`, `cuda`, `level_zero` or `gpu`",
        ),
        (
            "ASYNC_ZE_TRACE",
            "everything",
            ErrorKind::InvalidArgument,
            "calls",
        ),
        (
            "ASYNC_ZE_TRACE",
            "timeline=/no/such/folder",
            ErrorKind::InvalidArgument,
            "can't be written",
        ),
        (
            "ASYNC_ZE_SERIALIZE",
            "2",
            ErrorKind::InvalidArgument,
            "1, on",
        ),
        (
            "ASYNC_ZE_STRICT",
            "very",
            ErrorKind::InvalidArgument,
            "abort",
        ),
        (
            "ASYNC_ZE_LOADER",
            "/no/such loader.so",
            ErrorKind::InvalidArgument,
            "path of a Level Zero loader",
        ),
    ] {
        in_child(&[("ASYNC_ZE_DEVICE", ""), (name, value)], || {
            assert_error(
                Device::best(),
                kind,
                &[name, value.trim_start_matches("timeline="), takes],
            )
        });
    }
}

/// Leaves work running, waiting in a backlog, and blocked on the host.
fn leave_work_behind() {
    let rig = std::mem::ManuallyDrop::new(Rig::new());
    let (held, bench, (gate, opened)) = (rig.bench(), Bench::new(), Gate::new());
    let x = bench.zeros::<u32>(1 << 22);
    (0..2_000).for_each(|_| bench.queue.launch(&bench.add, 1 << 22, (1, &x)).detach());
    rig.hold(0);
    held.queue.launch(&held.nothing, 1, ()).detach();
    bench.another_queue().after(&opened).read(&x).detach();
    bench.another_queue().host(move || opened.wait()).detach();
    std::mem::forget(gate);
}

#[test]
fn the_process_ends_with_work_running_or_stuck() {
    in_child(&[], leave_work_behind);
    in_child(&[], || {
        leave_work_behind();
        std::process::exit(0);
    });
}

#[test]
fn waits_in_a_later_exit_handler_fail_and_so_do_those_that_it_joins() {
    type Job = Box<dyn FnOnce() + Send>;
    static AT_EXIT: std::sync::Mutex<Option<Job>> = std::sync::Mutex::new(None);
    extern "C" fn at_exit() {
        AT_EXIT.lock().unwrap().take().unwrap()();
        eprintln!("the handler has ended");
    }

    let printed = in_child(&[], || {
        // SAFETY: it uses only a static that is never dropped.
        unsafe { libc::atexit(at_exit) };
        let rig = std::mem::ManuallyDrop::new(Rig::new());
        let (bench, (gate, opened)) = (rig.bench(), Gate::new());
        let x = bench.holding(&[1_u32]);
        let mut gated = bench.another_queue().after(&opened).read(&x);
        let paused = rig.pause_next(async_ze::testing::Function::zeModuleCreate);
        let build = bench.device.module(spirv!("basic"));
        paused.wait();
        std::mem::forget((gate, paused));
        assert!(is_pending(&mut gated));
        let waiters = [
            std::thread::spawn(|| gated.wait().map(drop)),
            std::thread::spawn(|| wait(build).map(drop)),
        ];
        *AT_EXIT.lock().unwrap() = Some(Box::new(move || {
            let late = [
                bench.queue.read(&x).wait().map(drop),
                bench.queue.finish().wait(),
                bench.device.queue().map(drop),
            ];
            for result in late
                .into_iter()
                .chain(waiters.map(|waiter| waiter.join().unwrap()))
            {
                assert_error(result, ErrorKind::DeviceLost, &["exiting"]);
            }
        }));
    });
    assert!(printed.is_none_or(|printed| printed.contains("the handler has ended")));
}

/// The C library destroys the locals of the thread that exits before it runs the handlers.
#[test]
fn a_wait_works_in_an_exit_handler_on_a_thread_that_has_waited_before() {
    static QUEUE: std::sync::OnceLock<Queue> = std::sync::OnceLock::new();
    extern "C" fn at_exit() {
        let queue = QUEUE.get().unwrap();
        let mut timed = queue.host(|| 2);
        let timed = timed.wait_timeout(std::time::Duration::MAX).unwrap();
        eprintln!("{:?} {timed:?}", queue.host(|| 1).wait());
    }

    let printed = in_child(&[], || {
        let queue = QUEUE.get_or_init(|| device().queue().unwrap());
        queue.host(|| ()).wait().unwrap();
        // SAFETY: it uses only a static that is never dropped.
        unsafe { libc::atexit(at_exit) };
        std::process::exit(0);
    });
    assert!(printed.is_none_or(|printed| printed.contains("Ok(1) Ok(2)")));
}

/// Stacks are made large, and the address space too small for another.
#[test]
#[cfg(target_os = "linux")]
fn work_goes_on_once_threads_can_be_started_again() {
    let has_workers = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut names = threads.flat_map(|thread| std::fs::read(thread.path().join("comm")));
        names.any(|name| name.starts_with(b"async-ze-pool"))
    };
    in_child(&[("RUST_MIN_STACK", "268435456")], || {
        // This is the first use of the reactor.
        let (gate, opened) = Gate::new();
        with_address_space(64 << 20, || gate.open_after(async {}));
        assert!(opened.is_complete());
        assert_error(opened.wait(), ErrorKind::OutOfMemory, &["reactor"]);

        let bench = Bench::new();
        let (x, other) = (bench.zeros::<u8>(1 << 20), bench.another_queue());
        while has_workers() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        let upload = with_address_space(64 << 20, || {
            // These use up the stacks that the C library keeps of threads that have ended.
            let idle = || loop {
                std::thread::park()
            };
            while std::thread::Builder::new().spawn::<_, ()>(idle).is_ok() {}
            other.write(&x, vec![1; 1 << 20])
        });
        upload.wait().unwrap();
    });
}

#[test]
#[cfg(unix)]
fn a_forked_child_gets_errors() {
    in_child(&[], || {
        let (bench, (gate, opened)) = (Bench::new(), Gate::new());
        let x = bench.holding(&[1_u32]);
        let pending = bench.queue.after(&opened).fill(&x, 2);
        // SAFETY: the child only calls the runtime, which checks for the fork before any lock.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let results = [
                pending.wait(),
                bench.queue.read(&x).wait().map(drop),
                bench.queue.finish().wait(),
                wait(x.map()).map(drop),
                wait(bench.device.alloc::<u8>(1)).map(drop),
                wait(bench.device.module(spirv!("basic"))).map(drop),
                bench.device.queue().map(drop),
                Device::best().map(drop),
            ];
            drop((gate, x, bench));
            std::process::exit(
                results
                    .iter()
                    .filter(|result| {
                        !result
                            .as_ref()
                            .is_err_and(|error| error.to_string().contains("fork"))
                    })
                    .count() as i32,
            );
        }
        let mut status = -1;
        // SAFETY: it is this process's child.
        unsafe { libc::waitpid(child, &mut status, 0) };
        gate.open();
        assert_eq!((status, bench.read(&x)), (0, vec![2]));
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_kernel_that_faults_fails_its_waiters_and_says_to_restart() {
    in_child(&[("ASYNC_ZE_DEVICE", "cuda")], || {
        let bench = Bench::new();
        // SAFETY: it is not, on purpose: the address is unmapped, and this process is about to end.
        let follow: Kernel<(u64, Out<u32>)> = unsafe { bench.module.kernel("follow") }.unwrap();
        let out = bench.zeros(1);
        let waiters = [
            bench.queue.launch(&follow, 1, (8, &out)),
            bench.another_queue().fill(&out, 1),
        ];
        waiters
            .into_iter()
            .for_each(|waiter| assert_error(waiter.wait(), ErrorKind::DeviceLost, &["restart"]));
    });
}
