//! The one function of a checked module that is no kernel. It writes the fault record.

use spirv::{MemoryAccess, Op as Spv, Scope, StorageClass};

use super::{Writer, string};
use crate::binary::Id;
use crate::check::FaultRecord;
use crate::check::ir::Ty;

impl Writer<'_> {
    /// The function takes the record, and then its fields in order.
    pub(super) fn report(&mut self) -> Id {
        if let Some(function) = self.report {
            return function;
        }
        let class = StorageClass::CrossWorkgroup;
        let (void, boolean, word) = (self.ty(Ty::Void), self.ty(Ty::BOOL), self.ty(Ty::U32));
        let fields =
            FaultRecord::FIELDS.map(|(offset, bytes)| (offset, Ty::integer(bytes), self.id()));
        let (bytes, types) = (
            self.pointer_to(class, Ty::U8),
            fields.map(|(_, ty, _)| self.ty(ty)),
        );
        let signature =
            self.declare_type(Spv::TypeFunction, &[&[void, bytes], &types[..]].concat());
        let [function, record, start, claim, write, end] = [(); 6].map(|()| self.id());
        self.names.push(
            Spv::Name,
            &[vec![function], string(FaultRecord::WRITER)].concat(),
        );
        self.functions
            .push(Spv::Function, &[void, function, 0, signature]);
        self.functions
            .push(Spv::FunctionParameter, &[bytes, record]);
        for (ty, (_, _, id)) in types.into_iter().zip(fields) {
            self.functions.push(Spv::FunctionParameter, &[ty, id]);
        }
        self.functions.push(Spv::Label, &[start]);
        let places = fields.map(|(offset, ty, _)| {
            let (offset, pointer) = (self.constant(Ty::U64, offset), self.pointer_to(class, ty));
            let place = self.result(Spv::PtrAccessChain, bytes, &[record, offset]);
            self.result(Spv::Bitcast, pointer, &[place])
        });
        // Reading first spares the bus an atomic from each of a million work-items.
        let (zero, device) = (self.word(0), self.word(Scope::Device as u32));
        let looks = [
            (
                Spv::Load,
                vec![places[0], MemoryAccess::VOLATILE.bits()],
                claim,
            ),
            (
                Spv::AtomicCompareExchange,
                vec![places[0], device, zero, zero, fields[0].2, zero],
                write,
            ),
        ];
        for (op, operands, next) in looks {
            let earlier = self.result(op, word, &operands);
            let is_first = self.result(Spv::IEqual, boolean, &[earlier, zero]);
            self.functions
                .push(Spv::BranchConditional, &[is_first, next, end]);
            self.functions.push(Spv::Label, &[next]);
        }
        for (place, (_, _, value)) in places.into_iter().zip(fields) {
            self.functions.push(Spv::Store, &[place, value]);
        }
        self.functions.push(Spv::Branch, &[end]);
        self.functions.push(Spv::Label, &[end]);
        self.functions.push(Spv::Return, &[]);
        self.functions.push(Spv::FunctionEnd, &[]);
        *self.report.insert(function)
    }

    fn result(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.functions.push(op, &[&[ty, id], operands].concat());
        id
    }
}
