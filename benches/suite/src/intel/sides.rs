//! The same work through async-ze and through Unified Runtime.

use async_ze::{Buffer, CommandBuffer, Queue, Submission};
use futures::executor::block_on;

use crate::common::rig::Rig;
use crate::peers::unified_runtime::{self, Lane, Page, UnifiedRuntime};

/// What a round trip uploads, from ordinary host memory.
pub static INPUT: Page = [7; _];
/// The launches of a replay, whose scalars count from zero.
pub const STEPS: u32 = 10;

/// Two in-order queues and two buffers of 4 KiB, for the kernel `tiny`. Every command that is started
/// gets a future or an event.
pub trait Side {
    fn launch(&mut self, term: u32);
    /// Changes to the other queue, and launches there after the last command.
    fn hop(&mut self, term: u32);
    fn replay(&mut self);
    /// Uploads [`INPUT`], launches, and downloads the kernel's output into ordinary host memory.
    fn round_trip(&mut self, term: u32);
    /// Waits for the last command, and recycles what all of them had.
    fn wait(&mut self);
    /// The first word of the last download that was waited for.
    fn downloaded(&self) -> u32;
}

pub struct Ours {
    rig: &'static Rig,
    queues: [Queue; 2],
    current: usize,
    from: Buffer<u32>,
    to: Buffer<u32>,
    recorded: CommandBuffer,
    last: Option<Submission<()>>,
    /// The last launch of the other queue, whose events are recycled when that is awaited.
    before_hop: Option<Submission<()>>,
    download: Option<Submission<Vec<u32>>>,
    output: Vec<u32>,
}

impl Ours {
    pub fn new(rig: &'static Rig) -> Self {
        let [from, to] = [(); 2].map(|()| rig.run(rig.device.alloc(INPUT.len())));
        let mut recorder = rig.device.record();
        (0..STEPS).for_each(|term| _ = recorder.launch(&rig.tiny, 1, (term, &from, &to)));
        Self {
            rig,
            queues: [(); 2].map(|()| rig.device.queue().unwrap()),
            current: 0,
            from,
            to,
            recorded: rig.run(recorder),
            last: None,
            before_hop: None,
            download: None,
            output: Vec::new(),
        }
    }
}

impl Side for Ours {
    fn launch(&mut self, term: u32) {
        let arguments = (term, &self.from, &self.to);
        self.last = Some(self.queues[self.current].launch(&self.rig.tiny, 1, arguments));
    }

    fn hop(&mut self, term: u32) {
        self.current ^= 1;
        self.before_hop = self.last.take();
        self.launch(term);
    }

    fn replay(&mut self) {
        self.last = Some(self.queues[self.current].replay(&self.recorded));
    }

    fn round_trip(&mut self, term: u32) {
        let (queue, arguments) = (&self.queues[self.current], (term, &self.from, &self.to));
        queue.write(&self.from, INPUT.as_slice()).detach();
        queue.launch(&self.rig.tiny, 1, arguments).detach();
        self.download = Some(queue.read_into(&self.to, std::mem::take(&mut self.output)));
    }

    fn wait(&mut self) {
        match self.download.take() {
            Some(download) => self.output = block_on(download).unwrap(),
            None => block_on(self.last.take().unwrap()).unwrap(),
        }
        if let Some(launch) = self.before_hop.take() {
            block_on(launch).unwrap();
        }
    }

    fn downloaded(&self) -> u32 {
        self.output[0]
    }
}

pub struct Theirs {
    lane: Lane,
    recorded: unified_runtime::CommandBuffer,
    /// This is never freed.
    output: *mut Page,
}

impl Theirs {
    pub fn new(peer: &'static UnifiedRuntime) -> Self {
        let mut lane = peer.lane();
        Self {
            recorded: lane.record(STEPS as usize),
            lane,
            output: Box::into_raw(Box::new([0; _])),
        }
    }
}

impl Side for Theirs {
    fn launch(&mut self, term: u32) {
        self.lane.start_launch(term);
    }

    fn hop(&mut self, term: u32) {
        self.lane.start_hop(term);
    }

    fn replay(&mut self) {
        self.lane.start_replay(self.recorded);
    }

    fn round_trip(&mut self, term: u32) {
        // SAFETY: every round trip is waited for before the output is read.
        unsafe { self.lane.start_round_trip(term, &INPUT, self.output) }
    }

    fn wait(&mut self) {
        self.lane.wait();
    }

    fn downloaded(&self) -> u32 {
        // SAFETY: the download has been waited for.
        unsafe { (*self.output)[0] }
    }
}
