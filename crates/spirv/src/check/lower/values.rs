//! The values of ids, split into parts, and the rules that their types must keep.

use std::rc::Rc;

use spirv::{BuiltIn, Op as Spv, StorageClass};

use super::memory::{Pointer, describe};
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::ir::{ENTRY, Kind, Object, Part, Sampler, Ty, Value, has_three_axes};
use crate::error::{Result, invalid, unsupported};
use crate::limits;
use crate::read::Constant;
use crate::read::types::{IMAGE_BYTES, Shape};

/// Whether an instruction takes values of a type.
pub(super) type TypeTest = fn(Ty) -> bool;

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub ty: Id,
    /// Its type before any casts, which tells how a copy of bytes can be taken apart.
    pub uncast: Id,
    pub parts: Parts,
}

/// One part of a value, and where it lies within that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub ty: Ty,
    pub part: Part,
    pub offset: u64,
}

impl Leaf {
    pub fn data(ty: Ty, offset: u64) -> Self {
        let part = Part::Data;
        Self { ty, part, offset }
    }
}

impl Lowerer<'_> {
    pub(super) fn leaves(&mut self, ty: Id) -> Result<Rc<[Leaf]>> {
        if let Some(leaves) = self.leaves.get(&(self.module_index, ty)) {
            return Ok(leaves.clone());
        }
        let mut leaves = Vec::new();
        self.flatten(ty, 0, &mut leaves)?;
        let leaves: Rc<[_]> = leaves.into();
        self.leaves.insert((self.module_index, ty), leaves.clone());
        Ok(leaves)
    }

    fn flatten(&self, ty: Id, offset: u64, leaves: &mut Vec<Leaf>) -> Result<()> {
        self.budget.spend(4)?;
        if leaves.len() > limits::VALUE_SCALARS {
            let most = limits::VALUE_SCALARS;
            return Err(unsupported!("a value has more than {most} scalars"));
        }
        let leaf = |ty, part, offset| Leaf { ty, part, offset };
        let object = |offset| leaf(Ty::Object, Part::Object, offset);
        match &self.module.types.get(ty)?.shape {
            Shape::Void => {}
            Shape::Bool | Shape::Number(_) | Shape::Vector { .. } => {
                leaves.push(Leaf::data(self.plain_type(ty)?, offset));
            }
            Shape::Event => leaves.push(Leaf::data(Ty::U64, offset)),
            Shape::Pointer { .. } => {
                leaves.extend([object(offset), leaf(Ty::U64, Part::Offset, offset)]);
            }
            Shape::Image(_) | Shape::Sampler => leaves.push(object(offset)),
            Shape::SampledImage(_) => leaves.extend([offset, offset + IMAGE_BYTES].map(object)),
            Shape::Array { .. } | Shape::Struct(_) => {
                for index in 0.. {
                    let Some((member, at)) = self.module.types.member(ty, index)? else {
                        break;
                    };
                    self.flatten(member, offset + at, leaves)?;
                }
            }
            Shape::Opaque(op) => return Err(unsupported!("Op{op:?} can't be checked")),
        }
        Ok(())
    }

    /// A scalar or a vector, of numbers or booleans.
    pub(super) fn plain_type(&self, ty: Id) -> Result<Ty> {
        match self.module.types.get(ty)?.shape {
            Shape::Bool => Ok(Ty::BOOL),
            Shape::Number(scalar) => Ok(Ty::Number(scalar, 1)),
            Shape::Vector { element, lanes } => match (lanes, self.plain_type(element)) {
                (1..=4 | 8 | 16, Ok(element)) => Ok(element.with_lanes(lanes as u8)),
                (_, Ok(_)) => Err(unsupported!("it has a vector of {lanes} lanes")),
                (_, Err(_)) => Err(unsupported!("it has a vector of pointers")),
            },
            _ => Err(invalid!("%{ty} is not a scalar or a vector")),
        }
    }

    /// The operand with these parts, if they are those of its type.
    pub(super) fn typed(&mut self, ty: Id, parts: Parts) -> Result<Operand> {
        self.budget.spend(parts.len())?;
        let types = self.leaves(ty)?;
        let types = types.iter().map(|leaf| leaf.ty);
        expect(types.eq(parts.iter().map(|&part| self.f[part].ty)))?;
        let uncast = ty;
        Ok(Operand { ty, uncast, parts })
    }

    pub(super) fn zeros(&mut self, ty: Id) -> Result<Parts> {
        let leaves = self.leaves(ty)?;
        Ok(leaves.iter().map(|leaf| self.f.zero(leaf.ty)).collect())
    }

    pub(super) fn operand(&mut self, id: Id) -> Result<Operand> {
        let operand = match self.results.get(&id) {
            Some(operand) => operand.clone(),
            None => self.constant(id)?,
        };
        self.budget.spend(operand.parts.len())?;
        Ok(operand)
    }

    /// A scalar or a vector.
    pub(super) fn value(&mut self, id: Id) -> Result<Value> {
        match self.operand(id)?.parts[..] {
            [value] if self.f[value].ty != Ty::Object => Ok(value),
            _ => Err(invalid!("%{id} is not a scalar or a vector")),
        }
    }

    /// A value of type `ty`. A scalar stands for a vector of itself.
    pub(super) fn value_of(&mut self, id: Id, ty: Ty) -> Result<Value> {
        let value = self.value(id)?;
        self.splat(value, ty)
    }

    pub(super) fn splat(&mut self, value: Value, ty: Ty) -> Result<Value> {
        if self.f[value].ty == ty {
            return Ok(value);
        }
        expect(self.f[value].ty == ty.element())?;
        Ok(self.f.vector(&vec![value; ty.lanes().into()]))
    }

    /// One integer, at the width of `ty`.
    pub(super) fn integer(&mut self, id: Id, ty: Ty, is_signed: bool) -> Result<Value> {
        let value = self.value(id)?;
        expect(self.f[value].ty.is_index())?;
        Ok(self.f.resize(value, ty, is_signed))
    }

    /// The value of an integer that must be a constant.
    pub(super) fn known(&mut self, id: Id) -> Result<u64> {
        let value = self.integer(id, Ty::U64, false)?;
        (self.f.bits(value)).ok_or_else(|| invalid!("%{id} is not a constant"))
    }

    /// The value of an id from outside any function. What it takes to compute goes to the entry
    /// block, so that it can be remembered.
    fn constant(&mut self, id: Id) -> Result<Operand> {
        if let Some(operand) = self.constants.get(&(self.module_index, id)) {
            return Ok(operand.clone());
        }
        if self.constant_depth > limits::NESTING {
            let most = limits::NESTING;
            return Err(unsupported!("constants nest more than {most} deep"));
        }
        let block = std::mem::replace(&mut self.f.at, ENTRY);
        self.constant_depth += 1;
        let module = self.module;
        let operand = match (module.variables.get(&id), module.constants.get(&id)) {
            (Some(variable), _) => {
                let pointer = self.module_variable(id)?;
                self.typed(variable.ty, pointer.into())?
            }
            (_, Some(constant)) => {
                let parts = self.evaluate(constant)?;
                self.typed(constant.ty, parts)?
            }
            _ => return Err(invalid!("%{id} is used before it is defined")),
        };
        self.constant_depth -= 1;
        self.f.at = block;
        self.constants
            .insert((self.module_index, id), operand.clone());
        Ok(operand)
    }

    fn evaluate(&mut self, constant: &Constant) -> Result<Parts> {
        if let Some(bits) = constant.bits {
            let ty = self.plain_type(constant.ty)?;
            return Ok(vec![self.f.constant(ty, bits)]);
        }
        let inst = Instruction::at(&self.module.words, constant.position)?;
        match inst.op()? {
            Spv::ConstantNull | Spv::Undef => self.zeros(constant.ty),
            Spv::ConstantComposite | Spv::SpecConstantComposite => {
                self.construct(constant.ty, inst.rest(2))
            }
            Spv::ConstantSampler => {
                let settings = [inst.word(2)?, inst.word(3)?, inst.word(4)?];
                expect(matches!(settings, [0..=4, 0..=1, 0..=1]))?;
                let kind = Kind::Sampler(Sampler::Constant(settings));
                let sampler = self.f.add_object(Object::new(kind, "a sampler".into()));
                Ok(vec![self.f.name(sampler)])
            }
            Spv::SpecConstantOp => {
                let first = (inst.operands.len() as u32) << 16 | inst.word(2)? & 0xffff;
                let words = [&[first], &inst.operands[..2], inst.rest(3)].concat();
                let inner = Instruction::at(&words, 0)?;
                // A constant can't use the values of the function that first needs it.
                let results = std::mem::take(&mut self.results);
                let parts = self.pure(inner.op()?, inner);
                self.results = results;
                parts
            }
            op => Err(unsupported!("Op{op:?} can't be checked")),
        }
    }

    /// The start of a variable from outside any function.
    fn module_variable(&mut self, id: Id) -> Result<Pointer> {
        let variable = self.module.variables[&id];
        if let Some(number) = self.module.decorations(id).built_in {
            return self.built_in_variable(number, id, variable.pointee);
        }
        let symbol @ (index, id) = self.program.definitions.of((self.module_index, id));
        if !self.objects.contains_key(&symbol) {
            let module = self.program.modules[index];
            let object = match (self.program.indices.get(&symbol), module.variables.get(&id)) {
                (Some(&index), _) => self.program.variables[index].object.clone(),
                _ if let Some(name) = module.decorations(id).import() => {
                    return Err(unsupported!("it imports {name:?}, which no module exports"));
                }
                (_, Some(variable)) if variable.class == StorageClass::Workgroup => {
                    describe(module, Kind::Local, id, variable.pointee)?
                }
                (_, Some(variable)) => {
                    return Err(unsupported!("it has a variable in {:?}", variable.class));
                }
                (_, None) => return Err(invalid!("a variable is linked to a function")),
            };
            self.objects.insert(symbol, self.f.add_object(object));
        }
        Ok(self.start_of(self.objects[&symbol]))
    }

    /// A private variable that holds the built-in's value.
    fn built_in_variable(&mut self, number: u32, id: Id, ty: Id) -> Result<Pointer> {
        use BuiltIn::*;
        let built_in = BuiltIn::from_u32(number);
        let built_in = built_in.ok_or_else(|| unsupported!("built-in {number} is unknown"))?;
        let axes = match built_in {
            _ if has_three_axes(built_in) => 3,
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => 4,
            LocalInvocationIndex
            | GlobalLinearId
            | WorkDim
            | SubgroupSize
            | SubgroupMaxSize
            | NumSubgroups
            | NumEnqueuedSubgroups
            | SubgroupId
            | SubgroupLocalInvocationId => 1,
            _ => return Err(unsupported!("the built-in {built_in:?} can't be checked")),
        };
        let plain = self.plain_type(ty)?;
        expect(plain.is_integer() && plain.lanes() == axes)?;
        let lanes = (0..axes).map(|axis| {
            let lane = self.f.built_in(built_in, axis);
            self.f.resize(lane, plain.element(), false)
        });
        let lanes: Vec<_> = lanes.collect();
        let value = self.f.vector(&lanes);
        // It lives as long as the kernel, whichever call names it first.
        let frame = std::mem::take(&mut self.frame);
        let pointer = self.private(id, ty)?;
        self.store_leaf(pointer, Leaf::data(plain, 0), value, 1, false);
        self.frame = frame;
        Ok(pointer)
    }
}

/// Fails unless an instruction's operands keep a rule.
pub(super) fn expect(holds: bool) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(invalid!("its operands or its result have the wrong type")),
    }
}
