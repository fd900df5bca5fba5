//! Value numbering: an instruction that repeats one which dominates it is replaced by that one.
//!
//! A load repeats a load or a store of its address if nothing can have written to memory between.

use std::collections::HashMap;

use super::simplify::Aliases;
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{
    Access, BlockId, Exit, Function, Graph, Op, Tree, Ty, Value, fold, is_commutative,
};

/// What two instructions with the same result have in common.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Operation(Op, Ty, Vec<Value>),
    /// The address as a base and an offset, the type, and the state of memory.
    Content((Value, u64), Ty, usize),
}

pub(super) fn remove_repeats(function: &mut Function, budget: &Budget) -> Result<()> {
    budget.spend(8 * function.weight())?;
    let graph = Graph::of(function);
    let dominators = Tree::of(&graph, budget)?;
    // In pre-order, an entry that does not dominate a block dominates no later one either.
    let mut seen: HashMap<Key, (BlockId, Value)> = HashMap::new();
    let mut aliases = Aliases::default();
    // Memory gets a new number wherever it may have changed.
    let (mut states, mut state_after) = (0, vec![0; function.blocks.len()]);
    for id in dominators.pre_order(&graph) {
        states += 1;
        let mut state = match graph.predecessors[id][..] {
            [from] if !matches!(function.blocks[from].exit, Exit::Barrier(_)) => state_after[from],
            _ => states,
        };
        let mut insts = std::mem::take(&mut function.blocks[id].insts);
        insts.retain(|&value| {
            aliases.apply(&mut function[value].args);
            if let Some(equal) = fold(function, value) {
                aliases.set(value, equal);
                return false;
            }
            let inst = &function[value];
            if inst.op.has_effect() {
                states += 1;
                state = states;
                if let (
                    Op::Store(Access {
                        volatile: false, ..
                    }),
                    &[address, stored],
                ) = (inst.op, &inst.args[..])
                {
                    let place = function.split_address(address);
                    seen.insert(
                        Key::Content(place, function[stored].ty, state),
                        (id, stored),
                    );
                }
                return true;
            }
            // A constant offset is free to compute again, and costs a register to keep.
            let is_free = function.split_address(value).0 != value;
            let first = seen
                .entry(key(function, value, state))
                .or_insert((id, value));
            if !dominators.dominates(first.0, id) || is_free && first.0 != id {
                *first = (id, value);
            }
            if first.1 != value {
                aliases.set(value, first.1);
            }
            first.1 == value
        });
        function.blocks[id].insts = insts;
        aliases.apply_to_exit(&mut function.blocks[id]);
        state_after[id] = state;
    }
    Ok(())
}

fn key(function: &Function, value: Value, state: usize) -> Key {
    let inst = &function[value];
    let mut args = inst.args.clone();
    match inst.op {
        Op::Load(_) => return Key::Content(function.split_address(args[0]), inst.ty, state),
        Op::Binary(op) if is_commutative(op) => args.sort_unstable(),
        _ => {}
    }
    Key::Operation(inst.op, inst.ty, args)
}
