//! How late a task runs on after a long kernel, and how much of a core the wait takes.

use cudarc::driver::sys::*;
use tokio::task::spawn_blocking;

use super::{Gpu, plot};
use crate::common::contest::{Figures, contest, entry, entry_if};
use crate::common::cuda::{Cuda, cu};
use crate::common::rig::{Pace, Rig, Wait};
use crate::common::table::Table;
use crate::common::table::Target::{AtMost, RatioAtMost};

const CONTENDERS: [&str; 4] = [
    "async-ze",
    "cuda-async",
    "blocking event in spawn_blocking",
    "synchronize in spawn_blocking",
];

pub fn run(table: &mut Table) {
    let gpu = Gpu::open();
    let mut results = Vec::new();
    let mut measure = |gpu, name, seconds, durations| {
        let figures = lateness(gpu, name, seconds, durations);
        results.push((name, figures));
        figures
    };
    let peer = "cuda-async";
    table.measure(
        gpu,
        [
            ("Lateness after a 1 ms kernel, µs", peer, RatioAtMost(0.5)),
            ("CPU use meanwhile, % of a core", peer, AtMost(20.0)),
        ],
        |gpu| {
            let [ours, peer, ..] = measure(gpu, "1 ms", 0.8, [1e3; 2]);
            [[ours.median, peer.median], [ours.cpu, peer.cpu]]
        },
    );
    table.measure(
        gpu,
        [
            ("Lateness after a 100 ms kernel, µs", peer, RatioAtMost(0.7)),
            ("CPU use meanwhile, % of a core", peer, AtMost(1.0)),
        ],
        |gpu| {
            let [ours, peer, ..] = measure(gpu, "100 ms", 2.4, [1e5; 2]);
            [[ours.median, peer.median], [ours.cpu, peer.cpu]]
        },
    );
    let peer = "blocking event";
    table.measure(
        gpu,
        [
            (
                "Lateness after kernels of 0.3 to 3 ms, µs",
                peer,
                RatioAtMost(1.0),
            ),
            ("The same, 99th percentile, µs", peer, RatioAtMost(0.8)),
            ("CPU use meanwhile, % of a core", peer, AtMost(20.0)),
        ],
        |gpu| {
            let [ours, _, peer, _] = measure(gpu, "0.3 to 3 ms", 1.5, [300.0, 3e3]);
            [
                [ours.median, peer.median],
                [ours.p99, peer.p99],
                [ours.cpu, peer.cpu],
            ]
        },
    );
    if let (Some(gpu), Some(path)) = (gpu, std::env::var_os("BENCH_PLOT")) {
        plot::draw(
            path.as_ref(),
            gpu.rig.device.info().name(),
            CONTENDERS,
            &results,
        )
        .unwrap();
    }
}

/// Awaits kernels whose microseconds lie between the two `durations`, in one order for everyone.
fn lateness(gpu: Gpu, name: &str, seconds: f64, [least, most]: [f64; 2]) -> [Figures; 4] {
    let Gpu {
        rig,
        cuda,
        cuda_async,
    } = gpu;
    let rounds = |pace: Option<Pace>| {
        let mut random = fastrand::Rng::with_seed(1);
        move || pace.unwrap().rounds(least + (most - least) * random.f64())
    };
    let timer = |flags| cuda.map(|cuda| Timer::new(cuda, flags));
    let spinning = timer(CUevent_flags::CU_EVENT_DEFAULT);
    let blocking = timer(CUevent_flags::CU_EVENT_BLOCKING_SYNC);
    let pace = spinning.map(|timer| Pace::of(|rounds| timer.await_on_a_thread(rig, rounds)));
    let (spin, mut ours) = (rig.spinner(), rounds(Some(Pace::of(rig.spinner()))));
    let [mut first, mut second, mut third] = [pace; 3].map(rounds);
    contest(
        &format!("Lateness after kernels of {name}, µs"),
        seconds,
        [
            entry(CONTENDERS[0], || spin(ours()).lateness()),
            entry_if(CONTENDERS[1], cuda_async.zip(spinning), |(peer, timer)| {
                let rounds = first();
                timer
                    .wait(rig.time(peer.run(|stream| timer.launch(stream, rounds))))
                    .lateness()
            }),
            entry_if(CONTENDERS[2], blocking, |timer| {
                timer.await_on_a_thread(rig, second()).lateness()
            }),
            entry_if(CONTENDERS[3], spinning, |timer| {
                timer.await_on_a_thread(rig, third()).lateness()
            }),
        ],
    )
}

/// Timed events around a peer's kernel, as a profiling queue puts them around ours.
struct Timer {
    cuda: &'static Cuda,
    start: CUevent,
    end: CUevent,
}

// SAFETY: any thread may use CUDA's handles.
unsafe impl Sync for Timer {}

impl Timer {
    fn new(cuda: &'static Cuda, flags: CUevent_flags) -> &'static Self {
        // SAFETY: it only writes its answer.
        let [start, end] = [0, flags as u32].map(|flags| unsafe { cu!(cuEventCreate(_, flags)) });
        Box::leak(Box::new(Self { cuda, start, end }))
    }

    fn launch(&self, stream: CUstream, rounds: u32) {
        // SAFETY: the events and the stream are live.
        unsafe {
            cu!(cuEventRecord(self.start, stream));
            self.cuda.spin(stream, rounds);
            cu!(cuEventRecord(self.end, stream));
        }
    }

    /// Completes the record of a wait that took `whole` microseconds.
    fn wait(&self, whole: f64) -> Wait {
        // SAFETY: both events are live.
        let milliseconds: f32 = unsafe { cu!(cuEventElapsedTime(_, self.start, self.end)) };
        let kernel = 1e3 * f64::from(milliseconds);
        Wait { whole, kernel }
    }

    fn synchronize(&self) {
        // SAFETY: the context and the event are live.
        unsafe {
            cu!(cuCtxSetCurrent(self.cuda.context));
            cu!(cuEventSynchronize(self.end));
        }
    }

    fn await_on_a_thread(&'static self, rig: &Rig, rounds: u32) -> Wait {
        self.wait(rig.time(async {
            self.launch(self.cuda.streams[0], rounds);
            spawn_blocking(|| self.synchronize()).await.unwrap();
        }))
    }
}
