//! Checking the Rust types of a kernel's arguments against its SPIR-V (C32: Intel's driver
//! accepts arguments of most wrong sizes).

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use async_ze_spirv::{
    AddressSpace, ImageAccess, ImageDimension, Kernel, Parameter, ParameterKind, Scalar, Type,
};

use bytemuck::Pod;

use crate::command::{self, Slot};
use crate::error::{Error, Result};
use crate::sched::Access;

/// What a Rust type says of a parameter.
#[allow(missing_debug_implementations, reason = "users can't name it")]
pub struct Expected(pub(crate) Kind);

impl Expected {
    pub(super) fn is_extra(&self) -> bool {
        matches!(self.0, Kind::Local(_) | Kind::Sampler)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Value(Element),
    Buffer(Element, Access),
    Local(Element),
    Image,
    Sampler,
}

#[derive(Clone, Copy)]
pub(crate) struct Element {
    id: TypeId,
    name: &'static str,
    size: usize,
    /// The scalar type, if the element is a primitive number or an array that can be a vector of them.
    numbers: Option<Scalar>,
    show: fn(&[u8]) -> String,
}

impl Element {
    pub fn of<T: 'static>() -> Self {
        macro_rules! find {
            ($($scalar:ident: $($number:ty),*;)*) => {
                [$($((Scalar::$scalar, show::<$number> as fn(&[u8]) -> String, is_made_of::<T, $number>()),)*)*]
            };
        }
        let candidates = find! {
            Int8: u8, i8; Int16: u16, i16; Int32: u32, i32; Int64: u64, i64, usize, isize; Float: f32; Double: f64;
        };
        let found = candidates.into_iter().find(|(.., is_found)| *is_found);
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
            size: size_of::<T>(),
            numbers: found.map(|(scalar, ..)| scalar),
            show: found.map_or(show_bytes, |(_, show, _)| show),
        }
    }

    /// An element of which only the size is known.
    pub fn of_size(size: usize) -> Self {
        Self {
            size,
            name: "untyped value",
            ..Self::of::<()>()
        }
    }

    /// Whether the element's scalar type fits `declared`. Rust keeps a half's bits in a `u16`.
    fn has_numbers_of(self, declared: Type) -> bool {
        match (self.numbers, declared) {
            (Some(own), Type::Scalar(scalar) | Type::Vector(scalar, _)) => {
                own == scalar || (own, scalar) == (Scalar::Int16, Scalar::Half)
            }
            _ => true,
        }
    }

    /// Whether a buffer of this Rust type can hold values of the SPIR-V type `element`. The check is
    /// loose, because a compiler may show a vector or a struct as its first member, or several numbers
    /// as one vector.
    fn holds(self, element: Type) -> bool {
        match element {
            Type::Aggregate { size } => size == 0 || self.size.is_multiple_of(size),
            Type::Scalar(scalar) | Type::Vector(scalar, _) => {
                self.has_numbers_of(element) && self.size.is_multiple_of(scalar.size())
            }
        }
    }

    /// Whether a buffer of this Rust type fits a pointer, either as declared or as the kernel casts it.
    fn suits(self, pointee: Option<Type>, casts: &[Type]) -> bool {
        pointee.is_none_or(|pointee| self.holds(pointee))
            || casts.iter().any(|&cast| self.holds(cast))
    }
}

/// Formats one number, or a vector of them.
fn show<N: Pod + fmt::Debug>(bytes: &[u8]) -> String {
    let numbers = bytes.chunks_exact(size_of::<N>());
    match &numbers
        .map(bytemuck::pod_read_unaligned)
        .collect::<Vec<N>>()[..]
    {
        [number] => format!("{number:?}"),
        numbers => format!("{numbers:?}"),
    }
}

/// Formats a value whose type is not known here, such as a struct.
fn show_bytes(bytes: &[u8]) -> String {
    const MOST: usize = 32;
    match bytes.len() {
        ..=MOST => format!("the bytes {bytes:02x?}"),
        len => format!("{len} bytes, from {:02x?}", &bytes[..MOST]),
    }
}

fn is_made_of<T: 'static, N: 'static>() -> bool {
    let shapes = [
        TypeId::of::<N>(),
        TypeId::of::<[N; 2]>(),
        TypeId::of::<[N; 3]>(),
        TypeId::of::<[N; 4]>(),
        TypeId::of::<[N; 8]>(),
        TypeId::of::<[N; 16]>(),
    ];
    shapes.contains(&TypeId::of::<T>())
}

pub(super) fn check_count(expected: &[Expected], declared: usize) -> Result<()> {
    if expected.len() == declared {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "it has {declared} parameters, and its Rust type {}",
        expected.len()
    )))
}

/// The requirements on each argument of a launch. It fails unless the Rust types agree with `declared`.
pub(super) fn slots(
    expected: &[Expected],
    declared: Option<&Kernel>,
    is_checked: bool,
) -> Result<Arc<[Slot]>> {
    let parameters = declared.map(|kernel| &kernel.parameters);
    let explain = |error: Error| match parameters {
        Some(parameters) => {
            let list: Vec<_> = parameters
                .iter()
                .map(|parameter| Declared(parameter).to_string())
                .collect();
            Error::new(
                error.kind(),
                format_args!("{error}; it takes ({})", list.join(", ")),
            )
        }
        None => error,
    };
    check_count(expected, parameters.map_or(expected.len(), Vec::len)).map_err(explain)?;
    let slot = |(index, Expected(kind)): (usize, &Expected)| {
        let mismatch = || {
            explain(Error::invalid(format_args!(
                "parameter {index} is not {kind}"
            )))
        };
        let parameter = parameters.map(|parameters| &parameters[index]);
        let slot = slot(*kind, parameter).ok_or_else(mismatch)?;
        let access = match slot.access {
            // What the kernel leaves unwritten must be the buffer's old bytes, and not whatever the
            // memory held before.
            Access::Write if is_checked => Access::Update,
            access => access,
        };
        Ok(Slot {
            access,
            declared: slot.access,
            ..slot
        })
    };
    expected.iter().enumerate().map(slot).collect()
}

