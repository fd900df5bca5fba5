//! What the pointer parameters of kernels point to.
//!
//! LLVM's pointers have no type, so a producer guesses one from their use. There are two better
//! kinds of evidence: a note of the source's types, which `async-ze-build` leaves in an `OpString`,
//! and the types that the code gives the pointer on its way through variables, casts and calls.

use std::collections::{HashMap, HashSet};

use spirv::Op;

use super::Declarations;
use crate::binary::{HEADER_WORDS, Id, Instruction};
use crate::error::Result;
use crate::limits::Budget;
use crate::{Pointee, Scalar, Type};

const NOTE: &str = "async-ze pointees:";

/// The note for a kernel, such as `async-ze pointees:void,const float4:scale`. It has a type for each
/// parameter, and `void` for one that is no pointer.
pub(crate) fn note(kernel: &str, pointees: &[Pointee]) -> String {
    let spell = |Pointee { element, is_const }: &Pointee| {
        let element = element.map_or("void".into(), |element| element.to_string());
        format!("{}{element}", if *is_const { "const " } else { "" })
    };
    let list: Vec<_> = pointees.iter().map(spell).collect();
    format!("{NOTE}{}:{kernel}", list.join(","))
}

/// The types in a module's notes, by the name of the kernel.
pub(super) fn notes(module: &Declarations) -> HashMap<String, Vec<Pointee>> {
    let at = |position| Instruction::at(&module.words, position).ok();
    let pointee = |text: &str| Pointee {
        element: parse_type(text.trim_start_matches("const ")),
        is_const: text.starts_with("const "),
    };
    let parse = |inst: Instruction<'_>| {
        let (text, _) = inst.string(1).ok()?;
        let (list, kernel) = text.strip_prefix(NOTE)?.split_once(':')?;
        Some((kernel.to_owned(), list.split(',').map(pointee).collect()))
    };
    std::iter::successors(at(HEADER_WORDS), |inst| at(inst.end()))
        .take_while(|inst| inst.op() != Ok(Op::Function))
        .filter(|inst| inst.op() == Ok(Op::String))
        .filter_map(parse)
        .collect()
}

/// Reads a type as it displays.
fn parse_type(text: &str) -> Option<Type> {
    use Scalar::*;
    if let Some(rest) = text.strip_prefix("struct of ") {
        let size = rest.strip_suffix(" bytes")?.parse::<u32>().ok()? as usize;
        return Some(Type::Aggregate { size });
    }
    let name = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let scalar = [Int8, Int16, Int32, Int64, Half, Float, Double]
        .into_iter()
        .find(|scalar| scalar.to_string() == name)?;
    match &text[name.len()..] {
        "" => Some(Type::Scalar(scalar)),
        lanes @ ("2" | "3" | "4" | "8" | "16") => Some(Type::Vector(scalar, lanes.parse().ok()?)),
        _ => None,
    }
}

/// Where each pointer goes within a module's functions.
#[derive(Default)]
pub(super) struct Flow {
    /// For a pointer, the copies, casts, parameters and variables that receive it or a pointer to
    /// another element of its array. Pointers to the members of an element are left out.
    receivers: HashMap<Id, Vec<Id>>,
    /// The type that each pointer points to.
    pointees: HashMap<Id, Id>,
    /// The pointers that are indexed, loaded from or stored through.
    accessed: HashSet<Id>,
    /// For a function's variable or a cast of its address, the variable.
    variables: HashMap<Id, Id>,
}

impl Flow {
    pub fn new(module: &Declarations) -> Self {
        let mut flow = Self::default();
        for function in module.functions.values() {
            for &(id, ty) in &function.parameters {
                flow.define(module, id, ty, &[]);
            }
            for inst in module.body(function) {
                flow.add(module, inst);
            }
        }
        flow
    }

    fn add(&mut self, module: &Declarations, inst: Instruction<'_>) {
        let Ok(op) = inst.op() else { return };
        match (op, inst.operands) {
            (Op::Variable, &[_, id, ..]) => _ = self.variables.insert(id, id),
            (Op::Load, &[ty, id, pointer, ..]) => match self.variables.get(&pointer) {
                Some(&variable) => self.define(module, id, ty, &[variable]),
                None => _ = self.accessed.insert(pointer),
            },
            (Op::Store, &[pointer, value, ..]) => match self.variables.get(&pointer) {
                Some(&variable) => self.pass(value, variable),
                None => _ = self.accessed.insert(pointer),
            },
            (
                Op::PtrAccessChain | Op::InBoundsPtrAccessChain,
                &[ty, id, base, _, ref members @ ..],
            ) => {
                self.accessed.insert(base);
                if members.is_empty() {
                    self.define(module, id, ty, &[base]);
                }
            }
            (
                Op::Bitcast
                | Op::CopyObject
                | Op::PtrCastToGeneric
                | Op::GenericCastToPtr
                | Op::GenericCastToPtrExplicit,
                &[ty, id, source, ..],
            ) => match self.variables.get(&source) {
                Some(&variable) => _ = self.variables.insert(id, variable),
                None => self.define(module, id, ty, &[source]),
            },
            // The conditions and labels among these operands never hold a parameter's pointer.
            (Op::Select | Op::Phi, &[ty, id, ref sources @ ..]) => {
                self.define(module, id, ty, sources);
            }
            (Op::FunctionCall, &[_, _, callee, ref arguments @ ..]) => {
                let parameters = module.functions.get(&callee).map(|f| &f.parameters);
                for (&argument, &(id, _)) in arguments.iter().zip(parameters.into_iter().flatten())
                {
                    self.pass(argument, id);
                }
            }
            _ => {}
        }
    }

    /// Adds a value that is made from `sources`, if it is a pointer.
    fn define(&mut self, module: &Declarations, id: Id, ty: Id, sources: &[Id]) {
        if let Ok((_, pointee)) = module.types.pointer(ty) {
            self.pointees.insert(id, pointee);
            for &source in sources {
                self.receivers.entry(source).or_default().push(id);
            }
        }
    }

    fn pass(&mut self, value: Id, receiver: Id) {
        if self.pointees.contains_key(&value) {
            self.receivers.entry(value).or_default().push(receiver);
        }
    }

    /// The types that the code takes a parameter to point to, the nearest first. Bytes count only
    /// where they are accessed, since `void*` and copies of memory have them too.
    pub fn views(&self, module: &Declarations, parameter: Id, budget: &Budget) -> Result<Vec<Id>> {
        let (mut reached, mut seen) = (vec![parameter], HashSet::from([parameter]));
        let (mut views, mut next) = (Vec::new(), 0);
        while let Some(&pointer) = reached.get(next) {
            let receivers = self.receivers.get(&pointer).map_or(&[][..], Vec::as_slice);
            budget.spend(16 * (1 + receivers.len()) + views.len())?;
            reached.extend(receivers.iter().filter(|&&id| seen.insert(id)));
            if let Some(&pointee) = self.pointees.get(&pointer)
                && !views.contains(&pointee)
                && (self.accessed.contains(&pointer) || module.types.get(pointee)?.size > 1)
            {
                views.push(pointee);
            }
            next += 1;
        }
        Ok(views)
    }
}
