//! Functions' bodies and initial values, as far as the checker and the translator read them alike.

use std::collections::HashMap;

use spirv::{Op, OpenclStd100Op};

use super::{Declarations, Function, InstructionSet};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::limits;

/// The blocks of a function.
pub(crate) struct Blocks<'a> {
    pub first: Id,
    /// The instructions after each label.
    pub code: HashMap<Id, Vec<Instruction<'a>>>,
}

/// A constant that is part of a composite one.
pub(crate) struct Member {
    pub id: Id,
    pub ty: Id,
    pub offset: u64,
}

impl Declarations {
    pub fn blocks(&self, function: &Function) -> Result<Blocks<'_>> {
        let (mut code, mut first, mut label) = (HashMap::<_, Vec<_>>::new(), None, 0);
        for inst in self.body(function) {
            if inst.op() == Ok(Op::Label) {
                label = inst.word(0)?;
                first.get_or_insert(label);
            } else {
                code.entry(label).or_default().push(inst);
            }
        }
        let first = first.ok_or_else(|| invalid!("the function has no body"))?;
        Ok(Blocks { first, code })
    }

    /// What an `OpExtInst` does, or `None` if it changes no result.
    pub fn extended(&self, inst: Instruction<'_>) -> Result<Option<OpenclStd100Op>> {
        let number = inst.word(3)?;
        match self.instruction_sets.get(&inst.word(2)?) {
            Some(InstructionSet::OpenCl) => OpenclStd100Op::from_u32(number)
                .map(Some)
                .ok_or_else(|| unsupported!("OpenCL.std has no instruction {number}")),
            Some(InstructionSet::Ignored) => Ok(None),
            Some(InstructionSet::Other(name)) => Err(unsupported!(
                "the instruction set {name:?} is not supported"
            )),
            None => Err(invalid!("its instruction set was not imported")),
        }
    }

    /// The members of an initial value of type `ty`, which is nested `depth` deep. Zeros have none, and
    /// a value that has to be evaluated whole gives `None`.
    pub fn members(&self, id: Id, ty: Id, depth: usize) -> Result<Option<Vec<Member>>> {
        let Some(constant) = self.constants.get(&id) else {
            return Ok(None);
        };
        let inst = Instruction::at(&self.words, constant.position)?;
        let member = |(index, &id)| {
            let found = self.types.member(ty, index)?;
            let (ty, offset) = found.ok_or_else(|| invalid!("{inst} has too many members"))?;
            Ok(Some(Member { id, ty, offset }))
        };
        match inst.op()? {
            Op::ConstantNull | Op::Undef => Ok(Some(Vec::new())),
            Op::ConstantComposite | Op::SpecConstantComposite if depth <= limits::NESTING => {
                (0..).zip(inst.rest(2)).map(member).collect()
            }
            _ => Ok(None),
        }
    }
}
