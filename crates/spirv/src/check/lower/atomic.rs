//! Atomics.

use spirv::Op as Spv;

use super::values::{Leaf, expect};
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::ir::{Action, Ty, Value};
use crate::error::{Result, unsupported};

impl Lowerer<'_> {
    pub(super) fn atomic(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        use Spv::*;
        let (op, values) = match op {
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                (AtomicCompareExchange, inst.rest(6))
            }
            AtomicLoad | AtomicExchange | AtomicIIncrement | AtomicIDecrement | AtomicIAdd
            | AtomicISub | AtomicSMin | AtomicUMin | AtomicSMax | AtomicUMax | AtomicAnd
            | AtomicOr | AtomicXor | AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT
            | AtomicFlagTestAndSet => (op, inst.rest(5)),
            _ => return Ok(None),
        };
        let (pointer, mut operands) = (inst.word(2)?, self.ordering(inst, 3)?);
        if op == AtomicFlagTestAndSet {
            operands.push(self.f.constant(Ty::U32, 1));
            let old = self.atomic_access(AtomicExchange, pointer, Ty::U32, &operands)?;
            return Ok(Some(vec![self.f.immediate(INotEqual, old, 0)]));
        }
        for &value in values {
            operands.push(self.value(value)?);
        }
        let ty = self.plain_type(inst.word(0)?)?;
        Ok(Some(vec![self.atomic_access(op, pointer, ty, &operands)?]))
    }

    pub(super) fn atomic_store(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        let value = match op {
            Spv::AtomicStore => self.value(inst.word(3)?)?,
            _ => self.f.zero(Ty::U32),
        };
        let operands = [self.ordering(inst, 1)?, vec![value]].concat();
        self.atomic_access(Spv::AtomicStore, inst.word(0)?, self.f[value].ty, &operands)?;
        Ok(())
    }

    /// The scope of memory and the semantics, which are the operands from `first` on.
    pub(super) fn ordering(&mut self, inst: Instruction<'_>, first: usize) -> Result<Vec<Value>> {
        let each = (first..first + 2).map(|index| self.integer(inst.word(index)?, Ty::U32, false));
        each.collect()
    }

    /// Does `op` to the `ty` at `pointer`. `operands` are the scope, the semantics and its values.
    pub(super) fn atomic_access(
        &mut self,
        op: Spv,
        pointer: Id,
        ty: Ty,
        operands: &[Value],
    ) -> Result<Value> {
        use Spv::*;
        let (count, is_right) = match op {
            AtomicLoad => (0, !ty.is_bool()),
            AtomicStore | AtomicExchange => (1, !ty.is_bool()),
            AtomicIIncrement | AtomicIDecrement => (0, ty.is_integer()),
            AtomicCompareExchange => (2, ty.is_integer()),
            AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => (1, ty.is_float()),
            _ => (1, ty.is_integer()),
        };
        let values = &operands[2..];
        expect(is_right && ty.lanes() == 1 && values.len() == count)?;
        expect(values.iter().all(|&value| self.f[value].ty == ty))?;
        if ty.bytes() < 4 {
            return Err(unsupported!("atomics are supported on 32 and 64 bits only"));
        }
        let place = (
            Action::Atomic(op),
            self.pointer(pointer)?.0,
            Leaf::data(ty, 0),
        );
        Ok(self.access(place, (ty.bytes(), false), operands))
    }
}
