//! The same futures on every executor.

use std::time::Duration;

use async_ze::*;
use futures::future::{Either, FusedFuture, select};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::common::{Bench, Rig, assert_invalid, is_pending, wait};

const MOMENT: Duration = Duration::from_millis(2);

/// Uses `join!`, `select!`, `FuturesUnordered`, and a timeout made of the executor's own timer.
async fn compose(bench: Bench, timer: impl Future) {
    let Bench {
        device, queue, add, ..
    } = &bench;
    let other = device.queue().unwrap();
    let (x, y) = futures::try_join!(device.alloc::<u32>(64), device.alloc::<u32>(64)).unwrap();

    let (a, b) = futures::join!(
        queue.launch(add, 64, (1, &x)),
        other.launch(add, 64, (2, &y))
    );
    a.and(b).unwrap();

    let (gate, opened) = Gate::new();
    let mut held = other.after(&opened).read(&y);
    futures::select! {
        _ = held => panic!("its gate is closed"),
        values = queue.read(&x) => assert_eq!(values.unwrap(), [1; 64]),
    }
    assert!(matches!(
        select(&mut held, Box::pin(timer)).await,
        Either::Right(_)
    ));
    gate.open();
    assert_eq!(held.await.unwrap(), [2; 64]);

    let part = |index: usize| {
        let (part, queue) = (x.slice(index..=index).unwrap(), [queue, &other][index % 2]);
        queue.launch(add, 1, (index as u32, &part)).detach();
        queue
            .read(&part)
            .map(move |values| (index, values.unwrap()))
    };
    let parts: Vec<_> = (0..64)
        .map(part)
        .collect::<FuturesUnordered<_>>()
        .collect()
        .await;
    assert_eq!(parts.len(), 64);
    parts
        .into_iter()
        .for_each(|(index, values)| assert_eq!(values, [1 + index as u32]));
}

