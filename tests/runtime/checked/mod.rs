//! Checked modules: what the host tells their kernels, and who fails when one faults.

mod arguments;
mod dependents;
mod groups;
mod indirect;
mod modules;
mod replays;
mod setting;

use std::ops::Deref;

use async_ze::testing::{Builder, DriverExtension};
use async_ze::{CheckedModule, Error, Submission};

use crate::common::*;

type Gather = (In<u32>, In<u32>, Out<u32>);

/// A bench with the checked kernels.
struct Checked {
    bench: Bench,
    basic: CheckedModule,
    own: CheckedModule,
    /// It faults on an index above the end, which only the device can know.
    gather: Kernel<Gather>,
}

impl Checked {
    fn new() -> Self {
        Self::on(Bench::new())
    }

    fn on(bench: Bench) -> Self {
        let own = wait(bench.device.checked_module(spirv!("checked"))).unwrap();
        Self {
            basic: wait(bench.device.checked_module(spirv!("basic"))).unwrap(),
            gather: own.kernel("gather").unwrap(),
            own,
            bench,
        }
    }

    /// The indices and the table for a gather of `[30, 10]`, or for one that faults at its second item.
    fn inputs(&self, faults: bool) -> [Buffer<u32>; 2] {
        let indices = self.holding(&[2, if faults { 3 } else { 0 }]);
        [indices, self.holding(&[10, 20, 30])]
    }

    /// Two elements that are on the device, so that a command on them need not wait for anything.
    fn pair(&self) -> Buffer<u32> {
        self.holding(&[7, 7])
    }

    fn gather(&self, [index, from]: &[Buffer<u32>; 2], to: &Buffer<u32>) -> Submission<()> {
        self.queue.launch(&self.gather, 2, (index, from, to))
    }

    /// Makes the queue's kernel handle and fault records.
    fn warm(self) -> Self {
        self.gather(&self.inputs(false), &self.pair())
            .wait()
            .unwrap();
        self
    }
}

impl Deref for Checked {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

const STRAY: &str = "work-item 1 reads from[3], and from has 3 elements (checked.cl:3)";

/// Asserts that `result` is the fault of a gather, or goes back to one.
#[track_caller]
fn assert_fault<T: std::fmt::Debug>(result: Result<T>) -> Error {
    let error = result.expect_err("it should fail");
    assert_error::<()>(Err(error.clone()), ErrorKind::Fault, &[STRAY]);
    error
}

/// Runs `test` on the selected device, without mutable lists, and without closed lists.
fn on_each_kind_of_driver(test: impl Fn(&Checked)) {
    test(&Checked::new());
    let immutable = |driver: Builder| driver.hide(DriverExtension::MutableCommandList);
    for rig in [Rig::with(immutable), Rig::with(without_list_replay)] {
        test(&Checked::on(rig.bench()));
    }
}
