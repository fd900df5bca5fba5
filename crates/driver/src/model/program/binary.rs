//! What a module is built from, and the native binary that holds it.
//!
//! A native binary is the module's SPIR-V, constants and options, with a checksum. It holds no
//! machine code. It loads quickly where the kernel cache has that code, and is compiled again
//! anywhere else.

use crate::cache::CacheKey;
use crate::engine::BuildOptions;

/// Names the format; `ze_device_module_properties_t::nativeKernelSupported` reports it.
pub const MAGIC: [u8; 16] = *b"async-ze bin v1\0";

/// One SPIR-V module and its specialisation constants.
#[derive(Clone)]
pub struct SpirvInput {
    pub spirv: Vec<u8>,
    pub constants: Vec<(u32, u64)>,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub build: BuildOptions,
    /// Whether kernels may be given allocations above 4 GiB (C21: a kernel reaches that far only if
    /// it was built to).
    pub large_buffers: bool,
}

impl Options {
    /// Applies build flags, and returns the unknown ones.
    pub fn apply<'a>(&mut self, flags: &'a str) -> Vec<&'a str> {
        let mut unknown = Vec::new();
        let mut words = flags.split([' ', ',', '\t', '\n', '\r']);
        while let Some(word) = words.next() {
            match word {
                "-ze-opt-disable" | "-ze-opt-level=0" | "-ze-opt-level=O0" => {
                    self.build.unoptimised = true;
                }
                "-ze-opt-level" => self.build.unoptimised = words.next() == Some("0"),
                "-ze-opt-greater-than-4GB-buffer-required" => self.large_buffers = true,
                "-g" => self.build.debug = true,
                ""
                | "-ze-take-global-address"
                | "-ze-opt-large-register-file"
                | "-ze-opt-has-buffer-offset-arg" => {}
                _ if word.starts_with("-ze-opt-level=") => {}
                _ => unknown.push(word),
            }
        }
        unknown
    }
}

#[derive(Clone, Default)]
pub struct BuildSpec {
    pub sources: Vec<SpirvInput>,
    pub options: Options,
}

impl BuildSpec {
    pub fn to_binary(&self) -> Vec<u8> {
        let Options {
            build,
            large_buffers,
        } = self.options;
        let mut bytes = MAGIC.to_vec();
        bytes.extend([build.unoptimised, build.debug, large_buffers].map(u8::from));
        for source in &self.sources {
            bytes.extend((source.constants.len() as u64).to_le_bytes());
            for (id, value) in &source.constants {
                bytes.extend(id.to_le_bytes());
                bytes.extend(value.to_le_bytes());
            }
            bytes.extend((source.spirv.len() as u64).to_le_bytes());
            bytes.extend(&source.spirv);
        }
        bytes.extend(CacheKey::of(&[&bytes]).bytes());
        bytes
    }

    pub fn from_binary(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        let mut rest = body.strip_prefix(&MAGIC)?;
        if CacheKey::of(&[body]).bytes() != *checksum {
            return None;
        }
        let [unoptimised, debug, large_buffers] = take(&mut rest)?.map(|byte| byte != 0);
        let mut sources = Vec::new();
        while !rest.is_empty() {
            let constants = (0..u64::from_le_bytes(take(&mut rest)?)).map(|_| {
                let id = u32::from_le_bytes(take(&mut rest)?);
                Some((id, u64::from_le_bytes(take(&mut rest)?)))
            });
            let constants = constants.collect::<Option<_>>()?;
            let len = u64::from_le_bytes(take(&mut rest)?).try_into().ok()?;
            let spirv = rest.split_off(..len)?.to_vec();
            sources.push(SpirvInput { spirv, constants });
        }
        let options = Options {
            build: BuildOptions { unoptimised, debug },
            large_buffers,
        };
        Some(Self { sources, options })
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
