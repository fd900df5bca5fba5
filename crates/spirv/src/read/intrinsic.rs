//! LLVM's intrinsics, which Intel's SYCL compiler leaves as imports where SPIR-V has no instruction.

use spirv::{Op, OpenclStd100Op as Cl};

/// What a function named `llvm.*` does. Its types come from the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {
    /// The same as this instruction of `OpenCL.std`, on its first arguments.
    Extended(Cl),
    /// The same as this instruction, on its first argument.
    Unary(Op),
    /// A result with a flag for whether it overflowed, from `IAdd`, `ISub` or `IMul`.
    WithOverflow {
        op: Op,
        signed: bool,
    },
    /// -1, 0 or 1.
    ThreeWay {
        signed: bool,
    },
    /// The high or the low half of two values side by side, after a shift.
    FunnelShift {
        left: bool,
    },
    ByteSwap,
    /// `minimum` or `maximum`, which keep a NaN and order the zeros.
    Extremum {
        least: bool,
    },
    /// All components combined, in order.
    Reduce(Reduction),
    /// A test for any of ten classes of floats.
    IsClass,
    /// A hint, whose result is zero if it has one.
    Hint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    Mul,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FMul,
    FMin,
    FMax,
}

impl Intrinsic {
    /// The intrinsic that `llvm-spirv` wrote a function of this name for. Its reader takes the name
    /// and not the body too, and the body for `umul.with.overflow` is wrong.
    pub fn wrapped_by(function: &str) -> Option<Self> {
        let name = function.strip_prefix("spirv.llvm_")?;
        Self::recognize(&format!("llvm.{}", name.replace('_', ".")))
    }

    pub fn recognize(symbol: &str) -> Option<Self> {
        let parts: Vec<&str> = symbol.strip_prefix("llvm.")?.splitn(5, '.').collect();
        let overflow = |op, name: &str| Self::WithOverflow {
            op,
            signed: name.starts_with('s'),
        };
        Some(match parts[..] {
            ["uadd", "sat", ..] => Self::Extended(Cl::u_add_sat),
            ["sadd", "sat", ..] => Self::Extended(Cl::s_add_sat),
            ["usub", "sat", ..] => Self::Extended(Cl::u_sub_sat),
            ["ssub", "sat", ..] => Self::Extended(Cl::s_sub_sat),
            [name @ ("uadd" | "sadd"), "with", "overflow", ..] => overflow(Op::IAdd, name),
            [name @ ("usub" | "ssub"), "with", "overflow", ..] => overflow(Op::ISub, name),
            [name @ ("umul" | "smul"), "with", "overflow", ..] => overflow(Op::IMul, name),
            ["fptosi", "sat", ..] => Self::Unary(Op::ConvertFToS),
            ["fptoui", "sat", ..] => Self::Unary(Op::ConvertFToU),
            ["bitreverse", ..] => Self::Unary(Op::BitReverse),
            ["expect", ..] => Self::Unary(Op::CopyObject),
            [name @ ("scmp" | "ucmp"), ..] => Self::ThreeWay {
                signed: name == "scmp",
            },
            [name @ ("fshl" | "fshr"), ..] => Self::FunnelShift {
                left: name == "fshl",
            },
            ["bswap", ..] => Self::ByteSwap,
            [name @ ("minimum" | "maximum"), ..] => Self::Extremum {
                least: name == "minimum",
            },
            ["vector", "reduce", name, ..] => Self::Reduce(reduction(name)?),
            ["is", "fpclass", ..] => Self::IsClass,
            [
                "assume" | "donothing" | "sideeffect" | "lifetime" | "invariant",
                ..,
            ]
            | ["is", "constant", ..]
            | ["experimental", "noalias", ..] => Self::Hint,
            [name, ..] => Self::Extended(extended(name)?),
            [] => return None,
        })
    }
}

fn reduction(name: &str) -> Option<Reduction> {
    Some(match name {
        "add" => Reduction::Add,
        "mul" => Reduction::Mul,
        "and" => Reduction::And,
        "or" => Reduction::Or,
        "xor" => Reduction::Xor,
        "smin" => Reduction::SMin,
        "smax" => Reduction::SMax,
        "umin" => Reduction::UMin,
        "umax" => Reduction::UMax,
        "fadd" => Reduction::FAdd,
        "fmul" => Reduction::FMul,
        "fmin" => Reduction::FMin,
        "fmax" => Reduction::FMax,
        _ => return None,
    })
}

fn extended(name: &str) -> Option<Cl> {
    macro_rules! by_name {
        ($($same:ident)*; $($($other:literal)|+ => $op:ident),*) => {
            match name {
                $(stringify!($same) => Cl::$same,)*
                $($($other)|+ => Cl::$op,)*
                _ => return None,
            }
        };
    }
    Some(by_name!(
        acos asin atan atan2 ceil copysign cos cosh exp exp10 exp2 fabs floor fma ldexp log log10
        log2 pow rint round sin sinh sqrt tan tanh trunc;
        "abs" => s_abs, "ctlz" => clz, "ctpop" => popcount, "cttz" => ctz,
        "smax" => s_max, "smin" => s_min, "umax" => u_max, "umin" => u_min,
        "fmuladd" => mad, "maxnum" | "maximumnum" => fmax, "minnum" | "minimumnum" => fmin,
        "nearbyint" | "roundeven" => rint, "powi" => pown
    ))
}
