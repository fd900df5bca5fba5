//! Reads and writes, which pass between ordinary host memory and a device through pinned chunks.
//!
//! Each chunk takes one position of the queue. The host's copies of several chunks run on the pool
//! while the device moves others. A small transfer is copied by whoever is at hand: the enqueue for
//! a write, and whoever retires it for a read.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_task::Task;

use super::check_lengths;
use crate::error::Result;
use crate::exec::{
    BoxFuture, CHUNK, Chunk, Deferred, Encoder, HostBytes, Lane, Region, Site, Turn, Uses, Weight,
    Work, signature,
};
use crate::sched::hazards::Access;
use crate::sched::mark::Mark;
use crate::ze::{Address, Memory};

/// Copying this much takes a few microseconds, which is less than handing it to another thread.
const SMALL: usize = 64 << 10;
/// The most chunks of one queue that are being filled or moved.
const DEPTH: u64 = 16;

fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(CHUNK)
        .map(move |start| start..len.min(start + CHUNK))
}

fn weight(direction: Access, len: usize) -> Weight {
    Weight {
        positions: len.div_ceil(CHUNK).max(1) as u64,
        ..Weight::of(signature((direction, len)))
    }
}

/// Few sizes of chunk are asked for, so that the cache nearly always has one.
fn chunk_size(len: usize) -> usize {
    len.next_power_of_two().max(4096)
}

fn small_chunk(site: &Site, len: usize) -> Option<Chunk> {
    (len <= SMALL)
        .then(|| site.heap.try_take(Memory::Host, chunk_size(len)))
        .flatten()
}

fn append_copy(encoder: &mut Encoder<'_>, from: Address, to: Address, len: usize) -> Result<()> {
    encoder.after_previous();
    // SAFETY: one end is a piece of a resident region, and the other a chunk that is at least as
    // long and is kept until the device is past this.
    encoder.transfer(|list, order| unsafe { list.copy(from, to, len, order) })
}

