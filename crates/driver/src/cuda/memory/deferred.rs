//! Deferred releases. CUDA makes some releases wait for every running kernel, and holds up other
//! threads' launches meanwhile.
//!
//! Such releases are put off until the GPUs are idle or too much has piled up. Pinned memory is as
//! slow to allocate as to free, so some of it is kept for reuse even then.

use parking_lot::Mutex;

use crate::cuda::activity;
use crate::cuda::context::Context;
use crate::cuda::library::{Handle, call};
use crate::cuda::sys::CUmodule;
use crate::engine::Address;

/// The pinned bytes that are kept for reuse while the GPUs are idle.
const KEPT_PINNED_BYTES: usize = 64 << 20;
/// Past this many bytes, everything is released even if that stalls.
const MOST_WAITING_BYTES: usize = 1 << 30;
/// A resource counts as at least this many bytes, which limits how many can pile up.
const LEAST_WEIGHT: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum ResourceKind {
    Pinned(Address),
    /// Managed memory, or device memory from outside a pool.
    Unpooled(Address),
    Module(Handle<CUmodule>),
}

/// Memory that nothing uses any more, or a module that nothing will launch. A module's kernels may
/// still be running.
pub struct Resource {
    pub context: Context,
    pub kind: ResourceKind,
    pub size: usize,
}

/// The resources whose release is put off, oldest first.
static WAITING: Mutex<Vec<Resource>> = Mutex::new(Vec::new());

/// Releases `resource` and the waiting ones if that stalls nothing, and otherwise leaves it waiting.
///
/// # Safety
///
/// The resource is a live one of its context, and the caller gives up its only handle.
pub unsafe fn release(resource: Resource) {
    let mut waiting = WAITING.lock();
    waiting.push(resource);
    let weight = |resource: &Resource| resource.size.max(LEAST_WEIGHT);
    if waiting.iter().map(weight).sum::<usize>() <= MOST_WAITING_BYTES && !activity::all_idle() {
        return;
    }
    let mut room = KEPT_PINNED_BYTES;
    let mut due = Vec::new();
    for resource in std::mem::take(&mut *waiting).into_iter().rev() {
        if matches!(resource.kind, ResourceKind::Pinned(_)) && weight(&resource) <= room {
            room -= weight(&resource);
            waiting.push(resource);
        } else {
            due.push(resource);
        }
    }
    waiting.reverse();
    drop(waiting);
    due.into_iter().for_each(Resource::destroy);
}

/// Releases everything now, because memory has run out.
pub fn release_all() {
    let due = std::mem::take(&mut *WAITING.lock());
    due.into_iter().for_each(Resource::destroy);
}

/// Takes back a pinned block of exactly `size` bytes.
pub fn reuse_pinned(size: usize) -> Option<Address> {
    let mut waiting = WAITING.lock();
    let (index, address) = waiting
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, resource)| match resource.kind {
            ResourceKind::Pinned(address) if resource.size == size => Some((index, address)),
            _ => None,
        })?;
    waiting.remove(index);
    Some(address)
}

impl Resource {
    fn destroy(self) {
        // SAFETY: only `release` puts a resource here, and that takes it over. Unloading a module
        // waits for its kernels.
        self.context.release(|| unsafe {
            match self.kind {
                ResourceKind::Pinned(address) => call!(cuMemFreeHost(address.pointer())),
                ResourceKind::Unpooled(address) => call!(cuMemFree_v2(address.0 as u64)),
                ResourceKind::Module(module) => call!(cuModuleUnload(module.0)),
            }
        });
    }
}
