//! Images: calls to the helpers of `prelude/image.h`, with coordinates padded to three axes.

use spirv::Op as Spv;

use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid};
use crate::read::types::Shape;
use crate::translate::ir::{Binary, Op, Ty, Value};
use crate::{ImageDimension, ImageType};

/// The scalars of an image: its address, two pitches, three extents and its format.
const EXTENT: usize = 3;
const FORMAT: usize = 6;
const FIELDS: usize = 7;

struct Image {
    ty: ImageType,
    fields: Lanes,
    sampler: Option<Value>,
}

impl Image {
    fn dimensions(&self) -> usize {
        match self.ty.dimension {
            ImageDimension::One | ImageDimension::Buffer => 1,
            ImageDimension::Two => 2,
            ImageDimension::Three => 3,
        }
    }

    /// The components of a coordinate that count, the layer included.
    fn axes(&self) -> usize {
        self.dimensions() + usize::from(self.ty.arrayed)
    }
}

impl Lowerer<'_> {
    pub(super) fn image(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Option<Lanes>> {
        let (result, image) = (inst.word(0), inst.word(2));
        Ok(Some(match op {
            Spv::SampledImage => self.concatenate(&[image?, inst.word(3)?])?,
            Spv::Image => self.image_operand(image?)?.fields,
            Spv::ImageSampleExplicitLod | Spv::ImageRead | Spv::ImageFetch => {
                self.read_image(result?, image?, None, inst.word(3)?)?
            }
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod => {
                let image = self.image_operand(image?)?;
                let leaves = self.leaves(result?)?;
                let extents = leaves.iter().zip(&image.fields[EXTENT..FORMAT]);
                extents
                    .map(|(leaf, &extent)| self.b.resize(extent, leaf.ty, false))
                    .collect()
            }
            Spv::ImageQueryFormat | Spv::ImageQueryOrder => {
                // clang 22 takes the result for OpenCL C's constant.
                let of_opencl_c = self
                    .module
                    .llvm_backend()
                    .is_some_and(|version| version <= 22);
                vec![self.image_format(op, image?, of_opencl_c)?]
            }
            Spv::ImageQueryLevels => vec![self.b.constant(Ty::I32, 1)],
            _ => return Ok(None),
        }))
    }

    fn image_operand(&mut self, id: Id) -> Result<Image> {
        let mut operand = self.operand(id)?;
        let (Shape::Image(ty) | Shape::SampledImage(ty)) = self.module.types.get(operand.ty)?.shape
        else {
            return Err(invalid!("%{id} is not an image"));
        };
        let sampler = operand.lanes.split_off(FIELDS).pop();
        Ok(Image {
            ty,
            fields: operand.lanes,
            sampler,
        })
    }

    /// The answer to a query, in SPIR-V's numbers or as OpenCL C's, from `CLK_R` or `CLK_SNORM_INT8`.
    pub(super) fn image_format(
        &mut self,
        query: Spv,
        image: Id,
        of_opencl_c: bool,
    ) -> Result<Value> {
        let (helper, first) = match query {
            Spv::ImageQueryOrder => ("channel_order", 0x10B0),
            _ => ("channel_type", 0x10D0),
        };
        let format = self.image_operand(image)?.fields[FORMAT];
        let number = self.b.call(helper, [format]);
        Ok(self
            .b
            .immediate(Binary::Add, number, if of_opencl_c { first } else { 0 }))
    }

    /// The coordinate's three axes, then the image: the first arguments of every helper.
    fn locate(&mut self, image: &Image, coordinate: Id) -> Result<Lanes> {
        let mut args = self.lanes(coordinate)?;
        if args.len() < image.axes() || !matches!(self.b.ty(args[0]), Ty::I32 | Ty::F32) {
            return Err(invalid!("the coordinate does not fit the image"));
        }
        args.truncate(image.axes());
        args.resize(3, self.b.like(args[0], 0));
        args.extend(&image.fields);
        Ok(args)
    }

    pub(super) fn image_place(&mut self, image: Id, coordinate: Id) -> Result<Lanes> {
        let image = self.image_operand(image)?;
        self.locate(&image, coordinate)
    }

    pub(super) fn read_image(
        &mut self,
        result: Id,
        image: Id,
        sampler: Option<Value>,
        coordinate: Id,
    ) -> Result<Lanes> {
        let image = self.image_operand(image)?;
        let mut args = self.locate(&image, coordinate)?;
        let no_sampler = self.b.constant(Ty::I32, 0);
        args.push(sampler.or(image.sampler).unwrap_or(no_sampler));
        args.push(self.b.constant(Ty::I32, image.dimensions() as u64));
        let texel = self.b.emit(Op::Effect("read_image"), Ty::Texel, &args);
        let ty = if self.number(result)?.is_float() {
            Ty::F32
        } else {
            Ty::I32
        };
        let components = (0..self.leaves(result)?.len().min(4)).map(|index| {
            let index = self.b.constant(Ty::I32, index as u64);
            let bits = self.b.emit(Op::Pure("component"), Ty::I32, &[texel, index]);
            self.b.bitcast(bits, ty)
        });
        let components = components.collect();
        self.narrow(result, components)
    }

    pub(super) fn write_image(&mut self, image: Id, coordinate: Id, texel: Id) -> Result<()> {
        let mut args = self.image_place(image, coordinate)?;
        let mut texel = self.floats(texel).or_else(|_| self.integers(texel))?;
        if self.b.ty(args[0]) != Ty::I32 || self.b.ty(texel[0]).bytes() != 4 {
            return Err(invalid!(
                "a write takes integer coordinates and 32-bit components"
            ));
        }
        texel.resize(4, self.b.like(texel[0], 0));
        args.extend(texel.into_iter().map(|component| self.b.bits_of(component)));
        self.b.emit(Op::Effect("write_image"), Ty::Void, &args);
        Ok(())
    }
}
