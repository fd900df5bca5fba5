//! Expressions. Each has exactly the type that was asked for, and no side effect.

use super::types::{Kind, Type};
use super::{Generator, INPUTS};

impl Generator {
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(ty);
        };
        match self.below(14) {
            0 => self.leaf(ty),
            1 | 2 => {
                let from = Type::random_scalar(&mut self.random).with_lanes(ty.lanes);
                let value = self.expression(from, depth);
                self.convert(&value, from, ty)
            }
            3 => {
                let [yes, no] = self.operands(ty, depth);
                format!("({ty})({} ? {yes} : {no})", self.condition(depth))
            }
            4 => self.rearrangement(ty, depth),
            5 if ty.lanes > 1 => {
                let [a, b, c] = self.operands(ty, depth.min(1));
                format!(
                    "select({a}, {b}, {c} {} {})",
                    self.relation(),
                    self.leaf(ty)
                )
            }
            _ if ty.is_float() => self.float(ty, depth),
            _ => format!("({ty})({})", self.integer(ty, depth)),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let depth = depth.saturating_sub(1);
        match self.below(8) {
            0 if depth > 0 => format!(
                "({} {} {})",
                self.condition(depth),
                self.pick(&["&&", "||"]),
                self.condition(depth)
            ),
            1 => {
                let ty = Type::random(&mut self.random);
                let [a, b] = self.operands(ty, depth);
                let join = if ty.lanes > 1 {
                    self.pick(&["any", "all"])
                } else {
                    ""
                };
                format!("{join}({a} {} {b})", self.relation())
            }
            2 => {
                let test = self.pick(&["isnan", "isinf", "isfinite", "isnormal"]);
                format!("{test}({})", self.expression(Type::FLOAT, depth))
            }
            3 => format!("({} & 1)", self.expression(Type::UINT, depth)),
            _ => {
                let cast = self.pick(&["int", "uint", "long", "short"]);
                let bound = self.pick(&["n", "20", "65540", "n + 30"]);
                format!(
                    "(({cast}){} {} ({cast})({bound}))",
                    self.index(depth + 1),
                    self.relation()
                )
            }
        }
    }

    /// An `int` or `uint` that moves steadily with `x`, for a while: what the CPU's schedule studies.
    pub fn index(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.pick(&["x", "x", "x", "(int)x", "(uint)n"]).into();
        };
        let (a, k) = (
            self.index(depth),
            self.pick(&[1, 2, 3, 8, 31, 32, 63, 64, 100, 65_536]),
        );
        match self.below(14) {
            0 => format!("((uint){a} + {k})"),
            1 => format!("(int)((uint){a} - {k})"),
            2 => format!("((uint)n - {a})"),
            3 => format!("((uint){a} * {k})"),
            4 => format!(
                "({a} {} {})",
                self.pick(&[">>", ">>", "/", "%"]),
                1 + self.below(7)
            ),
            5 => format!("({a} {} {k})", self.pick(&["&", "|", "^", "/", "%"])),
            6 => format!("({a} {} n)", self.pick(&["/", "%"])),
            7 => format!("({a} & ~{k})"),
            8 => format!("{}((int){a}, n)", self.pick(&["min", "max"])),
            9 => format!("clamp((uint){a}, {k}u, {k}u + n)"),
            10 => format!(
                "(int)({}){a}",
                self.pick(&["char", "uchar", "short", "ushort"])
            ),
            11 => format!("((int){a} {} n ? n : (int){a})", self.relation()),
            12 => format!("((uint){a} + {})", self.index(depth)),
            _ => format!("(uint)((long){a} * {k} >> 3)"),
        }
    }

    fn relation(&mut self) -> &'static str {
        self.pick(&["<", "<=", ">", ">=", "==", "!="])
    }

    fn operands<const N: usize>(&mut self, ty: Type, depth: u32) -> [String; N] {
        std::array::from_fn(|index| self.expression(ty, if index == 0 { depth } else { depth / 2 }))
    }

    fn leaf(&mut self, ty: Type) -> String {
        match self.below(8) {
            0 if ty.is_float() => {
                let literals = [
                    "0.0f",
                    "-1.5f",
                    "0.1f",
                    "3.0f",
                    "1e20f",
                    "1e-30f",
                    "16777217.0",
                    "2.5f",
                ];
                format!("({ty})(({}){})", ty.scalar(), self.pick(&literals))
            }
            0 => {
                let literals = [
                    0,
                    1,
                    7,
                    255,
                    u64::MAX,
                    1 << (ty.bits - 1),
                    self.random.u64(..),
                ];
                format!("({ty})(({}){}ul)", ty.scalar(), self.pick(&literals))
            }
            1 => format!("({ty})(({}){})", ty.scalar(), self.index(2)),
            2 | 3 => {
                let (from, last) = (
                    if ty.is_float() {
                        ty.of(Kind::Signed)
                    } else {
                        ty
                    },
                    INPUTS / 32 - 1,
                );
                let at = match self.random.bool() {
                    true => format!("{} & {last}", self.index(1)),
                    false => format!("clamp((int){}, 0, {last})", self.index(1)),
                };
                let load = match (ty.lanes, self.random.bool()) {
                    (2.., true) => format!(
                        "vload{}({at}, (global const {}*)in + 1)",
                        ty.lanes,
                        from.scalar()
                    ),
                    _ => format!("((global const {from}*)in)[{at}]"),
                };
                if ty.is_float() {
                    format!("(convert_{ty}({load}) * ({})0x1p-20f)", ty.scalar())
                } else {
                    load
                }
            }
            _ => {
                let alike: Vec<_> = self
                    .places
                    .iter()
                    .filter(|place| place.ty == ty)
                    .cloned()
                    .collect();
                let places = if alike.is_empty() || self.below(3) == 0 {
                    self.places.clone()
                } else {
                    alike
                };
                let place = &places[self.below(places.len())];
                if place.ty.lanes == ty.lanes {
                    return self.convert(&place.text, place.ty, ty);
                }
                let lane = place.ty.lane(&place.text, self.below(place.ty.lanes));
                format!(
                    "({ty})({})",
                    self.convert(&lane, place.ty.scalar(), ty.scalar())
                )
            }
        }
    }

    fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        match (from.is_float(), to.is_float()) {
            _ if from == to => format!("({to})({value})"),
            (true, false) => {
                // PoCL mishandles NaNs and the ends of the range, so those are tested elsewhere.
                let (least, most) = (
                    if to.kind == Kind::Signed {
                        "-1e9f"
                    } else {
                        "0.0f"
                    },
                    "1e9f",
                );
                let rounding = self.pick(&["", "_rte", "_rtz", "_rtp", "_rtn"]);
                format!(
                    "convert_{to}_sat{rounding}(fmin(fmax({value}, ({from})({least})), ({from})({most})))"
                )
            }
            // clang 22 mistakes the signs in the other `convert_` functions between integers.
            (false, false) if from.kind != to.kind && self.random.bool() => {
                format!("convert_{to}_sat({value})")
            }
            (false, false) if to.lanes == 1 => format!("({to})({value})"),
            (false, false) => format!("__builtin_convertvector({value}, {to})"),
            (_, true) => format!("convert_{to}({value})"),
        }
    }

    fn rearrangement(&mut self, ty: Type, depth: u32) -> String {
        match self.below(3) {
            0 if ty.lanes > 1 && ty.lanes <= 4 => {
                let lanes: Vec<_> = (0..ty.lanes)
                    .map(|_| self.expression(ty.scalar(), depth / 2))
                    .collect();
                format!("({ty})({})", lanes.join(", "))
            }
            1 if !ty.is_float() && ty.lanes != 3 => {
                let (bits, all) = (self.pick(&[8, 16, 32, 64]), ty.bits as usize * ty.lanes);
                let from = Type {
                    bits,
                    lanes: all / bits as usize,
                    ..ty
                };
                let from = if (1..=16).contains(&from.lanes) {
                    from
                } else {
                    ty.of(Kind::Unsigned)
                };
                format!("as_{ty}({})", self.expression(from, depth))
            }
            _ => {
                let from = ty.with_lanes(self.pick(&[2, 3, 4]));
                let lanes: String = (0..ty.lanes)
                    .map(|_| self.below(from.lanes).to_string())
                    .collect();
                format!("({}).s{lanes}", self.expression(from, depth))
            }
        }
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        let [a, b, c] = self.operands(ty, depth);
        match self.below(10) {
            0 => format!(
                "({}({a}))",
                self.pick(&["floor", "ceil", "trunc", "rint", "round", "fabs", "-"])
            ),
            1 => format!("sqrt(fabs({a}))"),
            // The sum hides which zero was chosen.
            2 => format!("({}({a}, {b}) + 1)", self.pick(&["fmin", "fmax"])),
            3 => format!("fma({a}, {b}, {c})"),
            _ => format!("({a} {} {b})", self.pick(&["+", "+", "-", "*", "*", "/"])),
        }
    }

    /// For a scalar the result may have been promoted.
    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let [a, b, c] = self.operands(ty, depth);
        let unsigned = ty.of(Kind::Unsigned);
        match self.below(12) {
            0..=3 => {
                let operator = self.pick(&["+", "-", "*"]);
                match ty.lanes {
                    1 => format!(
                        "({0}){a} {operator} ({0}){b}",
                        Type {
                            bits: ty.bits.max(32),
                            ..unsigned
                        }
                    ),
                    _ => format!("as_{ty}(as_{unsigned}({a}) {operator} as_{unsigned}({b}))"),
                }
            }
            4 => format!(
                "{a} {} {}{b}",
                self.pick(&["&", "|", "^"]),
                self.pick(&["", "~"])
            ),
            5 => format!("{a} >> {b}"),
            6 => format!("{a} << {b}"),
            // The divisor has bit 1 set and bit 0 clear, so it is neither 0 nor -1.
            7 => format!(
                "{a} {} (({b} | ({ty})(2)) & ~({ty})(1))",
                self.pick(&["/", "%"])
            ),
            8 => format!("{}({a})", self.pick(&["clz", "ctz", "popcount"])),
            9 => format!("{}({a}, {b}, {c})", self.pick(&["bitselect", "mad_sat"])),
            10 => format!("as_{ty}(abs_diff({a}, {b}))"),
            _ => {
                let functions = [
                    "min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate",
                ];
                format!("{}({a}, {b})", self.pick(&functions))
            }
        }
    }
}
