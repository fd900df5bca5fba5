//! One use of a built-in: a kernel, its inputs, and what the specification says of its results.

use std::fmt::Write;

use super::number::{Number, Type};
use crate::device::{Argument, Grid, input, output};

/// The work-items of every case.
pub const ITEMS: usize = 96;
/// The work-items of a group.
pub const GROUP: usize = 32;
/// Every byte of a result starts as this.
const UNTOUCHED: u8 = 0x5a;

/// What one scalar of a result must be.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    /// The specification leaves it open.
    Anything,
    Untouched,
    /// This number. Zeros differ by their sign, and all NaNs are alike.
    Exactly(Number),
    /// A float, within this distance.
    Near(f64, f64),
}

impl From<Number> for Expected {
    fn from(number: Number) -> Self {
        Self::Exactly(number)
    }
}

impl From<i128> for Expected {
    fn from(value: i128) -> Self {
        Self::Exactly(Number::Integer(value))
    }
}

/// A buffer that the kernel reads.
pub struct Input {
    pub element: Type,
    pub space: &'static str,
    /// Its scalars, with the padding of vectors.
    pub numbers: Vec<Number>,
}

impl Input {
    /// The scalars of one element.
    pub fn at(&self, index: usize) -> &[Number] {
        &self.numbers[index * self.element.stride()..][..self.element.width]
    }

    fn bytes(&self) -> Vec<u8> {
        let scalar = self.element.scalar;
        let bytes = |number: &Number| scalar.encode(*number).to_le_bytes().into_iter();
        (self.numbers.iter())
            .flat_map(|number| bytes(number).take(scalar.bits as usize / 8))
            .collect()
    }
}

pub struct Case {
    /// The statements of work-item `i`, which is number `own` of its group. They read the buffers
    /// `a`, `b` and `c`, and write the buffer `r`.
    pub body: String,
    pub inputs: Vec<Input>,
    pub result: Type,
    /// One for each scalar of `r`, with the padding of vectors.
    pub expected: Vec<Expected>,
}

impl Case {
    /// Its parameters and body on one line, which tells it from all others.
    pub fn describe(&self) -> String {
        let mut text = "(".to_owned();
        for (Input { element, space, .. }, name) in self.inputs.iter().zip('a'..) {
            _ = write!(text, "{space} const {element} *{name}, ");
        }
        text + &format!("global {} *r) {{ {} }}", self.result, self.body)
    }

    /// Runs it with `launch`, and says what is wrong with the first scalar that is.
    pub fn check(&self, launch: impl FnOnce(Grid, Vec<Argument<'_>>)) -> Result<(), String> {
        let scalar = self.result.scalar;
        let size = scalar.bits as usize / 8;
        let inputs: Vec<_> = self.inputs.iter().map(Input::bytes).collect();
        let mut result = vec![UNTOUCHED; self.expected.len() * size];
        let arguments = (inputs.iter().map(|bytes| input(bytes))).chain([output(&mut result)]);
        launch(Grid::grouped(ITEMS, GROUP), arguments.collect());

        for (index, (bytes, expected)) in result.chunks(size).zip(&self.expected).enumerate() {
            let bits = (bytes.iter().rev()).fold(0, |bits, byte| bits << 8 | u64::from(*byte));
            let found = scalar.decode(bits);
            let is_right = match (*expected, found) {
                (Expected::Anything, _) => true,
                (Expected::Untouched, _) => bytes.iter().all(|byte| *byte == UNTOUCHED),
                (Expected::Exactly(Number::Float(x)), Number::Float(y)) if x.is_nan() => y.is_nan(),
                (Expected::Exactly(number), _) => scalar.encode(number) == bits,
                (Expected::Near(value, most), found) => (found.float() - value).abs() <= most,
            };
            if !is_right {
                let item = index * ITEMS / self.expected.len();
                let operands: Vec<_> = self.inputs.iter().map(|input| input.at(item)).collect();
                return Err(format!(
                    "{}\n    scalar {index} is {found:?}, not {expected:?}; element {item} of the \
                     inputs is {operands:?}",
                    self.describe()
                ));
            }
        }
        Ok(())
    }
}

/// The name of the kernel of a batch's case.
pub fn kernel_name(index: usize) -> String {
    format!("case_{index}")
}

/// One file of OpenCL C with a kernel for each case.
pub fn source(batch: &[&Case]) -> String {
    let mut source = String::new();
    for extension in [
        "fp16",
        "fp64",
        "int64_base_atomics",
        "int64_extended_atomics",
    ] {
        _ = writeln!(
            source,
            "#pragma OPENCL EXTENSION cl_khr_{extension} : enable"
        );
    }
    source += "#define i get_global_id(0)\n#define own get_local_id(0)\n";
    for (index, case) in batch.iter().enumerate() {
        _ = writeln!(
            source,
            "kernel void {}{}",
            kernel_name(index),
            case.describe()
        );
    }
    source
}
