//! Broadcasts, shuffles and rotations: each work-item takes a value from another.

use spirv::Op as Spv;

use super::group::SLOT;
use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::Result;
use crate::translate::Dialect;
use crate::translate::abi::MAX_GROUP_SIZE;
use crate::translate::ir::{Binary, Compare, Op, Scope, Ty, Value};

impl Lowerer<'_> {
    pub(super) fn shuffle(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        // Intel's instructions have a value where the others have a scope.
        let (first, x, y) = (inst.word(2), inst.word(3), inst.word(4));
        let source = match op {
            Spv::GroupBroadcast => {
                let (scope, value, id) = (self.scope(first?)?, self.lanes(x?)?, self.integers(y?)?);
                let source = self.linear_index(&id);
                return self.take_from(scope, value, source).map(Some);
            }
            Spv::SubgroupShuffleINTEL | Spv::SubgroupShuffleXorINTEL => {
                let source = match op {
                    Spv::SubgroupShuffleINTEL => self.integer(x?, Ty::I32)?,
                    _ => self.relative_lane(Binary::Xor, x?)?,
                };
                let value = self.lanes(first?)?;
                return self.take_from(Scope::Active, value, source).map(Some);
            }
            Spv::SubgroupShuffleDownINTEL => {
                return self.shuffle_across(first?, x?, Binary::Add, y?).map(Some);
            }
            Spv::SubgroupShuffleUpINTEL => {
                return self.shuffle_across(x?, first?, Binary::Sub, y?).map(Some);
            }
            Spv::GroupNonUniformBroadcast | Spv::GroupNonUniformShuffle => {
                self.integer(y?, Ty::I32)?
            }
            Spv::GroupNonUniformBroadcastFirst => self.first_active_lane(),
            Spv::GroupNonUniformShuffleXor => self.relative_lane(Binary::Xor, y?)?,
            Spv::GroupNonUniformShuffleUp => self.relative_lane(Binary::Sub, y?)?,
            Spv::GroupNonUniformShuffleDown => self.relative_lane(Binary::Add, y?)?,
            Spv::GroupNonUniformRotateKHR => self.rotated_lane(y?, inst.word(5).ok())?,
            _ => return Ok(None),
        };
        let (scope, value) = (self.active_scope(first?)?, self.lanes(x?)?);
        self.take_from(scope, value, source).map(Some)
    }

    fn relative_lane(&mut self, op: Binary, operand: Id) -> Result<Value> {
        let (lane, operand) = (self.lane()?, self.integer(operand, Ty::I32)?);
        Ok(self.b.binary(op, lane, operand))
    }

    fn rotated_lane(&mut self, delta: Id, cluster: Option<Id>) -> Result<Value> {
        let (lane, moved) = (self.lane()?, self.relative_lane(Binary::Add, delta)?);
        let Some(cluster) = cluster else {
            return Ok(moved);
        };
        // The low bits come from the moved lane, and the others stay.
        let size = self.cluster_size(cluster)?;
        let low = self.b.immediate(Binary::Sub, size, 1);
        let differing = self.b.binary(Binary::Xor, lane, moved);
        let flipped = self.b.binary(Binary::And, differing, low);
        Ok(self.b.binary(Binary::Xor, lane, flipped))
    }

    /// Takes from `current` within the sub-group, and from `beyond` past either of its ends.
    fn shuffle_across(&mut self, current: Id, beyond: Id, op: Binary, delta: Id) -> Result<Lanes> {
        let (source, width) = (self.relative_lane(op, delta)?, self.sub_group_width());
        let is_within = self.b.compare(Compare::ULt, source, width);
        let (current, beyond) = (self.lanes(current)?, self.lanes(beyond)?);
        let sides = [
            self.take_from(Scope::Active, current, source)?,
            self.take_from(Scope::Active, beyond, source)?,
        ];
        self.map(sides, |b, [current, beyond]| {
            b.select(is_within, current, beyond)
        })
    }

    /// `lanes` as the work-item `source` of the scope has them. The index wraps round.
    pub(super) fn take_from(&mut self, scope: Scope, lanes: Lanes, source: Value) -> Result<Lanes> {
        self.facts.collective = true;
        let width = match scope {
            Scope::Group => MAX_GROUP_SIZE,
            _ => self.sub_group_size,
        };
        let source = self.b.immediate(Binary::And, source, (width - 1).into());
        let source = self.b.resize(source, Ty::I64, false);
        if self.dialect == Dialect::Cuda && scope != Scope::Group {
            return self.take_by_shuffles(scope, lanes, source);
        }
        let index = self.local_index();
        let (gives, own, other) = match (scope, self.dialect) {
            (Scope::Group, dialect) => {
                // CUDA has a slot for each warp only. On a CPU, another's slot may still be in use.
                let slot = match dialect {
                    Dialect::C => source,
                    Dialect::Cuda => self.b.like(index, 0),
                };
                (self.b.compare(Compare::Eq, index, source), slot, slot)
            }
            _ => {
                let first = self.sub_group_start();
                let other = self.b.binary(Binary::Add, first, source);
                (self.b.constant(Ty::Bool, 1), index, other)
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

    fn take_by_shuffles(&mut self, scope: Scope, lanes: Lanes, source: Value) -> Result<Lanes> {
        let mask = match scope {
            Scope::Active => self.active_mask(),
            _ => self.b.constant(Ty::I32, 0),
        };
        let width = self.sub_group_width();
        self.map([lanes], |b, [lane]| {
            let bits = b.bits_of(lane);
            let bits = b.resize(bits, Ty::integer(b.ty(bits).bytes().max(4)), false);
            let moved = b.emit(
                Op::Effect("shuffle"),
                b.ty(bits),
                &[bits, source, width, mask],
            );
            b.reinterpret(moved, b.ty(lane))
        })
    }
}
