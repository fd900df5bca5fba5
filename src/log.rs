//! Messages for a `tracing` subscriber.
//!
//! A subscriber is user code: it may panic, block, or wait for a queue. Most messages arise under a
//! lock or a ticket, or on the reactor, so a thread of their own delivers them, in order.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tracing::Dispatch;
use tracing::subscriber::NoSubscriber;

use crate::error::catch_panic;

/// The most messages that wait for a subscriber. Later ones are only counted.
const MOST_WAITING: usize = 1 << 14;
/// The idle thread ends after this long.
const LINGER: Duration = Duration::from_millis(500);

/// Logs at the level of the `tracing` macro that is named first, without running a subscriber here.
macro_rules! log {
    (debug, $($text:tt)*) => {
        if tracing::level_filters::LevelFilter::current() >= tracing::Level::DEBUG {
            $crate::log::post(format!($($text)*), |text| tracing::debug!("{text}"))
        }
    };
    ($level:ident, $($text:tt)*) => {
        $crate::log::post(format!($($text)*), |text| tracing::$level!("{text}"))
    };
}
pub(crate) use log;

struct Message {
    text: String,
    /// Emits the text as a `tracing` event, with the level and the source location of its `log!`.
    emit: fn(&str),
    /// The subscriber of the thread that the message arose on.
    dispatch: Dispatch,
}

struct State {
    waiting: VecDeque<Message>,
    omitted: u64,
    has_thread: bool,
    is_delivering: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    waiting: VecDeque::new(),
    omitted: 0,
    has_thread: false,
    is_delivering: false,
});
static CHANGED: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
pub(crate) fn post(text: String, emit: fn(&str)) {
    let dispatch = tracing::dispatcher::get_default(Dispatch::clone);
    let mut state = lock();
    if state.waiting.len() == MOST_WAITING {
        state.omitted += 1;
        return;
    }
    state.waiting.push_back(Message {
        text,
        emit,
        dispatch,
    });
    drop(state);
    resume();
}

/// Has the waiting messages delivered, if a thread can be started for that.
pub(crate) fn resume() {
    let mut state = lock();
    if !state.has_thread && !state.waiting.is_empty() {
        let thread = std::thread::Builder::new().name("async-ze-log".into());
        state.has_thread = thread.spawn(deliver_all).is_ok();
    }
    CHANGED.notify_all();
}

/// Waits until every message is delivered, but not past `deadline`.
pub(crate) fn flush(deadline: Instant) {
    let patience = deadline.saturating_duration_since(Instant::now());
    drop(CHANGED.wait_timeout_while(lock(), patience, |state| {
        state.has_thread && (state.is_delivering || !state.waiting.is_empty())
    }));
}

fn deliver_all() {
    let mut state = lock();
    loop {
        (state, _) = CHANGED
            .wait_timeout_while(state, LINGER, |state| state.waiting.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        let Some(message) = state.waiting.pop_front() else {
            state.has_thread = false;
            state.waiting.shrink_to_fit();
            return;
        };
        let omitted = match state.waiting.is_empty() {
            true => std::mem::take(&mut state.omitted),
            false => 0,
        };
        state.is_delivering = true;
        drop(state);
        _ = catch_panic(|| message.deliver(omitted));
        // This may be the last reference to the subscriber.
        _ = catch_panic(|| drop(message));
        state = lock();
        state.is_delivering = false;
        CHANGED.notify_all();
    }
}

impl Message {
    fn deliver(&self, omitted: u64) {
        let emit = || {
            (self.emit)(&self.text);
            if omitted > 0 {
                tracing::warn!("{omitted} messages are left out, since the subscriber fell behind");
            }
        };
        // Setting any subscriber would end `tracing`'s forwarding to the `log` crate.
        if self.dispatch.is::<NoSubscriber>() {
            emit()
        } else {
            tracing::dispatcher::with_default(&self.dispatch, emit)
        }
    }
}
