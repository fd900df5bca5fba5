//! Allocations, copies and fills.

use crate::rig::*;

#[test]
fn c20_a_devices_memory_is_its_own_without_peer_access() {
    for peers in [false, true] {
        let mut rig = Rig::with(|b| b.devices(2).peer_access(peers));
        let (theirs, host) = (rig.on(1, |rig| rig.device_memory(4)), rig.host(&[0u32]));
        let access: ze_bool_t = get!(zeDeviceCanAccessPeer(rig.devices[0], rig.devices[1]));
        assert_eq!(access != 0, peers);
        match copy(rig.immediate(), host, theirs, 4, PLAIN) {
            result if peers => ok(result),
            result => rig.breaks(C20, result),
        }
    }
}

#[test]
fn c21_a_size_is_within_limits_and_an_alignment_a_power_of_two() {
    let rig = Rig::with(|b| b.max_allocation(100));
    let mut pointer = null_mut();
    let mut allocate = |size, alignment, chain| {
        let desc = desc!(ze_device_mem_alloc_desc_t { pNext: chain });
        ze!(zeMemAllocDevice(
            rig.context,
            &desc,
            size,
            alignment,
            rig.device,
            &mut pointer
        ))
    };
    for (size, alignment) in [(0, 0), (101, 0), (8, 24)] {
        rig.breaks(C21, allocate(size, alignment, null()));
    }
    let flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
    let relaxed = desc!(ze_relaxed_allocation_limits_exp_desc_t { flags });
    ok(allocate(101, 1 << 16, from_ref(&relaxed).cast()));
    assert_eq!(rig.own_memory(pointer).addr() % (1 << 16), 0);
}

#[test]
fn c21_a_kernel_needs_a_flag_for_more_than_four_gibibytes() {
    let rig = Rig::with(|b| b.memory(8 << 30).max_allocation(8 << 30));
    let huge = rig.device_memory((4 << 30) + 1);
    rig.breaks(C21, set(rig.kernel(c"add"), 0, huge));
    let flags = c"-ze-opt-greater-than-4GB-buffer-required".as_ptr();
    let (_, module, _) = rig.try_module(ze_module_desc_t {
        pBuildFlags: flags,
        ..source(spirv!("basic"))
    });
    ok(set(rig.kernel_in(module, c"add"), 0, huge));
}

#[test]
fn c22_memory_is_not_freed_in_use_or_used_once_freed() {
    let rig = Rig::new();
    let (list, memory) = (rig.immediate(), rig.device_memory(8));
    let kernel = rig.adder(memory, 1);
    rig.driver.hold(0);
    ok(launch(list, kernel, 1, PLAIN));
    rig.breaks(C22, ze!(zeMemFree(rig.context, memory)));
    rig.driver.release(0);
    finish(list);
    rig.breaks(
        C22,
        ze!(zeMemFree(rig.context, memory.wrapping_byte_add(4))),
    );
    rig.release(memory);
    rig.breaks(C22, ze!(zeMemFree(rig.context, memory)));
    rig.breaks(C22, fill(list, memory, 0u8, 8, PLAIN));
    rig.breaks(C22, launch(list, kernel, 1, PLAIN));
}

#[test]
fn c23_an_address_inside_a_value_needs_residency_or_indirect_access() {
    let rig = Rig::new();
    let (list, kernel, target) = (rig.immediate(), rig.kernel(c"store_at"), rig.host(&[0u32]));
    ok(set(kernel, 0, target));
    rig.breaks(C23, launch(list, kernel, 1, PLAIN));
    ok(ze!(zeContextMakeMemoryResident(
        rig.context,
        rig.device,
        target,
        4
    )));
    ok(launch(list, kernel, 1, PLAIN));
    finish(list);
    assert_eq!(words(target), [7]);
    ok(ze!(zeContextEvictMemory(
        rig.context,
        rig.device,
        target,
        4
    )));
    rig.breaks(C23, launch(list, kernel, 1, PLAIN));
    ok(ze!(zeKernelSetIndirectAccess(
        kernel,
        ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
    )));
    ok(launch(list, kernel, 1, PLAIN));
}

/// Whether an upload waits on the calling thread for the command before it. That one never starts,
/// so a call that waits learns of the loss, and one that does not returns before it.
fn upload_blocks(personality: Personality, bytes: usize, waits: bool) -> bool {
    let rig = Rig::with(|b| b.personality(personality));
    let (list, earlier) = (rig.immediate(), rig.event());
    let (from, to) = (rig.host(&vec![0u8; bytes]), rig.device_memory(bytes));
    rig.driver.hang(0);
    ok(fill(list, to, 0u8, 1, signals(earlier)));
    let result = copy(list, to, from, bytes, after(&[earlier][..waits.into()]));
    assert_eq!(
        ze!(zeDeviceGetStatus(rig.device)),
        ZE_RESULT_ERROR_DEVICE_LOST
    );
    result == ZE_RESULT_ERROR_DEVICE_LOST
}

#[test]
fn c24_a_small_copy_blocks_unless_it_has_an_event_to_wait_for() {
    use Personality::{Arc, Battlemage, Max};
    std::thread::scope(|scope| {
        for (personality, limit) in [(Arc, 50 << 10), (Max, 50 << 10), (Battlemage, 64 << 10)] {
            scope.spawn(move || {
                assert!(upload_blocks(personality, limit, false));
                assert!(!upload_blocks(personality, limit + 1, false));
                assert!(!upload_blocks(personality, limit, true));
            });
        }
    });
}

