//! Prints a kernel as CUDA: a thread for each work-item, and the blocks as they are.
//!
//! Each kernel gets two entry points from one body. The plain one starts without a test, since even
//! one costs the shortest kernels a twentieth of their time.

use super::{assign, bindings, branch, declare, place, put, statement, type_name, variable};
use crate::translate::abi::{ALIGNMENT, Entry, Fit, SUB_GROUP_SIZE, cuda_arguments, header};
use crate::translate::ir::{
    Access, Area, BlockId, Exit, Function, Graph, Op, Position, Scope, Ty, Value,
};

const AXES: [char; 3] = ['x', 'y', 'z'];

/// There are `levels` if a part of a sub-group may reach a non-uniform instruction by itself.
pub(in crate::translate) fn kernel(
    out: &mut String,
    function: &Function,
    entry: &Entry,
    levels: Option<&[usize]>,
) {
    body(out, function, entry, levels);
    let bounds = (entry.kernel.required_group_size).map_or(String::new(), |[x, y, z]| {
        format!("__launch_bounds__({}) ", x * y * z)
    });
    for (symbol, plain) in [(entry.symbol.clone(), false), (entry.plain_symbol(), true)] {
        put!(
            out,
            "extern \"C\" __global__ void {bounds}{symbol}(const IN_PLACE Block<{}> arguments, const IN_PLACE Block<{}> header) {{",
            cuda_arguments(entry.layout.size()).len(),
            header::BYTES
        );
        put!(
            out,
            "{}_body<{plain}>(arguments.bytes, header.bytes);\n}}",
            entry.symbol
        );
    }
}

fn body(out: &mut String, function: &Function, entry: &Entry, levels: Option<&[usize]>) {
    put!(
        out,
        "template <bool PLAIN> HELPER void {}_body(const char* arguments, const char* header) {{",
        entry.symbol
    );
    for (name, size) in AXES
        .iter()
        .zip(entry.kernel.required_group_size.into_iter().flatten())
    {
        put!(out, "__builtin_assume(blockDim.{name} == {size});");
        put!(out, "__builtin_assume(threadIdx.{name} < {size});");
    }
    positions(out, entry);
    for leaf in function.used_leaves() {
        define_leaf(out, function, entry, leaf);
    }
    let order = Graph::of(function).order;
    for block in order.iter().map(|&id| &function.blocks[id]) {
        declare(
            out,
            function,
            block.params.iter().chain(&block.insts).copied(),
        );
    }
    let width = entry
        .kernel
        .required_sub_group_size
        .unwrap_or(SUB_GROUP_SIZE);
    put!(out, "u32 active = ze_members({width});");
    let converges = convergence_points(function, &order);
    let name = |value| variable(function, value);
    for &id in &order {
        let block = &function.blocks[id];
        put!(out, "b{id}:;");
        if let Some(levels) = levels.filter(|_| converges[id]) {
            put!(
                out,
                "active = ze_converge({}, {}, {width});",
                levels[id],
                order.len()
            );
        }
        let mut rest = &block.insts[..];
        while let Some(&first) = rest.first() {
            let count = wide_access(out, function, rest).unwrap_or_else(|| {
                put!(out, "{}", statement(function, first, name));
                1
            });
            rest = &rest[count..];
        }
        match block.exit {
            Exit::Return => put!(out, "return;"),
            Exit::Barrier(Scope::Group) => put!(out, "__syncthreads();"),
            Exit::Barrier(Scope::SubGroup) => put!(out, "__syncwarp(active);"),
            Exit::Barrier(Scope::Active) | Exit::Jump | Exit::Switch(..) => {}
        }
        branch(out, block, name, |edge| {
            format!(
                "{}goto b{};",
                assign(function, bindings(function, edge), name),
                edge.target
            )
        });
    }
    put!(out, "}}");
}

/// The blocks that start by finding out who else is there. Wherever a thread may wait for others it
/// must first take part in that, or those who are behind would wait for it in vain.
fn convergence_points(function: &Function, order: &[BlockId]) -> Vec<bool> {
    let mut converges = vec![false; function.blocks.len()];
    // Nothing but the barrier leads to the block after one, so the same threads are still together.
    let mut is_together = converges.clone();
    for &id in order {
        let block = &function.blocks[id];
        let exchanges = |&value: &Value| matches!(function[value].op, Op::Effect(name) if name == "shuffle" || name.starts_with("scan_"));
        let waits = matches!(block.exit, Exit::Barrier(_));
        converges[id] = !is_together[id] && (waits || block.insts.iter().any(exchanges));
        if waits {
            is_together[block.edges[0].target] = true;
        }
    }
    converges
}

fn field(ty: Ty, offset: u32) -> String {
    let (part, offset) = match offset.checked_sub(header::BYTES as u32) {
        Some(offset) => ("arguments", offset),
        None => ("header", offset),
    };
    place(
        ty,
        Access::aligned(8).at(offset.into()),
        &format!("({part} + {offset})"),
    )
}

