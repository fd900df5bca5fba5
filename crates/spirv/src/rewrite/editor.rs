//! A module that is being rewritten, and what passes share: ids, declarations and removal.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use spirv::{Capability, Op};

use super::Need;
use super::decode::decode;
use crate::Input;
use crate::binary::{self, Id};
use crate::error::{Result, invalid, unsupported};
use crate::limits::Budget;
use crate::read::types::Layout;
use crate::read::{Declarations, InstructionSet};

/// The steps that a new instruction costs, which allows about a million of them.
const NEW_INSTRUCTION_STEPS: usize = 256;

pub(super) struct Editor {
    /// Each instruction has the operands that the grammar requires of it, but an id among them may
    /// name anything or nothing.
    pub module: dr::Module,
    /// The module as it was loaded, with its constants specialised. It lacks what passes added.
    pub original: Declarations,
    /// The functions and global declarations that the target cannot have.
    pub rejected: BTreeMap<Id, Need>,
    value_types: HashMap<Id, Id>,
    /// The types and constants that [`declare`](Self::declare) uses again, by their definitions.
    declared: HashMap<Instruction, Id>,
    budget: Budget,
}

impl Editor {
    pub fn load(input: &Input<'_>) -> Result<Self> {
        Self::from_words(input.module.declarations.words.clone(), input.constants)
    }

    /// Loads the module as it now is, so that later passes know the types and values that earlier
    /// ones added. Nothing may have been rejected yet.
    pub fn reload(self, constants: &[(u32, u64)]) -> Result<Self> {
        Self::from_words(binary::words(&self.write()?)?, constants)
    }

    fn from_words(words: Vec<u32>, constants: &[(u32, u64)]) -> Result<Self> {
        let original = Declarations::read(words, constants)?;
        let budget = Budget::new();
        let (module, value_types) = decode(&original, &budget)?;
        let is_shared = |inst: &&Instruction| {
            use Op::*;
            matches!(
                inst.class.opcode,
                TypeVoid
                    | TypeBool
                    | TypeInt
                    | TypeFloat
                    | TypeVector
                    | TypePointer
                    | TypeFunction
                    | Constant
            )
        };
        let declared = (module.types_global_values.iter().filter(is_shared))
            .filter_map(|inst| {
                let mut definition = inst.clone();
                let id = definition.result_id.take()?;
                Some((definition, id))
            })
            .collect();
        Ok(Self {
            module,
            original,
            rejected: BTreeMap::new(),
            value_types,
            declared,
            budget,
        })
    }

    /// The module's bytes, in the host's order.
    pub fn write(&self) -> Result<Vec<u8>> {
        let mut words = self
            .module
            .header
            .as_ref()
            .map(Assemble::assemble)
            .unwrap_or_default();
        for inst in self.module.all_inst_iter() {
            let start = words.len();
            inst.assemble_into(&mut words);
            if words.len() - start > usize::from(u16::MAX) {
                return Err(unsupported!("an Op{} would be too long", inst.class.opname));
            }
        }
        Ok(words.into_iter().flat_map(u32::to_ne_bytes).collect())
    }

    pub fn header(&mut self) -> &mut dr::ModuleHeader {
        self.module.header.as_mut().expect("the decoder sets it")
    }

