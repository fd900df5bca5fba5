//! Arithmetic, logic and comparisons.

use spirv::Op as Spv;

use super::{Lanes, Lowerer};
use crate::Scalar;
use crate::binary::Instruction;
use crate::error::Result;
use crate::translate::ir::{Binary, Builder, Compare, Op, Ty, Value};

fn binary_operation(op: Spv) -> Option<Binary> {
    Some(match op {
        Spv::IAdd => Binary::Add,
        Spv::ISub => Binary::Sub,
        Spv::IMul => Binary::Mul,
        Spv::UDiv => Binary::UDiv,
        Spv::SDiv => Binary::SDiv,
        Spv::UMod => Binary::URem,
        Spv::SRem => Binary::SRem,
        Spv::BitwiseAnd | Spv::LogicalAnd => Binary::And,
        Spv::BitwiseOr | Spv::LogicalOr => Binary::Or,
        Spv::BitwiseXor | Spv::LogicalNotEqual => Binary::Xor,
        Spv::ShiftLeftLogical => Binary::Shl,
        Spv::ShiftRightLogical => Binary::LShr,
        Spv::ShiftRightArithmetic => Binary::AShr,
        Spv::FAdd => Binary::FAdd,
        Spv::FSub => Binary::FSub,
        Spv::FMul | Spv::VectorTimesScalar => Binary::FMul,
        Spv::FDiv => Binary::FDiv,
        _ => return None,
    })
}

