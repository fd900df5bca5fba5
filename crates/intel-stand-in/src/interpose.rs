//! The functions that this library takes over, by being loaded before their real owners.
//!
//! The C library's `open` and `ioctl` are variadic. On x86-64 their last argument arrives in the
//! same register as a fixed one would, so they are defined with fixed ones.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;
use std::{fs, mem, ptr, slice};

use level_zero_sys::*;

use crate::drm::{self, Errno};
use crate::kernel::{self, Source};
use crate::{controls, meter, settings};

/// Everything in this folder is hidden, so that the machine's own GPUs stay out of reach.
const DEVICES: &[u8] = b"/dev/dri";
/// The folder in which the driver looks for GPUs.
const BY_PATH: &str = "/dev/dri/by-path";
/// The minor number of the first render node.
const FIRST_NODE: usize = 128;

/// The function of that name and type which this library hides or stands in front of.
macro_rules! next {
    ($name:literal as $type:ty) => {{
        static NEXT: LazyLock<$type> = LazyLock::new(|| {
            // SAFETY: the name is a C string, and the type is the one in the function's header.
            let found = unsafe {
                mem::transmute::<*mut c_void, Option<$type>>(libc::dlsym(
                    libc::RTLD_NEXT,
                    $name.as_ptr(),
                ))
            };
            found.unwrap_or_else(|| give_up!("no library defines {:?}", $name))
        });
        *NEXT
    }};
}

/// Gives a result the C library's form.
fn returned(result: Result<c_int, Errno>) -> c_int {
    result.unwrap_or_else(|Errno(code)| {
        // SAFETY: the location is this thread's own.
        unsafe { *libc::__errno_location() = code };
        -1
    })
}

/// The name of a GPU in [`BY_PATH`]. Each has its own PCI address, from which it gets its UUID.
fn pci_name(index: usize) -> String {
    format!("pci-0000:{:02x}:00.0-render", 0xe0 + index)
}

/// # Safety
///
/// `path` is null or a C string that outlives the result.
unsafe fn device_path<'a>(path: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller promises it.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    Some(path.to_bytes()).filter(|path| path.starts_with(DEVICES))
}

/// Opens one of our GPUs, or any file outside `/dev/dri`.
///
/// # Safety
///
/// As for the C library's function.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the caller passes a C string.
    let Some(name) = (unsafe { device_path(path) }) else {
        let mode = if flags & (libc::O_CREAT | libc::O_TMPFILE) == 0 {
            0
        } else {
            mode
        };
        // SAFETY: these are the caller's arguments.
        return unsafe { libc::openat(libc::AT_FDCWD, path, flags, mode) };
    };
    let is_named = |&index: &usize| {
        name == format!("{BY_PATH}/{}", pci_name(index)).as_bytes()
            || name == format!("/dev/dri/renderD{}", FIRST_NODE + index).as_bytes()
    };
    let index = (0..settings::get().gpu_count).find(is_named);
    returned(index.ok_or(Errno(libc::ENOENT)).and_then(drm::open))
}

/// The name of [`open`] in programs that were built for large files.
///
/// # Safety
///
/// As for [`open`].
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the contract is the same.
    unsafe { open(path, flags, mode) }
}

/// The name of [`open`] in programs that were built with `_FORTIFY_SOURCE`.
///
/// # Safety
///
/// As for [`open`].
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn __open_2(path: *const c_char, flags: c_int) -> c_int {
    // SAFETY: the contract is the same.
    unsafe { open(path, flags, 0) }
}

/// Lists our GPUs, or any folder outside `/dev/dri`.
///
/// # Safety
///
/// As for the C library's function.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn opendir(path: *const c_char) -> *mut libc::DIR {
    static LISTING: LazyLock<CString> = LazyLock::new(write_listing);
    // SAFETY: the caller passes a C string.
    let path = match unsafe { device_path(path) } {
        None => path,
        Some(name) if name.starts_with(BY_PATH.as_bytes()) => LISTING.as_ptr(),
        // No folder has the empty name.
        Some(_) => c"".as_ptr(),
    };
    // SAFETY: the path is a C string.
    unsafe { next!(c"opendir" as unsafe extern "C" fn(*const c_char) -> *mut libc::DIR)(path) }
}

/// Makes a real folder with the names that [`BY_PATH`] should have, and returns its path.
fn write_listing() -> CString {
    let settings = settings::get();
    let folder = settings
        .folder
        .join(format!("by-path-{}", settings.gpu_count));
    let add = |index| fs::write(folder.join(pci_name(index)), []);
    if let Err(error) =
        fs::create_dir_all(&folder).and_then(|()| (0..settings.gpu_count).try_for_each(add))
    {
        give_up!("{} cannot be written: {error}", folder.display());
    }
    CString::new(folder.into_os_string().into_vec()).expect("a variable holds no null byte")
}

