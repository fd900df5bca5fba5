//! How a value changes from one work-item of a run to the next.
//!
//! An affine value is computed once, for the run's first work-item. Some operations keep a value
//! affine only for a while: until it wraps, or crosses a bound. They come with a [`Limit`], at which
//! the run is cut, so the rule never guesses.

use crate::translate::ir::{Area, Binary, Compare, Function, Op, Position, Ty, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::translate) enum Class {
    /// The same for a whole group, from start to end.
    Invariant,
    /// The first work-item's value plus this much for each step along the run.
    Affine(i64),
    Varying,
}

impl Class {
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Invariant => Some(0),
            Self::Affine(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    pub fn join(self, other: Self) -> Self {
        match self.stride() {
            _ if self == other => self,
            Some(stride) if other.stride() == Some(stride) => Self::Affine(stride),
            _ => Self::Varying,
        }
    }
}

/// An affine value as an unsigned number: its bits, flipped by `bias`, within `mask`.
#[derive(Clone, Copy, Debug)]
pub(in crate::translate) struct Ramp {
    pub value: Value,
    pub bias: u64,
    pub mask: u64,
    pub stride: i64,
}

impl Ramp {
    /// The same value in the opposite order.
    fn reversed(self) -> Self {
        Self {
            bias: self.bias ^ self.mask,
            stride: -self.stride,
            ..self
        }
    }
}

/// What must hold for all of a run.
#[derive(Clone, Copy, Debug)]
pub(in crate::translate) enum Limit {
    NoWrap(Ramp),
    /// It stays below the bound, or stays at or above it.
    SameSide(Ramp, Value),
    /// It stays at or above the bound, or the run has one work-item.
    AtLeast(Ramp, Value),
    /// The quotient by a divisor stays the same. Both are at most `mask`, or the run has one.
    SameQuotient(Ramp, Value),
    /// The condition has this outcome, or the run has one work-item.
    Holds(Value, bool),
    /// Every work-item has the first one's value.
    Agrees(Value),
}

/// No rule cuts runs more often than this by design.
const SHORTEST_RUN: u64 = 32;

pub(super) fn of_leaf(op: Op) -> Class {
    match op {
        Op::Position(Position::Global | Position::Local, axis) => Class::Affine((axis == 0).into()),
        Op::Address(Area::Private(_)) => Class::Varying,
        _ => Class::Invariant,
    }
}

/// The class of an instruction, given its arguments'. A load is judged as if it could run early.
pub(in crate::translate) fn of_instruction(
    function: &Function,
    classes: &[Class],
    value: Value,
) -> (Class, Vec<Limit>) {
    let inst = &function[value];
    let args = || inst.args.iter().map(|arg| classes[arg.index()]);
    match inst.op {
        // The work-items of a run may all make a volatile load at one instant.
        Op::Effect(_) | Op::Store(_) => (Class::Varying, Vec::new()),
        Op::Agree => (Class::Affine(0), vec![Limit::Agrees(inst.args[0])]),
        op if !matches!(op, Op::Load(_)) && args().all(|class| class == Class::Invariant) => {
            (Class::Invariant, Vec::new())
        }
        _ if args().all(|class| class.stride() == Some(0)) => (Class::Affine(0), Vec::new()),
        _ => match (Rules { function, classes }).apply(value) {
            Some((stride, limits)) => (Class::Affine(inst.ty.signed(stride as u64)), limits),
            None => (Class::Varying, Vec::new()),
        },
    }
}

struct Rules<'a> {
    function: &'a Function,
    classes: &'a [Class],
}

type Outcome = Option<(i64, Vec<Limit>)>;

