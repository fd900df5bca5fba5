//! Devices, kernels and assertions that the tests share.

use std::fmt::Debug;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use async_ze::testing::{self, Builder, DriverExtension, EngineKind, TestDriver};
pub use async_ze::{
    Buffer, Device, ErrorKind, Feature, Gate, Grid, In, InOut, Kernel, Local, Memory, Module, Out,
    Platform, Queue, QueueOptions, Result,
};

macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/runtime/kernels/",
            $name,
            ".spv"
        ))
    };
}

/// Makes a Level Zero call that has to succeed. With `_` last, it returns what the call filled in.
macro_rules! ze {
    ($device:expr, $function:ident($($argument:expr_2021),*, _)) => {{
        let mut answer = Default::default();
        ze!($device, $function($($argument),*, &mut answer));
        answer
    }};
    ($device:expr, $function:ident($($argument:expr_2021),*)) => {
        assert_eq!(
            async_ze::raw::api(&$device.platform()).$function.unwrap()($($argument),*),
            async_ze::raw::sys::ZE_RESULT_SUCCESS
        )
    };
}

/// Runs one command on a queue, or records it and replays that, and waits.
macro_rules! submit {
    ($way:expr, $queue:expr, |$to:ident| $command:expr) => {
        match $way {
            Way::Direct => {
                let $to = &$queue;
                $command.wait()
            }
            Way::Recorded => {
                let mut $to = $queue.device().record();
                $command;
                wait($to).and_then(|recorded| $queue.replay(&recorded).wait())
            }
        }
    };
}

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Direct,
    Recorded,
}

pub const WAYS: [Way; 2] = [Way::Direct, Way::Recorded];

pub fn wait<F: IntoFuture>(future: F) -> F::Output {
    futures::executor::block_on(future.into_future())
}

pub fn is_pending(future: &mut (impl Future + Unpin)) -> bool {
    Pin::new(future)
        .poll(&mut Context::from_waker(Waker::noop()))
        .is_pending()
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.expect_err("it should fail");
    assert_eq!(error.kind(), kind, "{error}");
    words
        .iter()
        .for_each(|word| assert!(error.to_string().contains(word), "no {word:?} in: {error}"));
}

#[track_caller]
pub fn assert_invalid<T: Debug>(result: Result<T>, words: &[&str]) {
    assert_error(result, ErrorKind::InvalidArgument, words);
}

pub fn device() -> Device {
    testing::enforce_strict();
    Device::best().unwrap()
}

/// Makes a driver that has neither of the calls that run a closed list from an immediate one.
pub fn without_list_replay(driver: Builder) -> Builder {
    driver
        .api_version(async_ze::raw::sys::ZE_API_VERSION_1_15)
        .hide(DriverExtension::ImmediateAppend)
}

pub type Mix = (u32, In<u32>, InOut<u32>);

/// A device with a queue and the basic kernels.
pub struct Bench {
    pub device: Device,
    pub queue: Queue,
    pub module: Module,
    pub nothing: Kernel<()>,
    pub add: Kernel<(u32, InOut<u32>)>,
    pub mix: Kernel<Mix>,
    pub flip: Kernel<Mix>,
    pub ids: Kernel<(Out<u32>,)>,
}

impl Bench {
    pub fn new() -> Self {
        Self::on(&device())
    }

    pub fn on(device: &Device) -> Self {
        Self::try_on(device).unwrap()
    }

    pub fn try_on(device: &Device) -> Result<Self> {
        let module = wait(device.module(spirv!("basic")))?;
        let within_both =
            |launch: &async_ze::LaunchView<'_>| launch.end() <= launch.len(1).min(launch.len(2));
        // SAFETY: each kernel touches the elements of its work-items' ids, which `only_if` bounds.
        unsafe {
            Ok(Self {
                device: device.clone(),
                queue: device.queue()?,
                nothing: module.kernel("nothing")?,
                add: module
                    .kernel("add")?
                    .only_if(|launch| launch.end() <= launch.len(1)),
                mix: module.kernel("mix")?.only_if(within_both),
                flip: module.kernel("flip")?.only_if(within_both),
                ids: module.kernel("ids")?.only_if(|launch| {
                    launch.grid().size().iter().product::<usize>() == launch.len(0)
                }),
                module,
            })
        }
    }

    pub fn zeros<T: async_ze::Pod>(&self, len: usize) -> Buffer<T> {
        wait(self.device.alloc(len)).unwrap()
    }

    pub fn holding<T: async_ze::Pod + Send>(&self, data: &[T]) -> Buffer<T> {
        let buffer = self.zeros(data.len());
        self.queue.write(&buffer, data.to_vec()).wait().unwrap();
        buffer
    }

    #[track_caller]
    pub fn read<T: async_ze::Pod>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.queue.read(buffer).wait().unwrap()
    }

    pub fn another_queue(&self) -> Queue {
        self.device.queue().unwrap()
    }
}

/// A driver of the test's own. Whatever the test leaves is checked to be released, unless it has
/// lost a device.
pub struct Rig {
    driver: TestDriver,
    pub platform: Platform,
    may_leak: bool,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|builder| builder)
    }

    pub fn with(describe: impl FnOnce(Builder) -> Builder) -> Self {
        let engine = if device().platform().kind() == async_ze::PlatformKind::Cuda {
            EngineKind::Cuda
        } else {
            EngineKind::Cpu
        };
        let driver = describe(TestDriver::builder().engine(engine))
            .build()
            .unwrap();
        Self {
            platform: testing::platform(&driver).unwrap(),
            driver,
            may_leak: false,
        }
    }

    /// For a test that loses a device, whose work in flight is leaked.
    pub fn leaky(mut self) -> Self {
        self.may_leak = true;
        self
    }

    pub fn devices(&self) -> Vec<Device> {
        self.platform.devices().unwrap()
    }

    pub fn bench(&self) -> Bench {
        Bench::on(&self.devices()[0])
    }

    /// Stops the first device, or lets it go on.
    pub fn set_held(&self, held: bool) {
        if held { self.hold(0) } else { self.release(0) }
    }

    pub fn settle(&self) {
        futures::executor::block_on(async_ze::raw::released(&self.platform));
    }
}

impl Deref for Rig {
    type Target = TestDriver;

    fn deref(&self) -> &TestDriver {
        &self.driver
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !self.may_leak && !std::thread::panicking() {
            // What was also used on another platform may be released by that one's tasks.
            let patience = Instant::now() + Duration::from_secs(30);
            while !self.live_handles().is_empty() && Instant::now() < patience {
                std::thread::yield_now();
                self.settle();
            }
            assert_eq!(self.live_handles(), []);
        }
    }
}

/// Runs `body` while the process can map only `room` more bytes.
#[cfg(target_os = "linux")]
pub fn with_address_space<T>(room: usize, body: impl FnOnce() -> T) -> T {
    let set = |most| {
        let limit = libc::rlimit {
            rlim_cur: most,
            rlim_max: libc::RLIM_INFINITY,
        };
        // SAFETY: the pointer is to a limit.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    };
    set((memory_stats::memory_stats().unwrap().virtual_mem + room) as libc::rlim_t);
    let result = body();
    set(libc::RLIM_INFINITY);
    result
}
