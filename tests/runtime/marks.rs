//! A command that never ran costs no data: what a failure marks, and what lifts the mark.

use async_ze::raw::sys::*;
use async_ze::testing::Function;
use async_ze::{ChannelType, Channels, Error, ImageFormat, ImageShape, Submission};

use crate::common::*;

/// A handle whose commands are cancelled, and the error of its gate.
fn cancelled(queue: &Queue) -> (Queue, Error) {
    let (gate, opened) = Gate::new();
    drop(gate);
    (queue.after(&opened), opened.wait().unwrap_err())
}

/// The error of a command, by a way that lifts nothing.
fn peek<T>(submission: &Submission<T>) -> Error {
    submission.event().wait().unwrap_err()
}

/// Has the second call of `function` fail, for a command that is left to the queue's feeder.
fn failing_midway(rig: &Rig, function: Function, enqueue: impl Fn() -> Submission<()>) -> Error {
    let first = rig.pause_next(function);
    let submission = enqueue();
    first.wait();
    rig.fail_next(function, ZE_RESULT_ERROR_UNKNOWN);
    drop(first);
    submission.wait().unwrap_err()
}

#[track_caller]
fn assert_marked(bench: &Bench, buffer: &Buffer<u32>) {
    let error = bench.queue.read(buffer).wait().unwrap_err();
    assert!(error.to_string().contains("depends on a failed"), "{error}");
}

#[test]
fn the_remedies_that_queue_full_and_busy_advise_work() {
    let bench = Bench::new();
    let options = QueueOptions::new().backlog_commands(1);
    let (queue, x) = (
        bench.device.queue_with(options).unwrap(),
        bench.holding(&[1_u32]),
    );
    let (gate, opened) = Gate::new();
    queue
        .after(&opened)
        .launch(&bench.add, 1, (10, &x))
        .detach();
    let add = || queue.launch(&bench.add, 1, (100, &x)).wait();
    assert_error(add(), ErrorKind::QueueFull, &["ready()"]);
    gate.open();
    wait(queue.ready());
    add().unwrap();

    let mut guard = wait(x.map_mut()).unwrap();
    assert_error(add(), ErrorKind::Busy, &["drop the guard"]);
    guard[0] += 1000;
    drop(guard);
    add().unwrap();
    assert_eq!(bench.read(&x), [1211]);
}

#[test]
fn only_its_own_submission_lifts_a_refusal_and_only_for_later_commands() {
    let bench = Bench::new();
    let (x, y) = (bench.holding(&[1_u32, 2]), bench.holding(&[3_u32, 4]));
    let (gate, opened) = Gate::new();
    let earlier = bench.queue.after(&opened).read(&x);
    let refused = bench.queue.write(&x, [0; 3]);
    let (dependent, mapping) = (bench.queue.copy(&x, &y), x.map());
    peek(&refused);
    let after_the_event = bench.queue.read(&x);
    assert_invalid(refused.wait(), &["lengths differ"]);
    let later = bench.queue.read(&x);
    gate.open();
    assert_eq!(earlier.wait().unwrap(), [1, 2]);
    assert_eq!(later.wait().unwrap(), [1, 2]);
    assert_invalid(after_the_event.wait(), &["failed write"]);
    assert_invalid(dependent.wait(), &["failed write"]);
    assert_invalid(wait(mapping), &["failed write"]);
    assert_marked(&bench, &y);

    bench.queue.write(&x, [0; 3]).detach();
    assert_invalid(bench.queue.finish().wait(), &["write"]);
    assert_marked(&bench, &x);
}

#[test]
fn an_earlier_mark_stays_under_one_that_is_lifted() {
    let bench = Bench::new();
    let (x, (doomed, _)) = (bench.holding(&[1_u32]), cancelled(&bench.queue));
    let first = peek(&bench.queue.launch(&bench.add, 2, (1, &x)));
    bench.queue.write(&x, [0; 2]).wait().unwrap_err();
    doomed.fill(&x, 0).wait().unwrap_err();
    assert_invalid(bench.queue.read(&x).wait(), &["failed launch of \"add\""]);
    first.dismiss();
    assert_eq!(bench.read(&x), [1]);
}

