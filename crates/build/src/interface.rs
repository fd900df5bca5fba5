//! A module's kernels in Rust's terms. SPIR-V gives the kind of each parameter, and the source's
//! debug information, where there is any, its exact type.

use std::path::Path;

use async_ze_spirv as spirv;
use spirv::{AddressSpace, ImageDimension, ParameterKind, Scalar};

use crate::debug_info::{DebugInfo, Node};
use crate::error::{Cause, Result};

pub(crate) const MOST_PARAMETERS: usize = 64;

#[derive(Default)]
pub(crate) struct Interface {
    pub kernels: Vec<Kernel>,
    /// Each after those that it contains.
    pub structs: Vec<Struct>,
    /// For each kernel that the runtime could not bind, a sentence that says why.
    pub omissions: Vec<String>,
}

pub(crate) struct Kernel {
    pub name: String,
    pub parameters: Vec<(String, Param)>,
    /// What each parameter points to in the source, as the runtime's check will read it.
    pub pointees: Vec<spirv::Pointee>,
}

pub(crate) enum Param {
    Value(Type),
    In(Type),
    InOut(Type),
    Out(Type),
    Local(Type),
    Image,
    Sampler,
}

#[derive(Clone)]
pub(crate) enum Type {
    Number(Class, usize),
    Array(Box<Type>, usize),
    /// An index among the structs.
    Struct(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Class {
    Unsigned,
    Signed,
    Float,
}

pub(crate) struct Struct {
    /// The node that it was made from.
    id: String,
    pub name: Option<String>,
    pub size: usize,
    /// The alignment that its fields have in Rust, or `None` if they need to be packed.
    pub align: Option<usize>,
    pub fields: Vec<Field>,
}

pub(crate) struct Field {
    pub name: Option<String>,
    pub bytes: std::ops::Range<usize>,
    pub r#type: Type,
}

const BYTE: Type = Type::Number(Class::Unsigned, 1);

fn bytes(count: usize) -> Type {
    Type::Array(Box::new(BYTE), count)
}

fn of_spirv(declared: spirv::Type) -> Type {
    let number = |scalar: Scalar| match scalar.is_float() {
        true => Type::Number(Class::Float, scalar.size()),
        false => Type::Number(Class::Unsigned, scalar.size()),
    };
    match declared {
        spirv::Type::Scalar(scalar) => number(scalar),
        spirv::Type::Vector(scalar, lanes) => {
            Type::Array(Box::new(number(scalar)), lanes.next_power_of_two())
        }
        spirv::Type::Aggregate { size } => bytes(size),
    }
}

/// The number that a type of the source is, if it is one.
pub(crate) fn number_of(node: Option<Node<'_>>) -> Option<(Class, usize)> {
    let node = bare(node).node?;
    let class = match node.word("encoding")? {
        "DW_ATE_float" => Class::Float,
        "DW_ATE_signed" | "DW_ATE_signed_char" => Class::Signed,
        _ => Class::Unsigned,
    };
    Some((class, node.number("size")? / 8)).filter(|(_, size)| matches!(size, 1 | 2 | 4 | 8))
}

fn scalar(class: Class, size: usize) -> Scalar {
    match (class, size) {
        (Class::Float, 2) => Scalar::Half,
        (Class::Float, 4) => Scalar::Float,
        (Class::Float, _) => Scalar::Double,
        (_, 1) => Scalar::Int8,
        (_, 2) => Scalar::Int16,
        (_, 4) => Scalar::Int32,
        _ => Scalar::Int64,
    }
}

/// What a parameter of the source points to, if it is a pointer.
fn pointee(variable: Node<'_>) -> Option<spirv::Pointee> {
    let pointer = (bare(variable.link("type")).node)
        .filter(|node| node.word("tag") == Some("DW_TAG_pointer_type"))?;
    let Bare { node, is_const, .. } = bare(pointer.link("baseType"));
    Some(spirv::Pointee {
        element: node.and_then(to_spirv),
        is_const,
    })
}

/// A type of the source as the runtime compares it, unless it has no size.
fn to_spirv(node: Node<'_>) -> Option<spirv::Type> {
    let size = node.number("size").filter(|&bits| bits > 0)? / 8;
    let is_vector = node.word("flags") == Some("DIFlagVector");
    let number = number_of(if is_vector {
        node.link("baseType")
    } else {
        Some(node)
    });
    Some(match number {
        Some((class, lane)) if is_vector => {
            let lanes = node.list("elements").next()?.number("count")?;
            spirv::Type::Vector(scalar(class, lane), lanes)
        }
        Some((class, size)) => spirv::Type::Scalar(scalar(class, size)),
        None => spirv::Type::Aggregate { size },
    })
}

/// Why no Rust type suits a parameter, if none does.
fn obstacle(parameter: &spirv::Parameter) -> Option<&'static str> {
    match parameter.kind {
        ParameterKind::Image(image) if image.dimension == ImageDimension::Buffer => {
            Some("an image over a buffer")
        }
        ParameterKind::Value(value) if value.size() == 0 => Some("an empty struct"),
        _ => None,
    }
}

/// A type without its qualifiers and aliases.
#[derive(Default)]
struct Bare<'a> {
    /// `None` for `void`.
    node: Option<Node<'a>>,
    is_const: bool,
    /// The innermost alias.
    alias: Option<String>,
}

