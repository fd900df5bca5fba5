//! NVIDIA's cuda-async.

use cudarc::driver::sys::CUstream;

use crate::common::cuda::Cuda;

/// The streams that it deals launches to by default, in turn.
pub const STREAMS: usize = 4;

#[derive(Clone, Copy)]
pub struct CudaAsync {
    pub cuda: &'static Cuda,
    #[cfg_attr(not(feature = "cuda-async"), expect(dead_code))]
    one_stream: bool,
}

impl CudaAsync {
    /// With its default settings.
    pub fn on(cuda: Option<&'static Cuda>) -> Option<Self> {
        let one_stream = false;
        let cuda = cuda.filter(|_| cfg!(feature = "cuda-async"))?;
        Some(Self { cuda, one_stream })
    }

    /// Keeping to one stream can be faster for the shortest kernels.
    pub fn on_one_stream(self) -> Self {
        Self {
            one_stream: true,
            ..self
        }
    }

    /// Awaits, as one `DeviceOp`, whatever `launch` puts on the stream that it is given.
    pub async fn run(self, launch: impl FnOnce(CUstream) + Send) {
        #[cfg(feature = "cuda-async")]
        operation::Launch(launch)
            .start(self.one_stream)
            .await
            .unwrap();
        #[cfg(not(feature = "cuda-async"))]
        drop(launch);
    }
}

#[cfg(feature = "cuda-async")]
mod operation {
    use std::sync::LazyLock;

    use cuda_async::device_context::with_default_device_policy;
    use cuda_async::device_future::DeviceFuture;
    use cuda_async::prelude::*;
    use cuda_async::scheduling_policies::SingleStream;

    use super::CUstream;

    pub struct Launch<F>(pub F);

    impl<F: FnOnce(CUstream) + Send> Launch<F> {
        pub fn start(self, one_stream: bool) -> DeviceFuture<(), Self> {
            static ONE: LazyLock<SingleStream> = LazyLock::new(|| {
                let stream = with_default_device_policy(|policy| policy.next_stream());
                SingleStream::from_stream(stream.unwrap().unwrap())
            });
            if one_stream {
                self.schedule(&*ONE).unwrap()
            } else {
                self.into_future()
            }
        }
    }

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
