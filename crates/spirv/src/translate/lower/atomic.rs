//! Atomics and fences.
//!
//! Every atomic has the scope of the device, whatever it asks for: clang gives OpenCL 1's atomics
//! the scope of a work-group, although programs use them across groups.

use spirv::{MemorySemantics, Op as Spv, StorageClass};

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, unsupported};
use crate::translate::ir::{Binary, Builder, Op, Ty, Value};

impl Lowerer<'_> {
    pub(super) fn atomic(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let values = match op {
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => inst.rest(6),
            _ if helper(op).is_some() => inst.rest(5),
            _ => return Ok(None),
        };
        let ordered = self.orders_memory(inst.word(4)?)?;
        let values = self.concatenate(values)?;
        if op == Spv::AtomicFlagTestAndSet {
            let one = self.b.constant(Ty::I32, 1);
            let old = self.atomic_operation(op, inst.word(2)?, Ty::I32, &[one], ordered)?;
            return Ok(Some(vec![self.b.is_nonzero(old)]));
        }
        let ty = self.lane_type(inst.word(0)?)?;
        Ok(Some(vec![self.atomic_operation(
            op,
            inst.word(2)?,
            ty,
            &values,
            ordered,
        )?]))
    }

    pub(super) fn atomic_store(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        let value = match op {
            Spv::AtomicStore => self.scalar(inst.word(3)?)?,
            _ => self.b.constant(Ty::I32, 0),
        };
        let ordered = self.orders_memory(inst.word(2)?)?;
        self.atomic_operation(
            Spv::AtomicExchange,
            inst.word(0)?,
            self.b.ty(value),
            &[value],
            ordered,
        )?;
        Ok(())
    }

    /// Does `op` to the `ty` at `pointer`, and returns what was there.
    pub(super) fn atomic_operation(
        &mut self,
        op: Spv,
        pointer: Id,
        ty: Ty,
        values: &[Value],
        ordered: bool,
    ) -> Result<Value> {
        let name = helper(op).filter(|_| ty.bytes() >= 4);
        let name =
            name.ok_or_else(|| unsupported!("atomics are supported on 32 and 64 bits only"))?;
        let bits = Ty::integer(ty.bytes());
        let operand = |index: usize, lowerer: &mut Self| match values.get(index) {
            Some(&value) => lowerer.b.part(value, 0, bits),
            None => lowerer.b.constant(bits, 1),
        };
        let (mut value, expected) = (operand(0, self), operand(1, self));
        if matches!(op, Spv::AtomicISub | Spv::AtomicIDecrement) {
            value = self.b.immediate(Binary::Mul, value, u64::MAX);
        }
        let pointer_type = self.operand(pointer)?.ty;
        let local = self.module.types.pointer(pointer_type)?.0 == StorageClass::Workgroup;
        let flags = [local, ordered].map(|flag| self.b.constant(Ty::Bool, flag.into()));
        let args = [value, expected, self.pointer(pointer)?, flags[0], flags[1]];
        let old = self.b.emit(Op::Effect(name), bits, &args);
        Ok(self.b.bitcast(old, ty))
    }

    fn orders_memory(&mut self, semantics: Id) -> Result<bool> {
        let orders = MemorySemantics::ACQUIRE
            | MemorySemantics::RELEASE
            | MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let semantics = self.scalar(semantics)?;
        Ok(self
            .b
            .function
            .bits(semantics)
            .is_none_or(|bits| bits & u64::from(orders.bits()) != 0))
    }
}

pub(super) fn fence(b: &mut Builder) {
    let unused = b.constant(Ty::I32, 0);
    b.emit(Op::Effect("fence"), Ty::Void, &[unused]);
}

fn helper(op: Spv) -> Option<&'static str> {
    Some(match op {
        Spv::AtomicLoad => "atomic_load",
        Spv::AtomicExchange | Spv::AtomicFlagTestAndSet => "atomic_exchange",
        Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => "atomic_compare",
        Spv::AtomicIAdd | Spv::AtomicISub | Spv::AtomicIIncrement | Spv::AtomicIDecrement => {
            "atomic_add"
        }
        Spv::AtomicSMin => "atomic_smin",
        Spv::AtomicUMin => "atomic_umin",
        Spv::AtomicSMax => "atomic_smax",
        Spv::AtomicUMax => "atomic_umax",
        Spv::AtomicAnd => "atomic_and",
        Spv::AtomicOr => "atomic_or",
        Spv::AtomicXor => "atomic_xor",
        Spv::AtomicFAddEXT => "atomic_fadd",
        Spv::AtomicFMinEXT => "atomic_fmin",
        Spv::AtomicFMaxEXT => "atomic_fmax",
        _ => return None,
    })
}
