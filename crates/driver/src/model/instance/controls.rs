//! The state behind a test driver's counters and injected faults, consulted at every call.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use level_zero_sys::*;
use parking_lot::{Condvar, Mutex};

use crate::model::Rule;

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        /// A function of the Level Zero API. It prints as its name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs, non_camel_case_types, reason = "the names are the specification's")]
        #[non_exhaustive]
        pub enum Function {
            $($name,)*
        }

        impl Function {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}
for_each_function!(functions);

/// A broken rule, as strict mode saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// The call that broke it.
    pub function: Function,
    /// What was wrong.
    pub text: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (function, rule) = (self.function, self.rule);
        write!(f, "{function:?} breaks rule {rule:?}: {}", self.text)
    }
}

/// Which call a fault is injected into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The call that brings the total number of calls to this.
    Number(u64),
    Next(Function),
    Every(Function),
}

/// What a test makes happen to a call.
#[derive(Clone)]
#[cfg_attr(not(feature = "testing"), expect(dead_code))]
pub enum Fault {
    Fail(ze_result_t),
    /// Every device hangs, and the call goes on.
    Hang,
    Pause(Arc<Pause>),
}

/// Whether a test keeps new commands from starting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Open,
    /// Only this many more commands may start.
    #[cfg_attr(not(feature = "testing"), expect(dead_code))]
    After(usize),
}

/// Whether a simulated loss shows in every call, or only in those that look for it (C13: only a
/// status query or a long wait notices a hang).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    Loud,
    Silent,
    /// Silent, and hidden from the status of the root device too.
    OnTile,
}

/// Keeps one call inside the driver until a test lets it go.
#[derive(Default)]
pub struct Pause {
    pub state: Mutex<PauseState>,
    pub changed: Condvar,
}

#[derive(Default)]
pub struct PauseState {
    pub entered: bool,
    pub resumed: bool,
}

impl Pause {
    pub fn enter(&self) {
        let mut state = self.state.lock();
        state.entered = true;
        self.changed.notify_all();
        self.changed.wait_while(&mut state, |state| !state.resumed);
    }
}

#[derive(Default)]
pub struct Controls {
    pub log: Mutex<CallLog>,
    pub bytes_copied: AtomicU64,
}

pub struct CallLog {
    pub calls: [u64; Function::ALL.len()],
    pub total: u64,
    pub faults: Vec<(Trigger, Fault)>,
    /// The calls that were made to fail or hang.
    pub faulted: Vec<Function>,
    pub violations: Vec<Violation>,
    pub printed: Vec<u8>,
}

impl Default for CallLog {
    fn default() -> Self {
        Self {
            calls: [0; _],
            total: 0,
            faults: Vec::new(),
            faulted: Vec::new(),
            violations: Vec::new(),
            printed: Vec::new(),
        }
    }
}

impl Controls {
    /// Lets one command start and counts the bytes that it copies, unless its device is held.
    pub fn admit(&self, hold: &Mutex<Hold>, bytes_copied: u64) -> bool {
        match &mut *hold.lock() {
            Hold::Open => {}
            Hold::After(0) => return false,
            Hold::After(left) => *left -= 1,
        }
        self.bytes_copied.fetch_add(bytes_copied, Relaxed);
        true
    }

    /// Counts a call, and returns the fault that a test has set for it, if any.
    pub fn count(&self, function: Function) -> Option<Fault> {
        let mut log = self.log.lock();
        log.calls[function as usize] += 1;
        log.total += 1;
        let triggers = [
            Trigger::Number(log.total),
            Trigger::Next(function),
            Trigger::Every(function),
        ];
        let at = log.faults.iter().position(|(t, _)| triggers.contains(t))?;
        let fault = match &log.faults[at] {
            (Trigger::Every(_), fault) => fault.clone(),
            _ => log.faults.remove(at).1,
        };
        if !matches!(fault, Fault::Pause(_)) && log.faulted.last() != Some(&function) {
            log.faulted.push(function);
        }
        Some(fault)
    }
}
