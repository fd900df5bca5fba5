//! The types of a module, laid out as OpenCL C lays them out.
//!
//! A type is made only from types declared before it (pointers aside), so none contains itself.

use std::collections::HashMap;

use spirv::{AccessQualifier, Dim, Op, StorageClass};

use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::{ImageAccess, ImageDimension, ImageType, Scalar, limits};

/// The bytes of an image and of a sampler, as arguments and as values in private memory.
pub(crate) const IMAGE_BYTES: u64 = 40;
pub(crate) const SAMPLER_BYTES: u64 = 4;

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Void,
    Bool,
    Number(Scalar),
    Vector {
        element: Id,
        lanes: u32,
    },
    Array {
        element: Id,
        length: u64,
    },
    Struct(Vec<Member>),
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    Event,
    /// A type without values that we can hold, and the instruction that declared it.
    Opaque(Op),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub ty: Id,
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub size: u64,
    pub align: u64,
    /// Whether it is a pointer or has one among its parts.
    pub holds_pointer: bool,
    depth: usize,
}

impl Layout {
    fn leaf(shape: Shape, size: u64) -> Self {
        Self {
            holds_pointer: matches!(shape, Shape::Pointer { .. }),
            shape,
            size,
            align: size.clamp(1, 8),
            depth: 0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Types(HashMap<Id, Layout>);

impl Types {
    pub fn get(&self, id: Id) -> Result<&Layout> {
        self.0
            .get(&id)
            .ok_or_else(|| invalid!("%{id} is not a type that has been declared"))
    }

    /// The storage class and the pointee of a pointer type.
    pub fn pointer(&self, id: Id) -> Result<(StorageClass, Id)> {
        match self.get(id)?.shape {
            Shape::Pointer { class, pointee } => Ok((class, pointee)),
            _ => Err(invalid!("%{id} is not a pointer type")),
        }
    }

    /// The type and the offset of a composite's member, if it has that many.
    pub fn member(&self, ty: Id, index: u64) -> Result<Option<(Id, u64)>> {
        let (element, count) = match self.get(ty)?.shape {
            Shape::Vector { element, lanes } => (element, lanes.into()),
            Shape::Array { element, length } => (element, length),
            Shape::Struct(ref members) => {
                return Ok(members
                    .get(index as usize)
                    .map(|member| (member.ty, member.offset)));
            }
            _ => return Err(invalid!("%{ty} is not a composite type")),
        };
        let size = self.get(element)?.size;
        Ok((index < count).then(|| (element, index * size)))
    }

    /// Adds the type that `inst` declares. `integer` gives the value of a constant.
    pub fn declare(
        &mut self,
        inst: Instruction<'_>,
        packed: bool,
        integer: impl Fn(Id) -> Option<u64>,
    ) -> Result<()> {
        let id = inst.word(0)?;
        let layout = self.lay_out(inst, packed, integer)?;
        if layout.size > limits::TYPE_BYTES {
            return Err(unsupported!(
                "a type is larger than {} bytes",
                limits::TYPE_BYTES
            ));
        }
        if layout.depth > limits::NESTING {
            return Err(unsupported!(
                "types nest more than {} deep",
                limits::NESTING
            ));
        }
        let is_pointer = matches!(layout.shape, Shape::Pointer { .. });
        match self.0.insert(id, layout).map(|old| old.shape) {
            None => Ok(()),
            Some(Shape::Pointer { pointee: 0, .. }) if is_pointer => Ok(()),
            Some(_) => Err(invalid!("%{id} is declared twice")),
        }
    }

    fn lay_out(
        &self,
        inst: Instruction<'_>,
        packed: bool,
        integer: impl Fn(Id) -> Option<u64>,
    ) -> Result<Layout> {
        Ok(match inst.op()? {
            Op::TypeVoid => Layout::leaf(Shape::Void, 0),
            Op::TypeBool => Layout::leaf(Shape::Bool, 1),
            Op::TypeInt | Op::TypeFloat => {
                let scalar = number(inst)?;
                Layout::leaf(Shape::Number(scalar), scalar.size() as u64)
            }
            Op::TypeVector => {
                let (element, lanes) = (inst.word(1)?, inst.word(2)?);
                let inner = self.get(element)?;
                let scalar = matches!(
                    inner.shape,
                    Shape::Bool | Shape::Number(_) | Shape::Pointer { .. }
                );
                if !scalar || !(1..=16).contains(&lanes) {
                    return Err(invalid!("a vector must have at most 16 scalars"));
                }
                let size = inner.size * u64::from(lanes.next_power_of_two());
                Layout {
                    shape: Shape::Vector { element, lanes },
                    size,
                    align: size,
                    holds_pointer: false,
                    depth: 1,
                }
            }
            Op::TypeArray => {
                let element = inst.word(1)?;
                let inner = self.get(element)?;
                let length = integer(inst.word(2)?)
                    .ok_or_else(|| unsupported!("an array's length is not a plain constant"))?;
                Layout {
                    shape: Shape::Array { element, length },
                    size: inner.size.saturating_mul(length),
                    align: inner.align,
                    holds_pointer: inner.holds_pointer,
                    depth: inner.depth + 1,
                }
            }
            Op::TypeStruct => self.structure(inst.rest(1), packed)?,
            op @ (Op::TypePointer | Op::TypeForwardPointer) => {
                let class = StorageClass::from_u32(inst.word(1)?)
                    .ok_or_else(|| invalid!("the storage class is unknown"))?;
                let pointee = if op == Op::TypePointer {
                    inst.word(2)?
                } else {
                    0
                };
                Layout::leaf(Shape::Pointer { class, pointee }, 8)
            }
            Op::TypeImage => Layout::leaf(Shape::Image(image(inst)?), IMAGE_BYTES),
            Op::TypeSampler => Layout::leaf(Shape::Sampler, SAMPLER_BYTES),
            Op::TypeSampledImage => match self.get(inst.word(1)?)?.shape {
                Shape::Image(image) => Layout::leaf(Shape::SampledImage(image), IMAGE_BYTES + 8),
                _ => return Err(invalid!("its operand is not an image type")),
            },
            Op::TypeEvent => Layout::leaf(Shape::Event, 8),
            op => Layout::leaf(Shape::Opaque(op), 0),
        })
    }

    fn structure(&self, types: &[Id], packed: bool) -> Result<Layout> {
        let (mut size, mut align, mut depth, mut holds_pointer) = (0u64, 1, 0, false);
        let mut members = Vec::with_capacity(types.len());
        for &ty in types {
            let member = self.get(ty)?;
            let member_align = if packed { 1 } else { member.align };
            let offset = size.next_multiple_of(member_align);
            members.push(Member { ty, offset });
            size = offset + member.size;
            align = align.max(member_align);
            depth = depth.max(member.depth + 1);
            holds_pointer |= member.holds_pointer;
        }
        Ok(Layout {
            shape: Shape::Struct(members),
            size: size.next_multiple_of(align),
            align,
            holds_pointer,
            depth,
        })
    }
}

fn number(inst: Instruction<'_>) -> Result<Scalar> {
    let float = inst.op()? == Op::TypeFloat;
    match (float, inst.operands.get(2)) {
        (false, Some(1..)) => return Err(invalid!("a kernel's integer types must be signless")),
        (true, Some(_)) => return Err(unsupported!("only IEEE 754 floating point is supported")),
        _ => {}
    }
    Ok(match (float, inst.word(1)?) {
        (false, 8) => Scalar::Int8,
        (false, 16) => Scalar::Int16,
        (false, 32) => Scalar::Int32,
        (false, 64) => Scalar::Int64,
        (true, 16) => Scalar::Half,
        (true, 32) => Scalar::Float,
        (true, 64) => Scalar::Double,
        (_, width) => return Err(unsupported!("numbers of {width} bits are not supported")),
    })
}

fn image(inst: Instruction<'_>) -> Result<ImageType> {
    let dimension = match Dim::from_u32(inst.word(2)?) {
        Some(Dim::Dim1D) => ImageDimension::One,
        Some(Dim::Dim2D) => ImageDimension::Two,
        Some(Dim::Dim3D) => ImageDimension::Three,
        Some(Dim::DimBuffer) => ImageDimension::Buffer,
        _ => return Err(invalid!("a kernel's images are 1D, 2D, 3D or buffers")),
    };
    let arrayed = inst.word(4)? != 0;
    if arrayed && matches!(dimension, ImageDimension::Three | ImageDimension::Buffer) {
        return Err(invalid!("only 1D and 2D images form arrays"));
    }
    if inst.word(5)? != 0 {
        return Err(unsupported!("multisampled images are not supported"));
    }
    let access = match inst
        .operands
        .get(8)
        .copied()
        .and_then(AccessQualifier::from_u32)
    {
        Some(AccessQualifier::WriteOnly) => ImageAccess::Write,
        Some(AccessQualifier::ReadWrite) => ImageAccess::ReadWrite,
        Some(AccessQualifier::ReadOnly) | None => ImageAccess::Read,
    };
    Ok(ImageType {
        dimension,
        arrayed,
        access,
    })
}
