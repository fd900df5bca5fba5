//! The handlers that stop the runtime at the process's exit, and in the child of a fork.

use std::time::{Duration, Instant};

use crate::diag::{Trace, queues};
use crate::process::{self, Stop};
use crate::rt::{self, Member, RUNTIME, TASKS};

/// How long the exit waits for dropped objects to be released, and then again for calls to return.
pub(crate) const EXIT_GRACE: Duration = Duration::from_millis(100);

/// Has the runtime stop at exit, before anything that was initialised earlier is torn down.
pub(crate) fn install_handlers() {
    // A forked child must not find this half initialised.
    std::sync::LazyLock::force(&TASKS);
    // SAFETY: `at_exit` doesn't unwind, and uses only statics that are never dropped.
    unsafe { libc::atexit(at_exit) };
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            process::stop(Stop::Forked);
            crate::epoch::Epoch::freeze();
        }
        // SAFETY: the handler only stores to atomics.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

extern "C" fn at_exit() {
    if process::has_stopped() {
        return;
    }
    let trace = Trace::get().ok().flatten();
    if let Some(trace) = trace {
        // This runs as a task, so that a driver can't hold up the exit.
        let task = Member::of(&*TASKS);
        let catch_up = async move {
            trace.catch_up();
            drop(task);
        };
        RUNTIME.spawn(catch_up).detach();
    }
    TASKS.wait_until(Instant::now() + EXIT_GRACE);
    trace.inspect(|trace| trace.close());
    process::stop(Stop::Exiting);
    let deadline = Instant::now() + EXIT_GRACE;
    rt::stop_threads(deadline, fail_queues);
    crate::log::flush(deadline);
}

/// Ends the waits that began before the exit, since a later exit handler may join their threads.
fn fail_queues() {
    for queue in queues() {
        queue.timeline.lose(&process::error());
    }
}

#[cfg(all(test, unix))]
mod tests {
    use futures::FutureExt;

    use crate::Gate;
    use crate::sync::LOCKS;

    #[test]
    fn a_forked_child_takes_no_lock_to_drop_a_wait_open_a_gate_or_dismiss_an_error() {
        super::install_handlers();
        let (gate, mut opened) = Gate::new();
        assert!((&mut opened).now_or_never().is_none());
        // SAFETY: the child only calls the runtime, and then ends at once.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let before = LOCKS.get();
            gate.open();
            drop(opened);
            crate::Error::invalid("anything").dismiss();
            // SAFETY: the call has no requirements.
            unsafe { libc::_exit((LOCKS.get() - before) as i32) };
        }
        let mut status = -1;
        // SAFETY: the process is a child of this one.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
    }
}
