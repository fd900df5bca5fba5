//! LLVM's intrinsics as imports, which is how Intel's SYCL compiler leaves some. No compiler of
//! OpenCL C does, so the modules are assembled here.

use async_ze_spirv::translate::{Dialect, translate};
use spirv::Op;

use crate::assembler::{Assembler, BOOL, GLOBAL_POINTER, OUT, UINT, VOID};
use crate::device::{Device, Engine, output};

#[derive(Clone, Copy)]
enum Type {
    Bool,
    I8,
    I32,
    F32,
    I32x4,
    F32x4,
    /// An `I32` and a `Bool`.
    Flagged,
    /// An `I32` that is a constant of the module.
    Literal,
}
use Type::*;

/// One kernel that makes many calls. It reads each argument from a word of its buffer, and writes
/// each scalar of a result to another.
struct Calls {
    module: Assembler,
    /// The id of each [`Type`].
    types: [u32; 8],
    words: Vec<u32>,
    /// The index of a result's word, the call, and what the word should be.
    expected: Vec<(usize, String, u32)>,
}

impl Calls {
    fn new() -> Self {
        let mut module = Assembler::new();
        let (byte, float) = (
            module.ty(Op::TypeInt, &[8, 0]),
            module.ty(Op::TypeFloat, &[32]),
        );
        let [words, floats] = [UINT, float].map(|lane| module.ty(Op::TypeVector, &[lane, 4]));
        let flagged = module.ty(Op::TypeStruct, &[UINT, BOOL]);
        Self {
            module,
            types: [BOOL, byte, UINT, float, words, floats, flagged, UINT],
            words: Vec::new(),
            expected: Vec::new(),
        }
    }

    fn new_word(&mut self, bits: u32) -> u32 {
        let index = self.module.constant(self.words.len() as u32);
        self.words.push(bits);
        self.module
            .value(Op::PtrAccessChain, GLOBAL_POINTER, &[OUT, index])
    }

    fn argument(&mut self, ty: Type, bits: &mut impl Iterator<Item = u32>) -> u32 {
        let id = self.types[ty as usize];
        if let I32x4 | F32x4 = ty {
            let lanes = [(); 4].map(|()| self.argument(I32, bits));
            let vector =
                self.module
                    .value(Op::CompositeConstruct, self.types[I32x4 as usize], &lanes);
            return self.module.value(Op::Bitcast, id, &[vector]);
        }
        let bits = bits.next().unwrap();
        if let Literal = ty {
            return self.module.constant(bits);
        }
        let pointer = self.new_word(bits);
        let (word, zero) = (
            self.module.value(Op::Load, UINT, &[pointer]),
            self.module.constant(0),
        );
        match ty {
            Bool => self.module.value(Op::INotEqual, id, &[word, zero]),
            I8 => self.module.value(Op::UConvert, id, &[word]),
            _ => self.module.value(Op::Bitcast, id, &[word]),
        }
    }

    /// The scalars of a result, each as a word.
    fn words_of(&mut self, ty: Type, value: u32) -> Vec<u32> {
        let m = &mut self.module;
        match ty {
            Flagged => {
                let number = m.value(Op::CompositeExtract, UINT, &[value, 0]);
                let flag = m.value(Op::CompositeExtract, BOOL, &[value, 1]);
                vec![number, self.words_of(Bool, flag)[0]]
            }
            Bool => {
                let [one, zero] = [1, 0].map(|bits| m.constant(bits));
                vec![m.value(Op::Select, UINT, &[value, one, zero])]
            }
            I8 => vec![m.value(Op::UConvert, UINT, &[value])],
            _ => vec![m.value(Op::Bitcast, UINT, &[value])],
        }
    }

    /// The last of `types` is that of the result.
    fn add(&mut self, name: &str, types: &[Type], arguments: &[u32], expected: &[u32]) {
        let (&result, parameters) = types.split_last().unwrap();
        let ids: Vec<u32> = types.iter().map(|&ty| self.types[ty as usize]).collect();
        let (&result_id, parameter_ids) = ids.split_last().unwrap();
        let mut operands =
            vec![
                self.module
                    .import(&format!("llvm.{name}"), result_id, parameter_ids),
            ];
        let mut bits = arguments.iter().copied();
        operands.extend(parameters.iter().map(|&ty| self.argument(ty, &mut bits)));
        let value = self.module.value(Op::FunctionCall, result_id, &operands);
        let words = self.words_of(result, value);
        assert_eq!(words.len(), expected.len());
        for (word, &bits) in words.into_iter().zip(expected) {
            self.expected
                .push((self.words.len(), format!("{name}{arguments:x?}"), bits));
            let pointer = self.new_word(0xdead_beef);
            self.module.code(Op::Store, &[pointer, word]);
        }
    }

