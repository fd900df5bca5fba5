//! A queue's scratch memory: buffers that no user holds, and that its unfinished commands keep alive.

use std::collections::BTreeMap;

use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct Scratch(Mutex<Buffers>);

#[derive(Default)]
struct Buffers {
    /// The size of each buffer, by the position of its last command and then its address.
    sizes: BTreeMap<(u64, usize), usize>,
    bytes: u128,
}

impl Buffers {
    fn forget_up_to(&mut self, passed: u64) {
        while let Some(oldest) = self.sizes.first_entry()
            && oldest.key().0 <= passed
        {
            self.bytes -= oldest.remove() as u128;
        }
    }
}

impl Scratch {
    /// Counts a buffer until `position` has passed. `passed` is how far the queue is.
    pub fn add(&self, passed: u64, (position, address): (u64, usize), bytes: usize) {
        let mut buffers = self.0.lock();
        buffers.forget_up_to(passed);
        *buffers.sizes.entry((position, address)).or_default() += bytes;
        buffers.bytes += bytes as u128;
    }

    /// Stops counting a buffer whose memory a user has been given again.
    pub fn remove(&self, (position, address): (u64, usize)) {
        let mut buffers = self.0.lock();
        let bytes = buffers.sizes.remove(&(position, address));
        buffers.bytes -= bytes.unwrap_or(0) as u128;
    }

    /// If more than `most` bytes are counted, returns the position whose passing brings them down
    /// to that.
    pub fn excess(&self, passed: u64, most: usize) -> Option<u64> {
        let mut buffers = self.0.lock();
        buffers.forget_up_to(passed);
        let (mut left, mut last) = (buffers.bytes, None);
        for (&(position, _), &bytes) in &buffers.sizes {
            if left <= most as u128 {
                break;
            }
            (left, last) = (left - bytes as u128, Some(position));
        }
        last
    }
}
