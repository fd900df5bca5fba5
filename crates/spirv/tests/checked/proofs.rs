//! What a proof must not take for granted, mostly on the kernels of `proofs.cl`.

use async_ze_spirv::ErrorKind;
use async_ze_spirv::check::{Argument, Extent, Shape};
use async_ze_spirv::translate::{CudaHeader, Dialect, Launch, translate};
use rspirv::dr::Instruction;
use spirv::{MemoryAccess, Op, OpenclStd100Op, StorageClass};

use crate::assembler::*;
use crate::checked;
use crate::device::{Device, Engine, input, output, value};

const PROOFS: &[u8] = include_bytes!("proofs.spv");

/// The instructions of a kernel once it is checked.
fn instructions(name: &str) -> Vec<Instruction> {
    let module = rspirv::dr::load_bytes(checked(PROOFS).unwrap().code).unwrap();
    let mut entries = module.entry_points.iter();
    let entry = entries.find(|entry| entry.operands[2].unwrap_literal_string() == name);
    let id = entry.unwrap().operands[1].unwrap_id_ref();
    let function = (module.functions.iter()).find(|function| function.def_id() == Some(id));
    function.unwrap().all_inst_iter().cloned().collect()
}

#[test]
fn a_shift_that_keeps_the_sign_may_go_on_for_ever() {
    let device = Device::open(Engine::Cpu);
    let (module, mut out) = (device.build_checked(PROOFS).unwrap(), [0; 40]);
    let outcome = module.try_run("halves", 1, [value(i32::MAX), output(&mut out)]);
    assert!(!outcome.could_fault);
    let outcome = module.try_run("halves", 1, [value(-1), output(&mut out)]);
    assert!(outcome.fault.unwrap().contains("writes out[40]"));
}

#[test]
fn the_number_of_work_items_does_not_wrap() {
    let kernels = checked(PROOFS).unwrap().kernels;
    let kernel = kernels.iter().find(|each| each.signature.name == "linear");
    let can_fault = |groups| {
        let shape = Shape {
            group: [1; 3],
            groups,
            offset: [0; 3],
            is_indirect: false,
        };
        let out = Argument::Memory(Extent {
            bytes: 16,
            alignment: 128,
            is_writable: true,
        });
        kernel.unwrap().settle(&shape, |_| out).can_fault()
    };
    assert!(!can_fault([2, 1, 2]));
    // The product of these is 2⁶⁴ + 4.
    assert!(can_fault([2_147_418_113, 429_509_837, 20]));
}

#[test]
fn a_fault_forces_no_edge_that_a_proof_has_used() {
    let device = Device::open(Engine::Cpu);
    let (module, mut out) = (device.build_checked(PROOFS).unwrap(), [0; 4]);
    let arguments = [value(1), input(&[1]), output(&mut out)];
    let outcome = module.try_run("late_exits", 1, arguments);
    assert!(outcome.fault.unwrap().contains("reads in[1]"));
}

#[test]
fn a_forced_exit_does_not_skip_the_poll_of_an_outer_loop() {
    let mut m = Assembler::new();
    let (one, [outer, inner, never]) = (m.constant(1), [(); 3].map(|()| m.id()));
    for label in [outer, inner] {
        m.code(Op::Branch, &[label]);
        m.code(Op::Label, &[label]);
    }
    let beyond = m.value(Op::PtrAccessChain, GLOBAL_POINTER, &[OUT, one]);
    let loaded = m.value(Op::Load, UINT, &[beyond]);
    m.code(Op::Switch, &[loaded, outer, 7, inner]);
    m.code(Op::Label, &[never]);
    let device = Device::open(Engine::Cpu);
    let module = device.build_checked(&m.bytes()).unwrap();
    assert!(module.try_run("k", 1, [output(&mut [0])]).fault.is_some());
}

