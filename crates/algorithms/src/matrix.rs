//! How a buffer is taken as a matrix, or as a batch of them.

use async_ze::{Buffer, Result};

use crate::refusals::invalid;

/// A buffer as a matrix for [`matmul`](crate::matmul), or as a batch of matrices.
///
/// Without a stride, the buffer must have exactly the matrices' elements. With one, it may be longer.
#[derive(Clone, Debug)]
#[must_use]
pub struct Matrix {
    pub(crate) buffer: Buffer<f32>,
    /// The rows and the columns as they are stored.
    stored: [usize; 2],
    row_stride: Option<usize>,
    pub(crate) is_transposed: bool,
    pub(crate) count: usize,
    batch_stride: Option<usize>,
}

impl Matrix {
    /// One matrix, whose rows lie end to end.
    pub fn new(buffer: &Buffer<f32>, rows: usize, columns: usize) -> Self {
        Self {
            buffer: buffer.clone(),
            stored: [rows, columns],
            row_stride: None,
            is_transposed: false,
            count: 1,
            batch_stride: None,
        }
    }

    /// Sets the number of elements from the start of one stored row to that of the next.
    #[doc(alias = "leading_dimension")]
    pub fn row_stride(mut self, elements: usize) -> Self {
        self.row_stride = Some(elements);
        self
    }

    /// The transpose of each matrix. No element moves.
    pub fn transposed(mut self) -> Self {
        self.is_transposed ^= true;
        self
    }

    /// Makes it a batch of `count` matrices, which lie end to end.
    pub fn batch(mut self, count: usize) -> Self {
        self.count = count;
        self
    }

    /// Sets the number of elements from the start of one matrix to that of the next.
    pub fn batch_stride(mut self, elements: usize) -> Self {
        self.batch_stride = Some(elements);
        self
    }

    /// Its rows and columns.
    pub(crate) fn shape(&self) -> [usize; 2] {
        let [rows, columns] = self.stored;
        if self.is_transposed {
            [columns, rows]
        } else {
            [rows, columns]
        }
    }

    /// The strides of its stored rows and of its matrices. A single matrix serves a whole batch.
    pub(crate) fn layout(&self) -> [u64; 2] {
        let row = self.row_stride.unwrap_or(self.stored[1]);
        let batch = self
            .batch_stride
            .unwrap_or(row.saturating_mul(self.stored[0]));
        [row as u64, if self.count == 1 { 0 } else { batch as u64 }]
    }

    /// The number of elements from the first of `count` matrices to the end of the last.
    fn extent(&self, count: usize) -> u128 {
        let ([rows, columns], [row, batch]) = (self.stored, self.layout());
        if [rows, columns, count].contains(&0) {
            return 0;
        }
        let before_last = |count: usize, stride: u64| (count as u128 - 1) * u128::from(stride);
        (before_last(rows, row) + columns as u128).saturating_add(before_last(count, batch))
    }

    /// Checks that every element is inside the buffer.
    pub(crate) fn check(&self, name: &str) -> Result<()> {
        let (len, extent) = (self.buffer.len() as u128, self.extent(self.count));
        let ([row, _], columns) = (self.layout(), self.stored[1]);
        let has_stride = self.row_stride.or(self.batch_stride).is_some();
        if row < columns as u64 {
            Err(invalid(format_args!(
                "`{name}` has rows of {columns} elements, and a row stride of only {row}"
            )))
        } else if len < extent || (len > extent && !has_stride) {
            Err(invalid(format_args!(
                "`{name}` spans {extent} elements, and its buffer has {len}"
            )))
        } else {
            Ok(())
        }
    }

    /// Whether no two matrices share an element: they lie one after another, or side by side.
    pub(crate) fn is_disjoint(&self) -> bool {
        let ([row, batch], columns) = (self.layout().map(u128::from), self.stored[1] as u128);
        self.count <= 1
            || batch >= self.extent(1)
            || (batch >= columns && (self.count as u128 - 1) * batch + columns <= row)
    }

    /// Whether the elements of disjoint matrices that are inside the buffer are all of it.
    pub(crate) fn is_whole(&self) -> bool {
        self.stored[0] * self.stored[1] * self.count == self.buffer.len()
    }
}
