//! Reads the fields of a command or state by dword and bits, as Intel's manuals give them.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug)]
pub struct Dwords<'a>(pub &'a [u32]);

impl Dwords<'_> {
    pub fn dword(self, index: usize) -> u32 {
        self.0[index]
    }

    /// The dword at `index` and the next one.
    pub fn qword(self, index: usize) -> u64 {
        u64::from(self.0[index]) | u64::from(self.0[index + 1]) << 32
    }

    pub fn field(self, index: usize, bits: RangeInclusive<u32>) -> u32 {
        self.0[index] << (31 - bits.end()) >> (31 - bits.end() + bits.start())
    }

    pub fn flag(self, index: usize, bit: u32) -> bool {
        self.field(index, bit..=bit) == 1
    }

    /// A field that holds one less than it means, as sizes do.
    pub fn size(self, index: usize, bits: RangeInclusive<u32>) -> u64 {
        u64::from(self.field(index, bits)) + 1
    }

    /// A field that holds the upper bits of an aligned offset.
    pub fn offset(self, index: usize, bits: RangeInclusive<u32>) -> u64 {
        u64::from(self.field(index, bits.clone())) << bits.start()
    }

    /// An address in two dwords, whose bits below `lowest_bit` belong to other fields.
    pub fn address(self, index: usize, lowest_bit: u32) -> u64 {
        self.qword(index) >> lowest_bit << lowest_bit
    }

    /// The structure that starts at `index`.
    pub fn from(self, index: usize) -> Self {
        Self(&self.0[index..])
    }
}
