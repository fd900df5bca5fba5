//! Finds clang and Khronos's `llvm-spirv`. The translator reads the bitcode of its own major version
//! of LLVM, so the two must match.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::process::Command;

use regex_lite::Regex;

use crate::error::{Cause, Result};

pub(crate) const CLANG: &str = "ASYNC_ZE_CLANG";
pub(crate) const TRANSLATOR: &str = "ASYNC_ZE_LLVM_SPIRV";
/// The oldest release that this is tested with.
pub(crate) const OLDEST: u32 = 15;
/// The newest release whose versioned name is tried. Any later one is found by the plain name.
const NEWEST: u32 = 40;

pub(crate) struct Toolchain {
    pub clang: OsString,
    pub translator: OsString,
    /// The major version of both.
    pub version: u32,
}

struct Tool {
    program: OsString,
    /// The major version that it reports.
    version: u32,
}

impl Toolchain {
    /// The newest matching pair.
    pub fn find() -> Result<Self> {
        let clangs = installed("clang", CLANG)?;
        let translators = installed("llvm-spirv", TRANSLATOR)?;
        let pair = |clang: &Tool| {
            let translator = (translators.iter()).find(|tool| tool.version == clang.version)?;
            Some(Self {
                clang: clang.program.clone(),
                translator: translator.program.clone(),
                version: clang.version,
            })
        };
        let found = (clangs.iter().filter(|clang| clang.version >= OLDEST)).find_map(pair);
        found.ok_or_else(|| {
            Cause::NoToolchain(format!(
                "{}, and {}",
                describe("clang", CLANG, &clangs),
                describe("llvm-spirv", TRANSLATOR, &translators)
            ))
            .into()
        })
    }
}

fn chosen(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|program| !program.is_empty())
}

/// The program that the variable names, or else each release on the path, the newest first.
fn installed(name: &str, variable: &'static str) -> Result<Vec<Tool>> {
    if let Some(program) = chosen(variable) {
        let tool = probe(program.clone()).map_err(|why| Cause::BadTool(variable, program, why))?;
        return Ok(vec![tool]);
    }
    let mut tools: Vec<_> = (OLDEST..=NEWEST)
        .map(|version| format!("{name}-{version}"))
        .chain([name.to_owned()])
        .filter_map(|program| probe(program.into()).ok())
        .collect();
    tools.sort_by_key(|tool| Reverse(tool.version));
    Ok(tools)
}

/// Asks a program for its version. The error completes the sentence "which …".
fn probe(program: OsString) -> std::result::Result<Tool, String> {
    let output = (Command::new(&program).arg("--version").output())
        .map_err(|cause| format!("can't be run: {cause}"))?;
    let pattern = Regex::new(r"(?:clang|LLVM) version (\d+)").expect("the pattern is valid");
    let version = pattern
        .captures(&String::from_utf8_lossy(&output.stdout))
        .and_then(|found| found[1].parse().ok())
        .ok_or("reports no version of clang or LLVM")?;
    Ok(Tool { program, version })
}

fn describe(name: &str, variable: &str, tools: &[Tool]) -> String {
    let mut versions: Vec<_> = tools.iter().map(|tool| tool.version.to_string()).collect();
    versions.dedup();
    let versions = versions.join(", ");
    match (chosen(variable), tools) {
        (Some(_), _) => format!("{variable} names {name} {versions}"),
        (None, []) => format!("the path has no {name}"),
        (None, _) => format!("the path has {name} {versions}"),
    }
}
