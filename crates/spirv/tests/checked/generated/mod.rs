//! Generated kernels, checked and unchecked, against an interpreter.
//!
//! Each is launched with buffers that are just long enough, and with one that is an element short.
//! `CHECKED_KERNELS` sets their number. `CHECKED_FOLDER` keeps their modules, so that a later run needs
//! no compiler.

mod model;
mod program;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fs, thread};

use self::model::{Expected, Launch};
use self::program::{PRELUDE, Program};
use crate::device::{Device, Engine, Grid, Module, input, output, value};

const BATCH: u64 = 20;
const LAUNCHES: usize = 8;
/// The longest buffer.
const LONGEST: i128 = 4096;
/// A work-item that has faulted still runs this many iterations.
const EXACT_ITERATIONS: usize = 30;

#[derive(Debug, Default)]
struct Counts {
    /// The launches that were right, and those of them that had no check left.
    right: AtomicU64,
    proved: AtomicU64,
    faulted: AtomicU64,
}

fn compile(programs: &[Program], source: &Path) -> Vec<u8> {
    let text = programs.iter().fold(PRELUDE.to_owned(), |text, program| {
        format!("{text}{program}")
    });
    let module = source.with_extension("spv");
    if !(fs::read_to_string(source).is_ok_and(|kept| kept == text) && module.exists()) {
        fs::write(source, text).unwrap();
        let kernels = async_ze_build::Kernels::new(source).flag("-w");
        kernels.write_to(source.parent().unwrap()).unwrap();
    }
    fs::read(module).unwrap()
}

/// Runs a launch, and asserts that it does what the interpreter does. Returns whether it could fault.
fn compare(module: &Module<'_>, program: &Program, launch: &Launch, expected: &Expected) -> bool {
    let [a, b] = [0, 1].map(|array| {
        Vec::from_iter((0..launch.lengths[array]).map(|index| model::element(array, index)))
    });
    let (mut marks, mut sums) = (
        vec![0u32; launch.lengths[2] as usize],
        vec![0u32; expected.sums.len()],
    );
    let grid = Grid {
        offset: [launch.offset as u32, 0, 0],
        ..Grid::grouped(sums.len(), launch.group)
    };
    let buffers = [input(&a), input(&b), output(&mut marks), output(&mut sums)];
    let outcome = module.try_run(
        &program.name,
        grid,
        launch.scalars.map(value).into_iter().chain(buffers),
    );
    let is_expected = match &outcome.fault {
        Some(text) => expected.faults.contains(text.split(',').next().unwrap()),
        None => expected.faults.is_empty(),
    };
    assert!(
        is_expected,
        "{outcome:?}, not one of {:?}\n{launch:?}\n{program}",
        expected.faults
    );
    if expected.faults.is_empty() || expected.most_iterations <= EXACT_ITERATIONS {
        let marked = (0..)
            .zip(marks)
            .filter(|&(_, mark)| mark != 0)
            .map(|(index, _)| index);
        assert_eq!(
            (&sums, &marked.collect()),
            (&expected.sums, &expected.marks),
            "{launch:?}\n{program}"
        );
    }
    outcome.could_fault
}

/// Launches for which a kernel's buffers are just long enough, and one element too short.
fn launches(program: &Program, random: &mut fastrand::Rng) -> Option<[Launch; 2]> {
    let is_wild = random.u8(..4) == 0;
    let mut scalar = || match random.u8(..3) {
        0 if is_wild => *random
            .choice(&[
                -1,
                -7,
                0,
                255,
                1 << 16,
                1 << 30,
                i32::MAX,
                i32::MAX - 2,
                i32::MIN,
            ])
            .unwrap(),
        _ => random.i32(1..12),
    };
    let scalars = [scalar(), scalar(), scalar()];
    let mut tight = Launch {
        group: random.usize(1..6),
        groups: random.usize(1..4),
        offset: *random.choice(&[0, 0, 0, 3]).unwrap(),
        scalars,
        lengths: [LONGEST; 3],
    };
    tight.lengths = model::run(program, &tight)?
        .needed
        .map(|needed| needed.min(LONGEST));
    let mut short = tight.clone();
    let used = Vec::from_iter(short.lengths.iter_mut().filter(|length| **length > 0));
    random
        .choice(used)
        .into_iter()
        .for_each(|length| *length -= 1);
    Some([tight, short])
}

fn check_batch(device: &Device, programs: &[Program], spirv: &[u8], counts: &Counts) {
    let (checked, unchecked) = (
        device.build_checked(spirv).unwrap(),
        device.build(spirv, &[]).unwrap(),
    );
    let mut random = fastrand::Rng::with_seed(programs[0].seed);
    for program in programs {
        let all: Vec<_> = (0..LAUNCHES)
            .filter_map(|_| launches(program, &mut random))
            .flatten()
            .collect();
        for (launch, expected) in all
            .iter()
            .filter_map(|launch| Some((launch, model::run(program, launch)?)))
        {
            checked.settles.set(true);
            let could_fault = compare(&checked, program, launch, &expected);
            if !expected.faults.is_empty() {
                counts.faulted.fetch_add(1, Relaxed);
                continue;
            }
            checked.settles.set(false);
            compare(&checked, program, launch, &expected);
            compare(&unchecked, program, launch, &expected);
            counts.right.fetch_add(1, Relaxed);
            counts.proved.fetch_add((!could_fault).into(), Relaxed);
        }
    }
}

/// Compiles the kernels in batches on all cores, and returns their number.
fn for_each_batch(work: impl Fn(&[Program], &[u8]) + Sync) -> u64 {
    let temporary = tempfile::tempdir().unwrap();
    let folder = env::var_os("CHECKED_FOLDER").map_or(temporary.path().into(), PathBuf::from);
    fs::create_dir_all(&folder).unwrap();
    let kernels = env::var("CHECKED_KERNELS").map_or(2 * BATCH, |text| text.parse().unwrap());
    let next = AtomicU64::new(0);
    let take_batches = || {
        let firsts = std::iter::repeat_with(|| next.fetch_add(BATCH, Relaxed));
        for first in firsts.take_while(|&first| first < kernels) {
            let programs: Vec<_> = (first..first + BATCH).map(Program::new).collect();
            work(
                &programs,
                &compile(&programs, &folder.join(format!("batch_{first}.cl"))),
            );
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().unwrap().get())
            .for_each(|_| drop(scope.spawn(take_batches)))
    });
    kernels
}

fn check_all(engine: Engine) {
    let counts = Counts::default();
    let kernels = for_each_batch(|programs, spirv| {
        check_batch(&Device::open(engine), programs, spirv, &counts)
    });
    println!("{kernels} kernels: {counts:?}");
    assert!(
        [counts.proved, counts.faulted]
            .into_iter()
            .all(|count| count.into_inner() >= kernels / 4)
    );
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn none_is_refused() {
    for_each_batch(|_, spirv| assert_eq!(crate::checked(spirv).unwrap().refused, []));
}

#[test]
#[ignore = "needs clang and llvm-spirv, or a CHECKED_FOLDER"]
fn each_faults_when_the_interpreter_does_on_the_cpu() {
    check_all(Engine::Cpu);
}

#[test]
#[ignore = "needs an NVIDIA GPU, and the compilers or a CHECKED_FOLDER"]
fn each_faults_when_the_interpreter_does_on_cuda() {
    check_all(Engine::Cuda);
}
