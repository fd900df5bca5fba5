//! Launches that take their grids from buffers.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use async_ze::{Args, Commands, Grid, LazyModule, ModuleOptions, Parameter, Receipt};

use super::*;

type Sizes = (Out<u32>,);

impl Checked {
    fn counted<A: Args>(&self, name: &str) -> Kernel<A> {
        let module = wait(self.device.checked_module(spirv!("indirect"))).unwrap();
        module.kernel(name).unwrap()
    }

    fn unchecked_sizes(&self) -> Kernel<Sizes> {
        let module = wait(self.device.module(spirv!("indirect"))).unwrap();
        // SAFETY: no launch has more work-items than elements.
        unsafe { module.kernel("sizes") }.unwrap()
    }

    fn allowed_sizes(&self) -> Kernel<Sizes> {
        // SAFETY: fewer groups write fewer elements.
        unsafe { self.unchecked_sizes().allow_indirect() }
    }
}

/// What `sizes` leaves of `len` sevens.
fn sevens_after(items: usize, len: usize) -> Vec<u32> {
    let value = |index| if index < items { items as u32 } else { 7 };
    (0..len).map(value).collect()
}

#[test]
fn a_count_is_rounded_up_to_the_group_and_one_above_the_most_runs_nothing() {
    on_each_kind_of_driver(|it| {
        let (count, out, most) = (it.zeros(1), it.zeros(12), Grid::new(10).group(4));
        for kernel in [it.counted::<Sizes>("sizes"), it.allowed_sizes()] {
            let mut recorder = it.device.record();
            recorder.launch(&it.nothing, 1, ());
            recorder.launch_indirect(&kernel, most, &count, (&out,));
            let recorded = wait(recorder).unwrap();
            let in_a_group = || {
                it.queue.group("one", |steps| {
                    steps.launch(&it.nothing, 1, ());
                    steps.launch_indirect(&kernel, most, &count, (&out,));
                    Ok(())
                })
            };
            let ways: [(&dyn Fn() -> _, _); 3] = [
                (
                    &|| it.queue.launch_indirect(&kernel, most, &count, (&out,)),
                    None,
                ),
                (&|| it.queue.replay(&recorded), Some(1)),
                (&in_a_group, Some(1)),
            ];
            for (run, step) in ways {
                for items in [5, 0, 11, 1, u32::MAX, 4, 10] {
                    it.queue.fill(&out, 7).detach();
                    it.queue.fill(&count, items).detach();
                    let (launch, read) = (run(), it.queue.read(&out));
                    if items <= 10 {
                        let rounded = items.next_multiple_of(4) as usize;
                        assert_eq!(read.wait().unwrap(), sevens_after(rounded, 12));
                        continue;
                    }
                    let text = format!(
                        r#"launch of "sizes": its count is {items}, and its grid takes at most 10"#
                    );
                    assert_error(read.wait(), ErrorKind::Fault, &[&text]);
                    let error = launch.wait().unwrap_err();
                    assert_eq!((error.kind(), error.step()), (ErrorKind::Fault, step));
                    error.dismiss();
                    assert_eq!(it.read(&out), [7; 12]);
                }
            }
        }
    });
}

#[test]
fn groups_have_their_ids_offset_and_local_memory_in_three_dimensions() {
    let it = Checked::new();
    let (tiles, out) = (it.counted::<(InOut<u32>,)>("tiles"), it.zeros(5));
    let most = Grid::new([6, 4, 3]).group([2, 2]).offset([1, 0, 0]);
    let launch = |count| (it.queue).launch_indirect(&tiles, most, &it.holding(count), (&out,));
    launch(&[3, 1, 2]).detach();
    launch(&[6, 0, 3]).detach();
    assert_eq!(it.read(&out), [26, 34, 426, 434, 0]);
    let text = "its count is [0, 5, 1], and its grid takes at most [6, 4, 3]";
    assert_error(launch(&[0, 5, 1]).wait(), ErrorKind::Fault, &[text]);
}

