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
        Ok(TimeSpan {
            start: began,
            end: began + end.since(start)?.max(0) as u64,
        })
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
        // readings prove it wrong. That keeps spans from before and after a renewal in order.
        self.time = self.time_of(&self.spare)?.clamp(before, after);
        std::mem::swap(&mut self.event, &mut self.spare);
        Ok(())
    }
}
