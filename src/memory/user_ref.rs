//! Telling when an allocation becomes scratch memory, which commands hold and no user does.

use std::sync::Arc;

use smallvec::SmallVec;

use super::allocation::{Allocation, Backing};

use crate::sched::SyncPoint;

/// A user's hold on an allocation. Every public handle has one, and no command does.
#[derive(Clone)]
pub(crate) struct UserRef(#[expect(dead_code, reason = "only its drop matters")] Arc<LastHandle>);

/// This is dropped with the last public handle of the allocation.
struct LastHandle(Arc<Allocation>);

impl UserRef {
    pub fn new(allocation: &Arc<Allocation>) -> Self {
        Self(Arc::new(LastHandle(allocation.clone())))
    }
}

impl Drop for LastHandle {
    fn drop(&mut self) {
        let allocation = &self.0;
        // A variable's memory is its module's.
        let is_variable = matches!(allocation.backing, Backing::Variable(..));
        if let Some(hazards) = allocation.hazards_unless_forked().filter(|_| !is_variable) {
            let users = hazards.with(|hazards| hazards.users(0..allocation.len));
            count_as_scratch(allocation, &users);
        }
    }
}

/// Counts an allocation on each queue of `users`, until the last of them there has passed.
pub(crate) fn count_as_scratch(allocation: &Allocation, users: &[SyncPoint]) {
    let mut users: SmallVec<[_; 4]> = (users.iter())
        .filter_map(|user| Some((user.timeline()?, user.position())))
        .collect();
    users.sort_unstable_by_key(|(queue, position)| (Arc::as_ptr(queue), u64::MAX - position));
    users.dedup_by_key(|(queue, _)| Arc::as_ptr(queue));
    let address = allocation.address(&allocation.home).0.addr();
    for (queue, position) in users {
        (queue.scratch).add(queue.passed(), (position, address), allocation.len);
    }
}
