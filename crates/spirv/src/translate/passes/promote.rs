//! Turns private variables that are only accessed at constant offsets into values.
//!
//! A variable is cut into slots wherever an access starts or ends, so unions and copies of whole
//! structs are no obstacle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::simplify::Aliases;
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{Area, Binary, BlockId, Builder, ENTRY, Function, Graph, Op, Ty, Value};

/// A variable, and an offset into it.
type Place = (usize, u64);

#[derive(Clone, Copy)]
struct Slot {
    size: u64,
    ty: Ty,
}

/// Returns the function, and whether any variable was promoted.
pub(super) fn promote(function: Function, budget: &Budget) -> Result<(Function, bool)> {
    let graph = Graph::of(&function);
    let slots = slots(&function, &graph);
    if slots.is_empty() {
        return Ok((function, false));
    }
    let mut promoter = Promoter {
        builder: Builder {
            function,
            block: ENTRY,
        },
        slots,
        latest: HashMap::new(),
        unfilled: Vec::new(),
    };
    let mut aliases = Aliases::default();
    for &block in &graph.order {
        promoter.rewrite(block, &mut aliases);
    }
    promoter.fill_params(&graph, budget)?;
    Ok((promoter.builder.function, true))
}

fn place(function: &Function, pointer: Value) -> Option<Place> {
    let (base, offset) = function.split_address(pointer);
    match function[base].op {
        Op::Address(Area::Private(variable)) => Some((variable, offset)),
        _ => None,
    }
}

/// The place and the type that a load or a store accesses.
fn access(function: &Function, value: Value) -> Option<(Place, Ty)> {
    let inst = &function[value];
    let ty = match inst.op {
        Op::Load(_) => inst.ty,
        Op::Store(_) => function[inst.args[1]].ty,
        _ => return None,
    };
    let (variable, offset) = place(function, inst.args[0])?;
    let inside = offset.saturating_add(ty.bytes()) <= function.privates[variable].size;
    inside.then_some(((variable, offset), ty))
}

fn slots(function: &Function, graph: &Graph) -> BTreeMap<Place, Slot> {
    let mut escapes = vec![false; function.privates.len()];
    let mut escape = |value| {
        if let Some((variable, _)) = place(function, value) {
            escapes[variable] = true;
        }
    };
    let mut accesses = Vec::new();
    for block in graph.order.iter().map(|&id| &function.blocks[id]) {
        block.outputs().for_each(&mut escape);
        for &value in &block.insts {
            let access = access(function, value);
            let harmless = access.is_some() || place(function, value).is_some();
            function[value]
                .args
                .iter()
                .skip(harmless.into())
                .copied()
                .for_each(&mut escape);
            accesses.extend(access);
        }
    }
    accesses.retain(|&((variable, _), _)| !escapes[variable]);
    let end = |&((variable, offset), ty): &(Place, Ty)| (variable, offset + ty.bytes());
    let cuts: BTreeSet<Place> = accesses.iter().flat_map(|a| [a.0, end(a)]).collect();
    let mut slots = BTreeMap::new();
    for access @ &(start, ty) in &accesses {
        let inside = cuts.range(start..=end(access));
        for (&from, to) in inside.clone().zip(inside.skip(1)) {
            let size = to.1 - from.1;
            let slot = slots.entry(from).or_insert(Slot {
                size,
                ty: Ty::integer(size),
            });
            // Copies move integers, so any other type is the one that the program computes with.
            if size == ty.bytes() && !ty.is_integer() {
                slot.ty = ty;
            }
        }
    }
    slots
}

struct Promoter {
    builder: Builder,
    slots: BTreeMap<Place, Slot>,
    /// What a slot holds at the end of what has been rewritten of a block.
    latest: HashMap<(BlockId, Place), Value>,
    /// New parameters whose edges have no argument yet, in the order they were added.
    unfilled: Vec<(BlockId, Place)>,
}

impl Promoter {
    fn rewrite(&mut self, block: BlockId, aliases: &mut Aliases) {
        self.builder.block = block;
        for value in std::mem::take(&mut self.builder.function.blocks[block].insts) {
            // An alias can only lead to a variable whose address was stored, which has no slots.
            aliases.apply(&mut self.builder.function[value].args);
            let access = access(&self.builder.function, value);
            let Some((start, ty)) = access.filter(|(at, _)| self.slots.contains_key(at)) else {
                self.builder.function.blocks[block].insts.push(value);
                continue;
            };
            let covered = self.slots.range(start..(start.0, start.1 + ty.bytes()));
            let covered: Vec<_> = covered.map(|(&at, &slot)| (at, slot)).collect();
            if let Some(&stored) = self.builder.function[value].args.get(1) {
                for (at, slot) in covered {
                    let mut part = self.builder.part(stored, at.1 - start.1, slot.ty);
                    if slot.size < slot.ty.bytes() {
                        let mask = (1 << (8 * slot.size)) - 1;
                        part = self.builder.immediate(Binary::And, part, mask);
                    }
                    self.latest.insert((block, at), part);
                }
            } else {
                let parts = covered
                    .iter()
                    .map(|&(at, _)| (self.read(block, at), at.1 - start.1));
                let parts: Vec<_> = parts.collect();
                aliases.set(value, self.builder.join(&parts, ty));
            }
        }
        aliases.apply_to_exit(&mut self.builder.function.blocks[block]);
    }

    fn read(&mut self, block: BlockId, place: Place) -> Value {
        *self.latest.entry((block, place)).or_insert_with(|| {
            let ty = self.slots[&place].ty;
            if block == ENTRY {
                return self.builder.constant(ty, 0);
            }
            self.unfilled.push((block, place));
            self.builder.function.add_param(block, ty)
        })
    }

    fn fill_params(&mut self, graph: &Graph, budget: &Budget) -> Result<()> {
        let mut next = 0;
        while let Some(&(block, place)) = self.unfilled.get(next) {
            next += 1;
            let mut predecessors = graph.predecessors[block].clone();
            predecessors.sort_unstable();
            predecessors.dedup();
            for from in predecessors {
                let value = self.read(from, place);
                let edges = &mut self.builder.function.blocks[from].edges;
                budget.spend(64 + edges.len())?;
                edges
                    .iter_mut()
                    .filter(|e| e.target == block)
                    .for_each(|e| e.args.push(value));
            }
        }
        Ok(())
    }
}
