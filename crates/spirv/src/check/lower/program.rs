//! What the kernels of a program share: its modules, its variables and its files' names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use spirv::{ExecutionMode, Op as Spv, StorageClass};

use super::Lowerer;
use crate::binary::{HEADER_WORDS, Id, Instruction};
use crate::check::ir::{Kind, Object, Part};
use crate::error::{Result, unsupported};
use crate::limits::{self, Budget};
use crate::link::{Definitions, Symbol, symbols};
use crate::read::{Declarations, Member};

/// The largest alignment that any type has.
pub(super) const MAX_ALIGN: u64 = 128;

/// A variable in global or constant memory.
pub(in crate::check) struct ProgramVariable {
    pub object: Object,
    /// The name by which the host finds it. No two variables have the same.
    pub symbol: Option<String>,
    pub is_exported: bool,
    /// Its first bytes. The others are zeros.
    pub bytes: Vec<u8>,
    /// Whether its initial value has an address in it, which `bytes` lacks.
    pub holds_address: bool,
}

pub(in crate::check) struct Program<'a> {
    pub(super) modules: Vec<&'a Declarations>,
    pub(super) definitions: Definitions,
    pub variables: Vec<ProgramVariable>,
    pub(super) indices: HashMap<Symbol, usize>,
    /// The last part of each string, which lines take for the name of a file.
    pub(super) files: HashMap<Symbol, Arc<str>>,
    modes: HashMap<Symbol, Vec<u32>>,
}

impl<'a> Program<'a> {
    pub fn new(modules: Vec<&'a Declarations>, budget: &Budget) -> Result<Self> {
        let mut program = Self {
            definitions: Definitions::new(&modules)?,
            modules,
            variables: Vec::new(),
            indices: HashMap::new(),
            files: HashMap::new(),
            modes: HashMap::new(),
        };
        for index in 0..program.modules.len() {
            program.read_preamble(index)?;
        }
        let defined = program.declare_variables()?;
        let mut contents = Vec::new();
        let mut lowerer = Lowerer::new(&program, None, budget);
        for (module, id) in defined {
            lowerer.enter(module);
            let (variable, mut content) = (lowerer.module.variables[&id], Content::default());
            if let Some(value) = variable.initializer {
                lowerer.initialize(value, variable.pointee, 0, &mut content, 0)?;
            }
            contents.push(content);
        }
        for (variable, content) in program.variables.iter_mut().zip(contents) {
            (variable.bytes, variable.holds_address) = (content.bytes, content.holds_address);
        }
        Ok(program)
    }

    fn read_preamble(&mut self, index: usize) -> Result<()> {
        let (words, mut position) = (&self.modules[index].words, HEADER_WORDS);
        while position < words.len() {
            let inst = Instruction::at(words, position)?;
            position = inst.end();
            match inst.op() {
                Ok(Spv::Function) => break,
                Ok(Spv::String) if let Ok((path, _)) = inst.string(1) => {
                    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
                    self.files
                        .insert((index, inst.word(0)?), printable(name).into());
                }
                Ok(Spv::ExecutionMode | Spv::ExecutionModeId) => {
                    let modes = self.modes.entry((index, inst.word(0)?)).or_default();
                    modes.push(inst.word(1)?);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Lists the variables, still without their contents, and returns the symbol of each.
    fn declare_variables(&mut self) -> Result<Vec<Symbol>> {
        let (mut defined, mut names, mut total) = (Vec::new(), HashSet::new(), 0);
        for symbol @ (index, id) in symbols(&self.modules) {
            let (module, decorations) = (self.modules[index], self.modules[index].decorations(id));
            let Some(variable) = module.variables.get(&id) else {
                continue;
            };
            let is_constant = variable.class == StorageClass::UniformConstant;
            if !(is_constant || variable.class == StorageClass::CrossWorkgroup)
                || self.definitions.of(symbol) != symbol
                || decorations.import().is_some()
                || decorations.built_in.is_some()
            {
                continue;
            }
            let kind = Kind::Variable(defined.len(), is_constant);
            let mut object = super::memory::describe(module, kind, id, variable.pointee)?;
            // With this, the alignment of any access depends on its offset alone.
            object.align = (object.align).max(object.size.next_power_of_two().min(MAX_ALIGN));
            total += object.size;
            if total > limits::GLOBAL_BYTES {
                return Err(unsupported!(
                    "the program-scope variables take more than {} bytes",
                    limits::GLOBAL_BYTES
                ));
            }
            let symbol_name = module.name(id).map(|name| {
                let mut unique = name.to_owned();
                while !names.insert(unique.clone()) {
                    unique = format!("{unique}.{}", defined.len());
                }
                unique
            });
            self.indices.insert(symbol, defined.len());
            defined.push(symbol);
            self.variables.push(ProgramVariable {
                object,
                symbol: symbol_name,
                is_exported: decorations.export().is_some(),
                bytes: Vec::new(),
                holds_address: false,
            });
        }
        Ok(defined)
    }

    /// Whether a kernel lets a compiler fuse its arithmetic. This refuses any execution mode that a
    /// checked kernel can't keep.
    pub fn may_contract(&self, kernel: Symbol) -> Result<bool> {
        use ExecutionMode::*;
        let mut may_contract = true;
        for &number in self.modes.get(&kernel).into_iter().flatten() {
            match ExecutionMode::from_u32(number) {
                Some(ContractionOff) => may_contract = false,
                Some(
                    LocalSize | LocalSizeId | SubgroupSize | LocalSizeHint | LocalSizeHintId
                    | VecTypeHint,
                ) => {}
                Some(mode) => return Err(unsupported!("it has the execution mode {mode:?}")),
                None => return Err(unsupported!("it has the execution mode {number}")),
            }
        }
        Ok(may_contract)
    }
}

/// A name from a module, without the characters that could disturb a terminal or a log.
pub(super) fn printable(name: &str) -> String {
    name.escape_debug().to_string()
}

/// The initial value of a variable, as far as it is written.
#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    holds_address: bool,
}

impl Lowerer<'_> {
    /// Writes a constant into `content`, member by member, so that a table may be of any size.
    fn initialize(
        &mut self,
        id: Id,
        ty: Id,
        at: u64,
        content: &mut Content,
        depth: usize,
    ) -> Result<()> {
        self.budget.spend(8)?;
        if let Some(members) = self.module.members(id, ty, depth)? {
            return members
                .into_iter()
                .try_for_each(|Member { id, ty, offset }| {
                    self.initialize(id, ty, at + offset, content, depth + 1)
                });
        }
        let parts = self.operand(id)?.parts;
        let parts = self.typed(ty, parts)?.parts;
        for (leaf, part) in self.leaves(ty)?.iter().zip(parts) {
            let size = leaf.ty.element().bytes() as usize;
            let places = ((at + leaf.offset) as usize..).step_by(size);
            for (lane, at) in self.f.lanes(part).into_iter().zip(places) {
                match (self.f.bits(lane), leaf.part) {
                    (Some(0), _) => {}
                    (Some(_), Part::Data) if at > limits::MODULE_BYTES => {
                        return Err(unsupported!(
                            "a variable has an initial value past its first {} bytes",
                            limits::MODULE_BYTES
                        ));
                    }
                    (Some(bits), Part::Data) => {
                        let length = content.bytes.len().max(at + size);
                        self.budget.spend(length - content.bytes.len())?;
                        content.bytes.resize(length, 0);
                        content.bytes[at..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                    }
                    _ => content.holds_address = true,
                }
            }
        }
        Ok(())
    }
}
