//! The two steps of every selection: a mask of what is kept, and a compaction by that.

use async_ze::{Buffer, In, Out, Recorder, Result};

use crate::Index;
use crate::counted::Length;
use crate::element::{KeyOrder, is_wide};
use crate::kernels::Module;
use crate::tuning::Tuning;

static MARK: [[&[u8]; 2]; 2] = [
    variants!("mark_cpu_32", "mark_cpu_64"),
    variants!("mark_gpu_32", "mark_gpu_64"),
];
static COMPACT: [[&[u8]; 2]; 2] = [
    variants!("compact_cpu_32", "compact_cpu_64"),
    variants!("compact_gpu_32", "compact_gpu_64"),
];
/// `TILE` of `mask.h`.
const TILE: usize = 8192;

/// Which elements of a buffer of `W` are kept: `CONDITION` of `mark.cl`.
#[derive(Clone, Debug)]
pub(crate) enum Test<W: Index> {
    /// Each element is a byte, whatever `W` is, and is kept unless it is zero.
    Flags,
    /// The key is from `first` to `last`, or is not.
    InRange {
        first: u64,
        last: u64,
        is_inverted: bool,
    },
    /// The element is the first, or differs from the one before.
    Heads,
    /// The key is at most that of this one element.
    AtMost(Buffer<W>),
}

/// Where a compaction writes.
pub(crate) enum Target<'a, W> {
    /// What is not written must stay as it is.
    Users(&'a Buffer<W>),
    /// No step reads what is not written.
    Scratch(&'a Buffer<W>),
}

/// A bit for each live element. Its buffers are scratch, so nothing can change them between steps.
pub(crate) struct Mask<'a> {
    length: &'a Length,
    tuning: Tuning,
    bits: Buffer<u32>,
    /// The number of bits that are set in each span.
    kept: Buffer<u64>,
}

impl<'a> Mask<'a> {
    pub fn new<W: Index>(
        steps: &mut Recorder,
        length: &'a Length,
        tested: &Buffer<u8>,
        order: KeyOrder,
        test: &Test<W>,
    ) -> Result<Self> {
        type Args<W> = (
            [u64; 2],
            In<u64>,
            [u64; 4],
            [u64; 4],
            In<W>,
            In<u8>,
            Out<u32>,
            Out<u64>,
        );
        let tuning = Tuning::of(steps).with_tile(TILE);
        let spans = tuning.spans(length.capacity);
        let (bits, kept) = (
            steps.scratch(length.capacity.div_ceil(32))?,
            steps.scratch(spans)?,
        );
        let (mut size, mut range, mut bound) = (size_of::<W>(), [0; 4], steps.scratch(0)?);
        let condition = match test {
            Test::Flags => {
                size = 1;
                0
            }
            Test::InRange {
                first,
                last,
                is_inverted,
            } => {
                range = [*first, last - first, (*is_inverted).into(), 0];
                1
            }
            Test::Heads => 2,
            Test::AtMost(element) => {
                bound = element.slice(..1)?;
                3
            }
        };
        assert_eq!(tested.len(), length.capacity * size);
        let spirv = MARK[tuning.family as usize][usize::from(is_wide::<W>())];
        // SAFETY: it reads the live elements, and writes a word for each 32 and a count for each group.
        let kernel = unsafe { Module::new(spirv, &[condition]).unchecked::<Args<W>>("mark") };
        let args = (
            length.words(),
            &length.count,
            order.0,
            range,
            &bound,
            tested,
            &bits,
            &kept,
        );
        steps.launch(kernel, tuning.grid(spans), args);
        Ok(Self {
            length,
            tuning,
            bits,
            kept,
        })
    }

    /// Writes the elements of `input` that are kept, and their number.
    pub fn compact<W: Index>(
        &self,
        steps: &mut Recorder,
        input: &Buffer<W>,
        to: Target<'_, W>,
        count: &Buffer<u64>,
    ) {
        self.launch(steps, Some(input), to, count);
    }

    /// Writes the positions that are kept, and their number. The number of live elements follows them.
    pub fn positions<W: Index>(
        &self,
        steps: &mut Recorder,
        count: &Buffer<u64>,
    ) -> Result<Buffer<W>> {
        let positions = steps.scratch(self.length.capacity + 1)?;
        self.launch(steps, None, Target::Scratch(&positions), count);
        Ok(positions)
    }

    fn launch<W: Index>(
        &self,
        steps: &mut Recorder,
        input: Option<&Buffer<W>>,
        to: Target<'_, W>,
        count: &Buffer<u64>,
    ) {
        let (Target::Users(output) | Target::Scratch(output)) = to;
        let Self {
            length,
            tuning,
            bits,
            kept,
        } = self;
        let writes_positions = input.is_none();
        let none = output.slice(..0).expect("no range is shorter");
        assert!(input.is_none_or(|input| input.len() == length.capacity) && count.len() == 1);
        assert_eq!(
            output.len(),
            length.capacity + usize::from(writes_positions)
        );
        let spirv = COMPACT[tuning.family as usize][usize::from(is_wide::<W>())];
        let module = Module::new(spirv, &[writes_positions.into()]);
        let args = (
            length.words(),
            &length.count,
            bits,
            kept,
            input.unwrap_or(&none),
            output,
            count,
        );
        with_output!(matches!(to, Target::Scratch(_)), |To| {
            type Args<W> = ([u64; 2], In<u64>, In<u32>, In<u64>, In<W>, To<W>, Out<u64>);
            // SAFETY: the mask has the same spans, and bits only for live elements. So no more than
            // the capacity are read or written.
            let kernel = unsafe { module.unchecked::<Args<W>>("compact") };
            steps.launch(kernel, tuning.grid(kept.len()), args)
        });
    }
}