    /// Counts work that can grow faster than the module against the limit on steps.
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.budget.spend(steps)
    }

    /// An id for a new instruction, which counts against the limit on steps.
    pub fn new_id(&mut self) -> Result<Id> {
        self.spend(NEW_INSTRUCTION_STEPS)?;
        let bound = &mut self.header().bound;
        let id = *bound;
        *bound = id
            .checked_add(1)
            .ok_or_else(|| unsupported!("the module has no ids left"))?;
        Ok(id)
    }

    /// A type or constant. A new one follows all other declarations.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Result<Id> {
        let definition = Instruction::new(op, ty, None, operands);
        if let Some(id) = self.declared.get(&definition) {
            return Ok(*id);
        }
        let id = self.new_id()?;
        self.module.types_global_values.push(Instruction {
            result_id: Some(id),
            ..definition.clone()
        });
        self.declared.insert(definition, id);
        Ok(id)
    }

    /// The integer type of 32 or 64 bits, or of a width that the module already has.
    pub fn integer_type(&mut self, bits: u32) -> Result<Id> {
        let before = self.declared.len();
        let ty = self.declare(Op::TypeInt, None, vec![bits.into(), 0u32.into()])?;
        if bits == 64 && self.declared.len() > before {
            self.add_capability(Capability::Int64);
        }
        Ok(ty)
    }

    /// A constant of the integer type of 32 or 64 bits.
    pub fn integer(&mut self, bits: u32, value: u64) -> Result<Id> {
        let ty = self.integer_type(bits)?;
        self.declare(Op::Constant, Some(ty), vec![number(bits, value)])
    }

    /// The type of a value of the original module.
    pub fn type_of(&self, value: Id) -> Result<Id> {
        (self.value_types.get(&value).copied()).ok_or_else(|| invalid!("%{value} is not a value"))
    }

    /// The layout of that type.
    pub fn layout_of(&self, value: Id) -> Result<&Layout> {
        self.original.types.get(self.type_of(value)?)
    }

    /// The bits of a scalar constant of the original module, unless it is computed from others.
    pub fn constant(&self, id: Id) -> Option<u64> {
        self.original.constants.get(&id)?.bits
    }

    /// Notes that the target cannot have a function or a global declaration.
    pub fn reject(&mut self, id: Id, need: Need) {
        self.rejected.entry(id).or_insert(need);
    }

    pub fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.module.capabilities.iter().filter_map(capability)
    }

    pub fn add_capability(&mut self, added: Capability) {
        if !self.capabilities().any(|other| other == added) {
            let inst = Instruction::new(Op::Capability, None, None, vec![added.into()]);
            self.module.capabilities.push(inst);
        }
    }

    pub fn retain_capabilities(&mut self, keep: impl Fn(Capability) -> bool) {
        self.module
            .capabilities
            .retain(|inst| capability(inst).is_none_or(&keep));
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.module
            .extensions
            .iter()
            .any(|inst| text(inst, 0) == Some(name))
    }

    pub fn add_extension(&mut self, name: &str) {
        if !self.has_extension(name) {
            let inst = Instruction::new(Op::Extension, None, None, vec![name.into()]);
            self.module.extensions.push(inst);
        }
    }

    /// Replaces each instruction in the blocks of each function with those that `replace` appends.
    /// That is also given the function's id.
    pub fn replace_code(
        &mut self,
        mut replace: impl FnMut(&mut Self, Id, Instruction, &mut Vec<Instruction>) -> Result<()>,
    ) -> Result<()> {
        let mut functions = take(&mut self.module.functions);
        for function in &mut functions {
            let id = function.def_id().unwrap_or_default();
            for block in &mut function.blocks {
                for inst in take(&mut block.instructions) {
                    replace(self, id, inst, &mut block.instructions)?;
                }
            }
        }
        self.module.functions = functions;
        Ok(())
    }

    /// Removes the definitions of these ids, with their names, decorations and entry points.
    pub fn remove(&mut self, mut ids: HashSet<Id>) {
        let module = &mut self.module;
        let is_removed =
            |function: &dr::Function| function.def_id().is_some_and(|id| ids.contains(&id));
        let functions: Vec<_> = module.functions.extract_if(.., |f| is_removed(f)).collect();
        ids.extend(
            (functions.iter().flat_map(dr::Function::all_inst_iter))
                .filter_map(|inst| inst.result_id),
        );

        let is_kept = |operand: &Operand| operand.id_ref_any().is_none_or(|id| !ids.contains(&id));
        module
            .entry_points
            .retain(|inst| is_kept(&inst.operands[1]));
        let groups =
            (module.annotations.iter_mut()).filter(|inst| inst.class.opcode == Op::GroupDecorate);
        for list in module.entry_points.iter_mut().chain(groups) {
            // Neither list loses its first operand, so each keeps to the grammar.
            let rest = list.operands.split_off(1);
            list.operands.extend(rest.into_iter().filter(is_kept));
        }
        for inst in &mut module.annotations {
            if inst.class.opcode == Op::GroupMemberDecorate {
                let members = inst.operands.split_off(1);
                inst.operands.extend(
                    members
                        .chunks(2)
                        .filter(|pair| is_kept(&pair[0]))
                        .flatten()
                        .cloned(),
                );
            }
        }
        let blocks = module
            .functions
            .iter_mut()
            .flat_map(|function| &mut function.blocks);
        for block in blocks {
            block
                .instructions
                .retain(|inst| inst.result_id.is_none_or(|id| !ids.contains(&id)));
        }
        for section in [
            &mut module.ext_inst_imports,
            &mut module.execution_modes,
            &mut module.debug_names,
            &mut module.annotations,
            &mut module.types_global_values,
        ] {
            section.retain(|inst| match inst.result_id {
                Some(id) => !ids.contains(&id),
                None => inst.operands.iter().all(is_kept),
            });
        }
        self.declared.retain(|_, id| !ids.contains(id));
    }

    /// Whether an instruction is of a set that changes no result, such as debug information.
    pub fn is_non_semantic(&self, inst: &Instruction) -> bool {
        extended_set(inst).and_then(|set| self.original.instruction_sets.get(&set))
            == Some(&InstructionSet::Ignored)
    }

    /// Removes the sets that change no result and whose names start with `prefix`, with all their
    /// instructions.
    pub fn remove_non_semantic(&mut self, prefix: &str) {
        let sets: HashSet<Id> = (self.module.ext_inst_imports.iter())
            .filter(|inst| text(inst, 0).is_some_and(|name| name.starts_with(prefix)))
            .filter_map(|inst| inst.result_id)
            .filter(|id| self.original.instruction_sets.get(id) == Some(&InstructionSet::Ignored))
            .collect();
        let members = (self.module.all_inst_iter())
            .filter(|inst| extended_set(inst).is_some_and(|set| sets.contains(&set)))
            .filter_map(|inst| inst.result_id);
        self.remove(members.chain(sets.iter().copied()).collect());
        self.module.extensions.retain(|inst| {
            !matches!(
                text(inst, 0),
                Some("SPV_KHR_non_semantic_info" | "SPV_KHR_relaxed_extended_instruction")
            )
        });
    }
}

