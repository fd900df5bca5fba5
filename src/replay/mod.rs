//! Recordings: from a list of commands to closed lists, and their replay.
//!
//! | Type | What it is |
//! | --- | --- |
//! | [`Recording`] | The inside of a command buffer. It never changes, and an update makes a new version. |
//! | `Script` | The commands of one version, in the order of their steps |
//! | `Plan` | What follows from the bytes that the commands touch. Versions share it if they differ only in other arguments. |
//! | `Segment` | Steps that run on one device without a pause. A recording for one device is one segment. |
//! | `ClosedList` | A Level Zero list that holds a segment. It is changed to whichever version is replayed. |

mod closed;
mod exact;
mod footprint;
mod graphviz;
mod inference;
mod placement;
mod plan;
mod recording;
mod run;
mod script;
mod segment;
mod step;

pub(crate) use recording::Recording;
pub(crate) use run::Replay;
pub(crate) use step::{After, Placed, enlist};
