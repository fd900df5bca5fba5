//! The header that every object starts with, and how objects keep track of each other.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Instance;
use super::kind::Kind;

/// The first field of every object that has a handle.
#[repr(C)]
pub struct Header {
    /// [`Kind::tag`], or [`Header::DESTROYED`].
    pub tag: AtomicU32,
    pub instance: &'static Instance,
    /// The calls now under way on the handle. Only strict mode counts them.
    pub claims: AtomicU64,
}

impl Header {
    pub const DESTROYED: u32 = 0x5a45_7aff;

    pub fn new(kind: Kind, instance: &'static Instance) -> Self {
        Self {
            tag: AtomicU32::new(kind.tag()),
            instance,
            claims: AtomicU64::new(0),
        }
    }

    pub fn is_destroyed(&self) -> bool {
        self.tag.load(Relaxed) == Self::DESTROYED
    }
}

/// A list of objects that does not keep them alive.
pub struct WeakList<T>(Mutex<Vec<Weak<T>>>);

impl<T> Default for WeakList<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> WeakList<T> {
    pub fn add(&self, member: &Arc<T>) {
        let mut members = self.0.lock();
        if members.len() == members.capacity() {
            members.retain(|member| member.strong_count() > 0);
            // Reserving as many again keeps the cost of pruning constant for each member.
            let len = members.len();
            members.reserve(len);
        }
        members.push(Arc::downgrade(member));
    }

    pub fn members(&self) -> Vec<Arc<T>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// Counts the live objects that were made from a parent (C42: they are destroyed before their
/// parent).
#[derive(Default)]
pub struct ChildCount(AtomicUsize);

impl ChildCount {
    pub fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn remove(&self) {
        self.0.fetch_sub(1, Relaxed);
    }

    pub fn count(&self) -> usize {
        self.0.load(Relaxed)
    }
}
