//! The argument block and the shape of a launch: all that an engine and generated code agree on.

use crate::error::{Result, invalid, unsupported};
use crate::read::types::{IMAGE_BYTES, SAMPLER_BYTES};
use crate::{AddressSpace, Kernel, ParameterKind};

/// The most work-items in a group, in all and along each axis.
pub const MAX_GROUP_SIZE: u32 = 1024;
/// The most bytes in an argument block, its header included.
pub const MAX_BLOCK_BYTES: usize = 4096;
/// The size of sub-groups, unless a kernel requires another of [`SUB_GROUP_SIZES`].
pub const SUB_GROUP_SIZE: u32 = 32;
/// The sub-group sizes that a kernel may require.
pub const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];
/// The alignment of a worker's scratch memory and of the memory for [`Globals`](super::Globals).
pub const ALIGNMENT: usize = 128;

/// The offsets of the fields at the start of every block.
pub(super) mod header {
    /// `u64`s.
    pub const GLOBALS: u32 = 0;
    pub const PRINTF: u32 = 8;
    /// Three `u64`s.
    pub const GLOBAL_SIZE: u32 = 16;
    /// In an indirect CUDA launch, the address of the group counts is in the place of the size.
    pub const GROUPS_AT: u32 = GLOBAL_SIZE;
    /// Three `u32`s each.
    pub const GLOBAL_OFFSET: u32 = 40;
    pub const GROUP_SIZE: u32 = 52;
    pub const GROUP_COUNT: u32 = 64;
    /// `u8`s.
    pub const DIMENSIONS: u32 = 76;
    pub const FIT: u32 = 77;
    pub const BYTES: usize = 80;
}

/// How CUDA's grid covers a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Exact,
    /// The last blocks have threads to spare.
    Ragged,
    /// The blocks are numbered in a row, whatever their shape, and may have threads to spare.
    Folded,
}

/// Where a kernel's arguments lie in its block. It is the same in both dialects.
///
/// | Parameter | Its slot holds, in the host's byte order |
/// | --- | --- |
/// | value | the value |
/// | global or constant pointer | the device's address, a `u64` |
/// | local pointer | the number of bytes wanted, a `u64` |
/// | image | [`Image::to_bytes`](super::Image::to_bytes) |
/// | sampler | [`Sampler::to_bytes`](super::Sampler::to_bytes) |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockLayout {
    size: usize,
    slots: Vec<Slot>,
    pub(super) local_slots: Vec<usize>,
}

/// The bytes of one argument within a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Slot {
    pub offset: usize,
    pub size: usize,
}

impl BlockLayout {
    /// Lays out the block of `kernel`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if it would exceed [`MAX_BLOCK_BYTES`].
    pub fn of(kernel: &Kernel) -> Result<Self> {
        let mut end = header::BYTES;
        let (mut slots, mut local_slots) = (Vec::new(), Vec::new());
        for parameter in &kernel.parameters {
            let size = match parameter.kind {
                ParameterKind::Value(ty) => ty.size(),
                ParameterKind::Pointer { .. } => 8,
                ParameterKind::Image(_) => IMAGE_BYTES as usize,
                ParameterKind::Sampler => SAMPLER_BYTES as usize,
            };
            let offset = end.next_multiple_of(size.next_power_of_two().min(8));
            if let ParameterKind::Pointer {
                space: AddressSpace::Local,
                ..
            } = parameter.kind
            {
                local_slots.push(offset);
            }
            slots.push(Slot { offset, size });
            end = offset + size;
        }
        if end > MAX_BLOCK_BYTES {
            return Err(unsupported!(
                "the arguments take {} bytes; the limit is {}",
                end - header::BYTES,
                MAX_BLOCK_BYTES - header::BYTES
            ));
        }
        Ok(Self {
            size: end.next_multiple_of(8),
            slots,
            local_slots,
        })
    }

    /// The size of the block: a multiple of 8.
    pub fn size(&self) -> usize {
        self.size
    }

    /// One slot for each parameter, in order.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }
}

/// What a launch needs beside its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The work-items in a group.
    pub group_size: [u32; 3],
    /// The number of groups.
    pub group_count: [u32; 3],
    /// What is added to every global id.
    pub global_offset: [u32; 3],
    /// The device's address of the program's [`Globals`](super::Globals), or 0 if they are empty.
    pub globals: u64,
    /// The device's address of a [`Printf`](super::Printf) buffer. With 0, `printf` returns -1.
    pub printf: u64,
}

