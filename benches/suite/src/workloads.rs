//! Kernels with their grids and data, described once for us and for every peer.

use async_ze::{Buffer, Grid, In, InOut, Kernel};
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
const PEAK: &Program = program!("peak");
const PIPELINE: &Program = program!("pipeline");

pub enum Value {
    /// The bits of a 32-bit number.
    Scalar(u32),
    Buffer(Vec<u8>),
}

/// One launch. Its last argument is a buffer that holds the result.
pub struct Workload {
    pub program: &'static Program,
    pub kernel: &'static str,
    pub grid: [usize; 2],
    /// `None` leaves the choice to the runtime.
    pub group: Option<[usize; 2]>,
    pub values: Vec<Value>,
    load: fn(&Workload, &'static Rig) -> Box<dyn Loaded>,
}

/// A workload on a device, ready to run.
pub trait Loaded {
    /// Launches it back to back, and waits for the last.
    fn run(&self, launches: usize);

    fn result(&self) -> Vec<u8>;
}

impl Workload {
    pub fn load(&self, rig: &'static Rig) -> Box<dyn Loaded> {
        (self.load)(self, rig)
    }

    /// Our launches a second and the peer's, once both have been seen to compute the same.
    pub fn race(&self, rig: &'static Rig, name: &str, peer: Option<impl Loaded>) -> Pair {
        let ours = self.load(rig);
        ours.run(1);
        if let Some(peer) = &peer {
            peer.run(1);
            assert!(
                ours.result() == peer.result(),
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
                entry_if(name, peer.as_ref(), |peer| rate(peer)),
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

        let load = |workload: &Workload, rig: &'static Rig| -> Box<dyn Loaded> {
            let module = rig.run(rig.device.module(workload.program.spirv));
            let [$($name),*] = workload.values.as_slice() else { unreachable!() };
            let grid = Grid::new(workload.grid);
            Box::new(Ours {
                rig,
                // SAFETY: each workload sizes its buffers for its grid.
                kernel: unsafe { module.kernel(workload.kernel) }.unwrap(),
                grid: workload.group.map_or(grid, |group| grid.group(group)),
                $($name: <$type>::hold(rig, $name),)*
            })
        };
        Workload { program: $program, kernel: $kernel, grid: $grid, group: $group, values: vec![$($value),*], load }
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
    buffer(len, |byte| f32::from(byte % 16) / 128.0)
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

pub fn empty() -> Workload {
    workload!(BENCH, "empty", [1, 1], None)
}
