//! The two precisions that the device can compute in, each with its kernels.

use async_ze::{CheckedModule, In, InOut, Kernel, Out, Pod, Result};

#[allow(clippy::type_complexity, reason = "these are the kernels' signatures")]
pub struct Kernels<T: Pod> {
    pub multiply: Kernel<(In<u32>, In<u32>, In<T>, In<T>, Out<T>)>,
    pub partial_dot: Kernel<(u32, In<T>, In<T>, Out<T>)>,
    pub advance: Kernel<(
        In<T>,
        In<T>,
        In<T>,
        In<T>,
        In<T>,
        InOut<T>,
        InOut<T>,
        Out<T>,
    )>,
    pub turn: Kernel<(In<T>, In<T>, In<T>, InOut<T>)>,
}

/// The type of the numbers on the device. The host works in `f64`.
pub trait Real: Pod + Send + Sync + Into<f64> {
    /// The module of its kernels.
    const SPIRV: &[u8];
    /// The relative residual to reach unless the user names one.
    const TOLERANCE: f64;
    /// A norm below which the squares in a dot product begin to underflow.
    const SMALLEST_NORM: f64;

    fn rounded(value: f64) -> Self;

    fn bind(module: &CheckedModule) -> Result<Kernels<Self>>;
}

macro_rules! real {
    ($type:ty, $bindings:ident, tolerance: $tolerance:literal, smallest_norm: $smallest:literal) => {
        impl Real for $type {
            const SPIRV: &[u8] = $bindings::SPIRV;
            const TOLERANCE: f64 = $tolerance;
            const SMALLEST_NORM: f64 = $smallest;

            fn rounded(value: f64) -> Self {
                value as Self
            }

            fn bind(module: &CheckedModule) -> Result<Kernels<Self>> {
                Ok(Kernels {
                    multiply: $bindings::multiply::bind_checked(module)?,
                    partial_dot: $bindings::partial_dot::bind_checked(module)?,
                    advance: $bindings::advance::bind_checked(module)?,
                    turn: $bindings::turn::bind_checked(module)?,
                })
            }
        }
    };
}

mod double {
    include!("../../kernels/solver.rs");
}
mod single {
    include!("../../kernels/solver_single.rs");
}

real!(f64, double, tolerance: 1e-8, smallest_norm: 1e-140);
real!(f32, single, tolerance: 1e-5, smallest_norm: 1e-14);
