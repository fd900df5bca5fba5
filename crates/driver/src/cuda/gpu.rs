//! What the engine keeps for a GPU that is in use.

use super::context::Context;
use super::device::Device;
use super::memory::Heap;
use super::module::Module;
use super::nvrtc::Nvrtc;
use super::operation::{MOVERS_SOURCE, Movers};
use crate::engine::Result;
use crate::exit;

/// It lasts as long as the process, so nothing is released while CUDA shuts down.
pub(super) struct Gpu {
    pub device: Device,
    pub context: Context,
    pub heap: Heap,
    pub movers: Movers,
    /// Whether it has a link to any other GPU. Without one, no transfer needs a grant.
    pub has_peers: bool,
    _movers_code: Module,
}

impl Gpu {
    /// Starts the context, which takes a good part of a second.
    pub fn start(device: Device, nvrtc: &Nvrtc) -> Result<Self> {
        let image = nvrtc.image(MOVERS_SOURCE, device.architecture()?, &[])?;
        let _exit = exit::postpone()?;
        let context = Context::retain(device)?;
        let code = Module::load(context, &image)?;
        Ok(Self {
            device,
            context,
            heap: Heap::new(context, device)?,
            movers: Movers {
                fill: code.function("fill")?,
                copy: code.function("copy")?,
            },
            has_peers: (Device::all()?.into_iter())
                .any(|peer| peer != device && device.can_access(peer)),
            _movers_code: code,
        })
    }
}
