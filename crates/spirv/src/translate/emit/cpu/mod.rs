//! Prints a kernel as C, following its [`Schedule`].
//!
//! The function walks over its groups, or over pieces of rows if it is regroupable. For each it
//! sweeps over the parked runs until all have ended. `runs[item]` describes the run that starts at
//! that work-item, and `n` is the length of the one that is running.

mod work_items;

use std::collections::HashMap;

use super::{
    assign, bindings, branch, declare, literal, private_layout, put, statement, type_name, variable,
};
use crate::error::{Result, unsupported};
use crate::limits::{self, Budget};
use crate::translate::abi::{ALIGNMENT, Entry, MAX_GROUP_SIZE, header};
use crate::translate::ir::{Area, Exit, Function, Op, Position, Scope, Ty, Value};
use crate::translate::passes;
use crate::translate::schedule::stride::{self, Class, Limit, Ramp};
use crate::translate::schedule::{Ending, Schedule, Segment};

/// The fewest and the most work-items in a piece of a row.
const PIECE: (u64, u64) = (128, 512);
/// The bytes of the first-level cache that the arrays of a piece should stay within.
const CACHED_BYTES: u64 = 24 << 10;
/// Elements added to each array, so that they don't all compete for the same cache sets.
const PADDING: u32 = 16;

struct Printer<'a> {
    function: &'a Function,
    schedule: &'a Schedule,
    entry: &'a Entry,
    /// Where each private variable lies within a work-item's private memory.
    privates: HashMap<Value, u64>,
    /// For each block, what a run waits for if it is parked there by its sub-group.
    levels: Vec<usize>,
}

/// Prints the kernel, and returns the scratch memory that it needs before its local memory.
pub(in crate::translate) fn kernel(
    out: &mut String,
    mut function: Function,
    entry: &Entry,
    budget: &Budget,
) -> Result<usize> {
    let schedule = Schedule::plan(&mut function, entry, budget)?;
    let privates = private_layout(&function)?.0.into_iter().collect();
    let printer = Printer {
        function: &function,
        schedule: &schedule,
        entry,
        privates,
        levels: passes::levels(&function, budget)?,
    };
    put!(
        out,
        "void {}(const char* restrict block, char* restrict scratch, u64 first, u64 last) {{",
        entry.symbol
    );
    let state_bytes = printer.scratch(out)?;
    printer.walk(out);
    for index in 0..schedule.segments.len() {
        printer.segment(out, index);
    }
    put!(
        out,
        "next:;\n}}\nlevel = waiting;\n}} while (level != ZE_ENDED);"
    );
    put!(
        out,
        "first += step;\nif ((unit_x += step) == units_x) {{ unit_x = 0; if (++unit_y == units_y) unit_y = 0, unit_z++; }}\n}}\n}}"
    );
    Ok(state_bytes)
}

fn field(ty: Ty, offset: u32) -> String {
    format!(
        "((const struct unaligned_{}*)(block + {offset}))->value",
        type_name(ty)
    )
}

/// Booleans are kept at the width of most other values, which makes for shorter vector code.
fn stored(ty: Ty) -> Ty {
    if ty == Ty::Bool { Ty::I32 } else { ty }
}

