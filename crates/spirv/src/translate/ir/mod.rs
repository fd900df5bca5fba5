//! The translator's own form of a kernel: one function of scalar values in SSA form.
//!
//! Calls are inlined, and vectors, structs and images are split into their scalars. Blocks take
//! parameters in place of phis. Every pure operation is total, so it may run where the source
//! would not have run it.

mod builder;
mod fold;
mod verify;

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

pub(super) use builder::Builder;
pub(super) use fold::{evaluate, fold, is_commutative, negated};
pub(super) use verify::verify;

pub(super) use crate::graph::{BlockId, ENTRY, Graph, Loop, Loops, Tree};

/// The type of a value. A half is an `I16` that helpers convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Ty {
    Void,
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Ptr,
    /// Four 32-bit components read from an image.
    Texel,
}

impl Ty {
    pub fn integer(bytes: u64) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            3 | 4 => Self::I32,
            _ => Self::I64,
        }
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::Void | Self::Bool | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Ptr => 8,
            Self::Texel => 16,
        }
    }

    pub fn bits(self) -> u32 {
        if self == Self::Bool {
            1
        } else {
            8 * self.bytes().min(8) as u32
        }
    }

    /// All of its bits.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The low bits of `bits` as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Integers wrap, shifts take their amount modulo the width, and a division by zero gives some value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
}

/// The comparisons of floats are false for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Compare {
    Eq,
    ULt,
    SLt,
    FEq,
    FLt,
    FLe,
}

/// A work-item's place along an axis, as an `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Position {
    Global,
    Local,
    Group,
}

/// Memory that the generated function finds for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Area {
    Local,
    /// The local memory after the kernel's own variables.
    LocalArguments,
    /// Where the work-items of a group meet for a collective operation.
    Exchange,
    /// An index into [`Function::privates`].
    Private(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub align: u64,
    pub volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Const(u64),
    /// The value at this offset of the argument block.
    Argument(u32),
    Position(Position, usize),
    Address(Area),
    /// A parameter of a block.
    Parameter,
    Binary(Binary),
    Compare(Compare),
    Select,
    ZeroExtend,
    SignExtend,
    Truncate,
    Bitcast,
    /// A pointer plus an `I64` of bytes.
    Offset,
    /// The prelude's `ze_<name>_<type of the first argument>`, which touches no memory.
    Pure(&'static str),
    /// A helper named alike that touches memory or other work-items.
    Effect(&'static str),
    Load(Access),
    /// Takes the pointer, then the value.
    Store(Access),
    /// Its argument, on which the work-items that run together have been made to agree.
    Agree,
}

impl Op {
    /// Whether it belongs to no block, and is available everywhere.
    pub fn is_leaf(self) -> bool {
        matches!(
            self,
            Self::Const(_) | Self::Argument(_) | Self::Position(..) | Self::Address(_)
        )
    }

    /// Whether its result depends on its arguments alone, so that it may run anywhere.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Self::Load(_) | Self::Parameter | Self::Agree)
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        matches!(
            self,
            Self::Effect(_) | Self::Store(_) | Self::Load(Access { volatile: true, .. })
        )
    }
}

#[derive(Clone, Debug)]
pub(super) struct Inst {
    pub op: Op,
    pub ty: Ty,
    pub args: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// Those of a sub-group that reach the same place in the same iteration of each loop.
    Active,
    SubGroup,
    Group,
}

/// How a block chooses among its edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Exit {
    #[default]
    Return,
    Jump,
    /// A jump that waits for the other work-items. Nothing else leads to its target.
    Barrier(Scope),
    /// Takes the edge of the first case that equals the value, and else the last edge.
    Switch(Value, Vec<u64>),
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub target: BlockId,
    pub args: Vec<Value>,
}

impl Edge {
    pub fn to(target: BlockId) -> Self {
        Self {
            target,
            args: Vec::new(),
        }
    }
}

/// What the source says about unrolling a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Unroll {
    #[default]
    Unspecified,
    Requested,
    Never,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub exit: Exit,
    pub edges: Vec<Edge>,
    /// This only counts if the block is the header of a loop.
    pub unroll: Unroll,
}

impl Block {
    pub fn selector(&self) -> Option<Value> {
        match self.exit {
            Exit::Switch(value, _) => Some(value),
            _ => None,
        }
    }

    /// The values that its exit and its edges use.
    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.selector()
            .into_iter()
            .chain(self.edges.iter().flat_map(|edge| edge.args.clone()))
    }

    pub fn outputs_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let selector = match &mut self.exit {
            Exit::Switch(selector, _) => Some(selector),
            _ => None,
        };
        let args = self.edges.iter_mut().flat_map(|edge| &mut edge.args);
        selector.into_iter().chain(args)
    }

    /// The index of the edge that it takes if its selector has these bits.
    pub fn taken(&self, bits: u64) -> Option<usize> {
        let Exit::Switch(_, cases) = &self.exit else {
            return None;
        };
        let case = cases.iter().position(|&case| case == bits);
        Some(case.unwrap_or(cases.len()))
    }
}

