//! Reductions and scans over a group, a sub-group, its active work-items, or clusters of those.

use spirv::{BuiltIn, GroupOperation, Op as Spv};

use super::ballot::bits_below;
use super::group::SLOT;
use super::{Lanes, Lowerer};
use crate::binary::Instruction;
use crate::error::{Result, invalid, unsupported};
use crate::translate::Dialect;
use crate::translate::ir::{Binary, Compare, Op, Scope, Ty, Value};

/// How two values become one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Combiner {
    Add,
    Mul,
    UMin,
    UMax,
    SMin,
    SMax,
    And,
    Or,
    Xor,
    FAdd,
    FMul,
    FMin,
    FMax,
}

impl Combiner {
    /// The combiner of an instruction that all work-items of its scope reach.
    fn of_uniform(op: Spv) -> Option<Self> {
        Some(match op {
            Spv::GroupIAdd => Self::Add,
            Spv::GroupIMulKHR => Self::Mul,
            Spv::GroupUMin => Self::UMin,
            Spv::GroupUMax => Self::UMax,
            Spv::GroupSMin => Self::SMin,
            Spv::GroupSMax => Self::SMax,
            Spv::GroupBitwiseAndKHR | Spv::GroupLogicalAndKHR => Self::And,
            Spv::GroupBitwiseOrKHR | Spv::GroupLogicalOrKHR => Self::Or,
            Spv::GroupBitwiseXorKHR | Spv::GroupLogicalXorKHR => Self::Xor,
            Spv::GroupFAdd => Self::FAdd,
            Spv::GroupFMulKHR => Self::FMul,
            Spv::GroupFMin => Self::FMin,
            Spv::GroupFMax => Self::FMax,
            _ => return None,
        })
    }

    fn of_non_uniform(op: Spv) -> Option<Self> {
        Some(match op {
            Spv::GroupNonUniformIAdd => Self::Add,
            Spv::GroupNonUniformIMul => Self::Mul,
            Spv::GroupNonUniformUMin => Self::UMin,
            Spv::GroupNonUniformUMax => Self::UMax,
            Spv::GroupNonUniformSMin => Self::SMin,
            Spv::GroupNonUniformSMax => Self::SMax,
            Spv::GroupNonUniformBitwiseAnd | Spv::GroupNonUniformLogicalAnd => Self::And,
            Spv::GroupNonUniformBitwiseOr | Spv::GroupNonUniformLogicalOr => Self::Or,
            Spv::GroupNonUniformBitwiseXor | Spv::GroupNonUniformLogicalXor => Self::Xor,
            Spv::GroupNonUniformFAdd => Self::FAdd,
            Spv::GroupNonUniformFMul => Self::FMul,
            Spv::GroupNonUniformFMin => Self::FMin,
            Spv::GroupNonUniformFMax => Self::FMax,
            _ => return None,
        })
    }

    fn helper(self) -> &'static str {
        match self {
            Self::Add | Self::FAdd => "scan_add",
            Self::Mul | Self::FMul => "scan_mul",
            Self::UMin | Self::FMin => "scan_min",
            Self::UMax | Self::FMax => "scan_max",
            Self::SMin => "scan_smin",
            Self::SMax => "scan_smax",
            Self::And => "scan_and",
            Self::Or => "scan_or",
            Self::Xor => "scan_xor",
        }
    }

    /// The bits of the `ty` that leaves any other as it is.
    fn identity(self, ty: Ty) -> u64 {
        let float = |x: f32| match ty {
            Ty::F64 => f64::from(x).to_bits(),
            _ => x.to_bits().into(),
        };
        match self {
            Self::Add | Self::FAdd | Self::UMax | Self::Or | Self::Xor => 0,
            Self::Mul => 1,
            Self::UMin | Self::And => ty.mask(),
            Self::SMin => ty.mask() >> 1,
            Self::SMax => ty.sign_bit(),
            Self::FMul => float(1.0),
            Self::FMin => float(f32::INFINITY),
            Self::FMax => float(f32::NEG_INFINITY),
        }
    }
}

/// A reduction or a scan, whatever its value.
#[derive(Clone, Copy)]
pub(super) struct Scan {
    pub scope: Scope,
    pub combiner: Combiner,
    pub operation: GroupOperation,
    /// The `I32` size of the parts into which [`Scope::Active`] is cut, if it is.
    pub cluster: Option<Value>,
}

