//! CubeCL's graphs, which are recordings.

use std::collections::{HashMap, HashSet};

use async_ze::{CommandBuffer, Device, Recorder};
use cubecl::server::{BufferBinding, DeviceCaptures, ServerError, StreamCaptureState};
use cubecl_environment::stream::StreamId;
use cubecl_server::memory_management::ManagedMemoryId;
use futures::executor::block_on;

use super::errors;

/// The handles that a graph touches. It holds them, so that the pools give their bytes to no other.
#[derive(Default)]
pub(super) struct Touched {
    /// Those that it reads before it has written them.
    pub inputs: Vec<BufferBinding>,
    pub outputs: Vec<BufferBinding>,
    /// The outputs of launches with a dynamic count, which may be zero.
    pub maybe_written: Vec<BufferBinding>,
}

pub(super) struct Recording {
    pub recorder: Recorder,
    /// The first work that was refused, after which there can be no graph.
    pub failure: Option<ServerError>,
    touched: Touched,
    seen: HashSet<(ManagedMemoryId, u64, u64)>,
}

impl Recording {
    pub fn note<'a>(
        &mut self,
        read: impl IntoIterator<Item = &'a BufferBinding>,
        written: Vec<BufferBinding>,
        maybe_written: Vec<BufferBinding>,
    ) {
        let inputs = read
            .into_iter()
            .filter(|each| self.seen.insert(each.claim_key()));
        self.touched.inputs.extend(inputs.cloned());
        self.seen
            .extend(written.iter().map(BufferBinding::claim_key));
        self.touched.outputs.extend(written);
        self.touched.maybe_written.extend(maybe_written);
    }
}

pub(super) struct Captures {
    /// Tells clients which streams are capturing.
    status: DeviceCaptures,
    streams: HashMap<StreamId, (StreamCaptureState, Option<Recording>)>,
}

impl Captures {
    pub fn new(status: DeviceCaptures) -> Self {
        Self {
            status,
            streams: HashMap::new(),
        }
    }

    pub fn prepare(&mut self, stream: StreamId) -> Result<(), ServerError> {
        let (state, _) = self
            .streams
            .entry(stream)
            .or_insert_with(|| (self.status.stream(), None));
        state.prepare(stream)
    }

    pub fn begin(&mut self, stream: StreamId, device: &Device) -> Result<(), ServerError> {
        let prepared = self.streams.get_mut(&stream);
        let (state, recording) =
            prepared.ok_or_else(|| errors::generic("a capture starts with `graph_prepare`"))?;
        state.begin()?;
        *recording = Some(Recording {
            recorder: device.record(),
            failure: None,
            touched: Touched::default(),
            seen: HashSet::new(),
        });
        Ok(())
    }

    pub fn recording(&mut self, stream: StreamId) -> Option<&mut Recording> {
        self.streams.get_mut(&stream)?.1.as_mut()
    }

    /// Fails if the stream is recording, since its work then has no result to wait for.
    pub fn forbid(&mut self, stream: StreamId, what: &str) -> Result<(), ServerError> {
        match self.recording(stream) {
            Some(_) => Err(errors::generic(format_args!(
                "{what} can't be captured in a graph"
            ))),
            None => Ok(()),
        }
    }

    pub fn end(&mut self, stream: StreamId) -> Result<(CommandBuffer, Touched), ServerError> {
        let recording = self
            .streams
            .remove(&stream)
            .and_then(|(_, recording)| recording);
        let recording =
            recording.ok_or_else(|| errors::generic("this stream has not started a capture"))?;
        if let Some(failure) = recording.failure {
            return Err(failure);
        }
        let commands = block_on(recording.recorder.into_future()).map_err(errors::of_command)?;
        Ok((commands, recording.touched))
    }
}
