//! Giving back the copies that an object has on contexts that are gone, and on the host.

use std::time::{Duration, Instant};

use async_ze::raw::sys::ZE_RESULT_ERROR_UNKNOWN;
use async_ze::testing::{Function, HandleKind};
use async_ze::{Context, Snapshot};

use crate::child::in_child;
use crate::common::*;

/// A queue that is all that is left of a new context.
fn elsewhere(bench: &Bench) -> Queue {
    let context = Context::new(&[&bench.device]).unwrap();
    context.devices()[0].queue().unwrap()
}

/// The contexts, and what they hold beside memory that is kept for reuse.
fn held(rig: &Rig, bench: &Bench) -> [usize; 6] {
    use HandleKind::*;
    rig.settle();
    wait(bench.device.trim());
    [Context, Memory, Image, Sampler, Module, Kernel].map(|kind| rig.live(kind))
}

#[test]
fn buffers_kernels_and_variables_leave_a_context_that_is_gone_and_keep_their_newest_bytes() {
    let rig = Rig::new();
    let bench = rig.bench();
    let module = wait(bench.device.module(spirv!("library"))).unwrap();
    // SAFETY: it touches only the module's variable, of which two work-items stay inside.
    let bump: Kernel<(u32,)> = unsafe { module.kernel("bump") }.unwrap();
    let tally = module.variable::<u32>("tally").unwrap();
    let (read, written) = (bench.holding(&[1_u32; 4]), bench.holding(&[0_u32; 4]));
    let before = held(&rig, &bench);
    for way in WAYS.into_iter().cycle().take(6) {
        let (queue, half) = (elsewhere(&bench), written.slice(2..).unwrap());
        submit!(way, queue, |to| to.launch(&bench.mix, 2, (0, &read, &half))).unwrap();
        queue.launch(&bump, 2, (1,)).detach();
    }
    assert_eq!(held(&rig, &bench), before);
    let mixed = (0..6).fold(0, |value, _| value * 31 + 1);
    assert_eq!(bench.read(&written), [0, 0, mixed, mixed]);
    assert_eq!(
        (bench.read(&read), bench.read(&tally)),
        (vec![1; 4], vec![16, 26])
    );
}

#[test]
fn a_context_that_is_dropped_with_work_in_flight_keeps_its_copies_until_that_has_ended() {
    use async_ze::{
        ChannelType, Channels, Image, ImageFormat, ImageShape, Sampler, SamplerOptions,
    };
    type Sample = Kernel<(Image, Sampler, In<[f32; 4]>, Out<[f32; 4]>)>;
    in_child(&[], || {
        let rig = Rig::new();
        let bench = rig.bench();
        let module = wait(bench.device.module(spirv!("images"))).unwrap();
        // SAFETY: one work-item reads one point and writes one result.
        let kernel: Sample = unsafe { module.kernel("sample_1d") }.unwrap();
        let format = ImageFormat::new(Channels::R, ChannelType::Float);
        let image = wait(bench.device.image(ImageShape::D1(2), format)).unwrap();
        let sampler = wait(bench.device.sampler(SamplerOptions::new())).unwrap();
        let (at, out) = (bench.holding(&[[1.25, 0.0, 0.0, 0.0]]), bench.zeros(1));
        (bench.queue.write_image(&image, [4.0_f32, 8.0]).wait()).unwrap();
        let (before, queue) = (held(&rig, &bench), elsewhere(&bench));
        let arguments = (&image, &sampler, &at, &out);
        queue.launch(&kernel, 1, arguments).wait().unwrap();
        queue.fill(&out, [0.0; 4]).wait().unwrap();
        rig.hold(0);
        queue.launch(&kernel, 1, arguments).detach();
        drop(queue);
        // The builds are let go of at once, and their handles wait for the launch.
        while Snapshot::take().modules() > 2 {
            std::thread::yield_now();
        }
        rig.release(0);
        assert_eq!(held(&rig, &bench), before);
        assert_eq!(bench.read(&out), [[8.0, 0.0, 0.0, 1.0]]);
    });
}

