//! The debug metadata in LLVM's assembly, which has one node to a line:
//! `!9 = !DIBasicType(name: "uint", size: 32)` or `!5 = !{!6, !10}`.

use std::collections::HashMap;

use regex_lite::Regex;

pub(crate) struct DebugInfo<'a> {
    nodes: HashMap<&'a str, Fields<'a>>,
    /// By the name of a function, the node of each parameter by its number, counted from 1.
    parameters: HashMap<(String, usize), &'a str>,
}

/// Each key with its value. A list has items without keys.
type Fields<'a> = Vec<(&'a str, &'a str)>;

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    info: &'a DebugInfo<'a>,
    pub id: &'a str,
    fields: &'a Fields<'a>,
}

impl<'a> DebugInfo<'a> {
    pub fn parse(assembly: &'a str) -> Self {
        let field =
            Regex::new(r#"(?:(\w+): )?("[^"]*"|[^,]+)(?:, |$)"#).expect("the pattern is valid");
        let node = |line: &'a str| {
            let (id, body) = line
                .split_once(" = ")
                .filter(|(id, _)| id.starts_with('!'))?;
            let (_, inside) = body.strip_suffix([')', '}'])?.split_once(['(', '{'])?;
            let fields = field.captures_iter(inside).map(|found| {
                [1, 2]
                    .map(|group| found.get(group).map_or("", |text| text.as_str()))
                    .into()
            });
            Some((id, fields.collect()))
        };
        let mut info = Self {
            nodes: assembly.lines().filter_map(node).collect(),
            parameters: HashMap::new(),
        };
        let parameter = |id: &&'a str| {
            let variable = info.node(id)?;
            Some((
                (variable.link("scope")?.name()?, variable.number("arg")?),
                *id,
            ))
        };
        info.parameters = info.nodes.keys().filter_map(parameter).collect();
        info
    }

    pub fn node(&self, id: &str) -> Option<Node<'_>> {
        self.nodes.get_key_value(id).map(|(id, fields)| Node {
            info: self,
            id,
            fields,
        })
    }

    /// The enumerations that the source declares outside its functions.
    pub fn enumerations(&self) -> impl Iterator<Item = Node<'_>> {
        let is_own = |node: &Node<'_>| {
            let file = node.link("file").and_then(|file| file.word("filename"));
            node.word("tag") == Some("DW_TAG_enumeration_type")
                && node.word("scope").is_none()
                && !file.is_some_and(|name| name.contains("opencl-c"))
        };
        let unit = (self.nodes.keys().filter_map(|id| self.node(id)))
            .find(|node| node.word("emissionKind").is_some());
        (unit.into_iter().flat_map(|unit| unit.list("enums"))).filter(is_own)
    }

    /// The variable that is a kernel's parameter.
    pub fn parameter(&self, kernel: &str, index: usize) -> Option<Node<'_>> {
        self.node(self.parameters.get(&(kernel.to_owned(), index + 1))?)
    }
}

impl<'a> Node<'a> {
    pub fn word(self, key: &str) -> Option<&'a str> {
        self.fields
            .iter()
            .find(|(other, _)| *other == key)
            .map(|(_, value)| *value)
    }

    pub fn number(self, key: &str) -> Option<usize> {
        self.word(key)?.parse().ok()
    }

    pub fn link(self, key: &str) -> Option<Self> {
        self.info.node(self.word(key)?)
    }

    /// The nodes of the list that `key` links to.
    pub fn list(self, key: &str) -> impl Iterator<Item = Self> {
        self.link(key).into_iter().flat_map(|list| {
            list.fields
                .iter()
                .filter_map(move |(_, id)| list.info.node(id))
        })
    }

    pub fn name(self) -> Option<String> {
        unescape(self.word("name")?)
    }
}

/// A name of LLVM's, which may be in quotes and has a byte beyond ASCII as `\C3`.
pub(crate) fn unescape(name: &str) -> Option<String> {
    let mut parts = name.trim_matches('"').split('\\');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
