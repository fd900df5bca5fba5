//! Random programs over several devices and queues give what running them one by one would.
//! With odd seeds, some commands are refused or cancelled, and some failures awaited or dismissed.
//! With every other pair of seeds most kernels are checked, and fault where the others are refused.

mod composition;
mod marks;
mod ops;

use std::ops::Range;

use async_ze::testing::DriverExtension;
use async_ze::{CommandBuffer, Context, Event, Step, Submission};
use fastrand::Rng;

use self::composition::Parameterised;
use self::marks::{Marks, Origins};
use self::ops::{BUFFERS, LEN, Launch, Op, Span, Value};
use crate::common::*;

#[derive(Clone)]
struct Recorded {
    buffer: CommandBuffer,
    ops: Vec<(Op, Option<Step<Mix>>)>,
}

struct Program<'a> {
    random: Rng,
    bench: &'a Bench,
    devices: &'a [Device],
    queues: Vec<Queue>,
    buffers: Vec<Buffer<u32>>,
    memory: Vec<Vec<Value>>,
    has_failures: bool,
    /// The checked forms of the kernels that mix and flip, if the program uses those.
    checked: Option<&'a [Kernel<Mix>; 2]>,
    /// The origins that are faults.
    faults: Origins,
    marks: Marks,
    /// The events of the refused commands, the faults and the failing gates.
    origins: Vec<Event>,
    /// Each closed gate, and its number among the origins if it is going to fail.
    gates: Vec<(Gate, Option<usize>)>,
    /// Earlier commands, each with its one origin if it fails.
    events: Vec<(Event, Option<usize>)>,
    failed: Vec<Failed>,
    recordings: Vec<Recorded>,
    parameterised: Option<Parameterised>,
    reads: Vec<Read>,
}

/// A read, and its result unless it fails.
type Read = (Submission<Vec<u32>>, Option<Vec<Value>>);

/// A command that fails, and has not been awaited yet.
struct Failed {
    submission: Submission<()>,
    /// The number of its failure, if awaiting it lifts that.
    lifts: Option<usize>,
}

/// A queue handle, with what its events mean for a command.
struct Target {
    queue: Queue,
    origin: Option<usize>,
    is_gate: bool,
}

fn decide((gate, origin): (Gate, Option<usize>)) {
    match origin {
        Some(origin) => gate.fail(origin),
        None => gate.open(),
    }
}

#[track_caller]
fn assert_matches(values: &[u32], expected: &[Value]) {
    let known = (values.iter().zip(expected)).map(|(value, expected)| expected.map(|_| *value));
    assert_eq!(
        (values.len(), &Vec::from_iter(known)[..]),
        (expected.len(), expected)
    );
}

