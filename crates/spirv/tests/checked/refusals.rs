//! What can't be checked, and what the checked module may hold.

use async_ze_spirv::check::{allows_flag, check};
use async_ze_spirv::translate::{Dialect, translate};
use async_ze_spirv::{ErrorKind, Module};
use rspirv::dr::Operand;
use spirv::{Decoration, MemoryAccess, Op};

use crate::assembler::*;
use crate::checked;

#[test]
fn a_kernel_that_cannot_be_checked_is_refused_with_its_reason() {
    let checked = checked(include_bytes!("refused.spv")).unwrap();
    let expected = [
        (
            "from_integer",
            "refused.cl:6: it makes a pointer from an integer",
        ),
        ("rounded", "it makes a pointer from an integer"),
        ("keeps", "it keeps a pointer in the module's variable kept"),
        ("stored", "the parameter table points to a pointer"),
        ("in_a_struct", "the parameter holder holds a pointer"),
        (
            "in_local_memory",
            "it keeps a pointer in slot, which is writable as data",
        ),
        (
            "in_a_union",
            "it keeps a pointer in both, which is also accessed as data",
        ),
        (
            "beside_an_array",
            "it keeps a pointer in both, which is also accessed as data",
        ),
        ("outlives", "a pointer to variable outlives its function"),
        (
            "imports",
            "it imports \"elsewhere\", which no module exports",
        ),
        (
            "prints_a_buffer",
            "a printf takes a string from text, and not a literal",
        ),
        ("prints_without_an_end", "from endless, and it has no end"),
        ("prints_a_number_as_text", "that its %s takes"),
        ("prints_too_little", "that its %d takes"),
    ];
    assert_eq!(
        checked.refused.len(),
        expected.len(),
        "{:?}",
        checked.refused
    );
    for ((name, error), (expected, reason)) in checked.refused.iter().zip(expected) {
        assert_eq!(
            (&name[..], error.kind()),
            (expected, ErrorKind::Unsupported)
        );
        assert!(error.to_string().contains(reason), "{name}: {error}");
    }
    let written = Module::parse(&checked.code).unwrap();
    assert!(
        written
            .kernels()
            .iter()
            .map(|kernel| &kernel.name)
            .eq(["fine"])
    );
}

#[test]
fn an_import_is_linked_before_it_is_checked() {
    let modules = [
        &include_bytes!("refused.spv")[..],
        include_bytes!("elsewhere.spv"),
    ]
    .map(|bytes| Module::parse(bytes).unwrap());
    let kernels = check(&modules.each_ref().map(Into::into)).unwrap().kernels;
    assert!(
        kernels
            .iter()
            .map(|kernel| &kernel.signature.name)
            .eq(["fine", "imports"])
    );
}

#[test]
fn an_instruction_that_is_not_listed_is_refused() {
    for (op, reason) in [
        (Op::AsmCallINTEL, "assembly"),
        (Op::ReadPipe, "OpReadPipe"),
        (Op::FunctionPointerCallINTEL, "OpFunctionPointerCall"),
    ] {
        let mut m = Assembler::new();
        m.value(op, UINT, &[OUT]);
        let refused = checked(&m.bytes()).unwrap().refused;
        assert!(refused[0].1.to_string().contains(reason), "{refused:?}");
    }
}

