//! The engine beside another library that captures a CUDA graph, as PyTorch does.

use cudarc::driver::sys as other;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL;

use super::*;
use crate::cuda::context::Context;
use crate::cuda::{Device, memory::deferred};

/// Runs `work` on another thread while this one captures in the global mode. It says what failed.
fn beside_a_capture(work: impl FnOnce() -> Result<()> + Send) -> Result<(), String> {
    let context = Context::retain(Device::all().unwrap()[GPU.0]).unwrap();
    // This leaves the context current, since a test's thread has no other.
    drop(context.enter().unwrap());
    let (mut stream, mut graph) = (std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: the stream and the graph are made here, and each is destroyed once, after its last
    // use.
    let (worked, captured) = unsafe {
        let flags = other::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        other::cuStreamCreate(&mut stream, flags).result().unwrap();
        let begun = other::cuStreamBeginCapture_v2(stream, GLOBAL);
        begun.result().unwrap();
        let worked = std::thread::scope(|scope| scope.spawn(work).join().unwrap());
        let ended = other::cuStreamEndCapture(stream, &mut graph).result();
        other::cuStreamDestroy_v2(stream).result().unwrap();
        let destroy = |()| other::cuGraphDestroy(graph).result();
        (worked, ended.and_then(destroy))
    };
    match (worked, captured) {
        (Ok(()), Ok(())) => Ok(()),
        both => Err(format!("{both:?}")),
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_engine_and_a_global_capture_leave_each_other_alone() {
    let mut rig = Rig::new();
    let number = rig.holding(MemoryKind::Device, &[0; 4]);
    let (at, event) = (number.address(), rig.event());
    let digit = launch("append_digit", 1, &[at.0, 1]);
    let nodes = [node(NodeKind::Launch(digit.clone()), &[])];
    let graph = ENGINE.graph(GPU, &nodes).unwrap();
    let module = Module::parse(include_bytes!("kernels.spv")).unwrap();
    let program = translate(&[(&module).into()], ENGINE.dialect()).unwrap();
    let allocate = |kind| {
        drop(ENGINE.allocate(GPU, kind, 5 << 20, 1)?);
        deferred::release_all();
        Ok(())
    };

    type Work<'a> = &'a (dyn Fn(&mut dyn Stream) -> Result<()> + Sync);
    let works: [(&str, Work<'_>); 14] = [
        // SAFETY: the test keeps the memory until the stream has finished.
        ("launch", &|stream| unsafe { stream.launch(&digit) }),
        // SAFETY: the test keeps the memory until the stream has finished.
        ("replay", &|stream| unsafe { stream.replay(&*graph) }),
        ("record and wait", &|stream| {
            stream.record(&*event)?;
            stream.wait(&*event)
        }),
        ("poll", &|_| event.passed().map(drop)),
        ("flag", &|stream| {
            (0..3).try_for_each(|_| {
                stream
                    .record(&*event)
                    .and_then(|()| event.wait(None).map(drop))
            })
        }),
        ("status", &|_| ENGINE.status(GPU)),
        ("read", &|stream| {
            let mut bytes = [0_u8; 4];
            let (to, from) = (bytes.as_mut_ptr().into(), at);
            // SAFETY: the test keeps the memory until the stream has finished.
            unsafe { stream.transfer(&Transfer::Copy { to, from, len: 4 }) }?;
            stream.record(&*event)?;
            event.wait(None).map(drop)
        }),
        ("time", &|stream| {
            let event = ENGINE.event(GPU, Timestamps::On)?;
            stream.begin(&*event)?;
            stream.record(&*event)?;
            event.wait(None)?;
            event.span().map(drop)
        }),
        ("device memory", &|_| allocate(MemoryKind::Device)),
        ("host memory", &|_| allocate(MemoryKind::Host)),
        ("shared memory", &|_| allocate(MemoryKind::Shared)),
        ("graph", &|_| ENGINE.graph(GPU, &nodes).map(drop)),
        ("build", &|_| {
            let options = BuildOptions::default();
            ENGINE.build(GPU, &program, &options).map(drop)
        }),
        ("start", &|_| {
            crate::cuda::open().unwrap().free_memory(GPU).map(drop)
        }),
    ];
    let mut failures = Vec::new();
    for (name, work) in works {
        let stream = &mut *rig.stream;
        let result = beside_a_capture(|| work(stream));
        failures.extend(result.err().map(|text| (name, text)));
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert_eq!(rig.read_number(&*number), 11);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_thread_gets_its_capture_mode_back() {
    use other::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL;
    let exchange = |mut mode| {
        // SAFETY: the call only swaps the mode.
        let result = unsafe { other::cuThreadExchangeStreamCaptureMode(&mut mode) };
        result.result().map(|()| mode).unwrap()
    };
    let mut rig = Rig::new();
    let former = exchange(THREAD_LOCAL);
    drop(rig.holding(MemoryKind::Device, &[0; 4]));
    assert_eq!(exchange(former), THREAD_LOCAL);
}