/// The id that is an instruction's operand at `index`. Its result and result type don't count.
pub(super) fn id(inst: &Instruction, index: usize) -> Result<Id> {
    (inst.operands.get(index).and_then(Operand::id_ref_any))
        .ok_or_else(|| invalid!("an Op{} lacks an operand", inst.class.opname))
}

/// Every id that an instruction refers to.
pub(super) fn references(inst: &Instruction) -> impl Iterator<Item = Id> {
    (inst.result_type.into_iter()).chain(inst.operands.iter().filter_map(Operand::id_ref_any))
}

/// The string that is an instruction's operand at `index`.
pub(super) fn text(inst: &Instruction, index: usize) -> Option<&str> {
    match inst.operands.get(index)? {
        Operand::LiteralString(text) => Some(text),
        _ => None,
    }
}

/// The literal of a constant whose type has this many bits.
pub(super) fn number(bits: u32, value: u64) -> Operand {
    if bits == 64 {
        value.into()
    } else {
        (value as u32).into()
    }
}

fn capability(inst: &Instruction) -> Option<Capability> {
    match inst.operands[..] {
        [Operand::Capability(capability)] => Some(capability),
        _ => None,
    }
}

fn extended_set(inst: &Instruction) -> Option<Id> {
    matches!(
        inst.class.opcode,
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR
    )
    .then(|| inst.operands[0].id_ref_any())?
}
