//! Votes and ballots. A sub-group has at most 32 work-items, so a ballot's first word holds it all.

use spirv::{GroupOperation, Op as Spv};

use super::scan::{Combiner, Scan};
use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::translate::Dialect;
use crate::translate::ir::{Binary, Builder, Compare, Op, Scope, Ty, Value};

/// An `I32` whose lowest `count` bits are set, for a count of up to 32.
pub(super) fn bits_below(b: &mut Builder, count: Value) -> Value {
    let (one, count) = (b.constant(Ty::I64, 1), b.resize(count, Ty::I64, false));
    let power = b.binary(Binary::Shl, one, count);
    let bits = b.immediate(Binary::Sub, power, 1);
    b.resize(bits, Ty::I32, false)
}

impl Lowerer<'_> {
    pub(super) fn vote(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (scope, x) = (inst.word(2), inst.word(3));
        let value = match op {
            Spv::GroupAll | Spv::GroupAny => {
                let combiner = if op == Spv::GroupAll {
                    Combiner::And
                } else {
                    Combiner::Or
                };
                let (scope, vote) = (self.scope(scope?)?, self.predicate(x?)?);
                self.scan_value(Scan::reduction(scope, combiner), vote)?
            }
            Spv::GroupNonUniformElect => {
                self.active_scope(scope?)?;
                let (first, lane) = (self.first_active_lane(), self.lane()?);
                self.b.compare(Compare::Eq, lane, first)
            }
            Spv::GroupNonUniformAll | Spv::GroupNonUniformAllEqual => {
                self.active_scope(scope?)?;
                let holds = match op {
                    Spv::GroupNonUniformAll => self.predicate(x?)?,
                    _ => self.equals_the_first(x?)?,
                };
                let fails = self.b.not(holds);
                let against = self.ballot(fails)?;
                self.b.is_zero(against)
            }
            Spv::GroupNonUniformAny | Spv::GroupNonUniformBallot => {
                self.active_scope(scope?)?;
                let vote = self.predicate(x?)?;
                let (bits, zero) = (self.ballot(vote)?, self.b.constant(Ty::I32, 0));
                if op == Spv::GroupNonUniformBallot {
                    return Ok(Some(vec![bits, zero, zero, zero]));
                }
                self.b.is_nonzero(bits)
            }
            Spv::GroupNonUniformInverseBallot | Spv::GroupNonUniformBallotBitExtract => {
                let index = match op {
                    Spv::GroupNonUniformInverseBallot => self.lane()?,
                    _ => self.integer(inst.word(4)?, Ty::I32)?,
                };
                let bits = self.ballot_operand(x?)?;
                let shifted = self.b.binary(Binary::LShr, bits, index);
                let bit = self.b.immediate(Binary::And, shifted, 1);
                self.b.is_nonzero(bit)
            }
            Spv::GroupNonUniformBallotBitCount
            | Spv::GroupNonUniformBallotFindLSB
            | Spv::GroupNonUniformBallotFindMSB => {
                let (number, ty) = (self.count_bits(op, inst)?, self.lane_type(inst.word(0)?)?);
                self.b.resize(number, ty, false)
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![value]))
    }

    pub(super) fn first_active_lane(&mut self) -> Value {
        let mask = self.active_mask();
        self.b.call("ctz", [mask])
    }

    fn predicate(&mut self, id: Id) -> Result<Value> {
        let value = self.scalar(id)?;
        match self.b.ty(value) {
            Ty::Bool => Ok(value),
            // Some producers pass on the `int` of OpenCL C.
            ty if ty.is_integer() => Ok(self.b.is_nonzero(value)),
            _ => Err(invalid!("%{id} is not a boolean")),
        }
    }

    /// A bit for each active work-item for which `vote` holds.
    fn ballot(&mut self, vote: Value) -> Result<Value> {
        let vote = self.b.resize(vote, Ty::I32, false);
        if self.dialect == Dialect::Cuda {
            let args = [vote, self.sub_group_width(), self.active_mask()];
            return Ok(self.b.emit(Op::Effect("ballot"), Ty::I32, &args));
        }
        let lane = self.lane()?;
        let bit = self.b.binary(Binary::Shl, vote, lane);
        self.scan_value(Scan::reduction(Scope::Active, Combiner::Or), bit)
    }

    fn equals_the_first(&mut self, id: Id) -> Result<Value> {
        let own = self.floats(id).or_else(|_| self.lanes(id))?;
        let lane = self.first_active_lane();
        let first = self.take_from(Scope::Active, own.clone(), lane)?;
        let mut all = self.b.constant(Ty::Bool, 1);
        for (x, y) in own.into_iter().zip(first) {
            let op = if self.b.ty(x).is_float() {
                Compare::FEq
            } else {
                Compare::Eq
            };
            let same = self.b.compare(op, x, y);
            all = self.b.binary(Binary::And, same, all);
        }
        Ok(all)
    }

    /// The bits of a ballot that stand for work-items.
    fn ballot_operand(&mut self, id: Id) -> Result<Value> {
        let (bits, width) = (self.integer(id, Ty::I32)?, self.sub_group_width());
        let members = bits_below(&mut self.b, width);
        Ok(self.b.binary(Binary::And, bits, members))
    }

    fn count_bits(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Value> {
        if op != Spv::GroupNonUniformBallotBitCount {
            let bits = self.ballot_operand(inst.word(3)?)?;
            if op == Spv::GroupNonUniformBallotFindLSB {
                return Ok(self.b.call("ctz", [bits]));
            }
            let above = self.b.call("clz", [bits]);
            return Ok(self.b.immediate(Binary::Xor, above, 31));
        }
        let (bits, lane) = (self.ballot_operand(inst.word(4)?)?, self.lane()?);
        let count = match GroupOperation::from_u32(inst.word(3)?) {
            Some(GroupOperation::Reduce) => self.sub_group_width(),
            Some(GroupOperation::InclusiveScan) => self.b.immediate(Binary::Add, lane, 1),
            Some(GroupOperation::ExclusiveScan) => lane,
            _ => return Err(unsupported!("only reductions and scans are supported")),
        };
        let counted = bits_below(&mut self.b, count);
        let bits = self.b.binary(Binary::And, bits, counted);
        Ok(self.b.call("popcount", [bits]))
    }
}
