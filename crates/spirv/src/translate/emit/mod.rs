//! Prints source: what both dialects spell alike, and the prelude that a program needs.
//!
//! Integers are unsigned and operate at 32 bits or more, so nothing overflows; pointers are `char*`.

pub(super) mod cpu;
pub(super) mod cuda;
mod vector;

use super::Dialect;
use super::ir::{Access, Area, Binary, Block, Compare, Edge, Exit, Function, Op, Ty, Value};
use crate::error::{Result, unsupported};
use crate::limits;

/// Appends a line to a `String`.
macro_rules! put {
    ($out:expr, $($text:tt)*) => {{
        let line = format!($($text)*);
        $out.push_str(&line);
        $out.push('\n');
    }};
}
use put;

/// The helpers that `kernels` can call.
pub(super) fn prelude(dialect: Dialect, kernels: &str) -> String {
    let mut out = String::from(include_str!("../prelude/types.h"));
    out += match dialect {
        Dialect::C => include_str!("../prelude/cpu.h"),
        Dialect::Cuda => concat!(
            include_str!("../prelude/cuda.h"),
            include_str!("../prelude/warp.h")
        ),
    };
    out += include_str!("../prelude/common.h");
    for bits in [8, 16, 32, 64] {
        put!(
            out,
            "#define BITS {bits}\n{}#undef BITS",
            include_str!("../prelude/integer.h")
        );
    }
    for bits in [64, 32] {
        put!(
            out,
            "#define BITS {bits}\n{}#undef BITS",
            include_str!("../prelude/float.h")
        );
    }
    if kernels.contains("_image_") || kernels.contains("ze_channel_") {
        out += include_str!("../prelude/image.h");
    }
    if kernels.contains("ze_quick_read_image_") || kernels.contains("ze_quick_write_image_") {
        out += include_str!("../prelude/quick_image.h");
    }
    if kernels.contains("_quick_") {
        out += include_str!("../prelude/quick_maths.h");
    }
    if kernels.contains("ze_print_") {
        out += include_str!("../prelude/print.h");
    }
    out
}

fn type_name(ty: Ty) -> &'static str {
    match ty {
        Ty::Void => "void",
        Ty::Bool => "bool",
        Ty::I8 => "u8",
        Ty::I16 => "u16",
        Ty::I32 => "u32",
        Ty::I64 => "u64",
        Ty::F32 => "f32",
        Ty::F64 => "f64",
        Ty::Ptr => "ptr",
        Ty::Texel => "texel",
    }
}

fn literal(ty: Ty, bits: u64) -> String {
    match ty {
        Ty::F32 if f32::from_bits(bits as u32).is_finite() => {
            format!("({:e}f)", f32::from_bits(bits as u32))
        }
        Ty::F64 if f64::from_bits(bits).is_finite() => format!("({:e})", f64::from_bits(bits)),
        Ty::F32 | Ty::F64 => format!("ze_as_{}({bits:#x}u)", type_name(ty)),
        Ty::I64 => format!("{bits}ull"),
        Ty::Ptr => format!("((ptr){bits}ull)"),
        _ => format!("{bits}u"),
    }
}

/// A constant's literal, and else the variable that holds the value.
fn variable(function: &Function, value: Value) -> String {
    function.bits(value).map_or_else(
        || format!("v{}", value.0),
        |bits| literal(function[value].ty, bits),
    )
}

fn declare(out: &mut String, function: &Function, values: impl IntoIterator<Item = Value>) {
    for value in values
        .into_iter()
        .filter(|&value| function[value].ty != Ty::Void)
    {
        put!(out, "{} v{};", type_name(function[value].ty), value.0);
    }
}