#[test]
fn each_of_many_cancelled_commands_keeps_its_mark_until_it_is_awaited() {
    let bench = Bench::new();
    let x = bench.holding(&[1_u32]);
    let gated = |_| {
        let (gate, opened) = Gate::new();
        (
            gate,
            bench.queue.after(&opened).launch(&bench.add, 1, (1, &x)),
        )
    };
    let (gates, mut launches): (Vec<_>, Vec<_>) = (0..300).map(gated).unzip();
    drop(gates);
    let kept = launches.remove(150);
    for launch in launches {
        assert_error(launch.wait(), ErrorKind::Cancelled, &["gate"]);
    }
    assert_marked(&bench, &x);
    kept.wait().unwrap_err();
    assert_eq!(bench.read(&x), [1]);
}

#[test]
fn a_dismissal_lifts_the_marks_of_its_origin_and_a_mark_with_two_needs_both() {
    let bench = Bench::new();
    let [x, y, both, only_x] = [1, 2, 3, 4].map(|value: u32| bench.holding(&[value]));
    bench.queue.write(&x, [0; 2]).detach();
    let (doomed, gate) = cancelled(&bench.queue);
    doomed.fill(&y, 0).detach();
    let mut recorder = bench.device.record();
    recorder.copy(&x, &both);
    recorder.launch(&bench.mix, 1, (0, &y, &both));
    bench
        .queue
        .replay(&wait(recorder).unwrap())
        .wait()
        .unwrap_err();
    bench
        .another_queue()
        .copy(&x, &only_x)
        .wait()
        .unwrap_err()
        .dismiss();
    assert_eq!([&x, &only_x].map(|buffer| bench.read(buffer)), [[1], [4]]);
    assert_marked(&bench, &y);
    assert_error(
        bench.queue.read(&both).wait(),
        ErrorKind::Cancelled,
        &["gate"],
    );
    gate.dismiss();
    assert_eq!([&y, &both].map(|buffer| bench.read(buffer)), [[2], [3]]);

    // The gate stays failed, and what it cancels from now on is marked anew.
    doomed.fill(&y, 0).detach();
    assert_marked(&bench, &y);
    gate.dismiss();
    assert_eq!(bench.read(&y), [2]);
}

#[test]
fn an_enqueue_that_races_with_a_lifting_sees_all_of_its_marks_or_none() {
    let bench = Bench::new();
    let ([x, y], out) = (
        [(); 2].map(|()| bench.holding(&[1_u32])),
        bench.zeros::<u32>(1),
    );
    for _ in 0..200 {
        let (doomed, gate) = cancelled(&bench.queue);
        [&x, &y]
            .iter()
            .for_each(|buffer| doomed.fill(buffer, 9).detach());
        let copy = |from| bench.queue.copy(from, &out);
        let copies: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| gate.dismiss());
            [&x, &y, &x, &y, &y, &x].map(copy).into()
        });
        // Once one has seen the dismissal, all later ones have.
        let passed: Vec<_> = copies.into_iter().map(|copy| copy.wait().is_ok()).collect();
        assert!(passed.is_sorted(), "{passed:?}");
        assert_eq!(bench.read(&out), [u32::from(passed[5])]);
        bench.queue.fill(&out, 0).detach();
    }
}

