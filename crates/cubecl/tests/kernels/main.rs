//! Kernels in Rust on the runtime's queues. They run on the device that `ASYNC_ZE_DEVICE` selects.
#![forbid(unsafe_code)]

mod failures;
mod language;
mod launches;

use async_ze::{Buffer, Device, Pod, Queue};
use futures::executor::block_on;

/// A queue, with calls that block.
struct Bench(Queue);

impl Bench {
    fn new() -> Self {
        Self(Device::best().unwrap().queue().unwrap())
    }

    fn upload<T: Pod + Send>(&self, data: impl IntoIterator<Item = T>) -> Buffer<T> {
        block_on(self.0.device().upload(Vec::from_iter(data))).unwrap()
    }

    fn zeros<T: Pod>(&self, len: usize) -> Buffer<T> {
        block_on(self.0.device().alloc(len)).unwrap()
    }

    fn read<T: Pod + Send>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.0.read(buffer).wait().unwrap()
    }
}
