//! Turns variables into values and values into variables. With variables, a pass can change the
//! control flow without keeping track of what dominates what.

use std::collections::HashMap;
use std::mem::take;

use super::simplify;
use crate::check::ir::{BlockId, Flow, Function, Op, Ty, Value, Variable};
use crate::error::Result;
use crate::limits::Budget;

/// Passes a value through a variable wherever `is_cut` holds of its own block and another that uses it.
pub(in crate::check) fn detach(function: &mut Function, is_cut: impl Fn(BlockId, BlockId) -> bool) {
    let homes = function.homes();
    let mut variables = HashMap::new();
    let mut sets = Vec::new();
    for id in 0..function.blocks.len() {
        let (mut block, mut gets) = (take(&mut function.blocks[id]), HashMap::new());
        function.at = id;
        let mut reach = |function: &mut Function, value: &mut Value| {
            let Some(home) = homes[value.index()].filter(|&home| home != id && is_cut(home, id))
            else {
                return;
            };
            let variable = *variables.entry(*value).or_insert_with(|| {
                let variable = function.add_variable(function[*value].ty);
                sets.push((home, variable, *value));
                variable
            });
            *value = *gets
                .entry(variable)
                .or_insert_with(|| function.get(variable));
        };
        for &inst in &block.insts {
            let mut args = take(&mut function[inst].args);
            args.iter_mut().for_each(|arg| reach(function, arg));
            function[inst].args = args;
        }
        block.outputs_mut().for_each(|value| reach(function, value));
        block
            .insts
            .splice(..0, take(&mut function.blocks[id].insts));
        function.blocks[id] = block;
    }
    for (home, variable, value) in sets {
        function.at = home;
        function.set(variable, value);
    }
}

/// Where a variable is used.
#[derive(Clone, Default)]
struct Uses {
    sets: Vec<BlockId>,
    /// The blocks that read what another block has set.
    gets: Vec<BlockId>,
}

/// Replaces all variables by values, by the method of Cytron and others, and simplifies.
pub(in crate::check) fn promote(function: &mut Function, budget: &Budget) -> Result<()> {
    let flow = Flow::of(function, budget)?;
    let merged = place_parameters(function, &flow, budget)?;
    // The values that each variable has had on the way down the dominator tree.
    let mut stacks: Vec<Vec<(BlockId, Value)>> = vec![Vec::new(); function.variables.len()];
    let latest = |stack: &mut Vec<(BlockId, Value)>, block| {
        while stack
            .pop_if(|(home, _)| !flow.tree.dominates(*home, block))
            .is_some()
        {}
        stack.last().map(|&(_, value)| value)
    };
    let read = |function: &mut Function, stacks: &mut [Vec<_>], variable: Variable, block| {
        let ty: Ty = function.variables[variable as usize];
        latest(&mut stacks[variable as usize], block).unwrap_or_else(|| function.zero(ty))
    };
    for id in flow.tree.pre_order(&flow.graph) {
        for &(variable, param) in &merged[id] {
            stacks[variable as usize].push((id, param));
        }
        for value in take(&mut function.blocks[id].insts) {
            match function[value].op {
                Op::Set(variable) => {
                    stacks[variable as usize].push((id, function[value].args[0]));
                    continue;
                }
                Op::Get(variable) => {
                    let current = read(function, &mut stacks, variable, id);
                    function.make_copy(value, current);
                }
                _ => {}
            }
            function.blocks[id].insts.push(value);
        }
        let mut edges = take(&mut function.blocks[id].edges);
        for edge in &mut edges {
            let variables = merged[edge.target].iter();
            edge.args
                .extend(variables.map(|&(variable, _)| read(function, &mut stacks, variable, id)));
        }
        function.blocks[id].edges = edges;
    }
    function.variables.clear();
    simplify(function, budget)
}

/// Gives each block a parameter for each variable whose values can meet there.
fn place_parameters(
    function: &mut Function,
    flow: &Flow,
    budget: &Budget,
) -> Result<Vec<Vec<(Variable, Value)>>> {
    let mut uses = vec![Uses::default(); function.variables.len()];
    for &id in &flow.graph.order {
        for &value in &function.blocks[id].insts {
            match function[value].op {
                Op::Set(variable) => uses[variable as usize].sets.push(id),
                Op::Get(variable) if uses[variable as usize].sets.last() != Some(&id) => {
                    uses[variable as usize].gets.push(id);
                }
                _ => {}
            }
        }
    }
    let frontiers = frontiers(flow, budget)?;
    let mut merged = vec![Vec::new(); function.blocks.len()];
    for (variable, Uses { mut sets, gets }) in (0..).zip(uses) {
        let Some(&first) = gets.first() else { continue };
        let readers = (gets.iter()).try_fold(first, |a, &b| flow.tree.common(a, b, budget))?;
        // What a variable held before the last block that sets it on the way to all reads is dead.
        let is_above = |&&block: &&BlockId| flow.tree.dominates(block, readers) && block != first;
        let scope = sets.iter().rev().find(is_above).copied();
        let is_within =
            |block| scope.is_none_or(|top| block != top && flow.tree.dominates(top, block));
        sets.dedup();
        sets.retain(|&block| is_within(block));
        while let Some(block) = sets.pop() {
            budget.spend(frontiers[block].len())?;
            for &join in frontiers[block].iter().filter(|&&join| is_within(join)) {
                if merged[join]
                    .last()
                    .is_none_or(|&(last, _)| last != variable)
                {
                    budget.spend(16 * flow.graph.predecessors[join].len())?;
                    let ty = function.variables[variable as usize];
                    merged[join].push((variable, function.add_param(join, ty)));
                    sets.push(join);
                }
            }
        }
    }
    Ok(merged)
}

/// For each block, those where a path from it first meets one that has avoided it.
fn frontiers(flow: &Flow, budget: &Budget) -> Result<Vec<Vec<BlockId>>> {
    let mut frontiers = vec![Vec::new(); flow.graph.rank.len()];
    for &join in &flow.graph.order {
        for &(mut block) in &flow.graph.predecessors[join] {
            while block != flow.tree.parent[join] && frontiers[block].last() != Some(&join) {
                budget.spend(4)?;
                frontiers[block].push(join);
                block = flow.tree.parent[block];
            }
        }
    }
    Ok(frontiers)
}
