//! Any module is fitted to any target, or refused.

#![no_main]

use async_ze_spirv::Module;
use async_ze_spirv::rewrite::{Target, fit};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::parse(bytes) else {
        return;
    };
    for (minor, has_features) in [(0, false), (2, true), (4, false)] {
        let target = Target {
            fp16: has_features,
            fp64: has_features,
            int64_atomics: has_features,
            images: has_features,
            ..Target::with_version(1, minor)
        };
        let Ok(mut fitted) = fit(&[(&module).into()], &target) else {
            continue;
        };
        if let Some(code) = fitted.remove(0).code {
            let needs = Module::parse(&code).unwrap().requirements();
            assert!(needs.version <= target.version && (has_features || !needs.fp64));
        }
    }
});
