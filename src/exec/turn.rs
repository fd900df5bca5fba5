//! What a command can do while it heads its queue.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::lane::Seat;
use super::trace::Record;
use super::{Encoder, Labels, Lane, Site, Use, census, place_in_time};
use crate::error::{Error, Result};
use crate::sched::hazards::Need;
use crate::sched::health::STRIKES;
use crate::sched::mark::Mark;
use crate::sched::slots::Pin;
use crate::sched::timeline::{Cargo, WINDOW};
use crate::sched::turnstile::Ticket;
use crate::snapshot::WaitsFor;
use crate::ze::{self, Visibility};

/// A command's place in its queue.
pub(super) struct Entry {
    pub ticket: Ticket,
    pub mark: Mark,
    pub serial: u64,
    pub is_reported: bool,
    /// Emptied by the first append, which waits for them.
    pub needs: Vec<Need>,
    /// What an append holds that failed after the driver had taken part of it.
    pub unfinished: Option<Box<Cargo>>,
}

pub(crate) struct Turn<'a> {
    pub lane: &'a Arc<Lane>,
    pub site: &'a Arc<Site>,
    pub(super) entry: &'a mut Entry,
}

impl Turn<'_> {
    pub fn mark(&self) -> &Mark {
        &self.entry.mark
    }

    /// The position that the next append takes.
    pub fn position(&self) -> u64 {
        self.entry.ticket.next()
    }

    /// Whether the device can wait for `mark`, once that is submitted.
    fn is_near(&self, mark: &Mark) -> bool {
        mark.timeline()
            .is_some_and(|other| Arc::ptr_eq(other.health(), self.lane.timeline.health()))
    }

    /// Whether the rest of the wait for `mark` can be left to the device.
    fn has_reached(&self, mark: &Mark) -> bool {
        if self.is_near(mark) {
            mark.is_submitted()
        } else {
            mark.has_passed()
        }
    }

    /// The command for the trace, with the reason that it would have for going to the backlog.
    #[cold]
    pub(super) fn record(&self, command: &dyn Display, uses: &[Use<'_>]) -> Box<Record> {
        let (timeline, marks) = (
            &self.lane.timeline,
            self.entry.needs.iter().map(|need| &need.mark),
        );
        let elsewhere = marks.filter(|mark| !mark.is_on(timeline));
        let held = match elsewhere.clone().find(|mark| !self.has_reached(mark)) {
            Some(mark) => census::cause(mark),
            None if !self.entry.ticket.is_up(timeline) => WaitsFor::Backlog,
            None if !timeline.has_room(self.position()) => WaitsFor::Device,
            None => WaitsFor::Host,
        };
        Box::new(Record {
            track: self.lane.track,
            name: format!("{command}{}", Labels(uses)),
            mark: self.entry.mark.clone(),
            needs: elsewhere
                .map(|mark| (mark.clone(), census::lane_of(mark).map(|lane| lane.track)))
                .collect(),
            held: Some(held),
        })
    }

    /// Whether an append can be made now, without blocking and with every need met.
    #[inline]
    pub(super) fn is_clear(&self) -> bool {
        let is_met = |Need { mark, binding }: &Need| {
            self.has_reached(mark) && (!binding || mark.failure().is_none())
        };
        self.entry.needs.iter().all(is_met)
            && !self.site.device.driver.may_stall()
            && self.lane.timeline.has_room(self.position())
    }

    /// Waits until the rest of each need can be left to the device, and fails if one has.
    pub(super) async fn meet_needs(&mut self) -> Result<()> {
        for Need { mark, .. } in &self.entry.needs {
            if self.is_near(mark) {
                mark.submitted().await
            } else {
                mark.passed().await
            }
        }
        self.check_needs()
    }

    fn check_needs(&self) -> Result<()> {
        self.lane.timeline.health().check()?;
        let mut binding = self.entry.needs.iter().filter(|need| need.binding);
        binding.try_for_each(|need| need.mark.result().map_err(|error| error.inherited()))
    }

    /// Waits until the device is past `position` of this queue.
    pub async fn passed(&self, position: u64) -> Result<()> {
        let timeline = &self.lane.timeline;
        if timeline.passed() < position {
            Mark::at(timeline, position).passed().await;
        }
        timeline.health().check()
    }

    /// Waits until an append fits into the window. A full one is left to drain by half, so that the
    /// feeder is woken once for many commands.
    pub async fn room(&self) -> Result<()> {
        if self.lane.timeline.has_room(self.position()) {
            return Ok(());
        }
        self.passed(self.position() - WINDOW / 2).await
    }

    /// Waits until the queue and the needs have left the devices, whether they failed or not.
    async fn drain(&self) {
        for need in &self.entry.needs {
            need.mark.passed().await;
        }
        Mark::at(&self.lane.timeline, self.position() - 1)
            .passed()
            .await;
    }

    /// Waits until all that this command follows is complete, for one that runs on the host.
    pub async fn settle(&self) -> Result<()> {
        self.drain().await;
        for need in &self.entry.needs {
            need.mark.complete().await;
        }
        Mark::at(&self.lane.timeline, self.position() - 1)
            .complete()
            .await;
        self.check_needs()
    }

    /// Uses the list without appending to it.
    pub fn with_list<R>(&mut self, access: impl FnOnce(&mut ze::List) -> R) -> R {
        self.lane
            .seat
            .with(&mut self.entry.ticket, |seat| access(&mut open(seat).list))
    }

    /// Submits the next position, for which there must be room, with what `encode` appends.
    #[inline]
    pub fn append(&mut self, encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        let mut cargo = Cargo::default();
        if !self.entry.needs.is_empty() {
            cargo.pins = self.pin_needs();
        }
        if self.lane.options.profiling {
            self.profile(&mut cargo);
        }
        self.append_with(cargo, encode)
    }

    #[inline]
    fn append_with(
        &mut self,
        mut cargo: Cargo,
        encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let (
            Lane {
                timeline,
                options,
                seat,
                ..
            },
            site,
        ) = (&**self.lane, self.site);
        // A need may have been skipped because the context is lost, rather than passed.
        timeline.health().check()?;
        let position = self.position();
        let mut appended = false;
        let slot = seat.with(&mut self.entry.ticket, |seat| {
            let Seat {
                list,
                kernels,
                slots,
            } = open(seat);
            let visibility = if options.profiling {
                Visibility::Timestamps
            } else {
                Visibility::Host
            };
            let slot =
                slots.take(|count| ze::Event::pool(&site.domain.context, count, visibility))?;
            let mut encoder = Encoder {
                site,
                list,
                kernels,
                in_order: site.device.keeps_order,
                waits: if cargo.pins.is_empty() {
                    SmallVec::new()
                } else {
                    cargo.pins.iter().map(|pin| pin.event().raw()).collect()
                },
                cargo: &mut cargo,
                signal: slots.slots().event(slot).raw(),
                previous: Some((timeline, position - 1)),
                appended: false,
            };
            if !encoder.in_order {
                encoder.after_previous();
            }
            let result = encode(&mut encoder).and_then(|()| encoder.finish());
            appended = encoder.appended;
            match result {
                Ok(()) => slots.slots().occupy(slot, position),
                Err(_) => slots.put_back(slot),
            }
            result.map(|()| slot)
        });
        match slot {
            Ok(slot) => {
                self.entry.needs.clear();
                timeline.publish(&mut self.entry.ticket, slot, cargo);
                Ok(())
            }
            Err(error) => {
                if appended {
                    self.entry.unfinished = Some(Box::new(cargo));
                }
                timeline.health().notice(&error);
                Err(error)
            }
        }
    }

    /// Pins the newest needed event of each other queue, unless the device is past it.
    fn pin_needs(&self) -> Vec<Pin> {
        let marks = self
            .entry
            .needs
            .iter()
            .map(|need| &need.mark)
            .filter(|mark| !mark.is_on(&self.lane.timeline));
        let mut awaited: SmallVec<[_; 4]> = marks
            .filter_map(|mark| Some((mark.timeline()?, mark.position())))
            .collect();
        awaited.sort_unstable_by_key(|(timeline, position)| {
            (Arc::as_ptr(timeline), std::cmp::Reverse(*position))
        });
        awaited.dedup_by_key(|(timeline, _)| Arc::as_ptr(timeline));
        awaited
            .into_iter()
            .filter_map(|(timeline, position)| timeline.pin(position))
            .collect()
    }

    /// Notes the submission, and has the event's timestamps read before it is recycled (C11).
    #[cold]
    fn profile(&self, cargo: &mut Cargo) {
        let (mark, device) = (self.entry.mark.clone(), self.site.device.clone());
        let Some(profile) = mark.profile() else {
            return;
        };
        let submitted = *profile.lock().submitted.get_or_insert_with(Instant::now);
        cargo.on_landing(move |event| {
            match (place_in_time(&device, submitted), event.timestamps()) {
                (Ok(place), Ok(stamps)) => mark
                    .profile()
                    .iter()
                    .for_each(|profile| profile.lock().extend(place(stamps))),
                (Err(error), _) | (_, Err(error)) => {
                    tracing::warn!("a command's timing is unknown: {error}")
                }
            }
        });
    }

    /// Fails the command, which must not be submitted in full.
    #[cold]
    pub(super) fn fail(&mut self, error: &Error, command: &dyn Display, uses: &[Use<'_>]) {
        let failure = self
            .entry
            .mark
            .fail(error.during(self.lane.name(command, uses)));
        if self.entry.is_reported {
            self.lane.failures.add(self.entry.serial, failure);
        }
    }

    /// Passes the turn on, once the command has done or failed to do its part. Its mark stands for
    /// all that it followed, so what it didn't wait for on the device is waited for here. Returns
    /// whether any of that was lost in flight.
    pub(super) async fn conclude(&mut self) -> bool {
        if let Some(cargo) = self.entry.unfinished.take() {
            self.seal(*cargo);
        }
        if self.entry.ticket.is_used_up() {
            return false;
        }
        self.drain().await;
        self.lane.timeline.skip(&mut self.entry.ticket);
        self.follows_a_loss()
    }

    pub(super) fn follows_a_loss(&self) -> bool {
        self.entry.needs.iter().any(|need| need.mark.is_stranded())
    }

    /// Puts an event behind the part of a failed append that the driver has. Without one, nothing
    /// would ever show that the device is past it.
    #[cold]
    fn seal(&mut self, cargo: Cargo) {
        let cargo = Arc::new(crate::sched::sync::Mutex::new(std::mem::ManuallyDrop::new(
            cargo,
        )));
        for strikes in 1.. {
            let mut carrier = Cargo::default();
            let held = cargo.clone();
            carrier.on_landing(move |_| drop(std::mem::take(&mut **held.lock())));
            match self.append_with(carrier, |encoder| encoder.fence()) {
                Ok(()) => return,
                Err(error) if strikes == STRIKES => {
                    return self.lane.timeline.health().lose(&error);
                }
                Err(_) => self.entry.unfinished = None,
            }
        }
    }
}

#[inline]
fn open(seat: &mut Option<Seat>) -> &mut Seat {
    seat.as_mut()
        .expect("a queue is closed after its last command")
}
