//! Kinds of memory, mapping, rectangles, fills and the allocator.

use async_ze::testing::Function;
use async_ze::{Advice, ModuleOptions};

use crate::common::*;

const KINDS: [Memory; 3] = [Memory::Device, Memory::Host, Memory::Shared];

#[test]
fn every_kind_is_aligned_reads_as_zeros_when_reused_and_runs_kernels() {
    let bench = Bench::new();
    for (memory, align) in KINDS
        .into_iter()
        .flat_map(|memory| [(memory, 1), (memory, 65_536)])
    {
        for way in WAYS {
            let x = wait(bench.device.alloc_aligned::<u32>(memory, 1_000, align)).unwrap();
            assert_eq!(
                (x.memory(), x.device_address() % align.max(256) as u64),
                (memory, 0)
            );
            submit!(way, bench.queue, |to| to.launch(&bench.add, 1_000, (3, &x))).unwrap();
            assert_eq!(bench.read(&x), [3; 1_000]);
        }
    }
}

#[test]
fn casts_and_slices_share_the_bytes() {
    let bench = Bench::new();
    let bytes = bench.holding(&[1_u8, 0, 0, 0, 2, 1, 0, 0, 3, 0, 0, 0]);
    let words = bytes.slice(4..).unwrap().cast::<u32>().unwrap();
    bench.queue.launch(&bench.add, 2, (1, &words)).detach();
    assert_eq!(
        bench.read(&bytes.cast::<[u16; 2]>().unwrap()),
        [[1, 0], [259, 0], [4, 0]]
    );
    assert_invalid(bytes.cast::<u64>(), &["12 bytes", "u64"]);
    assert_invalid(
        bytes.slice(1..5).unwrap().cast::<u32>(),
        &["alignment of 4"],
    );
    assert_invalid(bytes.cast::<()>(), &["no bytes"]);
}

#[test]
fn a_guard_sees_earlier_commands_and_later_ones_see_its_writes() {
    let bench = Bench::new();
    for memory in KINDS {
        let (x, (gate, opened)) = (
            wait(bench.device.alloc_in::<u32>(memory, 4)).unwrap(),
            Gate::new(),
        );
        assert_eq!(*wait(x.map()).unwrap(), [0; 4]);
        bench
            .queue
            .after(&opened)
            .launch(&bench.add, 4, (1, &x))
            .detach();
        let mut mapping = Box::pin(x.slice(1..3).unwrap().map_mut());
        assert!(is_pending(&mut mapping));
        gate.open();
        wait(mapping).unwrap()[1] += 10;
        bench.queue.launch(&bench.add, 4, (100, &x)).detach();
        assert_eq!(*wait(x.map()).unwrap(), [101, 101, 111, 101]);
    }
}

#[test]
fn only_device_memory_is_copied_to_be_mapped() {
    let rig = Rig::new();
    let bench = rig.bench();
    for (memory, copied) in KINDS.into_iter().zip([400, 0, 0]) {
        let x = wait(bench.device.alloc_in::<u32>(memory, 100)).unwrap();
        bench.queue.fill(&x, 1).wait().unwrap();
        let before = rig.bytes_copied();
        // Guards that live at the same time share one copy.
        for guard in [(); 2].map(|()| wait(x.map()).unwrap()) {
            assert_eq!(
                (guard[99], guard.as_ptr() as u64 == x.device_address()),
                (1, copied == 0)
            );
        }
        assert_eq!(rig.bytes_copied() - before, copied);
    }
}

#[test]
fn what_conflicts_with_a_guard_is_busy() {
    let bench = Bench::new();
    let x = wait(bench.device.alloc_in::<u32>(Memory::Host, 4)).unwrap();
    let (low, high) = (x.slice(..2).unwrap(), x.slice(2..).unwrap());
    let readers = (wait(low.map()).unwrap(), wait(low.map()).unwrap());
    assert_eq!(bench.read(&x), [0; 4]);
    assert_error(wait(x.map_mut()), ErrorKind::Busy, &["0..8"]);
    assert_error(
        bench.queue.fill(&low, 1).wait(),
        ErrorKind::Busy,
        &["mapped"],
    );
    bench.queue.fill(&high, 2).wait().unwrap();
    let writer = wait(high.map_mut()).unwrap();
    assert_error(bench.queue.read(&high).wait(), ErrorKind::Busy, &["mapped"]);
    drop((readers, writer, high.map_mut()));
    assert_eq!(bench.read(&x), [0, 0, 2, 2]);
}

