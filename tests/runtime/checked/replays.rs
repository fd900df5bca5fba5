//! Checked kernels in recordings, their updates and their remappings.

use super::*;

#[test]
fn of_replays_back_to_back_only_the_one_that_faults_fails_and_it_names_its_step() {
    on_each_kind_of_driver(|it| {
        let ([index, from], [good, _], [first, out]) = (
            it.inputs(false),
            it.inputs(false),
            [(); 2].map(|()| it.pair()),
        );
        let mut recorder = it.device.record();
        recorder.launch(&it.gather, 2, (&good, &from, &first));
        let step = recorder.launch(&it.gather, 2, (&index, &from, &out));
        let recorded = wait(recorder).unwrap();
        let faults = |round| round % 5 == 2;
        let rounds: Vec<_> = (0..40)
            .map(|round| {
                it.queue
                    .write(&index, [2, if faults(round) { 3 } else { 1 }])
                    .detach();
                (it.queue.replay(&recorded), it.queue.read(&out))
            })
            .collect();
        for (round, (replay, read)) in rounds.into_iter().enumerate() {
            if !faults(round) {
                assert_eq!(
                    (replay.wait().unwrap(), read.wait().unwrap()),
                    ((), vec![30, 20])
                );
                continue;
            }
            let error = assert_fault(replay.wait());
            let text = format!(r#"replay of 2 steps: step 1, launch of "gather": {STRAY}"#);
            assert_eq!(
                (error.step(), error.to_string()),
                (Some(step.index()), text)
            );
            assert_fault(read.wait());
        }
    });
}

#[test]
fn an_update_leaves_no_old_bound_or_verdict_behind() {
    on_each_kind_of_driver(|it| {
        let head: Kernel<(u32, InOut<u32>)> = it.own.kernel("head").unwrap();
        let add: Kernel<(u32, InOut<u32>)> = it.basic.kernel("add").unwrap();
        let whole = it.zeros::<u32>(8);
        let [three, four] = [3, 4].map(|len| whole.slice(..len).unwrap());
        let mut recorder = it.device.record();
        recorder.launch(&it.nothing, 1, ());
        let step = recorder.launch(&head, 6, (4, &four));
        let good = wait(recorder).unwrap();
        let narrow = good.with(&step, (8, &four)).with_grid(&step, 4);
        for (before, bad, end) in [
            (&good, good.with(&step, (4, &three)), 3),
            (&good, good.with(&step, (5, &four)), 4),
            (&good, good.with_kernel(&step, &add), 4),
            (&narrow, narrow.with_grid(&step, 5), 4),
            (&narrow, narrow.with_grid(&step, Grid::new(4).offset(1)), 4),
        ] {
            it.queue.replay(before).wait().unwrap();
            it.queue.fill(&whole, 0).detach();
            let error = it.queue.replay(&bad).wait().unwrap_err();
            assert_eq!(
                (error.kind(), error.step()),
                (ErrorKind::Fault, Some(1)),
                "{error}"
            );
            error.dismiss();
            assert_eq!(it.read(&whole)[end..], vec![0; 8 - end]);
        }
    });
}

#[test]
fn a_replay_that_reads_the_output_of_a_fault_fails_at_the_step_that_reads_it() {
    let rig = Rig::new();
    let it = Checked::on(rig.bench()).warm();
    let (inputs, [out, own, copy]) = (it.inputs(true), [(); 3].map(|()| it.pair()));
    let mut recorder = it.device.record();
    recorder.fill(&own, 1);
    recorder.copy(&out, &copy);
    let recorded = wait(recorder).unwrap();
    rig.set_held(true);
    it.gather(&inputs, &out).detach();
    let replay = it.queue.replay(&recorded);
    rig.set_held(false);
    assert_eq!(assert_fault(replay.wait()).step(), Some(1));
    assert_fault(it.queue.read(&own).wait());
}

#[test]
fn a_fault_on_another_device_fails_a_remapped_replay() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (it, far) = (Checked::on(rig.bench()), rig.devices().remove(1));
    let ([index, from], [out, copy]) = (it.inputs(false), [(); 2].map(|()| it.pair()));
    let mut recorder = it.device.record();
    recorder.launch(&it.gather, 2, (&index, &from, &out));
    recorder.on(&far).copy(&out, &copy);
    let remapped = wait(wait(recorder).unwrap().remap(&[&far, &it.device])).unwrap();
    for faults in [false, true, false] {
        it.queue
            .write(&index, [2, if faults { 3 } else { 0 }])
            .detach();
        let (replay, read) = (it.queue.replay(&remapped), it.queue.read(&copy));
        if faults {
            assert_eq!(assert_fault(replay.wait()).step(), Some(0));
            assert_fault(read.wait());
        } else {
            assert_eq!(read.wait().unwrap(), [30, 10]);
        }
    }
}

#[test]
fn a_replay_that_prints_reports_its_fault() {
    let it = Checked::new();
    let say: Kernel<(i32,)> = it.basic.kernel("say").unwrap();
    let ([index, from], out) = (it.inputs(true), it.pair());
    let mut recorder = it.device.record();
    recorder.launch(&say, 1, (1,));
    recorder.launch(&it.gather, 2, (&index, &from, &out));
    let recorded = wait(recorder).unwrap();
    assert_fault(it.queue.replay(&recorded).wait());
    assert_fault(it.queue.read(&out).wait());
    it.queue.fill(&index, 1).detach();
    it.queue.replay(&recorded).detach();
    assert_eq!(it.read(&out), [20, 20]);
}
