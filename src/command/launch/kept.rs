//! A launch that owns its arguments, for a backlog or a recording. Either can hold a million, so it
//! is packed.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::indirect::{COUNTER, Indirect};
use super::touched::Touched;
use super::{Argument, BoundKernel, Launch, Passed, SamplerCore};
use crate::command::Grid;
use crate::command::grid::PackedGrid;
use crate::device::DeviceInner;
use crate::encode::{Encoder, FaultRecord};
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Backing, Region, Use, Uses};
use crate::program::Function;
use crate::queue::{Command, Cost, LastNote, NotedUses, Summary};

/// The longest value that fits into an [`Other`].
const SHORT: usize = 14;

pub(crate) struct KeptLaunch {
    pub kernel: Arc<BoundKernel>,
    grid: PackedGrid,
    arguments: Box<[Kept]>,
}

/// An argument that is owned. Having only two variants keeps this as small as a region.
enum Kept {
    Region(Region),
    Other(Other),
}

enum Other {
    Short { len: u8, bytes: [u8; SHORT] },
    Long(Box<Box<[u8]>>),
    Local(usize),
    Sampler(Arc<SamplerCore>),
}

impl From<Argument<'_>> for Kept {
    fn from(argument: Argument<'_>) -> Self {
        Self::Other(match argument.0 {
            Passed::Buffer(region) | Passed::Image(region) => return Self::Region(region.clone()),
            Passed::Value(value) if value.len() <= SHORT => {
                let (len, mut bytes) = (value.len() as u8, [0; SHORT]);
                bytes[..value.len()].copy_from_slice(value);
                Other::Short { len, bytes }
            }
            Passed::Value(value) => Other::Long(Box::new(value.into())),
            Passed::Local(bytes) => Other::Local(bytes),
            Passed::Sampler(sampler) => Other::Sampler(sampler.clone()),
        })
    }
}

impl Kept {
    fn lend(&self) -> Argument<'_> {
        Argument(match self {
            Self::Region(region) => match region.allocation.backing {
                Backing::Image(_) => Passed::Image(region),
                _ => Passed::Buffer(region),
            },
            Self::Other(Other::Short { len, bytes }) => Passed::Value(&bytes[..usize::from(*len)]),
            Self::Other(Other::Long(bytes)) => Passed::Value(bytes),
            Self::Other(Other::Local(bytes)) => Passed::Local(*bytes),
            Self::Other(Other::Sampler(sampler)) => Passed::Sampler(sampler),
        })
    }
}

impl From<Launch<'_>> for KeptLaunch {
    fn from(launch: Launch<'_>) -> Self {
        Self::new(
            launch.kernel,
            *launch.grid,
            launch.arguments.iter().copied(),
        )
    }
}

impl KeptLaunch {
    /// `arguments` are of the kinds that the kernel's slots take. If one more follows, the launch is
    /// indirect: that is its count, and `grid` is the most that the count may be.
    pub fn new<'a>(
        kernel: &Arc<BoundKernel>,
        grid: Grid,
        arguments: impl Iterator<Item = Argument<'a>>,
    ) -> Self {
        Self {
            kernel: kernel.clone(),
            grid: grid.into(),
            arguments: arguments.map(Kept::from).collect(),
        }
    }

    /// The launch that `command` is, if it is one.
    pub fn of(command: &dyn Command) -> Option<&Self> {
        command.as_any()?.downcast_ref()
    }

    pub fn grid(&self) -> Grid {
        self.grid.unpack()
    }

    pub fn arguments(&self) -> impl Iterator<Item = Argument<'_>> {
        self.arguments.iter().map(Kept::lend)
    }

    /// The argument after the kernel's own, if the launch is indirect.
    pub fn count(&self) -> Option<Argument<'_>> {
        (self.arguments.get(self.kernel.parameters.len())).map(Kept::lend)
    }

    /// Whether a mutable list can change the launch in place. Lists refuse that for an indirect one.
    pub fn is_changeable(&self) -> bool {
        !self.grid().is_empty() && self.count().is_none()
    }

    fn touched(&self) -> Touched<'_, impl Iterator<Item = Argument<'_>>> {
        Touched {
            kernel: &self.kernel,
            is_empty: self.grid().is_empty(),
            arguments: self.arguments(),
            count: self.count().and_then(|count| count.region()),
        }
    }

    /// Lends the launch, on its largest grid if it is indirect.
    pub(super) fn lend<R>(&self, borrower: impl FnOnce(&Launch<'_>) -> R) -> R {
        let own = self.arguments().take(self.kernel.parameters.len());
        borrower(&Launch {
            kernel: &self.kernel,
            grid: &(self.count()).map_or(self.grid(), |_| self.grid().round_up()),
            arguments: &own.collect::<SmallVec<[_; 8]>>(),
        })
    }

    /// The indirect launch that this is, if it is one. `largest` is what it has lent.
    fn indirect<'a>(&'a self, largest: &Launch<'a>) -> Option<Indirect<'a>> {
        Some(Indirect {
            count: self.count()?.region()?,
            largest: *largest,
            most: self.grid(),
        })
    }
}

