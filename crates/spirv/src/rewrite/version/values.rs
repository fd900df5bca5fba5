//! Older forms of the instructions on composites and pointers.
//!
//! A function here that returns `true` has appended the value as its last instruction. One that
//! returns `false` has found no older form.

use rspirv::dr::{Instruction, Operand};
use spirv::Op;

use crate::binary::Id;
use crate::error::{Result, invalid};
use crate::read::types::Shape;
use crate::rewrite::code::Code;
use crate::rewrite::editor::{Editor, id, number};

/// The most members that one composite constant can list.
const MAX_MEMBERS: u64 = u16::MAX as u64 - 3;

/// How a value of some type comes apart.
enum Parts {
    Scalar,
    /// The type of each member.
    Members(Vec<Id>),
    TooMany,
}

fn parts(editor: &Editor, ty: Id) -> Result<Parts> {
    Ok(match editor.original.types.get(ty)?.shape {
        Shape::Vector { element, lanes } => Parts::Members(vec![element; lanes as usize]),
        Shape::Array { length, .. } if length > MAX_MEMBERS => Parts::TooMany,
        Shape::Array { element, length } => Parts::Members(vec![element; length as usize]),
        Shape::Struct(ref members) => {
            Parts::Members(members.iter().map(|member| member.ty).collect())
        }
        _ => Parts::Scalar,
    })
}

/// Whether an `OpSelect` chooses between two composites with one condition.
pub fn selects_whole(editor: &Editor, ty: Id, inst: &Instruction) -> Result<bool> {
    let is_composite = matches!(
        editor.original.types.get(ty)?.shape,
        Shape::Vector { .. } | Shape::Array { .. } | Shape::Struct(_)
    );
    Ok(is_composite && matches!(editor.layout_of(id(inst, 0)?)?.shape, Shape::Bool))
}

pub fn select(code: &mut Code<'_>, ty: Id, inst: &Instruction) -> Result<bool> {
    let (condition, [yes, no]) = (id(inst, 0)?, [id(inst, 1)?, id(inst, 2)?]);
    match code.editor.constant(condition) {
        // Intel's release 22.43 crashes at constants that are chosen member by member.
        Some(holds) if code.is_constant => code.repeat(if holds != 0 { yes } else { no }),
        _ => Ok(select_parts(code, ty, condition, [yes, no])?.is_some()),
    }
}

fn select_parts(
    code: &mut Code<'_>,
    ty: Id,
    condition: Id,
    [yes, no]: [Id; 2],
) -> Result<Option<Id>> {
    if let (Shape::Vector { lanes, .. }, false) =
        (&code.editor.original.types.get(ty)?.shape, code.is_constant)
    {
        let lanes = *lanes;
        let boolean = Operand::IdRef(code.editor.type_of(condition)?);
        let mask_type = code
            .editor
            .declare(Op::TypeVector, None, vec![boolean, lanes.into()])?;
        let mask = code.construct(mask_type, &vec![condition; lanes as usize])?;
        return code.apply(Op::Select, ty, &[mask, yes, no]).map(Some);
    }
    let members = match parts(code.editor, ty)? {
        Parts::Scalar => return code.apply(Op::Select, ty, &[condition, yes, no]).map(Some),
        Parts::Members(members) => members,
        Parts::TooMany => return Ok(None),
    };
    let mut chosen = Vec::new();
    for (index, member) in (0..).zip(members) {
        let pair = [
            code.extract(member, yes, index)?,
            code.extract(member, no, index)?,
        ];
        let Some(value) = select_parts(code, member, condition, pair)? else {
            return Ok(None);
        };
        chosen.push(value);
    }
    code.construct(ty, &chosen).map(Some)
}

pub(super) fn copy_logical(code: &mut Code<'_>, ty: Id, inst: &Instruction) -> Result<bool> {
    let value = id(inst, 0)?;
    let from = code.editor.type_of(value)?;
    Ok(copy_parts(code, value, from, ty)?.is_some())
}

fn copy_parts(code: &mut Code<'_>, value: Id, from: Id, to: Id) -> Result<Option<Id>> {
    let (sources, targets) = match (parts(code.editor, from)?, parts(code.editor, to)?) {
        (Parts::Members(sources), Parts::Members(targets)) if sources.len() == targets.len() => {
            (sources, targets)
        }
        (Parts::TooMany, Parts::TooMany) => return Ok(None),
        _ => return Err(invalid!("the types of an OpCopyLogical don't match")),
    };
    let mut copies = Vec::new();
    for (index, (source, target)) in (0..).zip(sources.into_iter().zip(targets)) {
        let mut member = code.extract(source, value, index)?;
        if source != target {
            let Some(copy) = copy_parts(code, member, source, target)? else {
                return Ok(None);
            };
            member = copy;
        }
        copies.push(member);
    }
    code.construct(to, &copies).map(Some)
}

