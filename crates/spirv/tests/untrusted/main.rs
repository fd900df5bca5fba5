//! Modules that are broken, foreign, too large or hostile get an error that names the cause.

mod assembler;
mod rewriting;

use assembler::*;
use async_ze_spirv::ErrorKind::{self, Invalid, Unsupported};
use async_ze_spirv::translate::{Dialect, Input, Program, translate};
use async_ze_spirv::{Error, Module, limits};
use spirv::{Op, StorageClass};

const REAL: [&[u8]; 3] = [
    include_bytes!("../kernels/atomics.spv"),
    include_bytes!("../clang22/groups.spv"),
    include_bytes!("../kernels/program.spv"),
];

fn build(bytes: &[u8], dialect: Dialect) -> Result<Program, Error> {
    translate(&[(&Module::parse(bytes)?).into()], dialect)
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, cause: &str) {
    for dialect in [Dialect::C, Dialect::Cuda] {
        let error = build(bytes, dialect).map(drop).expect_err(cause);
        assert!(
            error.kind() == kind && error.to_string().contains(cause),
            "{error:?}"
        );
    }
}

#[track_caller]
fn assert_refuses(kind: ErrorKind, cause: &str, write: impl FnOnce(&mut Assembler)) {
    let mut module = Assembler::new();
    write(&mut module);
    assert_refused(&module.bytes(), kind, cause);
}

#[test]
fn what_is_not_spirv_is_quoted() {
    assert_refused(b"", Invalid, "empty");
    assert_refused(
        b"kernel void k() {}",
        Invalid,
        "starts with \"kernel void k() \"",
    );
}

#[test]
fn a_shader_is_called_one() {
    assert_refuses(Invalid, "Vulkan", |m| {
        m.declare(Op::Capability, &[spirv::Capability::Shader as u32])
    });
}

#[test]
fn either_byte_order_gives_the_same_source() {
    let swapped: Vec<u8> = REAL[1]
        .chunks(4)
        .flat_map(|word| word.iter().rev().copied())
        .collect();
    assert_eq!(
        build(&swapped, Dialect::C).unwrap().source(),
        build(REAL[1], Dialect::C).unwrap().source()
    );
}

#[test]
fn every_truncation_is_refused() {
    let mut module = Assembler::new();
    module.ticket();
    let bytes = module.bytes();
    build(&bytes, Dialect::C).unwrap();
    for length in 0..bytes.len() {
        assert_eq!(
            build(&bytes[..length], Dialect::C)
                .map(drop)
                .map_err(|e| e.kind()),
            Err(Invalid),
            "{length}"
        );
    }
}

#[test]
fn an_instruction_without_a_translation_is_named() {
    assert_refuses(
        Unsupported,
        "kernel \"k\": OpGetDefaultQueue at word",
        |m| {
            m.value(Op::GetDefaultQueue, UINT, &[]);
        },
    );
}

#[test]
fn malformed_code_is_invalid() {
    assert_refuses(Invalid, "%999 is used before it is defined", |m| {
        m.code(Op::Store, &[OUT, 999])
    });
    assert_refuses(Invalid, "there is no block %999", |m| {
        m.code(Op::Branch, &[999])
    });
    assert_refuses(Invalid, "wrong types", |m| {
        let one = m.constant(1);
        m.value(Op::IEqual, BOOL, &[OUT, one]);
    });
    assert_refuses(Invalid, "its definition may not have run", |m| {
        let (ticket, inside, after) = (m.ticket(), m.id(), m.id());
        m.code(Op::Switch, &[ticket, inside, 0, after]);
        m.code(Op::Label, &[inside]);
        let conditional = m.ticket();
        m.code(Op::Branch, &[after]);
        m.code(Op::Label, &[after]);
        m.code(Op::Store, &[OUT, conditional]);
    });
    assert_refuses(Invalid, "recursive", |m| {
        let own = m.id() + 1;
        m.function(&[own]);
    });
}

