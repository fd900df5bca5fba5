//! Keeps work-items from waiting for others that will never come.
//!
//! The code between barriers falls into *stretches*. If a branch in one can send work-items to
//! different barriers, or some to the end, then all its ways out first lead to one vote. The group
//! goes on if it agrees, and otherwise faults and ends. All ways into such a stretch lead through one
//! block too, so that the vote is where its paths meet again, and not a loop of its own.

use spirv::{Op as Spv, Scope};

use super::divergence::Divergence;
use super::report::Sites;
use crate::check::fault::Problem;
use crate::check::ir::{BlockId, ENTRY, Edge, Exit, Flow, Function, Group, Op, Ty};
use crate::check::passes::{detach, promote};
use crate::error::Result;
use crate::limits::Budget;

/// The first barrier on the paths from a block. The kernel's end counts as one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Unknown,
    Barrier(BlockId),
    End,
    Several,
}

pub(super) fn secure_barriers(
    function: &mut Function,
    sites: &mut Sites,
    budget: &Budget,
) -> Result<()> {
    loosen_sub_groups(function, budget)?;
    let choice = function.blocks[ENTRY].selector();
    if choice.is_none_or(|value| function[value].op != Op::IsSettled) {
        function.split_block(ENTRY, 0);
    }
    let is_barrier = isolate_barriers(function);
    if !is_barrier.contains(&true) {
        return Ok(());
    }
    let flow = Flow::of(function, budget)?;
    let divergence = Divergence::of_work_items(function, &flow, budget)?;
    let next = next_barriers(function, &flow, &is_barrier);
    let mut stretches = stretches(function, &flow, &is_barrier);
    stretches.retain(|blocks| {
        blocks
            .iter()
            .any(|&id| next[id] == Next::Several && divergence.strands[id])
    });
    if stretches.is_empty() {
        return Ok(());
    }
    for stretch in stretches {
        join_entrances(function, &flow, &stretch, &is_barrier);
        add_vote(function, &stretch, &is_barrier, sites);
    }
    let flow = Flow::of(function, budget)?;
    detach(function, |home, user| !flow.tree.dominates(home, user));
    promote(function, budget)
}

/// Gives each barrier a block of its own, with one way in, and says which blocks those are.
fn isolate_barriers(function: &mut Function) -> Vec<bool> {
    let mut barriers = Vec::new();
    for id in 0..function.blocks.len() {
        for index in (0..function.blocks[id].insts.len()).rev() {
            if function[function.blocks[id].insts[index]].op.is_barrier() {
                function.split_block(id, index + 1);
                barriers.push(function.split_block(id, index));
            }
        }
    }
    let mut is_barrier = vec![false; function.blocks.len()];
    barriers.into_iter().for_each(|id| is_barrier[id] = true);
    is_barrier
}

fn next_barriers(function: &Function, flow: &Flow, is_barrier: &[bool]) -> Vec<Next> {
    let mut next = vec![Next::Unknown; is_barrier.len()];
    let ends = flow
        .graph
        .order
        .iter()
        .filter_map(|&id| match is_barrier[id] {
            true => Some((id, Next::Barrier(id))),
            false => function.blocks[id]
                .edges
                .is_empty()
                .then_some((id, Next::End)),
        });
    let mut pending: Vec<_> = ends.collect();
    while let Some((id, found)) = pending.pop() {
        let joined = if next[id] == Next::Unknown || next[id] == found {
            found
        } else {
            Next::Several
        };
        if std::mem::replace(&mut next[id], joined) != joined {
            let before = flow.graph.predecessors[id]
                .iter()
                .filter(|&&from| !is_barrier[from]);
            pending.extend(before.map(|&from| (from, joined)));
        }
    }
    next
}

/// The sets of blocks that are connected without a barrier. The entry at most chooses a version, and
/// is in none.
fn stretches(function: &Function, flow: &Flow, is_barrier: &[bool]) -> Vec<Vec<BlockId>> {
    let mut is_taken = is_barrier.to_vec();
    is_taken[ENTRY] = true;
    let mut stretches = Vec::new();
    for &first in &flow.graph.order {
        let (mut stretch, mut pending) = (Vec::new(), vec![first]);
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_taken[id], true) {
                stretch.push(id);
                pending.extend(
                    function.blocks[id]
                        .targets()
                        .chain(flow.graph.predecessors[id].iter().copied()),
                );
            }
        }
        stretches.push(stretch);
    }
    stretches
}

/// Leads every way into a stretch through one block.
///
/// Otherwise a work-item that leaves a loop and one that goes round it would come to the vote in
/// different iterations, and a device that runs them in step would hold one back from the other.
fn join_entrances(f: &mut Function, flow: &Flow, stretch: &[BlockId], is_barrier: &[bool]) {
    let sources = stretch.iter().flat_map(|&id| {
        let before = flow.graph.predecessors[id].iter();
        before.filter_map(move |&from| (from == ENTRY || is_barrier[from]).then_some((from, id)))
    });
    let entrances: Vec<_> = sources.collect();
    if entrances.len() < 2 {
        return;
    }
    let (joint, mut onward) = (f.add_block(), Vec::new());
    for (number, (from, to)) in (0..).zip(entrances) {
        let number = f.constant(Ty::U32, number);
        let edge = f.blocks[from].edges.iter_mut().find(|e| e.target == to);
        onward.extend(edge.map(|edge| std::mem::replace(edge, Edge::with(joint, vec![number]))));
    }
    f.at = joint;
    let number = f.add_param(joint, Ty::U32);
    // No compiler may copy a barrier, so none can take this block apart again.
    f.barrier(false, 0);
    let cases = (0..onward.len() as u64 - 1).collect();
    f.end(Exit::Switch(number, cases), onward);
}