impl Printer<'_> {
    fn values(&self) -> impl Iterator<Item = Value> + '_ {
        let blocks = self
            .schedule
            .segments
            .iter()
            .flat_map(|segment| &segment.blocks);
        blocks
            .map(|&id| &self.function.blocks[id])
            .flat_map(|block| block.params.iter().chain(&block.insts).copied())
    }

    fn instructions<'s>(&'s self, segment: &'s Segment) -> impl Iterator<Item = Value> + 's {
        segment
            .blocks
            .iter()
            .flat_map(|&id| self.function.blocks[id].insts.iter().copied())
    }

    fn is_varying(&self, value: Value) -> bool {
        self.schedule.class(value) == Class::Varying
    }

    /// The scalars that a run needs to resume at `segment`.
    fn parked(&self, segment: &Segment) -> Vec<Value> {
        let params = &self.function.blocks[segment.blocks[0]].params;
        segment
            .live
            .iter()
            .chain(params)
            .copied()
            .filter(|&value| !self.is_varying(value))
            .collect()
    }

    fn limits(&self, value: Value) -> Vec<Limit> {
        if self.is_varying(value) {
            return Vec::new();
        }
        stride::of_instruction(self.function, &self.schedule.classes, value).1
    }

    /// The work-items in a piece of a row: a multiple of 64, and fewer if each keeps much in arrays.
    fn piece(&self) -> u32 {
        let bytes = |value: Value| {
            let storage = self.schedule.storage[value.index()];
            let arrays = u64::from(storage.incoming) + u64::from(storage.outgoing);
            arrays * stored(self.function[value].ty).bytes()
        };
        let fitting = CACHED_BYTES / self.values().map(bytes).sum::<u64>().max(1);
        (fitting / 64 * 64).clamp(PIECE.0, PIECE.1) as u32
    }

    /// Declares the parts of the scratch memory, and returns where local memory starts.
    fn scratch(&self, out: &mut String) -> Result<usize> {
        let items = match self.entry.kernel.required_group_size {
            _ if self.entry.regroupable => self.piece(),
            Some([x, y, z]) => x * y * z,
            None => MAX_GROUP_SIZE,
        };
        let slots = self
            .schedule
            .segments
            .iter()
            .map(|segment| self.parked(segment).len())
            .max()
            .unwrap_or(0);
        put!(
            out,
            "typedef struct {{ u32 n; u32 segment; u64 waits_for; Slot slot[{slots}]; }} Run;"
        );
        let mut end = 0;
        let mut area = |out: &mut String, ty: &str, name: &str, bytes: u64| {
            put!(out, "{ty}* const {name} = ({ty}*)(scratch + {end});");
            end = (end + bytes).next_multiple_of(64);
        };
        area(
            out,
            "Run",
            "runs",
            u64::from(items) * (16 + 8 * slots as u64),
        );
        area(out, "char", "exchange", 8 * u64::from(MAX_GROUP_SIZE));
        for value in self.values() {
            let (storage, ty) = (
                self.schedule.storage[value.index()],
                stored(self.function[value].ty),
            );
            for (prefix, _) in [("in", storage.incoming), ("out", storage.outgoing)]
                .into_iter()
                .filter(|kept| kept.1)
            {
                area(
                    out,
                    type_name(ty),
                    &format!("{prefix}{}", value.0),
                    ty.bytes() * u64::from(items + PADDING),
                );
            }
        }
        let copies = if self.schedule.shares_private_memory {
            1
        } else {
            items
        };
        let private = end.next_multiple_of(ALIGNMENT as u64);
        let local = (private + self.entry.private_bytes * u64::from(copies))
            .next_multiple_of(ALIGNMENT as u64);
        if local > limits::SCRATCH_BYTES {
            return Err(unsupported!(
                "a group needs {local} bytes of state; the limit is {}",
                limits::SCRATCH_BYTES
            ));
        }
        put!(
            out,
            "const ptr private = scratch + {private}, local = scratch + {local};"
        );
        Ok(local as usize)
    }

    /// Opens the loops over units, sweeps and runs, up to the jump to where a run resumes.
    fn walk(&self, out: &mut String) {
        let regroupable = self.entry.regroupable;
        put!(out, "if (first >= last) return;");
        let is_exchange = |&leaf: &Value| self.function[leaf].op == Op::Address(Area::Exchange);
        if self.function.used_leaves().iter().any(is_exchange) {
            // A shuffle from a work-item that takes no part must not show what another kernel left.
            put!(out, "__builtin_memset(exchange, 0, 8 * {MAX_GROUP_SIZE});");
        }
        for (axis, name) in (0..).zip(['x', 'y', 'z']) {
            let (units, size) = match regroupable {
                true => (field(Ty::I64, header::GLOBAL_SIZE + 8 * axis), "1".into()),
                false => (
                    field(Ty::I32, header::GROUP_COUNT + 4 * axis),
                    match self.entry.kernel.required_group_size {
                        Some(size) => size[axis as usize].to_string(),
                        None => field(Ty::I32, header::GROUP_SIZE + 4 * axis),
                    },
                ),
            };
            let offset = field(Ty::I32, header::GLOBAL_OFFSET + 4 * axis);
            put!(
                out,
                "const u64 units_{name} = {units}, size_{name} = {size}, offset_{name} = {offset};"
            );
        }
        put!(
            out,
            "u64 unit_x = first % units_x, unit_y = first / units_x % units_y, unit_z = first / units_x / units_y;"
        );
        put!(out, "while (first < last) {{");
        if regroupable {
            put!(
                out,
                "const u64 step = ze_u_min_u64(ze_u_min_u64(units_x - unit_x, last - first), {}), row = step;",
                self.piece()
            );
        } else {
            put!(out, "const u64 step = 1, row = size_x;");
        }
        self.invariants(out);
        put!(
            out,
            "s64 items = 0, item, n, m, x;\nu32 narrow_x;\nRun* run;"
        );
        put!(
            out,
            "for (u64 local_z = 0; local_z < size_z; local_z++) for (u64 local_y = 0; local_y < size_y; local_y++) {{"
        );
        put!(
            out,
            "const u64 local_x = 0;\nrun = runs + items, run->n = row, run->segment = 0, run->waits_for = 0, items += row;"
        );
        for (slot, &seed) in self.parked(&self.schedule.segments[0]).iter().enumerate() {
            let Op::Position(position, axis) = self.function[seed].op else {
                continue;
            };
            let axis = ['x', 'y', 'z'][axis];
            let start = if position == Position::Global {
                format!("offset_{axis} + unit_{axis} * size_{axis} + ")
            } else {
                String::new()
            };
            put!(out, "run->slot[{slot}].as_u64 = {start}local_{axis};");
        }
        put!(out, "}}\nu64 level = 0;\ndo {{\nu64 waiting = ZE_ENDED;");
        put!(out, "Run* before = 0;");
        if self
            .values()
            .any(|v| self.function[v].op == Op::Effect("active"))
        {
            put!(out, "ZE_FIND_ACTIVE({MAX_GROUP_SIZE})");
        }
        put!(out, "for (item = 0; item < items; item += n) {{");
        let seeds = self.parked(&self.schedule.segments[0]).into_iter();
        declare(
            out,
            self.function,
            seeds.chain(
                self.values()
                    .filter(|&v| matches!(self.schedule.class(v), Class::Affine(_))),
            ),
        );
        put!(out, "run = runs + item, n = run->n;");
        put!(
            out,
            "if (run->waits_for != level) {{ waiting = ze_u_min_u64(waiting, run->waits_for); continue; }}"
        );
        put!(out, "switch (run->segment) {{");
        let mut resumes = vec![false; self.schedule.segments.len()];
        for (index, segment) in self.schedule.segments.iter().enumerate() {
            resumes[index] |= index == 0
                || self
                    .instructions(segment)
                    .any(|value| !self.limits(value).is_empty());
            if let Some((_, next)) = self.barrier(segment) {
                resumes[next] = true;
            }
        }
        for (index, segment) in self
            .schedule
            .segments
            .iter()
            .enumerate()
            .filter(|&(index, _)| resumes[index])
        {
            put!(out, "case {index}:");
            for (slot, value) in self.parked(segment).into_iter().enumerate() {
                put!(
                    out,
                    "v{} = run->slot[{slot}].as_{};",
                    value.0,
                    type_name(self.function[value].ty)
                );
            }
            put!(out, "goto s{index};");
        }
        put!(out, "default: __builtin_unreachable();\n}}");
    }

    fn invariants(&self, out: &mut String) {
        for leaf in self.function.used_leaves() {
            let ty = self.function[leaf].ty;
            let value = match self.function[leaf].op {
                Op::Argument(offset) if ty == Ty::Ptr => {
                    format!("ZE_POINTER_IN({})", field(ty, offset))
                }
                Op::Argument(offset) => field(ty, offset),
                Op::Position(Position::Group, axis) => format!("unit_{}", ['x', 'y', 'z'][axis]),
                Op::Address(Area::Local) => "local".into(),
                Op::Address(Area::LocalArguments) => format!(
                    "local + {}",
                    self.entry
                        .kernel
                        .local_bytes
                        .next_multiple_of(ALIGNMENT as u64)
                ),
                Op::Address(Area::Exchange) => "exchange".into(),
                _ => continue,
            };
            put!(out, "const {} v{} = {value};", type_name(ty), leaf.0);
        }
        for value in self
            .values()
            .filter(|&value| self.schedule.class(value) == Class::Invariant)
        {
            let statement = statement(self.function, value, |arg| variable(self.function, arg));
            put!(
                out,
                "const {} {statement}",
                type_name(self.function[value].ty)
            );
        }
    }

    /// `value` for the work-item that is `steps` into the run, unless it varies.
    fn advanced(&self, value: Value, steps: &str) -> String {
        let (name, ty) = (variable(self.function, value), self.function[value].ty);
        match self.schedule.class(value) {
            Class::Affine(stride) if stride != 0 => match ty {
                Ty::Ptr if stride.unsigned_abs() < 1 << 32 => {
                    format!("({name} + {stride} * {steps})")
                }
                Ty::Ptr | Ty::I64 => format!(
                    "(({})((u64){name} + {}ull * {steps}))",
                    type_name(ty),
                    stride as u64
                ),
                _ => format!(
                    "(({})({name} + {}u * (u32){steps}))",
                    type_name(ty),
                    stride as u32
                ),
            },
            _ => name,
        }
    }

    /// The array that later segments find a varying value in.
    fn array(&self, value: Value) -> String {
        format!(
            "{}{}",
            if self.schedule.storage[value.index()].outgoing {
                "out"
            } else {
                "in"
            },
            value.0
        )
    }

    /// The barrier that ends `segment`, and the segment after it.
    fn barrier(&self, segment: &Segment) -> Option<(Scope, usize)> {
        let Ending::Exit(last) = segment.ending else {
            return None;
        };
        let block = &self.function.blocks[last];
        let Exit::Barrier(scope) = block.exit else {
            return None;
        };
        Some((scope, self.schedule.segment_of_block[block.edges[0].target]))
    }

    /// Parks the work-items from `steps` into the run on, to resume at segment `index`.
    fn park(&self, out: &mut String, index: usize, steps: &str, waits_for: &str) {
        put!(
            out,
            "run[{steps}].n = n - {steps}, run[{steps}].segment = {index}, run[{steps}].waits_for = {waits_for};"
        );
        for (slot, value) in self
            .parked(&self.schedule.segments[index])
            .into_iter()
            .enumerate()
        {
            let ty = type_name(self.function[value].ty);
            put!(
                out,
                "run[{steps}].slot[{slot}].as_{ty} = {};",
                self.advanced(value, steps)
            );
        }
    }

    /// Ends a run at a barrier of its group by joining it to the one `before`, if it continues that.
    ///
    /// Without this, a row that was split once would stay in parts until the kernel ends.
    fn rejoin(&self, out: &mut String, next: usize) {
        let mut tests = format!(
            "before && before + before->n == run && before->n + n <= row && before->segment == {next}"
        );
        let parked = self.parked(&self.schedule.segments[next]);
        for (slot, value) in parked.into_iter().enumerate() {
            let ty = self.function[value].ty;
            let name = type_name(ty);
            let theirs = format!("before->slot[{slot}].as_{name}");
            let ours = self.advanced(value, "-(s64)before->n");
            tests += &match ty.is_float() {
                true => format!(" && ze_bits_{name}({theirs}) == ze_bits_{name}({ours})"),
                false => format!(" && {theirs} == {ours}"),
            };
        }
        put!(out, "if ({tests}) {{ before->n += n; goto next; }}");
        put!(out, "before = run;");
    }

    fn bulk_call(&self, out: &mut String, call: Value) {
        let inst = &self.function[call];
        let Op::Pure(helper) = inst.op else { return };
        let results = format!("{} + item", self.array(call));
        // At most one argument is the same for the whole run, and it borrows the array of the results.
        let argument = |&arg: &Value| match self.is_varying(arg) {
            true => format!(", {} + item", self.array(arg)),
            false => format!(
                ", ze_repeat({results}, n, {})",
                variable(self.function, arg)
            ),
        };
        let arguments: String = inst.args.iter().map(argument).collect();
        put!(out, "ze_bulk_{helper}_f32({results}, n{arguments});");
    }

    fn segment(&self, out: &mut String, index: usize) {
        let segment = &self.schedule.segments[index];
        let scalar = |value| variable(self.function, value);
        put!(out, "s{index}: m = n;");
        let mut may_split = false;
        for value in self
            .instructions(segment)
            .filter(|&v| matches!(self.schedule.class(v), Class::Affine(_)))
        {
            let first = |arg| {
                if self.is_varying(arg) {
                    self.agreeing(arg, "0")
                } else {
                    scalar(arg)
                }
            };
            put!(out, "{}", statement(self.function, value, first));
            for limit in self.limits(value) {
                put!(out, "{}", self.shorten(limit));
                may_split = true;
            }
        }
        if may_split {
            put!(out, "if (__builtin_expect(m < n, 0)) {{");
            self.park(out, index, "m", "level");
            put!(out, "n = m;\n}}");
        }
        for &call in &segment.bulk_calls {
            self.bulk_call(out, call);
        }
        work_items::print(out, self, index);
        let end = "run->n = n, run->waits_for = ZE_ENDED; goto next;";
        match (self.barrier(segment), segment.ending) {
            (Some((scope, next)), _) => {
                // Runs that are behind go first, so that a sub-group's members catch up.
                let level = if scope == Scope::Group {
                    self.rejoin(out, next);
                    "ZE_GROUP".into()
                } else {
                    self.levels[self.schedule.segments[next].blocks[0]].to_string()
                };
                self.park(out, next, "0", &level);
                put!(out, "waiting = ze_u_min_u64(waiting, {level}); goto next;");
            }
            (_, Ending::Exit(last)) if self.function.blocks[last].exit != Exit::Return => {
                branch(out, &self.function.blocks[last], scalar, |edge| {
                    let scalars =
                        bindings(self.function, edge).filter(|&(param, _)| !self.is_varying(param));
                    format!(
                        "{}goto s{};",
                        assign(self.function, scalars, scalar),
                        self.schedule.segment_of_block[edge.target]
                    )
                });
            }
            (_, Ending::Join(next)) if self.schedule.segment_of_block[next] != usize::MAX => {
                put!(out, "goto s{};", self.schedule.segment_of_block[next]);
            }
            _ => put!(out, "{end}"),
        }
    }

    /// The selector of a branch that splits runs, for the work-item `steps` into this one.
    fn agreeing(&self, value: Value, steps: &str) -> String {
        if self.is_varying(value) {
            format!("{}[item + {steps}]", self.array(value))
        } else {
            self.advanced(value, steps)
        }
    }

    /// The statement that cuts `m` down to the work-items for which `limit` holds.
    fn shorten(&self, limit: Limit) -> String {
        let scalar = |value| variable(self.function, value);
        let ordered = |ramp: Ramp, value| {
            format!(
                "(({} ^ {}) & {})",
                scalar(value),
                literal(Ty::I64, ramp.bias),
                literal(Ty::I64, ramp.mask)
            )
        };
        let call = |helper, ramp: Ramp, bound: String| {
            format!(
                "m = ze_{helper}(m, {}, {bound}, {}ull, {});",
                ordered(ramp, ramp.value),
                ramp.mask,
                ramp.stride
            )
        };
        match limit {
            Limit::NoWrap(ramp) => call("same_side", ramp, "0".into()),
            Limit::SameSide(ramp, bound) => call("same_side", ramp, ordered(ramp, bound)),
            Limit::AtLeast(ramp, bound) => call("at_least", ramp, ordered(ramp, bound)),
            Limit::SameQuotient(ramp, divisor) => {
                format!(
                    "m = ze_same_quotient(m, {}, {}, {}ull);",
                    scalar(ramp.value),
                    scalar(divisor),
                    ramp.mask
                )
            }
            Limit::Holds(condition, outcome) => {
                format!("if ({} != {}) m = 1;", scalar(condition), u8::from(outcome))
            }
            Limit::Agrees(value) => {
                format!(
                    "for (s64 x = 1; x < m; x++) if ({} != {}) m = x;",
                    self.agreeing(value, "x"),
                    self.agreeing(value, "0")
                )
            }
        }
    }
}
