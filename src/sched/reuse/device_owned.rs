//! Leaking what a device may still use (C22, C42: a driver frees whatever it is told to).
//!
//! After a loss or a panic, nothing shows that a device has stopped touching its memory and handles.
//! So leaking is the default, and it takes an [`Idle`] to get a value back.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use crate::error::{ErrorKind, Result};

/// Proof that the devices are past some work. It comes from a retire, from
/// [`SyncPoint::all_passed`](crate::sched::SyncPoint::all_passed), or from a wait's result.
pub(crate) struct Idle(pub(in crate::sched) ());

impl Idle {
    /// Takes the result of a wait that ends only when the devices are past the work, or are lost.
    pub fn unless_lost(waited: &Result<()>) -> Option<Self> {
        let is_lost = matches!(waited, Err(error) if error.kind() == ErrorKind::DeviceLost);
        (!is_lost).then_some(Self(()))
    }
}

/// A value that a device may be using. It leaks when it is dropped.
#[derive(Default)]
pub(crate) struct DeviceOwned<T>(ManuallyDrop<T>);

impl<T> DeviceOwned<T> {
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }

    /// Returns the value if there is proof that the devices are past it, and otherwise leaks it.
    pub fn release(self, proof: Option<Idle>) -> Option<T> {
        proof.map(|_| ManuallyDrop::into_inner(self.0))
    }
}

impl<T> Deref for DeviceOwned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for DeviceOwned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
