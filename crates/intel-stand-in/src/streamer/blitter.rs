//! The commands of the copy engines. Each copies or fills a rectangle of bytes.
//!
//! Only the stand-in ever looks into a tiled image, so it lays one out in plain rows and slices.

use super::Dwords;
use crate::memory::{AddressSpace, PageFault};

/// The opcodes, in bits 22 to 28 of a header.
const XY_BLOCK_COPY_BLT: u32 = 0x41;
const XY_FAST_COLOR_BLT: u32 = 0x44;
const MEM_COPY: u32 = 0x5a;
const MEM_SET: u32 = 0x5b;

/// The bytes of a pixel, for each colour depth.
const PIXEL_BYTES: [u64; 6] = [1, 2, 4, 8, 12, 16];

#[derive(Debug, PartialEq)]
pub struct Blit {
    to: Rows,
    from: Source,
    row_bytes: u64,
    rows: u64,
}

#[derive(Debug, PartialEq)]
enum Source {
    Memory(Rows),
    Pattern(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Rows {
    first: u64,
    pitch: u64,
}

/// The dwords in which an `XY` command describes one of its surfaces.
struct SurfaceFields {
    pitch_and_tiling: usize,
    corner: usize,
    address: usize,
    /// This dword has the rows from one slice to the next, and the one after it the slice.
    qpitch: usize,
}

const COPY_DESTINATION: SurfaceFields = SurfaceFields {
    pitch_and_tiling: 1,
    corner: 2,
    address: 4,
    qpitch: 17,
};
const COPY_SOURCE: SurfaceFields = SurfaceFields {
    pitch_and_tiling: 8,
    corner: 7,
    address: 9,
    qpitch: 20,
};
const FILL_DESTINATION: SurfaceFields = SurfaceFields {
    qpitch: 14,
    ..COPY_DESTINATION
};

impl SurfaceFields {
    fn rows(&self, d: Dwords<'_>, pixel_bytes: u64) -> Rows {
        let [x, mut y] = corner(d, self.corner);
        let mut pitch = d.size(self.pitch_and_tiling, 0..=17);
        let is_tiled = d.field(self.pitch_and_tiling, 30..=31) != 0;
        if is_tiled {
            // The pitch counts dwords, and the distance between slices counts groups of four rows.
            pitch *= 4;
            let (slice_rows, slice) = (
                4 * d.field(self.qpitch, 4..=18),
                d.field(self.qpitch + 1, 21..=31),
            );
            y += u64::from(slice_rows * slice);
        }
        Rows {
            first: d.qword(self.address) + y * pitch + x * pixel_bytes,
            pitch,
        }
    }
}

fn corner(d: Dwords<'_>, index: usize) -> [u64; 2] {
    [0..=15, 16..=31].map(|bits| d.field(index, bits).into())
}

impl Blit {
    pub(super) fn decode(d: Dwords<'_>) -> Option<Self> {
        match d.field(0, 22..=28) {
            opcode @ (MEM_COPY | MEM_SET) => {
                let rows = |address, pitch| Rows {
                    first: d.qword(address),
                    pitch: d.size(pitch, 0..=17),
                };
                let (to, from) = match opcode {
                    MEM_COPY => (rows(7, 4), Source::Memory(rows(5, 3))),
                    _ => (rows(4, 3), Source::Pattern(vec![d.field(6, 24..=31) as u8])),
                };
                let is_matrix = d.field(0, 17..=18) != 0;
                Some(Self {
                    to,
                    from,
                    row_bytes: d.size(1, 0..=23),
                    rows: if is_matrix { d.size(2, 0..=17) } else { 1 },
                })
            }
            opcode @ (XY_BLOCK_COPY_BLT | XY_FAST_COLOR_BLT) => {
                let pixel = *PIXEL_BYTES.get(d.field(0, 19..=21) as usize)?;
                let (to, from) = match opcode {
                    XY_BLOCK_COPY_BLT => {
                        (COPY_DESTINATION, Source::Memory(COPY_SOURCE.rows(d, pixel)))
                    }
                    _ => {
                        let colour = d.from(7).0.iter().flat_map(|dword| dword.to_le_bytes());
                        (
                            FILL_DESTINATION,
                            Source::Pattern(colour.take(pixel as usize).collect()),
                        )
                    }
                };
                let ([left, top], [right, bottom]) = (corner(d, 2), corner(d, 3));
                Some(Self {
                    to: to.rows(d, pixel),
                    from,
                    row_bytes: right.checked_sub(left)? * pixel,
                    rows: bottom.checked_sub(top)?,
                })
            }
            _ => None,
        }
    }

    pub fn run(&self, space: &AddressSpace) -> Result<(), PageFault> {
        let row = |rows: &Rows, y| rows.first + y * rows.pitch;
        let len = self.row_bytes as usize;
        match &self.from {
            Source::Memory(from) => {
                (0..self.rows).try_for_each(|y| space.copy(row(&self.to, y), row(from, y), len))
            }
            Source::Pattern(pattern) => {
                let bytes = pattern.repeat(len / pattern.len());
                (0..self.rows).try_for_each(|y| space.write(row(&self.to, y), &bytes))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: u32 = 0x10000;

    fn after<const N: usize>(command: &[u32]) -> [u8; N] {
        let (space, mut bytes) = (AddressSpace::with_objects(&[(BASE.into(), 1)]), [0; N]);
        space.write(BASE.into(), &[b'.'; N]).unwrap();
        space.write(u64::from(BASE) + 256, b"abcdefgh").unwrap();
        Blit::decode(Dwords(command)).unwrap().run(&space).unwrap();
        space.read(BASE.into(), &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_matrix_copy_follows_both_pitches() {
        let (width, height, source_pitch, destination_pitch) = (2, 2, 3, 4);
        let command = [
            0x5682_0008,
            width - 1,
            height - 1,
            source_pitch - 1,
            destination_pitch - 1,
            BASE + 256,
            0,
            BASE,
            0,
            0,
        ];
        assert_eq!(&after(&command), b"ab..de..");
    }

    #[test]
    fn a_colour_fill_repeats_its_pixel_within_the_rectangle() {
        let (pitch, top_left, bottom_right) = (6, 1 << 16 | 1, 2 << 16 | 3);
        let mut command = [0; 16];
        command[..8].copy_from_slice(&[
            0x5108_000e,
            pitch - 1,
            top_left,
            bottom_right,
            BASE,
            0,
            0,
            u32::from_le_bytes(*b"xyzw"),
        ]);
        assert_eq!(&after(&command), b"........xyxy..");
    }
}
