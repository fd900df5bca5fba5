//! A recording's parameters: which steps each one feeds, and the buffers that they are set to.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::template::Entry;
use crate::memory::Region;

/// The value of each *open* buffer parameter. A plan names such a parameter and not its value, and so
/// holds for any value that overlaps nothing else. A parameter is open if all of its steps have one
/// value, and the recording is for one device.
pub(super) type OpenBuffers = FxHashMap<u64, Region>;

#[derive(Clone)]
pub(super) struct Parameters {
    /// The steps of each parameter, in order.
    steps: Arc<FxHashMap<u64, Vec<usize>>>,
    pub open: Arc<OpenBuffers>,
}

impl Parameters {
    /// Returns `None` if the steps have no parameters.
    pub fn of(entries: &[Entry], devices: usize) -> Option<Self> {
        let mut steps = FxHashMap::<u64, Vec<usize>>::default();
        // Nested recordings may bring different values of one parameter.
        let mut values = FxHashMap::<u64, Option<&Region>>::default();
        for (step, entry) in entries.iter().enumerate() {
            for parameter in entry.parameters() {
                let steps = steps.entry(parameter).or_default();
                steps.extend((steps.last() != Some(&step)).then_some(step));
            }
            for (id, value) in entry.template.iter().flat_map(|each| &each.buffers) {
                let common = values.entry(*id).or_insert(Some(value));
                common.take_if(|common| *common != value);
            }
        }
        let open = (values.into_iter().filter(|_| devices == 1))
            .filter_map(|(id, value)| Some((id, value?.clone())));
        (!steps.is_empty()).then(|| Self {
            steps: Arc::new(steps),
            open: Arc::new(open.collect()),
        })
    }

    pub fn steps_of(&self, parameter: u64) -> Option<&[usize]> {
        self.steps.get(&parameter).map(Vec::as_slice)
    }
}
