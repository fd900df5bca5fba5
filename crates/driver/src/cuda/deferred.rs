//! Releases that wait for every running kernel, and hold up other threads' launches meanwhile.
//!
//! They are put off until the GPUs are idle or too much has piled up. Pinned memory is as slow to
//! allocate as to free, so some of it stays here for reuse even then.

use parking_lot::Mutex;

use super::context::{self, Context};
use super::library::{Handle, call};
use super::sys::CUmodule;
use crate::engine::Address;

/// The pinned bytes that are kept for reuse while the GPUs are idle.
const KEPT: usize = 64 << 20;
/// Past this many bytes, everything is released even if that stalls.
const LIMIT: usize = 1 << 30;
/// The least that a resource counts as, which bounds their number.
const LEAST: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Pinned(Address),
    /// Managed memory, or device memory from outside a pool.
    Unpooled(Address),
    Module(Handle<CUmodule>),
}

/// Something that nothing uses any more, but for kernels of a module that may still run.
pub(super) struct Resource {
    pub context: Context,
    pub kind: Kind,
    pub size: usize,
}

/// Oldest first.
static WAITING: Mutex<Vec<Resource>> = Mutex::new(Vec::new());

pub(super) fn release(resource: Resource) {
    let mut waiting = WAITING.lock();
    waiting.push(resource);
    let weight = |resource: &Resource| resource.size.max(LEAST);
    if waiting.iter().map(weight).sum::<usize>() <= LIMIT && !context::all_streams_idle() {
        return;
    }
    let mut room = KEPT;
    let mut due = Vec::new();
    for resource in std::mem::take(&mut *waiting).into_iter().rev() {
        if matches!(resource.kind, Kind::Pinned(_)) && weight(&resource) <= room {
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
pub(super) fn release_all() {
    let due = std::mem::take(&mut *WAITING.lock());
    due.into_iter().for_each(Resource::destroy);
}

/// Takes back a pinned block of exactly `size` bytes.
pub(super) fn reuse_pinned(size: usize) -> Option<Address> {
    let mut waiting = WAITING.lock();
    let (index, address) = waiting
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, resource)| match resource.kind {
            Kind::Pinned(address) if resource.size == size => Some((index, address)),
            _ => None,
        })?;
    waiting.remove(index);
    Some(address)
}

impl Resource {
    fn destroy(self) {
        // SAFETY: this is the only owner, and unloading a module waits for its kernels.
        self.context.release(|| unsafe {
            match self.kind {
                Kind::Pinned(address) => call!(cuMemFreeHost(address.pointer())),
                Kind::Unpooled(address) => call!(cuMemFree_v2(address.0 as u64)),
                Kind::Module(module) => call!(cuModuleUnload(module.0)),
            }
        });
    }
}
