//! Lowers a module to an older version of SPIR-V.
//!
//! What a version added is dropped if it is only a hint, said in older instructions if there are
//! any, declared as the extension that it came from, or else rejected.

mod added;
mod hints;
mod preamble;
mod sub_groups;
pub(super) mod values;

use std::collections::HashSet;
use std::mem::take;

use rspirv::dr::{Instruction, Operand};
use spirv::{Capability, Op};

use self::sub_groups::Shuffles;
use super::Need;
use super::code::Code;
use super::editor::Editor;
use crate::binary::Id;
use crate::error::Result;

/// A version of SPIR-V, major and minor.
type Version = (u8, u8);

pub(super) fn lower(editor: &mut Editor, target: Version) -> Result<()> {
    if editor.original.requirements.version <= target {
        return Ok(());
    }
    editor.header().set_version(target.0, target.1);
    // These need an extension before 1.6, which an old driver may lack.
    editor.remove_non_semantic("NonSemantic.");
    preamble::lower(editor, target)?;

    let mut shuffles = Shuffles::default();
    let mut globals = Vec::new();
    for inst in take(&mut editor.module.types_global_values) {
        let owner = inst.result_id.unwrap_or_default();
        let (is_constant, inst) = match inst.operands[..] {
            [Operand::LiteralSpecConstantOpInteger(op), ref operands @ ..] => (
                true,
                Instruction::new(op, inst.result_type, inst.result_id, operands.to_vec()),
            ),
            _ => (false, inst),
        };
        if is_constant {
            lower_instruction(
                Code::constants(editor, &mut globals),
                &mut shuffles,
                target,
                owner,
                inst,
            )?;
        } else {
            reject_if_newer(editor, target, owner, &inst);
            globals.push(inst);
        }
    }
    editor.module.types_global_values = globals;
    editor.replace_code(|editor, function, mut inst, out| {
        hints::drop_from(&mut inst, target);
        // Intel's release 22.43, which reports 1.2, crashes at a copy without a size.
        if inst.class.opcode == Op::CopyMemory && target <= (1, 2) {
            values::give_size(editor, &mut inst)?;
        }
        lower_instruction(
            Code::block(editor, out),
            &mut shuffles,
            target,
            function,
            inst,
        )
    })?;
    shuffles.finish(editor);
    Ok(())
}

/// Appends the older form of an instruction. If there is none, `owner` is rejected.
fn lower_instruction(
    mut code: Code<'_>,
    shuffles: &mut Shuffles,
    target: Version,
    owner: Id,
    inst: Instruction,
) -> Result<()> {
    let (Some(ty), Some(result)) = (inst.result_type, inst.result_id) else {
        reject_if_newer(code.editor, target, owner, &inst);
        code.push(inst);
        return Ok(());
    };
    let op = inst.class.opcode;
    let (since, replaced) = match op {
        // Intel's compiler crashes at this in any version.
        Op::SizeOf => ((1, 1), values::size_of(&mut code, ty, &inst)?),
        Op::GroupNonUniformBroadcast
        | Op::GroupNonUniformShuffle
        | Op::GroupNonUniformShuffleXor
        | Op::GroupNonUniformShuffleUp
        | Op::GroupNonUniformShuffleDown
            if target < (1, 3) =>
        {
            ((1, 3), shuffles.with_extension(&mut code, ty, &inst)?)
        }
        Op::Select if target < (1, 4) && values::selects_whole(code.editor, ty, &inst)? => {
            ((1, 4), values::select(&mut code, ty, &inst)?)
        }
        Op::CopyLogical if target < (1, 4) => ((1, 4), values::copy_logical(&mut code, ty, &inst)?),
        Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff if target < (1, 4) => {
            ((1, 4), values::compare_pointers(&mut code, ty, &inst)?)
        }
        Op::Bitcast
            if target < (1, 5) && values::casts_pointer_and_vector(code.editor, ty, &inst) =>
        {
            ((1, 5), values::cast_through_integer(&mut code, ty, &inst)?)
        }
        Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast
            if ((1, 3)..(1, 5)).contains(&target)
                && sub_groups::has_dynamic_index(code.editor, &inst)? =>
        {
            ((1, 5), shuffles.for_broadcast(&mut code, ty, &inst))
        }
        _ => {
            reject_if_newer(code.editor, target, owner, &inst);
            code.push(inst);
            return Ok(());
        }
    };
    if replaced {
        code.rename_last(result);
    } else {
        code.editor.reject(owner, newer(format!("Op{op:?}"), since));
        code.push(inst);
    }
    Ok(())
}

fn reject_if_newer(editor: &mut Editor, target: Version, owner: Id, inst: &Instruction) {
    let (op, since) = (inst.class.opcode, added::instruction(inst.class.opcode));
    if since > target {
        editor.reject(owner, newer(format!("Op{op:?}"), since));
    }
}

fn newer(construct: String, since: Version) -> Need {
    Need::Version { construct, since }
}

/// Declares the extension for each capability that is newer than the target, or else drops it.
/// Whatever needed such a capability has been lowered or removed by now.
pub(super) fn declare_capabilities(editor: &mut Editor, target: Version) {
    if editor.original.requirements.version <= target {
        return;
    }
    let extension = |capability| {
        Operand::Capability(capability)
            .required_extensions()
            .first()
            .copied()
    };
    let mut too_new: Vec<_> = editor
        .capabilities()
        .filter(|&c| added::capability(c) > target)
        .collect();
    too_new.sort_unstable();
    too_new.dedup();
    editor.retain_capabilities(|c| !too_new.contains(&c) || extension(c).is_some());
    let needed: HashSet<Capability> = (editor.module.all_inst_iter())
        .flat_map(|inst| inst.class.capabilities)
        .copied()
        .collect();
    for capability in too_new {
        if let Some(name) = extension(capability) {
            editor.add_extension(name);
            continue;
        }
        // Declaring a capability declares those that it builds on, which may still be in use.
        let mut implied = Operand::Capability(capability).required_capabilities();
        implied.retain(|&c| {
            added::capability(c) <= target && (c == Capability::Kernel || needed.contains(&c))
        });
        implied.into_iter().for_each(|c| editor.add_capability(c));
    }
}
