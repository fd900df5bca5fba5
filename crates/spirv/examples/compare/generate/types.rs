//! OpenCL C's scalar and vector types, but for `half`.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub lanes: usize,
}

impl Type {
    pub const INT: Self = Self {
        kind: Kind::Signed,
        bits: 32,
        lanes: 1,
    };
    pub const UINT: Self = Self::INT.of(Kind::Unsigned);
    pub const ULONG: Self = Self {
        bits: 64,
        ..Self::UINT
    };
    pub const FLOAT: Self = Self::INT.of(Kind::Float);

    pub fn random(random: &mut Rng) -> Self {
        let lanes = match random.u8(..100) {
            0 => 16,
            1..3 => 8,
            3..10 => 4,
            10..17 => 3,
            17..30 => 2,
            _ => 1,
        };

        Self::random_scalar(random).with_lanes(lanes)
    }

    pub fn random_scalar(random: &mut Rng) -> Self {
        let kind = [Kind::Signed, Kind::Unsigned, Kind::Float][random.usize(..3)];
        let widths: &[u32] = if kind == Kind::Float {
            &[32, 32, 64]
        } else {
            &[8, 16, 32, 32, 64]
        };
        Self {
            kind,
            bits: widths[random.usize(..widths.len())],
            lanes: 1,
        }
    }

    pub const fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn scalar(self) -> Self {
        self.with_lanes(1)
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// One lane of `value`, which is of this type.
    pub fn lane(self, value: &str, index: usize) -> String {
        if self.lanes == 1 {
            value.into()
        } else {
            format!("({value}).s{index:x}")
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match (self.kind, self.bits) {
            (Kind::Float, 32) => "float",
            (Kind::Float, _) => "double",
            (_, 8) => "char",
            (_, 16) => "short",
            (_, 32) => "int",
            _ => "long",
        };
        write!(
            f,
            "{}{name}",
            if self.kind == Kind::Unsigned { "u" } else { "" }
        )?;
        if self.lanes > 1 {
            write!(f, "{}", self.lanes)
        } else {
            Ok(())
        }
    }
}
