//! A whole process that computes one small saxpy on the CPU, with its kernel in the disk cache.

use std::process::Command;

use async_ze::{Device, In, InOut, Kernel};

use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::table::{Table, Target};
use crate::peers::pocl::Pocl;
use crate::workloads::{CLASSIC, CLASSICS, Loaded};

/// Makes this program one of the two that are timed.
const CHILD: &str = "BENCH_START";
const SIDE: usize = 32;

pub fn run(table: &mut Table) {
    let start = |who| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        micros(|| assert!(child.env(CHILD, who).status().unwrap().success())) / 1e3
    };
    let title = "CPU engine: start to first result, cached, ms";
    let pair = medians(
        title,
        1.0,
        [
            entry("ours", || start("ours")),
            entry_if("PoCL", Pocl::open().map(drop), |()| start("pocl")),
        ],
    );
    table.add((title, "PoCL", Target::RatioAtMost(1.0)), pair);
}

/// Says whether this process was started to be timed, after doing its work.
pub fn run_if_child() -> bool {
    match std::env::var(CHILD).as_deref() {
        Ok("ours") => futures::executor::block_on(ours()).unwrap(),
        Ok("pocl") => {
            let pocl = Pocl::open().unwrap();
            let saxpy = pocl.load(&CLASSICS[0].1(SIDE));
            saxpy.run(1);
            saxpy.result();
        }
        _ => return false,
    }
    true
}

async fn ours() -> async_ze::Result<()> {
    const LEN: usize = SIDE * SIDE;
    let device = Device::select("cpu")?;
    let (queue, module) = (device.queue()?, device.module(CLASSIC.spirv).await?);
    // SAFETY: the one launch has a work-item for each element of both buffers.
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    let (x, y) = (device.alloc(LEN).await?, device.alloc(LEN).await?);
    queue.write(&x, vec![1.0; LEN]).detach();
    queue.write(&y, vec![1.0; LEN]).detach();
    queue.launch(&saxpy, LEN, (2.0, &x, &y)).detach();
    assert_eq!(queue.read(&y).await?, [3.0; LEN]);
    Ok(())
}
