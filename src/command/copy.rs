//! Copies between buffers, of runs and of rectangles.

use std::fmt;
use std::sync::Arc;

use super::check_lengths;
use super::rows::{MOST_MARKED, Rows};
use crate::device::DeviceInner;
use crate::encode::Encoder;
use crate::error::{Error, Result};
use crate::memory::{Region, Use, Uses};
use crate::queue::Command;
use crate::sched::Access;
use crate::ze::{Memory, Surface};

/// A rectangle of more rows than this is ordered as if it touched the bytes between them too.
const MOST_ORDERED: usize = 64;

/// Makes sure that the device does a copy that involves host-visible memory (C24: Intel's driver may
/// block, and then do a small one on the calling thread).
pub(super) fn keep_on_device(encoder: &mut Encoder<'_>, regions: &[&Region]) {
    if regions
        .iter()
        .any(|region| region.allocation.memory_on(encoder.device) != Memory::Device)
    {
        encoder.after_previous();
    }
}

/// How an error names what a copy reads.
pub(super) fn source(used: &Use<'_>) -> Option<String> {
    (used.access == Access::Read).then(|| "the source".into())
}

fn overlap() -> Error {
    Error::invalid("the source and the destination overlap")
}

pub(crate) struct Copy {
    pub from: Region,
    pub to: Region,
}

impl fmt::Display for Copy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.from.allocation.is_given() {
            "write"
        } else {
            "copy"
        };
        write!(f, "{name} of {} bytes", self.from.len())
    }
}

impl Command for Copy {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend(self.from.used(Access::Read));
        uses.extend(self.to.used(Access::Write));
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        source(used)
    }

    fn size(&self) -> u64 {
        self.to.len() as u64
    }

    fn check(&self) -> Result<()> {
        check_lengths("source", self.from.len(), self.to.len())?;
        if self.from.overlaps(&self.to) {
            Err(overlap())
        } else {
            Ok(())
        }
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.to.len() == 0 {
            return Ok(());
        }
        let (from, to) = (
            self.from.address(encoder.device),
            self.to.address(encoder.device),
        );
        keep_on_device(encoder, &[&self.from, &self.to]);
        // SAFETY: both regions are resident, equally long and apart.
        encoder.transfer(|list, order| unsafe { list.copy(from, to, self.to.len(), order) })
    }
}

/// Rows and slices within an allocation.
#[derive(Clone)]
pub(crate) struct Pitched {
    /// The bytes from the first row's start to the last row's end.
    pub span: Region,
    /// The bytes of a row, the rows of a slice, and the slices.
    pub extent: [u32; 3],
    pub pitch: [u32; 2],
}

impl Pitched {
    /// The same extent as `other`, without gaps, in `span`.
    pub fn packed_like(other: &Self, span: Region) -> Self {
        let [row, rows, _] = other.extent;
        Self {
            span,
            extent: other.extent,
            pitch: [row, row * rows],
        }
    }

    pub fn bytes(&self) -> usize {
        self.extent.iter().map(|size| *size as usize).product()
    }

    fn rows(&self) -> Rows {
        Rows {
            start: self.span.range.start,
            extent: self.extent.map(|n| n as usize),
            pitch: self.pitch.map(|n| n as usize),
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        if !self.span.overlaps(&other.span) {
            return false;
        }
        let mut theirs = other.rows().ranges().peekable();
        self.rows().ranges().any(|row| {
            while theirs.next_if(|their| their.end <= row.start).is_some() {}
            theirs.peek().is_some_and(|their| their.start < row.end)
        })
    }

    fn surface(&self, device: &Arc<DeviceInner>) -> Surface {
        Surface {
            address: self.span.address(device),
            pitch: self.pitch,
        }
    }
}

pub(crate) struct CopyRect {
    pub from: Pitched,
    pub to: Pitched,
}

impl fmt::Display for CopyRect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy of a rectangle of {:?} bytes", self.to.extent)
    }
}

impl CopyRect {
    /// The copy's uses, row by row if a side has at most `most_rows`.
    fn uses_within(&self, most_rows: usize) -> Uses<'_> {
        let mut uses = Uses::new();
        for (side, access) in [(&self.from, Access::Read), (&self.to, Access::Write)] {
            (side.rows()).add_uses(&side.span, access, most_rows, &mut uses);
        }
        uses
    }
}

impl Command for CopyRect {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.append(&mut self.uses_within(MOST_ORDERED));
    }

    fn exact_uses(&self) -> Uses<'_> {
        self.uses_within(MOST_MARKED)
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        source(used)
    }

    fn size(&self) -> u64 {
        self.to.bytes() as u64
    }

    fn check(&self) -> Result<()> {
        if self.from.extent != self.to.extent {
            return Err(Error::invalid(format_args!(
                "extents differ: the source has {:?}",
                self.from.extent
            )));
        }
        if self.from.span.allocation.is_given() {
            check_lengths("data", self.from.span.len(), self.to.bytes())?;
        }
        if self.from.overlaps(&self.to) {
            Err(overlap())
        } else {
            Ok(())
        }
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.to.bytes() == 0 {
            return Ok(());
        }
        let (from, to) = (
            self.from.surface(encoder.device),
            self.to.surface(encoder.device),
        );
        keep_on_device(encoder, &[&self.from.span, &self.to.span]);
        // SAFETY: both rectangles lie within resident regions, are equally large, and are apart.
        encoder.transfer(|list, order| unsafe { list.copy_rect(from, to, self.to.extent, order) })
    }
}
