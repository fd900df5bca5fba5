//! What is measured in the process that has the driver.
//!
//! A *round* starts some work, lets the GPU finish it, and then waits for the last command. So nobody
//! spins for the stand-in, and what remains is the cost of starting, noticing and recycling.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::callgrind::Callgrind;
use super::raw::{Raw, Style};
use super::sides::{INPUT, Ours, STEPS, Side, Theirs};
use super::stand_in::StandIn;
use crate::common::contest::since;
use crate::common::rig::Rig;
use crate::peers::unified_runtime::UnifiedRuntime;

/// A figure for each side that is there.
pub type BySide = [Option<f64>; SIDES.len()];
const SIDES: [&str; 5] = [
    "ours",
    "unified-runtime",
    "raw-pooled",
    "raw-counter-based",
    "raw-unstaged",
];
pub const OURS: usize = 0;
pub const THEIRS: usize = 1;
/// The first of the sides that are raw calls.
pub const RAW: usize = 2;

pub const TIME: &str = "ns of processor time";
pub const METERS: [&str; 4] = [TIME, "ioctls", "stalls", "semaphores"];
pub const KERNEL_MILLISECONDS: [i64; 2] = [1, 100];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Launch,
    Batch,
    Replay,
    RoundTrip,
    Hop,
}

pub const WORKS: [Work; 5] = [
    Work::Launch,
    Work::Batch,
    Work::Replay,
    Work::RoundTrip,
    Work::Hop,
];

impl Work {
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "a launch, awaited",
            Self::Batch => "a launch, the last of 50 awaited",
            Self::Replay => "a replay of 10 kernels",
            Self::RoundTrip => "4 KiB up, a launch and 4 KiB down",
            Self::Hop => "a dependency between two queues",
        }
    }

    /// How many times a round does the work.
    fn count(self) -> u32 {
        match self {
            Self::Batch | Self::Hop => 50,
            _ => 1,
        }
    }
}

/// One side, with the scalar of its next launch.
struct Runner {
    side: Box<dyn Side>,
    term: u32,
}

impl Runner {
    fn round(&mut self, gpu: &StandIn, work: Work) {
        for _ in 0..work.count() {
            self.term += 1;
            match work {
                Work::Launch | Work::Batch => self.side.launch(self.term),
                Work::Replay => self.side.replay(),
                Work::RoundTrip => self.side.round_trip(self.term),
                Work::Hop => self.side.hop(self.term),
            }
        }
        (gpu.settle)();
        self.side.wait();
    }

    /// Checks by the kernel's sum that a round of `work` runs all its launches.
    fn check(&mut self, gpu: &StandIn, work: Work) {
        self.round(gpu, Work::RoundTrip);
        let (before, first) = (self.side.downloaded(), self.term + 1);
        self.round(gpu, work);
        self.round(gpu, Work::RoundTrip);
        let terms: Vec<_> = match work {
            Work::Replay => (0..STEPS).chain([self.term]).collect(),
            _ => (first..=self.term).collect(),
        };
        let sum: u32 = terms.iter().map(|term| term + INPUT[0]).sum();
        assert_eq!(self.side.downloaded().wrapping_sub(before), sum, "{work:?}");
    }
}

/// The sides, in the order of [`SIDES`], on a GPU whose kernels take no time.
fn open() -> (StandIn, [Option<Runner>; SIDES.len()]) {
    let (gpu, rig) = (StandIn::find(), Rig::best());
    (gpu.set_duration)(0);
    (gpu.settle_at_yield)(true);
    let sides: [Option<Box<dyn Side>>; _] = [
        Some(Box::new(Ours::new(rig))),
        UnifiedRuntime::open().map(|peer| Box::new(Theirs::new(peer)) as _),
        Some(Box::new(Raw::new(rig, Style::Pooled))),
        Some(Box::new(Raw::new(rig, Style::CounterBased))),
        Some(Box::new(Raw::new(rig, Style::Unstaged))),
    ];
    let runner = |side| Runner { side, term: 0 };
    (gpu, sides.map(|side| side.map(runner)))
}

