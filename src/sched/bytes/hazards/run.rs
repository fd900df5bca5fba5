//! The users and the places of one run of bytes.

use std::ops::Range;

use smallvec::SmallVec;

use crate::sched::{
    HostSignal, Inspection, MigrationRequest, Place, Places, Promise, SyncPoint, Touch,
};

#[derive(Clone, PartialEq)]
pub(super) struct Run {
    writer: Option<SyncPoint>,
    /// Where `writer` put the bytes.
    pub place: Place,
    /// The newest reader of each queue since `writer`, and the mappings that are not yet granted.
    readers: SmallVec<[SyncPoint; 1]>,
    /// The other places that have the bytes, with the migrations that may still be bringing them.
    copies: Vec<(Place, Option<SyncPoint>)>,
}

impl Default for Run {
    fn default() -> Self {
        Self::new(Place::Initial, None)
    }
}

impl Run {
    pub fn new(place: Place, writer: Option<SyncPoint>) -> Self {
        Self {
            writer,
            place,
            readers: SmallVec::new(),
            copies: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn inspect(&mut self, range: Range<usize>, touch: &Touch<'_>, found: &mut Inspection) {
        let Touch {
            access,
            place,
            queue,
        } = *touch;
        if let Some(writer) = &self.writer {
            found.follow(writer, false, queue);
        }
        if access.writes() {
            self.readers
                .iter()
                .for_each(|reader| found.follow(reader, false, queue));
            let arrivals = self.copies.iter().flat_map(|(_, arrival)| arrival);
            arrivals.for_each(|arrival| found.follow(arrival, false, queue));
        }
        let has_arrived = |(at, arrival): &(_, Option<_>)| *at == place && arrival.is_none();
        if access.reads() && self.place != place && !self.copies.iter().any(has_arrived) {
            self.fetch(range, place, found);
        }
    }

    #[cold]
    fn fetch(&mut self, range: Range<usize>, to: Place, found: &mut Inspection) {
        if let Some((_, arrival)) = self.copies.iter_mut().find(|(place, _)| *place == to) {
            // A migration that has failed has left a correction, which has the reader try again.
            arrival.take_if(|arrival| arrival.has_passed());
            return (arrival.iter()).for_each(|arrival| found.follow(arrival, true, None));
        }
        let mut sources = SmallVec::new();
        sources.push((self.place, self.writer.clone()));
        sources.extend(self.copies.iter().cloned());
        let promise = Promise::new(HostSignal::Migration);
        found.push(promise.point(), true);
        self.copies.push((to, Some(promise.point().clone())));
        found.migrations.push(MigrationRequest {
            range,
            sources,
            to,
            promise,
        });
    }

    pub fn read_by(&mut self, point: &SyncPoint) {
        let queue = point.timeline();
        let mut readers = self.readers.iter_mut();
        match readers.find(|reader| queue.is_some_and(|queue| reader.is_on(queue))) {
            Some(reader) => reader.assign(point),
            None => self.add_reader(point),
        }
    }

    #[inline(never)]
    fn add_reader(&mut self, point: &SyncPoint) {
        self.readers.retain(|reader| !reader.has_passed());
        self.readers.push(point.clone());
    }

    #[inline]
    pub fn written_by(&mut self, point: Option<&SyncPoint>, place: Place) {
        match (&mut self.writer, point) {
            (Some(writer), Some(point)) => writer.assign(point),
            (writer, point) => *writer = point.cloned(),
        }
        self.place = place;
        if !(self.readers.is_empty() && self.copies.is_empty()) {
            self.forget_old_value();
        }
    }

    #[inline(never)]
    fn forget_old_value(&mut self) {
        self.readers.clear();
        self.copies.clear();
    }

    /// Whether the bytes are at `place` and nowhere else.
    pub fn is_only_at(&self, place: Place) -> bool {
        self.place == place && self.copies.is_empty()
    }

    /// The writer, and the migrations that may still be copying the bytes.
    pub fn writers(&self) -> impl Iterator<Item = &SyncPoint> {
        let arrivals = self.copies.iter().flat_map(|(_, arrival)| arrival);
        self.writer.iter().chain(arrivals)
    }

    pub fn places(&self) -> Places {
        let mut places = Places::from_elem(self.place, 1);
        (self.copies.iter()).for_each(|(place, _)| places.push(*place));
        places
    }

    /// Replaces the places, of which there is at least one. No migration may be under way.
    pub fn set_places(&mut self, places: &[Place]) {
        self.place = places[0];
        self.copies = places[1..].iter().map(|place| (*place, None)).collect();
    }

    /// Forgets the users that have passed, so that neighbours can become equal.
    pub fn forget_passed(&mut self) {
        self.writer.take_if(|writer| writer.has_passed());
        self.readers.retain(|reader| !reader.has_passed());
        for (_, arrival) in &mut self.copies {
            arrival.take_if(|arrival| arrival.has_passed());
        }
    }
}
