//! Generated bindings at work, and the check of a kernel's Rust type against its module.

use async_ze::testing::DriverExtension;
use async_ze::{Args, LazyModule, ModuleOptions};
use half::f16;

use self::bound::{constants, numbers, pun, scale, widest};
use crate::common::*;

#[forbid(unsafe_code)]
mod bound {
    include!("kernels/bound.rs");
}

/// What an earlier release generated, with its module.
mod released {
    include!("clang22/saxpy.rs");
}

fn module(bench: &Bench, spirv: &'static [u8]) -> Module {
    wait(bench.device.module(spirv)).unwrap()
}

#[test]
fn bindings_and_a_module_from_clang_22_still_run() {
    let bench = Bench::new();
    // SAFETY: the grid has the length of both buffers.
    let saxpy = unsafe { released::saxpy::bind(&module(&bench, released::SPIRV)) }.unwrap();
    let (x, y) = (bench.holding(&[1.0, 2.0]), bench.holding(&[0.5, 0.25]));
    let args = released::saxpy::args(3.0, &x, &y);
    bench.queue.launch(&saxpy, 2, args).detach();
    assert_eq!(bench.read(&y), [3.5, 6.25]);
}

#[test]
#[forbid(unsafe_code)]
fn a_checked_kernel_is_bound_without_unsafe() {
    let bench = Bench::new();
    let checked =
        numbers::bind_checked(&wait(bench.device.checked_module(bound::SPIRV)).unwrap()).unwrap();
    let lazy = numbers::lazy(&LazyModule::new(bound::SPIRV, ModuleOptions::new()));
    for kernel in [checked, wait(lazy.load(&bench.device)).unwrap()] {
        let (enough, short) = (bench.zeros(4), bench.zeros(3));
        bench.queue.launch(&kernel, 1, (&enough,)).detach();
        assert_eq!(bench.read(&enough), [16.0, 0.1, 1.5, 200.0]);
        let result = bench.queue.launch(&kernel, 1, (&short,)).wait();
        assert_error(
            result,
            ErrorKind::Fault,
            &["\"numbers\"", "[3]", "bound.cl:"],
        );
    }
}

#[test]
fn constants_have_the_values_that_a_kernel_sees() {
    let bench = Bench::new();
    // SAFETY: one work-item writes four elements.
    let numbers = unsafe { numbers::bind(&module(&bench, bound::SPIRV)) }.unwrap();
    let out = bench.zeros(4);
    bench.queue.launch(&numbers, 1, (&out,)).detach();
    let expected = [
        constants::AREA as f32,
        constants::GAIN,
        constants::BIAS.to_f32(),
        constants::LEVEL.into(),
    ];
    assert_eq!(
        (bench.read(&out), expected),
        (expected.into(), [16.0, 0.1, 1.5, 200.0])
    );
}

#[test]
fn halves_and_enumerators_are_passed_as_they_are() {
    let bench = Bench::new();
    // SAFETY: one work-item updates one element.
    let kernel = unsafe { scale::bind(&module(&bench, bound::SPIRV)) }.unwrap();
    let (x, by) = (bench.holding(&[f16::from_f32(1.5)]), f16::from_f32(2.0));
    for mode in [constants::MULTIPLY, constants::ADD] {
        let args = scale::Arguments { by, mode, x: &x };
        bench.queue.launch(&kernel, 1, args.into()).detach();
    }
    assert_eq!(bench.read(&x), [f16::from_f32(5.0)]);
}

#[test]
fn a_generated_type_binds_however_the_kernel_casts_its_pointers() {
    let bench = Bench::new();
    // SAFETY: nothing is launched.
    let kernel = unsafe { pun::bind(&module(&bench, bound::SPIRV)) };
    assert_eq!(kernel.unwrap().info().parameters(), 8);
}

/// The parameters of `pun`, with the element types of `bits`, `points`, `passed` and `unused`.
type Pun<B, S, P, U> = (
    In<B>,
    In<u64>,
    In<u8>,
    In<S>,
    In<P>,
    In<U>,
    InOut<f32>,
    InOut<f32>,
);

fn check<A: Args>(module: &Module) -> Result<()> {
    // SAFETY: nothing is launched.
    unsafe { module.kernel::<A>("pun") }.map(drop)
}

