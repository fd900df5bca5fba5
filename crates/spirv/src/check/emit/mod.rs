//! Writes the checked module.
//!
//! It has no decoration that promises anything, no undefined value and no unreachable code. Each
//! object is an array of scalars, and each address is an object's start plus a number of bytes.

mod instructions;
mod kernel;
mod objects;
mod report;

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::dr::Operand;
use rspirv::grammar::INSTRUCTION_TABLE;
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, MemoryModel, Op as Spv, StorageClass,
};

use super::ir::Ty;
use super::lower::ProgramVariable;
use crate::Scalar;
use crate::binary::Id;
use crate::error::{Result, unsupported};
use crate::limits;

/// The import of `OpenCL.std`.
const OPENCL: Id = 1;
/// The capabilities from this number on come from extensions.
const FIRST_OF_EXTENSIONS: u32 = 4096;

/// A run of instructions.
#[derive(Default)]
struct Section {
    words: Vec<u32>,
    /// Whether an instruction had more words than SPIR-V allows.
    has_overflowed: bool,
}

impl Section {
    fn push(&mut self, op: Spv, operands: &[u32]) {
        self.has_overflowed |= operands.len() >= usize::from(u16::MAX);
        self.words
            .push((operands.len() as u32 + 1) << 16 | op as u32);
        self.words.extend(operands);
    }

    fn append(&mut self, other: Self) {
        self.words.extend(other.words);
        self.has_overflowed |= other.has_overflowed;
    }
}

fn string(text: &str) -> Vec<u32> {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    padded
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}

pub(super) struct Writer<'a> {
    variables: &'a [ProgramVariable],
    variable_ids: HashMap<usize, Id>,
    built_ins: HashMap<BuiltIn, Id>,
    /// The function that records a fault, once a kernel calls it.
    report: Option<Id>,
    /// The types and constants, by their opcodes and operands.
    declared: HashMap<(Spv, Vec<u32>), Id>,
    /// The instructions that functions have. Their capabilities are added at the end.
    used: HashSet<Spv>,
    capabilities: BTreeSet<Capability>,
    minor_version: u32,
    bound: Id,
    entry_points: Section,
    modes: Section,
    names: Section,
    decorations: Section,
    declarations: Section,
    functions: Section,
}

impl<'a> Writer<'a> {
    pub fn new(variables: &'a [ProgramVariable]) -> Self {
        Self {
            variables,
            variable_ids: HashMap::new(),
            built_ins: HashMap::new(),
            report: None,
            declared: HashMap::new(),
            used: HashSet::new(),
            capabilities: [
                Capability::Addresses,
                Capability::Linkage,
                Capability::Kernel,
            ]
            .into(),
            minor_version: 0,
            bound: OPENCL + 1,
            entry_points: Section::default(),
            modes: Section::default(),
            names: Section::default(),
            decorations: Section::default(),
            declarations: Section::default(),
            functions: Section::default(),
        }
    }

