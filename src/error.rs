//! The one error type, which is cheap to clone because a failure reaches all of its dependents.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use crate::epoch::Epoch;
use crate::sync::{Mutex, MutexGuard};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. The text names the operation, the object and the cause.
///
/// A command that fails because of another has the same [`kind`](Self::kind), and the first failure
/// of the chain is its [`origin`](Self::origin) and its [`source`](std::error::Error::source).
///
/// ```
/// # use async_ze::{Device, ErrorKind};
/// # futures::executor::block_on(async {
/// # let device = Device::best()?;
/// let (queue, buffer) = (device.queue()?, device.alloc::<u32>(2).await?);
/// queue.write(&buffer, [1, 2, 3]).detach();
/// let error = queue.read(&buffer).await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidArgument);
/// assert!(error.origin().to_string().starts_with("write"));
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
#[doc(alias("CUresult", "cudaError_t", "exception"))]
pub struct Error(Arc<Shared>);

struct Shared {
    details: Details,
    /// The epochs at which this error was dismissed, oldest first. Only an origin has any.
    /// Copies that differ only in owning the source share this, and so count as one error.
    dismissals: Arc<Mutex<Vec<Epoch>>>,
}

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    text: String,
    code: Option<u32>,
    step: Option<usize>,
    build_log: Option<Arc<str>>,
    /// The first failure of the chain that led to this one. An origin has no origin of its own.
    origin: Option<Error>,
    /// The user's error that this goes back to.
    source: Option<Weak<Source>>,
    /// The same, unless this is a [stored](Error::stored) copy or the user's error is gone.
    owned_source: Option<Arc<Source>>,
}

/// What holds an error that a user's code has returned.
type Source = dyn AsRef<dyn std::error::Error> + Send + Sync + RefUnwindSafe;

/// The class of an [`Error`], for programs to act on.
///
/// ```
/// # use async_ze::*;
/// match Device::select("gpu") {
///     Ok(gpu) => println!("using {}", gpu.info().name()),
///     Err(error) => assert_eq!(error.kind(), ErrorKind::NoDevice),
/// }
/// ```
#[doc(alias = "errc")]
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
    /// The bytes are mapped, a timing was asked for too early, or a `host` closure waited for its own queue.
    Busy,
    /// A gate was failed, or dropped unopened.
    Cancelled,
    /// Code that was given to the runtime panicked.
    Panicked,
    /// A [checked](crate::CheckedModule) kernel tried to leave its arguments, or trapped. The device is
    /// not lost.
    Fault,
    /// The device hung or went away, or an unchecked kernel crashed it.
    DeviceLost,
    /// Any other failure of the driver.
    Driver,
}

impl Error {
    /// An error of your own, as a library returns it from a [group](crate::Commands::group).
    #[cold]
    pub fn new(kind: ErrorKind, text: impl fmt::Display) -> Self {
        Self::with_code(kind, text, None)
    }

    #[cold]
    pub(crate) fn with_code(kind: ErrorKind, text: impl fmt::Display, code: Option<u32>) -> Self {
        Self::of(Details {
            kind,
            text: text.to_string(),
            code,
            step: None,
            build_log: None,
            origin: None,
            source: None,
            owned_source: None,
        })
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
        self.0.details.kind
    }

