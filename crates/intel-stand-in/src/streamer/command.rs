//! Decodes commands. The names and layouts are those of `hw_cmds_generated_*.inl` in the source of
//! Intel's driver.

use super::registers::Register;
use super::{Blit, Dwords, Walker};
use crate::gpu::Gpu;
use crate::memory::Width;

/// The command types, in bits 29 to 31 of a header.
const MI: u32 = 0;
const BLITTER: u32 = 2;
const GFXPIPE: u32 = 3;
const RESOURCE_BARRIER: u32 = 5;

/// The opcodes of the type `MI`, in bits 23 to 28.
mod mi {
    pub const NOOP: u32 = 0x00;
    pub const SET_PREDICATE: u32 = 0x01;
    pub const USER_INTERRUPT: u32 = 0x02;
    pub const ARB_CHECK: u32 = 0x05;
    pub const ARB_ON_OFF: u32 = 0x08;
    pub const MEM_FENCE: u32 = 0x09;
    pub const BATCH_BUFFER_END: u32 = 0x0a;
    /// The commands up to this one are a single dword.
    pub const LAST_SHORT: u32 = 0x0f;
    pub const MATH: u32 = 0x1a;
    pub const SEMAPHORE_WAIT: u32 = 0x1c;
    pub const STORE_DATA_IMM: u32 = 0x20;
    pub const LOAD_REGISTER_IMM: u32 = 0x22;
    pub const STORE_REGISTER_MEM: u32 = 0x24;
    pub const FLUSH_DW: u32 = 0x26;
    pub const LOAD_REGISTER_MEM: u32 = 0x29;
    pub const LOAD_REGISTER_REG: u32 = 0x2a;
    pub const COPY_MEM_MEM: u32 = 0x2e;
    pub const ATOMIC: u32 = 0x2f;
    pub const BATCH_BUFFER_START: u32 = 0x31;
}

/// The commands of the type `GFXPIPE`, by the upper half of their header.
mod gfxpipe {
    pub const STATE_PREFETCH: u32 = 0x6003;
    pub const STATE_BASE_ADDRESS: u32 = 0x6101;
    pub const STATE_SIP: u32 = 0x6102;
    pub const GPGPU_CSR_BASE_ADDRESS: u32 = 0x6104;
    pub const STATE_COMPUTE_MODE: u32 = 0x6105;
    pub const STATE_SYSTEM_MEM_FENCE_ADDRESS: u32 = 0x6109;
    pub const STATE_CONTEXT_DATA_BASE_ADDRESS: u32 = 0x610b;
    pub const PIPELINE_SELECT: u32 = 0x6904;
    pub const MEDIA_VFE_STATE: u32 = 0x7000;
    pub const MEDIA_INTERFACE_DESCRIPTOR_LOAD: u32 = 0x7002;
    pub const MEDIA_STATE_FLUSH: u32 = 0x7004;
    pub const GPGPU_WALKER: u32 = 0x7105;
    pub const CFE_STATE: u32 = 0x7200;
    pub const COMPUTE_WALKER: u32 = 0x7208;
    pub const BINDING_TABLE_POOL_ALLOC: u32 = 0x7919;
    pub const PIPE_CONTROL: u32 = 0x7a00;
}

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    /// It concerns only what is not modelled: caches, preemption, interrupts or threads.
    NoEffect,
    SetPredicate(Skip),
    BatchStart {
        target: Operand,
        is_call: bool,
        is_predicated: bool,
    },
    BatchEnd,
    Math(&'a [u32]),
    /// Waits until `subject` compares with `bound` as asked.
    SemaphoreWait {
        subject: Operand,
        comparison: Comparison,
        bound: Operand,
    },
    Store {
        address: u64,
        width: Width,
        value: Operand,
        is_predicated: bool,
    },
    LoadRegister {
        register: Register,
        value: Operand,
    },
    /// Pairs of a register's address and its new value.
    LoadRegisters(&'a [[u32; 2]]),
    Atomic {
        address: u64,
        width: Width,
        operation: AtomicOperation,
        operand: Operand,
        returns_old: bool,
    },
    /// Waits for earlier work, and may then write a qword.
    Flush {
        is_stall: bool,
        post_sync: Option<(u64, Operand)>,
    },
    /// The heaps that move.
    StateBaseAddress(Vec<(Heap, u64)>),
    ComputeWalker(Walker),
    GpgpuWalker,
    Blit(Blit),
}

/// Where a command gets a value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Immediate(u64),
    Register(Register, Width),
    Memory(u64, Width),
    Timestamp,
}

/// The register that holds the operand of a command in its indirect form.
const INDIRECT: Operand = Operand::Register(Register::general(0), Width::Qword);

/// When the commands up to the next `MI_SET_PREDICATE` are skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Never,
    IfPredicateIs(bool),
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

