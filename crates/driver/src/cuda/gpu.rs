//! What the engine keeps for a GPU that is in use.

use super::compiler::Nvrtc;
use super::context::Context;
use super::device::Device;
use super::flags::Flags;
use super::library::Handle;
use super::memory::Allocator;
use super::module::Module;
use super::overlap::Overlap;
use super::sys::CUfunction;
use crate::engine::Result;
use crate::exit;

/// The source of the kernels in [`TransferKernels`].
pub(super) const TRANSFER_SOURCE: &str = include_str!("transfer_kernels.cu");

/// The engine's own kernels, loaded on one GPU.
pub(super) struct TransferKernels {
    pub fill: Handle<CUfunction>,
    pub copy: Handle<CUfunction>,
}

/// A GPU in use. It lasts as long as the process, so that nothing is released while CUDA shuts
/// down.
pub(super) struct Gpu {
    pub device: Device,
    pub context: Context,
    pub allocator: Allocator,
    pub transfer_kernels: TransferKernels,
    pub overlap: Overlap,
    pub flags: Flags,
    /// Whether the GPU has a link to any other. Without one, no transfer needs peer access.
    pub has_peers: bool,
    _transfer_code: Module,
}

impl Gpu {
    /// Starts the context, which takes a good part of a second.
    pub fn start(device: Device, nvrtc: &Nvrtc) -> Result<Self> {
        let image = nvrtc.image(TRANSFER_SOURCE, device.architecture()?, &[])?;
        let _exit = exit::postpone()?;
        let context = Context::retain(device)?;
        // SAFETY: NVRTC made the image.
        let code = unsafe { Module::load(context, &image) }?;
        let (fill, copy) = (code.function("fill")?, code.function("copy")?);
        let _entered = context.enter()?;
        Ok(Self {
            device,
            context,
            allocator: Allocator::new(context, device)?,
            transfer_kernels: TransferKernels { fill, copy },
            overlap: Overlap::of(fill)?,
            flags: Flags::new(device)?,
            has_peers: (Device::all()?.into_iter())
                .any(|peer| peer != device && device.can_access(peer)),
            _transfer_code: code,
        })
    }
}
