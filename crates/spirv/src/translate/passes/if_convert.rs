//! If-conversion: a branch whose sides only compute a little runs both, and selects the results.
//!
//! On a CPU that keeps a clamp affine, and keeps one loop over work-items from becoming three.

use super::cost::{cost, is_cheap};
use crate::translate::ir::{BlockId, Builder, Compare, Edge, Exit, Function, Graph, Op, Ty, Value};

/// The most that both sides may cost together, their blocks and the selections included.
const LARGEST: usize = 24;

/// The blocks that only one side of a branch runs, and the edge by which it leaves them.
struct Side {
    blocks: Vec<BlockId>,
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
        changed |= convert(&mut b, &mut ways_in).is_some();
    }
    *function = b.function;
    changed
}

fn side(function: &Function, ways_in: &[usize], first: &Edge) -> Option<Side> {
    let (mut blocks, mut end, mut total) = (Vec::new(), first, 0);
    while ways_in[end.target] == 1 {
        let block = &function.blocks[end.target];
        if block.exit != Exit::Jump || !block.params.is_empty() || block.insts.len() > LARGEST {
            return None;
        }
        for &value in &block.insts {
            total += is_cheap(function, value).then(|| cost(function, value))?;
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
        end: end.clone(),
        cost: total,
    })
}

fn convert(b: &mut Builder, ways_in: &mut [usize]) -> Option<()> {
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
