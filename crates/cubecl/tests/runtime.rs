//! What CubeCL's own suites don't cover of its runtime: shared buffers, graphs and dynamic counts.

use async_ze::{Device, ErrorKind, Queue};
use async_ze_cubecl::cubecl::bytes::Bytes;
use async_ze_cubecl::cubecl::server::Handle;
use async_ze_cubecl::prelude::*;
use async_ze_cubecl::{buffer, handle};
use futures::executor::block_on;

fn open() -> (Queue, Client) {
    let device = Device::best().unwrap();
    (device.queue().unwrap(), async_ze_cubecl::client(&device))
}

fn read(client: &Client, handle: &Handle) -> Vec<u32> {
    u32::from_bytes(&client.read_one(handle.clone()).unwrap()).to_vec()
}

fn argument(handle: &Handle) -> BufferArg {
    // SAFETY: the length is that of the handle.
    unsafe { BufferArg::from_raw_parts(handle.clone(), handle.size_in_used() as usize / 4) }
}

#[cube(launch)]
fn add(x: &[u32], y: &mut [u32], times: u32, #[comptime] is_wrong: bool) {
    comptime!(assert!(!is_wrong, "this variant is wrong"));
    if ABSOLUTE_POS < y.len() {
        y[ABSOLUTE_POS] += times * x[ABSOLUTE_POS];
    }
}

/// Adds `10 * x` to `y` in cubes of two units.
fn launch(client: &Client, count: CubeCount, x: &Handle, y: &Handle) {
    add::launch(
        client,
        count,
        CubeDim::new_1d(2),
        argument(x),
        argument(y),
        10,
        false,
    );
}

fn launch_wrong(client: &Client, y: &Handle) {
    add::launch(
        client,
        CubeCount::new_1d(1),
        CubeDim::new_1d(2),
        argument(y),
        argument(y),
        10,
        true,
    );
}

#[test]
fn a_buffer_and_its_handle_are_the_same_bytes() {
    let (queue, client) = open();
    let all = block_on(queue.device().alloc::<u32>(6)).unwrap();
    let [x, y] = [0..2, 3..5].map(|range| handle(&client, &all.slice(range).unwrap()).unwrap());
    queue.write(&all, [1, 2, 3, 4, 5, 6]).detach();
    launch(&client, CubeCount::new_1d(2), &x, &y);
    client.flush().unwrap();
    assert_eq!(queue.read(&all).wait().unwrap(), [1, 2, 3, 14, 25, 6]);
    assert_eq!(
        *buffer::<u32>(&client, y.clone().offset_start(4)).unwrap(),
        all.slice(4..5).unwrap()
    );
    drop(all);
    assert_eq!(read(&client, &y), [14, 25]);
}

#[test]
fn commands_on_a_lent_handle_come_before_the_next_use_of_its_bytes() {
    let (queue, client) = open();
    let (x, copy) = (
        client.create_from_slice(u32::as_bytes(&[1, 2])),
        queue.scratch::<u32>(2).unwrap(),
    );
    launch(&client, CubeCount::new_1d(1), &x, &x);
    let (gate, opened) = async_ze::Gate::new();
    queue
        .after(&opened)
        .copy(&buffer(&client, x).unwrap(), &copy)
        .detach();
    let others = [0; 8].map(|_| client.create_from_slice(u32::as_bytes(&[9, 9])));
    client.flush().unwrap();
    gate.open();
    assert_eq!(queue.read(&copy).wait().unwrap(), [11, 22]);
    assert!(others.iter().all(|other| read(&client, other) == [9, 9]));
}

