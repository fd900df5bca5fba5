//! The numbers that a source names, read from LLVM's assembly: its `constant` variables, the probes
//! of its macros, and its enumerators.

use std::collections::HashSet;

use regex_lite::Regex;

use crate::debug_info::{DebugInfo, Node};
use crate::interface::{Class, Type, number_of};
use crate::macros;

pub(crate) struct Constant {
    pub name: String,
    pub r#type: Type,
    pub value: Value,
}

pub(crate) enum Value {
    Integer(i128),
    /// The bits of a half.
    Half(u16),
    /// A float or a double.
    Float(f64),
}

/// The constants, by name. A macro hides a variable or an enumerator of its name, as it does in C.
pub(crate) fn read(assembly: &str, info: &DebugInfo<'_>) -> Vec<Constant> {
    let definition =
        Regex::new(r" constant \w+ ([^ ,]+),.* !dbg (!\d+)").expect("the pattern is valid");
    let variable = |line| {
        let found = definition.captures(line)?;
        let variable = info.node(&found[2])?.link("var")?;
        // The scope of a variable outside any function is the unit, which has no name.
        let scope = variable.link("scope")?;
        (scope.name().is_none()).then(|| constant(variable, variable.link("type"), &found[1]))?
    };
    let variables = (assembly.lines().filter(|line| line.starts_with('@'))).filter_map(variable);
    let enumerators = info.enumerations().flat_map(|enumeration| {
        (enumeration.list("elements"))
            .filter_map(move |each| constant(each, Some(enumeration), each.word("value")?))
    });
    let mut constants: Vec<_> = variables.chain(enumerators).collect();
    constants.sort_by_key(|constant| !constant.name.starts_with(macros::PREFIX));
    let mut seen = HashSet::new();
    constants.retain_mut(|Constant { name, .. }| {
        *name = name.strip_prefix(macros::PREFIX).unwrap_or(name).to_owned();
        seen.insert(name.clone())
    });
    constants.sort_by(|one, other| one.name.cmp(&other.name));
    constants
}

fn constant(named: Node<'_>, r#type: Option<Node<'_>>, literal: &str) -> Option<Constant> {
    let (class, size) = number_of(r#type)?;
    let value = match class {
        Class::Signed => Value::Integer(literal.parse().ok()?),
        // LLVM writes every integer as if it were signed.
        Class::Unsigned => {
            Value::Integer(literal.parse::<i128>().ok()?.rem_euclid(1 << (8 * size)))
        }
        Class::Float if size == 2 => {
            Value::Half(u16::from_str_radix(literal.strip_prefix("0xH")?, 16).ok()?)
        }
        // A float that has no short decimal form is written as the bits of a double.
        Class::Float => Value::Float(match literal.strip_prefix("0x") {
            Some(bits) => f64::from_bits(u64::from_str_radix(bits, 16).ok()?),
            None => literal.parse().ok()?,
        }),
    };
    Some(Constant {
        name: named.name()?,
        r#type: Type::Number(class, size),
        value,
    })
}
