//! The timeline that `ASYNC_ZE_TRACE=timeline=FILE` writes, in Chrome's trace format.
//!
//! While it is on, every queue profiles. A command's [`Record`] waits here until the command has
//! ended, and is written in a batch on the pool or at exit. The format allows a file to stop short.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::{Value, json};

use super::waits_for::WaitsFor;
use crate::error::{Error, Result};
use crate::log::log;
use crate::rt::{self, unique_id};
use crate::sched::SyncPoint;
use crate::settings::{self, Settings};
use crate::sync::Mutex;

/// Records are looked through once there are this many more than twice as many as were left.
const BATCH: usize = 256;
/// The process and thread of the track for what the host decides.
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
    /// What it had to follow beside its own queue, each with its track.
    pub dependencies: Vec<(SyncPoint, Option<Track>)>,
    /// Why it went to the backlog, if it did.
    pub held: Option<WaitsFor>,
}

impl Record {
    /// Whether all its times are known. Its needs' queues may be retired later than its own.
    fn is_over(&self) -> bool {
        let dependencies = self.dependencies.iter().map(|(dependency, _)| dependency);
        dependencies
            .chain([&self.point])
            .all(|point| point.has_passed() || point.is_lost())
    }
}

pub(crate) struct Trace {
    epoch: Instant,
    /// The records, and how many the last batch left.
    pending: Mutex<(Vec<Record>, usize)>,
    /// `None` once it is closed, or has failed.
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
        epoch: Instant::now(),
        pending: Mutex::default(),
        file: Mutex::new(Some(file)),
    }))
});

fn named(what: &str, track: Track, name: &str) -> Value {
    json!({ "ph": "M", "name": what, "pid": track.device, "tid": track.queue, "args": { "name": name } })
}

fn append(slot: &mut Option<BufWriter<File>>, events: impl IntoIterator<Item = Value>) {
    let Some(file) = slot else { return };
    if let Err(error) = events
        .into_iter()
        .try_for_each(|event| write!(file, ",\n{event}"))
        .and_then(|()| file.flush())
    {
        log!(error, "the timeline stops here: {error}");
        *slot = None;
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
        let timelines = pending
            .0
            .iter()
            .filter_map(|record| record.point.timeline());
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
        // Locked first, so that the file can't be closed on a batch that is out of `pending`.
        let mut file = self.file.lock();
        let mut pending = self.pending.lock();
        let is_over = |record: &mut Record| all || record.is_over();
        let ended: Vec<_> = pending.0.extract_if(.., is_over).collect();
        pending.1 = pending.0.len();
        drop(pending);
        append(
            &mut file,
            ended.iter().flat_map(|record| self.events(record)),
        );
    }

    fn write(&self, events: impl IntoIterator<Item = Value>) {
        append(&mut self.file.lock(), events);
    }

    fn micros(&self, time: Instant) -> f64 {
        time.saturating_duration_since(self.epoch).as_nanos() as f64 / 1e3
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

    fn events(
        &self,
        Record {
            track,
            name,
            point,
            dependencies,
            held,
        }: &Record,
    ) -> Vec<Value> {
        let (track, now, mut events) = (*track, Instant::now(), Vec::new());
        let profile = point.profile().map(|profile| profile.lock().clone());
        let queued = profile.as_ref().map_or(now, |profile| profile.queued);
        if let (Some(cause), Some(profile)) = (held, &profile) {
            let left = profile
                .submitted
                .unwrap_or(if point.has_passed() { queued } else { now });
            let mut span = self.overlapping(
                track,
                "backlog",
                &format!("backlog, for {cause}"),
                [queued, left],
            );
            span[0]["args"] = json!({ "command": name });
            events.extend(span);
        }
        let ran = profile
            .as_ref()
            .and_then(|profile| profile.span())
            .filter(|_| point.failure().is_none());
        let Some(ran) = ran else {
            let mut instant = self.event("i", track, "command", name, queued);
            instant["args"] = json!({ "error": point.result().err().map_or("it had not ended".into(), |error| error.to_string()) });
            events.push(instant);
            return events;
        };
        events.push(self.slice(track, "command", name, ran));
        for (step, ran) in profile.iter().flat_map(|profile| &profile.steps) {
            events.extend(self.overlapping(track, "step", &format!("step {step}"), *ran));
        }
        for (dependency, from) in dependencies {
            let origin = match dependency.resolution() {
                Some((signal, Some(time))) => {
                    events.push(self.slice(
                        HOST,
                        "decision",
                        &format!("end of {}", WaitsFor::from(signal)),
                        [time; 2],
                    ));
                    Some((HOST, time))
                }
                _ => from
                    .zip(
                        dependency
                            .profile()
                            .and_then(|profile| profile.lock().span()),
                    )
                    .map(|(from, [start, end])| (from, start + (end - start) / 2)),
            };
            let Some((from, time)) = origin else { continue };
            let id = unique_id();
            events.extend([("s", from, time.min(ran[0])), ("f", track, ran[0])].map(
                |(phase, track, time)| {
                    let mut end = self.event(phase, track, "dependency", "dependency", time);
                    (end["id"], end["bp"]) = (id.into(), "e".into());
                    end
                },
            ));
        }
        events
    }
}
