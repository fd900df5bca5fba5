//! Random kernels that index memory in the ways that proofs go by, as trees and as OpenCL C.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;

/// An integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub bits: u32,
    pub is_signed: bool,
}

pub const INT: Ty = Ty {
    bits: 32,
    is_signed: true,
};
pub const UINT: Ty = Ty {
    bits: 32,
    is_signed: false,
};
const LONG: Ty = Ty {
    bits: 64,
    is_signed: true,
};
const ULONG: Ty = Ty {
    bits: 64,
    is_signed: false,
};

/// The arrays of every kernel. The first three are its buffers, and `marks` is only written.
pub const ARRAYS: [&str; 6] = ["a", "b", "marks", "shared", "own", "table"];
pub const MARKS: usize = 2;
pub const SHARED: usize = 3;
pub const OWN: usize = 4;
pub const TABLE: usize = 5;
/// The length of each array that is a variable.
pub const FIXED: i128 = 16;
pub const SCALARS: usize = 3;
const POINTERS: usize = 2;
pub const IDS: [&str; 5] = [
    "get_global_id",
    "get_local_id",
    "get_group_id",
    "get_local_size",
    "get_global_size",
];

#[derive(Clone, Debug)]
pub enum Expression {
    Constant(i128),
    Id(usize),
    Scalar(usize),
    Variable(usize),
    Load(Base, Box<Expression>),
    /// An operator of C, `min` or `max`. Both sides are first converted to the type.
    Binary(&'static str, Ty, Box<[Expression; 2]>),
    Cast(Ty, Box<Expression>),
    Choice(Ty, Box<[Expression; 3]>),
}

/// What an index counts from.
#[derive(Clone, Copy, Debug)]
pub enum Base {
    Array(usize),
    Pointer(usize),
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// Adds to the work-item's result.
    Use(Expression),
    Store(usize, Expression),
    Let(usize, Ty, Expression),
    Point(usize, Base, Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    For {
        variable: usize,
        ty: Ty,
        start: Expression,
        condition: Expression,
        next: Expression,
        body: Vec<Statement>,
    },
    BreakIf(Expression),
    ContinueIf(Expression),
}

use Expression::*;

fn binary(op: &'static str, ty: Ty, x: Expression, y: Expression) -> Expression {
    Binary(op, ty, Box::new([x, y]))
}

pub struct Program {
    pub seed: u64,
    pub name: String,
    pub body: Vec<Statement>,
    pub variables: usize,
}

struct Generator {
    random: Rng,
    in_scope: Vec<(usize, Ty)>,
    variables: usize,
    /// The indices and pointers that are still made right before one is spoilt.
    until_spoilt: Option<usize>,
}

impl Program {
    /// Two seeds in a row give one kernel, and the second has one index or pointer spoilt.
    pub fn new(seed: u64) -> Self {
        let mut generator = Generator {
            random: Rng::with_seed(seed / 2),
            in_scope: Vec::new(),
            variables: 0,
            until_spoilt: (seed % 2 == 1).then(|| Rng::with_seed(seed).usize(..3)),
        };
        let body = generator.block(0, false);
        Self {
            seed,
            name: format!("k{seed}"),
            body,
            variables: generator.variables,
        }
    }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn ty(&mut self) -> Ty {
        self.pick(&[INT, INT, INT, UINT, UINT, LONG, ULONG])
    }

    fn constant(&mut self) -> Expression {
        Constant(self.pick(&[1, 1, 2, 2, 3, 4, 5, 8]))
    }

    /// What a launch fixes.
    fn limit(&mut self) -> Expression {
        match self.random.u8(..6) {
            0 => self.constant(),
            1 => Id(self.random.usize(3..IDS.len())),
            _ => Scalar(self.random.usize(..SCALARS)),
        }
    }

    fn atom(&mut self) -> Expression {
        match self.random.u8(..8) {
            0..=3 if !self.in_scope.is_empty() => Variable(
                self.in_scope
                    [self.in_scope.len() - 1 - self.random.usize(..self.in_scope.len().min(3))]
                .0,
            ),
            0..=5 => Id(self.random.usize(..3)),
            _ => self.limit(),
        }
    }

