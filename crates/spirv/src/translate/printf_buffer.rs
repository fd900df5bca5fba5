//! How the records of `printf` get from a kernel to the host. `prelude/print.h` is the other side.
//!
//! The buffer is a header of `u64` words and a ring. A work-item takes the next words of the ring,
//! waits until the host has freed them, writes its record, and last of all puts the length in front.
//! The host zeroes what it has read, so a length of 0 is a record that is not complete yet. It is
//! also the gap that a work-item leaves when the ring is full and has no reader.
//!
//! Code for the processor needs no ring: it calls the sink that the header names, if there is one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many words work-items have taken since the ring was emptied.
const TAKEN: usize = 0;
/// How many words the ring has.
const CAPACITY: usize = 1;
/// How many records found no room.
const LOST: usize = 2;
/// Whether waiting for room is of use. Only the host changes it.
const HAS_READER: usize = 3;
const SINK: usize = 4;
const SINK_DATA: usize = 5;
/// How many words the host has read. It shares no cache line with the words that work-items change.
const FREED: usize = 16;
const RING: usize = 32;

/// What code for the processor calls with each record: its data, the words, and their number.
pub type PrintfSink = unsafe extern "C" fn(u64, *const u64, u64);

/// The host's view of the buffer that a kernel prints into. One thread reads it at a time.
#[derive(Clone, Copy, Debug)]
pub struct PrintfBuffer<'a>(&'a [AtomicU64]);

impl<'a> PrintfBuffer<'a> {
    /// The size of the smallest buffer, which is enough for one that has a sink.
    pub const MIN_BYTES: usize = 8 * (RING + 1);

    /// Returns `None` if there are too few words.
    pub fn new(words: &'a [AtomicU64]) -> Option<Self> {
        (words.len() > RING).then_some(Self(words))
    }

    pub(super) fn capacity_of(words: usize) -> u64 {
        words.saturating_sub(RING) as u64
    }

    /// The number of words in the ring.
    pub fn capacity(self) -> u64 {
        Self::capacity_of(self.0.len())
    }

    /// Prepares new memory, for a host that calls [`take`](Self::take) while kernels run.
    pub fn initialise(self) {
        self.0.iter().for_each(|word| word.store(0, Relaxed));
        self.0[CAPACITY].store(self.capacity(), Relaxed);
        self.0[HAS_READER].store(1, Relaxed);
    }

    /// Makes work-items drop the records that find no room, until the ring is [emptied](Self::empty).
    /// Otherwise they wait for a reader for ever.
    pub fn stop_waiting(self) {
        self.0[HAS_READER].store(0, Relaxed);
    }

    /// Makes code for the processor call `sink` with `data` and each record, and not use the ring.
    pub fn set_sink(self, sink: PrintfSink, data: u64) {
        self.0[SINK].store(sink as usize as u64, Relaxed);
        self.0[SINK_DATA].store(data, Relaxed);
    }

    fn at(self, position: u64) -> &'a AtomicU64 {
        &self.0[RING + (position % self.capacity()) as usize]
    }

    /// Moves the oldest record to `record` and frees its words, unless it is not complete.
    pub fn take(self, record: &mut Vec<u64>) -> bool {
        let start = self.0[FREED].load(Relaxed);
        let length = self.at(start).load(Acquire).min(self.capacity());
        if length == 0 {
            return false;
        }
        let end = start + 1 + length;
        record.clear();
        record.extend((start + 1..end).map(|position| self.at(position).load(Relaxed)));
        (start..end).for_each(|position| self.at(position).store(0, Relaxed));
        self.0[FREED].store(end, Release);
        true
    }

    /// Takes all that is left, and returns how many records were lost. No kernel may be running.
    pub fn empty(self, mut each: impl FnMut(&[u64])) -> u64 {
        let freed = &self.0[FREED];
        let end = (self.0[TAKEN].load(Acquire)).min(freed.load(Relaxed) + self.capacity());
        let mut record = Vec::new();
        while freed.load(Relaxed) < end {
            match self.take(&mut record) {
                true => each(&record),
                false => freed.store(freed.load(Relaxed) + 1, Relaxed),
            }
        }
        freed.store(0, Relaxed);
        self.0[TAKEN].store(0, Relaxed);
        self.0[HAS_READER].store(1, Relaxed);
        self.0[LOST].swap(0, Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Does what a work-item does, which gives up at once or else has room.
    fn print(buffer: PrintfBuffer<'_>, record: &[u64], gives_up: bool) {
        let length = record.len() as u64;
        let start = buffer.0[TAKEN].fetch_add(1 + length, Relaxed);
        if gives_up {
            buffer.0[LOST].fetch_add(1, Relaxed);
            return;
        }
        for (position, &word) in (start..).zip([length].iter().chain(record)) {
            buffer.at(position).store(word, Relaxed);
        }
    }

    #[test]
    fn records_wrap_around_and_those_behind_a_gap_come_out_at_the_end() {
        let words = [(); RING + 10].map(|()| AtomicU64::new(!0));
        let (buffer, mut record) = (PrintfBuffer::new(&words).unwrap(), Vec::new());
        buffer.initialise();
        for _ in 0..2 {
            for number in 0..9 {
                print(buffer, &[number, 7], false);
                assert!(buffer.take(&mut record) && record == [number, 7]);
            }
            print(buffer, &[1, 2], true);
            print(buffer, &[0, 3], false);
            print(buffer, &[4; 9], true);
            assert!(!buffer.take(&mut record));
            let mut left = Vec::new();
            assert_eq!(buffer.empty(|record| left.push(record.to_vec())), 2);
            assert_eq!(left, [[0, 3]]);
        }
    }
}
