//! A launch that takes its grid from a buffer.
//!
//! A kernel of the runtime's reads the count, compares it with the launch's largest grid, and writes
//! the number of groups to memory that only the list can reach. The driver launches from that.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use async_ze_spirv as spirv;
use level_zero_sys::ZE_MODULE_FORMAT_IL_SPIRV;

use super::{Argument, Launch, Passed};
use crate::command::Grid;
use crate::device::DeviceInner;
use crate::encode::{Encoder, FaultRecord, GridKey, Setting, Shape};
use crate::error::{Error, Result};
use crate::memory::Region;
use crate::program::{Function, Program};
use crate::ze::{self, Address, Value};

/// The first word of a fault record that `count.cl` has written. No checked kernel has that many sites.
const EXCESS: u32 = u32::MAX;

/// The kernel in `count.cl`. A count may lie anywhere in a buffer of any size.
pub(super) static COUNTER: LazyLock<Arc<Function>> = LazyLock::new(|| {
    let code: &[u8] = include_bytes!("count.spv");
    let unit = ze::Unit {
        code: code.into(),
        format: ZE_MODULE_FORMAT_IL_SPIRV,
        flags: CString::new(ze::LARGE_BUFFERS).expect("the flag has no zero byte"),
        constants: Default::default(),
    };
    let parsed = spirv::Module::parse(code).expect("the runtime's own module is valid");
    let program = Program::new(vec![unit], vec![Arc::new(parsed)], true);
    Arc::new(Function::new(program, 0, c"count_groups".into(), false))
});

/// The text for a record that says that a count was too large.
pub(super) fn explain_excess(record: &FaultRecord) -> Option<String> {
    // SAFETY: a record is 64 bytes of integers.
    let words = unsafe { std::mem::transmute::<FaultRecord, [u32; 16]>(*record) };
    let show = |first: usize| match words[2] {
        2 | 3 => format!("{:?}", &words[first..][..words[2] as usize]),
        _ => words[first].to_string(),
    };
    (words[0] == EXCESS).then(|| {
        format!(
            "its count is {}, and its grid takes at most {}",
            show(3),
            show(6)
        )
    })
}

/// An indirect launch.
pub(super) struct Indirect<'a> {
    /// The launch on its largest grid, which is `most` rounded up to the group.
    pub largest: Launch<'a>,
    pub most: Grid,
    pub count: &'a Region,
}

impl Indirect<'_> {
    pub fn check(&self) -> Result<()> {
        if !self.largest.kernel.allows_indirect {
            return Err(Error::invalid(
                "only a checked kernel takes its grid from a buffer, or one with `allow_indirect`",
            ));
        }
        let (len, axes) = (self.count.len() / size_of::<u32>(), self.most.dimensions());
        if len != axes {
            return Err(Error::invalid(format_args!(
                "its count has {len} elements, and needs one for each of the grid's {axes} dimensions"
            )));
        }
        Ok(())
    }

    /// Whether the launch's kernels are on `device`, and the driver has launched its own like this.
    /// The embedded driver compiles a kernel again for its first indirect launch.
    pub fn is_quick(&self, device: &DeviceInner) -> bool {
        let own = self.largest.kernel.function.on_device(device);
        own.is_some_and(|own| own.was_indirect.load(Relaxed)) && COUNTER.on_device(device).is_some()
    }

    /// # Safety
    ///
    /// As for [`Command::encode`](crate::queue::Command::encode).
    pub unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let (launch, device) = (&self.largest, encoder.device);
        let groups = encoder.take_group_counts();
        if launch.grid.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { self.count_groups(encoder, [1; 3], groups) };
        }
        let device_kernel = launch.keep_extras(encoder)?;
        let (_, kernels, faults, _) = encoder.last_append();
        let state = kernels.state(&launch.kernel.function, device_kernel)?;
        let key = self.key();
        if state.groups_for(&key).is_none() {
            let shape = Shape {
                is_indirect: true,
                ..launch.kernel.shape(launch.grid, device, state)?
            };
            state.set_shape(key, shape)?;
        }
        launch.set_arguments(device, state, faults)?;
        let group = state.shape().group;
        // SAFETY: the caller's promise.
        encoder.before_last(|encoder| unsafe { self.count_groups(encoder, group, groups) })?;

        encoder.avoid_miscount();
        let (list, kernels, _, order) = encoder.last_append();
        let handle = &kernels
            .state(&launch.kernel.function, device_kernel)?
            .handle;
        let is_first = !device_kernel.was_indirect.load(Relaxed);
        let stalling = is_first.then(|| device.ze.driver.stalling());
        let searching = (launch.kernel.function.prints).then(|| handle.search_table());
        // SAFETY: as for a launch on the largest grid, whose groups are at least those at `groups`. The
        // verdict of a checked kernel holds for fewer groups too, and any other has been vouched for.
        unsafe { list.launch_indirect(handle, groups, order) }?;
        drop((searching, stalling));
        device_kernel.was_indirect.store(true, Relaxed);
        encoder.appended();
        Ok(())
    }

    /// Tells the grid from that of any launch that is not indirect, whose offset fits into 32 bits.
    fn key(&self) -> GridKey {
        let [size, offset, group] = self.largest.grid.key();
        [size, offset.map(|offset| !offset), group]
    }

    /// Appends the kernel that writes the number of groups of this size to `groups`.
    ///
    /// # Safety
    ///
    /// As for [`encode`](Self::encode), and `groups` is this launch's own.
    unsafe fn count_groups(
        &self,
        encoder: &mut Encoder<'_>,
        group: [u32; 3],
        groups: Address,
    ) -> Result<()> {
        let device = encoder.device;
        let counter =
            (COUNTER.on_device(device)).expect("a launch is prepared before it is encoded");
        let (list, kernels, faults, order) = encoder.last_append();
        let state = kernels.state(&COUNTER, counter)?;
        state.set_shape(Grid::new(1).key(), Shape::SINGLE)?;
        let count = Argument(Passed::Buffer(self.count));
        state.set_argument(0, count.setting(), || count.value(device))?;
        state.set_address(1, groups)?;
        state.set_address(2, faults.record_for(true))?;
        for (index, number) in [(3, self.most.dimensions() as u32), (4, faults.tag << 1)] {
            state.set_argument(index, Setting::Key([number.into(), 0]), || {
                Value::U32(number)
            })?;
        }
        let most = (self.most.size()).map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        for (index, [x, y, z]) in [(5, most), (6, group)] {
            let vector = [x, y, z, 1];
            let bytes = bytemuck::bytes_of(&vector);
            state.set_argument(index, Setting::Bytes(bytes), || Value::Bytes(bytes))?;
        }
        // SAFETY: the count has an element for each axis, and the list keeps the groups and the record.
        unsafe { list.launch(&state.handle, [1; 3], order) }?;
        encoder.appended();
        Ok(())
    }
}
