//! Plans how a CPU runs a kernel, so that its compiler finds loops that vectorise.
//!
//! Work-items advance in *runs*: neighbours along x, at first a whole row of the group. What is
//! uniform or affine along a run ([`stride`]) is computed once, in scalar code, and so is control
//! flow that depends only on such values, loops included. The rest is cut into *segments*, each a
//! loop over the run's work-items; varying values that outlive one are kept in arrays.
//!
//! Where a run's work-items would part ways in scalar code, the run splits: the rest is parked with
//! its scalars, to resume at that segment. A barrier parks the whole run in the same way, and joins
//! the parts of a run again.

mod bulk;
mod interleave;
pub(super) mod jam;
mod pack;
mod quick;
mod regions;
pub(super) mod shape;
pub(super) mod stride;

use self::pack::Packs;
use self::regions::Regions;
use self::shape::Shape;
use self::stride::Class;
use super::abi::Entry;
use super::ir::{Area, BlockId, ENTRY, Exit, Function, Op, Position, Value};
use crate::error::Result;
use crate::limits::Budget;

/// Scalar code, then one loop over work-items, then a scalar branch.
#[derive(Debug, Default)]
pub(super) struct Segment {
    /// Its blocks, each after those that dominate it. Only the first is entered from outside.
    pub blocks: Vec<BlockId>,
    /// How it goes on once the loop has ended.
    pub ending: Ending,
    /// The values from earlier segments that it or a later one uses, but for invariant ones.
    pub live: Vec<Value>,
    /// The calls that are made for the whole run before its loop, in order.
    pub bulk_calls: Vec<Value>,
    writes_memory: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Ending {
    /// By the exit of this block, which the run takes as one.
    Exit(BlockId),
    /// At this block, where the paths of its work-items meet.
    Join(BlockId),
    #[default]
    Return,
}

/// How a varying value gets from one segment to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Storage {
    /// An array that is filled before the loop of its segment: by the edges into it for a parameter
    /// of the first block, and else by a bulk call.
    pub incoming: bool,
    /// An array that its own segment fills.
    pub outgoing: bool,
}

#[derive(Debug)]
pub(super) struct Schedule {
    pub classes: Vec<Class>,
    /// In reverse post-order, so the first starts at the entry.
    pub segments: Vec<Segment>,
    pub segment_of_block: Vec<usize>,
    /// The segment that defines each value; none for leaves.
    pub home: Vec<Option<usize>>,
    pub storage: Vec<Storage>,
    pub packs: Packs,
    /// One for each segment.
    pub shapes: Vec<Shape>,
    /// Whether work-items use the same private memory, one after another.
    pub shares_private_memory: bool,
}

impl Schedule {
    pub fn plan(function: &mut Function, entry: &Entry, budget: &Budget) -> Result<Self> {
        let is_private = |&leaf: &Value| matches!(function[leaf].op, Op::Address(Area::Private(_)));
        let shares_private_memory =
            !function.has_barrier() && function.used_leaves().iter().any(is_private);
        quick::choose_helpers(function);
        bulk::split_at_calls(function);
        split_at_loads(function);
        // What a work-item computes alone is uniform, and would be scalar code. In a region it has packs.
        let is_one_region = shares_private_memory
            || runs_alone(function, entry)
                && (Regions::find(function, true, budget)?.packs(function, budget)?)
                    .carry_vectors();
        let mut regions = Regions::find(function, is_one_region, budget)?;
        let joined;
        (*function, joined) = interleave::join_fields(std::mem::take(function), &regions.classes);
        if joined {
            regions = Regions::find(function, is_one_region, budget)?;
        }
        let mut schedule = Self {
            classes: regions.classes.clone(),
            segments: Vec::new(),
            segment_of_block: vec![usize::MAX; function.blocks.len()],
            home: vec![None; function.insts.len()],
            storage: vec![Storage::default(); function.insts.len()],
            packs: regions.packs(function, budget)?,
            shapes: Vec::new(),
            shares_private_memory,
        };
        for &value in &schedule.packs.lone_halves {
            function[value].op = Op::Pure("from_lone_half");
        }
        for &block in &regions.graph.order {
            schedule.assign(function, &regions, block);
        }
        let predecessors = schedule.predecessors(function);
        schedule.find_live_values(function, &predecessors, budget)?;
        schedule.choose_storage(function, &predecessors, budget)?;
        schedule.shapes = shape::choose(function, &schedule, entry);
        Ok(schedule)
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes[value.index()]
    }

    /// Puts `block` into the segment that leads to it if it can be, and else into a new one.
    fn assign(&mut self, function: &Function, regions: &Regions, id: BlockId) {
        let (block, region) = (&function.blocks[id], regions.region[id]);
        let index = match region {
            Some(region) if region.head != id => self.segment_of_block[region.head],
            _ => {
                let index = self
                    .continued_segment(function, regions, id)
                    .unwrap_or_else(|| {
                        self.segments.push(Segment::default());
                        self.segments.len() - 1
                    });
                self.segments[index].ending = match region {
                    Some(region) => region.exit.map_or(Ending::Return, Ending::Join),
                    None => Ending::Exit(id),
                };
                index
            }
        };
        self.segment_of_block[id] = index;
        self.segments[index].blocks.push(id);
        if let Some(call) = bulk::call_of(function, regions, id) {
            self.segments[index].bulk_calls.push(call);
            self.storage[call.index()].incoming = true;
        }
        for value in block.params.iter().chain(&block.insts) {
            self.home[value.index()] = Some(index);
            self.segments[index].writes_memory |= function[*value].op.has_effect();
        }
    }

