//! The decorations that change what a kernel means. The others are hints, and are dropped.

use std::sync::Arc;

use spirv::{Decoration, FPRoundingMode, FunctionParameterAttribute, LinkageType};

use crate::binary::Instruction;
use crate::error::{Result, invalid};

/// Everything that decorates one id.
#[derive(Clone, Debug, Default)]
pub(crate) struct Decorations {
    pub alignment: Option<u32>,
    pub built_in: Option<u32>,
    pub by_value: bool,
    pub no_write: bool,
    pub linkage: Option<(Arc<str>, LinkageType)>,
    pub packed: bool,
    pub rounding: Option<FPRoundingMode>,
    pub saturated: bool,
    pub spec_id: Option<u32>,
}

impl Decorations {
    pub const NONE: &Self = &Self {
        alignment: None,
        built_in: None,
        by_value: false,
        no_write: false,
        linkage: None,
        packed: false,
        rounding: None,
        saturated: false,
        spec_id: None,
    };

    /// Adds what an `OpDecorate` says.
    pub fn add(&mut self, inst: Instruction<'_>) -> Result<()> {
        match Decoration::from_u32(inst.word(1)?) {
            Some(Decoration::Alignment) => {
                self.alignment = Some(inst.word(2)?).filter(|bytes| bytes.is_power_of_two());
            }
            Some(Decoration::BuiltIn) => self.built_in = Some(inst.word(2)?),
            Some(Decoration::FuncParamAttr) => {
                self.by_value |= inst.word(2)? == FunctionParameterAttribute::ByVal as u32;
                self.no_write |= inst.word(2)? == FunctionParameterAttribute::NoWrite as u32;
            }
            Some(Decoration::LinkageAttributes) => {
                let (name, next) = inst.string(2)?;
                let linkage = LinkageType::from_u32(inst.word(next)?)
                    .ok_or_else(|| invalid!("the linkage type is unknown"))?;
                self.linkage = Some((name.into(), linkage));
            }
            Some(Decoration::CPacked) => self.packed = true,
            Some(Decoration::FPRoundingMode) => {
                self.rounding = FPRoundingMode::from_u32(inst.word(2)?);
            }
            Some(Decoration::SaturatedConversion) => self.saturated = true,
            Some(Decoration::SpecId) => self.spec_id = Some(inst.word(2)?),
            _ => {}
        }
        Ok(())
    }

    /// Adds the decorations of a group.
    pub fn merge(&mut self, group: &Self) {
        self.alignment = self.alignment.or(group.alignment);
        self.built_in = self.built_in.or(group.built_in);
        self.by_value |= group.by_value;
        self.no_write |= group.no_write;
        self.linkage = self.linkage.take().or_else(|| group.linkage.clone());
        self.packed |= group.packed;
        self.rounding = self.rounding.or(group.rounding);
        self.saturated |= group.saturated;
        self.spec_id = self.spec_id.or(group.spec_id);
    }

    /// The name under which another module must define this.
    pub fn import(&self) -> Option<&str> {
        match &self.linkage {
            Some((name, LinkageType::Import)) => Some(name),
            _ => None,
        }
    }

    /// The name under which other modules see this.
    pub fn export(&self) -> Option<&str> {
        match &self.linkage {
            Some((_, LinkageType::Import)) | None => None,
            Some((name, _)) => Some(name),
        }
    }
}
