use super::*;
use crate::sched::Access::{Read, Update, Write};

/// A memory, its bytes and what is done with them.
type Touch = (u64, Range<usize>, Access);
type Step = (Vec<Touch>, Vec<After>);

fn infer(steps: &[Step]) -> Vec<Vertex> {
    let mut inference = Inference::default();
    for (touches, after) in steps {
        let touches = touches.iter().map(|(memory, range, access)| Touched {
            memory: (*memory, 0),
            range: range.clone(),
            access: *access,
        });
        inference.add(touches, Some(after));
    }
    inference.finish()
}

/// Compares the order of up to 128 steps with that of looking at every pair. Returns the joins.
fn assert_exact(steps: &[Step]) -> usize {
    let mut expected = Vec::<u128>::new();
    for (step, (touches, _)) in steps.iter().enumerate() {
        let conflicts = |earlier: usize| {
            steps[earlier].0.iter().any(|theirs| {
                touches.iter().any(|ours| {
                    (ours.0 == theirs.0 && (ours.2.writes() || theirs.2.writes()))
                        && (ours.1.start < theirs.1.end && theirs.1.start < ours.1.end)
                })
            })
        };
        let is_told = |earlier: usize| {
            (steps[..=step].iter().enumerate()).any(|(first, (_, after))| {
                (after.iter())
                    .any(|after| after.steps.contains(&earlier) && step < first + after.followers)
            })
        };
        let followed = (0..step).filter(|earlier| conflicts(*earlier) || is_told(*earlier));
        expected.push(followed.fold(1 << step, |all, earlier| all | expected[earlier]));
    }
    // For each vertex, the steps that have ended when it has.
    let (vertices, mut ended, mut inferred) = (infer(steps), Vec::<u128>::new(), Vec::new());
    for Vertex { item, waits } in &vertices {
        let own = item.map_or(0, |step| 1 << step);
        ended.push(waits.iter().fold(own, |all, wait| all | ended[*wait]));
        inferred.extend(item.and(ended.last().copied()));
    }
    assert_eq!(inferred, expected);
    vertices.len() - steps.len()
}

#[test]
fn steps_are_ordered_exactly_where_they_conflict_or_were_told_to() {
    let (mut random, mut joins) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..400 {
        let (len, mut steps) = ([8, 60, 400][random.usize(0..3)], Vec::<Step>::new());
        // Stretches of like steps, some as a recording within the recording.
        while steps.len() < 96 {
            let (first, count) = (steps.len(), random.usize(1..=32));
            let (widest, most) = ([1, 4, len][random.usize(0..3)], random.usize(1..4));
            let accesses =
                [&[Read][..], &[Write], &[Read, Read, Write, Update]][random.usize(0..3)];
            for step in first..first + count {
                let mut touch = |_| {
                    let start = random.usize(0..len);
                    let range = start..start + random.usize(1..=widest);
                    let access = accesses[random.usize(0..accesses.len())];
                    (random.u64(0..8) / 7, range, access)
                };
                let (touches, mut after) = ((0..most).map(&mut touch).collect(), Vec::new());
                for followers in [count, 1].into_iter().skip(usize::from(step > first)) {
                    if step > 0 && random.usize(0..if followers > 1 { 4 } else { 30 }) == 0 {
                        let start = random.usize(0..step);
                        let steps = start..random.usize(start + 1..=step);
                        after.push(After { steps, followers });
                    }
                }
                steps.push((touches, after));
            }
        }
        joins += assert_exact(&steps);
    }
    assert!(joins > 100, "only {joins} joins were tried");
}

/// Recordings of some number of rounds, in which many steps follow many.
fn shapes(n: usize) -> Vec<(&'static str, Vec<Step>)> {
    let step = |touches: &[Touch]| (touches.to_vec(), Vec::new());
    let write = |table, row: usize| step(&[(table, row..row + 1, Write)]);
    let read = |table, rows| step(&[(table, rows, Read)]);
    let rounds = |round: &dyn Fn(usize) -> Vec<Step>| (0..n).flat_map(round).collect::<Vec<_>>();
    let (writes, reads) = (
        rounds(&|row| vec![write(0, row)]),
        rounds(&|_| vec![read(0, 0..n)]),
    );
    let after = |steps, followers| After { steps, followers };
    let told = |first: Vec<After>| {
        let mut steps = vec![step(&[]); 2 * n];
        steps[n].1 = first;
        steps
    };
    vec![
        ("table", rounds(&|row| vec![write(0, row), read(0, 0..n)])),
        (
            "two tables",
            rounds(&|row| vec![write(0, row), write(1, row), read(0, 0..n), read(1, 0..n)]),
        ),
        (
            "rows so far",
            rounds(&|row| vec![write(0, row), read(0, 0..row + 1)]),
        ),
        (
            "rows so far into one result",
            rounds(&|row| {
                let sum = step(&[(0, 0..row + 1, Read), (1, 0..1, Update)]);
                vec![write(0, row), sum]
            }),
        ),
        ("rows, table, rows", [&writes[..], &reads, &writes].concat()),
        ("after a nested recording", told(vec![after(0..n, n)])),
        (
            "after many steps",
            told((0..n).map(|step| after(step..step + 1, n)).collect()),
        ),
    ]
}

#[test]
fn many_steps_that_follow_many_are_ordered_exactly() {
    for (_, steps) in shapes(32) {
        assert_exact(&steps);
    }
}

#[test]
fn edges_grow_no_faster_than_steps() {
    for n in [500, 5_000] {
        for (name, steps) in shapes(n) {
            let vertices = infer(&steps);
            let edges: usize = vertices.iter().map(|vertex| vertex.waits.len()).sum();
            let joins = vertices.len() - steps.len();
            let (most_edges, most_joins) = match name {
                "rows so far" => (12 * steps.len(), n / 8),
                "table" | "two tables" | "rows so far into one result" => (2 * steps.len(), 0),
                _ => (2 * steps.len(), 2),
            };
            assert!(
                edges <= most_edges && joins <= most_joins,
                "{name}: {edges} edges and {joins} joins for {} steps",
                steps.len()
            );
        }
    }
}
