//! Kernels with their grids and data, described once for us and for every peer.

use std::ops::Range;

use async_ze::{
    Args, Buffer, ChannelType, Channels, Grid, Image, ImageFormat, ImageShape, In, InOut, Kernel,
};
use bytemuck::Pod;

use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::rig::Rig;
use crate::common::table::Pair;

pub struct Program {
    pub source: &'static str,
    pub spirv: &'static [u8],
}

macro_rules! program {
    ($name:literal) => {
        &Program {
            source: include_str!(concat!("../../../kernels/", $name, ".cl")),
            spirv: include_bytes!(concat!("../../../kernels/", $name, ".spv")),
        }
    };
}

const BENCH: &Program = program!("bench");
pub const CLASSIC: &Program = program!("classic");
const FUNCTIONS: &Program = program!("functions");
pub const INDEXED_PROGRAM: &Program = program!("indexed");
const PEAK: &Program = program!("peak");
const PIPELINE: &Program = program!("pipeline");

pub enum Value {
    /// The bits of a 32-bit number.
    Scalar(u32),
    Buffer(Vec<u8>),
    /// The side of a square, and its pixels of four normalised bytes.
    Image(usize, Vec<u8>),
}

/// One launch. Its last argument is a buffer that holds the result.
pub struct Workload {
    pub program: &'static Program,
    pub kernel: &'static str,
    pub grid: [usize; 2],
    /// `None` leaves the choice to the runtime.
    pub group: Option<[usize; 2]>,
    pub values: Vec<Value>,
    /// Whether OpenCL defines the result to the bit. If not, it is floats.
    is_exact: bool,
    load: fn(&Workload, &'static Rig, Route) -> Box<dyn Loaded>,
}

/// How a kernel is bound.
#[derive(Clone, Copy)]
pub enum Route {
    Checked,
    Unchecked,
}

impl Route {
    pub fn bind<A: Args>(self, rig: &Rig, spirv: &'static [u8], name: &str) -> Kernel<A> {
        let kernel = match self {
            Self::Checked => rig.run(rig.device.checked_module(spirv)).kernel(name),
            // SAFETY: each benchmark sizes its buffers for its grid.
            Self::Unchecked => unsafe { rig.run(rig.device.module(spirv)).kernel(name) },
        };
        kernel.unwrap()
    }
}

/// A workload on a device, ready to run.
pub trait Loaded {
    /// Launches it back to back, and waits for the last.
    fn run(&self, launches: usize);

    fn result(&self) -> Vec<u8>;
}

impl Workload {
    pub fn load(&self, rig: &'static Rig, route: Route) -> Box<dyn Loaded> {
        (self.load)(self, rig, route)
    }

    fn inexact(mut self) -> Self {
        self.is_exact = false;
        self
    }

    fn agree(&self, ours: &[u8], theirs: &[u8]) -> bool {
        // Each side's `pow` may be off by 16 units of the last place, and the others by less.
        let is_close = |(a, b): (f32, f32)| (a - b).abs() <= 32.0 * f32::EPSILON * b.abs();
        let floats = bytemuck::pod_collect_to_vec::<u8, f32>;
        ours == theirs
            || !self.is_exact && std::iter::zip(floats(ours), floats(theirs)).all(is_close)
    }

    /// Our launches a second and the peer's, once both have been seen to compute the same.
    pub fn race(
        &self,
        rig: &'static Rig,
        route: Route,
        name: &str,
        peer: Option<Box<dyn Loaded + '_>>,
    ) -> Pair {
        let ours = self.load(rig, route);
        ours.run(1);
        if let Some(peer) = &peer {
            peer.run(1);
            assert!(
                self.agree(&ours.result(), &peer.result()),
                "{name} computes another {}",
                self.kernel
            );
        }
        // Enough launches in a row that starting and noticing the end don't count.
        let launches = (5e3 / micros(|| ours.run(1))).clamp(1.0, 100.0) as usize;
        let rate = |loaded: &dyn Loaded| 1e6 * launches as f64 / micros(|| loaded.run(launches));
        medians(
            &format!("{}, launches/s", self.kernel),
            0.3,
            [
                entry("ours", || rate(&*ours)),
                entry_if(name, peer.as_ref(), |peer| rate(&**peer)),
            ],
        )
    }
}

/// A parameter of one of our typed kernels, filled from a [`Value`].
trait Parameter {
    type Held;
    type Lent<'a>;

    fn hold(rig: &Rig, value: &Value) -> Self::Held;
    fn lend(held: &Self::Held) -> Self::Lent<'_>;