/// Leads every way out of a stretch through one vote. Each work-item brings the number of its
/// barrier, or zero if it would end.
fn add_vote(f: &mut Function, stretch: &[BlockId], is_barrier: &[bool], sites: &mut Sites) {
    let (vote, mut barriers) = (f.add_block(), Vec::new());
    for &id in stretch {
        let number = match f.blocks[id].targets().next() {
            None => 0,
            Some(barrier) if is_barrier[barrier] => {
                barriers.push(barrier);
                barriers.len()
            }
            Some(_) => continue,
        };
        let number = f.constant(Ty::U32, number as u64);
        f.at = id;
        f.end(Exit::Jump, vec![Edge::with(vote, vec![number])]);
    }
    let origins = barriers
        .iter()
        .filter_map(|&id| match f[f.blocks[id].insts[0]].op {
            Op::Group(group) => Some(group.origin).filter(|&origin| origin != 0),
            _ => None,
        });
    let origin = origins.min().unwrap_or(0);
    let [agreed, parted, end] = [(); 3].map(|()| f.add_block());
    f.at = vote;
    let own = f.add_param(vote, Ty::U32);
    let [least, most] = [Spv::GroupUMin, Spv::GroupUMax].map(|op| f.reduce(op, own, origin));
    let agrees = f.binary(Spv::IEqual, least, most);
    f.end(
        Exit::Branch(agrees),
        vec![Edge::to(agreed), Edge::to(parted)],
    );
    f.at = parted;
    let strays = f.binary(Spv::IEqual, own, least);
    let problem =
        Problem::Plain("does not reach a barrier that others of its group wait at".into());
    f.when(strays, |f| sites.report(f, problem.clone(), origin, &[]));
    f.at = agreed;
    let cases = (1..=barriers.len() as u64).collect();
    // Each goes by its own number, so that a vote which a race has spoilt can't break a proof.
    f.end(
        Exit::Switch(own, cases),
        barriers.into_iter().chain([end]).map(Edge::to).collect(),
    );
}

/// Gives an instruction that a whole sub-group must reach its non-uniform form, if a fault can keep
/// some away. That form waits only for those who come.
fn loosen_sub_groups(function: &mut Function, budget: &Budget) -> Result<()> {
    let is_strict = |op| matches!(op, Op::Group(group) if group.scope == Scope::Subgroup && loosened(group.op).is_some());
    if !function
        .instructions()
        .any(|value| is_strict(function[value].op))
    {
        return Ok(());
    }
    let divergence = Divergence::of_faults(function, &Flow::of(function, budget)?, budget)?;
    let traps = function
        .blocks
        .iter()
        .any(|block| matches!(block.exit, Exit::Trap(_)));
    function.expand(|f, value| {
        if let Op::Group(group) = f[value].op
            && is_strict(f[value].op)
            && (traps || divergence.blocks[f.at])
        {
            let loose = Op::Group(Group {
                op: loosened(group.op).unwrap_or(group.op),
                ..group
            });
            match group.op {
                Spv::ControlBarrier => drop(f.emit(loose, Ty::BOOL, &[])),
                _ => f[value].op = loose,
            }
        }
        Ok(None)
    })
}

fn loosened(op: Spv) -> Option<Spv> {
    use Spv::*;
    Some(match op {
        // A barrier has no such form. An election before it makes an engine find out who is there.
        ControlBarrier => GroupNonUniformElect,
        GroupAll => GroupNonUniformAll,
        GroupAny => GroupNonUniformAny,
        GroupBroadcast => GroupNonUniformShuffle,
        GroupIAdd => GroupNonUniformIAdd,
        GroupFAdd => GroupNonUniformFAdd,
        GroupIMulKHR => GroupNonUniformIMul,
        GroupFMulKHR => GroupNonUniformFMul,
        GroupUMin => GroupNonUniformUMin,
        GroupSMin => GroupNonUniformSMin,
        GroupFMin => GroupNonUniformFMin,
        GroupUMax => GroupNonUniformUMax,
        GroupSMax => GroupNonUniformSMax,
        GroupFMax => GroupNonUniformFMax,
        GroupBitwiseAndKHR => GroupNonUniformBitwiseAnd,
        GroupBitwiseOrKHR => GroupNonUniformBitwiseOr,
        GroupBitwiseXorKHR => GroupNonUniformBitwiseXor,
        GroupLogicalAndKHR => GroupNonUniformLogicalAnd,
        GroupLogicalOrKHR => GroupNonUniformLogicalOr,
        GroupLogicalXorKHR => GroupNonUniformLogicalXor,
        _ => return None,
    })
}
