//! Queues: the way of a command from its enqueue to the driver.
//!
//! # Terms
//!
//! A queue's commands take consecutive *positions* on its timeline. A *ticket* is the right to
//! submit some of them. A command has the *turn* when all positions before its own are submitted,
//! and works through a [`SubmitGuard`] meanwhile. The *backlog* holds the commands that could not be
//! submitted at their enqueue, and the *feeder* is the task that submits those.
//!
//! # The protocol
//!
//! 1. **Admit** (`inner.rs`). One lock covers the queue's tickets and the hazards of all that the
//!    command uses. Under it the command finds its dependencies, draws a ticket, and enters itself
//!    into the hazards. So two commands that conflict agree on their order, on whichever queues.
//! 2. **Attempt** (`submitter.rs`). If the command has the turn, and nothing could make it wait, the
//!    enqueuing thread appends it. Whether its memory is damaged is read only after its dependencies
//!    are known to be submitted, because a command that fails records that first.
//! 3. **Append** (`guard.rs`). Only the holder of the turn touches the list, so no lock is held
//!    during a driver's call. The position is published after the driver has the command and its
//!    event is occupied. So a device only ever waits for a signal that its driver already has.
//! 4. **Defer.** Any other command takes ownership of its arguments, and goes to the backlog.
//! 5. **Feed.** One feeder at a time submits the backlog in order, and ends when the next position
//!    is not there. Whoever then pushes that position, or publishes the one before it, starts a new
//!    feeder.
//! 6. **Conclude.** Every ticket is used up, even after a failure or a panic. The positions that a
//!    command leaves are skipped, but only once all that it had to follow has left the devices. So
//!    a command's sync point stands for its dependencies too, whether or not it ran.
//! 7. **Close.** Dropping the queue draws a last ticket. At its turn all commands have passed. The
//!    list and the events are released when no other queue waits for one of those events.
//! 8. **Decide** (`provisional.rs`). A command that can fail after it is submitted notes its uses
//!    before its last position is, and is decided before that passes. So is every command that
//!    follows one on an allocation or by an event. A command that would read or change poison at its
//!    turn first waits until the undecided ones before it have passed.
//!
//! # Safety
//!
//! A command that is appended at once holds no reference to its memory. That memory stays valid,
//! because rule 1 names the command in the hazards before the caller's borrow ends, and a dropped
//! allocation waits for all whom its hazards name. Rule 6 makes that wait cover the earlier users
//! that the hazards have forgotten. If one of those was lost with its device, the memory leaks in
//! that context.
//!
//! `loom-tests` compiles these files, and runs the rules in every order.

mod after;
mod command;
mod config;
mod failure;
mod guard;
mod inner;
#[cfg(not(loom))]
mod internal;
mod job;
mod list;
mod load;
mod provisional;
mod residency;
mod submitter;
mod summary;
mod unseen;

pub(crate) use after::AfterEvents;
pub(crate) use command::{Barrier, Command, Cost, Named, prepare};
pub(crate) use config::{Bounds, QueueConfig};
pub(crate) use guard::SubmitGuard;
pub(crate) use inner::{Enqueued, Part, QueueInner};
#[cfg(not(loom))]
pub(crate) use internal::InternalQueues;
pub(crate) use summary::{LastNote, NotedUses, Summary};
