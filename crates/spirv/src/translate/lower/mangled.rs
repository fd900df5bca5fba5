//! Calls to the built-ins that clang leaves as imports.

use spirv::Op as Spv;

use super::{Lanes, Lowerer};
use crate::binary::Instruction;
use crate::error::Result;
use crate::read::mangled::Mangled;
use crate::translate::ir::Scope;

impl Lowerer<'_> {
    pub(super) fn mangled(&mut self, built_in: Mangled, inst: Instruction<'_>) -> Result<Lanes> {
        let (result, first) = (inst.word(0)?, inst.word(3)?);
        Ok(match built_in {
            Mangled::Atomic(op, ordered) => {
                let (ty, values) = (self.lane_type(result)?, self.concatenate(inst.rest(4))?);
                vec![self.atomic_operation(op, first, ty, &values, ordered)?]
            }
            Mangled::Fence => {
                self.fence();
                Vec::new()
            }
            Mangled::SubGroupBarrier => {
                self.b.barrier(Scope::SubGroup);
                Vec::new()
            }
            Mangled::CastTo(class) => {
                let pointer = self.pointer(first)?;
                vec![self.cast_to(pointer, class)]
            }
            Mangled::FenceFlags => {
                let pointer = self.pointer(first)?;
                vec![self.fence_flags(pointer)]
            }
            Mangled::ToFloat(op, rounding) => self.convert_to_float(op, result, first, rounding)?,
            Mangled::ImageChannelOrder => {
                vec![self.image_format(Spv::ImageQueryOrder, first, true)?]
            }
            Mangled::ImageChannelType => {
                vec![self.image_format(Spv::ImageQueryFormat, first, true)?]
            }
            Mangled::ReadImage => match *inst.rest(4) {
                [sampler, coordinate] => {
                    let sampler = self.scalar(sampler)?;
                    self.read_image(result, first, Some(sampler), coordinate)?
                }
                _ => self.read_image(result, first, None, inst.word(4)?)?,
            },
            Mangled::WriteImage => {
                self.write_image(first, inst.word(4)?, inst.word(5)?)?;
                Vec::new()
            }
        })
    }
}
