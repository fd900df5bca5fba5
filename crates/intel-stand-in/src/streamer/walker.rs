//! `COMPUTE_WALKER`, the command that launches a kernel on Xe-HP and later.

use super::Dwords;
use super::command::{Heap, NO_WRITE, WRITE_IMMEDIATE, WRITE_TIMESTAMP};
use crate::clock;
use crate::gpu::Gpu;
use crate::memory::{AddressSpace, PageFault, Width};

/// The dwords of the structures that a walker ends with, in their order.
const DESCRIPTOR_DWORDS: usize = 8;
const POST_SYNC_DWORDS: usize = 5;
const INLINE_DWORDS: usize = 8;

#[derive(Debug, PartialEq)]
pub struct Walker {
    /// The offset of the first instruction, in the instruction heap.
    pub kernel_start: u64,
    /// The first bytes of the arguments, if the command carries them itself.
    pub inline_data: Vec<u8>,
    /// The offset of the other arguments, in the general heap.
    pub indirect_data: u64,
    /// The offset of the binding table, in the surface heap.
    pub binding_table: u64,
    /// The offset of the samplers, in the dynamic heap.
    pub samplers: u64,
    /// The shape of a group if the GPU generates local ids, and otherwise its work-items in a row.
    pub group_size: [u32; 3],
    pub group_count: [u32; 3],
    /// Whether the group count is in registers instead.
    pub is_indirect: bool,
    pub post_sync: PostSync,
}

/// What is written when a kernel has ended.
#[derive(Debug, PartialEq)]
pub enum PostSync {
    Nothing,
    Value { address: u64, value: u64 },
    Timestamps { address: u64, width: Width },
}

/// A walker with the state that its queue had when it was executed.
#[derive(Debug)]
pub struct Dispatch {
    pub walker: Walker,
    pub heaps: Heaps,
}

/// The address of each heap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heaps([u64; Heap::ALL.len()]);

impl Heaps {
    pub fn base(&self, heap: Heap) -> u64 {
        self.0[heap as usize]
    }

    pub(super) fn set_base(&mut self, heap: Heap, address: u64) {
        self.0[heap as usize] = address;
    }
}

impl Walker {
    pub(super) fn decode(d: Dwords<'_>, gpu: &Gpu) -> Option<Self> {
        let (is_predicated, is_partitioned) = (d.flag(0, 8), d.flag(0, 9));
        let starting_group = [10, 11, 12].map(|index| d.dword(index));
        if is_predicated || is_partitioned || starting_group != [0; 3] {
            return None;
        }
        let descriptor = d.from(d.0.len() - INLINE_DWORDS - POST_SYNC_DWORDS - DESCRIPTOR_DWORDS);
        let post_sync = descriptor.from(DESCRIPTOR_DWORDS);
        let has_inline_data = d.flag(4, 25);
        let inline_data = if has_inline_data {
            post_sync.from(POST_SYNC_DWORDS).0
        } else {
            &[]
        };

        let generates_local_ids = d.flag(4, 29);
        let group_size = if generates_local_ids {
            [0..=9, 10..=19, 20..=29].map(|bits| d.size(6, bits) as u32)
        } else {
            let (threads, lanes) = (descriptor.field(5, 0..=9), 8 << d.field(4, 30..=31));
            let lanes_of_last_thread = d.dword(5).count_ones().min(lanes);
            [threads.checked_sub(1)? * lanes + lanes_of_last_thread, 1, 1]
        };
        Some(Self {
            kernel_start: descriptor.offset(0, 6..=31),
            inline_data: inline_data
                .iter()
                .flat_map(|dword| dword.to_le_bytes())
                .collect(),
            indirect_data: d.offset(3, 6..=31),
            binding_table: descriptor.offset(4, 5..=20),
            samplers: descriptor.offset(3, 5..=31),
            group_size,
            group_count: [7, 8, 9].map(|index| d.dword(index)),
            is_indirect: d.flag(0, 10),
            post_sync: PostSync::decode(post_sync, gpu)?,
        })
    }
}

impl PostSync {
    fn decode(d: Dwords<'_>, gpu: &Gpu) -> Option<Self> {
        let address = d.qword(1);
        let width = if gpu.is_xe2_or_later() {
            Width::Qword
        } else {
            Width::Dword
        };
        match d.field(0, 0..=1) {
            NO_WRITE => Some(Self::Nothing),
            WRITE_IMMEDIATE => Some(Self::Value {
                address,
                value: d.qword(3),
            }),
            WRITE_TIMESTAMP => Some(Self::Timestamps { address, width }),
            _ => None,
        }
    }

    /// Announces the end of a kernel that began at the tick `start`.
    pub fn write(&self, space: &AddressSpace, start: u64) -> Result<(), PageFault> {
        const CONTEXT_START: u64 = 0;
        const GLOBAL_START: u64 = 1;
        const CONTEXT_END: u64 = 2;
        const GLOBAL_END: u64 = 3;
        match *self {
            Self::Nothing => Ok(()),
            Self::Value { address, value } => space.store(address, Width::Qword, value),
            Self::Timestamps { address, width } => {
                let end = clock::ticks().max(start + 1);
                // The driver polls the context's end, so that is written last.
                let stamps = [
                    (CONTEXT_START, start),
                    (GLOBAL_START, start),
                    (GLOBAL_END, end),
                    (CONTEXT_END, end),
                ];
                stamps.into_iter().try_for_each(|(slot, tick)| {
                    space.store(address + slot * width as u64, width, tick)
                })
            }
        }
    }
}
