//! Who last wrote and read each byte of an allocation, and where its newest value is.
//!
//! A command first [`inspect`](Hazards::inspect)s all that it uses, which yields what it must wait
//! for, and then [`record`](Hazards::record)s itself. A writer waits for every earlier user of its
//! bytes, even if it fails. So a later command has to wait only for that writer.
//!
//! The hazards know nothing of failures. What a failed command leaves behind is kept apart, as
//! [poison](super::poison) and as [corrections](super::misplaced) to the places.

mod dependencies;
mod run;
mod wide;

use std::ops::Range;

use smallvec::SmallVec;

pub(crate) use self::dependencies::{
    Dependencies, Dependency, Displaced, Inspection, MigrationRequest,
};
use self::run::Run;
use self::wide::WideReads;
use crate::error::{Error, ErrorKind, Result};
use crate::sched::{Access, Place, Places, RangeMap, SyncPoint, Touch};

/// Runs are not compacted while there are fewer than this, so that slices which are used again find
/// their runs as they left them.
const FEW_RUNS: usize = 1 << 14;

/// A range that the host has mapped.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub range: Range<usize>,
    pub exclusive: bool,
    /// Whether no device may touch any part of the allocation meanwhile (C20: shared memory moves
    /// whole).
    pub bars_devices: bool,
}

