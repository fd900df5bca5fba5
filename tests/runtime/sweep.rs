//! Fails the n-th driver call of a workload that uses every feature, for every n.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_ze::raw::sys::*;
use async_ze::testing::EngineKind;
use async_ze::{
    Advice, ChannelType, Channels, Context, ImageFormat, ImageShape, LazyModule, ModuleOptions,
    Parameter, Recorder, SamplerOptions, Submission,
};

use crate::common::*;

struct Workload {
    device: Device,
    far: Device,
    queue: Queue,
    saxpy: Kernel<(f32, In<f32>, InOut<f32>)>,
}

/// Each part checks its own result, if it gets one, and shares no buffer with another.
const PARTS: [fn(&Workload) -> Result<()>; 11] = [
    Workload::two_queues,
    Workload::large_transfers,
    Workload::memory,
    Workload::images,
    Workload::modules,
    Workload::composition,
    Workload::command_buffers,
    Workload::two_devices,
    Workload::one_context,
    Workload::recovery,
    Workload::faults,
];

impl Workload {
    fn new(platform: &Platform) -> Result<Self> {
        let [device, far] = platform.devices()?.try_into().unwrap();
        let module = wait(device.module(include_bytes!("../../kernels/saxpy.spv")))?;
        Ok(Self {
            // SAFETY: it is launched on the length of its buffers.
            saxpy: unsafe { module.kernel("saxpy") }?,
            queue: device.queue()?,
            device,
            far,
        })
    }

    /// Ones and zeros.
    fn vectors(&self) -> Result<[Buffer<f32>; 2]> {
        let (x, y) = (wait(self.device.alloc(4))?, wait(self.queue.alloc(4))?);
        self.queue.write(&x, [1.0; 4]).detach();
        Ok([x, y])
    }

    fn expect(&self, buffer: &Buffer<f32>, value: f32) -> Result<()> {
        self.queue
            .read(buffer)
            .wait()
            .map(|values| assert!(values.iter().all(|each| *each == value), "not {value}"))
    }

    fn two_queues(&self) -> Result<()> {
        let ([x, y], other) = (
            self.vectors()?,
            self.device
                .queue_with(QueueOptions::new().profiling(true))?,
        );
        let (gate, opened) = Gate::new();
        self.queue
            .after(&opened)
            .launch(&self.saxpy, 4, (2.0, &x, &y))
            .detach();
        let launch = other.launch(&self.saxpy, Grid::new(4).group(2), (3.0, &x, &y));
        let closure = other.after(&launch.event()).host(|| 7);
        gate.open();
        self.expect(&y, 5.0)
            .and(closure.wait().map(|value| assert_eq!(value, 7)))
    }

    fn large_transfers(&self) -> Result<()> {
        let x = wait(self.device.alloc::<u8>((2 << 20) + 1))?;
        self.queue.write(&x, vec![9; x.len()]).detach();
        self.queue
            .read(&x)
            .wait()
            .map(|bytes| assert!(bytes == vec![9; x.len()]))
    }

    fn memory(&self) -> Result<()> {
        let (shared, plain) = (
            wait(self.device.alloc_in::<[u8; 3]>(Memory::Shared, 4))?,
            wait(self.device.alloc(4))?,
        );
        self.queue.fill(&shared, [1, 2, 3]).detach();
        let hints = [
            self.queue.advise(&shared, Advice::ReadMostly(true)),
            self.queue.prefetch(&shared),
        ];
        self.queue
            .copy_rect(
                &shared.rect([2, 2], [0, 0], [1, 2])?,
                &plain.rect([2, 2], [1, 0], [1, 2])?,
            )
            .detach();
        let mapped = wait(plain.map())
            .map(|guard| assert_eq!(*guard, [[0; 3], [1, 2, 3], [0; 3], [1, 2, 3]]));
        hints
            .into_iter()
            .try_for_each(|hint| hint.wait())
            .and(mapped)
    }

    fn images(&self) -> Result<()> {
        let image = wait(self.device.image(
            ImageShape::D2([2, 1]),
            ImageFormat::new(Channels::R, ChannelType::Uint8),
        ))?;
        wait(self.device.sampler(SamplerOptions::new()))?;
        self.queue
            .fill_image(image.region([1], [1])?, 5_u8)
            .detach();
        self.queue
            .read_image::<u8>(&image)
            .wait()
            .map(|pixels| assert_eq!(pixels, [0, 5]))
    }

