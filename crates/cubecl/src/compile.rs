//! From CubeCL's IR to kernel SPIR-V: `cubecl-spirv` compiles for Vulkan, and its module is rewritten.

use async_ze::{Error, ErrorKind};
use cubecl::prelude::KernelDefinition;
use cubecl::{CompilationError, Compiler, VulkanCompilationOptions, WgpuCompilationOptions};
use cubecl_spirv::{SpirvCompiler, SpirvKernel};

use crate::properties::MOST_LANES;

/// Compiles for a Vulkan device that has nothing which kernel SPIR-V lacks.
pub(crate) fn for_vulkan(definition: KernelDefinition) -> Result<SpirvKernel, CompilationError> {
    let vulkan = VulkanCompilationOptions {
        supports_long_vectors: true,
        max_spirv_version: (1, 6),
        max_vector_size: MOST_LANES,
        push_constant_size: usize::MAX,
        ..Default::default()
    };
    let options = WgpuCompilationOptions {
        supports_u64: true,
        supports_vulkan_compiler: true,
        supports_msl_compiler: false,
        vulkan,
    };
    SpirvCompiler.compile(definition, &options)
}

/// CubeCL's error as one of the runtime's, without its backtrace.
pub(crate) fn to_error(error: CompilationError) -> Error {
    match error {
        CompilationError::UnsupportedInstruction { reason, .. } => {
            Error::new(ErrorKind::Unsupported, reason)
        }
        CompilationError::Generic { reason, .. } | CompilationError::Validation { reason, .. } => {
            Error::new(ErrorKind::Build, reason.trim_end())
        }
        other => Error::new(ErrorKind::Build, other),
    }
}