#[test]
fn c25_a_copy_reads_its_source_when_it_runs() {
    let rig = Rig::new();
    let (list, from, to) = (rig.immediate(), rig.host(&[1u32]), rig.host(&[0u32]));
    rig.breaks(C25, copy(list, to, from, 5, PLAIN));
    rig.driver.hold(0);
    ok(copy(list, to, from, 4, PLAIN));
    write(from, &[2u32]);
    rig.driver.release(0);
    finish(list);
    assert_eq!(words(to), [2]);
}

#[test]
fn new_memory_is_not_zero() {
    let rig = Rig::new();
    let (list, to) = (rig.immediate(), rig.host(&[0u32]));
    ok(copy(list, to, rig.device_memory(4), 4, PLAIN));
    finish(list);
    assert_eq!(words(to), [0xa5a5_a5a5]);
}

#[test]
fn c26_a_pattern_is_a_power_of_two_that_fits_the_engine_and_the_range() {
    let rig = Rig::new();
    let (list, memory) = (rig.immediate(), rig.host(&[0u8; 256]));
    rig.breaks(C26, fill(list, memory, [0u8; 3], 6, PLAIN));
    rig.breaks(C26, fill(list, memory, [0u8; 256], 256, PLAIN));
    rig.breaks(C26, fill(rig.immediate_with(1, 0), memory, 0u16, 4, PLAIN));
    rig.breaks(C26, fill(list, memory, 0u32, 6, PLAIN));
    rig.breaks(C26, fill(list, memory.wrapping_byte_add(2), 0u32, 4, PLAIN));
    rig.breaks(C26, fill(list, from_mut(&mut 0u32).cast(), 0u32, 4, PLAIN));
    ok(fill(list, memory, [1u32, 2], 16, PLAIN));
    finish(list);
    assert_eq!(words(memory), [1, 2, 1, 2, 0]);
}

#[test]
fn large_fills_and_copies_reach_every_byte() {
    const WORDS: usize = (1 << 19) + 6;
    let rig = Rig::new();
    let (list, filled, copied) = (
        rig.immediate(),
        rig.device_memory(4 * WORDS),
        rig.host(&vec![0u32; WORDS + 1]),
    );
    ok(fill(list, filled, [1u32, 2], 4 * WORDS, PLAIN));
    ok(copy(list, copied, filled, 4 * WORDS, PLAIN));
    finish(list);
    let word = |at: usize| words::<1>(copied.wrapping_byte_add(4 * at))[0];
    assert_eq!(
        (0..=WORDS).find(|&at| word(at) != 1 + at as u32 % 2),
        Some(WORDS)
    );
}

/// A base, an origin, an extent, and the pitches of rows and slices.
type Side = (Pointer, [u32; 3], [u32; 3], [u32; 2]);

fn copy_region(list: List, to: Side, from: Side) -> ze_result_t {
    let region = |(_, [x, y, z], [width, height, depth], _): Side| ze_copy_region_t {
        originX: x,
        originY: y,
        originZ: z,
        width,
        height,
        depth,
    };
    let ([to_row, to_slice], [from_row, from_slice]) = (to.3, from.3);
    let (into, out_of) = (region(to), region(from));
    append!(
        zeCommandListAppendMemoryCopyRegion(
            list, to.0, &into, to_row, to_slice, from.0, &out_of, from_row, from_slice
        ),
        PLAIN
    )
}

#[test]
fn c27_regions_are_equal_apart_and_well_pitched() {
    let rig = Rig::new();
    let (list, a, b) = (
        rig.immediate(),
        rig.device_memory(64),
        rig.device_memory(64),
    );
    let square = |base, x| (base, [x, 0, 0], [2, 2, 0], [4, 0]);
    rig.breaks(
        C27,
        copy_region(list, square(a, 0), (b, [0; 3], [2, 3, 0], [4, 0])),
    );
    rig.breaks(C27, copy_region(list, square(a, 0), square(a, 1)));
    ok(copy_region(list, square(a, 0), square(a, 2)));
    for (extent, pitches) in [
        ([2, 1, 2], [0, 8]),
        ([2, 2, 0], [1, 0]),
        ([0, 2, 0], [4, 0]),
    ] {
        let side = |base| (base, [0; 3], extent, pitches);
        rig.breaks(C27, copy_region(list, side(a), side(b)));
    }
    rig.breaks(C27, copy(list, a, a.wrapping_byte_add(1), 2, PLAIN));
}

#[test]
fn a_region_copy_moves_a_box_of_bytes() {
    let rig = Rig::new();
    let (list, from, to) = (
        rig.immediate(),
        rig.host(&Vec::from_iter(0u8..27)),
        rig.host(&[0u8; 8]),
    );
    ok(copy_region(
        list,
        (to, [0; 3], [2; 3], [2, 4]),
        (from, [1, 0, 1], [2; 3], [3, 9]),
    ));
    finish(list);
    assert_eq!(read::<u8, 8>(to), [10, 11, 13, 14, 19, 20, 22, 23]);
}

#[test]
fn c28_the_objects_of_a_command_share_a_context() {
    let mut rig = Rig::new();
    let (context, memory, event, kernel) = rig.elsewhere(|rig| {
        (
            rig.context,
            rig.host(&[4u32]),
            rig.event(),
            rig.kernel(c"fixed"),
        )
    });
    let (list, own) = (rig.immediate(), rig.host(&[0u32]));
    rig.breaks(C28, copy(list, own, memory, 4, PLAIN));
    rig.breaks(C28, barrier(list, signals(event)));
    rig.breaks(C28, launch(list, kernel, 1, PLAIN));
    rig.breaks(C28, ze!(zeMemFree(rig.context, memory)));
    rig.breaks(C28, barrier(list, signals(Rig::new().event())));
    ok(append!(
        zeCommandListAppendMemoryCopyFromContext(list, own, context, memory, 4),
        PLAIN
    ));
    finish(list);
    assert_eq!(words(own), [4]);
}
