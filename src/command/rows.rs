//! The bytes of a rectangle in a buffer, or of a box in an image.

use std::ops::Range;

use crate::memory::{Region, Use, Uses};
use crate::sched::Access;

/// A failure poisons up to this many rows one by one. With more, it poisons the bytes between them too.
pub(super) const MOST_MARKED: usize = 1 << 20;

/// Equally long rows within an allocation.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    /// The first byte of the first row.
    pub start: usize,
    /// The bytes of a row, the rows of a slice, and the slices.
    pub extent: [usize; 3],
    /// The distance between rows, and between slices.
    pub pitch: [usize; 2],
}

impl Rows {
    /// The rows in order, as ranges of the allocation.
    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let ([row, rows, slices], [row_pitch, slice_pitch]) = (self.extent, self.pitch);
        let starts =
            (0..slices).flat_map(move |z| (0..rows).map(move |y| z * slice_pitch + y * row_pitch));
        starts.map(move |start| self.start + start..self.start + start + row)
    }

    /// Adds a use of each row. With more than `most` rows it adds one of `span`, which covers them.
    pub fn add_uses<'a>(self, span: &'a Region, access: Access, most: usize, uses: &mut Uses<'a>) {
        let [row, rows, slices] = self.extent;
        let Some(span) = span.used(access).filter(|_| row * rows * slices > 0) else {
            return;
        };
        if row * rows * slices == span.range.len() {
            uses.push(span);
        } else if rows * slices <= most {
            uses.extend(self.ranges().map(|range| Use {
                range,
                ..span.clone()
            }));
        } else {
            // The bytes between the rows keep their values, and so count as read.
            let access = match access.writes() {
                true => Access::Update,
                false => access,
            };
            uses.push(Use { access, ..span });
        }
    }
}
