//! Launches and transfers, ready to run on a thread of the pool.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_ze_spirv::translate::{ALIGNMENT, CpuDispatch};

use super::memory::CpuMemory;
use super::parallel;
use super::pool::{STACK_BYTES, ThreadPool};
use super::program::CpuFunction;
use crate::engine::{
    Address, ArgumentBlock, EngineMemory, Error, KernelFunction, Launch, MemoryKind, Result,
    Transfer, downcast,
};

/// A launch that is shorter than this runs on one thread, because it would end before others could
/// join in.
const LONG: Duration = Duration::from_micros(20);
/// The fewest bytes of a transfer that are worth another thread.
const PIECE: usize = 256 << 10;
/// The most scratch memory for one thread, and the most that a thread keeps between launches.
const SCRATCH: (usize, usize) = (1 << 30, 4 << 20);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Operation {
    Launch(KernelLaunch),
    /// A launch that is dispatched once its group counts are known.
    Indirect(Box<Launch>, Address),
    Transfer(Transfer),
    Nothing,
}

#[derive(Clone)]
pub struct KernelLaunch {
    function: Arc<dyn KernelFunction>,
    block: ArgumentBlock,
    dispatch: CpuDispatch,
}

impl Operation {
    #[inline]
    pub fn launch(launch: &Launch) -> Result<Self> {
        let entry = &downcast::<CpuFunction>(&*launch.function).entry;
        let mut block = ArgumentBlock::from_slice(&launch.arguments);
        let dispatch = entry.dispatch_cpu(&mut block, &launch.shape)?;
        let (private, most) = (entry.private_bytes(), STACK_BYTES as u64 / 4);
        if private > most || dispatch.scratch_bytes > SCRATCH.0 {
            return Err(Error::OutOfDeviceMemory(format!(
                "the kernel needs {private} bytes of private memory for each work-item and {} for \
                 each group; the limits are {most} and {}",
                dispatch.scratch_bytes, SCRATCH.0
            )));
        }
        if let Some(groups_at) = launch.groups_at {
            let mut launch = Box::new(launch.clone());
            launch.groups_at = None;
            return Ok(Self::Indirect(launch, groups_at));
        }
        let function = launch.function.clone();
        Ok(Self::Launch(KernelLaunch {
            function,
            block,
            dispatch,
        }))
    }

    /// # Safety
    ///
    /// The operation is [valid](crate::engine#safety).
    pub unsafe fn run(&self, pool: &'static ThreadPool) {
        match self {
            // SAFETY: the caller's promise.
            Self::Launch(kernel) => unsafe { kernel.run(pool) },
            // SAFETY: the caller's promise.
            Self::Indirect(launch, groups_at) => unsafe { run_indirect(launch, *groups_at, pool) },
            // SAFETY: the caller's promise.
            Self::Transfer(transfer) => unsafe { run_transfer(transfer, pool) },
            Self::Nothing => {}
        }
    }
}

impl KernelLaunch {
    /// # Safety
    ///
    /// The launch is [valid](crate::engine#safety).
    unsafe fn run(&self, pool: &'static ThreadPool) {
        let function = downcast::<CpuFunction>(&*self.function);
        let CpuDispatch {
            units,
            scratch_bytes,
        } = self.dispatch;
        let body = |units: Range<u64>| {
            with_scratch(scratch_bytes, |scratch| {
                // SAFETY: the block and the scratch memory are as the dispatch asked, and the rest
                // is the caller's promise.
                unsafe { (function.code)(self.block.as_ptr(), scratch, units.start, units.end) }
            });
        };
        if units == 1 || pool.cores == 1 {
            return body(0..units);
        }
        // Threads take whole vectors of work-items, if there are enough vectors for all cores.
        // A vector never spans groups that the kernel can tell apart.
        let vector = if function.entry.is_regroupable() {
            64
        } else {
            1
        };
        let grain = if units >= vector * pool.cores as u64 {
            vector
        } else {
            1
        };
        let start = Instant::now();
        let mut done = 0;
        if !function.was_long.load(Relaxed) {
            // The kernel was short last time, but other arguments can make it long. Timing a sample
            // decides.
            done = (units / 16).max(1).next_multiple_of(vector).min(units);
            body(0..done);
            if done == units || start.elapsed() * ((units / done) as u32) < LONG {
                if done < units {
                    body(done..units);
                }
                return function.was_long.store(start.elapsed() > LONG, Relaxed);
            }
        }
        let own_time = parallel::run(pool, done..units, grain, &body);
        function.was_long.store(own_time > LONG / 2, Relaxed);
    }
}

/// # Safety
///
/// The launch is [valid](crate::engine#safety) with the group counts at `groups_at`.
#[inline(never)]
unsafe fn run_indirect(launch: &Launch, groups_at: Address, pool: &'static ThreadPool) {
    let mut launch = launch.clone();
    // SAFETY: the caller's promise.
    launch.shape.group_count = unsafe { groups_at.pointer::<[u32; 3]>().read() };
    // The append has checked all else, so this fails only for 2^63 work-items, which would never end.
    if !launch.shape.group_count.contains(&0)
        && let Ok(operation) = Operation::launch(&launch)
    {
        // SAFETY: the caller's promise.
        unsafe { operation.run(pool) }
    }
}

fn with_scratch(bytes: usize, body: impl FnOnce(*mut u8)) {
    thread_local! {
        static KEPT: RefCell<Option<CpuMemory>> = const { RefCell::new(None) };
    }
    if bytes == 0 {
        return body(std::ptr::without_provenance_mut(ALIGNMENT));
    }
    let kept = KEPT.take().filter(|memory| memory.size() >= bytes);
    let memory = kept.unwrap_or_else(|| {
        CpuMemory::new(MemoryKind::Host, bytes, ALIGNMENT)
            .unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()))
    });
    body(memory.address().pointer());
    KEPT.set(Some(memory).filter(|memory| memory.size() <= SCRATCH.1));
}

/// Runs `body` on ranges that cover `count` items of `size` bytes each. Large amounts run in
/// parallel.
fn spread(
    pool: &'static ThreadPool,
    count: usize,
    size: usize,
    body: impl Fn(Range<usize>) + Sync,
) {
    if count * size < 4 * PIECE {
        return body(0..count);
    }
    let body = |range: Range<u64>| body(range.start as usize..range.end as usize);
    parallel::run(pool, 0..count as u64, PIECE.div_ceil(size) as u64, &body);
}

/// # Safety
///
/// The transfer's addresses are valid for its extent.
unsafe fn run_transfer(transfer: &Transfer, pool: &'static ThreadPool) {
    // SAFETY: every call below stays within the transfer's extent.
    let copy = |to: Address, from: Address, len| unsafe {
        to.pointer::<u8>().copy_from(from.pointer(), len)
    };
    match *transfer {
        Transfer::Copy { to, from, len } if to.0.abs_diff(from.0) < len => copy(to, from, len),
        Transfer::Copy { to, from, len } => spread(pool, len, 1, |bytes| {
            let at = bytes.start;
            copy(to.offset(at), from.offset(at), bytes.len());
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
                    let len = tile.len().min(bytes.end - at);
                    copy(to.offset(at), tile.as_ptr().into(), len);
                }
            });
        }
    }
}
