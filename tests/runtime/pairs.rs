//! Every kind of command after every other, small and large, direct and replayed.
//!
//! Each pair runs twice while the device is held: once after the first command has resolved, and
//! once behind it. Nothing that needs the device may resolve meanwhile. Once it has resolved,
//! another engine or the host must see its effect.

use std::pin::Pin;
use std::time::{Duration, Instant};

use async_ze::{ChannelType, Channels, Engine, Event, Image, ImageFormat, ImageShape, raw};

use crate::common::*;
use crate::scenarios::Hold;

/// What the commands write. Its bytes are equal, so a fill with it has a pattern of one byte.
const WRITTEN: u32 = 0x0707_0707;
/// What a fill with a longer pattern writes.
const PATTERN: u32 = 0x0102_0304;

/// Rows of an image or a rectangle have this many elements, and each length is a multiple of it.
const ROW: usize = 48;
/// Intel's driver copies and fills this with a single kernel, or on the calling thread.
const SMALL: usize = ROW;
/// This is past what is copied on the calling thread, and its ragged end takes a second kernel.
const LARGE: usize = 343 * ROW + ROW / 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Launch,
    Copy,
    CopyRect,
    FillBytes,
    FillWords,
    /// A pattern of twelve bytes, which no engine takes.
    FillTriples,
    Write,
    Read,
    Prefetch,
    CopyToImage,
    CopyImage,
    CopyFromImage,
}

use Kind::*;

const OF_BUFFERS: [Kind; 9] = [
    Launch,
    Copy,
    CopyRect,
    FillBytes,
    FillWords,
    FillTriples,
    Write,
    Read,
    Prefetch,
];
const OF_IMAGES: [Kind; 3] = [CopyToImage, CopyImage, CopyFromImage];

/// Resolves to what a read has read.
type Outcome = Pin<Box<dyn Future<Output = Result<Option<Vec<u32>>>>>>;

/// One command, with a source that holds [`WRITTEN`] and a target of its own.
struct Command {
    name: String,
    kind: Kind,
    from: Buffer<u32>,
    to: Buffer<u32>,
    /// The source and the target of the commands on images.
    images: Option<[Image; 2]>,
    recorded: Option<async_ze::CommandBuffer>,
}

/// Gives a command that is not a read to a queue or a recorder.
macro_rules! give {
    ($command:expr, $bench:expr, $on:expr, $result:ident => $then:expr) => {{
        let Command { from, to, .. } = $command;
        let image = |index: usize| &$command.images.as_ref().unwrap()[index];
        let whole_rows = |buffer: &Buffer<u32>| buffer.slice(..to.len() / ROW * ROW).unwrap();
        let rect = |buffer: &Buffer<u32>| {
            let rows = to.len() / ROW;
            buffer.rect([ROW, rows], [0, 0], [ROW / 2, rows]).unwrap()
        };
        macro_rules! then {
            ($given:expr) => {{
                let $result = $given;
                $then
            }};
        }
        match $command.kind {
            Launch => then!($on.launch(&$bench.add, to.len(), (WRITTEN, to))),
            Copy => then!($on.copy(from, to)),
            CopyRect => then!($on.copy_rect(&rect(from), &rect(to))),
            FillBytes => then!($on.fill(to, WRITTEN)),
            FillWords => then!($on.fill(to, PATTERN)),
            FillTriples => then!($on.fill(&to.cast().unwrap(), [PATTERN, 0, 1])),
            Write => then!($on.write(to, vec![WRITTEN; to.len()])),
            Prefetch => then!($on.prefetch(to)),
            CopyToImage => then!($on.copy_to_image(&whole_rows(from), image(1))),
            CopyImage => then!($on.copy_image(image(0), image(1))),
            CopyFromImage => then!($on.copy_from_image(image(0), &whole_rows(to))),
            Read => unreachable!("a read has a result"),
        }
    }};
}

struct Pairs<'a> {
    bench: &'a Bench,
    queue: &'a Queue,
    /// It prepares and inspects the targets, on another engine than `queue`.
    observer: Queue,
    memory: Memory,
}

