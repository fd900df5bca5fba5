//! Zebins: the ELF files in which Intel's compiler delivers a module.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};

use super::ze_info::{KernelInfo, ZeInfo};

/// The `e_machine` of Intel's GPUs.
const EM_INTELGT: u16 = 205;
// The types of relocation. The others fill in a dword that is not an address.
const R_ZE_SYM_ADDR: u32 = 1;
const R_ZE_SYM_ADDR_32_HI: u32 = 3;

/// A module of SPIR-V, with the values of its specialisation constants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub spirv: Vec<u8>,
    pub constants: Vec<(u32, u64)>,
}

/// The section that holds the machine code of a kernel, or that of a module's functions.
#[derive(Debug)]
pub struct Code {
    pub name: String,
    pub bytes: &'static [u8],
    /// The places that the driver fills in, in ascending order.
    relocations: Vec<Relocation>,
}

#[derive(Debug)]
struct Relocation {
    offset: usize,
    size: usize,
    /// Whether the place gets the upper half of the value.
    is_upper_half: bool,
    symbol: String,
    addend: i64,
}

/// Where a module defines a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// At that offset into the code of that index.
    Function { code: usize, offset: u64 },
    /// At that offset into the module's variables.
    Variable { offset: u64 },
    /// At that offset into the module's constants.
    Constant { offset: u64 },
}

#[derive(Debug)]
pub struct Zebin {
    pub file: &'static [u8],
    pub codes: Vec<Code>,
    pub symbols: HashMap<String, Definition>,
    /// The module's constant data. This is empty if the driver has addresses to fill into it.
    pub constants: &'static [u8],
    /// What it was compiled from. This is empty if that is not known.
    pub sources: Vec<Source>,
    ze_info_text: &'static [u8],
    ze_info: OnceLock<ZeInfo>,
}

impl Zebin {
    /// Reads the zebin that `file` starts with, if it does. `sources` override the one within it.
    pub fn parse(file: &'static [u8], mut sources: Vec<Source>) -> Option<Self> {
        let elf = ElfFile64::<Endianness>::parse(file).ok()?;
        if elf.elf_header().e_machine(elf.endian()).0 != EM_INTELGT {
            return None;
        }
        let section = |name| elf.section_by_name(name)?.data().ok();
        let optional = |name| section(name).unwrap_or_default();
        if sources.is_empty()
            && let Some(spirv) = section(".spv")
        {
            let (ids, _) = optional(".misc.specConstantsIds").as_chunks();
            let (values, _) = optional(".misc.specConstantsValues").as_chunks();
            let constant = |(&id, &value)| (u32::from_le_bytes(id), u64::from_le_bytes(value));
            let constants = ids.iter().zip(values).map(constant);
            sources.push(Source {
                spirv: spirv.to_vec(),
                constants: constants.collect(),
            });
        }

        let mut codes = Vec::new();
        for section in elf.sections() {
            if let Some(name) = section.name().ok()?.strip_prefix(".text.") {
                let relocations = section
                    .relocations()
                    .map(|(offset, entry)| Relocation::new(&elf, offset, &entry));
                let mut relocations: Vec<_> = relocations.collect::<Option<_>>()?;
                relocations.sort_by_key(|relocation| relocation.offset);
                codes.push(Code {
                    name: name.into(),
                    bytes: section.data().ok()?,
                    relocations,
                });
            }
        }

        let definition = |symbol: object::read::elf::ElfSymbol64<'_, '_, Endianness>| {
            let (section, offset) = (
                elf.section_by_index(symbol.section_index()?).ok()?,
                symbol.address(),
            );
            let section = section.name().ok()?;
            let definition = match section.strip_prefix(".text.") {
                Some(name) => Definition::Function {
                    code: codes.iter().position(|code| code.name == name)?,
                    offset,
                },
                None if section == ".data.global" => Definition::Variable { offset },
                // Variables that start as zero come after the others.
                None if section == ".bss.global" => {
                    let before = elf
                        .section_by_name(".data.global")
                        .map_or(0, |data| data.size());
                    Definition::Variable {
                        offset: before + offset,
                    }
                }
                None if section == ".data.const" => Definition::Constant { offset },
                None => return None,
            };
            Some((symbol.name().ok()?.to_owned(), definition))
        };
        let symbols = elf.symbols().filter_map(definition).collect();
        let constants = elf
            .section_by_name(".data.const")
            .filter(|data| data.relocations().next().is_none());
        Some(Self {
            file,
            constants: constants
                .and_then(|data| data.data().ok())
                .unwrap_or_default(),
            codes,
            symbols,
            sources,
            ze_info_text: section(".ze_info")?,
            ze_info: OnceLock::new(),
        })
    }

