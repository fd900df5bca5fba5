//! Simplifies an instruction as it is made, so that objects and offsets become plain constants.

use spirv::{Op as Spv, StorageClass};

use super::{Function, NULL, Op, Ty, Value};

/// How far a search for a lane follows a chain of insertions.
const INSERTIONS: usize = 32;

impl Function {
    /// A value that equals the instruction, if there is a simpler one. This may append code.
    pub fn fold(&mut self, op: Op, ty: Ty, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::COPY, &[x]) => Some(x),
            (Op::Core(Spv::Select), &[condition, yes, no]) => self.fold_select(condition, yes, no),
            (Op::Core(Spv::Bitcast) | Op::Convert(Spv::UConvert | Spv::SConvert, ..), &[x])
                if self[x].ty == ty =>
            {
                Some(x)
            }
            (Op::Core(Spv::Bitcast), &[x]) => match (self[x].op, &self[x].args[..]) {
                (Op::Const(bits), _) if bits == 0 || self[x].ty.lanes() == ty.lanes() => {
                    Some(self.constant(ty, bits))
                }
                (Op::Core(Spv::Bitcast), &[inner]) if self[inner].ty == ty => Some(inner),
                _ => None,
            },
            (Op::Core(Spv::LogicalNot), &[x]) => Some(self.constant(ty, !self.bits(x)?)),
            (Op::Convert(op @ (Spv::UConvert | Spv::SConvert), _, false), &[x]) => {
                let from = self[x].ty;
                self.map_constants(x, ty, |bits| match op {
                    Spv::SConvert => Some(from.signed(bits) as u64),
                    _ => Some(bits),
                })
            }
            (Op::Core(op), &[x, y]) if !self[x].ty.is_float() => self.fold_binary(op, ty, x, y),
            (Op::Extract(lane), &[x]) => self.fold_extract(x, lane),
            (Op::Insert(_), &[vector, x]) => match self.bits(vector) {
                _ if ty.lanes() == 1 => Some(x),
                Some(bits) if self.bits(x) == Some(bits) => Some(vector),
                _ => None,
            },
            (Op::Address, &[object]) => {
                let is_memory = self.objects[self.object(object)?].class().is_some();
                (!is_memory).then(|| self.zero(ty))
            }
            (Op::Space, &[object]) => {
                let flag = match self.objects[self.object(object)?].class() {
                    Some(StorageClass::Function) => 0,
                    Some(StorageClass::Workgroup) => 1,
                    _ => 2,
                };
                Some(self.constant(ty, flag))
            }
            _ => None,
        }
    }

    fn fold_select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let ty = self[yes].ty;
        match (self.bits(condition), self.bits(yes), self.bits(no)) {
            _ if yes == no => Some(yes),
            (Some(holds), ..) => Some(if holds == 1 { yes } else { no }),
            (_, Some(1), Some(0)) if ty.is_bool() => Some(condition),
            (_, Some(0), Some(1)) if ty.is_bool() => {
                Some(self.emit(Op::Core(Spv::LogicalNot), ty, &[condition]))
            }
            _ => None,
        }
    }

    /// Applies `f` to a constant, or to both of the constants that a selection chooses between. A
    /// boolean that was kept as a number is such a selection.
    fn map_constants(&mut self, x: Value, ty: Ty, f: impl Fn(u64) -> Option<u64>) -> Option<Value> {
        match (self[x].op, &self[x].args[..]) {
            (Op::Const(bits), _) => Some(self.constant(ty, f(bits)?)),
            (Op::Core(Spv::Select), &[condition, yes, no]) => {
                let (yes, no) = (f(self.bits(yes)?)?, f(self.bits(no)?)?);
                let (yes, no) = (self.constant(ty, yes), self.constant(ty, no));
                Some(self.select(condition, yes, no))
            }
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: Spv, ty: Ty, x: Value, y: Value) -> Option<Value> {
        use Spv::*;
        let of = self[x].ty;
        let commutes = matches!(
            op,
            IAdd | IMul | BitwiseAnd | BitwiseOr | LogicalAnd | LogicalOr | IEqual | INotEqual
        );
        let Some(right) = self.bits(y) else {
            return match commutes && self.bits(x).is_some() {
                true => Some(self.emit(Op::Core(op), ty, &[y, x])),
                false => self.fold_addresses(op, x, y),
            };
        };
        if let Some(folded) = self.map_constants(x, ty, |left| evaluate(op, of, left, right)) {
            return Some(folded);
        }
        match (op, right, self[x].op, &self[x].args[..]) {
            (IAdd | ISub | BitwiseOr | BitwiseXor | LogicalOr, 0, ..)
            | (IMul | UDiv | SDiv | LogicalAnd, 1, ..) => Some(x),
            (IMul | BitwiseAnd | LogicalAnd, 0, ..) | (LogicalOr, 1, ..) => Some(y),
            (LogicalNotEqual, 1, ..) => Some(self.emit(Op::Core(LogicalNot), ty, &[x])),
            (IAdd, _, Op::Core(IAdd), &[inner, earlier]) => {
                let sum = self.bits(earlier)?.wrapping_add(right);
                Some(self.immediate(IAdd, inner, sum))
            }
            // Only a buffer can be at the address zero.
            (IEqual | INotEqual, 0, Op::Address, &[object]) => {
                let is_buffer = self.objects[self.object(object)?].is_buffer();
                (!is_buffer).then(|| self.constant(ty, (op == INotEqual).into()))
            }
            _ => None,
        }
    }

    /// Two addresses within one object are compared and subtracted by their offsets.
    fn fold_addresses(&mut self, op: Spv, x: Value, y: Value) -> Option<Value> {
        let op = match op {
            Spv::ISub | Spv::IEqual | Spv::INotEqual => op,
            Spv::ULessThan => Spv::SLessThan,
            Spv::ULessThanEqual => Spv::SLessThanEqual,
            Spv::UGreaterThan => Spv::SGreaterThan,
            Spv::UGreaterThanEqual => Spv::SGreaterThanEqual,
            _ => return None,
        };
        let ((first, x), (second, y)) = (self.split_address(x)?, self.split_address(y)?);
        (first == second && self.object(first) != Some(NULL)).then(|| self.binary(op, x, y))
    }

    /// The object and the offset of an address.
    fn split_address(&mut self, address: Value) -> Option<(Value, Value)> {
        match (self[address].op, &self[address].args[..]) {
            (Op::Address, &[object]) => Some((object, self.zero(Ty::U64))),
            (Op::Core(Spv::IAdd), &[base, offset]) if self[base].op == Op::Address => {
                Some((self[base].args[0], offset))
            }
            _ => None,
        }
    }

    fn fold_extract(&mut self, mut vector: Value, lane: u8) -> Option<Value> {
        let ty = self[vector].ty.element();
        if self[vector].ty == ty {
            return Some(vector);
        }
        for _ in 0..INSERTIONS {
            match self[vector].op {
                Op::Const(bits) => return Some(self.constant(ty, bits)),
                Op::Insert(at) if at == lane => return Some(self[vector].args[1]),
                Op::Insert(_) => vector = self[vector].args[0],
                _ => break,
            }
        }
        None
    }
}

