//! Every submission resolves, and no error is lost.

use async_ze::raw::sys::*;
use async_ze::testing::Function;

use crate::common::*;

#[test]
fn a_failure_follows_the_bytes_until_they_are_overwritten() {
    let bench = Bench::new();
    let (queue, other) = (&bench.queue, bench.another_queue());
    let (x, y, apart) = (
        bench.zeros::<u32>(4),
        bench.zeros::<u32>(4),
        bench.zeros::<u32>(4),
    );
    queue.launch(&bench.add, 5, (1, &x)).detach();
    other.copy(&x, &y).detach();
    other.fill(&apart, 1).detach();
    assert_invalid(
        queue.read(&y).wait(),
        &[
            "read of 16 bytes",
            "depends on a failed launch of \"add\"",
            "refuses",
        ],
    );
    assert_invalid(wait(y.map()), &["launch of \"add\""]);
    assert_eq!(bench.read(&apart), [1; 4]);

    queue.fill(&y.slice(..2).unwrap(), 2).detach();
    assert_eq!(bench.read(&y.slice(..2).unwrap()), [2; 2]);
    assert_invalid(queue.read(&y).wait(), &["launch of \"add\""]);
}

#[test]
fn a_dropped_gate_cancels_its_dependents_and_no_others() {
    let bench = Bench::new();
    let (x, y) = (bench.zeros::<u32>(4), bench.zeros::<u32>(4));
    let (gate, opened) = Gate::new();
    let fill = bench.queue.after(&opened).fill(&x, 1);
    let follower = bench
        .another_queue()
        .after(&fill.event())
        .host(|| panic!("it must not run"));
    let (reader, bystander) = (bench.queue.read(&x), bench.queue.read(&y));
    drop(gate);
    assert_error(opened.wait(), ErrorKind::Cancelled, &["gate"]);
    assert_error(
        fill.wait(),
        ErrorKind::Cancelled,
        &["fill of 16 bytes", "gate"],
    );
    assert_error(follower.wait(), ErrorKind::Cancelled, &["gate"]);
    assert_error(reader.wait(), ErrorKind::Cancelled, &["gate"]);
    assert_eq!(bystander.wait().unwrap(), [0; 4]);
}

#[test]
fn the_dependents_of_one_failure_never_crowd_out_another() {
    let (bench, (gate, opened)) = (Bench::new(), Gate::new());
    let (doomed, x) = (bench.queue.after(&opened), bench.zeros::<u32>(1));
    (0..5000).for_each(|_| doomed.fill(&x, 0).detach());
    bench.queue.host(|| panic!("another")).detach();
    gate.fail("the client left");
    let finish = || bench.queue.finish().wait();
    assert_error(finish(), ErrorKind::Cancelled, &["gate: the client left"]);
    assert_error(finish(), ErrorKind::Panicked, &["another"]);
    finish().unwrap();
}

#[test]
fn the_first_1024_causes_of_failure_are_kept_and_the_rest_are_counted() {
    let bench = Bench::new();
    let x = bench.zeros::<u8>(1);
    (2..5000).for_each(|len| bench.queue.write(&x, vec![0; len]).detach());
    let errors: Vec<_> = std::iter::from_fn(|| bench.queue.finish().wait().err()).collect();
    assert!((1024..2048).contains(&errors.len()));
    let others = 4998 - errors.len();
    let summary =
        format!("up to {others} later failures were not kept, after this one: write of 1026");
    assert!(
        errors[1024].to_string().starts_with(&summary),
        "{}",
        errors[1024]
    );
    assert!(
        errors[1024]
            .origin()
            .to_string()
            .starts_with("write of 1026")
    );
    for (len, error) in (2..).zip(&errors[..1024]) {
        assert!(
            error
                .to_string()
                .starts_with(&format!("write of {len} bytes")),
            "{error}"
        );
    }
}

#[test]
fn failures_that_were_not_kept_are_reported_even_if_all_others_are_awaited() {
    let bench = Bench::new();
    let x = bench.zeros::<u8>(1);
    let mut writes: Vec<_> = (0..2048).map(|_| bench.queue.write(&x, [0; 2])).collect();
    writes.swap_remove(1500).detach();
    assert!(writes.into_iter().all(|write| write.wait().is_err()));
    assert_invalid(bench.queue.finish().wait(), &["were not kept"]);
    bench.queue.finish().wait().unwrap();
}

