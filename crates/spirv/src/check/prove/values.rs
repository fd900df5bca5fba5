//! Makes a term for what an integer can be at some place. What memory holds can be anything.

use std::collections::HashMap;

use spirv::{BuiltIn, Op as Spv, OpenclStd100Op as Cl};

use super::facts::{Context, Fact, Facts};
use super::range::{Range, Relation, View};
use super::term::{Input, Operation, Term, TermId};
use super::terms::Terms;
use crate::check::Extent;
use crate::check::ir::{BlockId, Flow, Function, Op, Value, describes_grid};
use crate::graph::Loops;

/// The values that one question may look at, and how deep it may go. Past either, a value can be
/// anything.
pub(super) const VISITS: usize = 1024;
const DEPTH: usize = 64;
/// The most edges into a block whose values are joined.
pub(super) const JOINED: usize = 8;

/// What has been worked out. A layer above the first rests on a guess at a loop's counter.
#[derive(Default)]
pub(super) struct Layer {
    pub values: HashMap<(Value, Context), TermId>,
    pub counters: HashMap<Value, TermId>,
}

pub(super) struct Prover<'a> {
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub loops: &'a Loops,
    pub homes: Vec<Option<BlockId>>,
    pub facts: Facts<'a>,
    pub terms: Terms,
    pub sub_group_size: Option<u32>,
    pub layers: Vec<Layer>,
    pub visits_left: usize,
    pub depth: usize,
}

impl Prover<'_> {
    pub fn term(&mut self, value: Value, context: Context) -> TermId {
        let bits = self.function[value].ty.bits();
        if let Some(constant) = self.function.bits(value) {
            return self.terms.constant(constant.into(), bits);
        }
        if let Some(&known) = self
            .layers
            .iter()
            .rev()
            .find_map(|layer| layer.values.get(&(value, context)))
        {
            return known;
        }
        if self.visits_left == 0 || self.depth == DEPTH {
            return self.terms.anything(bits);
        }
        (self.visits_left, self.depth) = (self.visits_left - 1, self.depth + 1);
        let mut term = self
            .definition(value, context)
            .unwrap_or_else(|| self.terms.anything(bits));
        let facts = self
            .facts
            .nearest(context)
            .filter(|fact| self.follows(fact.left, value));
        for fact in facts.collect::<Vec<_>>().into_iter().rev() {
            term = self.refine(value, term, fact);
        }
        self.depth -= 1;
        self.top().values.insert((value, context), term);
        term
    }

    pub fn top(&mut self) -> &mut Layer {
        self.layers.last_mut().expect("the first layer stays")
    }

    /// Whether `outer` is `value`, or comes from it in a few steps that can be undone.
    pub fn follows(&self, outer: Value, value: Value) -> bool {
        stems(self.function, outer).any(|each| each == value)
    }

    /// Narrows the term of `value` by a fact whose left side [follows](Self::follows) it.
    fn refine(&mut self, value: Value, mut term: TermId, fact: Fact) -> TermId {
        let chain = stems(self.function, fact.left);
        let chain: Vec<_> = chain.take_while(|&each| each != value).collect();
        for &outer in chain.iter().rev() {
            term = self.step(outer, term, false);
        }
        let right = self.term(fact.right, fact.before);
        let view = View::new(self.function[fact.left].ty.bits(), fact.is_signed);
        term = self
            .terms
            .apply(Operation::Related(fact.relation), view, &[term, right]);
        chain
            .into_iter()
            .fold(term, |term, outer| self.step(outer, term, true))
    }

    /// Does to a term what makes `outer` from the next of its [`stems`], or undoes that.
    fn step(&mut self, outer: Value, term: TermId, undoes: bool) -> TermId {
        let inst = &self.function[outer];
        let (bits, from) = (inst.ty.bits(), self.function[inst.args[0]].ty.bits());
        match inst.op {
            Op::Core(op) => {
                let by = self.term(inst.args[1], None);
                let operation = if (op == Spv::IAdd) != undoes {
                    Operation::Add
                } else {
                    Operation::Subtract
                };
                self.terms
                    .apply(operation, View::new(bits, true), &[term, by])
            }
            _ if undoes => self
                .terms
                .apply(Operation::Truncate, View::new(from, true), &[term]),
            op => {
                let is_signed = matches!(op, Op::Convert(Spv::SConvert, ..));
                self.terms
                    .apply(Operation::Extend(from), View::new(bits, is_signed), &[term])
            }
        }
    }

    /// The term that follows from how a value is computed, if anything does.
    fn definition(&mut self, value: Value, context: Context) -> Option<TermId> {
        let inst = &self.function[value];
        let bits = inst.ty.bits();
        let (operation, is_signed) = match (inst.op, &inst.args[..]) {
            (Op::Argument(index, offset), _) => {
                return Some(
                    self.terms
                        .add(Term::Input(Input::Argument(index, offset), bits)),
                );
            }
            (Op::Extract(lane), &[vector])
                if let Op::Argument(index, offset) = self.function[vector].op =>
            {
                let input = Input::Argument(index, offset + u64::from(lane) * inst.ty.bytes());
                return Some(self.terms.add(Term::Input(input, bits)));
            }
            (Op::Core(Spv::BitwiseAnd), &[word, mask])
                if let Op::Extent(object) = self.function[word].op
                    && let Some(index) = self.function.objects[object].parameter
                    && self.function.bits(mask) == Some(!Extent::READ_ONLY) =>
            {
                return Some(self.terms.add(Term::Input(Input::Size(index), bits)));
            }
            (Op::BuiltIn(built_in, axis), _) => return self.built_in(built_in, axis),
            (Op::Parameter, _) => return self.parameter(value, context),
            (Op::Core(Spv::Select), &[condition, yes, no]) => {
                let sides = [(yes, true), (no, false)].map(|(side, holds)| {
                    let context = self.facts.assuming(context, condition, holds);
                    self.term(side, context)
                });
                return Some(
                    self.terms
                        .apply(Operation::Join, View::new(bits, true), &sides),
                );
            }
            (Op::Convert(op @ (Spv::UConvert | Spv::SConvert), _, false), &[x]) => {
                match self.function[x].ty.bits() {
                    from if from < bits => (Operation::Extend(from), op == Spv::SConvert),
                    _ => (Operation::Truncate, true),
                }
            }
            (Op::Core(Spv::ISub), &[x, y]) => {
                let orders = |fact: &Fact| {
                    (fact.left, fact.right) == (x, y)
                        && matches!(fact.relation, Relation::AtLeast | Relation::Greater)
                };
                let order = self.facts.nearest(context).find(orders);
                order.map_or((Operation::Subtract, true), |fact| {
                    (Operation::Excess, fact.is_signed)
                })
            }
            (op, _) => operation(op)?,
        };
        let operands: Vec<_> = inst
            .args
            .iter()
            .map(|&arg| self.term(arg, context))
            .collect();
        Some(
            self.terms
                .apply(operation, View::new(bits, is_signed), &operands),
        )
    }

    fn built_in(&mut self, built_in: BuiltIn, axis: u8) -> Option<TermId> {
        if describes_grid(built_in) {
            return Some(
                self.terms
                    .add(Term::Input(Input::BuiltIn(built_in, axis), 64)),
            );
        }
        let width = i128::from(self.sub_group_size?);
        let range = match built_in {
            BuiltIn::SubgroupMaxSize | BuiltIn::SubgroupSize => Range::new(1, width, 0),
            BuiltIn::SubgroupLocalInvocationId => Range::new(0, width - 1, 0),
            _ => return None,
        };
        Some(self.terms.add(Term::Constant(range.wrapped(32))))
    }

    fn parameter(&mut self, value: Value, context: Context) -> Option<TermId> {
        let block = self.homes[value.index()]?;
        let index = self.function.blocks[block]
            .params
            .iter()
            .position(|&param| param == value)?;
        if let Some(cycle) = self.loops.innermost[block]
            .map(|at| &self.loops.all[at])
            .filter(|cycle| cycle.header == block)
        {
            return self.loop_parameter(cycle, index, context);
        }
        let sources = &self.flow.graph.predecessors[block];
        if sources.iter().any(|&from| self.flow.retreats(from, block)) {
            return None;
        }
        self.passed(sources, block, index)
    }

    /// What the edges from some blocks pass to a parameter of another.
    pub fn passed(&mut self, sources: &[BlockId], block: BlockId, index: usize) -> Option<TermId> {
        let bits = self.function[self.function.blocks[block].params[index]]
            .ty
            .bits();
        let mut joined = self.terms.add(Term::Constant(Range::EMPTY));
        for &from in Some(sources).filter(|sources| sources.len() <= JOINED)? {
            let context = self.facts.on_edge(from, block);
            for edge in self.function.blocks[from]
                .edges
                .iter()
                .filter(|edge| edge.target == block)
            {
                let term = self.term(edge.args[index], context);
                joined = self.terms.join(joined, term, bits);
            }
        }
        Some(joined)
    }
}

