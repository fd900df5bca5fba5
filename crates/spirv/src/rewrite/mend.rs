//! Mends what Khronos's `llvm-spirv` writes: the forms that `spirv-val` refuses, and what it
//! loses of the source. No result changes.

use std::collections::HashSet;

use rspirv::dr::{Instruction, Operand};
use spirv::{Capability, Decoration, LinkageType, Op};

use super::Source;
use super::code::Code;
use super::editor::{Editor, id};
use super::features::types_that_hold_halves;
use super::printf::is_printf;
use super::version::values;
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
