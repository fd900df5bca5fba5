//! Every module that the project ships, through Intel's kernel compiler, and also checked if it is loaded
//! so. `BUILTINS_FOLDER` adds those that the `builtins` test of `crates/spirv` has left there.

use std::ffi::CString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_ze::raw::{self, sys};
use async_ze::{Device, Error, ErrorKind, Feature, Module, ModuleOptions, PlatformKind};
use async_ze_spirv as spirv;
use futures::executor::block_on;

struct Shipped {
    path: PathBuf,
    bytes: Vec<u8>,
    parsed: spirv::Module,
}

fn find_modules(folder: &Path, found: &mut Vec<Shipped>) {
    for entry in folder.read_dir().unwrap() {
        let entry = entry.unwrap();
        let (path, name) = (
            entry.path(),
            entry.file_name().to_string_lossy().into_owned(),
        );
        if entry.file_type().unwrap().is_dir() {
            if !name.starts_with('.') && !["target", "corpus"].contains(&name.as_str()) {
                find_modules(&path, found);
            }
        } else if name.ends_with(".spv") {
            let bytes = std::fs::read(&path).unwrap();
            let parsed = spirv::Module::parse(&bytes).unwrap();
            found.push(Shipped {
                path,
                bytes,
                parsed,
            });
        }
    }
}

/// The checked form of a module, unless none of its kernels can be checked without another.
fn checked(module: &Shipped) -> Option<Shipped> {
    // The checked forms of the others would take the compiler many minutes.
    const LOADED_CHECKED: [&str; 6] = [
        "kernels",
        "examples",
        "tests/runtime/kernels/checked.spv",
        "crates/spirv/tests/checked/faults.spv",
        "crates/algorithms/kernels/spirv/indexed.spv",
        "crates/algorithms/kernels/spirv/segments_32.spv",
    ];
    let path = module.path.strip_prefix(env!("CARGO_MANIFEST_DIR")).ok()?;
    LOADED_CHECKED.iter().find(|each| path.starts_with(each))?;
    let checked = spirv::check::check(&[(&module.parsed).into()]).unwrap();
    (!checked.kernels.is_empty()).then(|| Shipped {
        path: module.path.with_extension("spv, checked"),
        parsed: spirv::Module::parse(&checked.code).unwrap(),
        bytes: checked.code,
    })
}

/// Builds a module, with those in its folder that export what it imports.
fn build(device: &Device, module: &Shipped, all: &[Shipped]) -> async_ze::Result<Module> {
    let is_needed = |other: &&Shipped| {
        let mut exports = other.parsed.exports().iter();
        other.path.parent() == module.path.parent()
            && other.path.extension() == module.path.extension()
            && exports.any(|name| module.parsed.imports().contains(name))
    };
    let objects = (std::iter::once(module).chain(all.iter().filter(is_needed)))
        .map(|part| block_on(device.compile(part.bytes.clone(), ModuleOptions::new())))
        .collect::<async_ze::Result<Vec<_>>>()?;
    block_on(device.link(&objects.iter().collect::<Vec<_>>()))
}

/// Whether the device reports the instructions that integer dot products compile to.
fn has_dot_products(device: &Device) -> bool {
    let get = raw::api(&device.platform())
        .zeDeviceGetModuleProperties
        .unwrap();
    let mut properties = sys::ze_device_module_properties_t::default();
    // SAFETY: the device is live, and the output is tagged.
    let result = unsafe { get(raw::device(device), &mut properties) };
    assert_eq!(result, sys::ZE_RESULT_SUCCESS);
    properties.flags & sys::ZE_DEVICE_MODULE_FLAG_DP4A != 0
}