#[test]
fn each_of_many_waiting_commands_has_a_result_of_its_own() {
    let bench = Bench::new();
    let sum = bench.holding(&[0u32]);
    let (hold, held) = Gate::new();
    bench.queue.after(&held).finish().detach();
    let (cancel, cancelled) = Gate::new();
    let (doomed, fails) = (bench.queue.after(&cancelled), |index| {
        index % 3 == 0 || index > 150
    });
    let enqueue = |index: usize| match fails(index) {
        true => doomed.fill(&bench.zeros::<u8>(index + 1), 0),
        false => bench.queue.launch(&bench.add, 1, (1, &sum)),
    };
    let submissions: Vec<_> = (0..300).map(enqueue).collect();
    drop(cancel);
    hold.open();
    for (index, submission) in submissions.into_iter().enumerate().rev() {
        if fails(index) {
            let name = format!("fill of {} bytes", index + 1);
            assert_error(submission.wait(), ErrorKind::Cancelled, &[&name]);
        } else {
            submission.wait().unwrap();
        }
    }
    assert_eq!(bench.read(&sum), [100]);
    bench.queue.finish().wait().unwrap();
}

#[test]
fn finish_reports_refused_and_failed_commands_in_the_order_of_their_enqueues() {
    let bench = Bench::new();
    let refuse = |items| {
        bench
            .queue
            .launch(&bench.add, items, (1, &bench.zeros(1)))
            .detach()
    };
    refuse(2);
    bench.queue.host(|| panic!("between")).detach();
    let before_the_last = bench.queue.finish();
    refuse(3);
    assert_invalid(before_the_last.wait(), &["[2, 1, 1]"]);
    assert_error(
        bench.queue.finish().wait(),
        ErrorKind::Panicked,
        &["between"],
    );
    assert_invalid(bench.queue.finish().wait(), &["[3, 1, 1]"]);
    let before_another = bench.queue.finish();
    refuse(4);
    before_another.wait().unwrap();
}

#[test]
fn a_gate_whose_future_panics_fails_its_dependents() {
    let (gate, opened) = Gate::new();
    gate.open_after(async { panic!("no luck") });
    assert_error(
        Bench::new().queue.after(&opened).finish().wait(),
        ErrorKind::Panicked,
        &["no luck"],
    );
}

#[test]
fn finish_reports_each_unseen_failure_once_in_order() {
    let bench = Bench::new();
    let (queue, x) = (&bench.queue, bench.zeros::<u32>(4));
    assert_invalid(queue.write(&x, [1]).wait(), &["write"]);
    queue.launch(&bench.add, 5, (1, &x)).detach();
    queue.read(&x).detach();
    queue.host(|| panic!("second")).detach();
    assert_invalid(queue.finish().wait(), &["launch of \"add\""]);
    assert_error(
        queue.finish().wait(),
        ErrorKind::Panicked,
        &["host closure", "second"],
    );
    queue.finish().wait().unwrap();

    // A read in two parts is one failure.
    assert_invalid(
        queue
            .read_rect(&x.rect([2, 2], [0, 0], [1, 2]).unwrap())
            .wait(),
        &["launch of \"add\""],
    );
    queue.finish().wait().unwrap();
}

#[test]
fn a_host_closure_that_waits_for_its_own_queue_is_told_so() {
    let bench = Bench::new();
    let (queue, other, x) = (
        bench.queue.clone(),
        bench.another_queue(),
        bench.zeros::<u32>(1),
    );
    let earlier = queue.fill(&x, 1).event();
    let waits = bench.queue.host(move || {
        let allowed = earlier.wait().and(other.read(&x).wait());
        (
            allowed,
            [
                queue.fill(&x, 2).wait(),
                queue.finish().wait(),
                wait(x.map()).map(drop),
            ],
        )
    });
    let (allowed, refused) = waits.wait().unwrap();
    assert_eq!(allowed.unwrap(), [1]);
    refused
        .into_iter()
        .for_each(|result| assert_error(result, ErrorKind::Busy, &["`host` closure"]));
}

#[test]
fn a_refused_append_fails_alone_with_the_call_and_its_code() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, y) = (bench.holding(&[0_u32]), bench.holding(&[0_u32]));
    rig.fail_next(
        Function::zeCommandListAppendLaunchKernel,
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    );
    let (failed, spared) = (
        bench.queue.launch(&bench.add, 1, (1, &x)),
        bench.queue.launch(&bench.add, 1, (1, &y)),
    );
    let reader = bench.queue.read(&x);
    let error = failed.wait().unwrap_err();
    assert_eq!(
        error.driver_code(),
        Some(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY.0)
    );
    assert_error::<()>(
        Err(error),
        ErrorKind::OutOfMemory,
        &["zeCommandListAppendLaunchKernel", "OUT_OF_DEVICE_MEMORY"],
    );
    spared.wait().unwrap();
    assert_error(reader.wait(), ErrorKind::OutOfMemory, &["depends on"]);
    assert_eq!([bench.read(&x), bench.read(&y)], [[0], [1]]);
}

