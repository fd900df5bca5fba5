//! Folds constants and identities: as much as specialisation, the promotion of variables and the
//! analysis of strides need. The engine's compiler does the rest.

use super::{Binary, Compare, Function, Op, Ty, Value};

/// An earlier value that equals `value`, if there is one. It may also rewrite `value` in place.
pub(in crate::translate) fn fold(function: &mut Function, value: Value) -> Option<Value> {
    let (op, ty) = (function[value].op, function[value].ty);
    if let Some(bits) = evaluate(function, value, |arg| function.bits(arg)) {
        return Some(function.constant(ty, bits));
    }
    let &a = function[value].args.first()?;
    match (op, &function[value].args[1..]) {
        (Op::Binary(op), &[b]) => binary(function, value, op, a, b),
        (Op::Compare(Compare::Eq), &[b]) => equality(function, value, a, b),
        (Op::Select, &[yes, no]) => select(function, value, a, yes, no),
        (Op::ZeroExtend | Op::SignExtend | Op::Truncate, []) => resize(function, value, a),
        (Op::Bitcast, []) if function[a].ty == ty => Some(a),
        (Op::Bitcast, []) if function[a].op == Op::Bitcast => {
            function[value].args[0] = function[a].args[0];
            fold(function, value)
        }
        // Arithmetic on halves then never leaves floats between its steps.
        (Op::Pure("from_half"), []) if function[a].op == Op::Pure("to_half") => {
            let &exact = function[a].args.first()?;
            if !function[exact].ty.is_float() {
                return None;
            }
            rewrite(function, value, Op::Pure("nearest_half"), &[exact])
        }
        (Op::Offset, &[b]) => {
            let (base, offset) = function.split_address(a);
            let total = offset.wrapping_add(function.bits(b)?);
            if total == 0 {
                return Some(base);
            }
            let total = function.constant(Ty::I64, total);
            rewrite(function, value, op, &[base, total])
        }
        _ => None,
    }
}

/// The bits of an integer or boolean instruction, if `known` has those of the arguments it needs.
pub(in crate::translate) fn evaluate(
    function: &Function,
    value: Value,
    known: impl Fn(Value) -> Option<u64>,
) -> Option<u64> {
    let inst = &function[value];
    let arg = |index: usize| known(*inst.args.get(index)?);
    let (from, x) = (function[*inst.args.first()?].ty, arg(0)?);
    let bits = match inst.op {
        Op::Binary(op) => arithmetic(op, inst.ty, x, arg(1)?)?,
        Op::Compare(Compare::Eq) => (x == arg(1)?).into(),
        Op::Compare(Compare::ULt) => (x < arg(1)?).into(),
        Op::Compare(Compare::SLt) => (from.signed(x) < from.signed(arg(1)?)).into(),
        Op::Select => arg(if x != 0 { 1 } else { 2 })?,
        Op::ZeroExtend | Op::Truncate | Op::Bitcast => x,
        Op::SignExtend => from.signed(x) as u64,
        _ => return None,
    };
    Some(bits & inst.ty.mask())
}

/// The boolean of which `value` is the opposite.
pub(in crate::translate) fn negated(function: &Function, value: Value) -> Option<Value> {
    with_constant(function, value, Binary::Xor)
        .filter(|&(_, bits)| bits == 1 && function[value].ty == Ty::Bool)
        .map(|(inner, _)| inner)
}

/// The operands of `value`, if it is `op` with a constant on the right.
fn with_constant(function: &Function, value: Value, op: Binary) -> Option<(Value, u64)> {
    match function[value].args[..] {
        [a, b] if function[value].op == Op::Binary(op) => Some((a, function.bits(b)?)),
        _ => None,
    }
}

/// Changes the instruction, which then equals no earlier value.
fn rewrite(function: &mut Function, value: Value, op: Op, args: &[Value]) -> Option<Value> {
    (function[value].op, function[value].args) = (op, args.to_vec());
    None
}

