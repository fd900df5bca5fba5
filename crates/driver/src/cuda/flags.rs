//! Completion flags: words of pinned memory that tell of a passed event sooner than CUDA does.
//!
//! A query that finds its event passed takes CUDA about 1.5 µs. Having the stream write a flag after
//! the event costs the host as much, but it spends that while the GPU starts the work. The write
//! would keep a later kernel from [overlapping](super::overlap), so only a stream whose events are
//! awaited one by one gets flags.
//!
//! A flag is only a short cut. CUDA is asked if it has not come soon, and as soon as later work could
//! be seen to end before it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::clock;
use super::device::Device;
use super::library::{self, ask};
use super::sys::*;
use crate::engine::{Address, Result};
use crate::exit;

/// The streams take these in rotation. Those that share one are helped by its flag less often.
const SLOTS: usize = 64;
/// The bytes from one flag to the next, so that each has a cache line.
const STRIDE: usize = 128;
/// A stream gets flags once this many events in a row were seen passed before the next was recorded.
const STREAK: u32 = 2;
/// For this many nanoseconds, a poll that misses its flag does not ask CUDA. Only CUDA can tell of a
/// fault, after which no flag comes.
const PATIENCE: u64 = 100_000;

/// Names one recording of an event. It is the index of its slot, modulo [`SLOTS`].
type Serial = u64;

/// The flags of one GPU.
pub(super) struct Flags {
    /// The first flag, or `None` if the GPU does without. A flag holds a [`Serial`].
    words: Option<Address>,
    slots: [Slot; SLOTS],
    streams: AtomicUsize,
}

#[repr(align(128))]
struct Slot {
    /// The latest recording, and the one that was last seen passed.
    recorded: AtomicU64,
    seen: AtomicU64,
}

/// What an event knows of its latest recording.
#[derive(Default)]
pub(super) struct Recording {
    serial: AtomicU64,
    /// The serial that was last seen passed. Its flag may have been written over since.
    passed: AtomicU64,
    /// Until this time a poll relies on the flag. It is zero if there is none.
    patient_until: AtomicU64,
}

/// What a stream knows of how its events are awaited.
pub(super) struct Habit {
    previous: Serial,
    streak: u32,
}

impl Flags {
    /// The context must be current.
    pub fn new(device: Device) -> Result<Self> {
        if !device.writes_flags() {
            return Ok(Self::at(None));
        }
        let kind = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the call only writes its answer. The memory is that long, and is never freed.
        let words = unsafe {
            let words = ask!(cuMemHostAlloc(_, SLOTS * STRIDE, kind))?;
            words.cast::<u8>().write_bytes(0, SLOTS * STRIDE);
            words
        };
        Ok(Self::at(Some(words.into())))
    }

    fn at(words: Option<Address>) -> Self {
        Self {
            words,
            slots: std::array::from_fn(|index| Slot {
                recorded: AtomicU64::new(index as Serial),
                seen: AtomicU64::new(Serial::MAX),
            }),
            streams: AtomicUsize::new(0),
        }
    }

    /// The habit of a new stream.
    pub fn habit(&self) -> Habit {
        Habit {
            previous: (self.streams.fetch_add(1, Relaxed) % SLOTS) as Serial,
            streak: 0,
        }
    }

    fn slot(&self, serial: Serial) -> &Slot {
        &self.slots[serial as usize % SLOTS]
    }

    fn word(&self, serial: Serial) -> Option<Address> {
        Some(self.words?.offset(serial as usize % SLOTS * STRIDE))
    }

    /// Notes an event that a stream has just recorded. If it is to have a flag, `write` is asked to
    /// append the write of that value to that address, and says whether it has.
    #[inline]
    pub fn note(
        &self,
        habit: &mut Habit,
        recording: &Recording,
        write: impl FnOnce(Address, u64) -> bool,
    ) {
        let slot = self.slot(habit.previous);
        let streak = match slot.seen.load(Relaxed) == habit.previous {
            true => STREAK.min(habit.streak + 1),
            false => 0,
        };
        let serial = slot.recorded.fetch_add(SLOTS as Serial, Relaxed) + SLOTS as Serial;
        (habit.previous, habit.streak) = (serial, streak);
        let has_flag =
            streak == STREAK && (self.word(serial)).is_some_and(|word| write(word, serial));
        let patient_until = if has_flag { clock::now() + PATIENCE } else { 0 };
        recording.serial.store(serial, Relaxed);
        recording.patient_until.store(patient_until, Relaxed);
    }

    /// Whether an event has passed. `query` asks CUDA.
    #[inline]
    pub fn poll(
        &self,
        recording: &Recording,
        query: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let serial = recording.serial.load(Relaxed);
        if recording.passed.load(Acquire) == serial {
            return Ok(true);
        }
        let passed = if self.has_come(recording, serial) {
            true
        } else if self.is_expected(recording) {
            library::healthy()?;
            false
        } else {
            query()?
        };
        if passed {
            recording.passed.store(serial, Release);
            self.slot(serial).seen.store(serial, Relaxed);
        }
        Ok(passed)
    }

    #[inline]
    fn has_come(&self, recording: &Recording, serial: Serial) -> bool {
        if recording.patient_until.load(Relaxed) == 0 {
            return false;
        }
        // CUDA unmaps pinned memory when the process exits, and answers queries until then.
        let Ok(_exit) = exit::postpone() else {
            recording.forgo_flag();
            return false;
        };
        // SAFETY: the flags are aligned, and the guard keeps them mapped.
        let read = |word: Address| unsafe { AtomicU64::from_ptr(word.pointer()) }.load(Acquire);
        self.word(serial).map(read) == Some(serial)
    }

