//! Compiles OpenCL C: clang makes LLVM's bitcode of it, and `llvm-spirv` makes SPIR-V of that.
//!
//! None of LLVM's passes runs in between, since the translator fails at optimised code or changes
//! its meaning. The driver's compiler optimises anyway.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::error::{Cause, Error, Result};
use crate::toolchain::Toolchain;
use crate::{macros, symbols};

/// The extensions that the runtime supports. A module declares only those that it uses.
const EXTENSIONS: &str = "--spirv-ext=+SPV_EXT_shader_atomic_float_add,\
    +SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_subgroups,+SPV_KHR_integer_dot_product,\
    +SPV_KHR_subgroup_rotate,+SPV_KHR_uniform_group_instructions";
/// Every device has this extension, but clang defines no macro for it.
const REQUIRED_SUB_GROUP_SIZE: &str = "cl_intel_required_subgroup_size";
/// At `-O0`, clang would forbid the driver to inline and to optimise.
const NO_PASSES: &str = "-O2 -Xclang -disable-llvm-passes";
/// Columns would only multiply the `OpLine`s.
const LINES: &str = "-gline-tables-only -gno-column-info";
const TRAP_HEADER: &str = "async-ze trap.h";
const NEWEST_MINOR_VERSION: u8 = 6;

pub(crate) struct Compiled {
    pub spirv: Vec<u8>,
    /// LLVM's assembly, whose metadata has the types that SPIR-V leaves out. It also has a constant
    /// for each macro that is one.
    pub assembly: String,
    pub headers: Vec<PathBuf>,
    pub warnings: String,
    /// Whether the module has debug information only for the sake of its lines.
    pub wants_only_lines: bool,
}

/// Compiles the file at `source`, whose contents are `text`.
pub(crate) fn compile(
    tools: &Toolchain,
    (source, text): (&Path, &[u8]),
    flags: &[OsString],
) -> Result<Compiled> {
    let mut job = Job::new(tools, source, flags)?;
    let (bitcode, warnings) = job.bitcode()?;
    let (preprocessed, included) = job.output(job.clang(source, "-E -dD -H -w"))?;
    let mut macros = macros::candidates(&String::from_utf8_lossy(&preprocessed));
    macros.retain(|name| name != REQUIRED_SUB_GROUP_SIZE);
    let (mut spirv, assembly) = (job.translate(&bitcode)?, job.assembly(text, macros)?);
    symbols::restore_names(&assembly, &mut spirv);
    Ok(Compiled {
        spirv,
        assembly,
        headers: included.lines().filter_map(header).collect(),
        warnings,
        wants_only_lines: job.wants_only_lines,
    })
}

/// `-H` lists each header behind a dot for each level of nesting, and doubles backslashes.
fn header(line: &str) -> Option<PathBuf> {
    let path = line.strip_prefix('.')?.trim_start_matches('.');
    Some(path.strip_prefix(' ')?.replace("\\\\", "\\").into())
}

struct Job<'a> {
    tools: &'a Toolchain,
    source: &'a Path,
    clang_flags: Vec<&'a OsStr>,
    translator_flags: Vec<&'a OsStr>,
    /// No flag of the user's asks for more debug information, or for none.
    wants_only_lines: bool,
    scratch: TempDir,
}

impl<'a> Job<'a> {
    fn new(tools: &'a Toolchain, source: &'a Path, flags: &'a [OsString]) -> Result<Self> {
        let (mut clang_flags, mut translator_flags) = (Vec::new(), Vec::new());
        for flag in flags.iter().map(OsString::as_os_str) {
            let text = flag.to_str().unwrap_or_default();
            // Clang's own spelling of this option has `-mllvm` before it.
            let option = text.strip_prefix("-mllvm=").unwrap_or(text);
            if option.starts_with("--spirv-ext=") {
                clang_flags.pop_if(|last| *last == "-mllvm");
                translator_flags.push(option.as_ref());
            } else {
                clang_flags.push(flag);
            }
        }
        let is_debug = |flag: &&OsStr| flag.as_encoded_bytes().starts_with(b"-g");
        let job = Self {
            wants_only_lines: !clang_flags.iter().any(is_debug),
            tools,
            source,
            clang_flags,
            translator_flags,
            scratch: TempDir::new().map_err(|cause| Cause::Write(std::env::temp_dir(), cause))?,
        };
        job.write_scratch(TRAP_HEADER, include_bytes!("trap.h"))?;
        Ok(job)
    }

    /// The bitcode, and clang's warnings.
    fn bitcode(&mut self) -> Result<(Vec<u8>, String)> {
        // By C99's rules, an `inline` function that no pass inlines would be left as an import.
        let mut arguments = "-c -emit-llvm -fgnu89-inline -fno-discard-value-names".to_owned();
        if self.wants_only_lines {
            arguments = format!("{arguments} {LINES}");
        }
        let arguments = &arguments;
        match self.output(self.clang(self.source, arguments)) {
            // Only the full header declares Intel's built-ins, and it is slow to parse.
            Err(error) if error.to_string().contains("'intel_sub_group_") => {
                let full_header = ["-cl-no-stdinc", "-Xclang", "-finclude-default-header"];
                self.clang_flags.extend(full_header.map(OsStr::new));
                self.output(self.clang(self.source, arguments))
            }
            result => result,
        }
    }