/// The C dialect's entry point. It runs units `first..last` of a launch on the calling thread.
///
/// `block` needs no alignment and is only read. `scratch` has [`CpuDispatch::scratch_bytes`] bytes,
/// aligned to [`ALIGNMENT`], holding anything, that no other running call uses.
pub type CpuEntry = unsafe extern "C" fn(block: *const u8, scratch: *mut u8, first: u64, last: u64);

/// How to run a launch in the C dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuDispatch {
    /// The units of work, which any threads may run in any ranges, each once. They are work-items
    /// if the kernel [is regroupable](Entry::is_regroupable), and groups otherwise. Ranges of a
    /// multiple of 64 work-items vectorise best.
    pub units: u64,
    /// The scratch memory that each worker needs, local memory included.
    pub scratch_bytes: usize,
}

/// The configuration of a CUDA launch. [`CudaHeader::parameters`] gives the kernel's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaDispatch {
    /// The blocks in the grid, within CUDA's limits. With a 0 in it there is nothing to launch.
    pub grid: [u32; 3],
    /// The threads in a block: those of the launch's group, or at most 256 if it was regrouped.
    pub block: [u32; 3],
    /// Dynamic shared memory: all of the kernel's local memory. Above 47 KiB the function's
    /// `MAX_DYNAMIC_SHARED_SIZE_BYTES` must allow it; up to 1 KiB more may be static.
    pub shared_bytes: u32,
    /// Whether [`Entry::plain_symbol`] may run it: the grid fits exactly and has no offset, and the
    /// host has settled a checked kernel.
    pub is_plain: bool,
}

/// What the CUDA dialect takes in place of a block's first bytes, so that the block needs no copy.
#[derive(Clone, Debug)]
pub struct CudaHeader([u8; header::BYTES]);

impl Default for CudaHeader {
    #[inline]
    fn default() -> Self {
        Self([0; header::BYTES])
    }
}

impl CudaHeader {
    /// The kernel's two parameters. The arguments come first, where the GPU finds them sooner.
    #[inline]
    pub fn parameters<'a>(&'a self, block: &'a [u8]) -> [&'a [u8]; 2] {
        [&block[cuda_arguments(block.len())], &self.0]
    }
}

/// The part of a block that is a CUDA kernel's first parameter, which may not be empty.
#[inline]
pub(super) fn cuda_arguments(size: usize) -> std::ops::Range<usize> {
    header::BYTES.min(size - 8)..size
}

/// One kernel of a [`Program`](super::Program).
#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) module: usize,
    pub(super) kernel: Kernel,
    pub(super) symbol: String,
    pub(super) layout: BlockLayout,
    pub(super) regroupable: bool,
    /// In a checked kernel's block, the offset of the argument whose lowest bit says that it is settled.
    pub(super) mode_at: Option<usize>,
    pub(super) private_bytes: u64,
    /// The C dialect's scratch memory before the local memory.
    pub(super) state_bytes: usize,
}

const CUDA_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
const CUDA_BLOCK_DEPTH: u32 = 64;

impl Entry {
    /// The index of the input that it came from.
    pub fn module(&self) -> usize {
        self.module
    }

    /// Its signature, specialised and linked: `local_bytes` and `prints` cover other modules too.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The name of its function in the source: an identifier that owes nothing to the module.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// In the CUDA dialect, the name of a faster function for [plain](CudaDispatch::is_plain) launches.
    pub fn plain_symbol(&self) -> String {
        format!("{}_plain", self.symbol)
    }

    /// In the CUDA dialect, the name of the function for indirect launches. Any grid of blocks runs
    /// all groups, which they share out among themselves.
    pub fn indirect_symbol(&self) -> String {
        format!("{}_indirect", self.symbol)
    }

    /// The compiler's flags with which the program has only that function, for groups of up to
    /// `max_group_size` work-items.
    pub fn indirect_flags(&self, max_group_size: u32) -> [String; 2] {
        let required = self.kernel.required_group_size;
        let most = required.map_or(max_group_size, items);
        [
            format!("-DZE_INDIRECT={most}"),
            format!("-DZE_ONLY_{}", self.symbol),
        ]
    }

