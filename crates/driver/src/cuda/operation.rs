//! Turns transfers into the few operations that both a stream and a graph can take.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{from_mut, from_ref, null, null_mut};

use super::gpu::Gpu;
use super::library::{Handle, call};
use super::memory::peers;
use super::sys::*;
use crate::engine::{Address, Error, Pitched, Result, Transfer};

/// The largest pitch of a CUDA region copy.
const MAX_PITCH: usize = i32::MAX as usize;

pub(super) enum Operation<'a> {
    Kernel(KernelCall<'a>),
    Copy {
        to: Address,
        from: Address,
        len: usize,
    },
    Region(CUDA_MEMCPY3D),
}

/// A launch of a CUDA function that has at most two parameters.
pub(super) struct KernelCall<'a> {
    pub function: CUfunction,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub dynamic_local: u32,
    pub values: [Parameter<'a>; 2],
}

/// The borrowed bytes of one parameter. The function knows how many there are.
#[derive(Clone, Copy)]
pub(super) struct Parameter<'a>(*const c_void, PhantomData<&'a ()>);

impl<'a, T: ?Sized> From<&'a T> for Parameter<'a> {
    fn from(value: &'a T) -> Self {
        Self(from_ref(value).cast(), PhantomData)
    }
}

impl KernelCall<'_> {
    /// The parameters as CUDA takes them. CUDA only reads through the pointers.
    pub fn parameters(&self) -> [*mut c_void; 2] {
        self.values.map(|value| value.0.cast_mut())
    }
}

