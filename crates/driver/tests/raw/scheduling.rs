//! How an engine shares its cores between lists.

use async_ze_driver::EngineKind;

use crate::rig::*;

/// Launches a kernel that runs until the first word is set, and waits until it has started.
pub fn spinning(rig: &Rig, list: List, events: Events<'_>) -> Pointer {
    let (kernel, flags) = (rig.kernel(c"spin"), rig.host(&[0u32; 2]));
    ok(set(kernel, 0, flags));
    ok(launch(list, kernel, 1, events));
    while words::<2>(flags)[1] == 0 {
        std::thread::yield_now();
    }
    flags
}

#[test]
fn a_long_kernel_holds_up_its_own_list_and_its_waiters_only() {
    let rig = Rig::new();
    let (slow, waiting, free) = (rig.immediate(), rig.immediate(), rig.immediate());
    let (data, ended) = (rig.host(&[0u32; 3]), rig.event());
    let adders = [0, 1, 2].map(|at| rig.adder(data.wrapping_byte_add(4 * at), 1));
    let flags = spinning(&rig, slow, signals(ended));
    ok(launch(slow, adders[0], 1, PLAIN));
    ok(launch(waiting, adders[1], 1, after(&[ended])));
    ok(launch(free, adders[2], 1, PLAIN));
    finish(free);
    assert_eq!(
        ze!(zeEventHostSynchronize(ended, 100_000)),
        ZE_RESULT_NOT_READY
    );
    assert_eq!(words(data), [0, 0, 1]);
    write(flags, &[1u32]);
    [slow, waiting].into_iter().for_each(finish);
    assert_eq!(words(data), [1; 3]);
}

/// Only the processor can add a thread for each. A GPU has a fixed number of hardware queues.
#[test]
fn any_number_of_endless_kernels_leave_other_lists_running() {
    let rig = Rig::with(|builder| builder.engine(EngineKind::Cpu));
    let cores = std::thread::available_parallelism().unwrap().get();
    let lists: Vec<_> = (0..cores + 18).map(|_| rig.immediate()).collect();
    let (free, data) = (rig.immediate(), rig.host(&[0u32; 3]));
    let (spin, adder) = (rig.kernel(c"spin"), rig.adder(data.wrapping_byte_add(8), 1));
    ok(set(spin, 0, data));
    for &list in &lists {
        ok(launch(list, spin, 1, PLAIN));
    }
    ok(launch(free, adder, 1, PLAIN));
    let result = ze!(zeCommandListHostSynchronize(free, 60_000_000_000));
    write(data, &[1u32]);
    lists.into_iter().chain([free]).for_each(finish);
    ok(result);
    assert_eq!(words::<3>(data)[2], 1);
}

#[test]
fn every_work_item_runs_once_however_a_launch_is_shared_out() {
    const ITEMS: usize = 30_030;
    let rig = Rig::new();
    let (list, data) = (rig.immediate(), rig.host(&[0u32; ITEMS + 1]));
    let (kernel, sizes) = (rig.adder(data, 1), [1, 2, 7, 65, 210, 1001]);
    for size in sizes {
        ok(ze!(zeKernelSetGroupSize(kernel, size, 1, 1)));
        ok(launch(list, kernel, ITEMS as u32 / size, PLAIN));
    }
    finish(list);
    let counts = words::<{ ITEMS + 1 }>(data);
    assert_eq!(
        counts.iter().position(|&count| count != sizes.len() as u32),
        Some(ITEMS)
    );
}

#[test]
fn a_chain_across_more_lists_than_threads_keeps_its_order() {
    const LISTS: usize = 40;
    let rig = Rig::new();
    let lists = [(); LISTS].map(|()| rig.immediate());
    let (data, gate) = (rig.host(&[0u32; 10 * LISTS + 1]), rig.event());
    let events = [(); 10 * LISTS].map(|()| rig.event());
    let flags = spinning(&rig, rig.immediate(), signals(gate));
    let mut previous = gate;
    for (at, next) in events.into_iter().enumerate() {
        let from = data.wrapping_byte_add(4 * at);
        ok(copy(
            lists[at * 7 % LISTS],
            from.wrapping_byte_add(4),
            from,
            4,
            Events(next, &[previous]),
        ));
        previous = next;
    }
    write(data, &[7u32]);
    write(flags, &[1u32]);
    wait(previous);
    assert_eq!(words(data), [7; 10 * LISTS + 1]);
}