#[test]
fn a_copy_stays_while_a_writer_that_may_yet_fail_is_to_replace_it() {
    for (is_mapped, is_cancelled) in [(false, false), (false, true), (true, false), (true, true)] {
        let rig = Rig::new();
        let bench = rig.bench();
        let (x, (gate, opened)) = (bench.holding(&[1_u32; 4]), Gate::new());
        let (before, lists) = (held(&rig, &bench), rig.live(HandleKind::List));
        let queue = elsewhere(&bench);
        // While this guard lives, the host's copy of the rest stays too.
        let guard = wait(x.slice(..1).unwrap().map()).unwrap();
        let rest = x.slice(1..).unwrap();
        match is_mapped {
            true => wait(rest.map_mut()).unwrap().fill(2),
            false => queue.fill(&rest, 2).wait().unwrap(),
        }
        let overwrite = bench.queue.after(&opened).fill(&rest, 3);
        drop((guard, queue));
        // The evictions have started by the time that the other context's lists are gone.
        while rig.live(HandleKind::List) > lists {
            std::thread::yield_now();
        }
        match is_cancelled {
            true => drop(gate),
            false => gate.open(),
        }
        assert_eq!(overwrite.wait().is_err(), is_cancelled);
        assert_eq!(held(&rig, &bench), before);
        let value = if is_cancelled { 2 } else { 3 };
        assert_eq!(bench.read(&x), [1, value, value, value]);
    }
}

#[test]
fn a_copy_is_given_back_although_its_buffer_always_has_a_command_in_a_backlog() {
    for writes in [false, true] {
        let rig = Rig::new();
        let bench = rig.bench();
        let (x, queue) = (bench.holding(&[1_u32; 4]), elsewhere(&bench));
        queue.fill(&x, 2).wait().unwrap();
        let enqueue = || {
            let (gate, opened) = Gate::new();
            let gated = bench.queue.after(&opened);
            match writes {
                true => (gate, gated.fill(&x, 2).event()),
                false => (gate, gated.read(&x).event()),
            }
        };
        let (mut last, patience) = (enqueue(), Instant::now() + Duration::from_secs(30));
        drop(queue);
        while rig.live(HandleKind::Context) > 1 && Instant::now() < patience {
            let (gate, command) = std::mem::replace(&mut last, enqueue());
            gate.open();
            command.wait().unwrap();
        }
        assert_eq!(rig.live(HandleKind::Context), 1);
        last.0.open();
        assert_eq!(bench.read(&x), [2; 4]);
    }
}

#[test]
fn a_copy_whose_bytes_cannot_be_brought_home_stays() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, queue) = (bench.holding(&[1_u32; 4]), elsewhere(&bench));
    queue.fill(&x, 2).wait().unwrap();
    // The runtime needs a list of its own on the context once that is gone.
    rig.fail_every(
        Function::zeCommandListCreateImmediate,
        ZE_RESULT_ERROR_UNKNOWN,
    );
    drop(queue);
    rig.settle();
    rig.clear_faults();
    assert_eq!(
        (rig.live(HandleKind::Context), bench.read(&x)),
        (2, vec![2; 4])
    );
}

#[test]
fn the_hosts_copy_of_device_memory_is_given_back_after_the_last_guard() {
    in_child(&[], || {
        let rig = Rig::new();
        let bench = rig.bench();
        let mapped = || {
            rig.settle();
            Snapshot::take().mapped_bytes()
        };
        let x = bench.holding(&[1_u32; 1024]);
        let (guard, mut other) = (
            wait(x.slice(..8).unwrap().map()).unwrap(),
            wait(x.slice(8..).unwrap().map_mut()).unwrap(),
        );
        other[0] = 2;
        drop(other);
        assert_eq!((mapped(), guard[0]), (4096, 1));
        drop(guard);
        assert_eq!((mapped(), &bench.read(&x)[7..10]), (0, &[1, 2, 1][..]));
        // A future that is dropped unpolled has started its copy too.
        drop(x.map());
        assert_eq!(mapped(), 0);
        for round in 3..300 {
            let mut guard = wait(x.map_mut()).unwrap();
            assert_eq!(std::mem::replace(&mut guard[8], round), round - 1);
        }
        assert_eq!((mapped(), bench.read(&x)[8]), (0, 299));
    });
}

#[test]
fn a_snapshot_counts_images_recorded_data_and_modules() {
    use async_ze::{ChannelType, Channels, ImageFormat, ImageShape};
    in_child(&[], || {
        let rig = Rig::new();
        let counts = || {
            rig.settle();
            let snapshot = Snapshot::take();
            [
                snapshot.image_bytes(),
                snapshot.recorded_bytes(),
                snapshot.modules(),
            ]
        };
        let bench = rig.bench();
        let format = ImageFormat::new(Channels::R, ChannelType::Float);
        let image = wait(bench.device.image(ImageShape::D1(25), format)).unwrap();
        let mut recorder = bench.device.record();
        recorder.write(&bench.zeros(10), [1_u32; 10]);
        assert_eq!(counts(), [100, 40, 1]);
        drop((image, recorder, bench));
        assert_eq!(counts(), [0; 3]);
    });
}