#[tokio::test(flavor = "current_thread")]
async fn tokio_on_one_thread() {
    compose(Bench::new(), tokio::time::sleep(MOMENT)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tokio_on_several_threads() {
    let tasks = [(); 3].map(|()| tokio::spawn(compose(Bench::new(), tokio::time::sleep(MOMENT))));
    futures::future::try_join_all(tasks).await.unwrap();
}

#[test]
fn async_std() {
    async_std::task::block_on(async_std::task::spawn(compose(
        Bench::new(),
        async_std::task::sleep(MOMENT),
    )));
}

#[test]
fn smol() {
    smol::block_on(smol::spawn(compose(
        Bench::new(),
        smol::Timer::after(MOMENT),
    )));
}

#[test]
fn the_executor_of_futures() {
    futures::executor::block_on(compose(Bench::new(), smol::Timer::after(MOMENT)));
}

#[test]
fn a_future_outlives_the_executor_that_polled_it_and_ends_on_another() {
    let bench = Bench::new();
    let (gate, opened) = Gate::new();
    let mut answer = bench.queue.after(&opened).host(|| 42);
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    assert!(
        tokio
            .block_on(async { tokio::time::timeout(MOMENT, &mut answer).await })
            .is_err()
    );
    drop(tokio);
    gate.open_after(async { _ = smol::Timer::after(MOMENT).await });
    assert_eq!(smol::block_on(smol::spawn(answer)).unwrap(), 42);
}

#[test]
fn a_submission_is_fused_and_its_event_is_not_used_up() {
    let mut answer = Bench::new().queue.host(|| 42);
    let event = answer.event();
    assert!(!answer.is_terminated());
    assert_eq!(wait(&mut answer).unwrap(), 42);
    assert!(answer.is_terminated() && event.is_complete() && !is_pending(&mut event.clone()));
    assert_invalid(wait(answer), &["already"]);
    wait(&event).and(event.wait()).unwrap();
}

#[test]
fn a_blocking_wait_works_inside_any_executor() {
    let queue = Bench::new().queue;
    let answer = async || queue.host(|| 42).wait().unwrap();
    let tokio = tokio::runtime::Builder::new_current_thread().build();
    let answers = [
        futures::executor::block_on(answer()),
        smol::block_on(answer()),
        async_std::task::block_on(answer()),
        tokio.unwrap().block_on(answer()),
    ];
    assert_eq!(answers, [42; 4]);
}

#[test]
fn a_wait_that_times_out_leaves_the_submission_and_its_event_usable() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.holding(&[1_u32]);
    rig.set_held(true);
    let mut read = bench.queue.read(&x);
    for timeout in [Duration::ZERO, MOMENT] {
        assert!(read.wait_timeout(timeout).is_none());
        assert!(read.event().wait_timeout(timeout).is_none());
    }
    rig.set_held(false);
    while read.event().wait_timeout(Duration::ZERO).is_none() {}
    assert_eq!(read.wait_timeout(Duration::ZERO).unwrap().unwrap(), [1]);
    assert_invalid(read.wait_timeout(MOMENT).unwrap(), &["already"]);

    // As an await does, it lifts the mark of a refused command.
    let mut refused = bench.queue.write(&x, [1, 2]);
    assert_invalid(refused.wait_timeout(Duration::MAX).unwrap(), &["lengths"]);
    assert_eq!(bench.read(&x), [1]);
}

#[test]
fn handles_and_options_can_be_keys() {
    fn distinct<T: Eq + std::hash::Hash>(all: impl IntoIterator<Item = T>) -> usize {
        std::collections::HashSet::<T>::from_iter(all).len()
    }
    let bench = Bench::new();
    let (queue, device, (_gate, opened)) = (&bench.queue, &bench.device, Gate::new());
    assert_eq!(
        distinct([queue.clone(), queue.after(&opened), bench.another_queue()]),
        2
    );
    let (x, mut recorder) = (bench.zeros::<u8>(1), device.record());
    let first = recorder.fill(&x, 1);
    assert_eq!(
        distinct([
            first,
            first,
            recorder.fill(&x, 1),
            device.record().fill(&x, 1)
        ]),
        3
    );
    let [one, other] = [(); 2].map(|()| Context::new(&[device]).unwrap());
    assert_eq!(distinct([one.clone(), one, other]), 2);
    assert_eq!(
        distinct([1, 1, 2].map(|most| QueueOptions::new().backlog_bytes(most))),
        2
    );
    assert_eq!(
        distinct([1, 1, 2].map(|id| ModuleOptions::new().constant(id, 0))),
        2
    );
    assert_eq!(distinct([device.info(), &device.info().clone()]), 1);
    assert!(Priority::Low < Priority::Normal && Priority::Normal < Priority::High);
    for kind in PlatformKind::ALL {
        assert_eq!(kind.to_string().parse::<PlatformKind>().unwrap(), *kind);
    }
    assert_invalid("tpu".parse::<PlatformKind>(), &["tpu", "level_zero"]);
}

#[test]
fn a_guard_serves_as_a_slice() {
    let bench = Bench::new();
    let (x, y) = (bench.zeros::<u32>(2), bench.zeros(2));
    let mut guard = wait(x.map_mut()).unwrap();
    AsMut::<[u32]>::as_mut(&mut guard)[1] = 7;
    assert_eq!(AsRef::<[u32]>::as_ref(&guard), [0, 7]);
    drop(guard);
    bench.queue.write(&y, wait(x.map()).unwrap()).detach();
    assert_eq!(bench.read(&y), [0, 7]);
}

/// These hold or the file doesn't compile.
const _: () = {
    const fn handle<T: Clone + Send + Sync + std::fmt::Debug + Unpin + 'static>() {}
    const fn owned<T: Send + Sync + std::fmt::Debug + Unpin + 'static>() {}
    handle::<(
        Platform,
        Device,
        Context,
        Queue,
        Event,
        Error,
        Module,
        Object,
    )>();
    handle::<(
        Buffer<u8>,
        BufferRect<u8>,
        Image,
        ImageRegion,
        Sampler,
        CommandBuffer,
    )>();
    const fn plain<T: Clone + Eq + std::hash::Hash>() {}
    const fn comparable<T: Eq>() {}
    const fn unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    plain::<(Timing, WaitsFor, KernelInfo, PciAddress)>();
    comparable::<(Snapshot, QueueSnapshot)>();
    unwind_safe::<Error>();
    handle::<(Kernel<(In<u8>,)>, Step<(In<u8>,)>)>();
    owned::<(
        Submission<Vec<u8>>,
        Gate,
        Recorder,
        Mapped<u8>,
        MappedMut<u8>,
    )>();
};
