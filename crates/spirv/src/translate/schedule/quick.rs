//! Calls the helpers of `prelude/quick_maths.h` and `prelude/quick_image.h`, which only a CPU has,
//! in the place of the shared ones.

use crate::translate::ir::{Function, Inst, Op, Ty};

pub(super) fn choose_helpers(function: &mut Function) {
    for index in 0..function.insts.len() {
        if let Some(op) = quick_form(function, &function.insts[index]) {
            function.insts[index].op = op;
        }
    }
}

fn quick_form(function: &Function, inst: &Inst) -> Option<Op> {
    let name = match inst.op {
        Op::Effect("read_image") => return Some(Op::Effect("quick_read_image")),
        Op::Effect("write_image") => return Some(Op::Effect("quick_write_image")),
        Op::Pure(name) if inst.args.iter().all(|&arg| function[arg].ty == Ty::F32) => name,
        _ => return None,
    };
    // The C compiler makes at most one operation of libm's pow with these exponents.
    let has_simple_exponent = || {
        let exponent = inst.args.get(1).and_then(|&arg| function.bits(arg));
        exponent.is_some_and(|bits| [-1.0, 0.0, 1.0, 2.0].contains(&f32::from_bits(bits as u32)))
    };
    Some(Op::Pure(
        match name.strip_prefix("native_").unwrap_or(name) {
            "cos" => "quick_cos",
            "exp" => "quick_exp",
            "exp2" => "quick_exp2",
            "exp10" => "quick_exp10",
            "log" => "quick_log",
            "log2" => "quick_log2",
            "log10" => "quick_log10",
            "pow" if !has_simple_exponent() => "quick_pow",
            "powr" => "quick_powr",
            "sin" => "quick_sin",
            "tanh" => "quick_tanh",
            _ => return None,
        },
    ))
}