impl Mapping {
    /// The bytes that no command may be using when the mapping is granted, in an allocation of
    /// `len`.
    pub fn reach(&self, len: usize) -> Range<usize> {
        match self.bars_devices {
            true => 0..len,
            false => self.range.clone(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Hazards {
    runs: RangeMap<Run>,
    wide: WideReads,
    mappings: Vec<Mapping>,
    /// How many runs the last compaction left.
    compacted: usize,
    /// Why nobody may ever touch the bytes, if that is so.
    refusal: Option<&'static str>,
}

impl Hazards {
    /// The hazards of `len` bytes that are at `place` once `previous`, the last user of the memory,
    /// has passed.
    pub fn new(len: usize, place: Place, previous: Option<SyncPoint>) -> Self {
        Self {
            runs: RangeMap::new(len, Run::new(place, previous)),
            ..Self::default()
        }
    }

    /// The hazards of `len` bytes that refuse every command and mapping, for this `reason`.
    pub fn refusing(len: usize, reason: &'static str) -> Self {
        // The mapping sends every inspection to the cold path, where the refusal is.
        let mapping = Mapping {
            range: 0..len,
            exclusive: true,
            bars_devices: true,
        };
        Self {
            mappings: vec![mapping],
            refusal: Some(reason),
            ..Self::new(len, Place::Initial, None)
        }
    }

    /// Finds what touching the non-empty `range` has to wait for. The migrations among the findings
    /// must be carried out even if the command is refused afterwards.
    #[inline(always)]
    pub fn inspect(
        &mut self,
        range: &Range<usize>,
        touch: &Touch<'_>,
        found: &mut Inspection,
    ) -> Result<()> {
        if !self.mappings.is_empty() {
            self.check_unmapped(range, touch)?;
        }
        if touch.access.writes() && !self.wide.is_empty() {
            self.wide.follow(range, touch.queue, found);
        }
        match self.runs.exactly(range) {
            Some(run) => run.inspect(range.clone(), touch, found),
            None => self.inspect_runs(range, touch, found),
        }
        Ok(())
    }

    #[inline(never)]
    fn inspect_runs(&mut self, range: &Range<usize>, touch: &Touch<'_>, found: &mut Inspection) {
        if self.runs.runs() > 2 * self.compacted + FEW_RUNS {
            self.compact(self.runs.everything());
            self.compacted = self.runs.runs();
        }
        let parts = match touch.queue.filter(|_| !touch.access.writes()) {
            Some(queue) => self.wide.unread(range, touch.place, queue),
            None => SmallVec::from_elem(range.clone(), 1),
        };
        for part in parts {
            self.compact(part.clone());
            (self.runs).visit(part, |part, run| run.inspect(part, touch, found));
        }
    }

    fn compact(&mut self, range: Range<usize>) {
        self.runs.visit(range.clone(), |_, run| run.forget_passed());
        self.runs.merge(range);
    }

    /// Notes that `point` touches `range`, which it has inspected. A writer leaves its bytes only
    /// at `place`. So `displace` is given each part that was anywhere else, with the part's old
    /// places.
    #[inline(always)]
    pub fn record(
        &mut self,
        range: &Range<usize>,
        (access, place): (Access, Place),
        point: &SyncPoint,
        mut displace: impl FnMut(Range<usize>, Places),
    ) {
        match (self.runs.exactly(range), access.writes()) {
            (Some(run), true) if run.is_only_at(place) && self.wide.is_empty() => {
                run.written_by(Some(point), place)
            }
            (_, true) => self.record_write(range, place, Some(point), &mut displace),
            (Some(run), false) => run.read_by(point),
            (None, false) => self.record_wide_read(range.clone(), place, point),
        }
    }

    #[inline(never)]
    fn record_write(
        &mut self,
        range: &Range<usize>,
        place: Place,
        point: Option<&SyncPoint>,
        displace: &mut dyn FnMut(Range<usize>, Places),
    ) {
        let mut runs = 0;
        self.runs.visit(range.clone(), |part, run| {
            if !run.is_only_at(place) {
                displace(part, run.places());
            }
            run.written_by(point, place);
            runs += 1;
        });
        if runs > 1 {
            self.runs.unite(range.clone());
        }
        self.wide.forget(range);
    }

    #[inline(never)]
    fn record_wide_read(&mut self, range: Range<usize>, place: Place, point: &SyncPoint) {
        let len = self.runs.everything().end;
        match point.timeline() {
            Some(queue) => self.wide.record((range, len), place, (queue, point)),
            None => self.runs.visit(range, |_, run| run.read_by(point)),
        }
    }

    /// Notes that the host may write a range that it has mapped and waited for.
    pub fn record_host_write(&mut self, range: &Range<usize>, place: Place) {
        self.record_write(range, place, None, &mut |_, _| ());
    }

    /// Replaces the places of `range` by what `correct` makes of them. Every user of those bytes
    /// must be submitted.
    pub fn correct(&mut self, range: &Range<usize>, correct: impl Fn(&[Place]) -> Places) {
        let edit = |_, run: &mut Run| run.set_places(&correct(&run.places()));
        self.runs.visit(range.clone(), edit);
        self.wide.forget_places(range);
    }

    /// The writers and migrations of those bytes of `range` that are at `place`.
    pub fn writers_at(&mut self, range: &Range<usize>, place: Place) -> Vec<SyncPoint> {
        let mut writers = Vec::new();
        self.runs.visit(range.clone(), |_, run| {
            if run.places().contains(&place) {
                writers.extend(run.writers().cloned());
            }
        });
        writers
    }

    /// Removes `place` from those bytes of `range` that another place also has, if that one
    /// `is_alive`. Returns whether no byte is left at `place`. Their [writers](Self::writers_at)
    /// must be submitted.
    pub fn forget_place(
        &mut self,
        range: &Range<usize>,
        place: Place,
        is_alive: impl Fn(Place) -> bool,
    ) -> bool {
        let mut is_forgotten = true;
        self.runs.visit(range.clone(), |_, run| {
            let mut others = run.places();
            let Some(index) = others.iter().position(|other| *other == place) else {
                return;
            };
            others.remove(index);
            match others.iter().any(|other| is_alive(*other)) {
                true => run.set_places(&others),
                false => is_forgotten = false,
            }
        });
        self.wide.forget_places(range);
        self.compact(range.clone());
        is_forgotten
    }

    /// Finds the migrations that bring to `to` the bytes of `range` that are at `from`.
    pub fn fetch_from(
        &mut self,
        range: &Range<usize>,
        from: Place,
        to: Place,
        found: &mut Inspection,
    ) {
        let touch = Touch {
            access: Access::Read,
            place: to,
            queue: None,
        };
        self.runs.visit(range.clone(), |part, run| {
            if run.places().contains(&from) {
                run.inspect(part, &touch, found);
            }
        });
    }

    pub fn is_mapped(&self) -> bool {
        !self.mappings.is_empty()
    }

    #[cold]
    fn check_unmapped(&self, range: &Range<usize>, touch: &Touch<'_>) -> Result<()> {
        if let Some(reason) = self.refusal {
            return Err(Error::invalid(reason));
        }
        let conflicts = |mapping: &&Mapping| {
            let overlaps = mapping.range.start < range.end && range.start < mapping.range.end;
            overlaps && (touch.access.writes() || mapping.exclusive)
                || mapping.bars_devices && touch.queue.is_some()
        };
        match self.mappings.iter().find(conflicts) {
            None => Ok(()),
            Some(Mapping { range, .. }) => Err(Error::new(
                ErrorKind::Busy,
                format_args!("bytes {range:?} of the buffer are mapped; drop the guard first"),
            )),
        }
    }

    pub fn map(&mut self, mapping: Mapping) {
        self.mappings.push(mapping);
    }

    pub fn unmap(&mut self, mapping: &Mapping) {
        if let Some(index) = self.mappings.iter().position(|other| other == mapping) {
            self.mappings.swap_remove(index);
        }
    }

    /// Finds what the host must wait for to have the whole allocation at `place` and undisturbed.
    pub fn quiesce(&mut self, place: Place, found: &mut Inspection) {
        let mut all = self.gather(self.runs.everything(), Access::Update, place);
        (all.dependencies.iter()).for_each(|dependency| found.push(&dependency.point, false));
        found.migrations.append(&mut all.migrations);
    }

    /// All who may still touch any of the bytes in `range`.
    pub fn users(&mut self, range: Range<usize>) -> Vec<SyncPoint> {
        let found = self.gather(range, Access::Write, Place::HostCopy);
        let dependencies = found.dependencies.into_iter();
        dependencies.map(|dependency| dependency.point).collect()
    }

    /// What a writer outside any queue would find, whatever is mapped.
    fn gather(&mut self, range: Range<usize>, access: Access, place: Place) -> Inspection {
        let (mut found, queue) = (Inspection::default(), None);
        let touch = Touch {
            access,
            place,
            queue,
        };
        self.wide.follow(&range, queue, &mut found);
        (self.runs).visit(range, |part, run| run.inspect(part, &touch, &mut found));
        found
    }

    /// Where the newest value of a byte was written.
    pub fn place_of(&mut self, byte: usize) -> Place {
        self.runs.at(byte).place
    }
}
