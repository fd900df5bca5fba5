//! NVIDIA's driver library: the functions that the engine calls, and what their results mean.
//!
//! The functions are resolved all at once, so that an old driver is refused when it is opened.
//! Building the tests checks their signatures against `cudarc`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use super::sys::*;
use crate::engine::{Error, OpenError, Result};

/// The library's names, in the order to try them. The name without a version comes last, since it
/// may be a toolkit's stub.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &["libcuda.so.1", "libcuda.so"]
};

macro_rules! functions {
    (
        $($name:ident($($type:ty),*);)*
        ..newer { $($newer:ident($($newer_type:ty),*);)* }
    ) => {
        #[allow(non_snake_case)]
        #[derive(Clone)]
        pub(super) struct Library {
            $(pub $name: unsafe extern "C" fn($($type),*) -> CUresult,)*
            $(pub $newer: Option<unsafe extern "C" fn($($newer_type),*) -> CUresult>,)*
        }

        /// In this module the same names mean `cudarc`'s types.
        #[cfg(test)]
        mod signatures {
            use std::ffi::*;

            use cudarc::driver::sys::*;

            $(const _: unsafe fn($($type),*) -> CUresult = $name;)*
            $(const _: unsafe fn($($newer_type),*) -> CUresult = $newer;)*
        }

        /// Fails with the name of the first function that the library lacks.
        ///
        /// # Safety
        ///
        /// `library` is NVIDIA's driver.
        unsafe fn resolve(library: &'static libloading::Library) -> Result<Library, &'static str> {
            Ok(Library {
                // SAFETY: the signature is that of `cuda.h`, and the library is never closed.
                $($name: *unsafe { library.get(stringify!($name)) }
                    .map_err(|_| stringify!($name))?,)*
                // SAFETY: likewise.
                $($newer: unsafe { library.get(stringify!($newer)) }.ok().map(|function| *function),)*
            })
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorString(CUresult, *mut *const c_char);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid_v2(*mut CUuuid, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);

    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuCtxGetStreamPriorityRange(*mut c_int, *mut c_int);
    cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);

    cuStreamCreateWithPriority(*mut CUstream, c_uint, c_int);
    cuStreamDestroy_v2(CUstream);
    cuStreamQuery(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuStreamWriteValue64_v2(CUstream, CUdeviceptr, u64, c_uint);

    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);
    cuEventElapsedTime(*mut f32, CUevent, CUevent);

    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemAllocManaged(*mut CUdeviceptr, usize, c_uint);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemPoolCreate(*mut CUmemoryPool, *const CUmemPoolProps);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *mut c_void);
    cuMemPoolSetAccess(CUmemoryPool, *const CUmemAccessDesc, usize);
    cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute, *mut c_void);
    cuMemPoolTrimTo(CUmemoryPool, usize);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, CUmemoryPool, CUstream);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuPointerGetAttributes(c_uint, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);

    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, CUstream);

    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);

    cuGraphCreate(*mut CUgraph, c_uint);
    cuGraphDestroy(CUgraph);
    cuGraphAddEmptyNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize);
    cuGraphAddKernelNode_v2(
        *mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphAddMemcpyNode(
        *mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_MEMCPY3D, CUcontext
    );
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphExecKernelNodeSetParams_v2(CUgraphExec, CUgraphNode, *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphExecDestroy(CUgraphExec);
    cuGraphLaunch(CUgraphExec, CUstream);

    // A driver before CUDA 12.3 lacks these, and the engine does without them.
    ..newer {
        cuGraphAddDependencies_v2(
            CUgraph, *const CUgraphNode, *const CUgraphNode, *const CUgraphEdgeData, usize
        );
    }
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// The text of the fault that ended CUDA for this process.
static FAULT: OnceLock<String> = OnceLock::new();

/// Calls a function of the library, giving `Result<()>`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::library::check(($crate::cuda::library::get().$name)($($argument),*), stringify!($name))
    };
}

/// Calls a function whose first parameter receives its answer, giving `Result<answer>`.
macro_rules! ask {
    ($name:ident(_ $(, $argument:expr)* $(,)?)) => {{
        let mut answer = std::mem::MaybeUninit::zeroed();
        $crate::cuda::library::call!($name(answer.as_mut_ptr() $(, $argument)*))
            .map(|()| answer.assume_init())
    }};
}

