//! A module that has been read and found fit for Level Zero.

use std::fmt;

use crate::error::Result;
use crate::read::{self, Declarations, Interface};
use crate::{Kernel, Requirements, SpecConstant, Variable, binary};

/// A SPIR-V module of kernels.
#[derive(Clone)]
pub struct Module {
    #[cfg_attr(not(feature = "translate"), allow(dead_code))]
    pub(crate) declarations: Declarations,
    interface: Interface,
}

impl Module {
    /// Reads a module, and checks its structure and its signatures against Level Zero's rules
    /// (C29). The code within functions is checked when it is translated.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) for bytes that are not SPIR-V, a truncated module, a
    /// shader, recursion or a parameter that no host can pass;
    /// [`Unsupported`](crate::ErrorKind::Unsupported) past one of the [`limits`](crate::limits).
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::specialized(binary::words(bytes)?, &[])
    }

    /// Constants can be the lengths of arrays, so they are set before types are laid out.
    pub(crate) fn specialized(words: Vec<u32>, constants: &[(u32, u64)]) -> Result<Self> {
        let declarations = Declarations::read(words, constants)?;
        let interface = read::interface(&declarations)?;
        Ok(Self {
            declarations,
            interface,
        })
    }

    /// The kernels, in the module's order. Their names differ.
    pub fn kernels(&self) -> &[Kernel] {
        &self.interface.kernels
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels().iter().find(|kernel| kernel.name == name)
    }

    /// What the module asks of a device.
    pub fn requirements(&self) -> Requirements {
        self.declarations.requirements
    }

    /// The specialisation constants.
    pub fn spec_constants(&self) -> &[SpecConstant] {
        &self.declarations.spec_constants
    }

    /// The named program-scope variables that the module defines.
    pub fn variables(&self) -> &[Variable] {
        &self.interface.variables
    }

    /// The functions and variables that another module must supply (C31). Built-ins are not listed.
    pub fn imports(&self) -> &[String] {
        &self.interface.imports
    }

    /// The functions and variables that the module offers to others.
    pub fn exports(&self) -> &[String] {
        &self.interface.exports
    }
}

/// One module of a program.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// The module.
    pub module: &'a Module,
    /// Specialisation constants by id. Each takes the low bytes of its value.
    pub constants: &'a [(u32, u64)],
}

impl<'a> From<&'a Module> for Input<'a> {
    fn from(module: &'a Module) -> Self {
        Self {
            module,
            constants: &[],
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> = self.kernels().iter().map(|kernel| &kernel.name).collect();
        f.debug_struct("Module")
            .field("kernels", &kernels)
            .finish_non_exhaustive()
    }
}
