//! When to look for the end of a command. Pure: every function is told the time.
//!
//! A wait sleeps until shortly before the shortest recent duration of the same work, spins through
//! the moment that the work should end, and then backs off in proportion to how overdue it is.

use super::sync::Nanos;

const MICROS: Nanos = 1_000;
/// No sleep is longer, so work that ends unusually early is noticed within this.
pub(crate) const LONGEST_SLEEP: Nanos = 5_000 * MICROS;
/// A shorter sleep would cost as much processor time as spinning through it.
const SHORTEST_SLEEP: Nanos = 40 * MICROS;
/// How long after the expected end spinning goes on.
pub(crate) const SPIN: Nanos = 40 * MICROS;
/// An overdue wait sleeps for this fraction of the time that it is overdue.
const BACK_OFF: Nanos = 8;
const RECENT: usize = 4;
const KINDS: usize = 32;

/// The schedule of one wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    spin_from: Nanos,
    spin_until: Nanos,
}

impl Plan {
    /// For work of which nothing is known but that it has not ended by `now`.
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
        now + (overdue / BACK_OFF).clamp(SHORTEST_SLEEP, LONGEST_SLEEP)
    }
}

/// Identifies the work that a wait covers. Equal work has equal signatures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Signature(pub u64);

/// How long a wait took: the work was still running after `at_least`, and done after `at_most`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub at_least: Nanos,
    pub at_most: Nanos,
}

#[derive(Clone, Copy, Default)]
struct Durations {
    signature: Signature,
    /// Upper bounds, newest first.
    recent: [Nanos; RECENT],
    /// The newest lower bound. Aiming at it finds the true end of work that was done at the first look.
    at_least: Nanos,
}

/// The recent durations of the kinds of work that one queue was awaited for.
#[derive(Default)]
pub(crate) struct History {
    /// Most recently used first.
    kinds: Vec<Durations>,
}

impl History {
    pub fn plan(&self, signature: Signature, start: Nanos) -> Plan {
        let Some(known) = self.kinds.iter().find(|kind| kind.signature == signature) else {
            return Plan {
                spin_from: start,
                spin_until: start + SPIN,
            };
        };
        let mut sorted = known.recent;
        sorted.sort_unstable();
        let expected = sorted[0].min(known.at_least);
        // Waking takes two threads, and a core that has slept for longer wakes more slowly.
        let lead = (90 * MICROS + expected / 256).min(250 * MICROS);
        let spin_from = start + expected.saturating_sub(lead);
        // Where the runner-up is far from the shortest, spinning would seldom catch the end.
        let scattered = sorted[1] > expected + 2 * lead;
        if scattered && expected > lead {
            return Plan::backing_off(start + expected);
        }
        Plan {
            spin_from,
            spin_until: start + expected + SPIN,
        }
    }

    pub fn learn(&mut self, signature: Signature, sample: Sample) {
        let index = self
            .kinds
            .iter()
            .position(|kind| kind.signature == signature);
        let index = index.unwrap_or_else(|| {
            self.kinds.truncate(KINDS - 1);
            self.kinds.push(Durations {
                signature,
                recent: [sample.at_most; RECENT],
                at_least: 0,
            });
            self.kinds.len() - 1
        });
        self.kinds[..=index].rotate_right(1);
        let kind = &mut self.kinds[0];
        kind.recent.rotate_right(1);
        kind.recent[0] = sample.at_most;
        kind.at_least = sample.at_least;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// What it takes a sleeping reactor to get a task polled.
    const WAKE: Nanos = 30 * MICROS;
    const WORK: Signature = Signature(7);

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
                cost.spun <= 100 * MICROS + duration / 500,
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
            assert!(cost.late <= (duration / BACK_OFF).clamp(SHORTEST_SLEEP, LONGEST_SLEEP) + WAKE);
            assert!(cost.spun <= SPIN);
        }
    }

    #[test]
    fn work_that_ends_early_is_noticed_within_the_cap_and_relearnt() {
        let mut history = trained(1_000_000 * MICROS);
        assert!(play(&mut history, 1_000 * MICROS).late <= LONGEST_SLEEP);
        for _ in 0..8 {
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
    fn the_least_recently_used_kind_is_forgotten() {
        let mut history = trained(1_000 * MICROS);
        let known = history.plan(WORK, 0);
        let sample = Sample {
            at_least: 1,
            at_most: 2,
        };
        (100..99 + KINDS as u64).for_each(|kind| history.learn(Signature(kind), sample));
        assert_eq!(history.plan(WORK, 0), known);
        history.learn(Signature(99), sample);
        assert_eq!(history.plan(WORK, 0), History::default().plan(WORK, 0));
    }
}
