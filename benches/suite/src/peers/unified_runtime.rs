//! Intel's Unified Runtime, through the library that `unified_runtime.c` becomes.

use std::ffi::c_void;

use libloading::Library;

use crate::common::rig::SPIRV;

type Handle = *mut c_void;
/// The contents of one of a lane's buffers.
pub type Page = [u32; 1024];

pub struct UnifiedRuntime {
    lane: unsafe extern "C" fn() -> Handle,
    launch: unsafe extern "C" fn(Handle, u32, u32),
    record: unsafe extern "C" fn(Handle, u32) -> Handle,
    replay: unsafe extern "C" fn(Handle, Handle, u32),
    start_launch: unsafe extern "C" fn(Handle, u32),
    start_hop: unsafe extern "C" fn(Handle, u32),
    start_replay: unsafe extern "C" fn(Handle, Handle),
    start_round_trip: unsafe extern "C" fn(Handle, u32, *const Page, *mut Page),
    wait: unsafe extern "C" fn(Handle),
}

/// A queue with buffers of its own. The methods are those of the C file.
pub struct Lane(&'static UnifiedRuntime, Handle);

// SAFETY: a lane belongs to no thread, and `&mut` keeps two from using it at once.
unsafe impl Send for Lane {}

#[derive(Clone, Copy)]
pub struct CommandBuffer(Handle);

impl UnifiedRuntime {
    pub fn open() -> Option<&'static Self> {
        let path = std::env::var_os("BENCH_UNIFIED_RUNTIME")?;
        // SAFETY: the variable names the C file's library, which has these signatures.
        unsafe {
            let library = &*Box::leak(Box::new(Library::new(path).unwrap()));
            let open = library.get::<unsafe extern "C" fn(*const u8, usize)>("peer_open");
            open.unwrap()(SPIRV.as_ptr(), SPIRV.len());
            Some(Box::leak(Box::new(Self {
                lane: *library.get("peer_lane").unwrap(),
                launch: *library.get("peer_launch").unwrap(),
                record: *library.get("peer_record").unwrap(),
                replay: *library.get("peer_replay").unwrap(),
                start_launch: *library.get("peer_start_launch").unwrap(),
                start_hop: *library.get("peer_start_hop").unwrap(),
                start_replay: *library.get("peer_start_replay").unwrap(),
                start_round_trip: *library.get("peer_start_round_trip").unwrap(),
                wait: *library.get("peer_wait").unwrap(),
            })))
        }
    }

    pub fn lane(&'static self) -> Lane {
        // SAFETY: the peer is open.
        Lane(self, unsafe { (self.lane)() })
    }
}

impl Lane {
    pub fn launch(&mut self, count: usize, run: usize) {
        // SAFETY: a lane is never freed.
        unsafe { (self.0.launch)(self.1, count as u32, run as u32) }
    }

    pub fn record(&mut self, steps: usize) -> CommandBuffer {
        // SAFETY: a lane is never freed.
        CommandBuffer(unsafe { (self.0.record)(self.1, steps as u32) })
    }

    pub fn replay(&mut self, buffer: CommandBuffer, count: usize) {
        // SAFETY: neither a lane nor a command buffer is ever freed.
        unsafe { (self.0.replay)(self.1, buffer.0, count as u32) }
    }

    pub fn start_launch(&mut self, term: u32) {
        // SAFETY: a lane is never freed.
        unsafe { (self.0.start_launch)(self.1, term) }
    }

    pub fn start_hop(&mut self, term: u32) {
        // SAFETY: a lane is never freed.
        unsafe { (self.0.start_hop)(self.1, term) }
    }

    pub fn start_replay(&mut self, buffer: CommandBuffer) {
        // SAFETY: neither a lane nor a command buffer is ever freed.
        unsafe { (self.0.start_replay)(self.1, buffer.0) }
    }

    /// # Safety
    ///
    /// `output` is valid, and nothing else uses it, until the next [`wait`](Self::wait) returns.
    pub unsafe fn start_round_trip(&mut self, term: u32, input: &'static Page, output: *mut Page) {
        // SAFETY: a lane is never freed, and the rest is the caller's promise.
        unsafe { (self.0.start_round_trip)(self.1, term, input, output) }
    }

    /// Waits for the last command that was started. The process aborts if there is none.
    pub fn wait(&mut self) {
        // SAFETY: a lane is never freed.
        unsafe { (self.0.wait)(self.1) }
    }
}
