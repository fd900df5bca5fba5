//! The set of first failures that a failed command goes back to.
//!
//! A chain of dependents shares one set. A large set refers to the sets that it was made from, so
//! a union takes constant time and memory however many origins there are.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::epoch::Epoch;
use crate::error::Error;

/// A union of up to this many members is stored flat, without duplicates.
const MOST_FLAT: usize = 16;

/// An immutable set of origins, which is cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Causes(Option<Arc<Node>>);

struct Node {
    /// The members, oldest first.
    members: SmallVec<[Member; 1]>,
    /// An epoch by which every origin of the set had been dismissed, once a search has found one.
    dismissed_by: OnceLock<Epoch>,
}

#[derive(Clone)]
enum Member {
    /// A first failure, which only a dismissal after this epoch removes.
    Origin(Error, Epoch),
    Subset(Arc<Node>),
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Origin(a, a_since), Self::Origin(b, b_since)) => {
                a.shares_origin(b) && a_since == b_since
            }
            (Self::Subset(a), Self::Subset(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Causes {
    /// The set that holds the origin of `error`.
    pub fn of(error: &Error) -> Self {
        Self::renewed(error, Epoch::default())
    }

    /// Like [`of`](Self::of), for a command that was enqueued in the epoch `since`. A dismissal of
    /// the origin before then does not count, so the command's poison needs one of its own.
    pub fn renewed(error: &Error, since: Epoch) -> Self {
        Self::from_members([Member::Origin(error.origin().stored(), since)])
    }

    fn from_members(members: impl IntoIterator<Item = Member>) -> Self {
        Self(Some(Arc::new(Node {
            members: members.into_iter().collect(),
            dismissed_by: OnceLock::new(),
        })))
    }

    /// Adds all origins of `other`.
    pub fn extend(&mut self, other: &Self) {
        let Some(theirs) = &other.0 else { return };
        let Some(ours) = &self.0 else {
            return *self = other.clone();
        };
        if theirs.is_within(ours) {
            return;
        }
        if ours.is_within(theirs) {
            return *self = other.clone();
        }
        let new = (theirs.members.iter()).filter(|member| !ours.members.contains(member));
        let flat = ours.members.iter().chain(new);
        *self = match flat.clone().count() <= MOST_FLAT {
            true => Self::from_members(flat.cloned()),
            false => Self::from_members([ours, theirs].map(|node| Member::Subset(node.clone()))),
        };
    }

    /// Returns an origin that had not been dismissed by `epoch`. In a small set that is the oldest
    /// one.
    pub fn standing(&self, epoch: Epoch) -> Option<&Error> {
        let (mut pending, mut searched) = (Vec::from_iter(&self.0), Vec::new());
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop() {
            let is_dismissed = node.dismissed_by.get().is_some_and(|by| *by <= epoch);
            if is_dismissed || !seen.insert(Arc::as_ptr(node)) {
                continue;
            }
            for member in &node.members {
                match member {
                    Member::Origin(error, since) if error.is_dismissed_between(*since, epoch) => {}
                    Member::Origin(error, _) => return Some(error),
                    Member::Subset(subset) => pending.push(subset),
                }
            }
            searched.push(node);
        }
        for node in searched {
            node.dismissed_by.get_or_init(|| epoch);
        }
        None
    }
}

impl Node {
    /// Whether `other` has all members of this set, as far as is seen without looking into subsets.
    fn is_within(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        let has = |member: &Member| other.members.contains(member);
        Arc::ptr_eq(self, other)
            || self.members.iter().all(has)
            || has(&Member::Subset(self.clone()))
    }
}

impl Drop for Node {
    /// Subsets can nest as deep as a chain of commands is long, so this does not recurse.
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.members);
        while let Some(member) = pending.pop() {
            if let Member::Subset(subset) = member
                && let Some(mut last) = Arc::into_inner(subset)
            {
                pending.append(&mut last.members);
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    impl Causes {
        /// The text of each origin that had not been dismissed by `epoch`.
        pub(crate) fn all_standing(&self, epoch: Epoch) -> BTreeSet<String> {
            let (mut pending, mut seen) = (Vec::from_iter(&self.0), FxHashSet::default());
            let mut texts = BTreeSet::new();
            while let Some(node) = pending.pop() {
                for member in &node.members {
                    match member {
                        Member::Origin(error, since) => texts.extend(
                            (!error.is_dismissed_between(*since, epoch)).then(|| error.to_string()),
                        ),
                        Member::Subset(subset) if seen.insert(Arc::as_ptr(subset)) => {
                            pending.push(subset)
                        }
                        Member::Subset(_) => {}
                    }
                }
            }
            texts
        }
    }

    #[test]
    fn a_set_of_any_size_stands_until_its_last_origin_is_dismissed() {
        for count in [1, 2, MOST_FLAT, MOST_FLAT + 1, 100_000] {
            let mut errors: Vec<_> = (0..count).map(Error::invalid).collect();
            let mut causes = Causes::default();
            (errors.iter()).for_each(|error| causes.extend(&Causes::of(error)));
            let last = errors.swap_remove(fastrand::Rng::with_seed(1).usize(..count));
            errors.iter().for_each(Error::dismiss);
            let before = Epoch::now();
            last.dismiss();
            assert!(causes.standing(Epoch::now()).is_none());
            assert!(causes.standing(before).unwrap().shares_origin(&last));
        }
    }
}