#[test]
fn a_failed_release_surfaces_nowhere() {
    let rig = Rig::new().leaky();
    let bench = rig.bench();
    let releases = [
        Function::zeMemFree,
        Function::zeEventHostReset,
        Function::zeCommandListDestroy,
    ];
    releases
        .into_iter()
        .for_each(|function| rig.fail_every(function, ZE_RESULT_ERROR_UNKNOWN));
    drop((bench.holding(&[1_u32]), bench.another_queue()));
    wait(bench.device.trim());
    rig.settle();
    assert!(
        releases
            .iter()
            .all(|function| rig.faulted().contains(function))
    );
    assert_eq!(bench.read(&bench.holding(&[2_u32])), [2]);
    bench.queue.finish().wait().unwrap();
}

fn lose_with_waiters(lose: impl FnOnce(&Rig)) {
    let rig = Rig::new().leaky();
    let bench = rig.bench();
    let (x, other) = (bench.holding(&[0_u32]), bench.another_queue());
    let (_gate, opened) = Gate::new();
    rig.hold(0);
    let queues = [
        bench.queue.clone(),
        other,
        bench.another_queue().after(&opened),
    ];
    let waiters: Vec<_> = (0..100)
        .map(|index| smol::spawn(queues[index * 3 / 100].launch(&bench.add, 1, (1, &x))))
        .collect();
    lose(&rig);
    waiters
        .into_iter()
        .for_each(|waiter| assert_error(wait(waiter), ErrorKind::DeviceLost, &["lost"]));
    assert!(bench.device.is_lost());
    assert_error(bench.queue.finish().wait(), ErrorKind::DeviceLost, &[]);
    assert_error(
        wait(bench.device.alloc::<u8>(1)),
        ErrorKind::DeviceLost,
        &[],
    );
    assert_error(bench.device.queue(), ErrorKind::DeviceLost, &[]);

    rig.release(0);
    let reopened = rig.platform.devices();
    assert_error(
        reopened,
        ErrorKind::DeviceLost,
        &["opening", "until the process restarts"],
    );
}

#[test]
fn a_lost_device_fails_every_waiter_and_cannot_be_opened_again() {
    lose_with_waiters(|rig| rig.lose(0));
}

#[test]
fn a_hang_that_only_the_status_shows_is_found() {
    lose_with_waiters(|rig| rig.hang(0));
}

#[test]
fn a_query_that_keeps_failing_loses_the_context_and_one_that_recovers_does_not() {
    let rig = Rig::new().leaky();
    let bench = rig.bench();
    rig.fail_next(Function::zeEventHostSynchronize, ZE_RESULT_ERROR_UNKNOWN);
    bench.queue.launch(&bench.nothing, 1, ()).wait().unwrap();
    rig.fail_every(Function::zeEventHostSynchronize, ZE_RESULT_ERROR_UNKNOWN);
    assert_error(
        bench.queue.launch(&bench.nothing, 1, ()).wait(),
        ErrorKind::DeviceLost,
        &["zeEventHostSynchronize"],
    );

    // The device itself is well, so a new context works.
    rig.clear_faults();
    let fresh = rig.bench();
    assert_ne!(fresh.device, bench.device);
    assert_eq!(fresh.read(&fresh.holding(&[3_u32])), [3]);
}

#[test]
fn a_loss_that_only_a_release_reports_fails_the_waiters_of_its_context() {
    let rig = Rig::new().leaky();
    let bench = rig.bench();
    drop(bench.zeros::<u32>(1));
    let (_gate, opened) = Gate::new();
    let mut gated = bench.queue.after(&opened).launch(&bench.nothing, 1, ());
    assert!(is_pending(&mut gated));
    rig.fail_next(Function::zeMemFree, ZE_RESULT_ERROR_DEVICE_LOST);
    wait(bench.device.trim());
    assert_error(bench.device.queue(), ErrorKind::DeviceLost, &["zeMemFree"]);
    assert_error(gated.wait(), ErrorKind::DeviceLost, &["zeMemFree"]);
}
