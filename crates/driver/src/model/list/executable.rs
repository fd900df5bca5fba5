//! How a closed list runs: as one graph of the engine's, or else step by step.
//!
//! A list becomes a graph if it waits only for events that it has signalled itself. Those waits
//! become edges. The events that the list leaves signalled are all signalled when the whole graph
//! has finished.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::List;
use crate::engine::{Launch, Node, NodeKind, Timestamps};
use crate::model::event::Event;
use crate::model::program::KernelCode;
use crate::model::stream::{Action, GraphReplay};
use crate::model::submit::{CommandOrder, Events};
use crate::model::usage::{Usage, UsedObjects};
use crate::model::{Result, require};

/// One recorded command.
pub struct Step {
    pub action: Action<'static>,
    pub order: CommandOrder,
    pub uses: UsedObjects,
    pub waits: Vec<Arc<Event>>,
    pub signal: Option<Arc<Event>>,
    pub resets: Option<Arc<Event>>,
    /// For a launch, this keeps the kernel's variables and `printf` buffer alive.
    pub code: Option<Arc<KernelCode>>,
}

impl Step {
    pub fn events(&self) -> Events<'_> {
        Events {
            signal: self.signal.as_ref(),
            waits: &self.waits,
        }
    }
}

pub struct Executable {
    /// `None` if the list runs step by step.
    pub replay: Option<Arc<GraphReplay>>,
    /// All that the list uses, and the list itself.
    pub uses: UsedObjects,
    /// For each step, the node at whose end the step is complete.
    nodes: Vec<Option<usize>>,
    /// In strict mode, what a run does to each event.
    effects: Vec<EventEffect>,
}

/// What the steps so far have done to an event.
struct EventEffect {
    event: Arc<Event>,
    /// Whether the steps signal the event before they reset it. It must then be reset when a run
    /// begins.
    expects_reset: bool,
    signalled: bool,
    /// The node that signals the event, if one does.
    signaller: Option<usize>,
    /// The nodes that signal the event or wait for it since its last reset.
    users: Vec<usize>,
}

impl Executable {
    pub fn new(list: &List, steps: &[Step], usage: &Usage) -> Result<Self> {
        let instance = list.header.instance;
        let mut builder = GraphBuilder {
            in_order: list.in_order,
            strict: instance.strict(),
            is_graph: true,
            nodes: Vec::with_capacity(steps.len()),
            ..GraphBuilder::default()
        };
        let nodes = steps.iter().map(|step| builder.add(step));
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        let replay = (builder.is_graph).then(|| builder.replay(list, steps, &mut nodes));
        let mut uses = UsedObjects::default();
        steps.iter().for_each(|step| uses.extend(&step.uses));
        uses.add(usage);
        uses.deduplicate();
        let effects = builder.strict.then_some(builder.effects);
        Ok(Self {
            replay: replay.transpose()?,
            uses,
            nodes,
            effects: effects.unwrap_or_default(),
        })
    }

    /// Collects the objects that the steps use again, after an update. They can have changed only
    /// in strict mode.
    pub fn collect_uses(&mut self, steps: &[Step], usage: &Usage) {
        let mut uses = UsedObjects::default();
        uses.add(usage);
        if !uses.is_empty() {
            steps.iter().for_each(|step| uses.extend(&step.uses));
            uses.deduplicate();
            self.uses = uses;
        }
    }

    pub fn update(&self, step: usize, launch: &Launch) -> Result {
        let graph = self.replay.as_ref().and_then(|it| it.graph.as_ref());
        if let (Some(graph), Some(node)) = (graph, self.nodes[step]) {
            graph.lock().update(node, launch)?;
        }
        Ok(())
    }

