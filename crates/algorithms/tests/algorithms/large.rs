//! Lengths that need more than 32 bits.

use async_ze::{Buffer, Device, Pod, Result};
use async_ze_algorithms::*;

use crate::cases::wait;

const EXTRA: usize = 12_345;
const LEN: usize = (1 << 32) + EXTRA;

#[test]
#[ignore = "needs a device with 72 GiB"]
fn more_than_four_billion_elements() {
    wait(run()).unwrap();
}

async fn run() -> Result<()> {
    let device = Device::best()?;
    let mut queue = device.queue()?;
    async fn at<T: Pod>(queue: &async_ze::Queue, buffer: &Buffer<T>, index: usize) -> Result<T> {
        Ok(queue.read(&buffer.slice(index..=index)?).await?[0])
    }
    let (numbers, kept) = (
        device.alloc::<u32>(LEN).await?,
        Counted::alloc(&device, LEN).await?,
    );
    let (word, index, bins) = (
        device.alloc(1).await?,
        device.alloc(1).await?,
        device.alloc::<u64>(2).await?,
    );

    queue.fill(&numbers, 1).detach();
    histogram(&mut queue, &numbers, &bins).detach();
    reduce(&mut queue, Op::Sum, &numbers, &word).detach();
    assert_eq!(queue.read(&bins).await?, [0, LEN as u64]);
    assert_eq!(at(&queue, &word, 0).await?, EXTRA as u32);
    let ends = device.upload([5, LEN as u64 - 1]).await?;
    reduce_segments(&mut queue, Op::Sum, &numbers, &ends, &word).detach();
    assert_eq!(at(&queue, &word, 0).await?, EXTRA as u32 - 6);

    // Each number is then there once, and those below `EXTRA` twice.
    exclusive_scan(&mut queue, Op::Sum, &numbers, &numbers).detach();
    argmax(&mut queue, &numbers, &index).detach();
    assert_eq!(at(&queue, &numbers, LEN - 1).await?, EXTRA as u32 - 1);
    assert_eq!(at(&queue, &index, 0).await?, u64::from(u32::MAX));

    select(
        &mut queue,
        &Condition::not_equal(&numbers, 7),
        &numbers,
        &kept,
    )
    .detach();
    assert_eq!(at(&queue, kept.count(), 0).await?, LEN as u64 - 2);
    assert_eq!(at(&queue, kept.items(), LEN - 3).await?, EXTRA as u32 - 1);

    sort(&mut queue, Order::Descending, &numbers).detach();
    unique(&mut queue, &numbers, &kept).detach();
    assert_eq!(at(&queue, kept.count(), 0).await?, 1 << 32);
    assert_eq!(
        at(&queue, kept.items(), 3_000_000_000).await?,
        u32::MAX - 3_000_000_000
    );
    assert_eq!(queue.read(&numbers.slice(LEN - 3..)?).await?, [1, 0, 0]);
    Ok(())
}