/// The statement that runs an instruction, with its result and its arguments spelt by `name`.
fn statement(function: &Function, value: Value, name: impl Fn(Value) -> String) -> String {
    let inst = &function[value];
    let args: Vec<String> = inst.args.iter().map(|&arg| name(arg)).collect();
    let (a, b) = (&args[0], args.get(1).map_or("", String::as_str));
    let from = function[inst.args[0]].ty;
    let signed = format!("(s{})", from.bits());
    let expression = match inst.op {
        Op::Binary(op @ (Binary::LShr | Binary::AShr)) if may_take_high_part(function, value) => {
            binary(op, inst.ty, &format!("ZE_OPAQUE({a})"), b)
        }
        Op::Binary(op) => binary(op, inst.ty, a, b),
        Op::Compare(Compare::Eq | Compare::FEq) => format!("{a} == {b}"),
        Op::Compare(Compare::ULt | Compare::FLt) => format!("{a} < {b}"),
        Op::Compare(Compare::FLe) => format!("{a} <= {b}"),
        Op::Compare(Compare::SLt) => format!("{signed}{a} < {signed}{b}"),
        Op::Select => format!("{a} ? {b} : {}", args[2]),
        Op::SignExtend => format!("{signed}{a}"),
        Op::Bitcast if inst.ty.is_float() || from.is_float() => {
            let bits = if from.is_float() {
                format!("ze_bits_{}({a})", type_name(from))
            } else {
                format!("(u64){a}")
            };
            let convert = if inst.ty.is_float() {
                format!("ze_as_{}", type_name(inst.ty))
            } else {
                format!("({})", type_name(inst.ty))
            };
            format!("{convert}({bits})")
        }
        Op::Bitcast if inst.ty == Ty::Ptr => format!("ZE_POINTER_IN({a})"),
        Op::Bitcast if from == Ty::Ptr => format!("(u64)ZE_POINTER_OUT({a})"),
        Op::Offset => format!("{a} + (s64){b}"),
        Op::Pure(helper) | Op::Effect(helper) => {
            format!("ze_{helper}_{}({})", type_name(from), args.join(", "))
        }
        Op::Load(access) if inst.ty == Ty::Ptr => {
            format!("ZE_POINTER_IN({})", place(Ty::Ptr, access, a))
        }
        Op::Load(access) => place(inst.ty, access, a),
        Op::Store(access) if function[inst.args[1]].ty == Ty::Ptr => {
            format!("{} = ZE_POINTER_OUT({b})", place(Ty::Ptr, access, a))
        }
        Op::Store(access) => format!("{} = {b}", place(function[inst.args[1]].ty, access, a)),
        _ => format!("({}){a}", type_name(inst.ty)),
    };
    if inst.ty == Ty::Void {
        format!("{expression};")
    } else {
        format!("{} = {expression};", name(value))
    }
}

/// Whether a right shift has an amount that takes the high part of a narrower product: the width of
/// the factors, or up to two less. The C compiler sees products that this cannot, so any operand counts.
fn may_take_high_part(function: &Function, shift: Value) -> bool {
    // These are the factors for which the processor has such vector instructions.
    const FACTORS: &[u32] = if cfg!(target_arch = "x86_64") {
        &[16]
    } else {
        &[8, 16, 32]
    };
    let inst = &function[shift];
    function.bits(inst.args[1]).is_some_and(|amount| {
        let mut narrower = FACTORS.iter().filter(|bits| **bits < inst.ty.bits());
        narrower.any(|&bits| (u64::from(bits) - 2..=bits.into()).contains(&amount))
    })
}

