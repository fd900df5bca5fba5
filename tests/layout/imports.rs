//! Which files of a crate use which others, by any form of path.
//!
//! A path counts wherever it stands: in a `use` with groups, globs or renames, in a type, in an
//! expression or in a macro. It is followed through re-exports to the file that defines the item.
//! Modules under `#[cfg(test)]` are left out.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree};

/// The segments of a path. A module's own path starts at the crate's root.
type Path = Vec<String>;

/// The files that each file uses. Files are named from the crate's `src`.
pub type Graph = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Module {
    file: String,
    /// The names of the items that the module itself defines.
    items: BTreeSet<String>,
    /// What each imported name stands for.
    aliases: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// The paths of its `use` items, but for those that it only exports again.
    imported: BTreeSet<Path>,
    /// Every other path in the module.
    paths: BTreeSet<Path>,
    /// The types that the module gives inherent methods.
    extended: BTreeSet<Path>,
}

pub struct Crate(BTreeMap<Path, Module>);

impl Crate {
    /// Reads a crate, given what returns the text of a file if there is one.
    pub fn read(source: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut this = Self(BTreeMap::new());
        this.read_file(Vec::new(), "lib.rs", source);
        this
    }

    fn read_file(&mut self, path: Path, file: &str, source: &dyn Fn(&str) -> Option<String>) {
        let parsed = syn::parse_file(&source(file).expect(file)).expect(file);
        self.read_items(path, file, parsed.items, source);
    }

    fn read_items(
        &mut self,
        path: Path,
        file: &str,
        items: Vec<Item>,
        source: &dyn Fn(&str) -> Option<String>,
    ) {
        let mut module = Module {
            file: file.into(),
            ..Module::default()
        };
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Mod(child) => {
                    let path = [&path[..], &[child.ident.to_string()]].concat();
                    let names = [".rs", "/mod.rs"].map(|ending| path.join("/") + ending);
                    match (
                        child.content,
                        names.iter().find(|name| source(name).is_some()),
                    ) {
                        (Some((_, items)), _) => self.read_items(path, file, items, source),
                        (None, name) => self.read_file(path, name.expect(&names[0]), source),
                    }
                }
                Item::Use(import) => {
                    let is_export = !matches!(import.vis, syn::Visibility::Inherited);
                    module.add_use(Vec::new(), &import.tree, is_export);
                }
                item => module.add_item(&item),
            }
        }
        self.0.insert(path, module);
    }

    /// The module that defines the item which `path` names within the module `from`. There is none
    /// for an item of another crate, a local variable or a module.
    fn resolve(&self, from: &[String], path: &[String], depth: usize) -> Option<&Module> {
        let (first, rest) = path.split_first()?;
        let (module, child) = (&self.0[from], [from, &path[..1]].concat());
        match first.as_str() {
            // Globs may import each other without end.
            _ if depth > 16 => None,
            "crate" => self.resolve(&[], rest, depth),
            "self" => self.resolve(from, rest, depth),
            "super" => self.resolve(from.split_last()?.1, rest, depth),
            // A function may share its name with a module. Only the module's name continues.
            _ if self.0.contains_key(&child) && !rest.is_empty() => {
                self.resolve(&child, rest, depth)
            }
            _ if module.items.contains(first) => Some(module),
            _ => match module.aliases.get(first) {
                Some(alias) => self.resolve(from, &[alias, rest].concat(), depth + 1),
                None => (module.globs.iter().filter(|glob| glob[0] != *first))
                    .find_map(|glob| self.resolve(from, &[glob, path].concat(), depth + 4)),
            },
        }
    }

    /// Whether `path` names a module within `from`, even if it names a function too.
    fn is_module(&self, from: &[String], path: &[String]) -> bool {
        let mut module = from.to_vec();
        for segment in path {
            match segment.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => drop(module.pop()),
                _ => module.push(segment.clone()),
            }
        }
        self.0.contains_key(&module)
    }

    fn graph_of<'a>(&'a self, paths: impl Fn(&Path, &'a Module) -> Vec<&'a Path>) -> Graph {
        let mut graph = Graph::new();
        for (from, module) in &self.0 {
            let homes = paths(from, module)
                .into_iter()
                .filter_map(|path| self.resolve(from, path, 0));
            let others = homes
                .map(|home| home.file.clone())
                .filter(|file| *file != module.file);
            graph.entry(module.file.clone()).or_default().extend(others);
        }
        graph
    }

    /// The files whose items each file names.
    pub fn imports(&self) -> Graph {
        self.graph_of(|from, module| {
            let items = module
                .imported
                .iter()
                .filter(|path| !self.is_module(from, path));
            items.chain(&module.paths).collect()
        })
    }

    /// The files whose types each file gives inherent methods.
    pub fn extensions(&self) -> Graph {
        self.graph_of(|_, module| module.extended.iter().collect())
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let text = attribute
            .meta
            .to_token_stream()
            .to_string()
            .replace(' ', "");
        text.starts_with("cfg(test") || text.starts_with("cfg(all(test")
    })
}

