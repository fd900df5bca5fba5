//! Checks an access that moves by a fixed step once, before its loop, at its first and its last place.
//!
//! If those pass, a copy of the loop runs without the check. Otherwise the loop itself runs, so this
//! never causes a fault. The tests keep all numbers so small that nothing wraps between the two places.

use std::collections::HashMap;

use spirv::Op as Spv;

use super::checks::is_inside;
use crate::check::ir::{BlockId, Edge, Exit, Flow, Function, Inst, Op, Proof, Ty, Value};
use crate::check::passes::{detach, promote};
use crate::check::prove::{Relation, comparison};
use crate::error::Result;
use crate::graph::Loop;
use crate::limits::Budget;

/// The most instructions in a loop that is copied.
const COPIED: usize = 1024;
/// How deep a value is followed, and how many extensions it may pass.
const DEPTH: usize = 32;
/// A counter and its limit are below this in magnitude, and a step is at most this.
const SMALL: u64 = 1 << 30;

/// A value that is `start + step × k` in iteration `k`, as long as some extensions don't wrap.
#[derive(Clone)]
struct Affine {
    start: Value,
    step: Value,
    extensions: Vec<Extension>,
}

/// A narrow value, as 64-bit numbers.
#[derive(Clone, Copy, PartialEq)]
struct Extension {
    start: Value,
    step: Value,
    from: Ty,
    is_signed: bool,
}

/// The accesses that a test before a loop covers.
struct Hoisted<'a> {
    cycle: &'a Loop,
    before: BlockId,
    passes: Value,
    accesses: Vec<Value>,
    /// Whether one of them moves, so that its object's size limits the iterations.
    advances: bool,
}

pub(super) fn hoist_checks(function: &mut Function, budget: &Budget) -> Result<()> {
    let flow = Flow::of(function, budget)?;
    let (loops, homes) = (flow.loops(budget)?, function.homes());
    let (mut hoisted, mut copied) = (
        Vec::new(),
        vec![None; function.blocks.len() + loops.all.len()],
    );
    for (index, cycle) in loops.all.iter().enumerate() {
        let insts = || {
            cycle
                .blocks
                .iter()
                .flat_map(|&id| &function.blocks[id].insts)
        };
        let is_innermost = cycle
            .blocks
            .iter()
            .all(|&id| loops.innermost[id] == Some(index));
        // Work-items that work together must be in the same copy.
        let can_copy = is_innermost
            && insts().count() <= COPIED
            && insts().all(|&value| !matches!(function[value].op, Op::Group(_)));
        let ([latch], Some(entrance), true) = (
            &cycle.latches[..],
            flow.entrance(cycle),
            can_copy && budget.is_ample(),
        ) else {
            continue;
        };
        budget.spend(64 * insts().count())?;
        let Some(edge) = function.blocks[entrance]
            .targets()
            .position(|to| to == cycle.header)
        else {
            continue;
        };
        let before = function.split_edge(entrance, edge);
        let mut analysis = Analysis {
            f: function,
            flow: &flow,
            homes: &homes,
            cycle,
            latch: *latch,
            before,
            known: HashMap::new(),
            counter: None,
        };
        if let Some(found) = analysis.hoist() {
            cycle.blocks.iter().for_each(|&id| copied[id] = Some(index));
            hoisted.push(found);
        }
    }
    // The branch comes first, so that `detach` sees what it uses.
    for &Hoisted { before, passes, .. } in &hoisted {
        let edge = function.blocks[before].edges[0].clone();
        function.at = before;
        function.end(Exit::Branch(passes), vec![edge.clone(), edge]);
    }
    detach(function, |home, user| {
        copied[home].is_some() && copied[home] != copied[user]
    });
    for Hoisted {
        cycle,
        before,
        accesses,
        advances,
        ..
    } in hoisted
    {
        let copies = function.copy_blocks(&cycle.blocks);
        let values = |blocks: &[BlockId]| {
            Vec::from_iter(
                blocks
                    .iter()
                    .flat_map(|&id| function.blocks[id].insts.clone()),
            )
        };
        for (original, copy) in values(&cycle.blocks).into_iter().zip(values(&copies)) {
            if let (Op::Memory(access), true) =
                (&mut function[copy].op, accesses.contains(&original))
            {
                access.proof = Proof::Always;
            }
        }
        if advances {
            function.blocks[copies[0]].ends = Proof::Always;
        }
        function.blocks[before].edges[0].target = copies[0];
    }
    promote(function, budget)
}

/// One loop. All code goes to the block `before` it, and what stays unused is removed later.
struct Analysis<'f, 'a> {
    f: &'f mut Function,
    flow: &'f Flow,
    homes: &'f [Option<BlockId>],
    cycle: &'a Loop,
    latch: BlockId,
    before: BlockId,
    known: HashMap<Value, Option<Affine>>,
    /// The start and the step of the value that the tests keep small, and whether it is signed.
    counter: Option<(Value, Value, bool)>,
}

