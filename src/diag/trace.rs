//! The trace that `ASYNC_ZE_TRACE=timeline=FILE` writes, in Chrome's trace format.
//!
//! While the trace is on, every queue profiles. A command's [`Record`] waits here until the command
//! has ended, and is written in a batch on the pool or at exit. The format allows a file to stop
//! short.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::{Value, json};

use super::waits_for::WaitsFor;
use crate::error::{Error, Result};
use crate::log::log;
use crate::rt::{self, unique_id};
use crate::sched::{Profile, SyncPoint};
use crate::settings::{self, Settings};
use crate::sync::Mutex;

/// A batch is written when the pending records have doubled since the last one, and grown by this
/// many more.
const BATCH: usize = 256;
/// The track for promises and migrations.
const HOST: Track = Track {
    device: 0,
    queue: 0,
};

/// Where a queue is drawn.
#[derive(Clone, Copy)]
pub(crate) struct Track {
    pub device: u64,
    pub queue: u64,
}

pub(crate) struct Record {
    pub track: Track,
    pub name: String,
    pub point: SyncPoint,
    /// What the command had to follow outside its own queue, each with its track.
    pub dependencies: Vec<(SyncPoint, Option<Track>)>,
    /// Why the command went to the backlog, if it did.
    pub held: Option<WaitsFor>,
}

impl Record {
    /// Whether all the record's times are known. The queues of its dependencies may be retired
    /// later than its own.
    fn is_over(&self) -> bool {
        let dependencies = self.dependencies.iter().map(|(dependency, _)| dependency);
        dependencies
            .chain([&self.point])
            .all(|point| point.has_passed() || point.is_lost())
    }
}

pub(crate) struct Trace {
    start: Instant,
    /// The records, and how many the last batch left.
    pending: Mutex<(Vec<Record>, usize)>,
    /// This is `None` once the file is closed, or a write has failed.
    file: Mutex<Option<BufWriter<File>>>,
}

static TRACE: LazyLock<Result<Option<Trace>>> = LazyLock::new(|| {
    let Some(path) = &Settings::get()?.timeline else {
        return Ok(None);
    };
    let refused = |cause| {
        Error::invalid(format_args!(
            "{} names {path:?}, which can't be written: {cause}",
            settings::TRACE
        ))
    };
    let mut file = BufWriter::new(File::create(path).map_err(refused)?);
    write!(file, "[{}", named("process_name", HOST, "host")).map_err(refused)?;
    Ok(Some(Trace {
        start: Instant::now(),
        pending: Mutex::default(),
        file: Mutex::new(Some(file)),
    }))
});

fn named(what: &str, track: Track, name: &str) -> Value {
    json!({ "ph": "M", "name": what, "pid": track.device, "tid": track.queue, "args": { "name": name } })
}

fn append(output: &mut Option<BufWriter<File>>, events: impl IntoIterator<Item = Value>) {
    let Some(file) = output else { return };
    let written = (events.into_iter()).try_for_each(|event| write!(file, ",\n{event}"));
    if let Err(error) = written.and_then(|()| file.flush()) {
        log!(error, "the timeline stops here: {error}");
        *output = None;
    }
}

impl Trace {
    /// The trace, if one is asked for.
    pub fn get() -> Result<Option<&'static Self>> {
        TRACE.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// Names a queue's track.
    pub fn introduce(&self, track: Track, device: &str, queue: &str) {
        self.write([
            named("process_name", track, device),
            named("thread_name", track, queue),
        ]);
    }

    pub fn add(&'static self, record: Record) {
        let mut pending = self.pending.lock();
        pending.0.push(record);
        if pending.0.len() == 2 * pending.1 + BATCH {
            drop(pending);
            rt::RUNTIME
                .spawn(async { self.write_ended(false) })
                .detach();
        }
    }

    /// Notes something that the runtime did on the host, from `start` until now.
    pub fn span(&self, name: &str, start: Instant) {
        self.write(self.overlapping(HOST, "transfer", name, [start, Instant::now()]));
    }

    /// Reads the times of commands that have ended, but which nobody has awaited.
    pub fn catch_up(&self) {
        let pending = self.pending.lock();
        let timelines = pending.0.iter().filter_map(|each| each.point.timeline());
        let busy: HashMap<_, _> = timelines
            .map(|timeline| (Arc::as_ptr(timeline), timeline.clone()))
            .collect();
        drop(pending);
        busy.values().for_each(|timeline| timeline.catch_up());
    }

    /// Writes all that is left, and ends the file.
    pub fn close(&self) {
        self.write_ended(true);
        if let Some(mut file) = self.file.lock().take() {
            _ = file.write_all(b"\n]\n").and_then(|()| file.flush());
        }
    }

