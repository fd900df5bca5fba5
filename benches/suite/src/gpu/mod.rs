//! The contests on a GPU, against CUDA's own calls and cuda-async.

pub mod copies;
pub mod kernels;
pub mod launches;
mod plot;
pub mod stalls;
pub mod waiting;

use crate::common::cuda::Cuda;
use crate::common::rig::Rig;
use crate::peers::cuda_async::CudaAsync;

#[derive(Clone, Copy)]
struct Gpu {
    rig: &'static Rig,
    cuda: Option<&'static Cuda>,
    cuda_async: Option<CudaAsync>,
}

impl Gpu {
    /// The device that `ASYNC_ZE_DEVICE` names, whatever its kind, or else the first GPU.
    fn open() -> Option<Self> {
        let rig = match std::env::var_os("ASYNC_ZE_DEVICE") {
            Some(name) if !name.is_empty() => Rig::best(),
            _ => Rig::select("gpu")?,
        };
        let cuda = Cuda::beside(rig);
        let cuda_async = CudaAsync::on(cuda);
        Some(Self {
            rig,
            cuda,
            cuda_async,
        })
    }
}
