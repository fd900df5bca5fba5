//! SPIR-V's values as lists of scalars, and checked access to an instruction's operands.

use std::rc::Rc;

use super::{Lanes, Lowerer};
use crate::binary::Id;
use crate::error::{Result, invalid, unsupported};
use crate::read::types::{IMAGE_BYTES, Shape};
use crate::translate::ir::{Builder, Op, Ty, Value};
use crate::{Scalar, limits};

/// One scalar of a type, and where it lies in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub ty: Ty,
    pub offset: u64,
}

/// A value whose scalars match the leaves of its type.
#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub ty: Id,
    pub lanes: Lanes,
}

/// The fields that `Image::to_bytes` writes.
const IMAGE_FIELDS: [(Ty, u64); 7] = [
    (Ty::Ptr, 0),
    (Ty::I64, 8),
    (Ty::I64, 16),
    (Ty::I32, 24),
    (Ty::I32, 28),
    (Ty::I32, 32),
    (Ty::I32, 36),
];

impl Lowerer<'_> {
    pub(super) fn leaves(&mut self, ty: Id) -> Result<Rc<[Leaf]>> {
        if let Some(leaves) = self.leaves.get(&(self.module_index, ty)) {
            self.budget.spend(leaves.len())?;
            return Ok(leaves.clone());
        }
        let mut leaves = Vec::new();
        self.collect_leaves(ty, 0, &mut leaves)?;
        let leaves: Rc<[Leaf]> = leaves.into();
        self.leaves.insert((self.module_index, ty), leaves.clone());
        Ok(leaves)
    }

    fn collect_leaves(&self, ty: Id, offset: u64, leaves: &mut Vec<Leaf>) -> Result<()> {
        self.budget.spend(8)?;
        if leaves.len() > limits::VALUE_SCALARS {
            return Err(unsupported!(
                "a value has more than {} scalars",
                limits::VALUE_SCALARS
            ));
        }
        let mut push = |ty, at| {
            leaves.push(Leaf {
                ty,
                offset: offset + at,
            })
        };
        match self.module.types.get(ty)?.shape {
            Shape::Void => {}
            Shape::Bool => push(Ty::Bool, 0),
            Shape::Number(Scalar::Float) => push(Ty::F32, 0),
            Shape::Number(Scalar::Double) => push(Ty::F64, 0),
            Shape::Number(scalar) => push(Ty::integer(scalar.size() as u64), 0),
            Shape::Pointer { .. } => push(Ty::Ptr, 0),
            Shape::Event => push(Ty::I64, 0),
            Shape::Sampler => push(Ty::I32, 0),
            Shape::Image(_) => IMAGE_FIELDS.iter().for_each(|&(ty, at)| push(ty, at)),
            Shape::SampledImage(_) => {
                IMAGE_FIELDS.iter().for_each(|&(ty, at)| push(ty, at));
                push(Ty::I32, IMAGE_BYTES);
            }
            Shape::Opaque(op) => return Err(unsupported!("values of Op{op:?} are not supported")),
            Shape::Vector { .. } | Shape::Array { .. } | Shape::Struct(_) => {
                for index in 0.. {
                    let Some((member, at)) = self.module.types.member(ty, index)? else {
                        break;
                    };
                    self.collect_leaves(member, offset + at, leaves)?;
                }
            }
        }
        Ok(())
    }

    /// The number type of a scalar or of a vector's lanes.
    pub(super) fn number(&self, ty: Id) -> Result<Scalar> {
        match self.module.types.get(ty)?.shape {
            Shape::Number(scalar) => Ok(scalar),
            Shape::Vector { element, .. } => self.number(element),
            _ => Err(invalid!("%{ty} is not a type of numbers")),
        }
    }

    /// The type of a scalar or of a vector's lanes.
    pub(super) fn lane_type(&mut self, ty: Id) -> Result<Ty> {
        Ok(self
            .leaves(ty)?
            .first()
            .ok_or_else(|| invalid!("%{ty} has no values"))?
            .ty)
    }

    pub(super) fn typed(&mut self, ty: Id, lanes: Lanes) -> Result<Operand> {
        let leaves = self.leaves(ty)?;
        if !lanes
            .iter()
            .map(|&lane| self.b.ty(lane))
            .eq(leaves.iter().map(|leaf| leaf.ty))
        {
            return Err(invalid!(
                "a value does not have the type %{ty} that it should"
            ));
        }
        Ok(Operand { ty, lanes })
    }

    pub(super) fn zeros(&mut self, ty: Id) -> Result<Lanes> {
        Ok(self
            .leaves(ty)?
            .iter()
            .map(|leaf| self.b.constant(leaf.ty, 0))
            .collect())
    }

    pub(super) fn operand(&mut self, id: Id) -> Result<Operand> {
        let operand = match self.results.get(&id) {
            Some(operand) if self.constant_depth == 0 => operand.clone(),
            _ => self.constant(id)?,
        };
        self.budget.spend(operand.lanes.len())?;
        Ok(operand)
    }

    pub(super) fn lanes(&mut self, id: Id) -> Result<Lanes> {
        Ok(self.operand(id)?.lanes)
    }

    pub(super) fn scalar(&mut self, id: Id) -> Result<Value> {
        match self.lanes(id)?[..] {
            [value] => Ok(value),
            _ => Err(invalid!("%{id} is not a scalar")),
        }
    }

    pub(super) fn pointer(&mut self, id: Id) -> Result<Value> {
        let pointer = self.scalar(id)?;
        if self.b.ty(pointer) != Ty::Ptr {
            return Err(invalid!("%{id} is not a pointer"));
        }
        Ok(pointer)
    }

    /// The value of an operand that must be a constant, such as a scope.
    pub(super) fn known(&mut self, id: Id) -> Result<u64> {
        let value = self.scalar(id)?;
        self.b
            .function
            .bits(value)
            .ok_or_else(|| unsupported!("%{id} must be a constant"))
    }

    pub(super) fn integers(&mut self, id: Id) -> Result<Lanes> {
        let operand = self.operand(id)?;
        if self.number(operand.ty)?.is_float() {
            return Err(invalid!("%{id} is not an integer"));
        }
        Ok(operand.lanes)
    }

    /// A scalar integer at the width of `ty`, taken as unsigned.
    pub(super) fn integer(&mut self, id: Id, ty: Ty) -> Result<Value> {
        let value = self.integers(id)?[0];
        Ok(self.b.resize(value, ty, false))
    }

    /// The lanes of a floating-point operand, with halves widened to floats.
    pub(super) fn floats(&mut self, id: Id) -> Result<Lanes> {
        let Operand { ty, lanes } = self.operand(id)?;
        if !self.number(ty)?.is_float() {
            return Err(invalid!("%{id} is not a floating-point number"));
        }
        Ok(lanes
            .into_iter()
            .map(|lane| widen_half(&mut self.b, lane))
            .collect())
    }

    /// Rounds floating-point results to halves if `ty` is made of those.
    pub(super) fn narrow(&mut self, ty: Id, lanes: Lanes) -> Result<Lanes> {
        if self.number(ty)? != Scalar::Half {
            return Ok(lanes);
        }
        Ok(lanes
            .into_iter()
            .map(|lane| self.b.emit(Op::Pure("to_half"), Ty::I16, &[lane]))
            .collect())
    }

    /// Applies `each` lane by lane. A scalar operand is repeated for every lane.
    pub(super) fn map<const N: usize>(
        &mut self,
        operands: [Lanes; N],
        mut each: impl FnMut(&mut Builder, [Value; N]) -> Value,
    ) -> Result<Lanes> {
        let count = operands.iter().map(Vec::len).max().unwrap_or(0);
        if operands
            .iter()
            .any(|lanes| lanes.len() != count && lanes.len() != 1)
        {
            return Err(invalid!(
                "the operands differ in their number of components"
            ));
        }
        let lane = |index| operands.each_ref().map(|lanes| lanes[index % lanes.len()]);
        Ok((0..count)
            .map(|index| each(&mut self.b, lane(index)))
            .collect())
    }
}

/// A floating-point lane as something to compute with: halves are held as their bits.
pub(super) fn widen_half(b: &mut Builder, lane: Value) -> Value {
    if b.ty(lane) == Ty::I16 {
        b.emit(Op::Pure("from_half"), Ty::F32, &[lane])
    } else {
        lane
    }
}
