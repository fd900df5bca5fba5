//! The commands of a random program, and what each does to plain memory.

use std::ops::Range;

use async_ze::Grid;
use fastrand::Rng;

pub const BUFFERS: usize = 4;
pub const LEN: usize = 48;

/// An element. It is unknown once a command that failed after its submission should have written it.
pub type Value = Option<u32>;

#[derive(Clone)]
pub struct Span {
    pub buffer: usize,
    pub range: Range<usize>,
}

#[derive(Clone)]
pub enum Op {
    Write(Span, Vec<u32>),
    Fill(Span, u32),
    Copy(Span, Span),
    Launch(Launch),
}

#[derive(Clone)]
pub struct Launch {
    pub flips: bool,
    pub is_checked: bool,
    pub k: u32,
    pub from: Span,
    pub to: Span,
    /// The elements of the spans that it runs on.
    pub items: Range<usize>,
}

impl Span {
    /// Its elements, numbered through all buffers.
    pub fn elements(&self) -> Range<usize> {
        self.buffer * LEN + self.range.start..self.buffer * LEN + self.range.end
    }

    pub fn random(random: &mut Rng, len: usize) -> Self {
        let start = random.usize(0..=LEN - len);
        Self {
            buffer: random.usize(0..BUFFERS),
            range: start..start + len,
        }
    }

    pub fn is_apart(&self, other: &Self) -> bool {
        self.buffer != other.buffer
            || self.range.end <= other.range.start
            || other.range.end <= self.range.start
    }

    /// Two of one length that are apart.
    pub fn pair(random: &mut Rng, len: usize) -> (Self, Self) {
        let from = Self::random(random, len);
        let to = std::iter::repeat_with(|| Self::random(random, len))
            .find(|to| from.is_apart(to))
            .unwrap();
        (from, to)
    }
}

impl Launch {
    pub fn grid(&self) -> Grid {
        Grid::new(self.items.len()).offset(self.items.start)
    }
}

impl Op {
    pub fn random(random: &mut Rng, has_checks: bool) -> Self {
        let len = if random.bool() {
            LEN
        } else {
            random.usize(0..=LEN)
        };
        Self::of_len(random, len, has_checks)
    }

    pub fn of_len(random: &mut Rng, len: usize, has_checks: bool) -> Self {
        let (from, to) = Span::pair(random, len);
        match random.u8(0..7) {
            0 => Self::Write(to, (0..len).map(|_| random.u32(..)).collect()),
            1 => Self::Fill(to, random.u32(..)),
            2 => Self::Copy(from, to),
            _ => Self::Launch(Launch {
                flips: random.bool(),
                is_checked: has_checks && random.u8(0..4) > 0,
                k: random.u32(..),
                from,
                to,
                items: 0..len,
            }),
        }
    }

    /// What it reads, and what it writes.
    pub fn touches(&self) -> (Vec<&Span>, Option<&Span>) {
        match self {
            Self::Write(to, _) | Self::Fill(to, _) => (vec![], Some(to)),
            Self::Copy(from, to) => (vec![from], Some(to)),
            Self::Launch(it) if it.items.is_empty() => (vec![], None),
            Self::Launch(it) => (vec![&it.from, &it.to], Some(&it.to)),
        }
    }

    pub fn apply(&self, memory: &mut [Vec<Value>]) {
        let get = |span: &Span| memory[span.buffer][span.range.clone()].to_vec();
        let (to, values) = match self {
            Self::Write(to, values) => (to, values.iter().copied().map(Some).collect()),
            Self::Fill(to, value) => (to, vec![Some(*value); to.range.len()]),
            Self::Copy(from, to) => (to, get(from)),
            Self::Launch(Launch {
                flips,
                k,
                from,
                to,
                items,
                ..
            }) => {
                let (from, mut values) = (get(from), get(to));
                for i in items.clone() {
                    values[i] = values[i].zip(from[i]).map(|(old, from)| match flips {
                        true => !old ^ from.wrapping_mul(*k),
                        false => old.wrapping_mul(31).wrapping_add(from).wrapping_add(*k),
                    });
                }
                (to, values)
            }
        };
        memory[to.buffer][to.range.clone()].copy_from_slice(&values);
    }
}
