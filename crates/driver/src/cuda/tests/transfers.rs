//! Allocations, copies and fills, each transfer both on a stream and in a graph.

use super::*;

const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Host, MemoryKind::Shared];

type Way = fn(&mut Rig, Transfer);

const WAYS: [Way; 2] = [
    // SAFETY: the test keeps the memory until the stream has finished.
    |rig, transfer| unsafe { rig.stream.transfer(&transfer) }.unwrap(),
    |rig, transfer| {
        let graph = ENGINE.graph(GPU, &[node(NodeKind::Transfer(transfer), &[])]);
        // SAFETY: the test keeps the memory until the stream has finished.
        unsafe { rig.stream.replay(&*graph.unwrap()) }.unwrap();
    },
];

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251 + 1) as u8).collect()
}

fn fill(to: Address, len: usize, pattern: &[u8]) -> Transfer {
    let pattern = pattern.into();
    Transfer::Fill { to, len, pattern }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_fill_of_any_pattern_and_alignment_touches_only_its_range() {
    let mut rig = Rig::new();
    for (way, kind) in WAYS
        .into_iter()
        .flat_map(|way| KINDS.map(|kind| (way, kind)))
    {
        for pattern in (0..8).map(|power| counting(1 << power)) {
            for (start, len) in [(0, 1), (3, 9), (16, 256), (77, 40_001)] {
                let mut expected = vec![0; start + len + 32];
                let memory = rig.holding(kind, &expected);
                way(
                    &mut rig,
                    fill(memory.address().offset(start), len, &pattern),
                );
                expected.splice(
                    start..start + len,
                    pattern.iter().copied().cycle().take(len),
                );
                let found = rig.read(memory.address(), expected.len());
                assert!(
                    found == expected,
                    "{kind:?} {} {start} {len}",
                    pattern.len()
                );
            }
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn filling_pageable_memory_is_refused_and_harmless() {
    let mut rig = Rig::new();
    let mut bytes = [0u8; 4];
    // SAFETY: the test keeps the memory until the stream has finished.
    let result = unsafe {
        rig.stream
            .transfer(&fill(bytes.as_mut_ptr().into(), 4, &[1]))
    };
    assert!(matches!(result, Err(Error::InvalidArgument(_))));
    rig.finish();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn copies_and_regions_work_between_all_kinds_of_memory() {
    const LEN: usize = 2000;
    let mut rig = Rig::new();
    let source = counting(LEN);
    let held = KINDS.map(|kind| rig.holding(kind, &source));
    let sources = held.iter().map(|memory| memory.address());
    for from in sources.chain([source.as_ptr().into()]) {
        for (way, kind) in WAYS
            .into_iter()
            .flat_map(|way| KINDS.map(|kind| (way, kind)))
        {
            for (at, skip) in [(0, 0), (5, 21), (5, 2)] {
                let memory = rig.holding(kind, &[0; LEN]);
                let (to, from) = (memory.address().offset(at), from.offset(skip));
                way(&mut rig, Transfer::Copy { to, from, len: 999 });
                let mut expected = [0; LEN];
                expected[at..][..999].copy_from_slice(&source[skip..][..999]);
                assert!(
                    rig.read(memory.address(), LEN) == expected,
                    "{kind:?} {at} {skip}"
                );
            }
            for (slice_pitch, extent) in [(130, [7, 5, 3]), (131, [7, 5, 3]), (13, [7, 1, 4])] {
                let memory = rig.holding(kind, &[0; LEN]);
                let side = |start: Address, row_pitch, slice_pitch| Pitched {
                    start: start.offset(3),
                    row_pitch,
                    slice_pitch,
                };
                let (to, from) = (side(memory.address(), 13, slice_pitch), side(from, 20, 200));
                way(&mut rig, Transfer::CopyRegion { to, from, extent });
                let mut expected = [0; LEN];
                for (z, y) in (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| (z, y))) {
                    let row = &source[3 + z * 200 + y * 20..][..7];
                    expected[3 + z * slice_pitch + y * 13..][..7].copy_from_slice(row);
                }
                assert!(
                    rig.read(memory.address(), LEN) == expected,
                    "{kind:?} {slice_pitch}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU with 12 GiB"]
fn transfers_reach_the_end_of_five_gibibytes() {
    const LEN: usize = 5 << 30;
    let mut rig = Rig::new();
    let buffers = [(); 2].map(|()| allocate(MemoryKind::Device, LEN));
    let [to, from] = buffers.each_ref().map(|buffer| buffer.address());
    for (way, pattern) in WAYS.into_iter().zip([[1, 2, 3, 4], [5, 6, 7, 8]]) {
        way(&mut rig, fill(from, LEN, &pattern));
        way(&mut rig, Transfer::Copy { to, from, len: LEN });
        assert_eq!(rig.read(to.offset(LEN - 4), 4), pattern);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn allocations_are_aligned_and_running_out_is_an_error_that_passes() {
    let _turn = Rig::new();
    let too_much = ENGINE.devices()[GPU.0].memory as usize + 1;
    let result = ENGINE
        .allocate(GPU, MemoryKind::Device, too_much, 1)
        .map(drop);
    assert!(
        matches!(result, Err(Error::OutOfDeviceMemory(_))),
        "{result:?}"
    );
    for kind in KINDS {
        assert!(ENGINE.allocate(GPU, kind, usize::MAX, 4096).is_err());
        let held = [256, 512, 1 << 16, 1 << 22].map(|align| {
            let memory = ENGINE.allocate(GPU, kind, 3, align).unwrap();
            assert_eq!(memory.address().0 % align, 0, "{kind:?}");
            memory
        });
        drop(held);
    }
}
