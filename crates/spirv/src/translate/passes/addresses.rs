//! Moves the constant part of each address to its end: `(p + 64) + 4 * (i + 1)` is `(p + 4 * i) + 68`.
//!
//! Neighbouring accesses then share one base, which is one register, and one scalar of a parked run.

use crate::translate::abi::MAX_GROUP_SIZE;
use crate::translate::ir::{Binary, Builder, Function, Graph, Inst, Op, Position, Ty, Value};

/// How many operations deep an index is searched.
const DEPTH: usize = 6;

pub(super) fn separate_constants(function: Function) -> Function {
    let order = Graph::of(&function).order;
    let bounds = upper_bounds(&function, &order);
    let mut splitter = Splitter {
        b: Builder { function, block: 0 },
        bounds,
    };
    for id in order {
        splitter.b.block = id;
        for value in std::mem::take(&mut splitter.b.function.blocks[id].insts) {
            splitter.separate(value);
            splitter.b.function.blocks[id].insts.push(value);
        }
    }
    splitter.b.function
}

/// For each integer, a number that it never exceeds when taken as unsigned.
fn upper_bounds(function: &Function, order: &[usize]) -> Vec<u64> {
    let initial = |inst: &Inst| match inst.op {
        Op::Const(bits) => bits,
        Op::Position(Position::Local, _) => u64::from(MAX_GROUP_SIZE) - 1,
        _ => inst.ty.mask(),
    };
    let mut bounds: Vec<u64> = function.insts.iter().map(initial).collect();
    for &value in order.iter().flat_map(|&id| &function.blocks[id].insts) {
        let inst = &function[value];
        let of = |index: usize| bounds[inst.args[index].index()];
        let right = || function.bits(inst.args[1]);
        let amount = || Some(right()? % u64::from(inst.ty.bits()));
        let is_positive = || of(0) < function[inst.args[0]].ty.sign_bit();
        let bound = match inst.op {
            Op::ZeroExtend | Op::Truncate => Some(of(0)),
            Op::SignExtend if is_positive() => Some(of(0)),
            Op::Select => Some(of(1).max(of(2))),
            Op::Binary(Binary::Add) => of(0).checked_add(of(1)),
            Op::Binary(Binary::Mul) => of(0).checked_mul(of(1)),
            Op::Binary(Binary::And | Binary::UMin) => Some(of(0).min(of(1))),
            Op::Binary(Binary::Shl) => amount().and_then(|by| of(0).checked_mul(1 << by)),
            Op::Binary(Binary::LShr) => amount().map(|by| of(0) >> by),
            Op::Binary(Binary::UDiv) => right().and_then(|by| of(0).checked_div(by)),
            Op::Binary(Binary::URem) => right().and_then(|by| by.checked_sub(1)),
            _ => None,
        };
        bounds[value.index()] = bound.unwrap_or(u64::MAX).min(inst.ty.mask());
    }
    bounds
}

/// An index as a tree, with its constant part taken out.
enum Term {
    /// A value, which is extended with zeros if it is narrower than an address.
    Plain(Value),
    Sum(Box<Term>, Box<Term>),
    Scaled(Box<Term>, u64),
}

struct Splitter {
    b: Builder,
    bounds: Vec<u64>,
}

impl Splitter {
    fn separate(&mut self, value: Value) {
        let function = &self.b.function;
        let (Op::Offset, &[pointer, index]) = (function[value].op, &function[value].args[..])
        else {
            return;
        };
        let (base, outer) = function.split_address(pointer);
        let (term, inner) = self.split(index, DEPTH);
        let rest = match term {
            None => None,
            Some(_) if (outer, inner) == (0, 0) => return,
            Some(_) if inner == 0 => Some(index),
            Some(term) => Some(self.build(term)),
        };
        let base = rest.map_or(base, |rest| self.b.emit(Op::Offset, Ty::Ptr, &[base, rest]));
        let total = self.b.constant(Ty::I64, outer.wrapping_add(inner));
        self.b.function[value].args = vec![base, total];
    }

    /// `value`, extended with zeros, as a term that varies and a constant.
    fn split(&self, value: Value, depth: usize) -> (Option<Term>, u64) {
        let (function, plain) = (&self.b.function, (Some(Term::Plain(value)), 0));
        let inst = &function[value];
        if let Some(bits) = function.bits(value) {
            return (None, bits);
        }
        // Narrow arithmetic is the same as wide arithmetic only while it does not wrap.
        if depth == 0 || inst.ty != Ty::I64 && self.bounds[value.index()] == inst.ty.mask() {
            return plain;
        }
        let split = |index: usize| self.split(inst.args[index], depth - 1);
        let scaled = |factor: u64| {
            let (term, constant) = split(0);
            let term = term.map(|term| Term::Scaled(term.into(), factor));
            (term, constant.wrapping_mul(factor))
        };
        let right = inst.args.get(1).and_then(|&arg| function.bits(arg));
        let parts = match (inst.op, right) {
            (Op::ZeroExtend, _) => split(0),
            (Op::SignExtend, _) if self.bounds[value.index()] < inst.ty.mask() => split(0),
            (Op::Binary(Binary::Mul), Some(factor)) => scaled(factor),
            (Op::Binary(Binary::Shl), Some(by)) => scaled(1 << (by % u64::from(inst.ty.bits()))),
            (Op::Binary(Binary::Add), _) => {
                let ((x, first), (y, second)) = (split(0), split(1));
                let term = match (x, y) {
                    (Some(x), Some(y)) => Some(Term::Sum(x.into(), y.into())),
                    (x, y) => x.or(y),
                };
                (term, first.wrapping_add(second))
            }
            _ => return plain,
        };
        if parts.1 == 0 { plain } else { parts }
    }

    fn build(&mut self, term: Term) -> Value {
        match term {
            Term::Plain(value) => self.b.resize(value, Ty::I64, false),
            Term::Sum(x, y) => {
                let (x, y) = (self.build(*x), self.build(*y));
                self.b.binary(Binary::Add, x, y)
            }
            Term::Scaled(x, factor) => {
                let x = self.build(*x);
                self.b.immediate(Binary::Mul, x, factor)
            }
        }
    }
}