impl<'a> Analysis<'_, 'a> {
    fn hoist(&mut self) -> Option<Hoisted<'a>> {
        let (cycle, flow) = (self.cycle, self.flow);
        let blocks = || {
            cycle
                .blocks
                .iter()
                .copied()
                .filter(|&id| flow.is_in_every_iteration(cycle, id))
        };
        let (test, (mut passes, repeats)) =
            blocks().find_map(|id| Some((id, self.repeats(id)?)))?;
        let (mut accesses, mut advances) = (Vec::new(), false);
        for id in blocks() {
            // What comes after the test does not run in the iteration that ends the loop.
            let last = if flow.tree.dominates(id, test) {
                repeats
            } else {
                self.f.immediate(Spv::IAdd, repeats, u64::MAX)
            };
            for value in self.f.blocks[id].insts.clone() {
                let Op::Memory(access) = self.f[value].op else {
                    continue;
                };
                let offset =
                    (access.proof == Proof::None).then(|| self.affine(self.f[value].args[1], 0));
                let Some(Affine {
                    start,
                    step,
                    extensions,
                }) = offset.flatten()
                else {
                    continue;
                };
                let (object, end) = (self.f.accessed(value), self.after(start, step, last));
                let rest = self.f.immediate(Spv::BitwiseAnd, step, access.align - 1);
                for holds in [
                    self.is_small(step, true),
                    self.f.immediate(Spv::IEqual, rest, 0),
                    self.never_wrap(&extensions, last),
                    is_inside(self.f, object, access, start),
                    is_inside(self.f, object, access, end),
                ] {
                    passes = self.f.and(passes, holds);
                }
                advances |= self.f.bits(step) != Some(0);
                accesses.push(value);
            }
        }
        (!accesses.is_empty()).then_some(Hoisted {
            cycle,
            before: self.before,
            passes,
            accesses,
            advances,
        })
    }

    /// If a block leaves the loop once a rising value reaches a limit: a test that it goes on at first
    /// and that all is small, and how often the loop then goes on from there.
    fn repeats(&mut self, block: BlockId) -> Option<(Value, Value)> {
        let (Exit::Branch(test), [yes, no]) =
            (&self.f.blocks[block].exit, &self.f.blocks[block].edges[..])
        else {
            return None;
        };
        let (Op::Core(op), &[x, y]) = (self.f[*test].op, &self.f[*test].args[..]) else {
            return None;
        };
        let (relation, is_signed) = comparison(op).filter(|_| self.f[x].ty.bits() >= 32)?;
        let stays = |edge: &Edge| self.cycle.contains(edge.target);
        let relation = match (stays(yes), stays(no)) {
            (true, false) => relation,
            (false, true) => relation.negated(),
            _ => return None,
        };
        let (counter, limit) = match relation {
            Relation::Less | Relation::AtMost => (self.affine(x, 0)?, self.invariant(y, 0)?),
            Relation::Greater | Relation::AtLeast => (self.affine(y, 0)?, self.invariant(x, 0)?),
            _ => return None,
        };
        let (enters, is_inclusive) = match (relation, is_signed) {
            (Relation::Less | Relation::Greater, true) => (Spv::SLessThan, false),
            (Relation::Less | Relation::Greater, false) => (Spv::ULessThan, false),
            (_, true) => (Spv::SLessThanEqual, true),
            (_, false) => (Spv::ULessThanEqual, true),
        };
        let distance = self.f.binary(Spv::ISub, limit, counter.start);
        let distance = self
            .f
            .immediate(Spv::ISub, distance, (!is_inclusive).into());
        let [distance, step] =
            [distance, counter.step].map(|value| self.f.resize(value, Ty::U32, false));
        let steps = self.f.binary(Spv::UDiv, distance, step);
        let steps = self.f.resize(steps, Ty::U64, false);
        let (count, rise) = (
            self.f.immediate(Spv::IAdd, steps, 1),
            self.f.immediate(Spv::ISub, counter.step, 1),
        );
        let mut tests = vec![
            self.f.binary(enters, counter.start, limit),
            self.is_small(limit, is_signed),
            self.is_small(rise, false),
            self.never_wrap(&counter.extensions, count),
        ];
        tests.extend(is_signed.then(|| self.is_small(counter.start, true)));
        self.counter = Some((counter.start, counter.step, is_signed));
        Some((
            tests
                .into_iter()
                .reduce(|all, holds| self.f.and(all, holds))?,
            count,
        ))
    }

    fn is_small(&mut self, value: Value, is_signed: bool) -> Value {
        let below = if is_signed { SMALL - 1 } else { 0 };
        let raised = self.f.immediate(Spv::IAdd, value, below);
        self.f.immediate(Spv::ULessThan, raised, below + SMALL)
    }

    fn after(&mut self, start: Value, step: Value, iterations: Value) -> Value {
        let distance = self.f.binary(Spv::IMul, step, iterations);
        self.f.binary(Spv::IAdd, start, distance)
    }

    /// Whether each narrow value is still a number of its own type in iteration `last`.
    fn never_wrap(&mut self, extensions: &[Extension], last: Value) -> Value {
        let start = self.f.constant(Ty::BOOL, 1);
        extensions.iter().fold(start, |all, each| {
            let end = self.after(each.start, each.step, last);
            let narrow = self.f.resize(end, each.from, false);
            let widened = self.f.resize(narrow, Ty::U64, each.is_signed);
            let fits = self.f.binary(Spv::IEqual, widened, end);
            self.f.and(all, fits)
        })
    }

    /// The value as computed before the loop, if it is the same in every iteration.
    fn invariant(&mut self, value: Value, depth: usize) -> Option<Value> {
        let Affine {
            start,
            step,
            extensions,
        } = self.affine(value, depth)?;
        (self.f.bits(step) == Some(0) && extensions.is_empty()).then_some(start)
    }

    fn affine(&mut self, value: Value, depth: usize) -> Option<Affine> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        self.known.insert(value, None);
        let found = (depth < DEPTH).then(|| self.derive(value, depth + 1))??;
        self.known.insert(
            value,
            Some(found.clone()).filter(|found| found.extensions.len() <= DEPTH),
        );
        self.known[&value].clone()
    }

    fn derive(&mut self, value: Value, depth: usize) -> Option<Affine> {
        let Inst { op, ty, args } = self.f[value].clone();
        let fixed = |f: &mut Function, start| {
            Some(Affine {
                start,
                step: f.zero(ty),
                extensions: Vec::new(),
            })
        };
        if self
            .homes
            .get(value.index())
            .copied()
            .flatten()
            .is_none_or(|home| !self.cycle.contains(home))
        {
            return fixed(self.f, value);
        }
        if op == Op::Parameter {
            return self.induction(value, depth);
        }
        let parts = args
            .iter()
            .map(|&arg| self.affine(arg, depth).filter(|_| op.is_pure()));
        let parts: Vec<_> = parts.collect::<Option<_>>().filter(|_| op.is_pure())?;
        let is_fixed: Vec<_> = parts
            .iter()
            .map(|part| self.f.bits(part.step) == Some(0))
            .collect();
        let starts: Vec<_> = parts.iter().map(|part| part.start).collect();
        let mut extensions: Vec<_> = parts
            .iter()
            .flat_map(|part| part.extensions.clone())
            .collect();
        let step = match (op, &parts[..], &is_fixed[..]) {
            _ if !is_fixed.contains(&false) => self.f.zero(ty),
            (Op::Core(op @ (Spv::IAdd | Spv::ISub)), [x, y], _) => {
                self.f.binary(op, x.step, y.step)
            }
            (Op::Core(op @ (Spv::IMul | Spv::ShiftLeftLogical)), [x, y], [_, true]) => {
                self.f.binary(op, x.step, y.start)
            }
            (Op::Core(Spv::IMul), [x, y], [true, _]) => self.f.binary(Spv::IMul, y.step, x.start),
            (Op::Convert(op @ (Spv::UConvert | Spv::SConvert), _, false), [x], _) => {
                let (from, is_signed) = (self.f[x.start].ty, op == Spv::SConvert);
                let is_counter = self.counter.is_some_and(|(start, step, may_be_negative)| {
                    (start, step) == (x.start, x.step) && (is_signed || !may_be_negative)
                });
                if from.bits() < ty.bits() && !is_counter {
                    let (start, step) = (
                        self.f.resize(x.start, Ty::U64, is_signed),
                        self.f.resize(x.step, Ty::U64, true),
                    );
                    extensions.push(Extension {
                        start,
                        step,
                        from,
                        is_signed,
                    });
                }
                self.f.resize(x.step, ty, true)
            }
            _ => return None,
        };
        extensions.dedup();
        Some(Affine {
            start: self.f.emit(op, ty, &starts),
            step,
            extensions,
        })
    }

    /// A parameter of the header to which each iteration adds the same.
    fn induction(&mut self, value: Value, depth: usize) -> Option<Affine> {
        let header = self.cycle.header;
        let index = self.f.blocks[header]
            .params
            .iter()
            .position(|&param| param == value && self.f[param].ty.is_index())?;
        let next = &self.f[self.f.passed(self.latch, header, index)?];
        let step = match (next.op, &next.args[..]) {
            (Op::Core(Spv::IAdd), &[x, step] | &[step, x]) if x == value => {
                self.invariant(step, depth)?
            }
            _ => return None,
        };
        Some(Affine {
            start: self.f.passed(self.before, header, index)?,
            step,
            extensions: Vec::new(),
        })
    }
}
