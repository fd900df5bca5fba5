//! A kernel that has been translated and compiled for the processor. Each is built once.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::sync::OnceLock;

use async_ze_spirv::translate::{self, CpuEntry, Dialect, Entry, Input};
use parking_lot::Mutex;

use super::catalog::Module;
use super::{compiler, pointers, spirv};

pub struct Program {
    pub translation: translate::Program,
    pub function: CpuEntry,
    pub variables: Vec<Variable>,
    /// It holds the function.
    _library: libloading::Library,
}

/// A variable that kernels can write to.
pub struct Variable {
    /// The index of its module among those of a launch.
    pub module: usize,
    pub name: String,
    /// Its place among the translation's globals.
    pub range: Range<usize>,
}

/// The name of a kernel, and the addresses of the zebins that it is linked from.
type Key = (&'static str, Vec<usize>);

impl Program {
    /// The program for the kernel of the first module.
    pub fn of(modules: &[Module]) -> &'static Self {
        static PROGRAMS: Mutex<BTreeMap<Key, &OnceLock<Program>>> = Mutex::new(BTreeMap::new());
        let name = &*modules[0].placed.code().name;
        let zebins = modules
            .iter()
            .map(|module| std::ptr::from_ref(module.placed.zebin).addr());
        // The table is not locked during the build, which would hold up other queues.
        let program: &OnceLock<_> = PROGRAMS
            .lock()
            .entry((name, zebins.collect()))
            .or_insert_with(|| Box::leak(Box::default()));
        program.get_or_init(|| {
            Self::build(name, modules)
                .unwrap_or_else(|error| give_up!("the kernel {name} cannot be run: {error}"))
        })
    }

    pub fn entry(&self) -> &Entry {
        &self.translation.entries()[0]
    }

    fn build(name: &str, modules: &[Module]) -> Result<Self, Box<dyn Error>> {
        let sources_of = |index: usize| {
            modules[index]
                .placed
                .zebin
                .sources
                .iter()
                .map(move |source| (index, source))
        };
        let sources: Vec<_> = (0..modules.len()).flat_map(sources_of).collect();
        let info = modules[0].placed.zebin.kernel_info(name);
        let originals = sources.iter().map(|(_, source)| &*source.spirv);
        let isolated = spirv::isolate(originals, name, info.execution_env.simd_size)?;
        let mut parsed = Vec::new();
        for (spirv, (owner, source)) in isolated.iter().zip(sources) {
            if let Some(spirv) = spirv {
                parsed.push((
                    async_ze_spirv::Module::parse(spirv)?,
                    &source.constants,
                    owner,
                ));
            }
        }
        let inputs: Vec<_> = parsed
            .iter()
            .map(|(module, constants, _)| Input { module, constants })
            .collect();
        let translation = translate::translate(&inputs, Dialect::C)?;

        let mut variables = Vec::new();
        for (input, (module, _, owner)) in parsed.iter().enumerate() {
            let defined = module
                .variables()
                .iter()
                .filter(|variable| !variable.constant);
            for name in defined
                .map(|variable| &variable.name)
                .chain(module.imports())
            {
                let range = translation.globals().find(input, name);
                variables.extend(range.map(|range| Variable {
                    module: *owner,
                    name: name.clone(),
                    range,
                }));
            }
        }

        let path = compiler::compile(&(pointers::PRELUDE.to_owned() + translation.source()))?;
        // SAFETY: generated code has no initialisers, it starts with the prelude, and every entry
        // point has this type.
        unsafe {
            let library = libloading::Library::new(path.as_os_str())?;
            pointers::connect(&library)?;
            let function = *library.get::<CpuEntry>(translation.entries()[0].symbol())?;
            Ok(Self {
                translation,
                function,
                variables,
                _library: library,
            })
        }
    }
}
