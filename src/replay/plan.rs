//! The plan of a recording: its footprint, and the segments and moves that carry it out.
//!
//! To a queue a replay is one command that touches the footprint. Within it, bytes that one device
//! wrote and another reads are moved by a node of the plan, and the steps of a device between such
//! meetings form a segment. A recording for one device is one segment.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::closed::ListEntry;
use super::footprint::{Footprint, Span};
use super::inference::{Inference, Touched, Vertex};
use super::parameters::OpenBuffers;
use super::script::Script;
use super::segment::Segment;
use super::step::Placed;
use super::touches::{Touches, move_into};
use crate::device::DeviceInner;
use crate::memory::{Allocation, Use};
use crate::queue::{Command, Cost};
use crate::sched::Access;

pub(super) enum Action {
    Segment(Arc<Segment>),
    /// Brings the span from the given device.
    Move(Span, Arc<DeviceInner>),
}

pub(super) struct Node {
    pub action: Action,
    /// The earlier nodes that this one waits for.
    pub after: Vec<usize>,
}

pub(super) struct Plan {
    pub touches: Touches,
    pub nodes: Vec<Node>,
    pub duration_key: u32,
    pub segments: Segments,
}

/// For each node of a plan, its segment if it is one. Unlike the plan, they hold no launch's buffers.
pub(super) type Segments = Arc<[Option<Arc<Segment>>]>;

/// A version's steps, with the buffer parameters that its plan is to leave open.
type Version<'a> = (&'a Script, Option<&'a OpenBuffers>);

impl Plan {
    /// Segments that are like those of `previous` are shared with it, and so are their closed lists.
    #[cold]
    pub fn new(
        devices: &[Arc<DeviceInner>],
        steps: &[Placed],
        (script, open): Version<'_>,
        previous: &Segments,
    ) -> Self {
        let (footprint, items, vertices) = analyse(devices, steps, (script, open));
        let node = |(index, Draft { kind, after }): (usize, Draft)| {
            let action = match kind {
                Kind::Move(span, from) => Action::Move(span, from),
                Kind::Segment {
                    device_index,
                    entries,
                } => {
                    let mut steps = entries.iter().filter_map(|entry| entry.step);
                    let prints = steps.any(|step| prints(&**script.get(step)));
                    let segment = Segment::new(devices[device_index].clone(), entries, prints);
                    Action::Segment(match previous.get(index) {
                        Some(Some(old)) if old.is_like(&segment) => old.clone(),
                        _ => Arc::new(segment),
                    })
                }
            };
            Node { action, after }
        };
        let drafts = Builder::drafts(devices.len(), items, &vertices);
        let nodes: Vec<_> = drafts.into_iter().enumerate().map(node).collect();
        let segment = |node: &Node| match &node.action {
            Action::Segment(segment) => Some(segment.clone()),
            Action::Move(..) => None,
        };
        Self {
            touches: Touches::new(footprint),
            segments: nodes.iter().map(segment).collect(),
            nodes,
            duration_key: script.iter().fold(0, |sum, command| {
                Cost::of((sum, command.cost().duration_key)).duration_key
            }),
        }
    }

    /// Whether replacing one command by the other leaves a plan as it is.
    pub fn is_indifferent(old: &dyn Command, new: &dyn Command) -> bool {
        let key = |used: Use<'_>| (used.allocation.id, used.range, used.access);
        prints(old) == prints(new)
            && old
                .uses()
                .into_iter()
                .map(key)
                .eq(new.uses().into_iter().map(key))
    }

    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.segments.iter().flatten()
    }

    /// The segment that is the whole plan, if there is such a one.
    pub fn only_segment(&self) -> Option<&Arc<Segment>> {
        match &*self.segments {
            [only] => only.as_ref(),
            _ => None,
        }
    }
}

fn prints(command: &dyn Command) -> bool {
    command.function().is_some_and(|function| function.prints)
}

enum Item {
    Step { step: usize, device_index: usize },
    Move(Span, Arc<DeviceInner>),
}

