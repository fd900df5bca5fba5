//! Moving 256 MiB between the host and the device.

use std::sync::Arc;

use async_ze::{Buffer, Memory};
use cudarc::driver::sys::*;

use super::Gpu;
use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::cuda::{Cuda, cu};
use crate::common::table::Target::RatioAtLeast;
use crate::common::table::{Pair, Table};

const LEN: usize = 256 << 20;

pub fn run(table: &mut Table) {
    let gpu = Gpu::open();
    let raw = "CUDA's pageable copy";
    table.measure(
        gpu,
        [
            ("Upload of a 256 MiB Vec, GB/s", raw, RatioAtLeast(2.0)),
            ("Download into a new Vec, GB/s", raw, RatioAtLeast(2.0)),
            ("Download into a used Vec, GB/s", raw, RatioAtLeast(2.0)),
        ],
        pageable,
    );
    let raw = "CUDA's pinned copy";
    table.measure(
        gpu,
        [
            ("Pinned upload, GB/s", raw, RatioAtLeast(0.97)),
            ("Pinned download, GB/s", raw, RatioAtLeast(0.97)),
        ],
        pinned,
    );
}

fn rate(micros: f64) -> f64 {
    LEN as f64 / micros / 1e3
}

/// CUDA's side: device memory, and copies that block until they have ended.
#[derive(Clone, Copy)]
struct Raw(&'static Cuda, CUdeviceptr);

impl Raw {
    fn new(cuda: &'static Cuda) -> Self {
        // SAFETY: it only writes its answer.
        Self(cuda, unsafe { cu!(cuMemAlloc_v2(_, LEN)) })
    }

    fn upload(self, from: &[u8]) -> f64 {
        let stream = self.0.streams[0];
        rate(micros(|| {
            // SAFETY: both are `LEN` bytes long, and borrowed until the copy has ended.
            unsafe {
                cu!(cuMemcpyHtoDAsync_v2(
                    self.1,
                    from[..LEN].as_ptr().cast(),
                    LEN,
                    stream
                ))
            }
            self.0.synchronize(stream);
        }))
    }

    fn download(self, to: &mut [u8]) -> f64 {
        let stream = self.0.streams[0];
        rate(micros(|| {
            // SAFETY: as for an upload.
            unsafe {
                cu!(cuMemcpyDtoHAsync_v2(
                    to[..LEN].as_mut_ptr().cast(),
                    self.1,
                    LEN,
                    stream
                ))
            }
            self.0.synchronize(stream);
        }))
    }
}

/// Lets one `Vec` be uploaded many times.
struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn pageable(Gpu { rig, cuda, .. }: Gpu) -> [Pair; 3] {
    let (raw, buffer) = (cuda.map(Raw::new), rig.run(rig.device.alloc(LEN)));
    let data = Arc::new(vec![7u8; LEN]);
    let write = async || {
        rig.queue
            .write(&buffer, Shared(data.clone()))
            .await
            .unwrap()
    };
    let upload = medians(
        "Upload of a Vec, GB/s",
        0.3,
        [
            entry("ours", || rate(rig.time(write()))),
            entry_if("raw CUDA", raw, |raw| raw.upload(&data)),
        ],
    );
    let read = || {
        let mut result = Vec::new();
        let took = rig.time(async { result = rig.queue.read(&buffer).await.unwrap() });
        assert_eq!(result[LEN - 1], 7);
        rate(took)
    };
    let new = medians(
        "Download into a new Vec, GB/s",
        0.3,
        [
            entry("ours", read),
            entry_if("raw CUDA", raw, |raw| raw.download(&mut vec![0; LEN])),
        ],
    );
    let (mut ours, mut theirs) = (vec![1u8; LEN], vec![1u8; LEN]);
    let read_into = || {
        let used = std::mem::take(&mut ours);
        rate(rig.time(async { ours = rig.queue.read_into(&buffer, used).await.unwrap() }))
    };
    let used = medians(
        "Download into a used Vec, GB/s",
        0.3,
        [
            entry("ours", read_into),
            entry_if("raw CUDA", raw, |raw| raw.download(&mut theirs)),
        ],
    );
    [upload, new, used]
}

fn pinned(Gpu { rig, cuda, .. }: Gpu) -> [Pair; 2] {
    let [host, device]: [Buffer<u8>; 2] =
        [Memory::Host, Memory::Device].map(|memory| rig.run(rig.device.alloc_in(memory, LEN)));
    let copy = |from, to| rate(rig.time(async { rig.queue.copy(from, to).await.unwrap() }));
    let raw = cuda.map(Raw::new);
    // SAFETY: the allocation has `LEN` bytes, which are zeroed before use, and is never freed.
    let block = cuda.map_or(&mut [][..], |_| unsafe {
        let start: *mut u8 = <*mut _>::cast(cu!(cuMemHostAlloc(_, LEN, 0)));
        start.write_bytes(0, LEN);
        std::slice::from_raw_parts_mut(start, LEN)
    });
    let upload = medians(
        "Pinned upload, GB/s",
        0.4,
        [
            entry("ours", || copy(&host, &device)),
            entry_if("raw CUDA", raw, |raw| raw.upload(block)),
        ],
    );
    let download = medians(
        "Pinned download, GB/s",
        0.4,
        [
            entry("ours", || copy(&device, &host)),
            entry_if("raw CUDA", raw, |raw| raw.download(block)),
        ],
    );
    [upload, download]
}
