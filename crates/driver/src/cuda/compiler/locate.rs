//! Where NVRTC may be: the system's library path, CUDA toolkits and NVIDIA's Python wheels.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The variable that names NVRTC's file or its folder. If it is set, nowhere else is searched.
pub const VARIABLE: &str = "ASYNC_ZE_NVRTC";

/// The oldest major version that compiles the translator's output.
const OLDEST: u32 = 12;

/// The oldest compute capability that NVRTC 13 compiles for. Drivers for CUDA 13 still run older
/// GPUs.
const OLDEST_GPU_OF_13: u32 = 75;

/// The environment, so that tests can supply their own.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// The paths to try, best first, for a driver that runs code from CUDA `newest` and before.
pub fn candidates(newest: u32, variables: Variables<'_>) -> Vec<PathBuf> {
    let names = (OLDEST..=newest).rev().map(file_name);
    let folders = match variables(VARIABLE).map(PathBuf::from) {
        Some(file) if !file.is_dir() => return vec![file],
        // The folder may also be a toolkit's root or the target of a `pip install`.
        Some(folder) => {
            let mut folders = vec![folder.clone()];
            folders.extend(in_toolkit(&folder).chain(in_wheels(&folder)));
            return existing(&folders, names).collect();
        }
        None => usual_folders(variables),
    };
    // A bare name makes the system's loader search.
    let system = names.clone().map(PathBuf::from);
    system.chain(existing(&folders, names)).collect()
}

/// The major version to install for a driver of CUDA `newest` and a GPU of this compute capability.
pub fn advised(newest: u32, architecture: u32) -> u32 {
    match architecture {
        ..OLDEST_GPU_OF_13 => OLDEST,
        _ => newest.max(OLDEST),
    }
}

/// What to give `pip install` for a major version.
pub fn package(major: u32) -> String {
    match major {
        12 => "nvidia-cuda-nvrtc-cu12".to_owned(),
        _ => format!("'nvidia-cuda-nvrtc=={major}.*'"),
    }
}

fn file_name(major: u32) -> String {
    if cfg!(windows) {
        format!("nvrtc64_{major}0_0.dll")
    } else {
        format!("libnvrtc.so.{major}")
    }
}

/// The library of built-in functions that NVRTC opens by name at its first compile.
pub fn builtins_name((major, minor): (i32, i32)) -> String {
    if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    }
}

fn existing(
    folders: &[PathBuf],
    names: impl Iterator<Item = String>,
) -> impl Iterator<Item = PathBuf> {
    names
        .flat_map(|name| folders.iter().map(move |folder| folder.join(&name)))
        .filter(|path| path.is_file())
}

fn usual_folders(variables: Variables<'_>) -> Vec<PathBuf> {
    let paths = |names: &[&str]| -> Vec<PathBuf> {
        let values = names.iter().filter_map(|name| variables(name));
        values
            .flat_map(|value| std::env::split_paths(&value).collect::<Vec<_>>())
            // A relative entry would load code from wherever the program happens to run.
            .filter(|path| path.is_absolute())
            .collect()
    };
    let mut roots = paths(&["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"]);
    // The folder above each `bin` covers whichever `nvcc` and `python` the user runs.
    roots.extend((paths(&["PATH"]).iter()).filter_map(|bin| Some(bin.parent()?.to_owned())));
    roots.extend(paths(&["HOME"]).iter().map(|home| home.join(".local")));
    for parent in ["/usr/local", "/opt"] {
        roots.extend(children(Path::new(parent), "cuda"));
    }

    let mut sites = paths(&["PYTHONPATH"]);
    for root in &roots {
        sites.push(root.join("Lib/site-packages"));
        for python in children(&root.join("lib"), "python3") {
            sites.extend(["site-packages", "dist-packages"].map(|site| python.join(site)));
        }
    }
    let toolkits = roots.iter().flat_map(|root| in_toolkit(root));
    let wheels = sites.iter().flat_map(|site| in_wheels(site));
    toolkits.chain(wheels).collect()
}

fn in_toolkit(root: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = ["lib64", "lib", "bin", "bin/x64", "bin/x86_64"];
    folders.into_iter().map(|folder| root.join(folder))
}

/// CUDA 12's wheel unpacks to `nvidia/cuda_nvrtc`, and later ones to `nvidia/cu13` and so on.
fn in_wheels(site: &Path) -> impl Iterator<Item = PathBuf> {
    let packages = children(&site.join("nvidia"), "cu").into_iter();
    packages.flat_map(|package| in_toolkit(&package).collect::<Vec<_>>())
}

/// The entries of `folder` whose names start with `prefix`, sorted.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(root: &Path, folder: &str, major: u32) -> PathBuf {
        let path = root.join(folder).join(file_name(major));
        std::fs::create_dir_all(root.join(folder)).unwrap();
        std::fs::write(&path, "").unwrap();
        path
    }

    /// What is found under `root` when only `variable` is set.
    fn found(root: &Path, newest: u32, variable: &str, value: &Path) -> Vec<PathBuf> {
        let mut paths = candidates(newest, &|name| (name == variable).then(|| value.into()));
        paths.retain(|path| path.starts_with(root));
        paths
    }

    #[test]
    fn toolkits_and_wheels_are_found_newest_first() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let toolkit = install(root, "lib64", 12);
        let old_wheel = install(
            root,
            "lib/python3.9/site-packages/nvidia/cuda_nvrtc/lib",
            12,
        );
        let wheel = install(root, "lib/python3.12/dist-packages/nvidia/cu13/lib", 13);
        let all = [wheel, toolkit, old_wheel];
        assert_eq!(found(root, 13, "VIRTUAL_ENV", root), all);
        assert_eq!(found(root, 13, "PATH", &root.join("bin")), all);
        assert_eq!(
            found(root, 12, "CUDA_HOME", root),
            all[1..],
            "13 is too new"
        );
    }

    #[test]
    fn the_variable_takes_a_file_its_folder_or_a_pip_target() {
        let root = tempfile::tempdir().unwrap();
        let file = install(root.path(), "my wheels/nvidia/cu13/lib", 13);
        let target = root.path().join("my wheels");
        for value in [&file, file.parent().unwrap(), &target] {
            let only = |name: &str| (name == VARIABLE).then(|| value.into());
            assert_eq!(candidates(13, &only), std::slice::from_ref(&file));
        }
    }
}
