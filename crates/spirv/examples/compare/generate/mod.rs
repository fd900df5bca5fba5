//! A seeded generator of OpenCL C whose results are the same, bit for bit, on every device.
//!
//! So it has no undefined behaviour and no data race, and of floating point only what is exactly
//! rounded. A kernel folds all that it computes into a few words for each work-item.

mod expression;
mod statement;
mod types;

use fastrand::Rng;

use self::types::Type;
use crate::device::Grid;

pub const PRELUDE: &str = include_str!("prelude.cl");
/// The words that a kernel reads, those that each work-item owns, and the atomic counters.
pub const INPUTS: usize = 2048;
pub const OUTPUTS: usize = 4;
pub const COUNTERS: usize = 8;

pub struct Case {
    pub name: String,
    pub source: String,
    pub grid: Grid,
    pub observes_groups: bool,
    pub inputs: [u64; INPUTS],
    /// The kernel's scalar argument, `n`.
    pub bound: i32,
}

struct Generator {
    random: Rng,
    /// What can be read here, and assigned to if it says so.
    places: Vec<Place>,
    /// The names and the types of the functions that can be called.
    functions: Vec<(String, Type)>,
    /// The work-items in a group, if the kernel may observe its groups.
    group_items: Option<u32>,
    names: usize,
}

#[derive(Clone)]
struct Place {
    text: String,
    ty: Type,
    writable: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let groups = [
            [64, 1, 1],
            [128, 1, 1],
            [37, 1, 1],
            [1, 1, 1],
            [16, 4, 1],
            [40, 2, 1],
            [5, 3, 2],
            [1, 8, 2],
        ];
        let group = groups[random.usize(..groups.len())];
        let counts = [random.u32(1..4), random.u32(1..3), random.u32(1..3)];
        let offset = [
            [0; 3],
            [0; 3],
            [3, 1, 2],
            [65_500, 0, 7],
            [i32::MAX as u32 - 50, 9, 0],
        ][random.usize(..5)];
        let grid = Grid {
            size: [0, 1, 2].map(|axis| group[axis] * counts[axis]),
            group: Some(group),
            offset,
        };
        let inputs =
            std::array::from_fn(|_| random.u64(..) >> [0, 0, 0, 33, 58][random.usize(..5)]);
        let (name, bound) = (format!("k{seed}"), random.i32(1..100));
        let group_items = random.bool().then(|| group.iter().product());
        let mut generator = Generator {
            random,
            places: Vec::new(),
            functions: Vec::new(),
            group_items,
            names: 0,
        };
        Self {
            source: generator.kernel(&name),
            name,
            grid,
            observes_groups: group_items.is_some(),
            inputs,
            bound,
        }
    }
}

impl Generator {
    fn below(&mut self, end: usize) -> usize {
        self.random.usize(..end)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn place(&mut self, text: impl Into<String>, ty: Type, writable: bool) {
        self.places.push(Place {
            text: text.into(),
            ty,
            writable,
        });
    }

    /// Makes the members of a `Record` places. `access` is its name with `.` or `->`.
    fn record(&mut self, access: &str) {
        self.place(
            format!("{access}tag"),
            Type {
                bits: 8,
                ..Type::INT
            },
            true,
        );
        self.place(format!("{access}pair"), Type::INT.with_lanes(2), true);
        self.place(
            format!("{access}lanes[x % 3]"),
            Type {
                bits: 16,
                ..Type::INT
            },
            true,
        );
        self.place(format!("{access}weight"), Type::FLOAT, true);
        self.place(format!("{access}wide"), Type::ULONG, true);
    }

    fn function(&mut self, kernel: &str) -> String {
        let (name, ty) = (
            self.name(&format!("{kernel}_f")),
            Type::random(&mut self.random),
        );
        self.places.clear();
        self.place("a", ty, true);
        self.record("p->");
        self.record("copy.");
        let (body, result) = (
            self.block(2, statement::Context::FUNCTION),
            self.expression(ty, 2),
        );
        let attribute = self.pick(&["", "__attribute__((noinline)) "]);
        self.functions.push((name.clone(), ty));
        format!(
            "{attribute}{ty} {name}(global const ulong* in, uint x, int n, {ty} a, private Record* p, Record copy) {{\n\
             ulong digest = 0;\n{body}p->wide ^= digest;\nreturn {result};\n}}\n"
        )
    }

    fn kernel(&mut self, name: &str) -> String {
        let mut out = if self.below(3) == 0 {
            self.function(name)
        } else {
            String::new()
        };
        self.places.clear();
        out += &format!(
            "kernel void {name}(global const ulong* in, global ulong* out, global uint* counters, int n) {{\n\
             const uint x = get_global_id(0), y = get_global_id(1);\n\
             global ulong* own = out + {OUTPUTS} * get_global_linear_id();\n\
             ulong digest = 0;\n"
        );
        self.place("y", Type::UINT, false);
        self.place("get_global_id(2)", Type::ULONG, false);
        self.place("get_global_size(0)", Type::ULONG, false);
        self.place("own[1]", Type::ULONG, true);
        if let Some(items) = self.group_items {
            out += &format!(
                "local ulong tile[{items}];\nlocal uint tally;\nconst uint lid = get_local_linear_id();\n"
            );
            self.place("lid", Type::UINT, false);
            for built_in in ["get_local_id(0)", "get_group_id(1)", "get_num_groups(0)"] {
                self.place(built_in, Type::ULONG, false);
            }
        }
        if self.random.bool() {
            out += "uint table[5] = {x, 1, n, y, 4};\n";
            self.place("table[x * 7 % 5]", Type::UINT, true);
            self.place("table[digest % 5]", Type::UINT, true);
        }
        if !self.functions.is_empty() {
            out += "Record r = {x, (int2)(n, y), {1, 2, x}, 0.5f, in[y]};\n";
            self.record("r.");
        }
        for _ in 0..3 {
            out += &self.declaration();
        }
        out += &self.block(5, statement::Context::KERNEL);
        out += "own[2] = digest;\n";
        let variables: Vec<_> = self
            .places
            .iter()
            .filter(|place| place.writable)
            .map(statement::observe)
            .collect();
        out + &variables.concat() + "own[3] = digest;\n}\n"
    }
}
