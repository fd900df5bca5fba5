//! Dropping or forgetting anything is safe. Strict mode reports memory that is freed while in use,
//! and each `Rig` ends by checking that nothing is left.

use std::sync::mpsc;

use crate::common::*;
use crate::scenarios;

#[test]
fn a_running_command_keeps_all_that_it_uses() {
    let rig = Rig::new();
    scenarios::drop_all_that_a_running_command_uses(rig.bench(), &|held| rig.set_held(held));
}

#[tokio::test]
async fn an_aborted_or_forgotten_task_cancels_nothing() {
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.holding(&[0_u32; 4]);
    rig.hold(0);
    let task = tokio::spawn(bench.queue.launch(&bench.add, 4, (1, &x)));
    let mut forgotten = bench.queue.launch(&bench.add, 4, (2, &x));
    tokio::task::yield_now().await;
    assert!(is_pending(&mut forgotten));
    task.abort();
    assert!(task.await.unwrap_err().is_cancelled());
    let _forgotten = std::mem::ManuallyDrop::new(forgotten);
    rig.release(0);
    assert_eq!(bench.read(&x), [3; 4]);
}

#[test]
fn handles_are_dropped_in_every_order_on_any_thread_while_work_runs() {
    let rig = Rig::new();
    scenarios::drop_handles_in_every_order(&|| rig.bench());
}

#[test]
fn data_whose_drop_panics_or_blocks_holds_up_nobody() {
    struct Awkward(mpsc::Receiver<()>, mpsc::Sender<()>);

    impl AsRef<[u32]> for Awkward {
        fn as_ref(&self) -> &[u32] {
            &[6]
        }
    }

    impl Drop for Awkward {
        fn drop(&mut self) {
            self.1.send(()).unwrap();
            _ = self.0.recv();
            panic!("in a drop");
        }
    }

    let bench = Bench::new();
    let (x, (gate, opened)) = (bench.zeros(1), Gate::new());
    let ((unblock, blocked), (dropping, dropped)) = (mpsc::channel(), mpsc::channel());
    bench
        .queue
        .after(&opened)
        .write(&x, Awkward(blocked, dropping))
        .detach();
    gate.open();
    dropped.recv().unwrap();
    assert_eq!(bench.read(&x), [6]);
    drop(unblock);
}
