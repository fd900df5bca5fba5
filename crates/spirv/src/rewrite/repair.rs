//! Repairs the invalid code that clang 22's SPIR-V back end writes where the meaning is clear.
//!
//! The translator accepts that code as it is, and Intel's compiler refuses it or crashes.

use std::collections::HashMap;

use rspirv::dr::{self, Instruction, Operand};
use spirv::{Decoration, Op};

use super::code::Code;
use super::editor::{Editor, id};
use crate::binary::{self, Id};
use crate::error::Result;
use crate::read::Declarations;
use crate::read::mangled::Mangled;
use crate::read::types::Shape;

/// What OpenCL C's constants for channel orders and channel types add to SPIR-V's.
const FIRST_CHANNEL_ORDER: u64 = 0x10B0;
const FIRST_CHANNEL_TYPE: u64 = 0x10D0;

/// Whether a module may need repair. This is much quicker than loading it.
pub(super) fn is_suspect(module: &Declarations) -> bool {
    if module.llvm_backend().is_none() {
        return false;
    }
    let mut types: HashMap<Id, Id> = HashMap::new();
    let mut is_faulty = |inst: binary::Instruction<'_>| {
        let &[ty, result, ref operands @ ..] = inst.operands else {
            return false;
        };
        if module.types.get(ty).is_err() {
            return false;
        }
        types.insert(result, ty);
        let type_of = |id| {
            types
                .get(id)
                .copied()
                .or_else(|| Some(module.constants.get(id)?.ty))
        };
        match inst.op() {
            Ok(Op::BitwiseAnd) => operands
                .iter()
                .any(|id| type_of(id).is_some_and(|other| other != ty)),
            Ok(Op::FunctionCall) => operands
                .first()
                .is_some_and(|&callee| built_in(module, callee).is_some()),
            Ok(
                Op::Any | Op::All | Op::GroupAsyncCopy | Op::ImageQueryFormat | Op::ImageQueryOrder,
            ) => true,
            Ok(Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) => true,
            _ => false,
        }
    };
    has_overlong_null(module)
        || module
            .functions
            .values()
            .any(|function| module.body(function).any(&mut is_faulty))
}

/// Whether an `OpConstantNull` has an operand, which the decoder drops.
fn has_overlong_null(module: &Declarations) -> bool {
    module.constants.values().any(|constant| {
        binary::Instruction::at(&module.words, constant.position)
            .is_ok_and(|inst| inst.op() == Ok(Op::ConstantNull) && inst.operands.len() > 2)
    })
}

/// The built-in that an imported function stands for, if Intel's compiler doesn't supply it.
fn built_in(module: &Declarations, function: Id) -> Option<Mangled> {
    use Mangled::*;
    let name = module.decorations(function).import()?;
    Mangled::recognize(name).filter(|known| {
        matches!(
            known,
            CastTo(_) | ToFloat(..) | ImageChannelOrder | ImageChannelType
        )
    })
}

/// Repairs a module, and says whether that changed it.
pub(super) fn repair(editor: &mut Editor) -> Result<bool> {
    let mut changed = has_overlong_null(&editor.original);
    let imports: HashMap<Id, Mangled> = (editor.original.functions.keys())
        .filter_map(|&function| Some((function, built_in(&editor.original, function)?)))
        .collect();
    editor.replace_code(|editor, _, inst, out| {
        let mut code = Code::block(editor, out);
        match (inst.result_type, inst.result_id) {
            (Some(ty), Some(result)) if replace(&mut code, &imports, ty, &inst)? => {
                code.rename_last(result);
                changed = true;
            }
            _ => code.push(inst),
        }
        Ok(())
    })?;
    if changed {
        editor.remove(imports.into_keys().collect());
        // Nothing may allow for clang's faults a second time.
        editor.header().generator = dr::ModuleHeader::new(0).generator;
    }
    Ok(changed)
}

