//! Variables, addresses, loads, stores and copies. Every pointer is a pointer to bytes.

use spirv::{MemoryAccess, Op as Spv};

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid};
use crate::read::types::Shape;
use crate::translate::abi::header;
use crate::translate::ir::{Access, Area, Binary, Op, Private, Ty, Value};
use crate::translate::link::checked_alignment;

/// A copy of at most this many pieces becomes loads and stores, which promotion can see through.
const UNROLLED_PIECES: u64 = 32;
/// So does the initialisation of a private variable of at most this size.
const INITIALIZER_BYTES: u64 = 512;

impl Lowerer<'_> {
    pub(super) fn memory(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        Ok(Some(match op {
            Spv::Variable => {
                let (pointer, private) = self.private(inst.word(1)?, inst.word(0)?)?;
                if let Some(&initial) = inst.operands.get(3) {
                    self.store(pointer, initial, Access::aligned(private.align))?;
                }
                vec![pointer]
            }
            Spv::Load => {
                let (ty, pointer) = (inst.word(0)?, self.pointer(inst.word(2)?)?);
                let access = self.access(ty, inst.rest(3))?;
                self.load(pointer, ty, access)?
            }
            Spv::PtrDiff => {
                let size = self.pointee_size(inst.word(2)?)?;
                let [x, y] = [self.pointer(inst.word(2)?)?, self.pointer(inst.word(3)?)?]
                    .map(|p| self.b.bits_of(p));
                let bytes = self.b.binary(Binary::Sub, x, y);
                let (elements, ty) = (
                    self.b.immediate(Binary::SDiv, bytes, size),
                    self.lane_type(inst.word(0)?)?,
                );
                vec![self.b.resize(elements, ty, true)]
            }
            _ => return self.address_arithmetic(op, inst),
        }))
    }

    pub(super) fn address_arithmetic(
        &mut self,
        op: Spv,
        inst: Instruction<'_>,
    ) -> Result<Option<Lanes>> {
        let steps_over_elements = match op {
            Spv::AccessChain | Spv::InBoundsAccessChain => false,
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => true,
            _ => return Ok(None),
        };
        let base = inst.word(2)?;
        let (mut pointer, mut ty) = (self.pointer(base)?, self.pointee(base)?);
        let types = &self.module.types;
        for (step, &index) in inst.rest(3).iter().enumerate() {
            match types.get(ty)?.shape {
                _ if step == 0 && steps_over_elements => {}
                Shape::Array { element, .. } | Shape::Vector { element, .. } => ty = element,
                _ => {
                    let index = self.known(index)?;
                    let (member, offset) = self
                        .module
                        .types
                        .member(ty, index)?
                        .ok_or_else(|| invalid!("there is no member {index}"))?;
                    (pointer, ty) = (self.b.offset(pointer, offset), member);
                    continue;
                }
            }
            let index = self.scalar(index)?;
            pointer = self.b.index(pointer, index, types.get(ty)?.size);
        }
        Ok(Some(vec![pointer]))
    }

    pub(super) fn pointee(&mut self, pointer: Id) -> Result<Id> {
        let ty = self.operand(pointer)?.ty;
        Ok(self.module.types.pointer(ty)?.1)
    }

    pub(super) fn pointee_size(&mut self, pointer: Id) -> Result<u64> {
        let pointee = self.pointee(pointer)?;
        Ok(self.module.types.get(pointee)?.size)
    }

    /// A new private variable for `id`, whose type is the pointer type `ty`.
    pub(super) fn private(&mut self, id: Id, ty: Id) -> Result<(Value, Private)> {
        let (size, align) = self.module.storage(id, self.module.types.pointer(ty)?.1)?;
        let private = Private {
            size,
            align: checked_alignment(align)?,
        };
        let function = &mut self.b.function;
        function.privates.push(private);
        Ok((
            function.leaf(
                Op::Address(Area::Private(function.privates.len() - 1)),
                Ty::Ptr,
            ),
            private,
        ))
    }

    /// What the memory operands say about an access to a `ty`.
    fn access(&self, ty: Id, operands: &[u32]) -> Result<Access> {
        let flags = MemoryAccess::from_bits_truncate(operands.first().copied().unwrap_or(0));
        let align = match operands.get(1) {
            Some(&align) if flags.contains(MemoryAccess::ALIGNED) && align != 0 => align.into(),
            _ => self.module.types.get(ty)?.align,
        };
        Ok(Access {
            align,
            volatile: flags.contains(MemoryAccess::VOLATILE),
        }
        .at(0))
    }

    fn load(&mut self, pointer: Value, ty: Id, access: Access) -> Result<Lanes> {
        let places: Vec<_> = self
            .leaves(ty)?
            .iter()
            .map(|leaf| (leaf.ty, leaf.offset))
            .collect();
        Ok(self.load_scalars(pointer, &places, access))
    }

    /// Addresses are computed first, so that the loads stand together and can be made one.
    pub(super) fn load_scalars(
        &mut self,
        pointer: Value,
        places: &[(Ty, u64)],
        access: Access,
    ) -> Lanes {
        let addresses: Lanes = places
            .iter()
            .map(|&(_, at)| self.b.offset(pointer, at))
            .collect();
        let loads = places.iter().zip(addresses);
        loads
            .map(|(&(ty, at), address)| self.b.load(address, ty, access.at(at)))
            .collect()
    }

    pub(super) fn store_scalars(
        &mut self,
        pointer: Value,
        scalars: &[(Value, u64)],
        access: Access,
    ) {
        let addresses: Lanes = scalars
            .iter()
            .map(|&(_, at)| self.b.offset(pointer, at))
            .collect();
        for (&(value, at), address) in scalars.iter().zip(addresses) {
            self.b.store(address, value, access.at(at));
        }
    }

    fn store(&mut self, pointer: Value, value: Id, access: Access) -> Result<()> {
        let value = self.operand(value)?;
        let leaves = self.leaves(value.ty)?;
        let scalars: Vec<_> = value
            .lanes
            .into_iter()
            .zip(leaves.iter().map(|leaf| leaf.offset))
            .collect();
        self.store_scalars(pointer, &scalars, access);
        Ok(())
    }

    pub(super) fn store_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (pointer, value) = (self.pointer(inst.word(0)?)?, inst.word(1)?);
        let ty = self.operand(value)?.ty;
        let access = self.access(ty, inst.rest(2))?;
        self.store(pointer, value, access)
    }

    pub(super) fn copy_instruction(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        let (to, from) = (inst.word(0)?, inst.word(1)?);
        let (size, operands) = if op == Spv::CopyMemorySized {
            (self.integer(inst.word(2)?, Ty::I64)?, inst.rest(3))
        } else {
            let size = self.pointee_size(to)?;
            (self.b.constant(Ty::I64, size), inst.rest(2))
        };
        let (target, source) = (self.pointee(to)?, self.pointee(from)?);
        let access = self.access(target, operands)?;
        // Producers state one alignment for both sides, and it can be the target's alone.
        let from = self.pointer(from)?;
        let (base, offset) = self.b.function.split_address(from);
        let source_align = match self.b.function[base].op {
            Op::Address(Area::Private(variable)) => self.b.function.privates[variable].align,
            _ => {
                self.access(source, operands.get(2..).unwrap_or_default())?
                    .align
            }
        };
        let to = self.pointer(to)?;
        let source = access.at(source_align).at(offset);
        match self.b.function.bits(size) {
            Some(size) if size <= INITIALIZER_BYTES && self.is_initializer(to, from) => {
                // The loads fold into constants, so the alignment of the source is no matter.
                self.copy_pieces(
                    (to, access),
                    (from, source),
                    size,
                    access.at(size).align.min(8),
                )
            }
            _ => self.copy(to, from, size, source),
        }
        Ok(())
    }

    /// Whether a copy sets a private variable from a constant, as for `int sums[16] = {0}`.
    fn is_initializer(&self, to: Value, from: Value) -> bool {
        let function = &self.b.function;
        let [(to, _), (from, offset)] = [to, from].map(|at| function.split_address(at));
        matches!(function[to].op, Op::Address(Area::Private(_)))
            && function[from].op == Op::Argument(header::GLOBALS)
            && offset < self.linked.constant_end
    }

    fn copy_pieces(&mut self, to: (Value, Access), from: (Value, Access), size: u64, piece: u64) {
        let offsets = (0..size).step_by(piece as usize);
        let places: Vec<_> = offsets.clone().map(|at| (Ty::integer(piece), at)).collect();
        let pieces = self.load_scalars(from.0, &places, from.1);
        let scalars: Vec<_> = pieces.into_iter().zip(offsets).collect();
        self.store_scalars(to.0, &scalars, to.1);
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, size: Value, access: Access) {
        let known = self.b.function.bits(size);
        let piece = access.at(known.unwrap_or(1)).align.min(8);
        match known.filter(|size| size / piece <= UNROLLED_PIECES) {
            Some(size) => self.copy_pieces((to, access), (from, access), size, piece),
            None => {
                let piece = self.b.constant(Ty::I32, piece);
                self.b
                    .emit(Op::Effect("copy"), Ty::Void, &[to, from, size, piece]);
            }
        }
    }
}
