//! The two ways in which the runtime's threads are lost: a fork, and the process's exit.

use std::pin::pin;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Poll;
use std::time::{Duration, Instant};

use super::notify::Notify;
use super::threads::{AT_WORK, REACTOR, RUNTIME, TASKS};
use crate::diag::{Trace, queues};
use crate::error::{Error, ErrorKind, Result};

/// How long the process's exit waits for dropped objects to be released, and then for calls to return.
pub(crate) const EXIT_GRACE: Duration = Duration::from_millis(100);

const RUNNING: u8 = 0;
const EXITING: u8 = 1;
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);
static EXITED: LazyLock<Notify> = LazyLock::new(Notify::default);

/// Fails where the runtime has no threads: after its exit handler, and in the child of a fork,
/// which may also find any lock taken. Whatever can wait checks this before it takes one.
#[inline]
pub(crate) fn check_process() -> Result<()> {
    match STATE.load(Relaxed) {
        RUNNING => Ok(()),
        _ => Err(stopped()),
    }
}

#[inline]
pub(crate) fn is_forked() -> bool {
    STATE.load(Relaxed) == FORKED
}

pub(crate) fn is_exiting() -> bool {
    STATE.load(SeqCst) == EXITING
}

#[cold]
fn stopped() -> Error {
    let cause = match is_forked() {
        true => "this process was forked from one that had opened a device; `exec` first",
        false => "the process is exiting, and the runtime has stopped",
    };
    Error::new(ErrorKind::DeviceLost, cause)
}

/// Awaits what the runtime's threads bring about, and fails once there are none.
pub(crate) async fn unless_exiting<T>(future: impl Future<Output = T>) -> Result<T> {
    let (mut future, mut exited) = (pin!(future), pin!(async { EXITED.until(is_exiting).await }));
    std::future::poll_fn(|cx| {
        check_process()?;
        match future.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => exited.as_mut().poll(cx).map(|()| Err(stopped())),
        }
    })
    .await
}

/// Ends the waits that began before the exit, since a later exit handler may join their threads.
pub(crate) fn fail_waiters() {
    EXITED.notify_waiters();
    for queue in queues() {
        queue.timeline.lose(&stopped());
    }
}

/// Has the runtime stop at exit, before anything that was initialised earlier is torn down.
pub(crate) fn stop_at_exit() {
    extern "C" fn stop() {
        if STATE.load(SeqCst) == RUNNING {
            let trace = Trace::get().ok().flatten();
            if let Some(trace) = trace {
                // As a task, so that a driver can't hold up the exit.
                TASKS.add();
                let catch_up = async {
                    trace.catch_up();
                    TASKS.remove();
                };
                RUNTIME.spawn(catch_up).detach();
            }
            TASKS.wait_until(Instant::now() + EXIT_GRACE);
            STATE.store(EXITING, SeqCst);
            if let Some(trace) = trace {
                trace.close();
            }
            crate::ze::shut_down();
            // A call that is under way would still meet the teardown.
            REACTOR.stop();
            let deadline = Instant::now() + EXIT_GRACE;
            AT_WORK.wait_until(deadline);
            crate::log::flush(deadline);
        }
    }
    // SAFETY: `stop` doesn't unwind, and uses only statics that are never dropped.
    unsafe { libc::atexit(stop) };
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            STATE.store(FORKED, SeqCst);
            crate::ze::shut_down();
        }
        // SAFETY: the handler only stores to atomics.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