    /// Whether polls still rely on the event's flag alone.
    #[inline]
    pub fn is_expected(&self, recording: &Recording) -> bool {
        let (serial, until) = (
            recording.serial.load(Relaxed),
            recording.patient_until.load(Relaxed),
        );
        // A later recording's flag takes the place of this one.
        until != 0 && self.slot(serial).recorded.load(Relaxed) == serial && clock::now() < until
    }
}

impl Recording {
    /// Makes polls ask CUDA.
    #[inline]
    pub fn forgo_flag(&self) {
        self.patient_until.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Flags in ordinary memory, which the test writes in place of a GPU.
    fn flags() -> Flags {
        let words = vec![0_u64; SLOTS * STRIDE / 8].leak();
        Flags::at(Some(words.as_mut_ptr().into()))
    }

    /// Records an event. If it gets a flag, returns what writes that, and polls never lose patience.
    fn record(flags: &Flags, habit: &mut Habit, event: &Recording) -> Option<impl Fn() + use<>> {
        let mut written = None;
        flags.note(habit, event, |word, value| {
            written = Some((word, value));
            true
        });
        let (word, value) = written?;
        assert_ne!(event.patient_until.swap(u64::MAX, Relaxed), 0);
        // SAFETY: the flags are aligned, and are never freed.
        Some(move || unsafe { word.pointer::<u64>().write(value) })
    }

    /// What a poll answers without CUDA, or `None` if it asks CUDA, which finds the event passed.
    fn poll(flags: &Flags, event: &Recording) -> Option<bool> {
        let mut has_asked = false;
        let query = || {
            has_asked = true;
            Ok(true)
        };
        let passed = flags.poll(event, query).unwrap();
        (!has_asked).then_some(passed)
    }

    /// The habit of a stream whose next event gets a flag.
    fn awaited_one_by_one(flags: &Flags) -> Habit {
        let (mut habit, event) = (flags.habit(), Recording::default());
        for _ in 0..STREAK {
            assert!(record(flags, &mut habit, &event).is_none());
            assert_eq!(poll(flags, &event), None);
        }
        habit
    }

    #[test]
    fn only_a_stream_whose_events_are_awaited_one_by_one_gets_flags() {
        for (flags, rounds, expected) in [
            (flags(), &[1, 1, 1, 1][..], "--FF"),
            (flags(), &[2, 2, 2], "------"),
            (flags(), &[1, 1, 3, 1, 1], "--F---F"),
            (Flags::at(None), &[1, 1, 1, 1], "----"),
        ] {
            let (mut habit, event, mut found) =
                (flags.habit(), Recording::default(), String::new());
            for &events in rounds {
                for _ in 0..events {
                    let write = record(&flags, &mut habit, &event).map(|write| write());
                    found.push(write.map_or('-', |()| 'F'));
                }
                assert_ne!(poll(&flags, &event), Some(false));
            }
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_flag_stands_only_for_its_own_recording() {
        let (flags, event) = (flags(), Recording::default());
        let mut habits = [(); SLOTS + 1].map(|()| awaited_one_by_one(&flags));
        // The first stream and the last share a flag.
        let [first, .., last] = &mut habits;
        for _ in 0..2 {
            let write = record(&flags, last, &event).unwrap();
            assert_eq!(poll(&flags, &event), Some(false));
            write();
            assert_eq!(poll(&flags, &event), Some(true));
        }
        let other = Recording::default();
        for _ in 0..STREAK {
            assert!(record(&flags, first, &other).is_none());
            assert_eq!(poll(&flags, &other), None);
        }
        let write = record(&flags, first, &other).unwrap();
        assert!(record(&flags, last, &event).is_none());
        write();
        assert_eq!(poll(&flags, &event), None);
    }

    #[test]
    fn an_event_stays_passed_when_an_older_flag_is_written_over_its_own() {
        let (flags, slow, quick) = (flags(), Recording::default(), Recording::default());
        let write_slow = record(&flags, &mut awaited_one_by_one(&flags), &slow).unwrap();
        flags.streams.store(SLOTS, Relaxed);
        record(&flags, &mut awaited_one_by_one(&flags), &quick).unwrap()();
        assert_eq!(poll(&flags, &quick), Some(true));
        write_slow();
        assert_eq!(poll(&flags, &quick), Some(true));
    }

    #[test]
    fn cuda_is_asked_once_a_flag_is_overdue_or_later_work_could_end_before_it() {
        type Cause = fn(&Flags, &mut Habit, &Recording);
        let causes: [Cause; 3] = [
            |_, _, event| event.patient_until.store(1, Relaxed),
            |_, _, event| event.forgo_flag(),
            |flags, habit, _| drop(record(flags, habit, &Recording::default())),
        ];
        for cause in causes {
            let (flags, event) = (flags(), Recording::default());
            let mut habit = awaited_one_by_one(&flags);
            assert!(record(&flags, &mut habit, &event).is_some());
            assert_eq!(poll(&flags, &event), Some(false));
            cause(&flags, &mut habit, &event);
            assert_eq!(poll(&flags, &event), None);
        }
    }

    #[test]
    fn no_poll_relies_on_a_flag_that_cuda_has_refused() {
        let (flags, event) = (flags(), Recording::default());
        flags.note(&mut awaited_one_by_one(&flags), &event, |_, _| false);
        assert_eq!(event.patient_until.load(Relaxed), 0);
    }
}
