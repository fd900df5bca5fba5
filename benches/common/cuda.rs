//! The baseline below the embedded driver: the same work through CUDA's own calls.
//!
//! It works on the calling thread's context, and leaves its few objects to the end of the process.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null_mut};

use async_ze::Buffer;
use cudarc::driver::sys::*;

use super::rig::{BATCH, Rig};

/// The kernels of `kernels/bench.cl`.
pub const PTX: &CStr = c".version 7.0
.target sm_50
.address_size 64
.entry empty() { ret; }
.entry tiny(.param .u32 term, .param .u64 from, .param .u64 to) {
    .reg .u32 %term, %in, %out;
    .reg .u64 %from, %to;
    ld.param.u32 %term, [term];
    ld.param.u64 %from, [from];
    ld.param.u64 %to, [to];
    ld.global.u32 %in, [%from];
    ld.global.u32 %out, [%to];
    add.u32 %in, %in, %term;
    add.u32 %out, %out, %in;
    st.global.u32 [%to], %out;
    ret;
}
.entry spin(.param .u32 rounds, .param .u64 state) {
    .reg .u32 %left, %x, %shifted;
    .reg .u64 %state;
    .reg .pred %more;
    ld.param.u32 %left, [rounds];
    ld.param.u64 %state, [state];
    ld.global.u32 %x, [%state];
again:
    shr.u32 %shifted, %x, 7;
    xor.b32 %x, %x, %shifted;
    mad.lo.u32 %x, %x, 2654435761, 1;
    setp.gt.u32 %more, %left, 1;
    sub.u32 %left, %left, 1;
    @%more bra again;
    st.global.u32 [%state], %x;
    ret;
}";

/// Makes a call that must succeed. `_` stands for a first parameter that receives the answer.
macro_rules! cu {
    ($function:ident(_ $(, $argument:expr)*)) => {{
        let mut answer = std::mem::MaybeUninit::zeroed();
        cu!($function(answer.as_mut_ptr() $(, $argument)*));
        answer.assume_init()
    }};
    ($function:ident($($argument:expr),*)) => {
        assert_eq!($function($($argument),*), CUresult::CUDA_SUCCESS, stringify!($function))
    };
}
#[allow(unused_imports, reason = "only the suite makes calls of its own")]
pub(crate) use cu;

pub struct Cuda {
    pub context: CUcontext,
    pub streams: [CUstream; 2],
    /// A batch of them, without timing.
    pub events: Vec<CUevent>,
    empty: CUfunction,
    tiny: CUfunction,
    spin: CUfunction,
    buffers: [CUdeviceptr; 2],
}

// SAFETY: any thread may use CUDA's handles, and several at once.
unsafe impl Sync for Cuda {}

#[derive(Clone, Copy)]
pub struct Graph(CUgraphExec);

/// The address of a kernel's argument, as CUDA takes it.
pub fn argument<T>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

impl Cuda {
    /// Opens the same GPU, if it is one of CUDA's. The kernels use the rig's own buffers, because
    /// the time of one so short depends on which part of the cache its two words fall into.
    pub fn beside(ours: &Rig) -> Option<&'static Self> {
        // SAFETY: every call gets what the ones before it returned, and they all succeeded.
        unsafe {
            if !is_culib_present() || cuInit(0) != CUresult::CUDA_SUCCESS {
                return None;
            }
            let device = (0..cu!(cuDeviceGetCount(_)))
                .map(|ordinal| cu!(cuDeviceGet(_, ordinal)))
                .find(|&device| {
                    let theirs: CUuuid = cu!(cuDeviceGetUuid_v2(_, device));
                    theirs.bytes.map(|byte| byte.to_ne_bytes()[0]) == ours.device.info().uuid()
                })?;
            let context = cu!(cuDevicePrimaryCtxRetain(_, device));
            cu!(cuCtxSetCurrent(context));
            let module = cu!(cuModuleLoadData(_, PTX.as_ptr().cast()));
            let function = |name: &CStr| cu!(cuModuleGetFunction(_, module, name.as_ptr()));
            let untimed = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
            let independent = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
            Some(Box::leak(Box::new(Self {
                context,
                streams: [(); 2].map(|()| cu!(cuStreamCreate(_, independent))),
                events: (0..BATCH).map(|_| cu!(cuEventCreate(_, untimed))).collect(),
                empty: function(c"empty"),
                tiny: function(c"tiny"),
                spin: function(c"spin"),
                buffers: [&ours.from, &ours.to].map(Buffer::device_address),
            })))
        }
    }

    fn launch(&self, function: CUfunction, stream: CUstream, arguments: &mut [*mut c_void]) {
        let arguments = arguments.as_mut_ptr();
        // SAFETY: the callers pass their kernel's arguments, and it touches one word of a buffer.
        unsafe {
            cu!(cuLaunchKernel(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream,
                arguments,
                null_mut()
            ))
        }
    }

    pub fn empty(&self, stream: CUstream) {
        self.launch(self.empty, stream, &mut [null_mut()]);
    }

    pub fn tiny(&self, stream: CUstream, term: u32) {
        let [from, to] = self.buffers.each_ref().map(argument);
        self.launch(self.tiny, stream, &mut [argument(&term), from, to]);
    }

    pub fn spin(&self, stream: CUstream, rounds: u32) {
        self.launch(
            self.spin,
            stream,
            &mut [argument(&rounds), argument(&self.buffers[1])],
        );
    }

    pub fn record(&self, stream: CUstream, event: usize) {
        // SAFETY: both are live.
        unsafe { cu!(cuEventRecord(self.events[event], stream)) }
    }

    /// Blocks, spinning, until the stream is idle.
    pub fn synchronize(&self, stream: CUstream) {
        // SAFETY: the stream is live.
        unsafe { cu!(cuStreamSynchronize(stream)) }
    }

    /// A chain of launches of `tiny`.
    pub fn graph(&self, steps: u32) -> Graph {
        let (stream, mode) = (
            self.streams[0],
            CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
        );
        // SAFETY: the stream is live, and takes only launches while it captures.
        unsafe {
            cu!(cuStreamBeginCapture_v2(stream, mode));
            (0..steps).for_each(|step| self.tiny(stream, step));
            let mut graph = null_mut();
            cu!(cuStreamEndCapture(stream, &mut graph));
            Graph(cu!(cuGraphInstantiateWithFlags(_, graph, 0)))
        }
    }

    /// Launches a graph, records an event, and blocks until that is passed.
    pub fn replay(&self, graph: Graph) {
        // SAFETY: all three are live.
        unsafe {
            cu!(cuGraphLaunch(graph.0, self.streams[0]));
            self.record(self.streams[0], 0);
            cu!(cuEventSynchronize(self.events[0]));
        }
    }
}
