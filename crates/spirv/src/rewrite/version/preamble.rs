//! Lowers what precedes the types: entry points, execution modes, debug notes and decorations.

use std::collections::HashSet;
use std::mem::take;

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};

use super::{Version, newer};
use crate::binary::Id;
use crate::error::Result;
use crate::rewrite::editor::{Editor, id};

pub(super) fn lower(editor: &mut Editor, target: Version) -> Result<()> {
    if target < (1, 1) {
        editor.module.debug_module_processed.clear();
        reject_initializers(editor);
    }
    if target < (1, 4) {
        list_only_inputs(editor);
    }
    for inst in take(&mut editor.module.execution_modes) {
        let lowered = execution_mode(editor, target, inst)?;
        editor.module.execution_modes.extend(lowered);
    }
    let keeps_wraps = editor.has_extension("SPV_KHR_no_integer_wrap_decoration");
    let has_masks = editor.has_extension("SPV_KHR_shader_ballot");
    let parameters: HashSet<Id> = (editor.module.functions.iter())
        .flat_map(|function| &function.parameters)
        .filter_map(|inst| inst.result_id)
        .collect();
    for inst in take(&mut editor.module.annotations) {
        let decoration = inst.operands.iter().find_map(|operand| match operand {
            Operand::Decoration(decoration) => Some(*decoration),
            _ => None,
        });
        let since = match decoration {
            Some(Decoration::MaxByteOffset) => (1, 1),
            Some(Decoration::NoSignedWrap | Decoration::NoUnsignedWrap) if !keeps_wraps => (1, 4),
            Some(Decoration::UserSemantic | Decoration::CounterBuffer) => (1, 4),
            // Since 1.4 this may decorate a private variable.
            Some(Decoration::NonWritable) if !parameters.contains(&id(&inst, 0)?) => (1, 4),
            Some(Decoration::Uniform | Decoration::UniformId) => (1, 6),
            Some(Decoration::BuiltIn) if target < (1, 3) && !has_masks => {
                reject_mask(editor, &inst)?;
                (1, 0)
            }
            _ => (1, 0),
        };
        let lowered = match inst.class.opcode {
            _ if since > target => None,
            Op::DecorateId if target <= (1, 2) => with_literal(editor, target, &inst),
            // The two differ in nothing but their opcodes.
            Op::DecorateString if target < (1, 4) => {
                Some(Instruction::new(Op::Decorate, None, None, inst.operands))
            }
            Op::MemberDecorateString if target < (1, 4) => Some(Instruction::new(
                Op::MemberDecorate,
                None,
                None,
                inst.operands,
            )),
            _ => Some(inst),
        };
        editor.module.annotations.extend(lowered);
    }
    Ok(())
}

/// Rejects every kernel of a module with an initialiser or a finaliser, since any may rely on it.
fn reject_initializers(editor: &mut Editor) {
    let found = editor
        .module
        .execution_modes
        .iter()
        .find_map(|inst| match inst.operands[1] {
            Operand::ExecutionMode(
                mode @ (ExecutionMode::Initializer | ExecutionMode::Finalizer),
            ) => Some(mode),
            _ => None,
        });
    let Some(mode) = found else { return };
    for (_, kernel) in editor.original.entry_points.clone() {
        editor.reject(
            kernel,
            newer(format!("the execution mode {mode:?}"), (1, 1)),
        );
    }
}

/// Before 1.4 an entry point lists its inputs and outputs, and no other global variable.
fn list_only_inputs(editor: &mut Editor) {
    let variables = &editor.original.variables;
    let is_listed = |operand: &Operand| {
        let variable = operand.id_ref_any().and_then(|id| variables.get(&id));
        variable.is_some_and(|variable| {
            matches!(variable.class, StorageClass::Input | StorageClass::Output)
        })
    };
    for entry in &mut editor.module.entry_points {
        let interface = entry.operands.split_off(3);
        entry
            .operands
            .extend(interface.into_iter().filter(is_listed));
    }
}

fn execution_mode(
    editor: &mut Editor,
    target: Version,
    inst: Instruction,
) -> Result<Option<Instruction>> {
    use ExecutionMode::*;
    let (kernel, Operand::ExecutionMode(mode)) = (id(&inst, 0)?, inst.operands[1].clone()) else {
        return Ok(Some(inst));
    };
    let need = |since| newer(format!("the execution mode {mode:?}"), since);
    match mode {
        SubgroupSize | SubgroupsPerWorkgroup if target < (1, 1) => {
            editor.reject(kernel, need((1, 1)))
        }
        SubgroupsPerWorkgroupId if target < (1, 1) => editor.reject(kernel, need((1, 2))),
        // Intel's release 22.43 reports 1.2 and lacks this instruction, so it goes for 1.2 too.
        _ if inst.class.opcode == Op::ExecutionModeId && target <= (1, 2) => {
            let older = match mode {
                LocalSizeId => Some(LocalSize),
                LocalSizeHintId => Some(LocalSizeHint),
                SubgroupsPerWorkgroupId => Some(SubgroupsPerWorkgroup),
                _ => None,
            };
            if let (Some(older), Some(values)) = (older, literals(editor, &inst.operands[2..])) {
                let operands = [vec![Operand::IdRef(kernel), older.into()], values].concat();
                return Ok(Some(Instruction::new(
                    Op::ExecutionMode,
                    None,
                    None,
                    operands,
                )));
            }
            if mode != LocalSizeHintId {
                editor.reject(kernel, need((1, 2)));
            }
        }
        _ => return Ok(Some(inst)),
    }
    Ok(None)
}

/// The `OpDecorate` that says what an `OpDecorateId` does. All of those are hints, so one without
/// such a form is dropped.
fn with_literal(editor: &Editor, target: Version, inst: &Instruction) -> Option<Instruction> {
    let older = match inst.operands[1] {
        Operand::Decoration(Decoration::AlignmentId) => Decoration::Alignment,
        Operand::Decoration(Decoration::MaxByteOffsetId) if target >= (1, 1) => {
            Decoration::MaxByteOffset
        }
        _ => return None,
    };
    let operands = [
        vec![inst.operands[0].clone(), older.into()],
        literals(editor, &inst.operands[2..])?,
    ];
    Some(Instruction::new(
        Op::Decorate,
        None,
        None,
        operands.concat(),
    ))
}

/// The values of constants, if each is known and fits a word.
fn literals(editor: &Editor, constants: &[Operand]) -> Option<Vec<Operand>> {
    let literal = |operand: &Operand| u32::try_from(editor.constant(operand.id_ref_any()?)?).ok();
    constants
        .iter()
        .map(|operand| literal(operand).map(Operand::from))
        .collect()
}

/// Rejects the variable that a `BuiltIn` decoration makes one of the sub-group masks of 1.3.
fn reject_mask(editor: &mut Editor, inst: &Instruction) -> Result<()> {
    use BuiltIn::*;
    if let Some(Operand::BuiltIn(
        mask @ (SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask),
    )) = inst.operands.last()
    {
        editor.reject(
            id(inst, 0)?,
            newer(format!("the built-in {mask:?}"), (1, 3)),
        );
    }
    Ok(())
}
