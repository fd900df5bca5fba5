//! The types of elements, and how kernels see them: as bits, with an order or an operation.

use async_ze::{Buffer, DeviceInfo, Error, ErrorKind, Feature, Pod, Result};

/// What the algorithms take: `u32`, `i32`, `f32`, `u64`, `i64` or `f64`.
pub trait Element: sealed::Element {}

/// An index, an offset or a count: `u32` or `u64`.
pub trait Index: Element {}

impl Index for u32 {}
impl Index for u64 {}

/// How a reduction or a scan combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Integers wrap. The sum of nothing is zero.
    Sum,
    /// The least element. As in [`f32::min`], a NaN is passed over, and -0.0 is below 0.0. The
    /// minimum of nothing is the largest integer, or NaN.
    Min,
    /// The greatest element, likewise. The maximum of nothing is the smallest integer, or NaN.
    Max,
}

/// The direction of a sort. Floats have the order of [`f32::total_cmp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least comes first.
    Ascending,
    /// The greatest comes first.
    Descending,
}

pub(crate) mod sealed {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Kind {
        Unsigned,
        Signed,
        /// With the bits of its infinity.
        Float(u64),
    }

    pub trait Element: async_ze::Pod {
        /// The unsigned integer of the same size.
        type Word: super::Index + Into<u64>;
        const KIND: Kind;
    }
}

use sealed::Kind;

macro_rules! elements {
    ($($element:ty: $word:ty, $kind:expr;)*) => {$(
        impl Element for $element {}
        impl sealed::Element for $element {
            type Word = $word;
            const KIND: Kind = $kind;
        }
    )*};
}

elements! {
    u32: u32, Kind::Unsigned;
    i32: u32, Kind::Signed;
    f32: u32, Kind::Float(f32::INFINITY.to_bits() as u64);
    u64: u64, Kind::Unsigned;
    i64: u64, Kind::Signed;
    f64: u64, Kind::Float(f64::INFINITY.to_bits());
}

pub(crate) const fn is_wide<T>() -> bool {
    size_of::<T>() == 8
}

pub(crate) const fn sign_bit<T>() -> u64 {
    1 << (8 * size_of::<T>() - 1)
}

/// The same elements, as kernels take them.
pub(crate) fn words<T: Element>(buffer: &Buffer<T>) -> Result<Buffer<T::Word>> {
    buffer.cast()
}

/// `Order` of `common.h`: it makes an element into a key, whose unsigned order is the wanted one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyOrder(pub [u64; 4]);

impl KeyOrder {
    pub fn total<T: Element>(order: Order) -> Self {
        let (sign, magnitude) = (sign_bit::<T>(), sign_bit::<T>() - 1);
        let (always, if_negative) = match T::KIND {
            Kind::Unsigned => (0, 0),
            Kind::Signed => (sign, 0),
            Kind::Float(_) => (sign, magnitude),
        };
        let direction = match order {
            Order::Ascending => 0,
            Order::Descending => sign | magnitude,
        };
        Self([always ^ direction, if_negative, magnitude, 0])
    }

    fn without_nans<T: Element>(order: Order) -> Self {
        let mut keys = Self::total::<T>(order);
        if let Kind::Float(infinity) = T::KIND {
            keys.0[2] = infinity;
        }
        keys
    }

    /// The key of the `T` with these bits.
    pub fn key<T>(self, bits: u64) -> u64 {
        let [always, if_negative, ..] = self.0;
        let is_negative = bits & sign_bit::<T>() != 0;
        bits ^ always ^ if is_negative { if_negative } else { 0 }
    }
}

/// `OPERATION` of `operation.h`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combiner {
    Add,
    AddFloats,
    Least,
    /// The position of the first least key.
    FirstLeast,
}

/// What a reduction or a scan does.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub combiner: Combiner,
    pub order: KeyOrder,
}

impl Operation {
    pub fn new<T: Element>(op: Op, device: &DeviceInfo) -> Result<Self> {
        let (combiner, order) = match (op, T::KIND) {
            (Op::Sum, Kind::Float(_)) if is_wide::<T>() && !device.supports(Feature::Double) => {
                let name = device.name();
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    format_args!(
                        "a sum of `f64` needs double precision, which {name} does not support"
                    ),
                ));
            }
            (Op::Sum, Kind::Float(_)) => (Combiner::AddFloats, Order::Ascending),
            (Op::Sum, _) => (Combiner::Add, Order::Ascending),
            (Op::Min, _) => (Combiner::Least, Order::Ascending),
            (Op::Max, _) => (Combiner::Least, Order::Descending),
        };
        let order = KeyOrder::without_nans::<T>(order);
        Ok(Self { combiner, order })
    }

    /// Finds the position of the number that a sort in this order would put first.
    pub fn position<T: Element>(order: Order) -> Self {
        Self {
            combiner: Combiner::FirstLeast,
            order: KeyOrder::without_nans::<T>(order),
        }
    }

    /// How many positions go with `len` partial results.
    pub fn positions(self, len: usize) -> usize {
        match self.combiner {
            Combiner::FirstLeast => len,
            _ => 0,
        }
    }

    /// Its variant among those for 32 bits, 64 bits and doubles.
    pub fn variant<W: Pod>(self) -> usize {
        match (is_wide::<W>(), self.combiner) {
            (false, _) => 0,
            (true, Combiner::AddFloats) => 2,
            (true, _) => 1,
        }
    }
}
