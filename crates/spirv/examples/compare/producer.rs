//! The compilers that make SPIR-V of OpenCL C.

use std::path::Path;
use std::process::Command;
use std::{fmt, fs};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    /// Whether it is clang 15 with Khronos's translator, and not LLVM 22's own back end.
    khronos: bool,
    level: &'static str,
}

impl Producer {
    pub const O0: Self = Self {
        khronos: false,
        level: "O0",
    };
    pub const O2: Self = Self {
        khronos: false,
        level: "O2",
    };

    pub fn compile(self, source: &Path, flags: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let (bitcode, module) = (folder.path().join("k.bc"), folder.path().join("k.spv"));
        let mut clang = Command::new(if self.khronos { "clang-15" } else { "clang-22" });
        clang.args([
            "-c",
            "-w",
            "-x",
            "cl",
            "-cl-std=CL3.0",
            "-fno-crash-diagnostics",
            &format!("-{}", self.level),
        ]);
        clang
            .args(flags.split_whitespace())
            .arg(std::path::absolute(source)?);
        if self.khronos {
            run(clang
                .args(["--target=spir64", "-emit-llvm", "-o"])
                .arg(&bitcode))?;
            run(Command::new("llvm-spirv-15")
                .arg(&bitcode)
                .arg("-o")
                .arg(&module))?;
        } else {
            run(clang.args(["--target=spirv64", "-o"]).arg(&module))?;
        }
        Ok(fs::read(module)?)
    }
}

fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| format!("{name}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let log = String::from_utf8_lossy(&output.stderr);
    Err(format!("{name} failed: {}", log.lines().next().unwrap_or_default()).into())
}

impl fmt::Display for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "clang-{}:{}",
            if self.khronos { 15 } else { 22 },
            self.level
        )
    }
}

impl std::str::FromStr for Producer {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        let all = [false, true].map(|khronos| ["O0", "O2"].map(|level| Self { khronos, level }));
        let found = all
            .into_iter()
            .flatten()
            .find(|producer| producer.to_string() == name);
        found.ok_or("the producers are clang-22:O0, clang-22:O2, clang-15:O0 and clang-15:O2")
    }
}
