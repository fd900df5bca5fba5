//! Edits SPIR-V so that the translator gets one kernel, and only what that needs.
//!
//! The other kernels of a module may use what the translator lacks, or import what has not been
//! linked, and compiling them would be wasted time.

use std::collections::{HashMap, HashSet};

use async_ze_spirv::translate::SUB_GROUP_SIZES;
use rspirv::binary::Assemble;
use rspirv::dr::{Function, Instruction, Module, Operand};
use rspirv::spirv::{ExecutionMode, LinkageType, MemoryAccess, Op, StorageClass, Word};

/// The driver's copies store through this intrinsic of Intel's compiler on some GPUs. Its
/// arguments are an address, an offset that is always 0, the value and a policy for the caches.
const STORE_INTRINSIC: &str = "__builtin_IB_lsc_store_global_uint4";

/// Returns the modules with no other kernel than `kernel`, and no function that it does not call.
/// A module of which nothing is left is `None`.
pub fn isolate<'a>(
    sources: impl Iterator<Item = &'a [u8]>,
    kernel: &str,
    sub_group_size: u32,
) -> Result<Vec<Option<Vec<u8>>>, String> {
    let load = |spirv| {
        rspirv::dr::load_bytes(spirv)
            .map_err(|error| format!("rspirv cannot read its module: {error}"))
    };
    let mut modules = sources.map(load).collect::<Result<Vec<_>, _>>()?;
    let mut root = None;
    for (index, module) in modules.iter_mut().enumerate() {
        replace_store_intrinsic(module);
        let is_wanted = |entry: &Instruction| {
            root.is_none() && entry.operands[2].unwrap_literal_string() == kernel
        };
        module.entry_points.retain(is_wanted);
        let function = module
            .entry_points
            .first()
            .map(|entry| entry.operands[1].unwrap_id_ref());
        module
            .execution_modes
            .retain(|mode| mode.operands[0].id_ref_any() == function);
        if let Some(function) = function {
            require_sub_group_size(module, function, sub_group_size);
            root = Some((index, function));
        }
    }
    let called = called_from(&modules, root.ok_or("its SPIR-V is not known")?);
    let exported: HashSet<String> = modules
        .iter()
        .flat_map(|module| linkages(module, false).into_values())
        .collect();
    let finish = |(index, mut module): (usize, Module)| {
        remove_functions(&mut module, |function| !called.contains(&(index, function)));
        define_variables(&mut module, |name| !exported.contains(name));
        let is_needed = !module.functions.is_empty() || !linkages(&module, false).is_empty();
        is_needed.then(|| {
            module
                .assemble()
                .into_iter()
                .flat_map(u32::to_le_bytes)
                .collect()
        })
    };
    Ok(modules.into_iter().enumerate().map(finish).collect())
}

/// The names of the ids that a module imports, or else of those that it exports.
fn linkages(module: &Module, imported: bool) -> HashMap<Word, String> {
    let linkage = |annotation: &Instruction| match &annotation.operands[..] {
        [
            Operand::IdRef(id),
            _,
            Operand::LiteralString(name),
            Operand::LinkageType(kind),
        ] => ((*kind == LinkageType::Import) == imported).then(|| (*id, name.clone())),
        _ => None,
    };
    module.annotations.iter().filter_map(linkage).collect()
}

fn callee(instruction: &Instruction) -> Option<Word> {
    (instruction.class.opcode == Op::FunctionCall).then(|| instruction.operands[0].unwrap_id_ref())
}

fn replace_store_intrinsic(module: &mut Module) {
    let imports = linkages(module, true);
    for instruction in module.all_inst_iter_mut() {
        if callee(instruction)
            .and_then(|id| imports.get(&id))
            .is_some_and(|name| name == STORE_INTRINSIC)
        {
            let (address, value) = (
                instruction.operands[1].clone(),
                instruction.operands[3].clone(),
            );
            let operands = vec![
                address,
                value,
                Operand::MemoryAccess(MemoryAccess::ALIGNED),
                Operand::LiteralBit32(4),
            ];
            *instruction = Instruction::new(Op::Store, None, None, operands);
        }
    }
}

/// Makes sub-groups as large as Intel's compiler did, since the driver reports that size.
fn require_sub_group_size(module: &mut Module, kernel: Word, size: u32) {
    let mode = Operand::ExecutionMode(ExecutionMode::SubgroupSize);
    let is_required = module
        .execution_modes
        .iter()
        .any(|other| other.operands[1] == mode);
    if !is_required && SUB_GROUP_SIZES.contains(&size) {
        let operands = vec![Operand::IdRef(kernel), mode, Operand::LiteralBit32(size)];
        module
            .execution_modes
            .push(Instruction::new(Op::ExecutionMode, None, None, operands));
    }
}

