//! Expressions over ranges. The same one is evaluated once for all launches, and then for each.

use spirv::BuiltIn;

use super::range::{Range, Relation, View};
use crate::check::{Argument, Shape};

/// An index into a list of terms. A term uses only those before it.
pub(super) type TermId = u32;

/// What a launch can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    /// A parameter, and an offset into its value.
    Argument(usize, u64),
    /// The bytes behind a pointer parameter.
    Size(usize),
    BuiltIn(BuiltIn, u8),
}

/// The way that a loop's counter moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    Up,
    Down,
}

/// An operation on up to three ranges, called `x`, `y` and `z` here, in the view of its term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Add,
    Subtract,
    /// `x - y`, where `x` is at least `y`.
    Excess,
    Multiply,
    ShiftLeft,
    ShiftRight,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    Min,
    Max,
    /// `x`, of this narrower width, extended.
    Extend(u32),
    Truncate,
    /// Either of `x` and `y`.
    Join,
    /// The members of `x` that can have this relation to `y`.
    Related(Relation),
    /// A guess at a counter that starts at `x`, moves by multiples of `y`, and goes as far as `z`.
    Guess(Direction),
    /// A counter that starts at `x`, and next is `y` if it was within `z`. Only if `z` includes both is
    /// that an induction.
    Induction,
    /// How often a counter can have moved by `z` from `x` to `y` without wrapping.
    Moves(Direction),
    /// Zero if a counter at `x` can't wrap when it moves by `y`, and else anything.
    Stays(Direction),
    /// How often a counter that goes on only from `x` can be multiplied by `y`, or be divided.
    Scalings(Direction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Constant(Range),
    /// An input of this many bits.
    Input(Input, u32),
    Apply(Operation, View, [TermId; 3]),
}

/// The view of a number of iterations.
pub(super) const COUNT: View = View {
    bits: 64,
    is_signed: false,
};

impl Term {
    /// `earlier` gives the ranges of the terms before this one.
    pub fn evaluate(
        self,
        earlier: impl Fn(TermId) -> Range,
        input: impl FnOnce(Input, u32) -> Range,
    ) -> Range {
        match self {
            Self::Constant(range) => range,
            Self::Input(source, bits) => input(source, bits).wrapped(bits),
            Self::Apply(operation, view, operands) => operation.apply(view, operands.map(earlier)),
        }
    }
}

impl Operation {
    pub fn apply(self, view: View, [x, y, z]: [Range; 3]) -> Range {
        use Operation::*;
        let (bits, is_vacuous) = (view.bits, x.is_empty() || y.is_empty() || z.is_empty());
        let range = match self {
            Join => x.join(y),
            Induction if z.viewed(view).includes(x.viewed(view).join(y.viewed(view))) => {
                x.viewed(view).join(y.viewed(view))
            }
            Induction => view.all(),
            Moves(_) | Stays(_) | Scalings(_) if is_vacuous => return Range::one(0),
            Moves(_) | Stays(_) | Scalings(_) => {
                return self
                    .count(view, [x, y, z])
                    .unwrap_or(COUNT.all())
                    .wrapped(COUNT.bits);
            }
            // The step and the end are empty if the loop never repeats.
            Guess(_) if is_vacuous => x.viewed(view),
            _ if is_vacuous => Range::EMPTY,
            Add => x.add(y),
            Subtract => x.add(y.negate()),
            Excess => x
                .viewed(view)
                .add(y.viewed(view).negate())
                .within(0, i128::MAX),
            Multiply => x.multiply(y, bits),
            ShiftLeft => x.shift_left(y, bits),
            ShiftRight => x.shift_right(y, view),
            Divide => x.divide(y, view),
            Remainder => x.remainder(y, view),
            And => x.and(y, bits),
            Or => x.or(y, bits, |x, y| x | y),
            Xor => x.or(y, bits, |x, y| x ^ y),
            Min => x.extremum(y, view, i128::min),
            Max => x.extremum(y, view, i128::max),
            Extend(from) => x.viewed(View { bits: from, ..view }),
            Truncate => x,
            Related(relation) => x.related(relation, y, view),
            Guess(direction) => {
                let (start, end) = (x.viewed(view), z.viewed(view));
                let steps = Range {
                    step: start.step.min(y.zeros()),
                    ..start
                };
                match direction {
                    Direction::Up => steps.continued(start.low, start.high.max(end.high)),
                    Direction::Down => steps.continued(start.low.min(end.low), start.high),
                }
            }
        };
        range.wrapped(bits)
    }

    fn count(self, view: View, [x, y, z]: [Range; 3]) -> Option<Range> {
        let positive =
            |step: Range| Some(step.viewed(View::new(view.bits, true))).filter(|step| step.low > 0);
        let (x, now) = (x.viewed(view), y.viewed(view));
        let most = match self {
            Self::Moves(Direction::Up) => (now.high - x.low) / positive(z)?.low,
            Self::Moves(Direction::Down) => (x.high - now.low) / positive(z)?.low,
            Self::Stays(Direction::Up) if x.high + positive(y)?.high <= view.most() => 0,
            Self::Stays(Direction::Down) if x.low - positive(y)?.high >= view.least() => 0,
            Self::Scalings(_) if x.low < 1 || positive(y)?.low < 2 => return None,
            Self::Scalings(Direction::Down) => view.bits.into(),
            Self::Scalings(Direction::Up)
                if x.high.checked_mul(positive(y)?.high)? <= view.most() =>
            {
                view.bits.into()
            }
            _ => return None,
        };
        Some(Range::new(0, most.max(0), 0))
    }
}