/// Defines `group_x` and so on, and ends the threads that lie beyond the launch.
fn positions(out: &mut String, entry: &Entry) {
    let [width, height, depth] =
        [0, 1, 2].map(|axis| field(Ty::I64, header::GLOBAL_SIZE + 8 * axis));
    let fit = field(Ty::I8, header::FIT);
    put!(
        out,
        "u32 group_x = blockIdx.x, group_y = blockIdx.y, group_z = blockIdx.z;"
    );
    put!(
        out,
        "if (!PLAIN && __builtin_expect({fit} != {}, 0)) {{",
        Fit::Exact as u8
    );
    put!(out, "if ({fit} == {}) {{", Fit::Folded as u8);
    put!(out, "Place place = ze_unfold({width}, {height}, {depth});");
    put!(
        out,
        "if (place.beyond) return;\ngroup_x = place.x, group_y = place.y, group_z = place.z;\n}}"
    );
    if entry.regroupable {
        let [x, y, z] = [0, 1, 2].map(|axis| global_id(entry, axis));
        put!(
            out,
            "if ({x} >= {width} | {y} >= {height} | {z} >= {depth}) return;"
        );
    }
    put!(out, "}}");
}

/// Without the launch's offset.
fn global_id(entry: &Entry, axis: usize) -> String {
    let (name, required) = (AXES[axis], entry.kernel.required_group_size);
    let size = required.map_or(format!("blockDim.{name}"), |size| size[axis].to_string());
    format!("(u64)group_{name} * {size} + threadIdx.{name}")
}

fn define_leaf(out: &mut String, function: &Function, entry: &Entry, leaf: Value) {
    let ty = type_name(function[leaf].ty);
    let value = match function[leaf].op {
        Op::Argument(offset) => field(function[leaf].ty, offset),
        Op::Position(Position::Global, axis) => {
            format!(
                "{} + (PLAIN ? 0 : {})",
                global_id(entry, axis),
                field(Ty::I32, header::GLOBAL_OFFSET + 4 * axis as u32)
            )
        }
        Op::Position(Position::Local, axis) => format!("threadIdx.{}", AXES[axis]),
        Op::Position(Position::Group, axis) => format!("group_{}", AXES[axis]),
        Op::Address(Area::Local) => "ze_local".into(),
        Op::Address(Area::LocalArguments) => {
            format!(
                "ze_local + {}",
                entry.kernel.local_bytes.next_multiple_of(ALIGNMENT as u64)
            )
        }
        Op::Address(Area::Exchange) => "(ptr)ze_exchange".into(),
        Op::Address(Area::Private(index)) => {
            let private = function.privates[index];
            put!(
                out,
                "__align__({}) char private{index}[{}];",
                private.align,
                private.size.max(1)
            );
            format!("private{index}")
        }
        _ => return,
    };
    put!(out, "const {ty} v{} = {value};", leaf.0);
    // A pointer from the host is global, and global loads are cheaper than generic ones. Saying
    // so with `__cvta_global_to_generic` sends NVRTC 13.0 into an endless loop.
    if matches!(
        (function[leaf].op, function[leaf].ty),
        (Op::Argument(_), Ty::Ptr)
    ) {
        put!(out, "__builtin_assume(__isGlobal(v{}));", leaf.0);
    }
}

/// Prints neighbouring loads or stores at the start of `insts` as one, and returns their number.
fn wide_access(out: &mut String, function: &Function, insts: &[Value]) -> Option<usize> {
    let describe = |value: Value| {
        let inst = &function[value];
        let (access, data) = match inst.op {
            Op::Load(access) => (access, value),
            Op::Store(access) => (access, inst.args[1]),
            _ => return None,
        };
        let (base, offset) = function.split_address(inst.args[0]);
        (!access.volatile).then_some((
            (data == value, function[data].ty, base),
            offset,
            access.align,
            data,
        ))
    };
    let (kind @ (is_load, ty, _), start, align, _) = describe(insts[0])?;
    let neighbours =
        insts
            .iter()
            .zip(0..align.min(16) / ty.bytes())
            .map_while(|(&value, index)| {
                let (other, offset, _, data) = describe(value)?;
                (other == kind && offset == start.wrapping_add(index * ty.bytes()))
                    .then(|| variable(function, data))
            });
    let mut lanes: Vec<String> = neighbours.collect();
    lanes.truncate(1 << lanes.len().checked_ilog2().filter(|&log| log > 0)?);
    let wide = format!("Wide<{}, {}>", type_name(ty), lanes.len());
    let pointer = variable(function, function[insts[0]].args[0]);
    if is_load {
        let parts: String = lanes
            .iter()
            .enumerate()
            .map(|(index, lane)| format!("{lane} = w.lane[{index}]; "))
            .collect();
        put!(out, "{{ {wide} w = *({wide}*){pointer}; {parts}}}");
    } else {
        put!(
            out,
            "*({wide}*){pointer} = {wide}{{{{{}}}}};",
            lanes.join(", ")
        );
    }
    Some(lanes.len())
}
