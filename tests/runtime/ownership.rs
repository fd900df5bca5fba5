//! Dropping or forgetting anything is safe. Strict mode reports memory that is freed while in use,
//! and each `Rig` ends by checking that nothing is left.

use std::any::Any;
use std::sync::mpsc;

use crate::common::*;

#[test]
fn a_running_command_keeps_all_that_it_uses() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, y) = (bench.holding(&[1_u32; 64]), bench.holding(&[0_u32; 64]));
    rig.hold(0);
    drop(bench.queue.launch(&bench.mix, 64, (1, &x, &y)));
    let result = bench.queue.read(&y);
    let device = bench.device.clone();
    drop((bench, x, y));

    // Memory that is allocated now must be other memory.
    let other = device.queue().unwrap();
    let fills = [(); 4].map(|()| other.fill(&wait(device.alloc::<u32>(64)).unwrap(), 9));
    rig.release(0);
    assert_eq!(result.wait().unwrap(), [2; 64]);
    fills.into_iter().for_each(|fill| fill.wait().unwrap());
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
    for order in 0..120 {
        let Bench {
            device,
            queue,
            module,
            add,
            ..
        } = rig.bench();
        let x = wait(device.alloc::<u32>(8)).unwrap();
        let mut recorder = device.record();
        recorder.launch(&add, 8, (1, &x));
        let recorded = wait(recorder).unwrap();
        let submitter = std::thread::spawn({
            let (queue, recorded) = (device.queue().unwrap(), recorded.clone());
            move || (0..8).for_each(|_| queue.replay(&recorded).detach())
        });
        queue.launch(&add, 8, (1, &x)).detach();
        let result = queue.read(&x);

        let mut handles: Vec<Box<dyn Any + Send>> = vec![
            Box::new(device),
            Box::new(queue),
            Box::new(x),
            Box::new((module, add)),
            Box::new(recorded),
        ];
        let mut choice = order;
        for left in (1..=5).rev() {
            let handle = handles.remove(choice % left);
            choice /= left;
            if (order + left) % 2 == 0 {
                std::thread::spawn(|| drop(handle)).join().unwrap();
            }
        }
        submitter.join().unwrap();
        assert!(matches!(result.wait().unwrap()[..], [first @ 1..=9, .., last] if first == last));
    }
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
