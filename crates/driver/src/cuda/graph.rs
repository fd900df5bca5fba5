//! Graphs as instantiated CUDA graphs.

use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::context::RawStream;
use super::gpu::Gpu;
use super::library::{Handle, ask, call};
use super::operation::{self, KernelCall, Operation};
use super::sys::{CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode};
use super::{overlap, program};
use crate::engine::{Graph, KernelFunction, Launch, Node, NodeKind, Result};

pub(super) struct CudaGraph {
    gpu: &'static Gpu,
    /// The template is kept after instantiation, because updates name its nodes.
    template: Handle<CUgraph>,
    /// Null only while the graph is being built.
    executable: Handle<CUgraphExec>,
    /// One for each [`Node`].
    steps: Vec<Step>,
}

struct Step {
    /// The CUDA node with which the step ends. A join without dependencies has none.
    last: Option<CudaNode>,
    /// Keeps a launch's code loaded.
    _function: Option<Arc<dyn KernelFunction>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct CudaNode {
    handle: Handle<CUgraphNode>,
    is_kernel: bool,
}

type Dependencies = SmallVec<[CudaNode; 4]>;

impl CudaGraph {
    pub fn new(gpu: &'static Gpu, nodes: &[Node]) -> Result<Self> {
        let _entered = gpu.context.enter()?;
        let mut graph = Self {
            gpu,
            // SAFETY: the call only writes its answer.
            template: Handle(unsafe { ask!(cuGraphCreate(_, 0)) }?),
            executable: Handle(null_mut()),
            steps: Vec::with_capacity(nodes.len()),
        };
        for node in nodes {
            graph.push(node)?;
        }
        // SAFETY: the template is live.
        graph.executable.0 = unsafe { ask!(cuGraphInstantiateWithFlags(_, graph.template.0, 0)) }?;
        Ok(graph)
    }

    fn push(&mut self, node: &Node) -> Result<()> {
        let mut after: Dependencies = (node.after.iter())
            .filter_map(|&earlier| self.steps[earlier].last)
            .collect();
        // Two steps end with the same node where a join was left out. CUDA refuses a repeated
        // dependency.
        after.sort_unstable_by_key(|node| node.handle.0);
        after.dedup();
        let mut function = None;
        match &node.command {
            NodeKind::Launch(launch) => {
                let add = |kernel: KernelCall<'_>| self.add(&after, Operation::Kernel(kernel));
                after = smallvec![program::dispatch(launch, add)?];
                function = Some(Arc::clone(&launch.function));
            }
            NodeKind::Transfer(transfer) => {
                operation::lower(self.gpu, transfer, |operation| {
                    after = smallvec![self.add(&after, operation)?];
                    Ok(())
                })?;
            }
            // An empty node costs time in every replay, so a join that has nothing to join gets
            // none.
            NodeKind::Join if after.len() <= 1 => {}
            NodeKind::Join => {
                // SAFETY: the dependencies are nodes of this graph.
                let join = self.add_after(&after, |graph, after, count| unsafe {
                    ask!(cuGraphAddEmptyNode(_, graph, after, count))
                });
                after = smallvec![join?];
            }
        }
        self.steps.push(Step {
            last: after.first().copied(),
            _function: function,
        });
        Ok(())
    }

    fn add(&self, after: &[CudaNode], operation: Operation<'_>) -> Result<CudaNode> {
        let region = match operation {
            Operation::Kernel(kernel) => return self.add_kernel(after, &kernel),
            Operation::Copy { to, from, len } => operation::single_row(to, from, len),
            Operation::Region(region) => region,
        };
        let context = self.gpu.context.raw();
        // SAFETY: the dependencies are nodes of this graph. No address is followed until the graph is launched.
        self.add_after(after, |graph, after, count| unsafe {
            ask!(cuGraphAddMemcpyNode(
                _,
                graph,
                after,
                count,
                &region,
                context
            ))
        })
    }

    /// A kernel that follows only one other kernel [overlaps](overlap) with it.
    fn add_kernel(&self, after: &[CudaNode], kernel: &KernelCall<'_>) -> Result<CudaNode> {
        let overlaps = self.gpu.overlap.in_graphs() && matches!(after, [only] if only.is_kernel);
        let ordinary = if overlaps { &[] } else { after };
        let CudaNode { handle, .. } = self.add_after(ordinary, |graph, after, count| {
            // SAFETY: the dependencies are nodes of this graph, and CUDA copies the parameters.
            with_node_parameters(kernel, |node| unsafe {
                ask!(cuGraphAddKernelNode_v2(_, graph, after, count, node))
            })
        })?;
        if overlaps {
            // SAFETY: both are kernels of this graph, and they can overlap.
            unsafe { overlap::link(self.template.0, after[0].handle.0, handle.0) }?;
        }
        Ok(CudaNode {
            handle,
            is_kernel: true,
        })
    }

    /// Calls `add` with the graph and the dependencies, as CUDA takes them.
    fn add_after(
        &self,
        after: &[CudaNode],
        add: impl FnOnce(CUgraph, *const CUgraphNode, usize) -> Result<CUgraphNode>,
    ) -> Result<CudaNode> {
        let after: SmallVec<[_; 4]> = after.iter().map(|node| node.handle.0).collect();
        Ok(CudaNode {
            handle: Handle(add(self.template.0, after.as_ptr(), after.len())?),
            is_kernel: false,
        })
    }

    /// # Safety
    ///
    /// The graph's commands are [valid](crate::engine#safety), and no other thread launches it.
    pub unsafe fn launch(&self, stream: &RawStream) -> Result<()> {
        let _entered = self.gpu.context.enter_to_submit()?;
        // SAFETY: both handles are live, and the rest is the caller's promise.
        unsafe { call!(cuGraphLaunch(self.executable.0, stream.raw())) }
    }
}

impl Graph for CudaGraph {
    fn update(&mut self, node: usize, launch: &Launch) -> Result<()> {
        let step = &mut self.steps[node];
        let (executable, node) = (
            self.executable.0,
            step.last.map_or(null_mut(), |last| last.handle.0),
        );
        let _entered = self.gpu.context.enter()?;
        program::dispatch(launch, |kernel| {
            // SAFETY: CUDA checks that the node is a kernel of this graph, and copies the
            // parameters.
            with_node_parameters(&kernel, |parameters| unsafe {
                call!(cuGraphExecKernelNodeSetParams_v2(
                    executable, node, parameters
                ))
            })
        })?;
        step._function = Some(Arc::clone(&launch.function));
        Ok(())
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handles, and CUDA lets runs in flight finish.
        self.gpu.context.release(|| unsafe {
            if !self.executable.0.is_null() {
                call!(cuGraphExecDestroy(self.executable.0))?;
            }
            call!(cuGraphDestroy(self.template.0))
        });
    }
}

fn with_node_parameters<T>(
    kernel: &KernelCall<'_>,
    body: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T,
) -> T {
    let mut parameters = kernel.parameters();
    body(&CUDA_KERNEL_NODE_PARAMS {
        func: kernel.function,
        gridDimX: kernel.groups[0],
        gridDimY: kernel.groups[1],
        gridDimZ: kernel.groups[2],
        blockDimX: kernel.group_size[0],
        blockDimY: kernel.group_size[1],
        blockDimZ: kernel.group_size[2],
        sharedMemBytes: kernel.dynamic_local,
        kernelParams: parameters.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    })
}
