//! Barriers, and what the work-items of a group or a sub-group compute together.
//!
//! An index that names another work-item is brought into range, since a device may use it to address
//! registers or local memory.

use spirv::{BuiltIn, GroupOperation, Op as Spv, Scope};

use super::values::{TypeTest, expect};
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::ir::{Group, Op, Ty, Value};
use crate::error::{Result, unsupported};

/// The type of a ballot.
const BALLOT: Ty = Ty::Number(crate::Scalar::Int32, 4);

/// The test for the type that a reduction or a scan combines, and whether all must reach it.
fn scan_rule(op: Spv) -> Option<(TypeTest, bool)> {
    use Spv::*;
    Some(match op {
        GroupIAdd | GroupIMulKHR | GroupUMin | GroupUMax | GroupSMin | GroupSMax
        | GroupBitwiseAndKHR | GroupBitwiseOrKHR | GroupBitwiseXorKHR => (Ty::is_integer, true),
        GroupFAdd | GroupFMulKHR | GroupFMin | GroupFMax => (Ty::is_float, true),
        GroupLogicalAndKHR | GroupLogicalOrKHR | GroupLogicalXorKHR => (Ty::is_bool, true),
        GroupNonUniformIAdd
        | GroupNonUniformIMul
        | GroupNonUniformUMin
        | GroupNonUniformUMax
        | GroupNonUniformSMin
        | GroupNonUniformSMax
        | GroupNonUniformBitwiseAnd
        | GroupNonUniformBitwiseOr
        | GroupNonUniformBitwiseXor => (Ty::is_integer, false),
        GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformFMin | GroupNonUniformFMax => {
            (Ty::is_float, false)
        }
        GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr | GroupNonUniformLogicalXor => {
            (Ty::is_bool, false)
        }
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn scope(&mut self, id: Id) -> Result<Scope> {
        match u32::try_from(self.known(id)?)
            .ok()
            .and_then(Scope::from_u32)
        {
            Some(scope @ (Scope::Workgroup | Scope::Subgroup)) => Ok(scope),
            _ => Err(unsupported!(
                "work-items can only meet as a group or a sub-group"
            )),
        }
    }

    pub(super) fn collective(&mut self, op: Spv, scope: Scope, ty: Ty, args: &[Value]) -> Value {
        let origin = self.origin();
        let group = Group {
            op,
            scope,
            operation: None,
            origin,
        };
        self.f.emit(Op::Group(group), ty, args)
    }

    pub(super) fn barrier(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        if op == Spv::MemoryBarrier {
            let ordering = self.ordering(inst, 0)?;
            self.f.emit(Op::Fence, Ty::Void, &ordering);
        } else {
            let (scope, ordering) = (self.scope(inst.word(0)?)?, self.ordering(inst, 1)?);
            self.collective(op, scope, Ty::Void, &ordering);
        }
        Ok(())
    }

    pub(super) fn group(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        use Spv::*;
        let (first, x, y) = (inst.word(2), inst.word(3), inst.word(4));
        let is_non_uniform = (GroupNonUniformElect as u32..=GroupNonUniformQuadSwap as u32)
            .contains(&(op as u32))
            || op == GroupNonUniformRotateKHR;
        if is_non_uniform && self.scope(first.clone()?)? != Scope::Subgroup {
            return Err(unsupported!(
                "non-uniform instructions are supported within a sub-group only"
            ));
        }
        let value = match op {
            GroupAsyncCopy => {
                self.copy_together(inst)?;
                return self.zeros(inst.word(0)?).map(Some);
            }
            _ if let Some((takes, is_uniform)) = scan_rule(op) => {
                self.scan(op, inst, takes, is_uniform)?
            }
            GroupAll
            | GroupAny
            | GroupNonUniformAll
            | GroupNonUniformAny
            | GroupNonUniformBallot => {
                let (scope, mut vote) = (self.scope(first?)?, self.value(x?)?);
                // Some producers pass on the `int` of OpenCL C.
                if self.f[vote].ty.is_index() {
                    vote = self.f.immediate(INotEqual, vote, 0);
                }
                expect(self.f[vote].ty == Ty::BOOL)?;
                let ty = if op == GroupNonUniformBallot {
                    BALLOT
                } else {
                    Ty::BOOL
                };
                self.collective(op, scope, ty, &[vote])
            }
            GroupBroadcast if self.scope(first.clone()?)? == Scope::Workgroup => {
                self.broadcast(x?, y?)?
            }
            GroupNonUniformElect => self.collective(op, Scope::Subgroup, Ty::BOOL, &[]),
            GroupNonUniformAllEqual | GroupNonUniformBroadcastFirst => {
                let x = self.value(x?)?;
                let ty = if op == GroupNonUniformAllEqual {
                    Ty::BOOL
                } else {
                    self.f[x].ty
                };
                self.collective(op, Scope::Subgroup, ty, &[x])
            }
            GroupNonUniformInverseBallot
            | GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => self.ballot_query(op, inst)?,
            GroupBroadcast => self.take_from(op, x?, None, y?)?,
            GroupNonUniformBroadcast | GroupNonUniformShuffle => {
                self.take_from(GroupNonUniformShuffle, x?, None, y?)?
            }
            GroupNonUniformShuffleXor => {
                self.take_from(GroupNonUniformShuffle, x?, Some(BitwiseXor), y?)?
            }
            GroupNonUniformShuffleUp => {
                self.take_from(GroupNonUniformShuffle, x?, Some(ISub), y?)?
            }
            GroupNonUniformShuffleDown => {
                self.take_from(GroupNonUniformShuffle, x?, Some(IAdd), y?)?
            }
            GroupNonUniformRotateKHR => self.rotate(x?, y?, inst.word(5).ok())?,
            // Intel's instructions have a value where the others have a scope.
            SubgroupShuffleINTEL => self.take_from(op, first?, None, x?)?,
            SubgroupShuffleXorINTEL => {
                self.take_from(SubgroupShuffleINTEL, first?, Some(BitwiseXor), x?)?
            }
            SubgroupShuffleDownINTEL => self.shuffle_across([first?, x?], IAdd, y?)?,
            SubgroupShuffleUpINTEL => self.shuffle_across([x?, first?], ISub, y?)?,
            _ => return Ok(None),
        };
        Ok(Some(vec![value]))
    }

    fn scan(
        &mut self,
        op: Spv,
        inst: Instruction<'_>,
        takes: TypeTest,
        is_uniform: bool,
    ) -> Result<Value> {
        use GroupOperation::*;
        let (scope, x) = (self.scope(inst.word(2)?)?, self.value(inst.word(4)?)?);
        expect(takes(self.f[x].ty))?;
        let operation = GroupOperation::from_u32(inst.word(3)?);
        let cluster = match operation {
            Some(Reduce | InclusiveScan | ExclusiveScan) => None,
            Some(ClusteredReduce) if !is_uniform => Some(self.cluster_size(inst.word(5)?)?),
            _ => return Err(unsupported!("only reductions and scans are supported")),
        };
        let origin = self.origin();
        let (op, ty) = (
            Op::Group(Group {
                op,
                scope,
                operation,
                origin,
            }),
            self.f[x].ty.element(),
        );
        let lanes = self.f.lanes(x).into_iter();
        let lanes = lanes.map(|lane| {
            self.f
                .emit(op, ty, &Vec::from_iter([lane].into_iter().chain(cluster)))
        });
        let lanes: Vec<_> = lanes.collect();
        Ok(self.f.vector(&lanes))
    }

    fn cluster_size(&mut self, id: Id) -> Result<Value> {
        let size = self.known(id)?;
        expect(size.is_power_of_two() && size <= 128)?;
        Ok(self.f.constant(Ty::U32, size))
    }

    /// A maximum over the group to which only the named work-item gives anything. A driver's own
    /// broadcast would show what was in its local memory if no work-item had that id.
    fn broadcast(&mut self, value: Id, id: Id) -> Result<Value> {
        let (value, id) = (self.value(value)?, self.integers(id)?);
        let ty = self.f[value].ty;
        expect(!ty.is_bool() && self.f[id].ty.lanes() <= 3)?;
        let (mut id, mut is_source) = (self.f.lanes(id), self.f.constant(Ty::BOOL, 1));
        id.resize(3, self.f.zero(Ty::U64));
        for (axis, along) in (0..).zip(id) {
            let (own, along) = (
                self.f.built_in(BuiltIn::LocalInvocationId, axis),
                self.f.resize(along, Ty::U64, false),
            );
            let matches = self.f.binary(Spv::IEqual, own, along);
            is_source = self.f.and(is_source, matches);
        }
        let (bits, origin) = (self.f.bitcast(value, ty.as_integers()), self.origin());
        let wide = Ty::integer(ty.element().bytes().max(4));
        let lanes = self.f.lanes(bits).into_iter().map(|lane| {
            let (own, zero) = (self.f.resize(lane, wide, false), self.f.zero(wide));
            let given = self.f.select(is_source, own, zero);
            let taken = self.f.reduce(Spv::GroupUMax, given, origin);
            self.f.resize(taken, ty.as_integers().element(), false)
        });
        let lanes: Vec<_> = lanes.collect();
        let bits = self.f.vector(&lanes);
        Ok(self.f.bitcast(bits, ty))
    }

    fn ballot_query(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Value> {
        let counts = op == Spv::GroupNonUniformBallotBitCount;
        let mut args = vec![self.value_of(inst.word(3 + usize::from(counts))?, BALLOT)?];
        let operation = GroupOperation::from_u32(inst.word(3)?).filter(|_| counts);
        expect(
            !counts
                || operation.is_some_and(|operation| {
                    operation as u32 <= GroupOperation::ExclusiveScan as u32
                }),
        )?;
        if op == Spv::GroupNonUniformBallotBitExtract {
            let index = self.integer(inst.word(4)?, Ty::U32, false)?;
            args.push(self.within_sub_group(index));
        }
        let (scope, origin, ty) = (
            Scope::Subgroup,
            self.origin(),
            self.plain_type(inst.word(0)?)?,
        );
        let group = Op::Group(Group {
            op,
            scope,
            operation,
            origin,
        });
        if let Spv::GroupNonUniformBallotBitExtract | Spv::GroupNonUniformInverseBallot = op {
            return Ok(self.f.emit(group, Ty::BOOL, &args));
        }
        let number = self.f.emit(group, Ty::U32, &args);
        self.convert(Spv::UConvert, number, ty, None, false)
    }

    fn within_sub_group(&mut self, lane: Value) -> Value {
        let width = self.f.built_in(BuiltIn::SubgroupMaxSize, 0);
        let last = self.f.immediate(Spv::ISub, width, 1);
        self.f.binary(Spv::BitwiseAnd, lane, last)
    }

    /// The lane that `index` names, by itself or `relative` to this work-item's.
    fn source_lane(&mut self, relative: Option<Spv>, index: Id) -> Result<Value> {
        let index = self.integer(index, Ty::U32, false)?;
        let own = self.f.built_in(BuiltIn::SubgroupLocalInvocationId, 0);
        Ok(relative.map_or(index, |op| self.f.binary(op, own, index)))
    }

    fn take_from(&mut self, op: Spv, value: Id, relative: Option<Spv>, index: Id) -> Result<Value> {
        let lane = self.source_lane(relative, index)?;
        self.take_from_lane(op, value, lane)
    }

    fn take_from_lane(&mut self, op: Spv, value: Id, lane: Value) -> Result<Value> {
        let (value, lane) = (self.value(value)?, self.within_sub_group(lane));
        Ok(self.collective(op, Scope::Subgroup, self.f[value].ty, &[value, lane]))
    }

    fn rotate(&mut self, value: Id, delta: Id, cluster: Option<Id>) -> Result<Value> {
        let mut lane = self.source_lane(Some(Spv::IAdd), delta)?;
        if let Some(cluster) = cluster {
            // The low bits come from the moved lane, and the others stay.
            let (size, own) = (
                self.cluster_size(cluster)?,
                self.f.built_in(BuiltIn::SubgroupLocalInvocationId, 0),
            );
            let (low, differing) = (
                self.f.immediate(Spv::ISub, size, 1),
                self.f.binary(Spv::BitwiseXor, own, lane),
            );
            let flipped = self.f.binary(Spv::BitwiseAnd, differing, low);
            lane = self.f.binary(Spv::BitwiseXor, own, flipped);
        }
        self.take_from_lane(Spv::GroupNonUniformShuffle, value, lane)
    }

    /// Takes from the first value within the sub-group, and from the second past either of its ends.
    fn shuffle_across(&mut self, [current, beyond]: [Id; 2], op: Spv, delta: Id) -> Result<Value> {
        let (lane, width) = (
            self.source_lane(Some(op), delta)?,
            self.f.built_in(BuiltIn::SubgroupMaxSize, 0),
        );
        let current = self.take_from_lane(Spv::SubgroupShuffleINTEL, current, lane)?;
        let beyond = self.take_from_lane(Spv::SubgroupShuffleINTEL, beyond, lane)?;
        let (ty, is_within) = (
            self.f[current].ty,
            self.f.binary(Spv::ULessThan, lane, width),
        );
        expect(self.f[beyond].ty == ty)?;
        let is_within = self.splat(is_within, Ty::Bool(ty.lanes()))?;
        Ok(self.f.select(is_within, current, beyond))
    }
}
