//! Conversions, with their rounding modes and saturation.
//!
//! A float that doesn't fit an integer always saturates: SPIR-V leaves that open, and C forbids it.

use spirv::{FPRoundingMode, Op as Spv, StorageClass};

use super::{Lanes, Lowerer};
use crate::Scalar;
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid};
use crate::translate::ir::{Binary, Builder, Compare, Op, Ty, Value};

impl Lowerer<'_> {
    pub(super) fn conversion(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (result, x) = (inst.word(0), inst.word(2));
        let decorations = self.module.decorations(inst.word(1).unwrap_or(0));
        let rounding = decorations.rounding;
        Ok(Some(match op {
            Spv::UConvert | Spv::SConvert | Spv::SatConvertSToU | Spv::SatConvertUToS => {
                let (x, ty) = (self.integers(x?)?, self.lane_type(result?)?);
                let from_signed = matches!(op, Spv::SConvert | Spv::SatConvertSToU);
                let to_signed = matches!(op, Spv::SConvert | Spv::SatConvertUToS);
                let saturated = decorations.saturated || from_signed != to_signed;
                self.map([x], |b, [x]| {
                    let x = if saturated {
                        clamp(b, x, from_signed, ty, to_signed)
                    } else {
                        x
                    };
                    b.resize(x, ty, from_signed)
                })?
            }
            Spv::ConvertFToS | Spv::ConvertFToU => {
                let (x, ty) = (self.floats(x?)?, self.lane_type(result?)?);
                self.map([x], |b, [x]| {
                    float_to_integer(b, x, ty, op == Spv::ConvertFToS, rounding)
                })?
            }
            Spv::ConvertSToF | Spv::ConvertUToF | Spv::FConvert => {
                self.convert_to_float(op, result?, x?, rounding)?
            }
            Spv::ConvertPtrToU | Spv::ConvertUToPtr => {
                let (x, ty) = (self.lanes(x?)?, self.lane_type(result?)?);
                self.map([x], |b, [x]| b.part(x, 0, ty))?
            }
            Spv::PtrCastToGeneric | Spv::GenericCastToPtr => self.lanes(x?)?,
            Spv::GenericCastToPtrExplicit => {
                let (pointer, (class, _)) =
                    (self.pointer(x?)?, self.module.types.pointer(result?)?);
                vec![self.cast_to(pointer, class)]
            }
            Spv::GenericPtrMemSemantics => {
                let pointer = self.pointer(x?)?;
                let flags = self.fence_flags(pointer);
                vec![self.b.immediate(Binary::Shl, flags, 8)]
            }
            Spv::Bitcast => {
                let x = self.lanes(x?)?;
                let types: Vec<Ty> = self.leaves(result?)?.iter().map(|leaf| leaf.ty).collect();
                bitcast(&mut self.b, &x, &types)
                    .ok_or_else(|| invalid!("the types differ in size"))?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn convert_to_float(
        &mut self,
        op: Spv,
        result: Id,
        x: Id,
        rounding: Option<FPRoundingMode>,
    ) -> Result<Lanes> {
        let to = self.number(result)?;
        if op == Spv::FConvert {
            let x = self.floats(x)?;
            return self.map([x], |b, [x]| float_to_float(b, x, to, rounding));
        }
        let x = self.integers(x)?;
        self.map([x], |b, [x]| {
            integer_to_float(b, x, op == Spv::ConvertSToF, to, rounding)
        })
    }

    /// 0 for a pointer to private memory, and else OpenCL's fence flag: 1 for local, 2 for global.
    pub(super) fn fence_flags(&mut self, pointer: Value) -> Value {
        self.b
            .emit(Op::Pure("space"), Ty::I32, &[pointer, self.local_end])
    }

    /// `pointer` if it points into `class`, and else null.
    pub(super) fn cast_to(&mut self, pointer: Value, class: StorageClass) -> Value {
        let flags = self.fence_flags(pointer);
        let wanted = match class {
            StorageClass::Function => 0,
            StorageClass::Workgroup => 1,
            _ => 2,
        };
        let (wanted, null) = (self.b.like(flags, wanted), self.b.like(pointer, 0));
        let inside = self.b.compare(Compare::Eq, flags, wanted);
        self.b.select(inside, pointer, null)
    }
}

/// Limits an integer, at its own width, to what `ty` can hold.
fn clamp(b: &mut Builder, mut x: Value, from_signed: bool, ty: Ty, to_signed: bool) -> Value {
    let from = b.ty(x);
    let most = ty.mask() >> u32::from(to_signed);
    if most < from.mask() >> u32::from(from_signed) {
        x = b.immediate(
            if from_signed {
                Binary::SMin
            } else {
                Binary::UMin
            },
            x,
            most,
        );
    }
    match (from_signed, to_signed) {
        (true, false) => b.immediate(Binary::SMax, x, 0),
        (true, true) if ty.bits() < from.bits() => b.immediate(Binary::SMax, x, !most),
        _ => x,
    }
}

pub(super) fn float_to_integer(
    b: &mut Builder,
    x: Value,
    ty: Ty,
    signed: bool,
    rounding: Option<FPRoundingMode>,
) -> Value {
    let whole = match rounding {
        Some(FPRoundingMode::RTE) => b.call("rint", [x]),
        Some(FPRoundingMode::RTP) => b.call("ceil", [x]),
        Some(FPRoundingMode::RTN) => b.call("floor", [x]),
        Some(FPRoundingMode::RTZ) | None => x,
    };
    match (ty, signed) {
        (Ty::I64, true) => b.emit(Op::Pure("to_s64"), ty, &[whole]),
        (Ty::I64, false) => b.emit(Op::Pure("to_u64"), ty, &[whole]),
        (Ty::I32, false) => b.emit(Op::Pure("to_u32"), ty, &[whole]),
        _ => {
            let wide = b.emit(Op::Pure("to_s32"), Ty::I32, &[whole]);
            let limited = clamp(b, wide, true, ty, signed);
            b.resize(limited, ty, false)
        }
    }
}

/// The mode as the prelude's helpers take it, unless it is the default one.
fn directed(b: &mut Builder, rounding: Option<FPRoundingMode>) -> Option<Value> {
    rounding
        .filter(|&mode| mode != FPRoundingMode::RTE)
        .map(|mode| b.constant(Ty::I32, mode as u64))
}

fn integer_to_float(
    b: &mut Builder,
    x: Value,
    signed: bool,
    to: Scalar,
    rounding: Option<FPRoundingMode>,
) -> Value {
    if to == Scalar::Half {
        // Whatever a float would round is far beyond the largest half.
        let float = integer_to_float(b, x, signed, Scalar::Float, None);
        return float_to_float(b, float, to, rounding);
    }
    let (ty, names) = match to {
        Scalar::Double => (
            Ty::F64,
            ["u_to_f64", "s_to_f64", "u_round_f64", "s_round_f64"],
        ),
        _ => (
            Ty::F32,
            ["u_to_f32", "s_to_f32", "u_round_f32", "s_round_f32"],
        ),
    };
    match directed(b, rounding) {
        None => b.emit(Op::Pure(names[usize::from(signed)]), ty, &[x]),
        Some(mode) => {
            let wide = b.resize(x, Ty::I64, signed);
            b.emit(Op::Pure(names[2 + usize::from(signed)]), ty, &[wide, mode])
        }
    }
}

pub(super) fn float_to_float(
    b: &mut Builder,
    x: Value,
    to: Scalar,
    rounding: Option<FPRoundingMode>,
) -> Value {
    match (to, b.ty(x), directed(b, rounding)) {
        (Scalar::Half, _, None) => b.emit(Op::Pure("to_half"), Ty::I16, &[x]),
        (Scalar::Half, _, Some(mode)) => {
            let wide = float_to_float(b, x, Scalar::Double, None);
            b.emit(Op::Pure("round_half"), Ty::I16, &[wide, mode])
        }
        (Scalar::Double, Ty::F32, _) => b.emit(Op::Pure("widen"), Ty::F64, &[x]),
        (Scalar::Float, Ty::F64, None) => b.emit(Op::Pure("narrow"), Ty::F32, &[x]),
        (Scalar::Float, Ty::F64, Some(mode)) => b.emit(Op::Pure("round_f32"), Ty::F32, &[x, mode]),
        _ => x,
    }
}

/// The bytes of `lanes` as scalars of `types`. Either side's scalars have one size.
fn bitcast(b: &mut Builder, lanes: &[Value], types: &[Ty]) -> Option<Lanes> {
    let (from, to) = (b.ty(*lanes.first()?).bytes(), types.first()?.bytes());
    let size = |count: usize, bytes| count.next_power_of_two() as u64 * bytes;
    if size(lanes.len(), from) != size(types.len(), to) {
        return None;
    }
    // Three lanes take the room of four, and the fourth reads as zero.
    let padding = b.like(lanes[0], 0);
    let lane = |at: u64| lanes.get((at / from) as usize).copied().unwrap_or(padding);
    let each = (0..).step_by(to as usize).zip(types).map(|(at, &ty)| {
        if to <= from {
            return b.part(lane(at), at % from, ty);
        }
        let parts: Vec<_> = (0..to)
            .step_by(from as usize)
            .map(|by| (lane(at + by), by))
            .collect();
        b.join(&parts, ty)
    });
    Some(each.collect())
}
