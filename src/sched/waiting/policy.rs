//! When to look for the end of a command. Every function here is told the time, and reads no clock.
//!
//! A wait sleeps until shortly before the shortest recent duration of the same work, spins through
//! the moment that the work should end, and then backs off in proportion to how overdue it is. Work
//! whose durations are scattered, or known only roughly, is not spun for.

use crate::sync::Nanos;

const MICROS: Nanos = 1_000;
/// No sleep is longer, so work that ends unusually early is noticed within this.
pub(crate) const LONGEST_SLEEP: Nanos = 25_000 * MICROS;
/// A shorter sleep would cost as much processor time as spinning through it.
const SHORTEST_SLEEP: Nanos = 40 * MICROS;
/// Waking costs a virtual machine tens of microseconds, so sleeps this long take about a seventh of a core.
const CHEAP_SLEEP: Nanos = 80 * MICROS;
/// How long after the expected end spinning goes on.
pub(crate) const SPIN: Nanos = 40 * MICROS;
/// A long overdue wait sleeps for this fraction of the time that it is overdue.
const BACK_OFF: Nanos = 32;
/// How many durations are kept for one key, and for how many keys.
const RECENT: usize = 8;
const KINDS: usize = 32;

/// The schedule of one wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WaitPlan {
    spin_from: Nanos,
    spin_until: Nanos,
}

impl WaitPlan {
    /// The plan for work of which nothing is known but that it has not ended by `now`.
    pub fn backing_off(now: Nanos) -> Self {
        Self {
            spin_from: now,
            spin_until: now,
        }
    }

    /// Whether the task should poll by itself at `now`.
    pub fn spins(&self, now: Nanos) -> bool {
        (self.spin_from..self.spin_until).contains(&now)
    }

    /// Whether the plan has no guess left at `now` of when the work will end.
    pub fn backs_off(&self, now: Nanos) -> bool {
        now >= self.spin_until
    }

    /// When the reactor should look again after handing the wait to its task.
    pub fn after_spinning(&self) -> Nanos {
        self.next_look(self.spin_until)
    }

    /// When the reactor should look next.
    pub fn next_look(&self, now: Nanos) -> Nanos {
        if now < self.spin_from {
            return self.spin_from.min(now + LONGEST_SLEEP);
        }
        let overdue = now.saturating_sub(self.spin_until);
        now + back_off(overdue)
    }
}

/// How long a wait sleeps once it is `overdue` by this much. The sleeps grow quickly until they are
/// cheap, then slowly.
fn back_off(overdue: Nanos) -> Nanos {
    let early = (overdue / 4).clamp(SHORTEST_SLEEP, CHEAP_SLEEP);
    (overdue / BACK_OFF).clamp(early, LONGEST_SLEEP)
}

/// Identifies the commands that a wait covers. Commands that should take equally long have equal
/// keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DurationKey(pub u32);

/// How long a wait took: the work was still running after `at_least`, and done after `at_most`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub at_least: Nanos,
    pub at_most: Nanos,
}

#[derive(Clone, Copy)]
struct Durations {
    key: DurationKey,
    /// The last waits, newest first.
    recent: [Sample; RECENT],
}

impl Durations {
    fn plan(&self, start: Nanos) -> WaitPlan {
        let shortest =
            (self.recent.iter()).fold(Nanos::MAX, |least, sample| least.min(sample.at_most));
        // Only lower bounds prove that work took longer, and one outlier proves nothing.
        let mut proven = self.recent.map(|sample| sample.at_least);
        let longest = (*proven.select_nth_unstable(RECENT - 2).1).max(shortest);
        // Work that is done at the first look may have ended long before. Once, that is put down to
        // a late wake-up; twice in a row, the next wait looks earlier.
        let [newest, second, ..] = self.recent;
        let earliest = newest.at_least.max(second.at_least).min(shortest);
        // Waking takes two threads, and a core that has slept for longer wakes more slowly.
        let lead = (120 * MICROS + earliest / 256).min(400 * MICROS);

        if longest - earliest > 2 * lead {
            // The wider the scatter, the likelier a new shortest.
            let margin = (longest - shortest).min(earliest / 4 * 3);
            return WaitPlan::backing_off(start + earliest - margin);
        }
        let sleep = earliest.saturating_sub(lead);
        WaitPlan {
            spin_from: start + if sleep < SHORTEST_SLEEP { 0 } else { sleep },
            spin_until: start + longest + SPIN,
        }
    }
}

/// The recent durations of the kinds of work that one queue was awaited for.
#[derive(Default)]
pub(crate) struct History {
    /// The kinds of work, most recently used first.
    kinds: Vec<Durations>,
}

impl History {
    fn index(&self, key: DurationKey) -> Option<usize> {
        self.kinds.iter().position(|kind| kind.key == key)
    }

    pub fn plan(&self, key: DurationKey, start: Nanos) -> WaitPlan {
        match self.index(key) {
            Some(index) => self.kinds[index].plan(start),
            None => WaitPlan {
                spin_from: start,
                spin_until: start + SPIN,
            },
        }
    }