impl Rules<'_> {
    fn stride(&self, value: Value) -> Option<i64> {
        self.classes[value.index()].stride()
    }

    /// `value` in its signed or unsigned order, if it takes many steps to wrap.
    fn ramp(&self, value: Value, signed: bool) -> Option<Ramp> {
        let (ty, stride) = (self.function[value].ty, self.stride(value)?);
        let bias = if signed { ty.sign_bit() } else { 0 };
        (stride != 0 && stride.unsigned_abs() <= ty.mask() >> 16).then_some(Ramp {
            value,
            bias,
            mask: ty.mask(),
            stride,
        })
    }

    /// Of two operands, the one that moves, the one that doesn't, and whether they are swapped.
    fn against_bound(&self, a: Value, b: Value, signed: bool) -> Option<(Ramp, Value, bool)> {
        match (self.stride(a)?, self.stride(b)?) {
            (_, 0) => Some((self.ramp(a, signed)?, b, false)),
            (0, _) => Some((self.ramp(b, signed)?, a, true)),
            _ => None,
        }
    }

    fn apply(&self, value: Value) -> Outcome {
        let inst = &self.function[value];
        let exact = |stride| Some((stride, Vec::new()));
        match (inst.op, &inst.args[..]) {
            (Op::Offset, &[a, b]) => exact(self.stride(a)?.wrapping_add(self.stride(b)?)),
            (Op::Truncate, &[a]) => exact(self.stride(a)?),
            (Op::Bitcast, &[a]) if !inst.ty.is_float() => exact(self.stride(a)?),
            (Op::ZeroExtend | Op::SignExtend, &[a]) => {
                let ramp = self.ramp(a, inst.op == Op::SignExtend)?;
                Some((ramp.stride, vec![Limit::NoWrap(ramp)]))
            }
            (Op::Compare(op), &[a, b]) => {
                let (ramp, bound, swapped) = self.against_bound(a, b, op == Compare::SLt)?;
                let sides = match (op, swapped) {
                    (Compare::Eq, _) => vec![ramp, ramp.reversed()],
                    (_, false) => vec![ramp],
                    (_, true) => vec![ramp.reversed()],
                };
                Some((
                    0,
                    sides
                        .into_iter()
                        .map(|ramp| Limit::SameSide(ramp, bound))
                        .collect(),
                ))
            }
            (Op::Select, &[condition, a, b]) => {
                self.stride(condition)?;
                match (self.stride(a)?, self.stride(b)?) {
                    (s, t) if s == t => exact(s),
                    // Most likely a clamp, which takes its bound for a few work-items only.
                    (s, t) if (s == 0 || t == 0) && self.tests_an_edge(condition) => {
                        Some((s | t, vec![Limit::Holds(condition, t == 0)]))
                    }
                    _ => None,
                }
            }
            (Op::Binary(op), &[a, b]) => self.binary(op, inst.ty, a, b),
            _ => None,
        }
    }

    fn tests_an_edge(&self, condition: Value) -> bool {
        let mut test = &self.function[condition];
        if test.op == Op::Binary(Binary::Xor) {
            test = &self.function[test.args[0]];
        }
        matches!(test.op, Op::Compare(_))
            && test.args.iter().any(|&arg| self.stride(arg) != Some(0))
    }

    fn binary(&self, op: Binary, ty: Ty, a: Value, b: Value) -> Outcome {
        use Binary::*;
        let (s, t) = (self.stride(a)?, self.stride(b)?);
        let exact = |stride| Some((stride, Vec::new()));
        // The bits below the stride's lowest are the same for the whole run.
        let still = (s as u64).wrapping_sub(1) & !(s as u64);
        let within = |mask: u64| {
            let ramp = Ramp {
                value: a,
                bias: 0,
                mask,
                stride: s,
            };
            (s.unsigned_abs() <= (mask / SHORTEST_RUN + 1) && mask >= SHORTEST_RUN - 1)
                .then(|| vec![Limit::NoWrap(ramp)])
        };
        let is_low_mask = |bits: u64| bits & bits.wrapping_add(1) == 0;
        match (op, self.function.bits(b)) {
            (Add, _) => exact(s.wrapping_add(t)),
            (Sub, _) => exact(s.wrapping_sub(t)),
            (Mul, Some(factor)) => exact(s.wrapping_mul(factor as i64)),
            (Shl, Some(amount)) => exact(s << (amount % u64::from(ty.bits()))),
            (LShr | AShr, Some(amount)) => {
                let amount = amount % u64::from(ty.bits());
                let dropped = (1 << amount) - 1;
                if dropped & !still != 0 {
                    return Some((0, within(dropped)?));
                }
                Some((s >> amount, vec![Limit::NoWrap(self.ramp(a, op == AShr)?)]))
            }
            (Xor, Some(bits)) if bits == ty.mask() => exact(s.wrapping_neg()),
            (Or | Xor, Some(bits)) if bits & !still == 0 => exact(s),
            (And, Some(bits)) if bits & !still == 0 => exact(0),
            (And, Some(bits)) if bits | still == ty.mask() => exact(s),
            (And, Some(bits)) if is_low_mask(bits | still) => Some((s, within(bits | still)?)),
            (And, Some(bits)) if is_low_mask(!bits & ty.mask()) => {
                Some((0, within(!bits & ty.mask())?))
            }
            (UMin | UMax | SMin | SMax, _) => {
                let (ramp, bound, _) = self.against_bound(a, b, matches!(op, SMin | SMax))?;
                let outward = if matches!(op, UMin | SMin) {
                    ramp.reversed()
                } else {
                    ramp
                };
                Some((ramp.stride, vec![Limit::AtLeast(outward, bound)]))
            }
            (UDiv | URem | SDiv | SRem, divisor)
                if (s, t) == (1, 0) && divisor.is_none_or(|d| d >= SHORTEST_RUN) =>
            {
                let mask = ty.mask() >> u32::from(matches!(op, SDiv | SRem));
                let limit = Limit::SameQuotient(
                    Ramp {
                        mask,
                        ..self.ramp(a, false)?
                    },
                    b,
                );
                Some((matches!(op, URem | SRem).into(), vec![limit]))
            }
            _ => None,
        }
    }
}
