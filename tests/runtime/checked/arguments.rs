//! A kernel gets the bounds of this very launch, and never sees another buffer's bytes.

use super::*;

#[test]
fn an_off_by_one_is_an_error_that_says_where() {
    let it = Bench::new();
    let module = wait(
        it.device
            .checked_module(include_bytes!("../../../kernels/saxpy.spv")),
    )
    .unwrap();
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy").unwrap();
    let (x, y) = (it.holding(&[1.0; 100]), it.holding(&[1.0; 100]));
    it.queue.launch(&saxpy, 100, (2.0, &x, &y)).detach();
    assert_eq!(it.read(&y), [3.0; 100]);
    let error = it
        .queue
        .launch(&saxpy, 101, (2.0, &x, &y))
        .wait()
        .unwrap_err();
    let text =
        r#"launch of "saxpy": work-item 100 reads x[100], and x has 100 elements (saxpy.cl:3)"#;
    assert_eq!(
        (error.kind(), &*error.to_string()),
        (ErrorKind::Fault, text)
    );
    assert_eq!(saxpy.info().parameters(), 3);
    assert!(!it.device.is_lost());
}

#[test]
fn each_change_of_a_length_a_scalar_or_the_grid_is_checked_anew() {
    let it = Checked::new();
    let head: Kernel<(u32, InOut<u32>)> = it.own.kernel("head").unwrap();
    let whole = it.zeros::<u32>(8);
    let good = (Grid::new(6), 4, 4);
    for (grid, count, len) in [
        (Grid::new(6), 4, 3),
        (Grid::new(6), 5, 4),
        (Grid::new(6), 4, 0),
    ] {
        for ((grid, count, len), faults) in [(good, false), ((grid, count, len), true)] {
            it.queue.fill(&whole, 0).detach();
            let launch = it
                .queue
                .launch(&head, grid, (count, &whole.slice(..len).unwrap()));
            let error = launch.wait().err();
            assert_eq!(
                error.as_ref().map(Error::kind),
                faults.then_some(ErrorKind::Fault)
            );
            error.iter().for_each(Error::dismiss);
            assert_eq!(it.read(&whole)[len..], vec![0; 8 - len]);
        }
    }
    let four = whole.slice(..4).unwrap();
    for grid in [Grid::new(5), Grid::new(4).offset(1)] {
        it.queue.fill(&whole, 0).detach();
        it.queue.launch(&head, 4, (8, &four)).wait().unwrap();
        assert_error(
            it.queue.launch(&head, grid, (8, &four)).wait(),
            ErrorKind::Fault,
            &["writes out[4]"],
        );
        assert_eq!(it.read(&whole.slice(4..).unwrap()), [0; 4]);
    }
}

#[test]
fn a_slice_of_the_same_length_is_checked_for_its_own_alignment() {
    let it = Checked::new();
    let quads: Kernel<(In<u32>, Out<u32>)> = it.own.kernel("quads").unwrap();
    let (from, sum) = (it.holding(&[1, 2, 3, 4, 5]), it.zeros(1));
    let launch = |range| {
        it.queue
            .launch(&quads, 1, (&from.slice(range).unwrap(), &sum))
            .wait()
    };
    launch(0..4).unwrap();
    assert_eq!(it.read(&sum), [10]);
    assert_error(launch(1..5), ErrorKind::Fault, &["not a multiple of 16"]);
}

#[test]
fn an_in_is_not_written_even_if_the_same_bytes_could_be() {
    let it = Checked::new();
    let mix: Kernel<(u32, InOut<u32>, In<u32>)> = it.basic.kernel("mix").unwrap();
    let x = it.pair();
    for way in WAYS {
        let result = submit!(way, it.queue, |to| to.launch(&mix, 2, (1, &x, &x)));
        assert_error(result.clone(), ErrorKind::Fault, &["to is read-only"]);
        result.unwrap_err().dismiss();
        assert_eq!(it.read(&x), [7, 7]);
    }
}

#[test]
fn local_memory_has_the_length_that_the_launch_gave_it() {
    let it = Checked::new();
    let sums: Kernel<(In<u32>, Local<u32>, Out<u32>)> = it.basic.kernel("group_sums").unwrap();
    let (values, sum) = (it.holding(&[1, 2, 3, 4]), it.zeros(1));
    let launch = |len| {
        it.queue.launch(
            &sums,
            Grid::new(4).group(4),
            (&values, Local::new(len), &sum),
        )
    };
    launch(4).detach();
    assert_eq!(it.read(&sum), [10]);
    assert_error(
        launch(3).wait(),
        ErrorKind::Fault,
        &["scratch[3], and scratch has 3 elements"],
    );
    assert_error(
        launch(0).wait(),
        ErrorKind::Fault,
        &["scratch has 0 elements"],
    );
}

#[test]
fn a_value_or_an_element_of_the_wrong_size_does_not_bind() {
    let it = Checked::new();
    assert_invalid(
        it.basic.kernel::<([u64; 1], Out<u64>)>("line"),
        &["parameter 0"],
    );
    assert_invalid(it.basic.kernel::<(u32, InOut<u8>)>("add"), &["parameter 1"]);
    // The hidden arguments can't be named.
    assert_invalid(
        it.basic
            .kernel::<(u32, InOut<u32>, u64, u32, InOut<u32>)>("add"),
        &["2 parameters"],
    );
}

#[test]
fn what_an_out_leaves_unwritten_is_its_own_old_bytes_on_any_device() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (it, far) = (Checked::on(rig.bench()), Bench::on(&rig.devices()[1]));
    let head: Kernel<(u32, Out<u32>)> = it.own.kernel("head").unwrap();
    for way in WAYS {
        for (queue, old) in [(&it.queue, 0), (&far.queue, 0), (&far.queue, 5)] {
            // Both devices' caches get a block of this size that holds a secret.
            drop([it.holding(&[99_u32; 4]), far.holding(&[99_u32; 4])]);
            let out = match old {
                0 => it.zeros(4),
                _ => it.holding(&[old; 4]),
            };
            submit!(way, queue, |to| to.launch(&head, 4, (2, &out))).unwrap();
            assert_eq!(it.read(&out), [1, 2, old, old]);
        }
    }
}

#[test]
fn an_out_clears_a_mark_unless_its_launch_faults() {
    let it = Checked::new();
    let out = it.pair();
    it.queue.write(&out, [1, 2, 3]).detach();
    assert_fault(it.gather(&it.inputs(true), &out).wait()).dismiss();
    assert_invalid(it.queue.read(&out).wait(), &["lengths differ"]);
    it.gather(&it.inputs(false), &out).detach();
    assert_eq!(it.read(&out), [30, 10]);
}
