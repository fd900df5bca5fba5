//! The checker's own form of a kernel: one function in SSA form, in which no value is a pointer.
//!
//! Calls are inlined, and structs and arrays are split into their scalars and vectors. A pointer is
//! two values, an [`Object`] and an offset into it, so it cannot lose its bounds. Blocks take
//! parameters in place of phis. Every pure operation is total: integers wrap, a shift takes its
//! amount modulo the width, a divisor of zero counts as one, and a float saturates an integer.

mod builder;
mod flow;
mod fold;
mod object;
mod op;

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

pub(super) use self::builder::{describes_grid, has_three_axes};
pub(super) use self::flow::Flow;
pub(super) use self::object::{Kind, NULL, Object, ObjectId, RECORD, Sampler};
pub(super) use self::op::{Access, Action, Group, ImageUse, Op, Part, Proof, Ty};
use super::fault::Line;
use crate::error::{Result, unsupported};
pub(super) use crate::graph::{BlockId, ENTRY};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Value(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Inst {
    pub op: Op,
    pub ty: Ty,
    pub args: Vec<Value>,
}

/// An index into [`Function::origins`].
pub(super) type OriginId = u32;

/// Where an instruction stood in the source.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub line: Option<Line>,
    /// The number of the inlined call, counted as they begin.
    pub frame: u32,
}

/// How a block chooses among its edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Exit {
    #[default]
    Return,
    /// A fault that ends the work-item.
    Trap(OriginId),
    Jump,
    /// Takes the first edge if the value is true, and else the second.
    Branch(Value),
    /// Takes the edge of the case that equals the value, and else the last edge.
    Switch(Value, Vec<u64>),
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub target: BlockId,
    pub args: Vec<Value>,
    /// Whether a fault may send a work-item along it, whatever its condition. No proof uses that.
    pub may_be_forced: bool,
}

impl Edge {
    pub fn to(target: BlockId) -> Self {
        Self::with(target, Vec::new())
    }

    pub fn with(target: BlockId, args: Vec<Value>) -> Self {
        Self {
            target,
            args,
            may_be_forced: false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub exit: Exit,
    pub edges: Vec<Edge>,
    /// If this is the header of a loop, whether the source asks for unrolling or forbids it.
    pub unroll: Option<bool>,
    /// If this is the header of a loop, what shows that no stray value can prolong it.
    pub ends: Proof,
}

impl Block {
    pub fn selector(&self) -> Option<Value> {
        match self.exit {
            Exit::Branch(value) | Exit::Switch(value, _) => Some(value),
            _ => None,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(&self.insts).copied()
    }

    pub fn targets(&self) -> impl Iterator<Item = BlockId> {
        self.edges.iter().map(|edge| edge.target)
    }

    /// The values that its exit and its edges use.
    pub fn outputs_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let selector = match &mut self.exit {
            Exit::Branch(selector) | Exit::Switch(selector, _) => Some(selector),
            _ => None,
        };
        let args = self.edges.iter_mut().flat_map(|edge| &mut edge.args);
        selector.into_iter().chain(args)
    }
}

/// An index into [`Function::variables`].
pub(super) type Variable = u32;

#[derive(Debug)]
pub(super) struct Function {
    pub insts: Vec<Inst>,
    pub blocks: Vec<Block>,
    pub objects: Vec<Object>,
    pub origins: Vec<Origin>,
    /// The types of the variables of [`Op::Get`] and [`Op::Set`].
    pub variables: Vec<Ty>,
    /// The only size that its groups can have.
    pub group_size: Option<[u32; 3]>,
    /// The block that new instructions go to.
    pub at: BlockId,
    leaves: HashMap<(Op, Ty), Value>,
}

impl Function {
    pub fn new(group_size: Option<[u32; 3]>) -> Self {
        Self {
            insts: Vec::new(),
            blocks: vec![Block::default()],
            objects: Object::reserved(),
            origins: vec![Origin {
                line: None,
                frame: 0,
            }],
            variables: Vec::new(),
            group_size,
            at: ENTRY,
            leaves: HashMap::new(),
        }
    }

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

    pub fn add_variable(&mut self, ty: Ty) -> Variable {
        self.variables.push(ty);
        self.variables.len() as Variable - 1
    }

    pub fn add_object(&mut self, object: Object) -> ObjectId {
        self.objects.push(object);
        self.objects.len() - 1
    }

    pub fn leaf(&mut self, op: Op, ty: Ty) -> Value {
        if let Some(&value) = self.leaves.get(&(op, ty)) {
            return value;
        }
        let value = self.add(op, ty, Vec::new());
        self.leaves.insert((op, ty), value);
        value
    }

    /// The bits of a constant. Those of a vector are in each of its lanes.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The object that a value names, if that is always the same.
    pub fn object(&self, value: Value) -> Option<ObjectId> {
        let bits = self.bits(value).filter(|_| self[value].ty == Ty::Object);
        bits.map(|bits| bits as ObjectId)
    }

    /// The object of an access, once each access has only one.
    pub fn accessed(&self, access: Value) -> ObjectId {
        self.object(self[access].args[0]).unwrap_or(NULL)
    }

    /// Every instruction that is in a block.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        (self.blocks.iter()).flat_map(|block| block.insts.iter().copied())
    }

    /// Every use of a value in `block`.
    pub fn uses(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let block = &self.blocks[block];
        let args = block.insts.iter().flat_map(|&inst| &self[inst].args);
        let passed = block.edges.iter().flat_map(|edge| &edge.args);
        args.chain(passed).copied().chain(block.selector())
    }

    /// The block that defines each value. A leaf has none.
    pub fn homes(&self) -> Vec<Option<BlockId>> {
        let mut homes = vec![None; self.insts.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            block.values().for_each(|v| homes[v.index()] = Some(id));
        }
        homes
    }

    /// For each parameter of a block, the values that edges pass to it.
    pub fn sources(&self) -> HashMap<Value, Vec<Value>> {
        let mut sources = HashMap::<_, Vec<_>>::new();
        for edge in self.blocks.iter().flat_map(|block| &block.edges) {
            for (&param, &arg) in self.blocks[edge.target].params.iter().zip(&edge.args) {
                sources.entry(param).or_default().push(arg);
            }
        }
        sources
    }

    /// The work in one pass over it.
    pub fn weight(&self) -> usize {
        let edges = self.blocks.iter().flat_map(|block| &block.edges);
        self.insts.len() + self.blocks.len() + edges.map(|e| 1 + e.args.len()).sum::<usize>()
    }

    /// Fails once it has grown to `factor` times the limit on a kernel's operations.
    pub fn limit_size(&self, factor: usize) -> Result<()> {
        if self.insts.len() + self.blocks.len() > factor * limits::KERNEL_OPERATIONS {
            return Err(unsupported!(
                "with its calls inlined it has more than {} operations",
                limits::KERNEL_OPERATIONS
            ));
        }
        Ok(())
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