fn binary(function: &mut Function, value: Value, op: Binary, a: Value, b: Value) -> Option<Value> {
    use Binary::*;
    let ty = function[value].ty;
    let (a, b) = match function.bits(a) {
        Some(_) if is_commutative(op) => (b, a),
        _ => (a, b),
    };
    function[value].args.copy_from_slice(&[a, b]);
    // Operands of the wrong type stay as they are, for `verify` to find.
    let right = function.bits(b).filter(|_| function[b].ty == ty)?;
    let (op, right) = match op {
        Sub => (Add, right.wrapping_neg() & ty.mask()),
        _ => (op, right),
    };
    let (a, right) = match with_constant(function, a, op) {
        Some((inner, first)) if is_commutative(op) => {
            (inner, arithmetic(op, ty, first, right)? & ty.mask())
        }
        _ => (a, right),
    };
    if is_identity(op, ty, right) {
        return Some(a);
    }
    if let Some((condition, yes, no)) = two_valued(function, a)
        && let [Some(yes), Some(no)] = [yes, no].map(|bits| arithmetic(op, ty, bits, right))
    {
        let [yes, no] = [yes, no].map(|bits| function.constant(ty, bits));
        return rewrite(function, value, Op::Select, &[condition, yes, no]);
    }
    let b = function.constant(ty, right);
    match op {
        Mul | And if right == 0 => Some(b),
        Or if right == ty.mask() => Some(b),
        _ => rewrite(function, value, Op::Binary(op), &[a, b]),
    }
}

/// The condition that alone decides `value`, and the bits of `value` if it holds and if not.
fn two_valued(function: &Function, value: Value) -> Option<(Value, u64, u64)> {
    match (function[value].op, &function[value].args[..]) {
        (Op::Select, &[condition, yes, no]) if function[condition].ty == Ty::Bool => {
            Some((condition, function.bits(yes)?, function.bits(no)?))
        }
        (Op::ZeroExtend, &[condition]) if function[condition].ty == Ty::Bool => {
            Some((condition, 1, 0))
        }
        _ => None,
    }
}

/// Finds the condition again where C has turned it into an integer and tested that.
fn equality(function: &mut Function, value: Value, a: Value, b: Value) -> Option<Value> {
    let ((condition, yes, no), bits) = (two_valued(function, a)?, function.bits(b)?);
    let [yes, no] = [yes, no].map(|side| function.constant(Ty::Bool, (side == bits).into()));
    rewrite(function, value, Op::Select, &[condition, yes, no]);
    fold(function, value)
}

fn select(
    function: &mut Function,
    value: Value,
    condition: Value,
    yes: Value,
    no: Value,
) -> Option<Value> {
    if let Some(bits) = function.bits(condition) {
        return Some(if bits != 0 { yes } else { no });
    }
    if yes == no {
        return Some(yes);
    }
    let (condition, yes, no) = match negated(function, condition) {
        Some(opposite) => (opposite, no, yes),
        None => (condition, yes, no),
    };
    let is_boolean = function[value].ty == Ty::Bool;
    let (op, other) = match (function.bits(yes), function.bits(no)) {
        (Some(0), Some(1)) if is_boolean => (Binary::Xor, no),
        (_, Some(0)) if is_boolean => (Binary::And, yes),
        (Some(1), _) if is_boolean => (Binary::Or, no),
        _ => return rewrite(function, value, Op::Select, &[condition, yes, no]),
    };
    rewrite(function, value, Op::Binary(op), &[condition, other]);
    fold(function, value)
}

fn resize(function: &mut Function, value: Value, a: Value) -> Option<Value> {
    let (op, ty) = (function[value].op, function[value].ty);
    if !ty.is_integer() || !function[a].ty.is_integer() {
        return None;
    }
    if let Some((condition, yes, no)) = two_valued(function, a) {
        let (yes, no) = (
            evaluate(function, value, |_| Some(yes))?,
            evaluate(function, value, |_| Some(no))?,
        );
        let [yes, no] = [yes, no].map(|bits| function.constant(ty, bits));
        return rewrite(function, value, Op::Select, &[condition, yes, no]);
    }
    let &source = function[a].args.first()?;
    let merged = match (function[a].op, op) {
        (Op::ZeroExtend | Op::SignExtend, Op::Truncate) if function[source].ty == ty => {
            return Some(source);
        }
        (Op::ZeroExtend | Op::SignExtend, Op::Truncate)
            if function[source].ty.bits() > ty.bits() =>
        {
            Op::Truncate
        }
        (first @ (Op::ZeroExtend | Op::SignExtend), Op::Truncate) => first,
        (Op::ZeroExtend, Op::SignExtend) => Op::ZeroExtend,
        (first, second) if first == second => first,
        _ => return None,
    };
    rewrite(function, value, merged, &[source])
}

/// These are associative too.
pub(in crate::translate) fn is_commutative(op: Binary) -> bool {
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

fn arithmetic(op: Binary, ty: Ty, x: u64, y: u64) -> Option<u64> {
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
