//! Makes loops end once their launch has faulted.
//!
//! The zero of a refused load can reach any work-item, and keep any loop from ending. So each cycle
//! that is not proved to end uses up *fuel*, and looks at the fault record when that runs out. That
//! volatile load also keeps a compiler from assuming that the loop ends.

use spirv::{BuiltIn, Op as Spv, OpenclStd100Op as Cl};

use super::divergence::Divergence;
use super::report::read_site;
use crate::check::ir::{
    BlockId, ENTRY, Edge, Exit, Flow, Function, Op, Proof, Ty, Value, Variable,
};
use crate::error::Result;
use crate::graph::Loop;
use crate::limits::Budget;

/// The iterations between two looks. The record can be in the host's memory, which is far from a GPU.
const PERIOD: u64 = 1 << 14;
/// The same for a loop with a barrier, where one work-item looks for its group.
const GROUP_PERIOD: u64 = 1 << 10;
/// The iterations that are left to a work-item after its own fault.
const AFTER_A_FAULT: u64 = 64;

/// The variable that loops without a barrier share.
#[derive(Clone, Copy)]
pub(super) struct Fuel(Variable);

impl Fuel {
    /// Appends what brings the next look nearer.
    pub fn cut_short(self, f: &mut Function) {
        let args = [f.get(self.0), f.constant(Ty::U32, AFTER_A_FAULT)];
        let less = f.emit(Op::Extended(Cl::u_min), Ty::U32, &args);
        f.set(self.0, less);
    }
}

/// How a cycle is left after a fault.
enum Poll {
    /// At the end of this block, by its edge of this index. No barrier is skipped.
    Exit(BlockId, usize),
    /// At this header, by the whole group, which then ends.
    Group(BlockId),
}

pub(super) fn add_polls(function: &mut Function, budget: &Budget) -> Result<Fuel> {
    let flow = Flow::of(function, budget)?;
    let loops = flow.loops(budget)?;
    let waits: Vec<_> = (function.blocks.iter())
        .map(|block| block.insts.iter().any(|&v| function[v].op.is_barrier()))
        .collect();
    let has_barrier: Vec<_> = (loops.all.iter())
        .map(|cycle| cycle.blocks.iter().any(|&id| waits[id]))
        .collect();
    let divergence = match has_barrier.contains(&true) {
        true => Some(Divergence::of_work_items(function, &flow, budget)?),
        false => None,
    };
    let (mut polls, mut is_handled, mut is_outermost) = (
        Vec::new(),
        vec![false; waits.len()],
        vec![None; waits.len()],
    );
    for (cycle, &waits) in loops.all.iter().zip(&has_barrier) {
        let (header, is_together) = (
            cycle.header,
            divergence.as_ref().is_some_and(|d| !d.blocks[cycle.header]),
        );
        is_outermost[header] =
            (!waits && cycle.parent.is_none_or(|outer| has_barrier[outer])).then_some(cycle);
        is_handled[header] = true;
        match exit(function, &flow, cycle) {
            _ if function.blocks[header].ends == Proof::Always => {}
            Some(poll) if !waits => polls.push(poll),
            _ if waits && is_together => polls.push(Poll::Group(header)),
            _ => is_handled[header] = false,
        }
    }
    let [fuel, group_fuel, spare_fuel] = [(); 3].map(|()| function.add_variable(Ty::U32));
    for &from in &flow.graph.order {
        for (index, to) in function.blocks[from]
            .targets()
            .enumerate()
            .collect::<Vec<_>>()
        {
            let is_handled = is_handled[to] && flow.tree.dominates(to, from);
            if flow.retreats(from, to) && !is_handled {
                // Any other cycle ends the work-item, and `barriers` takes care of its group.
                let (block, end) = (function.split_edge(from, index), function.add_block());
                poll(
                    function,
                    block,
                    0,
                    (spare_fuel, PERIOD),
                    Edge::to(end),
                    read_site,
                );
            } else if is_outermost[to].is_some_and(|cycle| !cycle.contains(from)) {
                // Fresh fuel is the same for neighbouring work-items, which lets a CPU keep them together.
                function.split_edge(from, index);
                refill(function, fuel, PERIOD);
            }
        }
    }
    // The end of a header is split before its start, since the second moves the first.
    polls.sort_by_key(|poll| matches!(poll, Poll::Group(_)));
    // An exit is taken as it is now, since it may have got the poll of a cycle around its loop.
    let edges: Vec<_> = function.blocks.iter().map(|b| b.edges.clone()).collect();
    for each in polls {
        match each {
            Poll::Exit(block, index) => poll(
                function,
                block,
                function.blocks[block].insts.len(),
                (fuel, PERIOD),
                edges[block][index].clone(),
                read_site,
            ),
            Poll::Group(header) => {
                let end = function.add_block();
                poll(
                    function,
                    header,
                    0,
                    (group_fuel, GROUP_PERIOD),
                    Edge::to(end),
                    read_site_together,
                );
            }
        }
    }
    let body = function.split_block(ENTRY, 0);
    function.at = ENTRY;
    refill(function, group_fuel, GROUP_PERIOD);
    refill(function, spare_fuel, PERIOD);
    function.end(Exit::Jump, vec![Edge::to(body)]);
    Ok(Fuel(fuel))
}

/// A way out of a loop that each iteration passes, and whose condition no proof has used.
fn exit(function: &Function, flow: &Flow, cycle: &Loop) -> Option<Poll> {
    let mut blocks = cycle
        .blocks
        .iter()
        .filter(|&&id| flow.is_in_every_iteration(cycle, id));
    blocks.find_map(|&id| {
        let mut edges = function.blocks[id].edges.iter();
        let index = edges.position(|edge| edge.may_be_forced && !cycle.contains(edge.target))?;
        Some(Poll::Exit(id, index))
    })
}

fn refill(f: &mut Function, fuel: Variable, period: u64) {
    let full = f.constant(Ty::U32, period);
    f.set(fuel, full);
}

fn read_site_together(f: &mut Function) -> Value {
    let own = f.built_in(BuiltIn::LocalInvocationIndex, 0);
    let is_first = f.immediate(Spv::IEqual, own, 0);
    let site = f.either(is_first, Ty::U32, |f, looks| {
        if looks { read_site(f) } else { f.zero(Ty::U32) }
    });
    f.reduce(Spv::GroupUMax, site, 0)
}

/// Inserts a poll before the instruction at `index` of a block. After a fault it takes `out`, and leaves
/// no fuel for the loops around this one.
fn poll(
    f: &mut Function,
    block: BlockId,
    index: usize,
    (fuel, period): (Variable, u64),
    out: Edge,
    look: fn(&mut Function) -> Value,
) {
    let (rest, empty) = (f.split_block(block, index), f.add_block());
    f.at = block;
    let left = f.get(fuel);
    let (less, is_empty) = (
        f.immediate(Spv::ISub, left, 1),
        f.immediate(Spv::IEqual, left, 0),
    );
    f.set(fuel, less);
    f.end(
        Exit::Branch(is_empty),
        vec![Edge::to(empty), Edge::to(rest)],
    );
    f.at = empty;
    let site = look(f);
    let (has_faulted, [none, full]) = (
        f.immediate(Spv::INotEqual, site, 0),
        [0, period].map(|n| f.constant(Ty::U32, n)),
    );
    let next = f.select(has_faulted, none, full);
    f.set(fuel, next);
    f.end(Exit::Branch(has_faulted), vec![out, Edge::to(rest)]);
}