/// A variable of a work-item that has an address.
#[derive(Clone, Copy, Debug)]
pub(super) struct Private {
    pub size: u64,
    pub align: u64,
}

/// Every path that ends does so in one block, whose exit is [`Exit::Return`].
#[derive(Clone, Debug, Default)]
pub(super) struct Function {
    pub insts: Vec<Inst>,
    pub blocks: Vec<Block>,
    pub privates: Vec<Private>,
    leaves: HashMap<(Op, Ty), Value>,
}

impl Function {
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    /// A value that is in no block yet.
    pub fn add(&mut self, op: Op, ty: Ty, args: Vec<Value>) -> Value {
        self.insts.push(Inst { op, ty, args });
        Value(self.insts.len() as u32 - 1)
    }

    pub fn add_param(&mut self, block: BlockId, ty: Ty) -> Value {
        let value = self.add(Op::Parameter, ty, Vec::new());
        self.blocks[block].params.push(value);
        value
    }

    pub fn leaf(&mut self, op: Op, ty: Ty) -> Value {
        if let Some(&value) = self.leaves.get(&(op, ty)) {
            return value;
        }
        let value = self.add(op, ty, Vec::new());
        self.leaves.insert((op, ty), value);
        value
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.leaf(Op::Const(bits & ty.mask()), ty)
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// A pointer as another one and a constant offset.
    pub fn split_address(&self, pointer: Value) -> (Value, u64) {
        let Inst { op, args, .. } = &self[pointer];
        match (op, args.get(1).and_then(|&offset| self.bits(offset))) {
            (Op::Offset, Some(offset)) => (args[0], offset),
            _ => (pointer, 0),
        }
    }

    /// Moves the instructions from `index` on, and the exit, to a new block that `block` jumps to.
    pub fn split_block(&mut self, block: BlockId, index: usize) -> BlockId {
        let tail = self.add_block();
        let head = &mut self.blocks[block];
        self.blocks[tail] = Block {
            params: Vec::new(),
            insts: head.insts.split_off(index),
            exit: std::mem::replace(&mut head.exit, Exit::Jump),
            edges: std::mem::replace(&mut head.edges, vec![Edge::to(tail)]),
            unroll: Unroll::Unspecified,
        };
        tail
    }

    /// Every use of a value in `block`.
    pub fn uses(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let block = &self.blocks[block];
        block
            .insts
            .iter()
            .flat_map(|&inst| self[inst].args.iter().copied())
            .chain(block.outputs())
    }

    /// The block that defines each value. A leaf has none.
    pub fn homes(&self) -> Vec<Option<BlockId>> {
        let mut homes = vec![None; self.insts.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            for value in block.params.iter().chain(&block.insts) {
                homes[value.index()] = Some(id);
            }
        }
        homes
    }

    /// For each block, the targets of its edges.
    pub fn successors(&self) -> Vec<Vec<BlockId>> {
        let targets = |block: &Block| block.edges.iter().map(|edge| edge.target).collect();
        self.blocks.iter().map(targets).collect()
    }

    /// For each block, the edges into it, as their block and their index there.
    pub fn incoming_edges(&self) -> Vec<Vec<(BlockId, usize)>> {
        let mut incoming = vec![Vec::new(); self.blocks.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            for (index, edge) in block.edges.iter().enumerate() {
                incoming[edge.target].push((id, index));
            }
        }
        incoming
    }

    /// The leaves that some block uses, in order.
    pub fn used_leaves(&self) -> Vec<Value> {
        let uses = (0..self.blocks.len()).flat_map(|block| self.uses(block));
        let mut leaves: Vec<_> = uses.filter(|&value| self[value].op.is_leaf()).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }

    pub fn has_barrier(&self) -> bool {
        self.blocks
            .iter()
            .any(|block| matches!(block.exit, Exit::Barrier(_)))
    }

    /// The work in one pass over it.
    pub fn weight(&self) -> usize {
        let edges = |block: &Block| block.edges.iter().map(|e| 1 + e.args.len()).sum::<usize>();
        self.insts.len()
            + self
                .blocks
                .iter()
                .map(|block| 1 + edges(block))
                .sum::<usize>()
    }
}

impl Graph {
    pub(super) fn of(function: &Function) -> Self {
        Self::search(ENTRY, &function.successors())
    }

    /// The graph with its edges turned round, if the function can return.
    pub(super) fn reversed(&self, function: &Function) -> Option<Self> {
        let &exit = self
            .order
            .iter()
            .find(|&&b| function.blocks[b].exit == Exit::Return)?;
        Some(Self::search(exit, &self.predecessors))
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}
