//! Calls to LLVM's intrinsics, by the definitions of its language reference.

use spirv::Op as Spv;

use super::arithmetic::{classify, mantissa_bits};
use super::convert::float_to_integer;
use super::values::widen_half;
use super::{Lanes, Lowerer};
use crate::binary::Id;
use crate::error::{Result, invalid};
use crate::read::intrinsic::{Intrinsic, Reduction};
use crate::translate::ir::{Binary, Builder, Compare, Ty, Value};

impl Lowerer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Id, ids: &[Id]) -> Result<Lanes> {
        match intrinsic {
            Intrinsic::Extended(op) => self.opencl(op, ty, ids),
            Intrinsic::Unary(Spv::BitReverse) => self.integer_helper::<1>("reverse", ids),
            Intrinsic::Unary(op @ (Spv::ConvertFToS | Spv::ConvertFToU)) => {
                let (x, ty) = (self.operands(ids, Self::floats)?, self.lane_type(ty)?);
                self.map(x, |b, [x]| {
                    float_to_integer(b, x, ty, op == Spv::ConvertFToS, None)
                })
            }
            Intrinsic::Unary(_) => self.operands(ids, Self::lanes).map(|[x]| x),
            Intrinsic::WithOverflow { op, signed } => {
                let operands = self.operands(ids, Self::integers)?;
                let op = match op {
                    Spv::IAdd => Binary::Add,
                    Spv::ISub => Binary::Sub,
                    _ => Binary::Mul,
                };
                let results = self.map(operands.clone(), |b, [x, y]| b.binary(op, x, y))?;
                let flags = self.map(operands, |b, [x, y]| overflows(b, op, signed, x, y))?;
                Ok([results, flags].concat())
            }
            Intrinsic::ThreeWay { signed } => {
                let (operands, ty) = (self.operands(ids, Self::integers)?, self.lane_type(ty)?);
                let op = if signed { Compare::SLt } else { Compare::ULt };
                self.map(operands, |b, [x, y]| {
                    let [above, below] = [(y, x), (x, y)].map(|(low, high)| {
                        let holds = b.compare(op, low, high);
                        b.resize(holds, ty, false)
                    });
                    b.binary(Binary::Sub, above, below)
                })
            }
            Intrinsic::FunnelShift { left } => {
                let operands = self.operands(ids, Self::integers)?;
                self.map(operands, |b, args| funnel_shift(b, left, args))
            }
            Intrinsic::ByteSwap => {
                let x = self.operands(ids, Self::integers)?;
                self.map(x, |b, [x]| {
                    let (ty, size) = (b.ty(x), b.ty(x).bytes());
                    let moved = |at| (b.part(x, at, Ty::I8), size - 1 - at);
                    let bytes: Vec<_> = (0..size).map(moved).collect();
                    b.join(&bytes, ty)
                })
            }
            Intrinsic::Extremum { least } => {
                let operands = self.operands(ids, Self::floats)?;
                let lanes = self.map(operands, |b, [x, y]| extremum(b, least, x, y))?;
                self.narrow(ty, lanes)
            }
            Intrinsic::Reduce(reduction) => self.reduce(reduction, ty, ids),
            Intrinsic::IsClass => {
                let &[x, classes] = ids else {
                    return Err(invalid!("it takes a number and a set of classes"));
                };
                let (x, classes) = (self.operand(x)?, self.known(classes)?);
                let mantissa = mantissa_bits(self.number(x.ty)?);
                self.map([x.lanes], |b, [x]| is_class(b, x, mantissa, classes))
            }
            Intrinsic::Hint => self.zeros(ty),
        }
    }

    /// Sums and products of floats have a first value before the vector.
    fn reduce(&mut self, reduction: Reduction, ty: Id, ids: &[Id]) -> Result<Lanes> {
        use Reduction::*;
        let lanes = self.concatenate(ids)?;
        let (&first, rest) = lanes
            .split_first()
            .ok_or_else(|| invalid!("an operand is missing"))?;
        let is_float = matches!(reduction, FAdd | FMul | FMin | FMax);
        if is_float && !self.number(ty)?.is_float() {
            return Err(invalid!("its result is not a floating-point number"));
        }
        let mut result = first;
        for &lane in rest {
            let b = &mut self.b;
            let [x, y] = [result, lane].map(|v| if is_float { widen_half(b, v) } else { v });
            result = match reduction {
                FMin | FMax if !(b.ty(x).is_float() && b.ty(y).is_float()) => {
                    return Err(invalid!(
                        "its operand is not made of floating-point numbers"
                    ));
                }
                FMin => b.call("fmin", [x, y]),
                FMax => b.call("fmax", [x, y]),
                FAdd => b.binary(Binary::FAdd, x, y),
                FMul => b.binary(Binary::FMul, x, y),
                Add => b.binary(Binary::Add, x, y),
                Mul => b.binary(Binary::Mul, x, y),
                And => b.binary(Binary::And, x, y),
                Or => b.binary(Binary::Or, x, y),
                Xor => b.binary(Binary::Xor, x, y),
                SMin => b.binary(Binary::SMin, x, y),
                SMax => b.binary(Binary::SMax, x, y),
                UMin => b.binary(Binary::UMin, x, y),
                UMax => b.binary(Binary::UMax, x, y),
            };
            if is_float {
                result = self.narrow(ty, vec![result])?[0];
            }
        }
        Ok(vec![result])
    }
}