    /// Where its arguments go.
    pub fn layout(&self) -> &BlockLayout {
        &self.layout
    }

    /// Whether it cannot observe how work-items are grouped, so that dispatch regroups them.
    pub fn is_regroupable(&self) -> bool {
        self.regroupable
    }

    /// The memory that each work-item needs for arrays and other variables with an address.
    pub fn private_bytes(&self) -> u64 {
        self.private_bytes
    }

    /// The local memory of a launch with these arguments, static and dynamic, with padding (C33).
    ///
    /// # Panics
    ///
    /// If `block` is shorter than the layout's size.
    #[inline]
    pub fn local_bytes(&self, block: &[u8]) -> u64 {
        self.layout
            .local_slots
            .iter()
            .fold(self.kernel.local_bytes, |end, &offset| {
                let mut size = [0; 8];
                size.copy_from_slice(&block[offset..offset + 8]);
                let start = end
                    .checked_next_multiple_of(ALIGNMENT as u64)
                    .unwrap_or(u64::MAX);
                start.saturating_add(u64::from_ne_bytes(size))
            })
    }

    /// Completes a block whose slots are filled, for the C dialect.
    ///
    /// # Errors
    ///
    /// `Invalid` for a block of the wrong size or a group that is empty, too large or not the
    /// required one; `Unsupported` for 2^63 work-items or 4 GiB of local memory.
    pub fn dispatch_cpu(&self, block: &mut [u8], launch: &Launch) -> Result<CpuDispatch> {
        let (items, local_bytes) = self.check(block, launch)?;
        write_header(block, launch, Fit::Exact);
        let items_per_unit = if self.regroupable {
            1
        } else {
            launch.group_size.iter().product()
        };
        Ok(CpuDispatch {
            units: items / u64::from(items_per_unit),
            scratch_bytes: self.state_bytes + local_bytes as usize,
        })
    }

    /// Writes the header for a block whose slots are filled, for the CUDA dialect.
    ///
    /// # Errors
    ///
    /// As [`dispatch_cpu`](Self::dispatch_cpu), and `Unsupported` for a group deeper than 64 that
    /// cannot be regrouped, or more groups than CUDA can number.
    #[inline]
    pub fn dispatch_cuda(
        &self,
        block: &[u8],
        header: &mut CudaHeader,
        launch: &Launch,
    ) -> Result<CudaDispatch> {
        let (items, shared_bytes) = self.check(block, launch)?;
        let size = global_size(launch);
        let mut threads = launch.group_size;
        let full_warps = threads.iter().product::<u32>().is_multiple_of(64) && threads[0] >= 8;
        // Generated code counts blocks in 32 bits.
        let countable = size.iter().all(|&extent| extent <= u32::MAX.into());
        if self.regroupable && countable && (!full_warps || threads[2] > CUDA_BLOCK_DEPTH) {
            let mut room = 256;
            threads = size.map(|extent| {
                let along = extent.min(room).next_power_of_two();
                room >>= along.ilog2();
                along as u32
            });
            threads[2] = threads[2].min(CUDA_BLOCK_DEPTH);
        }
        check_depth(threads)?;
        let mut grid = launch.group_count.map(u64::from);
        if threads != launch.group_size {
            grid = [0, 1, 2].map(|axis| size[axis].div_ceil(threads[axis].into()));
        }
        let ragged = (0..3).any(|axis| grid[axis] * u64::from(threads[axis]) != size[axis]);
        let folded = items > 0
            && grid
                .iter()
                .zip(CUDA_GRID)
                .any(|(&count, limit)| count > limit);
        if folded {
            let groups: u64 = grid.iter().product();
            let rows = groups.div_ceil(CUDA_GRID[0]);
            if rows > CUDA_GRID[1] {
                return Err(unsupported!(
                    "{groups} groups are more than CUDA can launch"
                ));
            }
            grid = [groups.div_ceil(rows), rows, 1];
        }
        let fit = match (folded, ragged) {
            (true, _) => Fit::Folded,
            (_, true) => Fit::Ragged,
            _ => Fit::Exact,
        };
        write_header(&mut header.0, launch, fit);
        let grid = if items == 0 {
            [0; 3]
        } else {
            grid.map(|count| count as u32)
        };
        Ok(CudaDispatch {
            grid,
            block: threads,
            shared_bytes,
            is_plain: fit == Fit::Exact
                && launch.global_offset == [0; 3]
                && self.mode_at.is_none_or(|at| block[at] & 1 == 1),
        })
    }