/// A function: the index of its module, and its id there.
type FunctionId = (usize, Word);

fn called_from(modules: &[Module], root: FunctionId) -> HashSet<FunctionId> {
    let imports: Vec<_> = modules
        .iter()
        .map(|module| linkages(module, true))
        .collect();
    let mut exports = HashMap::new();
    for (index, module) in modules.iter().enumerate() {
        for (id, name) in linkages(module, false) {
            exports.entry(name).or_insert((index, id));
        }
    }
    let (mut called, mut unvisited) = (HashSet::new(), vec![root]);
    while let Some(function @ (index, id)) = unvisited.pop() {
        if called.insert(function) {
            let body = modules[index]
                .functions
                .iter()
                .filter(|function| function.def_id() == Some(id));
            let calls = body.flat_map(Function::all_inst_iter).filter_map(callee);
            unvisited.extend(calls.map(|callee| (index, callee)));
            unvisited.extend(imports[index].get(&id).and_then(|name| exports.get(name)));
        }
    }
    called
}

fn remove_functions(module: &mut Module, is_unused: impl Fn(Word) -> bool) {
    let removed: Vec<_> = module
        .functions
        .extract_if(.., |function| function.def_id().is_some_and(&is_unused))
        .collect();
    let ids: HashSet<Word> = removed
        .iter()
        .flat_map(Function::all_inst_iter)
        .filter_map(|instruction| instruction.result_id)
        .collect();
    let is_kept = |operand: &Operand| !operand.id_ref_any().is_some_and(|id| ids.contains(&id));
    for notes in [&mut module.debug_names, &mut module.annotations] {
        notes.retain(|note| note.operands.first().is_none_or(is_kept));
        // A group of decorations lists its targets.
        notes
            .iter_mut()
            .for_each(|note| note.operands.retain(is_kept));
    }
}

/// Turns imported variables into defined ones. Their contents come from the GPU's memory anyway.
fn define_variables(module: &mut Module, is_missing: impl Fn(&str) -> bool) {
    let class = Operand::StorageClass(StorageClass::CrossWorkgroup);
    let is_variable =
        |global: &&Instruction| global.class.opcode == Op::Variable && global.operands[0] == class;
    let variables: HashSet<_> = module
        .types_global_values
        .iter()
        .filter(is_variable)
        .filter_map(|variable| variable.result_id)
        .collect();
    for annotation in &mut module.annotations {
        if let [
            Operand::IdRef(id),
            _,
            Operand::LiteralString(name),
            Operand::LinkageType(kind),
        ] = &mut annotation.operands[..]
            && variables.contains(id)
            && is_missing(name)
        {
            *kind = LinkageType::Export;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLIENT: &[u8] = include_bytes!("../../tests/driver/kernels/client.spv");
    const LIBRARY: &[u8] = include_bytes!("../../tests/driver/kernels/library.spv");
    const UNRELATED: &[u8] = include_bytes!("../../tests/driver/kernels/own.spv");

    fn isolated(sources: &[&[u8]], kernel: &str) -> Vec<async_ze_spirv::Module> {
        let modules = isolate(sources.iter().copied(), kernel, 16).unwrap();
        modules
            .iter()
            .flatten()
            .map(|spirv| async_ze_spirv::Module::parse(spirv).unwrap())
            .collect()
    }

    #[test]
    fn only_the_kernel_and_what_it_calls_are_left() {
        for (kernel, calls_next) in [("advance", true), ("set_stride", false)] {
            let [client, library] = &isolated(&[CLIENT, UNRELATED, LIBRARY], kernel)[..] else {
                panic!("the unrelated module is left");
            };
            let kernels: Vec<_> = client
                .kernels()
                .iter()
                .map(|kernel| (&*kernel.name, kernel.required_sub_group_size))
                .collect();
            assert_eq!(kernels, [(kernel, Some(16))]);
            assert_eq!(library.exports().contains(&"next".into()), calls_next);
        }
    }

    #[test]
    fn a_variable_of_a_module_that_is_absent_needs_no_linking() {
        let client = &isolated(&[CLIENT], "set_stride")[0];
        assert_eq!(client.imports(), [""; 0]);
        assert_eq!(client.variables()[0].name, "stride");
    }
}