#[test]
fn a_refused_launch_reaches_the_readers_of_a_shared_buffer() {
    let (queue, client) = open();
    let (own, pooled) = (queue.scratch::<u32>(2).unwrap(), client.empty(8));
    let lent = buffer::<u32>(&client, pooled.clone()).unwrap();
    for (buffer, handle) in [
        (&own, handle(&client, &own).unwrap()),
        (&*lent, pooled.clone()),
    ] {
        launch_wrong(&client, &handle);
        client.flush().unwrap();
        let errors = [
            queue.read(buffer).wait().unwrap_err().to_string(),
            client.read_one(handle).unwrap_err().to_string(),
        ];
        assert!(
            errors
                .iter()
                .all(|error| error.contains("this variant is wrong")),
            "{errors:?}"
        );
    }
    assert_eq!(
        buffer::<u32>(&client, pooled).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
}

#[test]
fn bytes_that_are_used_again_carry_no_old_failure() {
    // No other test has persistent memory, so the second handle gets the first one's bytes.
    let (queue, client) = open();
    let allocate = || client.memory_persistent_allocation((), |()| client.empty(4096));
    let first = allocate();
    let bytes = buffer::<u32>(&client, first.clone()).unwrap().clone();
    queue.write(&bytes, [1]).detach();
    assert!(client.read_one(first).is_err());

    let second = allocate();
    assert_eq!(*buffer::<u32>(&client, second.clone()).unwrap(), bytes);
    assert_eq!(read(&client, &second).len(), 1024);
}

#[test]
fn a_dynamic_count_is_of_cubes() {
    let (_, client) = open();
    let (x, y) = (
        client.create_from_slice(u32::as_bytes(&[1; 6])),
        client.create_from_slice(&[0; 24]),
    );
    let dynamic = |cubes: &[u32]| dynamic(&client, cubes);
    launch(&client, dynamic(&[2, 1, 1]), &x, &y);
    assert_eq!(read(&client, &y), [10, 10, 10, 10, 0, 0]);

    for (cubes, text) in [(&[1 << 31, 1, 1][..], "count"), (&[1, 1], "three `u32`")] {
        let y = client.empty(24);
        launch(&client, dynamic(cubes), &x, &y);
        let error = client.read_one(y).unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
}

#[test]
fn a_graph_runs_only_when_replayed_and_holds_its_temporaries() {
    let (_, client) = open();
    let [x, y] = [[1, 2], [0, 0]].map(|values| client.create_from_slice(u32::as_bytes(&values)));
    client.graph_prepare().unwrap();
    client.start_capture().unwrap();
    let temporary = client.create_from_slice(&[0; 8]);
    launch(&client, CubeCount::new_1d(1), &x, &temporary);
    launch(&client, CubeCount::new_1d(1), &temporary, &y);
    assert!(
        client
            .read_one(y.clone())
            .unwrap_err()
            .to_string()
            .contains("can't be captured")
    );
    let graph = client.stop_capture().unwrap();
    drop(temporary);
    assert_eq!(read(&client, &y), [0, 0]);

    let others = [0; 8].map(|_| client.create_from_slice(u32::as_bytes(&[9, 9])));
    // SAFETY: the graph's handles are alive, and only this stream uses them.
    let replay = || unsafe { graph.replay() };
    replay().unwrap();
    client.write(&x, Bytes::from_elems(vec![3_u32, 4]));
    replay().unwrap();
    assert_eq!(read(&client, &y), [400, 600]);
    assert!(others.iter().all(|other| read(&client, other) == [9, 9]));

    launch_wrong(&client, &x);
    assert!(replay().is_err() && client.read_one(y).is_err());
}

#[cube(launch)]
fn with_matrix_units(out: &mut [f32]) {
    let (ident, layout) = (
        cmma::MatrixIdent::Accumulator,
        cmma::MatrixLayout::Undefined,
    );
    let sums = cmma::Matrix::<f32>::from_value(ident, 16_usize, 16_usize, 16_usize, layout, 0.0);
    cmma::store(out, &sums, 16, cmma::MatrixLayout::RowMajor);
}

#[test]
fn what_is_not_advertised_is_refused_by_name() {
    let (_, client) = open();
    let out = client.empty(1024);
    with_matrix_units::launch(
        &client,
        CubeCount::new_1d(1),
        CubeDim::new_1d(32),
        argument(&out),
    );
    let error = client.read_one(out).unwrap_err();
    assert!(
        error.is_refusal() && error.to_string().contains("cooperative matrix"),
        "{error}"
    );
}

#[test]
fn a_refused_launch_fails_its_capture() {
    let (_, client) = open();
    client.graph_prepare().unwrap();
    client.start_capture().unwrap();
    launch_wrong(&client, &client.empty(8));
    assert!(
        client
            .stop_capture()
            .unwrap_err()
            .to_string()
            .contains("this variant is wrong")
    );
    assert!(!client.is_capturing());
}

#[cube(launch)]
fn sevens(y: &mut [u32]) {
    y[ABSOLUTE_POS] = 7;
}

fn write_sevens(client: &Client, count: CubeCount, y: &Handle) {
    sevens::launch(client, count, CubeDim::new_1d(2), argument(y));
}

fn dynamic(client: &Client, cubes: &[u32]) -> CubeCount {
    CubeCount::Dynamic(client.create_from_slice(u32::as_bytes(cubes)).binding())
}

#[test]
fn a_launch_that_only_writes_repairs_a_shared_buffer() {
    let (queue, client) = open();
    let own = queue.scratch::<u32>(2).unwrap();
    let y = handle(&client, &own).unwrap();
    launch_wrong(&client, &y);
    launch(&client, CubeCount::new_1d(1), &y, &y);
    assert!(client.read_one(y.clone()).is_err());

    let y = handle(&client, &queue.scratch::<u32>(2).unwrap()).unwrap();
    launch_wrong(&client, &y);
    write_sevens(&client, CubeCount::new_1d(1), &y);
    assert_eq!(read(&client, &y), [7, 7]);
}

#[test]
fn syncing_a_handle_fails_as_reading_it_does() {
    let (_, client) = open();
    let y = client.empty(8);
    write_sevens(&client, dynamic(&client, &[1 << 31, 1, 1]), &y);
    assert!(block_on(client.sync()).is_err());
    assert!(block_on(client.sync_buffers([&y])).is_err());
}

#[test]
fn a_dynamic_count_in_a_graph_lifts_no_failure() {
    let (_, client) = open();
    let (y, none) = (client.empty(8), dynamic(&client, &[0, 1, 1]));
    client.graph_prepare().unwrap();
    client.start_capture().unwrap();
    write_sevens(&client, none, &y);
    let graph = client.stop_capture().unwrap();
    launch_wrong(&client, &y);
    // SAFETY: the graph's handles are alive, and only this stream uses them.
    unsafe { graph.replay() }.unwrap();
    assert!(client.read_one(y).is_err());
}

#[cube(launch)]
fn copy_unguarded(x: &[u32], y: &mut [u32]) {
    y[ABSOLUTE_POS] = x[ABSOLUTE_POS];
}

#[test]
fn a_checked_launch_stays_inside_its_handles() {
    let (queue, client) = open();
    let all = block_on(queue.device().upload([1_u32, 2, 3, 0, 0, 0, 0])).unwrap();
    let [x, y] = [0..1, 3..5].map(|range| handle(&client, &all.slice(range).unwrap()).unwrap());
    let (count, dim) = (CubeCount::new_single(), CubeDim::new_1d(3));
    copy_unguarded::launch(&client, count, dim, argument(&x), argument(&y));
    client.flush().unwrap();
    assert_eq!(queue.read(&all).wait().unwrap(), [1, 2, 3, 1, 1, 0, 0]);
}
