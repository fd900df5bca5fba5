//! Folds constants and identities: as much as specialisation, the promotion of variables and the
//! analysis of strides need. The engine's compiler does the rest.

use super::{Binary, Compare, Function, Op, Ty, Value};

/// An earlier value that equals `value`, if there is one. It may also rewrite `value` in place.
pub(in crate::translate) fn fold(function: &mut Function, value: Value) -> Option<Value> {
    let (op, ty) = (function[value].op, function[value].ty);
    let &a = function[value].args.first()?;
    let second = function[value].args.get(1).copied();
    let (from, x) = (function[a].ty, function.bits(a));
    let y = second.and_then(|b| function.bits(b));
    let bits = match op {
        Op::Binary(op) => match (x, y) {
            (Some(x), Some(y)) => evaluate(op, ty, x, y)?,
            (Some(_), None) if is_commutative(op) => {
                function[value].args.swap(0, 1);
                return fold(function, value);
            }
            (None, Some(y)) if is_identity(op, ty, y) => return Some(a),
            (None, Some(0)) if matches!(op, Binary::Mul | Binary::And) => 0,
            _ => return None,
        },
        Op::Compare(Compare::Eq) => (x? == y?).into(),
        Op::Compare(Compare::ULt) => (x? < y?).into(),
        Op::Compare(Compare::SLt) => (from.signed(x?) < from.signed(y?)).into(),
        Op::Select => return Some(function[value].args[if x? != 0 { 1 } else { 2 }]),
        Op::ZeroExtend | Op::Truncate => x?,
        Op::SignExtend => from.signed(x?) as u64,
        Op::Bitcast if from == ty => return Some(a),
        Op::Bitcast if function[a].op == Op::Bitcast => {
            function[value].args[0] = function[a].args[0];
            return fold(function, value);
        }
        Op::Bitcast => x?,
        // Arithmetic on halves then never leaves floats between its steps.
        Op::Pure("from_half") if function[a].op == Op::Pure("to_half") => {
            let &exact = function[a].args.first()?;
            if function[exact].ty.is_float() {
                (function[value].op, function[value].args) =
                    (Op::Pure("nearest_half"), vec![exact]);
            }
            return None;
        }
        Op::Offset => {
            let (base, offset) = function.split_address(a);
            let total = offset.wrapping_add(y?);
            if total == 0 {
                return Some(base);
            }
            function[value].args = vec![base, function.constant(Ty::I64, total)];
            return None;
        }
        _ => return None,
    };
    Some(function.constant(ty, bits))
}

fn is_commutative(op: Binary) -> bool {
    use Binary::*;
    matches!(op, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax)
}

fn is_identity(op: Binary, ty: Ty, right: u64) -> bool {
    use Binary::*;
    match op {
        Add | Sub | Or | Xor | Shl | LShr | AShr => right == 0,
        Mul | UDiv | SDiv => right == 1,
        And => right == ty.mask(),
        _ => false,
    }
}

fn evaluate(op: Binary, ty: Ty, x: u64, y: u64) -> Option<u64> {
    use Binary::*;
    let (signed_x, signed_y) = (ty.signed(x), ty.signed(y));
    let amount = y % u64::from(ty.bits());
    Some(match op {
        Add => x.wrapping_add(y),
        Sub => x.wrapping_sub(y),
        Mul => x.wrapping_mul(y),
        UDiv => x.checked_div(y)?,
        SDiv => signed_x.checked_div(signed_y)? as u64,
        URem => x.checked_rem(y)?,
        SRem => signed_x.checked_rem(signed_y)? as u64,
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Shl => x << amount,
        LShr => x >> amount,
        AShr => (signed_x >> amount) as u64,
        UMin => x.min(y),
        UMax => x.max(y),
        SMin => signed_x.min(signed_y) as u64,
        SMax => signed_x.max(signed_y) as u64,
        FAdd | FSub | FMul | FDiv => return None,
    })
}
