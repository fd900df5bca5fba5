//! The command streamer: the part of an engine that fetches and executes a queue's commands.
//!
//! It executes one command at a time and waits for each kernel and blit. There are no caches, so a
//! flush only has to write its post-sync value.

mod alu;
mod blitter;
mod command;
mod dwords;
mod registers;
mod walker;

use std::sync::Arc;

pub use blitter::Blit;
pub use command::{Comparison, Heap};
pub use dwords::Dwords;
pub use walker::{Dispatch, Walker};

use self::command::{Command, Operand, Skip};
use self::registers::{Register, Registers};
use self::walker::Heaps;
use crate::controls::Counter;
use crate::memory::{PageFault, Width};
use crate::queue::Queue;
use crate::worker::{Work, Worker};
use crate::{clock, settings};

/// The register in which `MI_ATOMIC` leaves the old value.
const ATOMIC_RESULT: Register = Register::general(4);

/// What came of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Advanced,
    /// Only a write to memory lets it go on, and nothing announces one by the host.
    AtSemaphore,
    /// It has no batch, or waits for its worker.
    Idle,
}

pub struct Streamer {
    queue: Arc<Queue>,
    /// The address of the next command, while a batch is being executed.
    position: Option<u64>,
    /// Where to go on when each second-level batch ends.
    returns: Vec<u64>,
    /// Whether `MI_SET_PREDICATE` has turned the commands that follow it off.
    is_skipping: bool,
    registers: Registers,
    heaps: Heaps,
    /// It is started by the first kernel or blit.
    worker: Option<Worker>,
}

impl Streamer {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self {
            queue,
            position: None,
            returns: Vec::new(),
            is_skipping: false,
            registers: Registers::default(),
            heaps: Heaps::default(),
            worker: None,
        }
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Whether a kernel or blit is running.
    pub fn is_working(&self) -> bool {
        self.worker.as_ref().is_some_and(Worker::is_busy)
    }

    /// Executes the next command, if it can.
    pub fn step(&mut self) -> Status {
        // A worker bans the queue before it stops being busy, hence this order.
        if self.is_working() || self.queue.is_stopped() {
            return Status::Idle;
        }
        let Some(position) = self.position.or_else(|| self.queue.next_start()) else {
            return Status::Idle;
        };
        self.step_at(position).unwrap_or_else(|fault| {
            self.queue
                .fault(fault, format_args!("the command at {position:#x}"));
            Status::Idle
        })
    }

    fn step_at(&mut self, position: u64) -> Result<Status, PageFault> {
        let header = self.queue.space.load(position, Width::Dword)? as u32;
        let mut dwords = vec![header; command::length(header)];
        self.queue
            .space
            .read_dwords(position + 4, &mut dwords[1..])?;
        let Some(command) = Command::decode(&dwords, settings::get().gpu) else {
            give_up!("unknown command at {position:#x}: {dwords:08x?}");
        };
        let is_skipped = self.is_skipping && !matches!(command, Command::SetPredicate(_));
        if !is_skipped
            && let Command::SemaphoreWait {
                subject,
                comparison,
                bound,
            } = command
            && !comparison.holds(self.value(subject)?, self.value(bound)?)
        {
            return Ok(Status::AtSemaphore);
        }
        self.position = Some(position + size_of_val(&*dwords) as u64);
        if !is_skipped && command != Command::NoEffect {
            log!(
                Commands,
                "queue {} at {position:#x}: {command:x?}",
                self.queue.number
            );
            self.execute(command)?;
        }
        Ok(Status::Advanced)
    }

    fn value(&self, operand: Operand) -> Result<u64, PageFault> {
        Ok(match operand {
            Operand::Immediate(value) => value,
            Operand::Register(register, Width::Dword) => self.registers.get(register).into(),
            Operand::Register(register, Width::Qword) => self.registers.get_qword(register),
            Operand::Memory(address, width) => self.queue.space.load(address, width)?,
            Operand::Timestamp => clock::ticks(),
        })
    }

