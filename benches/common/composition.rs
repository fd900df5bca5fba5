//! What parameters, groups and scratch cost.

use async_ze::{Buffer, CommandBuffer, Memory, Parameter, Snapshot, Step};

use super::contest::{entry, medians};
use super::parts::Part;
use super::rig::{Rig, Tiny};
use super::table::{FLAT, Table, Target};

pub const ON_HOST: Part = Part::dry("composition", on_host);

/// The steps that the parameters feed, as a position does in a small language model.
const FED: usize = 13;

/// A chain of launches, of which `FED` take both parameters.
struct Fed {
    commands: CommandBuffer,
    term: Parameter<u32>,
    input: Parameter<Buffer<u32>>,
    steps: Vec<Step<Tiny>>,
}

impl Fed {
    fn record(rig: &Rig, len: usize) -> Self {
        let (term, input) = (Parameter::scalar(0), Parameter::buffer(&rig.from));
        let (mut recorder, mut steps) = (rig.device.record(), Vec::new());
        for _ in 0..FED {
            steps.push(recorder.launch_with(&rig.tiny, 1, (&term, &input, &rig.to)));
            for _ in 1..len / FED {
                recorder.launch(&rig.tiny, 1, (0, &rig.from, &rig.to));
            }
        }
        let commands = rig.run(recorder);
        Self {
            commands,
            term,
            input,
            steps,
        }
    }
}

/// Returns what times a replay of the version that `change` makes for each round.
fn changed<'a>(
    rig: &'a Rig,
    change: impl Fn(u32) -> CommandBuffer + 'a,
) -> impl FnMut() -> f64 + 'a {
    let mut round = 0;
    move || {
        round += 1;
        rig.time(async { rig.queue.replay(&change(round)).await.unwrap() })
    }
}

fn on_host(table: &mut Table) {
    let rig = Rig::select("cpu").unwrap();
    parameters(rig, table);
    groups(rig, table);
    scratch(rig, table);
}

fn parameters(rig: &Rig, table: &mut Table) {
    let inputs = [(); 2].map(|()| rig.run(rig.device.upload([0])));
    let [long, short] = [1000 * FED, 10 * FED].map(|len| Fed::record(rig, len));
    let scalar = |fed: &Fed, round| fed.commands.set(&fed.term, round);
    let buffer = |fed: &Fed, round| fed.commands.set(&fed.input, &inputs[round as usize % 2]);
    let one_by_one = |round| {
        let with = |old: CommandBuffer, step| old.with(step, (round, &*short.input, &rig.to));
        short.steps.iter().fold(short.commands.clone(), with)
    };
    let [
        long_scalar,
        short_scalar,
        long_buffer,
        short_buffer,
        one_by_one,
    ] = medians(
        "Change 13 steps and replay, on a driver that does no work, µs",
        0.2,
        [
            entry("a scalar, 13,000 steps", changed(rig, |n| scalar(&long, n))),
            entry("a scalar, 130 steps", changed(rig, |n| scalar(&short, n))),
            entry("a buffer, 13,000 steps", changed(rig, |n| buffer(&long, n))),
            entry("a buffer, 130 steps", changed(rig, |n| buffer(&short, n))),
            entry("13 calls of `with`, 130 steps", changed(rig, one_by_one)),
        ],
    );
    // A hundred times the steps make the tree of steps two levels deeper.
    let nearly_flat = Target::RatioAtMost(2.0);
    let name = |kind| format!("Set a {kind} of 13 in 13,000 steps and replay, µs");
    let goal = (&*name("scalar"), "in 130 steps", nearly_flat);
    table.add(goal, [long_scalar, short_scalar]);
    let goal = (&*name("buffer"), "in 130 steps", nearly_flat);
    table.add(goal, [long_buffer, short_buffer]);
    let name = "Set a scalar of 13 in 130 steps and replay, µs";
    let goal = (name, "13 calls of `with`", Target::RatioAtMost(1.0));
    table.add(goal, [short_scalar, one_by_one]);
}

fn groups(rig: &Rig, table: &mut Table) {
    let group = async || {
        let group = rig.queue.group("three", |steps| {
            let sum = steps.scratch(1)?;
            steps.copy(&rig.from, &sum);
            steps.launch(&rig.tiny, 1, (0, &rig.from, &sum));
            steps.launch(&rig.tiny, 1, (0, &sum, &rig.to));
            Ok(())
        });
        group.await.unwrap();
    };
    let singly = async || {
        let (queue, sum) = (&rig.queue, rig.queue.alloc(1).await.unwrap());
        queue.copy(&rig.from, &sum).detach();
        queue.launch(&rig.tiny, 1, (0, &rig.from, &sum)).detach();
        let last = queue.launch(&rig.tiny, 1, (0, &sum, &rig.to));
        last.await.unwrap();
    };
    let name = "Three steps with scratch as a group, on a driver that does no work, µs";
    let pair = medians(
        name,
        0.2,
        [
            entry("as a group", || rig.time(group())),
            entry("one by one", || rig.time(singly())),
        ],
    );
    table.add((name, "one by one", Target::ExcessAtMost(5.0)), pair);
}

fn scratch(rig: &Rig, table: &mut Table) {
    const MIB: usize = 1 << 20;
    let taken = |temporaries| {
        rig.time(async_ze::raw::released(&rig.device.platform()));
        rig.time(rig.device.trim());
        let used = || Snapshot::take().memory_bytes(Memory::Device);
        let (before, mut recorder) = (used(), rig.device.record());
        let chain: Vec<Buffer<u8>> = (0..temporaries)
            .map(|_| recorder.scratch(16 * MIB).unwrap())
            .collect();
        (chain.windows(2)).for_each(|pair| _ = recorder.copy(&pair[0], &pair[1]));
        let commands = rig.run(recorder);
        rig.run(rig.queue.replay(&commands));
        (used() - before) as f64 / MIB as f64
    };
    let name = "MiB for a chain of 20 temporaries of 16 MiB in a recording";
    table.add((name, "of 2", FLAT), [taken(20), taken(2)]);
}
