//! A value for every byte of an allocation, stored once per run of bytes.

use std::collections::BTreeMap;
use std::ops::Range;

/// Whether two ranges have a byte in common. An empty one has none.
pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The runs cover `0..len` without gaps. The usual case of one run costs no look-up.
#[derive(Clone, Default)]
pub(crate) struct RangeMap<T> {
    len: usize,
    /// The run that starts at 0.
    head: T,
    /// The other runs, by their start.
    tail: BTreeMap<usize, T>,
}

impl<T: Clone> RangeMap<T> {
    pub fn new(len: usize, value: T) -> Self {
        Self {
            len,
            head: value,
            tail: BTreeMap::new(),
        }
    }

    pub fn runs(&self) -> usize {
        1 + self.tail.len()
    }

    pub fn everything(&self) -> Range<usize> {
        0..self.len
    }

    /// The value, if the non-empty `range` is one whole run.
    pub fn exactly(&mut self, range: &Range<usize>) -> Option<&mut T> {
        if !self.tail.is_empty() {
            return self.search(range);
        }
        (*range == self.everything()).then_some(&mut self.head)
    }

    #[inline(never)]
    fn search(&mut self, range: &Range<usize>) -> Option<&mut T> {
        let mut runs = self.tail.range_mut(range.start..);
        let value = match range.start {
            0 => &mut self.head,
            start => runs.next().filter(|(first, _)| **first == start)?.1,
        };
        (runs.next().map_or(self.len, |(next, _)| *next) == range.end).then_some(value)
    }

    /// Visits the runs of a non-empty `range` in order, splitting those that it cuts.
    pub fn visit(&mut self, range: Range<usize>, mut visit: impl FnMut(Range<usize>, &mut T)) {
        if self.tail.is_empty() && range == self.everything() {
            return visit(range, &mut self.head);
        }
        self.split(range.start);
        self.split(range.end);
        let head = (range.start == 0).then_some((0, &mut self.head));
        let tail = self.tail.range_mut(range.clone());
        let tail = tail.map(|(start, value)| (*start, value));
        let mut runs = head.into_iter().chain(tail).peekable();
        while let Some((start, value)) = runs.next() {
            let end = runs.peek().map_or(range.end, |(next, _)| *next);
            visit(start..end, value);
        }
    }

    /// Makes one run of a non-empty `range`, with the value of its first byte.
    pub fn unite(&mut self, range: Range<usize>) -> &mut T {
        self.split(range.start);
        self.split(range.end);
        self.tail
            .extract_if(range.start + 1..range.end, |_, _| true)
            .for_each(drop);
        self.tail.get_mut(&range.start).unwrap_or(&mut self.head)
    }

    /// Joins the equal neighbours within a non-empty `range`.
    pub fn merge(&mut self, range: Range<usize>)
    where
        T: PartialEq,
    {
        let mut previous = self.at(range.start);
        let mut joined = Vec::new();
        for (start, value) in self.tail.range(range.start + 1..range.end) {
            if value == previous {
                joined.push(*start);
            }
            previous = value;
        }
        for start in joined {
            self.tail.remove(&start);
        }
    }

    pub fn at(&self, byte: usize) -> &T {
        let run = self.tail.range(..=byte).next_back();
        run.map_or(&self.head, |(_, value)| value)
    }

    fn split(&mut self, at: usize) {
        if at != 0 && at < self.len && !self.tail.contains_key(&at) {
            self.tail.insert(at, self.at(at).clone());
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::RangeMap;

    #[test]
    fn it_agrees_with_a_value_per_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut bytes) = (RangeMap::new(40, 0), [0; 40]);
        for _ in 0..2_000 {
            let start = random.usize(0..40);
            let range = start..random.usize(start + 1..=40);
            let starts = |byte| byte == 0 || byte == 40 || map.tail.contains_key(&byte);
            let is_run = (start..=range.end)
                .all(|byte| starts(byte) == (byte == start || byte == range.end));
            assert_eq!(map.exactly(&range).copied(), is_run.then_some(bytes[start]));
            match random.u8(0..3) {
                0 => {
                    *map.unite(range.clone()) = start % 3;
                    bytes[range].fill(start % 3);
                }
                1 => {
                    map.visit(range.clone(), |_, value| *value = (*value + 1) % 3);
                    bytes[range]
                        .iter_mut()
                        .for_each(|value| *value = (*value + 1) % 3);
                }
                _ => map.merge(range),
            }
            let mut seen = Vec::new();
            map.visit(0..40, |run, value| seen.extend(run.map(|_| *value)));
            assert_eq!(seen, bytes);
        }
        map.merge(0..40);
        assert_eq!(map.runs(), bytes.chunk_by(PartialEq::eq).count());
    }
}
