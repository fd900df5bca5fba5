//! What a program can read from an error without parsing its text.

use std::error::Error as _;
use std::sync::mpsc;

use async_ze::raw::{Access, Command};
use async_ze::{Error, ModuleOptions};

use crate::common::*;

#[test]
fn the_source_of_any_dependent_is_the_first_failure() {
    let bench = Bench::new();
    let (x, y) = (bench.zeros::<u32>(1), bench.zeros(1));
    let refused = bench.queue.write(&x, [1, 2]);
    bench.queue.copy(&x, &y).detach();
    let dependent = bench.queue.read(&y).wait().unwrap_err();
    let first = refused.wait().unwrap_err();
    assert!(first.source().is_none() && std::ptr::eq(first.origin(), &first));
    assert_eq!(dependent.origin().to_string(), first.to_string());
    let source = dependent.source().unwrap().downcast_ref::<Error>();
    assert!(std::ptr::eq(source.unwrap(), dependent.origin()));
}

/// Says on which thread it is dropped, and then panics.
#[derive(Debug)]
struct LibraryError(mpsc::Sender<Option<String>>);

impl std::fmt::Display for LibraryError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the library refused")
    }
}

impl std::error::Error for LibraryError {}

impl Drop for LibraryError {
    fn drop(&mut self) {
        _ = self.0.send(std::thread::current().name().map(String::from));
        std::panic::resume_unwind(Box::new(()));
    }
}

#[test]
fn the_error_of_a_raw_command_is_kept_and_dropped_as_a_users_value() {
    let (bench, (sender, dropped)) = (Bench::new(), mpsc::channel());
    let x = bench.zeros::<u32>(1);
    let command = Command::new().buffer(&x, Access::Write);
    // SAFETY: it appends nothing, and fails.
    unsafe {
        command.enqueue(&bench.queue, move |_| {
            Err(LibraryError(sender.clone()).into())
        })
    }
    .detach();
    let error = bench.queue.read(&x).wait().unwrap_err();
    assert!(
        error
            .source()
            .unwrap()
            .source()
            .unwrap()
            .is::<LibraryError>()
    );
    assert_error(
        Err::<(), _>(error),
        ErrorKind::Driver,
        &["the library refused"],
    );
    drop((x, bench));
    let thread = dropped.recv().unwrap().unwrap();
    assert!(!["async-ze-pool", "async-ze-react"].contains(&&*thread));
}

#[derive(Debug)]
struct Unwritten(Buffer<u32>);

impl std::fmt::Display for Unwritten {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} elements were not written", self.0.len())
    }
}

impl std::error::Error for Unwritten {}

#[test]
fn an_error_that_holds_the_buffer_it_marks_is_every_source_and_does_not_leak() {
    // The rig's drop checks that the buffer is freed.
    let rig = Rig::new();
    let bench = rig.bench();
    let x = bench.holding(&[1_u32]);
    let fail = |queue: &Queue| {
        let (command, held) = (Command::new().buffer(&x, Access::Write), x.clone());
        // SAFETY: it appends nothing, and fails.
        unsafe { command.enqueue(queue, move |_| Err(Unwritten(held.clone()).into())) }
    };
    let has_source = |error: &Error| error.origin().source().unwrap().is::<Unwritten>();

    let queue = bench.another_queue();
    let own = fail(&queue);
    drop(queue);
    rig.settle();
    assert!(has_source(&own.wait().unwrap_err()));

    bench.queue.fill(&x, 1).detach();
    fail(&bench.queue).detach();
    let errors = [
        bench.another_queue().read(&x).wait().map(drop),
        wait(x.map()).map(drop),
        bench.queue.finish().wait(),
    ];
    let errors = errors.map(Result::unwrap_err);
    assert!(errors.iter().all(has_source));
    errors[1].dismiss();
    assert_eq!(bench.read(&x), [1]);

    fail(&bench.queue).detach();
    drop((x, bench));
    rig.settle();
    assert!(errors.iter().all(has_source));
}

#[test]
fn an_error_has_the_step_of_its_own_recording() {
    let bench = Bench::new();
    let (x, y, queue) = (bench.zeros::<u32>(1), bench.zeros::<u32>(1), &bench.queue);
    let mut recorder = bench.device.record();
    let fill = recorder.fill(&y, 1);
    let add = recorder.launch(&bench.add, 1, (1, &x));
    let commands = wait(recorder).unwrap();
    assert_eq!([fill.index(), add.index()], [0, 1]);

    let too_wide = commands.with_grid(&add, 2);
    let replay = queue.replay(&too_wide);
    let dependent = queue.read(&x).wait().unwrap_err();
    assert_eq!(
        (dependent.step(), dependent.origin().step()),
        (None, Some(1))
    );
    let reader = queue.replay(&commands).wait().unwrap_err();
    assert_eq!(reader.step(), Some(1), "{reader}");
    assert_eq!(replay.wait().unwrap_err().step(), Some(1));
    let not_a_launch = queue.replay(&commands.with(&fill, ())).wait();
    assert_eq!(not_a_launch.unwrap_err().step(), Some(0));

    let mut outer = bench.device.record();
    outer.replay(&commands);
    let nested = outer.replay(&too_wide);
    assert_eq!(
        (wait(outer).unwrap_err().step(), nested.index()),
        (Some(2), 2)
    );
}

#[test]
fn a_failed_build_has_its_log_and_bytes_that_reach_no_compiler_have_none() {
    // Intel's driver refuses these bytes with an empty log.
    let rig = Rig::new();
    let device = rig.bench().device;
    let options = ModuleOptions::new();
    // SAFETY: no driver takes these bytes for machine code.
    let error = wait(unsafe { device.module_from_native([0_u8; 64], options) }).unwrap_err();
    let log = error.build_log().expect("the driver says what is wrong");
    assert!(error.to_string().contains(log) && !log.contains("loading a native binary"));
    assert_eq!(
        wait(device.module([0_u8; 64])).unwrap_err().build_log(),
        None
    );
}