/// How errors name each parameter and show its value.
pub(super) fn parameters(
    expected: &[Expected],
    declared: Option<&Kernel>,
) -> Arc<[command::Parameter]> {
    let describe = |(index, Expected(kind)): (usize, &Expected)| {
        let name = declared.and_then(|kernel| kernel.parameters.get(index)?.name.as_ref());
        command::Parameter {
            name: name.map(|name| name.escape_debug().to_string()),
            show: match kind {
                Kind::Value(element) => element.show,
                _ => show_bytes,
            },
        }
    };
    expected.iter().enumerate().map(describe).collect()
}

fn slot(kind: Kind, parameter: Option<&Parameter>) -> Option<Slot> {
    use ParameterKind::{Image, Pointer, Sampler, Value};

    let plain = Slot {
        access: Access::Read,
        declared: Access::Read,
        stride: 1,
        align: 1,
        image: None,
        value: None,
    };
    // No kernel takes an empty type. A launch whose kernel is not yet known fails when that is loaded.
    let may_fit = |element: Element| element.size != 0 || parameter.is_none();
    let value = |element: Element| {
        may_fit(element).then_some(Slot {
            value: Some(element.id),
            ..plain
        })
    };
    let memory = |element: Element, access| {
        may_fit(element).then_some(Slot {
            access,
            stride: element.size.max(1),
            ..plain
        })
    };
    let casts = parameter.map_or(&[][..], |parameter| &parameter.casts);
    match (kind, parameter.map(|parameter| parameter.kind)) {
        (Kind::Value(element), None) => value(element),
        (Kind::Value(element), Some(Value(declared))) => value(element)
            .filter(|_| element.size == declared.size() && element.has_numbers_of(declared)),
        (Kind::Buffer(element, access), None) => memory(element, access),
        (
            Kind::Buffer(element, access),
            Some(Pointer {
                space,
                pointee,
                alignment,
            }),
        ) => {
            let is_allowed = space == AddressSpace::Global
                || space == AddressSpace::Constant && !access.writes();
            let align = alignment
                .map(|align| align as usize)
                .filter(|align| align.is_power_of_two())
                .unwrap_or(1);
            memory(element, access)
                .filter(|_| is_allowed && element.suits(pointee, casts))
                .map(|slot| Slot { align, ..slot })
        }
        (Kind::Local(element), None) => memory(element, Access::Read),
        (
            Kind::Local(element),
            Some(Pointer {
                space: AddressSpace::Local,
                pointee,
                ..
            }),
        ) => memory(element, Access::Read).filter(|_| element.suits(pointee, casts)),
        (Kind::Image, None) => Some(Slot {
            access: Access::Update,
            ..plain
        }),
        (Kind::Image, Some(Image(image))) => {
            let dimensions = match image.dimension {
                ImageDimension::One => 1,
                ImageDimension::Two => 2,
                ImageDimension::Three => 3,
                ImageDimension::Buffer => return None,
            };
            // Nothing says that a kernel writes every pixel.
            let access = if image.access == ImageAccess::Read {
                Access::Read
            } else {
                Access::Update
            };
            Some(Slot {
                access,
                image: Some((dimensions, image.arrayed)),
                ..plain
            })
        }
        (Kind::Sampler, None | Some(Sampler)) => Some(plain),
        _ => None,
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(Element { name, size, .. }) => write!(f, "a `{name}` of {size} bytes"),
            Self::Buffer(Element { name, .. }, Access::Read) => write!(f, "an `In<{name}>`"),
            Self::Buffer(Element { name, .. }, Access::Write) => write!(f, "an `Out<{name}>`"),
            Self::Buffer(Element { name, .. }, Access::Update) => write!(f, "an `InOut<{name}>`"),
            Self::Local(Element { name, .. }) => write!(f, "a `Local<{name}>`"),
            Self::Image => f.write_str("an `Image`"),
            Self::Sampler => f.write_str("a `Sampler`"),
        }
    }
}

/// Displays a parameter much as OpenCL C declares it.
struct Declared<'a>(&'a Parameter);

impl fmt::Display for Declared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.kind {
            ParameterKind::Value(declared) => write!(f, "{declared}"),
            ParameterKind::Pointer { space, pointee, .. } => {
                let pointee = pointee.map_or("void".into(), |pointee| pointee.to_string());
                write!(f, "{} {pointee}*", format!("{space:?}").to_lowercase())
            }
            ParameterKind::Image(image) if image.dimension == ImageDimension::Buffer => {
                f.write_str("image over a buffer")
            }
            ParameterKind::Image(_) => f.write_str("image"),
            ParameterKind::Sampler => f.write_str("sampler"),
        }?;
        self.0
            .name
            .iter()
            .try_for_each(|name| write!(f, " {}", name.escape_debug()))
    }
}
