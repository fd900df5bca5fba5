//! Buffers, kernels, events and recordings across devices.

use async_ze::Context;
use async_ze::testing::Function;

use crate::common::*;

fn queues(devices: &[Device]) -> Vec<Queue> {
    devices
        .iter()
        .map(|device| device.queue().unwrap())
        .collect()
}

#[test]
fn only_the_newest_bytes_move_and_only_once() {
    // Through the host each byte is copied twice.
    for (peers, copies) in [(false, 2), (true, 1)] {
        let rig = Rig::with(|driver| driver.devices(2).peer_access(peers));
        let (bench, devices) = (rig.bench(), rig.devices());
        assert_eq!(
            (
                devices[1].can_access_peer(&devices[0]),
                devices[1].synchronizes_with(&devices[0])
            ),
            (peers, false)
        );
        let (x, y, far) = (
            bench.holding(&[1_u32; 100]),
            bench.zeros(100),
            devices[1].queue().unwrap(),
        );
        let moved_for_launch = || {
            let before = rig.bytes_copied();
            far.launch(&bench.mix, 100, (0, &x, &y)).wait().unwrap();
            (rig.bytes_copied() - before) / copies
        };
        assert_eq!([moved_for_launch(), moved_for_launch()], [400, 0]);
        bench.queue.fill(&x.slice(10..20).unwrap(), 2).detach();
        assert_eq!(moved_for_launch(), 40);
        assert_eq!(
            bench.read(&y.slice(9..11).unwrap()),
            [32 * 31 + 1, 32 * 31 + 2]
        );
    }
}

#[test]
fn buffers_kernels_and_events_cross_platforms() {
    let rig = Rig::new();
    let (near, far, (gate, opened)) = (Bench::new(), rig.bench(), Gate::new());
    for memory in [Memory::Device, Memory::Host, Memory::Shared] {
        let x = wait(near.device.alloc_in::<u32>(memory, 3 << 20)).unwrap();
        far.queue.launch(&near.add, 3 << 20, (1, &x)).detach();
        near.queue.launch(&far.add, 3 << 20, (2, &x)).detach();
        assert!(far.read(&x).iter().all(|value| *value == 3));
    }
    let first = near.queue.after(&opened).launch(&near.nothing, 1, ());
    let mut second = far.queue.after(&first.event()).launch(&near.nothing, 1, ());
    assert!(is_pending(&mut second));
    gate.open();
    second.wait().unwrap();
    assert!(first.event().is_complete());
}

#[test]
fn devices_of_one_context_wait_on_the_device_and_share_host_memory() {
    let rig = Rig::with(|driver| driver.devices(2));
    let apart = rig.devices();
    let context = Context::new(&[&apart[0], &apart[1]]).unwrap();
    let (bench, queues) = (Bench::on(&context.devices()[0]), queues(context.devices()));
    assert!(
        context.devices()[0].synchronizes_with(&context.devices()[1])
            && !apart[0].synchronizes_with(&bench.device)
    );
    let x = wait(bench.device.alloc_in::<u32>(Memory::Host, 1)).unwrap();
    queues
        .iter()
        .for_each(|queue| queue.launch(&bench.add, 1, (1, &x)).wait().unwrap());

    rig.hold(0);
    let launches: Vec<_> = queues
        .iter()
        .map(|queue| queue.launch(&bench.add, 1, (1, &x)))
        .collect();
    assert_eq!(rig.calls(Function::zeCommandListAppendLaunchKernel), 4);
    rig.release(0);
    launches
        .into_iter()
        .try_for_each(|launch| launch.wait())
        .unwrap();
    assert_eq!((wait(x.map()).unwrap()[0], rig.bytes_copied()), (4, 0));

    assert_invalid(Context::new(&[]), &["at least one"]);
    assert_invalid(Context::new(&[&apart[0], &bench.device]), &["twice"]);
    assert_invalid(Context::new(&[&apart[0], &device()]), &["one platform"]);
}

