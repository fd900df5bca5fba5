//! What a command can do while it heads its queue.

use std::sync::Arc;
use std::time::Instant;

use super::command::Work;
use super::inner::{ListState, QueueInner};
use crate::device::DeviceInner;
use crate::diag::{Record, WaitsFor, cause, place_in_time, queue_of};
use crate::encode::Encoder;
use crate::epoch::Epoch;
use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::memory::Labels;
use crate::panics::contain;
use crate::sched::hazards::{Dependencies, Dependency, Displaced};
use crate::sched::health::STRIKES;
use crate::sched::sync_point::SyncPoint;
use crate::sched::ticket::Ticket;
use crate::sched::timeline::{InFlight, Timeline, WINDOW};
use crate::ze;

/// A command's place in its queue.
pub(crate) struct Entry {
    pub ticket: Ticket,
    pub point: SyncPoint,
    /// When it was enqueued.
    pub epoch: Epoch,
    /// Emptied by the first append, which waits for them.
    pub dependencies: Dependencies,
    pub displaced: Vec<Displaced>,
}

pub(crate) struct SubmitGuard<'a> {
    pub queue: &'a Arc<QueueInner>,
    pub device: &'a Arc<DeviceInner>,
    pub entry: &'a mut Entry,
    /// Whether this is the feeder's turn, whose appends may block, and not an enqueue's.
    pub may_block: bool,
    /// Whether any part of the command has reached a device.
    pub has_started: bool,
}

impl QueueInner {
    /// Whether the device can wait for `point`, once that is submitted.
    fn is_near(&self, point: &SyncPoint) -> bool {
        point
            .timeline()
            .is_some_and(|other| Arc::ptr_eq(other.health(), self.timeline.health()))
    }

    /// Whether the rest of the wait for `point` can be left to the device.
    fn has_reached(&self, point: &SyncPoint) -> bool {
        if self.is_near(point) {
            point.is_submitted()
        } else {
            point.has_passed()
        }
    }

    /// Whether a need neither holds back nor fails a command of this queue.
    pub fn is_met(
        &self,
        Dependency {
            point,
            propagates_failure,
        }: &Dependency,
    ) -> bool {
        self.has_reached(point) && (!propagates_failure || point.failure().is_none())
    }
}

