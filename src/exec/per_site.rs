//! What an object has on each device that it has been used on.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{GoneSite, Site};
use crate::error::Result;
use crate::sync::Mutex;

/// The id of no site.
const VACANT: u32 = u32::MAX;

/// A list whose nodes stay in place, so a look-up takes no lock. The first entry is usually the
/// object's own device. An entry can be taken out once its site is gone, and its node is used again.
pub(crate) struct PerSite<T> {
    first: Link<T>,
    /// Held while an entry is added or removed, or read without its site.
    editing: Mutex<()>,
}

type Link<T> = OnceLock<Box<Node<T>>>;

struct Node<T> {
    site: AtomicU32,
    /// Written only under `editing`, while `site` is vacant or names a site that is gone.
    value: UnsafeCell<Option<T>>,
    next: Link<T>,
}

// SAFETY: a value is shared only while nobody can write it, and may be taken out by any thread.
unsafe impl<T: Send + Sync> Sync for Node<T> {}

impl<T> Default for PerSite<T> {
    fn default() -> Self {
        Self {
            first: OnceLock::new(),
            editing: Mutex::default(),
        }
    }
}

impl<T> PerSite<T> {
    #[inline]
    fn find(&self, site: u32) -> Option<&Node<T>> {
        let mut node = self.first.get()?;
        while node.site.load(Acquire) != site {
            node = node.next.get()?;
        }
        Some(node)
    }

    #[inline]
    pub fn get<'a>(&'a self, site: &'a Site) -> Option<&'a T> {
        // SAFETY: the site is not gone while it is borrowed, so nobody writes its entry.
        unsafe { &*self.find(site.id)?.value.get() }.as_ref()
    }

    /// Looks at the entry of a site that may be gone.
    pub fn with<R>(&self, site: u32, look: impl FnOnce(&T) -> R) -> Option<R> {
        let _editing = self.editing.lock();
        // SAFETY: the lock keeps out every writer.
        unsafe { &*self.find(site)?.value.get() }.as_ref().map(look)
    }

    /// The site's entry, which is `value` unless there is one already.
    pub fn insert<'a>(&'a self, site: &'a Site, value: T) -> &'a T {
        let _editing = self.editing.lock();
        if let Some(known) = self.get(site) {
            return known;
        }
        let mut link = &self.first;
        let node = loop {
            let node = link.get_or_init(|| {
                Box::new(Node {
                    site: AtomicU32::new(VACANT),
                    value: UnsafeCell::new(None),
                    next: OnceLock::new(),
                })
            });
            if node.site.load(Acquire) == VACANT {
                break node;
            }
            link = &node.next;
        };
        // SAFETY: the lock is held, and nobody looks at the value of a vacant node.
        unsafe { *node.value.get() = Some(value) };
        node.site.store(site.id, Release);
        self.get(site).expect("it has just been added")
    }

    /// The site's entry, made by `make` if there is none. Nobody waits for another's `make`, so
    /// several may run, and the first result is kept.
    pub fn get_or_make<'a>(
        &'a self,
        site: &'a Site,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        match self.get(site) {
            Some(value) => Ok(value),
            None => Ok(self.insert(site, make()?)),
        }
    }

    pub fn take(&self, site: GoneSite) -> Option<T> {
        let _editing = self.editing.lock();
        let node = self.find(site.id())?;
        node.site.store(VACANT, Release);
        // SAFETY: the lock is held, and every reference to the value has ended with its site.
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
