//! The continuations of several prompts on one output.

use std::collections::BTreeMap;
use std::io::{self, Write};

/// Writes the first unfinished continuation as it comes, and holds the later ones until their turn. A
/// line break comes between each two.
pub struct Transcript<W> {
    output: W,
    current: usize,
    /// The text of each later continuation, and whether that is all of it.
    held: BTreeMap<usize, (String, bool)>,
}

impl<W: Write> Transcript<W> {
    pub fn new(output: W) -> Self {
        Self {
            output,
            current: 0,
            held: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, index: usize, text: &str, is_last: bool) -> io::Result<()> {
        let start = || String::from(if index == 0 { "" } else { "\n" });
        let held = self.held.entry(index).or_insert_with(|| (start(), false));
        held.0.push_str(text);
        held.1 = is_last;
        while let Some((text, has_ended)) = self.held.get_mut(&self.current) {
            self.output.write_all(std::mem::take(text).as_bytes())?;
            if !*has_ended {
                break;
            }
            self.current += 1;
        }
        self.output.flush()
    }
}
