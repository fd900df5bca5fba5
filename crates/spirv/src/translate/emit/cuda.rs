//! Prints a kernel as CUDA: a thread for each work-item, and the blocks as they are.
//!
//! Each kernel gets two entry points from one body. The plain one starts without a test, since even
//! one costs the shortest kernels a twentieth of their time. Of a checked kernel it has only the settled
//! version, since the other can take twice the registers. A third, for indirect launches, is compiled
//! only on demand.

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
    let last_level = body(out, function, entry, levels);
    let bounds = (entry.kernel.required_group_size).map_or(String::new(), |[x, y, z]| {
        format!("__launch_bounds__({}) ", x * y * z)
    });
    put!(out, "#ifndef ZE_INDIRECT");
    for (symbol, plain) in [(entry.symbol.clone(), false), (entry.plain_symbol(), true)] {
        let header_bytes = if plain {
            plain_header_bytes(function)
        } else {
            header::BYTES
        };
        begin_entry(out, entry, &bounds, &symbol, header_bytes);
        put!(
            out,
            "{}_body<{plain}>(arguments.bytes, header.bytes, blockIdx.x, blockIdx.y, blockIdx.z);\n}}",
            entry.symbol
        );
    }
    put!(out, "#elif defined(ZE_ONLY_{})", entry.symbol);
    indirect(out, entry, levels.map(|_| last_level));
    put!(out, "#endif");
}

/// How much of the header's start a plain launch reads. CUDA takes no more than that, and each byte of
/// a parameter costs the host time.
fn plain_header_bytes(function: &Function) -> usize {
    let is_read = |offset: u32| (offset as usize) < header::BYTES && plain_field(offset).is_none();
    let ends = function
        .used_leaves()
        .into_iter()
        .filter_map(|leaf| match function[leaf].op {
            Op::Argument(offset) if is_read(offset) => {
                Some(offset as usize + function[leaf].ty.bytes() as usize)
            }
            _ => None,
        });
    ends.fold(1, usize::max).next_multiple_of(8)
}

fn begin_entry(out: &mut String, entry: &Entry, bounds: &str, symbol: &str, header_bytes: usize) {
    put!(
        out,
        "extern \"C\" __global__ void {bounds}{symbol}(const IN_PLACE Block<{}> arguments, const IN_PLACE Block<{header_bytes}> header) {{",
        cuda_arguments(entry.layout.size()).len(),
    );
    put!(out, "ze_await_earlier();");
}

/// The entry point whose blocks read the group counts, complete a copy of the header, and take turns
/// at the groups. A thread that is done with a group must not hold up the others, so it votes at the
/// `last_level` if the body has votes.
fn indirect(out: &mut String, entry: &Entry, last_level: Option<usize>) {
    begin_entry(
        out,
        entry,
        "__launch_bounds__(ZE_INDIRECT) ",
        &entry.indirect_symbol(),
        header::BYTES,
    );
    let own = |ty, offset| part_field("own.bytes", ty, offset);
    let given = |ty, offset| part_field("header.bytes", ty, offset);
    put!(
        out,
        "const u32* counts = (const u32*){};",
        given(Ty::I64, header::GROUPS_AT)
    );
    // A copy of the whole block would be made byte by byte.
    put!(out, "Block<{}> own;", header::BYTES);
    let words = (header::GLOBAL_OFFSET..header::GROUP_COUNT).step_by(4);
    let pointers = [header::GLOBALS, header::PRINTF].map(|offset| (Ty::Ptr, offset));
    for (ty, offset) in words.map(|offset| (Ty::I32, offset)).chain(pointers) {
        put!(out, "{} = {};", own(ty, offset), given(ty, offset));
    }
    for (axis, name) in (0..).zip(AXES) {
        put!(out, "const u32 count_{name} = counts[{axis}];");
        put!(
            out,
            "const u64 size_{name} = (u64)count_{name} * blockDim.{name};"
        );
        put!(
            out,
            "{} = count_{name};",
            own(Ty::I32, header::GROUP_COUNT + 4 * axis)
        );
        put!(
            out,
            "{} = size_{name};",
            own(Ty::I64, header::GLOBAL_SIZE + 8 * axis)
        );
    }
    put!(
        out,
        "{} = size_z > 1 ? 3 : size_y > 1 ? 2 : 1;",
        own(Ty::I8, header::DIMENSIONS)
    );
    put!(out, "{} = {};", own(Ty::I8, header::FIT), Fit::Exact as u8);
    put!(
        out,
        "const u64 plane = (u64)count_x * count_y, total = plane * count_z;"
    );
    put!(
        out,
        "for (u64 index = blockIdx.x; index < total; index += gridDim.x) {{"
    );
    put!(out, "u32 x = (u32)index, y = 0, z = 0;");
    put!(
        out,
        "if (index >= count_x) x = index % count_x, y = index % plane / count_x, z = index / plane;"
    );
    put!(
        out,
        "{}_body<false>(arguments.bytes, own.bytes, x, y, z);",
        entry.symbol
    );
    if let Some(level) = last_level {
        put!(
            out,
            "ze_converge({level}, {level}, {});",
            sub_group_size(entry)
        );
    }
    if !entry.regroupable {
        // The next group has the same local memory.
        put!(out, "__syncthreads();");
    }
    put!(out, "}}\n}}");
}

