//! Turns the shader's reads of its push constants, its info and its built-ins into the kernel's.

use async_ze::Result;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, CLOp, Decoration, Op, StorageClass, Word};

use super::{Derived, Parameter, Rewriter, Source, id_at, unsupported};
use crate::properties::PLANE;

/// What a pointer of the shader points to, where the kernel has no such pointer.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Addresses,
    Address(usize),
    /// The struct around a buffer's array.
    Buffer(usize),
    Info,
    Number(Source),
    /// The struct of built-ins, which has this type.
    BuiltIns(Word),
    BuiltIn(BuiltIn, Option<u32>),
}

impl Rewriter<'_> {
    pub(super) fn declare_inputs(&mut self) -> Result<()> {
        for global in &self.shader.types_global_values {
            let (Op::Variable, Some(id)) = (global.class.opcode, global.result_id) else {
                continue;
            };
            let ty = self.pointee(self.type_of(id));
            match global.operands[0].unwrap_storage_class() {
                StorageClass::Input => _ = self.places.insert(id, Place::BuiltIns(ty)),
                StorageClass::PushConstant => {
                    self.places.insert(id, Place::Addresses);
                    self.addresses = &self.definition(ty).operands;
                }
                _ => {}
            }
        }
        for (source, name) in std::mem::take(&mut self.interface.parameters) {
            let id = self.parameter(source)?;
            self.out.name(id, &name);
        }
        Ok(())
    }

    /// The shader's type for the elements of a buffer, or of a field of the info.
    fn element_type(&self, source: Source) -> Word {
        let members = |index: usize| {
            &self
                .definition(self.pointee(self.addresses[index].unwrap_id_ref()))
                .operands
        };
        let array = match source {
            Source::Buffer(index) => &members(index)[0],
            Source::Info(field, _) => &members(self.buffers)[field],
            Source::Shapes => members(self.buffers).last().expect("the info has shapes"),
        };
        id_at(self.definition(array.unwrap_id_ref()), 0)
    }

    /// The kernel's parameter for `source`, which is added if it is new.
    fn parameter(&mut self, source: Source) -> Result<Word> {
        if let Some(known) = self.parameters.iter().find(|each| each.source == source) {
            return Ok(known.id);
        }
        let element = self.element_type(source);
        let ((number, lanes), mut ty, id) =
            (self.lanes(element), self.copy(element)?, self.out.id());
        // Three lanes take the room of four in a kernel, and of three in CubeCL.
        let size = self
            .bits(number)
            .filter(|_| lanes != 3)
            .map(|bits| bits / 8);
        let size = size.ok_or_else(|| {
            unsupported("arguments other than numbers and vectors of 2, 4, 8 or 16")
        })?;
        if !matches!(source, Source::Info(..)) {
            ty = self.out.pointer(StorageClass::CrossWorkgroup, ty);
            self.out.decorate(
                id,
                Decoration::Alignment,
                &[Operand::LiteralBit32(size * lanes)],
            );
        }
        let size = size as usize;
        self.parameters.push(Parameter {
            source,
            size,
            id,
            ty,
        });
        Ok(id)
    }

    /// Returns the pointer, unless it is to a [`Place`].
    pub(super) fn access_chain(&mut self, chain: &Instruction) -> Result<Option<Word>> {
        let base = id_at(chain, 0);
        let indices: Vec<_> = chain.operands[1..]
            .iter()
            .map(Operand::unwrap_id_ref)
            .collect();
        let Some(&place) = self.places.get(&base) else {
            let op = match self.op(self.pointee(self.type_of(base))) {
                Op::TypeRuntimeArray => Op::InBoundsPtrAccessChain,
                _ => Op::InBoundsAccessChain,
            };
            let base = self.copy(base)?;
            return self.advance(op, chain, base, &indices).map(Some);
        };
        let known: Vec<_> = indices.iter().map(|&index| self.constant(index)).collect();
        let place = match (place, &known[..]) {
            (Place::Addresses, &[Some(index)]) => Place::Address(index as usize),
            (Place::Buffer(index), [Some(0)]) => {
                return self.parameter(Source::Buffer(index)).map(Some);
            }
            (Place::Info, &[Some(field), _]) if self.is_shapes(base, field) => {
                let shapes = self.parameter(Source::Shapes)?;
                return self
                    .advance(Op::InBoundsPtrAccessChain, chain, shapes, &indices[1..])
                    .map(Some);
            }
            (Place::Info, &[Some(field), Some(index)]) => {
                Place::Number(Source::Info(field as usize, index as usize))
            }
            (Place::BuiltIns(ty), &[Some(member)]) => {
                Place::BuiltIn(self.built_in_at(ty, member), None)
            }
            (Place::BuiltIns(ty), &[Some(member), axis @ Some(_)]) => {
                Place::BuiltIn(self.built_in_at(ty, member), axis)
            }
            _ => return Err(unsupported(format_args!("an index into {place:?}"))),
        };
        self.places.extend(chain.result_id.map(|id| (id, place)));
        Ok(None)
    }

    fn is_shapes(&self, info: Word, field: u32) -> bool {
        let fields = self.definition(self.pointee(self.type_of(info)));
        self.op(id_at(fields, field as usize)) == Op::TypeRuntimeArray
    }

    fn built_in_at(&self, ty: Word, member: u32) -> BuiltIn {
        let built_in = self
            .shader
            .annotations
            .iter()
            .find_map(|each| match each.operands[..] {
                [
                    Operand::IdRef(id),
                    Operand::LiteralBit32(index),
                    _,
                    Operand::BuiltIn(built_in),
                ] => ((id, index) == (ty, member)).then_some(built_in),
                _ => None,
            });
        built_in.expect("each member is a built-in")
    }

    /// Indexes `base`. An index is signed in SPIR-V and unsigned in CubeCL, so it is widened.
    fn advance(
        &mut self,
        op: Op,
        chain: &Instruction,
        base: Word,
        indices: &[Word],
    ) -> Result<Word> {
        let mut operands = vec![base];
        for &index in indices {
            let (copy, long) = (self.copy(index)?, self.out.integer(64));
            let is_right = self.bits(self.type_of(index)) == Some(64)
                || self
                    .constant(index)
                    .is_some_and(|index| i32::try_from(index).is_ok());
            operands.push(if is_right {
                copy
            } else {
                self.out.emit(Op::UConvert, long, &[copy])
            });
        }
        let ty = self.result_type(chain)?;
        Ok(self.out.emit(op, ty, &operands))
    }

    /// Returns what is loaded from a [`Place`], unless that is a pointer to another.
    pub(super) fn load_input(&mut self, load: &Instruction) -> Result<Option<Word>> {
        Ok(Some(match self.places[&id_at(load, 0)] {
            Place::Address(index) => {
                let place = if index < self.buffers {
                    Place::Buffer(index)
                } else {
                    Place::Info
                };
                self.places.extend(load.result_id.map(|id| (id, place)));
                return Ok(None);
            }
            Place::Number(source) => match self.interface.derived.get(&source) {
                Some(&derived) => self.derive(derived)?,
                None => self.parameter(source)?,
            },
            Place::BuiltIn(built_in, axis) => {
                use BuiltIn::{SubgroupId, SubgroupLocalInvocationId, SubgroupSize};
                self.uses_planes |= matches!(
                    built_in,
                    SubgroupId | SubgroupLocalInvocationId | SubgroupSize
                );
                match built_in {
                    // A kernel's own would be less in a group's last sub-group.
                    SubgroupSize => self.out.word(PLANE),
                    _ => self.out.built_in(built_in, axis),
                }
            }
            place => return Err(unsupported(format_args!("a load of {place:?}"))),
        }))
    }

    fn derive(&mut self, derived: Derived) -> Result<Word> {
        let word = self.out.integer(32);
        Ok(match derived {
            Derived::BuiltIn(built_in, axis) => self.out.built_in(built_in, axis),
            Derived::GroupItems => {
                let [x, y, z] =
                    [0, 1, 2].map(|axis| self.out.built_in(BuiltIn::WorkgroupSize, Some(axis)));
                let layer = self.out.emit(Op::IMul, word, &[x, y]);
                self.out.emit(Op::IMul, word, &[layer, z])
            }
            Derived::Length { buffer, stride } => {
                let (buffer, out) = (self.parameter(Source::Buffer(buffer))?, &mut self.out);
                let bytes = out.extent_of(buffer);
                let (long, stride, most) = (
                    out.integer(64),
                    out.long(stride as u64),
                    out.long(u32::MAX.into()),
                );
                let elements = out.emit(Op::UDiv, long, &[bytes, stride]);
                let elements = out.call(CLOp::u_min, long, &[elements, most]);
                out.emit(Op::UConvert, word, &[elements])
            }
        })
    }
}
