//! What a command can do while it heads its queue.

use std::sync::Arc;
use std::time::Instant;

use super::lane::Seat;
use super::trace::Record;
use super::{Encoder, Labels, Lane, Site, Work, census, place_in_time};
use crate::epoch::Epoch;
use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::panics::contain;
use crate::sched::hazards::{Displaced, Need, Needs};
use crate::sched::health::STRIKES;
use crate::sched::mark::Mark;
use crate::sched::timeline::{Cargo, Timeline, WINDOW};
use crate::sched::turnstile::Ticket;
use crate::snapshot::WaitsFor;
use crate::ze;

/// A command's place in its queue.
pub(super) struct Entry {
    pub ticket: Ticket,
    pub mark: Mark,
    /// When it was enqueued.
    pub epoch: Epoch,
    /// Emptied by the first append, which waits for them.
    pub needs: Needs,
    pub displaced: Vec<Displaced>,
}

pub(crate) struct Turn<'a> {
    pub lane: &'a Arc<Lane>,
    pub site: &'a Arc<Site>,
    pub(super) entry: &'a mut Entry,
    /// Whether this is the feeder's turn, whose appends may block, and not an enqueue's.
    pub(super) may_block: bool,
    /// Whether any part of the command has reached a device.
    pub has_started: bool,
}

impl Lane {
    /// Whether the device can wait for `mark`, once that is submitted.
    fn is_near(&self, mark: &Mark) -> bool {
        mark.timeline()
            .is_some_and(|other| Arc::ptr_eq(other.health(), self.timeline.health()))
    }

    /// Whether the rest of the wait for `mark` can be left to the device.
    fn has_reached(&self, mark: &Mark) -> bool {
        if self.is_near(mark) {
            mark.is_submitted()
        } else {
            mark.has_passed()
        }
    }

    /// Whether a need neither holds back nor fails a command of this queue.
    pub(super) fn is_met(&self, Need { mark, binding }: &Need) -> bool {
        self.has_reached(mark) && (!binding || mark.failure().is_none())
    }
}