    pub fn kernel_info(&self, name: &str) -> &KernelInfo {
        let ze_info = self.ze_info.get_or_init(|| {
            serde_yaml_ng::from_slice(self.ze_info_text)
                .unwrap_or_else(|error| give_up!("the .ze_info of {name} cannot be read: {error}"))
        });
        let kernel = ze_info.kernels.iter().find(|kernel| kernel.name == name);
        kernel.unwrap_or_else(|| give_up!("{name} is missing from its .ze_info"))
    }
}

impl Relocation {
    fn new(
        elf: &ElfFile64<'_, Endianness>,
        offset: u64,
        entry: &object::Relocation,
    ) -> Option<Self> {
        let RelocationFlags::Elf { r_type } = entry.flags() else {
            return None;
        };
        let symbol = match entry.target() {
            RelocationTarget::Symbol(index) => elf.symbol_by_index(index).ok()?.name().ok()?,
            _ => "",
        };
        Some(Self {
            offset: offset as usize,
            size: if r_type.0 == R_ZE_SYM_ADDR { 8 } else { 4 },
            is_upper_half: r_type.0 == R_ZE_SYM_ADDR_32_HI,
            symbol: symbol.into(),
            addend: entry.addend(),
        })
    }
}

impl Code {
    /// Whether `memory` starts with this code, apart from the places that the driver fills in.
    pub fn is_at(&self, memory: &[u8]) -> bool {
        let is_same =
            |range: std::ops::Range<usize>| memory.get(range.clone()) == self.bytes.get(range);
        let mut start = 0;
        for relocation in &self.relocations {
            if !is_same(start.min(relocation.offset)..relocation.offset) {
                return false;
            }
            start = relocation.offset + relocation.size;
        }
        is_same(start..self.bytes.len())
    }

    /// The value that the driver has given to each symbol, in a copy of this code.
    pub fn symbol_values(&self, memory: &[u8]) -> BTreeMap<&str, u64> {
        let mut values = BTreeMap::new();
        for relocation in &self.relocations {
            let mut bytes = [0; 8];
            bytes[..relocation.size]
                .copy_from_slice(&memory[relocation.offset..][..relocation.size]);
            let part = match relocation.is_upper_half {
                true => u64::from_le_bytes(bytes) << 32,
                false => u64::from_le_bytes(bytes).wrapping_sub_signed(relocation.addend),
            };
            *values.entry(relocation.symbol.as_str()).or_default() |= part;
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code() -> Code {
        let half = |offset, is_upper_half| Relocation {
            offset,
            size: 4,
            is_upper_half,
            symbol: "tally".into(),
            addend: 0,
        };
        Code {
            name: "bump".into(),
            bytes: b"a\0\0\0\0b\0\0\0\0c",
            relocations: vec![half(1, true), half(6, false)],
        }
    }

    #[test]
    fn code_is_recognised_whatever_its_relocations_hold() {
        assert!(code().is_at(b"a1234b5678c and more"));
        for other in ["A1234b5678c", "a1234B5678c", "a1234b5678C", "a1234b5678"] {
            assert!(!code().is_at(other.as_bytes()), "{other}");
        }
    }

    #[test]
    fn the_halves_of_an_address_are_put_together() {
        assert_eq!(
            code().symbol_values(b"a\x02\0\0\0b\x01\0\0\0c")["tally"],
            2 << 32 | 1
        );
    }
}
