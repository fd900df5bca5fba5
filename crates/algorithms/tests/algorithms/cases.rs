//! The devices, lengths and ways that every algorithm is tried with.

use std::fmt::{self, Debug, Display};
use std::ops::Deref;
use std::sync::LazyLock;

use async_ze::testing::{self, Personality, TestDriver};
use async_ze::{Buffer, Device, DeviceKind, Error, ErrorKind, Queue, Result};
use async_ze_algorithms::Counted;
use fastrand::Rng;

use crate::numbers::Number;

/// The sizes of words, groups, tiles, spans and levels in the kernels.
const BOUNDARIES: [usize; 11] = [1, 32, 64, 256, 1024, 2048, 3072, 3840, 6144, 8192, 32768];
/// More than 32 tiles of a sort.
const LONG: usize = 210_011;
/// More tiles than a small device has spans.
pub const LONGER: usize = 2_200_003;

/// Calls a generic function for each type of element.
macro_rules! for_each_type {
    ($function:ident) => {
        $function::<u32>();
        $function::<i32>();
        $function::<f32>();
        $function::<u64>();
        $function::<i64>();
        $function::<f64>();
    };
}

/// Runs a call directly or replayed, as the case says, and returns its result. With `input`, that is
/// a buffer or a `Counted` of it.
macro_rules! submit {
    ($case:expr, |$commands:ident, $input:ident = $buffer:ident| $call:expr) => {
        match $case.counted(&$buffer) {
            Some(ref $input) => submit!($case, |$commands| $call),
            None => {
                let $input = &*$buffer;
                submit!($case, |$commands| $call)
            }
        }
    };
    ($case:expr, |$commands:ident| $call:expr) => {
        if $case.is_recorded {
            let mut recorder = $case.queue.device().record();
            let $commands = &mut recorder;
            $call;
            $crate::cases::wait(recorder).and_then(|recorded| $case.queue.replay(&recorded).wait())
        } else {
            let $commands = &mut &$case.queue;
            $call.wait()
        }
    };
}

pub fn wait<F: IntoFuture>(future: F) -> F::Output {
    futures::executor::block_on(future.into_future())
}

/// A private device that runs the kernels for GPUs on the processor.
pub fn imitation(personality: Personality) -> Device {
    let driver = Box::leak(Box::new(
        TestDriver::builder()
            .personality(personality)
            .build()
            .unwrap(),
    ));
    testing::platform(driver)
        .unwrap()
        .devices()
        .unwrap()
        .remove(0)
}

/// The selected device, and an imitation of a GPU if that is the processor.
pub fn devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let best = Device::best().unwrap();
        let gpu =
            (best.info().kind() == DeviceKind::Cpu).then(|| imitation(Personality::Battlemage));
        std::iter::once(best).chain(gpu).collect()
    });
    &DEVICES
}

pub struct Case {
    pub queue: Queue,
    pub is_recorded: bool,
    pub len: usize,
    /// The count on the device, which may be above `len`.
    count: Option<usize>,
    pub rng: Rng,
}

impl Case {
    /// Direct and replayed on each device, for a whole buffer.
    pub fn plain(len: usize) -> impl Iterator<Item = Self> {
        devices()
            .iter()
            .flat_map(move |device| Self::on(device, len))
    }

    pub fn on(device: &Device, len: usize) -> [Self; 2] {
        [false, true].map(|is_recorded| Self {
            queue: device.queue().unwrap(),
            is_recorded,
            len,
            count: None,
            rng: Rng::with_seed(len as u64),
        })
    }

