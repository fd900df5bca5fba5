//! Prints packs with the vector types of GNU C.
//!
//! The scalar statements stay. A pack's statement follows them and gives their variables the same
//! values again, from a vector. The compiler then drops the scalar ones, and joins each vector that
//! is taken apart to the next that is put together.

use super::type_name;
use crate::translate::ir::{Binary, Function, Op, Value};

fn vector_type(function: &Function, lanes: &[Value]) -> String {
    format!("{}x{}", type_name(function[lanes[0]].ty), lanes.len())
}

fn gather(function: &Function, lanes: &[Value], name: impl Fn(Value) -> String) -> String {
    let names: Vec<String> = lanes.iter().map(|&lane| name(lane)).collect();
    format!("({}){{{}}}", vector_type(function, lanes), names.join(", "))
}

fn scatter(lanes: &[Value], vector: &str, name: impl Fn(Value) -> String) -> String {
    let each = |(index, &lane)| format!("{} = {vector}[{index}]; ", name(lane));
    lanes.iter().enumerate().map(each).collect()
}

/// The statement that runs a pack of instructions.
pub(super) fn statement(
    function: &Function,
    lanes: &[Value],
    name: impl Fn(Value) -> String,
) -> String {
    let (first, ty) = (&function[lanes[0]], vector_type(function, lanes));
    let operand = |index: usize| {
        let args: Vec<Value> = lanes
            .iter()
            .map(|&lane| function[lane].args[index])
            .collect();
        format!("({})", gather(function, &args, &name))
    };
    let wide = if lanes.len() > 8 { "WIDE_" } else { "" };
    let code = match first.op {
        Op::Load(_) => format!("__builtin_memcpy(&w, {}, sizeof w)", name(first.args[0])),
        Op::Pure("from_half") => {
            // Clang has no register for four halves, so zeros fill them up to eight.
            let halves = operand(0).replace("u16x4", "u16x8");
            format!("ZE_{wide}FROM_HALVES(w, {halves})")
        }
        Op::Pure(helper) => {
            let [a, b, c] = [0, 1, 2].map(operand);
            format!("ZE_{wide}MADS({helper}, w, {a}, {b}, {c})")
        }
        Op::Binary(Binary::FAdd) => format!("w = {} + {}", operand(0), operand(1)),
        Op::Binary(Binary::FSub) => format!("w = {} - {}", operand(0), operand(1)),
        _ => format!("w = {} * {}", operand(0), operand(1)),
    };
    format!("{{ {ty} w; {code}; {}}}", scatter(lanes, "w", name))
}

/// The vector that carries a pack of parameters round their loop.
fn carrier(params: &[Value], name: impl Fn(Value) -> String) -> String {
    format!("{}_pack", name(params[0]))
}

/// Declares that vector.
pub(super) fn declare(
    function: &Function,
    params: &[Value],
    name: impl Fn(Value) -> String,
) -> String {
    format!(
        "{} {};",
        vector_type(function, params),
        carrier(params, name)
    )
}

/// Fills it, on the way into the header.
pub(super) fn enter(
    function: &Function,
    params: &[Value],
    name: impl Fn(Value) -> String,
) -> String {
    format!(
        "{} = {}; ",
        carrier(params, &name),
        gather(function, params, &name)
    )
}

/// Takes it apart, at the start of the header.
pub(super) fn receive(params: &[Value], name: impl Fn(Value) -> String) -> String {
    scatter(params, &carrier(params, &name), &name)
}
