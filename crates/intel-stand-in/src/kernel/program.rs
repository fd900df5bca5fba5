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
        let (owners, sources): (Vec<_>, Vec<_>) = (0..modules.len()).flat_map(sources_of).unzip();
        let simd_size = modules[0]
            .placed
            .zebin
            .kernel_info(name)
            .execution_env
            .simd_size;
        let isolated =
            spirv::isolate(sources.iter().map(|source| &*source.spirv), name, simd_size)?;
        let parsed = isolated
            .iter()
            .map(|spirv| async_ze_spirv::Module::parse(spirv))
            .collect::<Result<Vec<_>, _>>()?;
        let inputs: Vec<_> = parsed
            .iter()
            .zip(sources)
            .map(|(module, source)| Input {
                module,
                constants: &source.constants,
            })
            .collect();
        let translation = translate::translate(&inputs, Dialect::C)?;

        let mut variables = Vec::new();
        for (input, module) in parsed.iter().enumerate() {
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
                    module: owners[input],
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
