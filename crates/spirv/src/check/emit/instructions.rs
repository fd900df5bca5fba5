//! Writes the instructions of a block.

use spirv::{
    Capability, Decoration, FPRoundingMode, GroupOperation, ImageOperands, MemoryAccess,
    MemorySemantics, Op as Spv, OpenclStd100Op as Cl, PackedVectorFormat, Scope, StorageClass,
};

use super::OPENCL;
use super::kernel::KernelWriter;
use crate::binary::Id;
use crate::check::ir::{Access, Action, Group, ImageUse, Inst, NULL, Op, Proof, RECORD, Ty, Value};
use crate::{ImageDimension, Scalar};

/// The parts of memory semantics that give an order, and those that name memory.
const ORDERS: MemorySemantics = MemorySemantics::from_bits_truncate(0x1e);
const MEMORIES: MemorySemantics = MemorySemantics::from_bits_truncate(0xb80);

impl KernelWriter<'_, '_> {
    fn ids(&mut self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    /// Returns the id of the result, if there is one.
    pub(super) fn instruction(&mut self, value: Value) -> Id {
        let &Inst { op, ty, ref args } = &self.f[value];
        match op {
            Op::Memory(access) => return self.access(value, access),
            Op::Address => return self.address(value),
            Op::Image(used) => return self.image(used, ty, args),
            Op::Print => return self.print(args),
            Op::Group(group) => return self.group(group, ty, args),
            Op::Fence => {
                let ordering = self.ordering(args).map(|word| self.w.word(word));
                return self.apply(Spv::MemoryBarrier, ty, &ordering);
            }
            _ => {}
        }
        let mut ids = self.ids(args);
        match op {
            Op::Core(op) => {
                if matches!(op, Spv::SDot | Spv::UDot | Spv::SUDot) {
                    self.w
                        .capabilities
                        .insert(Capability::DotProductInput4x8BitPacked);
                    ids.push(PackedVectorFormat::PackedVectorFormat4x8Bit as u32);
                }
                self.apply(op, ty, &ids)
            }
            Op::Convert(op, rounding, saturates) => {
                let id = self.apply(op, ty, &ids);
                if let Some(mode) = rounding {
                    self.w
                        .decorate(id, Decoration::FPRoundingMode, &[mode as u32]);
                }
                if saturates {
                    self.w.decorate(id, Decoration::SaturatedConversion, &[]);
                }
                id
            }
            Op::Extended(op) => self.extended(op, ty, &ids),
            Op::Returned(op, written) => {
                ids.push(self.temporary(written));
                self.extended(op, ty, &ids)
            }
            Op::Written(op) => {
                let temporary = self.temporary(ty);
                self.extended(op, self.f[args[0]].ty, &[ids, vec![temporary]].concat());
                self.apply(Spv::Load, ty, &[temporary])
            }
            Op::FromHalves => self.load_halves(ids[0], self.f[args[0]].ty, ty),
            Op::ToHalves(rounding) => self.store_halves(ids[0], ty, rounding),
            Op::Report(site) => {
                let first = [
                    self.w.report(),
                    self.start(RECORD),
                    self.w.word(site as u32 + 1),
                ];
                let void = self.w.ty(ty);
                self.apply_typed(Spv::FunctionCall, void, &[&first, &ids[..]].concat())
            }
            Op::Extract(lane) => self.apply(Spv::CompositeExtract, ty, &[ids[0], lane.into()]),
            Op::Insert(lane) => {
                self.apply(Spv::CompositeInsert, ty, &[ids[1], ids[0], lane.into()])
            }
            _ => unreachable!("{op:?} is gone before a kernel is written"),
        }
    }

    fn extended(&mut self, op: Cl, ty: Ty, operands: &[u32]) -> Id {
        let ty = self.w.ty(ty);
        self.apply_typed(Spv::ExtInst, ty, &[&[OPENCL, op as u32], operands].concat())
    }

    /// A variable for a function that only works through a pointer.
    fn temporary(&mut self, ty: Ty) -> Id {
        let (id, zero) = (self.w.ty(ty), self.w.constant(ty, 0));
        let variable = self.variable(id, ty.bytes().next_power_of_two());
        self.apply(Spv::Store, Ty::Void, &[variable, zero]);
        variable
    }

    /// A temporary for the bits of halves, and the operands by which `vload_half` would name it.
    fn halves(&mut self, bits: Ty) -> (Id, [Id; 2]) {
        self.w.capabilities.insert(Capability::Float16Buffer);
        let (temporary, half) = (
            self.temporary(bits),
            self.w.declare_type(Spv::TypeFloat, &[16]),
        );
        let pointer = self.w.pointer_type(StorageClass::Function, half);
        (
            temporary,
            [
                self.w.constant(Ty::U64, 0),
                self.apply_typed(Spv::Bitcast, pointer, &[temporary]),
            ],
        )
    }

    fn load_halves(&mut self, value: Id, bits: Ty, ty: Ty) -> Id {
        let (temporary, [index, pointer]) = self.halves(bits);
        self.apply(Spv::Store, Ty::Void, &[temporary, value]);
        match ty.lanes() {
            1 => self.extended(Cl::vload_half, ty, &[index, pointer]),
            lanes => self.extended(Cl::vload_halfn, ty, &[index, pointer, lanes.into()]),
        }
    }

    fn store_halves(&mut self, value: Id, bits: Ty, rounding: Option<FPRoundingMode>) -> Id {
        let (temporary, [index, pointer]) = self.halves(bits);
        let op = match (bits.lanes(), rounding) {
            (1, None) => Cl::vstore_half,
            (1, Some(_)) => Cl::vstore_half_r,
            (_, None) => Cl::vstore_halfn,
            (_, Some(_)) => Cl::vstore_halfn_r,
        };
        let operands = [value, index, pointer]
            .into_iter()
            .chain(rounding.map(|mode| mode as u32));
        self.extended(op, Ty::Void, &Vec::from_iter(operands));
        self.apply(Spv::Load, bits, &[temporary])
    }

    /// The scope and the semantics that the first two values ask for. Where those are not constants that
    /// make sense, they are the strongest.
    fn ordering(&self, values: &[Value]) -> [u32; 2] {
        let [scope, semantics] =
            [0, 1].map(|index| self.f.bits(values[index]).map(|bits| bits as u32));
        let semantics =
            semantics.map(|bits| MemorySemantics::from_bits_truncate(bits) & (ORDERS | MEMORIES));
        let strongest = MemorySemantics::SEQUENTIALLY_CONSISTENT
            | MemorySemantics::WORKGROUP_MEMORY
            | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        [
            scope
                .filter(|&scope| scope <= Scope::Invocation as u32)
                .unwrap_or(Scope::Device as u32),
            semantics
                .filter(|&each| (each & ORDERS).bits().count_ones() <= 1)
                .unwrap_or(strongest)
                .bits(),
        ]
    }

    fn access(&mut self, value: Value, access: Access) -> Id {
        // This is the one place that makes an address of an offset.
        assert_eq!(
            access.proof,
            Proof::Always,
            "an access has neither a check nor a proof"
        );
        let (&Inst { ty, ref args, .. }, object) = (&self.f[value], self.f.accessed(value));
        let class = self.f.objects[object]
            .class()
            .expect("only memory admits an access");
        let (start, offset) = (
            self.start(object),
            (self.f.bits(args[1]) != Some(0)).then(|| self.id(args[1])),
        );
        let pointer = self.place(start, offset, class, access.ty);
        let mut flags = MemoryAccess::ALIGNED;
        flags.set(MemoryAccess::VOLATILE, access.is_volatile);
        let op = match access.action {
            Action::Load => {
                return self.apply(Spv::Load, ty, &[pointer, flags.bits(), access.align as u32]);
            }
            Action::Store => {
                let stored = self.id(args[2]);
                return self.apply(
                    Spv::Store,
                    ty,
                    &[pointer, stored, flags.bits(), access.align as u32],
                );
            }
            Action::Atomic(op) => op,
        };
        let is_wide = access.ty.bytes() == 8;
        self.w
            .capabilities
            .extend(is_wide.then_some(Capability::Int64Atomics));
        let mut words = self.ordering(&args[2..]).to_vec();
        if op == Spv::AtomicCompareExchange {
            // An exchange that fails writes nothing, so it can't release.
            let releases = (MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE).bits();
            let acquires = words[1] & MemorySemantics::ACQUIRE_RELEASE.bits() != 0;
            words.push(
                words[1] & !releases
                    | if acquires {
                        MemorySemantics::ACQUIRE.bits()
                    } else {
                        0
                    },
            );
        }
        let ordering: Vec<_> = words.into_iter().map(|word| self.w.word(word)).collect();
        let operands = [vec![pointer], ordering, self.ids(&args[4..])].concat();
        let id = self.apply(op, ty, &operands);
        let capability = match (op, is_wide) {
            (Spv::AtomicFAddEXT, false) => Capability::AtomicFloat32AddEXT,
            (Spv::AtomicFAddEXT, true) => Capability::AtomicFloat64AddEXT,
            (Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT, false) => Capability::AtomicFloat32MinMaxEXT,
            (Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT, true) => Capability::AtomicFloat64MinMaxEXT,
            _ => return id,
        };
        // The grammar's first choice would be the capability for halves.
        self.w.used.remove(&op);
        self.w.capabilities.insert(capability);
        id
    }

    fn address(&mut self, value: Value) -> Id {
        let object = self.f.accessed(value);
        let mut start = self.start(object);
        // As generic pointers, these differ from null and from all other memory.
        if matches!(
            self.f.objects[object].class(),
            Some(StorageClass::Function | StorageClass::Workgroup)
        ) {
            self.w.capabilities.insert(Capability::GenericPointer);
            let generic = self.w.pointer_to(StorageClass::Generic, Ty::U8);
            start = self.apply_typed(Spv::PtrCastToGeneric, generic, &[start]);
        }
        self.apply(Spv::ConvertPtrToU, Ty::U64, &[start])
    }

    fn group(
        &mut self,
        Group {
            op,
            scope,
            operation,
            ..
        }: Group,
        ty: Ty,
        args: &[Value],
    ) -> Id {
        let mut operands =
            Vec::from_iter((op != Spv::SubgroupShuffleINTEL).then(|| self.w.word(scope as u32)));
        operands.extend(operation.map(|operation| operation as u32));
        self.w.capabilities.extend(
            (operation == Some(GroupOperation::ClusteredReduce))
                .then_some(Capability::GroupNonUniformClustered),
        );
        match op {
            Spv::ControlBarrier => {
                operands.extend(self.ordering(args).map(|word| self.w.word(word)))
            }
            _ => operands.extend(self.ids(args)),
        }
        self.apply(op, ty, &operands)
    }

    fn image(&mut self, ImageUse { op, image, .. }: ImageUse, ty: Ty, args: &[Value]) -> Id {
        let mut operands = Vec::new();
        for &arg in args {
            operands.push(match self.f.object(arg) {
                Some(object) => self.start(object),
                None => self.id(arg),
            });
        }
        match op {
            Spv::ImageSampleExplicitLod => {
                let own = self.w.image_type(image);
                let sampled = self.w.declare_type(Spv::TypeSampledImage, &[own]);
                let sampled = self.apply_typed(Spv::SampledImage, sampled, &operands[..2]);
                let level = self.w.constant(Ty::Number(Scalar::Float, 1), 0);
                self.apply(
                    op,
                    ty,
                    &[sampled, operands[2], ImageOperands::LOD.bits(), level],
                )
            }
            Spv::ImageQuerySize if image.dimension != ImageDimension::Buffer => {
                let level = self.w.word(0);
                self.apply(Spv::ImageQuerySizeLod, ty, &[operands[0], level])
            }
            _ => self.apply(op, ty, &operands),
        }
    }

    fn print(&mut self, mut args: &[Value]) -> Id {
        let mut operands = Vec::new();
        while let Some(&first) = args.split_off_first() {
            let Some((object, &offset)) = self
                .f
                .object(first)
                .and_then(|object| Some((object, args.split_off_first()?)))
            else {
                operands.push(self.id(first));
                continue;
            };
            operands.push(if object == NULL {
                // The format takes this for a `%p`, so nothing is read through it.
                let (ty, address) = (
                    self.w.pointer_to(StorageClass::CrossWorkgroup, Ty::U8),
                    self.id(offset),
                );
                self.apply_typed(Spv::ConvertUToPtr, ty, &[address])
            } else {
                self.start(object)
            });
        }
        self.extended(Cl::printf, Ty::U32, &operands)
    }
}
