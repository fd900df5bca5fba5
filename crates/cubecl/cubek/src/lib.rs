//! cubek's kernels against plain Rust, on the device that `ASYNC_ZE_DEVICE` selects.
#![cfg(test)]

use cubecl::ir::{FloatKind, UIntKind};
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::zspace::striding::row_major_contiguous_strides;

const F32: ElemType = ElemType::Float(FloatKind::F32);

/// A tensor on the device, with the values that it started with.
struct Operand {
    client: Client,
    shape: Vec<usize>,
    values: Vec<f32>,
    handle: Handle,
}

impl Operand {
    /// Values between -1 and 1 that follow no pattern, and differ with `seed`.
    fn new(shape: &[usize], seed: u32) -> Self {
        let client = async_ze_cubecl::client(&async_ze::Device::best().unwrap());
        let states = std::iter::successors(Some(seed), |x| {
            Some(x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
        });
        let values: Vec<_> = states
            .map(|x| (x >> 16) as f32 / 32_768.0 - 1.0)
            .take(shape.iter().product())
            .collect();
        let handle = client.create_from_slice(f32::as_bytes(&values));
        Self {
            client,
            shape: shape.into(),
            values,
            handle,
        }
    }

    fn binding(&self) -> TensorBinding {
        let strides = row_major_contiguous_strides(&self.shape);
        // SAFETY: the handle has as many elements as the shape.
        unsafe {
            TensorBinding::from_raw_parts(self.handle.clone(), strides, self.shape.clone().into())
        }
    }

    /// The values along the last axis.
    fn rows(&self) -> Vec<&[f32]> {
        self.values
            .chunks(self.shape[self.shape.len() - 1])
            .collect()
    }

    #[track_caller]
    fn assert_holds(&self, expected: impl IntoIterator<Item = f32>) {
        let (bytes, expected) = (
            self.client.read_one(self.handle.clone()).unwrap(),
            Vec::from_iter(expected),
        );
        assert_eq!(expected.len(), self.values.len());
        for (index, (actual, expected)) in f32::from_bytes(&bytes).iter().zip(expected).enumerate()
        {
            assert!(
                (actual - expected).abs() < 1e-4,
                "element {index} is {actual}, not {expected}"
            );
        }
    }
}

fn dot(x: &[f32], y: impl IntoIterator<Item = f32>) -> f32 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

#[test]
fn reduce_sums_rows_by_units_planes_and_cubes() {
    use cubek_reduce::components::instructions::ReduceOperationConfig;
    use cubek_reduce::launch::{RoutineStrategy, VectorizationStrategy};
    use cubek_reduce::routines::BlueprintStrategy::Inferred;
    use cubek_reduce::routines::{cube::CubeStrategy, plane::PlaneStrategy, unit::UnitStrategy};

    let input = Operand::new(&[7, 300], 1);
    for routine in [
        RoutineStrategy::Unit(Inferred(UnitStrategy)),
        RoutineStrategy::Plane(Inferred(PlaneStrategy { independent: true })),
        RoutineStrategy::Cube(Inferred(CubeStrategy { use_planes: true })),
    ] {
        let out = Operand::new(&[7, 1], 2);
        let strategy = cubek_reduce::ReduceStrategy {
            routine,
            vectorization: VectorizationStrategy {
                parallel_output_vectorization: false,
            },
            autotune_level: Default::default(),
        };
        let types = cubek_reduce::ReduceDtypes {
            input: F32,
            output: F32,
            accumulation: F32,
        };
        let sum = ReduceOperationConfig::Sum;
        cubek_reduce::reduce(
            &out.client,
            input.binding(),
            out.binding(),
            1,
            strategy,
            sum,
            types,
        )
        .unwrap();
        out.assert_holds(input.rows().into_iter().map(|row| row.iter().sum()));
    }
}

#[test]
fn matmul_multiplies_without_matrix_units() {
    let (a, b, out) = (
        Operand::new(&[37, 52], 1),
        Operand::new(&[52, 44], 2),
        Operand::new(&[37, 44], 3),
    );
    let [left, right] = [&a, &b].map(|each| cubek_std::InputBinding::Normal(each.binding(), F32));
    let mut types = cubek_matmul::definition::MatmulElems::from_single_dtype(F32);
    cubek_matmul::launch::launch_ref(
        &Default::default(),
        &out.client,
        left,
        right,
        out.binding(),
        &mut types,
    )
    .unwrap();
    let (rows, b) = (a.rows(), b.rows());
    out.assert_holds((0..37 * 44).map(|at| dot(rows[at / 44], b.iter().map(|row| row[at % 44]))));
}

#[test]
fn attention_weighs_the_earlier_values() {
    use cubek_attention::forward::definition::{
        AccumulatorPrecision, AttentionGlobalTypes, AttentionOptions,
    };
    use cubek_attention::forward::launch::{BlueprintStrategy, Strategy, launch_ref};

    const TOKENS: usize = 12;
    const WIDTH: usize = 16;
    let [q, k, v, out] = [1, 2, 3, 4].map(|seed| Operand::new(&[1, 2, TOKENS, WIDTH], seed));
    let types = AttentionGlobalTypes::from_single_float_dtype(F32, ElemType::UInt(UIntKind::U8));
    let options = AttentionOptions {
        causal: true,
        accumulator_precision: AccumulatorPrecision::Strict(F32),
    };
    let strategy = Strategy::Unit(BlueprintStrategy::Inferred(()));
    launch_ref(
        strategy,
        &out.client,
        q.binding(),
        k.binding(),
        v.binding(),
        None,
        out.binding(),
        &types,
        options,
    )
    .unwrap();

    let (q, k, v) = (q.rows(), k.rows(), v.rows());
    out.assert_holds((0..2 * TOKENS * WIDTH).map(|at| {
        let (row, column) = (at / WIDTH, at % WIDTH);
        let seen = row - row % TOKENS..=row;
        let weight =
            |key: &&[f32]| (dot(q[row], key.iter().copied()) / (WIDTH as f32).sqrt()).exp();
        let weights: Vec<_> = k[seen.clone()].iter().map(weight).collect();
        dot(&weights, v[seen].iter().map(|value| value[column])) / weights.iter().sum::<f32>()
    }));
}
