//! Objects that make one program, before any driver has seen them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use async_ze_spirv as spirv;
use async_ze_spirv::check::{self, CheckedKernel};

use super::object::{ModuleOptions, Object, VARIABLE_ADDRESSES};
use crate::error::{Error, ErrorKind, Result};
use crate::program::{Program, module_error};
use crate::ze::LARGE_BUFFERS;

/// Objects that fit together, and their program. It belongs to no device.
pub(super) struct Linked {
    pub objects: Vec<Object>,
    pub program: Arc<Program>,
    /// If the objects were checked, each of their kernels as it was rewritten, or why it was refused.
    pub checked: Option<Vec<(String, Result<Arc<CheckedKernel>>)>>,
}

impl Linked {
    /// The objects as they are.
    pub fn plain(objects: &[Object]) -> Result<Self> {
        check_linkage(objects, false)?;
        let units = objects.iter().map(|object| object.unit.clone()).collect();
        let modules = objects.iter().map(|object| object.parsed.clone()).collect();
        let large_buffers = objects.iter().all(|object| object.large_buffers);
        Ok(Self {
            objects: objects.to_vec(),
            program: Program::new(units, modules, large_buffers),
            checked: None,
        })
    }

    /// The objects rewritten as one, so that their kernels can't leave their arguments. It fails if no
    /// kernel can be checked. This may take long.
    pub fn checked(objects: &[Object]) -> Result<Self> {
        check_linkage(objects, true)?;
        let large_buffers = objects.iter().all(|object| object.large_buffers);
        let mut options = user_flags(objects)?.large_buffers(large_buffers);
        // C49: with an image, buffers must all be reached by their addresses.
        if !large_buffers && (objects.iter()).any(|each| each.parsed.requirements().images) {
            options = options.flags(LARGE_BUFFERS);
        }
        let inputs: Vec<_> = (objects.iter())
            .map(|object| spirv::Input {
                module: &object.parsed,
                constants: &object.unit.constants,
            })
            .collect();
        let checked = check::check(&inputs)
            .map_err(|error| module_error(&error).during("checking a module"))?;
        let refusal = |error| Error::unsupported(format_args!("it can't be checked: {error}"));
        if let ([], [(name, error), ..]) = (&checked.kernels[..], &checked.refused[..]) {
            return Err(refusal(error).during(format_args!("kernel {name:?}")));
        }
        let refused = (checked.refused.iter()).map(|(name, why)| (name.clone(), Err(refusal(why))));
        let kept = (checked.kernels.into_iter())
            .map(|kernel| (kernel.signature.name.clone(), Ok(Arc::new(kernel))));
        let mut by_name: BTreeMap<_, _> = kept.chain(refused).collect();
        let missing = || Err(Error::unsupported("it can't be checked"));
        let kernels = (objects.iter().flat_map(|object| object.parsed.kernels()))
            .map(|kernel| &kernel.name)
            .map(|name| (name.clone(), by_name.remove(name).unwrap_or_else(missing)));
        Ok(Self {
            checked: Some(kernels.collect()),
            ..Self::plain(&[Object::reading(checked.code, options)()?])?
        })
    }
}

/// Options with the flags that users have given the objects. Fails for one that could undo a check.
fn user_flags(objects: &[Object]) -> Result<ModuleOptions> {
    let mut options = ModuleOptions::new();
    for object in objects {
        let flags = object.unit.flags.to_string_lossy();
        for flag in flags.split_whitespace() {
            if !(check::allows_flag(flag) || [LARGE_BUFFERS, VARIABLE_ADDRESSES].contains(&flag)) {
                return Err(Error::unsupported(format_args!(
                    "the compiler flag {flag:?} is not among those that a checked module takes"
                )));
            }
            options = options.flags(flag);
        }
    }
    Ok(options)
}

/// Fails unless each import is exported exactly once, and no kernel is defined twice (C31: all imports
/// are linked before a kernel is made). If the module `is_checked`, a missing import is left to the
/// checker, which refuses only the kernels that need it.
fn check_linkage(objects: &[Object], is_checked: bool) -> Result<()> {
    if objects.is_empty() {
        return Err(Error::invalid("there are no objects to link"));
    }
    let failure =
        |problem: fmt::Arguments<'_>| Err(Error::new(ErrorKind::Build, problem).during("linking"));
    let mut kernels = BTreeMap::new();
    let mut exporters = BTreeMap::<&str, usize>::new();
    for (index, Object { parsed, .. }) in objects.iter().enumerate() {
        for name in parsed.exports() {
            *exporters.entry(name).or_default() += 1;
        }
        for spirv::Kernel { name, .. } in parsed.kernels() {
            if let Some(first) = kernels.insert(name, index) {
                return failure(format_args!(
                    "objects {first} and {index} both have the kernel {name:?}"
                ));
            }
        }
    }
    for name in objects.iter().flat_map(|object| object.parsed.imports()) {
        let exported = match exporters.get(name.as_str()) {
            Some(1) => continue,
            Some(count) => format!("{count} objects export it"),
            None if is_checked => continue,
            None => "no object exports it".into(),
        };
        return failure(format_args!("{name:?} is imported, and {exported}"));
    }
    Ok(())
}
