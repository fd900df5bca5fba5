//! What concerns a whole process: initialisation, settings, the kernel cache, fork and exit.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use async_ze_driver::EngineKind;

use crate::rig::*;

const CHILD: &str = "ASYNC_ZE_TEST_CHILD";

/// In the child, runs `body` and exits. In the parent, gives a way to start such children.
pub fn children(body: impl FnOnce()) -> impl Fn(&[(&str, &OsStr)]) -> Child {
    if std::env::var_os(CHILD).is_some() {
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    move |variables| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", &test, "--nocapture", "--include-ignored"]);
        command
            .env(CHILD, "1")
            .env_remove("ASYNC_ZE_STRICT")
            .env("ASYNC_ZE_ENGINE", "cpu");
        command
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        command.spawn().unwrap()
    }
}

pub fn end(child: Child) -> (std::process::ExitStatus, String) {
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    (status, String::from_utf8_lossy(&stderr).into())
}

/// Gives what the child wrote to its standard error.
#[track_caller]
pub fn succeeds(child: Child) -> String {
    let (status, errors) = end(child);
    assert!(status.success(), "{status}: {errors}");
    errors
}

fn strict(mode: &str) -> [(&str, &OsStr); 1] {
    [("ASYNC_ZE_STRICT", mode.as_ref())]
}

pub fn add_one() {
    let rig = Rig::new();
    let (list, data) = (rig.immediate(), rig.host(&[1u32]));
    ok(launch(list, rig.adder(data, 1), 1, PLAIN));
    finish(list);
    assert_eq!(words(data), [2]);
}

#[test]
fn c1_initialisation_comes_first_and_names_a_kind_of_driver() {
    let start = children(|| {
        assert_eq!(
            ze!(zeDriverGet(&mut 0, null_mut())),
            ZE_RESULT_ERROR_UNINITIALIZED
        );
        let init = |flags, count| {
            ze!(zeInitDrivers(
                count,
                null_mut(),
                &mut desc!(ze_init_driver_type_desc_t { flags })
            ))
        };
        let mut count = 0;
        assert_eq!(init(0, &raw mut count), ZE_RESULT_ERROR_INVALID_ENUMERATION);
        ok(init(ZE_INIT_DRIVER_TYPE_FLAG_GPU, &raw mut count));
        assert_eq!(count, 1);
    });
    assert_eq!(succeeds(start(&[])), "");
    let report = succeeds(start(&strict(" On")));
    assert!(
        report.contains("zeDriverGet breaks rule C1")
            && report.contains("zeInitDrivers breaks rule C1"),
        "{report}"
    );
    let (status, report) = end(start(&strict("abort")));
    assert_eq!(status.signal(), Some(libc::SIGABRT));
    assert_eq!(
        report,
        "async-ze strict mode: zeDriverGet breaks rule C1: zeInit was not called\n"
    );
}

#[test]
fn c1_a_forked_child_gets_errors_and_its_parent_goes_on() {
    let start = children(|| {
        let rig = Rig::new();
        let list = rig.immediate();
        let flags = crate::scheduling::spinning(&rig, list, PLAIN);
        // SAFETY: the child calls only the driver, which refuses without a lock, and `_exit`.
        let status = unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                let waited =
                    async_ze_driver::api().zeCommandListHostSynchronize.unwrap()(list, FOREVER);
                let reopened = async_ze_driver::open(EngineKind::Cpu);
                let refused = reopened.is_err_and(|error| error.to_string().contains("fork"));
                libc::_exit((!refused || waited != ZE_RESULT_ERROR_UNINITIALIZED).into());
            }
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert_eq!(status, 0);
        write(flags, &[1u32]);
        finish(list);
    });
    succeeds(start(&[]));
}

#[test]
fn c43_late_in_the_exit_every_call_is_refused() {
    extern "C" fn call() {
        eprintln!("{:?}", ze!(zeInit(0)));
    }
    // SAFETY: the handler only calls the driver and prints.
    let at_exit = || assert_eq!(unsafe { libc::atexit(call) }, 0);
    let start = children(|| {
        at_exit();
        ok(ze!(zeInit(0)));
        at_exit();
    });
    assert_eq!(
        succeeds(start(&strict("on"))),
        "ZE_RESULT_SUCCESS\nZE_RESULT_ERROR_UNINITIALIZED\n"
    );
    assert_eq!(
        succeeds(start(&[])),
        "ZE_RESULT_SUCCESS\nZE_RESULT_SUCCESS\n"
    );
}

#[test]
fn exit_does_not_wait_for_running_or_held_work() {
    let start = children(|| {
        let rig = Rig::new();
        crate::scheduling::spinning(&rig, rig.immediate(), PLAIN);
        ok(barrier(rig.immediate(), after(&[rig.event()])));
        std::process::exit(7);
    });
    let (status, errors) = end(start(&[]));
    assert_eq!((status.code(), &*errors), (Some(7), ""));
}

