//! Random programs over several devices and queues give what running them one by one would.

use std::ops::Range;

use async_ze::testing::DriverExtension;
use async_ze::{CommandBuffer, Context, Event, Step, Submission};
use fastrand::Rng;

use crate::common::*;

const BUFFERS: usize = 4;
const LEN: usize = 48;

#[derive(Clone)]
struct Span {
    buffer: usize,
    range: Range<usize>,
}

#[derive(Clone)]
enum Op {
    Write(Span, Vec<u32>),
    Fill(Span, u32),
    Copy(Span, Span),
    Launch(Launch),
}

#[derive(Clone)]
struct Launch {
    flips: bool,
    k: u32,
    from: Span,
    to: Span,
    /// The elements of the spans that it runs on.
    items: Range<usize>,
}

impl Span {
    fn random(random: &mut Rng, len: usize) -> Self {
        let start = random.usize(0..=LEN - len);
        Self {
            buffer: random.usize(0..BUFFERS),
            range: start..start + len,
        }
    }

    /// Two of one length that are apart.
    fn pair(random: &mut Rng, len: usize) -> (Self, Self) {
        let from = Self::random(random, len);
        let is_apart = |to: &Self| {
            to.buffer != from.buffer
                || to.range.end <= from.range.start
                || from.range.end <= to.range.start
        };
        let to = std::iter::repeat_with(|| Self::random(random, len))
            .find(is_apart)
            .unwrap();
        (from, to)
    }
}

impl Launch {
    fn grid(&self) -> Grid {
        Grid::new(self.items.len()).offset(self.items.start)
    }
}

impl Op {
    fn random(random: &mut Rng) -> Self {
        let len = if random.bool() {
            LEN
        } else {
            random.usize(0..=LEN)
        };
        let (from, to) = Span::pair(random, len);
        match random.u8(0..7) {
            0 => Self::Write(to, (0..len).map(|_| random.u32(..)).collect()),
            1 => Self::Fill(to, random.u32(..)),
            2 => Self::Copy(from, to),
            _ => Self::Launch(Launch {
                flips: random.bool(),
                k: random.u32(..),
                from,
                to,
                items: 0..len,
            }),
        }
    }

    fn apply(&self, memory: &mut [Vec<u32>]) {
        let get = |span: &Span| memory[span.buffer][span.range.clone()].to_vec();
        let (to, values) = match self {
            Self::Write(to, values) => (to, values.clone()),
            Self::Fill(to, value) => (to, vec![*value; to.range.len()]),
            Self::Copy(from, to) => (to, get(from)),
            Self::Launch(Launch {
                flips,
                k,
                from,
                to,
                items,
            }) => {
                let (from, mut values) = (get(from), get(to));
                for i in items.clone() {
                    let mixed = values[i]
                        .wrapping_mul(31)
                        .wrapping_add(from[i])
                        .wrapping_add(*k);
                    values[i] = if *flips {
                        !values[i] ^ from[i].wrapping_mul(*k)
                    } else {
                        mixed
                    };
                }
                (to, values)
            }
        };
        memory[to.buffer][to.range.clone()].copy_from_slice(&values);
    }
}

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
    memory: Vec<Vec<u32>>,
    gates: Vec<Gate>,
    events: Vec<Event>,
    recordings: Vec<Recorded>,
    reads: Vec<(Submission<Vec<u32>>, Vec<u32>)>,
}

impl Program<'_> {
    fn slice(&self, span: &Span) -> Buffer<u32> {
        self.buffers[span.buffer].slice(span.range.clone()).unwrap()
    }

    fn kernel(&self, launch: &Launch) -> &Kernel<Mix> {
        if launch.flips {
            &self.bench.flip
        } else {
            &self.bench.mix
        }
    }

    fn device(&mut self) -> Device {
        self.random.choice(self.devices).unwrap().clone()
    }

    /// A queue of one of `devices`, sometimes behind a new gate or an earlier command.
    fn queue(&mut self, devices: &[Device]) -> Queue {
        let fitting: Vec<_> = self
            .queues
            .iter()
            .filter(|queue| devices.contains(&queue.device()))
            .collect();
        let queue = self.random.choice(fitting).unwrap();
        match self.random.u8(0..10) {
            0 => {
                let (gate, opened) = Gate::new();
                self.gates.push(gate);
                queue.after(&opened)
            }
            1 if !self.events.is_empty() => queue.after(self.random.choice(&self.events).unwrap()),
            _ => queue.clone(),
        }
    }

    fn enqueue(&mut self) {
        let (op, queue) = (Op::random(&mut self.random), self.queue(self.devices));
        op.apply(&mut self.memory);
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
        self.events.push(submission.event());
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
            let (op, mut step) = (Op::random(&mut self.random), None);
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
        recorded
            .ops
            .iter()
            .for_each(|(op, _)| op.apply(&mut self.memory));
        let replay = self
            .queue(&recorded.buffer.devices())
            .replay(&recorded.buffer);
        self.events.push(replay.event());
        if self.recordings.len() > 4 {
            self.recordings.swap_remove(self.random.usize(0..4));
        }
        self.recordings.push(recorded);
    }

    fn read(&mut self, span: &Span) {
        let read = self.queue(self.devices).read(&self.slice(span));
        self.reads
            .push((read, self.memory[span.buffer][span.range.clone()].to_vec()));
    }

    fn map(&mut self, span: &Span) {
        let mapping = self.slice(span).map_mut();
        self.gates.drain(..).for_each(Gate::open);
        let (mut guard, expected) = (
            wait(mapping).unwrap(),
            &mut self.memory[span.buffer][span.range.clone()],
        );
        assert_eq!(*guard, *expected);
        guard.reverse();
        expected.reverse();
    }

    fn step(&mut self) {
        let len = self.random.usize(0..=LEN);
        let (span, recorded) = (
            Span::random(&mut self.random, len),
            self.random.choice(&self.recordings).cloned(),
        );
        match (self.random.u8(0..40), recorded) {
            (0..3, _) => self.record(),
            (3..9, Some(recorded)) => self.replay(recorded),
            (9..16, Some(recorded)) => self.update(recorded),
            (16..18, Some(recorded)) => self.remap(recorded),
            (18..22, _) => self.read(&span),
            (22, _) => self.map(&span),
            (23, _) => self.queue(self.devices).host(|| ()).detach(),
            (24..27, _) if !self.gates.is_empty() => self
                .gates
                .swap_remove(self.random.usize(..self.gates.len()))
                .open(),
            _ => self.enqueue(),
        }
    }
}

fn check(devices: &[Device], seeds: Range<u64>) {
    let bench = Bench::on(&devices[0]);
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
        let (memory, (gates, events, recordings, reads)) =
            (vec![vec![0; LEN]; BUFFERS], Default::default());
        let mut program = Program {
            random,
            bench: &bench,
            devices,
            queues,
            buffers,
            memory,
            gates,
            events,
            recordings,
            reads,
        };
        (0..150).for_each(|_| program.step());
        (0..BUFFERS).for_each(|buffer| {
            program.read(&Span {
                buffer,
                range: 0..LEN,
            })
        });
        program.gates.into_iter().rev().for_each(Gate::open);
        program
            .reads
            .into_iter()
            .for_each(|(read, expected)| assert_eq!(read.wait().unwrap(), expected));
        program
            .queues
            .iter()
            .try_for_each(|queue| queue.finish().wait())
            .unwrap();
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
