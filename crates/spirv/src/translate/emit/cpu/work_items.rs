//! Prints a segment's loop over the work-items of a run, in its [`Shape`]. `x` counts them.

use std::collections::BTreeSet;

use super::Printer;
use crate::translate::emit::{assign, bindings, branch, put, statement, type_name, vector};
use crate::translate::ir::{BlockId, Edge, Exit, Op, Ty, Value};
use crate::translate::schedule::shape::Shape;
use crate::translate::schedule::stride::Class;
use crate::translate::schedule::{Ending, Segment};

/// A loop that uses more arrays than this lacks a register for the address of each.
const FEW_ARRAYS: usize = 12;

struct ItemLoop<'a> {
    printer: &'a Printer<'a>,
    index: usize,
    segment: &'a Segment,
    shape: &'a Shape,
    /// Every value that the segment uses.
    used: BTreeSet<Value>,
    /// The varying values that it defines.
    own: Vec<Value>,
    /// Those that it takes from earlier segments.
    borrowed: Vec<Value>,
    /// Whether its arrays are reached by way of a few addresses.
    is_rebased: bool,
}

pub(super) fn print(out: &mut String, printer: &Printer<'_>, index: usize) {
    let item_loop = ItemLoop::new(printer, index);
    if !item_loop.is_empty() {
        item_loop.print(out);
    }
}

impl<'a> ItemLoop<'a> {
    fn new(printer: &'a Printer<'a>, index: usize) -> Self {
        let Printer {
            function, schedule, ..
        } = printer;
        let segment = &schedule.segments[index];
        let blocks = segment.blocks.iter().map(|&id| &function.blocks[id]);
        let defined = blocks.flat_map(|block| block.params.iter().chain(&block.insts));
        let own: Vec<Value> = defined
            .copied()
            .filter(|&v| printer.is_varying(v))
            .collect();
        let used: BTreeSet<Value> = segment
            .blocks
            .iter()
            .flat_map(|&id| function.uses(id))
            .collect();
        let is_borrowed = |&v: &Value| {
            printer.is_varying(v) && schedule.home[v.index()].is_some_and(|home| home != index)
        };
        let borrowed: Vec<Value> = used.iter().copied().filter(is_borrowed).collect();
        let storage = own.iter().map(|value| schedule.storage[value.index()]);
        let own_arrays =
            storage.map(|kept| usize::from(kept.incoming) + usize::from(kept.outgoing));
        let arrays = borrowed.len() + own_arrays.sum::<usize>();
        let mut item_loop = Self {
            printer,
            index,
            segment,
            shape: &schedule.shapes[index],
            used,
            own,
            borrowed,
            is_rebased: false,
        };
        item_loop.is_rebased = arrays > FEW_ARRAYS && item_loop.is_independent();
        item_loop
    }

    /// Whether all that the segment does is scalar code.
    fn is_empty(&self) -> bool {
        let Ending::Exit(last) = self.segment.ending else {
            return false;
        };
        let blocks = &self.printer.function.blocks;
        let branches = |&id: &BlockId| id != last && blocks[id].selector().is_some();
        self.own.is_empty()
            && !self.segment.blocks.iter().any(branches)
            && (blocks[last].edges.iter()).all(|edge| self.handed_over(edge).next().is_none())
    }

    /// The parameters that an edge out of the segment sets for each work-item, with their values.
    fn handed_over(&self, edge: &'a Edge) -> impl Iterator<Item = (Value, Value)> {
        bindings(self.printer.function, edge).filter(|&(param, _)| self.printer.is_varying(param))
    }

    /// The stride of a pointer that moves along the run of a jammed loop. Such a pointer is an offset
    /// from a variable, its *anchor*. Only then does GCC see that the sums which neighbours keep in
    /// memory don't overlap, and carry them in registers.
    fn anchored_stride(&self, value: Value) -> Option<i64> {
        let Printer {
            function, schedule, ..
        } = self.printer;
        let is_anchored = matches!(self.shape, Shape::Jammed(_)) && function[value].ty == Ty::Ptr;
        schedule
            .class(value)
            .stride()
            .filter(|&stride| is_anchored && stride != 0)
    }

