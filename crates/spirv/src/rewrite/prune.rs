//! Removes what passes have rejected, and all that depends on it in any module of the program.

use std::collections::{HashMap, HashSet, VecDeque};

use rspirv::dr::{Block, Function, Instruction, Operand};
use spirv::{Capability, FunctionControl, Op, StorageClass};

use super::Fitted;
use super::editor::{Editor, id, references, text};
use crate::binary::Id;
use crate::error::Result;

/// Something that others can depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    /// A function or global declaration: the index of its module, and its id there.
    Definition(usize, Id),
    /// A name that links modules.
    Symbol(&'a str),
}

/// Rejects all that depends on something rejected, for the same need.
pub(super) fn spread_rejections(editors: &mut [Editor]) {
    let mut pending = VecDeque::new();
    for (index, editor) in editors.iter().enumerate() {
        pending.extend(
            editor
                .rejected
                .iter()
                .map(|(&id, need)| (Node::Definition(index, id), need)),
        );
    }
    if pending.is_empty() {
        return;
    }
    let (mut dependents, mut found) = (dependents(editors), Vec::new());
    while let Some((node, need)) = pending.pop_front() {
        if let Node::Definition(index, id) = node {
            found.push((index, id, need.clone()));
        }
        // Each list is taken once, so the walk ends after one step for each dependency.
        let next = dependents.remove(&node).unwrap_or_default();
        pending.extend(next.into_iter().map(|node| (node, need)));
    }
    for (index, id, need) in found {
        editors[index].reject(id, need);
    }
}

/// What depends directly on each node.
fn dependents(editors: &[Editor]) -> HashMap<Node<'_>, Vec<Node<'_>>> {
    let mut dependents: HashMap<_, Vec<_>> = HashMap::new();
    for (index, editor) in editors.iter().enumerate() {
        let globals = (editor.module.types_global_values.iter())
            .filter_map(|inst| Some((inst.result_id?, vec![inst])));
        let functions = (editor.module.functions.iter())
            .filter_map(|function| Some((function.def_id()?, function.all_inst_iter().collect())));
        for (id, instructions) in globals.chain(functions) {
            let node = Node::Definition(index, id);
            let own: HashSet<Id> = instructions
                .iter()
                .filter_map(|inst| inst.result_id)
                .collect();
            let used: HashSet<Id> = (instructions.into_iter())
                .filter(|inst| !editor.is_non_semantic(inst))
                .flat_map(references)
                .collect();
            for &used in used.difference(&own) {
                dependents
                    .entry(Node::Definition(index, used))
                    .or_default()
                    .push(node);
            }
            let decorations = editor.original.decorations(id);
            if let Some(name) = decorations.import() {
                dependents.entry(Node::Symbol(name)).or_default().push(node);
            } else if let Some(name) = decorations.export() {
                dependents.entry(node).or_default().push(Node::Symbol(name));
            }
        }
    }
    dependents
}

/// Removes what is rejected, and lists the kernels and variables among it.
pub(super) fn remove_rejected(editor: &mut Editor, result: &mut Fitted) -> Result<()> {
    if editor.rejected.is_empty() {
        return Ok(());
    }
    for entry in &editor.module.entry_points {
        if let (Some(need), Some(name)) = (editor.rejected.get(&id(entry, 1)?), text(entry, 2)) {
            result.lost_kernels.push((name.into(), need.clone()));
        }
    }
    let mut sizes = Vec::new();
    for (&id, variable) in &editor.original.variables {
        let is_writable_definition = variable.class == StorageClass::CrossWorkgroup
            && editor.original.decorations(id).import().is_none();
        if let (Some(need), Some(name), true) = (
            editor.rejected.get(&id),
            editor.original.name(id),
            is_writable_definition,
        ) {
            result.lost_variables.push((name.into(), need.clone()));
            sizes.push((id, editor.original.types.get(variable.pointee)?.size));
        }
    }
    // Debug information describes what is removed, and is too interwoven to lose only that.
    editor.remove_non_semantic("");
    let mut removed: HashSet<Id> = editor.rejected.keys().copied().collect();
    let retyped: HashSet<Id> = sizes.iter().map(|(id, _)| *id).collect();
    removed.retain(|id| !retyped.contains(id));
    editor.remove(removed);
    (editor.module.types_global_values)
        .retain(|inst| inst.result_id.is_none_or(|id| !retyped.contains(&id)));
    for (id, size) in sizes {
        declare_storage(editor, id, size)?;
    }
    if editor.module.entry_points.is_empty() {
        editor.add_capability(Capability::Linkage);
    }
    if editor.module.functions.is_empty() {
        add_empty_function(editor)?;
    }
    Ok(())
}

/// Defines a global variable as zeroed words that cover `size` bytes.
fn declare_storage(editor: &mut Editor, variable: Id, size: u64) -> Result<()> {
    let (word, length) = (
        editor.integer_type(32)?,
        editor.integer(32, size.div_ceil(4).max(1))?,
    );
    let class = Operand::StorageClass(StorageClass::CrossWorkgroup);
    let array = editor.declare(
        Op::TypeArray,
        None,
        vec![Operand::IdRef(word), Operand::IdRef(length)],
    )?;
    let pointer = editor.declare(
        Op::TypePointer,
        None,
        vec![class.clone(), Operand::IdRef(array)],
    )?;
    let zeros = editor.declare(Op::ConstantNull, Some(array), Vec::new())?;
    let operands = vec![class, Operand::IdRef(zeros)];
    (editor.module.types_global_values).push(Instruction::new(
        Op::Variable,
        Some(pointer),
        Some(variable),
        operands,
    ));
    Ok(())
}

/// A module that has lost everything keeps its place in the program, and drivers refuse an empty one.
fn add_empty_function(editor: &mut Editor) -> Result<()> {
    let void = editor.declare(Op::TypeVoid, None, Vec::new())?;
    let signature = editor.declare(Op::TypeFunction, None, vec![Operand::IdRef(void)])?;
    let (function, label) = (editor.new_id()?, editor.new_id()?);
    let operands = vec![FunctionControl::NONE.into(), Operand::IdRef(signature)];
    let plain = |op, id| Instruction::new(op, None, id, Vec::new());
    editor.module.functions.push(Function {
        def: Some(Instruction::new(
            Op::Function,
            Some(void),
            Some(function),
            operands,
        )),
        parameters: Vec::new(),
        blocks: vec![Block {
            label: Some(plain(Op::Label, Some(label))),
            instructions: vec![plain(Op::Return, None)],
        }],
        end: Some(plain(Op::FunctionEnd, None)),
    });
    Ok(())
}
