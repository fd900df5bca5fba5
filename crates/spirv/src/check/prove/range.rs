//! Sets of integers, and what each operation can make of them.
//!
//! A range holds mathematical integers. It describes a value of some width if that value is congruent
//! to one of them, so wrapping needs no special case. Every result includes all that can happen.

/// The integers from `low` to `high` that differ from `low` by a multiple of 2 to the `step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Range {
    pub low: i128,
    pub high: i128,
    pub step: u32,
}

/// A way to read some bits as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct View {
    pub bits: u32,
    pub is_signed: bool,
}

impl View {
    pub fn new(bits: u32, is_signed: bool) -> Self {
        Self { bits, is_signed }
    }

    fn size(self) -> i128 {
        1 << self.bits
    }

    pub fn least(self) -> i128 {
        if self.is_signed { -self.size() / 2 } else { 0 }
    }

    pub fn most(self) -> i128 {
        self.least() + self.size() - 1
    }

    pub fn all(self) -> Range {
        Range::new(self.least(), self.most(), 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) enum Relation {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Relation {
    pub fn negated(self) -> Self {
        match self {
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::AtLeast => Self::Less,
            Self::Greater => Self::AtMost,
        }
    }

    /// The relation with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::AtLeast => Self::AtMost,
            Self::Greater => Self::Less,
            Self::Equal | Self::Unequal => self,
        }
    }
}

/// The step of a range with one member. No value has more bits.
const EXACT: u32 = 64;

fn low_bits(count: u32) -> i128 {
    (1 << count) - 1
}

impl Range {
    /// The range of a value that is never computed.
    pub const EMPTY: Self = Self {
        low: 1,
        high: 0,
        step: 0,
    };

    pub fn new(low: i128, high: i128, step: u32) -> Self {
        if low > high {
            return Self::EMPTY;
        }
        let step = step.min(EXACT);
        let high = high - (high.wrapping_sub(low) & low_bits(step));
        let step = if low == high { EXACT } else { step };
        Self { low, high, step }
    }

