//! Intel's block reads and writes. Neighbouring work-items take neighbouring elements, and the next
//! component lies a sub-group further on in a buffer, or a row further down in an image.

use spirv::Op as Spv;

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid};
use crate::translate::ir::{Access, Binary, Op, Ty, Value};

impl Lowerer<'_> {
    pub(super) fn block_read(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        if !matches!(
            op,
            Spv::SubgroupBlockReadINTEL | Spv::SubgroupImageBlockReadINTEL
        ) {
            return Ok(None);
        }
        let (result, from) = (inst.word(0)?, inst.word(2)?);
        self.number(result)?;
        let (ty, count) = (self.lane_type(result)?, self.leaves(result)?.len());
        if op == Spv::SubgroupBlockReadINTEL {
            let start = self.first_element(from, ty)?;
            let places: Vec<_> = self.offsets(ty).take(count).map(|at| (ty, at)).collect();
            let access = Access::aligned(ty.bytes());
            return Ok(Some(self.load_scalars(start, &places, access)));
        }
        let mut lanes = Vec::new();
        for row in 0..count {
            let args = self.image_element(from, inst.word(3)?, ty, row)?;
            let bits = self.b.emit(Op::Effect("read_image_block"), Ty::I64, &args);
            lanes.push(self.b.reinterpret(bits, ty));
        }
        Ok(Some(lanes))
    }

    pub(super) fn block_write(&mut self, pointer: Id, data: Id) -> Result<()> {
        let lanes = self.integers(data)?;
        let ty = self.b.ty(lanes[0]);
        let start = self.first_element(pointer, ty)?;
        let scalars: Vec<_> = lanes.into_iter().zip(self.offsets(ty)).collect();
        self.store_scalars(start, &scalars, Access::aligned(ty.bytes()));
        Ok(())
    }

    pub(super) fn image_block_write(&mut self, image: Id, coordinate: Id, data: Id) -> Result<()> {
        for (row, lane) in self.integers(data)?.into_iter().enumerate() {
            let mut args = self.image_element(image, coordinate, self.b.ty(lane), row)?;
            args.push(self.b.resize(lane, Ty::I64, false));
            self.b
                .emit(Op::Effect("write_image_block"), Ty::Void, &args);
        }
        Ok(())
    }

    /// The address of this work-item's first component.
    fn first_element(&mut self, pointer: Id, ty: Ty) -> Result<Value> {
        let (pointer, lane) = (self.pointer(pointer)?, self.lane()?);
        Ok(self.b.index(pointer, lane, ty.bytes()))
    }

    /// The offset of each component from the first.
    fn offsets(&self, ty: Ty) -> impl Iterator<Item = u64> + use<> {
        (0..).step_by(self.sub_group_size as usize * ty.bytes() as usize)
    }

    /// The arguments by which the helpers find a component. Along x, the coordinate counts bytes.
    fn image_element(&mut self, image: Id, coordinate: Id, ty: Ty, row: usize) -> Result<Lanes> {
        let mut args = self.image_place(image, coordinate)?;
        if self.b.ty(args[0]) != Ty::I32 {
            return Err(invalid!("a block has integer coordinates"));
        }
        let lane = self.lane()?;
        let along = self.b.immediate(Binary::Mul, lane, ty.bytes());
        args[0] = self.b.binary(Binary::Add, args[0], along);
        args[1] = self.b.immediate(Binary::Add, args[1], row as u64);
        args.push(self.b.constant(Ty::I32, ty.bytes()));
        Ok(args)
    }
}
