//! Makes each load volatile that an address depends on, if another work-item can write its memory.
//!
//! A compiler may repeat an ordinary load. In a race the check would then see one index, and the
//! access another.

use std::collections::HashMap;

use spirv::Op as Spv;

use crate::check::ir::{Action, Flow, Function, Kind, Op, Ty, Value};
use crate::check::prove::{comparison, stems};
use crate::error::Result;
use crate::limits::Budget;

pub(super) fn pin_loads(function: &mut Function, budget: &Budget) -> Result<()> {
    let (mut pending, mut stored) = (Vec::new(), HashMap::<_, Vec<Value>>::new());
    // Besides its arguments, a value rests on its sources and on what it is compared with, since a
    // proof can go by either.
    let mut related = function.sources();
    for value in function.instructions() {
        match (function[value].op, &function[value].args[..]) {
            (Op::Memory(access), [_, offset, rest @ ..]) => {
                pending.push(*offset);
                if access.action == Action::Store {
                    stored
                        .entry(function.accessed(value))
                        .or_default()
                        .extend(rest);
                }
            }
            (Op::Image(_), args) => {
                let coordinate = args.iter().find(|&&arg| function[arg].ty != Ty::Object);
                pending.extend(coordinate.filter(|&&at| function[at].ty.is_integer()));
            }
            (Op::Core(Spv::UDiv | Spv::SDiv | Spv::UMod | Spv::SRem), &[_, divisor]) => {
                pending.push(divisor)
            }
            (Op::Core(op), &[x, y]) if comparison(op).is_some() && function.bits(y).is_none() => {
                for (side, other) in [(x, y), (y, x)] {
                    for stem in stems(function, side) {
                        related.entry(stem).or_default().push(other);
                    }
                }
            }
            _ => {}
        }
    }
    // A proof can also go by how often a loop runs.
    let loops = Flow::of(function, budget)?.loops(budget)?;
    for (block, innermost) in function.blocks.iter().zip(&loops.innermost) {
        let leaves =
            innermost.is_some_and(|at| block.targets().any(|to| !loops.all[at].contains(to)));
        let counts = |&test: &Value| {
            leaves
                && !function[test]
                    .args
                    .iter()
                    .any(|&arg| function[arg].ty.is_float())
        };
        pending.extend(block.selector().filter(counts));
    }
    let mut is_seen = vec![false; function.insts.len()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_seen[value.index()], true) {
            continue;
        }
        pending.extend(related.remove(&value).unwrap_or_default());
        let Op::Memory(mut access) = function[value].op else {
            pending.extend(
                function[value]
                    .args
                    .iter()
                    .filter(|_| function[value].op.is_pure()),
            );
            continue;
        };
        let object = function.accessed(value);
        match function.objects[object].kind {
            Kind::Private(_) => pending.extend(stored.remove(&object).unwrap_or_default()),
            Kind::Variable(_, true) => {}
            _ => access.is_volatile = true,
        }
        function[value].op = Op::Memory(access);
    }
    Ok(())
}
