//! Library functions over `Commands`: groups that run or fail as a whole, and what generic code can do.

use async_ze::testing::Function;
use async_ze::{Commands, Error, Receipt};

use crate::common::*;

/// Adds `x + 2` to 31 times `y`, in three steps through scratch.
fn accumulate<C: Commands>(
    commands: &mut C,
    bench: &Bench,
    [x, y]: [&Buffer<u32>; 2],
) -> C::Receipt<()> {
    commands.group("accumulate", |steps| {
        steps.output(y);
        if x.len() != y.len() {
            return Err(Error::new(ErrorKind::InvalidArgument, "x and y differ"));
        }
        let sums = steps.scratch(x.len())?;
        steps.launch(&bench.mix, x.len(), (1, x, &sums));
        steps.launch(&bench.add, x.len(), (1, &sums));
        steps.launch(&bench.mix, x.len(), (0, &sums, y));
        Ok(())
    })
}

#[test]
fn a_function_gives_the_same_on_a_queue_and_in_a_recording() {
    let bench = Bench::new();
    let (x, y) = (bench.holding(&[1, 2]), bench.zeros(2));
    accumulate(&mut &bench.queue, &bench, [&x, &y]).detach();
    assert_eq!(bench.read(&y), [3, 4]);
    let mut recorder = bench.device.record();
    accumulate(&mut recorder, &bench, [&x, &y]);
    bench.queue.replay(&wait(recorder).unwrap()).detach();
    assert_eq!(bench.read(&y), [96, 128]);
    let nested = bench.queue.group("outer", |steps| {
        steps.fill(&y, 0);
        accumulate(steps, &bench, [&x, &y]);
        Ok(())
    });
    nested.wait().unwrap();
    assert_eq!(bench.read(&y), [3, 4]);
}

