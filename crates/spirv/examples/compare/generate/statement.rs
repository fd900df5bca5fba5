//! Statements: control flow, and what work-items share.

use super::types::Type;
use super::{Generator, Place};

/// What is allowed where a statement stands.
#[derive(Clone, Copy)]
pub struct Context {
    depth: u32,
    in_kernel: bool,
    /// Whether all of a group gets here together, so that it may meet at a barrier.
    uniform: bool,
    may_break: bool,
}

impl Context {
    pub const KERNEL: Self = Self {
        depth: 2,
        in_kernel: true,
        uniform: true,
        may_break: false,
    };
    pub const FUNCTION: Self = Self {
        depth: 1,
        in_kernel: false,
        uniform: false,
        may_break: false,
    };
}

/// Folds every lane of a place into the digest.
pub fn observe(place: &Place) -> String {
    let ty = place.ty;
    let bits = if ty.is_float() {
        format!("{}_bits", ty.scalar())
    } else {
        String::new()
    };
    (0..ty.lanes)
        .map(|lane| {
            format!(
                "digest = mix_in(digest, {bits}({}));\n",
                ty.lane(&place.text, lane)
            )
        })
        .collect()
}

impl Generator {
    pub fn declaration(&mut self) -> String {
        let (name, ty) = (self.name("v"), Type::random(&mut self.random));
        let text = format!("{ty} {name} = {};\n", self.expression(ty, 1));
        self.place(name, ty, true);
        text
    }

    pub fn block(&mut self, statements: usize, context: Context) -> String {
        (0..statements).map(|_| self.statement(context)).collect()
    }

    fn inner(&mut self, context: Context) -> String {
        let count = 1 + self.below(2);
        self.block(
            count,
            Context {
                depth: context.depth - 1,
                ..context
            },
        )
    }

    fn target(&mut self) -> Place {
        let writable: Vec<_> = self
            .places
            .iter()
            .filter(|place| place.writable)
            .cloned()
            .collect();
        writable[self.below(writable.len())].clone()
    }

    fn assignment(&mut self) -> String {
        let mut target = self.target();
        if target.ty.lanes > 1 && self.below(4) == 0 {
            let lane = self.below(target.ty.lanes);
            (target.text, target.ty) = (target.ty.lane(&target.text, lane), target.ty.scalar());
        }
        let observed = if target.ty.lanes < 4 && self.random.bool() {
            observe(&target)
        } else {
            String::new()
        };
        format!(
            "{} = {};\n{observed}",
            target.text,
            self.expression(target.ty, 2)
        )
    }

    fn statement(&mut self, context: Context) -> String {
        let divergent = Context {
            uniform: false,
            ..context
        };
        let may_meet = context.uniform && self.group_items.is_some();
        match self.below(20) {
            0..=2 if context.depth > 0 => {
                let (condition, yes) = (self.condition(2), self.inner(divergent));
                let no = if self.random.bool() {
                    self.inner(divergent)
                } else {
                    String::new()
                };
                format!("if ({condition}) {{\n{yes}}} else {{\n{no}}}\n")
            }
            3 if context.depth > 0 => {
                let subject = if may_meet { "get_group_id(0) + n" } else { "n" };
                format!(
                    "if (({subject}) % {} != 0) {{\n{}}}\n",
                    2 + self.below(3),
                    self.inner(context)
                )
            }
            4..=7 if context.depth > 0 => self.repetition(context),
            8 if context.depth > 0 => {
                let mut out = format!("switch ((uint){} % 7) {{\n", self.index(2));
                for label in ["case 0", "case 2: case 5", "default", "case 3"] {
                    let body = self.statement(Context {
                        depth: 0,
                        may_break: false,
                        ..divergent
                    });
                    out += &format!(
                        "{label}:;\n{body}{}",
                        self.pick(&["break;\n", "break;\n", ""])
                    );
                }
                out + "}\n"
            }
            9 if context.depth > 0 => {
                let (label, condition) = (self.name("skip"), self.condition(1));
                format!(
                    "if ({condition}) goto {label};\n{}{label}:;\n",
                    self.inner(divergent)
                )
            }
            9 | 10 if context.may_break => format!(
                "if ({}) {};\n",
                self.condition(1),
                self.pick(&["break", "continue"])
            ),
            10 if context.in_kernel && self.group_items.is_none() => {
                format!(
                    "if (({}) && x % 3 == 0) {{ own[0] = digest; return; }}\n",
                    self.condition(1)
                )
            }
            11..=13 if may_meet => self.meeting(),
            14 if context.in_kernel => {
                // Each counter has one operation, which commutes.
                let operations = ["add", "sub", "and", "or", "xor", "min", "max"];
                let which = self.below(operations.len());
                format!(
                    "atomic_{}(counters + {which}, {});\n",
                    operations[which],
                    self.expression(Type::UINT, 1)
                )
            }
            15 | 16 if context.in_kernel && !self.functions.is_empty() => {
                let which = self.below(self.functions.len());
                let (name, ty) = self.functions[which].clone();
                let result = Place {
                    text: "result".into(),
                    ty,
                    writable: false,
                };
                format!(
                    "{{ {ty} result = {name}(in, x, n, {}, &r, r);\n{}}}\n",
                    self.expression(ty, 1),
                    observe(&result)
                )
            }
            17 => format!("digest = mix_in(digest, {});\n", self.index(3)),
            _ => self.assignment(),
        }
    }

    fn repetition(&mut self, context: Context) -> String {
        // PoCL runs a loop with a uniform bound in step for the whole group, even if only some enter.
        let uniform = self.random.bool() && (context.uniform || self.group_items.is_none());
        let counter = self.name("i");
        let end = match uniform {
            true => format!("{} DISGUISE", self.pick(&["n % 5", "3", "(n & 7) + 1"])),
            false => format!("(int)(({} ^ x / 32) % 5)", self.index(2)),
        };
        self.place(counter.clone(), Type::INT, false);
        let body = self.inner(Context {
            uniform: uniform && context.uniform,
            may_break: !uniform,
            ..context
        });
        self.places.pop();
        match self.below(3) {
            0 => format!(
                "{{ int {counter} = 0; do {{\n{body}}} while (++{counter} < {end} && {counter} < 9); }}\n"
            ),
            _ => format!("for (int {counter} = 0; {counter} < {end}; {counter}++) {{\n{body}}}\n"),
        }
    }

    /// The group exchanges values through local memory.
    fn meeting(&mut self) -> String {
        const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE);\n";
        let items = self.group_items.unwrap_or(1);
        match self.below(4) {
            0 => format!(
                "if (lid == 0) tally = n;\n{BARRIER}atomic_{}(&tally, {});\n{BARRIER}digest = mix_in(digest, tally);\n{BARRIER}",
                self.pick(&["add", "xor", "max"]),
                self.expression(Type::UINT, 1)
            ),
            1 => format!(
                "tile[lid] = {};\n{BARRIER}for (uint reach = 64; reach > 0; reach /= 2) {{\n\
                 if (lid < reach && lid + reach < {items}) tile[lid] += 3 * tile[lid + reach];\n{BARRIER}}}\n\
                 digest = mix_in(digest, tile[0]);\n{BARRIER}",
                self.expression(Type::ULONG, 2)
            ),
            _ => format!(
                "tile[lid] = {};\n{BARRIER}digest = mix_in(digest, tile[(lid + (uint){}) % {items}]);\n{BARRIER}",
                self.expression(Type::ULONG, 2),
                self.index(1)
            ),
        }
    }
}
