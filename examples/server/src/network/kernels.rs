//! The kernels, which are checked: one that strays fails its batch, and touches nothing else.

use async_ze::{Device, DeviceKind, Result};

use super::tiles::Tile;

mod cpu {
    include!("../../kernels/cpu.rs");
}
mod gpu {
    include!("../../kernels/gpu.rs");
}
mod rows {
    include!("../../kernels/rows.rs");
}

// The variants of a kernel have the same parameters, so one binding names them for all.
pub use self::cpu::{attend, linear};
pub use self::rows::{embed, normalise, pool};

/// The work-items of a group of `attend`, and of the kernels that have a group for each row.
pub const QUERIES: usize = 32;
pub const ROW_GROUP: usize = 128;

/// The kind of device that the heavy kernels are written for. Either set runs on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tuning {
    Cpu,
    Gpu,
}

impl Tuning {
    pub fn of(device: &Device) -> Self {
        match device.info().kind() {
            DeviceKind::Cpu => Self::Cpu,
            _ => Self::Gpu,
        }
    }
}

pub struct Kernels {
    pub embed: embed::Kernel,
    pub normalise: normalise::Kernel,
    pub pool: pool::Kernel,
    pub attend: attend::Kernel,
    /// From the smallest tile to the largest.
    pub linear: Vec<(Tile, linear::Kernel)>,
}

impl Kernels {
    pub async fn build(device: &Device, tuning: Tuning) -> Result<Self> {
        let heavy = match tuning {
            Tuning::Cpu => cpu::SPIRV,
            Tuning::Gpu => gpu::SPIRV,
        };
        let (light, heavy) = tokio::try_join!(
            device.checked_module(rows::SPIRV),
            device.checked_module(heavy)
        )?;
        let (attend, linear) = match tuning {
            Tuning::Cpu => (
                cpu::attend::bind_checked(&heavy)?,
                vec![(Tile::CPU, cpu::linear::bind_checked(&heavy)?)],
            ),
            Tuning::Gpu => (
                gpu::attend::bind_checked(&heavy)?,
                vec![
                    (Tile::SMALL, gpu::linear_small::bind_checked(&heavy)?),
                    (Tile::MEDIUM, gpu::linear_medium::bind_checked(&heavy)?),
                    (Tile::LARGE, gpu::linear_large::bind_checked(&heavy)?),
                ],
            ),
        };
        Ok(Self {
            embed: embed::bind_checked(&light)?,
            normalise: normalise::bind_checked(&light)?,
            pool: pool::bind_checked(&light)?,
            attend,
            linear,
        })
    }
}