impl Module {
    fn add_use(&mut self, mut path: Path, tree: &UseTree, is_export: bool) {
        let (last, name) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use(path, &tree.tree, is_export);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.add_use(path.clone(), tree, is_export));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(tree.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.imported.extend((!is_export).then(|| path.clone()));
        let name = name.unwrap_or_else(|| path[path.len() - 1].clone());
        self.aliases.insert(name, path);
    }

    fn add_item(&mut self, item: &Item) {
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            Item::Union(item) => Some(&item.ident),
            _ => None,
        };
        self.items.extend(name.map(ToString::to_string));
        if let Item::Impl(block) = item
            && let (None, syn::Type::Path(ty)) = (&block.trait_, &*block.self_ty)
        {
            let segments = ty.path.segments.iter();
            (self.extended).insert(segments.map(|segment| segment.ident.to_string()).collect());
        }
        self.add_tokens(item.to_token_stream());
    }

    /// Adds the paths among `tokens`. A `use` within a function counts for the whole module.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let is =
            |token: &TokenTree, sign| matches!(token, TokenTree::Punct(it) if it.as_char() == sign);
        let tokens: Vec<_> = tokens.into_iter().filter(|token| !is(token, '$')).collect();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = &tokens[..at];
            at += 1;
            match token {
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    let tree = tokens[at..].iter().take_while(|token| !is(token, ';'));
                    if let Ok(parsed) = syn::parse2(tree.clone().cloned().collect()) {
                        self.add_use(Vec::new(), &parsed, false);
                        at += tree.count();
                    }
                }
                TokenTree::Ident(first) => {
                    let mut path = vec![first.to_string()];
                    while let [a, b, TokenTree::Ident(next), ..] = &tokens[at..]
                        && is(a, ':')
                        && is(b, ':')
                    {
                        path.push(next.to_string());
                        at += 3;
                    }
                    // A name after one dot is a field or a method. After two it ends a range.
                    let dots = before.iter().rev().take_while(|token| is(token, '.'));
                    self.paths.extend((dots.count() != 1).then_some(path));
                }
                _ => {}
            }
        }
    }
}

/// The sets of files that use each other in a circle.
pub fn circles(graph: &Graph) -> BTreeSet<BTreeSet<&str>> {
    let reach = |start: &str| {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(&graph[start]));
        while let Some(file) = pending.pop() {
            if seen.insert(file.as_str()) {
                pending.extend(&graph[file]);
            }
        }
        seen
    };
    let reached: BTreeMap<_, _> = graph
        .keys()
        .map(|file| (file.as_str(), reach(file)))
        .collect();
    let circle = |(file, others): (&&str, &BTreeSet<_>)| {
        let others = others.iter().copied();
        others
            .filter(|other| reached[other].contains(file))
            .collect()
    };
    let circles = reached.iter().map(circle);
    circles
        .filter(|files: &BTreeSet<_>| !files.is_empty())
        .collect()
}
