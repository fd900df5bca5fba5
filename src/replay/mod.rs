//! Recordings: from a list of commands to closed lists, and their replay.
//!
//! | Type | What it is |
//! | --- | --- |
//! | [`Recording`] | The inside of a command buffer. It never changes, and an update makes a new version. |
//! | `Script` | The commands of one version, in the order of their steps |
//! | `Entry` | One command of a script. Its scratch and buffer parameters are *placeholders* until it is encoded. |
//! | `Plan` | What follows from the bytes that the commands touch. Versions share it if they differ only in other arguments. |
//! | `Segment` | Steps that run on one device without a pause. A recording for one device is one segment. |
//! | `ClosedList` | A Level Zero list that holds a segment. It is changed to whichever version is replayed. |
//! | [`Batch`] | Steps that a queue runs once, without a plan or a closed list |

mod batch;
mod closed;
mod exact;
mod footprint;
mod graphviz;
mod inference;
mod labels;
mod parameters;
mod placement;
mod plan;
mod plans;
mod recorder;
mod recording;
mod run;
mod scratch;
mod script;
mod segment;
mod step;
mod summary;
mod template;
mod timing;
mod touches;
mod update;

pub(crate) use batch::Batch;
pub(crate) use recorder::RecorderInner;
pub(crate) use recording::Recording;
pub(crate) use run::Replay;
pub(crate) use scratch::QueueScratch;
pub(crate) use update::UpdateInner;
