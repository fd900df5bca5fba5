//! The instructions of `OpenCL.std`. Most become a call, lane by lane, to a helper of their name.

use spirv::{FPRoundingMode, OpenclStd100Op as Cl};

use super::arithmetic::dot;
use super::convert::float_to_float;
use super::values::widen_half;
use super::{Lanes, Lowerer};
use crate::Scalar;
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::translate::Dialect;
use crate::translate::abi::header;
use crate::translate::ir::{Access, Binary, Builder, Op, Ty, Value};
use crate::translate::printf::Tag;

/// Defines a function from an instruction to the name of its helper, which is its own unless given.
macro_rules! helpers {
    ($function:ident: $($same:ident)* $(; $($($other:ident)|+ => $name:literal),*)?) => {
        fn $function(op: Cl) -> Option<&'static str> {
            Some(match op {
                $(Cl::$same => stringify!($same),)*
                $($($(Cl::$other)|+ => $name,)*)?
                _ => return None,
            })
        }
    };
}

helpers!(float_of_one:
    acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf exp exp2
    exp10 expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt sin sinh sinpi sqrt tan
    tanh tanpi tgamma trunc degrees radians sign native_cos native_exp native_exp2 native_exp10
    native_log native_log2 native_log10 native_recip native_rsqrt native_sin native_sqrt native_tan;
    half_cos => "cos", half_exp => "exp", half_exp2 => "exp2", half_exp10 => "exp10",
    half_log => "log", half_log2 => "log2", half_log10 => "log10", half_recip => "native_recip",
    half_rsqrt => "rsqrt", half_sin => "sin", half_sqrt => "sqrt", half_tan => "tan");
helpers!(float_of_two:
    atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder step
    native_divide native_powr;
    fmax_common => "fmax", fmin_common => "fmin", half_divide => "divide", half_powr => "powr");
helpers!(float_of_three: fma mad fclamp mix smoothstep);
helpers!(float_and_integer: ldexp pown rootn);
helpers!(integer_of_one: s_abs u_abs clz ctz popcount);
helpers!(integer_of_two:
    s_abs_diff u_abs_diff s_add_sat u_add_sat s_hadd u_hadd s_rhadd u_rhadd s_mul_hi u_mul_hi rotate
    s_sub_sat u_sub_sat);
helpers!(integer_of_three: s_mad_hi u_mad_hi s_mad_sat u_mad_sat);

