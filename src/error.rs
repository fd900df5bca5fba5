//! The one error type, which is cheap to clone because a failure reaches all of its dependents.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::epoch::Epoch;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. The text names the operation, the object and the cause.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    text: String,
    code: Option<u32>,
    /// The first failure of a chain of dependents; never itself a dependent's.
    origin: Option<Error>,
    /// When this origin was dismissed, oldest first.
    dismissals: Mutex<Vec<Epoch>>,
}

/// The class of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No device matches, or its driver can't be used.
    NoDevice,
    /// The device or its driver can't do this.
    Unsupported,
    /// An argument or a setting is wrong.
    InvalidArgument,
    /// A module is not valid, or did not compile or link.
    Build,
    /// Host or device memory ran out.
    OutOfMemory,
    /// The queue's backlog is at its bound.
    QueueFull,
    /// The bytes are mapped, a timing is not there yet, or a `host` closure waited for its own queue.
    Busy,
    /// A gate was failed, or dropped unopened.
    Cancelled,
    /// Code given to the runtime panicked.
    Panicked,
    /// The device hung, faulted or went away.
    DeviceLost,
    /// Any other failure of the driver.
    Driver,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, text: impl fmt::Display) -> Self {
        Self::with_code(kind, text, None)
    }

    #[cold]
    pub(crate) fn with_code(kind: ErrorKind, text: impl fmt::Display, code: Option<u32>) -> Self {
        let text = text.to_string();
        Self(Arc::new(Details {
            kind,
            text,
            code,
            origin: None,
            dismissals: Mutex::default(),
        }))
    }

    #[cold]
    pub(crate) fn invalid(text: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, text)
    }

    #[cold]
    pub(crate) fn unsupported(text: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, text)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `ze_result_t` behind this error, if a driver call caused it. The text has its name.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.code
    }

    /// Makes the bytes that this failure has marked usable again, on every buffer and image.
    ///
    /// A failed command marks what it should have written, and so does each command that fails
    /// because of it. This lifts all marks that go back to the same first failure as this error,
    /// for the commands that are enqueued from now on. A mark that goes back to two failures needs
    /// both to be dismissed.
    ///
    /// A command that never reached its device has changed nothing. Where a part of one did, each
    /// byte is old, new or zero. Bytes that were lost with a device stay failed.
    ///
    /// ```
    /// # use async_ze::{Device, Gate};
    /// # futures::executor::block_on(async {
    /// # let device = Device::best()?;
    /// let (queue, buffer) = (device.queue()?, device.alloc::<u32>(2).await?);
    /// queue.fill(&buffer, 1).detach();
    /// let (gate, opened) = Gate::new();
    /// queue.after(&opened).fill(&buffer, 2).detach();
    /// drop(gate);
    ///
    /// queue.read(&buffer).await.unwrap_err().dismiss();
    /// assert_eq!(queue.read(&buffer).await?, [1, 1]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn dismiss(&self) {
        Epoch::begin_lifting(|epoch| self.dismissals().push(epoch));
    }

    /// Whether the origin was dismissed after the epoch `since`, and no later than `until`.
    pub(crate) fn is_dismissed_between(&self, since: Epoch, until: Epoch) -> bool {
        let dismissals = self.dismissals();
        let first = dismissals.partition_point(|epoch| *epoch <= since);
        dismissals.get(first).is_some_and(|epoch| *epoch <= until)
    }

    fn dismissals(&self) -> MutexGuard<'_, Vec<Epoch>> {
        let dismissals = &self.origin().0.dismissals;
        dismissals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same error, saying which operation it stopped.
    #[cold]
    pub(crate) fn during(&self, operation: impl fmt::Display) -> Self {
        self.reworded(format!("{operation}: {self}"), self.0.origin.clone())
    }

    /// What this failure means to a dependent. Only the origin is named, so chains stay short.
    #[cold]
    pub(crate) fn inherited(&self) -> Self {
        self.inherited_by("it")
    }

    /// Like [`inherited`](Self::inherited), for the part of a dependent that `subject` names.
    #[cold]
    pub(crate) fn inherited_by(&self, subject: &str) -> Self {
        let origin = self.origin();
        origin.reworded(
            format!("{subject} depends on a failed {origin}"),
            Some(origin.clone()),
        )
    }

    /// The same text, as a consequence of `cause`.
    #[cold]
    pub(crate) fn caused_by(&self, cause: &Self) -> Self {
        self.reworded(self.0.text.clone(), Some(cause.origin().clone()))
    }

    /// Whether this is the first failure of its chain.
    pub(crate) fn is_origin(&self) -> bool {
        self.0.origin.is_none()
    }

    /// The same cause as another class of error.
    pub(crate) fn as_kind(&self, kind: ErrorKind) -> Self {
        Self::with_code(kind, self, self.0.code)
    }

    /// Whether both errors go back to one failure.
    pub(crate) fn shares_origin(&self, other: &Self) -> bool {
        self.origin_address() == other.origin_address()
    }

    /// Tells that failure from others, for as long as this lives.
    pub(crate) fn origin_address(&self) -> usize {
        Arc::as_ptr(&self.origin().0).addr()
    }

    /// The first failure of the chain that led to this one.
    pub(crate) fn origin(&self) -> &Self {
        self.0.origin.as_ref().unwrap_or(self)
    }

    fn reworded(&self, text: String, origin: Option<Self>) -> Self {
        Self(Arc::new(Details {
            text,
            origin,
            dismissals: Mutex::default(),
            ..*self.0
        }))
    }
}

/// Runs code that a user gave us, turning its panic into an error.
pub(crate) fn catch_panic<T>(code: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).map_err(|payload| {
        let message = (payload.downcast_ref::<String>().map(String::as_str))
            .or(payload.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        let error = Error::new(ErrorKind::Panicked, format_args!("panicked: {message}"));
        // A payload's own `Drop` may panic too.
        let dropped = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(payload)));
        std::mem::forget(dropped);
        error
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
