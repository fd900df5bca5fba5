//! Compiles one of CubeCL's kernels for a device.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;

use async_ze::raw::{self, Access, Untyped, UntypedParameter};
use async_ze::{Device, Kernel, LazyModule, ModuleOptions};
use cubecl::ir::metadata::Info;
use cubecl::prelude::{BufferIOAttr, CubeKernel, DeviceProperties, LaunchError};
use cubecl::server::ResourceLimitError;
use cubecl_environment::backtrace::BackTrace;
use cubecl_server::validation::{validate_cube_dim, validate_units};
use futures::executor::block_on;

use super::clamp::clamp_indices;
use super::errors;
use crate::compile;
use crate::rewrite::{self, Interface, Parameter, Source};

/// Where a launch finds an argument.
pub(super) enum Argument {
    Buffer(usize),
    /// These bytes of the info.
    Value(Range<usize>),
    /// The rest of the info, as a buffer.
    Shapes,
}

pub(super) struct Compiled {
    pub kernel: Kernel<Untyped>,
    pub group: [u32; 3],
    pub arguments: Vec<Argument>,
    /// What the kernel does to each buffer.
    pub io: Vec<BufferIOAttr>,
    pub was_launched: AtomicBool,
}

impl Compiled {
    /// Blocks until the device has built the kernel, so that a refusal is known at the launch.
    pub fn new(
        kernel: &dyn CubeKernel,
        device: &Device,
        properties: &DeviceProperties,
    ) -> Result<Self, LaunchError> {
        validate_cube_dim(properties, &kernel.id())?;
        validate_units(properties, &kernel.id())?;
        if let Some(source) = kernel.source() {
            return Err(errors::unsupported(format_args!(
                "async-ze can't compile {} source",
                source.lang
            ))
            .into());
        }
        let definition = cubecl::define_kernel(kernel)?;
        let (name, info) = (
            definition.settings.kernel_name.clone(),
            definition.info.clone(),
        );
        let group: [u32; 3] = <(u32, u32, u32)>::from(definition.settings.cube_dim).into();
        // `cubecl-spirv` panics at some operations that Vulkan lacks.
        let compile = || clamp_indices(&definition).and_then(|()| compile::for_vulkan(definition));
        let shader = catch_unwind(AssertUnwindSafe(compile)).map_err(|panic| {
            let text = (panic.downcast_ref::<String>().map(String::as_str))
                .or(panic.downcast_ref().copied());
            errors::unsupported(format_args!(
                "cubecl-spirv has panicked: {}",
                text.unwrap_or_default()
            ))
        })??;
        let (requested, max) = (
            shader.shared_size,
            properties.hardware.max_shared_memory_size,
        );
        if requested > max {
            return Err(ResourceLimitError::SharedMemory {
                requested,
                max,
                backtrace: BackTrace::capture(),
            }
            .into());
        }

        let io = shader.io.clone().expect("it has just been compiled");
        let interface = Interface {
            name: name.clone(),
            group: Some(group),
            parameters: (0..io.len())
                .map(|index| (Source::Buffer(index), format!("buffer_{index}")))
                .collect(),
            derived: Default::default(),
        };
        let rewritten = rewrite::to_kernel(&shader, interface).map_err(errors::of_build)?;
        let (parameters, arguments): (Vec<_>, _) = (rewritten.parameters.iter())
            .map(|each| describe(each, &info, &io))
            .unzip();
        let module = LazyModule::new(rewritten.code, ModuleOptions::new());
        // SAFETY: each launch passes `arguments`, and `io` is what the compiler has seen the kernel do.
        // That it stays inside its buffers, on any count of cubes, is the contract of `Server::launch`.
        let kernel = unsafe { raw::untyped_kernel(&module, &name, &parameters).allow_indirect() };
        let kernel = block_on(kernel.load(device)).map_err(errors::of_build)?;
        // A kernel that needs many registers takes smaller groups than its device does.
        let (requested, max) = (group.iter().product(), kernel.info().max_group_items());
        if requested > max {
            return Err(ResourceLimitError::Units {
                requested,
                max,
                backtrace: BackTrace::capture(),
            }
            .into());
        }
        Ok(Self {
            kernel,
            group,
            arguments,
            io,
            was_launched: AtomicBool::new(false),
        })
    }
}

fn describe(
    parameter: &Parameter,
    info: &Info,
    io: &[BufferIOAttr],
) -> (UntypedParameter, Argument) {
    let size = parameter.size;
    match parameter.source {
        Source::Buffer(index) => {
            // A kernel that only writes a buffer need not write all of it.
            let access = if io[index].is_writable() {
                Access::Update
            } else {
                Access::Read
            };
            (
                UntypedParameter::Buffer(size, access),
                Argument::Buffer(index),
            )
        }
        Source::Info(field, index) => {
            let field = info.scalars.iter().chain(&info.sized_meta).nth(field);
            let start = field.expect("the shader's info has these fields").offset + index * size;
            (
                UntypedParameter::Value(size),
                Argument::Value(start..start + size),
            )
        }
        Source::Shapes => (
            UntypedParameter::Buffer(size, Access::Read),
            Argument::Shapes,
        ),
    }
}
