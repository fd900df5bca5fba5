//! Launches CubeCL's kernels on a queue, or records them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_ze::raw::UntypedArgument;
use async_ze::{Buffer, Commands, Grid, Queue, Receipt};
use cubecl::prelude::{CubeCount, CubeKernel};
use cubecl::server::{BufferBinding, KernelArguments, ServerError};
use cubecl_environment::stream::StreamId;
use cubecl_server::dry_run::LaunchMode;
use cubecl_server::stream::FailureStore;

use super::compiled::{Argument, Compiled};
use super::{Server, errors};
use crate::properties::{ALIGNMENT, MOST_BYTES};

/// How many buffers of shapes are kept. Past that, all are dropped.
const MOST_SHAPES: usize = 4096;

mod kernels {
    use crate::prelude::*;

    /// CubeCL's dynamic count is of cubes, and an indirect launch's of work-items. A count that does not
    /// fit becomes one that the launch refuses.
    #[kernel]
    pub fn count_units(x: u32, y: u32, z: u32, cubes: &[u32], units: &mut [u32]) {
        let size = select(ABSOLUTE_POS == 0, x, select(ABSOLUTE_POS == 1, y, z));
        let product = cubes[ABSOLUTE_POS] as u64 * size as u64;
        units[ABSOLUTE_POS] = product.min(0xffff_ffff) as u32;
    }
}

enum Count {
    Static([u32; 3]),
    /// The buffer that has it, and the most that the device takes.
    Dynamic(Buffer<u32>, [u32; 3]),
}

impl Server {
    pub(super) fn launch_kernel(
        &mut self,
        kernel: &dyn CubeKernel,
        count: &CubeCount,
        given: &KernelArguments,
        (stream, mode): (StreamId, LaunchMode),
    ) {
        let compiled = self.compiled(kernel);
        if mode.is_skipped() {
            return;
        }
        let io = compiled.as_ref().ok().map(|compiled| compiled.io.clone());
        let written: Vec<_> = given.buffers_written(io.as_deref()).cloned().collect();
        let compiled = match compiled {
            Ok(compiled) => compiled,
            Err(error) => return self.refuse(stream, &written, error),
        };
        let dynamic = match count {
            CubeCount::Dynamic(binding) => Some(binding),
            CubeCount::Static(..) => None,
        };
        let read = || given.buffers_read(io.as_deref()).chain(dynamic);
        if let Some(found) = self.memory.read_failure(read()) {
            let queue = self.queue(stream);
            self.fail_windows(stream, &found.error);
            self.memory.mark_shared(&written, &found.error, &queue);
            return self.memory.propagate(&found, kernel.id(), written);
        }
        if dynamic.is_none() && self.captures.recording(stream).is_none() {
            self.memory.repair(&written, read());
        }
        match (
            self.enqueue(&compiled, count, given, stream),
            self.captures.recording(stream),
        ) {
            (Err(error), _) => self.refuse(stream, &written, error),
            // A dynamic count may be zero, and then nothing is written.
            (Ok(()), Some(recording)) if dynamic.is_some() => {
                recording.note(read(), Vec::new(), written)
            }
            (Ok(()), Some(recording)) => recording.note(read(), written, Vec::new()),
            (Ok(()), None) if dynamic.is_some() => {}
            (Ok(()), None) => self.memory.written(written.iter()),
        }
    }

    fn compiled(&mut self, kernel: &dyn CubeKernel) -> Result<Arc<Compiled>, ServerError> {
        let id = kernel.id();
        if let Some(compiled) = self.kernels.get(&id) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(Compiled::new(
            kernel,
            &self.device,
            &self.utilities.properties,
        )?);
        self.kernels.insert(id, compiled.clone());
        Ok(compiled)
    }

