//! The built-ins of OpenCL C 3.0, by type, width, rounding and saturation.
//!
//! Each expected value comes from the specification's formula. A built-in is used with every type
//! that it takes, as a scalar and as a vector whose width changes from one case to the next. The
//! maths functions have their own test, in `kernels/maths.rs`.

mod atomics;
mod case;
mod conversions;
mod floats;
mod integers;
mod memory;
pub mod number;
mod relational;

pub use case::{Case, kernel_name, source};
use case::{Expected, ITEMS, Input};
use number::{Number, Scalar, Type};

/// Compilers are slow to start, so this many cases share a module.
pub const BATCH: usize = 40;
const VECTOR_WIDTHS: [usize; 5] = [2, 3, 4, 8, 16];

/// Every case, in a random order that is the same in every run. So the first are a fair sample, and
/// those that are slow to compile are spread over the batches.
pub fn all() -> Vec<Case> {
    let mut catalog = Catalog {
        cases: Vec::new(),
        random: fastrand::Rng::with_seed(0),
    };
    conversions::add(&mut catalog);
    integers::add(&mut catalog);
    relational::add(&mut catalog);
    floats::add(&mut catalog);
    memory::add(&mut catalog);
    atomics::add(&mut catalog);
    catalog.random.shuffle(&mut catalog.cases);
    catalog.cases
}

struct Catalog {
    cases: Vec<Case>,
    random: fastrand::Rng,
}

impl Catalog {
    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// A scalar's width, and that of some vector.
    fn widths(&mut self) -> [usize; 2] {
        [1, self.choose(&VECTOR_WIDTHS)]
    }

    /// `len` elements whose scalars are all of `edges` and random ones, in a random order.
    fn input_with(&mut self, element: Type, len: usize, edges: &[Number]) -> Input {
        let (scalar, count) = (element.scalar, len * element.stride());
        assert!(edges.len() <= count, "the edges of {element} do not fit");
        let mut numbers = edges.to_vec();
        numbers.resize_with(count, || match self.random.u8(..3) {
            0 => self.choose(edges),
            1 if scalar.is_float() => scalar.nearest(self.random.f64() * 600.0 - 300.0),
            _ => match scalar.decode(self.random.u64(..)) {
                // Hardware may quieten a signalling NaN that it only moves.
                Number::Float(value) if value.is_nan() => Number::Float(f64::NAN),
                number => number,
            },
        });
        self.random.shuffle(&mut numbers);
        let space = "global";
        Input {
            element,
            space,
            numbers,
        }
    }

    /// An element for each work-item, with its type's edge values among them.
    fn input(&mut self, element: Type) -> Input {
        self.input_with(element, ITEMS, &element.scalar.edges())
    }

    /// An element for each work-item, whose scalars `draw` makes.
    fn drawn(&mut self, element: Type, mut draw: impl FnMut(&mut Self, Scalar) -> Number) -> Input {
        let numbers = (0..ITEMS * element.stride()).map(|_| draw(self, element.scalar));
        Input {
            element,
            space: "global",
            numbers: numbers.collect(),
        }
    }

    /// Adds `r[i] = expression`, whose scalars `formula` gives from each input's element.
    fn expression(
        &mut self,
        expression: &str,
        inputs: Vec<Input>,
        result: Type,
        formula: impl Fn(&[&[Number]]) -> Vec<Expected>,
    ) {
        let of_item = |item| {
            let operands: Vec<_> = inputs.iter().map(|input| input.at(item)).collect();
            let mut expected = formula(&operands);
            assert_eq!(expected.len(), result.width, "{expression}");
            expected.resize(result.stride(), Expected::Anything);
            expected
        };
        self.cases.push(Case {
            body: format!("r[i] = {expression};"),
            expected: (0..ITEMS).flat_map(of_item).collect(),
            inputs,
            result,
        });
    }

    /// Adds a call of `function` with an element of each input.
    fn call(
        &mut self,
        function: &str,
        inputs: Vec<Input>,
        result: Type,
        formula: impl Fn(&[&[Number]]) -> Vec<Expected>,
    ) {
        let arguments = ["a[i]", "b[i]", "c[i]"][..inputs.len()].join(", ");
        self.expression(&format!("{function}({arguments})"), inputs, result, formula);
    }

    /// Like [`call`](Self::call), for a function that works on each component by itself. A scalar
    /// beside vectors counts for all components.
    fn componentwise(
        &mut self,
        function: &str,
        inputs: Vec<Input>,
        result: Type,
        formula: impl Fn(&[Number]) -> Expected,
    ) {
        self.call(function, inputs, result, |operands| {
            let component = |index| {
                let scalars = operands
                    .iter()
                    .map(|operand| operand[index % operand.len()]);
                formula(&scalars.collect::<Vec<_>>())
            };
            (0..result.width).map(component).collect()
        });
    }
}