impl SubmitGuard<'_> {
    pub fn point(&self) -> &SyncPoint {
        &self.entry.point
    }

    /// The position that the next append takes.
    pub fn position(&self) -> u64 {
        self.entry.ticket.next()
    }

    /// The command for the trace, with the reason that it would have for going to the backlog.
    #[cold]
    pub fn record(&self, command: &dyn Work) -> Box<Record> {
        let (timeline, points) = (
            &self.queue.timeline,
            self.entry
                .dependencies
                .iter()
                .map(|dependency| &dependency.point),
        );
        let elsewhere = points.filter(|point| !point.is_on(timeline));
        let held = match elsewhere
            .clone()
            .find(|point| !self.queue.has_reached(point))
        {
            Some(point) => cause(point),
            None if !self.entry.ticket.is_up(timeline) => WaitsFor::Backlog,
            None if !timeline.has_room(self.position()) => WaitsFor::Device,
            None => WaitsFor::Host,
        };
        Box::new(Record {
            track: self.queue.track,
            name: format!("{command}{}", Labels(&command.uses())),
            point: self.entry.point.clone(),
            dependencies: elsewhere
                .map(|point| (point.clone(), queue_of(point).map(|queue| queue.track)))
                .collect(),
            held: Some(held),
        })
    }

    /// Whether an append can be made now, without blocking.
    #[inline]
    pub fn is_clear(&self) -> bool {
        !self.device.ze.driver.may_stall()
            && self.queue.timeline.has_room(self.position())
            && self.queue.ring.as_ref().is_none_or(|ring| ring.has_room())
    }

    /// Waits until the rest of each need can be left to the device.
    pub async fn meet_dependencies(&self) {
        for Dependency { point, .. } in &self.entry.dependencies {
            if self.queue.is_near(point) {
                point.submitted().await
            } else {
                point.passed().await
            }
        }
    }

    fn check_dependencies(&self) -> Result<()> {
        self.queue.timeline.health().check()?;
        let mut propagates_failure = self
            .entry
            .dependencies
            .iter()
            .filter(|dependency| dependency.propagates_failure);
        propagates_failure
            .try_for_each(|dependency| dependency.point.result().map_err(|error| error.inherited()))
    }

    /// Waits until the device is past `position` of this queue.
    pub async fn passed(&self, position: u64) -> Result<()> {
        let timeline = &self.queue.timeline;
        if timeline.passed() < position {
            SyncPoint::at(timeline, position).passed().await;
        }
        timeline.health().check()
    }

    /// Waits until an append fits into the window, and has an event for it. A full window is left to
    /// drain by half, so that the feeder is woken once for many commands.
    pub async fn room(&mut self) -> Result<()> {
        if !self.queue.timeline.has_room(self.position()) {
            self.passed(self.position() - WINDOW / 2).await?;
        }
        let (queue, device, ticket) = (self.queue, self.device, &mut self.entry.ticket);
        let create = |count| create_events(queue, device, count);
        let reserve = || {
            (queue.list_state).with(ticket, |list_state| open(list_state).events.reserve(create))
        };
        let reserved = device.allocator.making_room(reserve).await;
        reserved.inspect_err(|error| queue.timeline.health().notice(error))
    }

    /// Whether the command has failed only for lack of memory for a kernel, list or the like, and
    /// can be run again.
    #[cold]
    pub fn may_retry(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::OutOfMemory && !self.has_started && !ze::is_from_append(error)
    }

    /// Waits until the queue and the needs have left the devices, whether they failed or not.
    pub async fn drain(&self) {
        for dependency in &self.entry.dependencies {
            dependency.point.passed().await;
        }
        SyncPoint::at(&self.queue.timeline, self.position() - 1)
            .passed()
            .await;
    }

    /// Waits until all that this command follows is complete, for one that runs on the host.
    pub async fn settle(&self) -> Result<()> {
        self.drain().await;
        for dependency in &self.entry.dependencies {
            dependency.point.complete().await;
        }
        SyncPoint::at(&self.queue.timeline, self.position() - 1)
            .complete()
            .await;
        self.check_dependencies()
    }

    /// Uses the list without appending to it.
    pub fn with_list<R>(&mut self, access: impl FnOnce(&mut ze::List) -> R) -> R {
        self.queue
            .list_state
            .with(&mut self.entry.ticket, |list_state| {
                access(&mut open(list_state).list)
            })
    }

    /// Submits the next position, for which there must be room, with what `encode` appends.
    #[inline(always)]
    pub fn append(&mut self, encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        let (
            QueueInner {
                timeline,
                options,
                list_state,
                ring,
                ..
            },
            device,
        ) = (&**self.queue, self.device);
        let Entry {
            ticket,
            point,
            dependencies,
            ..
        } = &mut *self.entry;
        let (queue, position) = (self.queue, ticket.next());
        let (mut resources, mut appends) = (None, 0);
        // An append that blocks on a full ring holds locks of the driver that others need (C48).
        let stalling = (self.may_block && ring.is_some()).then(|| device.ze.driver.stalling());
        let slot = list_state.with(ticket, |list_state| {
            let list_state = open(list_state);
            let mut encoder = Encoder {
                device,
                list: &mut list_state.list,
                kernels: &mut list_state.kernels,
                in_flight: &mut list_state.in_flight,
                in_order: device.ze.keeps_order,
                waits: &mut list_state.waits,
                signal: Default::default(),
                signal_after: Default::default(),
                miscounts_transfers: queue.miscounts_transfers,
                previous: Some((timeline, position - 1)),
                appends: 0,
            };
            if !dependencies.is_empty() {
                wait_on_device(dependencies, timeline, &mut encoder);
            }
            if !encoder.in_order {
                encoder.after_previous();
            }
            if options.profiling {
                profile(point, &mut list_state.last_timed, &mut encoder);
            }
            let create = |count| create_events(queue, device, count);
            // A need may have been skipped because the context is lost, rather than passed.
            let slot = timeline
                .health()
                .check()
                .and_then(|()| list_state.events.take(create));
            let result = slot.and_then(|slot| {
                encoder.signal(list_state.events.events().event(slot));
                let encoded = contain(|| {
                    if queue.may_be_miscounted() {
                        encoder.recount()?;
                    }
                    encode(&mut encoder)?;
                    queue.failpoint("append");
                    encoder.finish()
                });
                // The caller must not unwind, since it may own what the device has been given.
                let result = encoded.unwrap_or_else(|panic| {
                    encoder.appends += 1;
                    Err(queue.lose(&panic))
                });
                match result {
                    Ok(()) => list_state.events.events().occupy(slot, position),
                    Err(_) if encoder.appends == 0 => list_state.events.put_back(slot),
                    // The part that the driver has taken may name the event or its timer.
                    Err(_) => encoder
                        .in_flight
                        .pins
                        .push(list_state.events.set_aside(slot)),
                }
                result.map(|()| slot)
            });
            appends = encoder.appends;
            match result {
                Ok(_) => resources = list_state.in_flight.take(),
                Err(_) => list_state.give_up(appends > 0),
            }
            result
        });
        self.has_started |= appends > 0;
        if let Some(ring) = ring {
            ring.add(timeline, position, appends);
        }
        drop(stalling);
        let slot = slot.inspect_err(|error| timeline.health().notice(error))?;
        if !dependencies.is_empty() {
            dependencies.clear();
        }
        timeline.publish(ticket, slot, resources);
        Ok(())
    }

    /// Passes the turn on, once the command has done or failed to do its part. Its sync point stands for
    /// all that it followed, so what it didn't wait for on the device is waited for here. Returns
    /// whether any of that was lost in flight.
    pub async fn conclude(&mut self) -> bool {
        if !self.entry.ticket.is_used_up()
            && let Some(in_flight) = self.take_unfinished()
        {
            self.seal(in_flight);
        }
        if self.entry.ticket.is_used_up() {
            return false;
        }
        self.drain().await;
        self.queue.timeline.skip(&mut self.entry.ticket);
        self.follows_a_loss()
    }

    fn take_unfinished(&mut self) -> Option<InFlight> {
        self.queue
            .list_state
            .with(&mut self.entry.ticket, |list_state| {
                open(list_state).unfinished.take()
            })
    }

    pub fn follows_a_loss(&self) -> bool {
        self.entry
            .dependencies
            .iter()
            .any(|dependency| dependency.point.is_lost())
    }

    /// Puts an event behind the part of a failed append that the driver has. Without one, nothing
    /// would ever show that the device is past it.
    #[cold]
    fn seal(&mut self, in_flight: InFlight) {
        let in_flight = Arc::new(crate::sync::Mutex::new(std::mem::ManuallyDrop::new(
            in_flight,
        )));
        for strikes in 1.. {
            let held = in_flight.clone();
            let Err(error) = self.append(|encoder| {
                encoder
                    .in_flight
                    .on_retire(move |_| drop(std::mem::take(&mut **held.lock())));
                encoder.fence()
            }) else {
                return;
            };
            if let Some(more) = self.take_unfinished() {
                in_flight.lock().pins.extend(more.pins);
            }
            if strikes == STRIKES {
                return self.queue.timeline.health().lose(&error);
            }
        }
    }
}

