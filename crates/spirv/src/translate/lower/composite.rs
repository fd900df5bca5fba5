//! Building composites and taking them apart, which only rearranges lists of scalars.

use std::ops::Range;

use spirv::Op as Spv;

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid};
use crate::translate::ir::Compare;

impl Lowerer<'_> {
    pub(super) fn composite(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (x, y) = (inst.word(2), inst.word(3));
        Ok(Some(match op {
            Spv::Undef => self.zeros(inst.word(0)?)?,
            Spv::CopyObject | Spv::CopyLogical | Spv::ExpectKHR => self.lanes(x?)?,
            Spv::CompositeConstruct => self.concatenate(inst.rest(2))?,
            Spv::CompositeExtract => {
                let whole = self.operand(x?)?;
                whole.lanes[self.span(whole.ty, inst.rest(3))?].to_vec()
            }
            Spv::CompositeInsert => {
                let (part, mut whole) = (self.lanes(x?)?, self.operand(y?)?);
                whole.lanes.splice(self.span(whole.ty, inst.rest(4))?, part);
                whole.lanes
            }
            Spv::VectorShuffle => {
                let both = self.concatenate(&[x?, y?])?;
                let ty = self.lane_type(inst.word(0)?)?;
                let undefined = self.b.constant(ty, 0);
                let lane = |&index: &u32| both.get(index as usize).copied().unwrap_or(undefined);
                inst.rest(4).iter().map(lane).collect()
            }
            Spv::VectorExtractDynamic => {
                let (lanes, index) = (self.lanes(x?)?, self.scalar(y?)?);
                self.b.choose(index, &lanes).into_iter().collect()
            }
            Spv::VectorInsertDynamic => {
                let (lanes, new, index) = (
                    self.lanes(x?)?,
                    self.scalar(y?)?,
                    self.scalar(inst.word(4)?)?,
                );
                let positions = (0..lanes.len())
                    .map(|at| self.b.like(index, at as u64))
                    .collect();
                self.map([lanes, positions], |b, [old, position]| {
                    let here = b.compare(Compare::Eq, index, position);
                    b.select(here, new, old)
                })?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn concatenate(&mut self, parts: &[Id]) -> Result<Lanes> {
        Ok(parts
            .iter()
            .map(|&part| self.lanes(part))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// The scalars of the member that `path` leads to.
    fn span(&mut self, ty: Id, path: &[u32]) -> Result<Range<usize>> {
        let (mut member, mut offset) = (ty, 0);
        for &index in path {
            let (inner, at) = self
                .module
                .types
                .member(member, index.into())?
                .ok_or_else(|| invalid!("there is no member {index}"))?;
            (member, offset) = (inner, offset + at);
        }
        let start = self
            .leaves(ty)?
            .partition_point(|leaf| leaf.offset < offset);
        Ok(start..start + self.leaves(member)?.len())
    }
}