    fn modules(&self) -> Result<()> {
        let compile = |spirv: &'static [u8]| wait(self.device.compile(spirv, ModuleOptions::new()));
        let module = wait(
            self.device
                .link(&[&compile(spirv!("library"))?, &compile(spirv!("client"))?]),
        )?;
        // SAFETY: it adds to the two words of the variable.
        let bump: Kernel<(u32,)> = unsafe { module.kernel("bump") }?;
        self.queue
            .launch(&bump, Grid::new(1).offset(1), (5,))
            .detach();
        assert_eq!(
            self.queue.read(&module.variable::<u32>("tally")?).wait()?,
            [10, 25]
        );
        wait(module.native_binary()).map(drop)
    }

    fn composition(&self) -> Result<()> {
        let module = LazyModule::new(
            include_bytes!("../../kernels/saxpy.spv"),
            ModuleOptions::new(),
        );
        // SAFETY: it is launched on the length of its buffers.
        let saxpy = unsafe { module.unchecked_kernel::<(f32, In<f32>, InOut<f32>)>("saxpy") };
        let (x, y) = (wait(self.device.upload([1.0; 4]))?, self.queue.scratch(4)?);
        let (factor, input) = (Parameter::scalar(2.0), Parameter::buffer(&x));
        let steps = |steps: &mut Recorder| {
            let scaled = steps.scratch(4)?;
            steps.launch_with(&saxpy, 4, (&factor, &input, &scaled));
            steps.copy(&scaled, &y);
            Ok(())
        };
        self.queue.group("scale", steps).detach();
        self.expect(&y, 2.0)?;
        let mut recorder = self.device.record();
        recorder.group("scale", steps);
        let recorded = wait(recorder)?;
        let changed = recorded.update().set(&factor, 3.0).set(&input, &y).finish();
        self.queue.replay(&changed).detach();
        self.expect(&y, 6.0)
    }

    fn command_buffers(&self) -> Result<()> {
        let ([x, y], z, mut recorder) = (
            self.vectors()?,
            wait(self.device.alloc(4))?,
            self.device.record(),
        );
        recorder.write(&z, [10.0; 4]);
        let step = recorder.launch(&self.saxpy, 4, (1.0, &x, &y));
        recorder.launch(&self.saxpy, 4, (1.0, &z, &y));
        let recorded = wait(recorder)?;
        self.queue.replay(&recorded).detach();
        self.queue
            .replay(&recorded.with(&step, (2.0, &x, &y)))
            .detach();
        self.expect(&y, 23.0)
    }

    fn two_devices(&self) -> Result<()> {
        let ([x, y], mut recorder) = (self.vectors()?, self.device.record());
        recorder.launch(&self.saxpy, 4, (1.0, &x, &y));
        recorder.on(&self.far).launch(&self.saxpy, 4, (2.0, &x, &y));
        self.queue
            .replay(&wait(wait(recorder)?.remap(&[&self.far, &self.device]))?)
            .detach();
        self.expect(&y, 3.0)
    }

    /// Whichever step fails, dismissing its error leaves the value from before or after it.
    fn recovery(&self) -> Result<()> {
        let ([x, y], far) = (self.vectors()?, self.far.queue()?);
        self.expect(&x, 1.0)?;
        let mut recorder = self.device.record();
        recorder.launch(&self.saxpy, 4, (1.0, &x, &y));
        let recorded = wait(recorder)?;
        let steps: [&dyn Fn() -> Submission<()>; 4] = [
            &|| self.queue.fill(&y, 1.0),
            &|| far.write(&y, [2.0; 4]),
            &|| self.queue.replay(&recorded),
            &|| far.launch(&self.saxpy, 4, (1.0, &x, &y)),
        ];
        for (old, step) in (0_u8..).map(f32::from).zip(steps) {
            let Err(error) = step().wait() else { continue };
            error.dismiss();
            match self.queue.read(&y).wait() {
                Ok(values) => assert!(values == [old; 4] || values == [old + 1.0; 4], "{values:?}"),
                Err(lost) => assert_eq!(lost.kind(), ErrorKind::DeviceLost, "{lost}"),
            }
            return Err(error);
        }
        self.expect(&y, 4.0)
    }