#[test]
fn shared_memory_without_concurrent_access_is_mapped_as_a_whole() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = wait(bench.device.alloc_in::<u32>(Memory::Shared, 4)).unwrap();
    let (low, high) = (x.slice(..2).unwrap(), x.slice(2..).unwrap());
    bench.queue.fill(&x, 1).wait().unwrap();
    rig.hold(0);
    bench.queue.fill(&high, 2).detach();
    let mut mapping = Box::pin(low.map());
    assert!(!bench.device.info().memory().has_concurrent_sharing() && is_pending(&mut mapping));
    rig.release(0);
    let _guard = wait(mapping).unwrap();
    assert_error(bench.queue.read(&high).wait(), ErrorKind::Busy, &["mapped"]);
}

#[test]
fn a_steady_loop_reuses_its_vectors_and_the_drivers_memory() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, mut data) = (bench.zeros::<u32>(1_000), vec![0; 1_000]);
    let (address, mut allocations) = (data.as_ptr(), Vec::new());
    for round in 1..=5 {
        data = bench.queue.write_returning(&x, data).wait().unwrap();
        bench.queue.launch(&bench.add, 1_000, (1, &x)).detach();
        data = bench.queue.read_into(&x, data).wait().unwrap();
        assert_eq!((data.as_ptr(), &data[..]), (address, &[round; 1_000][..]));
        allocations
            .push(rig.calls(Function::zeMemAllocHost) + rig.calls(Function::zeMemAllocDevice));
    }
    assert_eq!(allocations, [allocations[0]; 5]);
    assert_eq!(
        bench
            .queue
            .read_into(&x.slice(..2).unwrap(), data)
            .wait()
            .unwrap(),
        [5, 5]
    );
    assert_eq!(
        bench.queue.read_into(&x, vec![1]).wait().unwrap(),
        [5; 1_000]
    );
}

/// The indices of a box's elements, in order.
pub fn indices(shape: [usize; 3], origin: [usize; 3], extent: [usize; 3]) -> Vec<usize> {
    let along = |axis: usize| origin[axis]..origin[axis] + extent[axis];
    along(2)
        .flat_map(|z| {
            along(1).flat_map(move |y| along(0).map(move |x| x + shape[0] * (y + shape[1] * z)))
        })
        .collect()
}

#[test]
fn rectangles_are_written_copied_and_read() {
    let (bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(4));
    for (round, way) in (0..40).zip(WAYS.into_iter().cycle()) {
        let shapes = [[7, 30, 5], [9, 28, 4]];
        let extent = [
            random.usize(0..=7),
            random.usize(1..=28),
            if round % 4 < 2 {
                1
            } else {
                random.usize(1..=4)
            },
        ];
        let origins =
            shapes.map(|shape| [0, 1, 2].map(|axis| random.usize(0..=shape[axis] - extent[axis])));
        let mut expected = shapes.map(|shape| vec![u16::MAX; shape.iter().product()]);
        let buffers = [0, 1].map(|side| bench.holding(&expected[side]));
        let [from, to] = [0, 1].map(|side| {
            buffers[side]
                .rect(shapes[side], origins[side], extent)
                .unwrap()
        });
        let data: Vec<u16> = (0..extent.iter().product::<usize>() as u16).collect();

        submit!(way, bench.queue, |on| on.write_rect(&from, data.clone())).unwrap();
        submit!(way, bench.queue, |on| on.copy_rect(&from, &to)).unwrap();
        assert_eq!(bench.queue.read_rect(&to).wait().unwrap(), data);
        for side in 0..2 {
            indices(shapes[side], origins[side], extent)
                .into_iter()
                .zip(&data)
                .for_each(|(at, value)| expected[side][at] = *value);
            assert_eq!(bench.read(&buffers[side]), expected[side]);
        }
    }
}

