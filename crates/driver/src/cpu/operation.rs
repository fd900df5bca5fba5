//! Launches and transfers, ready to run on a thread of the pool.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_ze_spirv::translate::{ALIGNMENT, CpuDispatch};

use super::gang;
use super::memory::Memory;
use super::pool::{Pool, STACK_BYTES};
use super::program::CpuFunction;
use crate::engine::{
    Address, Allocation, Block, Error, Function, Launch, MemoryKind, Result, Transfer, downcast,
};

/// Work shorter than this is done before other threads could join in.
const LONG: Duration = Duration::from_micros(20);
/// The bytes of a transfer that are worth a thread.
const PIECE: usize = 256 << 10;
/// The most scratch memory for one thread, and the most that a thread keeps between launches.
const SCRATCH: (usize, usize) = (1 << 30, 4 << 20);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Operation {
    Launch(Kernel),
    Transfer(Transfer),
    Nothing,
}

#[derive(Clone)]
pub struct Kernel {
    function: Arc<dyn Function>,
    block: Block,
    dispatch: CpuDispatch,
}

impl Operation {
    #[inline]
    pub fn launch(launch: &Launch) -> Result<Self> {
        let entry = &downcast::<CpuFunction>(&*launch.function).entry;
        let mut block = Block::from_slice(&launch.arguments);
        let dispatch = entry.dispatch_cpu(&mut block, &launch.shape)?;
        let (private, most) = (entry.private_bytes(), STACK_BYTES as u64 / 4);
        if private > most || dispatch.scratch_bytes > SCRATCH.0 {
            return Err(Error::OutOfDeviceMemory(format!(
                "the kernel needs {private} bytes of private memory for each work-item and {} for \
                 each group; the limits are {most} and {}",
                dispatch.scratch_bytes, SCRATCH.0
            )));
        }
        let function = launch.function.clone();
        Ok(Self::Launch(Kernel {
            function,
            block,
            dispatch,
        }))
    }

    pub fn run(&self, pool: &'static Pool) {
        match self {
            Self::Launch(kernel) => kernel.run(pool),
            // SAFETY: Level Zero's caller vouches for the addresses, and strict mode checks them.
            Self::Transfer(transfer) => unsafe { run_transfer(transfer, pool) },
            Self::Nothing => {}
        }
    }
}

impl Kernel {
    fn run(&self, pool: &'static Pool) {
        let function = downcast::<CpuFunction>(&*self.function);
        let CpuDispatch {
            units,
            items_per_unit,
            scratch_bytes,
        } = self.dispatch;
        let body = |units: Range<u64>| {
            with_scratch(scratch_bytes, |scratch| {
                // SAFETY: block and scratch are as dispatch asked; the caller vouches for the rest.
                unsafe { (function.code)(self.block.as_ptr(), scratch, units.start, units.end) }
            });
        };
        if units == 1 || pool.cores == 1 {
            return body(0..units);
        }
        // Whole vectors where there are enough of them to go round.
        let vector = 64u64.div_ceil(items_per_unit.into());
        let grain = if units >= vector * pool.cores as u64 {
            vector
        } else {
            1
        };
        let start = Instant::now();
        let mut done = 0;
        if !function.was_long.load(Relaxed) {
            // Arguments can make a short kernel long, so a sample decides.
            done = (units / 16).max(1).next_multiple_of(vector).min(units);
            body(0..done);
            if done == units || start.elapsed() * ((units / done) as u32) < LONG {
                if done < units {
                    body(done..units);
                }
                return function.was_long.store(start.elapsed() > LONG, Relaxed);
            }
        }
        let own_time = gang::run(pool, done..units, grain, &body);
        function.was_long.store(own_time > LONG / 2, Relaxed);
    }
}

fn with_scratch(bytes: usize, body: impl FnOnce(*mut u8)) {
    thread_local! {
        static KEPT: RefCell<Option<Memory>> = const { RefCell::new(None) };
    }
    if bytes == 0 {
        return body(std::ptr::without_provenance_mut(ALIGNMENT));
    }
    let kept = KEPT.take().filter(|memory| memory.size() >= bytes);
    let memory = kept.unwrap_or_else(|| {
        Memory::new(MemoryKind::Host, bytes, ALIGNMENT)
            .unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()))
    });
    body(memory.address().pointer());
    KEPT.set(Some(memory).filter(|memory| memory.size() <= SCRATCH.1));
}

/// Runs `body` on ranges of `count` things of `size` bytes each, in parallel if that pays.
fn spread(pool: &'static Pool, count: usize, size: usize, body: impl Fn(Range<usize>) + Sync) {
    if count * size < 4 * PIECE {
        return body(0..count);
    }
    let body = |range: Range<u64>| body(range.start as usize..range.end as usize);
    gang::run(pool, 0..count as u64, PIECE.div_ceil(size) as u64, &body);
}

/// # Safety
///
/// The transfer's addresses are valid for its extent.
unsafe fn run_transfer(transfer: &Transfer, pool: &'static Pool) {
    // SAFETY: every call below stays within the transfer's extent.
    let copy = |to: Address, from: Address, len| unsafe {
        to.pointer::<u8>().copy_from(from.pointer(), len)
    };
    match *transfer {
        Transfer::Copy { to, from, len } if to.0.abs_diff(from.0) < len => copy(to, from, len),
        Transfer::Copy { to, from, len } => spread(pool, len, 1, |bytes| {
            copy(
                to.offset(bytes.start),
                from.offset(bytes.start),
                bytes.len(),
            );
        }),
        Transfer::CopyRegion { to, from, extent } => {
            let [width, rows, slices] = extent;
            spread(pool, rows * slices, width, |some| {
                some.for_each(|row| copy(to.row(row, rows), from.row(row, rows), width));
            });
        }
        Transfer::Fill {
            to,
            len,
            ref pattern,
        } => {
            // Every piece starts at a multiple of the tile, and so of the pattern.
            let mut tile = [0; 1024];
            tile.chunks_mut(pattern.len())
                .for_each(|part| part.copy_from_slice(pattern));
            let uniform = pattern.iter().all(|&byte| byte == pattern[0]);
            spread(pool, len, 1, |bytes| {
                if uniform {
                    // SAFETY: as for `copy`.
                    return unsafe {
                        to.offset(bytes.start)
                            .pointer::<u8>()
                            .write_bytes(tile[0], bytes.len())
                    };
                }
                for at in bytes.clone().step_by(tile.len()) {
                    copy(
                        to.offset(at),
                        tile.as_ptr().into(),
                        tile.len().min(bytes.end - at),
                    );
                }
            });
        }
    }
}
