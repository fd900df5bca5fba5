//! Which earlier steps each step must follow, from the bytes that they touch.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::exec::Use;
use crate::sched::hazards::Access;
use crate::sched::ranges::RangeMap;

#[derive(Clone, Default)]
struct Users {
    writer: Option<usize>,
    readers: Vec<usize>,
}

/// Follows the steps in order. `K` names a piece of memory.
pub(super) struct Inference<K> {
    memories: FxHashMap<K, RangeMap<Users>>,
    /// For each step, the earliest one from which on all are known to precede it.
    follows_all_from: Vec<usize>,
}

/// One step's touch of some bytes of a memory of some length.
pub(super) struct Touched<K> {
    pub memory: K,
    pub len: usize,
    pub range: Range<usize>,
    pub access: Access,
}

impl Touched<u64> {
    /// A touch of an allocation, on whichever device.
    pub fn by(used: &Use<'_>) -> Self {
        Self {
            memory: used.allocation.id,
            len: used.allocation.len,
            range: used.range.clone(),
            access: used.access,
        }
    }
}

impl<K: Hash + Eq> Inference<K> {
    pub fn new() -> Self {
        Self {
            memories: FxHashMap::default(),
            follows_all_from: Vec::new(),
        }
    }

    /// Adds the next step. Returns the steps that it waits for, in order, less some that the
    /// others imply.
    pub fn add(
        &mut self,
        touches: impl IntoIterator<Item = Touched<K>>,
        mut after: Vec<usize>,
    ) -> Vec<usize> {
        let step = self.follows_all_from.len();
        for Touched {
            memory,
            len,
            range,
            access,
        } in touches
        {
            let runs = self
                .memories
                .entry(memory)
                .or_insert_with(|| RangeMap::new(len, Users::default()));
            runs.visit(range.clone(), |_, users| {
                if access.writes() && !users.readers.is_empty() {
                    // They follow the writer.
                    after.append(&mut users.readers);
                } else {
                    after.extend(users.writer);
                    users.readers.push(step);
                }
            });
            if access.writes() {
                *runs.unite(range) = Users {
                    writer: Some(step),
                    readers: Vec::new(),
                };
            }
        }
        after.sort_unstable_by_key(|earlier| std::cmp::Reverse(*earlier));
        let (mut implied_from, mut all_from) = (step, step);
        after.retain(|&earlier| {
            let is_needed = earlier < implied_from;
            if is_needed {
                implied_from = self.follows_all_from[earlier];
                if earlier + 1 == all_from {
                    all_from = implied_from;
                }
            }
            is_needed
        });
        after.reverse();
        self.follows_all_from.push(all_from);
        after
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_ordered_exactly_where_they_conflict() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut inference = Inference::new();
            let mut history: Vec<Vec<(Range<usize>, Access)>> = Vec::new();
            // The steps that each follows, as bits: by the result, and by comparing every pair.
            let (mut inferred, mut expected) = (Vec::<u32>::new(), Vec::<u32>::new());
            for _ in 0..24 {
                let touch = |random: &mut fastrand::Rng| {
                    let start = random.usize(0..30);
                    (
                        start..start + random.usize(1..4),
                        [Access::Read, Access::Read, Access::Write, Access::Update]
                            [random.usize(0..4)],
                    )
                };
                let touches: Vec<_> = (0..random.usize(0..4))
                    .map(|_| touch(&mut random))
                    .collect();
                let conflicts = |earlier: &usize| {
                    history[*earlier].iter().any(|(theirs, their_access)| {
                        touches.iter().any(|(ours, access)| {
                            (access.writes() || their_access.writes())
                                && ours.start < theirs.end
                                && theirs.start < ours.end
                        })
                    })
                };
                expected.push(
                    (0..history.len())
                        .filter(conflicts)
                        .fold(0, |all, step| all | 1 << step | expected[step]),
                );
                let touched = touches.iter().map(|(range, access)| Touched {
                    memory: 0,
                    len: 33,
                    range: range.clone(),
                    access: *access,
                });
                let after = inference.add(touched, Vec::new());
                inferred.push(
                    after
                        .into_iter()
                        .fold(0, |all, step| all | 1 << step | inferred[step]),
                );
                history.push(touches);
            }
            assert_eq!(inferred, expected);
        }
    }
}
