//! The call graph, and what each function uses that shows in a kernel's signature.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use spirv::{Op, StorageClass};

use super::{Declarations, InstructionSet};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::limits::{self, Budget};

#[derive(Default)]
pub(super) struct Uses {
    callees: BTreeSet<Id>,
    pub local_variables: BTreeSet<Id>,
    /// The variables in global and constant memory that it names.
    pub program_variables: BTreeSet<Id>,
    pub prints: bool,
}

/// What each function uses by itself. No function in it reaches itself.
pub(super) struct CallGraph(BTreeMap<Id, Uses>);

impl CallGraph {
    pub fn new(module: &Declarations, budget: &Budget) -> Result<Self> {
        let mut graph = BTreeMap::new();
        for (&id, function) in &module.functions {
            let mut uses = Uses::default();
            for inst in module.body(function) {
                uses.add(module, inst, 0, budget)?;
            }
            graph.insert(id, uses);
        }
        let graph = Self(graph);
        let mut heights = BTreeMap::new();
        for &id in graph.0.keys() {
            graph.height(module, id, 0, &mut heights)?;
        }
        Ok(graph)
    }

    /// The longest chain of calls from `id`. `None` in `heights` marks the chain being walked.
    fn height(
        &self,
        module: &Declarations,
        id: Id,
        depth: usize,
        heights: &mut BTreeMap<Id, Option<usize>>,
    ) -> Result<usize> {
        module.function(id)?;
        let known = heights.get(&id).copied();
        if known == Some(None) {
            let name = module
                .name(id)
                .map_or_else(|| format!("%{id}"), |name| format!("{name:?}"));
            return Err(invalid!(
                "function {name} is recursive, which kernels may not be"
            ));
        }
        if depth + known.flatten().unwrap_or(0) > limits::NESTING {
            return Err(unsupported!(
                "calls nest more than {} deep",
                limits::NESTING
            ));
        }
        if let Some(Some(height)) = known {
            return Ok(height);
        }
        heights.insert(id, None);
        let mut height = 0;
        for &callee in &self.0[&id].callees {
            height = height.max(1 + self.height(module, callee, depth + 1, heights)?);
        }
        heights.insert(id, Some(height));
        Ok(height)
    }

    /// What `root` and all that it calls use.
    pub fn reach(&self, root: Id, budget: &Budget) -> Result<Uses> {
        let mut all = Uses::default();
        let mut seen = HashSet::from([root]);
        let mut pending = vec![root];
        while let Some(uses) = pending.pop().and_then(|id| self.0.get(&id)) {
            let variables = uses.local_variables.len() + uses.program_variables.len();
            budget.spend(16 * (1 + uses.callees.len() + variables))?;
            all.prints |= uses.prints;
            all.local_variables.extend(&uses.local_variables);
            all.program_variables.extend(&uses.program_variables);
            pending.extend(uses.callees.iter().filter(|&&callee| seen.insert(callee)));
        }
        Ok(all)
    }
}

impl Uses {
    fn add(
        &mut self,
        module: &Declarations,
        inst: Instruction<'_>,
        depth: usize,
        budget: &Budget,
    ) -> Result<()> {
        let Ok(op) = inst.op() else { return Ok(()) };
        match (op, inst.operands) {
            (Op::FunctionCall, &[_, _, callee, ..]) => {
                self.callees.insert(callee);
            }
            (Op::ExtInst, &[_, _, set, number, ..]) => {
                self.prints |= number == spirv::OpenclStd100Op::printf as u32
                    && module.instruction_sets.get(&set) == Some(&InstructionSet::OpenCl);
            }
            _ => {}
        }
        for &id in pointer_operands(op, inst) {
            budget.spend(8)?;
            if let Some(variable) = module.variables.get(&id) {
                match variable.class {
                    StorageClass::Workgroup => self.local_variables.insert(id),
                    StorageClass::CrossWorkgroup | StorageClass::UniformConstant => {
                        self.program_variables.insert(id)
                    }
                    _ => false,
                };
            } else if let Some(constant) = module.constants.get(&id) {
                let inner = Instruction::at(&module.words, constant.position)?;
                if inner.op()? == Op::SpecConstantOp && depth < limits::NESTING {
                    self.add(module, inner, depth + 1, budget)?;
                }
            }
        }
        Ok(())
    }
}

/// The operands that can be pointers. Literals are left out, as one could equal a variable's id.
fn pointer_operands(op: Op, inst: Instruction<'_>) -> &[u32] {
    let (start, count) = match op {
        Op::Store | Op::CopyMemory | Op::CopyMemorySized => (0, 2),
        Op::AtomicStore | Op::AtomicFlagClear | Op::ReturnValue => (0, 1),
        Op::Load | Op::CompositeExtract | Op::GenericCastToPtrExplicit => (2, 1),
        Op::CompositeInsert | Op::VectorShuffle => (2, 2),
        Op::ExtInst => (4, 3),
        Op::SpecConstantOp => (3, 2),
        Op::Switch | Op::BranchConditional | Op::Line | Op::LoopMerge | Op::Variable => (0, 0),
        Op::SelectionMerge | Op::LifetimeStart | Op::LifetimeStop => (0, 0),
        _ if (Op::SampledImage as u32..=Op::ImageQuerySamples as u32).contains(&(op as u32)) => {
            (0, 0)
        }
        _ => (2, usize::MAX),
    };
    let rest = inst.rest(start);
    &rest[..count.min(rest.len())]
}
