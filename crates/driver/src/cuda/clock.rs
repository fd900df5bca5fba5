//! Puts CUDA's event times on the host's monotonic clock.
//!
//! CUDA gives only the distance between two events, as an `f32` of milliseconds. So times are
//! measured from an anchor, an event whose host time is known, and the anchor is renewed before
//! rounding or drift between the two clocks can grow beyond a microsecond or so.

use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;

use super::context::{Context, RawEvent, RawStream};
use crate::engine::{Priority, Result, TimeSpan, Timestamps};

/// An anchor is renewed at this age in nanoseconds, and is accurate for events that are no further
/// from it.
const LIFETIME: u64 = 100_000_000;

/// How long a renewal waits for its event. A busy GPU may hold it up, and then the old anchor
/// stays.
const PATIENCE: u64 = 200_000;

/// Nanoseconds since shortly before the first reading.
pub(super) fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

pub(super) struct Clock {
    stream: RawStream,
    anchor: Mutex<Anchor>,
}

struct Anchor {
    event: RawEvent,
    /// When the GPU passed `event`.
    time: u64,
    /// Becomes `event` at the next renewal.
    spare: RawEvent,
    renew_at: u64,
    last_end: LastEnd,
}

/// The latest end among the spans so far. It keeps them in order when a renewal sets the clock back.
#[derive(Default)]
struct LastEnd {
    /// By the present anchor.
    measured: u64,
    reported: u64,
}

impl LastEnd {
    /// CUDA's resolution, in nanoseconds.
    const RESOLUTION: u64 = 1_000;

    /// Delays a span that began after this end, if it would otherwise seem to have begun before it.
    fn place(&mut self, measured: u64, duration: u64) -> TimeSpan {
        let follows = measured + Self::RESOLUTION >= self.measured;
        let start = if follows {
            measured.max(self.reported)
        } else {
            measured
        };
        let end = start + duration;
        if measured + duration >= self.measured {
            (self.measured, self.reported) = (measured + duration, end.max(self.reported));
        }
        TimeSpan { start, end }
    }

    fn correct(&mut self, from: u64, to: u64) {
        self.measured = (self.measured + to).saturating_sub(from);
    }
}

impl Clock {
    pub fn new(context: Context) -> Result<Self> {
        let stream = RawStream::new(context, Priority::High)?;
        let event = RawEvent::new(context, Timestamps::On)?;
        event.record(&stream)?;
        event.synchronize()?;
        let mut anchor = Anchor {
            event,
            time: now(),
            spare: RawEvent::new(context, Timestamps::On)?,
            renew_at: 0,
            last_end: LastEnd::default(),
        };
        // The anchor's first time is only an upper bound. Each renewal can tighten it.
        for _ in 0..8 {
            anchor.renew(&stream)?;
        }
        let anchor = Mutex::new(anchor);
        Ok(Self { stream, anchor })
    }

    /// Renews the anchor if it is old. Renewing while the GPU works saves time for whoever later
    /// asks for a span.
    pub fn refresh(&self) -> Result<()> {
        match self.anchor.try_lock() {
            Some(mut anchor) if now() >= anchor.renew_at => anchor.renew(&self.stream),
            _ => Ok(()),
        }
    }

    /// The times at which the GPU passed two timed events.
    pub fn span(&self, start: &RawEvent, end: &RawEvent) -> Result<TimeSpan> {
        let mut anchor = self.anchor.lock();
        let mut began = anchor.time_of(start)?;
        if began > anchor.time + LIFETIME && now() >= anchor.renew_at {
            anchor.renew(&self.stream)?;
            began = anchor.time_of(start)?;
        }
        Ok(anchor
            .last_end
            .place(began, end.since(start)?.max(0) as u64))
    }
}

impl Anchor {
    fn time_of(&self, event: &RawEvent) -> Result<u64> {
        Ok(self.time.saturating_add_signed(event.since(&self.event)?))
    }

    fn renew(&mut self, stream: &RawStream) -> Result<()> {
        let before = now();
        self.renew_at = before + LIFETIME;
        self.spare.record(stream)?;
        let deadline = now() + PATIENCE;
        while !self.spare.query()? {
            if now() > deadline {
                return Ok(());
            }
        }
        let after = now();
        // The new time is measured from the old anchor, and corrected only as far as the host's
        // readings prove it wrong.
        let measured = self.time_of(&self.spare)?;
        self.time = measured.clamp(before, after);
        self.last_end.correct(measured, self.time);
        std::mem::swap(&mut self.event, &mut self.spare);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::LastEnd;

    #[test]
    fn spans_keep_their_order_and_length_when_the_clock_is_set_back() {
        let mut last = LastEnd::default();
        let place = |last: &mut LastEnd, [start, duration]: [u64; 2]| {
            let span = last.place(start * 1000, duration * 1000);
            [span.start / 1000, span.end / 1000]
        };
        assert_eq!(place(&mut last, [100, 10]), [100, 110]);
        last.correct(120_000, 100_000);
        // The third is an older span, and the gap before the last has made up for the correction.
        let measured = [[92, 3], [96, 2], [50, 5], [130, 4]];
        let placed = measured.map(|span| place(&mut last, span));
        assert_eq!(placed, [[110, 113], [113, 115], [50, 55], [130, 134]]);
    }
}