    fn enqueue(
        &mut self,
        compiled: &Compiled,
        count: &CubeCount,
        given: &KernelArguments,
        stream: StreamId,
    ) -> Result<(), ServerError> {
        let mut queue = self.queue(stream);
        let buffers = given.buffers().map(|binding| self.memory.buffer(binding));
        let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
        let shapes = given
            .info
            .data
            .get(given.info.dynamic_metadata_offset..)
            .unwrap_or_default();
        let takes_shapes = compiled
            .arguments
            .iter()
            .any(|each| matches!(each, Argument::Shapes));
        let shapes = takes_shapes
            .then(|| self.shapes(shapes, &queue))
            .transpose()?;
        let info: &[u8] = bytemuck::cast_slice(&given.info.data);
        let arguments = compiled.arguments.iter().map(|argument| match argument {
            Argument::Buffer(index) => buffers.get(*index).map(UntypedArgument::Buffer),
            Argument::Value(bytes) => info.get(bytes.clone()).map(UntypedArgument::Value),
            Argument::Shapes => shapes.as_ref().map(UntypedArgument::Buffer),
        });
        let arguments: Option<Vec<_>> = arguments.collect();
        let arguments = arguments
            .ok_or_else(|| errors::generic("the kernel takes more arguments than it is given"))?;
        // The runtime refuses a buffer that is too large, or not aligned for the kernel's elements.
        if (given.buffers())
            .any(|each| each.range().start % ALIGNMENT as u64 != 0 || each.size > MOST_BYTES)
        {
            self.memory.marks.expect();
        }
        let count = self.count(count, compiled.group)?;
        match self.captures.recording(stream) {
            Some(recording) => _ = issue(&mut recording.recorder, compiled, &count, &arguments),
            None => {
                let launch = issue(&mut queue, compiled, &count, &arguments);
                let is_first = !compiled.was_launched.swap(true, Ordering::Relaxed);
                self.memory.marks.watch(launch, is_first);
            }
        }
        Ok(())
    }

    fn count(&mut self, count: &CubeCount, group: [u32; 3]) -> Result<Count, ServerError> {
        match count {
            &CubeCount::Static(x, y, z) => {
                let most = self.device.info().compute().max_group_count();
                if [x, y, z]
                    .iter()
                    .zip(most)
                    .any(|(count, most)| *count > most)
                {
                    return Err(errors::generic(format_args!(
                        "the launch has {count:?} cubes, and the device takes {most:?}"
                    )));
                }
                let mut factors = [x, y, z].into_iter().chain(group).map(i64::from);
                if factors.try_fold(1, i64::checked_mul).is_none() {
                    return Err(errors::generic("the launch has 2^63 units or more"));
                }
                Ok(Count::Static([x, y, z]))
            }
            CubeCount::Dynamic(binding) => self.dynamic_count(binding),
        }
    }

    fn dynamic_count(&mut self, binding: &BufferBinding) -> Result<Count, ServerError> {
        // A count above the most is a fault.
        self.memory.marks.expect();
        let cubes = (self.memory.buffer(binding)?.slice(..size_of::<[u32; 3]>()))
            .and_then(|bytes| bytes.cast());
        let cubes = cubes.map_err(|error| {
            errors::generic(format_args!("a dynamic count is three `u32`: {error}"))
        })?;
        Ok(Count::Dynamic(
            cubes,
            self.device.info().compute().max_group_count(),
        ))
    }

    /// A buffer that holds the shapes and strides of a launch's tensors. Launches tend to repeat them.
    fn shapes(&mut self, shapes: &[u64], queue: &Queue) -> Result<Buffer<u8>, ServerError> {
        if let Some(known) = self.shapes.get(shapes) {
            return Ok(known.clone());
        }
        if self.shapes.len() == MOST_SHAPES {
            self.shapes.clear();
        }
        let buffer = queue
            .scratch(size_of_val(shapes))
            .map_err(errors::of_command)?;
        queue
            .write_slice(&buffer, bytemuck::cast_slice(shapes))
            .detach();
        self.shapes.insert(shapes.into(), buffer.clone());
        Ok(buffer)
    }
}

fn issue<C: Commands>(
    to: &mut C,
    compiled: &Compiled,
    count: &Count,
    arguments: &[UntypedArgument<'_>],
) -> C::Point {
    let group @ [x, y, z] = compiled.group;
    let grid = |cubes: [u32; 3]| {
        let units: [_; 3] = std::array::from_fn(|axis| cubes[axis] as usize * group[axis] as usize);
        Grid::new(units).group(group.map(|size| size as usize))
    };
    match count {
        Count::Static(cubes) => to.launch(&compiled.kernel, grid(*cubes), arguments).point(),
        Count::Dynamic(cubes, most) => to
            .group("dynamic count", |steps| {
                let most = std::array::from_fn(|axis| most[axis].min((u32::MAX - 1) / group[axis]));
                let units = steps.scratch(3)?;
                steps.launch(&kernels::count_units(), 3, (x, y, z, cubes, &units));
                steps.launch_indirect(&compiled.kernel, grid(most), &units, arguments);
                Ok(())
            })
            .point(),
    }
}