/// The result of an operation on two constants of type `ty`, before it is cut to its width.
fn evaluate(op: Spv, ty: Ty, x: u64, y: u64) -> Option<u64> {
    use Spv::*;
    let (signed_x, signed_y, amount) = (ty.signed(x), ty.signed(y), y % u64::from(ty.bits()));
    let divisor = if y == 0 { 1 } else { signed_y };
    Some(match op {
        IAdd => x.wrapping_add(y),
        ISub => x.wrapping_sub(y),
        IMul => x.wrapping_mul(y),
        UDiv => x / y.max(1),
        UMod => x % y.max(1),
        SDiv => signed_x.wrapping_div(divisor) as u64,
        SRem => signed_x.wrapping_rem(divisor) as u64,
        BitwiseAnd | LogicalAnd => x & y,
        BitwiseOr | LogicalOr => x | y,
        BitwiseXor | LogicalNotEqual => x ^ y,
        ShiftLeftLogical => x << amount,
        ShiftRightLogical => x >> amount,
        ShiftRightArithmetic => (signed_x >> amount) as u64,
        IEqual | LogicalEqual => (x == y).into(),
        INotEqual => (x != y).into(),
        ULessThan => (x < y).into(),
        ULessThanEqual => (x <= y).into(),
        UGreaterThan => (x > y).into(),
        UGreaterThanEqual => (x >= y).into(),
        SLessThan => (signed_x < signed_y).into(),
        SLessThanEqual => (signed_x <= signed_y).into(),
        SGreaterThan => (signed_x > signed_y).into(),
        SGreaterThanEqual => (signed_x >= signed_y).into(),
        _ => return None,
    })
}