/// Appends a valid form of an instruction of type `ty`, if it is not valid itself.
fn replace(
    code: &mut Code<'_>,
    imports: &HashMap<Id, Mangled>,
    ty: Id,
    inst: &Instruction,
) -> Result<bool> {
    match inst.class.opcode {
        Op::Any | Op::All => any_or_all(code, ty, inst),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            compare_exchange(code, ty, inst)
        }
        Op::IEqual | Op::INotEqual => compare_bits(code, ty, inst),
        Op::BitwiseAnd => mask(code, ty, inst),
        Op::GroupAsyncCopy => async_copy(code, ty, inst),
        op @ (Op::ImageQueryFormat | Op::ImageQueryOrder)
            if code
                .editor
                .original
                .llvm_backend()
                .is_some_and(|version| version <= 22) =>
        {
            query_channels(code, op, ty, id(inst, 0)?)
        }
        Op::FunctionCall => match imports.get(&id(inst, 0)?) {
            Some(&built_in) => call(code, built_in, ty, inst),
            None => Ok(false),
        },
        _ => Ok(false),
    }
}

/// The type of a scalar or of a vector's elements, and the vector's length.
fn element(editor: &Editor, ty: Id) -> Result<(Id, Option<u32>)> {
    Ok(match editor.original.types.get(ty)?.shape {
        Shape::Vector { element, lanes } => (element, Some(lanes)),
        _ => (ty, None),
    })
}

/// OpenCL C's `any` and `all` test the signs of integers, and SPIR-V's take booleans.
fn any_or_all(code: &mut Code<'_>, boolean: Id, inst: &Instruction) -> Result<bool> {
    let value = id(inst, 0)?;
    let ty = code.editor.type_of(value)?;
    let (scalar, lanes) = element(code.editor, ty)?;
    if !matches!(
        code.editor.original.types.get(scalar)?.shape,
        Shape::Number(_)
    ) {
        return Ok(false);
    }
    let zero = code
        .editor
        .declare(Op::ConstantNull, Some(ty), Vec::new())?;
    let Some(lanes) = lanes else {
        return code
            .apply(Op::SLessThan, boolean, &[value, zero])
            .map(|_| true);
    };
    let booleans = code.editor.declare(
        Op::TypeVector,
        None,
        vec![Operand::IdRef(boolean), lanes.into()],
    )?;
    let signs = code.apply(Op::SLessThan, booleans, &[value, zero])?;
    code.apply(inst.class.opcode, boolean, &[signs])
        .map(|_| true)
}

/// The integer type that holds the bits of a float or a pointer, and the instructions that convert
/// to it and back.
fn bits_of(editor: &mut Editor, ty: Id) -> Result<Option<(Id, [Op; 2])>> {
    let layout = editor.original.types.get(ty)?;
    let conversions = match layout.shape {
        Shape::Number(scalar) if scalar.is_float() && scalar.size() >= 4 => [Op::Bitcast; 2],
        Shape::Pointer { .. } => [Op::ConvertPtrToU, Op::ConvertUToPtr],
        _ => return Ok(None),
    };
    Ok(Some((
        editor.integer_type(8 * layout.size as u32)?,
        conversions,
    )))
}

/// A compare-and-exchange takes only integers, and 1.4 removed the weak one.
fn compare_exchange(code: &mut Code<'_>, ty: Id, inst: &Instruction) -> Result<bool> {
    let mut operands = inst.operands.clone();
    let Some((integer, [to_bits, from_bits])) = bits_of(code.editor, ty)? else {
        let is_removed = inst.class.opcode == Op::AtomicCompareExchangeWeak
            && code.editor.original.requirements.version >= (1, 4);
        if is_removed {
            code.emit(Op::AtomicCompareExchange, ty, operands)?;
        }
        return Ok(is_removed);
    };
    operands[0] = Operand::IdRef(point_to(code, id(inst, 0)?, integer)?);
    for index in [4, 5] {
        operands[index] = Operand::IdRef(code.apply(to_bits, integer, &[id(inst, index)?])?);
    }
    let old = code.emit(Op::AtomicCompareExchange, integer, operands)?;
    code.apply(from_bits, ty, &[old]).map(|_| true)
}

/// After a compare-and-exchange, clang compares floats as if they were integers.
fn compare_bits(code: &mut Code<'_>, boolean: Id, inst: &Instruction) -> Result<bool> {
    let ty = code.editor.type_of(id(inst, 0)?)?;
    let Some((integer, [to_bits, _])) = bits_of(code.editor, ty)? else {
        return Ok(false);
    };
    let bits = [
        code.apply(to_bits, integer, &[id(inst, 0)?])?,
        code.apply(to_bits, integer, &[id(inst, 1)?])?,
    ];
    code.apply(inst.class.opcode, boolean, &bits).map(|_| true)
}