/// A comparison as one of ours, whether its operands swap, and whether its result is negated.
fn relation(op: Spv) -> Option<(Compare, bool, bool)> {
    use Compare::*;
    Some(match op {
        Spv::IEqual | Spv::LogicalEqual | Spv::PtrEqual => (Eq, false, false),
        Spv::INotEqual | Spv::PtrNotEqual => (Eq, false, true),
        Spv::ULessThan => (ULt, false, false),
        Spv::UGreaterThan => (ULt, true, false),
        Spv::UGreaterThanEqual => (ULt, false, true),
        Spv::ULessThanEqual => (ULt, true, true),
        Spv::SLessThan => (SLt, false, false),
        Spv::SGreaterThan => (SLt, true, false),
        Spv::SGreaterThanEqual => (SLt, false, true),
        Spv::SLessThanEqual => (SLt, true, true),
        Spv::FOrdEqual => (FEq, false, false),
        Spv::FUnordNotEqual => (FEq, false, true),
        Spv::FOrdLessThan => (FLt, false, false),
        Spv::FOrdGreaterThan => (FLt, true, false),
        Spv::FUnordGreaterThanEqual => (FLt, false, true),
        Spv::FUnordLessThanEqual => (FLt, true, true),
        Spv::FOrdLessThanEqual => (FLe, false, false),
        Spv::FOrdGreaterThanEqual => (FLe, true, false),
        Spv::FUnordGreaterThan => (FLe, false, true),
        Spv::FUnordLessThan => (FLe, true, true),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn arithmetic(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (ty, x, y) = (inst.word(0), inst.word(2), inst.word(3));
        Ok(Some(match (op, binary_operation(op)) {
            (_, Some(op @ (Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv))) => {
                let operands = [self.floats(x?)?, self.floats(y?)?];
                let lanes = self.map(operands, |b, [x, y]| b.binary(op, x, y))?;
                self.narrow(ty?, lanes)?
            }
            (_, Some(op)) => {
                let (operands, ty) = ([self.lanes(x?)?, self.lanes(y?)?], self.lane_type(ty?)?);
                self.map(operands, |b, [x, y]| {
                    // At -O0, clang 22 turns two conversions into a mask of another width.
                    let x = if op == Binary::And {
                        b.resize(x, ty, false)
                    } else {
                        x
                    };
                    // The amount of a shift may have any width.
                    let y = b.resize(y, b.ty(x), false);
                    b.binary(op, x, y)
                })?
            }
            (Spv::Not | Spv::LogicalNot, _) => {
                let x = self.lanes(x?)?;
                self.map([x], |b, [x]| b.not(x))?
            }
            (Spv::SNegate, _) => {
                let operands = [self.zeros(ty?)?, self.integers(x?)?];
                self.map(operands, |b, [zero, x]| b.binary(Binary::Sub, zero, x))?
            }
            (Spv::FNegate, _) => self.float_helper::<1>("negate", ty?, inst.rest(2))?,
            (Spv::FRem, _) => self.float_helper::<2>("fmod", ty?, inst.rest(2))?,
            (Spv::FMod, _) => self.float_helper::<2>("floored_mod", ty?, inst.rest(2))?,
            (Spv::SMod, _) => self.integer_helper::<2>("floored_mod", inst.rest(2))?,
            (Spv::BitReverse, _) => self.integer_helper::<1>("reverse", inst.rest(2))?,
            (Spv::BitCount, _) => {
                let (counts, ty) = (
                    self.integer_helper::<1>("popcount", inst.rest(2))?,
                    self.lane_type(ty?)?,
                );
                self.map([counts], |b, [count]| b.resize(count, ty, false))?
            }
            (Spv::IAddCarry | Spv::ISubBorrow | Spv::UMulExtended | Spv::SMulExtended, _) => {
                let operands = [self.integers(x?)?, self.integers(y?)?];
                let (low, high) = match op {
                    Spv::IAddCarry => (Binary::Add, "carry"),
                    Spv::ISubBorrow => (Binary::Sub, "borrow"),
                    Spv::UMulExtended => (Binary::Mul, "u_mul_hi"),
                    _ => (Binary::Mul, "s_mul_hi"),
                };
                let low = self.map(operands.clone(), |b, [x, y]| b.binary(low, x, y))?;
                [low, self.map(operands, |b, args| b.call(high, args))?].concat()
            }
            (Spv::Dot, _) => {
                let (x, y) = (self.floats(x?)?, self.floats(y?)?);
                let sum = dot(&mut self.b, &x, &y);
                self.narrow(ty?, vec![sum])?
            }
            (
                Spv::SDot
                | Spv::UDot
                | Spv::SUDot
                | Spv::SDotAccSat
                | Spv::UDotAccSat
                | Spv::SUDotAccSat,
                _,
            ) => {
                vec![self.integer_dot(op, inst)?]
            }
            (Spv::Any | Spv::All, _) => {
                let join = if op == Spv::Any {
                    Binary::Or
                } else {
                    Binary::And
                };
                // clang 22 passes the integers of OpenCL C's `any` and `all`, whose signs count.
                let lanes = self.lanes(x?)?;
                let sign = |b: &mut Builder, [x]: [Value; 1]| {
                    if b.ty(x) == Ty::Bool {
                        x
                    } else {
                        b.is_negative(x)
                    }
                };
                let lanes = self.map([lanes], sign)?.into_iter();
                lanes
                    .reduce(|all, lane| self.b.binary(join, all, lane))
                    .into_iter()
                    .collect()
            }
            (Spv::Select, _) => {
                let operands = [self.lanes(x?)?, self.lanes(y?)?, self.lanes(inst.word(4)?)?];
                self.map(operands, |b, [condition, yes, no]| {
                    b.select(condition, yes, no)
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn integer_dot(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Value> {
        let ty = self.lane_type(inst.word(0)?)?;
        let signed = [
            !matches!(op, Spv::UDot | Spv::UDotAccSat),
            matches!(op, Spv::SDot | Spv::SDotAccSat),
        ];
        let mut operands = [self.integers(inst.word(2)?)?, self.integers(inst.word(3)?)?];
        for lanes in &mut operands {
            // A scalar packs four bytes.
            if let [packed] = lanes[..] {
                *lanes = (0..4)
                    .map(|offset| self.b.part(packed, offset, Ty::I8))
                    .collect();
            }
        }
        let products = self.map(operands, |b, pair| {
            let [x, y] = [0, 1].map(|side| b.resize(pair[side], ty, signed[side]));
            b.binary(Binary::Mul, x, y)
        })?;
        let sum = products[1..].iter().fold(products[0], |sum, &product| {
            self.b.binary(Binary::Add, sum, product)
        });
        if matches!(op, Spv::SDot | Spv::UDot | Spv::SUDot) {
            return Ok(sum);
        }
        let accumulator = self.integer(inst.word(4)?, ty)?;
        Ok(self.b.call(
            if signed[0] { "s_add_sat" } else { "u_add_sat" },
            [sum, accumulator],
        ))
    }

    pub(super) fn comparison(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (x, y) = (inst.word(2), inst.word(3));
        if let Some((compare, swapped, negated)) = relation(op) {
            let operands = match compare {
                Compare::FEq | Compare::FLt | Compare::FLe => [self.floats(x?)?, self.floats(y?)?],
                _ => [self.lanes(x?)?, self.lanes(y?)?],
            };
            return self
                .map(operands, |b, pair| {
                    // After a compare-and-exchange, clang 22 compares floats as integers.
                    let by_bits = |ty: Ty| ty == Ty::Ptr || ty.is_float() && compare == Compare::Eq;
                    let [x, y] = pair.map(|v| if by_bits(b.ty(v)) { b.bits_of(v) } else { v });
                    let holds = if swapped {
                        b.compare(compare, y, x)
                    } else {
                        b.compare(compare, x, y)
                    };
                    b.immediate(Binary::Xor, holds, negated.into())
                })
                .map(Some);
        }
        Ok(Some(match op {
            Spv::FOrdNotEqual
            | Spv::LessOrGreater
            | Spv::FUnordEqual
            | Spv::Ordered
            | Spv::Unordered => {
                let operands = [self.floats(x?)?, self.floats(y?)?];
                let below = if matches!(op, Spv::Ordered | Spv::Unordered) {
                    Compare::FLe
                } else {
                    Compare::FLt
                };
                let negated = matches!(op, Spv::FUnordEqual | Spv::Unordered);
                self.map(operands, |b, [x, y]| {
                    let (less, greater) = (b.compare(below, x, y), b.compare(Compare::FLt, y, x));
                    let either = b.binary(Binary::Or, less, greater);
                    b.immediate(Binary::Xor, either, negated.into())
                })?
            }
            Spv::IsNan | Spv::IsInf | Spv::IsFinite | Spv::IsNormal | Spv::SignBitSet => {
                let operand = self.operand(x?)?;
                let mantissa = mantissa_bits(self.number(operand.ty)?);
                self.map([operand.lanes], |b, [x]| classify(b, op, x, mantissa))?
            }
            _ => return Ok(None),
        }))
    }
}

pub(super) fn mantissa_bits(float: Scalar) -> u32 {
    match float {
        Scalar::Double => 52,
        Scalar::Float => 23,
        _ => 10,
    }
}

/// Tests a float by its bits, which works for halves too.
pub(super) fn classify(b: &mut Builder, test: Spv, value: Value, mantissa_bits: u32) -> Value {
    let bits = b.bits_of(value);
    let magnitude_mask = b.ty(bits).mask() >> 1;
    let magnitude = b.immediate(Binary::And, bits, magnitude_mask);
    let infinity = b.like(bits, magnitude_mask >> mantissa_bits << mantissa_bits);
    match test {
        Spv::IsNan => b.compare(Compare::SLt, infinity, magnitude),
        Spv::IsInf => b.compare(Compare::Eq, magnitude, infinity),
        Spv::IsFinite => b.compare(Compare::SLt, magnitude, infinity),
        Spv::IsNormal => {
            let [above, range] =
                [magnitude, infinity].map(|v| b.immediate(Binary::Sub, v, 1 << mantissa_bits));
            b.compare(Compare::ULt, above, range)
        }
        _ => b.is_negative(bits),
    }
}

/// The sum of products of two lists that are not empty.
pub(super) fn dot(b: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let first = b.binary(Binary::FMul, x[0], y[0]);
    x.iter().zip(y).skip(1).fold(first, |sum, (&x, &y)| {
        b.emit(Op::Pure("mad"), b.ty(sum), &[x, y, sum])
    })
}
