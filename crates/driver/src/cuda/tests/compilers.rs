//! Which NVRTC is chosen for a driver and its GPUs, what is advised, and how many run at once.

use std::path::{Path, PathBuf};

use super::*;
use crate::cuda::compiler::Nvrtc;
use crate::cuda::compiler::locate::VARIABLE;
use crate::cuda::gpu::TRANSFER_SOURCE;

const MAXWELL: u32 = 50;
const VOLTA: u32 = 70;
const HOPPER: u32 = 90;

const PACKAGE_12: &str = "`pip install nvidia-cuda-nvrtc-cu12`";
const PACKAGE_13: &str = "`pip install 'nvidia-cuda-nvrtc==13.*'`";

/// Every compile is slow and fails. Its log is its own number, and how many were running.
const COMPILE: &str = r#"
    #include <stdio.h>
    #include <unistd.h>
    static _Atomic int started, running;
    static _Thread_local int number, company;
    int nvrtcCreateProgram(void) { return 0; }
    int nvrtcCompileProgram(void) {
        number = ++started, company = ++running;
        usleep(200000);
        running--;
        return 1;
    }
    const char *nvrtcGetErrorString(void) { return ""; }
    int nvrtcGetProgramLogSize(void *program, size_t *size) { *size = 32; return 0; }
    int nvrtcGetProgramLog(void *program, char *log) {
        return !sprintf(log, "%d %d", number, company);
    }
"#;

/// Builds a library that tells its version and architectures as NVRTC does, and compiles nothing.
fn install(folder: &Path, major: u32) -> PathBuf {
    let oldest = if major == 12 { MAXWELL } else { 75 };
    let mut source = format!(
        "int nvrtcVersion(int *major, int *minor) {{ *major = {major}; *minor = 0; return 0; }}
         int nvrtcGetNumSupportedArchs(int *count) {{ *count = 2; return 0; }}
         int nvrtcGetSupportedArchs(int *all) {{ all[0] = {oldest}; all[1] = 90; return 0; }}"
    );
    source += COMPILE;
    let others = "DestroyProgram GetCUBIN GetCUBINSize GetPTX GetPTXSize";
    for name in others.split(' ') {
        source += &format!("int nvrtc{name}(void) {{ return 1; }}");
    }
    let (file, library) = (
        folder.join("nvrtc.c"),
        folder.join(format!("libnvrtc.so.{major}")),
    );
    std::fs::write(&file, source).unwrap();
    let mut cc = std::process::Command::new("cc");
    let status = cc
        .args(["-shared", "-fPIC", "-o"])
        .args([&library, &file])
        .status();
    assert!(status.unwrap().success());
    library
}

fn choose(setting: &Path, driver: u32, gpus: &[u32]) -> Result<String, OpenError> {
    let only = |name: &str| (name == VARIABLE).then(|| setting.into());
    Nvrtc::search(driver, gpus, &only).map(|nvrtc| nvrtc.to_string())
}

#[test]
fn the_newest_compiler_that_suits_the_driver_and_every_gpu_is_chosen() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    install(folder, 13);
    let chosen = |driver, gpus: &[u32]| choose(folder, driver, gpus).unwrap();
    assert_eq!(chosen(13, &[VOLTA, HOPPER]), "NVRTC 13.0", "it serves one");
    install(folder, 12);
    assert_eq!(chosen(13, &[HOPPER]), "NVRTC 13.0");
    assert_eq!(chosen(12, &[HOPPER]), "NVRTC 12.0");
    assert_eq!(chosen(13, &[VOLTA]), "NVRTC 12.0");
    assert_eq!(chosen(13, &[HOPPER, VOLTA]), "NVRTC 12.0");
}

#[test]
fn a_compiler_that_is_too_new_is_refused_with_the_package_to_install() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), install(folder.path(), 13));
    for (setting, driver, gpu, cause, package) in [
        (
            folder,
            13,
            VOLTA,
            "no longer compiles for sm_70",
            PACKAGE_12,
        ),
        (
            folder,
            12,
            HOPPER,
            "none that this driver can use",
            PACKAGE_12,
        ),
        (
            &file,
            12,
            HOPPER,
            "too new for a driver of CUDA 12",
            PACKAGE_12,
        ),
        (&folder.join("absent"), 13, HOPPER, "absent", PACKAGE_13),
    ] {
        let result = choose(setting, driver, &[gpu]);
        let told = |text: &str| text.contains(cause) && text.contains(package);
        assert!(
            matches!(&result, Err(OpenError::BadSetting(text)) if told(text)),
            "{result:?}"
        );
    }
}

#[test]
fn a_gpu_that_every_compiler_has_dropped_counts_as_having_none() {
    let toolkit = tempfile::tempdir().unwrap();
    let folder = toolkit.path().join("lib64");
    std::fs::create_dir(&folder).unwrap();
    install(&folder, 13);
    let only = |name: &str| (name == "CUDA_HOME").then(|| toolkit.path().into());
    // Kepler is too old for whichever NVRTC this machine has besides.
    let result = Nvrtc::search(13, &[30], &only).map(drop);
    let told = |text: &str| text.contains("compiles for sm_30") && text.contains(PACKAGE_12);
    assert!(
        matches!(&result, Err(OpenError::CompilerMissing(text)) if told(text)),
        "{result:?}"
    );
}

/// Compiles each source on a thread of its own, and returns the two numbers of each log.
fn compile_together(sources: impl Iterator<Item = String>) -> Vec<(usize, usize)> {
    let folder = tempfile::tempdir().unwrap();
    let library = install(folder.path(), 13);
    let only = |name: &str| (name == VARIABLE).then(|| library.clone().into());
    let nvrtc = Nvrtc::search(13, &[HOPPER], &only).unwrap();
    let compile = |source: String| match nvrtc.image(&source, HOPPER, &[]) {
        Err(Error::Build(log)) => {
            let (number, company) = log.trim().split_once(' ').unwrap();
            (number.parse().unwrap(), company.parse().unwrap())
        }
        other => panic!("{other:?}"),
    };
    std::thread::scope(|scope| {
        let start = |source| scope.spawn(|| compile(source));
        let threads: Vec<_> = sources.map(start).collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

#[test]
fn requests_for_one_source_share_a_compile() {
    let logs = compile_together(std::iter::repeat_n("the same".into(), 8));
    let compiles: std::collections::BTreeSet<_> = logs.iter().collect();
    assert!(compiles.len() < logs.len(), "{logs:?}");
}

#[test]
fn no_more_compiles_run_than_there_are_cores() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let logs = compile_together((0..cores + 3).map(|number| number.to_string()));
    assert!(logs.iter().all(|log| log.1 <= cores), "{logs:?}");
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_build_for_the_oldest_gpu_of_the_compiler() {
    let nvrtc = Nvrtc::open(13, &[MAXWELL, HOPPER]).unwrap();
    let oldest = (MAXWELL..).find(|&gpu| nvrtc.compiles_for(gpu)).unwrap();
    let module = Module::parse(include_bytes!("kernels.spv")).unwrap();
    let dialect = translate::Dialect::Cuda;
    let program = translate(&[(&module).into()], dialect).unwrap();
    for (source, flags) in [
        (TRANSFER_SOURCE, &[][..]),
        (program.source(), dialect.flags()),
    ] {
        let image = nvrtc.image(source, oldest, flags).unwrap();
        assert!(image.starts_with(b"\x7fELF"), "sm_{oldest}");
    }
}