    /// The same for lengths around every boundary. One of each two has a count.
    pub fn all<T>(seed: u64) -> impl Iterator<Item = Self> {
        let name = std::any::type_name::<T>().bytes();
        let mut rng = Rng::with_seed(name.fold(seed, |seed, byte| seed * 256 + u64::from(byte)));
        let lengths = BOUNDARIES
            .into_iter()
            .flat_map(|len| len - 1..=len + 1)
            .chain([LONG]);
        let pairs =
            lengths.flat_map(|len| devices().iter().map(move |device| Self::on(device, len)));
        pairs.flat_map(move |mut pair| {
            pair.iter_mut().for_each(|case| case.rng = rng.fork());
            let counted = &mut pair[rng.usize(..2)];
            let (len, near) = (
                counted.len,
                BOUNDARIES[rng.usize(..BOUNDARIES.len())] + rng.usize(..3) - 1,
            );
            counted.count =
                Some([rng.usize(..=len), rng.usize(..=len), near, usize::MAX][rng.usize(..4)]);
            pair
        })
    }

    /// The number of elements that are in use.
    pub fn live(&self) -> usize {
        self.count.map_or(self.len, |count| count.min(self.len))
    }

    pub fn counted<T: Number>(&self, buffer: &Buffer<T>) -> Option<Counted<T>> {
        Some(Counted::new(buffer, &self.upload(&[self.count? as u64])))
    }

    pub fn upload<T: Number>(&self, data: &[T]) -> Guarded<T> {
        let guard = [filler::<T>(); GUARD];
        let whole = wait(self.queue.device().upload([&guard, data, &guard].concat())).unwrap();
        let inner = whole.slice(GUARD..GUARD + data.len()).unwrap();
        Guarded { whole, inner }
    }

    /// A buffer of fillers.
    pub fn output<T: Number>(&self, len: usize) -> Guarded<T> {
        self.upload(&vec![filler(); len])
    }

    pub fn read<T: Number>(&self, buffer: &Guarded<T>) -> Vec<T> {
        let mut all = self.queue.read(&buffer.whole).wait().unwrap();
        let mut guards: Vec<_> = all.drain(all.len() - GUARD..).collect();
        guards.extend(all.drain(..GUARD));
        assert_eq!(guards, [filler(); 2 * GUARD], "{self}");
        all
    }

    /// Checks that the buffer starts with the bits of `expected`, and has fillers after those.
    #[track_caller]
    pub fn expect<T: Number>(&self, buffer: &Guarded<T>, expected: &[T]) {
        self.expect_by(buffer, expected, |a, b| a.bits() == b.bits());
    }

    /// The same, where any NaN will do for another.
    #[track_caller]
    pub fn expect_results<T: Number>(&self, buffer: &Guarded<T>, expected: &[T]) {
        self.expect_by(buffer, expected, |a, b| {
            a.bits() == b.bits() || (a.is_nan() && b.is_nan())
        });
    }

    #[track_caller]
    fn expect_by<T: Number>(&self, buffer: &Guarded<T>, expected: &[T], same: fn(T, T) -> bool) {
        let (found, mut expected) = (self.read(buffer), expected.to_vec());
        assert!(expected.len() <= found.len());
        expected.resize(found.len(), filler());
        if bytemuck::cast_slice::<_, u8>(&found) == bytemuck::cast_slice::<_, u8>(&expected) {
            return;
        }
        if let Some(at) = (0..found.len()).find(|&at| !same(found[at], expected[at])) {
            let (name, found, expected) = (std::any::type_name::<T>(), found[at], expected[at]);
            panic!("{self}: `{name}` {at} is {found:?}, and should be {expected:?}");
        }
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (
            device,
            Self {
                len,
                count,
                is_recorded,
                ..
            },
        ) = (self.queue.device(), self);
        write!(
            f,
            "{}, {len} elements, count {count:?}, recorded {is_recorded}",
            device.info().name()
        )
    }
}

/// It is odd, so that no buffer is aligned for a vector.
const GUARD: usize = 3;

pub fn filler<T: Number>() -> T {
    T::small(111)
}

/// A slice between elements that no kernel may change.
pub struct Guarded<T> {
    whole: Buffer<T>,
    inner: Buffer<T>,
}

impl<T> Deref for Guarded<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.inner
    }
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.expect_err(words);
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
    error
}
