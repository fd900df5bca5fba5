//! Cleans up a lowered kernel, so that `-O0` and `-O2` look alike to the back ends.

mod promote;
mod simplify;

use super::globals::Globals;
use super::ir::{Function, verify};
use crate::error::Result;
use crate::limits::Budget;

/// Afterwards every block is reachable or empty, and every value is needed.
pub(super) fn optimize(
    mut function: Function,
    globals: &Globals,
    budget: &Budget,
) -> Result<Function> {
    verify(&function, budget)?;
    loop {
        simplify::simplify(&mut function, globals, budget)?;
        // Promoting a variable that held the address of another frees that one in its turn.
        let promoted;
        (function, promoted) = promote::promote(function, budget)?;
        if !promoted {
            return Ok(function);
        }
    }
}
