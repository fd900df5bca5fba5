//! Platforms, devices, their properties, and the options of queues.

use async_ze::testing::Personality;
use async_ze::{DeviceKind, Engine, Priority};

use crate::common::*;

#[test]
fn every_handle_of_a_device_shares_its_context() {
    let best = device();
    let all = Device::all().unwrap();
    assert!(all.iter().enumerate().all(|(index, device)| {
        all[..index]
            .iter()
            .all(|earlier| earlier.info().uuid() != device.info().uuid())
    }));
    assert!(
        all.iter()
            .any(|device| device.info().uuid() == best.info().uuid())
    );
    assert!(
        Platform::all().unwrap().contains(&best.platform())
            && best.platform().devices().unwrap().contains(&best)
    );
    assert_eq!(
        Device::select(&best.platform().kind().to_string())
            .unwrap()
            .platform(),
        best.platform()
    );
    assert!(best == device() && best.synchronizes_with(&device()) && best.can_access_peer(&best));
}

#[test]
fn the_gpus_that_are_counted_can_be_selected() {
    drop(device());
    let (count, gpu) = (Device::gpu_count().unwrap(), |index| {
        Device::select(&format!("gpu:{index}"))
    });
    assert!((0..count).all(|index| gpu(index).unwrap().info().kind() == DeviceKind::Gpu));
    assert_error(gpu(count), ErrorKind::NoDevice, &["gpu"]);
}

#[test]
fn each_kind_of_platform_is_there_or_says_why_not() {
    drop(device());
    let all = Platform::all().unwrap();
    for &kind in async_ze::PlatformKind::ALL {
        assert_eq!(
            all.iter().any(|platform| platform.kind() == kind),
            Platform::why_absent(kind).is_none()
        );
    }
}

#[test]
fn the_processor_is_described_as_the_system_sees_it() {
    drop(device());
    let cpu = Device::select("cpu").unwrap();
    let (info, cores) = (
        cpu.info(),
        std::thread::available_parallelism().unwrap().get(),
    );
    assert_eq!(
        (
            cpu.platform().api_version(),
            info.compute().units() as usize
        ),
        ((1, 17), cores)
    );
    assert!(matches!(info.kind(), DeviceKind::Cpu | DeviceKind::Gpu) && !info.name().is_empty());
    assert!(info.memory().max_allocation() <= info.memory().total() && info.single().has_inf_nan());
    assert!(
        info.extensions()
            .iter()
            .any(|extension| extension.name() == "ZE_experimental_global_offset")
    );
}

#[test]
fn the_features_are_those_that_the_driver_reports() {
    let describe = |rig: &Rig| rig.devices()[0].info().clone();
    let lacks = |rig: Rig| {
        let (info, all) = (describe(&rig), describe(&Rig::new()));
        let missing = all
            .features()
            .iter()
            .filter(|feature| !info.supports(**feature));
        (
            missing.copied().collect::<Vec<_>>(),
            info.timer().kernel_bits(),
            info.double().is_some(),
            info.images().is_some(),
        )
    };
    let of = |personality| lacks(Rig::with(|driver| driver.personality(personality)));
    assert_eq!(
        of(Personality::Arc),
        (
            vec![Feature::Double, Feature::MutableArguments],
            32,
            false,
            true
        )
    );
    assert_eq!(
        of(Personality::Max),
        (vec![Feature::Images], 32, true, false)
    );
    assert_eq!(of(Personality::Battlemage), (vec![], 64, true, true));
    assert_eq!(
        lacks(Rig::with(without_list_replay)).0,
        [Feature::ListReplay]
    );
}

#[test]
fn sub_devices_are_devices_of_their_own() {
    let rig = Rig::with(|driver| driver.sub_devices(2));
    let bench = rig.bench();
    let (tiles, x) = (bench.device.sub_devices().unwrap(), bench.zeros(2));
    assert_eq!(
        tiles
            .iter()
            .map(|tile| tile.info().sub_device_index())
            .collect::<Vec<_>>(),
        [Some(0), Some(1)]
    );
    assert!(
        bench.device.info().sub_device_index().is_none()
            && tiles[0].sub_devices().unwrap().is_empty()
    );
    for (index, tile) in tiles.iter().enumerate() {
        tile.queue()
            .unwrap()
            .launch(&bench.add, 2 - index, (1, &x))
            .detach();
    }
    assert_eq!(bench.read(&x), [2, 1]);
}

#[test]
fn a_queue_is_made_with_its_priority_engine_and_index() {
    use async_ze::raw::{self, sys::*};

    let bench = Bench::new();
    let (api, groups, x) = (
        raw::api(&bench.device.platform()),
        bench.device.info().queue_groups(),
        bench.zeros::<u8>(1),
    );
    let priorities = [
        (Priority::Low, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW),
        (Priority::High, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH),
    ];
    for (engine, (priority, raw_priority)) in
        [Engine::Compute, Engine::Copy].into_iter().zip(priorities)
    {
        let ordinal = groups
            .iter()
            .position(|group| group.computes() == (engine == Engine::Compute))
            .unwrap();
        let (options, last) = (
            QueueOptions::new().engine(engine).priority(priority),
            groups[ordinal].engines() - 1,
        );
        let queue = bench
            .device
            .queue_with(options.clone().index(last))
            .unwrap();
        let mut found = (u32::MAX, u32::MAX, Default::default());
        // SAFETY: the list is live and idle.
        unsafe {
            api.zeCommandListGetOrdinal.unwrap()(raw::list(&queue), &mut found.0);
            api.zeCommandListImmediateGetIndex.unwrap()(raw::list(&queue), &mut found.1);
            api.zeCommandListImmediateGetPriority.unwrap()(raw::list(&queue), &mut found.2);
        }
        assert_eq!(found, (ordinal as u32, last, raw_priority));
        queue.write(&x, [ordinal as u8 + 1]).detach();
        assert_eq!(bench.read(&x), [ordinal as u8 + 1]);
        assert_invalid(
            bench.device.queue_with(options.index(last + 1)),
            &["index", "engines"],
        );
    }
}
