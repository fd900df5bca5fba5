//! The scratch of recordings and groups: its zeros, its reuse, and its bounds.

use async_ze::testing::Function::zeMemAllocDevice;
use async_ze::{CommandBuffer, Parameter, Recorder};

use crate::common::*;
use crate::updates::on_every_driver;

const MIB: usize = 1 << 20;

/// Passes `from` to `to` through twenty temporaries, adding one in each.
fn chain(steps: &mut Recorder, bench: &Bench, [from, to]: [&Buffer<u32>; 2]) -> Result<()> {
    let mut last = from.clone();
    for _ in 0..20 {
        let next = steps.scratch(from.len())?;
        steps.copy(&last, &next);
        steps.launch(&bench.add, next.len(), (1, &next));
        last = next;
    }
    steps.copy(&last, to);
    Ok(())
}

fn recorded(bench: &Bench, steps: impl FnOnce(&mut Recorder) -> Result<()>) -> CommandBuffer {
    let mut recorder = bench.device.record();
    steps(&mut recorder).unwrap();
    wait(recorder).unwrap()
}

#[test]
fn twenty_temporaries_in_a_row_take_the_memory_of_two() {
    for way in WAYS {
        let rig = Rig::with(|driver| driver.memory(4 * MIB as u64 + MIB as u64 / 2));
        let bench = rig.bench();
        let (x, y) = (bench.zeros(MIB / 4), bench.zeros(MIB / 4));
        let steps = |steps: &mut _| chain(steps, &bench, [&x, &y]);
        submit!(way, bench.queue, |to| to.group("chain", steps)).unwrap();
        assert!(bench.read(&y).iter().all(|value| *value == 20));
    }
}

#[test]
fn scratch_reads_as_zeros_in_every_replay_and_only_what_is_read_first_is_cleared() {
    on_every_driver(|bench| {
        let (y, z) = (bench.zeros(4), bench.zeros(4));
        let commands = recorded(bench, |steps| {
            let dirty = steps.scratch(4)?;
            steps.launch(&bench.ids, 4, (&dirty,));
            steps.copy(&dirty, &z);
            let half_written = steps.scratch(4)?;
            steps.fill(&half_written.slice(..2)?, 5);
            steps.launch(&bench.add, 4, (1, &half_written));
            steps.copy(&half_written, &y);
            Ok(())
        });
        for _ in 0..2 {
            bench.queue.replay(&commands).detach();
            assert_eq!(
                [bench.read(&y), bench.read(&z)],
                [[6, 6, 1, 1], [0, 1, 2, 3]]
            );
        }
        let dot = commands.to_dot();
        assert_eq!(dot.matches("fill of 8 bytes").count(), 2, "{dot}");
        assert_eq!(dot.matches("fill of").count(), 2, "{dot}");
    });
}

#[test]
fn only_replays_that_can_overlap_get_scratch_of_their_own() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, y, z) = (bench.zeros(1000), bench.zeros(1000), bench.zeros(1000));
    let output = Parameter::buffer(&y);
    let commands = recorded(&bench, |steps| chain(steps, &bench, [&x, &output]));
    let (queues, (gate, opened)) = ([(); 3].map(|()| bench.another_queue()), Gate::new());
    bench.queue.replay(&commands).wait().unwrap();
    let before = rig.calls(zeMemAllocDevice);

    // These write the same bytes, and so run in turn.
    queues[0].after(&opened).replay(&commands).detach();
    (queues[..2].iter()).for_each(|queue| queue.replay(&commands).detach());
    // This one does not have to wait for the gate.
    queues[2].replay(&commands.set(&output, &z)).detach();
    assert_eq!(queues[2].read(&z).wait().unwrap(), [20; 1000]);
    gate.open();
    assert_eq!(bench.read(&y), [20; 1000]);
    for queue in &queues {
        queue.replay(&commands).wait().unwrap();
    }
    assert_eq!(rig.calls(zeMemAllocDevice) - before, 2);
}

#[test]
fn groups_on_one_queue_share_their_scratch_in_flight_and_in_the_backlog() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, (gate, opened)) = (bench.holding(&[0; 1000]), Gate::new());
    let before = rig.calls(zeMemAllocDevice);
    let group = |queue: &Queue| queue.group("chain", |steps| chain(steps, &bench, [&x, &x]));
    rig.hold(0);
    group(&bench.queue.after(&opened)).detach();
    (0..4).for_each(|_| group(&bench.queue).detach());
    gate.open();
    rig.release(0);
    assert_eq!(bench.read(&x), [100; 1000]);
    assert_eq!(rig.calls(zeMemAllocDevice) - before, 2);
}

#[test]
fn scratch_is_refused_outside_its_recording() {
    let bench = Bench::new();
    let (x, mut recorder) = (bench.holding(&[7]), bench.device.record());
    let scratch = recorder.scratch::<u32>(1).unwrap();
    let words = ["scratch is used outside"];
    assert_invalid(bench.queue.read(&scratch).wait(), &words);
    assert_invalid(wait(scratch.map()), &words);
    for way in WAYS {
        assert_invalid(
            submit!(way, bench.queue, |to| to.copy(&scratch, &x)),
            &words,
        );
        let copy = |steps: &mut Recorder| Ok(_ = steps.copy(&scratch, &x));
        assert_invalid(
            submit!(way, bench.queue, |to| to.group("copy", copy)),
            &words,
        );
    }
    assert_eq!(bench.read(&x), [7]);

    // Those failures are nothing to the recording itself.
    recorder.copy(&scratch, &x);
    bench.queue.replay(&wait(recorder).unwrap()).detach();
    assert_eq!(bench.read(&x), [0]);

    let mut recorder = bench.device.record();
    let scratch = recorder.scratch::<u32>(1).unwrap();
    recorder.launch(&bench.nothing.clone().reading(&scratch), 1, ());
    assert_invalid(wait(recorder), &["by address"]);
    let huge = bench.device.record().scratch::<u64>(usize::MAX / 16);
    assert_error(huge, ErrorKind::OutOfMemory, &["scratch of"]);
}

#[test]
fn an_update_keeps_the_scratch_of_its_step() {
    let bench = Bench::new();
    let (y, mut recorder) = (bench.zeros(2), bench.device.record());
    let [first, second] = [(); 2].map(|()| recorder.scratch(2).unwrap());
    let writes = recorder.launch(&bench.ids, 2, (&first,));
    let reads = recorder.launch(&bench.mix, 2, (0, &first, &y));
    let commands = wait(recorder).unwrap();
    let changed = commands.with(&reads, (5, &first, &y));
    bench.queue.replay(&changed).detach();
    for refused in [
        commands.with(&reads, (0, &second, &y)),
        commands.with(&writes, (&y,)),
        commands.with_grid(&writes, 0),
    ] {
        assert_invalid(bench.queue.replay(&refused).wait(), &["which scratch"]);
    }
    assert_eq!(bench.read(&y), [5, 6]);
}

#[test]
fn a_queues_own_scratch_is_an_ordinary_buffer_of_zeros() {
    let bench = Bench::new();
    for _ in 0..3 {
        let scratch = bench.queue.scratch(3).unwrap();
        bench.queue.launch(&bench.add, 3, (1, &scratch)).detach();
        assert_eq!(bench.another_queue().read(&scratch).wait().unwrap(), [1; 3]);
    }
    assert_invalid(bench.queue.scratch::<()>(1), &["has no bytes"]);
}