    fn print(&self, out: &mut String) {
        put!(
            out,
            "{{{}",
            if self.is_rebased { " ZE_FIND_OWN" } else { "" }
        );
        let entry = self.printer.entry;
        if !entry.regroupable && entry.kernel.required_group_size.is_some() {
            // The compiler then takes vectors that are no longer than a row.
            put!(out, "if (n > (s64)row) __builtin_unreachable();");
        }
        let hint = if self.is_independent() {
            "ZE_INDEPENDENT "
        } else {
            ""
        };
        let each = |end: &str| format!("for (; x < {end}; x++, narrow_x++) {{");
        let start = "x = narrow_x = 0;";
        let closing = match self.shape {
            Shape::Plain => {
                put!(out, "{start}\n{hint}{}", each("n"));
                "}"
            }
            Shape::Wrapped => {
                put!(out, "do {{\n{start}\n{hint}{}", each("n"));
                "}\n} while (ze_never());"
            }
            Shape::Scalar => {
                put!(out, "{start}\nZE_UNROLLED {}\nZE_STAY_SCALAR;", each("n"));
                "}"
            }
            Shape::Streaming(streams) => {
                put!(out, "{start}\nwhile (x < n) {{\ns64 end = n;");
                put!(
                    out,
                    "if (units_x * units_y * units_z >= ZE_LARGE_LAUNCH) {{"
                );
                put!(out, "end = ze_s_min_u64(n, x + ZE_STRIP);");
                for &(address, stride) in streams {
                    let address = self.printer.advanced(address, "x");
                    put!(out, "ze_prefetch_strip({address}, {stride});");
                }
                put!(out, "}}\n{hint}{}", each("end"));
                "}\n}"
            }
            Shape::Jammed(jam) => {
                let items = jam.items;
                put!(
                    out,
                    "{start}\nfor (; x + {items} <= n; x += {items}, narrow_x += {items}) {{"
                );
                self.body(out, items, "jammed_");
                put!(out, "}}\n{}", each("n"));
                "}"
            }
        };
        self.body(out, 1, "");
        put!(out, "{closing}\n}}");
    }

    /// Prints the blocks for `count` work-items, which all follow the first one's branches.
    fn body(&self, out: &mut String, count: usize, label: &str) {
        let (function, ending) = (self.printer.function, self.segment.ending);
        let items = || {
            (0..count).map(|offset| WorkItem {
                item_loop: self,
                offset,
            })
        };
        let end = format!("{label}e{}", self.index);
        let leave = |edges: &[Edge]| {
            let handed: String = items().map(|item| item.hand_over(edges)).collect();
            format!("{handed}goto {end};")
        };
        for &value in self
            .used
            .iter()
            .filter(|&&v| self.anchored_stride(v).is_some())
        {
            put!(
                out,
                "const ptr anchor{} = {};",
                value.0,
                self.printer.advanced(value, "x")
            );
        }
        items().for_each(|item| item.begin(out));
        for &id in &self.segment.blocks {
            let block = &function.blocks[id];
            put!(out, "{label}b{id}:;");
            items().for_each(|item| item.run(out, id));
            if ending == Ending::Exit(id) || block.exit == Exit::Return {
                put!(out, "{}", leave(&block.edges));
                continue;
            }
            let first = WorkItem {
                item_loop: self,
                offset: 0,
            };
            branch(
                out,
                block,
                |value| first.name(value),
                |edge| {
                    if ending == Ending::Join(edge.target) {
                        return leave(std::slice::from_ref(edge));
                    }
                    // The first work-item sets the shared parameters, once the others have read them.
                    let taken: String = items().rev().map(|item| item.take(edge)).collect();
                    format!("{taken}goto {label}b{};", edge.target)
                },
            );
        }
        put!(out, "{end}:;");
        items().for_each(|item| item.end(out));
    }

    /// Whether the compiler may be told that no two accesses in the loop overlap.
    ///
    /// Work-items that meet in memory without a barrier are a data race, so only the order within
    /// one matters. That is safe with loads before stores, or with accesses that are all plain
    /// vectors; interleaved stores are moved past others, so they must have one base.
    fn is_independent(&self) -> bool {
        let Printer {
            function, schedule, ..
        } = self.printer;
        let (mut bases, mut in_order, mut contiguous, mut contiguous_stores) =
            (Vec::new(), true, true, true);
        for inst in self
            .printer
            .instructions(self.segment)
            .filter(|&v| self.printer.is_varying(v))
            .map(|v| &function[v])
        {
            let ty = match inst.op {
                Op::Load(access) if !access.volatile => inst.ty,
                Op::Store(access) if !access.volatile => function[inst.args[1]].ty,
                op if op.has_effect() => return false,
                _ => continue,
            };
            let is_vector = schedule.class(inst.args[0]) == Class::Affine(ty.bytes() as i64);
            contiguous &= is_vector;
            if inst.ty == Ty::Void {
                contiguous_stores &= is_vector;
                bases.push(function.split_address(inst.args[0]).0);
            } else {
                in_order &= bases.is_empty();
            }
        }
        bases.dedup();
        !schedule.shares_private_memory
            && (contiguous || in_order && (contiguous_stores || bases.len() == 1))
    }
}

/// The work-item that is `offset` past `x`. Only a jammed loop has any but the first.
struct WorkItem<'a> {
    item_loop: &'a ItemLoop<'a>,
    offset: usize,
}