fn bare(node: Option<Node<'_>>) -> Bare<'_> {
    let mut bare = Bare {
        node,
        ..Bare::default()
    };
    while let Some(node) = bare.node {
        match node.word("tag") {
            Some("DW_TAG_const_type") => bare.is_const = true,
            Some("DW_TAG_typedef") => bare.alias = node.name(),
            Some(
                "DW_TAG_volatile_type"
                | "DW_TAG_restrict_type"
                | "DW_TAG_atomic_type"
                | "DW_TAG_enumeration_type",
            ) => {}
            _ => break,
        }
        bare.node = node.link("baseType");
    }
    bare
}

impl Interface {
    /// Makes an `InOut` an `Out`. `None` if there is no such parameter, or it can't be written.
    pub fn overwrite(&mut self, kernel: &str, parameter: &str) -> Option<()> {
        let kernel = self.kernels.iter_mut().find(|each| each.name == kernel)?;
        let (_, param) = (kernel.parameters.iter_mut()).find(|(name, _)| name == parameter)?;
        let (Param::InOut(element) | Param::Out(element)) = param else {
            return None;
        };
        *param = Param::Out(element.clone());
        Some(())
    }

    /// Its size and alignment in Rust.
    fn layout(&self, r#type: &Type) -> (usize, usize) {
        match r#type {
            Type::Number(_, size) => (*size, *size),
            Type::Array(element, len) => {
                let (size, align) = self.layout(element);
                (size * len, align)
            }
            Type::Struct(index) => (
                self.structs[*index].size,
                self.structs[*index].align.unwrap_or(1),
            ),
        }
    }

    fn of_source(&mut self, Bare { node, alias, .. }: Bare<'_>) -> Type {
        let Some((node, size)) = node.and_then(|node| Some((node, node.number("size")? / 8)))
        else {
            return BYTE;
        };
        if let Some((class, size)) = number_of(Some(node)) {
            return Type::Number(class, size);
        }
        match node.word("tag") {
            Some("DW_TAG_structure_type") => self.of_struct(node, alias, size),
            Some("DW_TAG_array_type") => {
                let element = self.of_source(bare(node.link("baseType")));
                let mut lens: Vec<_> = node
                    .list("elements")
                    .filter_map(|range| range.number("count"))
                    .collect();
                if node.word("flags") == Some("DIFlagVector") {
                    // Three lanes take the room of four.
                    lens = vec![size / self.layout(&element).0];
                }
                lens.into_iter()
                    .rev()
                    .fold(element, |element, len| Type::Array(Box::new(element), len))
            }
            Some("DW_TAG_pointer_type") => Type::Number(Class::Unsigned, size),
            _ => bytes(size),
        }
    }

    fn of_struct(&mut self, node: Node<'_>, alias: Option<String>, size: usize) -> Type {
        if let Some(index) = self.structs.iter().position(|known| known.id == node.id) {
            return Type::Struct(index);
        }
        let (mut fields, mut align) = (Vec::new(), Some(1));
        for member in node
            .list("elements")
            .filter(|member| member.number("size").is_some())
        {
            let (r#type, start) = (
                self.of_source(bare(member.link("baseType"))),
                member.number("offset").unwrap_or(0) / 8,
            );
            let (own_size, own_align) = self.layout(&r#type);
            align = align
                .filter(|_| start.is_multiple_of(own_align) && size.is_multiple_of(own_align))
                .map(|align| own_align.max(align));
            fields.push(Field {
                name: member.name(),
                bytes: start..start + own_size,
                r#type,
            });
        }
        self.structs.push(Struct {
            id: node.id.to_owned(),
            name: alias.or(node.name()),
            size,
            align,
            fields,
        });
        Type::Struct(self.structs.len() - 1)
    }

    fn param(&mut self, parameter: &spirv::Parameter, variable: Option<Node<'_>>) -> Param {
        let source = variable.map(|variable| bare(variable.link("type")));
        match parameter.kind {
            ParameterKind::Image(_) => Param::Image,
            ParameterKind::Sampler => Param::Sampler,
            ParameterKind::Value(declared) => Param::Value(
                source.map_or_else(|| of_spirv(declared), |source| self.of_source(source)),
            ),
            ParameterKind::Pointer { space, pointee, .. } => {
                let (is_const, element) = match source.and_then(|pointer| pointer.node) {
                    Some(pointer) => {
                        let pointee = bare(pointer.link("baseType"));
                        (pointee.is_const, self.of_source(pointee))
                    }
                    None => (parameter.read_only, pointee.map_or(BYTE, of_spirv)),
                };
                let element = match self.layout(&element) {
                    (0, _) => BYTE,
                    _ => element,
                };
                match space {
                    AddressSpace::Local => Param::Local(element),
                    AddressSpace::Global if !is_const => Param::InOut(element),
                    _ => Param::In(element),
                }
            }
        }
    }
}

/// The interface of the module that the file at `path` gave.
pub(crate) fn describe(
    path: &Path,
    module: &spirv::Module,
    source: Option<&DebugInfo<'_>>,
) -> Result<Interface> {
    let mut interface = Interface::default();
    for spirv::Kernel {
        name, parameters, ..
    } in module.kernels()
    {
        if parameters.len() > MOST_PARAMETERS {
            return Err(
                Cause::TooManyParameters(path.into(), name.clone(), parameters.len()).into(),
            );
        }
        if let Some(obstacle) = parameters.iter().find_map(obstacle) {
            interface.omissions.push(format!(
                "Kernel {name:?} has no binding, since a launch can't pass {obstacle}."
            ));
            continue;
        }
        let pointees = (0..parameters.len())
            .map(|index| pointee(source?.parameter(name, index)?))
            .map(Option::unwrap_or_default)
            .collect();
        let describe = |(index, parameter): (usize, &spirv::Parameter)| {
            let variable = source.and_then(|source| source.parameter(name, index));
            let name = variable.map_or(parameter.name.clone(), Node::name);
            (
                name.unwrap_or_else(|| format!("parameter_{index}")),
                interface.param(parameter, variable),
            )
        };
        let parameters = parameters.iter().enumerate().map(describe).collect();
        interface.kernels.push(Kernel {
            name: name.clone(),
            parameters,
            pointees,
        });
    }
    Ok(interface)
}
