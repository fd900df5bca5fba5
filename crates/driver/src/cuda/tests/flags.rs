//! Completion flags, as a GPU writes them.

use std::cell::Cell;
use std::time::Duration;

use super::mock::{self, MockLibrary};
use super::*;
use crate::cuda::sys::*;

thread_local! {
    static QUERIES: Cell<usize> = const { Cell::new(0) };
    static LOST_WRITES: Cell<usize> = const { Cell::new(0) };
}

unsafe extern "C" fn count_query(event: CUevent) -> CUresult {
    QUERIES.set(QUERIES.get() + 1);
    // SAFETY: the argument is passed on.
    unsafe { (mock::real().cuEventQuery)(event) }
}

unsafe extern "C" fn lose_write(_: CUstream, _: CUdeviceptr, _: u64, _: u32) -> CUresult {
    LOST_WRITES.set(LOST_WRITES.get() + 1);
    CUresult(0)
}

#[test]
#[ignore = "needs an NVIDIA GPU on Linux"]
fn a_flag_tells_of_its_event_without_a_query_and_never_before_the_data() {
    const LEN: usize = 1 << 20;
    let mut rig = Rig::new();
    let [filled, copied] = [MemoryKind::Device, MemoryKind::Host].map(|kind| allocate(kind, LEN));
    let event = ENGINE.event(GPU, Timestamps::Off).unwrap();
    let (to, from) = (copied.address(), filled.address());
    rig.await_one_by_one();
    for round in 1..=200 {
        let pattern = Pattern::from_slice(&[round]);
        // SAFETY: the test keeps the memory until the stream has finished, and reads it only then.
        let last = unsafe {
            let (fill_to, len) = (if round % 2 == 0 { to } else { from }, LEN);
            let fill = Transfer::Fill {
                to: fill_to,
                len,
                pattern,
            };
            rig.stream.transfer(&fill).unwrap();
            if fill_to == from {
                rig.stream
                    .transfer(&Transfer::Copy { to, from, len })
                    .unwrap();
            }
            rig.stream.record(&*event).unwrap();
            while !event.passed().unwrap() {}
            to.offset(LEN - 1).pointer::<u8>().read_volatile()
        };
        assert_eq!(last, round);
    }
    let _mock = MockLibrary::new(|library| library.cuEventQuery = count_query);
    // A busy GPU may take so long that CUDA is asked too.
    let needs_no_query = |_| {
        rig.stream.record(&*event).unwrap();
        event.wait(Some(Duration::from_secs(10))).unwrap() && QUERIES.take() == 0
    };
    assert!((0..1000).any(needs_no_query));
}

#[test]
#[ignore = "needs an NVIDIA GPU on Linux"]
fn an_event_passes_without_its_flag_and_before_what_waits_for_it() {
    let mut rig = Rig::new();
    let mut other = ENGINE.stream(GPU, Priority::Normal).unwrap();
    let later = ENGINE.event(GPU, Timestamps::Off).unwrap();
    let _mock = MockLibrary::new(|library| library.cuStreamWriteValue64_v2 = lose_write);
    rig.await_one_by_one();
    for _ in 0..20 {
        rig.finish();
        let earlier = rig.event();
        other.wait(&*earlier).unwrap();
        other.record(&*later).unwrap();
        assert!(later.wait(None).unwrap() && earlier.passed().unwrap());
        // This keeps the other stream from getting flags.
        other.record(&*later).unwrap();
    }
    assert_eq!(LOST_WRITES.take(), 40);
}