impl Lowerer<'_> {
    pub(super) fn extended(&mut self, inst: Instruction<'_>) -> Result<Lanes> {
        let ty = inst.word(0)?;
        let Some(op) = self.module.extended(inst)? else {
            return self.zeros(ty);
        };
        self.opencl(op, ty, inst.rest(4))
    }

    pub(super) fn opencl(&mut self, op: Cl, ty: Id, ids: &[Id]) -> Result<Lanes> {
        let families = [
            Self::float_function,
            Self::integer_function,
            Self::geometry,
            Self::selection,
            Self::vector_access,
        ];
        let lanes = families
            .iter()
            .find_map(|family| family(self, op, ty, ids).transpose());
        lanes
            .unwrap_or_else(|| Err(unsupported!("it is not supported")))
            .map_err(|e| e.within(format_args!("{op:?}")))
    }

    pub(super) fn operands<const N: usize>(
        &mut self,
        ids: &[Id],
        get: fn(&mut Self, Id) -> Result<Lanes>,
    ) -> Result<[Lanes; N]> {
        let operands = ids
            .iter()
            .take(N)
            .map(|&id| get(self, id))
            .collect::<Result<Vec<_>>>()?;
        operands
            .try_into()
            .map_err(|_| invalid!("an operand is missing"))
    }

    pub(super) fn float_helper<const N: usize>(
        &mut self,
        name: &'static str,
        ty: Id,
        ids: &[Id],
    ) -> Result<Lanes> {
        let operands = self.operands::<N>(ids, Self::floats)?;
        let lanes = self.map(operands, |b, args| b.call(name, args))?;
        self.narrow(ty, lanes)
    }

    pub(super) fn integer_helper<const N: usize>(
        &mut self,
        name: &'static str,
        ids: &[Id],
    ) -> Result<Lanes> {
        let operands = self.operands::<N>(ids, Self::integers)?;
        self.map(operands, |b, args| b.call(name, args))
    }

    fn float_function(&mut self, op: Cl, ty: Id, ids: &[Id]) -> Result<Option<Lanes>> {
        let is_half = self.number(ty) == Ok(Scalar::Half);
        let lanes = match op {
            Cl::nextafter if is_half => {
                let operands = self.operands::<2>(ids, Self::lanes)?;
                return self
                    .map(operands, |b, args| b.call("nextafter", args))
                    .map(Some);
            }
            Cl::fma if is_half => {
                let operands = self.operands::<3>(ids, Self::floats)?;
                self.map(operands, |b, args| {
                    let wide = args.map(|arg| float_to_float(b, arg, Scalar::Double, None));
                    b.call("fma", wide)
                })?
            }
            _ if let Some(name) = float_of_one(op) => {
                return self.float_helper::<1>(name, ty, ids).map(Some);
            }
            _ if let Some(name) = float_of_two(op) => {
                return self.float_helper::<2>(name, ty, ids).map(Some);
            }
            _ if let Some(name) = float_of_three(op) => {
                return self.float_helper::<3>(name, ty, ids).map(Some);
            }
            _ if let Some(name) = float_and_integer(op) => {
                let ([x], [_, n]) = (
                    self.operands(ids, Self::floats)?,
                    self.operands(ids, Self::lanes)?,
                );
                self.map([x, n], |b, args| b.call(name, args))?
            }
            Cl::ilogb => {
                let x = self.operands(ids, Self::floats)?;
                self.map(x, |b, [x]| b.emit(Op::Pure("ilogb"), Ty::I32, &[x]))?
            }
            Cl::nan => {
                let leaves = self.leaves(ty)?;
                return Ok(Some(
                    leaves
                        .iter()
                        .map(|leaf| self.b.constant(leaf.ty, leaf.ty.mask() >> 1))
                        .collect(),
                ));
            }
            Cl::fract if is_half => self.two_results::<1>("half_fract", "floor", ty, ids)?,
            Cl::fract => self.two_results::<1>("fract", "floor", ty, ids)?,
            Cl::modf => self.two_results::<1>("modf", "trunc", ty, ids)?,
            Cl::sincos => self.two_results::<1>("sin", "cos", ty, ids)?,
            Cl::frexp => self.two_results::<1>("frexp", "int_frexp", ty, ids)?,
            Cl::lgamma_r => self.two_results::<1>("lgamma", "int_lgamma", ty, ids)?,
            Cl::remquo => self.two_results::<2>("remainder", "int_remquo", ty, ids)?,
            _ => return Ok(None),
        };
        self.narrow(ty, lanes).map(Some)
    }

    /// Returns one helper's result and stores another's, which is an `int` if its name says so.
    fn two_results<const N: usize>(
        &mut self,
        returned: &'static str,
        stored: &'static str,
        ty: Id,
        ids: &[Id],
    ) -> Result<Lanes> {
        let operands = self.operands::<N>(ids, Self::floats)?;
        let pointer = self.pointer(
            *ids.get(N)
                .ok_or_else(|| invalid!("its pointer is missing"))?,
        )?;
        let second = if stored.starts_with("int_") {
            self.map(operands.clone(), |b, args| {
                b.emit(Op::Pure(stored), Ty::I32, &args)
            })?
        } else {
            self.float_helper::<N>(stored, ty, ids)?
        };
        self.store_lanes(pointer, &second, 1);
        self.map(operands, |b, args| b.call(returned, args))
    }

    /// Stores lanes one after another, at an address aligned to `aligned` of them.
    fn store_lanes(&mut self, pointer: Value, lanes: &[Value], aligned: u64) {
        let size = lanes.first().map_or(1, |&lane| self.b.ty(lane).bytes());
        let scalars: Vec<_> = lanes
            .iter()
            .copied()
            .zip((0..).step_by(size as usize))
            .collect();
        self.store_scalars(pointer, &scalars, Access::aligned(size * aligned));
    }

    fn integer_function(&mut self, op: Cl, ty: Id, ids: &[Id]) -> Result<Option<Lanes>> {
        let (first, then) = match op {
            _ if let Some(name) = integer_of_one(op) => {
                return self.integer_helper::<1>(name, ids).map(Some);
            }
            _ if let Some(name) = integer_of_two(op) => {
                return self.integer_helper::<2>(name, ids).map(Some);
            }
            _ if let Some(name) = integer_of_three(op) => {
                return self.integer_helper::<3>(name, ids).map(Some);
            }
            Cl::s_upsample | Cl::u_upsample => {
                let (operands, ty) = (self.operands(ids, Self::integers)?, self.lane_type(ty)?);
                return self
                    .map(operands, |b, [high, low]| {
                        b.join(&[(low, 0), (high, ty.bytes() / 2)], ty)
                    })
                    .map(Some);
            }
            Cl::s_min => (Binary::SMin, None),
            Cl::u_min => (Binary::UMin, None),
            Cl::s_max => (Binary::SMax, None),
            Cl::u_max => (Binary::UMax, None),
            Cl::s_clamp => (Binary::SMax, Some(Binary::SMin)),
            Cl::u_clamp => (Binary::UMax, Some(Binary::UMin)),
            Cl::s_mul24 | Cl::u_mul24 => (Binary::Mul, None),
            Cl::s_mad24 | Cl::u_mad24 => (Binary::Mul, Some(Binary::Add)),
            _ => return Ok(None),
        };
        let operands = self.operands(ids, Self::integers)?;
        let lanes = self.map(operands, |b, [x, y]| b.binary(first, x, y))?;
        let Some(then) = then else {
            return Ok(Some(lanes));
        };
        let [_, _, third] = self.operands(ids, Self::integers)?;
        self.map([lanes, third], |b, [x, y]| b.binary(then, x, y))
            .map(Some)
    }

    fn geometry(&mut self, op: Cl, ty: Id, ids: &[Id]) -> Result<Option<Lanes>> {
        let vector = match op {
            Cl::cross => {
                let [x, y] = self.operands(ids, Self::floats)?;
                if x.len() < 3 || y.len() < 3 {
                    return Err(invalid!("its vectors have fewer than three components"));
                }
                let mut lanes = vec![self.b.like(x[0], 0); x.len()];
                for (lane, (i, j)) in lanes.iter_mut().zip([(1, 2), (2, 0), (0, 1)]) {
                    let [plus, minus] =
                        [(i, j), (j, i)].map(|(i, j)| self.b.binary(Binary::FMul, x[i], y[j]));
                    *lane = self.b.binary(Binary::FSub, plus, minus);
                }
                return self.narrow(ty, lanes).map(Some);
            }
            Cl::distance | Cl::fast_distance => {
                let operands = self.operands(ids, Self::floats)?;
                self.map(operands, |b, [x, y]| b.binary(Binary::FSub, x, y))?
            }
            Cl::length | Cl::fast_length | Cl::normalize | Cl::fast_normalize => {
                let [x] = self.operands(ids, Self::floats)?;
                x
            }
            _ => return Ok(None),
        };
        let b = &mut self.b;
        let lanes = match op {
            Cl::fast_length | Cl::fast_distance => {
                let square = dot(b, &vector, &vector);
                vec![b.call("sqrt", [square])]
            }
            Cl::fast_normalize => normalize(b, &vector),
            _ => {
                let (scaled, largest) = scale(b, &vector, op == Cl::normalize);
                if op == Cl::normalize {
                    normalize(b, &scaled)
                } else {
                    let square = dot(b, &scaled, &scaled);
                    vec![b.call("unscaled_root", [square, largest])]
                }
            }
        };
        self.narrow(ty, lanes).map(Some)
    }

    fn selection(&mut self, op: Cl, _: Id, ids: &[Id]) -> Result<Option<Lanes>> {
        Ok(Some(match op {
            Cl::select => {
                let operands = self.operands::<3>(ids, Self::lanes)?;
                let is_vector = operands[0].len() > 1;
                self.map(operands, |b, [no, yes, mask]| {
                    let chosen = if is_vector {
                        b.is_negative(mask)
                    } else {
                        b.is_nonzero(mask)
                    };
                    b.select(chosen, yes, no)
                })?
            }
            Cl::bitselect => {
                let operands = self.operands::<3>(ids, Self::lanes)?;
                self.map(operands, |b, args| {
                    let [no, yes, mask] = args.map(|arg| b.bits_of(arg));
                    let differing = b.binary(Binary::Xor, no, yes);
                    let flipped = b.binary(Binary::And, differing, mask);
                    let bits = b.binary(Binary::Xor, no, flipped);
                    b.bitcast(bits, b.ty(args[0]))
                })?
            }
            Cl::shuffle | Cl::shuffle2 => {
                let (&mask, vectors) = ids
                    .split_last()
                    .ok_or_else(|| invalid!("an operand is missing"))?;
                let (mask, choices) = (self.integers(mask)?, self.concatenate(vectors)?);
                if !(1..=32).contains(&choices.len()) {
                    return Err(invalid!("its operands are not vectors"));
                }
                self.map([mask], |b, [index]| {
                    let index = b.immediate(Binary::And, index, choices.len() as u64 - 1);
                    b.choose(index, &choices).unwrap_or(index)
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn vector_access(&mut self, op: Cl, ty: Id, ids: &[Id]) -> Result<Option<Lanes>> {
        let is_aligned = matches!(
            op,
            Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r
        );
        let locate = |lowerer: &mut Self, index, pointer, count: usize, lane: Ty| {
            let room = if is_aligned {
                count.next_power_of_two()
            } else {
                count
            } as u64;
            let (index, pointer) = (lowerer.integer(index, Ty::I64)?, lowerer.pointer(pointer)?);
            Ok::<_, crate::Error>((
                lowerer.b.index(pointer, index, room * lane.bytes()),
                if is_aligned { room } else { 1 },
            ))
        };
        Ok(Some(match (op, ids) {
            (
                Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn,
                &[index, pointer, ..],
            ) => {
                let (count, to) = (self.leaves(ty)?.len(), self.number(ty)?);
                let lane = if op == Cl::vloadn {
                    self.lane_type(ty)?
                } else {
                    Ty::I16
                };
                let (start, aligned) = locate(self, index, pointer, count, lane)?;
                let places: Vec<_> = (0..count as u64)
                    .map(|at| (lane, at * lane.bytes()))
                    .collect();
                let lanes =
                    self.load_scalars(start, &places, Access::aligned(aligned * lane.bytes()));
                if op == Cl::vloadn {
                    return Ok(Some(lanes));
                }
                self.map([lanes], |b, [bits]| {
                    let float = widen_half(b, bits);
                    float_to_float(b, float, to, None)
                })?
            }
            (
                Cl::vstoren
                | Cl::vstore_half
                | Cl::vstore_half_r
                | Cl::vstore_halfn
                | Cl::vstore_halfn_r
                | Cl::vstorea_halfn
                | Cl::vstorea_halfn_r,
                &[data, index, pointer, ref mode @ ..],
            ) => {
                let lanes = if op == Cl::vstoren {
                    self.lanes(data)?
                } else {
                    let (floats, mode) = (
                        self.floats(data)?,
                        mode.first().copied().and_then(FPRoundingMode::from_u32),
                    );
                    self.map([floats], |b, [x]| float_to_float(b, x, Scalar::Half, mode))?
                };
                let lane = lanes.first().map_or(Ty::I8, |&lane| self.b.ty(lane));
                let (start, aligned) = locate(self, index, pointer, lanes.len(), lane)?;
                self.store_lanes(start, &lanes, aligned);
                Vec::new()
            }
            // A prefetch would keep a loop over several work-items from becoming vectors.
            (Cl::prefetch, &[pointer, _])
                if self.dialect == Dialect::C && self.group_size == Some([1; 3]) =>
            {
                let address = self.pointer(pointer)?;
                self.b.emit(Op::Effect("prefetch"), Ty::Void, &[address]);
                Vec::new()
            }
            (Cl::prefetch, _) => Vec::new(),
            (Cl::printf, [_, ..]) => vec![self.print(ids)?],
            _ => return Ok(None),
        }))
    }

    /// Makes the record that `Printf::write` reads.
    fn print(&mut self, ids: &[Id]) -> Result<Value> {
        self.facts.prints = true;
        let globals = self.argument(header::GLOBALS, Ty::Ptr);
        let mut words = vec![self.b.bits_of(globals)];
        for &id in ids {
            let floats = self.floats(id);
            let is_float = floats.is_ok();
            let lanes = floats.or_else(|_| self.lanes(id))?;
            if !(1..=16).contains(&lanes.len()) {
                return Err(invalid!("%{id} is neither a scalar nor a vector"));
            }
            let tag = Tag {
                lanes: lanes.len() as u8,
                bytes: self.b.ty(lanes[0]).bytes() as u8,
                is_float,
            };
            words.push(self.b.constant(Ty::I64, tag.to_word()));
            words.extend(lanes.into_iter().map(|lane| self.b.part(lane, 0, Ty::I64)));
        }
        let (buffer, count) = (
            self.argument(header::PRINTF, Ty::Ptr),
            self.b.constant(Ty::I64, words.len() as u64),
        );
        let arguments = [&[buffer, count], &words[..]].concat();
        Ok(self.b.emit(Op::Effect("print"), Ty::I32, &arguments))
    }
}

/// The vector times a power of two that keeps its squares in range, and its largest magnitude.
/// For a `direction`, infinite components count as 1 and hide the others.
fn scale(b: &mut Builder, vector: &[Value], direction: bool) -> (Lanes, Value) {
    let largest = vector.iter().fold(b.like(vector[0], 0), |most, &x| {
        let magnitude = b.call("fabs", [x]);
        b.call("fmax", [most, magnitude])
    });
    let helper = if direction {
        "scaled_direction"
    } else {
        "scaled"
    };
    (
        vector
            .iter()
            .map(|&x| b.call(helper, [x, largest]))
            .collect(),
        largest,
    )
}

fn normalize(b: &mut Builder, vector: &[Value]) -> Lanes {
    let square = dot(b, vector, vector);
    let factor = b.call("unit_factor", [square]);
    vector
        .iter()
        .map(|&x| b.binary(Binary::FMul, x, factor))
        .collect()
}