#[test]
fn old_bytes_stay_on_their_device_and_new_memory_stays_zeros() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (bench, far) = (rig.bench(), rig.devices()[1].queue().unwrap());
    for by_dismissal in [false, true] {
        // The new buffer gets this one's block.
        drop(bench.holding(&[7_u32; 4]));
        rig.settle();
        let (fresh, x) = (bench.zeros::<u32>(4), bench.holding(&[1_u32, 2, 3, 4]));
        let (gate, opened) = Gate::new();
        let commands = [
            bench.queue.after(&opened).launch(&bench.ids, 4, (&fresh,)),
            far.after(&opened).write(&x, [0; 4]),
            far.after(&opened).launch(&bench.ids, 4, (&x,)),
        ];
        let (hold, held) = Gate::new();
        // This keeps the later reads company in the backlog, so that nothing is tidied before them.
        far.after(&held).read(&x.slice(..1).unwrap()).detach();
        drop(gate);
        match by_dismissal {
            true => opened.wait().unwrap_err().dismiss(),
            false => commands
                .into_iter()
                .for_each(|each| drop(each.wait().unwrap_err())),
        }
        let (there, mapped) = (far.read(&x), x.map());
        assert_eq!(bench.read(&fresh), [0; 4]);
        assert_eq!(*wait(mapped).unwrap(), [1, 2, 3, 4]);
        hold.open();
        assert_eq!(there.wait().unwrap(), [1, 2, 3, 4]);
    }
}

#[test]
fn a_lost_device_takes_only_the_bytes_that_it_had() {
    let rig = Rig::with(|driver| driver.devices(2)).leaky();
    let (bench, far) = (rig.bench(), rig.devices()[1].queue().unwrap());
    let [spared, moved] = [(); 2].map(|()| bench.holding(&[1_u32]));
    far.fill(&moved, 2).wait().unwrap();
    let (gate, opened) = Gate::new();
    let write = far.after(&opened).write(&spared, [3]);
    far.launch(&bench.add, 1, (1, &spared)).detach();
    rig.lose(1);
    assert_error(
        far.device().queue().and_then(|q| q.fill(&moved, 2).wait()),
        ErrorKind::DeviceLost,
        &[],
    );
    gate.open();
    write.wait().unwrap_err().dismiss();
    assert_eq!(bench.read(&spared), [1]);
    for _ in 0..3 {
        let error = bench.queue.read(&moved).wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DeviceLost);
        error.dismiss();
    }
}

#[test]
fn a_write_that_reached_the_device_in_part_keeps_its_mark_and_shows_no_other_buffers_bytes() {
    const LEN: usize = 1 << 20;
    let rig = Rig::new();
    let bench = rig.bench();
    for old in [None, Some(1_u32)] {
        drop(bench.holding(&vec![7_u32; LEN]));
        rig.settle();
        let x = old.map_or_else(|| bench.zeros(LEN), |old| bench.holding(&vec![old; LEN]));
        let write = || bench.queue.write(&x, vec![2; LEN]);
        let error = failing_midway(&rig, Function::zeCommandListAppendMemoryCopy, write);
        assert_marked(&bench, &x);
        error.dismiss();
        let allowed = [old.unwrap_or(0), 2];
        assert!(bench.read(&x).iter().all(|value| allowed.contains(value)));
    }
}

#[test]
fn a_replay_keeps_its_marks_only_if_a_step_reached_the_device() {
    let rig = Rig::with(without_list_replay);
    let bench = rig.bench();
    let (x, mut recorder) = (bench.holding(&[0_u32]), bench.device.record());
    (0..2).for_each(|_| _ = recorder.launch(&bench.add, 1, (1, &x)));
    let recorded = wait(recorder).unwrap();
    let (launch, replay) = (Function::zeCommandListAppendLaunchKernel, || {
        bench.queue.replay(&recorded)
    });
    rig.fail_next(launch, ZE_RESULT_ERROR_UNKNOWN);
    replay().wait().unwrap_err();
    assert_eq!(bench.read(&x), [0]);
    let error = failing_midway(&rig, launch, replay);
    assert_marked(&bench, &x);
    error.dismiss();
    assert_eq!(bench.read(&x), [1]);
}