/// A value, the one that it is an extension of or differs from by a constant, and so on for a few
/// steps. A comparison of the first tells something of them all.
pub(in crate::check) fn stems(function: &Function, value: Value) -> impl Iterator<Item = Value> {
    let inner = |&outer: &Value| match (function[outer].op, &function[outer].args[..]) {
        (Op::Core(Spv::IAdd | Spv::ISub), &[x, by]) => function.bits(by).map(|_| x),
        (Op::Convert(Spv::UConvert | Spv::SConvert, _, false), &[x]) => {
            (function[x].ty.bits() < function[outer].ty.bits()).then_some(x)
        }
        _ => None,
    };
    std::iter::successors(Some(value), inner).take(4)
}

/// The operation on ranges for an instruction on integers, and whether it takes them as signed.
fn operation(op: Op) -> Option<(Operation, bool)> {
    Some(match op {
        Op::Core(Spv::IAdd) => (Operation::Add, true),
        Op::Core(Spv::IMul) => (Operation::Multiply, true),
        Op::Core(Spv::ShiftLeftLogical) => (Operation::ShiftLeft, true),
        Op::Core(Spv::ShiftRightLogical) => (Operation::ShiftRight, false),
        Op::Core(Spv::ShiftRightArithmetic) => (Operation::ShiftRight, true),
        Op::Core(Spv::UDiv) => (Operation::Divide, false),
        Op::Core(Spv::SDiv) => (Operation::Divide, true),
        Op::Core(Spv::UMod) => (Operation::Remainder, false),
        Op::Core(Spv::SRem) => (Operation::Remainder, true),
        Op::Core(Spv::BitwiseAnd) => (Operation::And, true),
        Op::Core(Spv::BitwiseOr) => (Operation::Or, true),
        Op::Core(Spv::BitwiseXor) => (Operation::Xor, true),
        Op::Extended(Cl::u_min) => (Operation::Min, false),
        Op::Extended(Cl::s_min) => (Operation::Min, true),
        Op::Extended(Cl::u_max) => (Operation::Max, false),
        Op::Extended(Cl::s_max) => (Operation::Max, true),
        _ => return None,
    })
}
