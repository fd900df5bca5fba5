//! The comparisons that are known to hold in each block, because of the branches that lead there.
//!
//! An edge that leaves a loop tells nothing: after a fault, it may be taken whatever its condition.

use spirv::Op as Spv;

use super::range::Relation;
use crate::check::ir::{BlockId, Edge, Exit, Flow, Function, Op, Value};

/// A list of facts, by the index of its last one. `None` is the empty list.
pub(super) type Context = Option<usize>;

/// How deep a condition is taken apart.
const CONDITION_DEPTH: usize = 4;
/// How many of the nearest facts a question looks at.
const NEAREST: usize = 48;

#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub left: Value,
    pub relation: Relation,
    pub right: Value,
    pub is_signed: bool,
    /// What was known before.
    pub before: Context,
}

impl Fact {
    fn mirrored(self) -> Self {
        Self {
            left: self.right,
            relation: self.relation.mirrored(),
            right: self.left,
            ..self
        }
    }
}

pub(super) struct Facts<'a> {
    function: &'a Function,
    all: Vec<Fact>,
    blocks: Vec<Context>,
}

impl<'a> Facts<'a> {
    pub fn new(function: &'a Function, flow: &Flow) -> Self {
        let mut facts = Self {
            function,
            all: Vec::new(),
            blocks: vec![None; function.blocks.len()],
        };
        for &id in &flow.graph.order[1..] {
            facts.blocks[id] = match flow.graph.predecessors[id][..] {
                [from] => facts.on_edge(from, id),
                _ => facts.blocks[flow.tree.parent[id]],
            };
        }
        facts
    }

    pub fn in_block(&self, block: BlockId) -> Context {
        self.blocks[block]
    }

    pub fn on_edge(&mut self, from: BlockId, to: BlockId) -> Context {
        let block = &self.function.blocks[from];
        let tells = |edge: &Edge| edge.target == to && !edge.may_be_forced;
        match (&block.exit, &block.edges[..]) {
            (&Exit::Branch(condition), [yes, no])
                if yes.target != no.target && (tells(yes) || tells(no)) =>
            {
                self.assuming(self.blocks[from], condition, yes.target == to)
            }
            _ => self.blocks[from],
        }
    }

    /// `context`, and what follows if a condition has this outcome.
    pub fn assuming(&mut self, context: Context, condition: Value, holds: bool) -> Context {
        self.add(context, condition, holds, 0)
    }

    fn add(&mut self, before: Context, condition: Value, holds: bool, depth: usize) -> Context {
        let inst = &self.function[condition];
        match (inst.op, &inst.args[..], holds) {
            _ if depth > CONDITION_DEPTH => before,
            (Op::Core(Spv::LogicalNot), &[x], _) => self.add(before, x, !holds, depth + 1),
            (Op::Core(Spv::LogicalAnd), &[x, y], true)
            | (Op::Core(Spv::LogicalOr), &[x, y], false) => {
                let first = self.add(before, x, holds, depth + 1);
                self.add(first, y, holds, depth + 1)
            }
            (Op::Core(op), &[left, right], _)
                if let Some((relation, is_signed)) = comparison(op) =>
            {
                let relation = if holds { relation } else { relation.negated() };
                self.all.push(Fact {
                    left,
                    relation,
                    right,
                    is_signed,
                    before,
                });
                Some(self.all.len() - 1)
            }
            _ => before,
        }
    }

    /// The nearest facts, newest first, each in both directions.
    pub fn nearest(&self, context: Context) -> impl Iterator<Item = Fact> {
        let first = context.map(|index| self.all[index]);
        let chain = std::iter::successors(first, |fact| fact.before.map(|index| self.all[index]));
        chain.take(NEAREST).flat_map(|fact| [fact, fact.mirrored()])
    }
}

/// The relation that an instruction tests of two integers, and whether it takes them as signed.
pub(in crate::check) fn comparison(op: Spv) -> Option<(Relation, bool)> {
    Some(match op {
        Spv::IEqual => (Relation::Equal, true),
        Spv::INotEqual => (Relation::Unequal, true),
        Spv::ULessThan => (Relation::Less, false),
        Spv::ULessThanEqual => (Relation::AtMost, false),
        Spv::UGreaterThan => (Relation::Greater, false),
        Spv::UGreaterThanEqual => (Relation::AtLeast, false),
        Spv::SLessThan => (Relation::Less, true),
        Spv::SLessThanEqual => (Relation::AtMost, true),
        Spv::SGreaterThan => (Relation::Greater, true),
        Spv::SGreaterThanEqual => (Relation::AtLeast, true),
        _ => return None,
    })
}
