//! One list's kernel handles, and what is set in each.
//!
//! Each list has its own handle for a kernel (C34 and C36: arguments, group size and offset are state
//! in the handle). So it needs no lock, and sets only what has changed.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use async_ze_spirv::check::Verdict;
use level_zero_sys::ze_kernel_indirect_access_flags_t;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::program::{DeviceKernel, Function};
use crate::sched::Timeline;
use crate::ze::{self, Address, KernelHandle, Value};

/// An argument, in a form that shows whether it has changed. One parameter always has the same variant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting<'a> {
    /// A number, or an object's id and an offset into it. Addresses won't do, since they are reused.
    Key([u64; 2]),
    /// The bytes of a value, which are never empty.
    Bytes(&'a [u8]),
}

/// The setting that the driver has, if that is known.
#[derive(Clone, Default)]
struct Set {
    key: Option<[u64; 2]>,
    bytes: Vec<u8>,
    /// The size of the memory that a checked kernel's argument names.
    len: usize,
}

/// Identifies a launch's grid.
pub(crate) type GridKey = [[usize; 3]; 3];

/// A grid as the driver takes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    pub group: [u32; 3],
    pub groups: [u32; 3],
    pub offset: [u32; 3],
    /// Whether a buffer says how many of the groups run.
    pub is_indirect: bool,
}

impl Shape {
    /// One work-item.
    pub const SINGLE: Self = Self {
        group: [1; 3],
        groups: [1; 3],
        offset: [0; 3],
        is_indirect: false,
    };
}

pub(crate) struct KernelState {
    pub handle: KernelHandle,
    function: Weak<Function>,
    arguments: Box<[Set]>,
    group: Option<[u32; 3]>,
    offset: Option<[u32; 3]>,
    /// The grid that the group and offset are set for, and its shape.
    grid: Option<(GridKey, Shape)>,
    indirect: Option<ze_kernel_indirect_access_flags_t>,
    /// The last grid size that a group was suggested for, and that group.
    suggestion: ([u32; 3], [u32; 3]),
    /// What a checked kernel's launch has settled. It is taken out before any of its inputs changes.
    pub verdict: Option<Verdict>,
    /// Whether a checked kernel's extents are those of its arguments. It is cleared before one changes.
    pub has_extents: bool,
}

/// Calls `set` unless `current` is `wanted` already. After a failure the setting counts as unknown
/// (C35: Intel's driver accepts a refused size the second time).
#[inline(always)]
fn update<T: PartialEq + Copy>(
    current: &mut Option<T>,
    wanted: T,
    set: impl FnOnce(T) -> Result<()>,
) -> Result<()> {
    if *current != Some(wanted) {
        *current = None;
        set(wanted)?;
        *current = Some(wanted);
    }
    Ok(())
}

