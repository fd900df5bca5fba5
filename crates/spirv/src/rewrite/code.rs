//! Appends the instructions that stand in for one, to a block or to the constants.

use rspirv::dr::{Instruction, Operand};
use spirv::Op;

use super::decode::into_spec_constant;
use super::editor::Editor;
use crate::binary::Id;
use crate::error::Result;

pub(super) struct Code<'a> {
    pub editor: &'a mut Editor,
    /// Whether these are specialisation constants. They cannot use the editor's declarations, which
    /// may come after them.
    pub is_constant: bool,
    out: &'a mut Vec<Instruction>,
}

impl<'a> Code<'a> {
    pub fn block(editor: &'a mut Editor, out: &'a mut Vec<Instruction>) -> Self {
        Self {
            editor,
            is_constant: false,
            out,
        }
    }

    pub fn constants(editor: &'a mut Editor, out: &'a mut Vec<Instruction>) -> Self {
        Self {
            editor,
            is_constant: true,
            out,
        }
    }

    pub fn push(&mut self, inst: Instruction) {
        self.out.push(match inst.class.opcode {
            _ if !self.is_constant => inst,
            Op::Constant | Op::SpecConstantComposite => inst,
            _ => into_spec_constant(inst),
        });
    }

    /// Appends an instruction, and returns its result.
    pub fn emit(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Result<Id> {
        let id = self.editor.new_id()?;
        self.push(Instruction::new(op, Some(ty), Some(id), operands));
        Ok(id)
    }

    /// Like [`emit`](Self::emit), for operands that are all ids.
    pub fn apply(&mut self, op: Op, ty: Id, ids: &[Id]) -> Result<Id> {
        self.emit(op, ty, ids.iter().copied().map(Operand::IdRef).collect())
    }

    /// The member at `index` of a composite, which is of type `ty`.
    pub fn extract(&mut self, ty: Id, composite: Id, index: u32) -> Result<Id> {
        self.emit(
            Op::CompositeExtract,
            ty,
            vec![Operand::IdRef(composite), index.into()],
        )
    }

    /// A composite of these members. It is built by insertion, which is the form that compilers write
    /// and so the one that drivers are tested with.
    pub fn construct(&mut self, ty: Id, members: &[Id]) -> Result<Id> {
        if self.is_constant {
            return self.apply(Op::SpecConstantComposite, ty, members);
        }
        let mut composite = self.apply(Op::Undef, ty, &[])?;
        for (index, &member) in (0_u32..).zip(members) {
            let operands = vec![
                Operand::IdRef(member),
                Operand::IdRef(composite),
                index.into(),
            ];
            composite = self.emit(Op::CompositeInsert, ty, operands)?;
        }
        Ok(composite)
    }

    /// Appends a second definition of an earlier constant, and says whether there is one.
    pub fn repeat(&mut self, constant: Id) -> Result<bool> {
        self.editor.spend(self.out.len())?;
        let Some(definition) = self
            .out
            .iter()
            .find(|inst| inst.result_id == Some(constant))
        else {
            return Ok(false);
        };
        self.editor.spend(16 * definition.operands.len())?;
        self.out.push(definition.clone());
        Ok(true)
    }

    /// Gives the last instruction the id of the one that it replaces, and so its uses and decorations.
    pub fn rename_last(&mut self, id: Id) {
        if let Some(last) = self.out.last_mut() {
            last.result_id = Some(id);
        }
    }
}
