//! Derives what the host sees of a module from its declarations.

use std::collections::{HashMap, HashSet};

use spirv::{Op, StorageClass};

use super::calls::CallGraph;
use super::mangled::Mangled;
use super::pointees::{self, Flow};
use super::types::{Layout, Shape};
use super::{Declarations, GroupSize};
use crate::binary::Id;
use crate::error::{Result, invalid, unsupported};
use crate::limits::{self, Budget};
use crate::{AddressSpace, Kernel, Parameter, ParameterKind, Pointee, Type, Variable};

#[derive(Clone, Debug, Default)]
pub(crate) struct Interface {
    /// One for each entry point, in order.
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// What is known of the whole module when a kernel's signature is derived.
struct Analysis {
    calls: CallGraph,
    flow: Flow,
    notes: HashMap<String, Vec<Pointee>>,
    /// The index of each variable that the interface lists.
    variables: HashMap<Id, usize>,
}

pub(crate) fn interface(module: &Declarations) -> Result<Interface> {
    let budget = Budget::new();
    let calls = CallGraph::new(module, &budget)?;
    let mut interface = Interface::default();
    let mut indices = HashMap::new();
    for &id in module.functions.keys().chain(module.variables.keys()) {
        let decorations = module.decorations(id);
        budget.spend(4 * module.name(id).map_or(0, str::len))?;
        interface
            .exports
            .extend(decorations.export().map(String::from));
        if let Some(name) = decorations.import() {
            if decorations.built_in.is_none() && Mangled::recognize(name).is_none() {
                interface.imports.push(name.into());
            }
        } else if let (Some(variable), Some(name)) = (module.variables.get(&id), module.name(id)) {
            let constant = variable.class == StorageClass::UniformConstant;
            if constant || variable.class == StorageClass::CrossWorkgroup {
                let size = module.types.get(variable.pointee)?.size;
                indices.insert(id, interface.variables.len());
                interface.variables.push(Variable {
                    name: name.into(),
                    size,
                    constant,
                });
            }
        }
    }
    let analysis = Analysis {
        calls,
        flow: Flow::new(module),
        notes: pointees::notes(module),
        variables: indices,
    };
    let mut names = HashSet::new();
    for (name, function) in &module.entry_points {
        if !names.insert(name) {
            return Err(invalid!("two kernels are named {name:?}"));
        }
        let kernel = kernel(module, name, *function, &analysis, &budget)
            .map_err(|error| error.within(format_args!("kernel {name:?}")))?;
        interface.kernels.push(kernel);
    }
    if interface.kernels.is_empty() && interface.exports.is_empty() && module.functions.is_empty() {
        return Err(invalid!(
            "the module has no kernel and exports nothing; it may be truncated"
        ));
    }
    Ok(interface)
}

fn kernel(
    module: &Declarations,
    name: &str,
    id: Id,
    analysis: &Analysis,
    budget: &Budget,
) -> Result<Kernel> {
    let function = module.function(id)?;
    if function.body.is_empty() {
        return Err(invalid!("it has no body"));
    }
    if function.parameters.len() > limits::PARAMETERS {
        return Err(unsupported!(
            "it has more than {} parameters",
            limits::PARAMETERS
        ));
    }
    budget.spend(2 * function.body.len())?;
    let indexed: HashSet<Id> = module
        .body(function)
        .filter(|inst| {
            matches!(
                inst.op(),
                Ok(Op::PtrAccessChain | Op::InBoundsPtrAccessChain)
            )
        })
        .filter_map(|inst| inst.word(2).ok())
        .collect();
    let note = analysis.notes.get(name);
    let states_alignments =
        (function.parameters.iter()).any(|&(id, _)| module.decorations(id).alignment.is_some());
    let mut parameters = Vec::new();
    for (index, &(id, ty)) in function.parameters.iter().enumerate() {
        let mut kind = parameter(module, id, ty)
            .map_err(|error| error.within(format_args!("parameter {index}")))?;
        let noted = note.and_then(|note| note.get(index));
        let mut casts = Vec::new();
        if let ParameterKind::Pointer {
            pointee, alignment, ..
        } = &mut kind
        {
            let views = match module.llvm_backend() {
                None => analysis.flow.views(module, id, budget)?,
                // That producer's guess holds only where the kernel indexes the parameter itself.
                Some(_) if indexed.contains(&id) && alignment.is_some() => {
                    vec![module.types.pointer(ty)?.1]
                }
                Some(_) => Vec::new(),
            };
            let views = views.iter().filter_map(|&view| module.types.get(view).ok());
            // Only `void*` lacks an alignment, unless the producer states none.
            let is_declared = |view: &&Layout| match alignment {
                Some(bytes) => u64::from(*bytes) == view.align,
                None => !states_alignments && view.size > 1,
            };
            *pointee = match noted {
                Some(noted) => noted.element,
                None => (views.clone().find(is_declared)).and_then(|view| host_type(module, view)),
            };
            casts.extend(
                (views.filter_map(|view| host_type(module, view)))
                    .filter(|view| Some(*view) != *pointee),
            );
        }
        let name = module
            .names
            .get(&id)
            .filter(|name| !name.is_empty())
            .cloned();
        budget.spend(4 * name.as_ref().map_or(0, String::len))?;
        parameters.push(Parameter {
            name,
            kind,
            casts,
            read_only: module.decorations(id).no_write || noted.is_some_and(|noted| noted.is_const),
        });
    }
    let uses = analysis.calls.reach(id, budget)?;
    let mut local_bytes = 0u64;
    for &variable in &uses.local_variables {
        let (size, align) = module.storage(variable, module.variables[&variable].pointee)?;
        local_bytes = local_bytes.next_multiple_of(align) + size;
    }
    let holds_pointer = |id: &Id| {
        let layout = module.types.get(module.variables[id].pointee);
        layout.is_ok_and(|layout| layout.holds_pointer)
    };
    let mut variables: Vec<_> = match uses.program_variables.iter().any(holds_pointer) {
        true => analysis.variables.values().copied().collect(),
        false => (uses.program_variables.iter())
            .filter_map(|id| analysis.variables.get(id).copied())
            .collect(),
    };
    budget.spend(8 * variables.len())?;
    variables.sort_unstable();
    Ok(Kernel {
        name: name.into(),
        parameters,
        required_group_size: group_size(module, id)?,
        required_sub_group_size: module.sub_group_sizes.get(&id).copied(),
        local_bytes,
        prints: uses.prints,
        variables,
    })
}

fn group_size(module: &Declarations, function: Id) -> Result<Option<[u32; 3]>> {
    let size = match module.group_sizes.get(&function) {
        None => return Ok(None),
        Some(GroupSize::Literal(size)) => *size,
        Some(GroupSize::Constants(ids)) => ids.map(|id| {
            let bits = module.constants.get(&id).and_then(|constant| constant.bits);
            bits.and_then(|bits| bits.try_into().ok()).unwrap_or(0)
        }),
    };
    if size.contains(&0) {
        return Err(invalid!(
            "its required group size is not three positive constants"
        ));
    }
    Ok(Some(size))
}

/// The kind of a parameter, without the type that a pointer points to.
fn parameter(module: &Declarations, id: Id, ty: Id) -> Result<ParameterKind> {
    let layout = module.types.get(ty)?;
    let value = |layout| {
        host_type(module, layout)
            .map(ParameterKind::Value)
            .ok_or_else(|| invalid!("a host cannot pass a value of its type, such as a boolean"))
    };
    let (class, pointee) = match layout.shape {
        Shape::Image(image) => return Ok(ParameterKind::Image(image)),
        Shape::Sampler => return Ok(ParameterKind::Sampler),
        Shape::Pointer { class, pointee } => (class, module.types.get(pointee)?),
        _ => return value(layout),
    };
    let decorations = module.decorations(id);
    let space = match class {
        StorageClass::CrossWorkgroup => AddressSpace::Global,
        StorageClass::UniformConstant => AddressSpace::Constant,
        StorageClass::Workgroup => AddressSpace::Local,
        StorageClass::Function if decorations.by_value => return value(pointee),
        _ => {
            return Err(invalid!(
                "it points to {class:?}, not global, constant or local memory"
            ));
        }
    };
    Ok(ParameterKind::Pointer {
        space,
        pointee: None,
        alignment: decorations.alignment,
    })
}

fn host_type(module: &Declarations, layout: &Layout) -> Option<Type> {
    match layout.shape {
        Shape::Number(scalar) => Some(Type::Scalar(scalar)),
        Shape::Vector { element, lanes } => match module.types.get(element).ok()?.shape {
            Shape::Number(scalar) => Some(Type::Vector(scalar, lanes as usize)),
            _ => None,
        },
        Shape::Array { .. } | Shape::Struct(_) | Shape::Pointer { .. } => Some(Type::Aggregate {
            size: layout.size as usize,
        }),
        _ => None,
    }
}
