//! Variables, addresses, loads and stores.

use spirv::{MemoryAccess, Op as Spv, StorageClass};

use super::program::{MAX_ALIGN, printable};
use super::values::{Leaf, expect};
use super::{Lowerer, Parts};
use crate::Scalar;
use crate::binary::{Id, Instruction};
use crate::check::ir::{Access, Action, Kind, NULL, Object, ObjectId, Op, Proof, Ty, Value};
use crate::error::{Result, invalid, unsupported};
use crate::limits;
use crate::read::Declarations;
use crate::read::types::Shape;

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub object: Value,
    pub offset: Value,
}

impl From<Pointer> for Parts {
    fn from(pointer: Pointer) -> Self {
        vec![pointer.object, pointer.offset]
    }
}

/// The object of a variable of type `ty`.
pub(super) fn describe(module: &Declarations, kind: Kind, id: Id, ty: Id) -> Result<Object> {
    let (size, align) = module.storage(id, ty)?;
    if align > MAX_ALIGN {
        return Err(unsupported!(
            "a variable is aligned to {align} bytes; the limit is {MAX_ALIGN}"
        ));
    }
    let mut element = module.types.get(ty)?;
    while let Shape::Array { element: inner, .. } = element.shape {
        element = module.types.get(inner)?;
    }
    let mut scalar = element;
    if let Shape::Vector { element, .. } = element.shape {
        scalar = module.types.get(element)?;
    }
    // Clang calls a variable in local memory `kernel.name`, and a parameter's slot `name.addr`.
    let name = module.name(id).map(|name| name.trim_end_matches(".addr"));
    let name = name.and_then(|name| name.rsplit('.').find(|part| part.parse::<u64>().is_err()));
    let name = name.filter(|name| !name.is_empty());
    Ok(Object {
        size,
        align,
        element: element.size,
        unit: match scalar.shape {
            Shape::Number(scalar @ (Scalar::Float | Scalar::Double)) => Ty::Number(scalar, 1),
            _ => Ty::integer(aligned(scalar.align.min(4), size)),
        },
        ..Object::new(kind, name.map_or_else(|| "a variable".into(), printable))
    })
}

/// The alignment of what lies `offset` bytes past something that has the alignment `align`.
pub(super) fn aligned(align: u64, offset: u64) -> u64 {
    1 << (align | offset).trailing_zeros()
}

