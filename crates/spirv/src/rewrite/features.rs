//! Rejects what needs an optional feature that the target lacks, and drops the capabilities for it.

use std::collections::HashSet;

use rspirv::dr::{Instruction, Operand};
use spirv::{Capability, Op};

use super::editor::{Editor, id, references};
use super::{Need, Target, printf};
use crate::binary::Id;
use crate::error::Result;
use crate::read::mangled::Mangled;
use crate::read::require;
use crate::read::types::Shape;
use crate::{Requirements, Scalar};

pub(super) fn restrict(editor: &mut Editor, target: &Target) -> Result<()> {
    let needed = editor.original.requirements;
    if needed.fp64 && !target.fp64 {
        printf::narrow_arguments(editor)?;
        reject_types(editor, Need::Fp64, |shape| {
            matches!(shape, Shape::Number(Scalar::Double))
        });
    }
    if needed.images && !target.images {
        reject_types(editor, Need::Images, |shape| {
            matches!(shape, Shape::Image(_) | Shape::Sampler)
        });
    }
    if needed.fp16 && !target.fp16 {
        let types = types_that_hold_halves(editor);
        reject_users(editor, Need::Fp16, |_, inst| {
            inst.result_type.is_some_and(|ty| types.contains(&ty))
        });
        // Pointers to halves remain, for `vload_half` and `vstore_half`.
        editor.add_capability(Capability::Float16Buffer);
    }
    if needed.int64_atomics && !target.int64_atomics {
        reject_users(editor, Need::Int64Atomics, is_wide_atomic);
    }
    for (kernel, size) in editor.original.sub_group_sizes.clone() {
        if !target.has_sub_groups_of(size) {
            editor.reject(kernel, Need::SubGroupSize(size));
        }
    }
    editor.retain_capabilities(|capability| match capability {
        Capability::AtomicFloat64AddEXT | Capability::AtomicFloat64MinMaxEXT => target.fp64,
        Capability::AtomicFloat16AddEXT | Capability::AtomicFloat16MinMaxEXT => target.fp16,
        Capability::ImageMipmap => target.images,
        _ => {
            let mut needed = Requirements::default();
            require(&mut needed, capability as u32);
            target.has_features(needed)
        }
    });
    Ok(())
}

fn reject_types(editor: &mut Editor, need: Need, needs_it: impl Fn(&Shape) -> bool) {
    let types: Vec<Id> = (editor.module.types_global_values.iter())
        .filter_map(|inst| inst.result_id)
        .filter(|&id| {
            editor
                .original
                .types
                .get(id)
                .is_ok_and(|layout| needs_it(&layout.shape))
        })
        .collect();
    for id in types {
        editor.reject(id, need.clone());
    }
}

/// Rejects each global declaration that `needs_it`, and each function with such an instruction.
fn reject_users(editor: &mut Editor, need: Need, needs_it: impl Fn(&Editor, &Instruction) -> bool) {
    let globals = (editor.module.types_global_values.iter())
        .filter(|inst| needs_it(editor, inst))
        .filter_map(|inst| inst.result_id);
    let functions = (editor.module.functions.iter())
        .filter(|function| function.all_inst_iter().any(|inst| needs_it(editor, inst)))
        .filter_map(|function| function.def_id());
    for id in globals.chain(functions).collect::<Vec<_>>() {
        editor.reject(id, need.clone());
    }
}

/// The half type, and the composites that contain it other than through a pointer.
pub(super) fn types_that_hold_halves(editor: &Editor) -> HashSet<Id> {
    let mut types = HashSet::new();
    for inst in &editor.module.types_global_values {
        let holds = match inst.class.opcode {
            Op::TypeFloat => inst.operands[0] == Operand::LiteralBit32(16),
            Op::TypeVector | Op::TypeArray | Op::TypeStruct => {
                references(inst).any(|id| types.contains(&id))
            }
            _ => false,
        };
        types.extend(inst.result_id.filter(|_| holds));
    }
    types
}

fn is_wide_atomic(editor: &Editor, inst: &Instruction) -> bool {
    let value = match inst.class.opcode {
        Op::AtomicStore => id(inst, 3).ok(),
        // Clang leaves some atomic functions as imports.
        Op::Function => inst.result_id.filter(|&id| {
            let import = editor.original.decorations(id).import();
            matches!(
                import.and_then(Mangled::recognize),
                Some(Mangled::Atomic(..))
            )
        }),
        _ => inst
            .result_id
            .filter(|_| inst.class.opname.starts_with("Atomic")),
    };
    value.is_some_and(|value| editor.layout_of(value).is_ok_and(|layout| layout.size == 8))
}