    /// The content, if it is a buffer.
    fn read(_: &Rig, _: &Self::Held) -> Vec<u8> {
        Vec::new()
    }
}

macro_rules! scalar_parameters {
    ($($type:ty),*) => {$(
        impl Parameter for $type {
            type Held = Self;
            type Lent<'a> = Self;

            fn hold(_: &Rig, value: &Value) -> Self {
                let Value::Scalar(bits) = value else { panic!("a buffer for a scalar") };
                bytemuck::cast(*bits)
            }

            fn lend(held: &Self) -> Self {
                *held
            }
        }
    )*};
}
scalar_parameters!(u32, i32, f32);

macro_rules! buffer_parameters {
    ($($access:ident),*) => {$(
        impl<T: Pod + Send + Sync> Parameter for $access<T> {
            type Held = Buffer<T>;
            type Lent<'a> = &'a Buffer<T>;

            fn hold(rig: &Rig, value: &Value) -> Buffer<T> {
                let Value::Buffer(bytes) = value else { panic!("a scalar for a buffer") };
                let data: Vec<T> = bytemuck::pod_collect_to_vec(bytes);
                let buffer = rig.run(rig.device.alloc(data.len()));
                rig.run(rig.queue.write(&buffer, data));
                buffer
            }

            fn lend(held: &Buffer<T>) -> &Buffer<T> {
                held
            }

            fn read(rig: &Rig, held: &Buffer<T>) -> Vec<u8> {
                bytemuck::pod_collect_to_vec(&rig.run(rig.queue.read(held)))
            }
        }
    )*};
}
buffer_parameters!(In, InOut);

impl Parameter for Image {
    type Held = Self;
    type Lent<'a> = &'a Self;

    fn hold(rig: &Rig, value: &Value) -> Self {
        let Value::Image(side, pixels) = value else {
            panic!("no image for an image")
        };
        let format = ImageFormat::new(Channels::Rgba, ChannelType::Unorm8);
        let image = rig.run(rig.device.image(ImageShape::D2([*side as _; 2]), format));
        rig.run(rig.queue.write_image(&image, pixels.clone()));
        image
    }

    fn lend(held: &Self) -> &Self {
        held
    }
}

/// Describes a workload, and how to run it through a typed kernel.
macro_rules! workload {
    ($program:expr, $kernel:expr, $grid:expr, $group:expr $(, $name:ident: $type:ty = $value:expr)*) => {{
        struct Ours {
            rig: &'static Rig,
            kernel: Kernel<($($type,)*)>,
            grid: Grid,
            $($name: <$type as Parameter>::Held,)*
        }

        impl Loaded for Ours {
            fn run(&self, launches: usize) {
                let Self { rig, kernel, grid, $($name),* } = self;
                let launch = || rig.queue.launch(kernel, *grid, ($(<$type>::lend($name),)*));
                (1..launches).for_each(|_| launch().detach());
                rig.run(launch());
            }

            fn result(&self) -> Vec<u8> {
                let all: &[&dyn Fn() -> Vec<u8>] = &[$(&|| <$type>::read(self.rig, &self.$name)),*];
                all.last().map_or(Vec::new(), |last| last())
            }
        }

        let load = |workload: &Workload, rig: &'static Rig, route: Route| -> Box<dyn Loaded> {
            let [$($name),*] = workload.values.as_slice() else { unreachable!() };
            let grid = Grid::new(workload.grid);
            Box::new(Ours {
                rig,
                kernel: route.bind(rig, workload.program.spirv, workload.kernel),
                grid: workload.group.map_or(grid, |group| grid.group(group)),
                $($name: <$type>::hold(rig, $name),)*
            })
        };
        Workload { program: $program, kernel: $kernel, grid: $grid, group: $group, values: vec![$($value),*], is_exact: true, load }
    }};
}

fn scalar<T: Pod>(value: T) -> Value {
    Value::Scalar(bytemuck::cast(value))
}

/// Varied numbers from 0 to 255, the same in every run.
fn buffer<T: Pod>(len: usize, convert: impl Fn(u8) -> T) -> Value {
    let mut random = fastrand::Rng::with_seed(len as u64);
    let numbers: Vec<T> = (0..len).map(|_| convert(random.u8(..))).collect();
    Value::Buffer(bytemuck::pod_collect_to_vec(&numbers))
}

/// Their sums and products are exact for a good while, and below 1/4 `x * x + x0` stays bounded.
fn floats(len: usize) -> Value {
    buffer(len, fraction)
}

fn fraction(byte: u8) -> f32 {
    f32::from(byte % 16) / 128.0
}

fn bytes(len: usize) -> Value {
    buffer(len, |byte| byte)
}