#[test]
fn a_bad_setting_is_named_with_what_it_accepts() {
    let start = children(|| eprint!("{}", async_ze_driver::open(EngineKind::Cpu).unwrap_err()));
    for (name, accepted) in [
        ("ASYNC_ZE_STRICT", "0, off, 1, on, abort"),
        ("ASYNC_ZE_PERSONALITY", "arc, max, battlemage, lunarlake"),
        ("ASYNC_ZE_CC_TIMEOUT", "a positive number of seconds"),
    ] {
        let expected = format!("{name} is \"soon\", but accepts only {accepted}");
        assert_eq!(succeeds(start(&[(name, "soon".as_ref())])), expected);
    }
}

pub fn entries(folder: &Path) -> Vec<std::path::PathBuf> {
    folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn processes_share_the_cache_and_mend_it() {
    let start = children(add_one);
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("my kernels");
    let shared = [("ASYNC_ZE_CACHE", cache.as_os_str())];
    for child in [(); 3].map(|()| start(&shared)) {
        succeeds(child);
    }
    let [entry] = &entries(&cache)[..] else {
        panic!("{:?}", entries(&cache));
    };
    let file = || std::os::unix::fs::MetadataExt::ino(&entry.metadata().unwrap());
    let (first, whole) = (file(), std::fs::read(entry).unwrap());
    succeeds(start(&shared));
    assert_eq!(file(), first, "it was compiled again");
    std::fs::write(entry, &whole[..whole.len() / 2]).unwrap();
    succeeds(start(&shared));
    assert_eq!(entry.metadata().unwrap().len(), whole.len() as u64);
}

#[test]
fn a_cache_that_others_can_write_to_is_reported_once() {
    let start = children(|| (0..2).for_each(|_| add_one()));
    let cache = tempfile::tempdir().unwrap();
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o775);
    std::fs::set_permissions(&cache, mode).unwrap();
    let report = succeeds(start(&[("ASYNC_ZE_CACHE", cache.path().as_os_str())]));
    let cause = format!(
        "{:?} is not used: others can write to it (mode 775)",
        cache.path()
    );
    assert_eq!(report.matches(&cause).count(), 1, "{report}");
    assert!(entries(cache.path()).is_empty());
}

#[test]
fn a_build_without_a_compiler_says_so_and_leaves_the_driver_usable() {
    let start = children(|| {
        let rig = Rig::new();
        let (result, _, log) = rig.try_module(source(spirv!("double")));
        assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
        ok(fill(rig.immediate(), rig.device_memory(4), 0u8, 4, PLAIN));
        eprint!("{log}");
    });
    let log = succeeds(start(&[
        ("PATH", "".as_ref()),
        ("ASYNC_ZE_CC", "".as_ref()),
    ]));
    assert!(
        log.contains("\"cc\" was not found: install GCC or Clang"),
        "{log}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_drivers_threads_sleep_without_a_timeout() {
    /// The number of each thread's system call and its fourth argument, which is a futex's timeout.
    fn waits() -> Vec<(String, String)> {
        let read = |task: &Path, file| std::fs::read_to_string(task.join(file)).unwrap();
        let tasks = entries("/proc/self/task".as_ref()).into_iter();
        let ours = tasks.filter(|task| read(task, "comm").starts_with("ze-"));
        ours.map(|task| {
            let line = read(&task, "syscall");
            let field = |at| line.split(' ').nth(at).unwrap_or_default().to_owned();
            (field(0), field(4))
        })
        .collect()
    }
    let start = children(|| {
        add_one();
        let asleep = (libc::SYS_futex.to_string(), "0x0".to_owned());
        // SAFETY: it has no preconditions. The signal ends a child whose threads never settle.
        unsafe { libc::alarm(60) };
        while waits().is_empty() || waits().iter().any(|wait| *wait != asleep) {
            std::thread::yield_now();
        }
    });
    succeeds(start(&[]));
}

#[test]
fn behind_a_loader_the_driver_is_a_gpu_of_that_loaders_version() {
    let start = children(|| {
        async_ze_driver::api_for_loader(ZE_API_VERSION_1_4);
        let driver = async_ze_driver::open(EngineKind::Cpu).unwrap();
        let version: ze_api_version_t = get!(zeDriverGetApiVersion(driver));
        let handle = get!(zeDeviceGet(driver, &mut 1));
        let device: ze_device_properties_t = get!(zeDeviceGetProperties(handle));
        assert_eq!(
            (version, device.r#type),
            (ZE_API_VERSION_1_4, ZE_DEVICE_TYPE_GPU)
        );
    });
    succeeds(start(&[]));
}
