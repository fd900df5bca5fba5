//! What a kernel's `printf` brings to the real standard output. Each test runs in a child.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::AsRawFd;

use async_ze::PlatformKind;

use crate::child::in_child;
use crate::common::*;

/// Intel's driver has a buffer of its own, and prints only when the host waits (C37).
fn is_embedded() -> bool {
    matches!(
        device().platform().kind(),
        PlatformKind::Cpu | PlatformKind::Cuda
    )
}

fn bind<A: async_ze::Args>(module: &Module, name: &str) -> Kernel<A> {
    // SAFETY: only `crash` leaves its buffer, which ends its process as that test intends.
    unsafe { module.kernel(name) }.unwrap()
}

fn set_up() -> (Queue, Module) {
    let device = device();
    let module = wait(device.module(spirv!("printing"))).unwrap();
    // The harness may have left its line open.
    println!();
    (device.queue().unwrap(), module)
}

/// Enqueues all launches of `many` before it waits for any. Together they print each number once.
fn print_lines(way: Way, (queue, module): &(Queue, Module), launches: usize, items: usize) {
    let many = bind::<()>(module, "many");
    let grids = (0..launches).map(|launch| Grid::from(items).offset([launch * items, 0, 0]));
    match way {
        Way::Direct => {
            let all: Vec<_> = grids.map(|grid| queue.launch(&many, grid, ())).collect();
            all.into_iter().for_each(|launch| launch.wait().unwrap());
        }
        Way::Recorded => {
            let mut recording = queue.device().record();
            for grid in grids {
                recording.launch(&many, grid, ());
            }
            queue.replay(&wait(recording).unwrap()).wait().unwrap();
        }
    }
}

#[track_caller]
fn assert_lines(printed: &str, count: usize) {
    let numbers = printed
        .lines()
        .filter_map(|line| line.strip_prefix("line "));
    let mut numbers: Vec<usize> = numbers.map(|number| number.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers.len(), count);
    assert!(numbers.into_iter().eq(0..count) && !printed.contains("async-ze:"));
}

/// Runs `body` with `file` as the standard output.
fn redirected(file: &impl AsRawFd, body: impl FnOnce()) {
    // SAFETY: the descriptors are open, and the child has no other thread that prints.
    let former = unsafe { libc::dup(1) };
    // SAFETY: as above.
    let point_at = |target| assert_eq!(unsafe { libc::dup2(target, 1) }, 1);
    point_at(file.as_raw_fd());
    body();
    point_at(former);
}

#[test]
fn every_line_is_out_when_its_launch_has_been_awaited() {
    if !is_embedded() {
        return;
    }
    for way in WAYS {
        for (launches, items) in [(200, 1000), (1, 200_000)] {
            let printed = in_child(&[], || {
                let program = set_up();
                print_lines(way, &program, launches, items);
                println!("awaited");
            });
            if let Some(printed) = printed {
                let note = printed.lines().find(|line| line.contains("async-ze:"));
                assert_eq!(note, None, "{way:?}, {launches} launches");
                assert_lines(printed.split_once("awaited\n").unwrap().0, 200_000);
            }
        }
    }
}

#[test]
fn a_failing_output_is_reported_with_a_count_and_the_launch_succeeds() {
    if !is_embedded() {
        return;
    }
    for way in WAYS {
        let printed = in_child(&[], || {
            let (program, full) = (set_up(), File::create("/dev/full").unwrap());
            redirected(&full, || print_lines(way, &program, 1, 1234));
        });
        if let Some(printed) = printed {
            assert!(printed.contains("the output of 1234 of"), "{printed}");
        }
    }
}

#[test]
fn a_kernel_prints_while_its_caller_has_locked_the_output() {
    if !is_embedded() {
        return;
    }
    for way in WAYS {
        let printed = in_child(&[], || {
            let (program, _lock) = (set_up(), std::io::stdout().lock());
            print_lines(way, &program, 1, 100);
        });
        printed.inspect(|printed| assert_lines(printed, 100));
    }
}

#[test]
fn a_line_appears_while_its_kernel_hangs() {
    if !is_embedded() {
        return;
    }
    for way in WAYS {
        in_child(&[], || {
            let (queue, module) = set_up();
            let hang = bind::<(InOut<u32>,)>(&module, "hang");
            let x = wait(queue.device().alloc::<u32>(1)).unwrap();
            let (reader, writer) = std::io::pipe().unwrap();
            redirected(&writer, || {
                std::thread::spawn(move || submit!(way, queue, |to| to.launch(&hang, 1, (&x,))));
                let line = BufReader::new(reader).lines().next();
                assert_eq!(line.unwrap().unwrap(), "line 0");
            });
        });
    }
}

#[test]
fn on_the_processor_a_line_appears_before_its_kernel_crashes() {
    extern "C" fn end(_: i32) {
        // SAFETY: a signal handler may call it.
        unsafe { libc::_exit(0) }
    }
    if device().platform().kind() != PlatformKind::Cpu {
        return;
    }
    for way in WAYS {
        let printed = in_child(&[], || {
            let (queue, module) = set_up();
            let crash = bind::<(InOut<u32>, u64)>(&module, "crash");
            let x = wait(queue.device().alloc::<u32>(1)).unwrap();
            for signal in [libc::SIGSEGV, libc::SIGBUS] {
                // SAFETY: the handler only ends the process, and flushes nothing.
                unsafe { libc::signal(signal, end as *const () as usize) };
            }
            let result = submit!(way, queue, |to| to.launch(&crash, 1, (&x, 1 << 50)));
            panic!("the kernel did not crash: {result:?}");
        });
        printed.inspect(|printed| assert_lines(printed, 1));
    }
}
