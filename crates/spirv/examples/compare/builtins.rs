//! Checks the expectations of the `builtins` test against PoCL, which shares no code with them.

use crate::Result;
use crate::cases::{self, BATCH, Case};
use crate::pocl::Pocl;

pub fn run() -> Result<bool> {
    let all = cases::all();
    // PoCL's processors lack `cl_khr_fp16`.
    let cases: Vec<&Case> = all.iter().filter(|case| !needs_halves(case)).collect();
    let mut agreeing = 0;
    for batch in cases.chunks(BATCH) {
        let pocl = Pocl::build(&cases::source(batch), "")?;
        for (index, case) in batch.iter().enumerate() {
            let mut launched = Ok(());
            let verdict = case.check(|grid, arguments| {
                launched = pocl
                    .time(&cases::kernel_name(index), grid, arguments, 1)
                    .map(drop);
            });
            launched?;
            match verdict {
                Ok(()) => agreeing += 1,
                Err(difference) => println!("{difference}"),
            }
        }
    }
    let (compared, left_out) = (cases.len(), all.len() - cases.len());
    println!("{agreeing} of {compared} cases agree; {left_out} that need halves are left out");
    Ok(agreeing == compared)
}

/// Whether it does more with halves than `vload_half` and `vstore_half` in global memory do.
fn needs_halves(case: &Case) -> bool {
    let calls = ["vload_half", "vloada_half", "vstore_half", "vstorea_half"];
    let only_stores =
        calls.iter().any(|call| case.body.contains(call)) && !case.body.contains("part");
    case.describe().contains("half") && !only_stores
}