#[test]
fn a_wrong_rectangle_is_refused() {
    let bench = Bench::new();
    let x = bench.holding(&[1_u8, 2, 3, 4, 5, 6]);
    let column = |at| x.rect([3, 2], [at, 0], [1, 2]).unwrap();
    bench.queue.copy_rect(&column(0), &column(1)).detach();
    assert_eq!(bench.read(&x), [1, 1, 3, 4, 4, 6]);
    assert_invalid(x.rect([3, 3], [0, 0], [1, 1]), &["larger than the buffer"]);
    assert_invalid(
        x.rect([usize::MAX, 2], [0, 0], [1, 1]),
        &["larger than the buffer"],
    );
    assert_invalid(x.rect([3, 2], [2, 0], [2, 1]), &["out of bounds"]);
    assert_invalid(x.rect([3, 2], [1, 0], [usize::MAX, 1]), &["out of bounds"]);
    assert_invalid(
        bench.queue.copy_rect(&column(0), &column(0)).wait(),
        &["overlap"],
    );
    assert_invalid(
        bench
            .queue
            .copy_rect(&column(2), &x.rect([3, 2], [0, 0], [2, 1]).unwrap())
            .wait(),
        &["extents differ"],
    );
    assert_invalid(
        bench.queue.write_rect(&column(0), [1]).wait(),
        &["lengths differ"],
    );
}

#[test]
fn fills_take_patterns_of_any_size_at_any_offset() {
    fn check<const N: usize>(bench: &Bench, queue: &Queue, way: Way) {
        for (skip, count) in [(0, 1), (0, 1_001), (3, 37)] {
            let (bytes, pattern) = (
                bench.zeros::<u8>(skip + N * count + 1),
                std::array::from_fn(|index| index as u8 | 128),
            );
            let target = bytes
                .slice(skip..skip + N * count)
                .unwrap()
                .cast::<[u8; N]>()
                .unwrap();
            submit!(way, queue, |to| to.fill(&target, pattern)).unwrap();
            assert_eq!(
                bench.read(&bytes),
                [vec![0; skip], pattern.repeat(count), vec![0]].concat()
            );
        }
    }
    let bench = Bench::new();
    let copying = bench
        .device
        .queue_with(QueueOptions::new().engine(async_ze::Engine::Copy))
        .unwrap();
    for (queue, way) in [
        (&bench.queue, Way::Direct),
        (&bench.queue, Way::Recorded),
        (&copying, Way::Direct),
    ] {
        [
            check::<1>,
            check::<3>,
            check::<4>,
            check::<16>,
            check::<24>,
            check::<1024>,
        ]
        .iter()
        .for_each(|check| check(&bench, queue, way));
    }
}

#[test]
fn a_queue_lets_the_driver_give_back_the_patterns_of_its_fills() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.zeros::<u64>(1);
    (1..=600).for_each(|round| bench.queue.fill(&x, round).wait().unwrap());
    assert!(rig.calls(Function::zeCommandListHostSynchronize) >= 2);
}

#[test]
fn prefetch_and_advice_reach_the_driver_and_change_no_bytes() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (shared, plain) = (
        wait(bench.device.alloc_in::<u32>(Memory::Shared, 4)).unwrap(),
        bench.holding(&[1_u32]),
    );
    bench.queue.fill(&shared, 2).detach();
    for way in WAYS {
        submit!(way, bench.queue, |to| to
            .advise(&shared, Advice::ReadMostly(true)))
        .unwrap();
        submit!(way, bench.queue, |to| to.prefetch(&shared)).unwrap();
        submit!(way, bench.queue, |to| to.prefetch(&plain)).unwrap();
        assert_invalid(
            submit!(way, bench.queue, |to| to
                .advise(&plain, Advice::Cached(false))),
            &["shared memory"],
        );
    }
    assert_eq!(
        [
            Function::zeCommandListAppendMemAdvise,
            Function::zeCommandListAppendMemoryPrefetch
        ]
        .map(|function| rig.calls(function)),
        [2, 2]
    );
    assert_eq!(
        (bench.read(&shared), bench.read(&plain)),
        (vec![2; 4], vec![1])
    );
}

