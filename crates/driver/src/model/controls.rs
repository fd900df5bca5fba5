//! The state behind a test driver's counters and injected faults, consulted at every call.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use level_zero_sys::*;
use parking_lot::{Condvar, Mutex};

use super::Rule;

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

/// Which call a trap is set for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The one that brings the total of calls to this.
    Number(u64),
    Next(Function),
    Every(Function),
}

/// What happens to a trapped call.
#[derive(Clone)]
#[cfg_attr(not(feature = "testing"), expect(dead_code))]
pub enum Effect {
    Fail(ze_result_t),
    /// Every device hangs, and the call goes on.
    Hang,
    Pause(Arc<Pause>),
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
    pub log: Mutex<Log>,
    pub bytes_copied: AtomicU64,
}

pub struct Log {
    pub calls: [u64; Function::ALL.len()],
    pub total: u64,
    pub traps: Vec<(Trigger, Effect)>,
    /// The calls that were made to fail or hang.
    pub faulted: Vec<Function>,
    pub violations: Vec<Violation>,
    pub printed: Vec<u8>,
}

impl Default for Log {
    fn default() -> Self {
        Self {
            calls: [0; _],
            total: 0,
            traps: Vec::new(),
            faulted: Vec::new(),
            violations: Vec::new(),
            printed: Vec::new(),
        }
    }
}

impl Controls {
    /// Counts a call, and springs the trap that is set for it.
    pub fn count(&self, function: Function) -> Option<Effect> {
        let mut log = self.log.lock();
        log.calls[function as usize] += 1;
        log.total += 1;
        let triggers = [
            Trigger::Number(log.total),
            Trigger::Next(function),
            Trigger::Every(function),
        ];
        let at = log.traps.iter().position(|(t, _)| triggers.contains(t))?;
        let effect = match &log.traps[at] {
            (Trigger::Every(_), effect) => effect.clone(),
            _ => log.traps.remove(at).1,
        };
        if !matches!(effect, Effect::Pause(_)) && log.faulted.last() != Some(&function) {
            log.faulted.push(function);
        }
        Some(effect)
    }
}
