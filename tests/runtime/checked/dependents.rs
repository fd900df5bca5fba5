//! A fault fails what depends on the launch, however far that had got, and nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

/// Runs `test` with a buffer, and a closure that holds the device and starts a faulting gather into it.
fn with_a_fault_pending(
    test: impl FnOnce(&Rig, &Checked, Buffer<u32>, &dyn Fn() -> Submission<()>),
) {
    let rig = Rig::with(|driver| driver.devices(2));
    let it = Checked::on(rig.bench()).warm();
    let (inputs, out) = (it.inputs(true), it.pair());
    test(&rig, &it, out.clone(), &|| {
        rig.set_held(true);
        it.gather(&inputs, &out)
    });
}

#[test]
fn dependents_reach_the_driver_before_the_fault_is_known_and_then_fail() {
    with_a_fault_pending(|rig, it, out, start| {
        let (other, [copied, mixed]) = (it.another_queue(), [(); 2].map(|()| it.pair()));
        let fault = start();
        let dependents = [
            other.copy(&out, &copied),
            it.queue.launch(&it.mix, 2, (1, &copied, &mixed)),
            other.after(&fault.event()).fill(&copied, 1),
        ];
        let mut read = other.read(&mixed);
        // This would never end if one of them waited on the host.
        drop(wait(async_ze::raw::event(&read.event())).unwrap());
        assert!(is_pending(&mut read));
        rig.set_held(false);
        let error = assert_fault(read.wait());
        assert_eq!(
            error.origin().to_string(),
            format!(r#"launch of "gather": {STRAY}"#)
        );
        let [_, launch, _] = dependents.map(|each| assert_fault(each.wait()).to_string());
        assert!(
            launch.starts_with(r#"launch of "mix": argument 1 (from) depends on a failed"#),
            "{launch}"
        );
        assert_fault(fault.wait());
    });
}

#[test]
fn bystanders_succeed_even_if_they_overwrite_the_output_or_use_the_rest_of_its_buffer() {
    with_a_fault_pending(|rig, it, _, _| {
        let (inputs, whole, own) = (it.inputs(true), it.holding(&[7; 4]), it.pair());
        let [out, rest] = [0..2, 2..4].map(|range| whole.slice(range).unwrap());
        let (good, other) = (it.inputs(false), it.another_queue());
        rig.set_held(true);
        let fault = it.gather(&inputs, &out);
        let before = other.read(&out);
        let bystanders = [
            it.gather(&good, &own),
            it.queue.launch(&it.add, 2, (1, &rest)),
            it.queue.fill(&inputs[0], 0),
            other.fill(&out, 5),
            it.queue.launch(&it.add, 2, (1, &out)),
            it.queue.host(|| ()),
        ];
        let after = other.read(&whole);
        rig.set_held(false);
        assert_eq!(after.wait().unwrap(), [6, 6, 8, 8]);
        bystanders.into_iter().for_each(|each| each.wait().unwrap());
        assert_eq!((it.read(&own), it.read(&out)), (vec![30, 10], vec![6, 6]));
        assert_fault(before.wait());
        assert_fault(fault.wait());
    });
}

#[test]
fn a_fault_passes_to_another_device_a_mapping_and_a_host_closure() {
    with_a_fault_pending(|rig, it, out, start| {
        let (far, copy) = (rig.devices()[1].queue().unwrap(), it.pair());
        let has_run = Arc::new(AtomicBool::new(false));
        let (fault, flag) = (start().event(), has_run.clone());
        far.copy(&out, &copy).detach();
        let closure = it
            .queue
            .after(&fault)
            .host(move || flag.store(true, Relaxed));
        let (read, mapped) = (it.queue.read(&copy), out.map());
        rig.set_held(false);
        assert_fault(wait(mapped).map(drop));
        assert_fault(read.wait());
        assert_fault(closure.wait());
        assert_fault(far.finish().wait());
        assert!(!has_run.load(Relaxed));
    });
}

#[test]
fn a_fault_passes_through_a_buffer_that_was_dropped_and_through_a_read_in_chunks() {
    with_a_fault_pending(|rig, it, out, start| {
        let (large, temporary) = (it.holding(&vec![0_u32; 3 << 19]), it.pair());
        start().detach();
        it.queue.copy(&out, &temporary).detach();
        it.queue
            .copy(&temporary, &large.slice(..2).unwrap())
            .detach();
        drop(temporary);
        let (read, rest) = (
            it.queue.read(&large),
            it.queue.read(&large.slice(2..).unwrap()),
        );
        rig.set_held(false);
        assert_fault(read.wait().map(drop));
        assert_eq!(rest.wait().unwrap().len(), (3 << 19) - 2);
    });
}

#[test]
fn a_long_chain_of_events_keeps_a_fault_at_its_start() {
    with_a_fault_pending(|rig, it, _, start| {
        let own = it.pair();
        let mut queue = it.queue.after(&start().event());
        for _ in 0..40 {
            queue = queue.after(&it.queue.fill(&own, 1).event());
        }
        let last = queue.fill(&own, 2);
        rig.set_held(false);
        assert_fault(last.wait());
    });
}

#[test]
fn the_output_stays_marked_when_the_fault_is_awaited_and_finish_reports_one_that_is_not() {
    let it = Checked::new();
    let (inputs, out) = (it.inputs(true), it.pair());
    let error = assert_fault(it.gather(&inputs, &out).wait());
    assert_fault(it.queue.read(&out).wait());
    it.queue.finish().wait().unwrap();
    error.dismiss();
    // A refused load gives zero, and a launch that has faulted may end early.
    assert!(matches!(it.read(&out)[..], [30 | 7, 0 | 7]));

    it.gather(&inputs, &out).detach();
    it.queue.copy(&out, &it.pair()).detach();
    assert_fault(it.queue.finish().wait());
    it.queue.finish().wait().unwrap();
}

#[test]
fn of_many_launches_in_flight_exactly_those_fail_that_fault() {
    let it = Checked::new();
    let (inputs, outs) = (
        [false, true].map(|faults| it.inputs(faults)),
        it.holding(&[0; 1400]),
    );
    let faults = |index: usize| index % 7 == 3;
    let launches: Vec<_> = (0..700)
        .map(|index| {
            let out = outs.slice(2 * index..2 * index + 2).unwrap();
            it.gather(&inputs[usize::from(faults(index))], &out)
        })
        .collect();
    for (index, launch) in launches.into_iter().enumerate().rev() {
        assert_eq!(launch.wait().is_err(), faults(index), "{index}");
    }
}

#[test]
fn two_queues_that_take_turns_on_a_buffer_learn_of_a_fault_in_the_middle() {
    let it = Checked::new();
    let mix: Kernel<Mix> = it.own.kernel("mix_or_trap").unwrap();
    let (queues, from, to) = (
        [it.queue.clone(), it.another_queue()],
        it.holding(&[0xdead_beef]),
        it.zeros(1),
    );
    let launches: Vec<_> = (0..400)
        .map(|turn| {
            queues[turn % 2].launch(
                &mix,
                1,
                (if turn == 250 { 0xfeed_face } else { 0 }, &from, &to),
            )
        })
        .collect();
    for (turn, launch) in launches.into_iter().enumerate().rev() {
        assert_eq!(launch.wait().is_err(), turn >= 250, "{turn}");
    }
}

#[test]
fn of_launches_in_a_loop_the_one_that_faults_fails_and_only_the_later_ones_depend_on_it() {
    let rig = Rig::new();
    let it = Checked::on(rig.bench()).warm();
    let mix: Kernel<Mix> = it.own.kernel("mix_or_trap").unwrap();
    for faulting in [0, 1, 2, 6, 7] {
        let (from, to) = (it.holding(&[0xdead_beef]), it.holding(&[0]));
        it.queue.launch(&mix, 1, (0, &from, &to)).wait().unwrap();
        rig.set_held(true);
        let k = |turn| if turn == faulting { 0xfeed_face } else { 0 };
        let launch = |turn| it.queue.launch(&mix, 1, (k(turn), &from, &to));
        let launches: Vec<_> = (0..8).map(launch).collect();
        // Some are retired while the later ones have yet to run.
        rig.step(0, 4);
        _ = launches[3].event().wait();
        rig.set_held(false);
        for (turn, launch) in launches.into_iter().enumerate().rev() {
            let depends = (launch.wait().err()).map(|error| error.to_string().contains("depends"));
            assert_eq!(
                depends,
                (turn >= faulting).then_some(turn > faulting),
                "{faulting}: {turn}"
            );
        }
    }
}

#[test]
fn a_launch_like_the_one_before_it_marks_its_own_output() {
    with_a_fault_pending(|rig, it, _, _| {
        let [good, bad] = [false, true].map(|faults| it.inputs(faults));
        let (whole, other) = (it.holding(&[7; 4]), it.pair());
        let [first, second] = [0..2, 2..4].map(|range| whole.slice(range).unwrap());
        rig.set_held(true);
        for (inputs, out) in [(&good, &other), (&bad, &first), (&good, &second)] {
            it.gather(inputs, out).detach();
        }
        rig.set_held(false);
        assert_fault(it.queue.finish().wait());
        assert_fault(it.queue.read(&first).wait());
        assert_eq!([it.read(&other), it.read(&second)], [[30, 10]; 2]);
    });
}