    /// The `ze_result_t` behind this error, if a driver call caused it. The text has its name.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.details.code
    }

    /// The first failure of the chain that led to this error, or this error if it depends on no other.
    pub fn origin(&self) -> &Self {
        self.0.details.origin.as_ref().unwrap_or(self)
    }

    /// The [index](crate::Step::index) of the step that failed, in an error of a recording, an update
    /// or a replay. A later command that depends on the replay finds it in its [`origin`](Self::origin).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// let (mut recorder, buffer) = (device.record(), device.alloc::<u32>(2).await?);
    /// recorder.fill(&buffer, 1);
    /// let too_long = recorder.write(&buffer, [1, 2, 3]);
    /// assert_eq!(recorder.await.unwrap_err().step(), Some(too_long.index()));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn step(&self) -> Option<usize> {
        self.0.details.step
    }

    /// What the driver's compiler or linker wrote, if this error goes back to a failed build and it
    /// wrote anything. The error's text has the log too.
    #[doc(alias("nvrtcGetProgramLog", "urProgramGetBuildInfo"))]
    pub fn build_log(&self) -> Option<&str> {
        self.0.details.build_log.as_deref()
    }

    /// Makes the bytes that this failure has marked usable again, on every buffer and image.
    ///
    /// A failed command marks what it should have written, and so does each command that fails
    /// because of it. This lifts all marks that go back to this error's [`origin`](Self::origin), for
    /// the commands that are enqueued from now on. A mark that goes back to two failures is lifted
    /// once both are dismissed.
    ///
    /// A command that never reached its device has changed nothing. If a part of a command did,
    /// each byte is old, new or zero. Bytes that were lost with a device stay failed.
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
        self.origin().0.dismissals.lock()
    }

    /// The same error, with the operation that it stopped in front of the text.
    #[cold]
    pub(crate) fn during(&self, operation: impl fmt::Display) -> Self {
        self.changed(|new| new.text = format!("{operation}: {self}"))
    }

    /// The same error, as one of a recording's step if there is one.
    #[cold]
    pub(crate) fn at_step(&self, step: Option<usize>) -> Self {
        self.changed(|new| new.step = step)
    }

    /// The same error with a compiler's log, which is added to the text unless that has it already.
    #[cold]
    pub(crate) fn with_build_log(&self, log: &str) -> Self {
        self.changed(|new| {
            new.build_log = (!log.is_empty()).then(|| log.into());
            if !new.text.contains(log) {
                new.text = format!("{self}\n{log}");
            }
        })
    }

    /// The same error, keeping the user's error that caused it.
    #[cold]
    pub(crate) fn with_source(&self, source: Arc<Source>) -> Self {
        self.changed(|new| {
            (new.source, new.owned_source) = (Some(Arc::downgrade(&source)), Some(source))
        })
    }

    /// The same error for a sync point or a poison to store, which does not keep a user's error alive.
    /// That error may hold the buffer that the sync point or poison belongs to.
    pub(crate) fn stored(&self) -> Self {
        self.owning(|_| None)
    }

    /// Undoes [`stored`](Self::stored), if the user's error is still alive.
    pub(crate) fn revived(&self) -> Self {
        self.owning(Weak::upgrade)
    }

    fn owning(&self, own: fn(&Weak<Source>) -> Option<Arc<Source>>) -> Self {
        let Some(source) = &self.0.details.source else {
            return self.clone();
        };
        let (mut details, dismissals) = (self.0.details.clone(), self.0.dismissals.clone());
        details.owned_source = own(source);
        details.origin = details.origin.map(|origin| origin.owning(own));
        Self(Arc::new(Shared {
            details,
            dismissals,
        }))
    }

    /// The error of a command that depends on this failure. It names only the origin, so that the text
    /// does not grow with the chain.
    #[cold]
    pub(crate) fn inherited(&self) -> Self {
        self.inherited_by("it")
    }

    /// Like [`inherited`](Self::inherited), for the part of a dependent that `subject` names.
    #[cold]
    pub(crate) fn inherited_by(&self, subject: &str) -> Self {
        let origin = self.origin().revived();
        origin.changed(|new| {
            new.text = format!("{subject} depends on a failed {origin}");
            (new.origin, new.step) = (Some(origin.clone()), None);
        })
    }

    /// The same error, with the origin of `cause` as its origin.
    #[cold]
    pub(crate) fn caused_by(&self, cause: &Self) -> Self {
        self.changed(|new| new.origin = Some(cause.origin().clone()))
    }

    /// Whether this is the first failure of its chain.
    pub(crate) fn is_origin(&self) -> bool {
        self.0.details.origin.is_none()
    }

    /// A new origin with the same text and another kind.
    pub(crate) fn as_kind(&self, kind: ErrorKind) -> Self {
        self.changed(|new| (new.kind, new.origin) = (kind, None))
    }

    /// Whether both errors go back to one failure.
    pub(crate) fn shares_origin(&self, other: &Self) -> bool {
        self.origin_address() == other.origin_address()
    }

    /// A number that identifies the origin for as long as this error lives.
    pub(crate) fn origin_address(&self) -> usize {
        Arc::as_ptr(&self.origin().0.dismissals).addr()
    }

    fn of(details: Details) -> Self {
        Self(Arc::new(Shared {
            details,
            dismissals: Arc::default(),
        }))
    }

    /// A changed copy. The copy of an origin is a new origin, which is dismissed separately.
    fn changed(&self, change: impl FnOnce(&mut Details)) -> Self {
        let mut details = self.0.details.clone();
        change(&mut details);
        Self::of(details)
    }

    /// The error for a panic that was caught.
    #[cold]
    pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let message = (payload.downcast_ref::<String>().map(String::as_str))
            .or(payload.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        let error = Self::new(ErrorKind::Panicked, format_args!("panicked: {message}"));
        // A payload's own `Drop` may panic too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
        error
    }
}

/// Runs a user's code, and turns its panic into an error.
pub(crate) fn catch_panic<T>(code: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(code)).map_err(Error::from_panic)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.details.text)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    /// The origin of a dependent's error, or else the error that a raw command's closure returned.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0.details.origin {
            Some(origin) => Some(origin),
            None => self.0.details.owned_source.as_deref().map(AsRef::as_ref),
        }
    }
}