fn sub_group_size(entry: &Entry) -> u32 {
    (entry.kernel.required_sub_group_size).unwrap_or(SUB_GROUP_SIZE)
}

/// Returns a level that is above those of all blocks.
fn body(out: &mut String, function: &Function, entry: &Entry, levels: Option<&[usize]>) -> usize {
    put!(
        out,
        "template <bool PLAIN> HELPER void {}_body(const char* arguments, const char* header, u32 group_x, u32 group_y, u32 group_z) {{",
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
    let (width, last_level) = (sub_group_size(entry), order.len() + 1);
    put!(out, "u32 active = ze_members({width});");
    let converges = convergence_points(function, &order);
    let name = |value| variable(function, value);
    for &id in &order {
        let block = &function.blocks[id];
        put!(out, "b{id}:;");
        if let Some(levels) = levels.filter(|_| converges[id]) {
            put!(
                out,
                "active = ze_converge({}, {last_level}, {width});",
                levels[id]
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
    last_level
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
    match offset.checked_sub(header::BYTES as u32) {
        Some(offset) => part_field("arguments", ty, offset),
        None => part_field("header", ty, offset),
    }
}

fn part_field(part: &str, ty: Ty, offset: u32) -> String {
    place(
        ty,
        Access::aligned(8).at(offset.into()),
        &format!("({part} + {offset})"),
    )
}

/// Corrects `group_x` and so on in a folded grid, and ends the threads that lie beyond the launch.
fn positions(out: &mut String, entry: &Entry) {
    let [width, height, depth] =
        [0, 1, 2].map(|axis| field(Ty::I64, header::GLOBAL_SIZE + 8 * axis));
    let fit = field(Ty::I8, header::FIT);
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

/// An id along an axis. In a plain launch, only those along x can need more than 32 bits.
fn narrowed(value: &str, axis: usize) -> String {
    match axis {
        0 => value.into(),
        _ => format!("(PLAIN ? (u32)({value}) : {value})"),
    }
}

/// What a plain launch has in place of a field of the header. Its grid fits exactly, and is the launch's
/// own if the kernel reads the groups' size or count.
fn plain_field(offset: u32) -> Option<String> {
    let at = |start: u32, size: u32| {
        (0..)
            .zip(AXES)
            .find(|(axis, _)| offset == start + size * axis)
    };
    if let Some((axis, name)) = at(header::GLOBAL_SIZE, 8) {
        // Only the size along x can need more than 32 bits.
        let widen = if axis == 0 { "(u64)" } else { "" };
        Some(format!("{widen}gridDim.{name} * blockDim.{name}"))
    } else if let Some((_, name)) = at(header::GROUP_SIZE, 4) {
        Some(format!("blockDim.{name}"))
    } else if let Some((_, name)) = at(header::GROUP_COUNT, 4) {
        Some(format!("gridDim.{name}"))
    } else {
        at(header::GLOBAL_OFFSET, 4).map(|_| "0".into())
    }
}

/// A field of the block, with what a plain launch knows of it.
fn argument(entry: &Entry, ty: Ty, offset: u32) -> String {
    let value = field(ty, offset);
    match plain_field(offset) {
        Some(plain) => format!("(PLAIN ? {plain} : {value})"),
        None if entry.mode_at == Some(offset as usize) => format!("{value} | PLAIN"),
        None => value,
    }
}

fn define_leaf(out: &mut String, function: &Function, entry: &Entry, leaf: Value) {
    let ty = type_name(function[leaf].ty);
    let value = match function[leaf].op {
        Op::Argument(offset) => argument(entry, function[leaf].ty, offset),
        Op::Position(Position::Global, axis) => {
            let id = global_id(entry, axis);
            let offset = argument(entry, Ty::I32, header::GLOBAL_OFFSET + 4 * axis as u32);
            format!("{} + {offset}", narrowed(&id, axis))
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
