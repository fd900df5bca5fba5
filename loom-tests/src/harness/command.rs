//! The one command that the models enqueue.

use std::fmt;
use std::sync::Arc;

use crate::device::DeviceInner;
use crate::encode::{Encoder, FaultSlot};
use crate::error::{Error, Result};
use crate::fakes::panics::inject;
use crate::memory::{Allocation, Use, Uses};
use crate::queue::Command;
use crate::sched::Access;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The feeder fails to prepare the command.
    FailsToPrepare,
    /// The feeder panics while it prepares the command.
    PanicsInFeeder,
    /// Whoever appends the command panics.
    PanicsInAppend,
    /// The command's kernel faults on the device.
    InKernel,
}

#[derive(Default)]
pub struct TestCommand {
    uses: Vec<(Arc<Allocation>, Access)>,
    needs_feeder: bool,
    fault: Option<Fault>,
    on_retire: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl TestCommand {
    /// A command that reads and writes `buffers`.
    pub fn updating<const N: usize>(buffers: [&Arc<Allocation>; N]) -> Self {
        Self {
            uses: buffers
                .map(|buffer| (buffer.clone(), Access::Update))
                .into(),
            ..Self::default()
        }
    }

    /// The same command, which only reads its buffers.
    pub fn read_only(self) -> Self {
        self.accessing(Access::Read)
    }

    /// The same command, which overwrites its buffers without reading them.
    pub fn write_only(self) -> Self {
        self.accessing(Access::Write)
    }

    fn accessing(mut self, wanted: Access) -> Self {
        (self.uses.iter_mut()).for_each(|(_, access)| *access = wanted);
        self
    }

    /// The same command, which goes to the backlog even if it has the turn.
    pub fn deferred(mut self) -> Self {
        self.needs_feeder = true;
        self
    }

    pub fn with(mut self, fault: Fault) -> Self {
        self.needs_feeder |= matches!(fault, Fault::FailsToPrepare | Fault::PanicsInFeeder);
        self.fault = Some(fault);
        self
    }

    pub fn on_retire(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_retire = Some(Arc::new(hook));
        self
    }
}

impl fmt::Display for TestCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("command")
    }
}

impl Command for TestCommand {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend(self.uses.iter().map(|(allocation, access)| Use {
            allocation,
            range: 0..allocation.len,
            access: *access,
            device: None,
        }));
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        Some(format!("buffer {}", used.allocation.id))
    }

    fn is_quick(&self, _: &DeviceInner) -> bool {
        !self.needs_feeder
    }

    fn make_handles(&self, _: &DeviceInner) -> Result<()> {
        match self.fault {
            Some(Fault::FailsToPrepare) => Err(Error::unsupported("injected")),
            Some(Fault::PanicsInFeeder) => inject(),
            _ => Ok(()),
        }
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.fault == Some(Fault::PanicsInAppend) {
            inject();
        }
        if self.fault == Some(Fault::InKernel) {
            encoder.faults().armed = Some(FaultSlot(true));
        }
        if let Some(hook) = self.on_retire.clone() {
            encoder.in_flight().on_retire(move |_| hook());
        }
        let written = self.uses.iter().filter(|(_, access)| access.writes());
        encoder.append(|list, order| {
            list.launch(written.map(|(allocation, _)| &allocation.memory), order);
            Ok(())
        })
    }
}
