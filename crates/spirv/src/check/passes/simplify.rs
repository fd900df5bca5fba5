//! Folds constants and branches, and removes repeated and dead code.

use std::collections::HashMap;
use std::mem::take;

use crate::check::ir::{Block, BlockId, ENTRY, Exit, Flow, Function, Inst, Op, Value};
use crate::error::Result;
use crate::limits::Budget;

/// A round may find more to do because of what the last one did on a way back.
const ROUNDS: usize = 4;

/// Afterwards every block is reachable or empty, and every value is needed.
pub(in crate::check) fn simplify(function: &mut Function, budget: &Budget) -> Result<()> {
    remove_unreachable(function, budget)?;
    for round in 0..ROUNDS {
        let flow = Flow::of(function, budget)?;
        let mut folder = Folder {
            aliases: redundant_parameters(function, &flow, budget)?,
            incoming: vec![Vec::new(); function.blocks.len()],
            computed: HashMap::new(),
        };
        if round > 0 && folder.aliases.is_empty() {
            break;
        }
        folder.fold_blocks(function, &flow);
        remove_unreachable(function, budget)?;
        remove_dead_values(function);
        merge_chains(function);
    }
    Ok(())
}

/// The parameters that get the same value on every edge but those that pass them on.
fn redundant_parameters(
    function: &Function,
    flow: &Flow,
    budget: &Budget,
) -> Result<HashMap<Value, Value>> {
    let sources = function.sources();
    let blocks = flow.graph.order.iter();
    let params: Vec<_> = blocks
        .flat_map(|&id| function.blocks[id].params.clone())
        .collect();
    // A parameter that stands for itself has several values. One that is absent has none so far.
    let mut same: HashMap<Value, Value> = HashMap::new();
    let mut changed = true;
    while take(&mut changed) {
        for &param in &params {
            budget.spend(sources[&param].len())?;
            let known = |&arg: &Value| match function[arg].op {
                Op::Parameter => same.get(&arg).copied(),
                _ => Some(arg),
            };
            let mut values = sources[&param].iter().filter_map(known);
            let Some(first) = values.next() else { continue };
            let is_one = same.get(&param) != Some(&param) && values.all(|value| value == first);
            let value = if is_one { first } else { param };
            changed |= same.insert(param, value) != Some(value);
        }
    }
    same.retain(|param, value| param != value);
    Ok(same)
}

struct Folder {
    aliases: HashMap<Value, Value>,
    /// The edges into each block that can be taken, as their block and their index there.
    incoming: Vec<Vec<(BlockId, usize)>>,
    /// The last few places where each pure instruction was computed.
    computed: HashMap<Inst, Vec<(BlockId, Value)>>,
}

impl Folder {
    fn resolve(&self, value: &mut Value) {
        while let Some(&alias) = self.aliases.get(value) {
            *value = alias;
        }
    }

    fn fold_blocks(&mut self, function: &mut Function, flow: &Flow) {
        for &id in &flow.graph.order {
            let is_complete =
                !(flow.graph.predecessors[id].iter()).any(|&from| flow.retreats(from, id));
            if is_complete && id != ENTRY {
                if self.incoming[id].is_empty() {
                    continue;
                }
                self.fold_parameters(function, id);
            }
            function.at = id;
            for value in take(&mut function.blocks[id].insts) {
                self.fold_instruction(function, flow, value);
            }
            let mut block = take(&mut function.blocks[id]);
            block.outputs_mut().for_each(|value| self.resolve(value));
            if let Some(bits) = block
                .selector()
                .and_then(|selector| function.bits(selector))
            {
                let taken = match &block.exit {
                    Exit::Switch(_, cases) => cases
                        .iter()
                        .position(|&case| case == bits)
                        .unwrap_or(cases.len()),
                    _ => usize::from(bits == 0),
                };
                (block.exit, block.edges) = (Exit::Jump, vec![block.edges.swap_remove(taken)]);
            }
            for (index, target) in block.targets().enumerate() {
                self.incoming[target].push((id, index));
            }
            function.blocks[id] = block;
        }
    }

    fn fold_parameters(&mut self, function: &Function, id: BlockId) {
        for (index, &param) in function.blocks[id].params.iter().enumerate() {
            let edges = self.incoming[id].iter();
            let mut args = edges.map(|&(from, edge)| function.blocks[from].edges[edge].args[index]);
            if let Some(first) = args.next().filter(|&first| args.all(|arg| arg == first)) {
                self.aliases.insert(param, first);
            }
        }
    }

    fn fold_instruction(&mut self, function: &mut Function, flow: &Flow, value: Value) {
        function[value]
            .args
            .iter_mut()
            .for_each(|arg| self.resolve(arg));
        let (inst, block) = (function[value].clone(), function.at);
        let mut same = function.fold(inst.op, inst.ty, &inst.args);
        if same.is_none() && inst.op.is_pure() {
            let earlier = self.computed.entry(inst).or_default();
            let mut recent = earlier.iter().rev().take(4);
            same = recent
                .find(|(home, _)| flow.tree.dominates(*home, block))
                .map(|found| found.1);
            earlier.extend(same.is_none().then_some((block, value)));
        }
        match same {
            Some(same) => drop(self.aliases.insert(value, same)),
            None => function.blocks[block].insts.push(value),
        }
    }
}

fn remove_unreachable(function: &mut Function, budget: &Budget) -> Result<()> {
    let flow = Flow::of(function, budget)?;
    for (id, block) in function.blocks.iter_mut().enumerate() {
        if !flow.graph.contains(id) {
            *block = Block::default();
        }
    }
    Ok(())
}

fn remove_dead_values(function: &mut Function) {
    let (sources, mut is_live) = (function.sources(), vec![false; function.insts.len()]);
    let effects = function
        .instructions()
        .filter(|&value| function[value].op.has_effect());
    let mut pending: Vec<_> = effects
        .chain(function.blocks.iter().filter_map(Block::selector))
        .collect();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value.index()], true) {
            pending.extend(sources.get(&value).unwrap_or(&function[value].args));
        }
    }
    let params: Vec<_> = function
        .blocks
        .iter()
        .map(|block| block.params.clone())
        .collect();
    for block in &mut function.blocks {
        block.params.retain(|value| is_live[value.index()]);
        block.insts.retain(|value| is_live[value.index()]);
        for edge in &mut block.edges {
            let mut params = params[edge.target].iter();
            edge.args
                .retain(|_| params.next().is_some_and(|param| is_live[param.index()]));
        }
    }
}

/// Joins each block to the only one that leads to it, if that leads nowhere else.
fn merge_chains(function: &mut Function) {
    let mut entries = vec![0; function.blocks.len()];
    (function.blocks.iter().flat_map(Block::targets)).for_each(|target| entries[target] += 1);
    // Starting at the heads of chains moves each instruction once.
    let mut is_tail = vec![false; entries.len()];
    let next = |function: &Function, id: BlockId| {
        let target = function.blocks[id].targets().next()?;
        let is_chained = function.blocks[id].exit == Exit::Jump && entries[target] == 1;
        (is_chained && function.blocks[target].params.is_empty()).then_some(target)
    };
    (0..entries.len())
        .filter_map(|id| next(function, id))
        .for_each(|tail| is_tail[tail] = true);
    for id in (0..entries.len()).filter(|&id| !is_tail[id]) {
        while let Some(tail) = next(function, id) {
            let tail = take(&mut function.blocks[tail]);
            let head = &mut function.blocks[id];
            head.insts.extend(tail.insts);
            (head.exit, head.edges, head.unroll) =
                (tail.exit, tail.edges, head.unroll.or(tail.unroll));
        }
    }
}
