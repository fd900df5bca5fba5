//! What holds up a command, as snapshots and the trace name it.

use std::fmt;

use crate::sched::HostSignal;

/// What a command waits for.
///
/// ```
/// # use async_ze::*;
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// let (gate, opened) = Gate::new();
/// queue.after(&opened).host(|| ()).detach();
/// for each in Snapshot::take().queues() {
///     if each.waits_for() == Some(&WaitsFor::Gate) {
///         println!("{:?} waits for a gate", each.held_command());
///     }
/// }
/// # Ok::<(), async_ze::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitsFor {
    /// The device, which has yet to end earlier commands.
    Device,
    /// The commands before it in its queue's backlog.
    Backlog,
    /// A [`Gate`](crate::Gate).
    Gate,
    /// An [adopted](crate::raw::adopt_event) event.
    ForeignEvent,
    /// The command's bytes, which are being zeroed or brought from another device.
    Transfer,
    /// A command of another queue.
    #[non_exhaustive]
    Queue {
        /// The queue's [id](crate::QueueSnapshot::id).
        id: u64,
        /// The queue's [label](crate::QueueSnapshot::label).
        label: Option<String>,
    },
    /// A closure, a build, an allocation or a staging copy.
    Host,
}

impl From<HostSignal> for WaitsFor {
    fn from(signal: HostSignal) -> Self {
        match signal {
            HostSignal::Gate => Self::Gate,
            HostSignal::ForeignEvent => Self::ForeignEvent,
            HostSignal::Migration => Self::Transfer,
            HostSignal::Mapping | HostSignal::Runtime => Self::Host,
        }
    }
}

impl fmt::Display for WaitsFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "the device",
            Self::Backlog => "earlier commands",
            Self::Gate => "a gate",
            Self::ForeignEvent => "a foreign event",
            Self::Transfer => "a transfer",
            Self::Queue {
                label: Some(label), ..
            } => return write!(f, "queue {label:?}"),
            Self::Queue { id, .. } => return write!(f, "queue {id}"),
            Self::Host => "work on the host",
        })
    }
}
