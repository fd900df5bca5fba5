//! CUB and cuBLAS, through the library that `scripts/bench` builds of `nvidia.cu`.

use async_ze_algorithms::Counted;
use libloading::Library;

use super::{Peer, Problem, Task};
use crate::common::contest::micros;
use crate::common::cuda::Cuda;

type Run = unsafe extern "C" fn(
    task: i32,
    runs: i32,
    len: usize,
    side: i32,
    input: u64,
    output: u64,
    count: u64,
);

struct Nvidia<'a> {
    problem: &'a Problem,
    run: Run,
    output: Counted<u32>,
}

pub(super) fn peer(problem: &Problem) -> Option<Box<dyn Peer + '_>> {
    let (path, rig) = (std::env::var_os("BENCH_CUB")?, problem.rig);
    Cuda::beside(rig)?;
    // SAFETY: the library is `nvidia.cu`, whose function has this type, and is never unloaded.
    let run = unsafe {
        *Box::leak(Box::new(Library::new(path).unwrap()))
            .get::<Run>(b"run")
            .unwrap()
    };
    let output = rig.run(Counted::alloc(&rig.device, problem.output.items().len()));
    // Otherwise the runtime would take the buffers for zeros that are still to be written.
    rig.run(rig.queue.fill(output.items(), 1));
    rig.run(rig.queue.fill(output.count(), u64::MAX));
    Some(Box::new(Nvidia {
        problem,
        run,
        output,
    }))
}

impl Peer for Nvidia<'_> {
    fn time(&self, runs: usize) -> f64 {
        let Problem {
            task, input, side, ..
        } = self.problem;
        let len = if matches!(task, Task::Product | Task::RowProduct) {
            self.problem.rows()
        } else {
            input.len()
        };
        let (to, count) = (
            self.output.items().device_address(),
            self.output.count().device_address(),
        );
        // SAFETY: the buffers have the task's lengths, and no command uses them until it has returned.
        micros(|| unsafe {
            (self.run)(
                *task as i32,
                runs as i32,
                len,
                *side as i32,
                input.device_address(),
                to,
                count,
            )
        })
    }

    fn result(&self) -> Vec<u32> {
        let rig = self.problem.rig;
        rig.run(self.output.read(&rig.queue))
    }
}
