//! All zebins that the driver may have loaded, and which of them lies at an address.
//!
//! Those of the program are noted as it builds them. Those of the driver's own copies and fills are
//! in its library. None is ever forgotten, since the same one is usually built many times.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::zebin::{Code, Definition, Source, Zebin};
use crate::memory::{AddressSpace, PageFault};

/// A walker may enter a kernel past its prologue, by a multiple of the first up to the second.
const CODE_ALIGNMENT: usize = 64;
const LONGEST_PROLOGUE: u64 = 512;

/// The program's zebins, with the one that was built last at the end.
static BUILT: Mutex<Vec<&'static Zebin>> = Mutex::new(Vec::new());
static BUILT_IN: LazyLock<Vec<Zebin>> = LazyLock::new(read_drivers_library);
/// The kernel that each address was last seen to enter. It is checked before it is believed.
static ENTERED: Mutex<BTreeMap<u64, Placed>> = Mutex::new(BTreeMap::new());

/// Notes a module that the driver has built.
pub fn register(binary: Vec<u8>, sources: Vec<Source>) {
    let mut built = BUILT.lock();
    let is_same =
        |zebin: &&Zebin| zebin.file == binary && (sources.is_empty() || zebin.sources == sources);
    let zebin = match built.iter().position(is_same) {
        Some(index) => built.remove(index),
        None => match Zebin::parse(binary.leak(), sources) {
            Some(zebin) => Box::leak(Box::new(zebin)),
            // A library has no machine code. Any other kernel will be reported as unknown.
            None => return,
        },
    };
    built.push(zebin);
    ENTERED.lock().clear();
}

fn read_drivers_library() -> Vec<Zebin> {
    let path = std::env::var("ZE_ENABLE_ALT_DRIVERS").unwrap_or_default();
    let library = std::fs::read(&path)
        .unwrap_or_else(|error| give_up!("the driver {path:?} cannot be read: {error}"));
    let library: &[u8] = library.leak();
    // The library's own header is at offset 0.
    let starts = memchr::memmem::find_iter(library, &object::elf::ELFMAG).skip(1);
    starts
        .filter_map(|start| Zebin::parse(&library[start..], Vec::new()))
        .collect()
}

/// A section of code, and the address at which the driver has put it.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub zebin: &'static Zebin,
    index: usize,
    start: u64,
}

impl Placed {
    pub fn code(&self) -> &'static Code {
        &self.zebin.codes[self.index]
    }

    /// A copy of the memory, if it holds the code.
    fn read(&self, space: &AddressSpace) -> Option<Vec<u8>> {
        let mut memory = vec![0; self.code().bytes.len()];
        space.read(self.start, &mut memory).ok()?;
        self.code().is_at(&memory).then_some(memory)
    }
}

/// The kernel whose code a walker enters at `entry`.
pub fn find_kernel(space: &AddressSpace, entry: u64) -> Result<Placed, PageFault> {
    space.span(entry)?;
    let last = ENTERED.lock().get(&entry).copied();
    if let Some(kernel) = last.filter(|kernel| kernel.read(space).is_some()) {
        return Ok(kernel);
    }
    let built = BUILT.lock().clone();
    let kernel = search(space, entry, built.into_iter().rev())
        .or_else(|| search(space, entry, BUILT_IN.iter()))
        .unwrap_or_else(|| give_up!("the kernel at {entry:#x} is in no zebin that is known"));
    ENTERED.lock().insert(entry, kernel);
    Ok(kernel)
}

fn search(
    space: &AddressSpace,
    entry: u64,
    zebins: impl Iterator<Item = &'static Zebin>,
) -> Option<Placed> {
    let codes: Vec<_> = zebins
        .flat_map(|zebin| (0..zebin.codes.len()).map(move |index| (zebin, index)))
        .collect();
    let longest = codes
        .iter()
        .map(|&(zebin, index)| zebin.codes[index].bytes.len())
        .max()?;
    (0..=LONGEST_PROLOGUE)
        .step_by(CODE_ALIGNMENT)
        .find_map(|prologue| {
            let start = entry.checked_sub(prologue)?;
            let mut memory = vec![0; longest.min(space.span(start).ok()?.len as usize)];
            space.read(start, &mut memory).ok()?;
            let mut candidates = codes.iter().map(|&(zebin, index)| Placed {
                zebin,
                index,
                start,
            });
            candidates.find(|placed| {
                placed.code().bytes.len() as u64 > prologue && placed.code().is_at(&memory)
            })
        })
}

/// One module of a launch, as the driver has linked it.
pub struct Module {
    /// The kernel, or the functions that it calls.
    pub placed: Placed,
    /// The value of each symbol that this code refers to.
    pub symbols: HashMap<&'static str, u64>,
    /// The address of the module's variables, if the code gives it away.
    pub data_base: Option<u64>,
}

/// The kernel's module, and then those that its calls lead to. `heap` is the instruction heap.
pub fn link(space: &AddressSpace, heap: u64, kernel: Placed) -> Vec<Module> {
    let mut modules: Vec<Module> = Vec::new();
    let (mut found, mut next) = (vec![kernel], 0);
    while let Some(&placed) = found.get(next) {
        next += 1;
        let Some(memory) = placed.read(space) else {
            give_up!(
                "the code of {} was unloaded while it ran",
                kernel.code().name
            );
        };
        let symbols = placed.code().symbol_values(&memory);
        let mut by_name: Vec<_> = symbols.iter().collect();
        by_name.sort();
        let mut data_base = None;
        for (&name, &value) in by_name {
            let callee = match placed.zebin.symbols.get(name) {
                Some(Definition::Variable { offset }) => {
                    data_base = Some(value.wrapping_sub(*offset));
                    None
                }
                Some(Definition::Function { .. }) => {
                    function_at(space, heap, name, value, placed.zebin)
                }
                Some(Definition::Constant) => None,
                None => (BUILT.lock().iter().rev())
                    .find_map(|zebin| function_at(space, heap, name, value, zebin)),
            };
            found.extend(
                callee.filter(|callee| found.iter().all(|known| known.start != callee.start)),
            );
        }
        match modules
            .iter_mut()
            .find(|module| std::ptr::eq(module.placed.zebin, placed.zebin))
        {
            Some(module) => {
                module.symbols.extend(symbols);
                module.data_base = module.data_base.or(data_base);
            }
            None => modules.push(Module {
                placed,
                symbols,
                data_base,
            }),
        }
    }
    modules
}

/// The code of `zebin` in which the function `name` lies, if that is what is at `address`.
fn function_at(
    space: &AddressSpace,
    heap: u64,
    name: &str,
    address: u64,
    zebin: &'static Zebin,
) -> Option<Placed> {
    let Definition::Function {
        code: index,
        offset,
    } = *zebin.symbols.get(name)?
    else {
        return None;
    };
    // Depending on the GPU, the address of a function is whole or counts from the heap.
    let starts = [address, address.wrapping_add(heap)].map(|address| address.wrapping_sub(offset));
    starts
        .into_iter()
        .map(|start| Placed {
            zebin,
            index,
            start,
        })
        .find(|placed| placed.read(space).is_some())
}

impl Module {
    /// The address of a variable that this module defines or imports, if its code can reach it.
    pub fn variable(&self, name: &str) -> Option<u64> {
        match self.placed.zebin.symbols.get(name) {
            Some(Definition::Variable { offset }) => Some(self.data_base? + offset),
            _ => self.symbols.get(name).copied(),
        }
    }
}