    /// Executes a command that need not wait. `position` is already past it.
    fn execute(&mut self, command: Command<'_>) -> Result<(), PageFault> {
        let space = &self.queue.space;
        let predicate = self.registers.get(Register::PREDICATE_RESULT_2) & 1 == 1;
        match command {
            Command::NoEffect => {}
            Command::BatchStart {
                is_predicated: true,
                ..
            }
            | Command::Store {
                is_predicated: true,
                ..
            } if !predicate => {}
            Command::SetPredicate(skip) => {
                self.is_skipping = skip == Skip::Always || skip == Skip::IfPredicateIs(predicate)
            }
            Command::BatchStart {
                target, is_call, ..
            } => {
                self.returns.extend(self.position.filter(|_| is_call));
                self.position = Some(self.value(target)? & !3);
            }
            Command::BatchEnd => {
                self.position = self.returns.pop();
                if self.position.is_none() {
                    for fence in self.queue.finish_batch().fences {
                        space.store(fence.address, Width::Qword, fence.value)?;
                    }
                }
            }
            Command::Math(instructions) => alu::execute(instructions, &mut self.registers, space)?,
            Command::SemaphoreWait { .. } => Counter::Semaphores.increment(),
            Command::Store {
                address,
                width,
                value,
                ..
            } => space.store(address, width, self.value(value)?)?,
            Command::LoadRegister { register, value } => {
                self.registers.set(register, self.value(value)? as u32)
            }
            Command::LoadRegisters(pairs) => {
                for &[address, value] in pairs {
                    self.registers.set(Register::at(address), value);
                }
            }
            Command::Atomic {
                address,
                width,
                operation,
                operand,
                returns_old,
            } => {
                let operand = self.value(operand)?;
                let old =
                    space.update(address, width, |old| Some(operation.apply(old, operand)))?;
                if returns_old {
                    self.registers.set_qword(ATOMIC_RESULT, old);
                }
            }
            Command::Flush {
                is_stall,
                post_sync,
            } => {
                if is_stall {
                    Counter::Stalls.increment();
                }
                if let Some((address, value)) = post_sync {
                    space.store(address, Width::Qword, self.value(value)?)?;
                }
            }
            Command::StateBaseAddress(moved) => {
                for (heap, address) in moved {
                    self.heaps.set_base(heap, address);
                }
            }
            Command::ComputeWalker(mut walker) => {
                if walker.is_indirect {
                    walker.group_count =
                        Register::DISPATCH_DIMENSIONS.map(|register| self.registers.get(register));
                }
                self.start(Work::Kernel(Box::new(Dispatch {
                    walker,
                    heaps: self.heaps,
                })));
            }
            Command::GpgpuWalker if settings::get().skips_kernels => self.start(Work::OldKernel),
            Command::GpgpuWalker => {
                give_up!("the kernels of a GPU before Xe-HP can only be skipped")
            }
            Command::Blit(blit) => self.start(Work::Blit(blit)),
        }
        Ok(())
    }

    fn start(&mut self, work: Work) {
        self.worker
            .get_or_insert_with(|| Worker::new(self.queue.clone()))
            .start(work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::AddressSpace;
    use crate::queue::{Batch, UserFence};

    const MAIN: u32 = 0x1000;
    const OTHER: u32 = 0x1400;
    const DATA: u32 = 0x1800;
    const FENCE: u32 = 0x1808;
    const END: u32 = 0x0500_0000;

    /// A streamer with one batch at `MAIN`, which sets `FENCE` to 1, and more commands at `OTHER`.
    fn streamer(main: &[u32], other: &[u32]) -> Streamer {
        let space = AddressSpace::with_objects(&[(MAIN.into(), 1)]);
        for (address, dwords) in [(MAIN, main), (OTHER, other)] {
            let bytes: Vec<u8> = dwords
                .iter()
                .flat_map(|dword| dword.to_le_bytes())
                .collect();
            space.write(address.into(), &bytes).unwrap();
        }
        let queue = Queue::new(Arc::new(space));
        queue.push(Batch {
            start: MAIN.into(),
            fences: vec![UserFence {
                address: FENCE.into(),
                value: 1,
            }],
        });
        Streamer::new(queue)
    }

    /// Why it has stopped, and then the values at `DATA` and `FENCE`.
    fn run(streamer: &mut Streamer) -> (Status, [u64; 2]) {
        let status =
            std::iter::repeat_with(|| streamer.step()).find(|&status| status != Status::Advanced);
        (
            status.unwrap(),
            [DATA, FENCE].map(|address| {
                streamer
                    .queue
                    .space
                    .load(address.into(), Width::Dword)
                    .unwrap()
            }),
        )
    }

    fn store(address: u32, value: u32) -> [u32; 4] {
        [0x1000_0002, address, 0, value]
    }

    #[test]
    fn a_semaphore_holds_the_batch_until_the_host_writes() {
        let until_five = [0x0e00_9003, 5, DATA, 0, 0];
        let mut streamer = streamer(&[&store(DATA, 4)[..], &until_five, &[END]].concat(), &[]);
        assert_eq!(run(&mut streamer), (Status::AtSemaphore, [4, 0]));
        streamer
            .queue
            .space
            .store(DATA.into(), Width::Dword, 5)
            .unwrap();
        assert_eq!(run(&mut streamer), (Status::Idle, [5, 1]));
    }

    #[test]
    fn a_second_level_batch_returns_to_its_caller() {
        let (call, increment) = ([0x18c0_0101, OTHER, 0], [0x1780_0501, DATA, 0]);
        let mut streamer = streamer(
            &[&call[..], &increment, &[END]].concat(),
            &[&store(DATA, 7)[..], &[END]].concat(),
        );
        assert_eq!(run(&mut streamer), (Status::Idle, [8, 1]));
    }

    #[test]
    fn a_page_fault_is_counted_and_bans_the_queue_before_its_fence() {
        let mut streamer = streamer(&[&store(0x9000, 1)[..], &[END]].concat(), &[]);
        assert_eq!(run(&mut streamer), (Status::Idle, [0, 0]));
        // SAFETY: the name is a C string.
        let faults = unsafe { crate::controls::intel_stand_in_count(c"page_faults".as_ptr()) };
        assert_eq!(faults, 1);
        assert!(streamer.queue.is_banned());
    }
}