/// Calls `emit` with each operation of `transfer`, in order. The context must be current.
pub(super) fn lower(
    gpu: &Gpu,
    transfer: &Transfer,
    mut emit: impl FnMut(Operation<'_>) -> Result<()>,
) -> Result<()> {
    if gpu.has_peers {
        peers::grant_for(gpu.device, transfer)?;
    }
    let transfer_kernels = &gpu.transfer_kernels;
    match *transfer {
        Transfer::Copy { to, from, len } => {
            // A kernel copies between pinned blocks. CUDA would do that on the calling thread,
            // after waiting for the stream.
            if pointer_kind(to)? == PointerKind::Pinned
                && pointer_kind(from)? == PointerKind::Pinned
            {
                return emit(transfer_kernel(
                    transfer_kernels.copy,
                    &[to.0, from.0, len],
                    &[0; 128],
                ));
            }
            emit(Operation::Copy { to, from, len })
        }
        Transfer::CopyRegion { to, from, extent } => {
            pieces(to, from, extent).try_for_each(|piece| emit(Operation::Region(piece)))
        }
        Transfer::Fill {
            to,
            len,
            ref pattern,
        } => {
            if pointer_kind(to)? == PointerKind::Pageable {
                let text = "an NVIDIA GPU cannot fill pageable host memory";
                return Err(Error::InvalidArgument(text.into()));
            }
            let by_address = std::array::from_fn(|i| pattern[i.wrapping_sub(to.0) % pattern.len()]);
            emit(transfer_kernel(
                transfer_kernels.fill,
                &[to.0, 0, len],
                &by_address,
            ))
        }
    }
}

/// `span` is the destination, the source and the length, as in `transfer_kernels.cu`.
fn transfer_kernel<'a>(
    function: Handle<CUfunction>,
    span: &'a [usize; 3],
    pattern: &'a [u8; 128],
) -> Operation<'a> {
    const THREADS: u32 = 256;
    const BYTES_PER_THREAD: usize = 64;
    let groups = span[2].div_ceil(THREADS as usize * BYTES_PER_THREAD);
    Operation::Kernel(KernelCall {
        function: function.0,
        groups: [groups.clamp(1, 1 << 16) as u32, 1, 1],
        group_size: [THREADS, 1, 1],
        dynamic_local: 0,
        values: [span.into(), pattern.into()],
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PointerKind {
    Pageable,
    Pinned,
    Device,
    Managed,
}

pub(super) fn pointer_kind(address: Address) -> Result<PointerKind> {
    let (mut kind, mut managed) = (0u32, 0u32);
    let mut questions = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
    ];
    let mut answers = [from_mut(&mut kind).cast(), from_mut(&mut managed).cast()];
    let (questions, answers) = (questions.as_mut_ptr(), answers.as_mut_ptr());
    let address = address.0 as u64;
    // SAFETY: each answer is at most a `u32`. An unknown address leaves zeros.
    unsafe { call!(cuPointerGetAttributes(2, questions, answers, address)) }?;
    Ok(match kind {
        _ if managed != 0 => PointerKind::Managed,
        0 => PointerKind::Pageable,
        _ if kind == CU_MEMORYTYPE_HOST.0 => PointerKind::Pinned,
        _ => PointerKind::Device,
    })
}

/// Cuts a region into slices or rows where CUDA cannot describe it whole. CUDA's pitches have 31
/// bits, and its slice pitch is a number of rows.
fn pieces(
    to: Pitched,
    from: Pitched,
    [width, height, depth]: [usize; 3],
) -> impl Iterator<Item = CUDA_MEMCPY3D> {
    let sides = [to, from];
    let whole_slices = sides.iter().all(|side| side.row_pitch <= MAX_PITCH);
    let whole_box = whole_slices
        && sides
            .iter()
            .all(|side| side.slice_pitch % side.row_pitch == 0);
    let rows = if whole_slices { height } else { 1 };
    let slices = if whole_box { depth } else { 1 };
    (0..depth / slices).flat_map(move |z| {
        (0..height / rows).map(move |y| {
            let [to, from] = sides.map(|side| Pitched {
                start: side.start.offset(z * side.slice_pitch + y * side.row_pitch),
                ..side
            });
            region(to, from, [width, rows, slices])
        })
    })
}

/// A linear copy, in the only form that a graph takes.
pub(super) fn single_row(to: Address, from: Address, len: usize) -> CUDA_MEMCPY3D {
    let [to, from] = [to, from].map(|start| Pitched {
        start,
        row_pitch: len,
        slice_pitch: len,
    });
    region(to, from, [len, 1, 1])
}

fn region(to: Pitched, from: Pitched, [width, height, depth]: [usize; 3]) -> CUDA_MEMCPY3D {
    // A pitch is zero where the copy has only one row or slice, because CUDA checks even an unused
    // pitch against its limits.
    let pitch = |side: Pitched| {
        if height * depth > 1 {
            side.row_pitch
        } else {
            0
        }
    };
    let rows = |side: Pitched| {
        if depth > 1 {
            side.slice_pitch / side.row_pitch
        } else {
            0
        }
    };
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CU_MEMORYTYPE_UNIFIED,
        srcHost: null(),
        srcDevice: from.start.0 as u64,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: pitch(from),
        srcHeight: rows(from),
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CU_MEMORYTYPE_UNIFIED,
        dstHost: null_mut(),
        dstDevice: to.start.0 as u64,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: pitch(to),
        dstHeight: rows(to),
        WidthInBytes: width,
        Height: height,
        Depth: depth,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The destination and extent of each piece of a 4 x 3 x 2 copy from packed memory.
    fn cut(row_pitch: usize, slice_pitch: usize) -> Vec<(usize, [usize; 3])> {
        let side = |row_pitch, slice_pitch| Pitched {
            start: Address(0),
            row_pitch,
            slice_pitch,
        };
        pieces(side(row_pitch, slice_pitch), side(4, 12), [4, 3, 2])
            .map(|p| (p.dstDevice as usize, [p.WidthInBytes, p.Height, p.Depth]))
            .collect()
    }

    #[test]
    fn a_regular_box_is_one_copy() {
        assert_eq!(cut(8, 40), [(0, [4, 3, 2])]);
    }

    #[test]
    fn a_slice_pitch_between_rows_gives_one_copy_per_slice() {
        assert_eq!(cut(8, 25), [(0, [4, 3, 1]), (25, [4, 3, 1])]);
    }

    #[test]
    fn a_huge_row_pitch_gives_one_copy_per_row() {
        let starts = [0, 1, 2, 4, 5, 6].map(|row| (row << 31, [4, 1, 1]));
        assert_eq!(cut(1 << 31, 4 << 31), starts);
    }
}
