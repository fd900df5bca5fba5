//! Arithmetic, logic, comparisons and conversions, each with the types that it takes.

use spirv::{FPRoundingMode, Op as Spv, OpenclStd100Op as Cl};

use super::values::{TypeTest, expect};
use super::{Lowerer, Parts};
use crate::Scalar;
use crate::binary::{Id, Instruction};
use crate::check::ir::{Op, Ty, Value};
use crate::error::Result;

/// The rule for an instruction whose operands all have one type: their number, the test for that
/// type, and whether the result is of booleans and not of the same.
fn rule(op: Spv) -> Option<(usize, TypeTest, bool)> {
    use Spv::*;
    Some(match op {
        IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | BitwiseAnd | BitwiseOr | BitwiseXor => {
            (2, Ty::is_integer, false)
        }
        Not | BitReverse => (1, Ty::is_integer, false),
        FAdd | FSub | FMul | FDiv | FRem | FMod => (2, Ty::is_float, false),
        FNegate => (1, Ty::is_float, false),
        LogicalAnd | LogicalOr | LogicalEqual | LogicalNotEqual => (2, Ty::is_bool, false),
        LogicalNot => (1, Ty::is_bool, false),
        IEqual | INotEqual | ULessThan | ULessThanEqual | UGreaterThan | UGreaterThanEqual
        | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual => {
            (2, Ty::is_integer, true)
        }
        FOrdEqual
        | FOrdNotEqual
        | FOrdLessThan
        | FOrdLessThanEqual
        | FOrdGreaterThan
        | FOrdGreaterThanEqual
        | FUnordEqual
        | FUnordNotEqual
        | FUnordLessThan
        | FUnordLessThanEqual
        | FUnordGreaterThan
        | FUnordGreaterThanEqual
        | Ordered
        | Unordered => (2, Ty::is_float, true),
        IsNan | IsInf | IsFinite | IsNormal | SignBitSet => (1, Ty::is_float, true),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn arithmetic(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        use Spv::*;
        let (result, x, y) = (inst.word(0), inst.word(2), inst.word(3));
        let value = match op {
            _ if rule(op).is_some() => self.regular(op, inst.rest(2))?,
            LessOrGreater => self.regular(FOrdNotEqual, inst.rest(2))?,
            VectorTimesScalar => self.regular(FMul, inst.rest(2))?,
            SNegate => {
                let x = self.integers(x?)?;
                let zero = self.f.zero(self.f[x].ty);
                self.f.binary(ISub, zero, x)
            }
            SMod => self.floored_remainder(inst.rest(2), y?)?,
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
                let (x, amount) = (self.integers(x?)?, self.integers(y?)?);
                let ty = self.f[x].ty;
                expect(self.f[amount].ty.lanes() == ty.lanes())?;
                let amount = self.f.resize(amount, ty, false);
                self.f.binary(op, x, amount)
            }
            BitCount => {
                let (x, ty) = (self.integers(x?)?, self.plain_type(result?)?);
                let count = self.f.emit(Op::Extended(Cl::popcount), self.f[x].ty, &[x]);
                self.convert(UConvert, count, ty, None, false)?
            }
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => {
                return self.with_high_part(op, x?, y?).map(Some);
            }
            Any | All => {
                let x = self.value(x?)?;
                expect(self.f[x].ty.is_bool())?;
                let join = if op == Any { LogicalOr } else { LogicalAnd };
                let lanes = self.f.lanes(x);
                lanes[1..]
                    .iter()
                    .fold(lanes[0], |all, &lane| self.f.binary(join, all, lane))
            }
            Dot => {
                let x = self.value(x?)?;
                let ty = self.f[x].ty;
                expect(ty.is_float() && (2..=4).contains(&ty.lanes()))?;
                let y = self.value_of(y?, ty)?;
                self.f.emit(Op::Core(Dot), ty.element(), &[x, y])
            }
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => {
                self.integer_dot(op, inst)?
            }
            Bitcast => {
                let (x, ty) = (self.value(x?)?, self.plain_type(result?)?);
                let from = self.f[x].ty;
                expect(!from.is_bool() && !ty.is_bool() && from.bytes() == ty.bytes())?;
                self.f.bitcast(x, ty)
            }
            UConvert | SConvert | SatConvertSToU | SatConvertUToS | ConvertFToS | ConvertFToU
            | ConvertSToF | ConvertUToF | FConvert => {
                let (x, ty) = (self.value(x?)?, self.plain_type(result?)?);
                let decorations = self.module.decorations(inst.word(1)?);
                self.convert(op, x, ty, decorations.rounding, decorations.saturated)?
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![value]))
    }

    pub(super) fn integers(&mut self, id: Id) -> Result<Value> {
        let value = self.value(id)?;
        expect(self.f[value].ty.is_integer()).map(|()| value)
    }

    /// Lowers an instruction that has a [`rule`].
    pub(super) fn regular(&mut self, op: Spv, ids: &[Id]) -> Result<Value> {
        let (count, takes, compares) = rule(op).expect("the caller names one that has a rule");
        expect(ids.len() == count)?;
        let first = self.value(ids[0])?;
        let ty = self.f[first].ty;
        expect(takes(ty))?;
        let args: Vec<_> = ids
            .iter()
            .map(|&id| self.value_of(id, ty))
            .collect::<Result<_>>()?;
        let result = if compares { Ty::Bool(ty.lanes()) } else { ty };
        Ok(self.f.emit(Op::Core(op), result, &args))
    }

    pub(super) fn convert(
        &mut self,
        op: Spv,
        x: Value,
        to: Ty,
        rounding: Option<FPRoundingMode>,
        saturates: bool,
    ) -> Result<Value> {
        let from = self.f[x].ty;
        let (is_right, rounding, saturates) = match op {
            Spv::UConvert | Spv::SConvert => {
                (from.is_integer() && to.is_integer(), None, saturates)
            }
            Spv::SatConvertSToU | Spv::SatConvertUToS => {
                (from.is_integer() && to.is_integer(), None, false)
            }
            Spv::ConvertFToS | Spv::ConvertFToU => {
                (from.is_float() && to.is_integer(), rounding, true)
            }
            Spv::FConvert if from == to => return Ok(x),
            Spv::FConvert => (from.is_float() && to.is_float(), rounding, false),
            _ => (from.is_integer() && to.is_float(), rounding, false),
        };
        expect(is_right && from.lanes() == to.lanes())?;
        Ok(self.f.emit(Op::Convert(op, rounding, saturates), to, &[x]))
    }

    /// The remainder that has the sign of the divisor.
    fn floored_remainder(&mut self, ids: &[Id], divisor: Id) -> Result<Value> {
        let rest = self.regular(Spv::SRem, ids)?;
        let divisor = self.value_of(divisor, self.f[rest].ty)?;
        let signs = self.f.binary(Spv::BitwiseXor, rest, divisor);
        let (differ, is_left) = (
            self.f.immediate(Spv::SLessThan, signs, 0),
            self.f.immediate(Spv::INotEqual, rest, 0),
        );
        let (turns, turned) = (
            self.f.and(differ, is_left),
            self.f.binary(Spv::IAdd, rest, divisor),
        );
        Ok(self.f.select(turns, turned, rest))
    }

    /// A sum, difference or product, and what does not fit into it.
    pub(super) fn with_high_part(&mut self, op: Spv, x: Id, y: Id) -> Result<Parts> {
        let x = self.integers(x)?;
        let ty = self.f[x].ty;
        let y = self.value_of(y, ty)?;
        let (low, carries) = match op {
            Spv::IAddCarry => {
                let sum = self.f.binary(Spv::IAdd, x, y);
                (sum, self.f.binary(Spv::ULessThan, sum, x))
            }
            Spv::ISubBorrow => (
                self.f.binary(Spv::ISub, x, y),
                self.f.binary(Spv::ULessThan, x, y),
            ),
            _ => {
                let high = if op == Spv::UMulExtended {
                    Cl::u_mul_hi
                } else {
                    Cl::s_mul_hi
                };
                let low = self.f.binary(Spv::IMul, x, y);
                return Ok(vec![low, self.f.emit(Op::Extended(high), ty, &[x, y])]);
            }
        };
        Ok(vec![low, self.f.one_if(carries, ty)])
    }

    /// The sum wraps, where SPIR-V leaves an overflow undefined.
    fn integer_dot(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Value> {
        let ty = self.plain_type(inst.word(0)?)?;
        let [x, y] = [self.integers(inst.word(2)?)?, self.integers(inst.word(3)?)?];
        let of = self.f[x].ty;
        expect(ty.is_index() && self.f[y].ty == of && (of == Ty::U32 || of.lanes() > 1))?;
        let plain = match op {
            Spv::SDotAccSat => Spv::SDot,
            Spv::UDotAccSat => Spv::UDot,
            Spv::SUDotAccSat => Spv::SUDot,
            _ => op,
        };
        let sum = if ty == Ty::U32 && (of == Ty::U32 || of == Ty::Number(Scalar::Int8, 4)) {
            let packed = [x, y].map(|bytes| self.f.bitcast(bytes, Ty::U32));
            self.f.emit(Op::Core(plain), ty, &packed)
        } else {
            let [x, y] =
                [(x, plain != Spv::UDot), (y, plain == Spv::SDot)].map(|(v, is_signed)| {
                    let v = if of == Ty::U32 {
                        self.f.bitcast(v, Ty::U8.with_lanes(4))
                    } else {
                        v
                    };
                    self.f
                        .resize(v, ty.with_lanes(self.f[v].ty.lanes()), is_signed)
                });
            let products = self.f.binary(Spv::IMul, x, y);
            let lanes = self.f.lanes(products);
            lanes[1..]
                .iter()
                .fold(lanes[0], |sum, &lane| self.f.binary(Spv::IAdd, sum, lane))
        };
        if plain == op {
            return Ok(sum);
        }
        let add = if plain == Spv::UDot {
            Cl::u_add_sat
        } else {
            Cl::s_add_sat
        };
        let accumulator = self.value_of(inst.word(4)?, ty)?;
        Ok(self.f.emit(Op::Extended(add), ty, &[sum, accumulator]))
    }
}
