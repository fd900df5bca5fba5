//! Buffers of which a count on the device says how much is in use.

use async_ze::{Buffer, Device, Pod, Queue, Recorder, Result};

use crate::refusals::{Named, apart, has_len};

/// A buffer whose first `count` elements are in use, where `count` is on the device too.
///
/// [`select`](crate::select), [`unique`](crate::unique) and [`reduce_by_key`](crate::reduce_by_key)
/// write one, and the next step can take it without a wait. That step then ignores the rest of its
/// inputs, and leaves the rest of its outputs as it is. A count above the buffer's length stands for
/// that length.
#[derive(Clone)]
pub struct Counted<T> {
    items: Buffer<T>,
    count: Buffer<u64>,
}

impl<T: Pod> Counted<T> {
    /// `count` must have one element.
    pub fn new(items: &Buffer<T>, count: &Buffer<u64>) -> Self {
        let (items, count) = (items.clone(), count.clone());
        Self { items, count }
    }

    /// Allocates room for `capacity` elements, of which none is in use.
    ///
    /// # Errors
    ///
    /// As for [`Device::alloc`].
    pub async fn alloc(device: &Device, capacity: usize) -> Result<Self> {
        let (items, count) = (device.alloc(capacity).await?, device.alloc(1).await?);
        Ok(Self { items, count })
    }

    /// The whole buffer.
    pub fn items(&self) -> &Buffer<T> {
        &self.items
    }

    /// The count, which a kernel of your own can read or write too.
    pub fn count(&self) -> &Buffer<u64> {
        &self.count
    }

    /// Another buffer with the same count, such as another column of a table.
    pub fn with<U: Pod>(&self, items: &Buffer<U>) -> Counted<U> {
        Counted::new(items, &self.count)
    }

    /// Reads the count, and then the elements that are in use.
    ///
    /// # Errors
    ///
    /// As for [`Queue::read`].
    pub async fn read(&self, queue: &Queue) -> Result<Vec<T>> {
        has_len(("count", &self.count), 1)?;
        let len = queue.read(&self.count).await?[0].min(self.items.len() as u64);
        queue.read(&self.items.slice(..len as usize)?).await
    }

    /// Declares both buffers as outputs of a group.
    pub(crate) fn declare(&self, steps: &mut Recorder) {
        steps.output(&self.items);
        steps.output(&self.count);
    }

    /// Checks that a count can be written, without a change to these elements or to `other`.
    pub(crate) fn check_count<U: Pod>(
        &self,
        steps: &mut Recorder,
        name: &str,
        other: Named<'_, U>,
    ) -> Result<()> {
        let count = ("count", &self.count);
        has_len(count, 1)?;
        apart(steps, count, (name, &self.items))?;
        apart(steps, count, other)
    }
}

impl<T: Pod> std::fmt::Debug for Counted<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Counted").field(&self.items).finish()
    }
}

/// The input of an algorithm: all of a [`Buffer`], or the part of a [`Counted`] that is in use.
pub trait Items<T>: sealed::Items<T> {}

pub(crate) mod sealed {
    use async_ze::Buffer;

    pub trait Items<T> {
        fn buffer(&self) -> &Buffer<T>;
        fn device_count(&self) -> Option<&Buffer<u64>>;
    }
}

impl<T> Items<T> for Buffer<T> {}

impl<T> sealed::Items<T> for Buffer<T> {
    fn buffer(&self) -> &Buffer<T> {
        self
    }

    fn device_count(&self) -> Option<&Buffer<u64>> {
        None
    }
}

impl<T> Items<T> for Counted<T> {}

impl<T> sealed::Items<T> for Counted<T> {
    fn buffer(&self) -> &Buffer<T> {
        &self.items
    }

    fn device_count(&self) -> Option<&Buffer<u64>> {
        Some(&self.count)
    }
}

/// `LENGTH` of `common.h`: the two arguments from which a kernel knows how many elements are live.
/// That is never more than the capacity, and is the same for all steps of an algorithm.
pub(crate) struct Length {
    pub capacity: usize,
    /// Scratch of one element, or of none if all are live.
    pub count: Buffer<u64>,
}

impl Length {
    pub fn of<T: Pod>(steps: &mut Recorder, input: &impl Items<T>) -> Result<Self> {
        let capacity = input.buffer().len();
        let Some(count) = input.device_count() else {
            return Self::whole(steps, capacity);
        };
        has_len(("count", count), 1)?;
        // A step may overwrite the user's count, if an output shares its bytes.
        let own = Self::unknown(steps, capacity)?;
        steps.copy(count, &own.count);
        Ok(own)
    }

    pub fn whole(steps: &mut Recorder, capacity: usize) -> Result<Self> {
        let count = steps.scratch(0)?;
        Ok(Self { capacity, count })
    }

    /// A length whose count is still to be written.
    pub fn unknown(steps: &mut Recorder, capacity: usize) -> Result<Self> {
        let count = steps.scratch(1)?;
        Ok(Self { capacity, count })
    }

    pub fn is_whole(&self) -> bool {
        self.count.is_empty()
    }

    /// The first of the two arguments.
    pub fn words(&self) -> [u64; 2] {
        [self.capacity as u64, self.count.len() as u64]
    }
}
