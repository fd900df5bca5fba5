//! The record that a kernel leaves of its first fault, and the text that the host makes of it.

use std::fmt;
use std::sync::Arc;

use super::Extent;

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Line {
    pub file: Arc<str>,
    pub number: u32,
}

/// A place in a kernel that can fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub problem: Problem,
    pub line: Option<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Problem {
    /// The details are the offset, and the object's size as an [`Extent::word`].
    Memory(MemoryFault),
    /// Whether it writes, and which image along how many axes. Each detail has an axis: its coordinate
    /// in the low half, and its size in the high one.
    Image(bool, String, u8),
    /// All that there is to say, after the work-item's name.
    Plain(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct MemoryFault {
    pub writes: bool,
    pub name: String,
    /// The parameter whose elements the host knows.
    pub parameter: Option<usize>,
    pub element: u64,
    pub bytes: u64,
    pub align: u64,
}

/// What a launch says of its first fault. Any bytes are a valid record.
///
/// It must be all zeros when a launch starts, in memory that the device can read, write and update
/// with a 32-bit atomic. Only a fault writes it. Long loops read it, and end once it is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct FaultRecord {
    /// The number of the site, counted from one.
    site: u32,
    mode: u32,
    item: [u64; 3],
    details: [u64; 3],
    unused: u64,
}

impl FaultRecord {
    /// The offset and the size of each number that a kernel writes.
    pub(super) const FIELDS: [(u64, u64); 8] = [
        (0, 4),
        (4, 4),
        (8, 8),
        (16, 8),
        (24, 8),
        (32, 8),
        (40, 8),
        (48, 8),
    ];
    /// The name of the function that writes them. The translator has its own, in `prelude/common.h`.
    pub(crate) const WRITER: &str = "__async_ze_report";

    /// Whether there was a fault. The record's first `u32` is then not zero.
    pub fn is_set(&self) -> bool {
        self.site != 0
    }

    /// The tag in the [mode](super::Verdict::mode) of the launch that faulted.
    pub fn tag(&self) -> u32 {
        self.mode >> 1
    }

    pub(super) fn explain(&self, sites: &[Site], element_size: &dyn Fn(usize) -> usize) -> String {
        let Some(site) = sites.get((self.site as usize).wrapping_sub(1)) else {
            return "a work-item has faulted".into();
        };
        let axes = self.item.iter().rposition(|&id| id != 0).unwrap_or(0);
        let mut text = format!("work-item {} ", tuple(&self.item[..=axes]));
        text += &match &site.problem {
            Problem::Plain(what) => what.clone(),
            Problem::Memory(fault) => {
                let element = fault.parameter.map(|index| element_size(index) as u64);
                fault.explain(self.details, element.unwrap_or(fault.element).max(1))
            }
            Problem::Image(writes, name, axes) => {
                let details = &self.details[..usize::from(*axes)];
                let at: Vec<_> = details.iter().map(|&word| word as i32).collect();
                let size: Vec<_> = details.iter().map(|w| (w >> 32).to_string()).collect();
                let (at, size) = (tuple(&at), size.join(" × "));
                format!(
                    "{} {name} at {at}, and {name} has {size} pixels",
                    verb(*writes)
                )
            }
        };
        text + &place(site.line.as_ref())
    }
}

/// What follows a sentence to give its line, if there is one.
pub(super) fn place(line: Option<&Line>) -> String {
    line.map_or(String::new(), |Line { file, number }| {
        format!(" ({file}:{number})")
    })
}

/// What a work-item does there.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = place(self.line.as_ref());
        match &self.problem {
            Problem::Memory(fault) => write!(f, "{} {}{place}", verb(fault.writes), fault.name),
            Problem::Image(writes, name, _) => write!(f, "{} {name}{place}", verb(*writes)),
            Problem::Plain(what) => write!(f, "{what}{place}"),
        }
    }
}

pub(super) fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

impl MemoryFault {
    fn explain(&self, [offset, word, _]: [u64; 3], element: u64) -> String {
        let (name, size) = (&self.name, i128::from(word & !Extent::READ_ONLY));
        let (start, element) = (i128::from(offset as i64), i128::from(element));
        let end = start + i128::from(self.bytes);
        let place = match (start.div_euclid(element), (end - 1).div_euclid(element)) {
            (first, last) if first == last => format!("{name}[{first}]"),
            (first, last) => format!("{name}[{first}..{}]", last + 1),
        };
        let reason = match size / element {
            _ if self.writes && word & Extent::READ_ONLY != 0 => format!("{name} is read-only"),
            _ if start >= 0 && end <= size => {
                format!("its address is not a multiple of {}", self.align)
            }
            1 => format!("{name} has 1 element"),
            count => format!("{name} has {count} elements"),
        };
        format!("{} {place}, and {reason}", verb(self.writes))
    }
}

/// One number as it is, and several in brackets.
fn tuple<T: ToString>(numbers: &[T]) -> String {
    let texts: Vec<_> = numbers.iter().map(T::to_string).collect();
    match &texts[..] {
        [one] => one.clone(),
        _ => format!("({})", texts.join(", ")),
    }
}
