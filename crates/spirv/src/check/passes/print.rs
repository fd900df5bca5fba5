//! Checks each `printf` against its format, and gives it copies of its strings that surely end.

use std::collections::HashMap;

use spirv::Op as Spv;

use crate::check::ir::{Function, Kind, NULL, Object, Op, Ty, Value};
use crate::check::lower::ProgramVariable;
use crate::error::{Result, unsupported};
use crate::limits::Budget;

pub(super) fn verify_formats(
    function: &mut Function,
    variables: &[ProgramVariable],
    budget: &Budget,
) -> Result<()> {
    let mut texts = HashMap::new();
    function.expand(|f, value| {
        if f[value].op != Op::Print {
            return Ok(None);
        }
        let mut literal = |f: &mut Function, object: Value, offset: Value| {
            let text = string(f, variables, object, offset)?;
            budget.spend(text.len())?;
            let copy = *texts.entry(text.to_vec()).or_insert_with(|| {
                f.add_object(Object::new(
                    Kind::Text([text, &[0]].concat()),
                    String::new(),
                ))
            });
            Ok::<_, crate::Error>((text, [f.name(copy), f.zero(Ty::U64)]))
        };
        let old = f[value].args.clone();
        let (format, pointer) = literal(f, old[0], old[1])?;
        let (mut args, mut rest) = (pointer.to_vec(), &old[2..]);
        for conversion in conversions(format) {
            let (letter, lanes) = conversion?;
            let ty = rest.first().map_or(Ty::Void, |&arg| f[arg].ty);
            let is_right = ty.lanes() == lanes
                && match letter {
                    b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c' => ty.is_integer(),
                    b's' | b'p' => ty == Ty::Object,
                    _ => ty.is_float(),
                };
            if !is_right {
                let letter = char::from(letter);
                return Err(unsupported!(
                    "a printf has no argument of the type that its %{letter} takes"
                ));
            }
            let taken = rest
                .split_off(..1 + usize::from(ty == Ty::Object))
                .unwrap_or_default();
            match letter {
                b's' => args.extend(literal(f, taken[0], taken[1])?.1),
                b'p' => {
                    let start = f.emit(Op::Address, Ty::U64, &taken[..1]);
                    args.extend([f.name(NULL), f.binary(Spv::IAdd, start, taken[1])]);
                }
                _ => args.extend(taken),
            }
        }
        Ok(Some(f.emit(Op::Print, Ty::U32, &args)))
    })
}

/// The bytes of a string in a constant, without its final zero.
fn string<'a>(
    f: &Function,
    variables: &'a [ProgramVariable],
    object: Value,
    offset: Value,
) -> Result<&'a [u8]> {
    let object = &f.objects[f.object(object).unwrap_or(NULL)];
    let (&Kind::Variable(index, true), Some(offset)) = (&object.kind, f.bits(offset)) else {
        let name = if object.name.is_empty() {
            "a null pointer"
        } else {
            &object.name
        };
        return Err(unsupported!(
            "a printf takes a string from {name}, and not a literal"
        ));
    };
    let tail = variables[index]
        .bytes
        .get(offset as usize..)
        .unwrap_or_default();
    let text = tail.split(|&byte| byte == 0).next().unwrap_or_default();
    if offset.saturating_add(text.len() as u64) >= object.size {
        return Err(unsupported!(
            "a printf takes a string from {}, and it has no end",
            object.name
        ));
    }
    Ok(text)
}

/// The letter and the lanes of each conversion that takes an argument.
fn conversions(mut format: &[u8]) -> impl Iterator<Item = Result<(u8, u8)>> {
    std::iter::from_fn(move || {
        loop {
            format = &format[format.iter().position(|&byte| byte == b'%')? + 1..];
            let length = format
                .iter()
                .take_while(|byte| b"-+ #.0123456789vhlz".contains(byte))
                .count();
            let (middle, letter) = (&format[..length], format.get(length).copied());
            format = format.get(length + 1..).unwrap_or_default();
            let lanes = match middle
                .iter()
                .position(|&byte| byte == b'v')
                .map(|at| &middle[at + 1..])
            {
                None => 1,
                Some([b'1', b'6', ..]) => 16,
                Some([digit @ (b'2' | b'3' | b'4' | b'8'), ..]) => digit - b'0',
                Some(_) => 0,
            };
            // A driver that leaves `%ls` to the C library would read past the end of a string.
            let has_length = middle.iter().any(|byte| b"hlz".contains(byte));
            return Some(match letter {
                Some(b'%') if middle.is_empty() => continue,
                Some(b's') if !has_length => Ok((b's', lanes)),
                Some(letter) if b"diouxXcpfFeEgGaA".contains(&letter) => Ok((letter, lanes)),
                _ => Err(unsupported!(
                    "a printf's format has a conversion that OpenCL C lacks"
                )),
            });
        }
    })
}
