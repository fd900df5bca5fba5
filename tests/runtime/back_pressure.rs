//! The bounds of a backlog, scratch memory, and `ready`.

use async_ze::{ChannelType, Channels, ImageFormat, ImageShape};

use crate::common::*;

const KIB: usize = 1 << 10;

fn bounded(bench: &Bench, bytes: usize) -> Queue {
    let options = QueueOptions::new().backlog_bytes(bytes);
    bench.device.queue_with(options).unwrap()
}

fn is_ready(queue: &Queue) -> bool {
    !is_pending(&mut Box::pin(queue.ready()))
}

#[test]
fn a_producer_that_outruns_the_device_meets_back_pressure() {
    let bench = Bench::new();
    let queue = bench
        .device
        .queue_with(QueueOptions::new().backlog_commands(8).backlog_bytes(100))
        .unwrap();
    let (x, (gate, opened)) = (bench.zeros::<u8>(200), Gate::new());
    wait(queue.ready());
    // An empty backlog takes any one command.
    let mut accepted = vec![queue.after(&opened).write(&x, [1; 200])];
    assert_error(
        queue.write(&x.slice(..1).unwrap(), [2]).wait(),
        ErrorKind::QueueFull,
        &["200 of 100 bytes"],
    );
    accepted.extend((0..7).map(|_| queue.launch(&bench.nothing, 1, ())));
    assert_error(
        queue.launch(&bench.nothing, 1, ()).wait(),
        ErrorKind::QueueFull,
        &["8 of 8", "ready()"],
    );

    let mut ready = Box::pin(queue.ready());
    assert!(is_pending(&mut ready));
    gate.open();
    wait(ready);
    accepted
        .into_iter()
        .try_for_each(|submission| submission.wait())
        .unwrap();
}

#[test]
fn a_queue_that_is_ready_takes_a_command_of_any_size() {
    let bench = Bench::new();
    for (bound, waiting) in [(1_000, 400), (1_000, 500), (1, 0), (0, 0)] {
        let (queue, (gate, opened)) = (bounded(&bench, bound), Gate::new());
        let (small, large) = (bench.zeros::<u8>(waiting), bench.zeros::<u8>(5_000));
        let first = queue.after(&opened).write(&small, vec![1; waiting]);
        assert!(is_ready(&queue));
        let second = queue.write(&large, vec![2; 5_000]);
        assert!(!is_ready(&queue));
        gate.open();
        first.wait().and(second.wait()).unwrap();
    }
}

#[test]
fn a_queue_that_is_ready_takes_both_parts_of_a_rectangles_read() {
    let bench = Bench::new();
    let options = QueueOptions::new().backlog_commands(1);
    let (queue, (gate, opened)) = (bench.device.queue_with(options).unwrap(), Gate::new());
    let x = bench.holding(&[1_u8, 2, 3, 4]);
    let column = x.rect([2, 2], [1, 0], [1, 2]).unwrap();
    let read = queue.after(&opened).read_rect(&column);
    assert_error(queue.read_rect(&column).wait(), ErrorKind::QueueFull, &[]);
    gate.open();
    assert_eq!(read.wait().unwrap(), [2, 4]);
}

#[test]
fn a_closure_does_not_wait_for_its_own_queue_to_be_ready() {
    let bench = Bench::new();
    let options = QueueOptions::new().backlog_commands(1);
    let queue = bench.device.queue_with(options).unwrap();
    let own = queue.clone();
    assert!(queue.host(move || is_ready(&own)).wait().unwrap());
}

/// How many steps with 64 KiB of scratch memory each a producer gets through on a held device,
/// where 256 KiB is a quarter of the bound.
fn steps_until_pending(step: impl Fn(&Bench, &Queue)) -> usize {
    let rig = Rig::new();
    let bench = rig.bench();
    let queue = bounded(&bench, 1_024 * KIB);
    rig.hold(0);
    let steps = (0..600).take_while(|_| is_ready(&queue));
    let steps = steps.inspect(|_| step(&bench, &queue)).count();
    // Scratch memory never causes `QueueFull`.
    (0..20).for_each(|_| step(&bench, &queue));
    let mut ready = Box::pin(queue.ready());
    assert!(is_pending(&mut ready));
    rig.release(0);
    wait(ready);
    queue.finish().wait().unwrap();
    steps
}

