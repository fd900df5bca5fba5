//! What an object has on each device that it has been used on.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::evictions::GoneDevice;
use super::inner::DeviceInner;
use crate::error::Result;
use crate::sync::Mutex;

/// The id of no device.
const VACANT: u32 = u32::MAX;

/// A list whose nodes stay in place, so a look-up takes no lock. The first entry is usually the
/// object's own device. An entry can be taken out once its device is gone, and its node is used again.
pub(crate) struct PerDevice<T> {
    first: Link<T>,
    /// This is held while an entry is added or removed, or read without its device.
    editing: Mutex<()>,
}

type Link<T> = OnceLock<Box<Node<T>>>;

struct Node<T> {
    device: AtomicU32,
    /// This is written only under `editing`, and only while `device` is vacant or names a device
    /// that is gone.
    value: UnsafeCell<Option<T>>,
    next: Link<T>,
}

// SAFETY: a value is shared only while nobody can write it, and may be taken out by any thread.
unsafe impl<T: Send + Sync> Sync for Node<T> {}

impl<T> Default for PerDevice<T> {
    fn default() -> Self {
        Self {
            first: OnceLock::new(),
            editing: Mutex::default(),
        }
    }
}

impl<T> PerDevice<T> {
    fn find(&self, device: u32) -> Option<&Node<T>> {
        let mut node = self.first.get()?;
        while node.device.load(Acquire) != device {
            node = node.next.get()?;
        }
        Some(node)
    }

    pub fn get<'a>(&'a self, device: &'a DeviceInner) -> Option<&'a T> {
        // SAFETY: the device is not gone while it is borrowed, so nobody writes its entry.
        unsafe { &*self.find(device.id)?.value.get() }.as_ref()
    }

    /// Looks at the entry of a device that may be gone.
    pub fn with<R>(&self, device: u32, look: impl FnOnce(&T) -> R) -> Option<R> {
        let _editing = self.editing.lock();
        // SAFETY: the lock keeps out every writer.
        let value = unsafe { &*self.find(device)?.value.get() };
        value.as_ref().map(look)
    }

    /// Returns the device's entry, which becomes `value` if there is none.
    pub fn insert<'a>(&'a self, device: &'a DeviceInner, value: T) -> &'a T {
        let _editing = self.editing.lock();
        if let Some(known) = self.get(device) {
            return known;
        }
        let mut link = &self.first;
        let node = loop {
            let node = link.get_or_init(|| {
                Box::new(Node {
                    device: AtomicU32::new(VACANT),
                    value: UnsafeCell::new(None),
                    next: OnceLock::new(),
                })
            });
            if node.device.load(Acquire) == VACANT {
                break node;
            }
            link = &node.next;
        };
        // SAFETY: the lock is held, and nobody looks at the value of a vacant node.
        unsafe { *node.value.get() = Some(value) };
        node.device.store(device.id, Release);
        self.get(device).expect("it has just been added")
    }

    /// Returns the device's entry, which `make` makes if there is none. Several threads may run
    /// their `make` at once, and the first result is kept.
    pub fn get_or_make<'a>(
        &'a self,
        device: &'a DeviceInner,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        match self.get(device) {
            Some(value) => Ok(value),
            None => Ok(self.insert(device, make()?)),
        }
    }

    pub fn take(&self, device: GoneDevice) -> Option<T> {
        let _editing = self.editing.lock();
        let node = self.find(device.id())?;
        node.device.store(VACANT, Release);
        // SAFETY: the lock is held, and every reference to the value has ended with its device.
        unsafe { &mut *node.value.get() }.take()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = T> + use<T> {
        let mut link = std::mem::take(&mut self.first);
        let values = std::iter::from_fn(move || {
            let Node { value, next, .. } = *link.take()?;
            link = next;
            Some(value.into_inner())
        });
        values.flatten()
    }
}
