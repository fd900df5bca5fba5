//! Rough costs of instructions, by which passes decide what to copy and what to run in vain.

use crate::translate::ir::{Binary, Function, Op, Value};

/// The cost of what takes a call, or many instructions. A plain operation costs 1.
const EXPENSIVE: usize = 16;

pub(super) fn cost(function: &Function, value: Value) -> usize {
    use Binary::*;
    let inst = &function[value];
    let by_constant = || function.bits(inst.args[1]).is_some();
    match inst.op {
        // The offset becomes part of an access.
        Op::Offset if by_constant() => 0,
        Op::Binary(UDiv | SDiv | URem | SRem) if by_constant() => 3,
        Op::Binary(UDiv | SDiv | URem | SRem | FDiv) => 8,
        Op::Pure(
            "mad" | "fma" | "negate" | "fabs" | "fmin" | "fmax" | "s_abs" | "u_abs" | "widen"
            | "narrow" | "s_to_f32" | "u_to_f32" | "s_to_f64" | "u_to_f64" | "component",
        ) => 1,
        Op::Pure("from_half" | "to_half" | "nearest_half" | "to_s32" | "to_u32" | "fclamp") => 3,
        Op::Pure(_) | Op::Effect(_) => EXPENSIVE,
        _ => 1,
    }
}

/// Whether `value` may run where its result is not wanted, and costs little there.
pub(super) fn is_cheap(function: &Function, value: Value) -> bool {
    function[value].op.is_pure() && cost(function, value) <= 3
}
