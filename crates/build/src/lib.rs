//! Compiles OpenCL C to SPIR-V in a build script, and generates a typed binding for each kernel.
//!
//! ```no_run
//! // In `main` of build.rs:
//! async_ze_build::compile("kernels/saxpy.cl");
//! ```
//!
//! In the crate, `mod kernels { async_ze::include_kernels!("saxpy"); }` then has:
//!
//! | Item | What it is |
//! | --- | --- |
//! | `SPIRV` | The module's bytes. |
//! | `saxpy::bind_checked(&module)` | The kernel, typed, from a `CheckedModule`. |
//! | `saxpy::lazy(&module)` | The same from a `LazyModule`, which needs no device and no await. |
//! | `saxpy::bind(&module)` | The kernel, unchecked, from a `Module`. It is `unsafe`, as `Module::kernel` is. |
//! | `saxpy::Kernel`, `saxpy::Args` | Its type, and that of its parameters. |
//! | `saxpy::Arguments { a, x, y }.into()` | A launch's arguments, by name. |
//! | `saxpy::args(a, x, y)` | The same in order, with their types checked one by one. |
//! | `saxpy::index::x` | A parameter's position, for `only_if`. |
//! | A struct for each of the kernels' | It is `Pod`, with fields for its padding and a `Default` of zeros. |
//! | `constants::TILE` | Each macro, enumerator and `constant` that is one number, with its type in C. |
//!
//! The bindings compile in a crate that forbids `unsafe`.
//!
//! A `const` or `constant` pointer is an `In`, a `local` one a `Local`, and any other an `InOut`,
//! or an `Out` if [`Kernels::overwrites`] names it. A vector is an array, `half` is `u16` unless
//! [`Kernels::half_as_f16`] is set, and a union or `void` is bytes. A name that Rust reserves is a raw
//! identifier, or gets an `_` where it can't be. A kernel can have 64 parameters. One that takes an
//! `image1d_buffer_t` or an empty struct gets a warning and no binding, since no launch can pass those.
//!
//! A file that ends in `.spv` is taken as it is, with no need for a compiler. SPIR-V says less: it has no
//! constants, its integers are unsigned, its structs are bytes, and a `const` pointer is an `In` only if
//! it was optimised. Other producers also declare some pointers as pointers to bytes, such as an unused
//! one; pass those a `Buffer::cast`. For exact types without a compiler, commit what
//! [`Kernels::write_to`] makes of the source.

mod compiler;
mod constants;
mod debug_info;
mod error;
mod generate;
mod interface;
mod macros;
mod names;
mod output;
mod symbols;
mod toolchain;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use async_ze_spirv::{Module, rewrite};

pub use error::Error;

use crate::debug_info::DebugInfo;
use crate::error::{Cause, Result};
use crate::toolchain::Toolchain;

/// Builds one file of kernels for a build script, as [`Kernels::compile`] does.
pub fn compile(source: impl AsRef<Path>) {
    Kernels::new(source).compile();
}

/// One file of kernels, with options for its compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Kernels {
    source: PathBuf,
    name: Option<String>,
    has_f16: bool,
    flags: Vec<OsString>,
    /// Kernels, each with one of its parameters.
    overwritten: Vec<(String, String)>,
}

/// What a build has read and has to say.
#[derive(Default)]
struct Report {
    inputs: Vec<PathBuf>,
    warnings: String,
}

