//! Puts CUDA's event times on the host's monotonic clock.
//!
//! CUDA gives only the distance between two events, as an `f32` of milliseconds. So times are
//! measured from an anchor, an event whose host time is known, and the anchor is renewed before
//! rounding or drift between the two clocks can grow beyond a microsecond or so.

use std::sync::LazyLock;
use std::time::Instant;

use parking_lot::Mutex;

use super::context::{Context, RawEvent, RawStream};
use crate::engine::{Priority, Result, Span, Timing};

/// The age, in nanoseconds, at which an anchor is renewed, and how far it is good for.
const LIFETIME: u64 = 100_000_000;

/// How long a renewal waits for its event. A busy GPU may hold it up, and then the old anchor stays.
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
        let event = RawEvent::new(context, Timing::On)?;
        event.record(&stream)?;
        event.synchronize()?;
        let mut anchor = Anchor {
            event,
            time: now(),
            spare: RawEvent::new(context, Timing::On)?,
            renew_at: 0,
        };
        // The first time is only an upper bound, which each renewal can tighten.
        for _ in 0..8 {
            anchor.renew(&stream)?;
        }
        let anchor = Mutex::new(anchor);
        Ok(Self { stream, anchor })
    }

    /// Renews an old anchor. Doing that while the GPU works spares whoever waits for its times.
    pub fn refresh(&self) -> Result<()> {
        match self.anchor.try_lock() {
            Some(mut anchor) if now() >= anchor.renew_at => anchor.renew(&self.stream),
            _ => Ok(()),
        }
    }

    /// When the GPU passed two timed events.
    pub fn span(&self, start: &RawEvent, end: &RawEvent) -> Result<Span> {
        let mut anchor = self.anchor.lock();
        let mut began = anchor.time_of(start)?;
        if began > anchor.time + LIFETIME && now() >= anchor.renew_at {
            anchor.renew(&self.stream)?;
            began = anchor.time_of(start)?;
        }
        Ok(Span {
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
        // Carrying the old anchor forward, and correcting it only as far as the host can prove it
        // wrong, keeps spans from before and after a renewal in order.
        self.time = self.time_of(&self.spare)?.clamp(before, after);
        std::mem::swap(&mut self.event, &mut self.spare);
        Ok(())
    }
}
