//! Any bytes give a module or an error.

#![no_main]

use async_ze_spirv::Module;
use async_ze_spirv::translate::BlockLayout;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::parse(bytes) else {
        return;
    };
    for kernel in module.kernels() {
        assert_eq!(module.kernel(&kernel.name), Some(kernel));
        if let Ok(layout) = BlockLayout::of(kernel) {
            assert!(
                layout
                    .slots()
                    .iter()
                    .all(|slot| slot.offset + slot.size <= layout.size())
            );
        }
    }
});