impl Lowerer<'_> {
    pub(super) fn memory(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        Ok(Some(match op {
            Spv::Variable => {
                let (_, ty) = self.module.types.pointer(inst.word(0)?)?;
                let pointer = self.private(inst.word(1)?, ty)?;
                if let Some(&initial) = inst.operands.get(3) {
                    self.store(pointer, initial, &[])?;
                }
                pointer.into()
            }
            Spv::Load => {
                let (ty, (pointer, _)) = (inst.word(0)?, self.pointer(inst.word(2)?)?);
                let (align, is_volatile) = self.memory_operands(ty, inst.rest(3))?;
                let leaves = self.leaves(ty)?;
                let load = |&leaf| self.load_leaf(pointer, leaf, align, is_volatile);
                leaves.iter().map(load).collect()
            }
            Spv::SubgroupBlockReadINTEL => vec![self.block_read(inst.word(0)?, inst.word(2)?)?],
            _ => return Ok(None),
        }))
    }

    /// The instructions that make a pointer from another, or a number from a pointer.
    pub(super) fn address(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        let (result, x) = (inst.word(0), inst.word(2));
        let is_pointer = |ty| self.module.types.pointer(ty).is_ok();
        let makes_pointer = result.clone().is_ok_and(is_pointer);
        let takes_pointer = op == Spv::Bitcast && self.pointer(x.clone()?).is_ok();
        Ok(Some(match op {
            Spv::AccessChain | Spv::InBoundsAccessChain => self.access_chain(inst, false)?.into(),
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => {
                self.access_chain(inst, true)?.into()
            }
            Spv::PtrCastToGeneric | Spv::GenericCastToPtr => self.pointer(x?)?.0.into(),
            Spv::Bitcast if makes_pointer && takes_pointer => self.pointer(x?)?.0.into(),
            Spv::Bitcast | Spv::ConvertUToPtr if makes_pointer => {
                let number = self.value(x?)?;
                if self.f.bits(number) != Some(0) {
                    return Err(unsupported!("it makes a pointer from an integer"));
                }
                self.start_of(NULL).into()
            }
            Spv::Bitcast if takes_pointer => {
                let (address, ty) = (self.address_of(x?)?, self.plain_type(result?)?);
                expect(ty.bytes() == 8 && !ty.is_bool())?;
                vec![self.f.bitcast(address, ty)]
            }
            Spv::ConvertPtrToU => {
                let (address, ty) = (self.address_of(x?)?, self.plain_type(result?)?);
                expect(ty.is_index())?;
                vec![self.f.resize(address, ty, false)]
            }
            Spv::PtrEqual | Spv::PtrNotEqual => {
                let (x, y) = (self.address_of(x?)?, self.address_of(inst.word(3)?)?);
                let op = if op == Spv::PtrEqual {
                    Spv::IEqual
                } else {
                    Spv::INotEqual
                };
                vec![self.f.binary(op, x, y)]
            }
            Spv::PtrDiff => {
                let (ty, (_, pointee)) = (self.plain_type(result?)?, self.pointer(x.clone()?)?);
                expect(ty.is_index())?;
                let (x, y) = (self.address_of(x?)?, self.address_of(inst.word(3)?)?);
                let (bytes, size) = (self.f.binary(Spv::ISub, x, y), self.size_of(pointee)?);
                let elements = self.f.immediate(Spv::SDiv, bytes, size);
                vec![self.f.resize(elements, ty, true)]
            }
            Spv::GenericCastToPtrExplicit => {
                let (class, _) = self.module.types.pointer(result?)?;
                self.cast_to(x?, class)?
            }
            Spv::GenericPtrMemSemantics => {
                let flag = self.fence_flag(x?)?;
                vec![self.f.immediate(Spv::ShiftLeftLogical, flag, 8)]
            }
            _ => return Ok(None),
        }))
    }

    /// A pointer, and the type that it points to.
    pub(super) fn pointer(&mut self, id: Id) -> Result<(Pointer, Id)> {
        let operand = self.operand(id)?;
        let (_, pointee) = self.module.types.pointer(operand.ty)?;
        let (object, offset) = (operand.parts[0], operand.parts[1]);
        Ok((Pointer { object, offset }, pointee))
    }

    pub(super) fn size_of(&self, ty: Id) -> Result<u64> {
        Ok(self.module.types.get(ty)?.size)
    }

    pub(super) fn start_of(&mut self, object: ObjectId) -> Pointer {
        let (object, offset) = (self.f.name(object), self.f.zero(Ty::U64));
        Pointer { object, offset }
    }

    /// `pointer` plus `count` times `size` bytes.
    pub(super) fn advance(&mut self, pointer: Pointer, count: Value, size: u64) -> Pointer {
        let bytes = self.f.immediate(Spv::IMul, count, size);
        let offset = self.f.binary(Spv::IAdd, pointer.offset, bytes);
        Pointer { offset, ..pointer }
    }

    fn access_chain(&mut self, inst: Instruction<'_>, steps_over: bool) -> Result<Pointer> {
        let (mut pointer, mut ty) = self.pointer(inst.word(2)?)?;
        let types = &self.module.types;
        for (step, &index) in inst.rest(3).iter().enumerate() {
            match types.get(ty)?.shape {
                _ if step == 0 && steps_over => {}
                Shape::Array { element, .. } | Shape::Vector { element, .. } => ty = element,
                _ => {
                    let index = self.known(index)?;
                    let (member, at) = (types.member(ty, index)?)
                        .ok_or_else(|| invalid!("there is no member {index}"))?;
                    (pointer.offset, ty) =
                        (self.f.immediate(Spv::IAdd, pointer.offset, at), member);
                    continue;
                }
            }
            let index = self.integer(index, Ty::U64, true)?;
            pointer = self.advance(pointer, index, types.get(ty)?.size);
        }
        Ok(pointer)
    }

    fn address_of(&mut self, pointer: Id) -> Result<Value> {
        let (Pointer { object, offset }, _) = self.pointer(pointer)?;
        let start = self.f.emit(Op::Address, Ty::U64, &[object]);
        Ok(self.f.binary(Spv::IAdd, start, offset))
    }

    pub(super) fn fence_flag(&mut self, pointer: Id) -> Result<Value> {
        let (pointer, _) = self.pointer(pointer)?;
        Ok(self.f.emit(Op::Space, Ty::U32, &[pointer.object]))
    }

    /// The pointer if it points into `class`, and else null.
    pub(super) fn cast_to(&mut self, id: Id, class: StorageClass) -> Result<Parts> {
        let (flag, (pointer, _)) = (self.fence_flag(id)?, self.pointer(id)?);
        let wanted = match class {
            StorageClass::Function => 0,
            StorageClass::Workgroup => 1,
            _ => 2,
        };
        let is_inside = self.f.immediate(Spv::IEqual, flag, wanted);
        let parts = Parts::from(pointer)
            .into_iter()
            .zip(Parts::from(self.start_of(NULL)));
        Ok(parts
            .map(|(own, null)| self.f.select(is_inside, own, null))
            .collect())
    }

    /// A new private variable of type `ty`, which holds zeros.
    pub(super) fn private(&mut self, id: Id, ty: Id) -> Result<Pointer> {
        let object = describe(self.module, Kind::Private(self.frame..u32::MAX), id, ty)?;
        if object.size > limits::PRIVATE_BYTES {
            let most = limits::PRIVATE_BYTES;
            return Err(unsupported!(
                "a private variable has more than {most} bytes"
            ));
        }
        let object = self.f.add_object(object);
        let pointer = self.start_of(object);
        self.f.emit(Op::Clear, Ty::Void, &[pointer.object]);
        Ok(pointer)
    }

    /// A variable that is declared in a loop is zeros again in each iteration.
    pub(super) fn begin_lifetime(&mut self, id: Id) -> Result<()> {
        let (pointer, _) = self.pointer(id)?;
        let object = self.f.object(pointer.object).unwrap_or(NULL);
        if self.f.objects[object].is_private() && self.f.bits(pointer.offset) == Some(0) {
            self.f.emit(Op::Clear, Ty::Void, &[pointer.object]);
        }
        Ok(())
    }

    /// The alignment that memory operands state for a `ty`, and whether they make it volatile.
    pub(super) fn memory_operands(&self, ty: Id, operands: &[u32]) -> Result<(u64, bool)> {
        let flags = MemoryAccess::from_bits_truncate(operands.first().copied().unwrap_or(0));
        let align = match operands.get(1) {
            Some(&align @ 1..) if flags.contains(MemoryAccess::ALIGNED) => align.into(),
            _ => self.module.types.get(ty)?.align,
        };
        Ok((align, flags.contains(MemoryAccess::VOLATILE)))
    }

    /// An access to a part of the value at `pointer`, which is said to have the alignment `align`.
    pub(super) fn access(
        &mut self,
        (action, pointer, leaf): (Action, Pointer, Leaf),
        (align, is_volatile): (u64, bool),
        operands: &[Value],
    ) -> Value {
        let access = Access {
            action,
            part: leaf.part,
            ty: leaf.ty,
            align: aligned(align | leaf.ty.bytes().next_power_of_two(), leaf.offset),
            is_volatile,
            is_aligned: false,
            proof: Proof::None,
            origin: self.origin(),
        };
        let offset = self.f.immediate(Spv::IAdd, pointer.offset, leaf.offset);
        let is_void = matches!(action, Action::Store | Action::Atomic(Spv::AtomicStore));
        let ty = if is_void { Ty::Void } else { leaf.ty };
        let args = [&[pointer.object, offset], operands].concat();
        self.f.emit(Op::Memory(access), ty, &args)
    }

    /// A boolean is a byte in memory, so that no bits there can make an invalid one.
    pub(super) fn load_leaf(
        &mut self,
        at: Pointer,
        leaf: Leaf,
        align: u64,
        is_volatile: bool,
    ) -> Value {
        let ty = if leaf.ty.is_bool() {
            leaf.ty.as_integers()
        } else {
            leaf.ty
        };
        let loaded = self.access(
            (Action::Load, at, Leaf { ty, ..leaf }),
            (align, is_volatile),
            &[],
        );
        match leaf.ty.is_bool() {
            true => self.f.immediate(Spv::INotEqual, loaded, 0),
            false => loaded,
        }
    }

    pub(super) fn store_leaf(
        &mut self,
        at: Pointer,
        mut leaf: Leaf,
        mut value: Value,
        align: u64,
        is_volatile: bool,
    ) {
        if leaf.ty.is_bool() {
            leaf.ty = leaf.ty.as_integers();
            value = self.f.one_if(value, leaf.ty);
        }
        self.access((Action::Store, at, leaf), (align, is_volatile), &[value]);
    }

    fn store(&mut self, pointer: Pointer, value: Id, operands: &[u32]) -> Result<()> {
        let value = self.operand(value)?;
        let (align, is_volatile) = self.memory_operands(value.ty, operands)?;
        for (&leaf, part) in self.leaves(value.ty)?.iter().zip(value.parts) {
            self.store_leaf(pointer, leaf, part, align, is_volatile);
        }
        Ok(())
    }

    pub(super) fn store_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (pointer, _) = self.pointer(inst.word(0)?)?;
        self.store(pointer, inst.word(1)?, inst.rest(2))
    }
}