/// Whether an error names something that the device says that it lacks.
fn is_for_a_missing_feature(error: &Error, device: &Device, module: &Shipped) -> bool {
    let (info, text) = (device.info(), error.to_string());
    let features = [
        Feature::Half,
        Feature::Double,
        Feature::Int64Atomics,
        Feature::Images,
    ];
    let features = (features.into_iter())
        .filter(|&feature| !info.supports(feature))
        .map(|feature| format!("needs {feature}"));
    let sizes = (module.parsed.kernels().iter())
        .filter_map(|kernel| kernel.required_sub_group_size)
        .filter(|size| !info.compute().sub_group_sizes().contains(size))
        .map(|size| format!("needs sub-groups of {size} "));
    // Ballots and the like came with SPIR-V 1.3, and can't be said in less.
    let version = (info.compute().spirv_version() < (1, 3))
        .then(|| "of SPIR-V 1.3, which has no older form".to_owned());
    match error.kind() {
        ErrorKind::Unsupported => {
            (features.chain(sizes).chain(version)).any(|words| text.contains(&words))
        }
        ErrorKind::Build => text.contains("dp4a") && !has_dot_products(device),
        _ => false,
    }
}

/// Has the driver create a kernel, whatever its parameters are.
fn create_kernel(module: &Module, name: &str) -> Result<()> {
    let (api, name) = (raw::api(&module.device().platform()), CString::new(name)?);
    let description = sys::ze_kernel_desc_t {
        pKernelName: name.as_ptr(),
        ..Default::default()
    };
    let mut kernel = Default::default();
    // SAFETY: the module is live and used by no other thread, and the kernel is destroyed at once.
    unsafe {
        let result =
            api.zeKernelCreate.unwrap()(raw::modules(module)[0], &description, &mut kernel);
        ensure!(
            result == sys::ZE_RESULT_SUCCESS,
            "zeKernelCreate returned {result:?}"
        );
        assert_eq!(api.zeKernelDestroy.unwrap()(kernel), sys::ZE_RESULT_SUCCESS);
    }
    Ok(())
}

/// Builds a module and creates its kernels. Returns how many there are, and prints the others.
fn check(device: &Device, shipped: &Shipped, all: &[Shipped]) -> Result<usize> {
    let left_out = |error: Error| {
        ensure!(is_for_a_missing_feature(&error, device, shipped), error);
        println!("  left out: {error}");
        Ok(0)
    };
    let module = match build(device, shipped, all) {
        Ok(module) => module,
        Err(error) => return left_out(error),
    };
    let mut created = 0;
    for spirv::Kernel { name, .. } in shipped.parsed.kernels() {
        if name == "huge_array" {
            // The driver reserves its private memory for every thread that the GPU can hold.
            println!("  left out: kernel {name:?} needs more private memory than a GPU has");
            continue;
        }
        // SAFETY: it is not launched.
        created += match unsafe { module.kernel::<()>(name) } {
            Err(error) if error.kind() != ErrorKind::InvalidArgument => left_out(error)?,
            _ => create_kernel(&module, name)
                .map(|()| 1)
                .with_context(|| format!("kernel {name:?}"))?,
        };
    }
    Ok(created)
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn every_shipped_module_builds_and_its_kernels_can_be_created() {
    let device = Device::best().unwrap();
    assert_eq!(device.platform().kind(), PlatformKind::LevelZero);
    let mut all = Vec::new();
    find_modules(Path::new(env!("CARGO_MANIFEST_DIR")), &mut all);
    if let Some(folder) = std::env::var_os("BUILTINS_FOLDER") {
        find_modules(Path::new(&folder), &mut all);
    }
    all.extend(all.iter().filter_map(checked).collect::<Vec<_>>());
    if device.info().compute().spirv_version() < (1, 3) {
        // The compiler of release 22.43 crashes on its kernel `together`.
        all.retain(|module| !module.path.ends_with("faults.spv, checked"));
    }
    all.sort_by(|a, b| a.path.cmp(&b.path));
    let (mut created, mut failures) = (0, Vec::new());
    for shipped in &all {
        // The compiler may take the process down, so the name comes first.
        println!("{}", shipped.path.display());
        match check(&device, shipped, &all) {
            Ok(kernels) => created += kernels,
            Err(error) => failures.push(format!("{}: {error:#}", shipped.path.display())),
        }
    }
    let (modules, version) = (all.len(), device.info().compute().spirv_version());
    println!("{created} kernels of {modules} modules, for a driver that takes SPIR-V {version:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(modules >= 50 && created >= 2 * modules);
}