fn pointee_size(editor: &Editor, pointer: Id) -> Result<u64> {
    let (_, pointee) = editor.original.types.pointer(editor.type_of(pointer)?)?;
    Ok(editor.original.types.get(pointee)?.size)
}

/// `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff` become arithmetic on addresses.
pub(super) fn compare_pointers(code: &mut Code<'_>, ty: Id, inst: &Instruction) -> Result<bool> {
    if code.is_constant {
        return Ok(false);
    }
    let (long, first) = (code.editor.integer_type(64)?, id(inst, 0)?);
    let addresses = [
        code.apply(Op::ConvertPtrToU, long, &[first])?,
        code.apply(Op::ConvertPtrToU, long, &[id(inst, 1)?])?,
    ];
    match inst.class.opcode {
        Op::PtrEqual => _ = code.apply(Op::IEqual, ty, &addresses)?,
        Op::PtrNotEqual => _ = code.apply(Op::INotEqual, ty, &addresses)?,
        _ => {
            let size = pointee_size(code.editor, first)?.max(1);
            let (bytes, size) = (
                code.apply(Op::ISub, long, &addresses)?,
                code.editor.integer(64, size)?,
            );
            let elements = code.apply(Op::SDiv, long, &[bytes, size])?;
            if ty != long {
                code.apply(Op::SConvert, ty, &[elements])?;
            }
        }
    }
    Ok(true)
}

pub(super) fn size_of(code: &mut Code<'_>, ty: Id, inst: &Instruction) -> Result<bool> {
    let bits = 8 * code.editor.original.types.get(ty)?.size.min(8) as u32;
    let size = vec![number(bits, pointee_size(code.editor, id(inst, 0)?)?)];
    if code.is_constant {
        code.emit(Op::Constant, ty, size)?;
    } else {
        let size = code.editor.declare(Op::Constant, Some(ty), size)?;
        code.apply(Op::CopyObject, ty, &[size])?;
    }
    Ok(true)
}

/// Makes an `OpCopyMemory` of plain data an `OpCopyMemorySized`.
pub(super) fn give_size(editor: &mut Editor, copy: &mut Instruction) -> Result<()> {
    let (_, pointee) = editor
        .original
        .types
        .pointer(editor.type_of(id(copy, 0)?)?)?;
    let layout = editor.original.types.get(pointee)?;
    let is_data = matches!(
        layout.shape,
        Shape::Number(_)
            | Shape::Pointer { .. }
            | Shape::Vector { .. }
            | Shape::Array { .. }
            | Shape::Struct(_)
    );
    if is_data && layout.size > 0 {
        let mut operands = copy.operands.clone();
        operands.insert(2, Operand::IdRef(editor.integer(64, layout.size)?));
        *copy = Instruction::new(Op::CopyMemorySized, None, None, operands);
    }
    Ok(())
}

/// Whether an `OpBitcast` is between a pointer and a vector of integers.
pub(super) fn casts_pointer_and_vector(editor: &Editor, ty: Id, inst: &Instruction) -> bool {
    let from = id(inst, 0).and_then(|value| editor.layout_of(value));
    let (Ok(from), Ok(to)) = (from, editor.original.types.get(ty)) else {
        return false;
    };
    matches!(
        (&from.shape, &to.shape),
        (Shape::Pointer { .. }, Shape::Vector { .. })
            | (Shape::Vector { .. }, Shape::Pointer { .. })
    )
}

pub(super) fn cast_through_integer(
    code: &mut Code<'_>,
    ty: Id,
    inst: &Instruction,
) -> Result<bool> {
    if code.is_constant {
        return Ok(false);
    }
    let [first, second] = match code.editor.original.types.get(ty)?.shape {
        Shape::Pointer { .. } => [Op::Bitcast, Op::ConvertUToPtr],
        _ => [Op::ConvertPtrToU, Op::Bitcast],
    };
    let long = code.editor.integer_type(64)?;
    let address = code.apply(first, long, &[id(inst, 0)?])?;
    code.apply(second, ty, &[address])?;
    Ok(true)
}
