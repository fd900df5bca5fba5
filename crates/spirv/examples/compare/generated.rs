//! Compares generated kernels, bit for bit. They are built in batches, which is much quicker.

use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use crate::Result;
use crate::device::{Argument, Device, Grid, Module, input, output, value};
use crate::generate::{self, COUNTERS, Case, INPUTS, OUTPUTS};
use crate::pocl::Pocl;

const BATCH: u64 = 10;
/// Turns off two of PoCL 7's optimisations, under which it uses values that memory had later.
pub const POCL_SETTINGS: [(&str, &str); 2] = [
    ("POCL_WORK_GROUP_METHOD", "cbs"),
    ("POCL_PREGION_VALUE_REMAT", "0"),
];

pub fn run(device: &Device, mut options: pico_args::Arguments) -> Result<bool> {
    let first: u64 = options.opt_value_from_str("--first")?.unwrap_or(0);
    let count: u64 = options.opt_value_from_str("--count")?.unwrap_or(100);
    let is_checked = options.contains("--checked");
    let folder = crate::path(options)?;
    fs::create_dir_all(&folder)?;
    let (end, mut agreeing) = (first.saturating_add(count), 0);
    for start in (first..end).step_by(BATCH as usize) {
        let seeds = start..end.min(start + BATCH);
        match batch(device, seeds.clone(), &folder, is_checked) {
            Ok(count) => agreeing += count,
            Err(error) => println!("{seeds:?}: {error}"),
        }
    }
    println!("{agreeing} of {count} kernels agree");
    Ok(agreeing == count)
}

/// Returns how many kernels agree.
fn batch(device: &Device, seeds: Range<u64>, folder: &Path, is_checked: bool) -> Result<u64> {
    let cases: Vec<Case> = seeds.clone().map(Case::new).collect();
    let source = cases
        .iter()
        .fold(generate::PRELUDE.to_owned(), |all, case| all + &case.source);
    let file = |kind: &str| folder.join(format!("{}-{}.{kind}", seeds.start, seeds.end));
    let source = String::from_utf8(kept(&file("cl"), || Ok(source.into()))?)?;
    let spirv = kept(&file("spv"), || crate::compile(&file("cl"), ""))?;
    let unchecked = device.build(&spirv, &[])?;
    let (module, expected) = if is_checked {
        let all: Vec<_> = cases
            .iter()
            .map(|case| own_results(&unchecked, case))
            .collect::<Result<_>>()?;
        (
            device.build_checked(&spirv)?,
            bytemuck::cast_slice(&all.concat()).into(),
        )
    } else {
        (
            unchecked,
            kept(&file("expected"), || results_of_pocl(&source, &cases))?,
        )
    };
    let mut expected = expected
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u64::from_ne_bytes(bytes));
    let mut agreeing = 0;
    for case in &cases {
        let ours = own_results(&module, case)?;
        let pairs = ours
            .into_iter()
            .map(|word| (word, expected.next()))
            .enumerate();
        let differing: Vec<_> = pairs
            .filter(|&(_, (ours, theirs))| Some(ours) != theirs)
            .collect();
        match differing.first() {
            None => agreeing += 1,
            Some((at, (ours, theirs))) => println!(
                "{}: {} words differ; word {} of work-item {} is {ours:x}, not {:x}",
                case.name,
                differing.len(),
                at % OUTPUTS,
                at / OUTPUTS,
                theirs.unwrap_or_default()
            ),
        }
    }
    Ok(agreeing)
}

fn own_results(module: &Module<'_>, case: &Case) -> Result<Vec<u64>> {
    results(case, |arguments| {
        match module.try_run(&case.name, case.grid, arguments).fault {
            Some(fault) => Err(format!("{}: {fault}", case.name).into()),
            None => Ok(()),
        }
    })
}

fn results_of_pocl(source: &str, cases: &[Case]) -> Result<Vec<u8>> {
    // PoCL 7 miscompiles a few in a hundred of these kernels when it optimises them, or runs
    // several work-items in one loop. So it does neither where it need not.
    let (pocl, mut all) = (
        Pocl::build(source, "-cl-opt-disable -DFOR_POCL")?,
        Vec::new(),
    );
    for case in cases {
        let group = if case.observes_groups {
            case.grid.group
        } else {
            Some([1; 3])
        };
        let grid = Grid { group, ..case.grid };
        all.extend(results(case, |arguments| {
            pocl.time(&case.name, grid, arguments, 1).map(drop)
        })?);
    }
    Ok(bytemuck::cast_slice(&all).into())
}

/// The contents of a file, which is made if it is not there.
fn kept(path: &Path, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let bytes = make()?;
            fs::write(path, &bytes)?;
            Ok(bytes)
        }
        read => Ok(read?),
    }
}

/// The words of each work-item, then the counters.
fn results(case: &Case, launch: impl FnOnce(Vec<Argument<'_>>) -> Result<()>) -> Result<Vec<u64>> {
    let (mut words, mut counters) = (vec![0u64; case.grid.items() * OUTPUTS], [0u32; COUNTERS]);
    let inputs: &[u64; INPUTS] = &case.inputs;
    launch(vec![
        input(inputs),
        output(&mut words),
        output(&mut counters),
        value(case.bound),
    ])?;
    words.extend(counters.map(u64::from));
    Ok(words)
}
