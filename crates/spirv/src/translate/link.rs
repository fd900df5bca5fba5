//! A program whose imports are all resolved, with a place for each program-scope variable.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use spirv::StorageClass;

use super::abi::ALIGNMENT;
use crate::Module;
use crate::error::{Result, invalid, unsupported};
use crate::limits;
pub(super) use crate::link::Symbol;
use crate::link::{Definitions, symbols};
use crate::read::Declarations;

pub(super) struct Linked<'a> {
    pub modules: Vec<&'a Declarations>,
    definitions: Definitions,
    pub variables: BTreeMap<Symbol, Range<u64>>,
    pub constant_end: u64,
    pub size: u64,
}

impl<'a> Linked<'a> {
    pub fn new(modules: &[&'a Module]) -> Result<Self> {
        let exports: HashSet<_> = modules.iter().flat_map(|module| module.exports()).collect();
        let mut imports = modules.iter().flat_map(|module| module.imports());
        if let Some(name) = imports.find(|name| !exports.contains(name)) {
            return Err(invalid!("{name:?} is imported, but no module exports it"));
        }
        let modules: Vec<_> = modules.iter().map(|module| &module.declarations).collect();
        let mut linked = Self {
            definitions: Definitions::new(&modules)?,
            modules,
            variables: BTreeMap::new(),
            constant_end: 0,
            size: 0,
        };
        linked.place(StorageClass::UniformConstant)?;
        linked.constant_end = linked.size;
        linked.place(StorageClass::CrossWorkgroup)?;
        Ok(linked)
    }

    pub fn definition(&self, symbol: Symbol) -> Symbol {
        self.definitions.of(symbol)
    }

    fn place(&mut self, class: StorageClass) -> Result<()> {
        for symbol @ (index, id) in symbols(&self.modules) {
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