fn binary(op: Binary, ty: Ty, a: &str, b: &str) -> String {
    let wide = if ty.bits() < 32 { "(u32)" } else { "" };
    let (signed, amount) = (
        format!("(s{})", ty.bits()),
        format!("({b} & {})", ty.bits() - 1),
    );
    let helper = |name| format!("ze_{name}_{}({a}, {b})", type_name(ty));
    match op {
        Binary::Add | Binary::FAdd => format!("{a} + {b}"),
        Binary::Sub | Binary::FSub => format!("{a} - {b}"),
        Binary::Mul | Binary::FMul => format!("{}{a} * {b}", if ty.is_float() { "" } else { wide }),
        Binary::FDiv => format!("{a} / {b}"),
        Binary::And => format!("{a} & {b}"),
        Binary::Or => format!("{a} | {b}"),
        Binary::Xor => format!("{a} ^ {b}"),
        Binary::Shl => format!("{wide}{a} << {amount}"),
        Binary::LShr => format!("{a} >> {amount}"),
        Binary::AShr => format!("{signed}{a} >> {amount}"),
        Binary::UDiv => helper("u_div"),
        Binary::SDiv => helper("s_div"),
        Binary::URem => helper("u_rem"),
        Binary::SRem => helper("s_rem"),
        Binary::UMin => helper("u_min"),
        Binary::UMax => helper("u_max"),
        Binary::SMin => helper("s_min"),
        Binary::SMax => helper("s_max"),
    }
}

/// The lvalue at `pointer`.
fn place(ty: Ty, access: Access, pointer: &str) -> String {
    let (volatile, name) = (
        if access.volatile { "volatile " } else { "" },
        type_name(ty),
    );
    if access.align < ty.bytes() {
        format!("((({volatile}struct unaligned_{name}*){pointer})->value)")
    } else {
        format!("*({volatile}{name}*){pointer}")
    }
}

/// Gives parameters their values all at once, as some may be the values of others.
fn assign(
    function: &Function,
    pairs: impl Iterator<Item = (Value, Value)>,
    name: impl Fn(Value) -> String,
) -> String {
    let (mut reads, mut writes) = (String::new(), String::new());
    for (param, arg) in pairs {
        reads += &format!(
            "{} t{} = {}; ",
            type_name(function[param].ty),
            param.0,
            name(arg)
        );
        writes += &format!("{} = t{}; ", name(param), param.0);
    }
    reads + &writes
}

/// The parameters that `edge` sets, each with its value.
fn bindings<'a>(
    function: &'a Function,
    edge: &'a Edge,
) -> impl Iterator<Item = (Value, Value)> + 'a {
    function.blocks[edge.target]
        .params
        .iter()
        .copied()
        .zip(edge.args.iter().copied())
}

/// Prints the choice among a block's edges. `take` gives the statements that follow one.
fn branch(
    out: &mut String,
    block: &Block,
    name: impl Fn(Value) -> String,
    take: impl Fn(&Edge) -> String,
) {
    let Some((last, others)) = block.edges.split_last() else {
        return;
    };
    match &block.exit {
        Exit::Switch(selector, cases) if cases.len() == 1 => {
            put!(
                out,
                "if ({} == {}u) {{ {} }}",
                name(*selector),
                cases[0],
                take(&others[0])
            );
        }
        Exit::Switch(selector, cases) => {
            put!(out, "switch ({}) {{", name(*selector));
            for (case, edge) in cases.iter().zip(others) {
                put!(out, "case {case}u: {{ {} }}", take(edge));
            }
            put!(out, "}}");
        }
        _ => {}
    }
    put!(out, "{{ {} }}", take(last));
}

/// The private variables that are left, each with its offset, and the bytes that they take.
pub(super) fn private_layout(function: &Function) -> Result<(Vec<(Value, u64)>, u64)> {
    let (mut offsets, mut end, mut align) = (Vec::new(), 0u64, 1);
    for leaf in function.used_leaves() {
        if let Op::Address(Area::Private(index)) = function[leaf].op {
            let private = function.privates[index];
            let start = end.next_multiple_of(private.align);
            offsets.push((leaf, start));
            (end, align) = (start + private.size.max(1), align.max(private.align));
        }
    }
    if end > limits::PRIVATE_BYTES {
        return Err(unsupported!(
            "a work-item needs {end} bytes of private memory; the limit is {}",
            limits::PRIVATE_BYTES
        ));
    }
    Ok((offsets, end.next_multiple_of(align)))
}
