//! Puts the kernel's module together: its functions, its entry point, and what it declares to need.

use rspirv::binary::Assemble;
use rspirv::dr::{Block, Function, Instruction, Module, ModuleHeader, Operand};
use rspirv::spirv::{
    AddressingModel, Capability, ExecutionMode, ExecutionModel, FunctionControl, MemoryModel, Op,
    StorageClass, Word,
};

use super::writer::{Writer, ids, statement};
use super::{Rewriter, Rewritten};
use crate::properties::PLANE;

/// In a checked kernel, a call of the function of this name gives the bytes of a buffer.
const EXTENT: &str = "__async_ze_extent";

impl Writer {
    /// Adds a function. `parameters` are ids with their types, and `code` has the labels too.
    fn function(
        &mut self,
        result: Word,
        parameters: &[(Word, Word)],
        code: Vec<Instruction>,
    ) -> Word {
        let types: Vec<_> = [result]
            .into_iter()
            .chain(parameters.iter().map(|(_, ty)| *ty))
            .collect();
        let (ty, id) = (self.global(Op::TypeFunction, None, ids(&types)), self.id());
        let operands = vec![FunctionControl::NONE.into(), Operand::IdRef(ty)];
        let parameter =
            |&(id, ty)| Instruction::new(Op::FunctionParameter, Some(ty), Some(id), Vec::new());
        self.module.functions.push(Function {
            def: Some(Instruction::new(
                Op::Function,
                Some(result),
                Some(id),
                operands,
            )),
            end: Some(statement(Op::FunctionEnd, [])),
            parameters: parameters.iter().map(parameter).collect(),
            blocks: vec![Block {
                label: None,
                instructions: code,
            }],
        });
        id
    }

    pub fn extent_of(&mut self, buffer: Word) -> Word {
        let (long, byte) = (self.integer(64), self.integer(8));
        let pointer = self.pointer(StorageClass::CrossWorkgroup, byte);
        let function = self.extent.unwrap_or_else(|| {
            let (parameter, label, zero) = (self.id(), self.id(), self.long(0));
            let label = Instruction::new(Op::Label, None, Some(label), Vec::new());
            let code = vec![label, statement(Op::ReturnValue, ids(&[zero]))];
            let function = self.function(long, &[(parameter, pointer)], code);
            self.name(function, EXTENT);
            function
        });
        self.extent = Some(function);
        let start = self.emit(Op::Bitcast, pointer, &[buffer]);
        self.emit(Op::FunctionCall, long, &[function, start])
    }
}

impl Rewriter<'_> {
    pub(super) fn finish(self) -> Rewritten {
        let Self {
            mut out,
            parameters,
            interface,
            ..
        } = self;
        let (void, code) = (
            out.global(Op::TypeVoid, None, Vec::new()),
            std::mem::take(&mut out.code),
        );
        let declared: Vec<_> = parameters.iter().map(|each| (each.id, each.ty)).collect();
        let kernel = Operand::IdRef(out.function(void, &declared, code));

        // Version 1.4 selects vectors by one condition. The runtime lowers it for an older driver.
        let mut header = ModuleHeader::new(out.id());
        header.set_version(1, 4);
        let mut module = out.module;
        module.header = Some(header);
        let library = vec![Operand::LiteralString("OpenCL.std".into())];
        module.ext_inst_imports = vec![Instruction::new(
            Op::ExtInstImport,
            None,
            Some(out.library),
            library,
        )];
        let models = [
            AddressingModel::Physical64.into(),
            MemoryModel::OpenCL.into(),
        ];
        module.memory_model = Some(statement(Op::MemoryModel, models));

        let variables = module
            .types_global_values
            .iter()
            .filter(|each| each.class.opcode == Op::Variable);
        let mut entry = vec![
            ExecutionModel::Kernel.into(),
            kernel.clone(),
            Operand::LiteralString(interface.name),
        ];
        entry.extend(variables.filter_map(|each| each.result_id.map(Operand::IdRef)));
        module.entry_points = vec![statement(Op::EntryPoint, entry)];
        let mut require = |mode: ExecutionMode, values: &[u32]| {
            let values = values.iter().copied().map(Operand::LiteralBit32);
            let operands: Vec<_> = [kernel.clone(), mode.into()]
                .into_iter()
                .chain(values)
                .collect();
            module
                .execution_modes
                .push(statement(Op::ExecutionMode, operands));
        };
        if let Some(group) = interface.group {
            require(ExecutionMode::LocalSize, &group);
        }
        if self.uses_planes {
            require(ExecutionMode::SubgroupSize, &[PLANE]);
        }
        declare_needs(&mut module, self.shader);
        let code = bytemuck::cast_slice(&module.assemble()).to_vec();
        Rewritten { code, parameters }
    }
}

fn declare_needs(module: &mut Module, shader: &Module) {
    use Capability::*;
    let shared = shader
        .capabilities
        .iter()
        .map(|each| each.operands[0].unwrap_capability())
        .filter(|each| {
            let name = format!("{each:?}");
            name.starts_with("GroupNonUniform")
                || name.starts_with("AtomicFloat")
                || *each == Int64Atomics
        });
    let own =
        module
            .all_inst_iter()
            .filter_map(|each| match (each.class.opcode, &each.operands[..]) {
                (Op::TypeInt, [Operand::LiteralBit32(8), _]) => Some(Int8),
                (Op::TypeInt, [Operand::LiteralBit32(16), _]) => Some(Int16),
                (Op::TypeFloat, [Operand::LiteralBit32(16)]) => Some(Float16),
                (Op::TypeFloat, [Operand::LiteralBit32(64)]) => Some(Float64),
                (Op::TypeVector, [_, Operand::LiteralBit32(8..)]) => Some(Vector16),
                (
                    Op::ExecutionMode,
                    [_, Operand::ExecutionMode(ExecutionMode::SubgroupSize), _],
                ) => Some(SubgroupDispatch),
                (Op::BitReverse, _) => Some(BitInstructions),
                _ => None,
            });
    let mut capabilities: Vec<_> = [Addresses, Linkage, Kernel, Int64]
        .into_iter()
        .chain(shared)
        .chain(own)
        .collect();
    capabilities.sort_unstable();
    capabilities.dedup();

    let is_atomic = |each: &&Instruction| {
        each.operands[0]
            .unwrap_literal_string()
            .contains("atomic_float")
    };
    module.extensions = shader
        .extensions
        .iter()
        .filter(is_atomic)
        .cloned()
        .collect();
    if capabilities.contains(&BitInstructions) {
        let name = Operand::LiteralString("SPV_KHR_bit_instructions".into());
        module.extensions.push(statement(Op::Extension, [name]));
    }
    module.capabilities = capabilities
        .into_iter()
        .map(|each| statement(Op::Capability, [each.into()]))
        .collect();
}
