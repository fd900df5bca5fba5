//! The names that a module shares with others, checked against those in LLVM's assembly.

use std::collections::HashSet;

use async_ze_spirv::Module;
use regex_lite::Regex;

use crate::debug_info::unescape;

/// The names of the functions and variables on the lines that `filter` takes.
fn names(assembly: &str, filter: impl Fn(&str) -> bool) -> HashSet<String> {
    let symbol = Regex::new(r#"@("[^"]*"|[^ (]+)"#).expect("the pattern is valid");
    (assembly.lines())
        .filter(|line| {
            ["define ", "declare ", "@"]
                .iter()
                .any(|start| line.starts_with(start))
        })
        .filter(|line| filter(line))
        .filter_map(|line| unescape(&symbol.captures(line)?[1]))
        .collect()
}

/// The functions that a module exports only because of `-fgnu89-inline`. Two modules that include one
/// header would clash over them. The assembly follows C99's rules, so it defines none for others.
pub(crate) fn inline_functions(assembly: &str, module: &Module) -> Vec<String> {
    let defined = names(assembly, |line| {
        !line.starts_with("declare ") && !line.starts_with("define available_externally ")
    });
    let exports = module.exports().iter();
    (exports.filter(|name| !defined.contains(*name)).cloned()).collect()
}

/// Restores the names beyond ASCII that `llvm-spirv` has garbled. It packs a linkage name by adding up
/// signed bytes, so that each such byte borrows from the next, even from the final zero.
pub(crate) fn restore_names(assembly: &str, spirv: &mut [u8]) {
    const HEADER_WORDS: usize = 5;
    const OP_DECORATE: u32 = 71;
    let pack = |name: &str, widen: fn(u8) -> u32| -> Vec<[u8; 4]> {
        let word = |bytes: &[u8]| {
            let add = |word: u32, &byte| (word << 8).wrapping_add(widen(byte));
            bytes.iter().rfold(0, add).to_ne_bytes()
        };
        [name.as_bytes(), &[0]]
            .concat()
            .chunks(4)
            .map(word)
            .collect()
    };
    let repairs: Vec<_> = (names(assembly, |_| true).iter())
        .filter(|name| !name.is_ascii())
        .map(|name| (pack(name, |byte| byte as i8 as u32), pack(name, u32::from)))
        .collect();
    let mut words = spirv
        .as_chunks_mut()
        .0
        .get_mut(HEADER_WORDS..)
        .unwrap_or_default();
    while let Some(first) = words.first().copied().map(u32::from_ne_bytes)
        && let Some(inst) = words.split_off_mut(..(first as usize >> 16).max(1))
    {
        let Some(operands) = inst.get_mut(3..).filter(|_| first & 0xffff == OP_DECORATE) else {
            continue;
        };
        if let Some((_, name)) = repairs.iter().find(|(bad, _)| operands.starts_with(bad)) {
            operands[..name.len()].copy_from_slice(name);
        }
    }
}