#[test]
fn each_limit_is_named() {
    let mut huge = Assembler::new().bytes();
    huge.resize(limits::MODULE_BYTES + 4, 0);
    assert_refused(&huge, Unsupported, "the limit is 67108864");
    assert_refuses(Unsupported, "a name is longer than", |m| {
        m.name = "k".repeat(limits::NAME_BYTES + 1)
    });
    assert_refuses(Unsupported, "types nest", |m| {
        (0..=limits::NESTING).fold(UINT, |inner, _| m.ty(Op::TypeStruct, &[inner]));
    });
    assert_refuses(Unsupported, "calls nest", |m| {
        (0..=limits::NESTING).fold(m.function(&[]), |callee, _| m.function(&[callee]));
    });
    assert_refuses(Unsupported, "a type is larger", |m| {
        let length = m.constant(u32::MAX);
        m.ty(Op::TypeArray, &[UINT, length]);
    });
    assert_refuses(Unsupported, "more than 4096 scalars", |m| {
        let length = m.constant(1 << 20);
        let array = m.ty(Op::TypeArray, &[UINT, length]);
        m.value(Op::Load, array, &[OUT]);
    });
    assert_refuses(
        Unsupported,
        "524292 bytes of private memory; the limit is 524288",
        |m| {
            let length = m.constant(limits::PRIVATE_BYTES as u32 / 4 + 1);
            let array = m.ty(Op::TypeArray, &[UINT, length]);
            let pointer = m.ty(Op::TypePointer, &[StorageClass::Function as u32, array]);
            let (variable, index) = (
                m.value(Op::Variable, pointer, &[StorageClass::Function as u32]),
                m.ticket(),
            );
            let element = m.value(Op::AccessChain, PRIVATE_POINTER, &[variable, index]);
            m.code(Op::Store, &[element, index]);
        },
    );
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    assert_refuses(Unsupported, "with its calls inlined", |m| {
        let top = (0..60).fold(m.function(&[]), |callee, _| m.function(&[callee, callee]));
        m.value(Op::FunctionCall, VOID, &[top, OUT]);
    });
}

#[test]
fn names_stay_out_of_the_source() {
    const HOSTILE: &str = "x() {} #include \"/etc/passwd\"\n*/ hostile";
    let mut module = Assembler::new();
    module.name = HOSTILE.into();
    module.declare(Op::Name, &[vec![OUT], string(HOSTILE)].concat());
    module.ticket();
    for dialect in [Dialect::C, Dialect::Cuda] {
        let program = build(&module.bytes(), dialect).unwrap();
        assert!(program.entry(HOSTILE).is_some() && !program.source().contains("hostile"));
    }
}

#[test]
fn linking_and_specialising_name_what_is_missing() {
    let [caller, library] = [
        include_bytes!("../kernels/caller.spv").as_slice(),
        include_bytes!("../kernels/library.spv"),
    ]
    .map(|bytes| Module::parse(bytes).unwrap());
    let error = |inputs: &[Input<'_>]| translate(inputs, Dialect::C).unwrap_err().to_string();
    assert!(error(&[(&caller).into()]).contains("\"scaled\" is imported, but no module"));
    assert!(error(&[&caller, &library, &library].map(Input::from)).contains("several modules"));
    assert!(
        error(&[Input {
            module: &library,
            constants: &[(9, 0)]
        }])
        .contains("no specialisation constant 9")
    );
}

#[test]
fn a_changed_word_gives_source_or_an_error() {
    let (mut random, mut translated) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..600 {
        let mut words = REAL[round % 3].as_chunks::<4>().0.to_vec();
        let at = random.usize(8..words.len());
        words[at] = words[at - random.usize(1..8)];
        let dialect = [Dialect::C, Dialect::Cuda][round % 2];
        translated += usize::from(build(words.as_flattened(), dialect).is_ok());
    }
    assert!((50..550).contains(&translated), "{translated}");
}