/// The footprint, the steps with the moves that they need, and the graph of those items.
fn analyse(
    devices: &[Arc<DeviceInner>],
    steps: &[Placed],
    (script, open): Version<'_>,
) -> (Vec<(Span, Access)>, Vec<Item>, Vec<Vertex>) {
    let touched = |allocation: &Allocation,
                   device: &Arc<DeviceInner>,
                   range: &Range<usize>,
                   access| Touched {
        memory: (allocation.id, allocation.replica_owner(device).id),
        range: range.clone(),
        access,
    };
    let (mut footprints, mut inference) = (BTreeMap::new(), Inference::default());
    let mut items = Vec::with_capacity(steps.len());
    let layout = script.scratch.as_ref().map(|memory| &*memory.layout);
    let slots = layout.map_or(Vec::new(), |layout| layout.placeholders(&devices[0]));
    for (step, (placed, entry)) in steps.iter().zip(script.entries()).enumerate() {
        let (device_index, mut uses) = (placed.device_index, entry.given().uses());
        let device = &devices[device_index];
        for used in &mut uses {
            let id = used.allocation.id;
            if let Some(slot) = layout.and_then(|layout| layout.slot_of(used.allocation)) {
                used.allocation = &slots[slot];
            } else if let Some(value) = entry.template.as_ref().and_then(|each| each.buffer(id))
                && !open.is_some_and(|open| open.contains_key(&id))
            {
                move_into(used, value);
            }
        }
        let reads = uses.iter().filter(|used| used.access.reads());
        let writes = uses.iter().filter(|used| used.access.writes());
        for (used, is_write) in
            (reads.map(|used| (used, false))).chain(writes.map(|used| (used, true)))
        {
            let footprint = (footprints.entry(used.allocation.id))
                .or_insert_with(|| Footprint::new(used.allocation));
            if is_write {
                footprint.write(&used.range, device);
                continue;
            }
            for (span, from) in footprint.read(&used.range, device) {
                let touches = [(&from, Access::Read), (device, Access::Write)]
                    .map(|(device, access)| touched(used.allocation, device, &span.range, access));
                inference.add(touches, None);
                items.push(Item::Move(span, from));
            }
        }
        let touches =
            (uses.iter()).map(|used| touched(used.allocation, device, &used.range, used.access));
        inference.add(touches, Some(&placed.after));
        items.push(Item::Step { step, device_index });
    }
    let mut touches = Vec::new();
    (footprints.into_values()).for_each(|footprint| footprint.finish(&mut touches));
    (touches, items, inference.finish())
}

enum Kind {
    Segment {
        device_index: usize,
        entries: Vec<ListEntry>,
    },
    Move(Span, Arc<DeviceInner>),
}

struct Draft {
    kind: Kind,
    /// The earlier nodes that this one waits for, in order.
    after: Vec<usize>,
}

/// Shares out the vertices of the graph among nodes.
struct Builder {
    drafts: Vec<Draft>,
    /// For each device, the segment that can still take steps because no other node follows it.
    open: Vec<Option<usize>>,
    /// For each vertex, its node and its index within that.
    located: Vec<(usize, usize)>,
}

impl Builder {
    fn drafts(device_count: usize, items: Vec<Item>, vertices: &[Vertex]) -> Vec<Draft> {
        // The device of the first step that waits for each vertex, if need be through others.
        let mut wanted_on = vec![0; vertices.len()];
        for (index, Vertex { item, waits }) in vertices.iter().enumerate().rev() {
            let device_index = match item.map(|item| &items[item]) {
                Some(Item::Step { device_index, .. }) => *device_index,
                _ => wanted_on[index],
            };
            waits
                .iter()
                .for_each(|wait| wanted_on[*wait] = device_index);
        }
        let mut builder = Self {
            drafts: Vec::new(),
            open: vec![None; device_count],
            located: Vec::with_capacity(vertices.len()),
        };
        let mut items = items.into_iter();
        for (Vertex { item, waits }, wanted_on) in vertices.iter().zip(wanted_on) {
            let earlier: Vec<_> = waits.iter().map(|wait| builder.located[*wait]).collect();
            let (node, step) = match item.and_then(|_| items.next()) {
                Some(Item::Step { step, device_index }) => {
                    (builder.segment(device_index, &earlier), Some(step))
                }
                Some(Item::Move(span, from)) => {
                    (builder.add_node(Kind::Move(span, from), &earlier), None)
                }
                // A join within one node adds nothing that the node would have to wait for.
                None if earlier.iter().all(|(node, _)| *node == earlier[0].0) => {
                    (earlier[0].0, None)
                }
                None => (builder.segment(wanted_on, &earlier), None),
            };
            builder.enter(node, step, &earlier);
        }
        builder.drafts
    }

    /// The segment for what runs on `device` after `earlier`.
    fn segment(&mut self, device_index: usize, earlier: &[(usize, usize)]) -> usize {
        // A segment starts as a whole, so a step that waits for more than it does starts another.
        let admits = |open: &usize| {
            let after = &self.drafts[*open].after;
            (earlier.iter()).all(|(node, _)| node == open || after.binary_search(node).is_ok())
        };
        self.open[device_index].filter(admits).unwrap_or_else(|| {
            let entries = Vec::new();
            let node = self.add_node(
                Kind::Segment {
                    device_index,
                    entries,
                },
                earlier,
            );
            *self.open[device_index].insert(node)
        })
    }

    fn enter(&mut self, node: usize, step: Option<usize>, earlier: &[(usize, usize)]) {
        let Kind::Segment { entries, .. } = &mut self.drafts[node].kind else {
            return self.located.push((node, 0));
        };
        self.located.push((node, entries.len()));
        let within = earlier.iter().filter(|(other, _)| *other == node);
        let waits = within.map(|(_, index)| *index).collect();
        entries.push(ListEntry { step, waits });
    }

    fn add_node(&mut self, kind: Kind, earlier: &[(usize, usize)]) -> usize {
        let mut after: Vec<_> = earlier.iter().map(|(node, _)| *node).collect();
        after.sort_unstable();
        after.dedup();
        for open in &mut self.open {
            open.take_if(|open| after.binary_search(open).is_ok());
        }
        self.drafts.push(Draft { kind, after });
        self.drafts.len() - 1
    }
}