    fn check(mut self, engine: Engine) {
        let device = Device::open(engine);
        let module = device.build(&self.module.bytes(), &[]).unwrap();
        module.run("k", 1, [output(&mut self.words)]);
        for (index, call, bits) in self.expected {
            let got = self.words[index];
            let both_are_nan = [got, bits].iter().all(|&x| f32::from_bits(x).is_nan());
            let is_float_nan = both_are_nan && bits == f32::NAN.to_bits();
            assert!(
                got == bits || is_float_nan,
                "{call} is {got:x}, not {bits:x}"
            );
        }
    }
}

fn integers(engine: Engine) {
    let mut calls = Calls::new();
    let pairs = [
        (0, 1),
        (7, 7),
        (0x7fff_ffff, 2),
        (0x8000_0000, !0),
        (0xfedc_ba98u32, 0x1234),
    ];
    for (x, y) in pairs {
        let (s, t) = (x as i32, y as i32);
        let of_two = [
            ("uadd.sat", x.saturating_add(y)),
            ("usub.sat", x.saturating_sub(y)),
            ("sadd.sat", s.saturating_add(t) as u32),
            ("ssub.sat", s.saturating_sub(t) as u32),
            ("umin", x.min(y)),
            ("umax", x.max(y)),
            ("smin", s.min(t) as u32),
            ("smax", s.max(t) as u32),
            ("expect", x),
        ];
        for (name, result) in of_two {
            calls.add(&format!("{name}.i32"), &[I32; 3], &[x, y], &[result]);
        }
        let signed = |(result, flag): (i32, bool)| (result as u32, flag);
        let flagged = [
            ("uadd", x.overflowing_add(y)),
            ("usub", x.overflowing_sub(y)),
            ("umul", x.overflowing_mul(y)),
            ("sadd", signed(s.overflowing_add(t))),
            ("ssub", signed(t.overflowing_sub(s))),
            ("smul", signed(s.overflowing_mul(t))),
        ];
        for (name, (result, flag)) in flagged {
            let arguments = if name == "ssub" { [y, x] } else { [x, y] };
            let name = format!("{name}.with.overflow.i32");
            calls.add(
                &name,
                &[I32, I32, Flagged],
                &arguments,
                &[result, flag.into()],
            );
        }
        for (name, order) in [("ucmp.i8.i32", x.cmp(&y)), ("scmp.i8.i32", s.cmp(&t))] {
            calls.add(name, &[I32, I32, I8], &[x, y], &[(order as u8).into()]);
        }
        let with_hint = [
            ("abs", s.unsigned_abs()),
            ("ctlz", x.leading_zeros()),
            ("cttz", x.trailing_zeros()),
        ];
        for (name, result) in with_hint {
            calls.add(
                &format!("{name}.i32"),
                &[I32, Bool, I32],
                &[x, 0],
                &[result],
            );
        }
        let of_one = [
            ("ctpop", x.count_ones()),
            ("bswap", x.swap_bytes()),
            ("bitreverse", x.reverse_bits()),
        ];
        for (name, result) in of_one {
            calls.add(&format!("{name}.i32"), &[I32; 2], &[x], &[result]);
        }
        let both = u64::from(x) << 32 | u64::from(y);
        for by in [0, 45] {
            calls.add(
                "fshl.i32",
                &[I32; 4],
                &[x, y, by],
                &[(both << (by % 32) >> 32) as u32],
            );
            calls.add(
                "fshr.i32",
                &[I32; 4],
                &[x, y, by],
                &[(both >> (by % 32)) as u32],
            );
        }
    }
    let lanes = [7, -3i32 as u32, 0x35, 0x1d];
    let reductions = [
        ("add", 0x56),
        ("mul", (-21 * 0x35 * 0x1d) as u32),
        ("and", 5),
        ("or", !0),
        ("xor", !2 ^ 7 ^ 0x35 ^ 0x1d),
        ("smin", lanes[1]),
        ("smax", 0x35),
        ("umin", 7),
        ("umax", lanes[1]),
    ];
    for (name, result) in reductions {
        calls.add(
            &format!("vector.reduce.{name}.v4i32"),
            &[I32x4, I32],
            &lanes,
            &[result],
        );
    }
    calls.add("is.constant.i32", &[I32, Bool], &[3], &[0]);
    calls.check(engine);
}

