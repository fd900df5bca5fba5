//! Contexts. A command's objects all belong to one (C28: contexts do not mix), and a lost device
//! ends one as a whole (C14: a loss ends the context and all that is in it).

mod loss;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

pub use self::loss::{device_status, lose};
use super::device::{Cause, Device, Health};
use super::driver::Driver;
use super::instance::{ChildCount, Header, Instance, Kind, WeakList};
use super::memory::{AllocationRequest, ContextId};
use super::printing::Printer;
use super::stream::CommandStream;
use super::{Result, require};
use crate::engine::{Address, Priority};

/// The contexts of each driver, by the address of its [`Instance`], which is never freed.
static CONTEXTS: Mutex<BTreeMap<usize, Arc<WeakList<Context>>>> = Mutex::new(BTreeMap::new());

#[repr(C)]
pub struct Context {
    pub header: Header,
    pub id: ContextId,
    pub driver: Arc<Driver>,
    /// The context's devices. There is at least one.
    pub devices: Vec<Arc<Device>>,
    pub health: Arc<Health>,
    /// Set on a lost context once a newer context has its device. The loss then no longer shows in
    /// the device's status.
    superseded: AtomicBool,
    pub streams: WeakList<CommandStream>,
    pub printers: WeakList<Printer>,
    children: ChildCount,
}

impl Context {
    pub fn new(driver: &Arc<Driver>, devices: Vec<Arc<Device>>) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let instance = driver.header.instance;
        for device in &devices {
            instance.engine.status(device.physical())?;
        }
        for older in Self::all(instance).members() {
            if devices.iter().any(|device| older.was_lost_by(device)) && older.health.is_noticed() {
                older.superseded.store(true, SeqCst);
            }
        }
        let context = Arc::new(Self {
            header: Header::new(Kind::Context, instance),
            id: ContextId(NEXT_ID.fetch_add(1, SeqCst)),
            driver: driver.clone(),
            devices,
            health: Arc::default(),
            superseded: AtomicBool::new(false),
            streams: WeakList::default(),
            printers: WeakList::default(),
            children: ChildCount::default(),
        });
        Self::all(instance).add(&context);
        // A new context on a lost device is made, and hangs too (C14: Intel's engines stay banned
        // after a hang).
        if let Some(lost) =
            (context.devices.iter()).find(|device| device.family.loss.get().is_some())
        {
            context.hang(lost);
        }
        Ok(context)
    }

    /// The contexts of one driver.
    pub fn all(instance: &Instance) -> Arc<WeakList<Self>> {
        let address = std::ptr::from_ref(instance).addr();
        CONTEXTS.lock().entry(address).or_default().clone()
    }

    pub fn destroy(&self) -> Result {
        let allocations = self.driver.memory.allocations_of(self.id);
        let left = self.children.count() + allocations.len();
        require!(left == 0 || !self.header.instance.strict(); C42: HANDLE_OBJECT_IN_USE,
            "{left} objects or allocations of the context are not destroyed yet");
        // A free can fail only if another thread has just freed the same allocation.
        allocations.into_iter().for_each(|at| _ = self.free(at));
        Ok(())
    }

    pub fn allocate(&self, request: &AllocationRequest<'_>) -> Result<Address> {
        let device = request.device.unwrap_or(&self.devices[0]);
        self.health.check()?;
        self.require_device(device)?;
        self.driver.memory.allocate(self.id, device, request)
    }

    pub fn free(&self, start: Address) -> Result {
        (self.driver.memory).free(self.header.instance, self.id, start)
    }

    pub fn has(&self, device: &Device) -> bool {
        self.devices.iter().any(|own| own.is_related_to(device))
    }

    pub fn require_device(&self, device: &Device) -> Result {
        require!(self.has(device); C28: INVALID_ARGUMENT, "the device is not one of the context's");
        Ok(())
    }

    /// Registers a new object of this context.
    pub fn add_child(self: &Arc<Self>) -> Result<ContextRef> {
        self.health.check()?;
        self.children.add();
        Ok(ContextRef(self.clone()))
    }

    pub fn stream(
        &self,
        device: &Arc<Device>,
        priority: Priority,
        owner: Kind,
    ) -> Result<Arc<CommandStream>> {
        let stream = CommandStream::new(device, &self.health, priority, owner)?;
        self.streams.add(&stream);
        Ok(stream)
    }

    /// Blocks until all that was appended so far has finished, on one device or on all.
    pub fn synchronize(&self, device: Option<&Device>) -> Result {
        for stream in self.streams.members() {
            if device.is_none_or(|device| device.is_related_to(&stream.device)) {
                stream.synchronize(None)?;
            }
        }
        self.print();
        Ok(())
    }

    /// Completes the output of all launches that have finished.
    pub fn print(&self) {
        for printer in self.printers.members() {
            printer.flush();
        }
    }

    /// Lets the commands that have started end, and starts no other.
    pub fn hang(&self, device: &Device) {
        self.health.stop();
        for stream in self.streams.members() {
            stream.drain_and_cancel();
        }
        self.health.hang(Cause {
            device: device.family.index,
            text: "a test stopped it".into(),
        });
    }

    /// Turns a hang, if there is one, into a loss that every call reports, and wakes the threads
    /// that wait.
    pub fn detect_hang(&self) {
        self.health.detect_hang();
        for stream in self.streams.members() {
            stream.interrupt();
        }
    }

    fn was_lost_by(&self, device: &Device) -> bool {
        let cause = self.health.cause();
        cause.is_some_and(|cause| cause.device == device.family.index)
    }
}

/// An object's reference to its context. The object counts as one of the context's children until
/// [`ContextRef::release`].
pub struct ContextRef(Arc<Context>);

impl ContextRef {
    pub fn release(&self) {
        self.children.remove();
    }

    pub fn is(&self, context: &Context) -> bool {
        std::ptr::eq(&*self.0, context)
    }

    /// Whether the object may be used in `context`. Only strict mode keeps contexts apart, since
    /// Intel's driver does not, and Intel's own tests mix them.
    pub fn serves(&self, context: &Context) -> bool {
        self.is(context) || !self.header.instance.strict()
    }
}

impl Deref for ContextRef {
    type Target = Arc<Context>;

    fn deref(&self) -> &Arc<Context> {
        &self.0
    }
}