#[test]
fn all_that_a_check_rests_on_is_loaded_once() {
    let is_pinned = |name| {
        let mut loads = instructions(name);
        loads.retain(|inst| inst.class.opcode == Op::Load && inst.operands.len() > 1);
        let flags = |load: &Instruction| load.operands[1].unwrap_memory_access();
        !loads.is_empty() && (loads.iter()).all(|load| flags(load).contains(MemoryAccess::VOLATILE))
    };
    assert_eq!(
        ["loaded_limit", "loaded_coordinate"].map(is_pinned),
        [true; 2]
    );
}

/// A race between overlapping arguments can keep work-items from a vote, and then its result can be
/// anything.
#[test]
fn no_vote_sends_a_work_item_to_the_barrier_of_another() {
    let all = instructions("two_barriers");
    let switches = all.iter().filter(|inst| inst.class.opcode == Op::Switch);
    let selectors: Vec<_> = switches
        .map(|switch| Some(switch.operands[0].unwrap_id_ref()))
        .filter_map(|id| all.iter().find(|inst| inst.result_id == id))
        .map(|selector| selector.class.opcode)
        .collect();
    assert_eq!(selectors, [Op::Phi; 2]);
}

#[test]
fn a_variable_from_a_path_that_may_not_run_is_invalid() {
    let mut m = Assembler::new();
    let (selector, [inside, after]) = (m.ticket(), [m.id(), m.id()]);
    m.code(Op::Switch, &[selector, inside, 7, after]);
    m.code(Op::Label, &[inside]);
    let class = StorageClass::Function as u32;
    let variable = m.value(Op::Variable, PRIVATE_POINTER, &[class]);
    m.code(Op::Branch, &[after]);
    m.code(Op::Label, &[after]);
    let element = m.value(Op::PtrAccessChain, PRIVATE_POINTER, &[variable, selector]);
    let never_cleared = m.value(Op::Load, UINT, &[element]);
    m.code(Op::Store, &[OUT, never_cleared]);
    let kind = checked(&m.bytes()).err().map(|error| error.kind());
    assert_eq!(kind, Some(ErrorKind::Invalid));
}

#[test]
fn a_printf_of_wide_text_is_refused() {
    let refused = checked(PROOFS).unwrap().refused;
    assert!(refused.iter().map(|each| &each.0).eq(["prints_wide_text"]));
}

#[test]
fn a_printf_of_thousands_of_pointers_is_refused() {
    let mut m = Assembler::new();
    let (set, null) = (m.ty(Op::ExtInstImport, &string("OpenCL.std")), m.id());
    m.declare(Op::ConstantNull, &[GLOBAL_POINTER, null]);
    let (ticket, one) = (m.ticket(), m.constant(1));
    let is_first = m.value(Op::IEqual, BOOL, &[ticket, one]);
    let pointer = m.value(Op::Select, GLOBAL_POINTER, &[is_first, OUT, null]);
    let call = [&[set, OpenclStd100Op::printf as u32][..], &[pointer; 2800]];
    m.value(Op::ExtInst, UINT, &call.concat());
    let refused = checked(&m.bytes()).unwrap().refused;
    assert!(refused[0].1.to_string().contains("arguments"));
}

#[test]
fn cudas_plain_entry_takes_only_settled_launches() {
    let module = async_ze_spirv::Module::parse(&checked(PROOFS).unwrap().code).unwrap();
    let program = translate(&[(&module).into()], Dialect::Cuda).unwrap();
    let entry = program.entry("linear").unwrap();
    let launch = Launch {
        group_size: [64, 1, 1],
        group_count: [1; 3],
        ..Launch::default()
    };
    let is_plain = |mode: u8| {
        let (layout, mut header) = (entry.layout(), CudaHeader::default());
        let mut block = vec![0; layout.size()];
        block[layout.slots().iter().nth_back(1).unwrap().offset] = mode;
        let dispatch = entry.dispatch_cuda(&block, &mut header, &launch);
        dispatch.unwrap().is_plain
    };
    assert_eq!([2, 3].map(is_plain), [false, true]);
}
