//! The version in which each instruction and capability joined the core of SPIR-V.
//!
//! The source is the `version` field of Khronos's grammar, which `rspirv`'s tables leave out. What
//! needs the `Shader` capability or Vulkan's memory model is not listed, as the reader refuses both.

use spirv::{Capability, Op};

use super::Version;

/// An instruction that an extension provides too counts as 1.0, since its capability decides.
pub(super) fn instruction(op: Op) -> Version {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    if within(Op::SizeOf, Op::ModuleProcessed) {
        (1, 1)
    } else if within(Op::ExecutionModeId, Op::DecorateId) {
        (1, 2)
    } else if within(Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap) {
        (1, 3)
    } else if within(Op::CopyLogical, Op::PtrDiff) {
        (1, 4)
    } else {
        // These are the instructions of extensions that build on the non-uniform groups of 1.3.
        match op {
            Op::GroupNonUniformRotateKHR
            | Op::GroupNonUniformQuadAllKHR
            | Op::GroupNonUniformQuadAnyKHR => (1, 3),
            _ => (1, 0),
        }
    }
}

pub(super) fn capability(capability: Capability) -> Version {
    use Capability::*;
    match capability {
        SubgroupDispatch | NamedBarrier | PipeStorage => (1, 1),
        GroupNonUniform
        | GroupNonUniformVote
        | GroupNonUniformArithmetic
        | GroupNonUniformBallot
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleRelative
        | GroupNonUniformClustered
        | GroupNonUniformQuad
        | StorageBuffer16BitAccess
        | UniformAndStorageBuffer16BitAccess
        | StoragePushConstant16
        | StorageInputOutput16
        | DeviceGroup => (1, 3),
        DenormPreserve
        | DenormFlushToZero
        | SignedZeroInfNanPreserve
        | RoundingModeRTE
        | RoundingModeRTZ => (1, 4),
        ShaderLayer
        | ShaderViewportIndex
        | StorageBuffer8BitAccess
        | UniformAndStorageBuffer8BitAccess
        | StoragePushConstant8 => (1, 5),
        UniformDecoration
        | DotProduct
        | DotProductInputAll
        | DotProductInput4x8Bit
        | DotProductInput4x8BitPacked => (1, 6),
        _ => (1, 0),
    }
}