/// The sizes that the groups and the grid of a launch can have, along each axis.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub group: [Range; 3],
    pub groups: [Range; 3],
    pub offset: [Range; 3],
}

impl From<&Shape> for Grid {
    fn from(shape: &Shape) -> Self {
        let least = |most: u32| if shape.is_indirect { 0 } else { most.into() };
        Self {
            group: shape.group.map(|size| Range::one(size.into())),
            groups: shape
                .groups
                .map(|count| Range::new(least(count), count.into(), 0)),
            offset: shape.offset.map(|offset| Range::one(offset.into())),
        }
    }
}

impl Grid {
    /// The range of a built-in that [describes the grid](crate::check::ir::describes_grid).
    pub fn built_in(&self, built_in: BuiltIn, axis: u8) -> Range {
        let axis = usize::from(axis);
        let below = |count: Range| Range::new(0, count.high - 1, 0);
        // A grid can have more than 2⁶⁴ work-items, and their number must not wrap to a small one.
        let product = |x: Range, y: Range| match x.high.saturating_mul(y.high) <= COUNT.most() {
            true => x.multiply(y, 64).viewed(COUNT),
            false => COUNT.all(),
        };
        let size = |axis: usize| product(self.group[axis], self.groups[axis]);
        let range = match built_in {
            BuiltIn::GlobalInvocationId => below(size(axis)).add(self.offset[axis]),
            BuiltIn::LocalInvocationId => below(self.group[axis]),
            BuiltIn::WorkgroupId => below(self.groups[axis]),
            BuiltIn::GlobalSize => size(axis),
            BuiltIn::GlobalOffset => self.offset[axis],
            BuiltIn::NumWorkgroups => self.groups[axis],
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => self.group[axis],
            BuiltIn::LocalInvocationIndex => below(product(
                product(self.group[0], self.group[1]),
                self.group[2],
            )),
            BuiltIn::GlobalLinearId => below(product(product(size(0), size(1)), size(2))),
            _ => COUNT.all(),
        };
        // A driver may compute these in 32 bits, and then extend them either way.
        if range.is_empty() || range.high > i32::MAX.into() {
            COUNT.all()
        } else {
            range
        }
    }
}

/// The integer of `bits` bits at an offset into an argument.
pub(super) fn read_argument(argument: Argument<'_>, offset: u64, bits: u32) -> Range {
    let bytes = match argument {
        Argument::Value(bytes) => bytes.get(offset as usize..offset as usize + bits as usize / 8),
        _ => None,
    };
    let number = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |number, &byte| number << 8 | i128::from(byte))
    };
    bytes.map_or(COUNT.all(), |bytes| Range::one(number(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(range: Range) -> impl Iterator<Item = i128> {
        (range.low..=range.high).step_by(1 << range.step.min(16))
    }

    fn number(value: i128, view: View) -> i128 {
        (value - view.least()).rem_euclid(1 << view.bits) + view.least()
    }

    /// What an operation gives for two numbers of a view, if it applies to them.
    fn exactly(operation: Operation, x: i128, y: i128) -> Option<i128> {
        use Operation::*;
        let (amount, divisor) = (y.rem_euclid(8), if y == 0 { 1 } else { y });
        Some(match operation {
            Add => x + y,
            Subtract => x - y,
            Excess => (x >= y).then_some(x - y)?,
            Multiply => x * y,
            ShiftLeft => x << amount,
            ShiftRight => x >> amount,
            Divide => x / divisor,
            Remainder => x % divisor,
            And => x & y,
            Or => x | y,
            Xor => x ^ y,
            Min => x.min(y),
            Max => x.max(y),
            Related(relation) => {
                let holds = [x < y, x <= y, x == y, x != y, x >= y, x > y];
                holds[relation as usize].then_some(x)?
            }
            _ => y,
        })
    }

    #[test]
    fn a_quotient_and_a_remainder_keep_their_alignment() {
        let (view, columns, panel) = (
            View::new(32, false),
            Range::new(0, 1024, 5),
            Range::one(128),
        );
        assert_eq!(columns.remainder(panel, view), Range::new(0, 96, 5));
        assert_eq!(columns.divide(Range::one(4), view), Range::new(0, 256, 3));
    }

    #[test]
    fn a_result_includes_every_value_that_can_occur() {
        use {Operation::*, Relation::*};
        let plain = [
            Add, Subtract, Excess, Multiply, ShiftLeft, ShiftRight, Divide, Remainder, And, Or,
            Xor, Min, Max, Join,
        ];
        let related = [Less, AtMost, Equal, Unequal, AtLeast, Greater].map(Related);
        let mut random = fastrand::Rng::with_seed(1);
        for operation in plain.into_iter().chain(related).cycle().take(6000) {
            let [x, y] = [(); 2].map(|()| {
                let (reach, longest) = (1 << random.u32(..9), 1 << random.u32(..9));
                let low = random.i128(-reach..reach);
                Range::new(low, low + random.i128(0..longest), random.u32(..3)).wrapped(8)
            });
            let view = View::new(8, random.bool());
            let result = operation.apply(view, [x, y, y]);
            let mut is_included = [false; 256];
            members(result).for_each(|member| is_included[usize::from(member as u8)] = true);
            for (a, b) in members(x).flat_map(|a| members(y).map(move |b| (a, b))) {
                let exact = exactly(operation, number(a, view), number(b, view));
                let holds = exact.is_none_or(|exact| is_included[usize::from(exact as u8)]);
                assert!(
                    holds,
                    "{operation:?} of {a} in {x:?} and {b} in {y:?} as {view:?} is not in {result:?}"
                );
            }
        }
    }
}
