//! The same futures on every executor.

use std::time::Duration;

use async_ze::*;
use futures::future::{Either, FusedFuture, select};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::common::{Bench, assert_invalid, is_pending, wait};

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
    handle::<(Kernel<(In<u8>,)>, Step<(In<u8>,)>)>();
    owned::<(
        Submission<Vec<u8>>,
        Gate,
        Recorder,
        Mapped<u8>,
        MappedMut<u8>,
    )>();
};
