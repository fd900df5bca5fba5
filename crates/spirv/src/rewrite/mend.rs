//! Mends what Khronos's `llvm-spirv` writes: the forms that `spirv-val` refuses, and what it
//! loses of the source. No result changes.

use std::collections::HashSet;

use rspirv::dr::{Instruction, Operand};
use spirv::{Capability, Decoration, LinkageType, Op};

use super::Source;
use super::code::Code;
use super::editor::{Editor, id, references};
use super::features::types_that_hold_halves;
use super::printf::is_printf;
use super::version::{self, values};
use crate::Scalar;
use crate::binary::Id;
use crate::error::Result;
use crate::read::pointees;
use crate::read::types::Shape;

pub(super) fn follow_source(editor: &mut Editor, source: &Source) -> Result<()> {
    for (kernel, pointees) in &source.pointees {
        if !pointees.is_empty() {
            let (id, text) = (editor.new_id()?, pointees::note(kernel, pointees));
            let note = Instruction::new(Op::String, None, Some(id), vec![text.into()]);
            editor.module.debug_string_source.push(note);
        }
    }
    let private: HashSet<_> = source.private.iter().collect();
    editor.module.annotations.retain(|inst| {
        !matches!(
            &inst.operands[..],
            [_, _, Operand::LiteralString(name), Operand::LinkageType(LinkageType::Export)]
                if private.contains(name)
        )
    });
    if source.wants_only_lines {
        keep_only_lines(editor)?;
    }
    Ok(())
}

/// Removes the debug information but for lines and the source's own names, and all that tells of the
/// building machine.
fn keep_only_lines(editor: &mut Editor) -> Result<()> {
    let mut unused: HashSet<Id> = (editor.module.all_inst_iter())
        .filter(|inst| editor.is_non_semantic(inst))
        .flat_map(references)
        .collect();
    editor.remove_non_semantic("");
    let module = &mut editor.module;
    module.debug_module_processed.clear();
    // The names that clang gives to blocks and to intermediate values are a fifth of a module.
    let blocks = module
        .functions
        .iter()
        .flat_map(|function| &function.blocks);
    let unnamed: HashSet<Id> = (blocks
        .flat_map(|block| block.label.iter().chain(&block.instructions)))
    .filter(|inst| inst.class.opcode != Op::Variable)
    .filter_map(|inst| inst.result_id)
    .collect();
    (module.debug_names).retain(|inst| id(inst, 0).is_ok_and(|id| !unnamed.contains(&id)));
    (module.types_global_values).retain(|inst| !matches!(inst.class.opcode, Op::Line | Op::NoLine));
    let mut files = HashSet::new();
    for inst in module.all_inst_iter() {
        if inst.class.opcode == Op::Line {
            files.insert(id(inst, 0)?);
        }
    }
    unused.retain(|id| !files.contains(id));
    module.debug_string_source.retain_mut(|inst| {
        let is_in = |ids: &HashSet<Id>| inst.result_id.is_some_and(|id| ids.contains(&id));
        let (is_file, is_unused) = (is_in(&files), is_in(&unused));
        if is_file && let [Operand::LiteralString(path)] = &mut inst.operands[..] {
            path.drain(..path.rfind(['/', '\\']).map_or(0, |slash| slash + 1));
        }
        !is_unused
    });

    // Debug information takes version 1.1, which these capabilities alone need otherwise.
    use Capability::{NamedBarrier, PipeStorage, SubgroupDispatch};
    let is_newer = |each| matches!(each, SubgroupDispatch | NamedBarrier | PipeStorage);
    if editor.original.requirements.version == (1, 1) && !editor.capabilities().any(is_newer) {
        version::lower(editor, (1, 0))?;
    }
    Ok(())
}

pub(super) fn make_valid(editor: &mut Editor) -> Result<()> {
    let lacks_whole_select = editor.original.requirements.version < (1, 4);
    let mut exact = HashSet::new();
    editor.replace_code(|editor, _, mut inst, out| {
        let mut code = Code::block(editor, out);
        let (Some(ty), Some(result)) = (inst.result_type, inst.result_id) else {
            code.push(inst);
            return Ok(());
        };
        match inst.class.opcode {
            Op::Select
                if lacks_whole_select
                    && values::selects_whole(code.editor, ty, &inst)?
                    && values::select(&mut code, ty, &inst)? =>
            {
                code.rename_last(result);
                return Ok(());
            }
            Op::SConvert | Op::UConvert | Op::SatConvertSToU | Op::SatConvertUToS => {
                exact.insert(result);
            }
            _ if is_printf(code.editor, &inst) => cast_format(&mut code, &mut inst)?,
            _ => {}
        }
        code.push(inst);
        Ok(())
    })?;
    drop_rounding(editor, &exact);
    declare_halves(editor);
    Ok(())
}

/// Makes the format of a `printf` a pointer to bytes, where it is one to their array.
fn cast_format(code: &mut Code<'_>, printf: &mut Instruction) -> Result<()> {
    const FORMAT: usize = 2;
    let format = id(printf, FORMAT)?;
    let types = &code.editor.original.types;
    let (class, pointee) = types.pointer(code.editor.type_of(format)?)?;
    if !matches!(types.get(pointee)?.shape, Shape::Number(Scalar::Int8)) {
        let byte = Operand::IdRef(code.editor.integer_type(8)?);
        let pointer = (code.editor).declare(Op::TypePointer, None, vec![class.into(), byte])?;
        printf.operands[FORMAT] = Operand::IdRef(code.apply(Op::Bitcast, pointer, &[format])?);
    }
    Ok(())
}

/// OpenCL C allows a rounding mode on a conversion between integers, and SPIR-V does not.
fn drop_rounding(editor: &mut Editor, conversions: &HashSet<Id>) {
    editor.module.annotations.retain(|inst| {
        !matches!(
            inst.operands[..],
            [Operand::IdRef(target), Operand::Decoration(Decoration::FPRoundingMode), ..]
                if conversions.contains(&target)
        )
    });
}

/// The translator declares only that a module points to halves, even if it computes with them.
fn declare_halves(editor: &mut Editor) {
    let types = types_that_hold_halves(editor);
    let is_half = |inst: &Instruction| inst.result_type.is_some_and(|ty| types.contains(&ty));
    if editor.module.all_inst_iter().any(is_half) {
        editor.add_capability(Capability::Float16);
    }
}
