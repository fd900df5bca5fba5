//! Optimises a lowered kernel. Modules arrive as a compiler's front end wrote them, so these passes
//! do what the engine's compiler can't do afterwards, and what `schedule` needs to see.
//!
//! Each pass takes a function that `simplify` has just cleaned up.

mod addresses;
mod converge;
mod cost;
mod divergence;
mod duplicate;
mod hoist;
mod if_convert;
mod number;
mod promote;
mod simplify;
mod thread;
mod unroll;

pub(super) use self::converge::{close_loops, levels};
use self::simplify::simplify;
use super::globals::Globals;
use super::ir::{Function, verify};
use crate::error::Result;
use crate::limits::Budget;

/// Each round takes one level of nested loops or scopes. The bound keeps the time linear.
const ROUNDS: usize = 12;

/// Afterwards every block is reachable or empty, and every value is needed.
pub(super) fn optimize(function: Function, globals: &Globals, budget: &Budget) -> Result<Function> {
    verify(&function, budget)?;
    let mut function = promote_all(function, globals, budget)?;
    let mut allowance = unroll::ALLOWANCE;
    // The rest only makes the code faster, so it leaves enough steps for what must be done.
    for _ in (0..ROUNDS).take_while(|_| budget.is_ample()) {
        if !thread::thread_jumps(&mut function, budget)? {
            break;
        }
        simplify(&mut function, globals, budget)?;
    }
    for _ in (0..ROUNDS).take_while(|_| budget.is_ample()) {
        if if_convert::convert_branches(&mut function) {
            simplify(&mut function, globals, budget)?;
        }
        if !unroll::unroll_loops(&mut function, &mut allowance, budget)? {
            break;
        }
        function = promote_all(function, globals, budget)?;
    }
    if budget.is_ample() {
        function = addresses::separate_constants(function);
        hoist::hoist_invariants(&mut function, budget)?;
        number::remove_repeats(&mut function, budget)?;
        simplify(&mut function, globals, budget)?;
        if if_convert::convert_branches(&mut function) {
            simplify(&mut function, globals, budget)?;
        }
    }
    debug_assert_eq!(verify(&function, &Budget::new()), Ok(()));
    Ok(function)
}

fn promote_all(mut function: Function, globals: &Globals, budget: &Budget) -> Result<Function> {
    loop {
        simplify(&mut function, globals, budget)?;
        // Promoting a variable that held the address of another frees that one in its turn.
        let promoted;
        (function, promoted) = promote::promote(function, budget)?;
        if !promoted {
            return Ok(function);
        }
        // Code that loads a vector again for each component it needs gets one load of them all, but
        // only while the unused components of the first load are still there.
        if budget.is_ample() {
            simplify::fold_all(&mut function, globals, budget)?;
            number::remove_repeats(&mut function, budget)?;
        }
    }
}