#[test]
fn a_recording_spans_devices_and_is_replayed_from_any_of_them() {
    let rig = Rig::with(|driver| driver.devices(3));
    let (bench, devices) = (rig.bench(), rig.devices());
    let (x, mut recorder, queues) = (
        bench.holding(&[0_u32]),
        devices[0].record(),
        queues(&devices),
    );
    let steps = [1, 0, 1].map(|device| {
        recorder
            .on(&devices[device])
            .launch(&bench.mix, 1, (device as u32, &x, &x))
    });
    let recorded = wait(recorder).unwrap();
    assert_eq!(
        (recorded.devices(), recorded.device_of(&steps[0])),
        (devices[..2].to_vec(), Some(devices[1].clone()))
    );
    queues[..2]
        .iter()
        .for_each(|queue| queue.replay(&recorded).detach());
    assert_eq!(bench.read(&x), [1_025 * 32_768 + 1_025]);
    assert_invalid(queues[2].replay(&recorded).wait(), &["`remap`"]);

    let placed = |targets: &[usize]| {
        let remapped = wait(
            recorded.remap(
                &targets
                    .iter()
                    .map(|index| &devices[*index])
                    .collect::<Vec<_>>(),
            ),
        )
        .unwrap();
        bench.queue.fill(&x, 0).detach();
        queues[targets[0]]
            .replay(&remapped.with(&steps[1], (2, &x, &x)))
            .detach();
        assert_eq!(bench.read(&x), [1_089]);
        steps.map(|step| {
            devices
                .iter()
                .position(|device| Some(device) == remapped.device_of(&step).as_ref())
                .unwrap()
        })
    };
    assert_eq!(
        [placed(&[2, 0]), placed(&[2]), placed(&[1, 1])],
        [[0, 2, 0], [2; 3], [1; 3]]
    );
    assert_invalid(wait(recorded.remap(&[])), &["no devices"]);
}

