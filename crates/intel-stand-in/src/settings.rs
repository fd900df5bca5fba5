//! The variables named `INTEL_STAND_IN_*`, most of which `scripts/with-intel-driver` sets.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use crate::gpu::{self, Gpu};

/// How much is logged. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Nothing,
    Kernels,
    Ioctls,
    Commands,
}

/// The driver of Linux that is imitated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    Xe,
    I915,
}

#[derive(Debug)]
pub struct Settings {
    pub gpu: &'static Gpu,
    pub gpu_count: usize,
    pub interface: Interface,
    /// Whether kernels take their time but have no effect, as on old releases.
    pub skips_kernels: bool,
    pub seed: u64,
    /// The longest time that a kernel or blit is made to take, if the default is not wanted.
    pub longest_duration: Option<Duration>,
    /// The folder for compiled kernels and for the list of GPUs.
    pub folder: PathBuf,
    /// The file that gets the counts at exit.
    pub counts_file: Option<PathBuf>,
    pub log: Detail,
}

pub fn get() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        gpu: choice("GPU", gpu::ALL.iter().map(|gpu| (gpu.name, gpu))),
        gpu_count: parsed("GPUS").unwrap_or(1),
        interface: choice(
            "INTERFACE",
            [("xe", Interface::Xe), ("i915", Interface::I915)],
        ),
        skips_kernels: choice("KERNELS", [("run", false), ("skip", true)]),
        seed: parsed("SEED").unwrap_or(0),
        longest_duration: parsed("KERNEL_US").map(Duration::from_micros),
        folder: parsed("FOLDER").unwrap_or_default(),
        counts_file: parsed("COUNTS"),
        log: choice(
            "LOG",
            [
                ("nothing", Detail::Nothing),
                ("kernels", Detail::Kernels),
                ("ioctls", Detail::Ioctls),
                ("commands", Detail::Commands),
            ],
        ),
    });
    &SETTINGS
}

fn parsed<T: FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(format!("INTEL_STAND_IN_{name}"))
        .ok()
        .filter(|text| !text.is_empty())?;
    Some(
        text.parse()
            .unwrap_or_else(|_| give_up!("INTEL_STAND_IN_{name} cannot be {text:?}")),
    )
}

/// The option that a variable names. The first is the default.
fn choice<T: Copy>(name: &str, options: impl IntoIterator<Item = (&'static str, T)>) -> T {
    let (names, values): (Vec<_>, Vec<_>) = options.into_iter().unzip();
    let Some(text) = parsed::<String>(name) else {
        return values[0];
    };
    match names.iter().position(|&option| option == text) {
        Some(index) => values[index],
        None => give_up!(
            "INTEL_STAND_IN_{name} is {text:?}, but accepts only {}",
            names.join(", ")
        ),
    }
}