fn floats(engine: Engine) {
    let mut calls = Calls::new();
    let mut add = |name: &str, types: &[Type], arguments: &[f32], result: f32| {
        let arguments: Vec<u32> = arguments.iter().map(|x| x.to_bits()).collect();
        calls.add(
            &format!("{name}.f32"),
            types,
            &arguments,
            &[result.to_bits()],
        );
    };
    let nan = f32::NAN;
    let extremes = [
        ([1.0, -2.0], [-2.0, 1.0]),
        ([0.0, -0.0], [-0.0, 0.0]),
        ([-0.0, 0.0], [-0.0, 0.0]),
        ([nan, 1.0], [nan, nan]),
        ([1.0, nan], [nan, nan]),
    ];
    for (pair, [least, most]) in extremes {
        add("minimum", &[F32; 3], &pair, least);
        add("maximum", &[F32; 3], &pair, most);
    }
    add("minnum", &[F32; 3], &[nan, 1.0], 1.0);
    add("maxnum", &[F32; 3], &[-2.0, 1.0], 1.0);
    add("roundeven", &[F32; 2], &[2.5], 2.0);
    add("round", &[F32; 2], &[2.5], 3.0);
    add("sqrt", &[F32; 2], &[6.25], 2.5);
    add("fmuladd", &[F32; 4], &[2.0, 3.0, 0.5], 6.5);
    add("powi", &[F32, I32, F32], &[1.5, f32::from_bits(2)], 2.25);
    // The order shows in what the first sum loses.
    add(
        "vector.reduce.fadd",
        &[F32, F32x4, F32],
        &[1.0, 1e9, -1e9, 2.0, 0.5],
        2.5,
    );
    add(
        "vector.reduce.fmul",
        &[F32, F32x4, F32],
        &[3.0, 2.0, -1.0, 2.0, 0.5],
        -6.0,
    );
    add(
        "vector.reduce.fmin",
        &[F32x4, F32],
        &[3.0, nan, -1.0, 2.0],
        -1.0,
    );
    add(
        "vector.reduce.fmax",
        &[F32x4, F32],
        &[3.0, nan, -1.0, 2.0],
        3.0,
    );
    for x in [-3.7f32, 1e10, nan] {
        calls.add(
            "fptosi.sat.i8.f32",
            &[F32, I8],
            &[x.to_bits()],
            &[(x as i8 as u8).into()],
        );
        calls.add(
            "fptoui.sat.i32.f32",
            &[F32, I32],
            &[x.to_bits()],
            &[x as u32],
        );
    }
    // There is one of each class, in the order of their bits.
    let positive = [0, 1, 1f32.to_bits(), f32::INFINITY.to_bits()];
    let negative = positive.iter().rev().map(|bits| bits | 1 << 31);
    let classes = [0x7f80_0001, 0xffc0_0000]
        .into_iter()
        .chain(negative)
        .chain(positive);
    for (class, bits) in classes.enumerate() {
        for (set, result) in [(1 << class, 1), (0x3ff ^ 1 << class, 0)] {
            calls.add(
                "is.fpclass.f32",
                &[F32, Literal, Bool],
                &[bits, set],
                &[result],
            );
        }
    }
    calls.check(engine);
}

#[test]
fn intrinsics_of_integers_follow_llvm_on_the_cpu() {
    integers(Engine::Cpu);
}

#[test]
fn intrinsics_of_floats_follow_llvm_on_the_cpu() {
    floats(Engine::Cpu);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn intrinsics_follow_llvm_on_cuda() {
    integers(Engine::Cuda);
    floats(Engine::Cuda);
}

/// The CUDA source of a kernel that calls an import with constants.
fn source_of_a_call(name: &str, arguments: &[u32]) -> Result<String, async_ze_spirv::Error> {
    let mut m = Assembler::new();
    let mut operands = vec![m.import(name, VOID, &vec![UINT; arguments.len()])];
    operands.extend(arguments.iter().map(|&bits| m.constant(bits)));
    m.value(Op::FunctionCall, VOID, &operands);
    let module = async_ze_spirv::Module::parse(&m.bytes())?;
    Ok(translate(&[(&module).into()], Dialect::Cuda)?
        .source()
        .into())
}

#[test]
fn a_hint_is_dropped_and_an_unknown_intrinsic_is_named() {
    source_of_a_call("llvm.donothing", &[]).unwrap();
    let error = source_of_a_call("llvm.genx.lane.id", &[]).unwrap_err();
    assert!(error.to_string().contains("llvm.genx.lane.id"), "{error}");
}

#[test]
fn an_imported_sub_group_barrier_fences_for_the_device() {
    let fences = |scope: u32| {
        let source = source_of_a_call("_Z17sub_group_barrierj12memory_scope", &[2, scope]);
        source.unwrap().contains("ze_fence_u32(0u);")
    };
    assert_eq!([1, 2, 3, 4].map(fences), [false, true, true, false]);
}
