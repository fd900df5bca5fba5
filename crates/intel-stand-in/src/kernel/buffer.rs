//! Zeroed memory of the host that a kernel writes to, aligned as generated code needs it.

use std::cell::Cell;

use async_ze_spirv::translate::ALIGNMENT;

pub struct Buffer {
    bytes: Vec<Cell<u8>>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub fn new(len: usize) -> Self {
        let bytes = vec![Cell::new(0); len + ALIGNMENT];
        Self {
            start: bytes.as_ptr().align_offset(ALIGNMENT),
            bytes,
            len,
        }
    }

    pub fn address(&self) -> u64 {
        self.bytes[self.start..].as_ptr() as u64
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let cells = &self.bytes[self.start + offset..][..bytes.len()];
        cells
            .iter()
            .zip(bytes)
            .for_each(|(cell, &byte)| cell.set(byte));
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.bytes[self.start..][..self.len]
            .iter()
            .map(Cell::get)
            .collect()
    }
}
