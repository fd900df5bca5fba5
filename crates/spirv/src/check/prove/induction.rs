//! The values that a loop carries round, and how often it runs.
//!
//! A *counter* is a value that the loop's own condition limits. Its range is guessed, and the terms
//! then check that guess by induction, so a bad guess only loses a proof. Another value that moves by a
//! step is its start plus the step times the iterations so far.

use spirv::Op as Spv;

use super::facts::{Context, Fact};
use super::range::{Relation, View};
use super::term::{COUNT, Direction, Operation, Term, TermId};
use super::values::{JOINED, Layer, Prover};
use crate::check::ir::{Op, Value};
use crate::graph::Loop;

/// How many of a header's parameters may be its loop's counter.
const COUNTERS: usize = 64;

/// What an iteration does to a value.
#[derive(Clone, Copy)]
enum Change {
    Add(Value),
    /// An addition that some iterations leave out.
    AddAtTimes(Value),
    Subtract(Value),
    /// A multiplication or a division by this.
    Scale(Direction, u64),
    /// A division by this that rounds down, so that a negative number never becomes zero.
    ShiftSigned(u64),
}

/// A parameter of a loop's header, and the fact that limits it.
#[derive(Clone, Copy)]
struct Counter {
    index: usize,
    value: Value,
    limit: Fact,
    view: View,
    direction: Direction,
    change: Option<Change>,
}

