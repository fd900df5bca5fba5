//! The built-in variables: where a work-item is, and the shape of the launch.

use spirv::BuiltIn;

use super::Lowerer;
use crate::binary::Id;
use crate::error::{Result, invalid, unsupported};
use crate::translate::abi::header;
use crate::translate::ir::{self, Access, Binary, Op, Ty, Value};

impl Lowerer<'_> {
    /// A private variable that holds the built-in's value. Promotion removes it, and with it the
    /// components that nothing reads.
    pub(super) fn built_in_variable(&mut self, built_in: u32, id: Id) -> Result<Value> {
        let built_in = BuiltIn::from_u32(built_in)
            .ok_or_else(|| unsupported!("built-in {built_in} is unknown"))?;
        let variable = self
            .module
            .variables
            .get(&id)
            .ok_or_else(|| invalid!("a built-in is exported"))?;
        let (pointer, _) = self.private(id, variable.ty)?;
        for (axis, leaf) in self.leaves(variable.pointee)?.iter().take(4).enumerate() {
            // Only the masks have a fourth component.
            let value = match axis {
                3 => self.b.constant(Ty::I64, 0),
                _ => self.built_in(built_in, axis)?,
            };
            let value = self.b.resize(value, leaf.ty, false);
            let address = self.b.offset(pointer, leaf.offset);
            self.b
                .store(address, value, Access::aligned(leaf.ty.bytes()));
        }
        Ok(pointer)
    }

    /// One component of a built-in, as an `I64`.
    pub(super) fn built_in(&mut self, built_in: BuiltIn, axis: usize) -> Result<Value> {
        use BuiltIn::*;
        let width = u64::from(self.sub_group_size);
        let at = axis as u32;
        Ok(match built_in {
            GlobalInvocationId => self.position(ir::Position::Global, axis),
            LocalInvocationId => self.position(ir::Position::Local, axis),
            WorkgroupId => self.position(ir::Position::Group, axis),
            GlobalSize => self.argument(header::GLOBAL_SIZE + 8 * at, Ty::I64),
            GlobalOffset => self.widened_argument(header::GLOBAL_OFFSET + 4 * at, Ty::I32),
            NumWorkgroups => self.widened_argument(header::GROUP_COUNT + 4 * at, Ty::I32),
            WorkDim => self.widened_argument(header::DIMENSIONS, Ty::I8),
            WorkgroupSize | EnqueuedWorkgroupSize => self.group_extent(axis),
            LocalInvocationIndex => self.local_index(),
            GlobalLinearId => {
                let mut linear = self.b.constant(Ty::I64, 0);
                for axis in (0..3).rev() {
                    let [size, id, offset] = [GlobalSize, GlobalInvocationId, GlobalOffset]
                        .map(|which| self.built_in(which, axis));
                    let id = self.b.binary(Binary::Sub, id?, offset?);
                    let scaled = self.b.binary(Binary::Mul, linear, size?);
                    linear = self.b.binary(Binary::Add, scaled, id);
                }
                linear
            }
            SubgroupMaxSize => self.b.constant(Ty::I64, width),
            SubgroupId => {
                let index = self.local_index();
                self.b
                    .immediate(Binary::LShr, index, width.trailing_zeros().into())
            }
            SubgroupLocalInvocationId => {
                let index = self.local_index();
                self.b.immediate(Binary::And, index, width - 1)
            }
            NumSubgroups | NumEnqueuedSubgroups => {
                let items = self.group_items();
                let padded = self.b.immediate(Binary::Add, items, width - 1);
                self.b.immediate(Binary::UDiv, padded, width)
            }
            SubgroupSize => {
                let (items, first) = (self.group_items(), self.sub_group_start());
                let rest = self.b.binary(Binary::Sub, items, first);
                self.b.immediate(Binary::UMin, rest, width)
            }
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                let lane = self.built_in(SubgroupLocalInvocationId, 0)?;
                let one = self.b.like(lane, 1);
                let own = self.b.binary(Binary::Shl, one, lane);
                let below = self.b.immediate(Binary::Sub, own, 1);
                let up_to = self.b.binary(Binary::Or, own, below);
                let mask = match built_in {
                    SubgroupEqMask => own,
                    SubgroupLtMask => below,
                    SubgroupLeMask => up_to,
                    SubgroupGeMask => self.b.not(below),
                    _ => self.b.not(up_to),
                };
                let members = if axis == 0 { (1 << width) - 1 } else { 0 };
                self.b.immediate(Binary::And, mask, members)
            }
            _ => return Err(unsupported!("the built-in {built_in:?} is not supported")),
        })
    }

    fn position(&mut self, position: ir::Position, axis: usize) -> Value {
        self.b.function.leaf(Op::Position(position, axis), Ty::I64)
    }

    fn widened_argument(&mut self, offset: u32, ty: Ty) -> Value {
        let value = self.argument(offset, ty);
        self.b.resize(value, Ty::I64, false)
    }

    fn group_extent(&mut self, axis: usize) -> Value {
        match self.group_size {
            Some(size) => self.b.constant(Ty::I64, size[axis].into()),
            None => self.widened_argument(header::GROUP_SIZE + 4 * axis as u32, Ty::I32),
        }
    }

    pub(super) fn group_items(&mut self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.group_extent(axis));
        let plane = self.b.binary(Binary::Mul, x, y);
        self.b.binary(Binary::Mul, plane, z)
    }

    /// The place in the group, counted along x first, of a local id with up to three components.
    pub(super) fn linear_index(&mut self, id: &[Value]) -> Value {
        let mut index = self.b.constant(Ty::I64, 0);
        for (axis, &along) in id.iter().enumerate().take(3).rev() {
            let (extent, along) = (
                self.group_extent(axis),
                self.b.resize(along, Ty::I64, false),
            );
            let scaled = self.b.binary(Binary::Mul, index, extent);
            index = self.b.binary(Binary::Add, scaled, along);
        }
        index
    }

    pub(super) fn local_index(&mut self) -> Value {
        let id = [0, 1, 2].map(|axis| self.position(ir::Position::Local, axis));
        self.linear_index(&id)
    }

    /// The local index of the first work-item of this sub-group.
    pub(super) fn sub_group_start(&mut self) -> Value {
        let index = self.local_index();
        self.b
            .immediate(Binary::And, index, !u64::from(self.sub_group_size - 1))
    }
}
