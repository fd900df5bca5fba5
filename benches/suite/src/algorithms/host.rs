//! The peers on the processor. Each writes to memory that it already has.

use std::cell::RefCell;
use std::hint::black_box;

use rayon::prelude::*;

use super::{MIDDLE, Peer, Problem, Task};
use crate::common::contest::micros;

struct Host<'a>(&'a Problem, RefCell<Vec<u32>>);

pub(super) fn peer(problem: &Problem) -> Option<Box<dyn Peer + '_>> {
    let is_product = matches!(problem.task, Task::Product | Task::RowProduct);
    (cfg!(feature = "faer") || !is_product)
        .then(|| Box::new(Host(problem, RefCell::default())) as _)
}

impl Peer for Host<'_> {
    fn time(&self, runs: usize) -> f64 {
        let (problem, output) = (self.0, &mut *self.1.borrow_mut());
        let input = black_box(&problem.data[..]);
        let run = |_| {
            output.resize(problem.output.items().len(), 0);
            if problem.task == Task::Sort {
                output.copy_from_slice(input);
            }
            micros(|| match problem.task {
                Task::Sum => output[0] = input.par_iter().copied().reduce(|| 0, u32::wrapping_add),
                Task::Scan => scan(input, output),
                Task::Select => select(input, output),
                Task::Sort => output.par_sort_unstable(),
                Task::Product | Task::RowProduct => multiply(problem, output),
            })
        };
        (0..runs).map(run).sum()
    }

    fn result(&self) -> Vec<u32> {
        self.1.borrow().clone()
    }
}

fn scan(input: &[u32], output: &mut [u32]) {
    let mut sum = 0_u32;
    for (from, to) in input.iter().zip(output) {
        sum = sum.wrapping_add(*from);
        *to = sum;
    }
}

/// It has no branch on the data, which would be mispredicted half of the time.
fn select(input: &[u32], output: &mut Vec<u32>) {
    let (mut count, to) = (0, &mut output[..]);
    for &element in input {
        to[count] = element;
        count += usize::from(element < MIDDLE);
    }
    output.truncate(count);
}

#[cfg(feature = "faer")]
fn multiply(problem: &Problem, output: &mut [u32]) {
    use faer::{Accum, MatMut, MatRef, Par};
    let (rows, side) = (problem.rows(), problem.side);
    let (a, b) = bytemuck::cast_slice::<_, f32>(&problem.data).split_at(side * side);
    faer::linalg::matmul::matmul(
        MatMut::from_row_major_slice_mut(bytemuck::cast_slice_mut::<_, f32>(output), rows, side),
        Accum::Replace,
        MatRef::from_row_major_slice(&a[..rows * side], rows, side),
        MatRef::from_row_major_slice(b, side, side),
        1.0,
        Par::rayon(0),
    );
}

#[cfg(not(feature = "faer"))]
fn multiply(_: &Problem, _: &mut [u32]) {
    unreachable!("there is no peer without faer");
}