impl Pairs<'_> {
    fn command(&self, kind: Kind, len: usize, way: Way) -> Command {
        let device = &self.bench.device;
        let [from, to] = [(); 2].map(|()| wait(device.alloc_in(self.memory, len)).unwrap());
        self.observer.fill(&from, WRITTEN).wait().unwrap();
        let image = |()| {
            let format = ImageFormat::new(Channels::R, ChannelType::Uint32);
            let image = wait(device.image(ImageShape::D2([ROW, len / ROW]), format)).unwrap();
            self.observer.fill_image(&image, WRITTEN).wait().unwrap();
            image
        };
        let mut command = Command {
            name: format!("{way:?} {kind:?} of {len}"),
            kind,
            from,
            to,
            images: OF_IMAGES.contains(&kind).then(|| [(); 2].map(image)),
            recorded: None,
        };
        if let Way::Recorded = way {
            let mut recorder = device.record();
            give!(&command, self.bench, recorder, _step => ());
            command.recorded = Some(wait(recorder).unwrap());
        }
        // The first run sets up what later ones only use.
        self.prepare(&command, 0);
        self.resolve(&command, self.enqueue(&command).1, 0, "alone");
        command
    }

    fn commands(&self, engine: Engine) -> Vec<Command> {
        let has_images = self.bench.device.info().supports(Feature::Images);
        let images = OF_IMAGES.iter().filter(|_| has_images);
        let mut commands = Vec::new();
        for &kind in OF_BUFFERS.iter().chain(images) {
            for (len, way) in [SMALL, LARGE]
                .into_iter()
                .flat_map(|len| WAYS.map(|way| (len, way)))
            {
                let is_recorded = matches!(way, Way::Recorded);
                let needs_compute = kind == Launch || is_recorded;
                if !(kind == Read && is_recorded || needs_compute && engine == Engine::Copy) {
                    commands.push(self.command(kind, len, way));
                }
            }
        }
        commands
    }

    /// Puts `round` where the effect will show, so that nothing earlier can pass for it.
    fn prepare(&self, command: &Command, round: u32) {
        let prepared = match (&command.images, command.kind) {
            (Some([_, to]), CopyToImage | CopyImage) => self
                .observer
                .write_image(to.region([0, 0], [1, 1]).unwrap(), [round]),
            _ => self
                .observer
                .write(&command.to.slice(..1).unwrap(), [round]),
        };
        prepared.wait().unwrap();
    }

    fn enqueue(&self, command: &Command) -> (Event, Outcome) {
        let without_result = |submission: async_ze::Submission<()>| -> (Event, Outcome) {
            (
                submission.event(),
                Box::pin(async { submission.await.map(|()| None) }),
            )
        };
        match &command.recorded {
            Some(recorded) => without_result(self.queue.replay(recorded)),
            None if command.kind == Read => {
                let read = self.queue.read(&command.to);
                (read.event(), Box::pin(async { read.await.map(Some) }))
            }
            None => give!(command, self.bench, self.queue, given => without_result(given)),
        }
    }

    /// Waits for the command, and checks its effect.
    fn resolve(&self, command: &Command, outcome: Outcome, round: u32, case: &str) {
        let first = command.to.slice(..1).unwrap();
        let seen = match (wait(outcome).unwrap(), &command.images, command.kind) {
            (Some(read), ..) => read[0],
            (_, Some([_, to]), CopyToImage | CopyImage) => {
                let pixel = to.region([0, 0], [1, 1]).unwrap();
                self.observer.read_image(pixel).wait().unwrap()[0]
            }
            _ if self.memory == Memory::Host => wait(first.map()).unwrap()[0],
            _ => self.observer.read(&first).wait().unwrap()[0],
        };
        let expected = match command.kind {
            Launch => round + WRITTEN,
            FillWords | FillTriples => PATTERN,
            Read | Prefetch => round,
            _ => WRITTEN,
        };
        assert_eq!(seen, expected, "{}, {case}", command.name);
    }

    /// Whether the command has resolved by the time that the driver has it, though the device is held.
    fn is_early(&self, command: &Command, event: &Event) -> bool {
        // A command that needs data to be moved first never gets there, so the wait has a limit.
        let (mut submitted, start) = (Box::pin(raw::event(event)), Instant::now());
        while is_pending(&mut submitted) && start.elapsed() < Duration::from_millis(2) {
            std::thread::yield_now();
        }
        // A discrete GPU's driver makes a small transfer on the calling thread (C24).
        let is_small_transfer = matches!(command.kind, Write | Read) && command.to.len() == SMALL;
        let may_need_no_device = command.kind == Prefetch
            || is_small_transfer && !self.bench.device.info().is_integrated();
        event.is_complete() && !may_need_no_device
    }
}

/// Checks every pair on `queue`, which is on a compute engine, with buffers in `memory`.
pub fn check(bench: &Bench, queue: &Queue, memory: Memory, hold: Hold<'_>) {
    check_on(bench, (queue, Engine::Compute), memory, hold);
}

/// Like [`check`], for a queue on either kind of engine.
pub fn check_on(bench: &Bench, (queue, engine): (&Queue, Engine), memory: Memory, hold: Hold<'_>) {
    let other = match engine {
        Engine::Copy => Engine::Compute,
        _ => Engine::Copy,
    };
    let observer = bench
        .device
        .queue_with(QueueOptions::new().engine(other))
        .unwrap();
    let pairs = Pairs {
        bench,
        queue,
        observer,
        memory,
    };
    let (firsts, seconds) = (pairs.commands(engine), pairs.commands(engine));
    let mut round = 0;
    for (first, second) in firsts
        .iter()
        .flat_map(|a| seconds.iter().map(move |b| (a, b)))
    {
        for is_behind in [false, true] {
            round += 1;
            let place = if is_behind { "behind" } else { "after" };
            let case = format!("{place} {} in {memory:?} memory", first.name);
            pairs.prepare(first, round);
            pairs.prepare(second, round);
            hold(is_behind);
            let (event, outcome) = pairs.enqueue(first);
            if !is_behind {
                event.wait().unwrap();
                hold(true);
            }
            let (event, second_outcome) = pairs.enqueue(second);
            let is_early = pairs.is_early(second, &event);
            hold(false);
            assert!(
                !is_early,
                "{} resolves while the device is held, {case}",
                second.name
            );
            pairs.resolve(second, second_outcome, round, &case);
            pairs.resolve(first, outcome, round, "as the first");
        }
    }
}
