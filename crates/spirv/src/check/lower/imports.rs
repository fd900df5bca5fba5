//! Calls of functions that no module defines: the trap, LLVM's intrinsics, and the built-ins that
//! clang leaves as imports. Any other import is refused, since a driver might supply anything.

use spirv::{MemorySemantics, Op as Spv, Scope};

use super::values::expect;
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::Extent;
use crate::check::ir::{Exit, Kind, Op, Ty, Value};
use crate::error::{Result, unsupported};
use crate::link::Symbol;
use crate::read::intrinsic::Intrinsic;
use crate::read::mangled::Mangled;

/// What `__builtin_trap` calls in a module from the build helper, and in others.
const TRAPS: [&str; 2] = ["__async_ze_trap", "llvm.trap"];

/// The function whose calls give the bytes behind a kernel's pointer parameter, whatever its body does.
const EXTENT: &str = "__async_ze_extent";

impl Lowerer<'_> {
    /// Lowers a call, unless it is one to inline.
    pub(super) fn built_in_call(
        &mut self,
        (module, id): Symbol,
        inst: Instruction<'_>,
    ) -> Result<Option<Parts>> {
        let module = self.program.modules[module];
        let (name, result, ids) = (
            module.name(id).unwrap_or_default(),
            inst.word(0)?,
            inst.rest(3),
        );
        if TRAPS.contains(&name) {
            let origin = self.origin();
            self.f.end(Exit::Trap(origin), Vec::new());
            self.f.at = self.f.add_block();
            return self.zeros(result).map(Some);
        }
        if let (EXTENT, &[pointer]) = (name, ids) {
            return self.extent(pointer, result).map(|bytes| Some(vec![bytes]));
        }
        let Some(import) = module.decorations(id).import() else {
            return match Intrinsic::wrapped_by(name) {
                Some(intrinsic) => self.intrinsic(intrinsic, result, ids),
                None => Ok(None),
            };
        };
        let parts = match Mangled::recognize(import) {
            Some(built_in) => self.mangled(built_in, result, ids)?,
            None => None,
        };
        let parts =
            parts.ok_or_else(|| unsupported!("it imports {import:?}, which no module exports"))?;
        Ok(Some(parts))
    }

    fn extent(&mut self, pointer: Id, result: Id) -> Result<Value> {
        expect(self.plain_type(result)? == Ty::U64)?;
        let (pointer, _) = self.pointer(pointer)?;
        let object = (self.f.object(pointer.object))
            .filter(|&object| matches!(self.f.objects[object].kind, Kind::Parameter(..)))
            .ok_or_else(|| unsupported!("{EXTENT} takes one of the kernel's parameters"))?;
        let word = self.f.leaf(Op::Extent(object), Ty::U64);
        Ok(self.f.immediate(Spv::BitwiseAnd, word, !Extent::READ_ONLY))
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, result: Id, ids: &[Id]) -> Result<Option<Parts>> {
        Ok(Some(match (intrinsic, ids) {
            (Intrinsic::Hint, _) => self.zeros(result)?,
            (Intrinsic::Extended(op), _) => {
                vec![self.function(op, self.plain_type(result)?, ids)?]
            }
            (Intrinsic::Unary(Spv::CopyObject), &[x, ..]) => self.operand(x)?.parts,
            (Intrinsic::Unary(Spv::BitReverse), _) => vec![self.regular(Spv::BitReverse, ids)?],
            (Intrinsic::Unary(op), &[x]) => {
                let (x, ty) = (self.value(x)?, self.plain_type(result)?);
                vec![self.convert(op, x, ty, None, true)?]
            }
            (Intrinsic::WithOverflow { op, signed: false }, &[x, y]) => {
                let op = match op {
                    Spv::IAdd => Spv::IAddCarry,
                    Spv::ISub => Spv::ISubBorrow,
                    _ => Spv::UMulExtended,
                };
                let parts = self.with_high_part(op, x, y)?;
                vec![parts[0], self.f.immediate(Spv::INotEqual, parts[1], 0)]
            }
            _ => return Ok(None),
        }))
    }

    /// The device's scope, and either all ordering or none.
    fn widest_ordering(&mut self, orders: bool) -> Vec<Value> {
        let all = MemorySemantics::SEQUENTIALLY_CONSISTENT
            | MemorySemantics::WORKGROUP_MEMORY
            | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        let words = [Scope::Device as u32, if orders { all.bits() } else { 0 }];
        words
            .map(|word| self.f.constant(Ty::U32, word.into()))
            .into()
    }

    fn mangled(&mut self, built_in: Mangled, result: Id, ids: &[Id]) -> Result<Option<Parts>> {
        Ok(Some(match (built_in, ids) {
            (Mangled::Intrinsic(intrinsic), _) => return self.intrinsic(intrinsic, result, ids),
            (Mangled::Atomic(op, orders), &[pointer, ref rest @ ..]) => {
                let mut operands = self.widest_ordering(orders);
                if let Some(&value) = rest.first() {
                    operands.push(self.value(value)?);
                }
                vec![self.atomic_access(op, pointer, self.plain_type(result)?, &operands)?]
            }
            (Mangled::Fence | Mangled::SubGroupBarrier, _) => {
                let ordering = self.widest_ordering(true);
                match built_in {
                    Mangled::Fence => self.f.emit(Op::Fence, Ty::Void, &ordering),
                    _ => self.collective(Spv::ControlBarrier, Scope::Subgroup, Ty::Void, &ordering),
                };
                Vec::new()
            }
            (Mangled::CastTo(class), &[pointer]) => self.cast_to(pointer, class)?,
            (Mangled::FenceFlags, &[pointer]) => vec![self.fence_flag(pointer)?],
            (Mangled::ToFloat(op, rounding), &[x]) => {
                let (x, ty) = (self.value(x)?, self.plain_type(result)?);
                vec![self.convert(op, x, ty, rounding, false)?]
            }
            (Mangled::ReadImage, &[image, ref sampler @ .., at]) => {
                let (image, mut objects) = self.image_operand(image)?;
                if let &[sampler] = sampler {
                    objects.extend(self.operand(sampler)?.parts);
                }
                expect(objects.len() <= 2 && objects.iter().all(|&x| self.f[x].ty == Ty::Object))?;
                vec![self.read_image(self.plain_type(result)?, image, objects, at)?]
            }
            (Mangled::WriteImage, &[image, at, texel]) => {
                self.write_texel(Spv::ImageWrite, [image, at, texel])?;
                Vec::new()
            }
            _ => return Ok(None),
        }))
    }
}
