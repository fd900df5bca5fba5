//! What `select` keeps. A comparison becomes a range of keys, so that it needs no arithmetic on floats.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use async_ze::{Buffer, Recorder, Result};

use crate::counted::Length;
use crate::element::sealed::Kind;
use crate::element::{KeyOrder, sign_bit};
use crate::mask::{Mask, Test};
use crate::{Element, Order};

/// Which elements [`select`](crate::select) keeps: those at the places where a buffer passes a test.
/// That buffer is as long as the input, and may be the input itself.
///
/// Floats compare as with Rust's operators: -0.0 equals 0.0, and a NaN is only ever not equal.
#[derive(Clone, Debug)]
pub struct Condition {
    bytes: Buffer<u8>,
    /// The number of its elements.
    pub(crate) len: usize,
    order: KeyOrder,
    test: AnyTest,
}

#[derive(Clone, Debug)]
enum AnyTest {
    Narrow(Test<u32>),
    Wide(Test<u64>),
}

macro_rules! comparisons {
    ($($name:ident: $operator:literal, $orderings:expr, $is_inverted:expr;)*) => {$(
        #[doc = concat!("Where `tested[i] ", $operator, " value`.")]
        pub fn $name<T: Element>(tested: &Buffer<T>, value: T) -> Self {
            Self::comparison(tested, value, $orderings, $is_inverted)
        }
    )*};
}

impl Condition {
    /// Where `flags[i] != 0`. For wider flags, use [`not_equal`](Self::not_equal).
    pub fn flags(flags: &Buffer<u8>) -> Self {
        Self {
            bytes: flags.clone(),
            len: flags.len(),
            order: KeyOrder::total::<u32>(Order::Ascending),
            test: AnyTest::Narrow(Test::Flags),
        }
    }

    comparisons! {
        less: "<", [Less, Less], false;
        at_most: "<=", [Less, Equal], false;
        equal: "==", [Equal, Equal], false;
        not_equal: "!=", [Equal, Equal], true;
        at_least: ">=", [Equal, Greater], false;
        greater: ">", [Greater, Greater], false;
    }

    /// Where the ordering of an element against `value` is from `from` to `to`, or is not.
    fn comparison<T: Element>(
        tested: &Buffer<T>,
        value: T,
        [from, to]: [Ordering; 2],
        is_inverted: bool,
    ) -> Self {
        let (order, sign) = (KeyOrder::total::<T>(Order::Ascending), sign_bit::<T>());
        let key = |bits| i128::from(order.key::<T>(bits));
        let (bits, highest) = (
            bytemuck::cast::<T, T::Word>(value).into(),
            sign | (sign - 1),
        );
        let (numbers, equals) = match T::KIND {
            Kind::Float(infinity) => {
                let equals = if bits & !sign == 0 {
                    [sign, 0]
                } else {
                    [bits; 2]
                };
                ([sign | infinity, infinity].map(key), equals.map(key))
            }
            _ => ([0, highest.into()], [key(bits); 2]),
        };
        // The keys of each ordering lie between two of these.
        let starts = [numbers[0], equals[0], equals[1] + 1, numbers[1] + 1];
        let (first, last) = (
            starts[(from as isize + 1) as usize],
            starts[(to as isize + 2) as usize] - 1,
        );
        let is_number = (numbers[0]..=numbers[1]).contains(&key(bits));
        let (first, last, is_inverted) = match is_number && first <= last {
            true => (first as u64, last as u64, is_inverted),
            false => (0, highest, !is_inverted),
        };
        Self {
            bytes: tested.cast().expect("anything is bytes"),
            len: tested.len(),
            order,
            test: match size_of::<T>() {
                4 => AnyTest::Narrow(Test::InRange {
                    first,
                    last,
                    is_inverted,
                }),
                _ => AnyTest::Wide(Test::InRange {
                    first,
                    last,
                    is_inverted,
                }),
            },
        }
    }

    pub(crate) fn mask<'a>(&self, steps: &mut Recorder, length: &'a Length) -> Result<Mask<'a>> {
        match &self.test {
            AnyTest::Narrow(test) => Mask::new(steps, length, &self.bytes, self.order, test),
            AnyTest::Wide(test) => Mask::new(steps, length, &self.bytes, self.order, test),
        }
    }
}
