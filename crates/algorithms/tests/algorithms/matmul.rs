//! Matrix products in every layout.

use async_ze_algorithms::{Matrix, matmul};

use crate::cases::{Case, Guarded, filler};

/// A batch of matrices with a random layout, and fillers between their elements.
struct Stored {
    data: Vec<f32>,
    /// The strides of the batch, of the rows and of the columns.
    strides: [usize; 3],
    buffer: Guarded<f32>,
    matrix: Matrix,
}

impl Stored {
    fn new(case: &mut Case, count: usize, shape: [usize; 2], is_transposed: bool) -> Self {
        let [rows, columns] = if is_transposed {
            [shape[1], shape[0]]
        } else {
            shape
        };
        let style = case.rng.u8(..3);
        let (row, batch) = match style {
            0 => (columns, rows * columns),
            1 => (columns + 3, rows * (columns + 3) + 1),
            _ => (count.max(1) * columns, columns),
        };
        let mut data = vec![filler(); count * rows * if style == 1 { row + 1 } else { columns }];
        for start in (0..count * rows).map(|at| at / rows * batch + at % rows * row) {
            data[start..][..columns].fill_with(|| case.rng.i8(-4..=4).into());
        }
        let buffer = case.upload(&data);
        let mut matrix = Matrix::new(&buffer, rows, columns).batch(count);
        if style != 0 {
            matrix = matrix.row_stride(row).batch_stride(batch);
        }
        let batch = if count == 1 { 0 } else { batch };
        let (matrix, strides) = match is_transposed {
            true => (matrix.transposed(), [batch, 1, row]),
            false => (matrix, [batch, row, 1]),
        };
        Self {
            data,
            strides,
            buffer,
            matrix,
        }
    }

    fn at(&self, batch: usize, row: usize, column: usize) -> usize {
        batch * self.strides[0] + row * self.strides[1] + column * self.strides[2]
    }
}

/// The elements are small integers, so every sum is exact.
fn try_product(case: &mut Case, count: usize, [m, n, k]: [usize; 3], transposes: u8) {
    let [a_count, b_count] = [[count, count], [1, count], [count, 1]][case.rng.usize(..3)];
    let a = Stored::new(case, a_count, [m, k], transposes & 1 != 0);
    let b = Stored::new(case, b_count, [k, n], transposes & 2 != 0);
    let c = Stored::new(case, count, [m, n], transposes & 4 != 0);
    submit!(case, |commands| matmul(
        commands, &a.matrix, &b.matrix, &c.matrix
    ))
    .unwrap();
    let mut expected = c.data.clone();
    for (batch, i, j) in (0..count * m * n).map(|at| (at / n / m, at / n % m, at % n)) {
        let term = |depth| a.data[a.at(batch, i, depth)] * b.data[b.at(batch, depth, j)];
        expected[c.at(batch, i, j)] = (0..k).map(term).fold(0.0, |sum, term| sum + term);
    }
    case.expect(&c.buffer, &expected);
}

#[test]
fn a_product_is_right_around_every_tile_in_every_layout() {
    const SIDES: [usize; 20] = [
        0, 1, 2, 5, 6, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 193, 513,
    ];
    for mut case in Case::plain(1) {
        case.rng.seed(case.is_recorded.into());
        for round in 0..64 {
            let mut size = [(); 3].map(|()| SIDES[case.rng.usize(..SIDES.len())]);
            while size.iter().product::<usize>() > 200_000 {
                size[case.rng.usize(..3)] = case.rng.usize(1..10);
            }
            let count = [1, 1, 3, 0, 2][case.rng.usize(..5)];
            try_product(&mut case, count, size, round % 8);
        }
    }
}

#[test]
fn many_tiles_and_a_long_depth_are_right() {
    for mut case in Case::plain(2) {
        let tiles = case.queue.device().info().compute().units() as usize;
        for transposes in 0..4 {
            let transposes = transposes + 4 * u8::from(case.is_recorded);
            try_product(
                &mut case,
                tiles.div_ceil(4).min(40),
                [129, 130, 9],
                transposes,
            );
            try_product(&mut case, 1, [7, 18, 513], transposes);
        }
    }
}

#[test]
fn one_row_or_one_column_is_right() {
    for mut case in Case::plain(3) {
        for transposes in 0..8 {
            for size in [[1, 257, 130], [17, 1, 1025], [1, 1, 512], [1, 5, 0]] {
                try_product(&mut case, 2, size, transposes);
            }
        }
    }
}

#[test]
fn an_infinity_or_a_nan_stays_in_its_own_row() {
    for case in Case::plain(4) {
        let a = case.upload(&[1.0, 2.0, f32::INFINITY, 1.0, f32::NAN, 0.0]);
        let (b, c) = (case.upload(&[1.0, -1.0, 2.0, 3.0]), case.output(6));
        let [a, b, product] =
            [(&a, 3), (&b, 2), (&c, 3)].map(|(buffer, rows)| Matrix::new(buffer, rows, 2));
        submit!(case, |commands| matmul(commands, &a, &b, &product)).unwrap();
        case.expect_results(
            &c,
            &[5.0, 5.0, f32::INFINITY, -f32::INFINITY, f32::NAN, f32::NAN],
        );
    }
}
