//! The method: contenders take turns at the same work, and so meet the same machine.

use std::time::Instant;

use cpu_time::ProcessTime;

/// The turns of each contender that count. One more comes first, to warm up.
const TURNS: usize = 5;

/// The microseconds since `began`.
pub fn since(began: Instant) -> f64 {
    began.elapsed().as_secs_f64() * 1e6
}

/// The microseconds that `work` takes.
pub fn micros(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    since(began)
}

pub struct Contender<'a> {
    name: &'a str,
    /// Does the work once and returns its measure.
    sample: Option<Box<dyn FnMut() -> f64 + 'a>>,
}

pub fn entry<'a>(name: &'a str, sample: impl FnMut() -> f64 + 'a) -> Contender<'a> {
    let sample = Some(Box::new(sample) as _);
    Contender { name, sample }
}

/// A contender that is absent without its `peer`.
pub fn entry_if<'a, P: Copy + 'a>(
    name: &'a str,
    peer: Option<P>,
    mut sample: impl FnMut(P) -> f64 + 'a,
) -> Contender<'a> {
    let sample = peer.map(|peer| Box::new(move || sample(peer)) as _);
    Contender { name, sample }
}

/// All are NaN for a contender that was absent.
#[derive(Clone, Copy)]
pub struct Figures {
    pub median: f64,
    pub p99: f64,
    /// What the whole process used meanwhile, in percent of one core.
    pub cpu: f64,
}

#[derive(Default)]
struct Tally {
    samples: Vec<f64>,
    wall: f64,
    cpu: f64,
}

impl Tally {
    fn take_turn(&mut self, seconds: f64, sample: &mut dyn FnMut() -> f64) {
        let (began, cpu) = (Instant::now(), ProcessTime::now());
        self.samples.push(sample());
        while began.elapsed().as_secs_f64() < seconds {
            self.samples.push(sample());
        }
        self.cpu += cpu.elapsed().as_secs_f64();
        self.wall += began.elapsed().as_secs_f64();
    }

    fn report(mut self, name: &str) -> Figures {
        self.samples.sort_by(f64::total_cmp);
        let count = self.samples.len();
        let at = |percent| *self.samples.get(count * percent / 100).unwrap_or(&f64::NAN);
        let (median, p99, cpu) = (at(50), at(99), 100.0 * self.cpu / self.wall);
        match count {
            0 => eprintln!("  {name:34} absent"),
            _ => eprintln!(
                "  {name:34} median {median:9.2}   99th {p99:9.2}   CPU {cpu:5.1}%   {count} samples"
            ),
        }
        Figures { median, p99, cpu }
    }
}

/// Gives each contender about `seconds` in all, and prints its figures.
pub fn contest<const N: usize>(
    title: &str,
    seconds: f64,
    mut contenders: [Contender<'_>; N],
) -> [Figures; N] {
    eprintln!("{title}");
    let mut tallies = [(); N].map(|()| Tally::default());
    for turn in 0..=TURNS {
        for (contender, tally) in contenders.iter_mut().zip(&mut tallies) {
            if let Some(sample) = &mut contender.sample {
                tally.take_turn(seconds / (TURNS + 1) as f64, sample);
            }
            if turn == 0 {
                *tally = Tally::default();
            }
        }
    }
    std::array::from_fn(|i| std::mem::take(&mut tallies[i]).report(contenders[i].name))
}

/// A [`contest`] of which only the medians matter.
pub fn medians<const N: usize>(title: &str, seconds: f64, all: [Contender<'_>; N]) -> [f64; N] {
    contest(title, seconds, all).map(|figures| figures.median)
}