#[test]
fn a_mark_covers_a_rectangle_and_not_the_columns_beside_it() {
    let bench = Bench::new();
    for (way, rows) in WAYS
        .into_iter()
        .flat_map(|way| [(way, 64), (way, 65), (way, 1000)])
    {
        let table = bench.holding(&vec![1_u32; 2 * rows]);
        let [left, right] = [0, 1].map(|x| table.rect([2, rows], [x, 0], [1, rows]).unwrap());
        let (doomed, _) = cancelled(&bench.queue);
        let mut recorder = bench.device.record();
        recorder.write_rect(&left, vec![2; rows]);
        match way {
            Way::Direct => doomed.write_rect(&left, vec![2; rows]).detach(),
            Way::Recorded => doomed.replay(&wait(recorder).unwrap()).detach(),
        }
        assert_eq!(bench.queue.read_rect(&right).wait().unwrap(), vec![1; rows]);
        submit!(way, bench.queue, |to| to.write_rect(&right, vec![3; rows])).unwrap();
        assert_error(
            bench.queue.read_rect(&left).wait(),
            ErrorKind::Cancelled,
            &[],
        );
        submit!(way, bench.queue, |to| to.write_rect(&left, vec![4; rows])).unwrap();
        assert_eq!(bench.read(&table), [4, 3].repeat(rows));
    }
}

#[test]
fn a_mark_covers_a_pixel_and_not_the_rest_of_its_image() {
    let rig = Rig::new();
    let bench = rig.bench();
    let format = ImageFormat::new(Channels::R, ChannelType::Uint16);
    for way in WAYS {
        let image = wait(bench.device.image(ImageShape::D3([3, 2, 2]), format)).unwrap();
        let pixel = |at| image.region(at, [1, 1, 1]).unwrap();
        bench.queue.fill_image(&image, 1_u16).detach();
        bench
            .queue
            .write_image(pixel([1, 1, 1]), [0_u16; 2])
            .detach();
        for index in 0..12 {
            let read = bench
                .queue
                .read_image::<u16>(pixel([index % 3, index / 3 % 2, index / 6]));
            assert_eq!(read.wait().ok(), (index != 10).then(|| vec![1]));
        }
        submit!(way, bench.queue, |to| to
            .fill_image(pixel([0, 1, 1]), 2_u16))
        .unwrap();
        assert_invalid(
            bench.queue.read_image::<u16>(&image).wait(),
            &["failed write"],
        );
        submit!(way, bench.queue, |to| to
            .write_image(pixel([1, 1, 1]), [3_u16]))
        .unwrap();
        let pixels = bench.queue.read_image::<u16>(&image).wait().unwrap();
        assert_eq!(pixels[8..], [1, 2, 3, 1]);
    }
}

type Append = (InOut<f32>, u32, f32);

fn with_variables(bench: &Bench) -> (Module, [Kernel<()>; 2], Kernel<Append>) {
    let module = wait(bench.device.module(spirv!("variables"))).unwrap();
    // SAFETY: two touch only their variables, and the third the element that `only_if` bounds.
    let (counters, append) = unsafe {
        let counters = ["hit", "miss"].map(|name| module.kernel(name).unwrap());
        (counters, module.kernel::<Append>("append").unwrap())
    };
    let append = append.only_if(|launch| (launch.value::<u32>(1) as usize) < launch.len(0));
    (module, counters, append)
}

#[test]
fn a_mark_covers_only_the_variables_that_the_kernel_uses() {
    let bench = Bench::new();
    let (module, [hit, miss], append) = with_variables(&bench);
    let [hits, misses] = ["hits", "misses"].map(|name| module.variable::<u32>(name).unwrap());
    bench
        .queue
        .launch(&append, 1, (&bench.zeros(1), 1, 0.0))
        .detach();
    let (doomed, gate) = cancelled(&bench.queue);
    doomed.launch(&hit, 1, ()).detach();
    for way in WAYS {
        let cache = bench.zeros(1);
        submit!(way, bench.queue, |to| to.launch(
            &append,
            1,
            (&cache, 0, 1.0)
        ))
        .unwrap();
        submit!(way, bench.queue, |to| to.launch(&miss, 1, ())).unwrap();
        let result = submit!(way, bench.queue, |to| to.launch(&hit, 1, ()));
        assert_error(
            result,
            ErrorKind::Cancelled,
            &["the variable \"hits\" depends"],
        );
    }
    assert_eq!(bench.read(&misses), [4]);
    assert_marked(&bench, &hits);
    gate.dismiss();
    assert_eq!(bench.read(&hits), [1]);
}

