//! The reader: one pass indexes a module's declarations, a second derives what the host sees.

mod calls;
mod code;
mod declarations;
mod decorations;
mod interface;
pub(crate) mod intrinsic;
pub(crate) mod mangled;
pub(crate) mod pointees;
pub(crate) mod types;

pub(crate) use code::{Blocks, Member};
pub(crate) use declarations::*;
pub(crate) use interface::{Interface, interface};
