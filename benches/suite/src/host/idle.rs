//! What queues cost while they have nothing to do, on the CPU engine.

use std::thread::sleep;
use std::time::Duration;

use crate::common::contest::{entry, medians};
use crate::common::rig::Rig;
use crate::common::table::{FLAT, Table, Target};

pub fn run(table: &mut Table) {
    let rig = Rig::select("cpu").unwrap();
    // Long enough that the reactor, and not the waiting task alone, notices the end.
    let round_trip = |name| {
        let launch = async || {
            rig.queue
                .launch(&rig.spin, 1, (50_000, &rig.to))
                .await
                .unwrap()
        };
        let [enqueue] = medians(
            &format!("Enqueue with {name}, ns"),
            0.5,
            [entry("ours", || 1e3 * rig.enqueue())],
        );
        let [whole] = medians(
            &format!("Await a short kernel with {name}, µs"),
            0.5,
            [entry("ours", || rig.time(launch()))],
        );
        (enqueue, whole)
    };
    let alone = round_trip("one queue");
    let others: Vec<_> = (1..1000).map(|_| rig.device.queue().unwrap()).collect();
    others
        .iter()
        .for_each(|queue| rig.run(queue.launch(&rig.empty, 1, ())));
    let among_many = round_trip("1000 queues");
    table.add(
        ("Enqueue on one of 1000 queues, ns", "one queue", FLAT),
        [among_many.0, alone.0],
    );
    table.add(
        (
            "Await a short kernel on one of 1000 queues, µs",
            "one queue",
            FLAT,
        ),
        [among_many.1, alone.1],
    );

    // Spare threads end within a second or two of their last work.
    sleep(Duration::from_secs(3));
    let before = switches_of_other_threads();
    sleep(Duration::from_secs(10));
    let wake_ups = switches_of_other_threads() - before;
    table.add(
        (
            "Wake-ups of an idle process in 10 s",
            "none",
            Target::AtMost(0.0),
        ),
        [wake_ups as f64, 0.0],
    );
}

/// How often any thread but this one has left a core.
fn switches_of_other_threads() -> i64 {
    let [process, thread] = [libc::RUSAGE_SELF, libc::RUSAGE_THREAD].map(|who| {
        // SAFETY: zeros are a valid `rusage`, and the call only writes to it.
        unsafe {
            let mut usage = std::mem::zeroed();
            assert_eq!(libc::getrusage(who, &mut usage), 0);
            usage.ru_nvcsw + usage.ru_nivcsw
        }
    });
    process - thread
}
