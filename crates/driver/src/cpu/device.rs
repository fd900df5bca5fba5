//! What the operating system says about the processor.

use std::fs::File;
use std::io::{BufRead, BufReader};

use async_ze_spirv::translate::{MAX_BLOCK_BYTES, MAX_GROUP_SIZE, SUB_GROUP_SIZE};

use crate::cache::CacheKey;
use crate::engine::{DeviceInfo, DeviceKind};

pub struct Processor {
    /// The number of cores that this process may use.
    pub cores: usize,
    /// The first processor's paragraph of `/proc/cpuinfo`; empty where there is none.
    facts: Vec<(String, String)>,
}

impl Processor {
    pub fn detect() -> Self {
        let lines = File::open("/proc/cpuinfo").into_iter();
        let lines = lines.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
        let fact = |line: String| {
            let (name, value) = line.split_once(':')?;
            Some((name.trim().into(), value.trim().into()))
        };
        Self {
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            facts: lines.map_while(fact).collect(),
        }
    }

    fn fact(&self, name: &str) -> &str {
        let found = self.facts.iter().find(|(key, _)| key == name);
        found.map_or("", |(_, value)| value)
    }

    /// The number that a fact starts with, or zero.
    fn number(&self, name: &str) -> u32 {
        let mut parts = self.fact(name).split(['.', ' ']);
        parts.next().and_then(|n| n.parse().ok()).unwrap_or(0)
    }

    /// Text that differs between any two processors for which `-march=native` makes different code.
    pub fn identity(&self) -> String {
        let names = [
            "model name",
            "cpu family",
            "model",
            "flags",
            "CPU part",
            "Features",
            "isa",
        ];
        let facts = names.map(|name| self.fact(name));
        format!("{} {facts:?}", std::env::consts::ARCH)
    }

    pub fn info(&self) -> DeviceInfo {
        let has = |flag| self.fact("flags").split(' ').any(|known| known == flag);
        let hash = CacheKey::of(&[self.identity().as_bytes()]).bytes();
        DeviceInfo {
            name: match self.fact("model name") {
                "" => format!("{} processor", std::env::consts::ARCH),
                name => name.into(),
            },
            kind: DeviceKind::Cpu,
            vendor_id: match self.fact("vendor_id") {
                "GenuineIntel" => 0x8086,
                "AuthenticAMD" => 0x1022,
                _ => 0,
            },
            device_id: 0,
            uuid: std::array::from_fn(|at| hash[at]),
            pci: None,
            integrated: true,
            ecc: false,
            clock_mhz: self.number("cpu MHz"),
            compute_units: self.cores as u32,
            threads_per_unit: 1,
            simd_width: match (has("avx512f"), has("avx")) {
                (true, _) => 16,
                (_, true) => 8,
                _ => 4,
            },
            sub_group_size: SUB_GROUP_SIZE,
            max_group_size: MAX_GROUP_SIZE,
            max_group_extent: [MAX_GROUP_SIZE; 3],
            preferred_group_size: 256,
            max_group_count: [u32::MAX; 3],
            local_memory: 256 << 10,
            max_arguments_size: MAX_BLOCK_BYTES as u32 - 128,
            memory: physical_memory(),
            memory_clock_mhz: 0,
            memory_bus_width: 0,
            cache: u64::from(self.number("cache size")) << 10,
            concurrent_shared_access: true,
        }
    }
}

#[cfg(unix)]
fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let read = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0);
    read(libc::_SC_PHYS_PAGES) * read(libc::_SC_PAGESIZE)
}

/// Where the size is unknown, the allocator is the only limit.
#[cfg(not(unix))]
fn physical_memory() -> u64 {
    isize::MAX as u64
}
