//! Copying between the host and devices of any context, outside every user's queue.
//!
//! The copies run on the devices' internal queues, and are only for the pool.

use std::sync::Arc;

use level_zero_sys::ze_image_handle_t;

use crate::device::{DeviceInner, PooledBlock};
use crate::error::Result;
use crate::panics::contain_async;
use crate::rt;
use crate::sched::{DeviceOwned, Health, Idle};
use crate::ze::{self, Address, Memory, Order, Rect};

/// Host data passes through pinned memory in pieces of this size.
pub(crate) const CHUNK: usize = 2 << 20;
/// How many pieces of one copy are on their way at once.
const STRIPES: usize = 4;

/// One side of a copy.
#[derive(Clone)]
pub(super) struct End {
    /// The device that has the memory, or `None` for memory that the host can touch.
    pub device: Option<Arc<DeviceInner>>,
    pub address: Address,
}

impl End {
    pub fn plus(&self, bytes: usize) -> Self {
        let (device, address) = (self.device.clone(), self.address.plus(bytes));
        Self { device, address }
    }
}

/// The blocks that a copy passes through, each with the health of its context.
#[derive(Default)]
struct Temporaries(Vec<(DeviceOwned<PooledBlock>, Arc<Health>)>);

impl Temporaries {
    async fn take(&mut self, device: &DeviceInner, memory: Memory, len: usize) -> Result<Address> {
        let block = device.allocator.take(memory, len, 1).await?;
        let address = block.address();
        (self.0).push((DeviceOwned::new(block), device.context.health.clone()));
        Ok(address)
    }

    /// Returns linear memory on the device of an image, or `end` itself if that is on the host.
    async fn linear(&mut self, end: &End, len: usize) -> Result<End> {
        let mut linear = end.clone();
        if let Some(device) = &end.device {
            linear.address = self.take(device, Memory::Device, len).await?;
        }
        Ok(linear)
    }

    /// Gives the blocks back after the copy. If its result is a loss, those of lost contexts leak.
    fn release(self, copied: Result<()>) -> Result<()> {
        for (block, health) in self.0 {
            let proof = Idle::unless_lost(&copied).or_else(|| Idle::unless_lost(&health.check()));
            drop(block.release(proof));
        }
        copied
    }
}

/// Copies `len` bytes of linear memory, or writes zeros if there is no source. Sets `holds_source`
/// if a lost target may still be reading the source.
///
/// # Safety
///
/// Each end has `len` bytes. Until the future resolves, nobody writes the source or touches the
/// target, and the future is not dropped. After a `DeviceLost`, no end in a lost context is ever
/// freed, and nor is a source that is held.
pub(super) async unsafe fn copy(
    from: Option<End>,
    to: End,
    len: usize,
    holds_source: &mut bool,
) -> Result<()> {
    let at = to.address;
    // SAFETY: the caller's promise. A device is given only memory that it can reach (C28: a command
    // uses memory of its own context, but for the source of a copy across contexts).
    unsafe {
        let Some(from) = from else {
            match &to.device {
                Some(device) => {
                    run(device, move |list, order| list.fill(at, &[0], len, order)).await?
                }
                None => at.0.write_bytes(0, len),
            }
            return Ok(());
        };
        match (&from.device, &to.device) {
            (None, None) => at.copy_from(from.address, len),
            (Some(source), Some(target)) if target.ze.can_access(&source.ze) => {
                let foreign = (!target.shares_context(source)).then(|| source.context.clone());
                let copied = run(target, move |list, order| match &foreign {
                    None => list.copy(from.address, at, len, order),
                    Some(context) => list.copy_across((&context.ze, from.address), at, len, order),
                })
                .await;
                *holds_source = Idle::unless_lost(&copied).is_none();
                copied?;
                // The target's event says nothing of a source that was lost meanwhile.
                source.context.health.check()?;
            }
            _ => stage(from, to, len).await?,
        }
    }
    Ok(())
}

