//! Handles as arguments. Each call claims its handles, so that strict mode sees calls that overlap
//! (C4: one thread at a time may change or destroy an object).
//!
//! A handle is an `Arc` of its object, turned into a pointer, so it points at the object's
//! [`Header`]. Strict mode keeps the headers of the latest destroyed objects readable.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Arc, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Argument, Array, Out};
use crate::api::call::ApiCall;
use crate::model::context::Context;
use crate::model::device::Device;
use crate::model::driver::Driver;
use crate::model::event::{Event, EventPool};
use crate::model::image::{Image, Sampler};
use crate::model::instance::{Header, Instance, Kind};
use crate::model::list::List;
use crate::model::program::{BuildLog, Kernel, Module};
use crate::model::queue::{Fence, Queue};
use crate::model::{Result, require};

/// How many destroyed objects strict mode can still recognise.
const TOMBSTONES: usize = 4096;

/// An object that has a handle.
///
/// # Safety
///
/// The type starts with a [`Header`] that was made for `KIND`.
pub unsafe trait Object: Any + Send + Sync + Sized {
    type Handle: Copy + Default;
    const KIND: Kind;

    fn header(&self) -> &Header;
    fn pointer(handle: Self::Handle) -> *mut c_void;
    /// The object's handle. Only [`publish`] gives the caller ownership of one.
    fn handle(this: &Arc<Self>) -> Self::Handle;
}

macro_rules! objects {
    ($($object:ident: $handle:ident,)*) => {$(
        const _: () = assert!(std::mem::offset_of!($object, header) == 0);

        // SAFETY: the offset is asserted above, and each constructor names its own kind.
        unsafe impl Object for $object {
            type Handle = $handle;
            const KIND: Kind = Kind::$object;

            fn header(&self) -> &Header {
                &self.header
            }

            fn pointer(handle: $handle) -> *mut c_void {
                handle.0
            }

            fn handle(this: &Arc<Self>) -> $handle {
                $handle(Arc::as_ptr(this).cast_mut().cast())
            }
        }
    )*};
}

objects! {
    Driver: ze_driver_handle_t,
    Device: ze_device_handle_t,
    Context: ze_context_handle_t,
    Queue: ze_command_queue_handle_t,
    Fence: ze_fence_handle_t,
    List: ze_command_list_handle_t,
    EventPool: ze_event_pool_handle_t,
    Event: ze_event_handle_t,
    Image: ze_image_handle_t,
    Sampler: ze_sampler_handle_t,
    Module: ze_module_handle_t,
    BuildLog: ze_module_build_log_handle_t,
    Kernel: ze_kernel_handle_t,
}

/// Hands a new object to the caller, whose handle owns it until it is destroyed.
pub fn publish<T: Object>(object: Arc<T>, out: Out<T::Handle>) -> Result {
    object.header().instance.created(T::KIND);
    out.set(T::handle(&ManuallyDrop::new(object)))
}

/// # Safety
///
/// The pointer is null or a handle of this driver.
pub unsafe fn instance(handle: *mut c_void) -> Option<&'static Instance> {
    // SAFETY: every handle points at a header.
    let header = unsafe { handle.cast::<Header>().as_ref() }?;
    // A pointer whose tag is not one of the driver's is no handle, so its instance is not read.
    (header.tag.load(Relaxed) | 0xff == Header::DESTROYED).then_some(header.instance)
}

/// A handle that the caller keeps alive during the call.
#[repr(transparent)]
pub struct Live<T>(ManuallyDrop<Arc<T>>);

