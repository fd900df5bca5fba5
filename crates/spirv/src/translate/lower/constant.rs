//! Constants, the addresses of module-level variables, and the initial contents of those.

use std::sync::Arc;

use spirv::{Op as Spv, StorageClass};

use super::values::Operand;
use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::limits::{self, Budget};
use crate::read::Member;
use crate::translate::Dialect;
use crate::translate::abi::header;
use crate::translate::globals::Globals;
use crate::translate::image::sampler_bits;
use crate::translate::ir::{Area, ENTRY, Op, Ty, Value};
use crate::translate::link::{Linked, checked_alignment};

impl Lowerer<'_> {
    /// The value of an id from outside any function. What it takes to compute goes to the entry
    /// block, so that it can be remembered.
    pub(super) fn constant(&mut self, id: Id) -> Result<Operand> {
        if let Some(operand) = self.constants.get(&(self.module_index, id)) {
            return Ok(operand.clone());
        }
        if self.constant_depth > limits::NESTING {
            return Err(unsupported!(
                "constants nest more than {} deep",
                limits::NESTING
            ));
        }
        let block = std::mem::replace(&mut self.b.block, ENTRY);
        self.constant_depth += 1;
        let (ty, lanes) = match (
            self.module.variables.get(&id),
            self.module.constants.get(&id),
        ) {
            (Some(variable), _) => (variable.ty, vec![self.address(id)?]),
            (_, Some(constant)) => (constant.ty, self.evaluate(constant)?),
            _ => return Err(invalid!("%{id} is used before it is defined")),
        };
        self.constant_depth -= 1;
        self.b.block = block;
        let operand = self.typed(ty, lanes)?;
        self.constants
            .insert((self.module_index, id), operand.clone());
        Ok(operand)
    }

    fn evaluate(&mut self, constant: &crate::read::Constant) -> Result<Lanes> {
        if let Some(bits) = constant.bits {
            let ty = self.lane_type(constant.ty)?;
            return Ok(vec![self.b.constant(ty, bits)]);
        }
        let inst = Instruction::at(&self.module.words, constant.position)?;
        match inst.op()? {
            Spv::ConstantNull | Spv::Undef => self.zeros(constant.ty),
            Spv::ConstantComposite | Spv::SpecConstantComposite => self.concatenate(inst.rest(2)),
            Spv::ConstantSampler => {
                let bits = sampler_bits(inst.word(2)?, inst.word(3)? != 0, inst.word(4)? != 0);
                Ok(vec![self.b.constant(Ty::I32, bits.into())])
            }
            Spv::SpecConstantOp => {
                // The same instruction as in a function, but for the opcode among its operands.
                let length = inst.operands.len() as u32;
                let mut words = vec![
                    length << 16 | inst.word(2)? & 0xffff,
                    inst.word(0)?,
                    inst.word(1)?,
                ];
                words.extend(inst.rest(3));
                let inner = Instruction::at(&words, 0)?;
                let op = inner.op()?;
                let families = [
                    Self::arithmetic,
                    Self::comparison,
                    Self::composite,
                    Self::conversion,
                    Self::address_arithmetic,
                ];
                let lanes = families
                    .iter()
                    .find_map(|family| family(self, op, inner).transpose());
                lanes.unwrap_or_else(|| Err(unsupported!("OpSpecConstantOp cannot do Op{op:?}")))
            }
            op => Err(unsupported!("Op{op:?} is not supported")),
        }
    }

    fn address(&mut self, id: Id) -> Result<Value> {
        let symbol @ (module, id) = self.linked.definition((self.module_index, id));
        if let Some(range) = self.linked.variables.get(&symbol) {
            let globals = self.argument(header::GLOBALS, Ty::Ptr);
            return Ok(self.b.offset(globals, range.start));
        }
        let module = self.linked.modules[module];
        let variable = module
            .variables
            .get(&id)
            .ok_or_else(|| invalid!("a variable is linked to a function"))?;
        if let Some(built_in) = module.decorations(id).built_in {
            return self.built_in_variable(built_in, id);
        }
        if variable.class != StorageClass::Workgroup {
            return Err(unsupported!(
                "variables in {:?} storage are not supported",
                variable.class
            ));
        }
        let (size, align) = module.storage(id, variable.pointee)?;
        let start = self
            .facts
            .local_bytes
            .next_multiple_of(checked_alignment(align)?);
        let start = *self.local_variables.entry(symbol).or_insert_with(|| {
            self.facts.local_bytes = start + size;
            start
        });
        let local = self.b.function.leaf(Op::Address(Area::Local), Ty::Ptr);
        Ok(self.b.offset(local, start))
    }

    /// Writes a constant into `bytes`, member by member, so that a table may be of any size.
    fn initialize(
        &mut self,
        id: Id,
        ty: Id,
        at: u64,
        image: &mut Image,
        depth: usize,
    ) -> Result<()> {
        self.budget.spend(8)?;
        if let Some(members) = self.module.members(id, ty, depth)? {
            return members
                .into_iter()
                .try_for_each(|Member { id, ty, offset }| {
                    self.initialize(id, ty, at + offset, image, depth + 1)
                });
        }
        let lanes = self.lanes(id)?;
        let lanes = self.typed(ty, lanes)?.lanes;
        for (leaf, lane) in self.leaves(ty)?.iter().zip(lanes) {
            let function = &self.b.function;
            let pointer = if function[lane].op == Op::Bitcast {
                function[lane].args[0]
            } else {
                lane
            };
            let (base, offset) = function.split_address(pointer);
            let (at, size) = (at + leaf.offset, leaf.ty.bytes() as usize);
            match function[base].op {
                Op::Const(bits) => image.bytes[at as usize..][..size]
                    .copy_from_slice(&bits.wrapping_add(offset).to_le_bytes()[..size]),
                Op::Argument(header::GLOBALS) if size == 8 => image.addresses.push((at, offset)),
                _ => return Err(unsupported!("the initial value %{id} is too complex")),
            }
        }
        Ok(())
    }
}

struct Image {
    bytes: Vec<u8>,
    addresses: Vec<(u64, u64)>,
}

pub(in crate::translate) fn initialize_globals(
    linked: &Linked<'_>,
    budget: &Budget,
) -> Result<Globals> {
    let mut image = Image {
        bytes: vec![0; linked.size as usize],
        addresses: Vec::new(),
    };
    let mut globals = Globals {
        constant_end: linked.constant_end,
        ..Globals::default()
    };
    for (index, module) in linked.modules.iter().enumerate() {
        let mut lowerer = Lowerer::new(linked, index, Dialect::C, budget);
        for (&id, variable) in &module.variables {
            let definition = linked.definition((index, id));
            let Some(range) = linked.variables.get(&definition) else {
                continue;
            };
            if let Some(name) = module.name(id) {
                globals.names.insert(
                    (index, name.into()),
                    range.start as usize..range.end as usize,
                );
            }
            if let Some(value) = variable.initializer.filter(|_| definition == (index, id)) {
                lowerer.initialize(value, variable.pointee, range.start, &mut image, 0)?;
            }
        }
    }
    Ok(Globals {
        bytes: Arc::new(image.bytes),
        addresses: image.addresses.into_iter().collect(),
        ..globals
    })
}
