//! Cleans a lowered kernel up until each access names one object.
//!
//! Modules arrive as a compiler's front end wrote them, with every value in a stack slot. Most
//! pointers are therefore known once the slots are gone.

mod objects;
mod print;
mod shadows;
mod simplify;
mod slots;
mod thread;
mod variables;

pub(super) use self::simplify::simplify;
pub(super) use self::variables::{detach, promote};
use super::ir::Function;
use super::lower::ProgramVariable;
use crate::error::Result;
use crate::limits::Budget;

/// Each round takes one level of pointers to pointers, or of nested scopes. Whatever is left after
/// them is still right, and only slower.
const ROUNDS: usize = 12;

/// Afterwards every object that an instruction takes is a constant, and every access moves data.
pub(super) fn resolve(
    function: &mut Function,
    variables: &[ProgramVariable],
    budget: &Budget,
) -> Result<()> {
    simplify(function, budget)?;
    for _ in 0..ROUNDS {
        if !(slots::free_slots(function, budget)? || thread::thread_jumps(function, budget)?) {
            break;
        }
        promote(function, budget)?;
    }
    objects::separate_objects(function, budget)?;
    shadows::add_shadows(function)?;
    objects::verify(function, variables)?;
    print::verify_formats(function, variables, budget)?;
    simplify(function, budget)
}