#[test]
fn a_written_type_must_have_the_declared_elements_or_those_of_a_cast() {
    let module = module(&Bench::new(), bound::SPIRV);
    check::<Pun<u32, [f32; 2], f32, f32>>(&module).unwrap();
    check::<Pun<f32, [i32; 3], f32, f32>>(&module).unwrap();
    let declared = "(global int* bits, global void* any, global char* bytes, global struct of 8";
    for (result, parameter) in [
        (
            check::<Pun<u16, [f32; 2], f32, f32>>(&module),
            "parameter 0",
        ),
        (check::<Pun<u32, f32, f32, f32>>(&module), "parameter 3"),
        (
            check::<Pun<u32, [f32; 2], u32, f32>>(&module),
            "parameter 4",
        ),
        (
            check::<Pun<u32, [f32; 2], f32, u32>>(&module),
            "parameter 5",
        ),
    ] {
        assert_invalid(result, &[parameter, declared]);
    }
}

#[test]
fn without_the_helpers_note_the_code_shows_the_elements() {
    const NOTE: &[u8] = b"async-ze pointees";
    let mut spirv = bound::SPIRV.to_vec();
    while let Some(at) = spirv.windows(NOTE.len()).position(|text| text == NOTE) {
        spirv[at] = b'-';
    }
    let module = wait(device().module(spirv)).unwrap();
    check::<Pun<f32, [i32; 3], f32, u32>>(&module).unwrap();
    let result = check::<Pun<f32, [i32; 3], u32, u32>>(&module);
    assert_invalid(result, &["parameter 4", "global float* passed"]);
}

/// The arguments of `widest`. Scalar n is `first + n`, and buffer n is element n of `parts`.
macro_rules! widest_arguments {
    ($first:expr, $parts:expr, $out:expr; $($n:literal $scalar:ident $buffer:ident)*) => {
        widest::Arguments {
            $($scalar: $first + $n, $buffer: &$parts[$n],)*
            out: $out,
            last: [0, 0, 0, $first],
        }
    };
}

fn widest_arguments<'a>(
    first: u32,
    parts: &'a [Buffer<u32>],
    out: &'a Buffer<u32>,
) -> widest::Arguments<'a> {
    widest_arguments!(first, parts, out;
        0 s0 b0 1 s1 b1 2 s2 b2 3 s3 b3 4 s4 b4 5 s5 b5 6 s6 b6 7 s7 b7 8 s8 b8 9 s9 b9 10 s10 b10
        11 s11 b11 12 s12 b12 13 s13 b13 14 s14 b14 15 s15 b15 16 s16 b16 17 s17 b17 18 s18 b18
        19 s19 b19 20 s20 b20 21 s21 b21 22 s22 b22 23 s23 b23 24 s24 b24 25 s25 b25 26 s26 b26
        27 s27 b27 28 s28 b28 29 s29 b29 30 s30 b30)
}

#[test]
fn sixty_four_arguments_are_launched_recorded_and_updated() {
    let immutable = Rig::with(|driver| driver.hide(DriverExtension::MutableCommandList));
    for bench in [Bench::new(), immutable.bench()] {
        // SAFETY: one work-item reads one element of each input, and writes 63.
        let kernel = unsafe { widest::bind(&module(&bench, bound::SPIRV)) }
            .unwrap()
            .only_if(|launch| launch.value::<[u32; 4]>(widest::index::last)[3] != 0);
        let parts: Vec<_> = (0..32).map(|n| bench.holding(&[1_000 + n])).collect();
        let out = bench.zeros(63);
        let args =
            |first, shift: u32| widest_arguments(first, &parts[shift as usize..], &out).into();
        let expect = |first: u32, shift: u32| {
            let pairs = (0..31).flat_map(|n| [first + n, 1_000 + shift + n]);
            assert_eq!(bench.read(&out), pairs.chain([first]).collect::<Vec<_>>());
        };

        bench.queue.launch(&kernel, 1, args(100, 0)).detach();
        expect(100, 0);
        let mut recorder = bench.device.record();
        let step = recorder.launch(&kernel, 1, args(200, 1));
        let recorded = wait(recorder).unwrap();
        bench.queue.replay(&recorded).detach();
        expect(200, 1);
        bench
            .queue
            .replay(&recorded.with(&step, args(300, 0)))
            .detach();
        expect(300, 0);
        assert_invalid(
            bench.queue.launch(&kernel, 1, args(0, 0)).wait(),
            &["only_if"],
        );
    }
}
