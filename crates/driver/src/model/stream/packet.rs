//! What a stream is given: an action, the signals that it waits for, and the one that it signals.

use std::borrow::Cow;
use std::sync::Arc;

use super::action::Action;
use super::signal::Signal;
use crate::model::usage::Completion;

/// One unit of submission to a stream.
#[derive(Clone, Copy)]
pub struct Packet<'a> {
    pub action: &'a Action<'a>,
    pub waits: &'a [Cow<'a, Arc<Signal>>],
    pub signal: Option<&'a Arc<Signal>>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The packet is a command that the caller appended.
    Command,
    /// The packet is only the waits before a group of commands, or the signal after them. It starts
    /// no timed span, and a test's hold does not count it.
    Boundary,
}

impl<'a> Packet<'a> {
    /// A packet that only signals, after the commands before it.
    pub fn signalling(signal: Option<&'a Arc<Signal>>) -> Self {
        Self {
            action: &Action::Nothing,
            waits: &[],
            signal,
            role: Role::Boundary,
        }
    }
}

/// A [`Packet`] that is held back, and so owns its parts.
pub struct HeldPacket {
    action: Action<'static>,
    waits: Vec<Cow<'static, Arc<Signal>>>,
    signal: Option<Arc<Signal>>,
    role: Role,
    pub completion: Option<Arc<Completion>>,
}

impl HeldPacket {
    pub fn new(packet: &Packet<'_>, completion: Option<Arc<Completion>>) -> Self {
        let own = |signal: &Cow<'_, _>| Cow::Owned(Arc::clone(signal));
        Self {
            action: packet.action.to_static(),
            waits: packet.waits.iter().map(own).collect(),
            signal: packet.signal.cloned(),
            role: packet.role,
            completion,
        }
    }

    pub fn packet(&self) -> Packet<'_> {
        Packet {
            action: &self.action,
            waits: &self.waits,
            signal: self.signal.as_ref(),
            role: self.role,
        }
    }
}
