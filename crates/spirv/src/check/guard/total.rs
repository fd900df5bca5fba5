//! Gives shifts and divisions operands for which SPIR-V defines them.

use spirv::Op as Spv;

use crate::check::ir::{Function, Op};
use crate::error::Result;

pub(super) fn define_operations(function: &mut Function) -> Result<()> {
    function.expand(|f, value| {
        let (Op::Core(op), &[x, y]) = (f[value].op, &f[value].args[..]) else {
            return Ok(None);
        };
        let ty = f[y].ty;
        let divide = |f: &mut Function, is_undefined| {
            let one = f.constant(ty, 1);
            let divisor = f.select(is_undefined, one, y);
            f.binary(op, x, divisor)
        };
        Ok(Some(match op {
            Spv::ShiftLeftLogical | Spv::ShiftRightLogical | Spv::ShiftRightArithmetic => {
                let amount = f.immediate(Spv::BitwiseAnd, y, u64::from(ty.bits() - 1));
                f.binary(op, x, amount)
            }
            Spv::UDiv | Spv::UMod => {
                let is_zero = f.immediate(Spv::IEqual, y, 0);
                divide(f, is_zero)
            }
            // The least number divided by -1 overflows, so that divisor becomes a multiplication.
            Spv::SDiv | Spv::SRem => {
                let next = f.immediate(Spv::IAdd, y, 1);
                let is_special = f.immediate(Spv::ULessThan, next, 2);
                let (result, one) = (divide(f, is_special), f.constant(ty, 1));
                let negates = f.immediate(Spv::IEqual, next, 0);
                let sign = f.select(negates, y, one);
                if op == Spv::SDiv {
                    f.binary(Spv::IMul, result, sign)
                } else {
                    result
                }
            }
            _ => return Ok(None),
        }))
    })
}
