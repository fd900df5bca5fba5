//! Reads, writes and queries of images.

use spirv::Op as Spv;

use super::values::expect;
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::ir::{ImageUse, Op, Ty, Value};
use crate::error::{Result, invalid};
use crate::read::types::Shape;
use crate::{ImageAccess, ImageDimension, ImageType, Scalar};

impl Lowerer<'_> {
    pub(super) fn image(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Parts>> {
        let (result, x, y) = (inst.word(0), inst.word(2), inst.word(3));
        let value = match op {
            Spv::SampledImage => return self.construct(result?, &[x?, y?]).map(Some),
            Spv::Image => self.image_operand(x?)?.1[0],
            Spv::ImageSampleExplicitLod | Spv::ImageRead | Spv::ImageFetch => {
                let (image, objects) = self.image_operand(x?)?;
                self.read_image(self.plain_type(result?)?, image, objects, y?)?
            }
            Spv::SubgroupImageBlockReadINTEL => {
                let ty = self.plain_type(result?)?;
                let (image, args) = self.image_block(x?, y?, ty, ImageAccess::Write)?;
                self.use_image(op, image, ty, &args)
            }
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod => {
                let ((image, objects), ty) = (self.image_operand(x?)?, self.plain_type(result?)?);
                expect(ty.is_integer() && ty.lanes() <= 4)?;
                let axes = Ty::U32.with_lanes(image.axes());
                let size = self.use_image(Spv::ImageQuerySize, image, axes, &objects[..1]);
                let mut lanes = self.f.lanes(size);
                lanes.resize(ty.lanes().into(), self.f.zero(Ty::U32));
                let size = self.f.vector(&lanes);
                self.f.resize(size, ty, false)
            }
            Spv::ImageQueryFormat | Spv::ImageQueryOrder => {
                let (image, objects) = self.image_operand(x?)?;
                self.use_image(op, image, Ty::U32, &objects[..1])
            }
            Spv::ImageQueryLevels => self.f.constant(Ty::U32, 1),
            _ => return Ok(None),
        };
        Ok(Some(vec![value]))
    }

    /// The type of an image, and its object. That of its sampler follows if it has one.
    pub(super) fn image_operand(&mut self, id: Id) -> Result<(ImageType, Parts)> {
        let operand = self.operand(id)?;
        match self.module.types.get(operand.ty)?.shape {
            Shape::Image(ty) | Shape::SampledImage(ty) => Ok((ty, operand.parts)),
            _ => Err(invalid!("%{id} is not an image")),
        }
    }

    fn use_image(&mut self, op: Spv, image: ImageType, ty: Ty, args: &[Value]) -> Value {
        let origin = self.origin();
        self.f
            .emit(Op::Image(ImageUse { op, image, origin }), ty, args)
    }

    /// A coordinate with the lanes that OpenCL C gives it.
    fn coordinate(&mut self, image: ImageType, id: Id, may_be_float: bool) -> Result<Value> {
        let coordinate = self.value(id)?;
        let (ty, mut lanes) = (self.f[coordinate].ty, self.f.lanes(coordinate));
        expect(ty.bits() == 32 && (may_be_float || ty.is_integer()) && ty.lanes() >= image.axes())?;
        if ty.lanes() == image.axes().next_power_of_two() {
            return Ok(coordinate);
        }
        lanes.resize(
            image.axes().next_power_of_two().into(),
            self.f.zero(ty.element()),
        );
        Ok(self.f.vector(&lanes))
    }

    pub(super) fn read_image(
        &mut self,
        ty: Ty,
        image: ImageType,
        mut args: Parts,
        at: Id,
    ) -> Result<Value> {
        let is_sampled = args.len() == 2;
        expect(is_texel(ty) && image.access != ImageAccess::Write)?;
        expect(
            !is_sampled
                || image.access == ImageAccess::Read && image.dimension != ImageDimension::Buffer,
        )?;
        args.push(self.coordinate(image, at, is_sampled)?);
        let op = if is_sampled {
            Spv::ImageSampleExplicitLod
        } else {
            Spv::ImageRead
        };
        Ok(self.use_image(op, image, ty, &args))
    }

    pub(super) fn write_image(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        self.write_texel(op, [inst.word(0)?, inst.word(1)?, inst.word(2)?])
    }

    pub(super) fn write_texel(&mut self, op: Spv, [id, at, texel]: [Id; 3]) -> Result<()> {
        let texel = self.value(texel)?;
        let ty = self.f[texel].ty;
        let (image, mut args) = if op == Spv::ImageWrite {
            let (image, objects) = self.image_operand(id)?;
            expect(is_texel(ty) && image.access != ImageAccess::Read)?;
            (image, vec![objects[0], self.coordinate(image, at, false)?])
        } else {
            self.image_block(id, at, ty, ImageAccess::Read)?
        };
        args.push(texel);
        self.use_image(op, image, Ty::Void, &args);
        Ok(())
    }

    /// The image and the coordinate of a block of Intel's, whose extension defines its edges.
    fn image_block(
        &mut self,
        id: Id,
        at: Id,
        ty: Ty,
        wrong: ImageAccess,
    ) -> Result<(ImageType, Parts)> {
        let (image, objects) = self.image_operand(id)?;
        let is_flat = image.dimension == ImageDimension::Two && !image.arrayed;
        expect(is_flat && image.access != wrong && ty.is_integer())?;
        Ok((image, vec![objects[0], self.coordinate(image, at, false)?]))
    }
}

fn is_texel(ty: Ty) -> bool {
    matches!(
        ty,
        Ty::Number(Scalar::Half | Scalar::Float | Scalar::Int32, 4)
    )
}

impl ImageType {
    /// The lanes of a coordinate that count, the layer included.
    pub(in crate::check) fn axes(self) -> u8 {
        let dimensions = match self.dimension {
            ImageDimension::One | ImageDimension::Buffer => 1,
            ImageDimension::Two => 2,
            ImageDimension::Three => 3,
        };
        dimensions + u8::from(self.arrayed)
    }
}