impl Comparison {
    pub fn holds(self, subject: u64, bound: u64) -> bool {
        match self {
            Self::Greater => subject > bound,
            Self::GreaterOrEqual => subject >= bound,
            Self::Less => subject < bound,
            Self::LessOrEqual => subject <= bound,
            Self::Equal => subject == bound,
            Self::NotEqual => subject != bound,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOperation {
    Move,
    Increment,
    Decrement,
    Add,
    Subtract,
}

impl AtomicOperation {
    pub fn apply(self, old: u64, operand: u64) -> u64 {
        match self {
            Self::Move => operand,
            Self::Increment => old.wrapping_add(1),
            Self::Decrement => old.wrapping_sub(1),
            Self::Add => old.wrapping_add(operand),
            Self::Subtract => old.wrapping_sub(operand),
        }
    }
}

/// The heaps to which a walker's offsets refer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    /// It holds the arguments of kernels.
    General,
    Surface,
    /// It holds the states of samplers.
    Dynamic,
    Instruction,
    BindlessSurface,
}

impl Heap {
    /// Each heap, with the dword of `STATE_BASE_ADDRESS` that has its address.
    pub const ALL: [(Self, usize); 5] = [
        (Self::General, 1),
        (Self::Surface, 4),
        (Self::Dynamic, 6),
        (Self::Instruction, 10),
        (Self::BindlessSurface, 16),
    ];
}

/// The number of dwords in the command that has this header.
pub fn length(header: u32) -> usize {
    let field = |bits| Dwords(&[header]).field(0, bits);
    let length_bits = match (field(29..=31), field(23..=28)) {
        (MI, ..=mi::LAST_SHORT) => return 1,
        (GFXPIPE, _) if field(16..=31) == gfxpipe::PIPELINE_SELECT => return 1,
        (MI, mi::FLUSH_DW) => 0..=5,
        _ => 0..=7,
    };
    field(length_bits) as usize + 2
}

impl<'a> Command<'a> {
    /// Returns `None` for a command, or a form of one, that is not known.
    pub fn decode(dwords: &'a [u32], gpu: &Gpu) -> Option<Self> {
        let d = Dwords(dwords);
        match d.field(0, 29..=31) {
            MI => Self::decode_mi(d),
            BLITTER => Blit::decode(d).map(Self::Blit),
            GFXPIPE => Self::decode_gfxpipe(d, gpu),
            RESOURCE_BARRIER => Some(Self::Flush {
                is_stall: true,
                post_sync: None,
            }),
            _ => None,
        }
    }

    fn decode_mi(d: Dwords<'a>) -> Option<Self> {
        let register = |index| Register::at(d.dword(index));
        let dword_register = |index| Operand::Register(register(index), Width::Dword);
        let dword_at = |index| Operand::Memory(d.address(index, 2), Width::Dword);
        Some(match d.field(0, 23..=28) {
            mi::NOOP | mi::USER_INTERRUPT | mi::ARB_CHECK | mi::ARB_ON_OFF | mi::MEM_FENCE => {
                Self::NoEffect
            }
            mi::SET_PREDICATE => Self::SetPredicate(match d.field(0, 0..=5) {
                0 => Skip::Never,
                1 => Skip::IfPredicateIs(false),
                2 => Skip::IfPredicateIs(true),
                15 => Skip::Always,
                _ => return None,
            }),
            mi::BATCH_BUFFER_START => {
                let is_indirect = d.flag(0, 18);
                Self::BatchStart {
                    target: if is_indirect {
                        INDIRECT
                    } else {
                        Operand::Immediate(d.address(1, 2))
                    },
                    is_call: d.flag(0, 22),
                    is_predicated: d.flag(0, 15),
                }
            }
            mi::BATCH_BUFFER_END => Self::BatchEnd,
            mi::MATH => Self::Math(d.from(1).0),
            mi::SEMAPHORE_WAIT => {
                use Comparison::*;
                let comparisons = [Greater, GreaterOrEqual, Less, LessOrEqual, Equal, NotEqual];
                let (polls_register, is_indirect) = (d.flag(0, 16), d.flag(0, 17));
                let (width, bound) = match is_indirect {
                    true => (Width::Qword, INDIRECT),
                    false => (Width::Dword, Operand::Immediate(d.dword(1).into())),
                };
                Self::SemaphoreWait {
                    subject: if polls_register {
                        dword_register(2)
                    } else {
                        Operand::Memory(d.address(2, 2), width)
                    },
                    comparison: *comparisons.get(d.field(0, 12..=14) as usize)?,
                    bound,
                }
            }
            mi::STORE_DATA_IMM => {
                let is_qword = d.flag(0, 21);
                Self::Store {
                    address: d.address(1, 2),
                    width: if is_qword { Width::Qword } else { Width::Dword },
                    value: Operand::Immediate(if is_qword {
                        d.qword(3)
                    } else {
                        d.dword(3).into()
                    }),
                    is_predicated: false,
                }
            }
            mi::STORE_REGISTER_MEM => Self::Store {
                address: d.address(2, 2),
                width: Width::Dword,
                value: dword_register(1),
                is_predicated: d.flag(0, 21),
            },
            mi::COPY_MEM_MEM => Self::Store {
                address: d.address(1, 2),
                width: Width::Dword,
                value: dword_at(3),
                is_predicated: false,
            },
            mi::LOAD_REGISTER_IMM => Self::LoadRegisters(d.from(1).0.as_chunks().0),
            mi::LOAD_REGISTER_MEM => Self::LoadRegister {
                register: register(1),
                value: dword_at(2),
            },
            mi::LOAD_REGISTER_REG => Self::LoadRegister {
                register: register(2),
                value: dword_register(1),
            },
            mi::FLUSH_DW => Self::Flush {
                is_stall: false,
                post_sync: post_sync(d.field(0, 14..=15), d.address(1, 3), d.from(3))?,
            },
            mi::ATOMIC => Self::decode_atomic(d)?,
            _ => return None,
        })
    }

    fn decode_atomic(d: Dwords<'a>) -> Option<Self> {
        let is_inline = d.flag(0, 18);
        // The dwords of an inline operand alternate with those of a second one.
        let inline = || u64::from(d.dword(3)) | u64::from(d.dword(5)) << 32;
        Some(Self::Atomic {
            address: d.address(1, 2),
            width: *[Width::Dword, Width::Qword].get(d.field(0, 19..=20) as usize)?,
            operation: match d.field(0, 8..=12) {
                4 => AtomicOperation::Move,
                5 => AtomicOperation::Increment,
                6 => AtomicOperation::Decrement,
                7 => AtomicOperation::Add,
                8 => AtomicOperation::Subtract,
                _ => return None,
            },
            operand: if is_inline {
                Operand::Immediate(inline())
            } else {
                INDIRECT
            },
            returns_old: d.flag(0, 16),
        })
    }

    fn decode_gfxpipe(d: Dwords<'a>, gpu: &Gpu) -> Option<Self> {
        use gfxpipe::*;
        Some(match d.field(0, 16..=31) {
            PIPE_CONTROL => Self::Flush {
                is_stall: true,
                post_sync: post_sync(d.field(1, 14..=15), d.address(2, 2), d.from(4))?,
            },
            STATE_BASE_ADDRESS => {
                let modified = Heap::ALL.into_iter().filter(|&(_, index)| d.flag(index, 0));
                Self::StateBaseAddress(
                    modified
                        .map(|(heap, index)| (heap, d.address(index, 12)))
                        .collect(),
                )
            }
            COMPUTE_WALKER => Self::ComputeWalker(Walker::decode(d, gpu)?),
            GPGPU_WALKER => Self::GpgpuWalker,
            // The driver puts the pool of binding tables at the base of the surface heap.
            BINDING_TABLE_POOL_ALLOC
            | STATE_PREFETCH
            | STATE_SIP
            | GPGPU_CSR_BASE_ADDRESS
            | STATE_COMPUTE_MODE
            | STATE_SYSTEM_MEM_FENCE_ADDRESS
            | STATE_CONTEXT_DATA_BASE_ADDRESS
            | PIPELINE_SELECT
            | MEDIA_VFE_STATE
            | MEDIA_INTERFACE_DESCRIPTOR_LOAD
            | MEDIA_STATE_FLUSH
            | CFE_STATE => Self::NoEffect,
            _ => return None,
        })
    }
}

/// The post-sync operations of flushes and walkers.
pub const NO_WRITE: u32 = 0;
pub const WRITE_IMMEDIATE: u32 = 1;
pub const WRITE_TIMESTAMP: u32 = 3;

/// What a flush writes when it is over, or `None` if the operation is not known.
fn post_sync(operation: u32, address: u64, data: Dwords<'_>) -> Option<Option<(u64, Operand)>> {
    match operation {
        NO_WRITE => Some(None),
        WRITE_IMMEDIATE => Some(Some((address, Operand::Immediate(data.qword(0))))),
        WRITE_TIMESTAMP => Some(Some((address, Operand::Timestamp))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(dwords: &[u32]) -> Option<Command<'_>> {
        assert_eq!(length(dwords[0]), dwords.len());
        Command::decode(dwords, &crate::gpu::ALL[0])
    }

    #[test]
    fn an_indirect_semaphore_compares_a_qword_with_the_first_register() {
        let expected = Command::SemaphoreWait {
            subject: Operand::Memory(0x7f00_0000_1000, Width::Qword),
            comparison: Comparison::GreaterOrEqual,
            bound: Operand::Register(Register::at(0x2600), Width::Qword),
        };
        assert_eq!(decode(&[0x0e02_9003, 0, 0x1000, 0x7f00, 0]), Some(expected));
    }

    #[test]
    fn the_flags_of_a_flush_are_not_taken_for_its_length_or_address() {
        let post_sync = Some((0x1000, Operand::Immediate(2 << 32 | 1)));
        assert_eq!(
            decode(&[0x1300_40c3, 0x1004, 0, 1, 2]),
            Some(Command::Flush {
                is_stall: false,
                post_sync
            })
        );
    }

    #[test]
    fn unknown_commands_and_forms_are_refused() {
        let (primitive, predicate, atomic_and) =
            ([0x7b00_0000, 0], [0x0600_0000], [0x1780_0101, 0, 0]);
        for dwords in [&primitive[..], &predicate, &atomic_and] {
            assert_eq!(decode(dwords), None);
        }
    }
}