impl Turn<'_> {
    pub fn mark(&self) -> &Mark {
        &self.entry.mark
    }

    /// The position that the next append takes.
    pub fn position(&self) -> u64 {
        self.entry.ticket.next()
    }

    /// The command for the trace, with the reason that it would have for going to the backlog.
    #[cold]
    pub(super) fn record(&self, command: &dyn Work) -> Box<Record> {
        let (timeline, marks) = (
            &self.lane.timeline,
            self.entry.needs.iter().map(|need| &need.mark),
        );
        let elsewhere = marks.filter(|mark| !mark.is_on(timeline));
        let held = match elsewhere.clone().find(|mark| !self.lane.has_reached(mark)) {
            Some(mark) => census::cause(mark),
            None if !self.entry.ticket.is_up(timeline) => WaitsFor::Backlog,
            None if !timeline.has_room(self.position()) => WaitsFor::Device,
            None => WaitsFor::Host,
        };
        Box::new(Record {
            track: self.lane.track,
            name: format!("{command}{}", Labels(&command.uses())),
            mark: self.entry.mark.clone(),
            needs: elsewhere
                .map(|mark| (mark.clone(), census::lane_of(mark).map(|lane| lane.track)))
                .collect(),
            held: Some(held),
        })
    }

    /// Whether an append can be made now, without blocking.
    #[inline]
    pub(super) fn is_clear(&self) -> bool {
        !self.site.device.driver.may_stall()
            && self.lane.timeline.has_room(self.position())
            && self.lane.ring.as_ref().is_none_or(|ring| ring.has_room())
    }

    /// Waits until the rest of each need can be left to the device.
    pub(super) async fn meet_needs(&self) {
        for Need { mark, .. } in &self.entry.needs {
            if self.lane.is_near(mark) {
                mark.submitted().await
            } else {
                mark.passed().await
            }
        }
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

    /// Waits until an append fits into the window, and has an event for it. A full window is left to
    /// drain by half, so that the feeder is woken once for many commands.
    pub async fn room(&mut self) -> Result<()> {
        if !self.lane.timeline.has_room(self.position()) {
            self.passed(self.position() - WINDOW / 2).await?;
        }
        let (lane, site, ticket) = (self.lane, self.site, &mut self.entry.ticket);
        let create = |count| create_events(lane, site, count);
        let reserve = || (lane.seat).with(ticket, |seat| open(seat).slots.reserve(create));
        let reserved = site.heap.making_room(reserve).await;
        reserved.inspect_err(|error| lane.timeline.health().notice(error))
    }

    /// Whether the command has failed only for lack of memory for a kernel, list or the like, and
    /// can be run again.
    #[cold]
    pub(super) fn may_retry(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::OutOfMemory && !self.has_started && !ze::is_from_append(error)
    }

    /// Waits until the queue and the needs have left the devices, whether they failed or not.
    pub(super) async fn drain(&self) {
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
    #[inline(always)]
    pub fn append(&mut self, encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        let (
            Lane {
                timeline,
                options,
                seat,
                ring,
                ..
            },
            site,
        ) = (&**self.lane, self.site);
        let Entry {
            ticket,
            mark,
            needs,
            ..
        } = &mut *self.entry;
        let (lane, position) = (self.lane, ticket.next());
        let (mut laden, mut appends) = (None, 0);
        // An append that blocks on a full ring holds locks of the driver that others need (C48).
        let stalling = (self.may_block && ring.is_some()).then(|| site.device.driver.stalling());
        let slot = seat.with(ticket, |seat| {
            let seat = open(seat);
            let mut encoder = Encoder {
                site,
                list: &mut seat.list,
                kernels: &mut seat.kernels,
                cargo: &mut seat.cargo,
                in_order: site.device.keeps_order,
                waits: &mut seat.waits,
                signal: Default::default(),
                signal_after: Default::default(),
                miscounts_transfers: lane.miscounts_transfers,
                previous: Some((timeline, position - 1)),
                appends: 0,
            };
            if !needs.is_empty() {
                wait_on_device(needs, timeline, &mut encoder);
            }
            if !encoder.in_order {
                encoder.after_previous();
            }
            if options.profiling {
                profile(mark, &mut seat.last_timed, &mut encoder);
            }
            let create = |count| create_events(lane, site, count);
            // A need may have been skipped because the context is lost, rather than passed.
            let slot = timeline
                .health()
                .check()
                .and_then(|()| seat.slots.take(create));
            let result = slot.and_then(|slot| {
                encoder.signal(seat.slots.slots().event(slot));
                let encoded = contain(|| {
                    if lane.may_be_miscounted() {
                        encoder.recount()?;
                    }
                    encode(&mut encoder)?;
                    lane.failpoint("append");
                    encoder.finish()
                });
                // The caller must not unwind, since it may own what the device has been given.
                let result = encoded.unwrap_or_else(|panic| {
                    encoder.appends += 1;
                    Err(lane.lose(&panic))
                });
                match result {
                    Ok(()) => seat.slots.slots().occupy(slot, position),
                    Err(_) if encoder.appends == 0 => seat.slots.put_back(slot),
                    // The part that the driver has taken may name the event or its timer.
                    Err(_) => encoder.cargo.pins.push(seat.slots.set_aside(slot)),
                }
                result.map(|()| slot)
            });
            appends = encoder.appends;
            match result {
                Ok(_) => laden = seat.cargo.take(),
                Err(_) => seat.give_up(appends > 0),
            }
            result
        });
        self.has_started |= appends > 0;
        if let Some(ring) = ring {
            ring.add(timeline, position, appends);
        }
        drop(stalling);
        let slot = slot.inspect_err(|error| timeline.health().notice(error))?;
        if !needs.is_empty() {
            needs.clear();
        }
        timeline.publish(ticket, slot, laden);
        Ok(())
    }

    /// Passes the turn on, once the command has done or failed to do its part. Its mark stands for
    /// all that it followed, so what it didn't wait for on the device is waited for here. Returns
    /// whether any of that was lost in flight.
    pub(super) async fn conclude(&mut self) -> bool {
        if !self.entry.ticket.is_used_up()
            && let Some(cargo) = self.take_unfinished()
        {
            self.seal(cargo);
        }
        if self.entry.ticket.is_used_up() {
            return false;
        }
        self.drain().await;
        self.lane.timeline.skip(&mut self.entry.ticket);
        self.follows_a_loss()
    }

    fn take_unfinished(&mut self) -> Option<Cargo> {
        self.lane
            .seat
            .with(&mut self.entry.ticket, |seat| open(seat).unfinished.take())
    }

    pub(super) fn follows_a_loss(&self) -> bool {
        self.entry.needs.iter().any(|need| need.mark.is_stranded())
    }

    /// Puts an event behind the part of a failed append that the driver has. Without one, nothing
    /// would ever show that the device is past it.
    #[cold]
    fn seal(&mut self, cargo: Cargo) {
        let cargo = Arc::new(crate::sync::Mutex::new(std::mem::ManuallyDrop::new(cargo)));
        for strikes in 1.. {
            let held = cargo.clone();
            let Err(error) = self.append(|encoder| {
                encoder
                    .cargo
                    .on_landing(move |_| drop(std::mem::take(&mut **held.lock())));
                encoder.fence()
            }) else {
                return;
            };
            if let Some(more) = self.take_unfinished() {
                cargo.lock().pins.extend(more.pins);
            }
            if strikes == STRIKES {
                return self.lane.timeline.health().lose(&error);
            }
        }
    }
}

#[cold]
fn create_events(lane: &Lane, site: &Site, count: u32) -> Result<Vec<ze::Event>> {
    ze::Event::for_queue(
        &site.domain.context,
        &site.device,
        count,
        lane.options.profiling,
    )
}

/// Has the command wait for the newest needed event of each other queue, unless that has passed.
#[inline(never)]
fn wait_on_device(needs: &mut [Need], own: &Arc<Timeline>, encoder: &mut Encoder<'_>) {
    let queue = |need: &Need| need.mark.timeline().map(Arc::as_ptr);
    needs.sort_unstable_by_key(|need| (queue(need), std::cmp::Reverse(need.mark.position())));
    for on_one_queue in needs.chunk_by(|a, b| queue(a) == queue(b)) {
        let newest = &on_one_queue[0].mark;
        if let Some(other) = newest.timeline().filter(|other| !Arc::ptr_eq(other, own)) {
            encoder.wait_for(other, newest.position());
        }
    }
}

/// Notes the submission, and has the event's timestamps read before it is recycled (C11).
#[cold]
fn profile(mark: &Mark, last: &mut Option<Mark>, encoder: &mut Encoder<'_>) {
    let (mark, device) = (mark.clone(), encoder.site.device.clone());
    let Some(profile) = mark.profile() else {
        return;
    };
    let submitted = *profile.lock().submitted.get_or_insert_with(Instant::now);
    let previous = last.replace(mark.clone()).filter(|last| *last != mark);
    encoder.cargo.on_landing(move |event| {
        let Some(profile) = mark.profile() else {
            return;
        };
        let before = previous.and_then(|previous| previous.profile()?.lock().span());
        if let Some([_, end]) = before {
            profile.lock().previous_end = Some(end);
        }
        let earliest = profile.lock().earliest_start(submitted);
        match (place_in_time(&device, earliest), event.timestamps()) {
            (Ok(place), Ok(stamps)) => profile.lock().extend(place(stamps)),
            (Err(error), _) | (_, Err(error)) => {
                log!(warn, "a command's timing is unknown: {error}")
            }
        }
    });
}

impl Seat {
    /// Clears up after an append that failed, of which the driver may have taken a part.
    #[cold]
    fn give_up(&mut self, is_partly_appended: bool) {
        self.waits.clear();
        self.unfinished = Some(std::mem::take(&mut self.cargo)).filter(|_| is_partly_appended);
    }
}

#[inline]
fn open(seat: &mut Option<Seat>) -> &mut Seat {
    seat.as_mut()
        .expect("a queue is closed after its last command")
}
