//! Adds the code that keeps a kernel safe where nothing is proved.
//!
//! | File | What it adds |
//! | --- | --- |
//! | `pin` | Volatile loads, so that an index has one value in its check and its use |
//! | `hoist` | One check before a loop, in place of one in each iteration |
//! | `polls` | A look at the fault record in long loops, which then end |
//! | `checks`, `report` | The checks, and the writing of a fault's record |
//! | `barriers` | A vote before each barrier that work-items might not reach together |
//! | `zeros` | The clearing of private and local memory |
//! | `total` | Operands for which no shift or division is undefined |

mod barriers;
mod checks;
mod divergence;
mod hoist;
mod pin;
mod polls;
mod report;
mod total;
mod zeros;

use std::collections::BTreeSet;

use self::report::Sites;
use super::fault::Site;
use super::ir::{BlockId, ENTRY, Edge, Exit, Flow, Function, Op, Proof, Ty};
use super::passes::{promote, simplify};
use crate::error::Result;
use crate::limits::Budget;

/// Returns the places that can fault, and the indices of those that a settled launch still has.
pub(super) fn guard(
    function: &mut Function,
    has_plan: bool,
    budget: &Budget,
) -> Result<(Vec<Site>, Vec<usize>)> {
    let mut sites = Sites::default();
    zeros::drop_needless_clears(function, budget)?;
    pin::pin_loads(function, budget)?;
    if has_plan {
        add_settled_version(function, budget)?;
    }
    hoist::hoist_checks(function, budget)?;
    let fuel = polls::add_polls(function, budget)?;
    checks::add_checks(function, fuel, &mut sites)?;
    promote(function, budget)?;
    barriers::secure_barriers(function, &mut sites, budget)?;
    zeros::clear_memory(function)?;
    total::define_operations(function)?;
    simplify(function, budget)?;
    Ok((sites.into_list(), settled_sites(function)))
}

/// Makes the kernel start by choosing between itself and a copy without what the host can settle.
fn add_settled_version(function: &mut Function, budget: &Budget) -> Result<()> {
    let start = function.split_block(ENTRY, 0);
    let blocks = Flow::of(function, budget)?.graph.order.split_off(1);
    let copies = function.copy_blocks(&blocks);
    replace_proofs(function, &blocks, Proof::None);
    replace_proofs(function, &copies, Proof::Always);
    let is_settled = function.leaf(Op::IsSettled, Ty::BOOL);
    function.at = ENTRY;
    function.end(
        Exit::Branch(is_settled),
        vec![Edge::to(copies[0]), Edge::to(start)],
    );
    Ok(())
}

fn replace_proofs(function: &mut Function, blocks: &[BlockId], by: Proof) {
    let replace = |proof: &mut Proof| {
        *proof = if *proof == Proof::AtLaunch {
            by
        } else {
            *proof
        }
    };
    for &id in blocks {
        replace(&mut function.blocks[id].ends);
        for value in &function.blocks[id].insts {
            if let Op::Memory(access) = &mut function.insts[value.index()].op {
                replace(&mut access.proof);
            }
        }
    }
}

fn settled_sites(function: &Function) -> Vec<usize> {
    let (mut is_seen, mut pending) = (vec![false; function.blocks.len()], vec![ENTRY]);
    let mut sites = BTreeSet::new();
    while let Some(id) = pending.pop() {
        let block = &function.blocks[id];
        if std::mem::replace(&mut is_seen[id], true) {
            continue;
        }
        for &value in &block.insts {
            if let Op::Report(site) = function[value].op {
                sites.insert(site);
            }
        }
        match block.selector().map(|selector| function[selector].op) {
            Some(Op::IsSettled) => pending.push(block.edges[0].target),
            _ => pending.extend(block.targets()),
        }
    }
    sites.into_iter().collect()
}
