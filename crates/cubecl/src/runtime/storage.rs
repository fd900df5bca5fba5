//! The pages of CubeCL's memory pools.

use std::collections::HashMap;

use async_ze::{Buffer, Device, ErrorKind, Memory};
use cubecl::server::IoError;
use cubecl_environment::backtrace::BackTrace;
use cubecl_server::storage::{ComputeStorage, StorageHandle, StorageId, StorageUtilization};
use futures::executor::block_on;

use crate::properties::ALIGNMENT;

/// Allocates a buffer for each page.
#[derive(Debug)]
pub struct Storage {
    device: Device,
    pages: HashMap<StorageId, Buffer<u8>>,
}

impl Storage {
    pub(super) fn new(device: Device) -> Self {
        Self {
            device,
            pages: HashMap::new(),
        }
    }
}

impl ComputeStorage for Storage {
    type Resource = Buffer<u8>;

    fn alignment(&self) -> usize {
        ALIGNMENT
    }

    fn get(&mut self, handle: &StorageHandle) -> Result<Buffer<u8>, IoError> {
        let (start, len) = (handle.offset() as usize, handle.size() as usize);
        let slice = self
            .pages
            .get(&handle.id)
            .and_then(|page| page.slice(start..start.checked_add(len)?).ok());
        slice.ok_or_else(|| IoError::StorageHandleNotFound {
            reason: format!("{handle:?}").into(),
            backtrace: BackTrace::capture(),
        })
    }

    fn alloc(&mut self, size: u64) -> Result<StorageHandle, IoError> {
        let page = block_on(
            self.device
                .alloc_aligned(Memory::Device, size as usize, ALIGNMENT),
        );
        let page = page.map_err(|error| match (error.kind(), BackTrace::capture()) {
            (ErrorKind::OutOfMemory, backtrace) => IoError::OutOfMemory { size, backtrace },
            (_, backtrace) => IoError::Unknown {
                description: error.to_string(),
                backtrace,
            },
        })?;
        let id = StorageId::new();
        self.pages.insert(id, page);
        Ok(StorageHandle::new(
            id,
            StorageUtilization { offset: 0, size },
        ))
    }

    /// The page lives on until its commands have passed.
    fn dealloc(&mut self, id: StorageId) {
        self.pages.remove(&id);
    }

    fn flush(&mut self) {}

    fn bytes_allocated(&self) -> u64 {
        self.pages.values().map(|page| page.len() as u64).sum()
    }
}
