//! What a module shows to the host: plain descriptions, filled in by the reader.

use std::fmt;

/// A kernel's signature.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name of the entry point: any text, not only an identifier.
    pub name: String,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The only group size that it may be launched with.
    pub required_group_size: Option<[u32; 3]>,
    /// The only sub-group size that it may run with.
    pub required_sub_group_size: Option<u32>,
    /// The local memory that it and its callees in this module declare.
    pub local_bytes: u64,
    /// Whether it or a callee in this module calls `printf`.
    pub prints: bool,
    /// The indices among the module's variables of those that it or a callee in this module can
    /// touch, in order. Through a variable that holds a pointer it can touch any.
    pub variables: Vec<usize>,
}

/// A parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// The name in the source. Clang keeps it under `-fno-discard-value-names`.
    pub name: Option<String>,
    /// What it takes.
    pub kind: ParameterKind,
    /// The other types that the kernel casts a pointer's elements to.
    pub casts: Vec<Type>,
    /// Whether the module states that nothing is written through it, or notes that it is `const`.
    pub read_only: bool,
}

/// What a parameter points to in its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pointee {
    /// It is `None` for `void`, and for a parameter that is no pointer.
    pub element: Option<Type>,
    /// Whether it is `const`.
    pub is_const: bool,
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A scalar, vector or struct, by value.
    Value(Type),
    /// A buffer, or an amount of local memory.
    Pointer {
        /// Where it points.
        space: AddressSpace,
        /// The element type, where the module is evidence of it. It is `None` for `void*`.
        ///
        /// A module from `async-ze-build` notes the source's type. In any other it is the first
        /// type that the code uses and that has the declared alignment, so an unused pointer may
        /// have none, and a `float*` that is only ever cast to `int*` may show the integer.
        pointee: Option<Type>,
        /// The alignment that the source's element type has, where the module states it.
        alignment: Option<u32>,
    },
    /// An image.
    Image(ImageType),
    /// A sampler.
    Sampler,
}

/// The address spaces that a kernel's parameter can point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    /// Device memory.
    Global,
    /// Device memory that the kernel only reads.
    Constant,
    /// Memory of one work-group.
    Local,
}

/// A number type. Kernel SPIR-V doesn't say whether an integer is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Scalar {
    Int8,
    Int16,
    Int32,
    Int64,
    Half,
    Float,
    Double,
}

impl Scalar {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Int8 => 1,
            Self::Int16 | Self::Half => 2,
            Self::Int32 | Self::Float => 4,
            Self::Int64 | Self::Double => 8,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }
}

/// The type of a value that host and kernel exchange. It displays as OpenCL C spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One number.
    Scalar(Scalar),
    /// 2, 3, 4, 8 or 16 numbers. Three take the room of four.
    Vector(Scalar, usize),
    /// A struct, an array or an address.
    Aggregate {
        /// Its size in bytes, padding included.
        size: usize,
    },
}

impl Type {
    /// Its size in bytes, padding included.
    pub fn size(self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Vector(scalar, lanes) => scalar.size() * lanes.next_power_of_two(),
            Self::Aggregate { size } => size,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int8 => "char",
            Self::Int16 => "short",
            Self::Int32 => "int",
            Self::Int64 => "long",
            Self::Half => "half",
            Self::Float => "float",
            Self::Double => "double",
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Vector(scalar, lanes) => write!(f, "{scalar}{lanes}"),
            Self::Aggregate { size } => write!(f, "struct of {size} bytes"),
        }
    }
}

/// The kind of image that a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageType {
    /// Its dimensionality.
    pub dimension: ImageDimension,
    /// Whether it is an array of images.
    pub arrayed: bool,
    /// What the kernel may do with it.
    pub access: ImageAccess,
}

/// The dimensionality of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ImageDimension {
    One,
    Two,
    Three,
    /// One dimension, over a buffer.
    Buffer,
}

/// What a kernel may do with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ImageAccess {
    Read,
    Write,
    ReadWrite,
}

/// What a module asks of a device (C29).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requirements {
    /// The SPIR-V version, major and minor.
    pub version: (u8, u8),
    /// Half-precision arithmetic. Loading and storing halves needs no support.
    pub fp16: bool,
    /// Double precision.
    pub fp64: bool,
    /// Atomics on 64-bit integers.
    pub int64_atomics: bool,
    /// Images or samplers.
    pub images: bool,
}

/// A specialisation constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpecConstant {
    /// The number by which the host sets it.
    pub id: u32,
    /// Its width in bytes; one for a boolean (C30).
    pub size: usize,
}

/// A named program-scope variable in global or constant memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// The name by which the host finds it.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Whether kernels only read it.
    pub constant: bool,
}