#[test]
fn an_error_names_the_argument_that_carries_the_failure() {
    let bench = Bench::new();
    let (good, bad) = (
        bench.zeros::<u32>(1).labelled("good"),
        bench.zeros::<u32>(1),
    );
    bench.queue.write(&bad, [0; 2]).detach();
    let error = (bench.queue.launch(&bench.mix, 1, (0, &good, &bad)).wait()).unwrap_err();
    let text = "launch of \"mix\": argument 2 (to) depends on a failed write";
    assert!(error.to_string().starts_with(text), "{error}");

    let (bad, mut recorder) = (bad.labelled("k cache"), bench.device.record());
    recorder.fill(&good, 0);
    recorder.launch(&bench.mix, 1, (0, &bad, &good));
    assert_invalid(
        bench.queue.replay(&wait(recorder).unwrap()).wait(),
        &["with \"k cache\": step 1, launch of \"mix\": argument 1 (from) depends"],
    );
}

#[test]
fn a_refusal_by_only_if_gives_the_scalars_and_the_names() {
    let bench = Bench::new();
    let (cache, (.., append)) = (bench.holding(&[1.0, 2.0]), with_variables(&bench));
    assert_invalid(
        bench.queue.launch(&append, 1, (&cache, 2, -1.5)).wait(),
        &["len(0) = 2 (cache), pos = 2, value = -1.5"],
    );
    assert_eq!(bench.read(&cache), [1.0, 2.0]);
}

#[test]
fn a_handle_with_many_events_waits_for_all_and_fails_with_any() {
    let bench = Bench::new();
    let (other, x) = (bench.another_queue(), bench.holding(&[0_u32]));
    let (first, held) = Gate::new();
    let mut gates = Vec::new();
    let mut queue = bench
        .queue
        .after(&bench.another_queue().after(&held).host(|| ()).event());
    for _ in 0..100 {
        let (gate, opened) = Gate::new();
        queue = queue.after(&opened).after(&other.host(|| ()).event());
        gates.push(gate);
    }
    let mut add = queue.launch(&bench.add, 1, (1, &x));
    gates.drain(1..).for_each(Gate::open);
    drop(gates);
    other.finish().wait().unwrap();
    assert!(is_pending(&mut add));
    first.open();
    assert_error(add.wait(), ErrorKind::Cancelled, &["gate"]);
    assert_eq!(bench.read(&x), [0]);
}

#[test]
fn a_row_waits_for_the_readers_of_the_whole_table_and_for_no_other_row() {
    let bench = Bench::new();
    let (table, other) = (bench.holding(&[0_u32; 8]), bench.another_queue());
    let row = |index: usize| table.slice(index..=index).unwrap();
    let (gate, opened) = Gate::new();
    let gated = bench.queue.after(&opened);
    let append = |index| {
        gated.fill(&row(index), 1).detach();
        gated.read(&table)
    };
    let reads: Vec<_> = (1..8).map(append).collect();
    assert_eq!(other.read(&row(0)).wait().unwrap(), [0]);
    let mut overwrite = other.fill(&row(0), 2);
    let last = gated.read(&table);
    assert!(is_pending(&mut overwrite));
    gate.open();
    for (rows, read) in (1..).zip(reads) {
        let expected: Vec<_> = (0..8)
            .map(|index| u32::from((1..=rows).contains(&index)))
            .collect();
        assert_eq!(read.wait().unwrap(), expected);
    }
    assert_eq!(last.wait().unwrap(), [2, 1, 1, 1, 1, 1, 1, 1]);
}
