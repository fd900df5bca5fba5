//! Older forms of the shuffles within a sub-group.
//!
//! Before 1.3 they are those of `SPV_INTEL_subgroups`, which Intel's drivers and the embedded one take.

use rspirv::dr::{Instruction, Operand};
use spirv::{BuiltIn, Capability, Decoration, LinkageType, Op, Scope, StorageClass};

use crate::binary::Id;
use crate::error::Result;
use crate::read::types::Shape;
use crate::rewrite::code::Code;
use crate::rewrite::editor::{Editor, id};

/// What the shuffles that were appended need the module to declare.
#[derive(Default)]
pub(super) struct Shuffles {
    uses_extension: bool,
    uses_core: bool,
    /// The variable that holds a work-item's index in its sub-group.
    lane: Option<Id>,
}

/// Whether a broadcast's index is not a constant, as it had to be before 1.5.
pub(super) fn has_dynamic_index(editor: &Editor, inst: &Instruction) -> Result<bool> {
    Ok(!editor.original.constants.contains_key(&id(inst, 2)?))
}

impl Shuffles {
    /// Appends a broadcast as a shuffle, which takes any index. A quad's broadcast has no such form.
    pub fn for_broadcast(&mut self, code: &mut Code<'_>, ty: Id, inst: &Instruction) -> bool {
        if inst.class.opcode != Op::GroupNonUniformBroadcast {
            return false;
        }
        self.uses_core = true;
        code.push(Instruction::new(
            Op::GroupNonUniformShuffle,
            Some(ty),
            inst.result_id,
            inst.operands.clone(),
        ));
        true
    }

    /// Appends a shuffle or a broadcast of numbers in a sub-group, and says whether it is one.
    pub fn with_extension(
        &mut self,
        code: &mut Code<'_>,
        ty: Id,
        inst: &Instruction,
    ) -> Result<bool> {
        let (scope, value, mut index) = (id(inst, 0)?, id(inst, 1)?, id(inst, 2)?);
        let types = &code.editor.original.types;
        let (scalar, lanes) = match types.get(ty)?.shape {
            Shape::Vector { element, lanes } => (element, Some(lanes)),
            _ => (ty, None),
        };
        if code.is_constant
            || code.editor.constant(scope) != Some(Scope::Subgroup as u64)
            || !matches!(types.get(scalar)?.shape, Shape::Number(_))
        {
            return Ok(false);
        }
        self.uses_extension = true;
        let word = code.editor.integer_type(32)?;
        if code.editor.type_of(index)? != word {
            index = code.apply(Op::UConvert, word, &[index])?;
        }
        let (op, step) = match inst.class.opcode {
            Op::GroupNonUniformShuffleXor => (Op::SubgroupShuffleXorINTEL, None),
            Op::GroupNonUniformShuffleUp => (Op::SubgroupShuffleINTEL, Some(Op::ISub)),
            Op::GroupNonUniformShuffleDown => (Op::SubgroupShuffleINTEL, Some(Op::IAdd)),
            _ => (Op::SubgroupShuffleINTEL, None),
        };
        if let Some(step) = step {
            let variable = self.lane_variable(code.editor)?;
            let lane = code.apply(Op::Load, word, &[variable])?;
            index = code.apply(step, word, &[lane, index])?;
        }
        let Some(lanes) = lanes else {
            return code.apply(op, ty, &[value, index]).map(|_| true);
        };
        // The extension takes every scalar, but only some vectors.
        let mut shuffled = Vec::new();
        for lane in 0..lanes {
            let part = code.extract(scalar, value, lane)?;
            shuffled.push(code.apply(op, scalar, &[part, index])?);
        }
        code.construct(ty, &shuffled).map(|_| true)
    }

    fn lane_variable(&mut self, editor: &mut Editor) -> Result<Id> {
        const LANE: BuiltIn = BuiltIn::SubgroupLocalInvocationId;
        let original = &editor.original;
        let is_lane = |id: &Id| original.decorations(*id).built_in == Some(LANE as u32);
        if let Some(known) = self
            .lane
            .or_else(|| original.variables.keys().copied().find(is_lane))
        {
            return Ok(*self.lane.insert(known));
        }
        let (word, class) = (editor.integer_type(32)?, Operand::from(StorageClass::Input));
        let pointer = editor.declare(
            Op::TypePointer,
            None,
            vec![class.clone(), Operand::IdRef(word)],
        )?;
        let variable = editor.new_id()?;
        (editor.module.types_global_values).push(Instruction::new(
            Op::Variable,
            Some(pointer),
            Some(variable),
            vec![class],
        ));
        let name = format!("__spirv_BuiltIn{LANE:?}");
        for decoration in [
            vec![Decoration::BuiltIn.into(), LANE.into()],
            vec![Decoration::Constant.into()],
            vec![
                Decoration::LinkageAttributes.into(),
                name.into(),
                LinkageType::Import.into(),
            ],
        ] {
            let operands = [vec![Operand::IdRef(variable)], decoration].concat();
            (editor.module.annotations).push(Instruction::new(Op::Decorate, None, None, operands));
        }
        editor.add_capability(Capability::Linkage);
        Ok(*self.lane.insert(variable))
    }

    /// Declares what the shuffles need.
    pub fn finish(self, editor: &mut Editor) {
        if self.uses_extension {
            editor.add_extension("SPV_INTEL_subgroups");
            editor.add_capability(Capability::SubgroupShuffleINTEL);
        }
        if self.uses_core {
            editor.add_capability(Capability::GroupNonUniformShuffle);
        }
        let Some(lane) = self.lane.map(Operand::IdRef) else {
            return;
        };
        // An entry point may list more inputs than it uses.
        for entry in &mut editor.module.entry_points {
            if !entry.operands.contains(&lane) {
                entry.operands.push(lane.clone());
            }
        }
    }
}
