//! Non-uniform instructions, against a sub-group that runs in lock step.

use async_ze_spirv::translate::{Dialect, translate};

use crate::device::{Grid, Module, input, output, value};
use crate::random_words;

on_both_engines!(
    builds!("non_uniform.spv"),
    [
        votes_and_ballots_count_the_active_work_items,
        reductions_and_scans_combine_the_active_work_items,
        shuffles_and_rotations_take_from_active_work_items,
        work_items_part_and_meet_as_in_lock_step,
    ],
    oldest_minor_version = 3
);

/// The second has rows that end within a sub-group, and a last sub-group that is short.
const GROUPS: [[u32; 3]; 2] = [[64, 1, 1], [10, 7, 1]];

fn three_of(group: [u32; 3]) -> (Grid, usize) {
    let grid = Grid {
        group: Some(group),
        ..Grid::new([group[0], 3 * group[1], 1])
    };
    (grid, (group[0] * group[1]) as usize)
}

/// What one active work-item sees of its sub-group.
struct View<'a> {
    width: usize,
    lane: usize,
    x: i32,
    /// The lane and the number of each active work-item.
    active: &'a [(usize, i32)],
}

impl View<'_> {
    fn of(&self, takes_part: impl Fn(usize) -> bool) -> impl Iterator<Item = i32> {
        let chosen = self
            .active
            .iter()
            .filter(move |(lane, _)| takes_part(*lane));
        chosen.map(|&(_, x)| x)
    }

    fn all(&self) -> impl Iterator<Item = i32> {
        self.of(|_| true)
    }

    fn before(&self) -> impl Iterator<Item = i32> {
        self.of(|lane| lane < self.lane)
    }

    fn up_to(&self) -> impl Iterator<Item = i32> {
        self.of(|lane| lane <= self.lane)
    }

    fn cluster(&self, size: usize) -> impl Iterator<Item = i32> {
        self.of(move |lane| lane / size == self.lane / size)
    }
}

/// Runs a kernel with half, most and all of its work-items active. A result of `None` is undefined.
fn check_gated<const N: usize>(
    module: &Module<'_>,
    name: &str,
    widths: [usize; 2],
    expected: impl Fn(&View<'_>) -> [Option<i64>; N],
) {
    for (width, group) in widths.into_iter().flat_map(|w| GROUPS.map(|g| (w, g))) {
        let (grid, items) = three_of(group);
        let words = random_words(3 * items).into_iter();
        let numbers: Vec<i32> = words.map(|word| (word % 2000) as i32 - 1000).collect();
        for gate in [1, 7, -1] {
            let mut out = vec![[i64::MIN; N]; numbers.len()];
            let arguments = [value(gate), input(&numbers), output(&mut out)];
            module.run(&format!("{name}_{width}"), grid, arguments);
            let teams = numbers.chunks(items).flat_map(|group| group.chunks(width));
            let mut results = out.into_iter();
            for team in teams {
                let members = team.iter().copied().enumerate();
                let active: Vec<_> = members.clone().filter(|(_, x)| x & gate != 0).collect();
                for ((lane, x), got) in members.zip(&mut results) {
                    let view = View {
                        width,
                        lane,
                        x,
                        active: &active,
                    };
                    let expected = match x & gate {
                        0 => [Some(i64::MIN); N],
                        _ => expected(&view),
                    };
                    let expected: [i64; N] = std::array::from_fn(|k| expected[k].unwrap_or(got[k]));
                    assert_eq!(
                        got, expected,
                        "{width} of {group:?}, lane {lane} of {active:?}"
                    );
                }
            }
        }
    }
}

fn votes_and_ballots_count_the_active_work_items(module: &Module<'_>) {
    check_gated(module, "votes", [8, 32], |view| {
        let (own, first, last) = (
            view.lane,
            view.active[0],
            view.active[view.active.len() - 1],
        );
        let voters = view.active.iter().filter(|(_, x)| x & 16 != 0);
        let odd: Vec<usize> = voters.map(|&(lane, _)| lane).collect();
        let mask = |has: &dyn Fn(usize) -> bool| {
            let lanes = (0..view.width).filter(|&lane| has(lane));
            lanes.map(|lane| 1i64 << lane).sum()
        };
        let count = |end: usize| odd.iter().filter(|&&lane| lane < end).count() as i64;
        [
            mask(&|lane| odd.contains(&lane)),
            (own == first.0).into(),
            view.all().all(|x| x > -900).into(),
            view.all().any(|x| x > 900).into(),
            view.all().all(|x| (x > -900) == (first.1 > -900)).into(),
            // Zeros of either sign are equal.
            1,
            first.1.into(),
            odd.contains(&own).into(),
            odd.contains(&3).into(),
            count(view.width),
            count(own + 1),
            count(own),
            odd.first().map_or(-1, |&lane| lane as i64),
            odd.last().map_or(-1, |&lane| lane as i64),
            mask(&|lane| lane == own),
            mask(&|lane| lane >= own),
            mask(&|lane| lane > own),
            mask(&|lane| lane <= own),
            mask(&|lane| lane < own),
            i64::from(last.1) << 24,
        ]
        .map(Some)
    });
}

fn reductions_and_scans_combine_the_active_work_items(module: &Module<'_>) {
    check_gated(module, "arithmetic", [16, 32], |view| {
        [
            view.all().sum::<i32>().into(),
            view.up_to()
                .map(|x| i64::from(x) | 1)
                .fold(1, i64::wrapping_mul),
            view.before().min().unwrap_or(i16::MAX.into()).into(),
            view.before().map(|x| x as u8).max().unwrap_or(0).into(),
            view.before().fold(-1, |all, x| all & x).into(),
            view.up_to().fold(0, |all, x| all | x as i8).into(),
            view.all().fold(0, |all, x| all ^ x).into(),
            view.before().all(|x| x > -900).into(),
            view.all().any(|x| x > 900).into(),
            view.up_to().filter(|&x| x > 0).count() as i64 % 2,
            view.before().sum::<i32>().into(),
            view.before()
                .filter(|x| x & 16 != 0)
                .map(|_| -2i64)
                .product(),
            view.all().min().unwrap().into(),
            view.up_to().max().unwrap().into(),
            view.cluster(4).sum::<i32>().into(),
            view.cluster(8).max().unwrap().into(),
            (view.x as u32).into(),
        ]
        .map(Some)
    });
}

fn shuffles_and_rotations_take_from_active_work_items(module: &Module<'_>) {
    check_gated(module, "shuffles", [8, 32], |view| {
        let lane = view.lane;
        [
            (lane * 5 + 3) % view.width,
            lane ^ 5,
            lane.wrapping_sub(2),
            lane + lane % 3,
            (lane + 3) % view.width,
            lane / 4 * 4 + (lane + 3) % 4,
        ]
        .map(|source| view.of(|lane| lane == source).next().map(i64::from))
    });
}

/// A sub-group that follows the kernel `paths` with a mask of its active work-items.
struct LockStep<'a> {
    words: &'a [u32],
    notes: Vec<Vec<u32>>,
}

