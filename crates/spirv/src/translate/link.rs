//! Resolves imports between modules, and gives each program-scope variable its place (C31).

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use spirv::{LinkageType, StorageClass};

use super::abi::ALIGNMENT;
use crate::Module;
use crate::binary::Id;
use crate::error::{Result, invalid, unsupported};
use crate::limits;
use crate::read::Declarations;

/// A function or variable: the index of its module, and its id there.
pub(super) type Symbol = (usize, Id);

pub(super) struct Linked<'a> {
    pub modules: Vec<&'a Declarations>,
    /// The definition that stands for each import, and for each repeated `LinkOnceODR` one.
    definitions: HashMap<Symbol, Symbol>,
    pub variables: BTreeMap<Symbol, Range<u64>>,
    pub constant_end: u64,
    pub size: u64,
}

impl<'a> Linked<'a> {
    pub fn new(modules: &[&'a Module]) -> Result<Self> {
        let mut linked = Self {
            modules: modules.iter().map(|module| &module.declarations).collect(),
            definitions: HashMap::new(),
            variables: BTreeMap::new(),
            constant_end: 0,
            size: 0,
        };
        linked.resolve_imports(modules)?;
        linked.place(StorageClass::UniformConstant)?;
        linked.constant_end = linked.size;
        linked.place(StorageClass::CrossWorkgroup)?;
        Ok(linked)
    }

    pub fn definition(&self, symbol: Symbol) -> Symbol {
        self.definitions.get(&symbol).copied().unwrap_or(symbol)
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<'a> {
        self.modules
            .clone()
            .into_iter()
            .enumerate()
            .flat_map(|(index, module)| {
                module
                    .functions
                    .keys()
                    .chain(module.variables.keys())
                    .map(move |&id| (index, id))
            })
    }

    fn resolve_imports(&mut self, modules: &[&'a Module]) -> Result<()> {
        let mut exports: HashMap<&str, Vec<Symbol>> = HashMap::new();
        let mut shared: HashMap<&str, Symbol> = HashMap::new();
        for symbol @ (index, id) in self.symbols() {
            let decorations = self.modules[index].decorations(id);
            let Some(name) = decorations.export() else {
                continue;
            };
            if matches!(decorations.linkage, Some((_, LinkageType::LinkOnceODR))) {
                let first = *shared.entry(name).or_insert(symbol);
                if first != symbol {
                    self.definitions.insert(symbol, first);
                    continue;
                }
            }
            exports.entry(name).or_default().push(symbol);
        }
        for name in modules.iter().flat_map(|module| module.imports()) {
            match exports.get(name.as_str()).map_or(0, Vec::len) {
                1 => {}
                0 => return Err(invalid!("{name:?} is imported, but no module exports it")),
                _ => {
                    return Err(invalid!(
                        "{name:?} is imported, and several modules export it"
                    ));
                }
            }
        }
        for symbol @ (index, id) in self.symbols() {
            let import = self.modules[index].decorations(id).import();
            if let Some(definitions) = import.and_then(|name| exports.get(name)) {
                self.definitions.insert(symbol, definitions[0]);
            }
        }
        Ok(())
    }

    fn place(&mut self, class: StorageClass) -> Result<()> {
        for symbol @ (index, id) in self.symbols() {
            let module = self.modules[index];
            let Some(variable) = module.variables.get(&id) else {
                continue;
            };
            if variable.class != class
                || self.definition(symbol) != symbol
                || module.decorations(id).built_in.is_some()
            {
                continue;
            }
            let (size, align) = module.storage(id, variable.pointee)?;
            let start = self.size.next_multiple_of(checked_alignment(align)?);
            self.size = start + size;
            if self.size > limits::GLOBAL_BYTES {
                return Err(unsupported!(
                    "the program-scope variables take more than {} bytes",
                    limits::GLOBAL_BYTES
                ));
            }
            self.variables.insert(symbol, start..self.size);
        }
        Ok(())
    }
}

pub(super) fn checked_alignment(align: u64) -> Result<u64> {
    if align > ALIGNMENT as u64 {
        return Err(unsupported!(
            "a variable is aligned to {align} bytes; the limit is {ALIGNMENT}"
        ));
    }
    Ok(align)
}
