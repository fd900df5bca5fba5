//! Finds the values and the blocks on which the work-items of a group may disagree. It errs towards
//! saying so. No check depends on it: it only decides where barriers need a vote.

use std::collections::HashSet;

use spirv::{BuiltIn, GroupOperation, Op as Spv};

use crate::ImageAccess;
use crate::check::ir::{Action, Block, BlockId, Exit, Flow, Function, Op, RECORD, Value};
use crate::error::Result;
use crate::graph::{Graph, Tree};
use crate::limits::Budget;

pub(super) struct Divergence {
    values: Vec<bool>,
    /// Whether a block lies between a branch on which they disagree and where its paths meet.
    pub blocks: Vec<bool>,
    /// Whether a block ends in such a branch, and a barrier or an end comes before that meeting.
    pub strands: Vec<bool>,
}

/// What a value's divergence spreads to.
#[derive(Clone, Copy)]
enum User {
    Value(Value),
    Branch(BlockId),
}

impl Divergence {
    /// All that can differ between work-items.
    pub fn of_work_items(function: &Function, flow: &Flow, budget: &Budget) -> Result<Self> {
        let writes =
            |&value: &Value| matches!(function[value].op, Op::Memory(access) if access.writes());
        let mut written: HashSet<_> = function
            .instructions()
            .filter(writes)
            .map(|value| function.accessed(value))
            .collect();
        written.insert(RECORD);
        Self::spreading_from(function, flow, budget, |value| match function[value].op {
            Op::BuiltIn(built_in, _) => !is_shared(built_in),
            Op::Memory(access) => {
                access.action != Action::Load || written.contains(&function.accessed(value))
            }
            Op::Image(used) => {
                used.image.access != ImageAccess::Read
                    || used.op == Spv::SubgroupImageBlockReadINTEL
            }
            op => matches!(op, Op::Group(_) | Op::Print | Op::Address),
        })
    }

    /// All that a fault can change.
    pub fn of_faults(function: &Function, flow: &Flow, budget: &Budget) -> Result<Self> {
        Self::spreading_from(function, flow, budget, |value| {
            matches!(function[value].op, Op::Memory(_) | Op::Image(_))
        })
    }

    fn spreading_from(
        function: &Function,
        flow: &Flow,
        budget: &Budget,
        is_source: impl Fn(Value) -> bool,
    ) -> Result<Self> {
        let mut users = vec![Vec::new(); function.insts.len()];
        let mut pending = Vec::new();
        for &id in &flow.graph.order {
            let block = &function.blocks[id];
            let leaves = function
                .uses(id)
                .filter(|&value| function[value].op.is_leaf());
            pending.extend(
                leaves
                    .chain(block.insts.iter().copied())
                    .filter(|&value| is_source(value))
                    .map(User::Value),
            );
            for &value in &block.insts {
                function[value]
                    .args
                    .iter()
                    .for_each(|arg| users[arg.index()].push(User::Value(value)));
            }
            for edge in &block.edges {
                let params = function.blocks[edge.target].params.iter();
                params
                    .zip(&edge.args)
                    .for_each(|(&param, arg)| users[arg.index()].push(User::Value(param)));
            }
            block
                .selector()
                .into_iter()
                .for_each(|value| users[value.index()].push(User::Branch(id)));
        }
        let (meetings, loops) = (meetings(function, flow, budget)?, flow.loops(budget)?);
        let stops = |block: &Block| {
            block.edges.is_empty()
                || block
                    .insts
                    .iter()
                    .any(|&value| function[value].op.is_barrier())
        };
        let stops: Vec<_> = function.blocks.iter().map(stops).collect();
        let mut found = Self {
            values: vec![false; users.len()],
            blocks: vec![false; function.blocks.len()],
            strands: vec![false; function.blocks.len()],
        };
        while let Some(user) = pending.pop() {
            let branch = match user {
                User::Branch(branch) => branch,
                User::Value(value) => {
                    if !is_agreed(function, value)
                        && !std::mem::replace(&mut found.values[value.index()], true)
                    {
                        pending.append(&mut users[value.index()]);
                    }
                    continue;
                }
            };
            let (mut seen, mut next) = (
                HashSet::new(),
                Vec::from_iter(function.blocks[branch].targets()),
            );
            while let Some(id) = next.pop() {
                budget.spend(4)?;
                if !seen.insert(id) {
                    continue;
                }
                // Those who enter a loop that lies wholly on one side go round it together.
                let cycle = loops.innermost[id]
                    .map(|at| &loops.all[at])
                    .filter(|cycle| cycle.header == id);
                if !cycle
                    .is_some_and(|cycle| !cycle.contains(branch) && flow.entrance(cycle).is_some())
                {
                    pending.extend(function.blocks[id].params.iter().copied().map(User::Value));
                }
                if Some(id) != meetings[branch] {
                    found.blocks[id] = true;
                    found.strands[branch] |= stops[id];
                    next.extend(function.blocks[id].targets());
                }
            }
        }
        Ok(found)
    }
}

fn is_shared(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        WorkgroupId
            | GlobalSize
            | GlobalOffset
            | NumWorkgroups
            | WorkgroupSize
            | EnqueuedWorkgroupSize
            | WorkDim
            | SubgroupMaxSize
            | NumSubgroups
            | NumEnqueuedSubgroups
    )
}

/// Whether a value is the same for the whole group, whatever its arguments are.
fn is_agreed(function: &Function, value: Value) -> bool {
    match function[value].op {
        op @ Op::Group(group) => {
            op.is_barrier()
                && group
                    .operation
                    .is_none_or(|each| each == GroupOperation::Reduce)
        }
        Op::Address => function
            .object(function[value].args[0])
            .is_some_and(|id| !function.objects[id].is_private()),
        _ => false,
    }
}

/// For each block, the nearest one that all its paths to a return pass. A work-item that traps is no
/// longer waited for.
fn meetings(function: &Function, flow: &Flow, budget: &Budget) -> Result<Vec<Option<BlockId>>> {
    let (end, mut predecessors) = (function.blocks.len(), flow.graph.predecessors.clone());
    let returns = flow
        .graph
        .order
        .iter()
        .filter(|&&id| function.blocks[id].exit == Exit::Return);
    predecessors.push(returns.copied().collect());
    let tree = Tree::of(&Graph::search(end, &predecessors), budget)?;
    Ok(tree
        .parent
        .into_iter()
        .map(|parent| (parent < end).then_some(parent))
        .collect())
}
