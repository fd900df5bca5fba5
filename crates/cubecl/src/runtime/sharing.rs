//! Passes memory between CubeCL's handles and the runtime's buffers, without a copy.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_ze::{Buffer, Error, ErrorKind, Pod, Result};
use cubecl::client::Client;
use cubecl::server::Handle;
use cubecl_common::device::ServiceId;
use cubecl_environment::stream::StreamId;
use cubecl_server::memory_management::{ManagedMemoryBinding, ManagedMemoryId, WeakMemoryBinding};
use cubecl_server::storage::ManagedResource;

use super::{Server, device_of};

type Entries = HashMap<ManagedMemoryId, (WeakMemoryBinding, Buffer<u8>)>;

/// Handles with the buffers that users have for their bytes. A handle's entry does not keep it alive.
#[derive(Clone, Debug, Default)]
pub(super) struct SharedHandles(Arc<Mutex<Entries>>);

impl SharedHandles {
    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, id: ManagedMemoryId) -> Option<Buffer<u8>> {
        self.lock().get(&id).map(|(_, buffer)| buffer.clone())
    }

    pub fn insert(&self, handle: &ManagedMemoryBinding, buffer: Buffer<u8>) {
        let mut all = self.lock();
        if all.len() == all.capacity() {
            all.retain(|_, (handle, _)| handle.is_alive());
        }
        all.insert(handle.id(), (handle.downgrade(), buffer));
    }

    /// Lets go of the buffers whose handles are gone.
    pub fn sweep(&self) {
        self.lock().retain(|_, (handle, _)| handle.is_alive());
    }
}

/// A handle of `client` to the bytes of `buffer`. It keeps them alive.
///
/// CubeCL's calls reach a queue on another thread. So call `client.flush()` between one of them and
/// a command of your own on the same bytes. The other way round needs nothing.
///
/// # Errors
///
/// `InvalidArgument` if the client is of another runtime.
pub fn handle<T: Pod>(client: &Client, buffer: &Buffer<T>) -> Result<Handle> {
    let service = client.service_id();
    if service != ServiceId::of::<Server>(service.device) {
        let name = client.name();
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            format_args!("the client is of {name}, not of async-ze"),
        ));
    }
    let (bytes, (_, imports)) = (buffer.cast::<u8>()?, device_of(service.device));
    let handle = Handle::new(service, StreamId::current(), bytes.len() as u64);
    let memory = handle.memory.clone().binding();
    imports.insert(&memory, bytes);
    Ok(handle)
}

/// The bytes of `handle` as a buffer. Commands on it come after the client's calls so far. After later
/// calls, flush the client as for [`handle`].
///
/// # Errors
///
/// `InvalidArgument` if the handle is not of this client, if what should have written it was refused,
/// or as for [`Buffer::cast`].
pub fn buffer<T: Pod>(client: &Client, handle: Handle) -> Result<Lent<T>> {
    let resource = client.get_resource::<Server>(handle);
    let held = resource.map_err(|error| Error::new(ErrorKind::InvalidArgument, error))?;
    Ok(Lent {
        buffer: held.resource().cast()?,
        _held: held,
    })
}

/// A [`Buffer`] in one of CubeCL's pools, with the handle that reserves it.
///
/// Commands that are enqueued while this lives come before any later use of the memory, so it can be
/// dropped at once. Keep it as long as you use a clone of the buffer, or replay a recording of it.
#[derive(Debug)]
pub struct Lent<T: Pod> {
    buffer: Buffer<T>,
    _held: ManagedResource<Buffer<u8>>,
}

impl<T: Pod> Deref for Lent<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}
