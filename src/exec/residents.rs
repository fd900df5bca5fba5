//! The objects that have a copy on a site which is not their own, and their eviction once it is gone.
//!
//! Such a copy does not keep its site alive. So a site is gone when nothing is left that could run a
//! command there: no device handle, queue, recording, or object that was made on it.

use std::sync::{Arc, OnceLock, Weak};

use super::heap::Heap;
use super::{Domain, Hub, Site};
use crate::error::Result;
use crate::sync::Mutex;
use crate::ze;

pub(crate) trait Resident: Send + Sync {
    /// Lets go of the copy on `site`, now or once that is safe. This runs on the pool.
    fn evict(self: Arc<Self>, site: GoneSite);
}

/// Proof that the site with this id has been dropped.
#[derive(Clone, Copy)]
pub(crate) struct GoneSite(u32);

impl GoneSite {
    pub fn id(self) -> u32 {
        self.0
    }
}

/// The part of a site that evicts its residents when it is dropped.
#[derive(Default)]
pub(super) struct Residents {
    /// The site's id and hub, once it has a resident.
    site: OnceLock<(u32, &'static Hub)>,
    all: Mutex<Vec<Weak<dyn Resident>>>,
    weak_site: OnceLock<Arc<WeakSite>>,
}

impl Site {
    /// Has `resident` evicted when this site is gone.
    pub fn admit(&self, resident: &Arc<impl Resident + 'static>) {
        self.residents.site.get_or_init(|| (self.id, self.hub()));
        let mut all = self.residents.all.lock();
        if all.len() == all.capacity() {
            all.retain(|resident| resident.strong_count() > 0);
            let living = all.len();
            all.reserve(living);
        }
        all.push(Arc::downgrade(resident) as _);
    }

    pub(super) fn downgrade(self: &Arc<Self>) -> Arc<WeakSite> {
        let weak = self.residents.weak_site.get_or_init(|| {
            Arc::new(WeakSite {
                site: Arc::downgrade(self),
                domain: self.domain.clone(),
                device: self.device.clone(),
                heap: Arc::downgrade(&self.heap),
                successor: OnceLock::new(),
            })
        });
        weak.clone()
    }
}

impl Drop for Residents {
    fn drop(&mut self) {
        let Some(&(id, hub)) = self.site.get() else {
            return;
        };
        let (all, weak_site) = (std::mem::take(&mut *self.all.lock()), self.weak_site.take());
        let evict = async move {
            weak_site.inspect(|site| site.empty_cache());
            (all.iter().filter_map(Weak::upgrade))
                .for_each(|resident| resident.evict(GoneSite(id)));
        };
        hub.spawn(evict).detach();
    }
}

/// What a replica holds of its site. It keeps the context, so the replica's bytes stay within reach.
pub(super) struct WeakSite {
    site: Weak<Site>,
    pub domain: Arc<Domain>,
    device: Arc<ze::Device>,
    heap: Weak<Heap>,
    successor: OnceLock<Arc<Site>>,
}

impl WeakSite {
    /// The site, or once that is gone another of the same device and context, which has another id
    /// and serves only for transfers. Only for the pool.
    pub fn for_transfers(&self) -> Result<Arc<Site>> {
        if let Some(site) = (self.site.upgrade()).or_else(|| self.successor.get().cloned()) {
            return Ok(site);
        }
        let opened = Site::open(&self.domain, self.device.clone())
            .inspect_err(|error| self.domain.health.notice(error))?;
        Ok(self.successor.get_or_init(|| opened).clone())
    }

    /// Frees the memory that the site keeps for reuse.
    pub fn empty_cache(&self) {
        self.heap.upgrade().inspect(|heap| heap.evict_all());
    }
}