#[test]
fn a_count_of_many_groups_runs_each_work_item_once() {
    let it = Checked::new();
    let (census, total) = (it.counted::<(InOut<u32>,)>("census"), it.zeros(1));
    let (most, count) = (Grid::new(1 << 30).group(64), it.holding(&[300_000]));
    (it.queue.launch_indirect(&census, most, &count, (&total,))).detach();
    assert_eq!(it.read(&total), [300_032]);
}

#[test]
fn a_recording_stops_itself() {
    on_each_kind_of_driver(|it| {
        let halve = it.counted::<(InOut<u32>, InOut<u32>)>("halve");
        let (starts, rounds) = (it.zeros::<u32>(2), it.zeros(2));
        let mut recorder = it.device.record();
        // The two chains are independent, so a device may run them side by side.
        for chain in [0..1, 1..2] {
            let (count, rounds) = (recorder.scratch(1).unwrap(), rounds.slice(chain.clone()));
            let rounds = rounds.unwrap();
            recorder.fill(&rounds, 0);
            recorder.copy(&starts.slice(chain).unwrap(), &count);
            for _ in 0..8 {
                recorder.launch_indirect(&halve, 100, &count, (&count, &rounds));
            }
        }
        let recorded = wait(recorder).unwrap();
        for (start, expected) in [([5, 100], [3, 7]), ([64, 0], [7, 0])] {
            it.queue.write(&starts, start).detach();
            it.queue.replay(&recorded).detach();
            assert_eq!(it.read(&rounds), expected);
        }
    });
}

#[test]
fn what_holds_only_for_the_largest_grid_is_still_checked() {
    let it = Checked::new();
    let (kernel, whole) = (it.counted::<(InOut<u32>,)>("needs_two"), it.zeros(2));
    let (most, last) = (Grid::new(8).group(4), whole.slice(1..).unwrap());
    it.queue.launch(&kernel, most, (&last,)).detach();
    let launch = (it.queue).launch_indirect(&kernel, most, &it.holding(&[4]), (&last,));
    let error = launch.wait().unwrap_err();
    assert!(error.to_string().contains("writes out[-1]"), "{error}");
    error.dismiss();
    assert_eq!(it.read(&whole), [0, 1]);
}

#[test]
fn an_unchecked_kernel_and_a_count_of_another_length_are_refused() {
    let it = Checked::new();
    let (sizes, count, out) = (it.counted("sizes"), it.holding(&[1]), it.pair());
    let launch = |kernel: &Kernel<Sizes>, most: Grid| {
        (it.queue.launch_indirect(kernel, most, &count, (&out,))).wait()
    };
    assert_invalid(launch(&it.unchecked_sizes(), 2.into()), &["allow_indirect"]);
    assert_invalid(
        launch(&sizes, [2, 1].into()),
        &["1 elements", "2 dimensions"],
    );
    let narrow = sizes.clone().only_if(|launch| launch.end() <= 3);
    assert_invalid(launch(&narrow, Grid::new(3).group(2)), &["only_if"]);
    let text = "its count is 1, and its grid takes at most 0";
    assert_error(launch(&sizes, 0.into()), ErrorKind::Fault, &[text]);

    let mut recorder = it.device.record();
    let step = recorder.launch_indirect(&sizes, 2, &count, (&out,));
    let updated = (wait(recorder).unwrap()).with_kernel(&step, &it.unchecked_sizes());
    assert_invalid(it.queue.replay(&updated).wait(), &["allow_indirect"]);
}

#[test]
fn a_lazy_kernel_takes_a_count_if_it_is_checked_or_allows_it() {
    fn launch(
        mut commands: impl Commands,
        kernel: &async_ze::LazyKernel<Sizes>,
        [count, out]: [&Buffer<u32>; 2],
    ) {
        (commands.launch_indirect(kernel, Grid::new(2).group(1), count, (out,))).detach();
    }
    let it = Checked::new();
    let module = LazyModule::new(spirv!("indirect"), ModuleOptions::new());
    // SAFETY: no launch has more work-items than elements.
    let unchecked = unsafe { module.unchecked_kernel("sizes") };
    // SAFETY: fewer groups write fewer elements.
    let allowed = unsafe { unchecked.clone().allow_indirect() };
    let (count, out) = (it.holding(&[1]), it.pair());
    for kernel in [&module.kernel("sizes"), &allowed, &allowed] {
        it.queue.fill(&out, 7).detach();
        launch(&it.queue, kernel, [&count, &out]);
        assert_eq!(it.read(&out), [1, 7]);
    }
    launch(&it.queue, &unchecked, [&count, &out]);
    assert_invalid(it.queue.read(&out).wait(), &["allow_indirect"]);
}

