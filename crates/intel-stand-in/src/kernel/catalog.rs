//! All zebins that the driver may have loaded, and which of them lies at an address.
//!
//! Those of the program are noted as it builds them. Those of the driver's own copies and fills are
//! in its library. None is ever forgotten, since the same one is usually built many times.

use std::collections::BTreeMap;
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

/// The kernel whose code a walker enters at `entry`. `fits` chooses among those with that code.
pub fn find_kernel(
    space: &AddressSpace,
    entry: u64,
    fits: &dyn Fn(Placed) -> bool,
) -> Result<Placed, PageFault> {
    space.span(entry)?;
    let last = ENTERED.lock().get(&entry).copied();
    if let Some(kernel) = last.filter(|&kernel| kernel.read(space).is_some() && fits(kernel)) {
        return Ok(kernel);
    }
    let built = BUILT.lock().clone();
    let kernel = search(space, entry, built.into_iter().rev(), fits)
        .or_else(|| search(space, entry, BUILT_IN.iter(), fits))
        .unwrap_or_else(|| {
            give_up!("no known zebin has the code and constants of the kernel at {entry:#x}")
        });
    ENTERED.lock().insert(entry, kernel);
    Ok(kernel)
}

fn search(
    space: &AddressSpace,
    entry: u64,
    zebins: impl Iterator<Item = &'static Zebin> + Clone,
    fits: &dyn Fn(Placed) -> bool,
) -> Option<Placed> {
    let codes = zebins.clone().flat_map(|zebin| &zebin.codes);
    let longest = codes.map(|code| code.bytes.len()).max()?;
    for prologue in (0..=LONGEST_PROLOGUE).step_by(CODE_ALIGNMENT) {
        // If a kernel could start earlier than this, this would be bound.
        let start = entry.checked_sub(prologue)?;
        let mut memory = vec![0; longest.min(space.span(start).ok()?.len as usize)];
        space.read(start, &mut memory).ok()?;
        for zebin in zebins.clone() {
            for (index, code) in zebin.codes.iter().enumerate() {
                let placed = Placed {
                    zebin,
                    index,
                    start,
                };
                if code.bytes.len() as u64 > prologue && code.is_at(&memory) && fits(placed) {
                    return Some(placed);
                }
            }
        }
    }
    None
}

/// One module of a launch, as the driver has linked it.
pub struct Module {
    /// The kernel, or the functions that it calls.
    pub placed: Placed,
    /// The value of each symbol that this code refers to.
    pub symbols: BTreeMap<&'static str, u64>,
    /// The addresses of the module's variables and of its constants, if the code gives them away.
    pub data_base: Option<u64>,
    pub constant_base: Option<u64>,
}

/// The kernel's module, and then those that its calls lead to. `heap` is the instruction heap.
pub fn link(space: &AddressSpace, heap: u64, kernel: Placed) -> Vec<Module> {
    let mut modules: Vec<Module> = Vec::new();
    let (mut found, mut next) = (vec![kernel], 0);
    while let Some(&placed) = found.get(next) {
        next += 1;
        let part = Module::read(space, placed);
        for (name, &address) in &part.symbols {
            let exporters = match placed.zebin.symbols.contains_key(*name) {
                true => vec![placed.zebin],
                false if address == 0 => continue,
                false => BUILT.lock().clone(),
            };
            let callee = exporters
                .into_iter()
                .rev()
                .find_map(|zebin| function_at(space, heap, name, address, zebin));
            found.extend(
                callee.filter(|callee| found.iter().all(|known| known.start != callee.start)),
            );
        }
        // A kernel and the functions of its own module are in different sections.
        let is_same = |module: &&mut Module| std::ptr::eq(module.placed.zebin, placed.zebin);
        match modules.iter_mut().find(is_same) {
            Some(module) => module.merge(part),
            None => modules.push(part),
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
    /// Learns what it can from the relocations in one section of code.
    pub fn read(space: &AddressSpace, placed: Placed) -> Self {
        let Some(memory) = placed.read(space) else {
            give_up!(
                "the code of {} was unloaded while it ran",
                placed.code().name
            );
        };
        let symbols = placed.code().symbol_values(&memory);
        let (mut data_base, mut constant_base) = (None, None);
        for (&name, value) in &symbols {
            match placed.zebin.symbols.get(name) {
                Some(&Definition::Variable { offset }) => data_base = value.checked_sub(offset),
                Some(&Definition::Constant { offset }) => constant_base = value.checked_sub(offset),
                Some(Definition::Function { .. }) | None => {}
            }
        }
        Self {
            placed,
            symbols,
            data_base,
            constant_base,
        }
    }

    fn merge(&mut self, part: Self) {
        for (name, value) in part.symbols {
            self.symbols.entry(name).or_insert(value);
        }
        self.data_base = self.data_base.or(part.data_base);
        self.constant_base = self.constant_base.or(part.constant_base);
    }

    /// The address of a variable that this module defines or imports, if its code can reach it.
    pub fn variable(&self, name: &str) -> Option<u64> {
        match self.placed.zebin.symbols.get(name) {
            Some(Definition::Variable { offset }) => Some(self.data_base? + offset),
            _ => self.symbols.get(name).copied(),
        }
    }
}
