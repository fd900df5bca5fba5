//! The types of OpenCL C, their values, and rounding as IEEE 754 defines it.

use std::fmt;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub class: Class,
    pub bits: u32,
}

const fn scalar(class: Class, bits: u32) -> Scalar {
    Scalar { class, bits }
}

pub const INT: Scalar = scalar(Class::Signed, 32);
pub const UINT: Scalar = scalar(Class::Unsigned, 32);
pub const HALF: Scalar = scalar(Class::Float, 16);
pub const FLOAT: Scalar = scalar(Class::Float, 32);
pub const DOUBLE: Scalar = scalar(Class::Float, 64);
pub const FLOATS: [Scalar; 3] = [HALF, FLOAT, DOUBLE];

pub fn integers() -> impl Iterator<Item = Scalar> {
    let both = |bits| [scalar(Class::Signed, bits), scalar(Class::Unsigned, bits)];
    [8, 16, 32, 64].into_iter().flat_map(both)
}

pub fn scalars() -> impl Iterator<Item = Scalar> {
    integers().chain(FLOATS)
}

/// The value of one scalar. Every half and float is exactly a double.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Float(_) => panic!("{self:?} is not an integer"),
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Integer(_) => panic!("{self:?} is not a float"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

/// The suffixes of a conversion. Without one, the rounding is the default of the result's type.
pub const ROUNDINGS: [(&str, Option<Rounding>); 5] = [
    ("", None),
    ("_rte", Some(Rounding::NearestEven)),
    ("_rtz", Some(Rounding::TowardZero)),
    ("_rtp", Some(Rounding::Up)),
    ("_rtn", Some(Rounding::Down)),
];

impl Rounding {
    pub fn to_whole(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
        }
    }

    /// Whether it moves an inexact value of this sign away from zero, however close that is.
    fn is_outward(self, is_negative: bool) -> bool {
        self == if is_negative { Self::Down } else { Self::Up }
    }
}

impl Scalar {
    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn with_class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    pub fn times(self, width: usize) -> Type {
        Type {
            scalar: self,
            width,
        }
    }

    pub fn min(self) -> i128 {
        match self.class {
            Class::Signed => -(1 << (self.bits - 1)),
            _ => 0,
        }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    /// The integer of this type that has the low bits of `value`.
    pub fn wrap(self, value: i128) -> i128 {
        value.wrapping_sub(self.min()).rem_euclid(1 << self.bits) + self.min()
    }

    pub fn saturate(self, value: i128) -> i128 {
        value.clamp(self.min(), self.max())
    }

    /// A float's significant bits, and its largest exponent.
    fn format(self) -> (i32, i32) {
        match self.bits {
            16 => (11, 15),
            32 => (24, 127),
            _ => (53, 1023),
        }
    }

    /// The distance from 1 to the next float.
    pub fn epsilon(self) -> f64 {
        libm::scalbn(1.0, 1 - self.format().0)
    }

    pub fn least_normal(self) -> f64 {
        libm::scalbn(1.0, 1 - self.format().1)
    }

    pub fn largest(self) -> f64 {
        libm::scalbn(2.0 - self.epsilon(), self.format().1)
    }

    /// The float of this type that `number` rounds to.
    pub fn round(self, number: Number, rounding: Rounding) -> f64 {
        // The exact value is `magnitude` times two to the `exponent`.
        let (is_negative, magnitude, exponent) = match number {
            Number::Integer(value) => (value < 0, value.unsigned_abs(), 0),
            Number::Float(value) if value == 0.0 || !value.is_finite() => return value,
            Number::Float(value) => {
                let (fraction, exponent) = libm::frexp(value.abs());
                (
                    value < 0.0,
                    libm::scalbn(fraction, 53) as u128,
                    exponent - 53,
                )
            }
        };
        let (precision, most) = self.format();
        let length = (u128::BITS - magnitude.leading_zeros()) as i32;
        let last_place = (exponent + length).max(2 - most) - precision;
        // Dropping more than this many bits leaves the same: less than half of the last place.
        let dropped = (last_place - exponent).clamp(0, 100);
        let (kept, rest) = (magnitude >> dropped, magnitude & ((1 << dropped) - 1));
        let is_raised = match rounding {
            Rounding::NearestEven => 2 * rest + kept % 2 > 1 << dropped,
            _ => rest != 0 && rounding.is_outward(is_negative),
        };
        let kept = (kept + u128::from(is_raised)) as f64;
        let mut result = libm::scalbn(kept, last_place.max(exponent));
        if result > self.largest() {
            let overflows = rounding == Rounding::NearestEven || rounding.is_outward(is_negative);
            result = if overflows {
                f64::INFINITY
            } else {
                self.largest()
            };
        }
        if is_negative { -result } else { result }
    }

    pub fn nearest(self, value: f64) -> Number {
        Number::Float(self.round(Number::Float(value), Rounding::NearestEven))
    }

    /// The bits of a number that this type holds exactly.
    pub fn encode(self, number: Number) -> u64 {
        match (number, self.bits) {
            (Number::Integer(value), bits) => value as u64 & u64::MAX >> (64 - bits),
            (Number::Float(value), 16) => f16::from_f64(value).to_bits().into(),
            (Number::Float(value), 32) => (value as f32).to_bits().into(),
            (Number::Float(value), _) => value.to_bits(),
        }
    }

    pub fn decode(self, bits: u64) -> Number {
        match (self.class, self.bits) {
            (Class::Float, 16) => Number::Float(f16::from_bits(bits as u16).to_f64()),
            (Class::Float, 32) => Number::Float(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Number::Float(f64::from_bits(bits)),
            _ => Number::Integer(self.wrap(bits.into())),
        }
    }

    /// The values at which built-ins are most often wrong.
    pub fn edges(self) -> Vec<Number> {
        if !self.is_float() {
            let middle = 1 << (self.bits - 1);
            let near = [0, middle, middle / 2, 1 << (self.bits / 2)];
            let values = near.into_iter().flat_map(|at| at - 3..=at + 2);
            return (values.chain([200, -200]))
                .map(|value| Number::Integer(self.wrap(value)))
                .collect();
        }
        let (epsilon, tiny) = (self.epsilon(), self.least_normal());
        let ordinary = [
            0.0,
            0.5,
            1.0 - epsilon / 2.0,
            1.0,
            1.0 + epsilon,
            1.5,
            2.5,
            200.25,
        ];
        let extreme = [
            tiny * epsilon,
            tiny / 2.0,
            tiny,
            self.largest(),
            f64::INFINITY,
        ];
        (ordinary.into_iter().chain(extreme))
            .flat_map(|value| [value, -value])
            .chain([f64::NAN])
            .map(Number::Float)
            .collect()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.bits.ilog2() as usize - 3;
        let integer = ["char", "short", "int", "long"][size];
        match self.class {
            Class::Signed => f.write_str(integer),
            Class::Unsigned => write!(f, "u{integer}"),
            Class::Float => f.write_str(["half", "float", "double"][size - 1]),
        }
    }
}

/// A scalar, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub width: usize,
}

impl Type {
    /// The scalars that it takes up in memory, where a vector of three is padded.
    pub fn stride(self) -> usize {
        self.width.next_power_of_two()
    }

    /// What follows the scalar in the name of the type, and of some built-ins.
    pub fn suffix(self) -> String {
        match self.width {
            1 => String::new(),
            width => width.to_string(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.scalar, self.suffix())
    }
}
