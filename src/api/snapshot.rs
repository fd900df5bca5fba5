//! Taking a snapshot.

use crate::diag::{Snapshot, take_snapshot};

impl Snapshot {
    /// Reads the counters of the whole process. It waits for nothing.
    pub fn take() -> Self {
        take_snapshot()
    }
}