    /// Checks in strict mode that the list's events were reset, and notes how a run leaves them.
    pub fn note_run(&self) -> Result {
        let stale = |effect: &EventEffect| effect.expects_reset && effect.event.will_be_signalled();
        require!(!self.effects.iter().any(stale); C18: INVALID_SYNCHRONIZATION_OBJECT,
            "the list signals an event that was not reset since it was last signalled");
        for effect in &self.effects {
            effect.event.set_will_be_signalled(effect.signalled);
        }
        Ok(())
    }
}

#[derive(Default)]
struct GraphBuilder {
    in_order: bool,
    strict: bool,
    is_graph: bool,
    nodes: Vec<Node>,
    /// The nodes that no other waits for yet.
    leaves: HashSet<usize>,
    /// The node that all later ones wait for.
    fence: Option<usize>,
    /// `fence` comes after every node whose position is lower than this.
    settled: usize,
    effects: Vec<EventEffect>,
    by_event: HashMap<*const Event, usize>,
}

impl GraphBuilder {
    fn add(&mut self, step: &Step) -> Result<Option<usize>> {
        let order = if self.in_order {
            CommandOrder::Barrier
        } else {
            step.order
        };
        let mut after: SmallVec<[usize; 2]> = self.fence.into_iter().collect();
        if matches!(order, CommandOrder::Last | CommandOrder::Barrier) {
            after.extend(self.leaves.iter().copied());
        }
        for event in &step.waits {
            match self.effect(event) {
                Some(effect) if effect.signalled => after.extend(effect.signaller),
                _ => self.is_graph = false,
            }
        }
        let node = self.node(&step.action, after);
        if matches!(order, CommandOrder::Fence | CommandOrder::Barrier) {
            self.fence = node;
        }
        if order == CommandOrder::Barrier {
            self.settled = self.nodes.len();
        }
        for event in &step.waits {
            if let Some(effect) = self.effect(event) {
                effect.users.extend(node);
            }
        }
        if let Some(event) = &step.signal {
            self.signal(event, node)?;
        }
        if let Some(event) = &step.resets {
            self.reset(event)?;
        }
        Ok(node)
    }

    /// Adds a node and returns it. An action that does nothing gets a node only if it joins several
    /// dependencies, and otherwise its one dependency is returned.
    fn node(&mut self, action: &Action<'_>, mut after: SmallVec<[usize; 2]>) -> Option<usize> {
        after.sort_unstable();
        after.dedup();
        self.is_graph &= !matches!(action, Action::Blocking(_));
        let command = match action {
            Action::Launch(launch) => NodeKind::Launch(Launch::clone(launch)),
            Action::Transfer(transfer) => NodeKind::Transfer(transfer.clone()),
            _ if after.len() < 2 => return after.pop(),
            _ => NodeKind::Join,
        };
        for earlier in &after {
            self.leaves.remove(earlier);
        }
        // Iterating over a set takes time in proportion to its capacity, so the capacity is kept
        // small.
        self.leaves.shrink_to(2 * self.leaves.len() + 8);
        self.leaves.insert(self.nodes.len());
        self.nodes.push(Node { command, after });
        Some(self.nodes.len() - 1)
    }

    fn effect(&mut self, event: &Arc<Event>) -> Option<&mut EventEffect> {
        let at = *self.by_event.get(&Arc::as_ptr(event))?;
        Some(&mut self.effects[at])
    }

    fn touch(&mut self, event: &Arc<Event>, expects_reset: bool) -> &mut EventEffect {
        let at = self.by_event.entry(Arc::as_ptr(event)).or_insert_with(|| {
            self.effects.push(EventEffect {
                event: event.clone(),
                expects_reset,
                signalled: false,
                signaller: None,
                users: Vec::new(),
            });
            self.effects.len() - 1
        });
        &mut self.effects[*at]
    }

    fn signal(&mut self, event: &Arc<Event>, node: Option<usize>) -> Result {
        self.is_graph &= event.config.timing == Timestamps::Off && !event.is_counter_based();
        let checked = self.strict && !event.is_counter_based();
        let effect = self.touch(event, true);
        require!(!(checked && effect.signalled); C8: INVALID_SYNCHRONIZATION_OBJECT,
            "the list signals an event twice without a reset in between");
        effect.signalled = true;
        effect.signaller = node;
        effect.users.extend(node);
        Ok(())
    }

