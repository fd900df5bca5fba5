//! Making a buffer from data.

use bytemuck::Pod;

use super::{Buffer, Device};
use crate::command::Upload;
use crate::error::Result;
use crate::memory::{HostBytes, count_of};
use crate::queue::InternalQueues;

impl Device {
    /// A new buffer in the device's memory that holds `data`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let device = async_ze::Device::best()?;
    /// let buffer = device.upload(vec![1.0_f32, 2.0]).await?;
    /// assert_eq!(device.queue()?.read(&buffer).await?, [1.0, 2.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`alloc`](Self::alloc), and if the copy fails.
    #[doc(alias("from_slice", "clone_htod", "create_buffer_init"))]
    pub fn upload<T: Pod, D: AsRef<[T]> + Send + 'static>(
        &self,
        data: D,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T, D> {
        let (device, host) = (self.clone(), HostBytes::holding(data));
        async move {
            let buffer = device.alloc::<T>(count_of::<T>(host.len())?).await?;
            let (region, inner) = (buffer.region.clone(), device.inner.clone());
            let upload = Upload { region, host };
            let uploaded = async move { InternalQueues::upload(&inner, upload).await };
            device.inner.run(uploaded).await.map(|()| buffer)
        }
    }
}
