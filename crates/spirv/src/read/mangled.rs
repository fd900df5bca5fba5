//! OpenCL C built-ins that clang leaves as calls to imports, most with C++-mangled names.

use spirv::{FPRoundingMode, Op, StorageClass};

use super::intrinsic::Intrinsic;

/// A built-in that arrives as an import. It needs no other module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mangled {
    /// The instruction's work on a pointer and maybe a value, and whether it orders memory.
    Atomic(Op, bool),
    Fence,
    SubGroupBarrier,
    CastTo(StorageClass),
    FenceFlags,
    /// The instruction that converts its argument to doubles or halves, and how it rounds.
    ToFloat(Op, Option<FPRoundingMode>),
    ImageChannelOrder,
    ImageChannelType,
    ReadImage,
    WriteImage,
    Intrinsic(Intrinsic),
}

impl Mangled {
    pub fn recognize(symbol: &str) -> Option<Self> {
        if let Some(intrinsic) = Intrinsic::recognize(symbol) {
            return Some(Self::Intrinsic(intrinsic));
        }
        let (name, parameters) = demangle(symbol).unwrap_or((symbol, ""));
        Some(match name {
            "__to_global" => Self::CastTo(StorageClass::CrossWorkgroup),
            "__to_local" => Self::CastTo(StorageClass::Workgroup),
            "__to_private" => Self::CastTo(StorageClass::Function),
            _ if parameters.is_empty() => return None,
            "mem_fence" | "read_mem_fence" | "write_mem_fence" => Self::Fence,
            "sub_group_barrier" => Self::SubGroupBarrier,
            "get_fence" => Self::FenceFlags,
            "get_image_channel_order" => Self::ImageChannelOrder,
            "get_image_channel_data_type" => Self::ImageChannelType,
            "read_imageh" => Self::ReadImage,
            "write_imageh" => Self::WriteImage,
            _ if name.starts_with("convert_double") || name.starts_with("convert_half") => {
                to_float(name, parameters)
            }
            _ => return atomic(name, parameters),
        })
    }
}

/// The name, and the codes of the parameters.
fn demangle(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

fn to_float(name: &str, parameters: &str) -> Mangled {
    let op = match parameters.chars().last() {
        _ if parameters.ends_with("Dh") => Op::FConvert,
        Some('f' | 'd') => Op::FConvert,
        Some('h' | 't' | 'j' | 'm') => Op::ConvertUToF,
        _ => Op::ConvertSToF,
    };
    let rounding = match name.rsplit('_').next() {
        Some("rtz") => Some(FPRoundingMode::RTZ),
        Some("rtp") => Some(FPRoundingMode::RTP),
        Some("rtn") => Some(FPRoundingMode::RTN),
        _ => None,
    };
    Mangled::ToFloat(op, rounding)
}

fn atomic(name: &str, parameters: &str) -> Option<Mangled> {
    let name = name
        .strip_prefix("atomic_")
        .or_else(|| name.strip_prefix("atom_"))?;
    let operation = name
        .trim_start_matches("fetch_")
        .trim_end_matches("_explicit");
    // The operand's type is the last code before those of the memory order and scope.
    let operand = parameters.split("12memory_").next()?.chars().last()?;
    let op = match (operation, operand) {
        ("inc", _) => Op::AtomicIIncrement,
        ("dec", _) => Op::AtomicIDecrement,
        ("xchg", _) => Op::AtomicExchange,
        ("min", 'i' | 'l') => Op::AtomicSMin,
        ("min", 'j' | 'm') => Op::AtomicUMin,
        ("min", 'f' | 'd') => Op::AtomicFMinEXT,
        ("max", 'i' | 'l') => Op::AtomicSMax,
        ("max", 'j' | 'm') => Op::AtomicUMax,
        ("max", 'f' | 'd') => Op::AtomicFMaxEXT,
        _ => return None,
    };
    Some(Mangled::Atomic(op, name.starts_with("fetch_")))
}
