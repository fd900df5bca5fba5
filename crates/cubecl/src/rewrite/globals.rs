//! The shader's types, constants and variables, and their copies in the kernel.

use async_ze::Result;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass, Word};

use super::{Rewriter, id_at, unsupported};

impl<'a> Rewriter<'a> {
    pub(super) fn definition(&self, id: Word) -> &'a Instruction {
        self.definitions[&id]
    }

    pub(super) fn op(&self, id: Word) -> Op {
        self.definition(id).class.opcode
    }

    pub(super) fn type_of(&self, value: Word) -> Word {
        self.definition(value)
            .result_type
            .expect("a value has a type")
    }

    pub(super) fn pointee(&self, pointer_type: Word) -> Word {
        id_at(self.definition(pointer_type), 1)
    }

    /// The type of one lane of a vector or a scalar, and how many there are.
    pub(super) fn lanes(&self, ty: Word) -> (Word, u32) {
        match (self.op(ty), &self.definition(ty).operands[..]) {
            (Op::TypeVector, &[Operand::IdRef(element), Operand::LiteralBit32(lanes)]) => {
                (element, lanes)
            }
            _ => (ty, 1),
        }
    }

    /// The bits in a type of number.
    pub(super) fn bits(&self, ty: Word) -> Option<u32> {
        let is_number = matches!(self.op(ty), Op::TypeInt | Op::TypeFloat);
        is_number.then(|| self.definition(ty).operands[0].unwrap_literal_bit32())
    }

    /// The value of a constant of up to 32 bits.
    pub(super) fn constant(&self, id: Word) -> Option<u32> {
        match (self.op(id), &self.definition(id).operands[..]) {
            (Op::Constant, &[Operand::LiteralBit32(value)]) => Some(value),
            _ => None,
        }
    }

    /// The kernel's id for one of the shader's. What is defined in the function keeps its own.
    pub(super) fn copy(&mut self, id: Word) -> Result<Word> {
        if let Some(&copy) = self.copies.get(&id) {
            return Ok(copy);
        }
        if self.places.contains_key(&id) {
            return Err(unsupported("a pointer to a scalar argument or a built-in"));
        }
        let copy = match self.global_ids.contains(&id) {
            true => self.copy_global(self.definition(id))?,
            false => id,
        };
        self.copies.insert(id, copy);
        Ok(copy)
    }

    fn copy_global(&mut self, global: &Instruction) -> Result<Word> {
        use Op::*;
        let op = global.class.opcode;
        Ok(match (op, &global.operands[..]) {
            (TypeInt, &[Operand::LiteralBit32(bits), _]) => self.out.integer(bits),
            (TypeFloat, [_, Operand::FPEncoding(encoding)]) => {
                return Err(unsupported(format_args!("the type {encoding:?}")));
            }
            (TypeVector, &[_, Operand::LiteralBit32(lanes)])
                if ![2, 3, 4, 8, 16].contains(&lanes) =>
            {
                return Err(unsupported(format_args!("vectors of {lanes} lanes")));
            }
            // A kernel has a pointer to the first element in place of one to the array.
            (TypeRuntimeArray, &[Operand::IdRef(element)]) => self.copy(element)?,
            (TypePointer, &[Operand::StorageClass(class), Operand::IdRef(pointee)]) => {
                let pointee = self.copy(pointee)?;
                match class {
                    StorageClass::PhysicalStorageBuffer => {
                        self.out.pointer(StorageClass::CrossWorkgroup, pointee)
                    }
                    _ => self.out.pointer(class, pointee),
                }
            }
            (Variable, [Operand::StorageClass(StorageClass::Workgroup)]) => {
                let ty = self.copy(self.shared_type(global))?;
                let variable = self.out.variable(StorageClass::Workgroup, ty, None);
                self.out.name(variable, "shared");
                variable
            }
            (Constant, &[Operand::LiteralBit32(value)]) => {
                // No integer of a kernel is signed, so a narrow one has no copies of its sign.
                let bits = global
                    .result_type
                    .and_then(|ty| self.bits(ty))
                    .unwrap_or(32);
                let value = Operand::LiteralBit32(value & u32::MAX >> 32_u32.saturating_sub(bits));
                let ty = self.result_type(global)?;
                self.out.global(op, Some(ty), vec![value])
            }
            (
                TypeVoid | TypeBool | TypeFloat | TypeVector | TypeArray | TypeStruct | Constant
                | ConstantTrue | ConstantFalse | ConstantComposite | ConstantNull | Undef,
                operands,
            ) => {
                let ty = global.result_type.map(|ty| self.copy(ty)).transpose()?;
                let operands = self.operands(operands)?;
                self.out.global(op, ty, operands)
            }
            _ => return Err(unsupported(format_args!("Op{}", global.class.opname))),
        })
    }

    /// What a variable in shared memory holds. `cubecl-spirv` declares it as a pointer to that.
    fn shared_type(&self, variable: &Instruction) -> Word {
        let declared = self.pointee(variable.result_type.expect("a variable has a type"));
        if self.op(declared) == Op::TypePointer {
            self.pointee(declared)
        } else {
            declared
        }
    }
}
