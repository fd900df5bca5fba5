//! Lending a buffer's bytes to the host, for a mapping or a raw pointer.
//!
//! A [`HostAccess`] enters the hazards when it is made, as an enqueue does. From then on it keeps out
//! conflicting commands, so it has only to wait for those that came before it.

use std::ptr::NonNull;
use std::sync::Arc;

use super::allocation::{Migrations, Overwritten, repair};
use super::region::Region;
use super::uses::Labels;
use crate::epoch::Epoch;
use crate::error::Result;
use crate::process;
use crate::rt;
use crate::sched::{
    Access, Dependencies, Dependency, HostSignal, Inspection, Mapping, Place, Promise, Touch,
};
use crate::ze::{Address, Memory};

/// A claim on bytes by somebody other than a command.
pub(crate) struct HostAccess {
    region: Region,
    /// `None` for an empty region.
    mapping: Option<Mapping>,
    place: Place,
    /// Null until the claim is granted, and for an empty region.
    pub address: Address,
}

/// A claim that has not been granted yet.
struct Request {
    access: Access,
    epoch: Epoch,
    dependencies: Dependencies,
    presence: Arc<Presence>,
}

/// Keeps a request in the hazards as a reader until this is dropped. That preserves the poison which
/// the request has to check, and keeps writers from overtaking a repair that the request has started.
struct Presence(Option<Promise>);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.take().map(|promise| promise.resolve(Ok(())));
    }
}

impl HostAccess {
    /// Claims `region`, and resolves once its newest bytes are at `place` and no conflicting
    /// command uses them.
    pub fn new(
        region: &Region,
        access: Access,
        place: Place,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let (claimed, region) = (Self::enter(region, access, place), region.clone());
        async move {
            let granted = async {
                let (mut claim, request) = claimed?;
                claim.wait(request).await.map(|()| claim)
            };
            let granted = rt::unless_stopped(granted).await.flatten();
            granted.map_err(|error| {
                error.during(format_args!(
                    "mapping of {} bytes{}",
                    region.len(),
                    Labels(region.used(access).as_slice())
                ))
            })
        }
    }

    /// Claims `region` at a place that the host can read.
    pub fn for_host(
        region: &Region,
        access: Access,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let allocation = &region.allocation;
        let place = if allocation.memory() == Memory::Device {
            Place::HostCopy
        } else {
            allocation.place(&allocation.home)
        };
        Self::new(region, access, place)
    }

    fn enter(region: &Region, access: Access, place: Place) -> Result<(Self, Request)> {
        process::check()?;
        let mut claim = Self {
            region: region.clone(),
            mapping: None,
            place,
            address: Address::default(),
        };
        let (Region { allocation, range }, mut found) = (region, Inspection::default());
        let (promise, mut epoch) = (Promise::new(HostSignal::Mapping), Epoch::default());
        let (user, presence) = (promise.point().clone(), Arc::new(Presence(Some(promise))));
        if !range.is_empty() {
            let bars_devices = allocation.memory() == Memory::Shared
                && !allocation.home.info().memory.has_concurrent_sharing;
            let mapping = Mapping {
                range: range.clone(),
                exclusive: access.writes(),
                bars_devices,
            };
            let entered = allocation.with_hazards(|hazards| {
                hazards.inspect(
                    range,
                    &Touch {
                        access,
                        place,
                        queue: None,
                    },
                    &mut found,
                )?;
                if bars_devices {
                    hazards.quiesce(place, &mut found);
                }
                let range = mapping.reach(allocation.len);
                hazards.record(&range, (Access::Read, place), &user, |_, _| ());
                hazards.map(mapping.clone());
                epoch = Epoch::now();
                Ok(mapping)
            });
            // SAFETY: the allocation's hazards have found the migrations.
            unsafe { Migrations::default().add(&mut found, allocation, &allocation.home) };
            claim.mapping = Some(entered?);
        }
        // A request never waits for another request, whose future may never be polled. That is safe,
        // because a request uses no device.
        let mut dependencies = found.dependencies;
        dependencies.retain(|dependency| {
            !matches!(
                dependency.point.resolution(),
                Some((HostSignal::Mapping, _))
            )
        });
        let request = Request {
            access,
            epoch,
            dependencies,
            presence,
        };
        Ok((claim, request))
    }

    async fn wait(&mut self, request: Request) -> Result<()> {
        let (Region { allocation, range }, Some(mapping)) = (&self.region, &self.mapping) else {
            return Ok(());
        };
        let (place, epoch) = (self.place, request.epoch);
        for Dependency {
            point,
            propagates_failure,
        } in &request.dependencies
        {
            let mut wait = point.clone().awaited(None);
            std::future::poll_fn(|cx| rt::poll_for_user(&mut wait, cx)).await?;
            // A lost command completes early, while the commands that it was to follow may still run.
            point.passed().await;
            if point.is_lost() {
                allocation.leak_where_lost();
            }
            if *propagates_failure {
                point.result().map_err(|error| error.inherited())?;
            }
        }
        if request.access.reads()
            && let Some(origin) = allocation.poison_on(range, epoch).standing(epoch)
        {
            return Err(origin.inherited());
        }
        self.repair(mapping, &request).await?;
        self.address = match place {
            Place::HostCopy => allocation.host_copy()?.plus(range.start),
            _ => allocation
                .home
                .check()
                .map(|()| self.region.address(&allocation.home))?,
        };
        allocation.set_on_host(true);
        if mapping.exclusive {
            allocation.with_hazards(|hazards| hazards.record_host_write(range, place));
            let mut overwritten = Overwritten::default();
            overwritten.take_corrections(allocation, range);
            overwritten.take_poison(allocation, range, epoch);
        }
        drop(request);
        allocation.tidy();
        Ok(())
    }

    /// Has the pool bring the bytes that a failure has left elsewhere, if there are any.
    async fn repair(&self, mapping: &Mapping, request: &Request) -> Result<()> {
        let (allocation, place) = (self.region.allocation.clone(), self.place);
        let range = mapping.reach(allocation.len);
        if allocation.missing_at(&range, place, &[place]).is_empty() {
            return Ok(());
        }
        let (promise, presence) = (
            Promise::new(HostSignal::Migration),
            request.presence.clone(),
        );
        let (repaired, platform) = (promise.point().clone(), allocation.home.platform());
        let bring = async move {
            // SAFETY: the request has waited for the earlier writers, its presence holds back later ones,
            // and the task is never cancelled.
            let result = unsafe { repair(&allocation, &allocation.home, range, place) }.await;
            drop(presence);
            promise.resolve(result);
        };
        platform.spawn(bring).detach();
        repaired.passed().await;
        repaired.result().map_err(|error| error.inherited())
    }

    /// The claimed bytes as elements. A `Buffer<T>` is always aligned for `T`.
    pub fn elements<T>(&self) -> NonNull<[T]> {
        let start = NonNull::new(self.address.0.cast()).unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, self.region.len() / size_of::<T>())
    }
}

impl Drop for HostAccess {
    fn drop(&mut self) {
        if let Some(mapping) = &self.mapping {
            self.region.allocation.unmap(mapping, self.place);
        }
    }
}
