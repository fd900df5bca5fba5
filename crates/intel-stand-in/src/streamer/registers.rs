//! The registers of an engine.

use std::collections::HashMap;

use crate::clock;

/// A register, by its offset from the engine's own base. All engines have the same layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(u32);

impl Register {
    const TIMESTAMP: Self = Self(0x358);
    const CONTEXT_TIMESTAMP: Self = Self(0x3a8);
    pub const PREDICATE_RESULT_2: Self = Self(0x3bc);
    /// The group counts of an indirect launch.
    pub const DISPATCH_DIMENSIONS: [Self; 3] = [Self(0x500), Self(0x504), Self(0x508)];

    /// The register that a command names by its address.
    pub fn at(address: u32) -> Self {
        Self(address & 0xffc)
    }

    /// The lower half of one of the sixteen general-purpose registers.
    pub const fn general(index: u32) -> Self {
        Self(0x600 + 8 * index)
    }

    fn upper_half(self) -> Self {
        Self(self.0 + 4)
    }
}

/// A register that has not been written reads as zero.
#[derive(Debug, Default)]
pub struct Registers(HashMap<Register, u32>);

impl Registers {
    pub fn get(&self, register: Register) -> u32 {
        let clocks = [Register::TIMESTAMP, Register::CONTEXT_TIMESTAMP];
        if clocks.contains(&register) {
            clock::ticks() as u32
        } else if clocks.map(Register::upper_half).contains(&register) {
            (clock::ticks() >> 32) as u32
        } else {
            self.0.get(&register).copied().unwrap_or(0)
        }
    }

    pub fn set(&mut self, register: Register, value: u32) {
        self.0.insert(register, value);
    }

    pub fn get_qword(&self, register: Register) -> u64 {
        u64::from(self.get(register)) | u64::from(self.get(register.upper_half())) << 32
    }

    pub fn set_qword(&mut self, register: Register, value: u64) {
        self.set(register, value as u32);
        self.set(register.upper_half(), (value >> 32) as u32);
    }
}
