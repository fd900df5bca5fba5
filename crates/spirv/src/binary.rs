//! SPIR-V's physical layout: a header, then instructions as runs of words.
//!
//! Every operand is reached through a checked accessor, so a short instruction is an error.

use std::fmt;

use spirv::Op;

use crate::error::{Error, Result, invalid, unsupported};
use crate::limits;

/// The name of a result within one module.
pub(crate) type Id = u32;

pub(crate) const HEADER_WORDS: usize = 5;

/// The words of a module of either byte order, with a whole header.
pub(crate) fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let decode = match bytes.first_chunk() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ if bytes.is_empty() => return Err(invalid!("not SPIR-V: the module is empty")),
        _ => {
            return Err(invalid!(
                "not SPIR-V: it starts with \"{}\" instead of the magic number 0x07230203",
                bytes[..bytes.len().min(16)].escape_ascii()
            ));
        }
    };
    if bytes.len() > limits::MODULE_BYTES {
        return Err(unsupported!(
            "the module has {} bytes; the limit is {}",
            bytes.len(),
            limits::MODULE_BYTES
        ));
    }
    let (words, rest) = bytes.as_chunks();
    if !rest.is_empty() || words.len() < HEADER_WORDS {
        return Err(invalid!(
            "the module is truncated: {} bytes are not a header and whole words",
            bytes.len()
        ));
    }
    Ok(words.iter().copied().map(decode).collect())
}

/// One instruction. Operands count from 0 and include the result type and the result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    opcode: u16,
    /// The index of its first word in the module.
    pub position: usize,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    pub fn at(words: &'a [u32], position: usize) -> Result<Self> {
        let truncated =
            || invalid!("the module is truncated in the instruction at word {position}");
        let first = *words.get(position).ok_or_else(truncated)?;
        let length = (first >> 16) as usize;
        if length == 0 {
            return Err(invalid!("the instruction at word {position} has length 0"));
        }
        let operands = words
            .get(position + 1..position + length)
            .ok_or_else(truncated)?;
        Ok(Self {
            opcode: first as u16,
            position,
            operands,
        })
    }

    /// The position of the next instruction.
    pub fn end(&self) -> usize {
        self.position + 1 + self.operands.len()
    }

    pub fn op(&self) -> Result<Op> {
        Op::from_u32(self.opcode.into())
            .ok_or_else(|| unsupported!("opcode {} is unknown", self.opcode))
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands
            .get(index)
            .copied()
            .ok_or_else(|| self.too_short())
    }

    /// The operands from `index` on, which may be none.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The name that starts at operand `index`, and the index of the operand after it.
    pub fn string(&self, index: usize) -> Result<(String, usize)> {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        let next = index + text.len() / 4 + 1;
        if next > self.operands.len() {
            return Err(self.too_short());
        }
        if text.len() > limits::NAME_BYTES {
            return Err(unsupported!(
                "a name is longer than {} bytes",
                limits::NAME_BYTES
            ));
        }
        Ok((String::from_utf8_lossy(&text).into_owned(), next))
    }

    fn too_short(&self) -> Error {
        invalid!("an operand is missing")
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.op() {
            Ok(op) => write!(f, "Op{op:?} at word {}", self.position),
            Err(_) => write!(f, "the instruction at word {}", self.position),
        }
    }
}
