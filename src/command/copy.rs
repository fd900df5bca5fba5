//! Copies between buffers, of runs and of rectangles.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Op, check_lengths};
use crate::error::{Error, Result};
use crate::exec::{Encoder, Region, Site, Use, Uses};
use crate::sched::hazards::Access;
use crate::ze::{Memory, Surface};

/// A rectangle of more rows than this counts as touching the bytes between them too.
const EXACT_ROWS: usize = 64;

/// Keeps the driver from doing a copy that involves host-visible memory on this thread (C24).
pub(super) fn keep_on_device(encoder: &mut Encoder<'_>, regions: &[&Region]) {
    if regions
        .iter()
        .any(|region| region.allocation.memory_on(encoder.site) != Memory::Device)
    {
        encoder.after_previous();
    }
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

impl Op for Copy {
    fn uses(&self) -> Uses<'_> {
        self.from
            .used(Access::Read)
            .into_iter()
            .chain(self.to.used(Access::Write))
            .collect()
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

    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.to.len() == 0 {
            return Ok(());
        }
        let (from, to) = (
            self.from.address(encoder.site),
            self.to.address(encoder.site),
        );
        keep_on_device(encoder, &[&self.from, &self.to]);
        // SAFETY: both regions are resident, equally long and apart.
        encoder.transfer(|list, order| unsafe { list.copy(from, to, self.to.len(), order) })
    }
}

/// Rows and slices within an allocation.
#[derive(Clone)]
pub(crate) struct Pitched {
    /// From its first byte to its last.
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

    /// Its rows in order, as ranges of the allocation.
    fn rows(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let ([row, rows, slices], [row_pitch, slice_pitch]) = (
            self.extent.map(|n| n as usize),
            self.pitch.map(|n| n as usize),
        );
        let starts =
            (0..slices).flat_map(move |z| (0..rows).map(move |y| z * slice_pitch + y * row_pitch));
        starts.map(move |start| self.span.range.start + start..self.span.range.start + start + row)
    }

    fn add_uses<'a>(&'a self, access: Access, uses: &mut Uses<'a>) {
        let Some(span) = self.span.used(access) else {
            return;
        };
        if self.bytes() == self.span.len() {
            uses.push(span);
        } else if self.extent[1] as usize * self.extent[2] as usize <= EXACT_ROWS {
            uses.extend(self.rows().map(|range| Use {
                range,
                ..span.clone()
            }));
        } else {
            uses.push(Use {
                access: if access.writes() {
                    Access::Update
                } else {
                    access
                },
                ..span
            });
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        if !self.span.overlaps(&other.span) {
            return false;
        }
        let mut theirs = other.rows().peekable();
        self.rows().any(|row| {
            while theirs.next_if(|their| their.end <= row.start).is_some() {}
            theirs.peek().is_some_and(|their| their.start < row.end)
        })
    }

    fn surface(&self, site: &Arc<Site>) -> Surface {
        Surface {
            address: self.span.address(site),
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

impl Op for CopyRect {
    fn uses(&self) -> Uses<'_> {
        let mut uses = Uses::new();
        self.from.add_uses(Access::Read, &mut uses);
        self.to.add_uses(Access::Write, &mut uses);
        uses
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

    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if self.to.bytes() == 0 {
            return Ok(());
        }
        let (from, to) = (
            self.from.surface(encoder.site),
            self.to.surface(encoder.site),
        );
        keep_on_device(encoder, &[&self.from.span, &self.to.span]);
        // SAFETY: both rectangles lie within resident regions, are equally large, and are apart.
        encoder.transfer(|list, order| unsafe { list.copy_rect(from, to, self.to.extent, order) })
    }
}