impl WorkItem<'_> {
    /// Whether it leaves `value` to the first work-item.
    fn shares(&self, value: Value) -> bool {
        matches!(self.item_loop.shape, Shape::Jammed(jam) if self.offset > 0 && jam.shared.contains(&value))
    }

    fn position(&self, counter: &str) -> String {
        match self.offset {
            0 => counter.into(),
            offset => format!("({counter} + {offset})"),
        }
    }

    fn name(&self, value: Value) -> String {
        let printer = self.item_loop.printer;
        if let Some(stride) = self.item_loop.anchored_stride(value) {
            let bytes = stride.wrapping_mul(self.offset as i64) as u64;
            return format!("(anchor{} + (s64){bytes}ull)", value.0);
        }
        match printer.privates.get(&value) {
            Some(at) if printer.schedule.shares_private_memory => format!("(private + {at})"),
            Some(at) => format!(
                "(private + (item + {}) * {} + {at})",
                self.position("x"),
                printer.entry.private_bytes
            ),
            None if self.offset > 0 && printer.is_varying(value) && !self.shares(value) => {
                format!("v{}_{}", value.0, self.offset)
            }
            // A counter of their own width spares narrow values the shuffles that shorten `x`.
            None if printer.function[value].ty.bytes() < 8 => {
                printer.advanced(value, &self.position("narrow_x"))
            }
            None => printer.advanced(value, &self.position("x")),
        }
    }

    /// Its element of the array that holds `value`.
    fn element(&self, array: String, value: Value) -> String {
        let ItemLoop {
            printer,
            is_rebased,
            ..
        } = self.item_loop;
        match *is_rebased && self.offset == 0 && printer.function[value].ty.bytes() <= 8 {
            true => format!("ZE_OWN({array})"),
            false => format!("{array}[item + {}]", self.position("x")),
        }
    }

    /// The packs among the parameters of `block`.
    fn carried(&self, block: BlockId) -> impl Iterator<Item = &Vec<Value>> {
        let packs = &self.item_loop.printer.schedule.packs;
        packs.parameters.get(&block).into_iter().flatten()
    }

    fn enter(&self, block: BlockId) -> String {
        let function = self.item_loop.printer.function;
        let fill = |pack: &Vec<Value>| vector::enter(function, pack, |value| self.name(value));
        self.carried(block).map(fill).collect()
    }

    /// Declares its variables, and fills those that come from arrays.
    fn begin(&self, out: &mut String) {
        let ItemLoop {
            printer,
            segment,
            own,
            borrowed,
            ..
        } = self.item_loop;
        let (function, name) = (printer.function, |value| self.name(value));
        for &value in own.iter().chain(borrowed) {
            if function[value].ty != Ty::Void && !self.shares(value) {
                put!(out, "{} {};", type_name(function[value].ty), name(value));
            }
        }
        for &value in borrowed {
            put!(
                out,
                "{} = {};",
                name(value),
                self.element(printer.array(value), value)
            );
        }
        for &value in own
            .iter()
            .filter(|value| printer.schedule.storage[value.index()].incoming)
        {
            put!(
                out,
                "{} = {};",
                name(value),
                self.element(format!("in{}", value.0), value)
            );
        }
        for pack in segment.blocks.iter().flat_map(|&id| self.carried(id)) {
            put!(out, "{}", vector::declare(function, pack, name));
        }
        *out += &self.enter(segment.blocks[0]);
    }

    /// Runs the varying instructions of `block`.
    fn run(&self, out: &mut String, block: BlockId) {
        let Printer {
            function, schedule, ..
        } = self.item_loop.printer;
        let name = |value| self.name(value);
        out.extend(self.carried(block).map(|pack| vector::receive(pack, name)));
        let is_due = |&&value: &&Value| {
            schedule.class(value) == Class::Varying
                && !schedule.storage[value.index()].incoming
                && !self.shares(value)
        };
        for &value in function.blocks[block].insts.iter().filter(is_due) {
            put!(out, "{}", statement(function, value, name));
            if let Some(lanes) = schedule.packs.instructions.get(&value) {
                put!(out, "{}", vector::statement(function, lanes, name));
            }
        }
    }

    /// Sets the parameters of an edge within the segment.
    fn take(&self, edge: &Edge) -> String {
        let function = self.item_loop.printer.function;
        let own = bindings(function, edge).filter(|&(param, _)| !self.shares(param));
        let assigned = assign(function, own, |value| self.name(value));
        format!("{{ {assigned}{}}} ", self.enter(edge.target))
    }

    /// Fills the incoming arrays of edges that leave the segment.
    fn hand_over(&self, edges: &[Edge]) -> String {
        let pairs = edges
            .iter()
            .flat_map(|edge| self.item_loop.handed_over(edge));
        let fill = |(param, arg): (Value, Value)| {
            format!(
                "{} = {}; ",
                self.element(format!("in{}", param.0), param),
                self.name(arg)
            )
        };
        pairs.map(fill).collect()
    }

    /// Fills the arrays of the values that later segments use.
    fn end(&self, out: &mut String) {
        let ItemLoop { printer, own, .. } = self.item_loop;
        for &value in own
            .iter()
            .filter(|value| printer.schedule.storage[value.index()].outgoing)
        {
            put!(
                out,
                "{} = {};",
                self.element(format!("out{}", value.0), value),
                self.name(value)
            );
        }
    }
}