#[test]
fn updates_and_parameters_keep_or_change_the_count() {
    on_each_kind_of_driver(|it| {
        let ([two, three], [out, other]) = (
            [2, 3].map(|count| it.holding(&[count])),
            [(); 2].map(|()| it.zeros(4)),
        );
        let (count, mut recorder) = (Parameter::buffer(&two), it.device.record());
        let most = Grid::new(4).group(1);
        let step = recorder.launch_indirect(&it.counted::<Sizes>("sizes"), most, &count, (&out,));
        let recorded = wait(recorder).unwrap();
        for (version, written, items) in [
            (recorded.clone(), &out, 2),
            (recorded.with(&step, (&other,)), &other, 2),
            (recorded.set(&count, &three), &out, 3),
            (recorded.with_grid(&step, most.group(4)), &out, 4),
            (recorded.with_kernel(&step, &it.allowed_sizes()), &out, 2),
        ] {
            it.queue.fill(written, 7).detach();
            it.queue.replay(&version).detach();
            assert_eq!(it.read(written), sevens_after(items, 4));
        }
    });
}

#[test]
fn an_out_is_brought_from_another_device_and_passes_a_failure_on_as_the_count_does() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (it, far) = (Checked::on(rig.bench()), rig.devices()[1].queue().unwrap());
    let (sizes, count, out) = (it.allowed_sizes(), it.holding(&[1]), it.pair());
    let launch = || far.launch_indirect(&sizes, Grid::new(2).group(1), &count, (&out,));
    launch().detach();
    assert_eq!(it.read(&out), [1, 7]);
    for (marked, role) in [
        (&out, "argument 0 (out) depends"),
        (&count, "its count depends"),
    ] {
        let refused = it.queue.write(marked, [0; 3]);
        assert_invalid(launch().wait(), &[role]);
        refused.wait().unwrap_err().dismiss();
    }
}

#[test]
fn a_launch_reaches_the_driver_before_its_count_is_written() {
    let rig = Rig::new();
    let it = Checked::on(rig.bench());
    let (sizes, count, out) = (it.counted::<Sizes>("sizes"), it.holding(&[0]), it.pair());
    let launch = || (it.queue).launch_indirect(&sizes, Grid::new(2).group(1), &count, (&out,));
    launch().wait().unwrap();
    rig.set_held(true);
    it.queue.launch(&it.add, 1, (1, &count)).detach();
    // This would never end if the launch waited on the host.
    drop(wait(async_ze::raw::event(&launch().event())).unwrap());
    rig.set_held(false);
    assert_eq!(it.read(&out), [1, 7]);
}

#[test]
fn a_count_that_changes_all_the_time_never_runs_more_than_the_most() {
    let it = Checked::new();
    let (sizes, out) = (it.allowed_sizes(), it.holding(&[7; 8]));
    let count = wait(it.device.alloc_in::<u32>(Memory::Host, 1)).unwrap();
    let address = std::ptr::with_exposed_provenance_mut(count.device_address() as usize);
    // SAFETY: the host can reach the element, which outlives this, and only kernels read it.
    let racing = unsafe { AtomicU32::from_ptr(address) };
    for _ in 0..200 {
        let launch = (it.queue).launch_indirect(&sizes, Grid::new(4).group(1), &count, (&out,));
        let event = launch.event();
        for value in [4, 8].into_iter().cycle().take(20_000) {
            racing.store(value, Relaxed);
            if event.is_complete() {
                break;
            }
        }
        _ = launch.wait().map_err(|error| error.dismiss());
    }
    assert_eq!(it.read(&out)[4..], [7; 4]);
}
