//! All that goes through MPI. Its calls block this thread, while the device goes on with its queues.

use std::fmt;
use std::ops::Range;

use async_ze::Device;
use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Root, Source};

/// A row for the rank above and one for the rank below, where there is such a rank.
pub type Rows = [Option<Vec<f32>>; 2];

/// The ranks from top to bottom, as one of them sees them.
pub struct Ranks(SimpleCommunicator);

impl Ranks {
    pub fn new(world: SimpleCommunicator) -> Self {
        Self(world)
    }

    pub fn count(&self) -> usize {
        self.0.size() as usize
    }

    pub fn is_first(&self) -> bool {
        self.0.rank() == 0
    }

    /// The ranks above and below.
    pub fn neighbours(&self) -> [Option<Rank>; 2] {
        [-1, 1]
            .map(|step| Some(self.0.rank() + step).filter(|rank| (0..self.0.size()).contains(rank)))
    }

    /// This rank's rows. No two shares differ by more than one.
    pub fn share(&self, rows: usize) -> Range<usize> {
        let start = |rank: Rank| rows * rank as usize / self.count();
        start(self.0.rank())..start(self.0.rank() + 1)
    }

    /// The first rank's numbers. Ranks that took different numbers of steps would wait for ever.
    pub fn agree<const N: usize>(&self, mut numbers: [u32; N]) -> [u32; N] {
        self.0.process_at_rank(0).broadcast_into(&mut numbers[..]);
        numbers
    }

    /// The ranks of a node take its GPUs in turn, unless `ASYNC_ZE_DEVICE` chooses or there is none.
    pub fn device(&self) -> async_ze::Result<Device> {
        let local = self.0.split_shared(0).rank();
        if std::env::var("ASYNC_ZE_DEVICE").is_ok_and(|name| !name.trim().is_empty()) {
            return Device::best();
        }
        match (local as usize).checked_rem(Device::gpu_count()?) {
            Some(index) => Device::select(&format!("gpu:{index}")),
            None => Device::best(),
        }
    }

    /// Sends each neighbour its row, and returns the rows that they sent.
    pub fn exchange(&self, ours: &Rows) -> Rows {
        let neighbours =
            (self.neighbours()).map(|rank| rank.map(|rank| self.0.process_at_rank(rank)));
        mpi::request::scope(|scope| {
            let sends: Vec<_> = std::iter::zip(&neighbours, ours)
                .filter_map(|(to, row)| Some(to.as_ref()?.immediate_send(scope, row.as_deref()?)))
                .collect();
            let theirs = (neighbours.each_ref()).map(|from| Some(from.as_ref()?.receive_vec().0));
            sends
                .into_iter()
                .for_each(|send| send.wait_without_status());
            theirs
        })
    }

    /// Every rank's cells in order, on the first rank.
    pub fn collect(&self, mut cells: Vec<f32>) -> Option<Vec<f32>> {
        if !self.is_first() {
            self.0.process_at_rank(0).send(&cells[..]);
            return None;
        }
        for rank in 1..self.0.size() {
            cells.extend(self.0.process_at_rank(rank).receive_vec::<f32>().0);
        }
        Some(cells)
    }

    /// Says why, and ends every rank.
    pub fn abort(&self, reason: &str) -> ! {
        // In one write, which another rank's can't split.
        complain!("error: {self}: {reason}");
        self.0.abort(1)
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.0.rank())
    }
}
