//! Reads and writes, which pass between ordinary host memory and a device through pinned chunks.
//!
//! Each chunk takes one position of the queue. The host's copies of several chunks run on the pool
//! while the device moves others. A small write is copied by its enqueue, and a small read by the
//! thread that retires it.

use std::collections::VecDeque;
use std::fmt;

use std::ops::Range;
use std::sync::Arc;

use async_task::Task;

use super::check_lengths;
use crate::device::{DeviceInner, PooledBlock};
use crate::encode::Encoder;
use crate::error::{Error, Result};
use crate::memory::{CHUNK, HostBytes, ReadResult, Region, Uses};
use crate::queue::{Command, Cost, SubmitGuard};
use crate::rt::BoxFuture;
use crate::sched::{Access, DeviceOwned, MOST_PER_HOOK, SyncPoint};
use crate::ze::{Address, Memory};

/// Copying this much takes a few microseconds, which is less than handing it to another thread.
const SMALL: usize = MOST_PER_HOOK;
/// The most chunks of one queue that are being filled or moved.
const DEPTH: u64 = 16;

fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(CHUNK)
        .map(move |start| start..len.min(start + CHUNK))
}

fn cost(direction: Access, len: usize) -> Cost {
    Cost {
        positions: len.div_ceil(CHUNK).max(1) as u64,
        ..Cost::of((direction, len))
    }
}

/// Few sizes of chunk are asked for, so that the cache nearly always has one.
fn chunk_size(len: usize) -> usize {
    len.next_power_of_two().max(4096)
}

fn small_chunk(device: &DeviceInner, len: usize) -> Option<PooledBlock> {
    (len <= SMALL)
        .then(|| device.allocator.try_take(Memory::Host, chunk_size(len)))
        .flatten()
}

/// # Safety
///
/// One end is `len` bytes of the command's region, and the other a chunk that is as long and is kept
/// until the device is past the copy.
unsafe fn append_copy(
    encoder: &mut Encoder<'_>,
    from: Address,
    to: Address,
    len: usize,
) -> Result<()> {
    encoder.after_previous();
    // SAFETY: the caller's promise.
    encoder.transfer(|list, order| unsafe { list.copy(from, to, len, order) })
}

/// Implements [`Command`] for a transfer, whose `send_small` submits it whole with a cached chunk.
macro_rules! transfer {
    ($type:ident, $name:literal, $access:expr) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($name, " of {} bytes"), self.host.len())
            }
        }

        impl Command for $type {
            fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
                uses.extend(self.region.used($access));
            }

            fn cost(&self) -> Cost {
                // A read's memory is not touched until the read runs.
                let host_bytes = if $access.writes() { self.host.len() } else { 0 };
                Cost {
                    host_bytes,
                    ..cost($access, self.host.len())
                }
            }

            fn check(&self) -> Result<()> {
                check_lengths("data", self.host.len(), self.region.len())
            }

            unsafe fn try_submit(&self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
                self.allocate()?;
                match (self.host.len(), small_chunk(guard.device, self.host.len())) {
                    (0, _) => guard.append(|_| Ok(())).map(|()| true),
                    (_, Some(chunk)) => self.send_small(guard, chunk).map(|()| true),
                    (_, None) => Ok(false),
                }
            }

            unsafe fn submit<'a>(
                &'a self,
                guard: &'a mut SubmitGuard<'_>,
            ) -> BoxFuture<'a, Result<()>> {
                Box::pin(async move {
                    self.allocate()?;
                    guard.room().await?;
                    match self.host.len() {
                        0 => guard.append(|_| Ok(())),
                        len @ ..=SMALL => {
                            let chunk = guard
                                .device
                                .allocator
                                .take(Memory::Host, chunk_size(len), 1)
                                .await?;
                            self.send_small(guard, chunk)
                        }
                        _ => self.send_large(guard).await,
                    }
                })
            }
        }
    };
}

transfer!(Upload, "write", Access::Write);
transfer!(Download, "read", Access::Read);

pub(crate) struct Upload {
    pub region: Region,
    pub host: Arc<HostBytes>,
}

impl Upload {
    /// A write needs no host memory beside the user's data.
    fn allocate(&self) -> Result<()> {
        Ok(())
    }

    /// # Safety
    ///
    /// The piece is within the data, and the chunk is idle and at least as long.
    unsafe fn fill(host: &HostBytes, piece: &Range<usize>, chunk: &PooledBlock) {
        // SAFETY: the caller's promise, and nobody writes the data.
        unsafe {
            chunk
                .address()
                .copy_from(host.address().plus(piece.start), piece.len())
        }
    }

    fn send(
        &self,
        guard: &mut SubmitGuard<'_>,
        piece: Range<usize>,
        chunk: PooledBlock,
    ) -> Result<()> {
        let (from, to) = (
            chunk.address(),
            self.region.address(guard.device).plus(piece.start),
        );
        guard.append(|encoder| {
            encoder.keep(chunk);
            // SAFETY: the piece is within the region, and the chunk that was taken for it is kept.
            unsafe { append_copy(encoder, from, to, piece.len()) }
        })
    }