/// The instructions of each work.
pub fn instructions() -> Vec<BySide> {
    let ((gpu, mut runners), mut callgrind) = (open(), Callgrind::default());
    let mut count = |work: Work, name: &str, runner: &mut Runner| {
        let rounds = (100 / work.count()).min(32);
        let mut turn = || (0..rounds).for_each(|_| runner.round(&gpu, work));
        turn();
        callgrind.least(&format!("{work:?}-{name}"), turn) / f64::from(rounds * work.count())
    };
    let by_side = |work| {
        let figures =
            std::array::from_fn(|side| Some(count(work, SIDES[side], runners[side].as_mut()?)));
        report(work.name(), "instructions", figures)
    };
    WORKS.map(by_side).into()
}

#[derive(Serialize, Deserialize)]
pub struct Native {
    /// For each work, the figures of each of the [`METERS`].
    pub works: [[BySide; 4]; 5],
    /// For each of the [`KERNEL_MILLISECONDS`], the percent of a core that awaiting the kernel takes.
    pub waiting: [BySide; 2],
}

pub fn native() -> Native {
    let (gpu, mut runners) = open();
    let works = WORKS.map(|work| meter(&gpu, &mut runners, work));
    (gpu.settle_at_yield)(false);
    let waiting = KERNEL_MILLISECONDS.map(|milliseconds| {
        (gpu.set_duration)(milliseconds * 1_000_000);
        let mut figures = BySide::default();
        let waits = (300 / milliseconds).max(8) as u32;
        // Raw calls that sleep through the kernel show what the driver's own threads take.
        let asleep = Duration::from_millis(milliseconds as u64 + 1);
        for (side, sleep) in [(OURS, None), (THEIRS, None), (RAW, Some(asleep))] {
            figures[side] = (runners[side].as_mut()).map(|it| cpu_use(&gpu, it, waits, sleep));
        }
        let what = format!("a kernel of {milliseconds} ms");
        report(&what, "% of a core", figures)
    });
    Native { works, waiting }
}

/// The medians over all rounds of the sides' turns, for each of the [`METERS`].
fn meter(gpu: &StandIn, runners: &mut [Option<Runner>; SIDES.len()], work: Work) -> [BySide; 4] {
    let counts = || [c"ioctls", c"stalls", c"semaphores"].map(|name| gpu.count(name));
    let sample = |runner: &mut Runner| {
        let (before, start) = (counts(), (gpu.program_time)());
        runner.round(gpu, work);
        let time = (gpu.program_time)().saturating_sub(start);
        // A wait may have given the GPU more to do.
        (gpu.settle)();
        let after = counts();
        let [ioctls, stalls, semaphores] = [0, 1, 2].map(|index| after[index] - before[index]);
        [time, ioctls, stalls, semaphores]
    };
    (runners.iter_mut().flatten()).for_each(|runner| runner.check(gpu, work));
    let mut samples: [Vec<[u64; 4]>; SIDES.len()] = Default::default();
    let rounds = (200 / work.count()).min(40);
    for _ in 0..5 {
        for (runner, samples) in runners.iter_mut().zip(&mut samples) {
            if let Some(runner) = runner {
                // The first round after another side's pays for the change.
                samples.extend(
                    (0..=rounds)
                        .map(|_| sample(runner))
                        .collect::<Vec<_>>()
                        .drain(1..),
                );
            }
        }
    }
    std::array::from_fn(|meter| {
        let figures = samples.each_mut().map(|samples| {
            samples.sort_by_key(|sample| sample[meter]);
            Some(samples.get(samples.len() / 2)?[meter] as f64 / f64::from(work.count()))
        });
        report(work.name(), METERS[meter], figures)
    })
}

/// The percent of a core that launching and awaiting takes. Ten waits come first, in which the
/// runtime learns the duration.
fn cpu_use(gpu: &StandIn, runner: &mut Runner, waits: u32, sleep: Option<Duration>) -> f64 {
    let mut wait = |term| {
        runner.side.launch(term);
        sleep.into_iter().for_each(std::thread::sleep);
        runner.side.wait();
    };
    (0..10).for_each(&mut wait);
    let (start, began) = ((gpu.program_time)(), Instant::now());
    (0..waits).for_each(wait);
    let used = ((gpu.program_time)() - start) as f64 / 1e3;
    100.0 * used / since(began)
}

fn report(what: &str, unit: &str, figures: BySide) -> BySide {
    let known = SIDES.iter().zip(figures);
    let known = known.filter_map(|(side, figure)| Some(format!("{side} {:.2}", figure?)));
    eprintln!("{what}, {unit}: {}", known.collect::<Vec<_>>().join(", "));
    figures
}
