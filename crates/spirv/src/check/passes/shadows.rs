//! Pointers that stay in memory, such as those in an array that is indexed by a variable.
//!
//! The memory holds only the offset. The object goes to the same place in a *shadow*, which is a
//! second variable that no pointer can name.

use std::collections::{BTreeMap, HashMap};

use super::objects::refusal;
use crate::check::ir::{Function, Kind, NULL, Object, ObjectId, Op, Part, Ty, Value};
use crate::error::Result;

pub(super) fn add_shadows(function: &mut Function) -> Result<()> {
    let mut accesses = BTreeMap::<_, Vec<_>>::new();
    for value in function
        .instructions()
        .filter(|&value| matches!(function[value].op, Op::Memory(_)))
    {
        accesses
            .entry(function.accessed(value))
            .or_default()
            .push(value);
    }
    accesses.remove(&NULL);
    let mut shadows = HashMap::new();
    for (object, accesses) in accesses {
        verify_separation(function, object, &accesses)?;
        for value in accesses {
            if matches!(function[value].op, Op::Memory(access) if access.part == Part::Object) {
                function[value].args[0] = *shadows.entry(object).or_insert_with(|| {
                    let original = function.objects[object].clone();
                    let shadow = function.add_object(Object {
                        unit: Ty::integer(original.unit.bytes()),
                        ..original
                    });
                    function.name(shadow)
                });
            }
        }
    }
    function.expand(|f, value| {
        if f[value].op == Op::Clear
            && let Some(&shadow) = shadows.get(&f.accessed(value))
        {
            f.emit(Op::Clear, Ty::Void, &[shadow]);
        }
        Ok(None)
    })
}

/// Fails if an object holds a pointer where the host, another work-item or a store of data could
/// change it.
pub(super) fn verify_separation(
    function: &Function,
    object: ObjectId,
    accesses: &[Value],
) -> Result<()> {
    let object = &function.objects[object];
    let mut places = Vec::new();
    for &value in accesses {
        let Op::Memory(access) = function[value].op else {
            continue;
        };
        let start = function.bits(function[value].args[1]);
        let end = start.map_or(u64::MAX, |start| start.saturating_add(access.ty.bytes()));
        places.push((start.unwrap_or(0), end, access));
    }
    places.sort_by_key(|place| place.0);
    // The end of the data so far, and that of the pointers.
    let mut ends = [0, 0];
    for (start, end, access) in places {
        let (is_pointer, name) = (access.part != Part::Data, &object.name);
        let reason = match object.kind {
            Kind::Private(_) if start >= ends[usize::from(!is_pointer)] => None,
            Kind::Private(_) if object.parameter.is_some() => Some(format!(
                "the parameter {name} holds a pointer, which comes as data"
            )),
            Kind::Private(_) => Some(format!(
                "it keeps a pointer in {name}, which is also accessed as data"
            )),
            _ if !is_pointer => None,
            Kind::Variable(..) => Some(format!(
                "it keeps a pointer in the module's variable {name}"
            )),
            Kind::Parameter(..) => Some(format!(
                "the parameter {name} points to a pointer, in memory that is writable as data"
            )),
            _ => Some(format!(
                "it keeps a pointer in {name}, which is writable as data"
            )),
        };
        if let Some(reason) = reason {
            return Err(refusal(function, access, reason));
        }
        ends[usize::from(is_pointer)] = ends[usize::from(is_pointer)].max(end);
    }
    Ok(())
}
