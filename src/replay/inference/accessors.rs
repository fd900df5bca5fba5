//! The last writers of one memory's bytes and their readers since, as a segment tree.
//!
//! A touch of any range looks at a number of nodes that is logarithmic in the number of ranges,
//! beside those that a write clears, and gets a join where it follows many items.

use std::ops::Range;

use smallvec::SmallVec;

use super::graph::{Graph, Id};

#[derive(Clone, Default)]
struct Node {
    /// The last item that wrote all of the node's bytes. What is noted below the node came later.
    writer: Option<Id>,
    /// Items that read all of its bytes, with no write of any of them in between.
    readers: SmallVec<[Id; 4]>,
    /// Whether some of its bytes were written after `readers`.
    readers_are_past: bool,
    /// A graph node that follows all writers that are noted here or below, unless it is outdated.
    writers: Option<Id>,
    writers_are_outdated: bool,
    has_notes_below: bool,
}

/// A node, and the pieces of memory that it covers. Its descendants follow it in the array.
#[derive(Clone, Copy)]
struct At {
    index: usize,
    start: usize,
    end: usize,
}

impl At {
    fn children(self) -> [Self; 2] {
        let Self { index, start, end } = self;
        let middle = start.midpoint(end);
        let child = |index, start, end| Self { index, start, end };
        [
            child(index + 1, start, middle),
            child(index + 2 * (middle - start), middle, end),
        ]
    }

    fn children_in(self, pieces: &Range<usize>) -> impl Iterator<Item = Self> {
        (self.children().into_iter()).filter(|at| at.start < pieces.end && pieces.start < at.end)
    }

    fn is_within(self, pieces: &Range<usize>) -> bool {
        pieces.start <= self.start && self.end <= pieces.end
    }
}

pub(super) struct Accessors {
    /// Where the pieces begin and end, in order.
    cuts: Vec<usize>,
    nodes: Vec<Node>,
}

impl Accessors {
    /// `cuts` has both ends of every range that will be touched. No range is empty.
    pub fn new(mut cuts: Vec<usize>) -> Self {
        cuts.sort_unstable();
        cuts.dedup();
        cuts.shrink_to_fit();
        let nodes = vec![Node::default(); 2 * cuts.len() - 3];
        Self { cuts, nodes }
    }

    /// Adds to `waits` what an item must follow to read or write `range`.
    pub fn find(
        &mut self,
        (range, writes): (&Range<usize>, bool),
        graph: &mut Graph,
        waits: &mut Vec<Id>,
    ) {
        let (root, pieces) = self.locate(range);
        if writes {
            self.find_for_write(root, &pieces, None, graph, waits);
        } else {
            let mut found = None;
            self.find_for_read(root, &pieces, None, graph, &mut found);
            waits.extend(found);
        }
    }

    /// Notes a touch by `item`, which follows what was found for it. Its reads are noted first.
    pub fn note(&mut self, (range, writes): (&Range<usize>, bool), item: Id) {
        let (root, pieces) = self.locate(range);
        if writes {
            self.note_write(root, &pieces, item);
        } else {
            self.note_read(root, &pieces, item);
        }
    }

    fn locate(&self, range: &Range<usize>) -> (At, Range<usize>) {
        let piece = |byte| self.cuts.partition_point(|cut| *cut < byte);
        let root = At {
            index: 0,
            start: 0,
            end: self.cuts.len() - 1,
        };
        (root, piece(range.start)..piece(range.end))
    }

    /// `above` is the newest writer of an ancestor. The writers are paired from the left, so that
    /// ranges with the same start share their joins.
    fn find_for_read(
        &mut self,
        at: At,
        pieces: &Range<usize>,
        above: Option<Id>,
        graph: &mut Graph,
        found: &mut Option<Id>,
    ) {
        let node = &self.nodes[at.index];
        if at.is_within(pieces) || !node.has_notes_below {
            let writers = self.writers(at, graph).or(above);
            *found = graph.pair(*found, writers);
            return;
        }
        let above = node.writer.or(above);
        for child in at.children_in(pieces) {
            self.find_for_read(child, pieces, above, graph, found);
        }
    }

    fn writers(&mut self, at: At, graph: &mut Graph) -> Option<Id> {
        if std::mem::take(&mut self.nodes[at.index].writers_are_outdated) {
            let [left, right] = at.children().map(|child| self.writers(child, graph));
            self.nodes[at.index].writers = graph.pair(left, right);
        }
        self.nodes[at.index].writers
    }

    /// `above` is the newest writer of an ancestor, unless a reader that was found follows that.
    fn find_for_write(
        &mut self,
        at: At,
        pieces: &Range<usize>,
        above: Option<Id>,
        graph: &mut Graph,
        waits: &mut Vec<Id>,
    ) {
        let node = &mut self.nodes[at.index];
        if node.readers.len() > 1 {
            let join = graph.join(std::mem::take(&mut node.readers).into_vec());
            node.readers.extend(join);
        }
        waits.extend_from_slice(&node.readers);
        let above = node.writer.or(above).filter(|_| node.readers.is_empty());
        if !node.has_notes_below {
            return waits.extend(above);
        }
        // Whatever is noted below follows the writer.
        let above = above.filter(|_| !at.is_within(pieces));
        for child in at.children_in(pieces) {
            self.find_for_write(child, pieces, above, graph, waits);
        }
    }

    fn note_read(&mut self, at: At, pieces: &Range<usize>, item: Id) {
        let node = &mut self.nodes[at.index];
        if at.is_within(pieces) {
            // This reader follows a writer that follows the past ones.
            if std::mem::take(&mut node.readers_are_past) {
                node.readers.clear();
            }
            return node.readers.push(item);
        }
        node.has_notes_below = true;
        (at.children_in(pieces)).for_each(|child| self.note_read(child, pieces, item));
    }

    fn note_write(&mut self, at: At, pieces: &Range<usize>, item: Id) {
        if at.is_within(pieces) {
            self.clear(at);
            let node = &mut self.nodes[at.index];
            (node.writer, node.writers) = (Some(item), Some(item));
            return;
        }
        let node = &mut self.nodes[at.index];
        // The item follows the node's readers, and present ones follow all of its writers.
        if !node.readers.is_empty() && !node.readers_are_past {
            node.writers = Some(item);
        }
        node.writers_are_outdated = node.writers != Some(item);
        (node.readers_are_past, node.has_notes_below) = (true, true);
        (at.children_in(pieces)).for_each(|child| self.note_write(child, pieces, item));
    }

    fn clear(&mut self, at: At) {
        if std::mem::take(&mut self.nodes[at.index]).has_notes_below {
            at.children().into_iter().for_each(|at| self.clear(at));
        }
    }
}
