//! A graph of dependencies, in which a *join* stands for a set of items that several others follow.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The index of a node. A node waits only for nodes before it.
pub(super) type Id = u32;

/// A join is kept only if it saves more edges than this, since it costs the device a command.
const WORTH_A_JOIN: usize = 32;

/// An item or a join of the finished graph.
pub(crate) struct Vertex {
    /// `None` for a join.
    pub item: Option<usize>,
    /// The earlier vertices that it waits for, in order, less some that the others imply.
    pub waits: Vec<usize>,
}

struct Node {
    is_join: bool,
    /// The first and last of the items that it stands for. An item stands for itself.
    first: u32,
    last: u32,
    /// All items from this one up to `last` have ended when the node has.
    all_from: u32,
    waits: SmallVec<[Id; 4]>,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    items: u32,
    /// The joins that [`pair`](Self::pair) has made.
    pairs: FxHashMap<[Id; 2], Id>,
}

impl Graph {
    /// Adds the next item.
    pub fn item(&mut self, mut waits: Vec<Id>) -> Id {
        self.narrow(&mut waits);
        let item = self.items;
        self.items += 1;
        let all_from = self.reduce(&mut waits, item);
        self.push(Node {
            is_join: false,
            first: item,
            last: item,
            all_from,
            waits: waits.into(),
        })
    }

    /// A node that follows all of `members` and nothing else, unless there are none.
    pub fn join(&mut self, mut members: Vec<Id>) -> Option<Id> {
        let last = members.iter().map(|id| self.node(*id).last).max()?;
        let all_from = self.reduce(&mut members, last + 1);
        if let [only] = members[..] {
            return Some(only);
        }
        let first = members.iter().map(|id| self.node(*id).first).min()?;
        Some(self.push(Node {
            is_join: true,
            first,
            last,
            all_from,
            waits: members[..].into(),
        }))
    }

    /// Like [`join`](Self::join), but the same two members always give the same node.
    pub fn pair(&mut self, one: Option<Id>, other: Option<Id>) -> Option<Id> {
        let (Some(one), Some(other)) = (one, other) else {
            return one.or(other);
        };
        if let Some(known) = self.pairs.get(&[one, other]) {
            return Some(*known);
        }
        let join = self.join(vec![one, other])?;
        if join != one && join != other {
            self.pairs.insert([one, other], join);
        }
        Some(join)
    }

    fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }

    fn push(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        (self.nodes.len() - 1) as Id
    }

    /// Replaces a pair by one of its members where the newest item among `waits` implies the other.
    fn narrow(&self, waits: &mut [Id]) {
        let items = waits.iter().filter(|id| !self.node(**id).is_join);
        let Some(newest) = items.max().map(|id| self.node(*id)) else {
            return;
        };
        let is_implied =
            |id| newest.all_from <= self.node(id).first && self.node(id).last <= newest.last;
        for wait in waits {
            while self.node(*wait).is_join && !is_implied(*wait) {
                *wait = match self.node(*wait).waits[..] {
                    [implied, other] | [other, implied] if is_implied(implied) => other,
                    _ => break,
                };
            }
        }
    }

    /// Leaves out some of `waits` that the others imply, and sorts the rest. They all precede the
    /// item `end`. Returns the item from which on all up to `end` are known to be implied.
    fn reduce(&self, waits: &mut Vec<Id>, end: u32) -> u32 {
        waits.sort_unstable_by_key(|id| {
            (Reverse(self.node(*id).last), self.node(*id).all_from, *id)
        });
        waits.dedup();
        let (mut implied_from, mut all_from) = (end, end);
        waits.retain(|id| {
            let node = self.node(*id);
            let is_needed = node.first < implied_from;
            if is_needed {
                implied_from = implied_from.min(node.all_from);
                if node.last + 1 >= all_from {
                    all_from = implied_from;
                }
            }
            is_needed
        });
        waits.sort_unstable();
        all_from
    }

    /// The items in their order, with the joins that are worth keeping. Whoever waited for another
    /// join waits for its members instead.
    pub fn finish(self) -> Vec<Vertex> {
        let mut waiters = vec![0_usize; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if !node.is_join || waiters[id] > 0 {
                (node.waits.iter()).for_each(|wait| waiters[*wait as usize] += 1);
            }
        }
        let mut finished = Self::default();
        // For each node, what it has become, and how many edges it takes to wait for it.
        let mut kept: Vec<Option<Id>> = vec![None; self.nodes.len()];
        let mut edges = vec![1_usize; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate() {
            if node.is_join {
                if waiters[id] == 0 {
                    continue;
                }
                let members: usize = node.waits.iter().map(|wait| edges[*wait as usize]).sum();
                if (waiters[id] - 1) * (members - 1) <= WORTH_A_JOIN {
                    edges[id] = members;
                    continue;
                }
            }
            let (mut waits, mut open) = (Vec::new(), node.waits.clone());
            while let Some(wait) = open.pop() {
                match kept[wait as usize] {
                    Some(kept) => waits.push(kept),
                    None => open.extend_from_slice(&self.node(wait).waits),
                }
            }
            kept[id] = match node.is_join {
                true => finished.join(waits),
                false => Some(finished.item(waits)),
            };
        }
        drop(self);
        let vertex = |node: Node| Vertex {
            item: (!node.is_join).then_some(node.last as usize),
            waits: node.waits.iter().map(|wait| *wait as usize).collect(),
        };
        finished.nodes.into_iter().map(vertex).collect()
    }
}