    /// A fault is reported by its own launch or replay, and by no later one.
    fn faults(&self) -> Result<()> {
        let module = wait(
            self.device
                .checked_module(include_bytes!("../../kernels/saxpy.spv")),
        )?;
        let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
        let ([x, y], z, mut recorder) = (
            self.vectors()?,
            wait(self.device.alloc(4))?,
            self.device.record(),
        );
        let step = recorder.launch(&saxpy, 4, (1.0, &x, &y));
        let recorded = wait(recorder)?;
        let faults = [
            self.queue.launch(&saxpy, 5, (1.0, &x, &z)),
            self.queue.replay(&recorded.with_grid(&step, 5)),
        ];
        let cleared = self.queue.fill(&y, 0.0);
        self.queue.replay(&recorded).detach();
        self.queue.launch(&saxpy, 4, (1.0, &x, &y)).detach();
        let mut errors = faults.into_iter().map(|fault| fault.wait().unwrap_err());
        (errors.find(|error| error.kind() != ErrorKind::Fault)).map_or(Ok(()), Err)?;
        // A fill that fails leaves the fault's mark.
        cleared.wait()?;
        self.expect(&y, 2.0)
    }

    fn one_context(&self) -> Result<()> {
        let context = Context::new(&[&self.device, &self.far])?;
        let x = wait(context.devices()[0].alloc_in(Memory::Host, 4))?;
        context.devices()[1].queue()?.fill(&x, 4.0).detach();
        self.expect(&x, 4.0)
    }
}

/// Runs one part with `inject` at its call `n`, and then other work. The first part's calls take in
/// those of opening and closing the devices. Returns whether there were that many calls.
fn run(part: usize, n: u64, inject: &impl Fn(&Rig, u64), kind: ErrorKind) -> bool {
    let rig = Rig::with(|driver| driver.engine(EngineKind::Cpu).devices(2)).leaky();
    let results = if part == 0 {
        inject(&rig, n);
        vec![Workload::new(&rig.platform).and_then(|workload| PARTS[0](&workload))]
    } else {
        let workload = Workload::new(&rig.platform).unwrap();
        inject(&rig, n);
        let result = PARTS[part](&workload);
        rig.settle();
        rig.clear_faults();
        let spared = PARTS[0](&workload);
        assert!(
            kind == ErrorKind::DeviceLost || spared.is_ok(),
            "part {part}, call {n}: {spared:?}"
        );
        vec![result, spared]
    };
    let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    rig.settle();
    let call = rig
        .faulted()
        .first()
        .map(|function| format!("{function:?}"));
    let Some(call) = call else {
        assert!(
            errors.is_empty() && rig.live_handles().is_empty(),
            "{errors:?} {:?}",
            rig.live_handles()
        );
        return false;
    };
    let case = format!("part {part}, call {n}, {call}: {errors:#?}");
    assert!(errors.iter().all(|error| error.kind() == kind), "{case}");
    if kind != ErrorKind::DeviceLost {
        assert!(
            errors.iter().all(|error| error.to_string().contains(&call)),
            "{case}"
        );
        let is_release = call.ends_with("Destroy") || call == "zeMemFree";
        assert!(
            is_release || rig.live_handles().is_empty(),
            "{case} leaks {:?}",
            rig.live_handles()
        );
    }
    let violations = rig.take_violations();
    assert!(violations.is_empty(), "{case} {violations:#?}");
    true
}

/// Most of a run is waiting, so several go side by side.
fn sweep(kind: ErrorKind, threads: usize, inject: impl Fn(&Rig, u64) + Sync) {
    for part in 0..PARTS.len() {
        let next = AtomicU64::new(1);
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| while run(part, next.fetch_add(1, Relaxed), &inject, kind) {});
            }
        });
        assert!(next.into_inner() > 20);
    }
}

#[test]
fn every_call_runs_out_of_memory() {
    let codes = [
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
    ];
    codes
        .into_iter()
        .for_each(|code| sweep(ErrorKind::OutOfMemory, 2, |rig, n| rig.fail_call(n, code)));
}

#[test]
fn every_call_is_unsupported() {
    sweep(ErrorKind::Unsupported, 2, |rig, n| {
        rig.fail_call(n, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    });
}

#[test]
fn every_call_fails_for_no_known_reason() {
    sweep(ErrorKind::Driver, 2, |rig, n| {
        rig.fail_call(n, ZE_RESULT_ERROR_UNKNOWN)
    });
}

#[test]
fn the_devices_are_lost_at_every_call() {
    sweep(ErrorKind::DeviceLost, 2, |rig, n| {
        rig.fail_call(n, ZE_RESULT_ERROR_DEVICE_LOST)
    });
}

#[test]
fn the_devices_hang_at_every_call() {
    sweep(ErrorKind::DeviceLost, 12, |rig, n| rig.hang_at_call(n));
}