impl<T: Object> Live<T> {
    /// # Safety
    ///
    /// The handle is null or one of this driver's, and nobody destroys it while the result lives.
    #[inline]
    pub unsafe fn of(handle: T::Handle, name: &str, owner: Option<&Instance>) -> Result<Self> {
        let pointer = T::pointer(handle);
        require!(!pointer.is_null(); C44: INVALID_NULL_HANDLE, "{name} is null");
        // SAFETY: every handle points at a header.
        let header = unsafe { &*pointer.cast::<Header>() };
        if header.tag.load(Relaxed) != T::KIND.tag() {
            require!(!header.is_destroyed(); C42: INVALID_ARGUMENT, "{name} was destroyed");
            return Err(crate::model::error!(C44: INVALID_ARGUMENT,
                "{name} is not the handle of a {:?}", T::KIND));
        }
        require!(owner.is_some_and(|owner| std::ptr::eq(owner, header.instance));
            C28: INVALID_ARGUMENT, "{name} belongs to another driver");
        // SAFETY: the tag shows that this is a live `Arc<T>`, whose count is left as it is.
        Ok(Self(ManuallyDrop::new(unsafe {
            Arc::from_raw(pointer.cast())
        })))
    }
}

impl<T> Deref for Live<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

/// The ways to hold a handle. Each counts in its own 16 bits of [`Header::claims`].
const USE: u64 = 1;
const READ: u64 = 1 << 16;
const WRITE: u64 = 1 << 32;
const DESTROY: u64 = 1 << 48;

/// A handle that a call has claimed. Strict mode checks the claim against those of other threads.
pub struct Claimed<T: Object, const CLAIM: u64> {
    object: Live<T>,
    counted: bool,
}

/// A handle that any other call but a destroy may share.
pub type Shared<T> = Claimed<T, USE>;
/// A handle whose state the call copies. No other call may change the object meanwhile.
pub type Reading<T> = Claimed<T, READ>;
/// A handle that the call changes.
pub type Exclusive<T> = Claimed<T, WRITE>;
/// A handle that the call destroys.
pub type Destroying<T> = Claimed<T, DESTROY>;

impl<T: Object, const CLAIM: u64> Claimed<T, CLAIM> {
    #[inline]
    fn claim(object: Live<T>, name: &str) -> Result<Self> {
        let counted = object.header().instance.strict();
        let this = Self { object, counted };
        if counted {
            this.count(name)?;
        }
        Ok(this)
    }

    /// Counts the claim, and checks it against those of other calls.
    #[cold]
    fn count(&self, name: &str) -> Result {
        let others = self.header().claims.fetch_add(CLAIM, AcqRel);
        let conflicts = match CLAIM {
            USE => DESTROY,
            READ => WRITE | DESTROY,
            WRITE => READ | WRITE | DESTROY,
            _ => USE | READ | WRITE | DESTROY,
        };
        let holds = |claims: u64| others & (claims * 0xffff) != 0;
        let is_changed = CLAIM == READ && holds(WRITE) || CLAIM == WRITE && holds(READ);
        require!(!(is_changed && T::KIND == Kind::Kernel);
                C34: HANDLE_OBJECT_IN_USE, "one thread changes {name} while another appends it");
        require!(!holds(conflicts); C4: HANDLE_OBJECT_IN_USE,
                "another thread is inside a call on {name} that this one must not overlap");
        Ok(())
    }

    /// Claims the handle again, exclusively. This is for a call that changes some objects and only
    /// reads others.
    pub fn exclusive(&self, name: &str) -> Result<Exclusive<T>> {
        // SAFETY: this copy of the `Arc` is never dropped, like the one that it is read from.
        Claimed::claim(unsafe { std::ptr::read(&self.object) }, name)
    }
}

/// A claim on a kernel, and on its module too if the kernel prints (C5: Intel's driver keeps a
/// module's printing kernels in a list that has no lock).
pub struct KernelClaim<const CLAIM: u64> {
    pub kernel: Claimed<Kernel, CLAIM>,
    _module: Option<Reading<Module>>,
}

/// A kernel that the call launches.
pub type Launched = KernelClaim<READ>;
/// A kernel that the call destroys.
pub type DestroyingKernel = KernelClaim<DESTROY>;