impl Prover<'_> {
    pub fn loop_parameter(
        &mut self,
        cycle: &Loop,
        index: usize,
        context: Context,
    ) -> Option<TermId> {
        let value = self.function.blocks[cycle.header].params[index];
        if let Some(&known) = self
            .layers
            .iter()
            .rev()
            .find_map(|layer| layer.counters.get(&value))
        {
            return Some(known);
        }
        if let Some(counter) = self.counter(cycle, index) {
            return self.induction(cycle, counter);
        }
        let (start, view) = (
            self.start(cycle, index)?,
            View::new(self.function[value].ty.bits(), true),
        );
        let change = self.change(cycle, index)?;
        // The step may depend on the value itself.
        let anything = self.terms.anything(view.bits);
        let step = self.guessing(value, anything, |prover| {
            prover.step_of(cycle, change, Direction::Up)
        })?;
        let iterations = self.iterations(cycle, context)?;
        let iterations = self.terms.apply(Operation::Truncate, view, &[iterations]);
        let distance = self
            .terms
            .apply(Operation::Multiply, view, &[step, iterations]);
        let moved = self.terms.apply(Operation::Add, view, &[start, distance]);
        Some(self.terms.join(start, moved, view.bits))
    }

    /// The iterations that can have come before a place in or after a loop.
    pub fn iterations(&mut self, cycle: &Loop, context: Context) -> Option<TermId> {
        let count = self.function.blocks[cycle.header]
            .params
            .len()
            .min(COUNTERS);
        let counter = (0..count).find_map(|index| {
            self.counter(cycle, index)
                .filter(|each| each.change.is_some())
        })?;
        let (
            Counter {
                value,
                view,
                direction,
                ..
            },
            change,
        ) = (counter, counter.change?);
        let back = self.way_back(cycle);
        let (start, last) = (self.start(cycle, counter.index)?, self.term(value, back));
        if let Change::Scale(_, factor) | Change::ShiftSigned(factor) = change {
            let is_signed = view.is_signed || matches!(change, Change::ShiftSigned(_));
            let view = View::new(view.bits, is_signed);
            let factor = self.terms.constant(factor.into(), view.bits);
            return Some(
                self.terms
                    .apply(Operation::Scalings(direction), view, &[last, factor]),
            );
        }
        let (step, now) = (
            self.step_of(cycle, change, direction)?,
            self.term(value, context),
        );
        let moves = self
            .terms
            .apply(Operation::Moves(direction), view, &[start, now, step]);
        let stays = self
            .terms
            .apply(Operation::Stays(direction), view, &[last, step]);
        Some(self.terms.apply(Operation::Add, COUNT, &[moves, stays]))
    }

    /// What holds whenever a loop goes round.
    fn way_back(&mut self, cycle: &Loop) -> Context {
        match cycle.latches[..] {
            [latch] => self.facts.on_edge(latch, cycle.header),
            _ => {
                let mut above = cycle.latches[0];
                while !self.flow.is_in_every_iteration(cycle, above) {
                    above = self.flow.tree.parent[above];
                }
                self.facts.in_block(above)
            }
        }
    }

    fn start(&mut self, cycle: &Loop, index: usize) -> Option<TermId> {
        let mut outside = self.flow.graph.predecessors[cycle.header].clone();
        outside.retain(|&from| !cycle.contains(from));
        // In a cycle with several ways in, what comes from outside may have come from the loop.
        if outside
            .iter()
            .any(|&from| self.flow.retreats(from, cycle.header))
        {
            return None;
        }
        self.passed(&outside, cycle.header, index)
    }

    fn change(&self, cycle: &Loop, index: usize) -> Option<Change> {
        let [latch] = cycle.latches[..] else {
            return None;
        };
        let value = self.function.blocks[cycle.header].params[index];
        let next = self.function.passed(latch, cycle.header, index)?;
        match self.other_side(next, value) {
            Some(next) if let Change::Add(by) = self.change_to(value, next)? => {
                Some(Change::AddAtTimes(by))
            }
            _ => self.change_to(value, next),
        }
    }

    /// If `merged` is `value` on one of two paths, what it is on the other.
    fn other_side(&self, merged: Value, value: Value) -> Option<Value> {
        let block = self.homes[merged.index()]?;
        let index = self.function.blocks[block]
            .params
            .iter()
            .position(|&param| param == merged)?;
        let [first, second] = self.flow.graph.predecessors[block][..] else {
            return None;
        };
        let is_join = first != second
            && !self.flow.retreats(first, block)
            && !self.flow.retreats(second, block);
        match [first, second].map(|from| self.function.passed(from, block, index)) {
            [kept, other] | [other, kept] if is_join && kept == Some(value) => other,
            _ => None,
        }
    }

    fn change_to(&self, value: Value, next: Value) -> Option<Change> {
        let next = &self.function[next];
        let (Op::Core(op), &[x, y]) = (next.op, &next.args[..]) else {
            return None;
        };
        let power = || Some(1 << (self.function.bits(y)? % u64::from(next.ty.bits())));
        Some(match op {
            Spv::IAdd if y == value => Change::Add(x),
            _ if x != value => return None,
            Spv::IAdd => Change::Add(y),
            Spv::ISub => Change::Subtract(y),
            Spv::IMul => Change::Scale(Direction::Up, self.function.bits(y)?),
            Spv::ShiftLeftLogical => Change::Scale(Direction::Up, power()?),
            Spv::SDiv | Spv::UDiv => Change::Scale(Direction::Down, self.function.bits(y)?),
            Spv::ShiftRightLogical => Change::Scale(Direction::Down, power()?),
            Spv::ShiftRightArithmetic => Change::ShiftSigned(power()?),
            _ => return None,
        })
    }

    /// How far a change moves a value in a direction.
    fn step_of(&mut self, cycle: &Loop, change: Change, direction: Direction) -> Option<TermId> {
        let (by, its_direction) = match change {
            Change::Add(by) | Change::AddAtTimes(by) => (by, Direction::Up),
            Change::Subtract(by) => (by, Direction::Down),
            Change::Scale(..) | Change::ShiftSigned(_) => return None,
        };
        let (back, bits) = (self.way_back(cycle), self.function[by].ty.bits());
        let (step, zero) = (self.term(by, back), self.terms.constant(0, bits));
        let step = match change {
            Change::AddAtTimes(_) => self.terms.join(step, zero, bits),
            _ => step,
        };
        Some(match direction == its_direction {
            true => step,
            false => self
                .terms
                .apply(Operation::Subtract, View::new(bits, true), &[zero, step]),
        })
    }

    fn counter(&mut self, cycle: &Loop, index: usize) -> Option<Counter> {
        let value = self.function.blocks[cycle.header].params[index];
        if !self.function[value].ty.is_index() || cycle.latches.len() > JOINED {
            return None;
        }
        let (change, back) = (self.change(cycle, index), self.way_back(cycle));
        let next = self
            .function
            .passed(cycle.latches[0], cycle.header, index)?;
        let is_about = |fact: &Fact| {
            self.follows(fact.left, value) || self.follows(fact.left, next) && change.is_some()
        };
        let limit = self.facts.nearest(back).filter(is_about).last()?;
        let is_negative = |by| {
            self.function
                .bits(by)
                .is_some_and(|bits| self.function[by].ty.signed(bits) < 0)
        };
        let direction = match (change, limit.relation) {
            (Some(Change::Scale(direction, _)), _) => direction,
            (Some(Change::ShiftSigned(_)), _) => Direction::Down,
            (_, Relation::Less | Relation::AtMost) => Direction::Up,
            (_, Relation::Greater | Relation::AtLeast) | (Some(Change::Subtract(_)), _) => {
                Direction::Down
            }
            (Some(Change::Add(by)), _) if is_negative(by) => Direction::Down,
            _ => Direction::Up,
        };
        // A narrow counter that is compared at a greater width has the sign of its extension.
        let is_signed = match (self.function[limit.left].op, limit.relation) {
            (Op::Convert(op, ..), _) => op == Spv::SConvert,
            (_, Relation::Unequal) => {
                !matches!(change, Some(Change::Scale(..) | Change::ShiftSigned(_)))
            }
            _ => limit.is_signed,
        };
        let view = View::new(self.function[value].ty.bits(), is_signed);
        Some(Counter {
            index,
            value,
            limit,
            view,
            direction,
            change,
        })
    }

    /// Runs `work` as if a header's parameter were within `guess`.
    fn guessing<T>(&mut self, value: Value, guess: TermId, work: impl FnOnce(&mut Self) -> T) -> T {
        self.layers.push(Layer::default());
        self.top().counters.insert(value, guess);
        let result = work(self);
        self.layers.pop();
        result
    }

    fn induction(&mut self, cycle: &Loop, counter: Counter) -> Option<TermId> {
        let Counter {
            index,
            value,
            limit,
            view,
            direction,
            change,
        } = counter;
        let (start, anything) = (
            self.start(cycle, index)?,
            self.terms
                .add(Term::Constant(view.all().wrapped(view.bits))),
        );
        let (step, end) = self.guessing(value, anything, |prover| {
            let step = change.and_then(|change| prover.step_of(cycle, change, Direction::Up));
            let is_exact = limit.relation == Relation::Unequal
                && prover.function[limit.right].ty.bits() == view.bits;
            // A loop that runs until its counter equals something must not get past that.
            let end = step.filter(|_| is_exact).map(|step| {
                match prover.term(limit.right, limit.before) {
                    end if limit.left == value => end,
                    end => prover.terms.apply(Operation::Subtract, view, &[end, step]),
                }
            });
            (step.unwrap_or(anything), end.unwrap_or(anything))
        });
        let guess = self
            .terms
            .apply(Operation::Guess(direction), view, &[start, step, end]);
        let next = self.guessing(value, guess, |prover| {
            prover.passed(&cycle.latches, cycle.header, index)
        })?;
        let term = self
            .terms
            .apply(Operation::Induction, view, &[start, next, guess]);
        self.top().counters.insert(value, term);
        Some(term)
    }
}
