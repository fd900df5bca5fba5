//! Users' values, whose drops may not run on the runtime's own threads or under its locks.

use super::pool::USER;
use crate::error::catch_panic;
use crate::sync::NoUserCode;

/// Drops a user's value, on a thread where that may take long, block or panic.
pub(crate) fn discard<T: Send + 'static>(value: T) {
    if !NoUserCode::is_entered() {
        // The caller may be an enqueue or a poll, which a user's panic must not cut short.
        _ = catch_panic(|| drop(value));
        return;
    }
    USER.spawn(async { discard(value) }).detach();
}

/// A user's value that the runtime holds, and so has to [`discard`].
pub(crate) struct UserData<T: Send + 'static>(Option<T>);

impl<T: Send> UserData<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn get(&self) -> &T {
        self.0.as_ref().expect("the value has not been taken")
    }

    pub fn take(&mut self) -> Option<T> {
        self.0.take()
    }
}

impl<T: Send> Drop for UserData<T> {
    fn drop(&mut self) {
        self.take().into_iter().for_each(discard);
    }
}
