//! The rewriter gives a module or an error, whatever it is handed.

use async_ze_spirv::rewrite::{Fitted, Target, fit};
use async_ze_spirv::{Error, ErrorKind, Module};
use spirv::Op;

use crate::assembler::*;

const LEAST: Target = Target {
    version: (1, 0),
    fp16: false,
    fp64: false,
    int64_atomics: false,
    images: false,
    sub_group_sizes: 0,
};

fn rewrite(bytes: &[u8], target: &Target) -> Result<Fitted, Error> {
    Ok(fit(&[(&Module::parse(bytes)?).into()], target)?.remove(0))
}

fn rewritten(write: impl FnOnce(&mut Assembler)) -> Result<Fitted, Error> {
    let mut module = Assembler::new();
    write(&mut module);
    rewrite(&module.bytes(), &LEAST)
}

/// `REWRITE_ROUNDS` makes it longer.
#[test]
fn changed_words_give_a_module_or_an_error() {
    let real: [&[u8]; 6] = [
        include_bytes!("../rewrite/newest.spv"),
        include_bytes!("../rewrite/extras.spv"),
        include_bytes!("../clang22/atomics.spv"),
        include_bytes!("../clang22/groups.spv"),
        include_bytes!("../kernels/program.spv"),
        include_bytes!("../../../../tests/runtime/kernels/mixed.spv"),
    ];
    let rounds = std::env::var("REWRITE_ROUNDS").map_or(600, |text| text.parse().unwrap());
    let (mut random, mut written) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..rounds {
        let bytes = with_changed_words(real[round % real.len()], &mut random);
        let target = Target {
            version: (1, random.u8(..6)),
            ..LEAST
        };
        written += usize::from(rewrite(&bytes, &target).is_ok());
    }
    assert!(
        (rounds / 10..rounds * 9 / 10).contains(&written),
        "{written}"
    );
}

#[test]
fn a_constant_may_name_any_operation() {
    let refused = (0..=u32::from(u16::MAX))
        .filter_map(Op::from_u32)
        .filter(|&op| {
            let result = rewritten(|m| {
                // Where the operation is `OpSpecConstantOp` itself, this operand is one more opcode.
                let (first, one, id) = (Op::Constant as u32, m.constant(1), m.id());
                m.declare(Op::SpecConstantOp, &[UINT, id, op as u32, first, one]);
            });
            result.is_err()
        });
    let refused: Vec<_> = refused.collect();
    assert!(refused.contains(&Op::Switch) && refused.contains(&Op::Constant));
    assert!(!refused.contains(&Op::IAdd) && !refused.contains(&Op::PtrAccessChain));
}

#[test]
fn a_name_that_is_not_utf8_is_no_obstacle() {
    let result = rewritten(|m| m.declare(Op::Name, &[OUT, u32::from_le_bytes(*b"n\xe9\0\0")]));
    let module = Module::parse(&result.unwrap().code.unwrap()).unwrap();
    assert_eq!(
        module.kernels()[0].parameters[0].name.as_deref(),
        Some("n?")
    );
}

#[test]
fn choosing_between_huge_values_meets_a_limit() {
    let select = |lengths: &[u32]| {
        rewritten(|m| {
            let ty = lengths.iter().fold(UINT, |element, &length| {
                let length = m.constant(length);
                m.ty(Op::TypeArray, &[element, length])
            });
            let [condition, value] = [BOOL, ty].map(|ty| m.value(Op::Undef, ty, &[]));
            m.value(Op::Select, ty, &[condition, value, value]);
        })
    };
    assert_eq!(select(&[3, 3]).unwrap().lost_kernels, []);
    assert_eq!(select(&[1 << 20]).unwrap().lost_kernels.len(), 1);
    let error = select(&[1 << 14, 1 << 14]).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("too complex"),
        "{error}"
    );
}
