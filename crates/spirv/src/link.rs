//! Resolves imports between the modules of a program (C31).

use std::borrow::Cow;
use std::collections::HashMap;

use spirv::LinkageType;

use crate::binary::Id;
use crate::error::{Result, invalid};
use crate::read::Declarations;
use crate::{Input, Module};

/// A function or variable: the index of its module, and its id there.
pub(crate) type Symbol = (usize, Id);

/// The definition that stands for each import that has one, and for each repeated `LinkOnceODR` one.
pub(crate) struct Definitions(HashMap<Symbol, Symbol>);

impl Definitions {
    pub fn new(modules: &[&Declarations]) -> Result<Self> {
        let mut definitions = HashMap::new();
        let mut exports: HashMap<&str, Vec<Symbol>> = HashMap::new();
        let mut shared: HashMap<&str, Symbol> = HashMap::new();
        for symbol @ (index, id) in symbols(modules) {
            let decorations = modules[index].decorations(id);
            let Some(name) = decorations.export() else {
                continue;
            };
            if matches!(decorations.linkage, Some((_, LinkageType::LinkOnceODR))) {
                let first = *shared.entry(name).or_insert(symbol);
                if first != symbol {
                    definitions.insert(symbol, first);
                    continue;
                }
            }
            exports.entry(name).or_default().push(symbol);
        }
        for symbol @ (index, id) in symbols(modules) {
            let Some(name) = modules[index].decorations(id).import() else {
                continue;
            };
            match exports.get(name).map(Vec::as_slice) {
                None => {}
                Some(&[definition]) => drop(definitions.insert(symbol, definition)),
                Some(_) => {
                    return Err(invalid!(
                        "{name:?} is imported, and several modules export it"
                    ));
                }
            }
        }
        Ok(Self(definitions))
    }

    pub fn of(&self, symbol: Symbol) -> Symbol {
        self.0.get(&symbol).copied().unwrap_or(symbol)
    }
}

/// Every function and variable of the modules.
pub(crate) fn symbols(modules: &[&Declarations]) -> impl Iterator<Item = Symbol> {
    modules.iter().enumerate().flat_map(|(index, module)| {
        let ids = module.functions.keys().chain(module.variables.keys());
        ids.map(move |&id| (index, id))
    })
}

/// The module with its specialisation constants set.
pub(crate) fn specialize<'a>(&Input { module, constants }: &Input<'a>) -> Result<Cow<'a, Module>> {
    if constants.is_empty() {
        return Ok(Cow::Borrowed(module));
    }
    let known = module.spec_constants();
    if let Some((id, _)) = constants
        .iter()
        .find(|(id, _)| known.binary_search_by_key(id, |c| c.id).is_err())
    {
        return Err(invalid!("the module has no specialisation constant {id}"));
    }
    Module::specialized(module.declarations.words.clone(), constants).map(Cow::Owned)
}