#[cold]
fn create_events(queue: &QueueInner, device: &DeviceInner, count: u32) -> Result<Vec<ze::Event>> {
    ze::Event::for_queue(
        &device.context.ze,
        &device.ze,
        count,
        queue.options.profiling,
    )
}

/// Has the command wait for the newest needed event of each other queue, unless that has passed.
#[inline(never)]
fn wait_on_device(dependencies: &mut [Dependency], own: &Arc<Timeline>, encoder: &mut Encoder<'_>) {
    let queue = |dependency: &Dependency| dependency.point.timeline().map(Arc::as_ptr);
    dependencies.sort_unstable_by_key(|dependency| {
        (
            queue(dependency),
            std::cmp::Reverse(dependency.point.position()),
        )
    });
    for on_one_queue in dependencies.chunk_by(|a, b| queue(a) == queue(b)) {
        let newest = &on_one_queue[0].point;
        if let Some(other) = newest.timeline().filter(|other| !Arc::ptr_eq(other, own)) {
            encoder.wait_for(other, newest.position());
        }
    }
}

/// Notes the submission, and has the event's timestamps read before it is recycled (C11).
#[cold]
fn profile(point: &SyncPoint, last: &mut Option<SyncPoint>, encoder: &mut Encoder<'_>) {
    let (point, device) = (point.clone(), encoder.device.ze.clone());
    let Some(profile) = point.profile() else {
        return;
    };
    let submitted = *profile.lock().submitted.get_or_insert_with(Instant::now);
    let previous = last.replace(point.clone()).filter(|last| *last != point);
    encoder.in_flight.on_retire(move |event| {
        let Some(profile) = point.profile() else {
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

impl ListState {
    /// Clears up after an append that failed, of which the driver may have taken a part.
    #[cold]
    fn give_up(&mut self, is_partly_appended: bool) {
        self.waits.clear();
        self.unfinished = Some(std::mem::take(&mut self.in_flight)).filter(|_| is_partly_appended);
    }
}

#[inline]
fn open(list_state: &mut Option<ListState>) -> &mut ListState {
    list_state
        .as_mut()
        .expect("a queue is closed after its last command")
}