impl Kernels {
    /// OpenCL C 3.0, or SPIR-V if the name ends in `.spv`.
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self {
            source: source.as_ref().to_owned(),
            name: None,
            has_f16: false,
            flags: Vec::new(),
            overwritten: Vec::new(),
        }
    }

    /// Adds one argument for clang, such as `-DTILE=16` or `-Iinclude`. One like
    /// `--spirv-ext=+SPV_KHR_bit_instructions` goes to `llvm-spirv`, and allows one more extension.
    /// `-g0` leaves out the lines that a fault names, and `-g` adds whole debug information.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Names the files that are written, and so the bindings for `include_kernels!`. Without it they
    /// have the source's stem. Each variant of one source needs a name of its own.
    ///
    /// ```no_run
    /// for element in ["float", "uint"] {
    ///     async_ze_build::Kernels::new("scan.cl")
    ///         .flag(format!("-DT={element}"))
    ///         .name(format!("scan_{element}"))
    ///         .compile();
    /// }
    /// ```
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Makes `half` a `half::f16` in place of a `u16`. The crate that includes the bindings must
    /// depend on `half`, with its feature `bytemuck`.
    pub fn half_as_f16(mut self) -> Self {
        self.has_f16 = true;
        self
    }

    /// Makes a parameter an `Out` in place of an `InOut`, which OpenCL C has no word for. Whoever
    /// binds the kernel unchecked then promises that it writes all of that buffer. The build fails if the kernel
    /// has no such pointer.
    ///
    /// ```no_run
    /// async_ze_build::Kernels::new("filters.cl")
    ///     .overwrites("blur", "out")
    ///     .compile();
    /// ```
    pub fn overwrites(mut self, kernel: &str, parameter: &str) -> Self {
        self.overwritten.push((kernel.into(), parameter.into()));
        self
    }

    /// Writes the module and its bindings to `OUT_DIR`, and has cargo do so again when the source or
    /// one of its headers changes. An error, with the compiler's file and line, fails the build.
    ///
    /// It takes the newest clang and `llvm-spirv` on the path that have one major version, 15 or
    /// later. `ASYNC_ZE_CLANG` and `ASYNC_ZE_LLVM_SPIRV` name others.
    pub fn compile(self) {
        let built = std::env::var_os("OUT_DIR")
            .ok_or_else(|| Cause::NoBuildScript.into())
            .and_then(|out| self.build(out.as_ref()));
        for variable in [toolchain::CLANG, toolchain::TRANSLATOR] {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        match built {
            Ok(Report { inputs, warnings }) => {
                inputs
                    .iter()
                    .for_each(|input| println!("cargo::rerun-if-changed={}", input.display()));
                warnings
                    .lines()
                    .for_each(|line| println!("cargo::warning={line}"));
            }
            Err(error) => error
                .to_string()
                .lines()
                .for_each(|line| println!("cargo::error={line}")),
        }
    }

    /// Writes `<name>.spv` and `<name>.rs` into a folder, which it makes if need be, for a project that
    /// commits them and has no build script: `mod kernels { include!("../kernels/saxpy.rs"); }`.
    ///
    /// # Errors
    ///
    /// If a file can't be read or written, a compiler is missing or fails, the module is not one of
    /// kernels, or this would overwrite what another build of this process has written.
    pub fn write_to(self, folder: impl AsRef<Path>) -> std::result::Result<(), Error> {
        self.build(folder.as_ref()).map(drop)
    }

    fn build(&self, folder: &Path) -> Result<Report> {
        let (source, name) = (&self.source, self.output_name()?);
        let invalid = |cause| Cause::Module(source.clone(), cause);
        let mut report = Report {
            inputs: vec![source.clone()],
            ..Report::default()
        };
        let mut bytes =
            std::fs::read(source).map_err(|cause| Cause::Read(source.clone(), cause))?;
        let (mut assembly, mut wants_only_lines) = (None, false);
        if !(source.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("spv")) {
            let compiled = compiler::compile(&Toolchain::find()?, (source, &bytes), &self.flags)?;
            report.inputs.extend(compiled.headers);
            wants_only_lines = compiled.wants_only_lines;
            (bytes, assembly, report.warnings) =
                (compiled.spirv, Some(compiled.assembly), compiled.warnings);
        }
        let module = Module::parse(&bytes).map_err(invalid)?;
        let types = assembly.as_deref().map(DebugInfo::parse);
        let mut interface = interface::describe(source, &module, types.as_ref())?;
        for (kernel, parameter) in &self.overwritten {
            interface.overwrite(kernel, parameter).ok_or_else(|| {
                Cause::NotWritable(source.clone(), kernel.clone(), parameter.clone())
            })?;
        }
        (report.warnings).extend(interface.omissions.iter().map(|line| format!("{line}\n")));

        let mut constants = Vec::new();
        if let (Some(assembly), Some(types)) = (&assembly, &types) {
            constants = constants::read(assembly, types);
            let said = rewrite::Source {
                pointees: (interface.kernels.iter())
                    .map(|kernel| (kernel.name.clone(), kernel.pointees.clone()))
                    .collect(),
                private: symbols::inline_functions(assembly, &module),
                wants_only_lines,
            };
            bytes = rewrite::mend(&module, &said).map_err(invalid)?;
        }
        let spirv = format!("{name}.spv");
        let rust = generate::bindings(&interface, &constants, &spirv, self.has_f16);
        let files = [(format!("{name}.rs"), rust.into_bytes()), (spirv, bytes)];
        output::write(self, folder, &files)?;
        Ok(report)
    }

    fn output_name(&self) -> Result<&str> {
        // Cargo takes a path as one line of text.
        let is_line = |text: &&str| !text.contains(char::is_control);
        let stem = (self.source.to_str().filter(is_line))
            .and_then(|_| self.source.file_stem()?.to_str())
            .ok_or_else(|| Cause::Path(self.source.clone()))?;
        match self.name.as_deref() {
            None => Ok(stem),
            Some(name) if is_line(&name) && Path::new(name).file_name() == Some(name.as_ref()) => {
                Ok(name)
            }
            Some(name) => Err(Cause::Name(name.into()).into()),
        }
    }
}