impl Program<'_> {
    fn op(&mut self) -> Op {
        Op::random(&mut self.random, self.checked.is_some())
    }

    fn slice(&self, span: &Span) -> Buffer<u32> {
        self.buffers[span.buffer].slice(span.range.clone()).unwrap()
    }

    fn kernel(&self, launch: &Launch) -> &Kernel<Mix> {
        match (self.checked.filter(|_| launch.is_checked), launch.flips) {
            (Some(checked), flips) => &checked[usize::from(flips)],
            (None, true) => &self.bench.flip,
            (None, false) => &self.bench.mix,
        }
    }

    fn device(&mut self) -> Device {
        self.random.choice(self.devices).unwrap().clone()
    }

    /// A queue of one of `devices`, sometimes behind a new gate or an earlier command.
    fn queue(&mut self, devices: &[Device]) -> Target {
        let fitting: Vec<_> = self
            .queues
            .iter()
            .filter(|queue| devices.contains(&queue.device()))
            .collect();
        let queue = self.random.choice(fitting).unwrap();
        let (queue, origin, is_gate) = match self.random.u8(0..10) {
            0 => {
                let (gate, opened) = Gate::new();
                let origin =
                    (self.has_failures && self.random.bool()).then_some(self.origins.len());
                self.origins.extend(origin.map(|_| opened.clone()));
                self.gates.push((gate, origin));
                (queue.after(&opened), origin, true)
            }
            1 if !self.events.is_empty() => {
                let (event, origin) = self.random.choice(&self.events).unwrap();
                (queue.after(event), *origin, false)
            }
            _ => (queue.clone(), None, false),
        };
        Target {
            queue,
            origin,
            is_gate,
        }
    }

    /// Has the model run a command of these steps, which `target` has taken.
    fn admitted(&mut self, steps: &[&Op], target: &Target, submission: Submission<()>) {
        let mut origins = self.marks.inherited_by(steps);
        origins.extend(target.origin);
        if origins.is_empty() {
            steps.iter().for_each(|op| op.apply(&mut self.memory));
            self.marks.succeed(steps);
            return self.events.push((submission.event(), None));
        }
        self.fails(steps, origins, target, submission);
    }

    fn fails(
        &mut self,
        steps: &[&Op],
        origins: Origins,
        target: &Target,
        submission: Submission<()>,
    ) {
        if !origins.is_disjoint(&self.faults) {
            for to in steps.iter().filter_map(|op| op.touches().1) {
                self.memory[to.buffer][to.range.clone()].fill(None);
            }
        }
        if origins.len() == 1 {
            self.events
                .push((submission.event(), origins.first().copied()));
        }
        let failure = self.marks.fail(steps, origins);
        let lifts = (target.is_gate && target.origin.is_some()).then_some(failure);
        self.failed.push(Failed { submission, lifts });
    }

    /// Notes a command with a checked launch that has an element too many.
    fn faults(&mut self, steps: &[&Op], target: &Target, submission: Submission<()>) {
        let mut origins = self.marks.inherited_by(steps);
        origins.extend(target.origin);
        if origins.is_empty() {
            origins.insert(self.origins.len());
            self.faults.insert(self.origins.len());
            self.origins.push(submission.event());
        }
        self.fails(steps, origins, target, submission);
    }

    /// Notes a refused command, which is awaited at once half of the time.
    fn refused(&mut self, steps: &[&Op], submission: Submission<()>) {
        let failure = self.marks.fail(steps, Origins::from([self.origins.len()]));
        self.origins.push(submission.event());
        let lifts = Some(failure);
        self.failed.push(Failed { submission, lifts });
        if self.random.bool() {
            self.await_failure(self.failed.len() - 1);
        }
    }

    fn await_failure(&mut self, index: usize) {
        let Failed { submission, lifts } = self.failed.swap_remove(index);
        if !submission.event().is_complete() {
            self.gates.drain(..).for_each(decide);
        }
        submission.wait().unwrap_err();
        lifts
            .into_iter()
            .for_each(|failure| self.marks.withdraw(failure));
    }

    /// Dismisses a recent origin, whose dependents may still be waiting behind other gates.
    fn dismiss(&mut self) {
        let origin = self.origins.len().saturating_sub(self.random.usize(1..5));
        (self.gates.extract_if(.., |(_, own)| *own == Some(origin))).for_each(decide);
        if self.faults.contains(&origin) && !self.origins[origin].is_complete() {
            self.gates.drain(..).for_each(decide);
        }
        self.origins[origin].wait().unwrap_err().dismiss();
        self.marks.dismiss(origin);
    }

    /// Enqueues a write or a launch that has one element too many.
    fn refuse(&mut self) {
        let (mut op, target) = (self.op(), self.queue(self.devices));
        let queue = &target.queue;
        let submission = match &op {
            Op::Write(to, _) | Op::Fill(to, _) | Op::Copy(_, to) => {
                queue.write(&self.slice(to), vec![0; to.range.len() + 1])
            }
            Op::Launch(it) => queue.launch(
                self.kernel(it),
                it.items.end + 1,
                (it.k, &self.slice(&it.from), &self.slice(&it.to)),
            ),
        };
        match &mut op {
            Op::Launch(it) if it.is_checked => {
                it.items.end += 1;
                self.faults(&[&op], &target, submission)
            }
            _ => self.refused(&[&op], submission),
        }
    }

    /// Replays a version in which one launch has an element too many.
    fn refuse_replay(&mut self, Recorded { buffer, mut ops }: Recorded) {
        let Some((Op::Launch(it), Some(step))) = self.random.choice(&mut ops) else {
            return;
        };
        it.items = 0..it.to.range.len() + 1;
        let (target, is_checked) = (self.queue(&buffer.devices()), it.is_checked);
        let submission = target.queue.replay(&buffer.with_grid(step, it.grid()));
        let steps = Vec::from_iter(ops.iter().map(|(op, _)| op));
        match is_checked {
            true => self.faults(&steps, &target, submission),
            false => self.refused(&steps, submission),
        }
    }

    fn enqueue(&mut self) {
        let (op, target) = (self.op(), self.queue(self.devices));
        let queue = &target.queue;
        let submission = match &op {
            Op::Write(to, values) => queue.write(&self.slice(to), values.clone()),
            Op::Fill(to, value) => queue.fill(&self.slice(to), *value),
            Op::Copy(from, to) => queue.copy(&self.slice(from), &self.slice(to)),
            Op::Launch(it) => queue.launch(
                self.kernel(it),
                it.grid(),
                (it.k, &self.slice(&it.from), &self.slice(&it.to)),
            ),
        };
        self.admitted(&[&op], &target, submission);
    }

    fn record(&mut self) {
        let (mut recorder, mut ops, spreads) =
            (self.device().record(), Vec::new(), self.random.bool());
        for _ in 0..self.random.usize(0..9) {
            if spreads {
                recorder.on(&self.device());
            }
            if let Some((_, Some(step))) = self
                .random
                .choice(&ops)
                .filter(|_| self.random.u8(0..5) == 0)
            {
                recorder.after(step);
            }
            if let Some(inner) = self
                .random
                .choice(&self.recordings)
                .filter(|inner| inner.ops.len() < 9 && self.random.u8(0..12) == 0)
            {
                recorder.replay(&inner.buffer);
                ops.extend(inner.ops.iter().map(|(op, _)| (op.clone(), None)));
                continue;
            }
            let (op, mut step) = (self.op(), None);
            match &op {
                Op::Write(to, values) => _ = recorder.write(&self.slice(to), values.clone()),
                Op::Fill(to, value) => _ = recorder.fill(&self.slice(to), *value),
                Op::Copy(from, to) => _ = recorder.copy(&self.slice(from), &self.slice(to)),
                Op::Launch(it) => {
                    step = Some(recorder.launch(
                        self.kernel(it),
                        it.grid(),
                        (it.k, &self.slice(&it.from), &self.slice(&it.to)),
                    ))
                }
            }
            ops.push((op, step));
        }
        self.recordings.push(Recorded {
            buffer: wait(recorder).unwrap(),
            ops,
        });
    }

    fn update(
        &mut self,
        Recorded {
            mut buffer,
            mut ops,
        }: Recorded,
    ) {
        let Some((Op::Launch(it), Some(step))) = self.random.choice(&mut ops) else {
            return;
        };
        let len = it.to.range.len();
        match self.random.u8(0..4) {
            0 => {
                let start = self.random.usize(0..=len);
                it.items = start..self.random.usize(start..=len);
                buffer = buffer.with_grid(step, it.grid());
            }
            1 => {
                it.flips ^= true;
                it.is_checked ^= self.checked.is_some() && self.random.bool();
                buffer = buffer.with_kernel(step, self.kernel(it));
            }
            choice => {
                it.k = self.random.u32(..);
                if choice == 2 {
                    (it.from, it.to) = Span::pair(&mut self.random, len);
                }
                buffer = buffer.with(step, (it.k, &self.slice(&it.from), &self.slice(&it.to)));
            }
        }
        self.replay(Recorded { buffer, ops });
    }

    fn remap(&mut self, Recorded { buffer, ops }: Recorded) {
        let targets: Vec<_> = (0..self.random.usize(1..=3))
            .map(|_| self.device())
            .collect();
        self.replay(Recorded {
            buffer: wait(buffer.remap(&targets.iter().collect::<Vec<_>>())).unwrap(),
            ops,
        });
    }

    fn replay(&mut self, recorded: Recorded) {
        let target = self.queue(&recorded.buffer.devices());
        let replay = target.queue.replay(&recorded.buffer);
        let steps: Vec<_> = recorded.ops.iter().map(|(op, _)| op).collect();
        self.admitted(&steps, &target, replay);
        if self.recordings.len() > 4 {
            self.recordings.swap_remove(self.random.usize(0..4));
        }
        self.recordings.push(recorded);
    }

    fn read(&mut self, span: &Span) {
        let Target { queue, origin, .. } = self.queue(self.devices);
        let succeeds = origin.is_none() && self.marks.on(span).is_empty();
        let expected = succeeds.then(|| self.memory[span.buffer][span.range.clone()].to_vec());
        self.reads.push((queue.read(&self.slice(span)), expected));
    }

    fn map(&mut self, span: &Span) {
        let mapping = self.slice(span).map_mut();
        self.gates.drain(..).for_each(decide);
        if !self.marks.on(span).is_empty() {
            return drop(wait(mapping).unwrap_err());
        }
        let (mut guard, expected) = (
            wait(mapping).unwrap(),
            &mut self.memory[span.buffer][span.range.clone()],
        );
        assert_matches(&guard, expected);
        guard.reverse();
        expected.reverse();
    }

    fn step(&mut self) {
        let len = self.random.usize(0..=LEN);
        let (span, recorded) = (
            Span::random(&mut self.random, len),
            self.random.choice(&self.recordings).cloned(),
        );
        match (self.random.u8(0..58), recorded) {
            (0..3, _) => self.record(),
            (3..9, Some(recorded)) => self.replay(recorded),
            (9..16, Some(recorded)) => self.update(recorded),
            (16..18, Some(recorded)) => self.remap(recorded),
            (18..22, _) => self.read(&span),
            (22, _) => self.map(&span),
            (23, _) => self.queue(self.devices).queue.host(|| ()).detach(),
            (24..27, _) if !self.gates.is_empty() => decide(
                self.gates
                    .swap_remove(self.random.usize(..self.gates.len())),
            ),
            (27..29 | 39..41, _) if self.has_failures => self.refuse(),
            (29, Some(recorded)) if self.has_failures => self.refuse_replay(recorded),
            (30..32, _) if !self.failed.is_empty() => {
                let index = self.random.usize(..self.failed.len());
                self.await_failure(index)
            }
            (32..39, _) if !self.origins.is_empty() => self.dismiss(),
            (48..52, _) => self.group(),
            (52..58, _) => self.set_parameters(),
            _ => self.enqueue(),
        }
    }

    /// Checks every result, and that all memory is right once every failure has been dismissed.
    fn conclude(mut self) {
        self.gates.drain(..).rev().for_each(decide);
        for (number, origin) in self.origins.iter().enumerate() {
            origin.wait().unwrap_err().dismiss();
            self.marks.dismiss(number);
        }
        for (buffer, expected) in self.buffers.iter().zip(self.memory) {
            let queue = self.random.choice(&self.queues).unwrap();
            self.reads.push((queue.read(buffer), Some(expected)));
        }
        for (read, expected) in self.reads {
            match (read.wait(), expected) {
                (Err(error), Some(_)) => panic!("{error}"),
                (Ok(values), Some(expected)) => assert_matches(&values, &expected),
                (result, None) => _ = result.unwrap_err(),
            }
        }
        for Failed { submission, .. } in self.failed {
            submission.wait().unwrap_err();
        }
        for (event, origin) in self.events {
            assert_eq!(event.wait().is_err(), origin.is_some());
        }
        for queue in self.queues.iter().filter(|_| !self.has_failures) {
            queue.finish().wait().unwrap();
        }
    }
}

