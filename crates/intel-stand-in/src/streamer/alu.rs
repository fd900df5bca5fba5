//! The command streamer's arithmetic unit, which executes the instructions of `MI_MATH`.

use super::Dwords;
use super::registers::{Register, Registers};
use crate::memory::{AddressSpace, PageFault, Width};

const NOOP: u32 = 0x000;
const FENCE_RD: u32 = 0x001;
const FENCE_WR: u32 = 0x002;
const LOAD: u32 = 0x080;
const LOADINV: u32 = 0x480;
const LOAD0: u32 = 0x081;
const LOAD1: u32 = 0x481;
const LOADIND: u32 = 0x082;
const ADD: u32 = 0x100;
const SUB: u32 = 0x101;
const AND: u32 = 0x102;
const OR: u32 = 0x103;
const XOR: u32 = 0x104;
const SHL: u32 = 0x105;
const SHR: u32 = 0x106;
const SAR: u32 = 0x107;
const STORE: u32 = 0x180;
const STOREINV: u32 = 0x580;
const STOREIND: u32 = 0x181;

// The operands. Those up to `R15` are the general-purpose registers.
const R15: u32 = 0x0f;
const SRCA: u32 = 0x20;
const SRCB: u32 = 0x21;
const ACCU: u32 = 0x31;
const ZF: u32 = 0x32;
const CF: u32 = 0x33;

struct Alu<'a> {
    registers: &'a mut Registers,
    a: u64,
    b: u64,
    accumulator: u64,
    is_zero: bool,
    has_carry: bool,
}

pub fn execute(
    instructions: &[u32],
    registers: &mut Registers,
    space: &AddressSpace,
) -> Result<(), PageFault> {
    let mut alu = Alu {
        registers,
        a: 0,
        b: 0,
        accumulator: 0,
        is_zero: false,
        has_carry: false,
    };
    for index in 0..instructions.len() {
        let [opcode, first, second] =
            [20..=31, 10..=19, 0..=9].map(|bits| Dwords(instructions).field(index, bits));
        let (a, b) = (alu.a, alu.b);
        match opcode {
            NOOP | FENCE_RD | FENCE_WR => {}
            LOAD | STORE => alu.set(first, alu.get(second)),
            LOADINV | STOREINV => alu.set(first, !alu.get(second)),
            LOAD0 => alu.set(first, 0),
            LOAD1 => alu.set(first, u64::MAX),
            LOADIND => alu.set(first, space.load(alu.get(second), Width::Qword)?),
            STOREIND => space.store(alu.get(first), Width::Qword, alu.get(second))?,
            ADD => alu.accumulate(a.overflowing_add(b)),
            SUB => alu.accumulate(a.overflowing_sub(b)),
            AND => alu.accumulate((a & b, false)),
            OR => alu.accumulate((a | b, false)),
            XOR => alu.accumulate((a ^ b, false)),
            SHL => alu.accumulate((a.wrapping_shl(b as u32), false)),
            SHR => alu.accumulate((a.wrapping_shr(b as u32), false)),
            SAR => alu.accumulate(((a as i64).wrapping_shr(b as u32) as u64, false)),
            _ => give_up!("unknown ALU opcode {opcode:#x}"),
        }
    }
    Ok(())
}

impl Alu<'_> {
    fn get(&self, operand: u32) -> u64 {
        let all_bits = |flag| if flag { u64::MAX } else { 0 };
        match operand {
            0..=R15 => self.registers.get_qword(Register::general(operand)),
            SRCA => self.a,
            SRCB => self.b,
            ACCU => self.accumulator,
            ZF => all_bits(self.is_zero),
            CF => all_bits(self.has_carry),
            _ => give_up!("unknown ALU operand {operand:#x}"),
        }
    }

    fn set(&mut self, operand: u32, value: u64) {
        match operand {
            0..=R15 => self.registers.set_qword(Register::general(operand), value),
            SRCA => self.a = value,
            SRCB => self.b = value,
            ACCU => self.accumulator = value,
            _ => give_up!("the ALU operand {operand:#x} cannot be written"),
        }
    }

    fn accumulate(&mut self, (value, has_carry): (u64, bool)) {
        (self.accumulator, self.is_zero, self.has_carry) = (value, value == 0, has_carry);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result, the zero flag and the carry flag.
    fn compute(opcode: u32, a: u64, b: u64) -> [u64; 3] {
        let mut registers = Registers::default();
        registers.set_qword(Register::general(0), a);
        registers.set_qword(Register::general(1), b);
        let program = [
            (LOAD, SRCA, 0),
            (LOAD, SRCB, 1),
            (opcode, 0, 0),
            (STORE, 2, ACCU),
            (STORE, 3, ZF),
            (STORE, 4, CF),
        ];
        let instructions =
            program.map(|(opcode, first, second)| opcode << 20 | first << 10 | second);
        execute(&instructions, &mut registers, &AddressSpace::new(48)).unwrap();
        [2, 3, 4].map(|index| registers.get_qword(Register::general(index)))
    }

    #[test]
    fn subtraction_compares_all_64_bits() {
        assert_eq!(compute(SUB, 1 << 40, 1 << 40), [0, u64::MAX, 0]);
        assert_eq!(compute(SUB, 1 << 40, 1), [(1 << 40) - 1, 0, 0]);
        assert_eq!(compute(SUB, 1, 2), [u64::MAX, 0, u64::MAX]);
    }

    #[test]
    fn only_the_arithmetic_shift_keeps_the_sign() {
        assert_eq!(compute(SHR, 1 << 63, 32)[0], 1 << 31);
        assert_eq!(compute(SAR, 1 << 63, 32)[0], u64::MAX << 31);
    }
}
