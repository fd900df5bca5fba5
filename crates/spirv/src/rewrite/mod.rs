//! Rewrites modules: each is loaded into an editable form, changed by passes, and written again.
//!
//! | File | Its job |
//! | --- | --- |
//! | `decode`, `editor`, `code` | The editable form, which is `rspirv`'s, within this crate's limits |
//! | `repair` | Makes valid what clang's own SPIR-V back end writes wrongly |
//! | `mend` | The same for Khronos's translator, when a module is compiled |
//! | `version/` | Lowers a module to an older version of SPIR-V |
//! | `features`, `printf` | Find what needs a feature that the device lacks |
//! | `prune` | Removes what those passes found unusable, and all that depends on it |
//!
//! A pass is a function of an `Editor`, and [`fit`] runs them in order. A pass that meets something
//! which the device cannot have does not fail. It calls `Editor::reject`, so that only the kernels
//! that depend on it are lost.

mod code;
mod decode;
mod editor;
mod features;
mod mend;
mod printf;
mod prune;
mod repair;
mod version;

use self::editor::Editor;
use crate::error::Result;
use crate::{Input, Module, Pointee, Requirements};

/// What a device and its driver take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The newest version of SPIR-V, major and minor.
    pub version: (u8, u8),
    /// Half-precision arithmetic.
    pub fp16: bool,
    /// Double precision.
    pub fp64: bool,
    /// Atomics on 64-bit values.
    pub int64_atomics: bool,
    /// Images and samplers.
    pub images: bool,
    /// The sizes that a kernel can require of its sub-groups. Each is a power of two, and this is
    /// their bitwise or.
    pub sub_group_sizes: u32,
}

impl Target {
    /// A device with every feature, whose driver takes this version.
    pub const fn with_version(major: u8, minor: u8) -> Self {
        Self {
            version: (major, minor),
            fp16: true,
            fp64: true,
            int64_atomics: true,
            images: true,
            sub_group_sizes: u32::MAX,
        }
    }

    /// Whether it has all that a module asks for.
    fn takes(&self, module: &Module) -> bool {
        let needed = module.requirements();
        let mut sizes = module
            .kernels()
            .iter()
            .filter_map(|kernel| kernel.required_sub_group_size);
        needed.version <= self.version
            && self.has_features(needed)
            && sizes.all(|size| self.has_sub_groups_of(size))
    }

    fn has_sub_groups_of(&self, size: u32) -> bool {
        size.is_power_of_two() && self.sub_group_sizes & size != 0
    }

    fn has_features(&self, needed: Requirements) -> bool {
        (self.fp16 || !needed.fp16)
            && (self.fp64 || !needed.fp64)
            && (self.int64_atomics || !needed.int64_atomics)
            && (self.images || !needed.images)
    }
}

/// What a kernel or a variable needs, and the target lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// Half-precision arithmetic.
    Fp16,
    /// Double precision.
    Fp64,
    /// Atomics on 64-bit values.
    Int64Atomics,
    /// Images or samplers.
    Images,
    /// Sub-groups of this many work-items.
    SubGroupSize(u32),
    /// A newer version of SPIR-V.
    Version {
        /// The instruction, execution mode or built-in that has no older form.
        construct: String,
        /// The version that added it.
        since: (u8, u8),
    },
}

/// One module of a program, as a target takes it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fitted {
    /// The new module, or `None` if the target takes the original.
    pub code: Option<Vec<u8>>,
    /// The input's specialisation constants, without those that were removed.
    pub constants: Vec<(u32, u64)>,
    /// The kernels that were removed, and why.
    pub lost_kernels: Vec<(String, Need)>,
    /// The writable variables that lost their type and initial value, and why. Each keeps its name
    /// and its size, so that it can hold a value which comes from another device.
    pub lost_variables: Vec<(String, Need)>,
}

/// Fits the modules of one program to a target, and returns one result for each.
///
/// The results are right only for the given values of the specialisation constants.
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if a module that must change is malformed;
/// [`Unsupported`](crate::ErrorKind::Unsupported) if it has an instruction that is not in the
/// grammar, or exceeds one of the [`limits`](crate::limits).
pub fn fit(inputs: &[Input<'_>], target: &Target) -> Result<Vec<Fitted>> {
    let mut fitted: Vec<_> = (inputs.iter())
        .map(|input| Fitted {
            constants: input.constants.to_vec(),
            ..Fitted::default()
        })
        .collect();
    let any_must_change = inputs.iter().any(|input| !target.takes(input.module));
    let (mut editors, mut results) = (Vec::new(), Vec::new());
    for (input, result) in inputs.iter().zip(&mut fitted) {
        let must_change = !target.takes(input.module);
        let is_suspect = repair::is_suspect(&input.module.declarations);
        // What a module imports may be removed from another.
        let may_lose_imports = any_must_change && !input.module.imports().is_empty();
        if !(must_change || is_suspect || may_lose_imports) {
            continue;
        }
        let mut editor = match Editor::load(input) {
            // The driver may know instructions that the grammar here doesn't.
            Err(_) if !must_change => continue,
            editor => editor?,
        };
        let is_repaired = is_suspect && repair::repair(&mut editor)?;
        if is_repaired {
            editor = editor.reload(input.constants)?;
        }
        features::restrict(&mut editor, target)?;
        version::lower(&mut editor, target.version)?;
        editors.push(editor);
        results.push((must_change || is_repaired, result));
    }
    prune::spread_rejections(&mut editors);
    for (mut editor, (is_changed, result)) in editors.into_iter().zip(results) {
        if !is_changed && editor.rejected.is_empty() {
            continue;
        }
        prune::remove_rejected(&mut editor, result)?;
        version::declare_capabilities(&mut editor, target.version);
        let code = editor.write()?;
        let written = Module::parse(&code).map_err(|error| error.within("once rewritten"))?;
        let declared = written.spec_constants();
        result
            .constants
            .retain(|(id, _)| (declared.binary_search_by_key(id, |constant| constant.id)).is_ok());
        result.code = Some(code);
    }
    Ok(fitted)
}

/// What a source says, and Khronos's `llvm-spirv` leaves out of its module.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The name of each kernel, with the type that each of its parameters points to.
    pub pointees: Vec<(String, Vec<Pointee>)>,
    /// The exported functions that are not for other modules.
    pub private: Vec<String>,
    /// Whether the debug information is to be reduced to lines, and the names of their files.
    pub wants_only_lines: bool,
}

/// The bytes of a module that Khronos's `llvm-spirv` has written, without the forms that `spirv-val`
/// refuses, and with what its source says.
///
/// # Errors
///
/// As for [`fit`].
pub fn mend(module: &Module, source: &Source) -> Result<Vec<u8>> {
    let mut editor = Editor::load(&module.into())?;
    mend::make_valid(&mut editor)?;
    let mut editor = editor.reload(&[])?;
    mend::follow_source(&mut editor, source)?;
    editor.write()
}
