//! Barriers, and what the work-items of a group or sub-group do together.
//!
//! CUDA has helpers built on warp shuffles. On a CPU the work-items meet in the exchange area,
//! which has eight bytes for each, between barriers.

use spirv::{BuiltIn, GroupOperation, Op as Spv};

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, unsupported};
use crate::read::types::Shape;
use crate::translate::Dialect;
use crate::translate::abi::MAX_GROUP_SIZE;
use crate::translate::ir::{Access, Area, Binary, Compare, Op, Scope, Ty, Value};

const SLOT: Access = Access {
    align: 8,
    volatile: false,
};

/// The helper of a reduction or scan, and its identity for values of `ty`.
fn combiner(op: Spv, ty: Ty) -> Option<(&'static str, u64)> {
    let infinity = if ty == Ty::F64 {
        f64::INFINITY.to_bits()
    } else {
        f32::INFINITY.to_bits().into()
    };
    Some(match op {
        Spv::GroupIAdd | Spv::GroupFAdd => ("scan_add", 0),
        Spv::GroupUMin => ("scan_min", ty.mask()),
        Spv::GroupUMax => ("scan_max", 0),
        Spv::GroupSMin => ("scan_smin", ty.mask() >> 1),
        Spv::GroupSMax => ("scan_smax", ty.sign_bit()),
        Spv::GroupFMin => ("scan_min", infinity),
        Spv::GroupFMax => ("scan_max", infinity | ty.sign_bit()),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn scope(&mut self, id: Id) -> Result<Scope> {
        match spirv::Scope::from_u32(self.known(id)? as u32) {
            Some(spirv::Scope::Workgroup) => Ok(Scope::Group),
            Some(spirv::Scope::Subgroup) => Ok(Scope::SubGroup),
            _ => Err(unsupported!(
                "work-items can only meet as a group or a sub-group"
            )),
        }
    }

    pub(super) fn control_barrier(&mut self, inst: Instruction<'_>) -> Result<()> {
        let scope = self.scope(inst.word(0)?)?;
        let memory = self.scalar(inst.word(1)?)?;
        if self
            .b
            .function
            .bits(memory)
            .is_some_and(|bits| bits <= spirv::Scope::Device as u64)
        {
            self.fence();
        }
        self.b.barrier(scope);
        Ok(())
    }

    pub(super) fn group(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (result, scope, x, y) = (inst.word(0), inst.word(2), inst.word(3), inst.word(4));
        Ok(Some(match op {
            _ if combiner(op, Ty::I32).is_some() => self.scan_instruction(op, inst)?,
            Spv::GroupAll | Spv::GroupAny => {
                let (scope, vote) = (self.scope(scope?)?, self.scalar(x?)?);
                let vote = self.b.resize(vote, Ty::I32, false);
                let helper = if op == Spv::GroupAll {
                    "scan_min"
                } else {
                    "scan_max"
                };
                let outcome = self.scan(scope, helper, GroupOperation::Reduce, vote, vote)?;
                vec![self.b.is_nonzero(outcome)]
            }
            Spv::GroupBroadcast => {
                let (scope, id) = (self.scope(scope?)?, self.integers(y?)?);
                let source = self.linear_index(&id);
                self.shuffle(scope, x?, source, true)?
            }
            Spv::GroupNonUniformBroadcast | Spv::GroupNonUniformShuffle => {
                self.permute(x?, None, y?)?
            }
            Spv::GroupNonUniformShuffleXor => self.permute(x?, Some(Binary::Xor), y?)?,
            Spv::GroupNonUniformShuffleUp => self.permute(x?, Some(Binary::Sub), y?)?,
            Spv::GroupNonUniformShuffleDown => self.permute(x?, Some(Binary::Add), y?)?,
            Spv::SubgroupShuffleINTEL => self.permute(inst.word(2)?, None, x?)?,
            Spv::SubgroupShuffleXorINTEL => self.permute(inst.word(2)?, Some(Binary::Xor), x?)?,
            Spv::GroupAsyncCopy => {
                self.copy_together(inst)?;
                self.zeros(result?)?
            }
            _ => return Ok(None),
        }))
    }

    fn scan_instruction(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Lanes> {
        use GroupOperation::{ExclusiveScan, InclusiveScan, Reduce};
        let scope = self.scope(inst.word(2)?)?;
        let Some(operation @ (Reduce | InclusiveScan | ExclusiveScan)) =
            GroupOperation::from_u32(inst.word(3)?)
        else {
            return Err(unsupported!("only reductions and scans are supported"));
        };
        let is_float = matches!(op, Spv::GroupFAdd | Spv::GroupFMin | Spv::GroupFMax);
        let signed = matches!(op, Spv::GroupSMin | Spv::GroupSMax);
        let lanes = if is_float {
            self.floats(inst.word(4)?)?
        } else {
            self.integers(inst.word(4)?)?
        };
        let ty = self.b.ty(lanes[0]);
        let wide = if ty.bytes() < 4 { Ty::I32 } else { ty };
        let (helper, identity) = combiner(op, ty).unwrap_or_default();
        let identity = self.b.constant(ty, identity);
        let mut results = Vec::new();
        for lane in lanes {
            let [lane, identity] = [lane, identity].map(|value| self.b.resize(value, wide, signed));
            let result = self.scan(scope, helper, operation, lane, identity)?;
            results.push(self.b.resize(result, ty, false));
        }
        self.narrow(inst.word(0)?, results)
    }

    fn slot(&mut self, index: Value) -> Value {
        let exchange = self.b.function.leaf(Op::Address(Area::Exchange), Ty::Ptr);
        self.b.index(exchange, index, 8)
    }

    fn scan(
        &mut self,
        scope: Scope,
        helper: &'static str,
        operation: GroupOperation,
        value: Value,
        identity: Value,
    ) -> Result<Value> {
        let ty = self.b.ty(value);
        self.facts.collective = true;
        if self.dialect == Dialect::Cuda {
            let width = if scope == Scope::Group {
                0
            } else {
                self.sub_group_size
            };
            let [operation, width] =
                [operation as u32, width].map(|n| self.b.constant(Ty::I32, n.into()));
            return Ok(self
                .b
                .emit(Op::Effect(helper), ty, &[value, identity, operation, width]));
        }
        let (first, count) = match scope {
            Scope::Group => (self.b.constant(Ty::I64, 0), self.group_items()),
            Scope::SubGroup => (
                self.sub_group_start(),
                self.built_in(BuiltIn::SubgroupSize, 0)?,
            ),
        };
        let index = self.local_index();
        let own = self.slot(index);
        let is_first = self.b.compare(Compare::Eq, index, first);
        self.b.store(own, value, SLOT);
        self.b.barrier(scope);
        let operation = self.b.constant(Ty::I32, operation as u64);
        self.b.when(is_first, |b| {
            b.emit(
                Op::Effect(helper),
                Ty::Void,
                &[identity, operation, own, count],
            );
        });
        // Each reads only its own slot, so the next exchange may follow at once.
        self.b.barrier(scope);
        Ok(self.b.load(own, ty, SLOT))
    }

    /// Takes `value` from the lane that is `operand`, or this lane combined with it by `op`.
    fn permute(&mut self, value: Id, op: Option<Binary>, operand: Id) -> Result<Lanes> {
        let mut source = self.integer(operand, Ty::I64)?;
        if let Some(op) = op {
            let lane = self.built_in(BuiltIn::SubgroupLocalInvocationId, 0)?;
            source = self.b.binary(op, lane, source);
        }
        self.shuffle(Scope::SubGroup, value, source, false)
    }

    /// `value` as the work-item `source` of the scope has it. `everyone` is there, or maybe not.
    fn shuffle(&mut self, scope: Scope, value: Id, source: Value, everyone: bool) -> Result<Lanes> {
        self.facts.collective = true;
        let lanes = self.lanes(value)?;
        let width = if scope == Scope::Group {
            MAX_GROUP_SIZE
        } else {
            self.sub_group_size
        };
        let source = self.b.immediate(Binary::And, source, (width - 1).into());
        if (self.dialect, scope) == (Dialect::Cuda, Scope::SubGroup) {
            let (width, everyone) = (
                self.b.constant(Ty::I32, width.into()),
                self.b.constant(Ty::Bool, everyone.into()),
            );
            return self.map([lanes], |b, [lane]| {
                let bits = b.bits_of(lane);
                let bits = b.resize(bits, Ty::integer(b.ty(bits).bytes().max(4)), false);
                let moved = b.emit(
                    Op::Effect("shuffle"),
                    b.ty(bits),
                    &[bits, source, width, everyone],
                );
                b.reinterpret(moved, b.ty(lane))
            });
        }
        let index = self.local_index();
        let (gives, own, other) = match scope {
            Scope::Group => {
                let first = self.b.like(index, 0);
                (self.b.compare(Compare::Eq, index, source), first, first)
            }
            Scope::SubGroup => {
                let first = self.sub_group_start();
                (
                    self.b.constant(Ty::Bool, 1),
                    index,
                    self.b.binary(Binary::Add, first, source),
                )
            }
        };
        let (own, other) = (self.slot(own), self.slot(other));
        self.map([lanes], |b, [lane]| {
            b.when(gives, |b| b.store(own, lane, SLOT));
            b.barrier(scope);
            let taken = b.load(other, b.ty(lane), SLOT);
            b.barrier(scope);
            taken
        })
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
