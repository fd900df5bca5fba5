//! The device commands, written once for a queue and a recorder.

/// Expands to the methods that both have. The type has `push(op)`, `site()` and `engines()`.
macro_rules! device_commands {
    (&$($exclusive:ident)? => $output:ty) => {
        /// Copies one buffer to another of the same length. They must not overlap.
        pub fn copy<T: Pod>(&$($exclusive)? self, from: &Buffer<T>, to: &Buffer<T>) -> $output {
            self.push(command::Copy { from: from.region.clone(), to: to.region.clone() })
        }

        /// Sets every element of a buffer to `value`, which may be of any size.
        pub fn fill<T: Pod>(&$($exclusive)? self, to: &Buffer<T>, value: T) -> $output {
            self.push(command::Fill::new(to.region.clone(), bytemuck::bytes_of(&value), self.device_inner(), self.engines()))
        }

        /// Copies one rectangle to another of the same extent. They must not overlap.
        pub fn copy_rect<T: Pod>(&$($exclusive)? self, from: &BufferRect<T>, to: &BufferRect<T>) -> $output {
            self.push(command::CopyRect { from: from.pitched.clone(), to: to.pitched.clone() })
        }

        /// Uploads to a rectangle from `data`, which has its rows without gaps.
        pub fn write_rect<T: Pod>(&$($exclusive)? self, to: &BufferRect<T>, data: impl AsRef<[T]> + Send + 'static) -> $output {
            let from = command::Pitched::packed_like(&to.pitched, Region::whole(Allocation::holding(self.device_inner(), HostBytes::holding(data))));
            self.push(command::CopyRect { from, to: to.pitched.clone() })
        }

        /// Brings a buffer to this device ahead of its use.
        pub fn prefetch<T: Pod>(&$($exclusive)? self, buffer: &Buffer<T>) -> $output {
            self.push(command::Hint { region: buffer.region.clone(), advice: None })
        }

        /// Tells the driver how a buffer in shared memory is going to be used.
        pub fn advise<T: Pod>(&$($exclusive)? self, buffer: &Buffer<T>, advice: command::Advice) -> $output {
            self.push(command::Hint { region: buffer.region.clone(), advice: Some(advice) })
        }

        /// Uploads to an image, or a region of one, from `data`, which has its pixels without gaps.
        pub fn write_image<T: Pod>(
            &$($exclusive)? self,
            to: impl Into<ImageRegion>,
            data: impl AsRef<[T]> + Send + 'static,
        ) -> $output {
            let linear = Region::whole(Allocation::holding(self.device_inner(), HostBytes::holding(data)));
            self.push(command::TransferImage { pixels: to.into().pixels, linear, direction: command::Direction::ToImage })
        }

        /// Copies pixels to others of the same extent and format. They must not overlap.
        pub fn copy_image(&$($exclusive)? self, from: impl Into<ImageRegion>, to: impl Into<ImageRegion>) -> $output {
            self.push(command::CopyImage { from: from.into().pixels, to: to.into().pixels })
        }

        /// Sets pixels to `pixel`, which is given as it is stored: `[u8; 4]` for four `Unorm8`.
        pub fn fill_image<P: Pod>(&$($exclusive)? self, to: impl Into<ImageRegion>, pixel: P) -> $output {
            self.push(command::FillImage::new(to.into().pixels, bytemuck::bytes_of(&pixel), self.device_inner(), self.engines()))
        }

        /// Copies a buffer that has pixels without gaps to an image.
        pub fn copy_to_image<T: Pod>(&$($exclusive)? self, from: &Buffer<T>, to: impl Into<ImageRegion>) -> $output {
            let (pixels, linear) = (to.into().pixels, from.region.clone());
            self.push(command::TransferImage { pixels, linear, direction: command::Direction::ToImage })
        }

        /// Copies pixels to a buffer, without gaps.
        pub fn copy_from_image<T: Pod>(&$($exclusive)? self, from: impl Into<ImageRegion>, to: &Buffer<T>) -> $output {
            let (pixels, linear) = (from.into().pixels, to.region.clone());
            self.push(command::TransferImage { pixels, linear, direction: command::Direction::FromImage })
        }
    };
}
