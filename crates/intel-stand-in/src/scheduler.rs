//! The thread that executes the commands of all queues.
//!
//! In each round the queues take turns in a shuffled order, each for a random number of commands.
//! Kernels and blits go to the queue's worker, so no turn takes long.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;

use crate::controls::Counter;
use crate::queue::{Batch, PROGRESS, Queue};
use crate::signal::Signal;
use crate::streamer::{Status, Streamer};
use crate::{meter, settings};

/// The most commands in one turn.
const LONGEST_TURN: u32 = 32;
/// The rounds after which a queue that keeps running is taken to be in a polling loop of its own.
const ROUNDS_BEFORE_A_PAUSE: u32 = 256;
/// The least and the most time between two looks at a semaphore, which the host may write.
const POLL: (Duration, Duration) = (Duration::from_micros(30), Duration::from_millis(1));

/// Notified when a queue has got a batch or a worker has finished.
pub static WAKE: Signal = Signal::new();
/// The queues that the thread has yet to take over.
static NEW_QUEUES: Mutex<Vec<Arc<Queue>>> = Mutex::new(Vec::new());
/// How often the program has asked to [`settle`], and how many of those requests have been met.
static ASKED: AtomicU64 = AtomicU64::new(0);
static MET: AtomicU64 = AtomicU64::new(0);
static SETTLED: Signal = Signal::new();

fn start() {
    static START: Once = Once::new();
    START.call_once(|| spawn("stand-in", 1 << 20, run));
}

/// Gives a queue a batch to execute, and returns the number of the batch.
pub fn submit(queue: &Arc<Queue>, batch: Batch) -> u64 {
    start();
    Counter::Submissions.increment();
    let number = queue.push(batch);
    if number == 1 {
        NEW_QUEUES.lock().push(queue.clone());
    }
    WAKE.notify();
    number
}

/// Waits for a whole round in which no queue can go on, and no kernel or blit is running.
pub fn settle() {
    start();
    let request = ASKED.fetch_add(1, SeqCst) + 1;
    WAKE.notify();
    SETTLED.wait_until(None, || MET.load(SeqCst) >= request);
}

/// Starts a thread whose sleeps are exact, and whose panic ends the process instead of hanging it.
pub fn spawn(name: &str, stack_bytes: usize, body: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new()
        .name(name.into())
        .stack_size(stack_bytes);
    let started = thread.spawn(|| {
        meter::exclude_thread();
        // SAFETY: the call takes no pointer, and affects only this thread.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000_u64, 0_u64, 0_u64, 0_u64) };
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err() {
            give_up!("a thread has panicked");
        }
    });
    if let Err(error) = started {
        give_up!("a thread cannot be started: {error}");
    }
}

/// The turns of one round: the index of a queue, and the most commands that it may execute.
fn turns(random: &mut Rng, queues: usize) -> Vec<(usize, u32)> {
    let mut turns: Vec<_> = (0..queues)
        .map(|index| (index, random.u32(1..=LONGEST_TURN)))
        .collect();
    random.shuffle(&mut turns);
    turns
}

fn run() {
    let mut random = Rng::with_seed(settings::get().seed);
    let mut streamers: Vec<Streamer> = Vec::new();
    let (mut last_advance, mut busy_rounds) = (Instant::now(), 0);
    loop {
        let (seen, asked) = (WAKE.count(), ASKED.load(SeqCst));
        streamers.extend(NEW_QUEUES.lock().drain(..).map(Streamer::new));
        streamers.retain(|streamer| !streamer.queue().is_stopped());

        let was_working = streamers.iter().any(Streamer::is_working);
        let (mut has_advanced, mut must_poll) = (false, false);
        for (index, commands) in turns(&mut random, streamers.len()) {
            for _ in 0..commands {
                let status = streamers[index].step();
                has_advanced |= status == Status::Advanced;
                must_poll |= status == Status::AtSemaphore;
                if status != Status::Advanced {
                    break;
                }
            }
        }

        if has_advanced {
            PROGRESS.notify();
            (last_advance, busy_rounds) = (Instant::now(), busy_rounds + 1);
            if busy_rounds < ROUNDS_BEFORE_A_PAUSE {
                continue;
            }
        }
        if !(has_advanced || was_working) && MET.swap(asked, SeqCst) < asked {
            SETTLED.notify();
        }
        busy_rounds = 0;
        // The longer nothing has happened, the less often semaphores are looked at.
        let pause = (last_advance.elapsed() / 8).clamp(POLL.0, POLL.1);
        WAKE.sleep(seen, (has_advanced || must_poll).then_some(pause));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn orders(seed: u64) -> Vec<Vec<usize>> {
        let mut random = Rng::with_seed(seed);
        let order = |_| {
            turns(&mut random, 5)
                .into_iter()
                .map(|(index, _)| index)
                .collect()
        };
        (0..20).map(order).collect()
    }

    #[test]
    fn the_seed_decides_the_order() {
        assert_eq!(orders(1), orders(1));
        assert_ne!(orders(1), orders(2));
    }

    #[test]
    fn every_queue_has_one_turn_in_each_round() {
        for mut order in orders(3) {
            order.sort();
            assert_eq!(order, [0, 1, 2, 3, 4]);
        }
    }
}