impl LockStep<'_> {
    fn those(&self, mask: u32, holds: impl Fn(u32) -> bool) -> u32 {
        let lanes = self.words.iter().enumerate().filter(|&(_, &x)| holds(x));
        mask & lanes.map(|(lane, _)| 1 << lane).sum::<u32>()
    }

    fn note(&mut self, mask: u32, holds: impl Fn(u32) -> bool) {
        let mask = self.those(mask, holds);
        for (lane, notes) in self.notes.iter_mut().enumerate() {
            notes.extend((mask >> lane & 1 == 1).then_some(mask));
        }
    }

    fn run(&mut self, first_word: u32) {
        let all = self.those(!0, |_| true);
        self.note(all, |x| x & 1 != 0);
        self.note(all, |x| x & 3 == 2);
        self.note(all, |x| x & 4 != 0 || first_word.wrapping_add(x) & 8 != 0);
        self.notes
            .iter_mut()
            .for_each(|notes| notes.push(all.count_ones()));
        for cases in [0..1, 0..2, 2..3] {
            self.note(all, |x| cases.contains(&(x >> 4 & 3)));
        }
        let mut looping = all;
        for a in 0..3 {
            looping = self.those(looping, |x| a < x >> 6 & 3);
            self.note(looping, |_| true);
            let going_on = self.those(looping, |x| x >> (8 + a) & 1 == 0);
            for b in 0..3 {
                self.note(going_on, |x| {
                    b < x >> (12 + 2 * a) & 3 && x >> (18 + a + b) & 1 != 0
                });
            }
            looping &= !self.those(going_on, |x| x >> 24 & 7 == a);
            self.note(looping & going_on, |_| true);
        }
        self.note(all, |_| true);
        for round in 0..3 {
            self.note(all, |x| round < x >> 27 & 3);
        }
        self.note(all, |x| x >> 29 & 3 == 1);
        self.note(all, |x| x >> 29 & 3 != 3);
    }
}

fn work_items_part_and_meet_as_in_lock_step(module: &Module<'_>) {
    for (width, group) in [8, 32].into_iter().flat_map(|w| GROUPS.map(|g| (w, g))) {
        let (grid, items) = three_of(group);
        let (words, mut out) = (random_words(3 * items), vec![[0u32; 64]; 3 * items]);
        module.run(
            &format!("paths_{width}"),
            grid,
            [input(&words), output(&mut out)],
        );
        let mut results = out.iter();
        for team in words.chunks(items).flat_map(|group| group.chunks(width)) {
            let mut model = LockStep {
                words: team,
                notes: vec![Vec::new(); team.len()],
            };
            model.run(words[0]);
            for (mut notes, got) in model.notes.into_iter().zip(&mut results) {
                notes.resize(got.len(), 0);
                assert_eq!(got[..], notes, "{width} of {group:?}");
            }
        }
    }
}

/// A GPU mostly runs a warp together by itself, so its results can't show that threads wait.
#[test]
fn cuda_threads_look_for_each_other_only_where_a_sub_group_may_part() {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    let program = translate(&[(&module).into()], Dialect::Cuda).unwrap();
    let converges = |name: &str| {
        let start = format!("{}_body(", program.entry(name).unwrap().symbol());
        let (_, body) = program.source().split_once(&start).unwrap();
        body[..body.find("extern").unwrap()].contains("ze_converge(")
    };
    assert_eq!(
        ["whole", "shuffles_32", "paths_32"].map(converges),
        [false, true, true]
    );
}
