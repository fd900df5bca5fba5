//! If-conversion: a branch whose sides only compute a little runs both, and selects the results.
//!
//! On a CPU that keeps a clamp affine, and keeps one loop over work-items from becoming three.

use super::cost::{cost, is_cheap};
use crate::translate::ir::{BlockId, Builder, Compare, Edge, Exit, Function, Graph, Op, Ty, Value};

/// The most that both sides may cost together, their blocks and the selections included.
const LARGEST: usize = 24;
/// How many operations deep two addresses are compared.
const ADDRESS_DEPTH: usize = 4;

/// The blocks that only one side of a branch runs, and the edge by which it leaves them.
struct Side {
    blocks: Vec<BlockId>,
    loads: Vec<Value>,
    end: Edge,
    cost: usize,
}

/// Returns whether anything changed.
pub(super) fn convert_branches(function: &mut Function) -> bool {
    let graph = Graph::of(function);
    let mut ways_in: Vec<usize> = graph.predecessors.iter().map(Vec::len).collect();
    let mut b = Builder {
        function: std::mem::take(function),
        block: 0,
    };
    let mut changed = false;
    // Inner branches come first, so that the ones around them find straight code.
    for &id in graph.order.iter().rev() {
        b.block = id;
        changed |= convert(&mut b, &graph, &mut ways_in).is_some();
    }
    *function = b.function;
    changed
}

fn side(function: &Function, ways_in: &[usize], first: &Edge) -> Option<Side> {
    let (mut blocks, mut loads, mut end, mut total) = (Vec::new(), Vec::new(), first, 0);
    while ways_in[end.target] == 1 {
        let block = &function.blocks[end.target];
        if block.exit != Exit::Jump || !block.params.is_empty() || block.insts.len() > LARGEST {
            return None;
        }
        for &value in &block.insts {
            let is_load = matches!(function[value].op, Op::Load(access) if !access.volatile);
            total += (is_load || is_cheap(function, value)).then(|| cost(function, value))?;
            loads.extend(is_load.then_some(value));
        }
        total += 1;
        if total > LARGEST {
            return None;
        }
        blocks.push(end.target);
        end = &block.edges[0];
    }
    Some(Side {
        blocks,
        loads,
        end: end.clone(),
        cost: total,
    })
}

/// Whether `block` starts by loading the same, so that the address is valid on either side.
fn is_repeated_in(function: &Function, load: Value, block: BlockId) -> bool {
    let first = function.blocks[block].insts.iter().take(LARGEST);
    let mut certain = first.take_while(|&&value| !function[value].op.has_effect());
    certain.any(|&other| {
        let (x, y) = (&function[load], &function[other]);
        (x.op, x.ty) == (y.op, y.ty) && is_same(function, x.args[0], y.args[0], ADDRESS_DEPTH)
    })
}

fn is_same(function: &Function, a: Value, b: Value, depth: usize) -> bool {
    let (x, y) = (&function[a], &function[b]);
    let mut args = x.args.iter().zip(&y.args);
    a == b
        || depth > 0
            && x.op.is_pure()
            && (x.op, x.ty) == (y.op, y.ty)
            && args.all(|(&a, &b)| is_same(function, a, b, depth - 1))
}

fn convert(b: &mut Builder, graph: &Graph, ways_in: &mut [usize]) -> Option<()> {
    let block = &b.function.blocks[b.block];
    let (Exit::Switch(selector, cases), [yes, no]) = (&block.exit, &block.edges[..]) else {
        return None;
    };
    let (selector, case) = (*selector, cases[0]);
    let (yes, no) = (
        side(&b.function, ways_in, yes)?,
        side(&b.function, ways_in, no)?,
    );
    let target = yes.end.target;
    let pairs: Vec<(Value, Value)> = yes.end.args.into_iter().zip(no.end.args).collect();
    let selections = pairs.iter().filter(|(x, y)| x != y).count();
    if no.end.target != target || yes.cost + no.cost + selections > LARGEST {
        return None;
    }
    // After an edge back, the same expression may be another address.
    let is_forward = graph.rank[target] > graph.rank[b.block];
    let mut loads = yes.loads.iter().chain(&no.loads);
    if !loads.all(|&load| is_forward && is_repeated_in(&b.function, load, target)) {
        return None;
    }
    for id in yes.blocks.into_iter().chain(no.blocks) {
        let insts = std::mem::take(&mut b.function.blocks[id]).insts;
        b.function.blocks[b.block].insts.extend(insts);
    }
    let condition = if (b.ty(selector), case) == (Ty::Bool, 1) {
        selector
    } else {
        let case = b.like(selector, case);
        b.compare(Compare::Eq, selector, case)
    };
    ways_in[target] -= 1;
    let mut args = Vec::new();
    if ways_in[target] == 1 {
        // No other edge needs the parameters, so they become the selections themselves.
        let params = std::mem::take(&mut b.function.blocks[target].params);
        for (param, (x, y)) in params.into_iter().zip(pairs) {
            (b.function[param].op, b.function[param].args) = (Op::Select, vec![condition, x, y]);
            b.function.blocks[b.block].insts.push(param);
        }
    } else {
        args.extend(pairs.into_iter().map(|(x, y)| b.select(condition, x, y)));
    }
    b.end(Exit::Jump, vec![Edge { target, args }]);
    Some(())
}