#[test]
fn a_buffer_that_is_reached_by_address_takes_part_in_the_order() {
    let bench = Bench::new();
    for (way, memory) in WAYS
        .into_iter()
        .flat_map(|way| KINDS.map(|memory| (way, memory)))
    {
        let (target, out) = (
            wait(bench.device.alloc_in::<u32>(memory, 4)).unwrap(),
            bench.zeros(4),
        );
        let address = target.device_address();
        // SAFETY: it updates four words at the address, which `only_if` ties to `target`.
        let follow: Kernel<(u64, Out<u32>)> = unsafe { bench.module.kernel("follow") }
            .unwrap()
            .updating(&target)
            .only_if(move |launch| {
                launch.value::<u64>(0) == address && launch.end() == 4 && launch.len(1) == 4
            });
        bench.another_queue().write(&target, [1, 2, 3, 4]).detach();
        submit!(way, bench.queue, |to| to.launch(
            &follow,
            4,
            (address, &out)
        ))
        .unwrap();
        assert_eq!(
            (bench.read(&out), bench.read(&target)),
            (vec![1, 2, 3, 4], vec![2, 3, 4, 5])
        );
    }
}

#[test]
fn memory_in_use_is_reused_only_in_its_queues_order() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (old, kept) = (bench.holding(&[1_u32; 999]), bench.holding(&[0_u32; 999]));
    let address = old.device_address();
    // The feeder of its upload may still hold it.
    rig.settle();
    rig.hold(0);
    bench.queue.copy(&old, &kept).detach();
    drop(old);
    let elsewhere = [
        wait(bench.device.alloc::<u32>(999)).unwrap(),
        wait(bench.another_queue().alloc(999)).unwrap(),
    ];
    assert!(
        elsewhere
            .iter()
            .all(|buffer| buffer.device_address() != address)
    );
    let new = wait(bench.queue.alloc::<u32>(999)).unwrap();
    assert_eq!(new.device_address(), address);
    let zeros = bench.another_queue().read(&new);
    rig.release(0);
    assert_eq!(
        (zeros.wait().unwrap(), bench.read(&kept)),
        (vec![0; 999], vec![1; 999])
    );
}

#[test]
fn a_buffer_above_the_drivers_limit_needs_its_extension() {
    let rig = Rig::with(|driver| driver.max_allocation(1 << 20));
    let bench = rig.bench();
    assert_eq!(bench.read(&bench.holding(&vec![3_u8; 2 << 20]))[1 << 20], 3);
    let rig = Rig::with(|driver| {
        driver
            .max_allocation(1 << 20)
            .hide(async_ze::testing::DriverExtension::RelaxedAllocationLimits)
    });
    assert_error(
        wait(rig.devices()[0].alloc::<u8>(2 << 20)),
        ErrorKind::Unsupported,
        &["allocation limit"],
    );
}

#[test]
#[ignore = "needs a device with 5 GiB free"]
fn a_buffer_of_five_gibibytes_works_to_its_end() {
    const LEN: usize = 5 << 28;
    let bench = Bench::new();
    let x = bench.zeros::<u32>(LEN);
    let module = wait(
        bench
            .device
            .module_with(spirv!("basic"), ModuleOptions::new().large_buffers(true)),
    )
    .unwrap();
    // SAFETY: it writes the one word that `only_if` bounds.
    let poke: Kernel<(u64, u32, InOut<u32>)> = unsafe { module.kernel("poke") }
        .unwrap()
        .only_if(|launch| launch.value::<u64>(0) < launch.len(2) as u64);
    // SAFETY: as for the bench's own.
    let add: Kernel<(u32, InOut<u32>)> = unsafe { module.kernel("add") }
        .unwrap()
        .only_if(|launch| launch.end() <= launch.len(1));
    for (way, value) in WAYS.into_iter().zip([0x0102_0304, 7]) {
        submit!(way, bench.queue, |to| to.fill(&x, value)).unwrap();
        submit!(way, bench.queue, |to| to.launch(
            &poke,
            1,
            (LEN as u64 - 1, 9, &x)
        ))
        .unwrap();
        submit!(way, bench.queue, |to| to.launch(&add, LEN, (1, &x))).unwrap();
        submit!(way, bench.queue, |to| to
            .copy(&x.slice(LEN - 2..).unwrap(), &x.slice(1..3).unwrap()))
        .unwrap();
        assert_eq!(
            bench.read(&x.slice(..3).unwrap()),
            [value + 1, value + 1, 10]
        );
    }
    assert_invalid(
        bench.queue.launch(&bench.add, 1, (1, &x)).wait(),
        &["large_buffers"],
    );
}
