//! Graphs on the CPU. The operations run one after another, because each long one already uses all
//! cores.

use std::sync::Arc;

use super::operation::Operation;
use crate::engine::{Graph, Launch, Node, NodeKind, Result};

/// Pending replays share the operations, so an update copies them only while a replay is pending.
pub struct CpuGraph(pub Arc<Vec<Operation>>);

impl CpuGraph {
    pub fn new(nodes: &[Node]) -> Result<Self> {
        let mut operations = Vec::with_capacity(nodes.len());
        for node in nodes {
            operations.push(match &node.command {
                NodeKind::Launch(launch) => Operation::launch(launch)?,
                NodeKind::Transfer(transfer) => Operation::Transfer(transfer.clone()),
                NodeKind::Join => Operation::Nothing,
            });
        }
        Ok(Self(Arc::new(operations)))
    }
}

impl Graph for CpuGraph {
    fn update(&mut self, node: usize, launch: &Launch) -> Result<()> {
        Arc::make_mut(&mut self.0)[node] = Operation::launch(launch)?;
        Ok(())
    }
}