    pub fn learn(&mut self, key: DurationKey, sample: Sample) {
        let index = self.index(key).unwrap_or_else(|| {
            self.kinds.truncate(KINDS - 1);
            let recent = [sample; RECENT];
            self.kinds.push(Durations { key, recent });
            self.kinds.len() - 1
        });
        self.kinds[..=index].rotate_right(1);
        let kind = &mut self.kinds[0];
        kind.recent.rotate_right(1);
        kind.recent[0] = sample;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// What it takes a sleeping reactor to get a task polled, on a virtual machine.
    const WAKE: Nanos = 90 * MICROS;
    const WORK: DurationKey = DurationKey(7);

    struct Cost {
        late: Nanos,
        spun: Nanos,
        sleeps: u64,
    }

    /// Plays one wait against a fake clock.
    fn play(history: &mut History, duration: Nanos) -> Cost {
        let plan = history.plan(WORK, 0);
        let (mut now, mut at_least, mut spun, mut sleeps) = (0, 0, 0, 0);
        while now < duration {
            at_least = now;
            if plan.spins(now) {
                now += MICROS;
                spun += MICROS;
            } else {
                now = plan.next_look(now) + WAKE;
                sleeps += 1;
            }
        }
        history.learn(
            WORK,
            Sample {
                at_least,
                at_most: now,
            },
        );
        Cost {
            late: now - duration,
            spun,
            sleeps,
        }
    }

    fn trained(duration: Nanos) -> History {
        let mut history = History::default();
        for _ in 0..8 {
            play(&mut history, duration);
        }
        history
    }

    #[test]
    fn short_work_is_spun_for_without_sleeping() {
        let cost = play(&mut History::default(), 10 * MICROS);
        assert_eq!((cost.late, cost.sleeps), (0, 0));
    }

    #[test]
    fn steady_work_is_caught_while_spinning_for_a_small_share_of_it() {
        for duration in [70 * MICROS, 1_000 * MICROS, 100_000 * MICROS] {
            let cost = play(&mut trained(duration), duration);
            assert!(cost.late <= MICROS, "{duration}: {} late", cost.late);
            assert!(
                cost.spun <= 100 * MICROS + duration / 400,
                "{duration}: spun {}",
                cost.spun
            );
            assert!(cost.sleeps <= 1 + duration / LONGEST_SLEEP);
        }
    }

    #[test]
    fn unknown_work_is_late_by_a_fraction_of_its_length() {
        for duration in (1..40).map(|step| step * step * 97 * MICROS) {
            let cost = play(&mut History::default(), duration);
            let most = (duration / BACK_OFF).clamp(CHEAP_SLEEP, LONGEST_SLEEP);
            assert!(cost.late <= most.min(duration / 4).max(SHORTEST_SLEEP) + WAKE);
            assert!(cost.spun <= SPIN);
        }
    }

    #[test]
    fn unknown_work_of_two_milliseconds_takes_few_sleeps() {
        assert_eq!(play(&mut History::default(), 2_000 * MICROS).sleeps, 13);
    }

    #[test]
    fn work_that_ends_early_is_noticed_within_the_cap_and_relearnt() {
        let mut history = trained(1_000_000 * MICROS);
        assert!(play(&mut history, 1_000 * MICROS).late <= LONGEST_SLEEP);
        for _ in 0..2 * RECENT {
            play(&mut history, 1_000 * MICROS);
        }
        assert!(play(&mut history, 1_000 * MICROS).late <= MICROS);
    }

    #[test]
    fn scattered_durations_are_not_spun_for() {
        let mut history = History::default();
        for duration in [2_900, 700, 1_600, 2_300] {
            play(&mut history, duration * MICROS);
        }
        assert_eq!(play(&mut history, 2_000 * MICROS).spun, 0);
    }

    #[test]
    fn random_durations_are_late_by_little_more_than_a_wake_up() {
        let (mut history, mut random) = (History::default(), fastrand::Rng::with_seed(1));
        let mut late = || play(&mut history, random.u64(300..3_000) * MICROS).late;
        let mut all: Vec<_> = (0..20_000).map(|_| late()).collect();
        // Those that end long before the first look are well under 1%.
        let rare = *all.select_nth_unstable(19_940).1;
        assert!(rare <= 3_000 * MICROS / BACK_OFF + WAKE, "{rare}");
    }

    #[test]
    fn one_late_wake_up_or_one_slow_run_does_not_spoil_the_next_wait() {
        for (at_least, at_most) in [(0, 1_400 * MICROS), (5_000 * MICROS, 5_100 * MICROS)] {
            let mut history = trained(1_000 * MICROS);
            history.learn(WORK, Sample { at_least, at_most });
            assert!(play(&mut history, 1_000 * MICROS).late <= MICROS);
        }
    }

    #[test]
    fn work_that_ends_about_as_soon_as_a_sleep_would_is_spun_for() {
        assert_eq!(play(&mut trained(150 * MICROS), 150 * MICROS).sleeps, 0);
    }

    #[test]
    fn the_least_recently_used_kind_is_forgotten() {
        let mut history = trained(1_000 * MICROS);
        let known = history.plan(WORK, 0);
        let sample = Sample {
            at_least: 1,
            at_most: 2,
        };
        (100..99 + KINDS as u32).for_each(|kind| history.learn(DurationKey(kind), sample));
        assert_eq!(history.plan(WORK, 0), known);
        history.learn(DurationKey(99), sample);
        assert_eq!(history.plan(WORK, 0), History::default().plan(WORK, 0));
    }
}