/// Answers a request to one of our GPUs, and passes any other on to Linux.
///
/// # Safety
///
/// As for the C library's function.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller passes the argument that the request needs.
    unsafe {
        match meter::exclude(|| drm::ioctl(fd, request as u32, argument)) {
            Some(result) => returned(result.map(|()| 0)),
            None => libc::syscall(libc::SYS_ioctl, fd, request, argument) as c_int,
        }
    }
}

/// Lets another thread run, or [waits for the GPU](controls::intel_stand_in_settle_at_yield).
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn sched_yield() -> c_int {
    if controls::settles_at_yield() && !meter::is_excluded() {
        controls::intel_stand_in_settle();
        return 0;
    }
    // SAFETY: the call takes no argument.
    unsafe { libc::syscall(libc::SYS_sched_yield) as c_int }
}

type ModuleCreate = unsafe extern "C" fn(
    ze_context_handle_t,
    ze_device_handle_t,
    *const ze_module_desc_t,
    *mut ze_module_handle_t,
    *mut ze_module_build_log_handle_t,
) -> ze_result_t;

/// Has Intel's loader build a module, and notes which SPIR-V its machine code was made from.
///
/// The script gives this library the loader's name and makes it depend on the loader, so a program
/// finds this function here and all others there, whether it links the loader or opens it.
///
/// # Safety
///
/// As Level Zero specifies.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[allow(non_snake_case)]
pub unsafe extern "C" fn zeModuleCreate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    description: *const ze_module_desc_t,
    module: *mut ze_module_handle_t,
    log: *mut ze_module_build_log_handle_t,
) -> ze_result_t {
    // SAFETY: these are the caller's arguments.
    let result = unsafe {
        next!(c"zeModuleCreate" as ModuleCreate)(context, device, description, module, log)
    };
    if result == ZE_RESULT_SUCCESS && !settings::get().skips_kernels {
        // SAFETY: the driver has accepted the description and made the module.
        unsafe { kernel::register(native_binary(*module), sources(&*description)) };
    }
    result
}

/// # Safety
///
/// The module exists.
unsafe fn native_binary(module: ze_module_handle_t) -> Vec<u8> {
    let get = next!(
        c"zeModuleGetNativeBinary"
            as unsafe extern "C" fn(ze_module_handle_t, *mut usize, *mut u8) -> ze_result_t
    );
    let mut size = 0;
    // SAFETY: a null buffer asks for the size.
    unsafe { get(module, &mut size, ptr::null_mut()) };
    let mut binary = vec![0; size];
    // SAFETY: the buffer has that size.
    unsafe { get(module, &mut size, binary.as_mut_ptr()) };
    binary
}

/// The inputs of a program of several modules, which its binary does not keep. Otherwise none.
///
/// # Safety
///
/// The description is valid.
unsafe fn sources(description: &ze_module_desc_t) -> Vec<Source> {
    // SAFETY: every structure in a chain starts with its type and the next one, and a valid
    // program has `count` entries in each array that is not null.
    unsafe {
        let mut next = description.pNext.cast::<ze_module_program_exp_desc_t>();
        while !next.is_null() && (*next).stype != ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC {
            next = (*next).pNext.cast();
        }
        let Some(program) = next
            .as_ref()
            .filter(|_| description.format == ZE_MODULE_FORMAT_IL_SPIRV)
        else {
            return Vec::new();
        };
        let source = |index| {
            let spirv = slice::from_raw_parts(
                *program.pInputModules.add(index),
                *program.inputSizes.add(index),
            );
            let given =
                (!program.pConstants.is_null()).then(|| (*program.pConstants.add(index)).as_ref());
            let constants = given.flatten().map(|given| constants(spirv, given));
            Source {
                spirv: spirv.to_vec(),
                constants: constants.unwrap_or_default(),
            }
        };
        (0..program.count as usize).map(source).collect()
    }
}

/// # Safety
///
/// `given` is valid for the module.
unsafe fn constants(spirv: &[u8], given: &ze_module_constants_t) -> Vec<(u32, u64)> {
    // A module that we cannot read is reported when one of its kernels is launched.
    let module = async_ze_spirv::Module::parse(spirv);
    let declared = module
        .as_ref()
        .map_or(&[][..], |module| module.spec_constants());
    // SAFETY: both arrays have `numConstants` entries, and a value has the size that was declared.
    let constant = |index| unsafe {
        let id = *given.pConstantIds.add(index);
        let size = declared.iter().find(|constant| constant.id == id)?.size;
        let mut value = [0; 8];
        value[..size].copy_from_slice(slice::from_raw_parts(
            (*given.pConstantValues.add(index)).cast(),
            size,
        ));
        Some((id, u64::from_le_bytes(value)))
    };
    (0..given.numConstants as usize)
        .filter_map(constant)
        .collect()
}
