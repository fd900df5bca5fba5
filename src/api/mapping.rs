//! Lending a buffer's bytes to the host.
//!
//! A [`Claim`] enters the hazards when it is made, like an enqueue, and from then on keeps out the
//! commands that would conflict. It has only to wait for those that came before it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::Event;
use crate::epoch::Epoch;
use crate::error::Result;
use crate::memory::{Labels, Migrations, Overwritten, Region, repair};
use crate::rt;
use crate::sched::{
    Access, Dependencies, Dependency, HostSignal, Inspection, Mapping, Place, Promise, Touch,
};
use crate::ze::{Address, Memory};

/// Bytes that somebody other than a command is using.
pub(super) struct HostAccess {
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

/// Makes a request a user of its bytes until it is dropped, so that the damage which the request has
/// to heed is kept, and no writer overtakes a repair that it has started.
struct Presence(Option<Promise>);

impl Drop for Presence {
    fn drop(&mut self) {
        match self.0.take() {
            Some(promise) if !rt::is_forked() => drop(promise.resolve(Ok(()))),
            promise => std::mem::forget(promise),
        }
    }
}

impl HostAccess {
    /// Claims `region`, and resolves once its newest bytes are at `place` and undisturbed.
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
            let granted = rt::unless_exiting(granted).await.flatten();
            granted.map_err(|error| {
                error.during(format_args!(
                    "mapping of {} bytes{}",
                    region.len(),
                    Labels(region.used(access).as_slice())
                ))
            })
        }
    }

    fn for_host(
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
        rt::check_process()?;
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
            Migrations::default().add(&mut found, allocation, &allocation.home);
            claim.mapping = Some(entered?);
        }
        // Another request uses no device, and nothing says that its future will be polled.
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
            let mut event = Event::of(point.clone());
            std::future::poll_fn(|cx| event.poll_complete(cx)).await?;
            // A command of a lost context still stands for those that it was to follow.
            point.passed().await;
            if point.is_lost() {
                allocation.leak();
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
            let result = repair(&allocation, &allocation.home, range, place).await;
            drop(presence);
            promise.resolve(result);
        };
        platform.spawn(bring).detach();
        repaired.passed().await;
        repaired.result().map_err(|error| error.inherited())
    }

    /// Its bytes as elements, for which a buffer's are aligned.
    fn elements<T>(&self) -> NonNull<[T]> {
        let start = NonNull::new(self.address.0.cast()).unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, self.region.len() / size_of::<T>())
    }
}

impl Drop for HostAccess {
    fn drop(&mut self) {
        if let Some(mapping) = self.mapping.as_ref().filter(|_| !rt::is_forked()) {
            self.region.allocation.unmap(mapping, self.place);
        }
    }
}

/// A buffer's elements, lent to the host to read. See [`Buffer::map`](crate::Buffer::map).
///
/// They can't be kept past the guard:
///
/// ```compile_fail,E0505
/// fn keep(guard: async_ze::Mapped<u32>) -> u32 {
///     let elements: &[u32] = &guard;
///     drop(guard);
///     elements[0]
/// }
/// ```
pub struct Mapped<T> {
    claim: HostAccess,
    element: PhantomData<fn() -> T>,
}

/// A buffer's elements, lent to the host to change. See [`Buffer::map_mut`](crate::Buffer::map_mut).
///
/// ```
/// # use async_ze::{Device, Memory};
/// # futures::executor::block_on(async {
/// let device = Device::best()?;
/// let buffer = device.alloc_in::<u16>(Memory::Host, 3).await?;
/// buffer.map_mut().await?[1] = 7;
/// assert_eq!(device.queue()?.read(&buffer).await?, [0, 7, 0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
pub struct MappedMut<T>(Mapped<T>);

impl<T: Pod> Mapped<T> {
    pub(super) fn new(region: &Region) -> impl Future<Output = Result<Self>> + Send + use<T> {
        let claim = HostAccess::for_host(region, Access::Read);
        async {
            Ok(Self {
                claim: claim.await?,
                element: PhantomData,
            })
        }
    }
}

impl<T: Pod> MappedMut<T> {
    pub(super) fn new(region: &Region) -> impl Future<Output = Result<Self>> + Send + use<T> {
        let claim = HostAccess::for_host(region, Access::Update);
        async {
            Ok(Self(Mapped {
                claim: claim.await?,
                element: PhantomData,
            }))
        }
    }
}

impl<T: Pod> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the claim keeps the bytes alive, initialised and host-visible, and keeps out every
        // other writer. Any bytes are a `Pod`.
        unsafe { self.claim.elements().as_ref() }
    }
}

impl<T: Pod> Deref for MappedMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> DerefMut for MappedMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `Mapped`, and this claim keeps out every reader too.
        unsafe { self.0.claim.elements().as_mut() }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Mapped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for MappedMut<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