    pub fn one(value: i128) -> Self {
        Self::new(value, value, EXACT)
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// The number of low bits that are zero in every member.
    pub fn zeros(self) -> u32 {
        self.step.min(self.low.trailing_zeros())
    }

    /// The members from `low` to `high`.
    pub fn within(self, low: i128, high: i128) -> Self {
        self.continued(self.low.max(low), self.high.min(high))
    }

    /// The integers from `low` to `high` that have the members' low bits.
    pub fn continued(self, low: i128, high: i128) -> Self {
        Self::new(
            low + (self.low.wrapping_sub(low) & low_bits(self.step)),
            high,
            self.step,
        )
    }

    fn moved(self, by: i128) -> Self {
        Self {
            low: self.low + by,
            high: self.high + by,
            ..self
        }
    }

    /// The same values, moved so that the first is a number of the view.
    fn starting_in(self, view: View) -> Self {
        let low = view.least() + (self.low.wrapping_sub(view.least()) & low_bits(view.bits));
        match self.high.checked_sub(self.low) {
            _ if self.is_empty() => self,
            Some(span) if span < view.size() => Self {
                low,
                high: low + span,
                ..self
            },
            _ => self.all_of(view),
        }
    }

    /// The numbers of a view that have the members' low bits.
    fn all_of(self, view: View) -> Self {
        Self {
            step: self.step.min(view.bits),
            ..self
        }
        .continued(view.least(), view.most())
    }

    /// The same values of a width, near zero. Sums and products of such ranges stay small.
    pub fn wrapped(self, bits: u32) -> Self {
        self.starting_in(View::new(bits, true))
    }

    /// The numbers that the values are in a view.
    pub fn viewed(self, view: View) -> Self {
        let moved = self.starting_in(view);
        if moved.high <= view.most() {
            moved
        } else {
            moved.all_of(view)
        }
    }

    pub fn join(self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        let step = self
            .step
            .min(other.step)
            .min((self.low - other.low).trailing_zeros());
        Self::new(self.low.min(other.low), self.high.max(other.high), step)
    }

    pub fn includes(self, other: Self) -> bool {
        self.join(other) == self
    }

    pub fn add(self, other: Self) -> Self {
        Self::new(
            self.low + other.low,
            self.high + other.high,
            self.step.min(other.step),
        )
    }

    pub fn negate(self) -> Self {
        Self::new(-self.high, -self.low, self.step)
    }

    /// The least and the greatest that a function gives at the ends of two ranges.
    fn corners(self, other: Self, f: impl Fn(i128, i128) -> Option<i128>) -> Option<(i128, i128)> {
        let [a, b] = [f(self.low, other.low)?, f(self.low, other.high)?];
        let [c, d] = [f(self.high, other.low)?, f(self.high, other.high)?];
        Some((a.min(b).min(c).min(d), a.max(b).max(c).max(d)))
    }

    pub fn multiply(self, other: Self, bits: u32) -> Self {
        let step = (self.step + other.zeros()).min(other.step + self.zeros());
        match self.corners(other, i128::checked_mul) {
            Some((low, high)) => Self::new(low, high, step),
            None => View::new(bits, true).all(),
        }
    }

    /// The amounts that a shift by this has, modulo the width.
    fn amounts(self, bits: u32) -> Self {
        self.viewed(View::new(bits.ilog2(), false))
    }

    pub fn shift_left(self, amount: Self, bits: u32) -> Self {
        let Self { low, high, .. } = amount.amounts(bits);
        self.multiply(Self::new(1 << low, 1 << high, low as u32), bits)
    }

    pub fn shift_right(self, amount: Self, view: View) -> Self {
        let (x, amount) = (self.viewed(view), amount.amounts(view.bits));
        let step = if amount.step == EXACT {
            x.step.saturating_sub(amount.low as u32)
        } else {
            0
        };
        x.corners(amount, |x, amount| Some(x >> amount))
            .map_or(view.all(), |(low, high)| Self::new(low, high, step))
    }

    /// The ends of a divisor that is never negative. Zero counts as one.
    fn divisor(self, view: View) -> Option<Self> {
        let divisor = self.viewed(view);
        (divisor.low >= 0).then(|| Self::new(divisor.low.max(1), divisor.high.max(1), 0))
    }

    pub fn divide(self, divisor: Self, view: View) -> Self {
        let (x, Some(by)) = (self.viewed(view), divisor.divisor(view)) else {
            return view.all();
        };
        let is_shift = x.low >= 0 && by.low == by.high && by.low.count_ones() == 1;
        let step = match is_shift {
            true => x.step.saturating_sub(by.low.trailing_zeros()),
            false => 0,
        };
        (x.corners(by, i128::checked_div))
            .map_or(view.all(), |(low, high)| Self::new(low, high, step))
    }

    pub fn remainder(self, divisor: Self, view: View) -> Self {
        let (x, Some(by)) = (self.viewed(view), divisor.divisor(view)) else {
            return view.all();
        };
        match x.low == x.high && by.low == by.high {
            true => Self::one(x.low % by.low),
            false if x.low >= 0 && x.high < by.low => x,
            false => {
                // A power of two that divides both operands divides the remainder.
                let step = x.zeros().min(divisor.viewed(view).zeros());
                let multiples = Self::new(0, 1 << step, step);
                multiples.continued(x.low.clamp(1 - by.high, 0), x.high.clamp(0, by.high - 1))
            }
        }
    }

    pub fn and(self, other: Self, bits: u32) -> Self {
        let [x, y] = [self, other].map(|range| range.viewed(View::new(bits, false)));
        match x.low == x.high && y.low == y.high {
            true => Self::one(x.low & y.low),
            false => Self::new(0, x.high.min(y.high), x.zeros().max(y.zeros())),
        }
    }

    /// An inclusive or an exclusive or, whichever `exact` computes.
    pub fn or(self, other: Self, bits: u32, exact: fn(i128, i128) -> i128) -> Self {
        let [x, y] = [self, other].map(|range| range.viewed(View::new(bits, false)));
        let all_bits = low_bits(128 - (x.high | y.high).leading_zeros());
        match x.low == x.high && y.low == y.high {
            true => Self::one(exact(x.low, y.low)),
            false => Self::new(0, all_bits.min(x.high + y.high), x.zeros().min(y.zeros())),
        }
    }

    /// The minimum or the maximum, whichever `pick` computes.
    pub fn extremum(self, other: Self, view: View, pick: fn(i128, i128) -> i128) -> Self {
        let (x, y) = (self.viewed(view), other.viewed(view));
        x.join(y).within(pick(x.low, y.low), pick(x.high, y.high))
    }

    /// The members that can have a relation to one of `other`.
    pub fn related(self, relation: Relation, other: Self, view: View) -> Self {
        let (x, y, size) = (self.starting_in(view), other.viewed(view), view.size());
        let (low, high) = match relation {
            Relation::Less => (view.least(), y.high - 1),
            Relation::AtMost => (view.least(), y.high),
            Relation::Equal => (y.low, y.high),
            Relation::AtLeast => (y.low, view.most()),
            Relation::Greater => (y.low + 1, view.most()),
            Relation::Unequal => {
                let is_excluded = |end: i128| {
                    i128::from(y.low == y.high && (end - y.low) & low_bits(view.bits) == 0)
                };
                return x.within(x.low + is_excluded(x.low), x.high - is_excluded(x.high));
            }
        };
        // Past the view's greatest number, the members go on at its least.
        let (first, wrapped) = (x.within(low, high), x.within(low + size, high + size));
        let (onward, back) = (first.join(wrapped), first.join(wrapped.moved(-size)));
        if onward.high - onward.low <= back.high - back.low {
            onward
        } else {
            back
        }
    }
}
