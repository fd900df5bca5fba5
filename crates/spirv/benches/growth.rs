//! How the time and memory of translating to C, and of checking, grow with a kernel, for several shapes of kernel.

#[path = "../tests/untrusted/assembler.rs"]
mod assembler;

use std::time::Instant;

use assembler::*;
use async_ze_spirv::Module;
use async_ze_spirv::check::check;
use async_ze_spirv::translate::{Dialect, translate};
use spirv::{Op, StorageClass};

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

/// Appends one piece that starts from a value, and returns the value for the next.
type Piece = fn(&mut Assembler, u32) -> u32;

/// What is measured.
type Work = fn(&Module);

/// A load at an index from data, which keeps its check.
fn accesses(m: &mut Assembler, x: u32) -> u32 {
    let pointer = m.value(Op::PtrAccessChain, GLOBAL_POINTER, &[OUT, x]);
    m.value(Op::Load, UINT, &[pointer])
}

fn arithmetic(m: &mut Assembler, x: u32) -> u32 {
    let square = m.value(Op::IMul, UINT, &[x, x]);
    m.value(Op::IAdd, UINT, &[square, x])
}

/// As at `-O0`: a new variable, which a branch may assign to.
fn branches(m: &mut Assembler, x: u32) -> u32 {
    let variable = m.value(
        Op::Variable,
        PRIVATE_POINTER,
        &[StorageClass::Function as u32],
    );
    let (inside, after) = (m.id(), m.id());
    m.code(Op::Store, &[variable, x]);
    m.code(Op::Switch, &[x, after, 7, inside]);
    m.code(Op::Label, &[inside]);
    let other = m.ticket();
    m.code(Op::Store, &[variable, other]);
    m.code(Op::Branch, &[after]);
    m.code(Op::Label, &[after]);
    m.value(Op::Load, UINT, &[variable])
}

fn loops(m: &mut Assembler, x: u32) -> u32 {
    let (head, after) = (m.id(), m.id());
    m.code(Op::Branch, &[head]);
    m.code(Op::Label, &[head]);
    let ticket = m.ticket();
    let sum = m.value(Op::IAdd, UINT, &[x, ticket]);
    m.code(Op::Switch, &[sum, after, 7, head]);
    m.code(Op::Label, &[after]);
    sum
}

/// A loop of four iterations, which is unrolled until the kernel has grown by its allowance.
fn counted_loops(m: &mut Assembler, x: u32) -> u32 {
    let [counter, sum] = [(); 2].map(|()| {
        m.value(
            Op::Variable,
            PRIVATE_POINTER,
            &[StorageClass::Function as u32],
        )
    });
    let ([zero, one], head, after) = ([0, 1].map(|n| m.constant(n)), m.id(), m.id());
    m.code(Op::Store, &[counter, zero]);
    m.code(Op::Store, &[sum, x]);
    m.code(Op::Branch, &[head]);
    m.code(Op::Label, &[head]);
    let [count, so_far] = [counter, sum].map(|variable| m.value(Op::Load, UINT, &[variable]));
    let (next, result) = (
        m.value(Op::IAdd, UINT, &[count, one]),
        arithmetic(m, so_far),
    );
    m.code(Op::Store, &[counter, next]);
    m.code(Op::Store, &[sum, result]);
    m.code(Op::Switch, &[next, head, 4, after]);
    m.code(Op::Label, &[after]);
    result
}

fn barriers(m: &mut Assembler, x: u32) -> u32 {
    let group = m.constant(spirv::Scope::Workgroup as u32);
    m.code(Op::ControlBarrier, &[group, group, group]);
    branches(m, x)
}

fn calls(m: &mut Assembler, x: u32) -> u32 {
    let function = m.function(&[]);
    m.value(Op::FunctionCall, VOID, &[function, OUT]);
    arithmetic(m, x)
}

/// The module's bytes, then the seconds and the peak bytes of the best of three runs.
fn measure(work: Work, piece: Piece, pieces: usize) -> [f64; 3] {
    let mut m = Assembler::new();
    let result = (0..pieces).fold(m.ticket(), |x, _| piece(&mut m, x));
    m.code(Op::Store, &[OUT, result]);
    let (bytes, mut seconds) = (m.bytes(), f64::MAX);
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    for _ in 0..3 {
        let start = Instant::now();
        work(&Module::parse(&bytes).unwrap());
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    [
        bytes.len() as f64,
        seconds,
        (HEAP.peak_usage() - before) as f64,
    ]
}

fn main() {
    // The largest module of Intel's conformance tests.
    const LARGEST: usize = 700_000;
    println!("Translating");
    table(LARGEST, |module| {
        drop(translate(&[module.into()], Dialect::C).unwrap())
    });
    println!("Checking");
    // Some shapes would pass the limit of steps at ten times that.
    table(LARGEST / 10, |module| {
        assert_eq!(check(&[module.into()]).unwrap().refused, [])
    });
    println!("The ratios are to a module of a tenth of the size.");
}

fn table(small_bytes: usize, work: Work) {
    let shapes: [(&str, Piece); 7] = [
        ("accesses", accesses),
        ("arithmetic", arithmetic),
        ("branches", branches),
        ("loops", loops),
        ("counted", counted_loops),
        ("barriers", barriers),
        ("calls", calls),
    ];
    println!(
        "{:<12}{:>10}{:>10}{:>10}{:>12}{:>12}",
        "shape", "MB", "ms", "peak MB", "time ratio", "peak ratio"
    );
    for (name, piece) in shapes {
        let pieces = small_bytes * 100 / measure(work, piece, 100)[0] as usize;
        let (small, large) = (
            measure(work, piece, pieces),
            measure(work, piece, 10 * pieces),
        );
        let [bytes, seconds, peak] = large;
        let (time_ratio, peak_ratio) = (seconds / small[1], peak / small[2]);
        println!(
            "{name:<12}{:>10.1}{:>10.0}{:>10.0}{time_ratio:>12.1}{peak_ratio:>12.1}",
            bytes / 1e6,
            seconds * 1e3,
            peak / 1e6
        );
    }
}
