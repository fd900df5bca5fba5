//! The device commands, written once for a queue and a recorder.

/// Expands to the methods that both have. The type needs `push`, `device_inner` and `engines`.
macro_rules! device_commands {
    (&$($exclusive:ident)? => $output:ty) => {
        /// Copies one buffer to another of the same length. They must not overlap.
        ///
        /// ```
        /// # futures::executor::block_on(async {
        /// # let device = async_ze::Device::best()?;
        /// # let queue = device.queue()?;
        /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
        /// queue.write(&x, [1.0, 2.0]).detach();
        /// queue.copy(&x, &y).detach();
        /// assert_eq!(queue.read(&y).await?, [1.0, 2.0]);
        /// # Ok::<(), async_ze::Error>(()) }).unwrap();
        /// ```
        #[doc(alias("cudaMemcpyAsync", "cuMemcpyDtoDAsync"))]
        #[doc(alias("cudaMemcpyPeerAsync", "memcpy"))]
        pub fn copy<T: Pod>(&$($exclusive)? self, from: &Buffer<T>, to: &Buffer<T>) -> $output {
            self.push(command::Copy { from: from.region.clone(), to: to.region.clone() })
        }

        /// Sets every element of a buffer to `value`, which may be of any size.
        ///
        /// ```
        /// # futures::executor::block_on(async {
        /// # let device = async_ze::Device::best()?;
        /// # let queue = device.queue()?;
        /// let pairs = device.alloc::<[u8; 2]>(2).await?;
        /// queue.fill(&pairs, [4, 2]).detach();
        /// assert_eq!(queue.read(&pairs).await?, [[4, 2], [4, 2]]);
        /// # Ok::<(), async_ze::Error>(()) }).unwrap();
        /// ```
        #[doc(alias("cudaMemsetAsync", "cuMemsetD32Async", "memset"))]
        pub fn fill<T: Pod>(&$($exclusive)? self, to: &Buffer<T>, value: T) -> $output {
            self.push(command::Fill::new(to.region.clone(), bytemuck::bytes_of(&value), self.device_inner(), self.engines()))
        }

        /// Copies one rectangle to another of the same extent. They must not overlap.
        #[doc(alias("cudaMemcpy2DAsync", "cudaMemcpy3DAsync"))]
        #[doc(alias = "ext_oneapi_memcpy2d")]
        pub fn copy_rect<T: Pod>(&$($exclusive)? self, from: &BufferRect<T>, to: &BufferRect<T>) -> $output {
            self.push(command::CopyRect { from: from.pitched.clone(), to: to.pitched.clone() })
        }

        /// Uploads `data` to a rectangle. `data` has the rectangle's rows without gaps.
        #[doc(alias = "cudaMemcpy2DAsync")]
        pub fn write_rect<T: Pod>(&$($exclusive)? self, to: &BufferRect<T>, data: impl AsRef<[T]> + Send + 'static) -> $output {
            let from = command::Pitched::packed_like(&to.pitched, Region::whole(Allocation::holding(self.device_inner(), HostBytes::holding(data))));
            self.push(command::CopyRect { from, to: to.pitched.clone() })
        }

        /// Brings a buffer to this device ahead of its use.
        #[doc(alias = "cudaMemPrefetchAsync")]
        pub fn prefetch<T: Pod>(&$($exclusive)? self, buffer: &Buffer<T>) -> $output {
            self.push(command::Hint { region: buffer.region.clone(), advice: None })
        }

        /// Tells the driver how a buffer in shared memory is going to be used.
        #[doc(alias("cudaMemAdvise", "mem_advise"))]
        pub fn advise<T: Pod>(&$($exclusive)? self, buffer: &Buffer<T>, advice: command::Advice) -> $output {
            self.push(command::Hint { region: buffer.region.clone(), advice: Some(advice) })
        }

        /// Uploads `data` to an image, or to a region of one. `data` has the pixels without gaps.
        #[doc(alias = "cudaMemcpy2DToArrayAsync")]
        pub fn write_image<T: Pod>(
            &$($exclusive)? self,
            to: impl Into<ImageRegion>,
            data: impl AsRef<[T]> + Send + 'static,
        ) -> $output {
            let linear = Region::whole(Allocation::holding(self.device_inner(), HostBytes::holding(data)));
            self.push(command::TransferImage { pixels: to.into().pixels, linear, direction: command::Direction::ToImage })
        }

        /// Copies pixels to others of the same extent and format. They must not overlap.
        #[doc(alias = "cudaMemcpy2DArrayToArray")]
        pub fn copy_image(&$($exclusive)? self, from: impl Into<ImageRegion>, to: impl Into<ImageRegion>) -> $output {
            self.push(command::CopyImage { from: from.into().pixels, to: to.into().pixels })
        }

        /// Sets pixels to `pixel`, which is given as it is stored: `[u8; 4]` for four `Unorm8`.
        pub fn fill_image<P: Pod>(&$($exclusive)? self, to: impl Into<ImageRegion>, pixel: P) -> $output {
            self.push(command::FillImage::new(to.into().pixels, bytemuck::bytes_of(&pixel), self.device_inner(), self.engines()))
        }

        /// Copies a buffer to an image, or to a region of one. The buffer has the pixels without gaps.
        pub fn copy_to_image<T: Pod>(&$($exclusive)? self, from: &Buffer<T>, to: impl Into<ImageRegion>) -> $output {
            let (pixels, linear) = (to.into().pixels, from.region.clone());
            self.push(command::TransferImage { pixels, linear, direction: command::Direction::ToImage })
        }

        /// Copies an image, or a region of one, to a buffer. The buffer gets the pixels without gaps.
        pub fn copy_from_image<T: Pod>(&$($exclusive)? self, from: impl Into<ImageRegion>, to: &Buffer<T>) -> $output {
            let (pixels, linear) = (from.into().pixels, to.region.clone());
            self.push(command::TransferImage { pixels, linear, direction: command::Direction::FromImage })
        }
    };
}
