//! NVRTC, NVIDIA's run-time compiler: CUDA source in, a loadable image out.

pub mod locate;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::Once;

use libloading::Library;

use crate::build_limits::{BUILDS, COMPILERS};
use crate::cache::{Cache, CacheKey};
use crate::engine::{Error, OpenError, Result};
use crate::exit;

type Program = *mut c_void;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Bytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Strings = *const *const c_char;

pub struct Nvrtc {
    version: (c_int, c_int),
    /// The compute capabilities that this NVRTC compiles for, ascending.
    architectures: Vec<c_int>,
    cache: Cache,
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: (Size, Bytes),
    cubin: (Size, Bytes),
    ptx: (Size, Bytes),
}

impl Nvrtc {
    /// Finds a compiler whose output a driver for CUDA `newest` can run, for GPUs of these compute
    /// capabilities. It is the first that compiles for all of them, or else for the most.
    pub fn open(newest: u32, gpus: &[u32]) -> Result<Self, OpenError> {
        Self::search(newest, gpus, &|name| {
            std::env::var_os(name).filter(|value| !value.is_empty())
        })
    }

    /// As [`open`](Self::open), with these variables for the environment.
    pub fn search(
        newest: u32,
        gpus: &[u32],
        variables: locate::Variables<'_>,
    ) -> Result<Self, OpenError> {
        let oldest = gpus.iter().copied().min().unwrap_or(u32::MAX);
        let (mut best, mut most) = (None, 0);
        let (mut unsuitable, mut unloadable) = (None, None);
        for path in locate::candidates(newest, variables) {
            // SAFETY: a library under NVRTC's name, or named by the user, is taken to be NVRTC.
            let nvrtc = match unsafe { Self::load(&path) } {
                Ok(nvrtc) => nvrtc,
                Err(error) => {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    unloadable = Some(cause.to_string());
                    continue;
                }
            };
            let served = gpus.iter().filter(|&&gpu| nvrtc.compiles_for(gpu)).count();
            if nvrtc.version.0 as u32 > newest {
                unsuitable = Some(format!("{nvrtc} is too new for a driver of CUDA {newest}"));
            } else if served == gpus.len() {
                return Ok(nvrtc);
            } else if served > most {
                (best, most) = (Some(nvrtc), served);
            } else {
                unsuitable = Some(nvrtc.too_new_for(oldest));
            }
        }
        if let Some(nvrtc) = best {
            return Ok(nvrtc);
        }

        let (variable, major) = (locate::VARIABLE, locate::advised(newest, oldest));
        let package = locate::package(major);
        if let Some(value) = variables(variable) {
            let cause = (unsuitable.or(unloadable))
                .unwrap_or_else(|| "the folder holds none that this driver can use".into());
            return Err(OpenError::BadSetting(format!(
                "{variable}={value:?} must be NVRTC's library or its folder: {cause}. This GPU and \
                 driver take NVRTC {major}, from `pip install {package}`"
            )));
        }
        let cause = unsuitable
            .unwrap_or_else(|| "NVRTC, which compiles kernels for it, was not found".into());
        Err(OpenError::CompilerMissing(format!(
            "there is an NVIDIA GPU, but {cause}. Run `pip install {package}`, install the CUDA \
             {major} toolkit, or set {variable} to the library's path"
        )))
    }

    /// Whether this NVRTC can make an image for a GPU of this compute capability.
    pub fn compiles_for(&self, architecture: u32) -> bool {
        self.nearest(architecture).is_some()
    }

    /// The newest compute capability that this NVRTC knows and that such a GPU can run.
    fn nearest(&self, architecture: u32) -> Option<u32> {
        let mut known = self.architectures.iter().map(|&known| known as u32);
        known.rfind(|&known| known <= architecture)
    }

    fn too_new_for(&self, architecture: u32) -> String {
        format!("{self} no longer compiles for sm_{architecture}")
    }