#[test]
fn a_value_from_a_path_that_may_not_run_is_invalid() {
    let mut m = Assembler::new();
    let (selector, [inside, after]) = (m.ticket(), [m.id(), m.id()]);
    m.code(Op::Switch, &[selector, inside, 7, after]);
    m.code(Op::Label, &[inside]);
    let index = m.ticket();
    m.code(Op::Branch, &[after]);
    m.code(Op::Label, &[after]);
    m.code(Op::Store, &[OUT, index]);
    assert_eq!(checked(&m.bytes()).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn calls_that_double_at_each_level_are_refused() {
    let mut m = Assembler::new();
    let top = (0..40).fold(m.function(&[]), |callee, _| m.function(&[callee, callee]));
    m.value(Op::FunctionCall, VOID, &[top, OUT]);
    let reason =
        checked(&m.bytes()).map_or_else(|error| error, |mut checked| checked.refused.remove(0).1);
    assert_eq!(reason.kind(), ErrorKind::Unsupported, "{reason}");
}

#[test]
fn only_flags_that_promise_nothing_are_allowed() {
    assert!(
        ["-ze-opt-disable", "-ze-opt-level=2", "-g"]
            .into_iter()
            .all(allows_flag)
    );
    assert!(
        ![
            "-cl-fast-relaxed-math",
            "-cl-finite-math-only",
            "-igc_opts",
            "-ze-opt-level=9",
            ""
        ]
        .into_iter()
        .any(allows_flag)
    );
}

/// Clang's back end writes no-wrap flags, in-bounds addresses, lifetimes and undefined values.
#[test]
fn the_checked_module_promises_a_compiler_nothing() {
    let is_promise = |inst: &rspirv::dr::Instruction| {
        use Decoration::*;
        let is_harmless = |decoration| {
            matches!(
                decoration,
                Alignment
                    | BuiltIn
                    | Constant
                    | LinkageAttributes
                    | SaturatedConversion
                    | FPRoundingMode
            )
        };
        matches!(
            inst.class.opcode,
            Op::Undef
                | Op::Unreachable
                | Op::InBoundsPtrAccessChain
                | Op::LifetimeStart
                | Op::VectorShuffle
        ) || match inst.operands[..] {
            [
                _,
                Operand::Decoration(FuncParamAttr),
                Operand::FunctionParameterAttribute(attribute),
            ] => attribute != spirv::FunctionParameterAttribute::ByVal,
            [_, Operand::Decoration(decoration), ..] => !is_harmless(decoration),
            _ => false,
        }
    };
    let has_promise = |bytes: &[u8]| {
        rspirv::dr::load_bytes(bytes)
            .unwrap()
            .all_inst_iter()
            .any(is_promise)
    };
    for bytes in [
        &include_bytes!("../clang22/imports.spv")[..],
        include_bytes!("../kernels/language.spv"),
    ] {
        assert!(has_promise(bytes) && !has_promise(&checked(bytes).unwrap().code));
    }
}

#[test]
fn an_index_is_loaded_once_and_other_data_as_usual() {
    let code = checked(include_bytes!("faults.spv")).unwrap().code;
    let module = rspirv::dr::load_bytes(code).unwrap();
    let gather = module.entry_points[0].operands[1].unwrap_id_ref();
    let function = module
        .functions
        .iter()
        .find(|function| function.def_id() == Some(gather));
    let loads = function
        .unwrap()
        .all_inst_iter()
        .filter(|inst| inst.class.opcode == Op::Load);
    let flags = loads.filter_map(|load| Some(load.operands.get(1)?.unwrap_memory_access()));
    let is_volatile: Vec<_> = flags
        .map(|flags| flags.contains(MemoryAccess::VOLATILE))
        .collect();
    // Each version loads the index, and then the element.
    assert_eq!(is_volatile, [true, false, true, false]);
}

#[test]
fn the_textbook_kernels_keep_no_check_in_a_settled_launch() {
    let checked = checked(include_bytes!("../../../../kernels/classic.spv")).unwrap();
    assert_eq!(checked.kernels.len(), 4);
    for kernel in checked.kernels {
        assert_eq!(
            Vec::from_iter(kernel.checks_left()),
            [""; 0],
            "{}",
            kernel.signature.name
        );
    }
}

/// `REWRITE_ROUNDS` makes it longer.
#[test]
fn changed_words_give_an_error_or_a_module_that_translates() {
    let real: [&[u8]; 5] = [
        include_bytes!("refused.spv"),
        include_bytes!("../rewrite/newest.spv"),
        include_bytes!("../clang22/atomics.spv"),
        include_bytes!("../clang22/imports.spv"),
        include_bytes!("../../../../kernels/classic.spv"),
    ];
    let rounds = std::env::var("REWRITE_ROUNDS").map_or(400, |text| text.parse().unwrap());
    let (mut random, mut written) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..rounds {
        let Ok(checked) = checked(&with_changed_words(real[round % real.len()], &mut random))
        else {
            continue;
        };
        let translated = translate(
            &[(&Module::parse(&checked.code).unwrap()).into()],
            Dialect::Cuda,
        );
        let is_invalid = translated
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Invalid);
        assert!(!is_invalid, "round {round}: {:?}", translated.err());
        written += 1;
    }
    assert!(
        (rounds / 10..rounds * 9 / 10).contains(&written),
        "{written}"
    );
}
