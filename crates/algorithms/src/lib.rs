#![doc = include_str!("../README.md")]

#[macro_use]
mod kernels;

mod condition;
mod counted;
mod element;
mod indexed;
mod mask;
mod matmul;
mod matrix;
mod reduce;
mod refusals;
mod scan;
mod segments;
mod select;
mod sort;
mod top_k;
mod tuning;

pub use condition::Condition;
pub use counted::{Counted, Items};
pub use element::{Element, Index, Op, Order};
pub use indexed::{gather, histogram, scatter};
pub use matmul::matmul;
pub use matrix::Matrix;
pub use reduce::{argmax, argmin, reduce};
pub use scan::{exclusive_scan, inclusive_scan};
pub use segments::{argmax_segments, argmin_segments, reduce_by_key, reduce_segments};
pub use select::{select, unique};
pub use sort::{sort, sort_pairs};
pub use top_k::top_k;
