//! The inside of a platform: a driver, and its tasks on the pool, counted so that their end can be
//! awaited.

use std::ops::Deref;
use std::sync::Arc;

use async_task::Task;

use crate::error::Result;
use crate::panics::contain_async;
use crate::rt::{self, Member, Notify, RUNTIME, TASKS, WaitGroup};
use crate::sched::{DeviceOwned, SyncPoint};
use crate::sync::Mutex;
use crate::ze;

/// A driver and the runtime's tasks that use it. It lives as long as the process.
pub(crate) struct PlatformInner {
    pub driver: ze::Driver,
    pub tasks: WaitGroup,
}

impl PlatformInner {
    pub fn new(driver: ze::Driver) -> &'static Self {
        crate::exit::install_handlers();
        Box::leak(Box::new(Self {
            driver,
            tasks: WaitGroup::default(),
        }))
    }

    /// Runs a task on the runtime's pool. The task is counted until all that it holds is dropped.
    pub fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let counted = (Member::of(&self.tasks), Member::of(&*TASKS));
        RUNTIME.spawn(holding(future, counted))
    }

    /// Drops `value` on the pool once the devices are past all `users`, and leaks it if one is lost.
    pub fn release<T: Send + 'static>(&'static self, value: T, users: Vec<SyncPoint>) {
        let value = DeviceOwned::new(value);
        let release = async move { drop(value.release(SyncPoint::all_passed(&users).await)) };
        self.spawn(release).detach();
    }

    /// Starts a task for a user to await. Dropping the future cancels the task.
    pub fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &'static self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        // The result is not the task's output, so that an unwanted result is dropped while the task
        // is still counted.
        let shared = Arc::new((Mutex::new(None), Notify::default()));
        let theirs = shared.clone();
        let task = self.spawn(async move {
            let output = contain_async(work).await.flatten();
            *theirs.0.lock() = Some(output);
            theirs.1.notify_waiters();
        });
        async move {
            let (_cancelled_on_drop, (result, ended)) = (task, &*shared);
            rt::unless_stopped(ended.until(|| result.lock().is_some())).await?;
            result.lock().take().expect("the task has ended")
        }
    }
}

/// Drops `guard` after `future`, even if that is never polled.
fn holding<F: Future>(future: F, guard: impl Sized) -> impl Future<Output = F::Output> {
    // Separate captures would be dropped in the order of their first use.
    let both = (future, guard);
    async move {
        let (future, _guard) = { both };
        future.await
    }
}

/// A value whose drop may block, and so happens on the pool.
pub(crate) struct OnPool<T: Send + 'static>(Option<T>, &'static PlatformInner);

impl<T: Send> OnPool<T> {
    pub fn new(platform: &'static PlatformInner, value: T) -> Self {
        Self(Some(value), platform)
    }
}

impl<T: Send> Deref for OnPool<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only the drop takes it")
    }
}

impl<T: Send> Drop for OnPool<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        self.1.spawn(async { drop(value) }).detach();
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use futures::FutureExt;

    #[test]
    fn a_guard_outlives_its_future_whether_or_not_that_was_polled() {
        struct Last(Rc<()>);

        impl Drop for Last {
            fn drop(&mut self) {
                assert_eq!(Rc::strong_count(&self.0), 1);
            }
        }

        let guarded = || {
            let held = Rc::new(());
            let guard = Last(held.clone());
            super::holding(std::future::pending::<()>().map(|()| held), guard)
        };
        drop(guarded());
        assert!(guarded().now_or_never().is_none());
    }
}
