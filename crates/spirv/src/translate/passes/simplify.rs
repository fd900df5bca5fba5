//! Folds values and branches, drops what is dead and joins straight runs of blocks.

use crate::error::Result;
use crate::limits::Budget;
use crate::translate::abi::header;
use crate::translate::globals::Globals;
use crate::translate::ir::{Block, Exit, Function, Graph, Op, Ty, Value, fold, negated};

pub(super) fn simplify(function: &mut Function, globals: &Globals, budget: &Budget) -> Result<()> {
    fold_all(function, globals, budget)?;
    let graph = Graph::of(function);
    remove_dead_values(function, &graph);
    join_blocks(function, &graph);
    Ok(())
}

/// The first half of [`simplify`], which leaves dead values in place.
pub(super) fn fold_all(function: &mut Function, globals: &Globals, budget: &Budget) -> Result<()> {
    let mut aliases = Aliases::default();
    loop {
        budget.spend(4 * function.weight())?;
        if !fold_once(function, globals, &mut aliases) {
            return Ok(());
        }
    }
}

/// Values that have been found to equal others.
#[derive(Default)]
pub(super) struct Aliases(Vec<Option<Value>>);

impl Aliases {
    pub fn set(&mut self, value: Value, equal: Value) {
        if self.0.len() <= value.index() {
            self.0.resize(value.index() + 1, None);
        }
        self.0[value.index()] = Some(equal);
    }

    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(&Some(next)) = self.0.get(value.index()) {
            // Halving the path keeps long chains from being walked again.
            if let Some(&Some(further)) = self.0.get(next.index()) {
                self.0[value.index()] = Some(further);
            }
            value = next;
        }
        value
    }

    pub fn apply(&mut self, values: &mut [Value]) {
        values
            .iter_mut()
            .for_each(|value| *value = self.resolve(*value));
    }

    pub fn apply_to_exit(&mut self, block: &mut Block) {
        for value in block.outputs_mut() {
            *value = self.resolve(*value);
        }
    }
}

/// Returns whether another round may find more.
fn fold_once(function: &mut Function, globals: &Globals, aliases: &mut Aliases) -> bool {
    let graph = Graph::of(function);
    for id in (0..function.blocks.len()).filter(|&id| !graph.contains(id)) {
        function.blocks[id] = Block::default();
    }
    let incoming = function.incoming_edges();
    let mut changed = false;
    for &id in &graph.order {
        changed |= remove_trivial_params(function, id, &incoming[id], aliases);
        let mut insts = std::mem::take(&mut function.blocks[id].insts);
        insts.retain(|&value| {
            aliases.apply(&mut function[value].args);
            let equal = fold(function, value).or_else(|| read_constant(function, value, globals));
            equal
                .inspect(|&equal| aliases.set(value, equal))
                .inspect(|_| changed = true)
                .is_none()
        });
        function.blocks[id].insts = insts;
        aliases.apply_to_exit(&mut function.blocks[id]);
    }
    for &id in &graph.order {
        changed |= fold_branch(function, id);
    }
    changed
}

/// Returns whether the branch that ends a block has become a jump.
fn fold_branch(function: &mut Function, id: usize) -> bool {
    let Some(selector) = function.blocks[id].selector() else {
        return false;
    };
    let (known, opposite) = (function.bits(selector), negated(function, selector));
    let block = &mut function.blocks[id];
    if let Some(taken) = known.and_then(|bits| block.taken(bits)) {
        block.edges = vec![block.edges.swap_remove(taken)];
        block.exit = Exit::Jump;
        return true;
    }
    if let (Some(opposite), [yes, no]) = (opposite, &mut block.edges[..]) {
        std::mem::swap(yes, no);
        block.outputs_mut().take(1).for_each(|s| *s = opposite);
    }
    false
}

/// Removes the parameters that only ever get one value.
fn remove_trivial_params(
    function: &mut Function,
    id: usize,
    incoming: &[(usize, usize)],
    aliases: &mut Aliases,
) -> bool {
    let mut keep = Vec::new();
    for (index, &param) in function.blocks[id].params.iter().enumerate() {
        let args = incoming
            .iter()
            .map(|&(from, edge)| function.blocks[from].edges[edge].args[index]);
        let mut others = args
            .map(|arg| aliases.resolve(arg))
            .filter(|&arg| arg != param);
        let only = others
            .next()
            .filter(|&first| others.all(|arg| arg == first));
        if let Some(only) = only {
            aliases.set(param, only);
        }
        keep.push(only.is_none());
    }
    retain_params(function, id, incoming, &keep);
    keep.contains(&false)
}

fn retain_params(function: &mut Function, id: usize, incoming: &[(usize, usize)], keep: &[bool]) {
    let retain = |values: &mut Vec<Value>| {
        let mut keep = keep.iter();
        values.retain(|_| keep.next() == Some(&true));
    };
    retain(&mut function.blocks[id].params);
    for &(from, edge) in incoming {
        retain(&mut function.blocks[from].edges[edge].args);
    }
}

fn read_constant(function: &mut Function, value: Value, globals: &Globals) -> Option<Value> {
    let (Op::Load(_), ty) = (function[value].op, function[value].ty) else {
        return None;
    };
    let (base, offset) = function.split_address(function[value].args[0]);
    if function[base].op != Op::Argument(header::GLOBALS) || ty == Ty::Ptr {
        return None;
    }
    Some(function.constant(ty, globals.constant(offset, ty.bytes())?))
}

fn remove_dead_values(function: &mut Function, graph: &Graph) {
    let incoming = function.incoming_edges();
    let mut param_of = vec![None; function.insts.len()];
    let mut pending = Vec::new();
    for &id in &graph.order {
        let block = &function.blocks[id];
        for (index, param) in block.params.iter().enumerate() {
            param_of[param.index()] = Some((id, index));
        }
        pending.extend(block.selector());
        pending.extend(
            block
                .insts
                .iter()
                .filter(|&&value| function[value].op.has_effect()),
        );
    }
    let mut live = vec![false; function.insts.len()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        pending.extend(&function[value].args);
        if let Some((id, index)) = param_of[value.index()] {
            let edges = incoming[id]
                .iter()
                .map(|&(from, edge)| &function.blocks[from].edges[edge]);
            pending.extend(edges.map(|edge| edge.args[index]));
        }
    }
    for &id in &graph.order {
        function.blocks[id]
            .insts
            .retain(|value| live[value.index()]);
        let keep: Vec<_> = function.blocks[id]
            .params
            .iter()
            .map(|p| live[p.index()])
            .collect();
        retain_params(function, id, &incoming[id], &keep);
    }
}

fn join_blocks(function: &mut Function, graph: &Graph) {
    for &id in &graph.order {
        while function.blocks[id].exit == Exit::Jump {
            let next = function.blocks[id].edges[0].target;
            if graph.predecessors[next].len() != 1 {
                break;
            }
            // With one predecessor, its parameters were trivial and are gone.
            let Block {
                insts, exit, edges, ..
            } = std::mem::take(&mut function.blocks[next]);
            let block = &mut function.blocks[id];
            block.insts.extend(insts);
            (block.exit, block.edges) = (exit, edges);
        }
    }
}