    /// The assembly of a copy of the source that ends with a probe of each macro. Clang refuses the
    /// probes of macros that are no constants, and those are then left out.
    fn assembly(&self, text: &[u8], mut macros: Vec<String>) -> Result<String> {
        let arguments = "-S -emit-llvm -g -femit-all-decls -fno-eliminate-unused-debug-types -w \
            -ferror-limit=0";
        // The copy must look for headers beside the source first.
        let folder = Path::new(".").join(self.source).with_file_name("");
        loop {
            let probed = [text, macros::probes(&macros).as_bytes()].concat();
            let mut command = Command::new(&self.tools.clang);
            command.arg("-iquote").arg(&folder);
            let copy = self.write_scratch("async-ze probes.cl", &probed)?;
            command.args(self.clang(&copy, arguments).get_args());
            match self.output(command) {
                Ok((assembly, _)) => return Ok(String::from_utf8_lossy(&assembly).into_owned()),
                Err(error) if macros::drop_refused(&mut macros, &error.to_string()) => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn write_scratch(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        std::fs::write(&path, bytes).map_err(|cause| Cause::Write(path.clone(), cause))?;
        Ok(path)
    }

    fn clang(&self, input: &Path, arguments: &str) -> Command {
        let mut command = Command::new(&self.tools.clang);
        command
            .args(["--target=spir64", "-x", "cl", "-cl-std=CL3.0", "-o", "-"])
            .arg("-fno-crash-diagnostics")
            .arg(format!("-D{REQUIRED_SUB_GROUP_SIZE}"))
            .arg("-include")
            .arg(self.scratch.path().join(TRAP_HEADER))
            .args(&self.clang_flags)
            .args(NO_PASSES.split(' ').chain(arguments.split(' ')))
            // With a folder before it, no name is taken for a flag.
            .arg(Path::new(".").join(input));
        command
    }

    /// What a command of clang writes to its output, and what it says.
    fn output(&self, mut command: Command) -> Result<(Vec<u8>, String)> {
        let (output, said) = run(&mut command)?;
        if output.status.success() {
            Ok((output.stdout, said))
        } else if has_crashed(&output, &said) {
            Err(self.failure(&self.tools.clang, &output, &said))
        } else {
            Err(Cause::Compile(self.source.to_owned(), said).into())
        }
    }

    /// The module, in the lowest version of SPIR-V that can express it. Given a higher limit, the
    /// translator would use it for mere hints.
    fn translate(&self, bitcode: &[u8]) -> Result<Vec<u8>> {
        let input = self.write_scratch("kernels.bc", bitcode)?;
        let module = input.with_extension("spv");
        // The translator writes debug information only from 1.1 on. `mend` lowers the module again.
        let mut minor = u8::from(self.wants_only_lines);
        loop {
            let mut command = Command::new(&self.tools.translator);
            command
                .arg(format!("--spirv-max-version=1.{minor}"))
                .arg(EXTENSIONS)
                .args(&self.translator_flags)
                .args([input.as_os_str(), "-o".as_ref(), module.as_os_str()]);
            let (output, said) = run(&mut command)?;
            if output.status.success() {
                return std::fs::read(&module).map_err(|cause| Cause::Read(module, cause).into());
            }
            // Release 15 has only an assertion for this.
            let needs_newer =
                said.contains("RequiresVersion") || said.contains("isAllowedToUseVersion");
            if !needs_newer || minor == NEWEST_MINOR_VERSION {
                return Err(self.failure(&self.tools.translator, &output, &said));
            }
            minor += 1;
        }
    }

    /// A short error for a tool that gave up, without its stack dump.
    fn failure(&self, program: &OsStr, output: &Output, said: &str) -> Error {
        const MOST_LINES: usize = 3;
        const MOST_LETTERS: usize = 300;
        let lines: Vec<_> = (said.lines().map(str::trim))
            .take_while(|line| !line.starts_with(CRASH_REPORT) && *line != "Stack dump:")
            .filter(|line| !line.is_empty())
            // An assertion follows the whole signature of its function.
            .map(|line| line.find("Assertion").map_or(line, |start| &line[start..]))
            .take(MOST_LINES)
            .collect();
        let reason = match &lines[..] {
            [] => output.status.to_string(),
            _ => lines.join(" ").chars().take(MOST_LETTERS).collect(),
        };
        let verb = if has_crashed(output, said) {
            "crashed"
        } else {
            "failed"
        };
        let mut summary = format!("{verb} ({reason})");
        if self.tools.version < 19 && said.contains("AtomicCmpXchg") {
            summary += ". This release can't translate a compare-exchange of floats: install \
                `clang-19 llvm-spirv-19`, or exchange the bits as integers";
        }
        Cause::ToolFailed {
            file: self.source.to_owned(),
            program: program.to_owned(),
            summary,
        }
        .into()
    }
}

/// How LLVM's handler of signals starts its report.
const CRASH_REPORT: &str = "PLEASE submit a bug report";

fn has_crashed(output: &Output, said: &str) -> bool {
    output.status.code().is_none() || said.lines().any(|line| line.starts_with(CRASH_REPORT))
}

/// Runs a tool to its end. The text is what it wrote to its standard error.
fn run(command: &mut Command) -> Result<(Output, String)> {
    // Looking up the names for a stack dump takes seconds.
    let output = (command.env("LLVM_DISABLE_SYMBOLIZATION", "1").output())
        .map_err(|cause| Cause::Run(command.get_program().to_owned(), cause))?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok((output, said))
}