#[test]
fn branches_are_spread_evenly_and_stay_with_their_data() {
    let rig = Rig::with(|driver| driver.devices(3));
    let (bench, devices) = (rig.bench(), rig.devices());
    let (homes, queues, mut recorder) = ([2, 0, 1, 1, 2, 0], queues(&devices), devices[0].record());
    let buffers = homes.map(|home| {
        let buffer = bench.zeros::<u32>(1 << 16);
        queues[home].fill(&buffer, home as u32).wait().unwrap();
        buffer
    });
    let rounds = [(); 2].map(|()| {
        buffers
            .each_ref()
            .map(|buffer| recorder.launch(&bench.add, 1 << 16, (5, buffer)))
    });
    let spread = wait(
        wait(recorder)
            .unwrap()
            .remap(&devices.iter().collect::<Vec<_>>()),
    )
    .unwrap();
    for steps in rounds {
        assert_eq!(
            steps.map(|step| spread.device_of(&step).unwrap()),
            homes.map(|home| devices[home].clone())
        );
    }
    queues[1].replay(&spread).wait().unwrap();
    assert_eq!(rig.bytes_copied(), 0);
    assert_eq!(
        buffers.map(|buffer| bench.read(&buffer)[9]),
        homes.map(|home| 10 + home as u32)
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_few_small_branches_all_go_to_a_gpu_that_is_far_faster_than_the_processor() {
    drop(device());
    let [cpu, gpu] = ["cpu", "cuda"].map(|name| Device::select(name).unwrap());
    let (bench, mut recorder) = (Bench::on(&cpu), cpu.record());
    let steps = [(); 4].map(|()| recorder.launch(&bench.add, 64, (1, &bench.zeros(64))));
    let spread = wait(wait(recorder).unwrap().remap(&[&cpu, &gpu])).unwrap();
    assert!(
        steps
            .iter()
            .all(|step| spread.device_of(step).as_ref() == Some(&gpu))
    );
}

#[test]
fn after_a_loss_a_recording_moves_to_the_survivors_and_lost_bytes_say_so() {
    let rig = Rig::with(|driver| driver.devices(2)).leaky();
    let (bench, survivor) = (rig.bench(), rig.devices()[1].clone());
    let (x, y, queue) = (
        bench.holding(&[1_u32]),
        bench.holding(&[2_u32]),
        survivor.queue().unwrap(),
    );
    let mut recorder = bench.device.record();
    recorder.launch(&bench.mix, 1, (0, &x, &y));
    let recorded = wait(recorder).unwrap();
    // Both have a copy on the survivor, and that of `y` then goes stale.
    queue.read(&x).wait().and(queue.read(&y).wait()).unwrap();
    bench.queue.replay(&recorded).wait().unwrap();
    rig.lose(0);

    assert_error(
        bench.queue.launch(&bench.nothing, 1, ()).wait(),
        ErrorKind::DeviceLost,
        &[],
    );
    let moved = wait(recorded.remap(&[&survivor])).unwrap();
    assert_error(queue.read(&y).wait(), ErrorKind::DeviceLost, &["lost"]);
    assert_error(wait(y.map()), ErrorKind::DeviceLost, &["lost"]);
    assert_error(
        queue.replay(&moved).wait(),
        ErrorKind::DeviceLost,
        &["lost"],
    );
    queue.write(&y, [3]).detach();
    queue.replay(&moved).detach();
    assert_eq!(queue.read(&y).wait().unwrap(), [94]);
    assert!(!survivor.is_lost());
}

#[test]
fn a_survivor_overwrites_what_a_lost_device_was_using_and_frees_only_its_own_copy() {
    for is_gated in [false, true] {
        let rig = Rig::with(|driver| driver.devices(2)).leaky();
        let (bench, survivor, (gate, opened)) =
            (rig.bench(), rig.devices()[1].queue().unwrap(), Gate::new());
        let x = bench.holding(&[1_u32; 2_000]);
        wait(bench.device.trim());
        rig.hold(0);
        let queue = if is_gated {
            bench.another_queue().after(&opened)
        } else {
            bench.queue.clone()
        };
        let launch = queue.launch(&bench.add, 1, (1, &x));
        rig.lose(0);
        // Only a call shows a loss, and a gated command makes none.
        bench.queue.launch(&bench.nothing, 1, ()).detach();
        assert_error(launch.wait(), ErrorKind::DeviceLost, &[]);
        gate.open();

        survivor.fill(&x, 7).detach();
        assert_eq!(survivor.read(&x).wait().unwrap(), [7; 2_000]);
        wait(survivor.device().trim());
        let frees = rig.calls(Function::zeMemFree);
        drop((x, queue, bench));
        rig.settle();
        assert_eq!(rig.calls(Function::zeMemFree), frees);
        wait(survivor.device().trim());
        assert_eq!(rig.calls(Function::zeMemFree), frees + 1);
    }
}

#[test]
fn a_buffer_that_a_lost_device_was_reading_is_freed_on_a_survivor() {
    for (is_replayed, is_dropped_first) in [(false, false), (false, true), (true, false)] {
        let rig = Rig::with(|driver| driver.devices(2)).leaky();
        let (bench, survivor) = (rig.bench(), rig.devices()[1].queue().unwrap());
        let (x, y) = (bench.holding(&[1_u32; 2_000]), bench.zeros(2_000));
        survivor.read(&x).wait().unwrap();
        let mut recorder = bench.device.record();
        recorder.copy(&x, &y);
        let recorded = wait(recorder).unwrap();
        bench.queue.replay(&recorded).wait().unwrap();
        rig.settle();
        wait(survivor.device().trim());

        rig.hold(0);
        let mut copied = Some(match is_replayed {
            true => bench.queue.replay(&recorded),
            false => bench.queue.copy(&x, &y),
        });
        rig.settle();
        let mut lose = || {
            let Some(copied) = copied.take() else { return };
            rig.lose(0);
            assert_error(copied.wait(), ErrorKind::DeviceLost, &[]);
        };
        if !is_dropped_first {
            lose();
        }
        let frees = rig.calls(Function::zeMemFree);
        drop((x, recorded));
        lose();
        rig.settle();
        wait(survivor.device().trim());
        assert_eq!(rig.calls(Function::zeMemFree), frees + 1, "{is_replayed}");
    }
}

#[test]
fn the_source_of_a_migration_to_a_lost_device_leaks_only_if_that_device_reads_it() {
    for is_peer in [true, false] {
        let rig = Rig::with(|driver| driver.devices(2).peer_access(is_peer)).leaky();
        let (bench, doomed) = (rig.bench(), rig.devices()[1].queue().unwrap());
        let x = bench.holding(&[1_u32; 2_000]);
        doomed.read(&x).wait().unwrap();
        bench.queue.fill(&x, 2).wait().unwrap();
        rig.settle();
        wait(bench.device.trim());

        let copies = || {
            rig.calls(Function::zeCommandListAppendMemoryCopy)
                + rig.calls(Function::zeCommandListAppendMemoryCopyFromContext)
        };
        let (frees, appended) = (rig.calls(Function::zeMemFree), copies() + 1);
        rig.hold(1);
        let read = doomed.read(&x);
        while copies() < appended + u64::from(!is_peer) {
            std::thread::yield_now();
        }
        rig.lose(1);
        assert_error(read.wait(), ErrorKind::DeviceLost, &[]);
        drop(x);
        rig.settle();
        wait(bench.device.trim());
        // Without peer access, the source and its pinned memory are freed.
        let freed = if is_peer { 0 } else { 2 };
        assert_eq!(rig.calls(Function::zeMemFree), frees + freed);
    }
}
