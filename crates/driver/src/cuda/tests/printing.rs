//! `printf` when the host has stopped reading.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_ze_spirv::translate::PrintfBuffer;

use super::*;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_kernel_that_nobody_reads_ends_and_counts_what_it_lost() {
    const WORDS: usize = 1024;
    let mut rig = Rig::new();
    let memory = rig.holding(MemoryKind::Host, &[0; 8 * WORDS]);
    // SAFETY: the memory is the host's, and is aligned and initialised.
    let words: &[AtomicU64; WORDS] = unsafe { &*memory.address().pointer() };
    let buffer = PrintfBuffer::new(words).unwrap();
    buffer.initialise();
    buffer.stop_waiting();
    let mut launch = launch("print_lines", 64, &[100]);
    launch.shape.printf = memory.address().0 as u64;
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.launch(&launch) }.unwrap();
    rig.finish();
    let mut kept = 0;
    let lost = buffer.empty(|_| kept += 1);
    assert!(kept > 0 && lost > 0 && kept + lost == 6400, "{kept} {lost}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_kernel_waits_for_a_reader_that_stalls_and_loses_nothing() {
    const WORDS: usize = 1024;
    let mut rig = Rig::new();
    let memory = rig.holding(MemoryKind::Host, &[0; 8 * WORDS]);
    // SAFETY: the memory is the host's, and is aligned and initialised.
    let words: &[AtomicU64; WORDS] = unsafe { &*memory.address().pointer() };
    let buffer = PrintfBuffer::new(words).unwrap();
    buffer.initialise();
    let mut launch = launch("print_lines", 64, &[100]);
    launch.shape.printf = memory.address().0 as u64;
    // SAFETY: the test keeps the memory until the stream has finished.
    unsafe { rig.stream.launch(&launch) }.unwrap();
    let read = || {
        std::thread::sleep(std::time::Duration::from_secs(20));
        for _ in 0..6400 {
            while !buffer.take(&mut Vec::new()) {
                assert_eq!(words[2].load(Relaxed), 0, "records were lost");
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(read);
        rig.finish();
    });
    assert_eq!(buffer.empty(|_| panic!("all were taken")), 0);
}
