//! Any module is checked or refused, and what is written translates.

#![no_main]

use async_ze_spirv::check::{Argument, Extent, Shape, check};
use async_ze_spirv::translate::{Dialect, translate};
use async_ze_spirv::{ErrorKind, Module, ParameterKind};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(checked) = Module::parse(bytes).and_then(|module| check(&[(&module).into()])) else {
        return;
    };
    let written = Module::parse(&checked.code).unwrap();
    assert!(written.imports().is_empty());
    if let Err(error) = translate(&[(&written).into()], Dialect::Cuda) {
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    }
    // The module's last bytes stand for each scalar.
    let (size, scalar) = (bytes.len() as u32, &bytes[bytes.len() - 16..]);
    let shape = Shape {
        group: [size % 1024 + 1, 1, 2],
        groups: [size, 3, u32::MAX],
        offset: [0, 1, u64::MAX],
        is_indirect: size % 8 == 0,
    };
    let extent = Extent {
        bytes: size.into(),
        alignment: 4,
        is_writable: true,
    };
    for kernel in &checked.kernels {
        kernel.settle(&shape, |index| {
            match kernel.signature.parameters[index].kind {
                ParameterKind::Value(_) => Argument::Value(scalar),
                _ => Argument::Memory(extent),
            }
        });
    }
});
