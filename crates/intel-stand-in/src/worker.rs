//! The thread on which the kernels and blits of one queue run.
//!
//! Each first waits for a random time, and only then reads its arguments and has its effects. That
//! is the latest that a GPU could do either, so whoever does not wait for it sees stale data.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fastrand::Rng;

use crate::controls::{self, Counter};
use crate::queue::Queue;
use crate::streamer::{Blit, Dispatch};
use crate::{clock, kernel, scheduler, settings};

/// Kernels keep their private arrays on the stack.
const STACK_BYTES: usize = 16 << 20;
/// By default most work takes up to `USUAL`, and one in `RARITY` takes up to `RARE`.
const USUAL: Duration = Duration::from_micros(200);
const RARE: Duration = Duration::from_millis(3);
const RARITY: u32 = 64;

#[derive(Debug)]
pub enum Work {
    Kernel(Box<Dispatch>),
    /// A kernel of a GPU before Xe-HP, whose walker is not decoded.
    OldKernel,
    Blit(Blit),
}

/// The thread ends when this is dropped and its work is done.
pub struct Worker {
    work: mpsc::Sender<Work>,
    is_busy: Arc<AtomicBool>,
}

impl Worker {
    pub fn new(queue: Arc<Queue>) -> Self {
        let (work, given) = mpsc::channel();
        let worker = Self {
            work,
            is_busy: Arc::default(),
        };
        let is_busy = worker.is_busy.clone();
        scheduler::spawn("stand-in-worker", STACK_BYTES, move || {
            let settings = settings::get();
            let mut random = Rng::with_seed(settings.seed ^ queue.number.rotate_right(16));
            for work in given {
                let duration = controls::fixed_duration()
                    .unwrap_or_else(|| duration(&mut random, settings.longest_duration));
                perform(&queue, &work, duration);
                is_busy.store(false, SeqCst);
                scheduler::WAKE.notify();
            }
        });
        worker
    }

    pub fn start(&self, work: Work) {
        self.is_busy.store(true, SeqCst);
        self.work
            .send(work)
            .expect("the thread lives as long as the worker");
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy.load(SeqCst)
    }
}

fn duration(random: &mut Rng, longest: Option<Duration>) -> Duration {
    let default = if random.u32(..RARITY) == 0 {
        RARE
    } else {
        USUAL
    };
    longest.unwrap_or(default).mul_f64(random.f64())
}

fn perform(queue: &Queue, work: &Work, duration: Duration) {
    let start = clock::ticks();
    if !matches!(work, Work::Blit(_)) {
        let hangs = controls::take_hang();
        Counter::Kernels.increment();
        if hangs {
            return queue.ban();
        }
    }
    std::thread::sleep(duration);
    controls::wait_while_held();
    if queue.is_stopped() {
        return;
    }
    let (result, culprit) = match work {
        Work::Blit(blit) => (blit.run(&queue.space), "a blit"),
        Work::Kernel(dispatch) if !settings::get().skips_kernels => {
            (kernel::run(&queue.space, dispatch), "a kernel")
        }
        Work::Kernel(_) | Work::OldKernel => {
            Counter::SkippedKernels.increment();
            (Ok(()), "a kernel")
        }
    };
    // A kernel that runs for long may have been caught by a later hold.
    controls::wait_while_held();
    let result = result.and_then(|()| match work {
        Work::Kernel(dispatch) => dispatch.walker.post_sync.write(&queue.space, start),
        _ => Ok(()),
    });
    if let Err(fault) = result {
        queue.fault(fault, format_args!("{culprit}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn durations(longest: Option<Duration>) -> Vec<Duration> {
        let mut random = Rng::with_seed(1);
        (0..1000).map(|_| duration(&mut random, longest)).collect()
    }

    #[test]
    fn by_default_a_few_durations_are_long() {
        let long = durations(None)
            .into_iter()
            .filter(|&duration| duration > USUAL)
            .count();
        assert!((1..50).contains(&long), "{long}");
    }

    #[test]
    fn durations_spread_up_to_the_longest_that_is_set() {
        let longest = Duration::from_secs(1);
        let all = durations(Some(longest));
        assert!(*all.iter().min().unwrap() < longest / 10);
        assert!((longest * 9 / 10..=longest).contains(all.iter().max().unwrap()));
    }
}
