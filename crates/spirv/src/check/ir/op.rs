//! The types of values, and the operations that make them.

use spirv::{BuiltIn, FPRoundingMode, GroupOperation, Op as Spv, OpenclStd100Op as Cl, Scope};

use super::{ObjectId, OriginId, Variable};
use crate::{ImageType, Scalar};

/// The type of a value. A scalar has one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) enum Ty {
    Void,
    /// The index of an object. No operation makes one from a number.
    Object,
    Bool(u8),
    Number(Scalar, u8),
}

impl Ty {
    pub const BOOL: Self = Self::Bool(1);
    pub const U8: Self = Self::Number(Scalar::Int8, 1);
    pub const U32: Self = Self::Number(Scalar::Int32, 1);
    pub const U64: Self = Self::Number(Scalar::Int64, 1);

    pub fn integer(bytes: u64) -> Self {
        match bytes {
            1 => Self::U8,
            2 => Self::Number(Scalar::Int16, 1),
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    pub fn lanes(self) -> u8 {
        match self {
            Self::Bool(lanes) | Self::Number(_, lanes) => lanes,
            Self::Void | Self::Object => 1,
        }
    }

    pub fn with_lanes(self, lanes: u8) -> Self {
        match self {
            Self::Bool(_) => Self::Bool(lanes),
            Self::Number(scalar, _) => Self::Number(scalar, lanes),
            other => other,
        }
    }

    pub fn element(self) -> Self {
        self.with_lanes(1)
    }

    /// The integers of the same size and number.
    pub fn as_integers(self) -> Self {
        Self::integer(self.element().bytes()).with_lanes(self.lanes())
    }

    pub fn is_bool(self) -> bool {
        matches!(self, Self::Bool(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Number(scalar, _) if !scalar.is_float())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Number(scalar, _) if scalar.is_float())
    }

    /// Whether it is one integer, and not a vector of them.
    pub fn is_index(self) -> bool {
        self.is_integer() && self.lanes() == 1
    }

    /// The bytes in memory, without the padding of three lanes.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Object => 4,
            Self::Bool(lanes) => lanes.into(),
            Self::Number(scalar, lanes) => scalar.size() as u64 * u64::from(lanes),
        }
    }

    /// The bits in one lane.
    pub fn bits(self) -> u32 {
        match self {
            Self::Void | Self::Bool(_) => 1,
            _ => 8 * self.element().bytes() as u32,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The low bits of `bits` as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }
}

/// What shows that a check would pass, or that a loop ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::check) enum Proof {
    #[default]
    None,
    /// The host can tell from a launch's grid and arguments.
    AtLaunch,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) enum Action {
    Load,
    /// Its third argument is the value.
    Store,
    /// After the place, its arguments are the scope, the semantics and any values.
    Atomic(Spv),
}

/// Which part of a value in the source an access moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) enum Part {
    Data,
    /// The offset of a pointer, which takes the pointer's place in memory.
    Offset,
    /// The object of a pointer, an image or a sampler. It is kept apart from all data.
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) struct Access {
    pub action: Action,
    pub part: Part,
    /// The type in memory.
    pub ty: Ty,
    pub align: u64,
    pub is_volatile: bool,
    /// Whether the offset is known to be a multiple of the alignment.
    pub is_aligned: bool,
    pub proof: Proof,
    pub origin: OriginId,
}

impl Access {
    /// An access by the checker's own code, which needs no check.
    pub fn trusted(action: Action, ty: Ty) -> Self {
        Self {
            action,
            part: Part::Data,
            ty,
            align: ty.element().bytes(),
            is_volatile: false,
            is_aligned: true,
            proof: Proof::Always,
            origin: 0,
        }
    }

    pub fn writes(self) -> bool {
        !matches!(self.action, Action::Load | Action::Atomic(Spv::AtomicLoad))
    }
}

/// An instruction that several work-items take part in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) struct Group {
    pub op: Spv,
    pub scope: Scope,
    pub operation: Option<GroupOperation>,
    pub origin: OriginId,
}

/// An instruction whose arguments are an image, a sampler if it samples, a coordinate and a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) struct ImageUse {
    pub op: Spv,
    pub image: ImageType,
    pub origin: OriginId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::check) enum Op {
    Const(u64),
    /// The bytes of a parameter, from an offset on.
    Argument(usize, u64),
    /// A built-in, along an axis if it has several.
    BuiltIn(BuiltIn, u8),
    /// The hidden argument with the size of a parameter's memory.
    Extent(ObjectId),
    /// The hidden argument with the host's verdict.
    Mode,
    /// Whether that says that the host has shown all that it had to.
    IsSettled,
    /// A parameter of a block.
    Parameter,
    /// A pure instruction whose operands are all values.
    Core(Spv),
    /// A conversion between numbers, its rounding, and whether it saturates.
    Convert(Spv, Option<FPRoundingMode>, bool),
    /// A pure function of `OpenCL.std`.
    Extended(Cl),
    /// What a function that also writes through a pointer returns. It writes one of this type.
    Returned(Cl, Ty),
    /// What such a function writes.
    Written(Cl),
    /// Floats from the bits of halves, as `vload_half` makes them.
    FromHalves,
    ToHalves(Option<FPRoundingMode>),
    Extract(u8),
    /// Takes the vector, then the new lane.
    Insert(u8),
    /// An object's address as a number, which never becomes a pointer again.
    Address,
    /// OpenCL's fence flag for where an object lies: 0 in private, 1 in local, 2 in global memory.
    Space,
    /// Takes an object and an offset, and then what its action needs.
    Memory(Access),
    /// Sets a private variable to zeros.
    Clear,
    /// Takes a scope and semantics.
    Fence,
    Group(Group),
    Image(ImageUse),
    /// A `printf`. Each pointer among its arguments is an object and an offset.
    Print,
    /// Records a fault at the site of this index, unless the launch has one. It takes the mode,
    /// the work-item's global id and three details.
    Report(usize),
    /// Reads a variable that has no address, and that is zero at first.
    Get(Variable),
    Set(Variable),
}

impl Op {
    pub const COPY: Self = Self::Core(Spv::CopyObject);

    /// Whether it belongs to no block, and is available everywhere.
    pub fn is_leaf(self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_) | Argument(..) | BuiltIn(..) | Extent(_) | Mode | IsSettled
        )
    }

    /// Whether its result depends on its arguments alone, so that it may run anywhere.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Self::Parameter | Self::Get(_) | Self::Memory(_))
    }

    /// Whether it must run even if nothing uses its result. A load that may fault must.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Memory(access) => {
                access.action != Action::Load || access.is_volatile || access.proof != Proof::Always
            }
            _ => matches!(
                self,
                Clear | Fence | Group(_) | Image(_) | Print | Report(_) | Set(_)
            ),
        }
    }

    /// Whether all work-items of a group must reach it together.
    pub fn is_barrier(self) -> bool {
        matches!(self, Self::Group(group) if group.scope == Scope::Workgroup)
    }
}