#[test]
fn a_refused_group_changes_nothing_and_leaves_nothing_for_finish() {
    let bench = Bench::new();
    let (x, y, mut queue) = (bench.holding(&[1]), bench.holding(&[7, 7]), &bench.queue);
    let refused = accumulate(&mut queue, &bench, [&x, &y]);
    assert_invalid(refused.wait(), &[r#"group "accumulate": x and y differ"#]);
    let last_is_wrong = queue.group("late", |steps| {
        steps.fill(&y, 0);
        steps.launch(&bench.add, 3, (1, &y));
        Ok(())
    });
    assert_invalid(last_is_wrong.wait(), &[r#"step 1, launch of "add""#]);
    let unfit_group = queue.group("unfit", |steps| {
        steps.fill(&y, 0);
        steps.launch(&bench.add, Grid::new(2).group(3), (1, &y));
        Ok(())
    });
    assert_eq!(unfit_group.wait().unwrap_err().step(), Some(1));
    assert_eq!(bench.read(&y), [7, 7]);
    queue.finish().wait().unwrap();

    let mut recorder = bench.device.record();
    accumulate(&mut recorder, &bench, [&x, &y]);
    assert_invalid(wait(recorder), &[r#"in "accumulate": x and y differ"#]);
}

#[test]
fn a_detached_refusal_reaches_the_readers_of_its_output_and_finish_once() {
    let bench = Bench::new();
    let (x, y) = (bench.holding(&[1]), bench.holding(&[7, 7]));
    accumulate(&mut &bench.queue, &bench, [&x, &y]).detach();
    assert_invalid(bench.queue.read(&y).wait(), &["x and y differ"]);
    assert_invalid(bench.queue.finish().wait(), &["x and y differ"]);
    bench.queue.finish().wait().unwrap();
}

#[test]
fn a_group_whose_input_has_failed_runs_no_step() {
    let bench = Bench::new();
    let (x, y, z) = (bench.zeros::<u32>(2), bench.zeros(2), bench.zeros::<u32>(1));
    bench.queue.write(&x, [1]).detach();
    let group = bench.queue.group("both", |steps| {
        steps.fill(&z, 9);
        accumulate(steps, &bench, [&x, &y]);
        Ok(())
    });
    let error = group.wait().unwrap_err();
    let text = r#"in "accumulate": step 2, launch of "mix": argument 1"#;
    assert!(error.to_string().contains(text), "{error}");
    error.dismiss();
    assert_eq!(bench.read(&z), [0]);
}

#[test]
fn a_driver_failure_in_a_late_step_fails_the_whole_group() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, y) = (bench.zeros::<u32>(2), bench.zeros::<u32>(2));
    let code = async_ze::raw::sys::ZE_RESULT_ERROR_UNKNOWN;
    rig.fail_next(Function::zeCommandListAppendLaunchKernel, code);
    let group = bench.queue.group("partly", |steps| {
        steps.fill(&x, 1);
        steps.launch(&bench.ids, 2, (&y,));
        Ok(())
    });
    assert_error(group.wait(), ErrorKind::Driver, &["step 1"]);
    assert_error(bench.queue.read(&x).wait(), ErrorKind::Driver, &["partly"]);
}

#[test]
fn a_group_longer_than_the_window_runs_in_order_and_an_empty_one_succeeds() {
    let bench = Bench::new();
    let x = bench.holding(&[0]);
    bench.queue.group("empty", |_| Ok(())).wait().unwrap();
    let long = bench.queue.group("long", |steps| {
        (0..600).for_each(|k| _ = steps.launch(&bench.mix, 1, (k, &x, &x)));
        Ok(())
    });
    long.wait().unwrap();
    let expected = (0..600).fold(0_u32, |x, k| x.wrapping_mul(32).wrapping_add(k));
    assert_eq!(bench.read(&x), [expected]);
}

#[test]
fn a_group_on_a_queue_keeps_its_device_and_its_recorder() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (bench, other) = (rig.bench(), rig.devices().remove(1));
    let x = bench.zeros::<u32>(1);
    let abroad = bench.queue.group("abroad", |steps| {
        steps.on(&other).fill(&x, 1);
        Ok(())
    });
    assert_error(abroad.wait(), ErrorKind::Unsupported, &["queue's device"]);
    for way in WAYS {
        let replace = |steps: &mut _| {
            *steps = other.record();
            Ok(())
        };
        let replaced = submit!(way, bench.queue, |to| to.group("replaced", replace));
        assert_invalid(replaced, &["replaced its recorder"]);
    }
}

async fn fill_in_turn(commands: &mut impl Commands, [a, b]: [&Buffer<u32>; 2]) -> Result<()> {
    let first = commands.write(a, vec![1; 2]);
    let second = (commands.after(&first.point())).group("second", |steps| {
        steps.fill(&b.slice(..1)?, 2);
        steps.fill(&b.slice(1..)?, 3);
        Ok(())
    });
    first.detach();
    second.await
}

#[test]
fn generic_code_orders_and_awaits_its_commands() {
    let bench = Bench::new();
    let (a, b, mut queue) = (bench.zeros(2), bench.zeros(2), bench.another_queue());
    wait(fill_in_turn(&mut queue, [&a, &b])).unwrap();
    assert_eq!(bench.read(&b), [2, 3]);
    let failed = wait(fill_in_turn(&mut queue, [&a.slice(1..).unwrap(), &b]));
    assert_invalid(failed, &["depends on a failed write"]);

    let mut recorder = bench.device.record();
    wait(fill_in_turn(&mut recorder, [&a, &b])).unwrap();
    let dot = wait(recorder).unwrap().to_dot();
    assert!(dot.contains("0 -> 1;") && dot.contains("0 -> 2;"), "{dot}");
}

#[test]
fn buffers_are_made_from_data_and_written_from_borrows() {
    let bench = Bench::new();
    for len in [0, 3, 1 << 20] {
        let data: Vec<u32> = (0..len).collect();
        let buffer = wait(bench.device.upload(data.clone())).unwrap();
        assert!(bench.read(&buffer) == data);
        let reversed: Vec<u32> = data.into_iter().rev().collect();
        bench.queue.write_slice(&buffer, &reversed).detach();
        assert!(bench.read(&buffer) == reversed);
        let too_long = bench.queue.write_slice(&buffer, &[0; 4]).wait();
        assert_invalid(too_long, &["lengths differ"]);
    }
    assert_invalid(wait(bench.device.upload([(); 2])), &["has no bytes"]);
}

#[test]
fn a_grid_is_rounded_up_in_each_dimension_where_that_can_be_done() {
    let size = |grid: Grid| grid.round_up().size();
    assert_eq!(size(Grid::new([9, 8, 0]).group([4, 8, 2])), [12, 8, 0]);
    assert_eq!(size(Grid::from_u32(u32::MAX).group(2)), [1 << 32, 1, 1]);
    assert_eq!(size(Grid::new(9)), [9, 1, 1]);
    assert_eq!(size(Grid::new(9).group(0)), [9, 1, 1]);
    assert_eq!(size(Grid::new(usize::MAX).group(2)), [usize::MAX, 1, 1]);
}

#[test]
fn any_number_of_uploads_at_once_share_one_queue() {
    let rig = Rig::new();
    let bench = rig.bench();
    let before = rig.calls(Function::zeCommandListCreateImmediate);
    let uploads = (0..100).map(|value| bench.device.upload(vec![value; 1 << 15]));
    let buffers = wait(futures::future::try_join_all(uploads)).unwrap();
    assert!(
        (buffers.iter().zip(0..)).all(|(buffer, value)| bench.read(buffer) == [value; 1 << 15])
    );
    assert_eq!(
        rig.calls(Function::zeCommandListCreateImmediate) - before,
        1
    );
}
