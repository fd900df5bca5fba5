//! Contexts: the scope in which objects can be mixed (C28), and the unit that is lost (C14).

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::device::Device;
use super::health::{Cause, Health};
use super::instance::{Children, Header, Instance, Kind, Roster};
use super::lane::Lane;
use super::printing::Printer;
use super::{Result, error, require};
use crate::engine::Priority;

#[repr(C)]
pub struct Context {
    pub header: Header,
    /// Never empty.
    pub devices: Vec<Arc<Device>>,
    pub health: Arc<Health>,
    /// Set on a lost context once a newer one has brought its device back.
    superseded: AtomicBool,
    pub lanes: Roster<Lane>,
    pub printers: Roster<Printer>,
    children: Children,
}

impl Context {
    pub fn new(instance: &'static Instance, devices: Vec<Arc<Device>>) -> Result<Arc<Self>> {
        for device in &devices {
            instance.engine.status(device.physical())?;
        }
        for older in instance.contexts.members() {
            if devices.iter().any(|device| older.was_lost_by(device)) && older.health.is_noticed() {
                older.superseded.store(true, SeqCst);
            }
        }
        let context = Arc::new(Self {
            header: Header::new(Kind::Context, instance),
            devices,
            health: Arc::default(),
            superseded: AtomicBool::new(false),
            lanes: Roster::default(),
            printers: Roster::default(),
            children: Children::default(),
        });
        instance.contexts.add(&context);
        // Intel's driver makes the context, but its engines are those that hung (C14).
        if let Some(lost) =
            (context.devices.iter()).find(|device| device.family.loss.get().is_some())
        {
            context.hang(lost);
        }
        Ok(context)
    }

    pub fn destroy(&self) -> Result {
        let instance = self.header.instance;
        let left = self.children.count();
        require!(left == 0 || !instance.strict(); C42: HANDLE_OBJECT_IN_USE,
            "{left} objects or allocations of the context are not destroyed yet");
        if left > 0 {
            instance.memory.free_all_of(self);
        }
        Ok(())
    }

    pub fn has(&self, device: &Device) -> bool {
        self.devices.iter().any(|own| own.is_related_to(device))
    }

    pub fn require_device(&self, device: &Device) -> Result {
        require!(self.has(device); C28: INVALID_ARGUMENT, "the device is not one of the context's");
        Ok(())
    }

    /// Registers a new object of this context.
    pub fn adopt(self: &Arc<Self>) -> Result<Parent> {
        self.health.check()?;
        self.children.add();
        Ok(Parent(self.clone()))
    }

    pub fn lane(&self, device: &Arc<Device>, priority: Priority, owner: Kind) -> Result<Arc<Lane>> {
        let lane = Lane::new(device, &self.health, priority, owner)?;
        self.lanes.add(&lane);
        Ok(lane)
    }

    /// Blocks until all that was appended so far has finished, on one device or on all.
    pub fn synchronize(&self, device: Option<&Device>) -> Result {
        for lane in self.lanes.members() {
            if device.is_none_or(|device| device.is_related_to(&lane.device)) {
                lane.synchronize(None)?;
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
        for lane in self.lanes.members() {
            lane.wind_down();
        }
        self.health.hang(Cause {
            device: device.family.index,
            text: "a test stopped it".into(),
        });
    }

    /// Makes every call fail, if the context hangs.
    pub fn look_for_hang(&self) {
        self.health.look_for_hang();
        for lane in self.lanes.members() {
            lane.interrupt();
        }
    }

    fn was_lost_by(&self, device: &Device) -> bool {
        let cause = self.health.cause();
        cause.is_some_and(|cause| cause.device == device.family.index)
    }
}

/// A device that a test has lost stays so. One on which a command failed to start is lost while
/// that command's context is neither destroyed nor replaced.
pub fn device_status(device: &Device) -> Result {
    let instance = device.header.instance;
    instance.engine.status(device.physical())?;
    let loss = device.family.loss.get();
    if loss == Some(&Loss::OnTile) && device.root.is_none() {
        return Ok(());
    }
    let mut status = match loss {
        Some(_) => Err(error!(DEVICE_LOST, "the device is lost: a test stopped it")),
        None => Ok(()),
    };
    for context in instance.contexts.members() {
        let gone = context.header.is_destroyed() || context.superseded.load(SeqCst);
        if !gone && context.was_lost_by(device) {
            context.look_for_hang();
            status = context.health.check();
        }
    }
    status
}

/// Whether a simulated failure shows in every call, or only to those that look for it (C13).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    Loud,
    Silent,
    /// Silent, and hidden from the status of the root device too.
    OnTile,
}

/// Simulates the failure of one device, or of all.
pub fn lose(instance: &Instance, device: Option<&Device>, loss: Loss) {
    let mark = |device: &Device| _ = device.family.loss.set(loss);
    device.into_iter().for_each(mark);
    for context in instance.contexts.members() {
        if device.is_none() {
            context.devices.iter().for_each(|device| mark(device));
        }
        if device.is_none_or(|device| context.has(device)) {
            context.hang(device.unwrap_or(&context.devices[0]));
            if loss == Loss::Loud {
                context.look_for_hang();
            }
        }
    }
}

/// The context of an object, which counts as one of its children until [`Parent::leave`].
pub struct Parent(Arc<Context>);

impl Parent {
    pub fn leave(&self) {
        self.children.remove();
    }

    #[inline]
    pub fn is(&self, context: &Context) -> bool {
        std::ptr::eq(&*self.0, context)
    }

    /// Whether its object may be used in `context`. Only strict mode keeps contexts apart, since
    /// Intel's driver does not, and Intel's own tests mix them.
    #[inline]
    pub fn serves(&self, context: &Context) -> bool {
        self.is(context) || !self.header.instance.strict()
    }
}

impl Deref for Parent {
    type Target = Arc<Context>;

    #[inline]
    fn deref(&self) -> &Arc<Context> {
        &self.0
    }
}
