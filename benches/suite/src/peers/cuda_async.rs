//! NVIDIA's cuda-async, with its default settings.

use cudarc::driver::sys::CUstream;

use crate::common::cuda::Cuda;

/// The streams that it deals launches to, in turn.
pub const STREAMS: usize = 4;

#[derive(Clone, Copy)]
pub struct CudaAsync(pub &'static Cuda);

impl CudaAsync {
    pub fn on(cuda: Option<&'static Cuda>) -> Option<Self> {
        cuda.filter(|_| cfg!(feature = "cuda-async")).map(Self)
    }

    /// Awaits, as one `DeviceOp`, whatever `launch` puts on the stream that it is given.
    pub async fn run(self, launch: impl FnOnce(CUstream) + Send) {
        #[cfg(feature = "cuda-async")]
        operation::Launch(launch).await.unwrap();
        #[cfg(not(feature = "cuda-async"))]
        drop(launch);
    }
}

#[cfg(feature = "cuda-async")]
mod operation {
    use cuda_async::device_context::with_default_device_policy;
    use cuda_async::device_future::DeviceFuture;
    use cuda_async::prelude::*;

    use super::CUstream;

    pub struct Launch<F>(pub F);

    impl<F: FnOnce(CUstream) + Send> DeviceOp for Launch<F> {
        type Output = ();

        unsafe fn execute(self, context: &ExecutionContext) -> Result<(), DeviceError> {
            self.0(context.get_cuda_stream().cu_stream().cast());
            Ok(())
        }
    }

    impl<F: FnOnce(CUstream) + Send> IntoFuture for Launch<F> {
        type Output = Result<(), DeviceError>;
        type IntoFuture = DeviceFuture<(), Self>;

        fn into_future(self) -> Self::IntoFuture {
            with_default_device_policy(|policy| self.schedule(policy))
                .unwrap()
                .unwrap()
        }
    }
}