impl fmt::Display for KeptLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)
    }
}

impl Command for KeptLaunch {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        self.touched().add_uses(uses);
    }

    fn exact_uses(&self) -> Uses<'_> {
        self.touched().exact_uses()
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        self.touched().role_of(used)
    }

    fn summarize(&self, noted: NotedUses<'_>) -> Arc<dyn Summary> {
        self.touched().summarize(noted)
    }

    fn repeats(&self, last: LastNote<'_>) -> bool {
        self.touched().repeats(last)
    }

    fn is_checked(&self) -> bool {
        self.kernel.checked.is_some() || self.count().is_some()
    }

    fn explain(&self, record: &FaultRecord) -> Option<Error> {
        Some(self.kernel.explain(record))
    }

    fn size(&self) -> u64 {
        self.grid().items()
    }

    fn cost(&self) -> Cost {
        self.kernel.cost(&self.grid())
    }

    fn check(&self) -> Result<()> {
        self.lend(|launch| {
            (self.indirect(launch)).map_or(Ok(()), |indirect| indirect.check())?;
            launch.check()
        })
    }

    fn check_on(&self, device: &Arc<DeviceInner>, engines: &QueueGroup) -> Result<()> {
        self.lend(|launch| launch.check_on(device, engines))
    }

    fn is_quick(&self, device: &DeviceInner) -> bool {
        self.lend(|launch| {
            launch.is_quick(device) && self.indirect(launch).is_none_or(|it| it.is_quick(device))
        })
    }

    fn function(&self) -> Option<&Arc<Function>> {
        Some(&self.kernel.function)
    }

    fn counter(&self) -> Option<&Arc<Function>> {
        self.count().map(|_| &*COUNTER)
    }

    fn make_handles(&self, device: &DeviceInner) -> Result<()> {
        for function in self.function().into_iter().chain(self.counter()) {
            if function.on_device(device).is_none() {
                function.create_on(device)?;
                device.evict_when_gone(function);
            }
        }
        for sampler in self.arguments().filter_map(|argument| argument.sampler()) {
            if !sampler.is_made(device) {
                sampler.make(device)?;
                device.evict_when_gone(sampler);
            }
        }
        Ok(())
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        self.lend(|launch| match self.indirect(launch) {
            // SAFETY: the caller's promise.
            Some(indirect) => unsafe { indirect.encode(encoder) },
            // SAFETY: the caller's promise.
            None => unsafe { launch.encode(encoder) },
        })
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_any_length_is_kept_whole() {
        let bytes: Vec<u8> = (1..=3 * SHORT as u8).collect();
        for value in (1..=bytes.len()).map(|len| &bytes[..len]) {
            let kept = Kept::from(Argument(Passed::Value(value)));
            assert!(matches!(kept.lend().0, Passed::Value(lent) if lent == value));
        }
    }

    #[test]
    fn a_grid_is_kept_whole_whether_or_not_it_packs() {
        for edge in [0, 1, 0xffff, 0x1_0000, u32::MAX as usize, usize::MAX] {
            let plain = Grid::new([edge, 2]);
            for grid in [
                plain,
                plain.group(edge),
                plain.group([edge; 3]),
                plain.offset(edge),
            ] {
                assert_eq!(PackedGrid::from(grid).unpack(), grid);
            }
        }
    }
}