    pub fn limit_size(&self) -> Result<()> {
        if self.functions.has_overflowed || 4 * self.functions.words.len() > limits::MODULE_BYTES {
            let most = limits::MODULE_BYTES;
            return Err(unsupported!(
                "once checked, the module has more than {most} bytes, or a branch of too many ways"
            ));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<u8> {
        // The host can read and write these, whether or not a kernel does.
        for (index, variable) in self.variables.iter().enumerate() {
            if variable.object.class() == Some(StorageClass::CrossWorkgroup)
                && !variable.holds_address
            {
                self.program_variable(index);
            }
        }
        if self.functions.words.is_empty() {
            self.add_empty_function();
        }
        self.add_capabilities_of_instructions();
        let mut module = Section {
            words: vec![
                spirv::MAGIC_NUMBER,
                1 << 16 | self.minor_version << 8,
                0,
                self.bound,
                0,
            ],
            ..Section::default()
        };
        self.capabilities
            .iter()
            .for_each(|&capability| module.push(Spv::Capability, &[capability as u32]));
        let of_extensions = self
            .capabilities
            .iter()
            .filter(|&&capability| capability as u32 >= FIRST_OF_EXTENSIONS);
        let extensions = of_extensions.filter_map(|&capability| {
            Operand::from(capability)
                .required_extensions()
                .first()
                .copied()
        });
        BTreeSet::from_iter(extensions)
            .into_iter()
            .for_each(|name| module.push(Spv::Extension, &string(name)));
        module.push(
            Spv::ExtInstImport,
            &[vec![OPENCL], string("OpenCL.std")].concat(),
        );
        module.push(
            Spv::MemoryModel,
            &[
                AddressingModel::Physical64 as u32,
                MemoryModel::OpenCL as u32,
            ],
        );
        module.append(self.entry_points);
        module.append(self.modes);
        // Intel's compiler goes by this to tell which built-ins a module has.
        module.push(
            Spv::Source,
            &[spirv::SourceLanguage::OpenCL_C as u32, 300_000],
        );
        for section in [
            self.names,
            self.decorations,
            self.declarations,
            self.functions,
        ] {
            module.append(section);
        }
        module
            .words
            .into_iter()
            .flat_map(u32::to_ne_bytes)
            .collect()
    }

    fn add_capabilities_of_instructions(&mut self) {
        for &op in &self.used {
            let enabling = INSTRUCTION_TABLE.get(op).capabilities;
            if !enabling.iter().any(|capability| {
                self.capabilities.contains(capability) && *capability < Capability::GroupNonUniform
            }) {
                self.capabilities.extend(
                    enabling
                        .iter()
                        .find(|&&capability| capability != Capability::Shader),
                );
            }
        }
        let non_uniform = Capability::GroupNonUniform..=Capability::GroupNonUniformQuad;
        if self.capabilities.range(non_uniform).next().is_some() {
            self.minor_version = 3;
        }
    }

    /// Drivers refuse a module without a function.
    fn add_empty_function(&mut self) {
        let void = self.ty(Ty::Void);
        let (signature, function, label) = (
            self.declare_type(Spv::TypeFunction, &[void]),
            self.id(),
            self.id(),
        );
        self.functions
            .push(Spv::Function, &[void, function, 0, signature]);
        self.functions.push(Spv::Label, &[label]);
        self.functions.push(Spv::Return, &[]);
        self.functions.push(Spv::FunctionEnd, &[]);
    }

    fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.push(
            Spv::Decorate,
            &[&[id, decoration as u32], operands].concat(),
        );
    }

    /// A type or a constant. Its id is the operand at `place`.
    fn declare(&mut self, op: Spv, operands: &[u32], place: usize) -> Id {
        let key = (op, operands.to_vec());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.id();
        self.declarations.push(
            op,
            &[&operands[..place], &[id], &operands[place..]].concat(),
        );
        self.declared.insert(key, id);
        id
    }

    fn declare_type(&mut self, op: Spv, operands: &[u32]) -> Id {
        self.declare(op, operands, 0)
    }

    fn ty(&mut self, ty: Ty) -> Id {
        if ty.lanes() > 1 {
            self.capabilities
                .extend((ty.lanes() > 4).then_some(Capability::Vector16));
            let element = self.ty(ty.element());
            return self.declare_type(Spv::TypeVector, &[element, ty.lanes().into()]);
        }
        let scalar = match ty {
            Ty::Void => return self.declare_type(Spv::TypeVoid, &[]),
            Ty::Bool(_) => return self.declare_type(Spv::TypeBool, &[]),
            Ty::Object => Scalar::Int32,
            Ty::Number(scalar, _) => scalar,
        };
        self.capabilities.extend(match scalar {
            Scalar::Int8 => Some(Capability::Int8),
            Scalar::Int16 => Some(Capability::Int16),
            Scalar::Int64 => Some(Capability::Int64),
            Scalar::Half => Some(Capability::Float16),
            Scalar::Double => Some(Capability::Float64),
            Scalar::Int32 | Scalar::Float => None,
        });
        match scalar.is_float() {
            true => self.declare_type(Spv::TypeFloat, &[ty.bits()]),
            false => self.declare_type(Spv::TypeInt, &[ty.bits(), 0]),
        }
    }

    fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare_type(Spv::TypePointer, &[class as u32, pointee])
    }

    fn pointer_to(&mut self, class: StorageClass, ty: Ty) -> Id {
        let pointee = self.ty(ty);
        self.pointer_type(class, pointee)
    }

    fn array_type(&mut self, element: Ty, length: u64) -> Id {
        let operands = [self.ty(element), self.constant(Ty::U64, length.max(1))];
        self.declare_type(Spv::TypeArray, &operands)
    }

    /// A constant with these bits in each lane.
    fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        let (op, operands) = match ty {
            _ if ty.lanes() > 1 && bits == 0 => (Spv::ConstantNull, Vec::new()),
            _ if ty.lanes() > 1 => (
                Spv::ConstantComposite,
                vec![self.constant(ty.element(), bits); ty.lanes().into()],
            ),
            Ty::Bool(_) if bits == 0 => (Spv::ConstantFalse, Vec::new()),
            Ty::Bool(_) => (Spv::ConstantTrue, Vec::new()),
            _ => (Spv::Constant, literal(ty, bits)),
        };
        let ty = self.ty(ty);
        self.declare(op, &[vec![ty], operands].concat(), 1)
    }

    fn word(&mut self, word: u32) -> Id {
        self.constant(Ty::U32, word.into())
    }
}

/// The words of a number.
fn literal(ty: Ty, bits: u64) -> Vec<u32> {
    [bits as u32, (bits >> 32) as u32][..ty.bits().div_ceil(32) as usize].to_vec()
}