    fn continued_segment(
        &self,
        function: &Function,
        regions: &Regions,
        id: BlockId,
    ) -> Option<usize> {
        let region = regions.region[id];
        let mut sources = regions.graph.predecessors[id]
            .iter()
            .filter(|&&from| region.is_none() || regions.region[from] != region)
            .map(|&from| self.segment_of_block[from]);
        let index = sources
            .next()
            .filter(|&first| sources.all(|other| other == first))?;
        let segment = self.segments.get(index)?;
        let leads_only_here = match segment.ending {
            Ending::Exit(last) => function.blocks[last].exit == Exit::Jump,
            ending => ending == Ending::Join(id),
        };
        // Scalar code runs before the loop, so it can't follow what the loop does. Loads that
        // could be vectors get a loop of their own too, where no store stands in their way.
        let must_wait = function.blocks[id]
            .insts
            .iter()
            .any(|&value| match function[value].op {
                Op::Agree => true,
                Op::Load(_) => {
                    segment.writes_memory && self.class(function[value].args[0]) != Class::Varying
                }
                _ => false,
            });
        // A bulk call runs before the loop too.
        let is_from_loop = |arg: &Value| {
            self.class(*arg) == Class::Varying
                && self.home[arg.index()] == Some(index)
                && !segment.bulk_calls.contains(arg)
        };
        let lacks_arguments = bulk::call_of(function, regions, id)
            .is_some_and(|call| function[call].args.iter().any(is_from_loop));
        (leads_only_here && !must_wait && !lacks_arguments).then_some(index)
    }

    pub fn successors(&self, function: &Function, segment: usize) -> Vec<usize> {
        match self.segments[segment].ending {
            Ending::Exit(last) => function.blocks[last]
                .edges
                .iter()
                .map(|e| self.segment_of_block[e.target])
                .collect(),
            Ending::Join(next) => self
                .segment_of_block
                .get(next)
                .into_iter()
                .copied()
                .collect(),
            Ending::Return => Vec::new(),
        }
    }

    fn predecessors(&self, function: &Function) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.segments.len()];
        for segment in 0..self.segments.len() {
            self.successors(function, segment)
                .into_iter()
                .for_each(|next| predecessors[next].push(segment));
        }
        predecessors
    }

    fn find_live_values(
        &mut self,
        function: &Function,
        predecessors: &[Vec<usize>],
        budget: &Budget,
    ) -> Result<()> {
        let mut uses = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            let used = segment
                .blocks
                .iter()
                .flat_map(|&block| function.uses(block));
            uses.extend(used.map(|value| (value, index)));
        }
        uses.retain(|&(value, _)| match function[value].op {
            Op::Position(position, _) => position != Position::Group,
            op => !op.is_leaf() && self.class(value) != Class::Invariant,
        });
        uses.sort_unstable();
        for (value, user) in uses {
            let mut pending = vec![user];
            while let Some(index) = pending.pop() {
                budget.spend(16)?;
                let live = &mut self.segments[index].live;
                if self.home[value.index()] != Some(index) && live.last() != Some(&value) {
                    live.push(value);
                    pending.extend(&predecessors[index]);
                }
            }
        }
        Ok(())
    }

    fn choose_storage(
        &mut self,
        function: &Function,
        predecessors: &[Vec<usize>],
        budget: &Budget,
    ) -> Result<()> {
        for value in self.segments.iter().flat_map(|segment| &segment.live) {
            // The result of a bulk call has its array already.
            let storage = &mut self.storage[value.index()];
            storage.outgoing = self.classes[value.index()] == Class::Varying && !storage.incoming;
        }
        for (index, segment) in self.segments.iter().enumerate() {
            // A segment fills the incoming arrays of all its successors, whichever it goes on to.
            let siblings: Vec<_> = predecessors[index]
                .iter()
                .flat_map(|&p| self.successors(function, p))
                .collect();
            // A loop within the segment changes the parameters after they have come in.
            let first = segment.blocks[0];
            let repeats = (segment.blocks.iter())
                .filter(|&&id| segment.ending != Ending::Exit(id))
                .any(|&id| function.blocks[id].edges.iter().any(|e| e.target == first));
            for param in &function.blocks[first].params {
                budget.spend(4 * siblings.len())?;
                if self.classes[param.index()] == Class::Varying {
                    let outlives = siblings
                        .iter()
                        .any(|&other| self.segments[other].live.binary_search(param).is_ok());
                    let storage = &mut self.storage[param.index()];
                    storage.incoming = true;
                    storage.outgoing &= outlives || repeats;
                }
            }
        }
        debug_assert_eq!(self.segments[0].blocks[0], ENTRY);
        Ok(())
    }
}

/// Whether a work-item is written to have no neighbours along x, and waits for nobody.
fn runs_alone(function: &Function, entry: &Entry) -> bool {
    let moves_along_x = |&leaf: &Value| stride::of_leaf(function[leaf].op) == Class::Affine(1);
    let has_rows_of_one = matches!(entry.kernel.required_group_size, Some([1, ..]));
    !function.has_barrier()
        && (has_rows_of_one || !function.used_leaves().iter().any(moves_along_x))
}

/// Starts a new block at each load that follows a write, so that a segment can start there.
fn split_at_loads(function: &mut Function) {
    for block in 0..function.blocks.len() {
        let mut written = false;
        let mut cuts = Vec::new();
        for (index, &value) in function.blocks[block].insts.iter().enumerate() {
            if matches!(function[value].op, Op::Load(_)) && std::mem::take(&mut written) {
                cuts.push(index);
            }
            written |= function[value].op.has_effect();
        }
        for &index in cuts.iter().rev() {
            function.split_block(block, index);
        }
    }
}
