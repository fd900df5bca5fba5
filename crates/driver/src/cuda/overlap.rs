//! Lets a kernel start while the one before it ends: CUDA's *programmatic dependent launch*.
//!
//! From compute capability 9.0 on, every kernel of the engine's begins with `griddepcontrol.wait`,
//! which holds it until the kernels that it follows have ended and their writes can be seen. So CUDA
//! need not see to that, which spares both the host and the GPU some time for each launch.
//!
//! No kernel lets the next one start before its own blocks have left. That would save more, but the
//! blocks of a wide kernel would then keep other queues off the GPU while they wait behind a long one.

use super::library::{self, Handle, ask};
use super::sys::*;
use crate::engine::Result;

/// The first PTX target that has the wait.
const FIRST_TARGET: i32 = 90;

static ATTRIBUTE: CUlaunchAttribute = CUlaunchAttribute {
    id: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    pad: [0; 4],
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

static EDGE: CUgraphEdgeData = CUgraphEdgeData {
    from_port: CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
    to_port: 0,
    type_: CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8,
    reserved: [0; 5],
};

/// Whether a GPU's kernels wait by themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Overlap(bool);

impl Overlap {
    /// Finds that out from one of them, since all have the same target. It is older than the GPU if
    /// NVRTC is.
    pub fn of(function: Handle<CUfunction>) -> Result<Self> {
        // SAFETY: the function is live, and the call only writes its answer.
        let target = unsafe {
            ask!(cuFuncGetAttribute(
                _,
                CU_FUNC_ATTRIBUTE_PTX_VERSION,
                function.0
            ))
        }?;
        Ok(Self(target >= FIRST_TARGET))
    }

    /// The attributes of a launch on a stream.
    #[inline]
    pub fn attributes(self) -> &'static [CUlaunchAttribute] {
        match self.0 {
            true => std::slice::from_ref(&ATTRIBUTE),
            false => &[],
        }
    }

    /// Whether the kernels of a graph can overlap too, which takes a newer driver.
    pub fn in_graphs(self) -> bool {
        self.0 && library::get().cuGraphAddDependencies_v2.is_some()
    }
}

/// Makes one kernel of a graph follow another, and overlap with it.
///
/// # Safety
///
/// Both nodes are kernels of `graph`, whose GPU has overlap [in graphs](Overlap::in_graphs).
pub(super) unsafe fn link(graph: CUgraph, earlier: CUgraphNode, later: CUgraphNode) -> Result<()> {
    let add = (library::get().cuGraphAddDependencies_v2).expect("the caller has looked");
    // SAFETY: the caller's promise.
    let code = unsafe { add(graph, &earlier, &later, &EDGE, 1) };
    library::check(code, "cuGraphAddDependencies")
}