    fn write_ended(&self, all: bool) {
        // The file is locked first, so that it can't be closed while a batch is neither pending nor
        // written.
        let mut file = self.file.lock();
        let mut pending = self.pending.lock();
        let is_over = |record: &mut Record| all || record.is_over();
        let ended: Vec<_> = pending.0.extract_if(.., is_over).collect();
        pending.1 = pending.0.len();
        drop(pending);
        let events = ended.iter().flat_map(|record| self.events(record));
        append(&mut file, events);
    }

    fn write(&self, events: impl IntoIterator<Item = Value>) {
        append(&mut self.file.lock(), events);
    }

    fn micros(&self, time: Instant) -> f64 {
        time.saturating_duration_since(self.start).as_nanos() as f64 / 1e3
    }

    fn event(&self, phase: &str, track: Track, category: &str, name: &str, time: Instant) -> Value {
        json!({ "ph": phase, "cat": category, "name": name, "pid": track.device, "tid": track.queue, "ts": self.micros(time) })
    }

    fn slice(&self, track: Track, category: &str, name: &str, [start, end]: [Instant; 2]) -> Value {
        let mut slice = self.event("X", track, category, name, start);
        slice["dur"] = ((end - start).as_nanos() as f64 / 1e3).into();
        slice
    }

    /// A span that may overlap others, which a slice on a track can't.
    fn overlapping(
        &self,
        track: Track,
        category: &str,
        name: &str,
        [start, end]: [Instant; 2],
    ) -> [Value; 2] {
        let id = unique_id();
        [("b", start), ("e", end)].map(|(phase, time)| {
            let mut event = self.event(phase, track, category, name, time);
            event["id2"] = json!({ "local": id });
            event
        })
    }

    /// Draws the steps of a replay or a group, and then their labels.
    fn steps(&self, track: Track, profile: &Profile) -> Vec<Value> {
        let mut events = Vec::new();
        for (index, &(Range { start, end }, ref name)) in profile.names.iter().enumerate() {
            let Some(ran) = profile.span_of(start..end) else {
                continue;
            };
            let (category, args) = match index == start {
                true => ("step", json!({ "step": start })),
                false => (
                    "label",
                    json!({ "first step": start, "steps": end - start }),
                ),
            };
            let mut span = self.overlapping(track, category, name, ran);
            span[0]["args"] = args;
            events.extend(span);
        }
        events
    }

    /// Draws a command: its time in the backlog, its run, and an arrow from each dependency.
    fn events(&self, record: &Record) -> Vec<Value> {
        let (track, name, point) = (record.track, &record.name, &record.point);
        let (now, mut events) = (Instant::now(), Vec::new());
        let profile = point.profile().map(|profile| profile.lock().clone());
        let queued = profile.as_ref().map_or(now, |profile| profile.queued);
        if let (Some(cause), Some(profile)) = (&record.held, &profile) {
            let left = (profile.submitted).unwrap_or(if point.has_passed() { queued } else { now });
            let title = format!("backlog, for {cause}");
            let mut span = self.overlapping(track, "backlog", &title, [queued, left]);
            span[0]["args"] = json!({ "command": name });
            events.extend(span);
        }
        let ran = profile.as_ref().and_then(|profile| profile.span());
        let Some(ran) = ran.filter(|_| point.failure().is_none()) else {
            let error = point.result().err().map(|error| error.to_string());
            let mut instant = self.event("i", track, "command", name, queued);
            instant["args"] = json!({ "error": error.unwrap_or("it had not ended".into()) });
            events.push(instant);
            return events;
        };
        events.push(self.slice(track, "command", name, ran));
        if let Some(profile) = &profile {
            events.extend(self.steps(track, profile));
        }
        for (dependency, from) in &record.dependencies {
            let span = dependency.profile().and_then(|each| each.lock().span());
            let (from, time) = match (dependency.resolution(), from.zip(span)) {
                (Some((signal, Some(time))), _) => {
                    let title = format!("end of {}", WaitsFor::from(signal));
                    events.push(self.slice(HOST, "decision", &title, [time; 2]));
                    (HOST, time)
                }
                (_, Some((from, [start, end]))) => (from, start + (end - start) / 2),
                _ => continue,
            };
            let id = unique_id();
            for (phase, track, time) in [("s", from, time.min(ran[0])), ("f", track, ran[0])] {
                let mut end = self.event(phase, track, "dependency", "dependency", time);
                (end["id"], end["bp"]) = (id.into(), "e".into());
                events.push(end);
            }
        }
        events
    }
}