fn check(devices: &[Device], seeds: Range<u64>) {
    let bench = Bench::on(&devices[0]);
    let bind = |spirv: &'static [u8], name| wait(devices[0].checked_module(spirv))?.kernel(name);
    // One can fault in every launch, and the host can tell that the other does not.
    let checked = [
        bind(spirv!("checked"), "mix_or_trap"),
        bind(spirv!("basic"), "flip"),
    ]
    .map(Result::unwrap);
    for seed in seeds {
        eprintln!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let allocate = |_| {
            let memory = random
                .choice([Memory::Device, Memory::Device, Memory::Host, Memory::Shared])
                .unwrap();
            wait(random.choice(devices).unwrap().alloc_in(memory, LEN)).unwrap()
        };
        let buffers = (0..BUFFERS).map(allocate).collect();
        let queues = devices
            .iter()
            .chain(devices)
            .map(|device| device.queue().unwrap())
            .collect();
        let (memory, (origins, gates, events, failed, recordings, reads)) =
            (vec![vec![Some(0); LEN]; BUFFERS], Default::default());
        let mut program = Program {
            random,
            bench: &bench,
            devices,
            queues,
            buffers,
            memory,
            has_failures: seed % 2 == 1,
            checked: (seed % 4 >= 2).then_some(&checked),
            faults: Origins::new(),
            marks: Marks::new(),
            origins,
            gates,
            events,
            failed,
            recordings,
            parameterised: None,
            reads,
        };
        (0..150).for_each(|_| program.step());
        program.conclude();
    }
}

#[test]
fn on_the_devices_of_the_selected_platform() {
    check(&device().platform().devices().unwrap(), 0..20);
}

#[test]
fn on_two_devices_that_reach_each_other_without_mutable_lists() {
    let rig = Rig::with(|driver| {
        driver
            .devices(2)
            .peer_access(true)
            .hide(DriverExtension::MutableCommandList)
    });
    check(&rig.devices(), 100..115);
}

#[test]
fn on_three_devices_with_separate_memory() {
    let rig = Rig::with(|driver| driver.devices(3));
    check(&rig.devices(), 200..215);
}

#[test]
fn on_an_old_driver_with_two_devices_in_one_context_and_one_apart() {
    let rig = Rig::with(|driver| {
        driver
            .devices(3)
            .api_version(async_ze::raw::sys::ZE_API_VERSION_1_3)
    });
    let devices = rig.devices();
    let context = Context::new(&[&devices[0], &devices[1]]).unwrap();
    check(&[context.devices(), &devices[2..]].concat(), 300..315);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_the_processor_and_an_nvidia_gpu_together() {
    drop(device());
    check(
        &["cpu", "cuda"].map(|name| Device::select(name).unwrap()),
        400..430,
    );
}
