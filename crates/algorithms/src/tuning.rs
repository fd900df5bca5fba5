//! How the work is divided on each kind of device.
//!
//! Most kernels give each group a *span* of neighbouring elements, which they work out from the
//! number of groups. So these numbers decide the speed, and the rounding of sums, and nothing else.

use async_ze::{DeviceInfo, DeviceKind, Grid, Recorder};

/// A span's own counts have 32 bits, and so have those of 32 spans of a sort.
const LONGEST_SPAN: usize = 1 << 26;

/// The sources have a variant for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    /// A span is one work-item's loop. That runs on any device, and suits a processor.
    Cpu,
    /// A group of 256 takes its span a tile at a time.
    Gpu,
}

#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub family: Family,
    /// No span is made shorter than this for the sake of having more.
    shortest_span: usize,
    most_spans: usize,
}

impl Tuning {
    pub fn of(steps: &Recorder) -> Self {
        let device = steps.device();
        let units = device.info().compute().units() as usize;
        match device.info().kind() {
            // The number of cores is left out, so that it can't change a sum.
            DeviceKind::Cpu => Self::new(Family::Cpu, 1 << 15, 120),
            _ => Self::new(Family::Gpu, 3840, (48 * units).clamp(256, 8192)),
        }
    }

    /// The same for a sort of `len` keys of `size` bytes, with the keys of a work-item in a tile.
    pub fn of_sort(steps: &Recorder, len: usize, size: usize) -> (Self, usize) {
        let device = steps.device();
        let units = device.info().compute().units() as usize;
        if !can_rank_in_sub_groups(device.info()) {
            return (Self::new(Family::Cpu, 1 << 15, (8 * units).min(256)), 0);
        }
        // A long tile gives long runs to write, and `sort_gpu.cl` has room for 96 bytes each.
        let items = match has_many_registers(device.info()) {
            _ if len <= 1024 => 4,
            true if len > 1 << 20 => 96 / size,
            true => 8,
            false => 32 / size,
        };
        (
            Self::new(Family::Gpu, 256 * items, (4 * units).min(1024)),
            items,
        )
    }

    fn new(family: Family, shortest_span: usize, most_spans: usize) -> Self {
        Self {
            family,
            shortest_span,
            most_spans,
        }
    }

    /// The same for kernels whose tiles may be longer than the shortest span.
    pub fn with_tile(self, tile: usize) -> Self {
        let shortest_span = self.shortest_span.max(tile);
        Self {
            shortest_span,
            ..self
        }
    }

    /// The number of spans for `len` elements, which is at least one.
    pub fn spans(self, len: usize) -> usize {
        let wanted = len.div_ceil(self.shortest_span).min(self.most_spans);
        wanted.max(len / LONGEST_SPAN + 1)
    }

    /// The grid of the family's own kernels.
    pub fn grid(self, spans: usize) -> Grid {
        match self.family {
            Family::Cpu => groups(spans, 1),
            Family::Gpu => groups(spans, 256),
        }
    }
}

/// Whether a work-item can have over 100 registers. On Intel's GPUs it would spill them.
pub(crate) fn has_many_registers(device: &DeviceInfo) -> bool {
    const NVIDIA: u32 = 0x10de;
    device.vendor_id() == NVIDIA
}

/// The floats in one of the processor's vector registers, as far as the CPU engine uses them.
pub(crate) fn vector_lanes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return 16;
    }
    8
}

fn can_rank_in_sub_groups(device: &DeviceInfo) -> bool {
    let compute = device.compute();
    device.kind() != DeviceKind::Cpu
        && compute.sub_group_sizes().contains(&32)
        && compute.spirv_version() >= (1, 1)
}

pub(crate) fn groups(count: usize, items: usize) -> Grid {
    Grid::new(count * items).group(items)
}

/// At least `items` work-items, for a kernel that has one for each element.
pub(crate) fn covering(items: usize) -> Grid {
    groups(items.div_ceil(256), 256)
}