#[test]
fn scratch_memory_keeps_a_queue_from_being_ready() {
    let in_flight = steps_until_pending(|bench, queue| {
        queue.fill(&bench.zeros::<u8>(64 * KIB), 1).detach();
    });
    // These wait for their zeros.
    let in_the_backlog = steps_until_pending(|bench, queue| {
        let scratch = wait(queue.alloc::<u32>(16 * KIB)).unwrap();
        queue.launch(&bench.add, 1, (1, &scratch)).detach();
    });
    assert_eq!([in_flight, in_the_backlog], [5, 5]);
}

#[test]
fn the_runtimes_own_temporaries_are_scratch_memory() {
    let bench = Bench::new();
    let x = bench.zeros::<u8>(KIB);
    let rows = x.rect([32, 32], [0, 0], [10, 30]).unwrap();
    for writes in [false, true] {
        let (queue, (gate, opened)) = (bounded(&bench, KIB), Gate::new());
        match writes {
            true => queue.after(&opened).write_rect(&rows, [1; 300]).detach(),
            false => queue.after(&opened).read_rect(&rows).detach(),
        }
        assert!(!is_ready(&queue));
        gate.open();
        wait(queue.ready());
    }
}

#[test]
fn scratch_memory_that_is_reused_counts_once() {
    let rig = Rig::new();
    let bench = rig.bench();
    let queue = bounded(&bench, 1_024 * KIB);
    drop(bench.zeros::<u8>(64 * KIB));
    rig.settle();
    rig.hold(0);
    for _ in 0..100 {
        let scratch = wait(queue.alloc::<u8>(64 * KIB)).unwrap();
        queue.fill(&scratch, 1).detach();
    }
    let was_ready = is_ready(&queue);
    rig.release(0);
    assert!(was_ready);
}

#[test]
fn memory_is_scratch_only_once_its_last_handle_is_dropped() {
    let bench = Bench::new();
    type Handle<'a> = &'a dyn Fn(&Buffer<u32>) -> Box<dyn Send>;
    let handles: [Handle<'_>; 5] = [
        &|x| Box::new(x.clone()),
        &|x| Box::new(x.slice(..1).unwrap()),
        &|x| Box::new(x.cast::<u8>().unwrap()),
        &|x| Box::new(x.rect([2, 2], [0, 0], [1, 1]).unwrap()),
        &|x| Box::new(bench.nothing.clone().reading(x)),
    ];
    let check = |enqueue: &dyn Fn(&Queue) -> Box<dyn Send>| {
        let (queue, (gate, opened)) = (bounded(&bench, KIB), Gate::new());
        let handle = enqueue(&queue.after(&opened));
        assert!(is_ready(&queue));
        drop(handle);
        assert!(!is_ready(&queue));
        gate.open();
        wait(queue.ready());
    };
    for handle in handles {
        check(&|queue| {
            let x = bench.zeros(KIB);
            queue.fill(&x, 1).detach();
            handle(&x)
        });
    }
    if bench.device.info().supports(Feature::Images) {
        check(&|queue| {
            let format = ImageFormat::new(Channels::Rgba, ChannelType::Unorm8);
            let image = wait(bench.device.image(ImageShape::D2([32, 32]), format)).unwrap();
            queue.fill_image(&image, [1_u8; 4]).detach();
            Box::new(image.region([0, 0], [1, 1]).unwrap())
        });
    }
}

#[test]
fn a_queue_whose_context_is_lost_is_ready() {
    let rig = Rig::new().leaky();
    let bench = rig.bench();
    let (queue, (_gate, opened)) = (bounded(&bench, 1), Gate::new());
    let x = bench.zeros::<u8>(KIB);
    queue.after(&opened).write(&x, vec![1; KIB]).detach();
    let mut ready = Box::pin(queue.ready());
    assert!(is_pending(&mut ready));
    rig.lose(0);
    assert_error(
        bench.queue.launch(&bench.nothing, 1, ()).wait(),
        ErrorKind::DeviceLost,
        &[],
    );
    wait(ready);
}
