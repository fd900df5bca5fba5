//! Lets a kernel print floats on a device without doubles.
//!
//! A compiler that assumes doubles promotes each float argument of `printf` to one. Without them,
//! OpenCL C passes the float itself.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use spirv::{Op, OpenclStd100Op};

use super::editor::{Editor, id, references};
use crate::Scalar;
use crate::binary::Id;
use crate::error::Result;
use crate::read::InstructionSet;
use crate::read::types::Shape;

pub(super) fn narrow_arguments(editor: &mut Editor) -> Result<()> {
    let mut promoted = HashMap::new();
    let mut bypassed = HashSet::new();
    editor.replace_code(|editor, _, mut inst, code| {
        if let (Op::FConvert, Some(result)) = (inst.class.opcode, inst.result_id) {
            let source = id(&inst, 0)?;
            if is(editor, result, Scalar::Double) && is(editor, source, Scalar::Float) {
                promoted.insert(result, source);
            }
        } else if is_printf(editor, &inst) {
            for argument in inst.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
                if let Some(float) = promoted.get(argument) {
                    bypassed.insert(*argument);
                    *argument = *float;
                } else if let Some(float) = promoted_constant(editor, *argument) {
                    let ty = editor.declare(Op::TypeFloat, None, vec![32u32.into()])?;
                    *argument =
                        editor.declare(Op::Constant, Some(ty), vec![float.to_bits().into()])?;
                }
            }
        }
        code.push(inst);
        Ok(())
    })?;
    let code = editor
        .module
        .functions
        .iter()
        .flat_map(|function| function.all_inst_iter());
    for used in code
        .filter(|inst| !editor.is_non_semantic(inst))
        .flat_map(references)
    {
        bypassed.remove(&used);
    }
    editor.remove(bypassed);
    Ok(())
}

fn is(editor: &Editor, value: Id, scalar: Scalar) -> bool {
    (editor.layout_of(value))
        .is_ok_and(|layout| matches!(layout.shape, Shape::Number(s) if s == scalar))
}

pub(super) fn is_printf(editor: &Editor, inst: &Instruction) -> bool {
    let [
        Operand::IdRef(set),
        Operand::LiteralExtInstInteger(number),
        ..,
    ] = inst.operands[..]
    else {
        return false;
    };
    number == OpenclStd100Op::printf as u32
        && editor.original.instruction_sets.get(&set) == Some(&InstructionSet::OpenCl)
}

/// The float that has the very value of a double constant.
fn promoted_constant(editor: &Editor, value: Id) -> Option<f32> {
    let double = f64::from_bits(editor.constant(value)?);
    let is_exact = f64::from(double as f32) == double || double.is_nan();
    (is(editor, value, Scalar::Double) && is_exact).then_some(double as f32)
}
