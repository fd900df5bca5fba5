//! The instructions of `OpenCL.std`. None that takes a pointer is passed on with it.

use spirv::{FPRoundingMode, Op as Spv, OpenclStd100Op as Cl};

use super::memory::Pointer;
use super::values::{Leaf, TypeTest, expect};
use super::{Lowerer, Parts};
use crate::Scalar;
use crate::binary::{Id, Instruction};
use crate::check::ir::{Op, Ty, Value};
use crate::error::{Result, invalid, unsupported};
use crate::limits;

/// The number of operands of a function that takes and returns one type, and the test for that type.
fn rule(op: Cl) -> Option<(usize, TypeTest)> {
    use Cl::*;
    let is_single = |ty: Ty| ty.element() == Ty::Number(Scalar::Float, 1);
    Some(match op {
        acos | acosh | acospi | asin | asinh | asinpi | atan | atanh | atanpi | cbrt | ceil
        | cos | cosh | cospi | erfc | erf | exp | exp2 | exp10 | expm1 | fabs | floor | lgamma
        | log | log2 | log10 | log1p | logb | rint | round | rsqrt | sin | sinh | sinpi | sqrt
        | tan | tanh | tanpi | tgamma | trunc | degrees | radians | sign | native_cos
        | native_exp | native_exp2 | native_exp10 | native_log | native_log2 | native_log10
        | native_recip | native_rsqrt | native_sin | native_sqrt | native_tan => (1, Ty::is_float),
        half_cos | half_exp | half_exp2 | half_exp10 | half_log | half_log2 | half_log10
        | half_recip | half_rsqrt | half_sin | half_sqrt | half_tan => (1, is_single),
        atan2 | atan2pi | copysign | fdim | fmax | fmin | fmod | hypot | maxmag | minmag
        | nextafter | pow | powr | remainder | step | native_divide | native_powr | fmax_common
        | fmin_common => (2, Ty::is_float),
        half_divide | half_powr => (2, is_single),
        fma | mad | fclamp | mix | smoothstep => (3, Ty::is_float),
        normalize | fast_normalize => (1, |ty| ty.is_float() && ty.lanes() <= 4),
        cross => (2, |ty| ty.is_float() && (3..=4).contains(&ty.lanes())),
        u_abs | clz | ctz | popcount => (1, Ty::is_integer),
        s_abs_diff | u_abs_diff | s_add_sat | u_add_sat | s_hadd | u_hadd | s_rhadd | u_rhadd
        | s_mul_hi | u_mul_hi | rotate | s_sub_sat | u_sub_sat | s_min | u_min | s_max | u_max => {
            (2, Ty::is_integer)
        }
        s_mad_hi | u_mad_hi | s_mad_sat | u_mad_sat => (3, Ty::is_integer),
        bitselect => (3, |ty| !ty.is_bool()),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn extended(&mut self, inst: Instruction<'_>) -> Result<Parts> {
        let ty = inst.word(0)?;
        let Some(op) = self.module.extended(inst)? else {
            return self.zeros(ty);
        };
        let parts = match (op, inst.rest(4)) {
            (Cl::prefetch, _) => Ok(Vec::new()),
            (Cl::printf, ids) => self.print(ids).map(|value| vec![value]),
            (
                Cl::vstoren
                | Cl::vstore_half
                | Cl::vstore_half_r
                | Cl::vstore_halfn
                | Cl::vstore_halfn_r
                | Cl::vstorea_halfn
                | Cl::vstorea_halfn_r,
                &[data, index, pointer, ref mode @ ..],
            ) => self
                .store_vector(op, data, [index, pointer], mode)
                .map(|()| Vec::new()),
            (_, ids) => self
                .function(op, self.plain_type(ty)?, ids)
                .map(|value| vec![value]),
        };
        parts.map_err(|error| error.within(format_args!("{op:?}")))
    }

    fn values_of(&mut self, ids: &[Id], ty: Ty) -> Result<Vec<Value>> {
        ids.iter().map(|&id| self.value_of(id, ty)).collect()
    }

    /// A function whose result is of type `ty`.
    pub(super) fn function(&mut self, op: Cl, ty: Ty, ids: &[Id]) -> Result<Value> {
        let ints = Ty::U32.with_lanes(ty.lanes());
        let args = match (op, ids) {
            _ if let Some((count, takes)) = rule(op) => {
                // Some of LLVM's intrinsics have a last operand that says what is undefined.
                expect(ids.len() >= count && takes(ty))?;
                self.values_of(&ids[..count], ty)?
            }
            (Cl::ldexp | Cl::pown | Cl::rootn, &[x, n]) if ty.is_float() => {
                vec![self.value_of(x, ty)?, self.value_of(n, ints)?]
            }
            (Cl::nan, &[x]) if ty.is_float() => vec![self.value_of(x, ty.as_integers())?],
            (Cl::select, &[no, yes, mask]) if !ty.is_bool() => [
                self.values_of(&[no, yes], ty)?,
                self.values_of(&[mask], ty.as_integers())?,
            ]
            .concat(),
            (Cl::ilogb | Cl::length | Cl::fast_length, &[x])
            | (Cl::distance | Cl::fast_distance, &[x, _]) => {
                let x = self.value(x)?;
                let of = self.f[x].ty;
                expect(
                    of.is_float()
                        && match op {
                            Cl::ilogb => ty == ints && of.lanes() == ty.lanes(),
                            _ => ty == of.element() && of.lanes() <= 4,
                        },
                )?;
                self.values_of(ids, of)?
            }
            (Cl::s_upsample | Cl::u_upsample, [_, _]) if ty.is_integer() && ty.bits() > 8 => self
                .values_of(
                ids,
                Ty::integer(ty.element().bytes() / 2).with_lanes(ty.lanes()),
            )?,
            (Cl::shuffle, &[x, mask]) | (Cl::shuffle2, &[x, _, mask]) => {
                let (x, vectors) = (self.value(x)?, &ids[..ids.len() - 1]);
                let of = self.f[x].ty;
                let is_shape = |ty: Ty| !ty.is_bool() && ty.lanes() > 1 && ty.lanes() != 3;
                expect(is_shape(of) && is_shape(ty) && of.element() == ty.element())?;
                let (mask, count) = (
                    self.value_of(mask, ty.as_integers())?,
                    u64::from(of.lanes()),
                );
                let mask =
                    self.f
                        .immediate(Spv::BitwiseAnd, mask, count * vectors.len() as u64 - 1);
                [self.values_of(vectors, of)?, vec![mask]].concat()
            }
            (Cl::fract | Cl::modf | Cl::sincos, &[x, pointer]) => {
                return self.two_results(op, [ty, ty], &[x], pointer);
            }
            (Cl::frexp | Cl::lgamma_r, &[x, pointer]) => {
                return self.two_results(op, [ty, ints], &[x], pointer);
            }
            (Cl::remquo, &[x, y, pointer]) => {
                return self.two_results(op, [ty, ints], &[x, y], pointer);
            }
            (
                Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn,
                &[index, pointer, ..],
            ) => {
                return self.load_vector(op, ty, [index, pointer]);
            }
            _ => return self.integer_function(op, ty, ids),
        };
        Ok(self.f.emit(Op::Extended(op), ty, &args))
    }

    /// The functions that leave some results open, in terms that don't.
    fn integer_function(&mut self, op: Cl, ty: Ty, ids: &[Id]) -> Result<Value> {
        expect(ty.is_integer())?;
        let ids = if op == Cl::s_abs {
            &ids[..ids.len().min(1)]
        } else {
            ids
        };
        Ok(match (op, &self.values_of(ids, ty)?[..]) {
            (Cl::s_abs, &[x]) => {
                let zero = self.f.zero(ty);
                let (is_negative, negated) = (
                    self.f.binary(Spv::SLessThan, x, zero),
                    self.f.binary(Spv::ISub, zero, x),
                );
                self.f.select(is_negative, negated, x)
            }
            (Cl::s_clamp | Cl::u_clamp, &[x, least, most]) => {
                let (max, min) = match op {
                    Cl::s_clamp => (Cl::s_max, Cl::s_min),
                    _ => (Cl::u_max, Cl::u_min),
                };
                let raised = self.f.emit(Op::Extended(max), ty, &[x, least]);
                self.f.emit(Op::Extended(min), ty, &[raised, most])
            }
            (Cl::s_mul24 | Cl::u_mul24, &[x, y]) => self.f.binary(Spv::IMul, x, y),
            (Cl::s_mad24 | Cl::u_mad24, &[x, y, z]) => {
                let product = self.f.binary(Spv::IMul, x, y);
                self.f.binary(Spv::IAdd, product, z)
            }
            _ => return Err(invalid!("its operands are not those that it takes")),
        })
    }

    /// Returns one result, and stores the other through a pointer.
    fn two_results(
        &mut self,
        op: Cl,
        [ty, other]: [Ty; 2],
        ids: &[Id],
        pointer: Id,
    ) -> Result<Value> {
        expect(ty.is_float())?;
        let (args, (pointer, _)) = (self.values_of(ids, ty)?, self.pointer(pointer)?);
        let written = self.f.emit(Op::Written(op), other, &args);
        self.store_leaf(
            pointer,
            Leaf::data(other, 0),
            written,
            other.element().bytes(),
            false,
        );
        Ok(self.f.emit(Op::Returned(op, other), ty, &args))
    }

    /// Where a `vload` or `vstore` of a `ty` goes, what is there, and the alignment that it needs.
    fn vector_place(
        &mut self,
        op: Cl,
        ty: Ty,
        [index, pointer]: [Id; 2],
    ) -> Result<(Pointer, Leaf, u64)> {
        let is_plain = matches!(op, Cl::vloadn | Cl::vstoren);
        expect(if is_plain {
            !ty.is_bool()
        } else {
            ty.is_float() && ty.bits() > 16
        })?;
        let stored = if is_plain {
            ty
        } else {
            Ty::Number(Scalar::Int16, ty.lanes())
        };
        let (size, align) = match op {
            Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r => (
                stored.bytes().next_power_of_two(),
                stored.bytes().next_power_of_two(),
            ),
            _ => (stored.bytes(), stored.element().bytes()),
        };
        let (index, (start, _)) = (self.integer(index, Ty::U64, false)?, self.pointer(pointer)?);
        Ok((
            self.advance(start, index, size),
            Leaf::data(stored, 0),
            align,
        ))
    }

    fn load_vector(&mut self, op: Cl, ty: Ty, place: [Id; 2]) -> Result<Value> {
        let (pointer, leaf, align) = self.vector_place(op, ty, place)?;
        let loaded = self.load_leaf(pointer, leaf, align, false);
        if op == Cl::vloadn {
            return Ok(loaded);
        }
        let floats = self.f.emit(
            Op::FromHalves,
            Ty::Number(Scalar::Float, ty.lanes()),
            &[loaded],
        );
        self.convert(Spv::FConvert, floats, ty, None, false)
    }

    fn store_vector(&mut self, op: Cl, data: Id, place: [Id; 2], mode: &[u32]) -> Result<()> {
        let mut data = self.value(data)?;
        let (pointer, leaf, align) = self.vector_place(op, self.f[data].ty, place)?;
        if op != Cl::vstoren {
            let rounding = mode.first().copied().and_then(FPRoundingMode::from_u32);
            data = self.f.emit(Op::ToHalves(rounding), leaf.ty, &[data]);
        }
        self.store_leaf(pointer, leaf, data, align, false);
        Ok(())
    }

    /// The format is checked against the arguments once their objects are known.
    fn print(&mut self, ids: &[Id]) -> Result<Value> {
        // Finding the objects of its pointers takes a level of recursion for each.
        if ids.len() > limits::PARAMETERS {
            let most = limits::PARAMETERS;
            return Err(unsupported!("it has more than {most} arguments"));
        }
        let mut args = Vec::new();
        for &id in ids {
            match self.pointer(id) {
                Ok((pointer, _)) => args.extend(Parts::from(pointer)),
                Err(_) => args.push(self.value(id)?),
            }
        }
        expect(
            args.first()
                .is_some_and(|&format| self.f[format].ty == Ty::Object),
        )?;
        Ok(self.f.emit(Op::Print, Ty::U32, &args))
    }
}
