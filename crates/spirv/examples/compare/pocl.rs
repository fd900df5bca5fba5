//! The second opinion: OpenCL's first CPU device, which compiles the OpenCL C itself.

use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use level_zero_sys::ze_image_desc_t;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{
    Buffer, CL_FLOAT, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_WRITE, CL_RGBA,
    ClMem, create_image,
};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use crate::Result;
use crate::device::{Argument, Grid};

pub struct Pocl {
    queue: CommandQueue,
    program: Program,
    context: Context,
}

impl Pocl {
    pub fn build(source: &str, flags: &str) -> Result<Self> {
        let devices = get_all_devices(CL_DEVICE_TYPE_CPU).unwrap_or_default();
        let device = devices
            .first()
            .ok_or("OpenCL has no CPU device: see OPENCL_DYLIB_PATH and OCL_ICD_VENDORS")?;
        let context = Context::from_device(&Device::new(*device))?;
        let flags = format!("-cl-std=CL3.0 -w {flags}");
        Ok(Self {
            queue: CommandQueue::create_default(&context, 0)?,
            program: Program::create_and_build_from_source(&context, source, &flags)?,
            context,
        })
    }

    /// Launches a kernel `repeats` times, and returns the shortest.
    pub fn time(
        &self,
        name: &str,
        grid: Grid,
        mut arguments: Vec<Argument<'_>>,
        repeats: usize,
    ) -> Result<Duration> {
        let kernel = Kernel::create(&self.program, name)?;
        let buffers = (0..)
            .zip(&arguments)
            .map(|(index, argument)| self.set(&kernel, index, argument));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let widen = |axes: [u32; 3]| axes.map(|along| along as usize);
        let (size, offset, group) = (widen(grid.size), widen(grid.offset), grid.group.map(widen));
        let group = group.as_ref().map_or(null(), |group| group.as_ptr());
        let mut shortest = Duration::MAX;
        for _ in 0..repeats {
            let start = Instant::now();
            // SAFETY: each array has three axes, and the kernel is trusted.
            unsafe {
                self.queue.enqueue_nd_range_kernel(
                    kernel.get(),
                    3,
                    offset.as_ptr(),
                    size.as_ptr(),
                    group,
                    &[],
                )
            }?;
            self.queue.finish()?;
            shortest = shortest.min(start.elapsed());
        }
        for pair in arguments.iter_mut().zip(buffers) {
            if let (Argument::InOut(bytes), Some(buffer)) = pair {
                // SAFETY: the buffer was made for these bytes, and the read blocks.
                unsafe {
                    self.queue
                        .enqueue_read_buffer(&buffer, CL_BLOCKING, 0, bytes, &[])
                }?;
            }
        }
        Ok(shortest)
    }

    fn set(
        &self,
        kernel: &Kernel,
        index: u32,
        argument: &Argument<'_>,
    ) -> Result<Option<Buffer<u8>>> {
        // SAFETY: the size is that of what the pointer points to, if it points anywhere.
        let set = |size, data: *const u8| unsafe {
            set_kernel_arg(kernel.get(), index, size, data.cast())
        };
        let failed = |code| format!("OpenCL refuses argument {index} with {code}");
        let bytes: &[u8] = match argument {
            Argument::Value(bytes) => {
                return Ok(set(bytes.len(), bytes.as_ptr())
                    .map(|()| None)
                    .map_err(failed)?);
            }
            Argument::Local(size) => {
                return Ok(set(*size, null()).map(|()| None).map_err(failed)?);
            }
            Argument::In(bytes) => bytes,
            Argument::InOut(bytes) => bytes,
            Argument::Image(description, texels) => {
                let image = self.image(description, texels)?;
                set(size_of::<usize>(), std::ptr::from_ref(&image.get()).cast()).map_err(failed)?;
                return Ok(Some(image));
            }
            Argument::Sampler(_) => return Err("samplers are not compared".into()),
        };
        // SAFETY: no host memory is lent, and the write blocks.
        let buffer = unsafe {
            let mut buffer =
                Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes.len(), null_mut())?;
            self.queue
                .enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, bytes, &[])?;
            buffer
        };
        set(size_of::<usize>(), std::ptr::from_ref(&buffer.get()).cast()).map_err(failed)?;
        Ok(Some(buffer))
    }

    /// A plane of RGBA floats, held like any other memory object.
    fn image(&self, description: &ze_image_desc_t, texels: &[u8]) -> Result<Buffer<u8>> {
        let format = cl_image_format {
            image_channel_order: CL_RGBA,
            image_channel_data_type: CL_FLOAT,
        };
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: description.width as usize,
            image_height: description.height as usize,
            image_depth: 1,
            image_array_size: 1,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let from = texels.as_ptr().cast_mut().cast();
        // SAFETY: the texels fill the image, and are only copied.
        let image = unsafe {
            create_image(
                self.context.get(),
                CL_MEM_COPY_HOST_PTR,
                &format,
                &shape,
                from,
            )
        };
        Ok(Buffer::new(image.map_err(|code| {
            format!("OpenCL refuses an image with {code}")
        })?))
    }
}
