//! Which commands still use an object. Strict mode tracks that for every object, and `printf` needs
//! it in any mode.
//!
//! Each tracked command gets a [`Completion`], which is recorded in the stream right after the
//! command and before any event that it signals. So whenever the caller can prove by an event that
//! a command has finished, the completion has been passed too.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::instance::{Instance, Kind};
use super::{Error, Result, Rule, code};
use crate::engine::EngineEvent;

/// Tells in-order streams apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(pub u64);

/// Tells whether one command has finished.
pub struct Completion {
    stream_id: StreamId,
    /// The engine event after the command. It is unset while the command is held back, and `None`
    /// if the command will never run.
    engine_event: OnceLock<Option<Arc<dyn EngineEvent>>>,
}

impl Completion {
    pub fn new(stream_id: StreamId) -> Arc<Self> {
        let engine_event = OnceLock::new();
        Arc::new(Self {
            stream_id,
            engine_event,
        })
    }

    pub fn submitted(&self, engine_event: Arc<dyn EngineEvent>) {
        self.engine_event.get_or_init(|| Some(engine_event));
    }

    pub fn cancel(&self) {
        self.engine_event.get_or_init(|| None);
    }

    /// On a lost device every command counts as finished.
    fn finished(&self) -> bool {
        match self.engine_event.get() {
            None => false,
            Some(None) => true,
            Some(Some(engine_event)) => engine_event.passed().unwrap_or(true),
        }
    }
}

/// The commands that use one object. An untracked usage, as most are outside strict mode, is never
/// busy.
#[derive(Clone, Default)]
pub struct Usage(Option<Arc<UsageRecord>>);

struct UsageRecord {
    kind: Kind,
    destroyed: AtomicBool,
    /// The newest completion of each stream. Streams are in order, so it stands for the older ones
    /// too.
    completions: Mutex<Vec<Arc<Completion>>>,
    on_use: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Usage {
    pub fn new(instance: &Instance, kind: Kind) -> Self {
        match instance.strict() {
            true => Self::tracked(kind),
            false => Self(None),
        }
    }

    /// A usage that is tracked even outside strict mode.
    pub fn tracked(kind: Kind) -> Self {
        Self::with(kind, None)
    }

    /// A usage that is tracked even outside strict mode, and calls `on_use` whenever a command has
    /// made it busy.
    pub fn observed(kind: Kind, on_use: impl Fn() + Send + Sync + 'static) -> Self {
        Self::with(kind, Some(Box::new(on_use)))
    }

    fn with(kind: Kind, on_use: Option<Box<dyn Fn() + Send + Sync>>) -> Self {
        Self(Some(Arc::new(UsageRecord {
            kind,
            destroyed: AtomicBool::new(false),
            completions: Mutex::default(),
            on_use,
        })))
    }

    pub fn is_tracked(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.is_tracked() && self.while_idle(|| ()).is_none()
    }

    /// Runs `action` unless a command uses the object. No command can begin to use it meanwhile.
    pub fn while_idle<T>(&self, action: impl FnOnce() -> T) -> Option<T> {
        let Some(record) = &self.0 else {
            return Some(action());
        };
        let mut completions = record.completions.lock();
        completions.retain(|completion| !completion.finished());
        completions.is_empty().then(action)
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

impl UsageRecord {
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
pub struct UsedObjects(Vec<Arc<UsageRecord>>);

impl UsedObjects {
    #[inline]
    pub fn add(&mut self, usage: &Usage) {
        if let Some(record) = &usage.0 {
            self.0.push(record.clone());
        }
    }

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

    pub fn check_alive(&self) -> Result {
        match self.0.iter().find(|record| record.destroyed.load(Relaxed)) {
            Some(record) => {
                let text = "that this command uses was destroyed";
                Err(record.violation(code::INVALID_ARGUMENT, text))
            }
            None => Ok(()),
        }
    }

    /// Makes all the objects busy until the completion's command has finished.
    pub fn occupy(&self, completion: &Arc<Completion>) {
        for record in &self.0 {
            let mut completions = record.completions.lock();
            if completions.len() == completions.capacity() {
                completions.retain(|older| !older.finished());
            }
            completions.retain(|older| older.stream_id != completion.stream_id);
            completions.push(completion.clone());
            drop(completions);
            record.on_use.iter().for_each(|on_use| on_use());
        }
    }
}
