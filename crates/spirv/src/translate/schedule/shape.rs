//! Chooses the shape of each loop over work-items, by how it uses memory.

use super::jam::Jam;
use super::stride::Class;
use super::{Ending, Schedule, Segment, runs_alone};
use crate::translate::abi::Entry;
use crate::translate::ir::{Binary, BlockId, Function, Op, Value};

/// The largest step of a stream, in bytes, and the most streams that are prefetched for one loop.
const WIDEST_STREAM: i64 = 16;
const MOST_STREAMS: usize = 8;
/// The most operations beside each narrow gather for which vectors don't pay.
const BESIDE_A_GATHER: usize = 8;

#[derive(Debug)]
pub(in crate::translate) enum Shape {
    /// It is left to the compiler.
    Plain,
    /// It lies in a loop of the kernel. Runs resume in the middle of that, which makes it irreducible,
    /// and GCC turns no branch of a loop that leads into such code into a selection. So it is put
    /// within a regular loop that runs once.
    Wrapped,
    /// It does little but load bytes or shorts from computed addresses. No processor gathers those,
    /// and filling a vector lane by lane is slower than scalar code that is unrolled.
    Scalar,
    /// Each work-item runs it once, and the next ones go on through memory from these addresses, by
    /// these strides. A large launch prefetches for them, as a processor stops at the end of a page.
    Streaming(Vec<(Value, i64)>),
    /// Each work-item has a loop of its own in it, and several go through that side by side.
    Jammed(Jam),
}

/// The shape of each segment. Work-items only follow each other through memory if they are regrouped.
pub(super) fn choose(function: &Function, schedule: &Schedule, entry: &Entry) -> Vec<Shape> {
    let may_jam = !schedule.shares_private_memory && !runs_alone(function, entry);
    let mut shapes = Vec::new();
    // The segments are in reverse post-order, so a loop spans those from an edge back to its target.
    let mut loop_start = usize::MAX;
    for (index, segment) in schedule.segments.iter().enumerate().rev() {
        let successors = schedule.successors(function, index).into_iter();
        loop_start = successors.fold(loop_start, usize::min);
        let insts = varying_instructions(function, schedule, segment);
        let jam = may_jam.then(|| Jam::find(function, schedule, segment));
        shapes.push(if let Some(jam) = jam.flatten() {
            Shape::Jammed(jam)
        } else if is_mostly_gathers(function, schedule, &insts) {
            Shape::Scalar
        } else if index >= loop_start && has_branches(function, segment, &insts) {
            Shape::Wrapped
        } else if index < loop_start && entry.regroupable {
            streams(function, schedule, &insts).map_or(Shape::Plain, Shape::Streaming)
        } else {
            Shape::Plain
        });
    }
    shapes.reverse();
    shapes
}

fn varying_instructions(function: &Function, schedule: &Schedule, segment: &Segment) -> Vec<Value> {
    let insts = (segment.blocks.iter()).flat_map(|&id| &function.blocks[id].insts);
    let varying = insts.filter(|&&value| schedule.class(value) == Class::Varying);
    varying.copied().collect()
}

fn is_mostly_gathers(function: &Function, schedule: &Schedule, insts: &[Value]) -> bool {
    let gathers = insts.iter().map(|&value| &function[value]).filter(|inst| {
        matches!(inst.op, Op::Load(_))
            && inst.ty.bytes() < 4
            && schedule.class(inst.args[0]) == Class::Varying
    });
    // Unrolling a longer loop would gain nothing, and cost the compiler time.
    (1..=gathers.count().min(4) * BESIDE_A_GATHER).contains(&insts.len())
}

/// Whether the source of its loop may have a branch or a `?:`, as most helpers do.
fn has_branches(function: &Function, segment: &Segment, insts: &[Value]) -> bool {
    use Binary::*;
    let is_inner_branch = |&id: &BlockId| {
        segment.ending != Ending::Exit(id) && function.blocks[id].selector().is_some()
    };
    segment.blocks.iter().any(is_inner_branch)
        || insts.iter().any(|&value| match function[value].op {
            Op::Pure(name) => !matches!(name, "mad" | "fma"),
            Op::Binary(op) => matches!(op, UDiv | SDiv | URem | SRem | UMin | UMax | SMin | SMax),
            op => op == Op::Select,
        })
}

fn streams(function: &Function, schedule: &Schedule, insts: &[Value]) -> Option<Vec<(Value, i64)>> {
    let (mut streams, mut loads) = (Vec::new(), false);
    for inst in insts.iter().map(|&value| &function[value]) {
        if let Op::Load(_) | Op::Store(_) = inst.op
            && let Class::Affine(stride @ 1..=WIDEST_STREAM) = schedule.class(inst.args[0])
        {
            let base = |address| function.split_address(address).0;
            if !streams
                .iter()
                .any(|&(at, _)| base(at) == base(inst.args[0]))
            {
                streams.push((inst.args[0], stride));
            }
            if streams.len() > MOST_STREAMS {
                return None;
            }
            loads |= matches!(inst.op, Op::Load(_));
        }
    }
    // A loop that only stores never waits for memory.
    loads.then_some(streams)
}