/// The exact result differs from the wrapped one.
fn overflows(b: &mut Builder, op: Binary, signed: bool, x: Value, y: Value) -> Value {
    let wrapped = b.binary(op, x, y);
    let (exact, expected) = match (op, signed) {
        (Binary::Add, false) => (b.call("u_add_sat", [x, y]), wrapped),
        (Binary::Add, true) => (b.call("s_add_sat", [x, y]), wrapped),
        (Binary::Sub, false) => (b.call("u_sub_sat", [x, y]), wrapped),
        (Binary::Sub, true) => (b.call("s_sub_sat", [x, y]), wrapped),
        (_, false) => (b.call("u_mul_hi", [x, y]), b.like(x, 0)),
        (_, true) => {
            let sign = b.immediate(Binary::AShr, wrapped, u64::from(b.ty(x).bits()) - 1);
            (b.call("s_mul_hi", [x, y]), sign)
        }
    };
    let fits = b.compare(Compare::Eq, exact, expected);
    b.not(fits)
}

/// The half that is shifted in moves in two steps, so that an amount of zero moves it out whole.
fn funnel_shift(b: &mut Builder, left: bool, [high, low, amount]: [Value; 3]) -> Value {
    let (kept, other, forth, back) = match left {
        true => (high, low, Binary::Shl, Binary::LShr),
        false => (low, high, Binary::LShr, Binary::Shl),
    };
    let (kept, rest) = (b.binary(forth, kept, amount), b.not(amount));
    let other = b.immediate(back, other, 1);
    let other = b.binary(back, other, rest);
    b.binary(Binary::Or, kept, other)
}

fn extremum(b: &mut Builder, least: bool, x: Value, y: Value) -> Value {
    // Equal numbers differ at most in the sign of a zero, and the sum of the rest is a NaN.
    let [x_bits, y_bits] = [x, y].map(|v| b.bits_of(v));
    let signs = b.binary(if least { Binary::Or } else { Binary::And }, x_bits, y_bits);
    let (tie, not_a_number) = (b.bitcast(signs, b.ty(x)), b.binary(Binary::FAdd, x, y));
    let is_tie = b.compare(Compare::FEq, x, y);
    let mut result = b.select(is_tie, tie, not_a_number);
    for (low, high) in [(x, y), (y, x)] {
        let is_less = b.compare(Compare::FLt, low, high);
        result = b.select(is_less, if least { low } else { high }, result);
    }
    result
}

/// The classes are the two kinds of NaN, and then all others from minus to plus infinity.
fn is_class(b: &mut Builder, x: Value, mantissa_bits: u32, classes: u64) -> Value {
    let bits = b.bits_of(x);
    let magnitude = b.immediate(Binary::And, bits, b.ty(bits).mask() >> 1);
    let mut steps_from_zero = b.constant(Ty::I32, 1);
    let tests = [
        (b.is_zero(magnitude), 0),
        (classify(b, Spv::IsNormal, x, mantissa_bits), 2),
        (classify(b, Spv::IsInf, x, mantissa_bits), 3),
    ];
    for (holds, steps) in tests {
        let steps = b.constant(Ty::I32, steps);
        steps_from_zero = b.select(holds, steps, steps_from_zero);
    }
    let (is_negative, minus_zero) = (b.is_negative(bits), b.constant(Ty::I32, 5));
    let below = b.binary(Binary::Sub, minus_zero, steps_from_zero);
    let above = b.immediate(Binary::Add, steps_from_zero, 6);
    let of_number = b.select(is_negative, below, above);
    let quiet = b.immediate(Binary::And, bits, 1 << (mantissa_bits - 1));
    let is_quiet = b.is_nonzero(quiet);
    let (of_nan, is_nan) = (
        b.resize(is_quiet, Ty::I32, false),
        classify(b, Spv::IsNan, x, mantissa_bits),
    );
    let (class, classes) = (
        b.select(is_nan, of_nan, of_number),
        b.constant(Ty::I32, classes),
    );
    let shifted = b.binary(Binary::LShr, classes, class);
    let bit = b.immediate(Binary::And, shifted, 1);
    b.is_nonzero(bit)
}
