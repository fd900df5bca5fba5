//! The code that reads and writes a launch's fault record.

use std::collections::HashMap;

use spirv::BuiltIn;

use crate::check::fault::{Problem, Site};
use crate::check::ir::{Access, Action, Function, Op, OriginId, RECORD, Ty, Value};

/// The places of a kernel that can fault, each with its number.
#[derive(Default)]
pub(super) struct Sites(HashMap<Site, usize>);

impl Sites {
    pub fn into_list(self) -> Vec<Site> {
        let mut numbered: Vec<_> = self.0.into_iter().collect();
        numbered.sort_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(site, _)| site).collect()
    }

    /// Appends code that records a fault, unless the launch has one already.
    pub fn report(
        &mut self,
        f: &mut Function,
        problem: Problem,
        origin: OriginId,
        details: &[Value],
    ) {
        let (line, next) = (f.origins[origin as usize].line.clone(), self.0.len());
        let index = *self.0.entry(Site { problem, line }).or_insert(next);
        let mut args = vec![f.leaf(Op::Mode, Ty::U32)];
        args.extend([0, 1, 2].map(|axis| f.built_in(BuiltIn::GlobalInvocationId, axis)));
        args.extend(details);
        args.resize(args.len() + 3 - details.len(), f.zero(Ty::U64));
        f.emit(Op::Report(index), Ty::Void, &args);
    }
}

/// Appends a load of the record's first word, which is zero until a work-item faults.
pub(super) fn read_site(f: &mut Function) -> Value {
    let access = Access {
        is_volatile: true,
        ..Access::trusted(Action::Load, Ty::U32)
    };
    let args = [f.name(RECORD), f.zero(Ty::U64)];
    f.emit(Op::Memory(access), Ty::U32, &args)
}