pub(super) use {ask, call};

/// Opens and initialises the library, and returns the major version of CUDA that it supports.
pub(super) fn open() -> Result<u32, OpenError> {
    // SAFETY: NVIDIA's library is sound to load.
    let load = |name: &&str| unsafe { libloading::Library::new(*name) }.ok();
    let Some(library) = NAMES.iter().find_map(load) else {
        let text = "NVIDIA's driver library (libcuda) is not installed";
        return Err(OpenError::Absent(text.into()));
    };
    // SAFETY: a library under that name is taken to be NVIDIA's.
    let library = unsafe { resolve(Box::leak(Box::new(library))) }.map_err(|name| {
        OpenError::Absent(format!(
            "NVIDIA's driver lacks {name}: the engine needs one for CUDA 12 or later (version 525)"
        ))
    })?;
    let library = LIBRARY.get_or_init(|| library);
    // SAFETY: the flags must be zero, and are.
    let code = unsafe { (library.cuInit)(0) };
    if code == CUDA_ERROR_NO_DEVICE || code == CUDA_ERROR_STUB_LIBRARY {
        return Err(OpenError::Absent("NVIDIA's driver finds no GPU".into()));
    }
    check(code, "cuInit")
        // SAFETY: the call only writes the answer.
        .and_then(|()| unsafe { ask!(cuDriverGetVersion(_)) })
        .map(|version| version as u32 / 1000)
        .map_err(|error| OpenError::Failed(error.to_string()))
}

#[inline]
pub(super) fn get() -> &'static Library {
    #[cfg(test)]
    if let Some(table) = super::tests::mock::table() {
        return table;
    }
    LIBRARY.get().expect("CUDA objects exist only after `open`")
}

/// Fails if a call has already met a fault.
pub(super) fn healthy() -> Result<()> {
    match FAULT.get() {
        Some(text) => Err(Error::DeviceLost(text.clone())),
        None => Ok(()),
    }
}

#[inline]
pub(super) fn check(code: CUresult, call: &'static str) -> Result<()> {
    match code {
        CUresult(0) => Ok(()),
        _ => Err(error(code, call)),
    }
}

/// Decodes the result of a query, and says whether the work has ended.
#[inline]
pub(super) fn ready(code: CUresult, call: &'static str) -> Result<bool> {
    if code == CUDA_ERROR_NOT_READY {
        return Ok(false);
    }
    check(code, call).map(|()| true)
}

#[cold]
fn error(code: CUresult, call: &'static str) -> Error {
    const FAULTS: [CUresult; 11] = [
        CUDA_ERROR_ECC_UNCORRECTABLE,
        CUDA_ERROR_NVLINK_UNCORRECTABLE,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
    ];
    let cause = format!("{} (CUDA error {})", description(code), code.0);
    if FAULTS.contains(&code) {
        let text =
            format!("the GPU faulted: {cause}. CUDA cannot recover from that: restart the process");
        return Error::DeviceLost(FAULT.get_or_init(|| text).clone());
    }
    let text = format!("{call}: {cause}");
    if code == CUDA_ERROR_DEINITIALIZED || code == CUDA_ERROR_CONTEXT_IS_DESTROYED {
        Error::DeviceLost(text)
    } else if code == CUDA_ERROR_OUT_OF_MEMORY || code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES {
        Error::OutOfDeviceMemory(text)
    } else if code == CUDA_ERROR_INVALID_VALUE {
        Error::InvalidArgument(text)
    } else if code == CUDA_ERROR_NOT_SUPPORTED {
        Error::Unsupported(text)
    } else {
        Error::Other(text)
    }
}

fn description(code: CUresult) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the text is static, or left null.
    unsafe {
        if (get().cuGetErrorString)(code, &mut text) != CUresult(0) || text.is_null() {
            return "an unknown error".into();
        }
        CStr::from_ptr(text).to_string_lossy().into_owned()
    }
}

/// One of CUDA's handles, which any thread may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Handle<T>(pub T);

// SAFETY: CUDA's objects belong to no thread. Graphs, the only ones that need exclusion, are
// changed through `&mut` alone.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}
