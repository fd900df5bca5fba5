//! The natural loops of a function. A cycle with several ways in is not one of them.

use std::collections::HashSet;

use super::{BlockId, Graph, Tree};
use crate::error::Result;
use crate::limits::Budget;

pub(crate) struct Loop {
    /// The only block that is entered from outside.
    pub header: BlockId,
    /// The source of each edge that leads back to the header.
    pub latches: Vec<BlockId>,
    /// Its blocks and those of the loops within it, in reverse post-order.
    pub blocks: Vec<BlockId>,
    /// The index of the smallest loop around it.
    pub parent: Option<usize>,
    members: HashSet<BlockId>,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.members.contains(&block)
    }
}

pub(crate) struct Loops {
    /// A loop comes before those within it.
    pub all: Vec<Loop>,
    /// For each block, the index of the smallest loop that holds it.
    pub innermost: Vec<Option<usize>>,
}

impl Loops {
    pub fn of(graph: &Graph, dominators: &Tree, budget: &Budget) -> Result<Self> {
        let (mut all, mut innermost) = (Vec::new(), vec![None; graph.rank.len()]);
        for &header in &graph.order {
            let mut latches = graph.predecessors[header].clone();
            latches.retain(|&from| dominators.dominates(header, from));
            if latches.is_empty() {
                continue;
            }
            let (mut blocks, mut members) = (vec![header], HashSet::from([header]));
            let mut pending = latches.clone();
            while let Some(block) = pending.pop() {
                budget.spend(16)?;
                if members.insert(block) {
                    blocks.push(block);
                    pending.extend(&graph.predecessors[block]);
                }
            }
            blocks.sort_unstable_by_key(|&block| graph.rank[block]);
            let parent = innermost[header];
            for &block in &blocks {
                innermost[block] = Some(all.len());
            }
            all.push(Loop {
                header,
                latches,
                blocks,
                parent,
                members,
            });
        }
        Ok(Self { all, innermost })
    }
}
