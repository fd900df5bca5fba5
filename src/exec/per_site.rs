//! What an object has on each device that it has been used on.

use std::sync::OnceLock;

use crate::error::Result;

/// A list that only grows, so a look-up takes no lock. The first entry is the object's own device.
pub(crate) struct PerSite<T> {
    first: Link<T>,
}

type Link<T> = OnceLock<Box<Node<T>>>;

struct Node<T> {
    site: u32,
    value: T,
    next: Link<T>,
}

impl<T> Default for PerSite<T> {
    fn default() -> Self {
        Self {
            first: OnceLock::new(),
        }
    }
}

impl<T> PerSite<T> {
    #[inline]
    pub fn get(&self, site: u32) -> Option<&T> {
        let mut node = self.first.get()?;
        while node.site != site {
            node = node.next.get()?;
        }
        Some(&node.value)
    }

    /// The site's entry, which is `value` unless there is one already.
    pub fn insert(&self, site: u32, value: T) -> &T {
        let mut new = Some(Box::new(Node {
            site,
            value,
            next: OnceLock::new(),
        }));
        let mut link = &self.first;
        loop {
            let node =
                link.get_or_init(|| new.take().expect("the first empty link ends the search"));
            if node.site == site {
                return &node.value;
            }
            link = &node.next;
        }
    }

    /// The site's entry, made by `make` if there is none. Nobody waits for another's `make`, so
    /// several may run, and the first result is kept.
    pub fn get_or_make(&self, site: u32, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.get(site) {
            Some(value) => Ok(value),
            None => Ok(self.insert(site, make()?)),
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = T> + use<T> {
        let mut link = std::mem::take(&mut self.first);
        std::iter::from_fn(move || {
            let Node { value, next, .. } = *link.take()?;
            link = next;
            Some(value)
        })
    }
}
