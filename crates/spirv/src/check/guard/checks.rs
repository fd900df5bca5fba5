//! Puts each access that is not proved behind a check. A refused load gives zero, and a refused store
//! does nothing.

use spirv::Op as Spv;

use super::polls::Fuel;
use super::report::Sites;
use crate::check::Extent;
use crate::check::fault::{MemoryFault, Problem, verb};
use crate::check::ir::{
    Access, Exit, Function, ImageUse, Inst, Kind, ObjectId, Op, Proof, Sampler, Ty, Value,
};
use crate::error::Result;

pub(super) fn add_checks(function: &mut Function, fuel: Fuel, sites: &mut Sites) -> Result<()> {
    for id in 0..function.blocks.len() {
        if let Exit::Trap(origin) = function.blocks[id].exit {
            function.at = id;
            sites.report(function, Problem::Plain("traps".into()), origin, &[]);
            function.end(Exit::Trap(origin), Vec::new());
        }
    }
    function.expand(|f, value| {
        let mut inst = f[value].clone();
        let (
            origin,
            Check {
                passes,
                problem,
                details,
            },
        ) = match inst.op {
            Op::Memory(access) if access.proof != Proof::Always => {
                inst.op = Op::Memory(Access {
                    proof: Proof::Always,
                    ..access
                });
                (
                    access.origin,
                    memory_check(f, f.accessed(value), access, inst.args[1]),
                )
            }
            Op::Image(used) if let Some(check) = image_check(f, used, &inst) => {
                (used.origin, check)
            }
            _ => return Ok(None),
        };
        Ok(Some(f.either(passes, inst.ty, |f, has_passed| {
            if has_passed {
                return f.emit(inst.op, inst.ty, &inst.args);
            }
            sites.report(f, problem.clone(), origin, &details);
            fuel.cut_short(f);
            f.zero(inst.ty)
        })))
    })
}

struct Check {
    passes: Value,
    problem: Problem,
    details: Vec<Value>,
}

/// An object's size as an [`Extent::word`].
fn extent(f: &mut Function, object: ObjectId) -> Value {
    match f.objects[object].kind {
        Kind::Parameter(..) => f.leaf(Op::Extent(object), Ty::U64),
        _ => f.constant(Ty::U64, f.objects[object].size),
    }
}

/// The bytes of an object that can be read.
pub(super) fn size(f: &mut Function, object: ObjectId) -> Value {
    let word = extent(f, object);
    f.immediate(Spv::BitwiseAnd, word, !Extent::READ_ONLY)
}

/// Whether an access at `offset` is inside its object, is aligned, and writes only what it may.
pub(super) fn is_inside(
    f: &mut Function,
    object: ObjectId,
    access: Access,
    offset: Value,
) -> Value {
    if !f.objects[object].admits(access) {
        return f.zero(Ty::BOOL);
    }
    // As a signed number, the word of what must not be written is too small for any access.
    let room = if access.writes() {
        extent(f, object)
    } else {
        size(f, object)
    };
    let mut has_room = f.immediate(Spv::SGreaterThanEqual, room, access.ty.bytes());
    let start = match f.objects[object].is_buffer() {
        true => {
            let name = f.name(object);
            f.emit(Op::Address, Ty::U64, &[name])
        }
        false => f.zero(Ty::U64),
    };
    let is_aligned = |f: &mut Function, address| {
        let rest = f.immediate(Spv::BitwiseAnd, address, access.align - 1);
        f.immediate(Spv::IEqual, rest, 0)
    };
    // All that is the same for the whole launch goes into the limit, which leaves one comparison.
    let is_placed = if access.is_aligned {
        let starts_aligned = is_aligned(f, start);
        has_room = f.and(has_room, starts_aligned);
        f.constant(Ty::BOOL, 1)
    } else {
        let address = f.binary(Spv::IAdd, start, offset);
        is_aligned(f, address)
    };
    let (offsets, none) = (
        f.immediate(Spv::ISub, room, access.ty.bytes() - 1),
        f.zero(Ty::U64),
    );
    let limit = f.select(has_room, offsets, none);
    let is_below = f.binary(Spv::ULessThan, offset, limit);
    f.and(is_below, is_placed)
}

fn memory_check(f: &mut Function, id: ObjectId, access: Access, offset: Value) -> Check {
    let (object, verb) = (&f.objects[id], verb(access.writes()));
    let name = object.name.clone();
    let problem = match object.class() {
        None => Problem::Plain(format!("{verb} through a null pointer")),
        _ if object.admits(access) => Problem::Memory(MemoryFault {
            writes: access.writes(),
            name,
            parameter: object.parameter.filter(|_| !object.is_private()),
            element: object.element,
            bytes: access.ty.bytes(),
            align: access.align,
        }),
        _ if object.is_private() => Problem::Plain(format!(
            "makes an atomic access to {name}, which is private"
        )),
        _ if access.writes() => Problem::Plain(format!("writes {name}, which is constant")),
        _ => Problem::Plain(format!(
            "makes an atomic access to {name}, which is constant"
        )),
    };
    Check {
        passes: is_inside(f, id, access, offset),
        problem,
        details: vec![offset, extent(f, id)],
    }
}

/// The check of a coordinate, unless a sampler says what lies beyond the image.
fn image_check(f: &mut Function, used: ImageUse, inst: &Inst) -> Option<Check> {
    let coordinate = match (used.op, &inst.args[..]) {
        (Spv::ImageRead, &[_, coordinate]) => coordinate,
        (Spv::ImageWrite, &[_, coordinate, _]) => coordinate,
        (Spv::ImageSampleExplicitLod, &[_, sampler, coordinate]) => {
            let has_no_addressing = matches!(
                f.objects[f.object(sampler)?].kind,
                Kind::Sampler(Sampler::Constant([0, ..]))
            );
            (has_no_addressing && f[coordinate].ty.is_integer() && !used.image.arrayed)
                .then_some(coordinate)?
        }
        _ => return None,
    };
    let (axes, query) = (
        used.image.axes(),
        Op::Image(ImageUse {
            op: Spv::ImageQuerySize,
            ..used
        }),
    );
    let size = f.emit(query, Ty::U32.with_lanes(axes), &inst.args[..1]);
    let (mut passes, mut details) = (f.constant(Ty::BOOL, 1), Vec::new());
    for axis in 0..axes {
        let [at, size] = [coordinate, size].map(|vector| f.extract(vector, axis));
        let is_below = f.binary(Spv::ULessThan, at, size);
        passes = f.and(passes, is_below);
        let pair = f.vector(&[at, size]);
        details.push(f.bitcast(pair, Ty::U64));
    }
    let name = f.objects[f.object(inst.args[0])?].name.clone();
    Some(Check {
        passes,
        problem: Problem::Image(used.op == Spv::ImageWrite, name, axes),
        details,
    })
}
