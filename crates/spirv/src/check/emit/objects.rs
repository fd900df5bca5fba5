//! Declares what lies outside functions: variables, strings, built-ins and the types of images.

use spirv::{
    AccessQualifier, BuiltIn, Capability, Decoration, Dim, LinkageType, Op as Spv, StorageClass,
};

use super::{Writer, string};
use crate::binary::Id;
use crate::check::ir::{Object, Ty};
use crate::{ImageAccess, ImageDimension, ImageType};

/// The most elements in one array of a constant, which keeps its instruction within SPIR-V's limit.
const CHUNK: usize = 1 << 15;

impl Writer<'_> {
    /// The type of a variable that has no initial value.
    pub(super) fn storage_type(&mut self, object: &Object) -> Id {
        self.array_type(object.unit, object.size / object.unit.bytes())
    }

    pub(super) fn global(
        &mut self,
        class: StorageClass,
        ty: Id,
        initial: Option<Id>,
        align: u64,
    ) -> Id {
        let (pointer, id) = (self.pointer_type(class, ty), self.id());
        self.declarations.push(
            Spv::Variable,
            &Vec::from_iter([pointer, id, class as u32].into_iter().chain(initial)),
        );
        self.decorate(id, Decoration::Alignment, &[align as u32]);
        if class == StorageClass::UniformConstant {
            self.decorate(id, Decoration::Constant, &[]);
        }
        id
    }

    pub(super) fn program_variable(&mut self, index: usize) -> Id {
        if let Some(&id) = self.variable_ids.get(&index) {
            return id;
        }
        let variable = &self.variables[index];
        let object = &variable.object;
        let (ty, initial) = self.contents(
            &variable.bytes,
            object.size,
            Ty::integer(object.unit.bytes()),
        );
        let class = object.class().unwrap_or(StorageClass::CrossWorkgroup);
        let id = self.global(class, ty, Some(initial), object.align);
        if let Some(name) = variable.symbol.as_deref().map(string) {
            self.names.push(Spv::Name, &[&[id], &name[..]].concat());
            if variable.is_exported {
                self.decorate(
                    id,
                    Decoration::LinkageAttributes,
                    &[name, vec![LinkageType::Export as u32]].concat(),
                );
            }
        }
        self.variable_ids.insert(index, id);
        id
    }

    /// The type and the value of `size` bytes that start with `bytes`, and go on with zeros.
    pub(super) fn contents(&mut self, bytes: &[u8], size: u64, unit: Ty) -> (Id, Id) {
        let (width, mut types, mut values) = (unit.bytes() as usize, Vec::new(), Vec::new());
        // A few zeros at the end join the rest, so that a string or a small table is one array.
        let written = bytes
            .len()
            .next_multiple_of(CHUNK * width)
            .min(size as usize);
        let padded = [bytes, &vec![0; written - bytes.len()]].concat();
        for chunk in padded.chunks(CHUNK * width) {
            let ty = self.array_type(unit, (chunk.len() / width) as u64);
            let bits = |bytes: &[u8]| {
                bytes
                    .iter()
                    .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
            };
            let elements: Vec<_> = chunk
                .chunks(width)
                .map(|bytes| self.constant(unit, bits(bytes)))
                .collect();
            types.push(ty);
            values.push(self.declare(Spv::ConstantComposite, &[vec![ty], elements].concat(), 1));
        }
        if size > written as u64 || types.is_empty() {
            let ty = self.array_type(unit, (size - written as u64) / unit.bytes());
            types.push(ty);
            values.push(self.declare(Spv::ConstantNull, &[ty], 1));
        }
        if let ([ty], [value]) = (&types[..], &values[..]) {
            return (*ty, *value);
        }
        let ty = self.declare_type(Spv::TypeStruct, &types);
        (
            ty,
            self.declare(Spv::ConstantComposite, &[vec![ty], values].concat(), 1),
        )
    }

    pub(super) fn built_in_variable(&mut self, built_in: BuiltIn, ty: Ty) -> Id {
        if let Some(&id) = self.built_ins.get(&built_in) {
            return id;
        }
        let (pointer, id) = (self.pointer_to(StorageClass::Input, ty), self.id());
        self.declarations
            .push(Spv::Variable, &[pointer, id, StorageClass::Input as u32]);
        let import = [
            string(&format!("__spirv_BuiltIn{built_in:?}")),
            vec![LinkageType::Import as u32],
        ];
        self.decorate(id, Decoration::BuiltIn, &[built_in as u32]);
        self.decorate(id, Decoration::Constant, &[]);
        self.decorate(id, Decoration::LinkageAttributes, &import.concat());
        self.capabilities
            .extend((ty.lanes() == 4).then_some(Capability::GroupNonUniformBallot));
        self.built_ins.insert(built_in, id);
        id
    }

    pub(super) fn image_type(&mut self, image: ImageType) -> Id {
        let (dimension, capability) = match image.dimension {
            ImageDimension::One => (Dim::Dim1D, Capability::Sampled1D),
            ImageDimension::Two => (Dim::Dim2D, Capability::ImageBasic),
            ImageDimension::Three => (Dim::Dim3D, Capability::ImageBasic),
            ImageDimension::Buffer => (Dim::DimBuffer, Capability::SampledBuffer),
        };
        let (access, other) = match image.access {
            ImageAccess::Read => (AccessQualifier::ReadOnly, Capability::ImageBasic),
            ImageAccess::Write => (AccessQualifier::WriteOnly, Capability::ImageBasic),
            ImageAccess::ReadWrite => (AccessQualifier::ReadWrite, Capability::ImageReadWrite),
        };
        self.capabilities
            .extend([Capability::ImageBasic, capability, other]);
        let void = self.ty(Ty::Void);
        self.declare_type(
            Spv::TypeImage,
            &[
                void,
                dimension as u32,
                0,
                image.arrayed.into(),
                0,
                0,
                0,
                access as u32,
            ],
        )
    }

    pub(super) fn sampler_type(&mut self) -> Id {
        self.capabilities.insert(Capability::ImageBasic);
        self.declare_type(Spv::TypeSampler, &[])
    }
}