impl<const CLAIM: u64> Argument<ze_kernel_handle_t> for KernelClaim<CLAIM> {
    #[inline(always)]
    unsafe fn new(handle: ze_kernel_handle_t, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise, which covers the kernel's module too.
        unsafe {
            let kernel = Claimed::<Kernel, CLAIM>::new(handle, name, call)?;
            let module = (kernel.counted && kernel.code.printer.is_some())
                .then(|| Reading::new(Module::handle(&kernel.code.module), "its module", call));
            Ok(Self {
                kernel,
                _module: module.transpose()?,
            })
        }
    }
}

impl<T: Object> Destroying<T> {
    /// Destroys the object and ends its handle, unless `release` fails.
    pub fn destroy(self, release: impl FnOnce(&T) -> Result) -> Result {
        static DESTROYED: Mutex<VecDeque<Weak<dyn Any + Send + Sync>>> =
            Mutex::new(VecDeque::new());
        release(&self)?;
        // SAFETY: this takes over the count that `publish` left with the handle.
        let object = unsafe { std::ptr::read(&*self.object) };
        drop(self);
        let instance = object.header().instance;
        object.header().tag.store(Header::DESTROYED, Relaxed);
        if instance.strict() {
            let mut destroyed = DESTROYED.lock();
            if destroyed.len() == TOMBSTONES {
                destroyed.pop_front();
            }
            destroyed.push_back(Arc::downgrade(&object) as _);
        }
        drop(object);
        instance.destroyed(T::KIND);
        Ok(())
    }
}

impl<T: Object, const CLAIM: u64> Drop for Claimed<T, CLAIM> {
    fn drop(&mut self) {
        if self.counted {
            self.header().claims.fetch_sub(CLAIM, Release);
        }
    }
}

impl<T: Object, const CLAIM: u64> Deref for Claimed<T, CLAIM> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.object
    }
}

impl<T: Object, const CLAIM: u64> Argument<T::Handle> for Claimed<T, CLAIM> {
    #[inline]
    unsafe fn new(handle: T::Handle, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::claim(unsafe { Live::of(handle, name, call.instance) }?, name)
    }
}

/// A plain [`Live`] handle takes no claim. Appends take their events so, because an event's usage
/// already keeps it from being destroyed.
impl<T: Object> Argument<T::Handle> for Live<T> {
    #[inline]
    unsafe fn new(handle: T::Handle, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::of(handle, name, call.instance) }
    }
}

impl<T: Object> Argument<T::Handle> for Option<Live<T>> {
    #[inline]
    unsafe fn new(handle: T::Handle, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        let live = || unsafe { Live::of(handle, name, call.instance) };
        (!T::pointer(handle).is_null()).then(live).transpose()
    }
}

/// An array of handles, as long as the count before it.
pub struct Handles<T>(SmallVec<[Live<T>; 8]>);

impl<T: Object> Argument<*mut T::Handle> for Handles<T> {
    #[inline(always)]
    unsafe fn new(handles: *mut T::Handle, name: &'static str, call: &ApiCall) -> Result<Self> {
        let mut all = SmallVec::new();
        // SAFETY: the caller's promise.
        unsafe {
            for &handle in &*Array::new(handles.cast_const(), name, call)? {
                all.push(Live::of(handle, name, call.instance)?);
            }
        }
        Ok(Self(all))
    }
}

impl<T> Deref for Handles<T> {
    type Target = [Arc<T>];

    fn deref(&self) -> &[Arc<T>] {
        // SAFETY: a `Live<T>` has the layout of an `Arc<T>`.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }
    }
}

/// Like [`Handles`], but any may be null.
pub struct OptionalHandles<T>(pub Vec<Option<Arc<T>>>);

impl<T: Object> Argument<*mut T::Handle> for OptionalHandles<T> {
    unsafe fn new(handles: *mut T::Handle, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        let handles = unsafe { Array::new(handles.cast_const(), name, call) }?;
        let objects = handles.iter().map(|&handle| {
            // SAFETY: the caller's promise.
            let live = unsafe { Option::<Live<T>>::new(handle, name, call) }?;
            Ok(live.as_deref().cloned())
        });
        objects.collect::<Result<_>>().map(Self)
    }
}