    fn expression(&mut self, depth: usize) -> Expression {
        if depth == 0 {
            return self.atom();
        }
        let (ty, x) = (self.ty(), self.expression(depth - 1));
        match self.random.u8(..20) {
            0..=5 => binary("+", ty, x, self.expression(depth - 1)),
            6..=8 => binary("*", ty, x, self.limit()),
            9 => binary(
                self.pick(&["min", "max", "&", "|", "^"]),
                ty,
                x,
                self.atom(),
            ),
            10 => binary(
                self.pick(&["/", "%"]),
                ty,
                x,
                binary("max", ty, self.limit(), Constant(1)),
            ),
            11 => binary(
                self.pick(&["<<", ">>"]),
                ty,
                x,
                Constant(self.random.i128(1..3)),
            ),
            12 => {
                let y = self.atom();
                Choice(
                    ty,
                    Box::new([
                        binary(">=", ty, x.clone(), y.clone()),
                        binary("-", ty, x, y),
                        self.atom(),
                    ]),
                )
            }
            13 => Cast(
                Ty {
                    bits: self.pick(&[8, 16, 32]),
                    is_signed: self.random.bool(),
                },
                Box::new(x),
            ),
            14 => binary("max", LONG, binary("-", LONG, x, self.atom()), Constant(0)),
            15 => Load(Base::Array(0), Box::new(x)),
            _ => x,
        }
    }

    fn comparison(&mut self) -> Expression {
        let (op, ty) = (
            self.pick(&["<", "<", "<", "<=", ">", ">=", "!=", "=="]),
            self.ty(),
        );
        let depth = self.random.usize(..2);
        let test = binary(op, ty, self.expression(depth), self.limit());
        match self.random.u8(..6) {
            0 => binary(self.pick(&["&&", "||"]), INT, test, self.comparison()),
            _ => test,
        }
    }

    fn spoil(&mut self, index: Expression) -> Expression {
        let is_due = self.until_spoilt == Some(0);
        self.until_spoilt = self.until_spoilt.and_then(|left| left.checked_sub(1));
        // Both kernels of a pair draw the same numbers.
        let (op, ty) = (self.pick(&["+", "+", "-", "*"]), self.ty());
        let by = self.pick(&[1, 1, 1, 2, FIXED, 1 << 30, 1 << 31, 1 << 32, 1 << 62]);
        if is_due {
            binary(op, ty, index, Constant(by))
        } else {
            index
        }
    }

    /// A statement that uses an index, which is in range if the array is a variable.
    fn access(&mut self) -> Statement {
        let (array, depth, ty) = (
            self.pick(&[0, 0, 1, 1, MARKS, SHARED, OWN, OWN, TABLE]),
            self.random.usize(..3),
            self.ty(),
        );
        let (index, length) = (self.expression(depth), Constant(FIXED));
        let (index, guard) = match self.random.u8(..4) {
            0 => (
                index.clone(),
                Some(binary(
                    "<",
                    ty,
                    index,
                    if array > MARKS { length } else { self.limit() },
                )),
            ),
            _ if array <= MARKS => (index, None),
            1 => (binary("%", ty, index, length), None),
            _ => (
                binary(self.pick(&["&", "min"]), ty, index, Constant(FIXED - 1)),
                None,
            ),
        };
        let index = self.spoil(index);
        let statement = match array {
            MARKS | OWN if array == MARKS || self.random.bool() => Statement::Store(array, index),
            1 if self.random.bool() => Statement::Use(Load(
                Base::Pointer(self.random.usize(..POINTERS)),
                Box::new(index),
            )),
            _ => Statement::Use(Load(Base::Array(array), Box::new(index))),
        };
        guard.map_or(statement.clone(), |guard| {
            Statement::If(guard, vec![statement], Vec::new())
        })
    }

    fn variable(&mut self, ty: Ty) -> usize {
        self.in_scope.push((self.variables, ty));
        self.variables += 1;
        self.variables - 1
    }

    fn repetition(&mut self, depth: usize) -> Statement {
        let (ty, limit, step, first) = (self.ty(), self.limit(), self.limit(), self.atom());
        let (variable, compared) = (
            self.variable(ty),
            if self.random.u8(..4) == 0 {
                self.ty()
            } else {
                ty
            },
        );
        let own = || Variable(variable);
        let (start, (op, bound), next) = match self.random.u8(..10) {
            0 => (
                limit,
                (">", Constant(0)),
                binary(self.pick(&["-", ">>"]), ty, own(), Constant(1)),
            ),
            1 => (
                binary("-", ty, limit, Constant(1)),
                (">=", Constant(0)),
                binary("-", ty, own(), self.constant()),
            ),
            2 => (
                Constant(1),
                ("<", limit),
                binary("*", ty, own(), Constant(2)),
            ),
            3 => (
                Constant(0),
                ("!=", limit),
                binary("+", ty, own(), Constant(self.random.i128(1..3))),
            ),
            4 | 5 => (
                first,
                (self.pick(&["<", "<="]), limit),
                binary("+", ty, own(), step),
            ),
            6 => (
                Constant(0),
                ("<", Load(Base::Array(0), Box::new(first))),
                binary("+", ty, own(), Constant(1)),
            ),
            _ => (
                Constant(0),
                (self.pick(&["<", "<", "<="]), limit),
                binary("+", ty, own(), self.constant()),
            ),
        };
        let tested = if self.random.u8(..6) == 0 {
            binary("+", ty, own(), self.constant())
        } else {
            own()
        };
        let body = self.block(depth + 1, true);
        self.in_scope.pop();
        Statement::For {
            variable,
            ty,
            start,
            condition: binary(op, compared, tested, bound),
            next,
            body,
        }
    }