/// Copies a whole image by way of linear memory. The address of an end on a device is an image's handle.
///
/// # Safety
///
/// As for [`copy`], and each image has this `extent` and `len` bytes.
pub(super) async unsafe fn copy_image(
    from: Option<End>,
    to: End,
    extent: [u32; 3],
    len: usize,
) -> Result<()> {
    let origin = [0; 3];
    let whole = |end: &End| (ze_image_handle_t(end.address.0), Rect { origin, extent });
    let (mut temporaries, mut holds_source) = (Temporaries::default(), false);
    let copied = async {
        // SAFETY: the caller's promise covers the ends. The temporaries have `len` bytes, and are kept
        // until the devices are past them.
        unsafe {
            let mut source = None;
            let target = temporaries.linear(&to, len).await?;
            if let Some(from) = &from {
                let linear = source.insert(temporaries.linear(from, len).await?).address;
                if let Some(device) = &from.device {
                    let image = whole(from);
                    run(device, move |list, order| {
                        list.read_image(image, linear, order)
                    })
                    .await?;
                }
            }
            let (linear, image) = (target.address, whole(&to));
            copy(source, target, len, &mut holds_source).await?;
            if let Some(device) = &to.device {
                run(device, move |list, order| {
                    list.write_image(linear, image, order)
                })
                .await?;
            }
            Ok(())
        }
    };
    let copied = copied.await;
    match holds_source {
        // The temporaries leak, since the lost target was copying from one to the other.
        true => copied,
        false => temporaries.release(copied),
    }
}

/// Copies through pinned memory, several pieces at a time.
///
/// # Safety
///
/// As for [`copy`].
async unsafe fn stage(from: End, to: End, len: usize) -> Result<()> {
    let stripe = |first: usize| {
        let (from, to) = (from.clone(), to.clone());
        rt::RUNTIME.spawn(async move {
            for offset in (first * CHUNK..len).step_by(STRIPES * CHUNK) {
                let (from, to, len) = (from.plus(offset), to.plus(offset), CHUNK.min(len - offset));
                let mut temporaries = Temporaries::default();
                // SAFETY: the pieces are disjoint parts of the caller's bytes, every stripe is
                // awaited below, and the temporaries are released with the result.
                let piece = unsafe { stage_piece(from, to, len, &mut temporaries) };
                // A panic must not cancel the other stripes, whose copies are in flight.
                let copied = contain_async(piece).await?;
                temporaries.release(copied)?;
            }
            Ok(())
        })
    };
    let stripes: Vec<_> = (0..STRIPES.min(len.div_ceil(CHUNK))).map(stripe).collect();
    let mut result = Ok(());
    for stripe in stripes {
        let copied = stripe.await;
        // A loss takes precedence, because any other error lets the caller free the memory.
        if result.is_ok() || Idle::unless_lost(&copied).is_none() {
            result = copied;
        }
    }
    result
}

/// # Safety
///
/// As for [`copy`], which goes for the temporaries too.
async unsafe fn stage_piece(
    from: End,
    to: End,
    len: usize,
    temporaries: &mut Temporaries,
) -> Result<()> {
    // SAFETY: the caller's promise. Each device is given its own memory and pinned memory of its
    // context, and the host only touches host memory.
    unsafe {
        let copy_on =
            |device, from, to| run(device, move |list, order| list.copy(from, to, len, order));
        let mut on_host = from.address;
        if let Some(source) = &from.device {
            source.context.health.failpoints.pass("stripe");
            on_host = temporaries.take(source, Memory::Host, len).await?;
            copy_on(source, from.address, on_host).await?;
        }
        let Some(target) = &to.device else {
            to.address.copy_from(on_host, len);
            return Ok(());
        };
        if !(from.device.as_ref()).is_some_and(|source| source.shares_context(target)) {
            let pinned = temporaries.take(target, Memory::Host, len).await?;
            pinned.copy_from(on_host, len);
            on_host = pinned;
        }
        copy_on(target, on_host, to.address).await
    }
}

/// Runs one append on a device's internal queue, and waits until the device is past it or lost.
async fn run(
    device: &Arc<DeviceInner>,
    append: impl Fn(&mut ze::List, Order<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    device.mover.run(device, Box::new(append)).await
}
