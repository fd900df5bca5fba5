//! The things that a pointer, an image or a sampler can stand for.

use std::ops::Range;

use spirv::StorageClass;

use super::{Access, Action, Ty};
use crate::{AddressSpace, ImageType};

/// An index into a function's objects.
pub(in crate::check) type ObjectId = usize;

/// The object of a null pointer. It is zero, as a variable is before it is written.
pub(in crate::check) const NULL: ObjectId = 0;
/// The launch's fault record, which only the checker's own code names.
pub(in crate::check) const RECORD: ObjectId = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::check) enum Sampler {
    Parameter(usize),
    /// The operands of an `OpConstantSampler`.
    Constant([u32; 3]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::check) enum Kind {
    Null,
    Record,
    /// The memory that a kernel's parameter points to. Its size comes with each launch.
    Parameter(usize, AddressSpace),
    /// A variable of a work-item, and the inlined calls that it lives through.
    Private(Range<u32>),
    Local,
    /// An index into the program's variables, and whether that one is constant.
    Variable(usize, bool),
    /// A string for `printf`, with its final zero.
    Text(Vec<u8>),
    Image(usize, ImageType),
    Sampler(Sampler),
}

#[derive(Clone, Debug)]
pub(in crate::check) struct Object {
    pub kind: Kind,
    /// What errors call it.
    pub name: String,
    /// The parameter that it is, or whose value it holds.
    pub parameter: Option<usize>,
    pub size: u64,
    pub align: u64,
    /// The bytes in what the source counts as one element.
    pub element: u64,
    /// A scalar whose size divides the variable's. It is declared as an array of these.
    pub unit: Ty,
}

impl Object {
    pub fn new(kind: Kind, name: String) -> Self {
        Self {
            kind,
            name,
            parameter: None,
            size: 0,
            align: 1,
            element: 1,
            unit: Ty::U8,
        }
    }

    /// The objects [`NULL`] and [`RECORD`].
    pub(super) fn reserved() -> Vec<Self> {
        [Kind::Null, Kind::Record]
            .map(|kind| Self::new(kind, String::new()))
            .into()
    }

    /// Where it lies, if it is memory.
    pub fn class(&self) -> Option<StorageClass> {
        use AddressSpace::*;
        Some(match self.kind {
            Kind::Record | Kind::Parameter(_, Global) | Kind::Variable(_, false) => {
                StorageClass::CrossWorkgroup
            }
            Kind::Parameter(_, Constant) | Kind::Variable(_, true) | Kind::Text(_) => {
                StorageClass::UniformConstant
            }
            Kind::Parameter(_, Local) | Kind::Local => StorageClass::Workgroup,
            Kind::Private(_) => StorageClass::Function,
            Kind::Null | Kind::Image(..) | Kind::Sampler(_) => return None,
        })
    }

    pub fn is_private(&self) -> bool {
        matches!(self.kind, Kind::Private(_))
    }

    /// Whether the caller chooses its address, so that nothing is known of its alignment.
    pub fn is_buffer(&self) -> bool {
        matches!(self.kind, Kind::Parameter(_, space) if space != AddressSpace::Local)
    }

    /// Whether an access of this sort can be right at any offset.
    pub fn admits(&self, access: Access) -> bool {
        match self.class() {
            None => false,
            Some(StorageClass::UniformConstant) => access.action == Action::Load,
            Some(StorageClass::Function) => !matches!(access.action, Action::Atomic(_)),
            Some(_) => true,
        }
    }
}
