//! Finds the checks that can't fail, and the loops that no stray value can prolong.
//!
//! Each offset becomes a term over ranges of integers, whose inputs are the grid and the scalars. If
//! its range is inside the object whatever those are, the check goes. If that depends on them, it
//! becomes an obligation, which the host evaluates before a launch.
//!
//! | File | Its job |
//! | --- | --- |
//! | `range`, `term` | Arithmetic on sets of integers, and expressions made of it |
//! | `facts`, `values`, `induction` | From the kernel's branches, instructions and loops to terms |
//! | `terms`, `plan` | Keeping terms while checking, and evaluating them for a launch |

mod facts;
mod induction;
mod plan;
mod range;
mod term;
mod terms;
mod values;

pub(super) use self::facts::comparison;
use self::facts::{Context, Facts};
pub(super) use self::plan::Plan;
use self::plan::{Bounds, Demand, Obligation};
pub(super) use self::range::Relation;
use self::range::{Range, View};
use self::term::{COUNT, Operation, TermId};
use self::terms::Terms;
pub(super) use self::values::stems;
use self::values::{Layer, Prover, VISITS};
use super::Extent;
use super::ir::{Access, Flow, Function, Kind, Op, Proof, Value};
use crate::error::Result;
use crate::graph::Loop;
use crate::limits::Budget;
use crate::{AddressSpace, Kernel};

/// What each buffer is in a trial.
const HUGE: Extent = Extent {
    bytes: 1 << 30,
    alignment: 128,
    is_writable: true,
};
/// A loop that can't run longer than this needn't look for faults.
const SHORT_LOOP: i128 = 1 << 12;
/// Nor need one that is as short as this in a trial, since its launch sets its length.
const SHORT_TRIAL: i128 = 1 << 20;

/// Marks what is proved in `function`, and returns what the host must show for the marks that say so.
pub(super) fn prove(function: &mut Function, kernel: &Kernel, budget: &Budget) -> Result<Plan> {
    let flow = Flow::of(function, budget)?;
    let loops = flow.loops(budget)?;
    // Later folding can make other edges leave a loop, so these are marked now.
    for (block, innermost) in function.blocks.iter_mut().zip(&loops.innermost) {
        for edge in &mut block.edges {
            edge.may_be_forced = innermost.is_some_and(|at| !loops.all[at].contains(edge.target));
        }
    }
    let mut prover = Prover {
        function,
        flow: &flow,
        loops: &loops,
        homes: function.homes(),
        facts: Facts::new(function, &flow),
        terms: Terms::new(function.group_size),
        sub_group_size: kernel.required_sub_group_size,
        layers: vec![Layer::default()],
        visits_left: 0,
        depth: 0,
    };
    let (mut obligations, mut accesses, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for &block in &flow.graph.order {
        let context = prover.facts.in_block(block);
        for &value in &function.blocks[block].insts {
            if let Op::Memory(access) = function[value].op {
                let access = prover.asking(budget, |prover| {
                    prover.access(value, access, context, &mut obligations)
                })?;
                accesses.push((value, access));
            }
        }
    }
    for cycle in &loops.all {
        ends.push((
            cycle.header,
            prover.asking(budget, |prover| prover.ending(cycle, &mut obligations))?,
        ));
    }
    let plan = prover.terms.plan(obligations);
    for (value, access) in accesses {
        function[value].op = Op::Memory(access);
    }
    for (header, proof) in ends {
        function.blocks[header].ends = proof;
    }
    Ok(plan)
}

impl Prover<'_> {
    /// Asks one question. A proof only makes code faster, so it leaves steps for what must be done.
    fn asking<T>(&mut self, budget: &Budget, question: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let visits = if budget.is_ample() { VISITS } else { 0 };
        self.visits_left = visits;
        let answer = question(self);
        budget
            .spend(64 * (1 + visits - self.visits_left))
            .map(|()| answer)
    }

    fn access(
        &mut self,
        value: Value,
        mut access: Access,
        context: Context,
        obligations: &mut Vec<Obligation>,
    ) -> Access {
        let object = &self.function.objects[self.function.accessed(value)];
        if !object.admits(access) {
            return access;
        }
        let bounds = match object.kind {
            Kind::Parameter(index, AddressSpace::Local) => Bounds::Local(index),
            Kind::Parameter(index, _) => Bounds::Buffer(index),
            _ => Bounds::Fixed(object.size),
        };
        let demand = Demand::Inside {
            bounds,
            bytes: access.ty.bytes(),
            align: access.align,
            writes: access.writes(),
        };
        let term = self.term(self.function[value].args[1], context);
        let ranges = self.terms.ranges(term);
        access.is_aligned = ranges.always.zeros() >= access.align.ilog2();
        let passes = |&range: &Range| !range.is_empty() && demand.is_met(range, |_| Some(HUGE));
        if demand.is_met(ranges.always, |_| None) {
            access.proof = Proof::Always;
        } else if ranges.trials.iter().any(passes) {
            access.proof = Proof::AtLaunch;
            obligations.push(Obligation {
                demand,
                term,
                reach: self.reach(context),
            });
        }
        access
    }

    fn ending(&mut self, cycle: &Loop, obligations: &mut Vec<Obligation>) -> Proof {
        let context = self.facts.in_block(cycle.header);
        let Some(term) = self.iterations(cycle, context) else {
            return Proof::None;
        };
        let ranges = self.terms.ranges(term);
        if ranges.always.viewed(COUNT).high <= SHORT_LOOP {
            return Proof::Always;
        }
        if !ranges
            .trials
            .iter()
            .any(|range| (1..=SHORT_TRIAL).contains(&range.viewed(COUNT).high))
        {
            return Proof::None;
        }
        obligations.push(Obligation {
            demand: Demand::Finite,
            term,
            reach: self.reach(context),
        });
        Proof::AtLaunch
    }

    /// A term that is empty if a comparison of scalars among the facts fails, as for an optional buffer.
    fn reach(&mut self, context: Context) -> TermId {
        let is_scalar =
            |value: Value| matches!(self.function[value].op, Op::Argument(..) | Op::Const(_));
        let facts = self
            .facts
            .nearest(context)
            .step_by(2)
            .filter(|fact| is_scalar(fact.left) && is_scalar(fact.right));
        let facts: Vec<_> = facts.collect();
        let start = self.terms.constant(0, 64);
        facts.into_iter().fold(start, |reach, fact| {
            let view = View::new(self.function[fact.left].ty.bits(), fact.is_signed);
            let sides = [fact.left, fact.right].map(|side| self.term(side, None));
            let related = self
                .terms
                .apply(Operation::Related(fact.relation), view, &sides);
            self.terms.apply(Operation::Add, view, &[reach, related])
        })
    }
}
