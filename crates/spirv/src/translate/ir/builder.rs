//! Appends instructions to a block, folding them as it goes.
//!
//! It takes operands of any type; `verify` finds the mismatches of a malformed module afterwards.

use super::{Access, Binary, BlockId, Compare, Edge, Exit, Function, Op, Scope, Ty, Value, fold};

#[derive(Debug)]
pub(in crate::translate) struct Builder {
    pub function: Function,
    pub block: BlockId,
}

impl Builder {
    pub fn ty(&self, value: Value) -> Ty {
        self.function[value].ty
    }

    pub fn emit(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.function.add(op, ty, args.to_vec());
        fold(&mut self.function, value).unwrap_or_else(|| {
            self.function.blocks[self.block].insts.push(value);
            value
        })
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    /// A constant of the type of `like`.
    pub fn like(&mut self, like: Value, bits: u64) -> Value {
        self.constant(self.ty(like), bits)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// `binary` with a constant on the right.
    pub fn immediate(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.like(a, bits);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.immediate(Binary::Xor, value, u64::MAX)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), Ty::Bool, &[a, b])
    }

    pub fn is_zero(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0);
        self.compare(Compare::Eq, value, zero)
    }

    pub fn is_nonzero(&mut self, value: Value) -> Value {
        let zero = self.is_zero(value);
        self.not(zero)
    }

    pub fn is_negative(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0);
        self.compare(Compare::SLt, value, zero)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Select, self.ty(yes), &[condition, yes, no])
    }

    /// `choices[index]`, or the first if there is no such choice.
    pub fn choose(&mut self, index: Value, choices: &[Value]) -> Option<Value> {
        let mut chosen = *choices.first()?;
        for (position, &choice) in choices.iter().enumerate().skip(1) {
            let position = self.like(index, position as u64);
            let here = self.compare(Compare::Eq, index, position);
            chosen = self.select(here, choice, chosen);
        }
        Some(chosen)
    }

    /// An integer at another width.
    pub fn resize(&mut self, value: Value, ty: Ty, signed: bool) -> Value {
        let op = match (ty.bits().cmp(&self.ty(value).bits()), signed) {
            (std::cmp::Ordering::Equal, _) => return value,
            (std::cmp::Ordering::Less, _) => Op::Truncate,
            (_, true) => Op::SignExtend,
            (_, false) => Op::ZeroExtend,
        };
        self.emit(op, ty, &[value])
    }

    pub fn bitcast(&mut self, value: Value, ty: Ty) -> Value {
        self.emit(Op::Bitcast, ty, &[value])
    }

    /// The bits of any scalar, as an integer of its size.
    pub fn bits_of(&mut self, value: Value) -> Value {
        match self.ty(value) {
            Ty::Bool => self.resize(value, Ty::I8, false),
            ty => self.bitcast(value, Ty::integer(ty.bytes())),
        }
    }

    /// The low bits of an integer as a `ty`.
    pub fn reinterpret(&mut self, bits: Value, ty: Ty) -> Value {
        let sized = self.resize(bits, Ty::integer(ty.bytes()), false);
        if ty == Ty::Bool {
            self.is_nonzero(sized)
        } else {
            self.bitcast(sized, ty)
        }
    }

    /// The `ty` whose bytes are those of `parts`, each given with its offset.
    pub fn join(&mut self, parts: &[(Value, u64)], ty: Ty) -> Value {
        let wide = Ty::integer(ty.bytes());
        let mut joined = self.constant(wide, 0);
        for &(part, offset) in parts {
            let bits = self.bits_of(part);
            let bits = self.resize(bits, wide, false);
            let placed = self.immediate(Binary::Shl, bits, 8 * offset);
            joined = self.binary(Binary::Or, placed, joined);
        }
        self.reinterpret(joined, ty)
    }

    /// The `ty` that starts `offset` bytes into `value`.
    pub fn part(&mut self, value: Value, offset: u64, ty: Ty) -> Value {
        let bits = self.bits_of(value);
        let shifted = self.immediate(Binary::LShr, bits, 8 * offset);
        self.reinterpret(shifted, ty)
    }

    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Ty::I64, bytes);
        self.emit(Op::Offset, Ty::Ptr, &[pointer, bytes])
    }

    /// `pointer + index * stride`, with a signed index of any width.
    pub fn index(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        let index = self.resize(index, Ty::I64, true);
        let bytes = self.immediate(Binary::Mul, index, stride);
        self.emit(Op::Offset, Ty::Ptr, &[pointer, bytes])
    }

    pub fn load(&mut self, pointer: Value, ty: Ty, access: Access) -> Value {
        if ty == Ty::Bool {
            let byte = self.load(pointer, Ty::I8, access);
            return self.is_nonzero(byte);
        }
        self.emit(Op::Load(access), ty, &[pointer])
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) {
        let value = if self.ty(value) == Ty::Bool {
            self.bits_of(value)
        } else {
            value
        };
        self.emit(Op::Store(access), Ty::Void, &[pointer, value]);
    }

    /// A pure helper whose result has the type of its first argument.
    pub fn call<const N: usize>(&mut self, name: &'static str, args: [Value; N]) -> Value {
        self.emit(Op::Pure(name), self.ty(args[0]), &args)
    }

    pub fn end(&mut self, exit: Exit, edges: Vec<Edge>) {
        let block = &mut self.function.blocks[self.block];
        (block.exit, block.edges) = (exit, edges);
    }

    pub fn barrier(&mut self, scope: Scope) {
        let next = self.function.add_block();
        self.end(Exit::Barrier(scope), vec![Edge::to(next)]);
        self.block = next;
    }

    /// Runs what `body` builds only where `condition` holds.
    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let (inside, after) = (self.function.add_block(), self.function.add_block());
        self.end(
            Exit::Switch(condition, vec![1]),
            vec![Edge::to(inside), Edge::to(after)],
        );
        self.block = inside;
        body(self);
        self.end(Exit::Jump, vec![Edge::to(after)]);
        self.block = after;
    }
}

impl Access {
    pub fn aligned(align: u64) -> Self {
        Self {
            align,
            volatile: false,
        }
    }

    /// The access to what lies `offset` bytes further on.
    pub fn at(self, offset: u64) -> Self {
        Self {
            align: 1 << (self.align | offset).trailing_zeros().min(63),
            ..self
        }
    }
}