    /// # Safety
    ///
    /// `path` is sound to load, and its `nvrtc*` symbols are NVRTC's.
    unsafe fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of `nvrtc.h`, and the library is never closed.
        unsafe {
            let library = &*Box::leak(Box::new(Library::new(path)?));
            type Numbers = unsafe extern "C" fn(*mut c_int) -> c_int;
            type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
            let (mut version, mut count) = ((0, 0), 0);
            library.get::<Version>("nvrtcVersion")?(&mut version.0, &mut version.1);
            library.get::<Numbers>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<Numbers>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            // NVRTC opens its library of built-ins by name. Outside the system's path that works
            // only if the library is already loaded, so it is loaded here. If it is absent, the
            // first build log says so.
            let builtins = path.with_file_name(locate::builtins_name(version));
            std::mem::forget(Library::new(builtins));
            let pair = |name: &str| -> Result<(Size, Bytes), libloading::Error> {
                Ok((*library.get(format!("{name}Size"))?, *library.get(name)?))
            };
            Ok(Self {
                version,
                architectures,
                cache: Cache::from_env(),
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: pair("nvrtcGetProgramLog")?,
                cubin: pair("nvrtcGetCUBIN")?,
                ptx: pair("nvrtcGetPTX")?,
            })
        }
    }

    /// An image of `source` for a GPU of this compute capability, from the cache if it is there.
    ///
    /// The image is machine code. If the GPU is newer than the compiler, it is PTX for NVIDIA's
    /// driver to finish.
    pub fn image(&self, source: &str, architecture: u32, flags: &[&str]) -> Result<Vec<u8>> {
        let nearest = (self.nearest(architecture))
            .ok_or_else(|| Error::Unsupported(self.too_new_for(architecture)))?;
        let (target, output) = if nearest == architecture {
            (format!("--gpu-architecture=sm_{nearest}"), self.cubin)
        } else {
            (format!("--gpu-architecture=compute_{nearest}"), self.ptx)
        };
        let flags = [flags, &[&target]].concat();
        let compiler = format!("{self} {}", flags.join(" "));
        let key = CacheKey::of(&[compiler.as_bytes(), source.as_bytes()]);
        let build = || {
            let _permit =
                COMPILERS.acquire(std::thread::available_parallelism().map_or(1, usize::from));
            // NVRTC registers most of its destructors during its first compile.
            static WARM_UP: Once = Once::new();
            WARM_UP.call_once(|| {
                let _ = self.run("__global__ void k() {}", &[&target], output);
                exit::register_hook();
            });
            self.run(source, &flags, output)
        };
        BUILDS.share(key, || self.cache.get_or_build(key, build))
    }

    fn run(&self, source: &str, flags: &[&str], output: (Size, Bytes)) -> Result<Vec<u8>> {
        let _exit = exit::postpone()?;
        let text = |text: &str| CString::new(text).map_err(|error| Error::Build(error.to_string()));
        let source = text(source)?;
        let flags: Vec<_> = flags.iter().map(|flag| text(flag)).collect::<Result<_>>()?;
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, and the program is destroyed once, at the end.
        unsafe {
            let name = c"module.cu".as_ptr();
            let created = (self.create)(&mut program, source.as_ptr(), name, 0, null(), null());
            self.check(created)?;
            let compiled = (self.compile)(program, flags.len() as c_int, flags.as_ptr());
            let result = match self.check(compiled) {
                Ok(()) => self.read(program, output),
                Err(error) => self.read(program, self.log).and_then(|log| {
                    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
                    Err(Error::Build(format!("{error}\n{}", log.to_string_lossy())))
                }),
            };
            (self.destroy)(&mut program);
            result
        }
    }

    /// # Safety
    ///
    /// `program` is live.
    unsafe fn read(&self, program: Program, (size, get): (Size, Bytes)) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe {
            self.check(size(program, &mut len))?;
            let mut bytes = vec![0; len];
            self.check(get(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    fn check(&self, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the call returns a static string for any code.
        let name = unsafe { CStr::from_ptr((self.describe)(code)) };
        Err(Error::Build(name.to_string_lossy().into_owned()))
    }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {}.{}", self.version.0, self.version.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::gpu::TRANSFER_SOURCE;

    #[test]
    fn a_wrong_path_is_a_bad_setting_that_names_it() {
        let only = |name: &str| (name == locate::VARIABLE).then(|| "/no/such/nvrtc".into());
        let Err(OpenError::BadSetting(text)) = Nvrtc::search(13, &[90], &only) else {
            panic!("the setting was accepted");
        };
        assert!(
            text.contains(r#"ASYNC_ZE_NVRTC="/no/such/nvrtc""#),
            "{text}"
        );
    }

    #[test]
    fn a_missing_compiler_says_how_to_get_it() {
        // No version is both old enough for this driver and new enough for the translator.
        let Err(OpenError::CompilerMissing(text)) = Nvrtc::search(11, &[90], &|_| None) else {
            panic!("a compiler was found");
        };
        assert!(text.contains("pip install nvidia-cuda-nvrtc"), "{text}");
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_known_gpu_gets_machine_code_and_a_newer_one_ptx() {
        let nvrtc = Nvrtc::open(13, &[90]).unwrap();
        let cubin = nvrtc.image(TRANSFER_SOURCE, 90, &[]).unwrap();
        assert!(cubin.starts_with(b"\x7fELF"));
        let ptx = nvrtc.image(TRANSFER_SOURCE, 990, &[]).unwrap();
        let ptx = CStr::from_bytes_with_nul(&ptx).unwrap().to_string_lossy();
        assert!(ptx.contains(".entry fill"), "{ptx}");
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_failed_compile_carries_its_log() {
        let result = Nvrtc::open(13, &[90])
            .unwrap()
            .image("int x = unheard_of;", 90, &[]);
        assert!(matches!(&result, Err(Error::Build(log)) if log.contains("unheard_of")));
    }
}