    fn reset(&mut self, event: &Arc<Event>) -> Result {
        let effect = self.touch(event, false);
        effect.signalled = false;
        let users = std::mem::take(&mut effect.users);
        require!(!self.strict || users.iter().all(|&user| self.precedes_fence(user));
            C8: INVALID_SYNCHRONIZATION_OBJECT,
            "nothing orders the reset of an event after the commands that signal it or wait for it");
        Ok(())
    }

    fn precedes_fence(&self, node: usize) -> bool {
        if node < self.settled {
            return true;
        }
        let (mut open, mut seen) = (Vec::from_iter(self.fence), HashSet::new());
        while let Some(next) = open.pop() {
            if next == node {
                return true;
            } else if next > node && seen.insert(next) {
                open.extend_from_slice(&self.nodes[next].after);
            }
        }
        false
    }

    fn replay(
        &mut self,
        list: &List,
        steps: &[Step],
        node_of_step: &mut [Option<usize>],
    ) -> Result<Arc<GraphReplay>> {
        let (engine, device) = (list.header.instance.engine, list.target.device.physical());
        let mut nodes = std::mem::take(&mut self.nodes);
        while (nodes.pop_if(|node| matches!(node.command, NodeKind::Join))).is_some() {}
        if self.strict && !self.in_order {
            let moved = latest_first(&mut nodes);
            for node in node_of_step {
                *node = node.and_then(|node| moved.get(node).copied());
            }
        }
        let signals = |wanted: fn(&EventEffect) -> bool| -> Vec<_> {
            let effects = self.effects.iter().filter(|effect| wanted(effect));
            let signals = effects.map(|effect| effect.event.current().into_owned());
            signals.collect()
        };
        let signalled = signals(|effect| effect.signalled);
        let graph = (!nodes.is_empty()).then(|| engine.graph(device, &nodes));
        let engine_event = (!signalled.is_empty()).then(|| engine.event(device, Timestamps::Off));
        Ok(Arc::new(GraphReplay {
            graph: graph.transpose()?.map(Mutex::new),
            signalled,
            engine_event: engine_event.transpose()?,
            // An event that is reset both before and after a run needs no reset during it.
            reset: signals(|effect| !effect.signalled && !effect.expects_reset),
            bytes_copied: steps.iter().map(|step| step.action.bytes_copied()).sum(),
        }))
    }
}

/// Reorders the nodes so that later ones run first wherever their dependencies allow, and returns
/// the new positions. A missing dependency then shows even on an engine that runs nodes one by one
/// (C16: commands overlap unless the list is in order).
fn latest_first(nodes: &mut Vec<Node>) -> Vec<usize> {
    let mut unmet: Vec<_> = nodes.iter().map(|node| node.after.len()).collect();
    let mut dependents = vec![Vec::new(); nodes.len()];
    for (at, node) in nodes.iter().enumerate() {
        node.after
            .iter()
            .for_each(|&earlier| dependents[earlier].push(at));
    }
    let mut ready: BinaryHeap<_> = (0..nodes.len()).filter(|&at| unmet[at] == 0).collect();
    let (mut moved, mut sorted) = (vec![0; nodes.len()], Vec::new());
    while let Some(at) = ready.pop() {
        moved[at] = sorted.len();
        sorted.push(Node {
            command: std::mem::replace(&mut nodes[at].command, NodeKind::Join),
            after: nodes[at]
                .after
                .iter()
                .map(|&earlier| moved[earlier])
                .collect(),
        });
        for &later in &dependents[at] {
            unmet[later] -= 1;
            if unmet[later] == 0 {
                ready.push(later);
            }
        }
    }
    *nodes = sorted;
    moved
}