impl KernelState {
    #[inline(always)]
    pub fn set_argument<'a>(
        &mut self,
        index: usize,
        setting: Setting<'_>,
        value: impl FnOnce() -> Value<'a>,
    ) -> Result<()> {
        match setting {
            Setting::Key(key) => update(&mut self.arguments[index].key, key, |_| {
                self.handle.set_argument(index, value())
            }),
            Setting::Bytes(bytes) => self.set_bytes(index, bytes),
        }
    }

    /// Sets an argument to memory that the list keeps for as long as its kernel handles. So an address
    /// tells such memory apart.
    #[inline(always)]
    pub fn set_address(&mut self, index: usize, address: Address) -> Result<()> {
        let key = Setting::Key([address.0.expose_provenance() as u64, 0]);
        self.set_argument(index, key, || Value::Pointer(address))
    }

    /// Whether the driver is known to have this setting, for memory of this size.
    #[inline(always)]
    pub fn holds_with_len(&self, index: usize, setting: Setting<'_>, len: usize) -> bool {
        let set = &self.arguments[index];
        match setting {
            Setting::Key(key) => set.key == Some(key) && set.len == len,
            Setting::Bytes(bytes) => set.bytes == bytes,
        }
    }

    pub fn set_len(&mut self, index: usize, len: usize) {
        self.arguments[index].len = len;
    }

    /// How many arguments the kernel takes, with any hidden ones.
    pub fn argument_count(&self) -> usize {
        self.arguments.len()
    }

    /// The numbers that are set for the arguments from `first` on.
    pub fn numbers_from(&self, first: usize) -> impl Iterator<Item = u64> {
        (self.arguments[first..].iter()).filter_map(|set| Some(set.key?[0]))
    }

    #[inline(never)]
    fn set_bytes(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        let current = &mut self.arguments[index].bytes;
        if current != bytes {
            current.clear();
            self.handle.set_argument(index, Value::Bytes(bytes))?;
            current.extend_from_slice(bytes);
        }
        Ok(())
    }

    pub fn groups_for(&self, grid: &GridKey) -> Option<[u32; 3]> {
        let (set, shape) = self.grid.as_ref()?;
        // `==` would call `memcmp`, which costs more than this.
        let pairs = set.as_flattened().iter().zip(grid.as_flattened());
        (pairs.fold(0, |differences, (a, b)| differences | (a ^ b)) == 0).then_some(shape.groups)
    }

    /// The shape that has just been set.
    pub fn shape(&self) -> Shape {
        self.grid.expect("the shape is set first").1
    }

    pub fn set_shape(&mut self, grid: GridKey, shape: Shape) -> Result<()> {
        let Shape { group, offset, .. } = shape;
        (self.grid, self.verdict) = (None, None);
        update(&mut self.group, group, |group| self.handle.set_group(group))?;
        update(&mut self.offset, offset, |offset| {
            self.handle.set_offset(offset)
        })?;
        self.grid = Some((grid, shape));
        Ok(())
    }

    pub fn set_indirect_access(&mut self, flags: ze_kernel_indirect_access_flags_t) -> Result<()> {
        update(&mut self.indirect, flags, |flags| {
            self.handle.set_indirect_access(flags)
        })
    }

    /// The driver's choice of group for a grid of this size, which is not empty.
    pub fn suggest_group(&mut self, size: [u32; 3]) -> Result<[u32; 3]> {
        if self.suggestion.0 != size {
            self.suggestion = (size, self.handle.suggest_group(size)?);
        }
        Ok(self.suggestion.1)
    }
}

enum HandleOwner {
    /// The kernels own the handles, so that dropping one needn't reach every queue.
    Queue(Arc<Timeline>),
    Recording(Vec<ze::Kernel>),
}

pub(crate) struct KernelCache {
    owner: HandleOwner,
    states: FxHashMap<u64, KernelState>,
}

impl KernelCache {
    pub fn of_queue(timeline: &Arc<Timeline>) -> Self {
        Self {
            owner: HandleOwner::Queue(timeline.clone()),
            states: FxHashMap::default(),
        }
    }

    /// The cache of a closed list. It must be dropped only after the list is reset.
    pub fn of_recording() -> Self {
        Self {
            owner: HandleOwner::Recording(Vec::new()),
            states: FxHashMap::default(),
        }
    }

    /// This list's handle for `function`, with what is set in it.
    #[inline(always)]
    pub fn state(
        &mut self,
        function: &Arc<Function>,
        device_kernel: &DeviceKernel,
    ) -> Result<&mut KernelState> {
        if self.states.len() == self.states.capacity() {
            self.forget_dropped();
        }
        Ok(match self.states.entry(function.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(self.owner.create(function, device_kernel)?),
        })
    }

    #[cold]
    fn forget_dropped(&mut self) {
        self.states
            .retain(|_, state| state.function.strong_count() > 0);
        self.states.reserve(self.states.len() + 1);
    }
}

impl HandleOwner {
    #[cold]
    fn create(
        &mut self,
        function: &Arc<Function>,
        device_kernel: &DeviceKernel,
    ) -> Result<KernelState> {
        let kernel = function.instantiate(device_kernel)?;
        // SAFETY: this is the handle's only user, and reaches it only while the function, which
        // owns it unless this cache does, is borrowed.
        let handle = unsafe { kernel.handle() };
        match self {
            Self::Queue(timeline) => device_kernel.keep_for(timeline, kernel),
            Self::Recording(kernels) => kernels.push(kernel),
        }
        Ok(KernelState {
            handle,
            function: Arc::downgrade(function),
            arguments: vec![Set::default(); device_kernel.info.parameters as usize].into(),
            group: None,
            grid: None,
            offset: Some([0; 3]),
            indirect: Some(0),
            suggestion: ([0; 3], [0; 3]),
            verdict: None,
            has_extents: false,
        })
    }
}
