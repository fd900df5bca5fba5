//! Work on the host that holds back the completion of a command.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Timeline;

impl Timeline {
    /// Holds back completion from `position` on, which must not have been submitted yet.
    pub fn begin_stage(self: &Arc<Self>, position: u64) -> Stage {
        self.edit_stages(|stages| stages.insert(position));
        Stage {
            timeline: self.clone(),
            position,
        }
    }

    fn edit_stages(&self, edit: impl FnOnce(&mut BTreeSet<u64>) -> bool) {
        let mut stages = self.stages.lock();
        edit(&mut stages);
        let wakeups = self
            .settled
            .set(stages.first().map_or(u64::MAX, |oldest| oldest - 1));
        drop(stages);
        wakeups.wake();
    }
}

/// A host stage: work on the host that belongs to a submitted command. It ends when this is
/// dropped.
pub(crate) struct Stage {
    timeline: Arc<Timeline>,
    position: u64,
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.timeline
            .edit_stages(|stages| stages.remove(&self.position));
    }
}