/// Implements [`Work`] for a transfer, whose `send_small` submits it whole with a cached chunk.
macro_rules! transfer {
    ($type:ident, $name:literal, $access:expr) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($name, " of {} bytes"), self.host.len())
            }
        }

        impl Work for $type {
            fn uses(&self) -> Uses<'_> {
                self.region.used($access).into_iter().collect()
            }

            fn weight(&self) -> Weight {
                // A read's memory is not touched until the read runs.
                let host_bytes = if $access.writes() { self.host.len() } else { 0 };
                Weight {
                    host_bytes,
                    ..weight($access, self.host.len())
                }
            }

            fn check(&self, _: &Lane, _: &Arc<Site>) -> Result<()> {
                check_lengths("data", self.host.len(), self.region.len())
            }

            fn attempt(&mut self, turn: &mut Turn<'_>) -> Result<bool> {
                match (self.host.len(), small_chunk(turn.site, self.host.len())) {
                    (0, _) => turn.append(|_| Ok(())).map(|()| true),
                    (_, Some(chunk)) => self.send_small(turn, chunk).map(|()| true),
                    (_, None) => Ok(false),
                }
            }

            fn defer(self) -> Box<dyn Deferred> {
                Box::new(self)
            }
        }

        impl Deferred for $type {
            fn run<'a>(&'a mut self, turn: &'a mut Turn<'_>) -> BoxFuture<'a, Result<()>> {
                Box::pin(async move {
                    turn.room().await?;
                    match self.host.len() {
                        0 => turn.append(|_| Ok(())),
                        len @ ..=SMALL => {
                            let chunk = turn
                                .site
                                .heap
                                .take(Memory::Host, chunk_size(len), 1)
                                .await?;
                            self.send_small(turn, chunk)
                        }
                        _ => self.send_large(turn).await,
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
    fn fill(host: &HostBytes, piece: &Range<usize>, chunk: &Chunk) {
        // SAFETY: the piece is within the data, which nobody writes, and the chunk is ours and as long.
        unsafe {
            chunk
                .address()
                .copy_from(host.address().plus(piece.start), piece.len())
        }
    }

    fn send(&self, turn: &mut Turn<'_>, piece: Range<usize>, chunk: Chunk) -> Result<()> {
        let (from, to) = (
            chunk.address(),
            self.region.address(turn.site).plus(piece.start),
        );
        turn.append(|encoder| {
            encoder.keep(chunk);
            append_copy(encoder, from, to, piece.len())
        })
    }

    fn send_small(&self, turn: &mut Turn<'_>, chunk: Chunk) -> Result<()> {
        Self::fill(&self.host, &(0..self.host.len()), &chunk);
        self.send(turn, 0..self.host.len(), chunk)
    }

    async fn send_large(&self, turn: &mut Turn<'_>) -> Result<()> {
        let mut waiting = pieces(self.host.len()).zip(turn.position()..).peekable();
        let mut filling = VecDeque::<(_, Task<Result<Chunk>>)>::new();
        loop {
            if let (true, Some((_, position))) = (filling.is_empty(), waiting.peek()) {
                turn.passed(position.saturating_sub(DEPTH)).await?;
            }
            turn.lane.timeline.retire();
            let passed = turn.lane.timeline.passed();
            while let Some((piece, _)) =
                waiting.next_if(|(_, position)| *position <= passed + DEPTH)
            {
                let (heap, host, part) = (turn.site.heap.clone(), self.host.clone(), piece.clone());
                let fill = async move {
                    let chunk = heap.take(Memory::Host, chunk_size(part.len()), 1).await?;
                    Self::fill(&host, &part, &chunk);
                    Ok(chunk)
                };
                filling.push_back((piece, turn.site.hub().spawn(fill)));
            }
            let Some((piece, filled)) = filling.pop_front() else {
                return Ok(());
            };
            self.send(turn, piece, filled.await?)?;
        }
    }
}

pub(crate) struct Download {
    pub region: Region,
    /// Nobody else touches it until the command is complete.
    pub host: Arc<HostBytes>,
}

impl Download {
    /// What empties a chunk that the device has filled with `piece`.
    fn emptying(&self, piece: Range<usize>, chunk: Chunk) -> impl FnOnce() + Send + Sync + use<> {
        let host = self.host.clone();
        // SAFETY: the piece is within the result and has no other writer, and the chunk is ours.
        move || unsafe {
            host.address()
                .plus(piece.start)
                .copy_from(chunk.address(), piece.len())
        }
    }

    fn send_small(&self, turn: &mut Turn<'_>, chunk: Chunk) -> Result<()> {
        let (from, to, len) = (
            self.region.address(turn.site),
            chunk.address(),
            self.host.len(),
        );
        let empty = self.emptying(0..len, chunk);
        turn.append(|encoder| {
            encoder.cargo.on_landing(|_| empty());
            append_copy(encoder, from, to, len)
        })
    }

    async fn send_large(&self, turn: &mut Turn<'_>) -> Result<()> {
        let stage = Arc::new(turn.lane.timeline.begin_stage(turn.mark().position()));
        let mut emptying = Emptying::default();
        for piece in pieces(self.host.len()) {
            turn.passed(turn.position().saturating_sub(DEPTH)).await?;
            if emptying.0.len() == DEPTH as usize
                && let Some(oldest) = emptying.0.pop_front()
            {
                oldest.await;
            }
            let chunk = turn
                .site
                .heap
                .take(Memory::Host, chunk_size(piece.len()), 1)
                .await?;
            let (from, to) = (
                self.region.address(turn.site).plus(piece.start),
                chunk.address(),
            );
            let moved = Mark::at(&turn.lane.timeline, turn.position());
            // The device may have the copy even if this fails, so the chunk waits in either case.
            let appended = turn.append(|encoder| append_copy(encoder, from, to, piece.len()));
            let (empty, stage) = (self.emptying(piece, chunk), stage.clone());
            emptying.0.push_back(turn.site.hub().spawn(async move {
                moved.passed().await;
                if moved.has_passed() {
                    empty()
                } else {
                    std::mem::forget(empty)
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
