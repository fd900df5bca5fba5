//! Barriers, asynchronous copies, and the way in to all else that work-items do together.
//!
//! CUDA has helpers built on warp shuffles. On a CPU the work-items meet in the exchange area,
//! which has eight bytes for each, between barriers.

use spirv::{BuiltIn, Op as Spv};

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, unsupported};
use crate::read::types::Shape;
use crate::translate::ir::{Access, Area, Compare, Op, Scope, Ty, Value};

/// The access to a work-item's slot of the exchange area.
pub(super) const SLOT: Access = Access {
    align: 8,
    volatile: false,
};

impl Lowerer<'_> {
    pub(super) fn group(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        if op == Spv::GroupAsyncCopy {
            self.copy_together(inst)?;
            return self.zeros(inst.word(0)?).map(Some);
        }
        let families = [Self::scan, Self::vote, Self::shuffle, Self::block_read];
        let mut outcomes = families.iter().map(|family| family(self, op, inst));
        outcomes.find_map(Result::transpose).transpose()
    }

    /// The scope of an instruction that all of its work-items reach.
    pub(super) fn scope(&mut self, id: Id) -> Result<Scope> {
        match spirv::Scope::from_u32(self.known(id)? as u32) {
            Some(spirv::Scope::Workgroup) => Ok(Scope::Group),
            Some(spirv::Scope::Subgroup) => Ok(Scope::SubGroup),
            _ => Err(unsupported!(
                "work-items can only meet as a group or a sub-group"
            )),
        }
    }

    /// The scope of a non-uniform instruction.
    pub(super) fn active_scope(&mut self, id: Id) -> Result<Scope> {
        match self.scope(id)? {
            Scope::SubGroup => Ok(Scope::Active),
            _ => Err(unsupported!(
                "non-uniform instructions are supported within a sub-group only"
            )),
        }
    }

    /// Waits for the work-items of the sub-group that will get here, and returns a bit for each.
    pub(super) fn active_mask(&mut self) -> Value {
        self.facts.collective = true;
        self.b.barrier(Scope::Active);
        let width = self.sub_group_width();
        self.b.emit(Op::Effect("active"), Ty::I32, &[width])
    }

    /// The size of a full sub-group, as an `I32`.
    pub(super) fn sub_group_width(&mut self) -> Value {
        self.b.constant(Ty::I32, self.sub_group_size.into())
    }

    /// This work-item's place in its sub-group, as an `I32`.
    pub(super) fn lane(&mut self) -> Result<Value> {
        let lane = self.built_in(BuiltIn::SubgroupLocalInvocationId, 0)?;
        Ok(self.b.resize(lane, Ty::I32, false))
    }

    /// The address of the slot of the work-item with that local index.
    pub(super) fn slot(&mut self, index: Value) -> Value {
        let exchange = self.b.function.leaf(Op::Address(Area::Exchange), Ty::Ptr);
        self.b.index(exchange, index, 8)
    }

    pub(super) fn control_barrier(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (scope, memory) = (self.scope(inst.word(0)?)?, self.scalar(inst.word(1)?)?);
        let group = self.b.like(memory, spirv::Scope::Workgroup as u64);
        let is_wider = self.b.compare(Compare::ULt, memory, group);
        self.fenced_barrier(scope, is_wider);
        Ok(())
    }

    /// A barrier that also orders memory for the whole device if `is_wider` holds.
    pub(super) fn fenced_barrier(&mut self, scope: Scope, is_wider: Value) {
        self.b.when(is_wider, super::atomic::fence);
        self.b.barrier(scope);
    }

    /// The group copies at once, each work-item a share. Waiting for the event is a barrier.
    fn copy_together(&mut self, inst: Instruction<'_>) -> Result<()> {
        if self.scope(inst.word(2)?)? != Scope::Group {
            return Err(unsupported!("only a whole group can copy asynchronously"));
        }
        let (to, from) = (inst.word(3)?, inst.word(4)?);
        let (mut element, ty) = (self.pointee(to)?, self.operand(to)?.ty);
        // Elements are scalars or vectors, but clang 22 may pass pointers to a whole array of them.
        while let Shape::Array { element: inner, .. } = self.module.types.get(element)?.shape {
            element = inner;
        }
        let size = self.module.types.get(element)?.size;
        let mut strides = [
            self.integer(inst.word(6)?, Ty::I64)?,
            self.b.constant(Ty::I64, 1),
        ];
        // The stride applies to the side in global memory.
        if self.module.types.pointer(ty)?.0 == spirv::StorageClass::Workgroup {
            strides.reverse();
        }
        let args = [
            self.pointer(to)?,
            self.pointer(from)?,
            strides[0],
            strides[1],
            self.b.constant(Ty::I64, size),
            self.local_index(),
            self.group_items(),
            self.integer(inst.word(5)?, Ty::I64)?,
        ];
        self.b.emit(Op::Effect("copy_share"), Ty::Void, &args);
        Ok(())
    }
}
