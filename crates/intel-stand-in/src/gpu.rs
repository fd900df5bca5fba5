//! The GPUs that the stand-in can claim to be, as Linux would describe them.

/// The kinds of engine. `xe` and `i915` number them alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineClass {
    Render = 0,
    Copy = 1,
    Compute = 4,
}

/// The version of the graphics architecture.
#[derive(Clone, Copy, Debug)]
pub struct IpVersion {
    pub major: u16,
    pub minor: u16,
    pub revision: u16,
}

#[derive(Debug)]
pub struct Gpu {
    pub name: &'static str,
    pub pci_id: u16,
    pub pci_revision: u8,
    pub ip: IpVersion,
    /// The bytes of memory on the card. An integrated GPU has none.
    pub vram: u64,
    pub slices: u32,
    /// The number of dual subslices, also known as Xe-cores.
    pub subslices: u32,
    pub eus_per_subslice: u32,
    pub render_engines: u16,
    pub copy_engines: u16,
    pub compute_engines: u16,
    /// The shared local memory of one subslice.
    pub slm_kib: u32,
    pub address_bits: u32,
    pub timestamp_bits: u32,
}

pub const GIB: u64 = 1 << 30;

const fn ip(major: u16, minor: u16, revision: u16) -> IpVersion {
    IpVersion {
        major,
        minor,
        revision,
    }
}

/// Arc B580.
const BATTLEMAGE: Gpu = Gpu {
    name: "bmg",
    pci_id: 0xe20b,
    pci_revision: 0,
    ip: ip(20, 1, 0),
    vram: 12 * GIB,
    slices: 5,
    subslices: 20,
    eus_per_subslice: 8,
    render_engines: 1,
    copy_engines: 1,
    compute_engines: 1,
    slm_kib: 128,
    address_bits: 48,
    timestamp_bits: 64,
};

const LUNAR_LAKE: Gpu = Gpu {
    name: "lnl",
    pci_id: 0x64a0,
    pci_revision: 4,
    ip: ip(20, 4, 4),
    vram: 0,
    slices: 2,
    subslices: 8,
    ..BATTLEMAGE
};

const PANTHER_LAKE: Gpu = Gpu {
    name: "ptl",
    pci_id: 0xb080,
    ip: ip(30, 0, 4),
    subslices: 12,
    ..LUNAR_LAKE
};

/// Arc A770.
const ALCHEMIST: Gpu = Gpu {
    name: "dg2",
    pci_id: 0x56a0,
    pci_revision: 8,
    ip: ip(12, 55, 8),
    vram: 16 * GIB,
    slices: 8,
    subslices: 32,
    eus_per_subslice: 16,
    render_engines: 1,
    copy_engines: 1,
    compute_engines: 4,
    slm_kib: 64,
    address_bits: 48,
    timestamp_bits: 36,
};

const METEOR_LAKE: Gpu = Gpu {
    name: "mtl",
    pci_id: 0x7d55,
    ip: ip(12, 71, 4),
    vram: 0,
    slices: 2,
    subslices: 8,
    compute_engines: 1,
    ..ALCHEMIST
};

/// Data Center GPU Max 1100.
const PONTE_VECCHIO: Gpu = Gpu {
    name: "pvc",
    pci_id: 0x0bda,
    pci_revision: 0x2f,
    ip: ip(12, 60, 7),
    vram: 48 * GIB,
    slices: 4,
    subslices: 56,
    eus_per_subslice: 8,
    render_engines: 0,
    copy_engines: 9,
    compute_engines: 4,
    slm_kib: 128,
    address_bits: 57,
    timestamp_bits: 36,
};

const ICE_LAKE: Gpu = Gpu {
    name: "icl",
    pci_id: 0x8a52,
    pci_revision: 7,
    ip: ip(11, 0, 0),
    slices: 1,
    eus_per_subslice: 8,
    compute_engines: 0,
    ..METEOR_LAKE
};

pub static ALL: [Gpu; 7] = [
    BATTLEMAGE,
    LUNAR_LAKE,
    PANTHER_LAKE,
    ALCHEMIST,
    METEOR_LAKE,
    PONTE_VECCHIO,
    ICE_LAKE,
];

/// The keys of the table that a GPU's firmware gives to the driver.
mod hwconfig {
    pub const MAX_SLICES: u32 = 1;
    pub const MAX_DUAL_SUBSLICES: u32 = 2;
    pub const MAX_EUS_PER_DSS: u32 = 3;
    pub const MAX_MEMORY_CHANNELS: u32 = 10;
    pub const MEMORY_TYPE: u32 = 11;
    pub const THREADS_PER_EU: u32 = 15;
    pub const MAX_RCS: u32 = 23;
    pub const MAX_CCS: u32 = 24;
    pub const CSR_SIZE_IN_MB: u32 = 62;
    pub const L3_BANK_SIZE_IN_KB: u32 = 64;
    pub const SLM_SIZE_PER_DSS: u32 = 65;

    /// A value of `MEMORY_TYPE`.
    pub const GDDR6: u32 = 4;
}

impl Gpu {
    pub fn is_xe2_or_later(&self) -> bool {
        self.ip.major >= 20
    }

    /// Each engine, as its class and its number within the class.
    pub fn engines(&self) -> impl Iterator<Item = (EngineClass, u16)> {
        let counts = [
            (EngineClass::Render, self.render_engines),
            (EngineClass::Copy, self.copy_engines),
            (EngineClass::Compute, self.compute_engines),
        ];
        counts
            .into_iter()
            .flat_map(|(class, count)| (0..count).map(move |instance| (class, instance)))
    }

    /// The firmware's table. Each entry is a key, the number of values, and the values.
    pub fn hwconfig(&self) -> Vec<u8> {
        use hwconfig::*;
        let entries = [
            (MAX_SLICES, self.slices),
            (
                MAX_DUAL_SUBSLICES,
                self.subslices.next_multiple_of(self.slices),
            ),
            (MAX_EUS_PER_DSS, self.eus_per_subslice),
            (MAX_MEMORY_CHANNELS, 8),
            (MEMORY_TYPE, GDDR6),
            (THREADS_PER_EU, 8),
            (MAX_RCS, 1),
            (MAX_CCS, self.compute_engines.into()),
            (CSR_SIZE_IN_MB, 16),
            (L3_BANK_SIZE_IN_KB, 512),
            (SLM_SIZE_PER_DSS, self.slm_kib),
        ];
        entries
            .into_iter()
            .flat_map(|(key, value)| [key, 1, value])
            .flat_map(u32::to_ne_bytes)
            .collect()
    }
}
