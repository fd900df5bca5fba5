//! Strict mode's record of which commands still use an object.
//!
//! Each command gets a [`Ticket`], which is recorded in the stream right after it and before any
//! event that it signals. So whenever the caller can prove that a command has finished, by its own
//! event or a later one, its ticket has been passed, and the answer is the device's own.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::instance::{Instance, Kind};
use super::{Error, Result, Rule, code};
use crate::engine::Mark;

/// Tells in-order streams apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneId(pub u64);

/// One command's place in its stream.
pub struct Ticket {
    lane: LaneId,
    /// Unset while the command is held back, and `None` if it will never run.
    mark: OnceLock<Option<Arc<dyn Mark>>>,
}

impl Ticket {
    pub fn new(lane: LaneId) -> Arc<Self> {
        let mark = OnceLock::new();
        Arc::new(Self { lane, mark })
    }

    pub fn submitted(&self, mark: Arc<dyn Mark>) {
        self.mark.get_or_init(|| Some(mark));
    }

    pub fn abandon(&self) {
        self.mark.get_or_init(|| None);
    }

    /// A lost device has finished everything.
    fn finished(&self) -> bool {
        match self.mark.get() {
            None => false,
            Some(None) => true,
            Some(Some(mark)) => mark.passed().unwrap_or(true),
        }
    }
}

/// The uses of one object. Outside strict mode it is empty and knows of none.
#[derive(Clone, Default)]
pub struct Usage(Option<Arc<Record>>);

struct Record {
    kind: Kind,
    destroyed: AtomicBool,
    /// The newest of each lane, which stands for the older ones.
    tickets: Mutex<Vec<Arc<Ticket>>>,
    on_use: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Usage {
    pub fn new(instance: &Instance, kind: Kind) -> Self {
        match instance.strict() {
            true => Self::tracked(kind),
            false => Self(None),
        }
    }

    /// One that is kept in any mode.
    pub fn tracked(kind: Kind) -> Self {
        Self::with(kind, None)
    }

    /// One that is kept in any mode, and calls `on_use` whenever a command has made it busy.
    pub fn observed(kind: Kind, on_use: impl Fn() + Send + Sync + 'static) -> Self {
        Self::with(kind, Some(Box::new(on_use)))
    }

    fn with(kind: Kind, on_use: Option<Box<dyn Fn() + Send + Sync>>) -> Self {
        Self(Some(Arc::new(Record {
            kind,
            destroyed: AtomicBool::new(false),
            tickets: Mutex::default(),
            on_use,
        })))
    }

    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        self.is_tracked() && self.while_idle(|| ()).is_none()
    }

    /// Runs `action` unless a command uses the object, and lets none begin to meanwhile.
    pub fn while_idle<T>(&self, action: impl FnOnce() -> T) -> Option<T> {
        let Some(record) = &self.0 else {
            return Some(action());
        };
        let mut tickets = record.tickets.lock();
        tickets.retain(|ticket| !ticket.finished());
        tickets.is_empty().then(action)
    }

    pub fn is_destroyed(&self) -> bool {
        (self.0.as_ref()).is_some_and(|record| record.destroyed.load(Relaxed))
    }

    /// Notes that the object is gone, unless a command still uses it.
    pub fn destroy(&self) -> Result {
        let Some(record) = &self.0 else {
            return Ok(());
        };
        if self.is_busy() {
            let text = "is still used by a command that has not finished";
            return Err(record.violation(code::HANDLE_OBJECT_IN_USE, text));
        }
        record.destroyed.store(true, Relaxed);
        Ok(())
    }
}

impl Record {
    fn violation(&self, code: level_zero_sys::ze_result_t, text: &str) -> Error {
        let rule = match self.kind {
            Kind::Memory => Rule::C22,
            _ => Rule::C42,
        };
        Error::new(code, Some(rule), format_args!("the {:?} {text}", self.kind))
    }
}

/// The objects that one command uses. Outside strict mode it is empty unless the command prints.
#[derive(Clone, Default)]
pub struct Uses(Vec<Arc<Record>>);

impl Uses {
    #[inline]
    pub fn add(&mut self, usage: &Usage) {
        if let Some(record) = &usage.0 {
            self.0.push(record.clone());
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn deduplicate(&mut self) {
        self.0.sort_unstable_by_key(Arc::as_ptr);
        self.0.dedup_by_key(|record| Arc::as_ptr(record));
    }

    #[inline]
    pub fn check_alive(&self) -> Result {
        match self.0.iter().find(|record| record.destroyed.load(Relaxed)) {
            Some(record) => {
                let text = "that this command uses was destroyed";
                Err(record.violation(code::INVALID_ARGUMENT, text))
            }
            None => Ok(()),
        }
    }

    /// Makes them all busy until the ticket's command has finished.
    pub fn occupy(&self, ticket: &Arc<Ticket>) {
        for record in &self.0 {
            let mut tickets = record.tickets.lock();
            if tickets.len() == tickets.capacity() {
                tickets.retain(|older| !older.finished());
            }
            tickets.retain(|older| older.lane != ticket.lane);
            tickets.push(ticket.clone());
            drop(tickets);
            record.on_use.iter().for_each(|on_use| on_use());
        }
    }
}
