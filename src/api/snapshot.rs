//! Taking a snapshot.

use crate::snapshot::Snapshot;

impl Snapshot {
    /// Reads the counters of the whole process. It waits for nothing.
    pub fn take() -> Self {
        crate::exec::snapshot()
    }
}