/// At `-O0`, clang turns two conversions into a mask whose operands have another width.
fn mask(code: &mut Code<'_>, ty: Id, inst: &Instruction) -> Result<bool> {
    let given = [id(inst, 0)?, id(inst, 1)?];
    let mut operands = given;
    for operand in &mut operands {
        if code.editor.layout_of(*operand)?.size != code.editor.original.types.get(ty)?.size {
            *operand = code.apply(Op::UConvert, ty, &[*operand])?;
        }
    }
    if operands != given {
        code.apply(Op::BitwiseAnd, ty, &operands)?;
    }
    Ok(operands != given)
}

/// A copy takes pointers to its elements, not to an array of them, and counts of 64 bits.
fn async_copy(code: &mut Code<'_>, event: Id, inst: &Instruction) -> Result<bool> {
    let mut operands = inst.operands.clone();
    let types = &code.editor.original.types;
    let (_, mut element) = types.pointer(code.editor.type_of(id(inst, 1)?)?)?;
    while let Shape::Array { element: inner, .. } = types.get(element)?.shape {
        element = inner;
    }
    for index in [1, 2] {
        operands[index] = Operand::IdRef(point_to(code, id(inst, index)?, element)?);
    }
    for index in [3, 4] {
        let count = id(inst, index)?;
        if code.editor.layout_of(count)?.size != 8 {
            let long = code.editor.integer_type(64)?;
            operands[index] = Operand::IdRef(code.apply(Op::UConvert, long, &[count])?);
        }
    }
    let is_changed = operands != inst.operands;
    if is_changed {
        code.emit(Op::GroupAsyncCopy, event, operands)?;
    }
    Ok(is_changed)
}

/// The same address as a pointer to `pointee`.
fn point_to(code: &mut Code<'_>, pointer: Id, pointee: Id) -> Result<Id> {
    let (class, current) = code
        .editor
        .original
        .types
        .pointer(code.editor.type_of(pointer)?)?;
    if current == pointee {
        return Ok(pointer);
    }
    let ty = code.editor.declare(
        Op::TypePointer,
        None,
        vec![class.into(), Operand::IdRef(pointee)],
    )?;
    code.apply(Op::Bitcast, ty, &[pointer])
}

/// Clang takes the result of a query for OpenCL C's constant.
fn query_channels(code: &mut Code<'_>, query: Op, ty: Id, image: Id) -> Result<bool> {
    let first = if query == Op::ImageQueryOrder {
        FIRST_CHANNEL_ORDER
    } else {
        FIRST_CHANNEL_TYPE
    };
    let (number, first) = (
        code.apply(query, ty, &[image])?,
        code.editor.integer(32, first)?,
    );
    code.apply(Op::IAdd, ty, &[number, first]).map(|_| true)
}

/// Replaces a call of a built-in that clang left as an import.
fn call(code: &mut Code<'_>, built_in: Mangled, ty: Id, inst: &Instruction) -> Result<bool> {
    let argument = id(inst, 1)?;
    match built_in {
        Mangled::ImageChannelOrder => {
            return query_channels(code, Op::ImageQueryOrder, ty, argument);
        }
        Mangled::ImageChannelType => {
            return query_channels(code, Op::ImageQueryFormat, ty, argument);
        }
        Mangled::CastTo(class) => {
            let (_, pointee) = code.editor.original.types.pointer(ty)?;
            let generic = point_to(code, argument, pointee)?;
            code.emit(
                Op::GenericCastToPtrExplicit,
                ty,
                vec![Operand::IdRef(generic), class.into()],
            )?;
        }
        Mangled::ToFloat(..) if code.editor.type_of(argument)? == ty => {
            code.apply(Op::CopyObject, ty, &[argument])?;
        }
        Mangled::ToFloat(op, rounding) => {
            let converted = code.apply(op, ty, &[argument])?;
            if let Some(rounding) = rounding {
                let operands = vec![
                    Operand::IdRef(converted),
                    Decoration::FPRoundingMode.into(),
                    rounding.into(),
                ];
                (code.editor.module.annotations).push(Instruction::new(
                    Op::Decorate,
                    None,
                    None,
                    operands,
                ));
                // The decoration names this id, so the instruction must keep it.
                code.apply(Op::CopyObject, ty, &[converted])?;
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}
