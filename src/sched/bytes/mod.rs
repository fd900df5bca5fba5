//! What is known about each byte of an allocation: its users, its places, and the failures on it.

pub(super) mod access;
pub(super) mod causes;
pub(super) mod hazards;
pub(super) mod misplaced;
pub(super) mod poison;
pub(super) mod ranges;