impl Scan {
    pub fn reduction(scope: Scope, combiner: Combiner) -> Self {
        Self {
            scope,
            combiner,
            operation: GroupOperation::Reduce,
            cluster: None,
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn scan(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        use Combiner::{FAdd, FMax, FMin, FMul};
        use GroupOperation::{ClusteredReduce, ExclusiveScan, InclusiveScan, Reduce};
        let mut scan = match (Combiner::of_uniform(op), Combiner::of_non_uniform(op)) {
            (Some(combiner), _) => Scan::reduction(self.scope(inst.word(2)?)?, combiner),
            (_, Some(combiner)) => Scan::reduction(self.active_scope(inst.word(2)?)?, combiner),
            _ => return Ok(None),
        };
        match GroupOperation::from_u32(inst.word(3)?) {
            Some(operation @ (Reduce | InclusiveScan | ExclusiveScan)) => {
                scan.operation = operation
            }
            Some(ClusteredReduce) if scan.scope == Scope::Active => {
                scan.cluster = Some(self.cluster_size(inst.word(5)?)?)
            }
            _ => return Err(unsupported!("only reductions and scans are supported")),
        }
        let is_float = matches!(scan.combiner, FAdd | FMul | FMin | FMax);
        let (ty, value) = (inst.word(0)?, inst.word(4)?);
        let lanes = match self.lane_type(ty)? {
            _ if is_float => self.floats(value)?,
            Ty::Bool => self.lanes(value)?,
            _ => self.integers(value)?,
        };
        let results = lanes.into_iter().map(|lane| self.scan_value(scan, lane));
        let results = results.collect::<Result<_>>()?;
        Ok(Some(if is_float {
            self.narrow(ty, results)?
        } else {
            results
        }))
    }

    /// The operand as a size that a cluster can have, whatever the module says.
    pub(super) fn cluster_size(&mut self, id: u32) -> Result<Value> {
        let (size, width) = (self.integer(id, Ty::I32)?, self.sub_group_width());
        let size = self.b.immediate(Binary::UMax, size, 1);
        Ok(self.b.binary(Binary::UMin, size, width))
    }

    pub(super) fn scan_value(&mut self, scan: Scan, value: Value) -> Result<Value> {
        let ty = self.b.ty(value);
        if matches!(ty, Ty::Ptr | Ty::Texel) {
            return Err(invalid!("only numbers and booleans can be combined"));
        }
        let wide = if ty.bytes() < 4 { Ty::I32 } else { ty };
        let signed = matches!(scan.combiner, Combiner::SMin | Combiner::SMax);
        let identity = self.b.constant(ty, scan.combiner.identity(ty));
        let [value, identity] = [value, identity].map(|x| self.b.resize(x, wide, signed));
        self.facts.collective = true;
        let result = match self.dialect {
            Dialect::C => self.scan_in_memory(scan, value, identity)?,
            Dialect::Cuda => self.scan_by_shuffles(scan, value, identity),
        };
        Ok(self.b.part(result, 0, ty))
    }

    fn scan_by_shuffles(&mut self, scan: Scan, value: Value, identity: Value) -> Value {
        let (zero, width) = (self.b.constant(Ty::I32, 0), self.sub_group_width());
        let (width, mask) = match scan.scope {
            Scope::Group => (zero, zero),
            Scope::SubGroup => (width, zero),
            Scope::Active => (width, self.active_mask()),
        };
        let operation = self.b.constant(Ty::I32, scan.operation as u64);
        let args = [
            value,
            identity,
            operation,
            width,
            scan.cluster.unwrap_or(width),
            mask,
        ];
        self.b
            .emit(Op::Effect(scan.combiner.helper()), self.b.ty(value), &args)
    }

    /// The first work-item that takes part does the work for all.
    fn scan_in_memory(&mut self, scan: Scan, value: Value, identity: Value) -> Result<Value> {
        let (index, all) = (self.local_index(), self.b.constant(Ty::I32, 0));
        let own = self.slot(index);
        self.b.store(own, value, SLOT);
        let (is_first, count, mask) = if scan.scope == Scope::Active {
            let (mut mask, lane) = (self.active_mask(), self.lane()?);
            if let Some(size) = scan.cluster {
                let within = self.b.binary(Binary::URem, lane, size);
                let (start, ones) = (
                    self.b.binary(Binary::Sub, lane, within),
                    bits_below(&mut self.b, size),
                );
                let cluster = self.b.binary(Binary::Shl, ones, start);
                mask = self.b.binary(Binary::And, mask, cluster);
            }
            let below = bits_below(&mut self.b, lane);
            let before = self.b.binary(Binary::And, mask, below);
            let count = self.b.constant(Ty::I64, self.sub_group_size.into());
            (
                self.b.is_zero(before),
                count,
                self.b.binary(Binary::LShr, mask, lane),
            )
        } else {
            self.b.barrier(scan.scope);
            let (first, count) = match scan.scope {
                Scope::Group => (self.b.constant(Ty::I64, 0), self.group_items()),
                _ => (
                    self.sub_group_start(),
                    self.built_in(BuiltIn::SubgroupSize, 0)?,
                ),
            };
            (self.b.compare(Compare::Eq, index, first), count, all)
        };
        let operation = self.b.constant(Ty::I32, scan.operation as u64);
        self.b.when(is_first, |b| {
            let args = [identity, operation, own, count, mask];
            b.emit(Op::Effect(scan.combiner.helper()), Ty::Void, &args);
        });
        // Each reads only its own slot, so the next exchange may follow at once.
        self.b.barrier(scan.scope);
        Ok(self.b.load(own, self.b.ty(value), SLOT))
    }
}