    fn block(&mut self, depth: usize, is_in_loop: bool) -> Vec<Statement> {
        let (outer, mut block) = (self.in_scope.len(), Vec::new());
        for _ in 0..self.random.usize(1..4) {
            block.push(match self.random.u8(..12) {
                0..=3 if depth < 2 => self.repetition(depth),
                4 if depth < 3 => Statement::If(
                    self.comparison(),
                    self.block(depth + 1, is_in_loop),
                    Vec::from_iter(self.random.bool().then(|| self.access())),
                ),
                5 | 6 => {
                    let (ty, value) = (self.ty(), self.expression(2));
                    Statement::Let(self.variable(ty), ty, value)
                }
                7 | 8 => {
                    let (pointer, by) = (self.random.usize(..POINTERS), self.limit());
                    let base = self.pick(&[
                        Base::Pointer(pointer),
                        Base::Pointer(pointer),
                        Base::Pointer(pointer),
                        Base::Array(0),
                        Base::Array(SHARED),
                    ]);
                    Statement::Point(pointer, base, self.spoil(by))
                }
                9 if is_in_loop && self.random.bool() => Statement::BreakIf(self.comparison()),
                9 if is_in_loop => Statement::ContinueIf(self.comparison()),
                _ => self.access(),
            });
        }
        block.push(self.access());
        self.in_scope.truncate(outer);
        block
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = ["char", "short", "int", "long"][self.bits.ilog2() as usize - 3];
        write!(f, "{}{name}", if self.is_signed { "" } else { "u" })
    }
}

impl Display for Base {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Array(array) => f.write_str(ARRAYS[array]),
            Self::Pointer(pointer) => write!(f, "p{pointer}"),
        }
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Constant(number) => write!(f, "{number}"),
            Id(id) => write!(f, "{}(0)", IDS[*id]),
            Scalar(index) => write!(f, "s{index}"),
            Variable(index) => write!(f, "v{index}"),
            Load(base @ Base::Pointer(_), index) => write!(f, "at({base}, {index})"),
            Load(base, index) => write!(f, "{base}[{index}]"),
            Binary(op @ ("min" | "max"), ty, sides) => {
                write!(f, "{op}(({ty}){}, ({ty}){})", sides[0], sides[1])
            }
            Binary(op, ty, sides) => write!(f, "(({ty}){} {op} ({ty}){})", sides[0], sides[1]),
            Cast(ty, x) => write!(f, "(({ty}){x})"),
            Choice(ty, parts) => write!(
                f,
                "({} ? ({ty}){} : ({ty}){})",
                parts[0], parts[1], parts[2]
            ),
        }
    }
}

fn braced(block: &[Statement]) -> String {
    format!(
        "{{\n{}}}",
        block
            .iter()
            .map(|statement| format!("{statement}\n"))
            .collect::<String>()
    )
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Use(value) => write!(f, "sum = 31 * sum + {value};"),
            Self::Store(OWN, index) => write!(f, "own[{index}] = sum;"),
            Self::Store(_, index) => write!(f, "marks[{index}] = 1;"),
            Self::Let(variable, ty, value) => write!(f, "{ty} v{variable} = {value};"),
            Self::Point(pointer, base, by) => write!(f, "p{pointer} = {base} + {by};"),
            Self::If(test, yes, no) => write!(f, "if ({test}) {} else {}", braced(yes), braced(no)),
            Self::For {
                variable,
                ty,
                start,
                condition,
                next,
                body,
            } => {
                write!(
                    f,
                    "for ({ty} v{variable} = {start}; {condition}; v{variable} = {next}) {}",
                    braced(body)
                )
            }
            Self::BreakIf(test) => write!(f, "if ({test}) break;"),
            Self::ContinueIf(test) => write!(f, "if ({test}) continue;"),
        }
    }
}

pub const PRELUDE: &str =
    "constant uint table[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static uint at(const uint *p, long i) { return p[i]; }
";

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "kernel void {}(int s0, int s1, int s2, global const uint *a, global const uint *b, global uint *marks, global uint *out) {{
local uint shared[16];
for (uint i = get_local_id(0); i < 16; i += get_local_size(0)) shared[i] = 2 * i;
barrier(CLK_LOCAL_MEM_FENCE);
uint own[16] = {{0}}, sum = 1;
const uint *p0 = a, *p1 = b;
{}
out[get_global_id(0) - get_global_offset(0)] = sum;
}}",
            self.name,
            braced(&self.body)
        )
    }
}
