//! Any module gives source or an error, and the source has none of the module's text.

#![no_main]

use async_ze_spirv::Module;
use async_ze_spirv::translate::{Dialect, translate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::parse(bytes) else {
        return;
    };
    let constants: Vec<_> = module
        .spec_constants()
        .iter()
        .map(|constant| (constant.id, 3))
        .collect();
    let input = async_ze_spirv::translate::Input {
        module: &module,
        constants: &constants,
    };
    for dialect in [Dialect::C, Dialect::Cuda] {
        let Ok(program) = translate(&[input], dialect) else {
            continue;
        };
        // The preludes are plain ASCII and have no `@` or `$`, which mutation soon puts into names.
        let foreign =
            |byte: u8| byte != b'\n' && (!matches!(byte, b' '..=b'~') || b"@$".contains(&byte));
        assert!(!program.source().bytes().any(foreign));
    }
});

// Most changes of bytes break the framing of instructions. These keep it, and reach the passes.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut state = u64::from(seed);
    let mut below = |end: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % end
    };
    let words = data[..size].as_chunks_mut::<4>().0;
    let mut instructions = Vec::new();
    let mut start = 5;
    while let Some(&first) = words.get(start) {
        let end = start + (u32::from_le_bytes(first) >> 16) as usize;
        if end == start || end > words.len() {
            break;
        }
        instructions.extend((end > start + 1).then_some(start..end));
        start = end;
    }
    if instructions.is_empty() || below(8) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    let index = below(instructions.len());
    let neighbour = (index + below(32))
        .saturating_sub(16)
        .min(instructions.len() - 1);
    let (changed, other) = (instructions[index].clone(), instructions[neighbour].clone());
    let operand = changed.start + 1 + below(changed.len() - 1);
    match below(5) {
        0 => words[changed.start][0] = below(256) as u8,
        1 => words[operand] = [0, 1, 3, 64, 1 << 20, 1 << 31, u32::MAX][below(7)].to_le_bytes(),
        2 => words[operand] = (u32::from_le_bytes(words[operand]) ^ 1 << below(4)).to_le_bytes(),
        _ => words[operand] = words[other.start + 1 + below(other.len() - 1)],
    }
    size
});
