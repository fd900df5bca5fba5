//! How the kernels share their work on each kind of device.

use async_ze::{Device, DeviceKind};

use super::Precision;
use crate::kernels::{Finish, PLANE, Product, WIDE_GROUP};

/// A way to share out the work. Either is right on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// Groups of one unit, with vectors of 16.
    Processor,
    /// A plane for each row of weights, and loads of 16 bytes.
    Gpu,
}

impl Tuning {
    /// The one that is quick there.
    pub fn of(device: &Device) -> Self {
        match device.info().kind() {
            DeviceKind::Gpu => Self::Gpu,
            _ => Self::Processor,
        }
    }

    /// The units of a group that attends with one head, or chooses a token.
    pub(super) fn units(self) -> usize {
        match self {
            Self::Processor => 1,
            Self::Gpu => WIDE_GROUP,
        }
    }

    pub(super) fn product(
        self,
        [inputs, outputs]: [usize; 2],
        tokens: usize,
        context: usize,
        finish: Finish,
        precision: Precision,
    ) -> Product {
        let (team, passes, rows) = match self {
            // The sums of a pass fit the processor's registers.
            Self::Processor if tokens == 1 => (1, 8, 4),
            Self::Processor => (1, 16, 2),
            // Only the wider layers have rows to spare, once every multiprocessor is busy.
            Self::Gpu if finish == Finish::Store => (PLANE, 1, 4),
            Self::Gpu if finish != Finish::Add && precision == Precision::Half => (PLANE, 1, 2),
            Self::Gpu => (PLANE, 1, 1),
        };
        Product {
            inputs,
            outputs,
            tokens,
            context,
            finish,
            team,
            passes,
            rows,
        }
    }
}
