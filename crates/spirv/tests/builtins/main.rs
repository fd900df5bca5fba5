//! The built-ins of OpenCL C, from source through the build helper to an engine, against values
//! that are worked out here. `spirv-val`, or the program that `SPIRV_VAL` names, checks each module.
//!
//! `BUILTINS_FOLDER` keeps the sources and modules. A later run takes a module from there if its
//! source is unchanged, and so needs no compiler and no validator. `BUILTINS_CHECKED` runs the
//! checked form of each.

mod cases;
#[path = "../kernels/device.rs"]
mod device;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use cases::number::{FLOAT, HALF, Number, Rounding};
use cases::{BATCH, Case};
use device::{Device, Engine};

/// The valid module of a batch.
fn compile(batch: &[&Case], source: &Path) -> Result<Vec<u8>, String> {
    let (text, module) = (cases::source(batch), source.with_extension("spv"));
    if fs::read_to_string(source).is_ok_and(|kept| kept == text) && module.exists() {
        return Ok(fs::read(module).unwrap());
    }
    _ = fs::remove_file(&module);
    fs::write(source, text).unwrap();
    let kernels = async_ze_build::Kernels::new(source);
    (kernels.write_to(source.parent().unwrap())).map_err(|error| error.to_string())?;
    let validator = env::var_os("SPIRV_VAL").unwrap_or(OsString::from("spirv-val"));
    let verdict = Command::new(validator).arg(&module).output();
    let verdict = verdict.expect("spirv-val should be installed");
    if !verdict.status.success() {
        fs::rename(&module, source.with_extension("invalid")).unwrap();
        return Err(String::from_utf8_lossy(&verdict.stderr).into_owned());
    }
    Ok(fs::read(module).unwrap())
}

/// What is wrong with the cases of a batch.
fn faults(device: &Device, batch: &[&Case], source: &Path) -> Vec<String> {
    let build = |spirv: Vec<u8>| match env::var_os("BUILTINS_CHECKED") {
        Some(_) => device.build_checked(&spirv),
        None => device.build(&spirv, &[]),
    };
    let module = match compile(batch, source).and_then(build) {
        Ok(module) => module,
        Err(error) => return vec![format!("{}: {error}", source.display())],
    };
    let check = |(index, case): (usize, &&Case)| {
        case.check(|grid, arguments| module.run(&cases::kernel_name(index), grid, arguments))
    };
    batch
        .iter()
        .enumerate()
        .map(check)
        .filter_map(Result::err)
        .collect()
}

/// Checks the cases on all cores.
fn check(engine: Engine, cases: &[Case]) {
    let temporary = tempfile::tempdir().unwrap();
    let folder = env::var_os("BUILTINS_FOLDER").map_or(temporary.path().into(), PathBuf::from);
    fs::create_dir_all(&folder).unwrap();
    let cases: Vec<_> = cases.iter().collect();
    let (batches, found) = (
        Mutex::new(cases.chunks(BATCH).enumerate()),
        Mutex::new(Vec::new()),
    );
    let work = || {
        let (device, next) = (Device::open(engine), || batches.lock().unwrap().next());
        while let Some((index, batch)) = next() {
            let faults = faults(&device, batch, &folder.join(format!("batch_{index}.cl")));
            found.lock().unwrap().extend(faults);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    let found = found.into_inner().unwrap();
    println!("{} cases, {} faults", cases.len(), found.len());
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
#[ignore = "needs clang, llvm-spirv and spirv-val"]
fn a_seeded_sample_is_right_on_the_cpu() {
    check(Engine::Cpu, &cases::all()[..8 * BATCH]);
}

#[test]
#[ignore = "needs clang, llvm-spirv, spirv-val and several minutes"]
fn all_are_right_on_the_cpu() {
    check(Engine::Cpu, &cases::all());
}

#[test]
#[ignore = "needs an NVIDIA GPU, and the compilers or a BUILTINS_FOLDER"]
fn all_are_right_on_cuda() {
    check(Engine::Cuda, &cases::all());
}

#[test]
fn no_case_passes_without_its_kernel() {
    for case in cases::all() {
        assert!(case.check(|_, _| ()).is_err(), "{}", case.describe());
    }
}

#[test]
fn the_expected_rounding_is_that_of_ieee_754() {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..100_000 {
        let value = (random.f64() - 0.5) * 2_f64.powi(random.i32(-160..140));
        let round = |rounding| FLOAT.round(Number::Float(value), rounding) as f32;
        assert_eq!(
            round(Rounding::NearestEven).to_bits(),
            (value as f32).to_bits()
        );
        let (down, up) = (round(Rounding::Down), round(Rounding::Up));
        assert!(f64::from(down) <= value && value <= f64::from(up) && up <= down.next_up());
        assert_eq!(
            round(Rounding::TowardZero),
            if value < 0.0 { up } else { down }
        );

        let integer = random.i64(..) >> random.u32(..64);
        let rounded = FLOAT.round(Number::Integer(integer.into()), Rounding::NearestEven);
        assert_eq!(rounded as f32, integer as f32);
    }
    let ties = [2049, 2051, 65519, 65520];
    let halves = ties.map(|tie| HALF.round(Number::Integer(tie), Rounding::NearestEven));
    assert_eq!(halves, [2048.0, 2052.0, 65504.0, f64::INFINITY]);
}
