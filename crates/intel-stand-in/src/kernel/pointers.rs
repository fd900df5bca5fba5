//! Translates addresses while a kernel runs.
//!
//! A pointer of a running kernel is an address of the host, so that following it costs nothing. A
//! pointer in memory, or as a number, is an address of the GPU, as the program expects. Generated
//! code calls us wherever one turns into the other. Addresses of private and local memory are in
//! no binding, and so stay as they are.

use std::cell::RefCell;
use std::sync::Arc;

use crate::memory::{AddressSpace, Span};

/// It goes before the translator's source, whose own definitions of the macros change nothing.
pub const PRELUDE: &str = "\
unsigned long long (*stand_in_to_host)(unsigned long long), (*stand_in_to_device)(unsigned long long);
#define ZE_POINTER_IN(address) ((ptr)stand_in_to_host((u64)(address)))
#define ZE_POINTER_OUT(pointer) ((ptr)stand_in_to_device((u64)(pointer)))
";

type Translate = extern "C" fn(u64) -> u64;

/// Where the upper half of an address space begins, which is never the host's.
const UPPER_HALF: u64 = 1 << 63;

struct Running {
    space: Arc<AddressSpace>,
    /// The bindings that the kernel has used, by their addresses. They are kept until it ends.
    used: Vec<(u64, Span)>,
    /// The last host address that was found in no binding. Private memory is asked about often.
    last_unbound_page: Option<u64>,
    has_warned: bool,
}

thread_local!(static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) });

/// # Safety
///
/// The library was compiled with [`PRELUDE`].
pub unsafe fn connect(library: &libloading::Library) -> Result<(), libloading::Error> {
    for (name, function) in [
        ("stand_in_to_host", to_host as Translate),
        ("stand_in_to_device", to_device),
    ] {
        // SAFETY: the prelude defines variables of this type. Two programs may share a library,
        // so one of its kernels may be reading them.
        let variable =
            unsafe { std::sync::atomic::AtomicUsize::from_ptr(*library.get::<*mut usize>(name)?) };
        variable.store(function as usize, std::sync::atomic::Ordering::SeqCst);
    }
    Ok(())
}

/// Runs a kernel on this thread, with the addresses of `space`.
pub fn translating<T>(space: &Arc<AddressSpace>, kernel: impl FnOnce() -> T) -> T {
    RUNNING.set(Some(Running {
        space: space.clone(),
        used: Vec::new(),
        last_unbound_page: None,
        has_warned: false,
    }));
    let result = kernel();
    RUNNING.set(None);
    result
}

fn with_running(translate: impl FnOnce(&mut Running) -> Option<u64>) -> Option<u64> {
    RUNNING.with_borrow_mut(|running| translate(running.as_mut().expect("a kernel is running")))
}

extern "C" fn to_host(address: u64) -> u64 {
    let translated = with_running(|running| {
        let known = running
            .used
            .iter()
            .position(|(start, span)| address.wrapping_sub(*start) < span.len);
        let Some(index) = known.or_else(|| running.keep(running.space.binding_at(address)?)) else {
            // The kernel may never follow the pointer. If it does, the process crashes.
            if address >= UPPER_HALF && !std::mem::replace(&mut running.has_warned, true) {
                say!("a kernel has made a pointer of {address:#x}, where nothing is bound");
            }
            return None;
        };
        let (start, span) = &running.used[index];
        Some(span.host + (address - start))
    });
    translated.unwrap_or(address)
}

extern "C" fn to_device(host: u64) -> u64 {
    let page = Some(host / crate::memory::PAGE);
    let translated = with_running(|running| {
        let known = running
            .used
            .iter()
            .position(|(_, span)| host.wrapping_sub(span.host) < span.len);
        if known.is_none() && running.last_unbound_page == page {
            return None;
        }
        let Some(index) = known.or_else(|| running.keep(running.space.binding_of_host(host)?))
        else {
            running.last_unbound_page = page;
            return None;
        };
        let (start, span) = &running.used[index];
        Some(start.wrapping_add(host.wrapping_sub(span.host)))
    });
    translated.unwrap_or(host)
}

impl Running {
    /// Returns the index of a binding in `used`, to which it is added if it is new.
    fn keep(&mut self, binding: (u64, Span)) -> Option<usize> {
        self.used
            .iter()
            .position(|(start, _)| *start == binding.0)
            .or_else(|| {
                self.used.push(binding);
                Some(self.used.len() - 1)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::PAGE;

    const BUFFER: u64 = 0xffff_8000_0010_0000;

    #[test]
    fn addresses_survive_the_round_trip_and_others_stay_as_they_are() {
        let space = Arc::new(AddressSpace::with_objects(&[(BUFFER, 1)]));
        let host = space.span(BUFFER).unwrap().host;
        translating(&space, || {
            for offset in [0, 12, PAGE] {
                assert_eq!(to_host(BUFFER + offset), host + offset);
                assert_eq!(to_device(host + offset), BUFFER + offset);
            }
            let private = &raw const host as u64;
            assert_eq!(
                [
                    to_host(private),
                    to_device(private),
                    to_host(host),
                    to_host(0)
                ],
                [private, private, host, 0]
            );
        });
    }
}