    /// Writes the header for [`indirect_symbol`](Self::indirect_symbol), whose group counts are the
    /// three `u32`s at the device's address `groups_at`. Returns the bytes of dynamic shared memory.
    /// A block is one of the launch's groups.
    ///
    /// # Errors
    ///
    /// As [`dispatch_cpu`](Self::dispatch_cpu), and `Unsupported` for a group deeper than 64.
    pub fn dispatch_cuda_indirect(
        &self,
        block: &[u8],
        header: &mut CudaHeader,
        launch: &Launch,
        groups_at: u64,
    ) -> Result<u32> {
        let (_, shared_bytes) = self.check(block, launch)?;
        check_depth(launch.group_size)?;
        write_header(&mut header.0, launch, Fit::Exact);
        header.0[header::GROUPS_AT as usize..][..8].copy_from_slice(&groups_at.to_ne_bytes());
        Ok(shared_bytes)
    }

    /// The work-items and the local bytes of a launch that generated code can run.
    #[inline]
    fn check(&self, block: &[u8], launch: &Launch) -> Result<(u64, u32)> {
        if block.len() != self.layout.size {
            return Err(invalid!(
                "the block has {} bytes, not {}",
                block.len(),
                self.layout.size
            ));
        }
        let size = launch.group_size;
        if !(1..=MAX_GROUP_SIZE).contains(&items(size)) {
            return Err(invalid!(
                "a group of {size:?} is not 1 to {MAX_GROUP_SIZE} work-items"
            ));
        }
        if let Some(required) = self.kernel.required_group_size.filter(|&only| only != size) {
            return Err(invalid!(
                "the kernel requires groups of {required:?}, not {size:?}"
            ));
        }
        let items = global_size(launch)
            .iter()
            .fold(1u64, |all, &along| all.saturating_mul(along));
        if items > i64::MAX as u64 {
            return Err(unsupported!("the launch has 2^63 work-items or more"));
        }
        let local_bytes = u32::try_from(self.local_bytes(block))
            .map_err(|_| unsupported!("the launch needs 4 GiB of local memory or more"))?;
        Ok((items, local_bytes))
    }
}

#[inline]
fn check_depth(threads: [u32; 3]) -> Result<()> {
    match threads[2] {
        ..=CUDA_BLOCK_DEPTH => Ok(()),
        _ => Err(unsupported!(
            "CUDA's groups are at most {CUDA_BLOCK_DEPTH} deep"
        )),
    }
}

/// The work-items in a group, or `u32::MAX`.
#[inline]
pub(super) fn items(size: [u32; 3]) -> u32 {
    size.iter().fold(1, |all, &along| all.saturating_mul(along))
}

#[inline]
fn global_size(launch: &Launch) -> [u64; 3] {
    [0, 1, 2].map(|axis| u64::from(launch.group_size[axis]) * u64::from(launch.group_count[axis]))
}

#[inline]
fn write_header(block: &mut [u8], launch: &Launch, fit: Fit) {
    let mut put = |offset: u32, bytes: &[u8]| {
        block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    };
    let size = global_size(launch);
    put(header::GLOBALS, &launch.globals.to_ne_bytes());
    put(header::PRINTF, &launch.printf.to_ne_bytes());
    put(
        header::GLOBAL_SIZE,
        size.map(u64::to_ne_bytes).as_flattened(),
    );
    put(
        header::GLOBAL_OFFSET,
        launch.global_offset.map(u32::to_ne_bytes).as_flattened(),
    );
    put(
        header::GROUP_SIZE,
        launch.group_size.map(u32::to_ne_bytes).as_flattened(),
    );
    put(
        header::GROUP_COUNT,
        launch.group_count.map(u32::to_ne_bytes).as_flattened(),
    );
    // Level Zero has no number of dimensions; like Intel's driver, take the last that is used.
    put(
        header::DIMENSIONS,
        &[size.iter().rposition(|&extent| extent > 1).unwrap_or(0) as u8 + 1],
    );
    put(header::FIT, &[fit as u8]);
}
