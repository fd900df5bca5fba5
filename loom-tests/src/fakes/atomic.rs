//! Loom's atomics, with a gap in its search closed.
//!
//! Loom reorders a write only with the latest access to that atomic. A thread that loads before it
//! writes, as nearly all of ours do, thus hides the earlier loads of other threads, and the orders
//! in which those come after the write are never tried. So each thread that loads also touches a
//! marker of its own, and a write touches the markers of the others. That adds no synchronization.

use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::sync::atomic;
use loom::thread::{ThreadId, current};

/// The most threads that a model has.
const THREADS: usize = 3;

#[derive(Default)]
struct Readers {
    /// The thread of each marker, and whether it has loaded since another thread last wrote.
    threads: Mutex<Vec<(ThreadId, bool)>>,
    markers: [atomic::AtomicBool; THREADS],
}

impl Readers {
    fn before_load(&self) {
        let (reader, mut threads) = (current().id(), self.threads.lock().unwrap());
        let known = threads.iter().position(|(thread, _)| *thread == reader);
        let index = known.unwrap_or(threads.len());
        threads.extend(known.is_none().then_some((reader, false)));
        drop(threads);
        self.markers[index].swap(true, Relaxed);
        self.threads.lock().unwrap()[index].1 = true;
    }

    fn before_write(&self) {
        let writer = current().id();
        for (index, marker) in self.markers.iter().enumerate() {
            let has_loaded = (self.threads.lock().unwrap().get_mut(index)).is_some_and(
                |(thread, has_loaded)| *thread != writer && std::mem::take(has_loaded),
            );
            if has_loaded {
                marker.swap(false, Relaxed);
            }
        }
    }
}

macro_rules! atomics {
    ($($name:ident($value:ty)),*) => {$(
        #[derive(Default)]
        pub struct $name(atomic::$name, Readers);

        impl $name {
            pub fn new(value: $value) -> Self {
                Self(atomic::$name::new(value), Readers::default())
            }

            pub fn load(&self, order: Ordering) -> $value {
                self.1.before_load();
                self.0.load(order)
            }
        }

        /// Every other operation counts as a write.
        impl Deref for $name {
            type Target = atomic::$name;

            fn deref(&self) -> &Self::Target {
                self.1.before_write();
                &self.0
            }
        }
    )*};
}

atomics!(AtomicBool(bool), AtomicU32(u32), AtomicU64(u64));
