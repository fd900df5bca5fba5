//! The failure rule, for commands that run one by one.

use std::collections::BTreeSet;

use super::ops::{BUFFERS, LEN, Op, Span};

/// First failures, by their numbers.
pub type Origins = BTreeSet<usize>;

pub struct Marks {
    /// For each failed command, the origins that still keep its mark alive.
    failures: Vec<Origins>,
    /// For each element, the failed commands that should have written it since it was last written.
    elements: Vec<Vec<usize>>,
}

impl Marks {
    pub fn new() -> Self {
        Self {
            failures: Vec::new(),
            elements: vec![Vec::new(); BUFFERS * LEN],
        }
    }

    fn on_element(&self, element: usize) -> impl Iterator<Item = &usize> {
        (self.elements[element].iter()).flat_map(|failure| &self.failures[*failure])
    }

    pub fn on(&self, span: &Span) -> Origins {
        (span
            .elements()
            .flat_map(|element| self.on_element(element))
            .copied())
        .collect()
    }

    /// What a command of these steps inherits from the elements that it reads before writing them.
    pub fn inherited_by(&self, steps: &[&Op]) -> Origins {
        let (mut origins, mut written) = (Origins::new(), BTreeSet::new());
        for (reads, writes) in steps.iter().map(|op| op.touches()) {
            let old = reads.into_iter().flat_map(Span::elements);
            let old = old.filter(|element| !written.contains(element));
            origins.extend(old.flat_map(|element| self.on_element(element)));
            written.extend(writes.into_iter().flat_map(Span::elements));
        }
        origins
    }

    pub fn succeed(&mut self, steps: &[&Op]) {
        written(steps).for_each(|element| self.elements[element].clear());
    }

    /// Returns the number of the failure.
    pub fn fail(&mut self, steps: &[&Op], origins: Origins) -> usize {
        let failure = self.failures.len();
        self.failures.push(origins);
        written(steps).for_each(|element| self.elements[element].push(failure));
        failure
    }

    pub fn withdraw(&mut self, failure: usize) {
        self.failures[failure].clear();
    }

    pub fn dismiss(&mut self, origin: usize) {
        (self.failures.iter_mut()).for_each(|origins| _ = origins.remove(&origin));
    }
}

fn written(steps: &[&Op]) -> impl Iterator<Item = usize> {
    let spans = steps.iter().filter_map(|op| op.touches().1);
    spans.flat_map(Span::elements)
}
