//! Building vectors, structs and arrays, taking them apart, and choosing between them.

use std::ops::Range;

use spirv::Op as Spv;

use super::values::expect;
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::ir::{Ty, Value};
use crate::error::{Result, invalid};
use crate::read::types::Shape;

impl Lowerer<'_> {
    pub(super) fn composite(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        let (result, x, y) = (inst.word(0), inst.word(2), inst.word(3));
        Ok(Some(match op {
            Spv::Undef => self.zeros(result?)?,
            Spv::CopyObject | Spv::CopyLogical | Spv::ExpectKHR => self.operand(x?)?.parts,
            Spv::CompositeConstruct => self.construct(result?, inst.rest(2))?,
            Spv::CompositeExtract => {
                let whole = self.operand(x?)?;
                match self.locate(whole.ty, inst.rest(3))? {
                    (span, None) => whole.parts[span].to_vec(),
                    (span, Some(lane)) => vec![self.f.extract(whole.parts[span.start], lane)],
                }
            }
            Spv::CompositeInsert => {
                let mut whole = self.operand(y?)?;
                match self.locate(whole.ty, inst.rest(4))? {
                    (span, None) => drop(whole.parts.splice(span, self.operand(x?)?.parts)),
                    (span, Some(lane)) => {
                        let vector = &mut whole.parts[span.start];
                        let new = self.value_of(x?, self.f[*vector].ty.element())?;
                        *vector = self.f.insert(*vector, lane, new);
                    }
                }
                whole.parts
            }
            Spv::VectorShuffle => vec![self.shuffle(result?, [x?, y?], inst.rest(4))?],
            Spv::VectorExtractDynamic => {
                let (vector, index) = (self.value(x?)?, y?);
                let mut chosen = self.f.zero(self.f[vector].ty.element());
                for (is_here, lane) in self.indexed_lanes(vector, index)? {
                    chosen = self.f.select(is_here, lane, chosen);
                }
                vec![chosen]
            }
            Spv::VectorInsertDynamic => {
                let vector = self.value(x?)?;
                let new = self.value_of(y?, self.f[vector].ty.element())?;
                let lanes = self.indexed_lanes(vector, inst.word(4)?)?.into_iter();
                let lanes: Vec<_> = lanes
                    .map(|(here, old)| self.f.select(here, new, old))
                    .collect();
                vec![self.f.vector(&lanes)]
            }
            Spv::Select => {
                let (condition, yes, no) = (x?, self.operand(y?)?, self.operand(inst.word(4)?)?);
                let (yes, no) = (
                    self.typed(result.clone()?, yes.parts)?,
                    self.typed(result?, no.parts)?,
                );
                let each = yes.parts.into_iter().zip(no.parts).map(|(yes, no)| {
                    let condition = self.value_of(condition, Ty::Bool(self.f[yes].ty.lanes()))?;
                    Ok(self.f.select(condition, yes, no))
                });
                each.collect::<Result<_>>()?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn construct(&mut self, ty: Id, members: &[Id]) -> Result<Parts> {
        let mut parts = Vec::new();
        for &member in members {
            parts.extend(self.operand(member)?.parts);
        }
        let Shape::Vector { .. } = self.module.types.get(ty)?.shape else {
            return Ok(parts);
        };
        let ty = self.plain_type(ty)?;
        expect(
            parts.len() <= 16
                && parts
                    .iter()
                    .all(|&x| self.f[x].ty.element() == ty.element()),
        )?;
        let lanes: Vec<_> = parts.into_iter().flat_map(|x| self.f.lanes(x)).collect();
        expect(lanes.len() == usize::from(ty.lanes()))?;
        Ok(vec![self.f.vector(&lanes)])
    }

    /// The parts of the member that `path` leads to, and the lane if it goes on into a vector.
    fn locate(&mut self, ty: Id, path: &[u32]) -> Result<(Range<usize>, Option<u8>)> {
        let (mut member, mut offset, mut lane) = (ty, 0, None);
        for &index in path {
            let found = self
                .module
                .types
                .member(member, index.into())?
                .filter(|_| lane.is_none());
            let (inner, at) = found.ok_or_else(|| invalid!("there is no member {index}"))?;
            match self.module.types.get(member)?.shape {
                Shape::Vector { .. } => lane = Some(index as u8),
                _ => (member, offset) = (inner, offset + at),
            }
        }
        let start = self
            .leaves(ty)?
            .partition_point(|leaf| leaf.offset < offset);
        Ok((start..start + self.leaves(member)?.len(), lane))
    }

    /// A lane that the instruction leaves undefined is zero.
    fn shuffle(&mut self, result: Id, [x, y]: [Id; 2], indices: &[u32]) -> Result<Value> {
        let (ty, x, y) = (self.plain_type(result)?, self.value(x)?, self.value(y)?);
        let (first, second) = (self.f[x].ty, self.f[y].ty);
        expect([first, second].map(Ty::element) == [ty.element(); 2])?;
        expect(indices.len() == usize::from(ty.lanes()))?;
        let lanes = indices.iter().map(|&index| match u8::try_from(index) {
            Ok(lane) if lane < first.lanes() => self.f.extract(x, lane),
            Ok(lane) if lane - first.lanes() < second.lanes() => {
                self.f.extract(y, lane - first.lanes())
            }
            _ => self.f.zero(ty.element()),
        });
        let lanes: Vec<_> = lanes.collect();
        Ok(self.f.vector(&lanes))
    }

    /// Each lane of a vector, after whether `index` names it. An index past the end names none.
    fn indexed_lanes(&mut self, vector: Value, index: Id) -> Result<Vec<(Value, Value)>> {
        let index = self.value(index)?;
        expect(self.f[index].ty.is_index())?;
        let lanes = (0..).zip(self.f.lanes(vector));
        Ok(lanes
            .map(|(at, lane)| (self.f.immediate(Spv::IEqual, index, at), lane))
            .collect())
    }
}
