//! PoCL, which compiles the kernels from their OpenCL C.

use std::ptr::null;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::kernel::Kernel;
use opencl3::memory::{
    Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_RGBA, CL_UNORM_INT8, ClMem, Image,
};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use crate::workloads::{Loaded, Value, Workload};

pub struct Pocl {
    queue: CommandQueue,
    context: Context,
}

impl Pocl {
    pub fn open() -> Option<Self> {
        let mut platforms = get_platforms().ok()?.into_iter();
        let platform =
            platforms.find(|found| found.name().is_ok_and(|name| name.starts_with("Portable")))?;
        let device = Device::new(*platform.get_devices(CL_DEVICE_TYPE_CPU).ok()?.first()?);
        let context = Context::from_device(&device).unwrap();
        let queue = CommandQueue::create_default(&context, 0).unwrap();
        Some(Self { queue, context })
    }

    pub fn version(&self) -> String {
        let device = Device::new(self.context.default_device());
        device.driver_version().unwrap()
    }

    pub fn load(&self, workload: &Workload) -> impl Loaded + use<'_> {
        let source = workload.program.source;
        let program = Program::create_and_build_from_source(&self.context, source, "-cl-std=CL3.0");
        let kernel = Kernel::create(&program.unwrap(), workload.kernel).unwrap();
        let (mut buffers, mut images) = (Vec::new(), Vec::new());
        for (index, value) in (0..).zip(&workload.values) {
            // SAFETY: the workload's values are its kernel's, and OpenCL only copies from them.
            unsafe {
                match value {
                    Value::Scalar(bits) => kernel.set_arg(index, bits).unwrap(),
                    Value::Buffer(bytes) => {
                        let (len, data) = (bytes.len(), bytes.as_ptr().cast_mut().cast());
                        let buffer =
                            Buffer::create(&self.context, CL_MEM_COPY_HOST_PTR, len, data).unwrap();
                        kernel.set_arg(index, &buffer.get()).unwrap();
                        buffers.push(buffer);
                    }
                    Value::Image(side, pixels) => {
                        let image = self.image(*side, pixels);
                        kernel.set_arg(index, &image.get()).unwrap();
                        images.push(image);
                    }
                }
            }
        }
        let (queue, grid, group) = (&self.queue, workload.grid, workload.group);
        Launch {
            queue,
            kernel,
            buffers,
            _images: images,
            grid,
            group,
        }
    }

    fn image(&self, side: usize, pixels: &[u8]) -> Image {
        assert_eq!(pixels.len(), 4 * side * side);
        let format = cl_image_format {
            image_channel_order: CL_RGBA,
            image_channel_data_type: CL_UNORM_INT8,
        };
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: side,
            image_height: side,
            // SAFETY: the other fields are numbers and a pointer, for which zero is the default.
            ..unsafe { std::mem::zeroed() }
        };
        let data = pixels.as_ptr().cast_mut().cast();
        // SAFETY: the pixels fill that shape, and OpenCL only copies from them.
        unsafe { Image::create(&self.context, CL_MEM_COPY_HOST_PTR, &format, &shape, data) }
            .unwrap()
    }
}

struct Launch<'a> {
    queue: &'a CommandQueue,
    kernel: Kernel,
    buffers: Vec<Buffer<u8>>,
    _images: Vec<Image>,
    grid: [usize; 2],
    group: Option<[usize; 2]>,
}

impl Loaded for Launch<'_> {
    fn run(&self, launches: usize) {
        let group = self.group.as_ref().map_or(null(), |group| group.as_ptr());
        let (kernel, grid) = (self.kernel.get(), self.grid.as_ptr());
        for _ in 0..launches {
            // SAFETY: a workload's kernel stays inside its buffers on this grid.
            unsafe {
                self.queue
                    .enqueue_nd_range_kernel(kernel, 2, null(), grid, group, &[])
            }
            .unwrap();
        }
        self.queue.finish().unwrap();
    }

    fn result(&self) -> Vec<u8> {
        let buffer = self.buffers.last().unwrap();
        let mut bytes = vec![0; buffer.size().unwrap()];
        // SAFETY: the read blocks, and the lengths are equal.
        unsafe {
            self.queue
                .enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut bytes, &[])
        }
        .unwrap();
        bytes
    }
}
