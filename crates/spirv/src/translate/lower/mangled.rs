//! Calls to the built-ins that clang leaves as imports.

use spirv::Op as Spv;

use super::atomic::fence;
use super::{Lanes, Lowerer};
use crate::binary::Instruction;
use crate::error::Result;
use crate::read::mangled::Mangled;
use crate::translate::ir::{Binary, Compare, Scope, Ty};

impl Lowerer<'_> {
    pub(super) fn mangled(&mut self, built_in: Mangled, inst: Instruction<'_>) -> Result<Lanes> {
        let (result, first) = (inst.word(0)?, inst.word(3));
        Ok(match built_in {
            Mangled::Intrinsic(intrinsic) => self.intrinsic(intrinsic, result, inst.rest(3))?,
            Mangled::Atomic(op, ordered) => {
                let (ty, values) = (self.lane_type(result)?, self.concatenate(inst.rest(4))?);
                vec![self.atomic_operation(op, first?, ty, &values, ordered)?]
            }
            Mangled::Fence => {
                fence(&mut self.b);
                Vec::new()
            }
            Mangled::SubGroupBarrier => {
                let scope = match inst.word(4) {
                    Ok(id) => self.integer(id, Ty::I32)?,
                    Err(_) => self.b.constant(Ty::I32, 0),
                };
                // OpenCL C numbers the scope of a device 2, and that of all devices 3.
                let halved = self.b.immediate(Binary::LShr, scope, 1);
                let one = self.b.like(halved, 1);
                let is_wider = self.b.compare(Compare::Eq, halved, one);
                self.fenced_barrier(Scope::SubGroup, is_wider);
                Vec::new()
            }
            Mangled::CastTo(class) => {
                let pointer = self.pointer(first?)?;
                vec![self.cast_to(pointer, class)]
            }
            Mangled::FenceFlags => {
                let pointer = self.pointer(first?)?;
                vec![self.fence_flags(pointer)]
            }
            Mangled::ToFloat(op, rounding) => {
                self.convert_to_float(op, result, first?, rounding)?
            }
            Mangled::ImageChannelOrder => {
                vec![self.image_format(Spv::ImageQueryOrder, first?, true)?]
            }
            Mangled::ImageChannelType => {
                vec![self.image_format(Spv::ImageQueryFormat, first?, true)?]
            }
            Mangled::ReadImage => match *inst.rest(4) {
                [sampler, coordinate] => {
                    let sampler = self.scalar(sampler)?;
                    self.read_image(result, first?, Some(sampler), coordinate)?
                }
                _ => self.read_image(result, first?, None, inst.word(4)?)?,
            },
            Mangled::WriteImage => {
                self.write_image(first?, inst.word(4)?, inst.word(5)?)?;
                Vec::new()
            }
        })
    }
}
