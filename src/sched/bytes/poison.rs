//! The poison that failed commands leave on the bytes that they should have written.
//!
//! Commands that conflict reach the heads of their queues in the order of their enqueues. There
//! each one looks for poison on what it reads, and then either removes the poison from what it
//! writes or adds its own. A refused command has no place in that order. Its poison is added at
//! once, and carries an [`Epoch`] that hides it from the commands which were enqueued before.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::ranges::overlap;
use crate::epoch::Epoch;
use crate::sched::Causes;

/// The poison of one failed command, which all the bytes that it should have written share.
pub(crate) struct Poison {
    pub causes: Causes,
    /// The first epoch whose commands come after the failed one.
    since: Epoch,
    /// The epoch in which the command's own future returned its error. This is `None` for lasting
    /// poison.
    withdrawn: Option<OnceLock<Epoch>>,
}

impl Poison {
    /// Poison that only a dismissal or an overwrite removes.
    pub fn lasting(causes: Causes) -> Arc<Self> {
        Arc::new(Self {
            causes,
            since: Epoch::default(),
            withdrawn: None,
        })
    }

    /// Poison that [`withdraw`](Self::withdraw) removes too. Commands see it from the epoch `since`
    /// on.
    pub fn withdrawable(causes: Causes, since: Epoch) -> Arc<Self> {
        Arc::new(Self {
            causes,
            since,
            withdrawn: Some(OnceLock::new()),
        })
    }

    /// Lifts withdrawable poison for the commands that are enqueued from now on.
    pub fn withdraw(&self) {
        if let Some(withdrawn) = &self.withdrawn {
            Epoch::begin_lifting(|epoch| _ = withdrawn.set(epoch));
        }
    }

    fn is_withdrawn(&self, epoch: Epoch) -> bool {
        let withdrawn = self.withdrawn.as_ref().and_then(OnceLock::get);
        withdrawn.is_some_and(|withdrawn| *withdrawn <= epoch)
    }
}

/// All the poison on one range. At most one is lasting, and that is the first.
#[derive(Clone, Default)]
pub(crate) struct Poisons(SmallVec<[Arc<Poison>; 1]>);

impl Poisons {
    fn add(&mut self, poison: Arc<Poison>) {
        match self.0.first_mut() {
            _ if poison.withdrawn.is_some() => self.0.push(poison),
            Some(first) if first.withdrawn.is_none() => {
                let mut causes = first.causes.clone();
                causes.extend(&poison.causes);
                *first = Poison::lasting(causes);
            }
            _ => self.0.insert(0, poison),
        }
    }
}

/// A range, ordered first by the logarithm of its length. Among ranges of about one length, those
/// that can overlap a given range are neighbours, so a search visits few others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RangeKey {
    magnitude: u32,
    start: usize,
    end: usize,
}

impl RangeKey {
    fn of(range: &Range<usize>) -> Self {
        Self {
            magnitude: range.len().ilog2(),
            start: range.start,
            end: range.end,
        }
    }
}

/// The poison of one allocation. Its ranges are never empty, and may overlap.
#[derive(Default)]
pub(crate) struct PoisonMap {
    ranges: BTreeMap<RangeKey, Poisons>,
    /// The last costly result of [`causes`](Self::causes). A chain of failing commands asks for the
    /// same again.
    memo: Option<Summary>,
}

/// What the commands of one epoch find on a range.
#[derive(Default)]
struct Summary {
    range: Range<usize>,
    epoch: Epoch,
    causes: Causes,
    /// The poison on the range that `causes` does not yet account for.
    later: Vec<Arc<Poison>>,
    /// How many poisons were looked at to make the summary.
    cost: usize,
}

impl Summary {
    fn add(&mut self, poison: &Arc<Poison>) {
        self.cost += 1;
        if poison.since > self.epoch {
            self.later.push(poison.clone());
        } else if !poison.is_withdrawn(self.epoch) {
            self.causes.extend(&poison.causes);
        }
    }

    /// Whether the answer for `range` and `epoch` includes all of this one.
    fn is_part_of(&self, range: &Range<usize>, epoch: Epoch) -> bool {
        let is_current =
            epoch == self.epoch || epoch > self.epoch && Epoch::of_last_lifting() <= self.epoch;
        is_current && range.start <= self.range.start && self.range.end <= range.end
    }
}

impl PoisonMap {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn add(&mut self, range: &Range<usize>, poison: &Arc<Poison>) {
        if let Some(memo) = (self.memo.as_mut()).filter(|memo| overlap(&memo.range, range)) {
            memo.later.push(poison.clone());
        }
        self.memo.take_if(|memo| memo.later.len() > memo.cost);
        let poisons = self.ranges.entry(RangeKey::of(range)).or_default();
        poisons.add(poison.clone());
    }