pub type Recipe = (&'static str, fn(usize) -> Workload);

/// Each is made for the side of a square, of which the product takes a quarter.
pub const CLASSICS: [Recipe; 4] = [
    ("saxpy", |side| {
        let n = side * side;
        workload!(CLASSIC, "saxpy", [n, 1], Some([256, 1]),
            a: f32 = scalar(2f32), x: In<f32> = floats(n), y: InOut<f32> = floats(n))
    }),
    ("tiled matrix product", |side| {
        let n = side / 4;
        workload!(CLASSIC, "product", [n, n], Some([16, 16]),
            n: i32 = scalar(n as i32), a: In<f32> = floats(n * n), b: In<f32> = floats(n * n),
            c: InOut<f32> = floats(n * n))
    }),
    ("reduction", |side| {
        let n = side * side;
        workload!(CLASSIC, "reduction", [n, 1], Some([256, 1]),
            values: In<f32> = floats(n), sums: InOut<f32> = floats(n / 256))
    }),
    ("stencil", |n| {
        workload!(CLASSIC, "stencil", [n, n], Some([32, 8]),
            n: i32 = scalar(n as i32), from: In<f32> = floats(n * n), to: InOut<f32> = floats(n * n))
    }),
];

/// The stages of `examples/pipeline`, on a square image.
pub const STAGES: [Recipe; 6] = [
    ("render", |n| {
        workload!(PIPELINE, "render", [n, n], None,
            frame: u32 = scalar(7u32), rgba: InOut<u8> = bytes(4 * n * n))
    }),
    ("grey", |n| {
        workload!(PIPELINE, "grey", [n * n, 1], None,
            rgba: In<u8> = bytes(4 * n * n), to: InOut<u8> = bytes(n * n))
    }),
    ("blur", |n| {
        workload!(PIPELINE, "blur", [n, n], Some([16, 16]),
            width: i32 = scalar(n as i32), height: i32 = scalar(n as i32),
            from: In<u8> = bytes(n * n), to: InOut<u8> = bytes(n * n))
    }),
    ("Sobel", |n| {
        workload!(PIPELINE, "sobel", [n, n], None,
            from: In<u8> = bytes(n * n), to: InOut<u8> = bytes(n * n))
    }),
    ("histogram", |n| {
        workload!(PIPELINE, "histogram", [n * n / 64, 1], Some([256, 1]),
            pixels: u32 = scalar((n * n) as u32), from: In<u8> = bytes(n * n),
            counts: InOut<u32> = buffer(256, u32::from))
    }),
    ("look-up", |n| {
        workload!(PIPELINE, "look_up", [n * n, 1], None,
            table: In<u8> = bytes(256), image: InOut<u8> = bytes(n * n))
    }),
];

fn read(kernel: &'static str, lanes: usize, side: usize) -> Workload {
    let n = 4 * side * side;
    workload!(PEAK, kernel, [n / 16 / lanes, 1], Some([256, 1]),
        from: In<f32> = floats(n), to: InOut<f32> = floats(n / 16))
}

macro_rules! multiply_adds {
    ($kernel:literal, $type:ty, $lanes:literal, $convert:expr) => {
        |side| {
            let n = side * side / 16;
            workload!(PEAK, $kernel, [n / $lanes, 1], Some([256, 1]),
                from: In<$type> = buffer(n, $convert), to: InOut<$type> = buffer(n, $convert))
        }
    };
}

/// Peak throughput, of the kinds that clpeak measures.
pub const PEAKS: [Recipe; 10] = [
    ("read float", |side| read("read_float", 1, side)),
    ("read float4", |side| read("read_float4", 4, side)),
    ("read float16", |side| read("read_float16", 16, side)),
    (
        "multiply-add float",
        multiply_adds!("mad_float", f32, 1, |byte| f32::from(byte) / 2048.0),
    ),
    (
        "multiply-add float4",
        multiply_adds!("mad_float4", f32, 4, |byte| f32::from(byte) / 2048.0),
    ),
    (
        "multiply-add float16",
        multiply_adds!("mad_float16", f32, 16, |byte| f32::from(byte) / 2048.0),
    ),
    (
        "multiply-add double",
        multiply_adds!("mad_double", f64, 1, |byte| f64::from(byte) / 2048.0),
    ),
    (
        "multiply-add double4",
        multiply_adds!("mad_double4", f64, 4, |byte| f64::from(byte) / 2048.0),
    ),
    (
        "multiply-add uint",
        multiply_adds!("mad_uint", u32, 1, u32::from),
    ),
    (
        "multiply-add uint4",
        multiply_adds!("mad_uint4", u32, 4, u32::from),
    ),
];

/// Floats that are spread evenly over a range.
fn spread(len: usize, range: Range<f32>) -> Value {
    let mut random = fastrand::Rng::with_seed(range.start.to_bits().into());
    let next = |_| range.start + random.f32() * (range.end - range.start);
    let numbers: Vec<f32> = (0..len).map(next).collect();
    Value::Buffer(bytemuck::pod_collect_to_vec(&numbers))
}

/// The numbers of [`floats`], which halves hold exactly.
fn halves(len: usize) -> Value {
    // A half has 13 digits fewer, and its exponent has a bias of 15 in place of 127.
    let narrow = |x: f32| (x.to_bits() >> 13).saturating_sub((127 - 15) << 10) as u16;
    buffer(len, |byte| narrow(fraction(byte)))
}

fn each(kernel: &'static str, range: Range<f32>, side: usize) -> Workload {
    let n = side * side;
    workload!(FUNCTIONS, kernel, [n, 1], None,
        from: In<f32> = spread(n, range), to: InOut<f32> = floats(n))
    .inexact()
}

pub const ROWS_OF_HALVES: Recipe = ("f16 matrix-vector product", |n| {
    workload!(FUNCTIONS, "rows_of_half", [n, 1], None,
        columns: i32 = scalar(n as i32), matrix: In<u16> = halves(n * n),
        vector: In<f32> = floats(n), to: InOut<f32> = floats(n))
});

pub const ROWS_OF_FLOATS: Recipe = ("f32 matrix-vector product", |n| {
    workload!(FUNCTIONS, "rows_of_float", [n, 1], None,
        columns: i32 = scalar(n as i32), matrix: In<f32> = floats(n * n),
        vector: In<f32> = floats(n), to: InOut<f32> = floats(n))
});

/// Kernels whose time goes into built-in functions.
pub const BUILT_INS: [Recipe; 9] = [
    ("exp", |side| each("each_exp", -20.0..20.0, side)),
    ("log", |side| each("each_log", 0.001..100.0, side)),
    ("sin", |side| each("each_sin", -100.0..100.0, side)),
    ("tanh", |side| each("each_tanh", -5.0..5.0, side)),
    ("pow", |side| {
        let n = side * side;
        workload!(FUNCTIONS, "each_pow", [n, 1], None,
            base: In<f32> = spread(n, 0.001..100.0), power: In<f32> = spread(n, -4.0..4.0),
            to: InOut<f32> = floats(n))
        .inexact()
    }),
    ("softmax", |n| {
        workload!(FUNCTIONS, "softmax", [64 * n, 1], Some([64, 1]),
            columns: i32 = scalar(n as i32), from: In<f32> = spread(n * n, -8.0..8.0),
            to: InOut<f32> = floats(n * n))
        .inexact()
    }),
    ROWS_OF_HALVES,
    ROWS_OF_FLOATS,
    ("sampling an image", |side| {
        let n = side / 2;
        let mut random = fastrand::Rng::with_seed(n as u64);
        let pixels = (0..4 * n * n).map(|_| random.u8(..)).collect();
        workload!(FUNCTIONS, "turn", [n, n], None,
            cosine: f32 = scalar(0.8f32), sine: f32 = scalar(0.6f32),
            image: Image = Value::Image(n, pixels), to: InOut<f32> = floats(4 * n * n))
        .inexact()
    }),
];

/// Indices that each lie within 256 elements after their own place, divided by `per_place`.
fn near(len: usize, per_place: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(len as u64);
    let indices: Vec<_> = (0..len)
        .map(|at| (at / per_place) as u32 + random.u32(..256))
        .collect();
    Value::Buffer(bytemuck::pod_collect_to_vec(&indices))
}

/// Kernels with checks in their loops, or on indices from data. Nearby indices keep the caches from
/// hiding what a check costs.
pub const INDEXED: [Recipe; 3] = [
    ("plain matrix product", |side| {
        let n = side / 4;
        workload!(INDEXED_PROGRAM, "plain_product", [n, n], Some([16, 16]),
            n: i32 = scalar(n as i32), a: In<f32> = floats(n * n), b: In<f32> = floats(n * n),
            c: InOut<f32> = floats(n * n))
    }),
    ("gather", |side| {
        let n = side * side;
        workload!(INDEXED_PROGRAM, "gather", [n, 1], Some([256, 1]),
            at: In<u32> = near(n, 1), from: In<f32> = floats(n + 256), to: InOut<f32> = floats(n))
    }),
    ("sparse product", |side| {
        const ROW: usize = 8;
        let n = side * side / ROW;
        let starts: Vec<_> = (0..=n).map(|row| (row * ROW) as u32).collect();
        workload!(INDEXED_PROGRAM, "sparse_product", [n, 1], Some([256, 1]),
            starts: In<u32> = Value::Buffer(bytemuck::pod_collect_to_vec(&starts)),
            columns: In<u32> = near(n * ROW, ROW), values: In<f32> = floats(n * ROW),
            x: In<f32> = floats(n + 256), y: InOut<f32> = floats(n))
    }),
];

pub fn empty() -> Workload {
    workload!(BENCH, "empty", [1, 1], None)
}
