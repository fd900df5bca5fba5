//! Kernels translated from SPIR-V against the same in CUDA C.

use std::ffi::CString;
use std::ptr::null_mut;

use cudarc::driver::sys::*;
use cudarc::nvrtc;

use super::Gpu;
use crate::common::cuda::{Cuda, argument, cu};
use crate::common::table::{Table, Target};
use crate::workloads::{CLASSICS, Loaded, Route, Value, Workload};

/// Buffers of 144 MiB, which no GPU's cache holds.
const SIDE: usize = 6144;

pub fn run(table: &mut Table) {
    let gpu = Gpu::open();
    let cuda = gpu.and_then(|gpu| gpu.cuda);
    let peer = cuda.zip(cuda.and_then(|_| compile()));
    for (name, recipe) in CLASSICS {
        let name = format!("Translated {name}, launches/s");
        table.measure(
            gpu,
            [(&name, "CUDA C", Target::RatioAtLeast(0.95))],
            |gpu| {
                let workload = recipe(SIDE);
                let peer =
                    peer.map(|(cuda, module)| Box::new(Launch::new(cuda, module, &workload)) as _);
                [workload.race(gpu.rig, Route::Unchecked, "CUDA C", peer)]
            },
        );
    }
}

/// Builds `classic.cu`, if NVRTC is on the system's library path.
fn compile() -> Option<CUmodule> {
    // SAFETY: NVIDIA's library is sound to load, and the text ends with a zero.
    unsafe {
        nvrtc::sys::is_culib_present().then(|| {
            let ptx = nvrtc::compile_ptx(include_str!("classic.cu")).unwrap();
            let text = CString::new(ptx.to_src()).unwrap();
            cu!(cuModuleLoadData(_, text.as_ptr().cast()))
        })
    }
}

struct Launch {
    cuda: &'static Cuda,
    function: CUfunction,
    /// Addresses, and scalars in the low half.
    values: Vec<u64>,
    result_len: usize,
    groups: [u32; 2],
    group: [u32; 2],
}

impl Launch {
    fn new(cuda: &'static Cuda, module: CUmodule, workload: &Workload) -> Self {
        let name = CString::new(workload.kernel).unwrap();
        let (group, mut result_len) = (workload.group.unwrap(), 0);
        let place = |value: &Value| match value {
            Value::Scalar(bits) => u64::from(*bits),
            // SAFETY: the allocation is as long as the data, and the copy ends before the block.
            Value::Buffer(bytes) => unsafe {
                result_len = bytes.len();
                let address = cu!(cuMemAlloc_v2(_, result_len));
                cu!(cuMemcpyHtoDAsync_v2(
                    address,
                    bytes.as_ptr().cast(),
                    result_len,
                    cuda.streams[0]
                ));
                cuda.synchronize(cuda.streams[0]);
                address
            },
            Value::Image(..) => unreachable!("no kernel of classic.cu takes an image"),
        };
        Self {
            cuda,
            // SAFETY: the module is never unloaded.
            function: unsafe { cu!(cuModuleGetFunction(_, module, name.as_ptr())) },
            values: workload.values.iter().map(place).collect(),
            result_len,
            groups: [0, 1].map(|axis| (workload.grid[axis] / group[axis]) as u32),
            group: group.map(|extent| extent as u32),
        }
    }
}

impl Loaded for Launch {
    fn run(&self, launches: usize) {
        let mut arguments: Vec<_> = self.values.iter().map(argument).collect();
        let (arguments, stream) = (arguments.as_mut_ptr(), self.cuda.streams[0]);
        let ([columns, rows], [x, y]) = (self.groups, self.group);
        for _ in 0..launches {
            // SAFETY: a workload's kernel stays inside its buffers on this grid.
            unsafe {
                cu!(cuLaunchKernel(
                    self.function,
                    columns,
                    rows,
                    1,
                    x,
                    y,
                    1,
                    0,
                    stream,
                    arguments,
                    null_mut()
                ))
            }
        }
        self.cuda.synchronize(stream);
    }

    fn result(&self) -> Vec<u8> {
        let (mut bytes, from) = (vec![0; self.result_len], *self.values.last().unwrap());
        // SAFETY: the copy blocks, and the lengths are equal.
        unsafe {
            cu!(cuMemcpyDtoH_v2(
                bytes.as_mut_ptr().cast(),
                from,
                bytes.len()
            ))
        }
        bytes
    }
}