    /// The causes of the poison that a command of `epoch` finds on `range`, dismissed or not.
    pub fn causes(&mut self, range: &Range<usize>, epoch: Epoch) -> Causes {
        let known = self.memo.take_if(|memo| memo.is_part_of(range, epoch));
        let known = known.unwrap_or_else(|| Summary {
            range: range.start..range.start,
            ..Summary::default()
        });
        let mut summary = Summary {
            range: range.clone(),
            epoch,
            later: Vec::new(),
            ..known
        };
        known.later.iter().for_each(|poison| summary.add(poison));
        for rest in [range.start..known.range.start, known.range.end..range.end] {
            for key in self.overlapping(&rest) {
                (self.ranges[&key].0.iter()).for_each(|poison| summary.add(poison));
            }
        }
        let causes = summary.causes.clone();
        if summary.cost > 2 {
            self.memo = Some(summary);
        }
        causes
    }

    /// Removes from `range` the poison that a command of `epoch` can see, and returns it.
    pub fn take(&mut self, range: &Range<usize>, epoch: Epoch) -> Vec<(Range<usize>, Poisons)> {
        let mut taken = Vec::new();
        for key in self.overlapping(range) {
            let poisons = self.ranges.remove(&key).unwrap_or_default();
            let inside = key.start.max(range.start)..key.end.min(range.end);
            let (earlier, later) =
                (poisons.0.iter().cloned()).partition(|poison| poison.since <= epoch);
            self.insert(key.start..inside.start, &poisons);
            self.insert(inside.end..key.end, &poisons);
            self.insert(inside.clone(), &Poisons(later));
            self.memo.take_if(|memo| overlap(&memo.range, &inside));
            taken.push((inside, Poisons(earlier)));
        }
        taken
    }

    /// Puts back what was [taken](Self::take).
    pub fn put_back(&mut self, range: Range<usize>, poisons: &Poisons) {
        self.memo = None;
        self.insert(range, poisons);
    }

    /// Forgets what had been lifted by `epoch`. No command of an earlier epoch may ask again.
    pub fn forget_lifted(&mut self, epoch: Epoch) {
        self.memo = None;
        self.ranges.retain(|_, Poisons(poisons)| {
            poisons.retain(|poison| {
                !poison.is_withdrawn(epoch) && poison.causes.standing(epoch).is_some()
            });
            !poisons.is_empty()
        });
    }

    fn insert(&mut self, range: Range<usize>, poisons: &Poisons) {
        if !range.is_empty() && !poisons.0.is_empty() {
            let all = self.ranges.entry(RangeKey::of(&range)).or_default();
            poisons.0.iter().for_each(|poison| all.add(poison.clone()));
        }
    }

    fn overlapping(&self, range: &Range<usize>) -> Vec<RangeKey> {
        let first_of = |magnitude, start| RangeKey {
            magnitude,
            start,
            end: 0,
        };
        let (mut keys, mut next) = (Vec::new(), first_of(0, 0));
        while let Some((&RangeKey { magnitude, .. }, _)) = self.ranges.range(next..).next() {
            let longest = usize::MAX >> (usize::BITS - 1 - magnitude);
            let first = first_of(magnitude, range.start.saturating_sub(longest));
            let near = self.ranges.range(first..first_of(magnitude, range.end));
            let near = near.map(|(key, _)| *key);
            keys.extend(near.filter(|key| overlap(&(key.start..key.end), range)));
            next = first_of(magnitude + 1, 0);
        }
        keys
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::error::Error;

    #[test]
    fn it_agrees_with_a_list_of_poisons_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut map, mut bytes) = (PoisonMap::default(), vec![Vec::<Arc<Poison>>::new(); 40]);
        let (mut made, mut epoch) = (Vec::<(Error, Arc<Poison>)>::new(), Epoch::now());
        let mut found = [0; 2];
        for _ in 0..20_000 {
            let start = random.usize(0..40) * random.usize(0..2);
            let range = start..random.usize(start + 1..=40);
            let recent = made.len().saturating_sub(random.usize(1..6));
            match (random.u8(0..12), made.get(recent)) {
                (kind @ 0..3, _) => {
                    let error = Error::invalid(made.len());
                    let poison = match kind {
                        0 => Poison::lasting(Causes::of(&error)),
                        _ => Poison::withdrawable(Causes::of(&error), Epoch::begin_refusal()),
                    };
                    map.add(&range, &poison);
                    (bytes[range].iter_mut()).for_each(|byte| byte.push(poison.clone()));
                    made.push((error, poison));
                }
                (3, Some((error, _))) => error.dismiss(),
                (4, Some((_, poison))) => poison.withdraw(),
                (5, _) => epoch = Epoch::now(),
                (6, _) => map.forget_lifted(epoch),
                (7, _) => {
                    let taken = map.take(&range, epoch);
                    if random.bool() {
                        (taken.into_iter()).for_each(|(range, was)| map.put_back(range, &was));
                    } else {
                        (bytes[range].iter_mut()).for_each(|byte| byte.retain(|p| p.since > epoch));
                    }
                }
                _ => {
                    let standing = (bytes[range.clone()].iter().flatten())
                        .filter(|poison| poison.since <= epoch && !poison.is_withdrawn(epoch))
                        .filter_map(|poison| poison.causes.standing(epoch));
                    let expected: BTreeSet<_> = standing.map(Error::to_string).collect();
                    assert_eq!(map.causes(&range, epoch).all_standing(epoch), expected);
                    found[usize::from(expected.is_empty())] += 1;
                }
            }
        }
        assert!(found.iter().all(|count| *count > 200), "{found:?}");
    }
}