    fn send_small(&self, guard: &mut SubmitGuard<'_>, chunk: PooledBlock) -> Result<()> {
        // SAFETY: the chunk was taken for all of the data.
        unsafe { Self::fill(&self.host, &(0..self.host.len()), &chunk) };
        self.send(guard, 0..self.host.len(), chunk)
    }

    async fn send_large(&self, guard: &mut SubmitGuard<'_>) -> Result<()> {
        let mut waiting = pieces(self.host.len()).zip(guard.position()..).peekable();
        let mut filling = VecDeque::<(_, Task<Result<PooledBlock>>)>::new();
        loop {
            if let (true, Some((_, position))) = (filling.is_empty(), waiting.peek()) {
                guard.passed(position.saturating_sub(DEPTH)).await?;
            }
            guard.list.timeline.retire_in_turn();
            let passed = guard.list.timeline.passed();
            while let Some((piece, _)) =
                waiting.next_if(|(_, position)| *position <= passed + DEPTH)
            {
                let (allocator, host, part) = (
                    guard.device.allocator.clone(),
                    self.host.clone(),
                    piece.clone(),
                );
                let fill = async move {
                    let chunk = allocator
                        .take(Memory::Host, chunk_size(part.len()), 1)
                        .await?;
                    // SAFETY: the chunk has just been taken for this piece of the data.
                    unsafe { Self::fill(&host, &part, &chunk) };
                    Ok(chunk)
                };
                filling.push_back((piece, guard.device.platform().spawn(fill)));
            }
            let Some((piece, filled)) = filling.pop_front() else {
                return Ok(());
            };
            let chunk = filled.await?;
            guard.room().await?;
            self.send(guard, piece, chunk)?;
        }
    }
}

pub(crate) struct Download {
    pub region: Region,
    pub host: Arc<ReadResult>,
}

impl Download {
    /// If this runs out of memory, the feeder has the allocators give theirs back and tries again.
    fn allocate(&self) -> Result<()> {
        self.host.allocate()
    }

    /// Returns what empties a chunk that the device has filled with `piece`.
    fn emptying(
        &self,
        piece: Range<usize>,
        chunk: PooledBlock,
    ) -> impl FnOnce() + Send + Sync + use<> {
        let host = self.host.clone();
        // SAFETY: the piece is within the result and has no other writer, and the chunk is ours.
        move || unsafe { host.deliver(piece, chunk.address()) }
    }

    fn send_small(&self, guard: &mut SubmitGuard<'_>, chunk: PooledBlock) -> Result<()> {
        let (from, to, len) = (
            self.region.address(guard.device),
            chunk.address(),
            self.host.len(),
        );
        let empty = self.emptying(0..len, chunk);
        guard.append(|encoder| {
            encoder.in_flight().on_retire(|_| empty());
            encoder.in_flight().copied = len;
            // SAFETY: the chunk was taken for the whole region, and the hook keeps it.
            unsafe { append_copy(encoder, from, to, len) }
        })
    }

    async fn send_large(&self, guard: &mut SubmitGuard<'_>) -> Result<()> {
        let stage = Arc::new(guard.list.timeline.begin_stage(guard.point().position()));
        let mut emptying = Emptying::default();
        for piece in pieces(self.host.len()) {
            guard.passed(guard.position().saturating_sub(DEPTH)).await?;
            if emptying.0.len() == DEPTH as usize
                && let Some(oldest) = emptying.0.pop_front()
            {
                oldest.await;
            }
            let chunk = guard
                .device
                .allocator
                .take(Memory::Host, chunk_size(piece.len()), 1)
                .await?;
            guard.room().await?;
            let (from, to) = (
                self.region.address(guard.device).plus(piece.start),
                chunk.address(),
            );
            let moved = SyncPoint::at(&guard.list.timeline, guard.position());
            // SAFETY: the piece is within the region. The task below keeps the chunk even if this
            // fails, since the device may then have the copy too.
            let appended =
                guard.append(|encoder| unsafe { append_copy(encoder, from, to, piece.len()) });
            let empty = DeviceOwned::new(self.emptying(piece, chunk));
            let (health, stage) = (guard.list.timeline.health().clone(), stage.clone());
            emptying
                .0
                .push_back(guard.device.platform().spawn(async move {
                    let proof = SyncPoint::all_passed(&[moved]).await;
                    health.failpoints.pass("emptying");
                    if let Some(empty) = empty.release(proof) {
                        empty()
                    }
                    drop(stage);
                }));
            appended?;
        }
        Ok(())
    }
}

/// Tasks that hold chunks which the device is writing, and so must never be cancelled.
#[derive(Default)]
struct Emptying(VecDeque<Task<()>>);

impl Drop for Emptying {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Task::detach);
    }
}

/// A read for whose result no `Vec` can be made. Its check refuses it.
pub(crate) struct RefusedRead {
    pub region: Region,
    pub error: Error,
}

impl fmt::Display for RefusedRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "read of {} bytes", self.region.len())
    }
}

impl Command for RefusedRead {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend(self.region.used(Access::Read));
    }

    fn check(&self) -> Result<()> {
        Err(self.error.clone())
    }
}
